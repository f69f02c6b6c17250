//! The engines that execute a module.

use anyhow::Result;
use clap::ValueEnum;
use lxopt_emit_c::Compiler;
use lxopt_interp::{Arguments, Interpreter, Libraries};
use lxopt_ir::{Diagnostic, Expr, Extern, Function, Module};

use crate::Session;

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub(crate) enum Engine {
    /// The reference interpreter, which reports bad accesses and races
    Interpreter,
    /// MLIR's execution engine
    #[cfg(feature = "mlir")]
    Jit,
    /// The C output, built with $CC and $CFLAGS
    C,
}

/// Calls a function of the module that it was built from.
pub(super) type Runner<'a> = Box<dyn Fn(&Function, &mut Arguments) -> Result<()> + 'a>;

impl Engine {
    /// The engine that `--run` takes by default.
    #[cfg(feature = "mlir")]
    pub const NATIVE: Self = Self::Jit;
    #[cfg(not(feature = "mlir"))]
    pub const NATIVE: Self = Self::C;

    /// Those of `--engine`, or else `default`.
    pub fn chosen(session: &Session, default: Self) -> Vec<Self> {
        let given = &session.args.running.engines;
        if given.is_empty() { vec![default] } else { given.clone() }
    }

    pub fn name(self) -> String {
        self.to_possible_value().expect("no engine is hidden").get_name().into()
    }

    /// Compiles `module`, whose externs must all be in `libraries`. Native code runs unchecked, as the
    /// user asked.
    pub(super) fn build<'a>(
        self,
        session: &Session,
        module: &Module,
        libraries: &'a Libraries,
    ) -> Result<Runner<'a>> {
        let over_ranks = module.functions.iter().find(|function| function.is_spmd());
        if let Some(function) = over_ranks.filter(|_| self != Self::Interpreter) {
            let message = "only the interpreter runs this here, as one rank; build '--emit=c' with mpicc for more";
            return Err(Diagnostic::error(function.span, message).into());
        }
        Ok(match self {
            Self::Interpreter => {
                let interpreter = interpreter(session, libraries);
                Box::new(move |function, arguments| {
                    Ok(interpreter
                        .run(function, arguments)
                        .map(drop)
                        .map_err(|fault| fault.diagnostic)?)
                })
            }
            #[cfg(feature = "mlir")]
            Self::Jit => {
                use crate::emit::mlir::failure;
                // SAFETY: the `extern` declarations are the user's word, and the runner borrows the libraries.
                let jit =
                    unsafe { lxopt_mlir::Jit::compile(module, |name| libraries.address(name)) };
                let jit = jit.map_err(failure)?;
                // SAFETY: the arguments were generated for this signature.
                Box::new(move |function, arguments| {
                    unsafe { jit.call(&function.name, &arguments.words()) }.map_err(failure)
                })
            }
            Self::C => {
                let contraction = crate::emit::c::contraction(session);
                let library =
                    Compiler::from_environment().build(module, contraction, libraries.paths())?;
                // SAFETY: the arguments were generated for this signature.
                Box::new(move |function, arguments| {
                    Ok(unsafe { library.call(&function.name, &arguments.words()) }?)
                })
            }
        })
    }
}

pub(super) fn interpreter<'a>(session: &Session, libraries: &'a Libraries) -> Interpreter<'a> {
    Interpreter {
        libraries: Some(libraries),
        step_limit: session.args.running.step_limit,
        ..Interpreter::default()
    }
}

/// `module` with only the functions that are named like `selected`. Under `--check`, stand-ins take the
/// place of the externs that no library defines.
pub(super) fn linked(
    session: &Session,
    module: &Module,
    selected: &[&Function],
    libraries: &Libraries,
) -> Result<Module> {
    let mut module = module.clone();
    module.functions.retain(|function| selected.iter().any(|other| other.name == function.name));
    if let Some(missing) =
        missing_externs(&module, libraries).next().filter(|_| !session.is_given("check"))
    {
        let message =
            format!("no library defines '@{}'; name one with --shared-libs", missing.name);
        return Err(Diagnostic::error(missing.span, message).into());
    }
    for function in &mut module.functions {
        lxopt_interp::replace_with_stand_ins(function, &|name| libraries.address(name).is_none());
    }
    Ok(module)
}

/// The externs that are called and that no library defines.
pub(super) fn missing_externs<'a>(
    module: &'a Module,
    libraries: &'a Libraries,
) -> impl Iterator<Item = &'a Extern> {
    let mut called = Vec::new();
    for stmt in module.functions.iter().flat_map(|function| &function.body) {
        stmt.walk_exprs(&mut |expr| {
            if let Expr::Call(name, ..) = expr {
                called.push(name);
            }
        });
    }
    module
        .externs
        .iter()
        .filter(move |e| called.contains(&&e.name) && libraries.address(&e.name).is_none())
}
