//! Just enough of isl, loaded at run time so that the workspace builds without it.

use std::ffi::{CString, c_char, c_int, c_ulong, c_void};

use anyhow::{Context, Result, ensure};
use libloading::Library;

/// `isl_error_quota`, and `ISL_ON_ERROR_CONTINUE`.
const QUOTA_ERROR: c_int = 6;
const CONTINUE_ON_ERROR: c_int = 1;

type Pointer = *mut c_void;

/// The library and one of its contexts.
pub struct Isl {
    library: Library,
    context: Pointer,
}

/// A counted reference to an object of the type `isl_KIND`.
pub struct Object<'a> {
    isl: &'a Isl,
    kind: &'static str,
    pointer: Pointer,
}

impl Isl {
    pub fn open() -> Result<Self> {
        // SAFETY: isl runs no code when it is loaded.
        let library = unsafe { Library::new(libloading::library_filename("isl")) };
        let library = library.context("cannot load isl; on Debian, install libisl-dev")?;
        let mut isl = Self { library, context: std::ptr::null_mut() };
        // SAFETY: it takes no argument and returns the context.
        isl.context =
            unsafe { isl.function::<unsafe extern "C" fn() -> Pointer>("ctx", "alloc")() };
        Ok(isl)
    }

    /// Does `work` within so many of isl's operations; `None` if those run out.
    pub fn within<T>(&self, operations: c_ulong, work: impl FnOnce() -> T) -> Option<T> {
        type Reset = unsafe extern "C" fn(Pointer);
        type Limit = unsafe extern "C" fn(Pointer, c_ulong);
        type SetOption = unsafe extern "C" fn(Pointer, c_int) -> c_int;
        type LastError = unsafe extern "C" fn(Pointer) -> c_int;
        // SAFETY: these are the types in `isl/ctx.h` and `isl/options.h`.
        unsafe {
            self.function::<SetOption>("options", "set_on_error")(self.context, CONTINUE_ON_ERROR);
            self.function::<Reset>("ctx", "reset_error")(self.context);
            self.function::<Reset>("ctx", "reset_operations")(self.context);
            self.function::<Limit>("ctx", "set_max_operations")(self.context, operations);
        }
        let result = work();
        // SAFETY: likewise.
        let error = unsafe {
            self.function::<Limit>("ctx", "set_max_operations")(self.context, 0);
            self.function::<LastError>("ctx", "last_error")(self.context)
        };
        (error != QUOTA_ERROR).then_some(result)
    }

    /// The function `isl_KIND_NAME`, whose type the caller must know to be `F`.
    unsafe fn function<F: Copy>(&self, kind: &str, name: &str) -> F {
        let name = format!("isl_{kind}_{name}");
        // SAFETY: the caller's promise.
        *unsafe { self.library.get::<F>(name.as_bytes()) }
            .unwrap_or_else(|_| panic!("isl has no {name}"))
    }

    fn own(&self, kind: &'static str, pointer: Pointer) -> Result<Object<'_>> {
        ensure!(!pointer.is_null(), "isl could not make a {kind}");
        Ok(Object { isl: self, kind, pointer })
    }

    pub fn read(&self, kind: &'static str, text: &str) -> Result<Object<'_>> {
        type Read = unsafe extern "C" fn(Pointer, *const c_char) -> Pointer;
        let bytes = CString::new(text)?;
        // SAFETY: every `read_from_str` has this type.
        let pointer =
            unsafe { self.function::<Read>(kind, "read_from_str")(self.context, bytes.as_ptr()) };
        self.own(kind, pointer).with_context(|| format!("in {text}"))
    }
}

/// The names that are passed in are those of isl's manual, and the types that go with them are as each method says.
impl<'a> Object<'a> {
    fn copied(&self) -> Pointer {
        // SAFETY: every `copy` takes and gives its own kind.
        unsafe {
            self.isl.function::<unsafe extern "C" fn(Pointer) -> Pointer>(self.kind, "copy")(
                self.pointer,
            )
        }
    }

    /// Calls `isl_OWNER_NAME`, which takes this object and gives a `result`.
    pub fn convert(&self, owner: &str, name: &str, result: &'static str) -> Result<Object<'a>> {
        type Unary = unsafe extern "C" fn(Pointer) -> Pointer;
        // SAFETY: it consumes a reference of its own.
        self.isl.own(result, unsafe { self.isl.function::<Unary>(owner, name)(self.copied()) })
    }

    /// Calls a method that only looks at this object, and gives a `result`.
    pub fn get(&self, name: &str, result: &'static str) -> Result<Object<'a>> {
        type Getter = unsafe extern "C" fn(Pointer) -> Pointer;
        // SAFETY: it keeps no reference.
        self.isl.own(result, unsafe { self.isl.function::<Getter>(self.kind, name)(self.pointer) })
    }

    /// Calls a method that takes this object and gives one of its kind.
    pub fn map(&self, name: &str) -> Result<Object<'a>> {
        self.convert(self.kind, name, self.kind)
    }

    /// Calls a method that takes both objects and gives one of this kind.
    pub fn with(&self, name: &str, other: &Object) -> Result<Object<'a>> {
        self.binary(name, [self.copied(), other.copied()], self.kind)
    }

    /// Calls a method that looks at this object, takes `other` and gives a `result`.
    pub fn make(&self, name: &str, other: &Object, result: &'static str) -> Result<Object<'a>> {
        self.binary(name, [self.pointer, other.copied()], result)
    }

    fn binary(&self, name: &str, [a, b]: [Pointer; 2], result: &'static str) -> Result<Object<'a>> {
        type Binary = unsafe extern "C" fn(Pointer, Pointer) -> Pointer;
        // SAFETY: the callers pass a reference of its own for each argument that it consumes.
        self.isl.own(result, unsafe { self.isl.function::<Binary>(self.kind, name)(a, b) })
    }

    /// Calls a test that only looks at both objects.
    pub fn is(&self, name: &str, other: &Object) -> Result<bool> {
        type Test = unsafe extern "C" fn(Pointer, Pointer) -> c_int;
        // SAFETY: it keeps no reference.
        let answer = unsafe {
            self.isl.function::<Test>(self.kind, &format!("is_{name}"))(self.pointer, other.pointer)
        };
        ensure!(answer >= 0, "isl failed in is_{name}");
        Ok(answer == 1)
    }
}

impl Drop for Object<'_> {
    fn drop(&mut self) {
        // SAFETY: this gives up the one reference that the object holds.
        unsafe {
            self.isl.function::<unsafe extern "C" fn(Pointer) -> Pointer>(self.kind, "free")(
                self.pointer,
            )
        };
    }
}
