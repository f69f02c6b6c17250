//! The `llvm` dialect, and object files for this machine.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::ptr::null_mut;

use melior::Context;
use melior::ir::{self as mlir};
use melior::pass::{PassManager, conversion};
use melior::utility::register_all_llvm_translations;

use crate::{Dialect, Error, context, emit};

/// The module in the `llvm` and `omp` dialects, ready to be translated to LLVM's IR.
pub(crate) fn lower<'c>(
    context: &'c Context,
    module: &lxopt_ir::Module,
) -> Result<(mlir::Module<'c>, emit::Callees), Error> {
    let (mut built, callees) = emit::module(context, module, Dialect::Llvm)?;
    let manager = PassManager::new(context);
    manager.add_pass(conversion::create_scf_to_control_flow());
    manager.add_pass(conversion::create_vector_to_llvm());
    manager.add_pass(conversion::create_to_llvm());
    manager.add_pass(conversion::create_reconcile_unrealized_casts());
    context::must(context, "lower the output", || manager.run(&mut built).is_ok())?;
    register_all_llvm_translations(context);
    Ok((built, callees))
}

type Handle = *mut c_void;

// MLIR's execution engine can dump an object too, but with wrappers, and for the large code model.
unsafe extern "C" {
    fn LLVMContextCreate() -> Handle;
    fn LLVMContextDispose(context: Handle);
    fn LLVMGetDefaultTargetTriple() -> *mut c_char;
    fn LLVMGetHostCPUName() -> *mut c_char;
    fn LLVMGetHostCPUFeatures() -> *mut c_char;
    fn LLVMDisposeMessage(message: *mut c_char);
    fn LLVMGetTargetFromTriple(
        triple: *const c_char,
        target: *mut Handle,
        error: *mut *mut c_char,
    ) -> c_int;
    fn LLVMCreateTargetMachine(
        target: Handle,
        triple: *const c_char,
        cpu: *const c_char,
        features: *const c_char,
        level: c_int,
        relocation: c_int,
        code_model: c_int,
    ) -> Handle;
    fn LLVMDisposeTargetMachine(machine: Handle);
    fn LLVMCreateTargetDataLayout(machine: Handle) -> Handle;
    fn LLVMDisposeTargetData(layout: Handle);
    fn LLVMSetModuleDataLayout(module: Handle, layout: Handle);
    fn LLVMSetTarget(module: Handle, triple: *const c_char);
    fn LLVMCreatePassBuilderOptions() -> Handle;
    fn LLVMPassBuilderOptionsSetSLPVectorization(options: Handle, enabled: c_int);
    fn LLVMDisposePassBuilderOptions(options: Handle);
    fn LLVMRunPasses(
        module: Handle,
        passes: *const c_char,
        machine: Handle,
        options: Handle,
    ) -> Handle;
    fn LLVMGetErrorMessage(error: Handle) -> *mut c_char;
    fn LLVMTargetMachineEmitToMemoryBuffer(
        machine: Handle,
        module: Handle,
        kind: c_int,
        error: *mut *mut c_char,
        buffer: *mut Handle,
    ) -> c_int;
    fn LLVMGetBufferStart(buffer: Handle) -> *const u8;
    fn LLVMGetBufferSize(buffer: Handle) -> usize;
    fn LLVMDisposeMemoryBuffer(buffer: Handle);
}

const AGGRESSIVE: c_int = 3;
const POSITION_INDEPENDENT: c_int = 2;
const DEFAULT_CODE_MODEL: c_int = 0;
const OBJECT_FILE: c_int = 1;

/// Something of LLVM's, and the function that frees it.
struct Owned<T>(*mut T, unsafe extern "C" fn(*mut T));

impl<T> Drop for Owned<T> {
    fn drop(&mut self) {
        // SAFETY: each is made from a pointer that LLVM has just handed over.
        unsafe { (self.1)(self.0) }
    }
}

/// A position-independent object file for this machine's processor, with the functions of `--emit=c`.
pub fn to_object(module: &lxopt_ir::Module) -> Result<Vec<u8>, Error> {
    let context = context::new();
    let (lowered, _) = lower(&context, module)?;
    // Making an engine is the one way in MLIR's C interface to set up this machine's target.
    let empty = mlir::Module::new(mlir::Location::unknown(&context));
    drop(melior::ExecutionEngine::new(&empty, 0, &[], false, false));
    // SAFETY: the calls follow LLVM's C interface, and the context owns the translated module.
    unsafe {
        let llvm = Owned(LLVMContextCreate(), LLVMContextDispose);
        let mut translated: Handle = null_mut();
        context::must(&context, "translate the output", || {
            let top = lowered.as_operation().to_raw();
            translated = mlir_sys::mlirTranslateModuleToLLVMIR(top, llvm.0.cast()).cast();
            !translated.is_null()
        })?;
        compile(translated)
    }
}

/// # Safety
///
/// `module` must be a live LLVM module.
unsafe fn compile(module: Handle) -> Result<Vec<u8>, Error> {
    // SAFETY: the calls follow LLVM's C interface.
    unsafe {
        let failure = |message: *mut c_char| {
            Error::Internal(format!(
                "LLVM cannot compile the output: {}",
                CStr::from_ptr(message).to_string_lossy()
            ))
        };
        let [triple, cpu, features] =
            [LLVMGetDefaultTargetTriple, LLVMGetHostCPUName, LLVMGetHostCPUFeatures]
                .map(|get| Owned(get(), LLVMDisposeMessage));
        let (mut target, mut buffer, mut message) = (null_mut(), null_mut(), null_mut());
        if LLVMGetTargetFromTriple(triple.0, &mut target, &mut message) != 0 {
            return Err(failure(message));
        }
        let machine = LLVMCreateTargetMachine(
            target,
            triple.0,
            cpu.0,
            features.0,
            AGGRESSIVE,
            POSITION_INDEPENDENT,
            DEFAULT_CODE_MODEL,
        );
        let machine = Owned(machine, LLVMDisposeTargetMachine);
        let layout = Owned(LLVMCreateTargetDataLayout(machine.0), LLVMDisposeTargetData);
        LLVMSetTarget(module, triple.0);
        LLVMSetModuleDataLayout(module, layout.0);
        let options = Owned(LLVMCreatePassBuilderOptions(), LLVMDisposePassBuilderOptions);
        LLVMPassBuilderOptionsSetSLPVectorization(options.0, 1);
        let error = LLVMRunPasses(module, c"default<O3>".as_ptr(), machine.0, options.0);
        if !error.is_null() {
            return Err(failure(LLVMGetErrorMessage(error)));
        }
        if LLVMTargetMachineEmitToMemoryBuffer(
            machine.0,
            module,
            OBJECT_FILE,
            &mut message,
            &mut buffer,
        ) != 0
        {
            return Err(failure(message));
        }
        let buffer = Owned(buffer, LLVMDisposeMemoryBuffer);
        Ok(std::slice::from_raw_parts(LLVMGetBufferStart(buffer.0), LLVMGetBufferSize(buffer.0))
            .to_vec())
    }
}
