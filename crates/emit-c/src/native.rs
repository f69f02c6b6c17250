//! Builds the C output with the system's compiler, and calls it.

use std::path::PathBuf;
use std::process::Command;

use itertools::Itertools;
use lxopt_ir::{Function, Module};

use crate::Contraction;
use crate::unit::Unit;

/// Why the C output could not be built.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
pub enum BuildError {
    #[error(
        "cannot run the C compiler '{program}': {reason}; install one (Debian: 'apt install gcc')"
    )]
    Compiler { program: String, reason: std::io::Error },
    #[error("the C compiler failed:\n{0}")]
    Failed(String),
    #[error("cannot write a temporary file: {0}")]
    Scratch(#[from] std::io::Error),
    #[error("cannot load the compiled code: {0}")]
    Load(#[from] libloading::Error),
}

/// A C compiler and its flags.
#[derive(Clone, Debug)]
pub struct Compiler {
    /// The program to run.
    pub program: String,
    /// Its flags, apart from those that make a shared library.
    pub flags: Vec<String>,
}

/// Compiled functions. They stay loaded, as OpenMP's idle threads outlive any call.
#[derive(Debug)]
pub struct Library(std::mem::ManuallyDrop<libloading::Library>);

impl Compiler {
    /// `$CC` or `cc`, with `$CFLAGS` or else `-O3 -march=native -fopenmp`.
    pub fn from_environment() -> Self {
        let words = |name, default: &str| {
            let value = std::env::var(name).ok().filter(|value| !value.trim().is_empty());
            value.as_deref().unwrap_or(default).split_whitespace().map(String::from).collect_vec()
        };
        let mut flags = words("CC", "cc");
        let program = flags.remove(0);
        flags.extend(words("CFLAGS", "-O3 -march=native -fopenmp"));
        Self { program, flags }
    }

    /// Compiles `module` and loads it. Its externs come from the shared libraries at these absolute paths.
    pub fn build(
        &self,
        module: &Module,
        contraction: Contraction,
        libraries: &[PathBuf],
    ) -> Result<Library, BuildError> {
        let unit = Unit::standalone(module);
        let entries = module.functions.iter().map(|function| entry(&unit, function)).join("");
        let folder = tempfile::tempdir()?;
        let (source, output) = (folder.path().join("kernels.c"), folder.path().join("kernels.so"));
        std::fs::write(&source, crate::source(module, contraction) + &entries)?;
        let mut command = Command::new(&self.program);
        command.args(&self.flags).args(["-shared", "-fPIC", "-fvisibility=hidden", "-o"]);
        let result = command.args([&output, &source]).args(libraries).arg("-lm").output();
        let result = result
            .map_err(|reason| BuildError::Compiler { program: self.program.clone(), reason })?;
        if !result.status.success() {
            return Err(BuildError::Failed(
                String::from_utf8_lossy(&result.stderr).trim_end().into(),
            ));
        }
        // SAFETY: the library is generated code, which has no initializers.
        Ok(Library(std::mem::ManuallyDrop::new(unsafe { libloading::Library::new(output) }?)))
    }
}

impl Library {
    /// Calls a function, with the bits of each scalar argument and the address of each array.
    ///
    /// # Safety
    ///
    /// The words must suit the function's signature, and the function must stay within its arrays.
    pub unsafe fn call(&self, name: &str, words: &[u64]) -> Result<(), BuildError> {
        // SAFETY: `entry` wrote the symbol with this signature, and the caller vouches for the rest.
        unsafe {
            self.0.get::<unsafe extern "C" fn(*const u64)>(format!("lx_entry_{name}").as_bytes())?(
                words.as_ptr(),
            )
        };
        Ok(())
    }
}

fn entry(unit: &Unit, function: &Function) -> String {
    let arguments = function.params.iter().enumerate().map(|(n, param)| {
        let ty = if param.shape.is_some() {
            "void *".into()
        } else {
            unit.scalar_type(function.vars[param.var].ty.scalar)
        };
        format!("((union {{ uint64_t word; {ty} value; }}){{lx_words[{n}]}}).value")
    });
    format!(
        "\n__attribute__((visibility(\"default\"))) void lx_entry_{}(const uint64_t *lx_words) {{\n  (void)lx_words;\n  {}({});\n}}\n",
        function.name,
        unit.symbol(&function.name),
        arguments.format(", ")
    )
}
