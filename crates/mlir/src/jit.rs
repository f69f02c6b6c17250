//! Compiles a module into this process, through MLIR's execution engine.

use std::collections::HashMap;
use std::ffi::c_void;
use std::sync::OnceLock;

use libloading::os::unix::{Library, RTLD_GLOBAL, RTLD_NOW};
use lxopt_ir::{Diagnostic, Expr, Module, Stmt, attr};
use melior::ExecutionEngine;

use crate::{Error, context, native};

/// The functions of a module, optimized for this machine.
pub struct Jit {
    wrappers: HashMap<String, Wrapper>,
    _code: ExecutionEngine,
}

impl Jit {
    /// Compiles `module`. `address_of` finds the code of an extern.
    ///
    /// # Safety
    ///
    /// Each address must be that of a function with the extern's signature, and outlive the result.
    pub unsafe fn compile(
        module: &Module,
        address_of: impl Fn(&str) -> Option<*const c_void>,
    ) -> Result<Self, Error> {
        if module.functions.iter().flat_map(|function| &function.body).any(needs_openmp) {
            load_openmp()?;
        }
        let context = context::new();
        // Calls go to the functions themselves, whatever entry points they have in an object file.
        let mut plain = module.clone();
        plain.functions.iter_mut().for_each(|function| _ = function.attrs.remove(attr::SYMBOL));
        let (lowered, callees) = native::lower(&context, &plain)?;
        let engine = ExecutionEngine::new(&lowered, 3, &[], false, true);
        for declared in module.externs.iter().filter(|declared| callees.has(&declared.name)) {
            let name = &declared.name;
            let address = address_of(name).ok_or_else(|| {
                let message = format!("no library defines '@{name}'; name one with --shared-libs");
                Diagnostic::error(declared.span, message)
            })?;
            // SAFETY: the caller vouches for the address.
            unsafe { engine.register_symbol(name, address as *mut ()) };
        }
        // A look-up is slow, and the first one generates the code, so none is left for a timed call.
        let wrappers = module.functions.iter().map(|function| {
            // The engine wraps each function in one that takes the addresses of its arguments.
            let wrapper = engine.lookup(&format!("_mlir_{}", function.name));
            if wrapper.is_null() {
                return Err(Error::Internal(format!("LLVM cannot link '@{}'", function.name)));
            }
            // SAFETY: every such wrapper has this signature.
            Ok((function.name.clone(), unsafe { std::mem::transmute::<*mut (), Wrapper>(wrapper) }))
        });
        Ok(Self { wrappers: wrappers.collect::<Result<_, _>>()?, _code: engine })
    }

    /// Calls a function, with the bits of each scalar argument and the address of each array.
    ///
    /// # Safety
    ///
    /// The words must suit the function's signature, and the function must stay within its arrays.
    pub unsafe fn call(&self, name: &str, words: &[u64]) -> Result<(), Error> {
        let wrapper = self
            .wrappers
            .get(name)
            .ok_or_else(|| Error::Internal(format!("'@{name}' was not compiled")))?;
        let pointers: Vec<*const u64> = words.iter().map(std::ptr::from_ref).collect();
        // SAFETY: the wrapper only reads each argument, from the low end of its word.
        unsafe { wrapper(pointers.as_ptr()) };
        Ok(())
    }
}

type Wrapper = unsafe extern "C" fn(*const *const u64);

fn needs_openmp(stmt: &Stmt) -> bool {
    let mut found = stmt.any(&Stmt::is_threaded);
    stmt.walk_exprs(&mut |expr| found |= *expr == Expr::Threads);
    found
}

/// Loads LLVM's OpenMP library for good, as its threads outlive any one call.
fn load_openmp() -> Result<(), Error> {
    static LIBRARY: OnceLock<Result<Library, String>> = OnceLock::new();
    // SAFETY: the library is LLVM's own.
    let open = |path: &str| unsafe { Library::open(Some(path), RTLD_NOW | RTLD_GLOBAL) };
    let beside_mlir =
        option_env!("MLIR_SYS_220_PREFIX").map(|prefix| format!("{prefix}/lib/libomp.so"));
    let loaded = LIBRARY.get_or_init(|| {
        let names = beside_mlir
            .as_deref()
            .into_iter()
            .chain(["libomp.so.5", "/usr/lib/llvm-22/lib/libomp.so.5"]);
        let found = names.filter_map(|name| open(name).ok()).next();
        let library =
            found.map_or_else(|| open("libomp.so"), Ok).map_err(|error| error.to_string())?;
        // It studies the machine at its first call, where GNU's does so as it is loaded. This starts no thread.
        // SAFETY: OpenMP gives the function this signature.
        unsafe { library.get::<extern "C" fn() -> i32>(b"omp_get_max_threads") }
            .map_err(|error| error.to_string())?();
        Ok(library)
    });
    loaded.as_ref().map(drop).map_err(|reason| Error::NoOpenMp(reason.clone()))
}
