//! Lets small sizes run the user's own text, where the C compiler still knows the constants and can inline.

use lxopt_ir::{Access, Expr, Function, If, Scalar, Shape, Stmt, StmtKind, attr};

/// If `kernel` only chooses between new loops and a copy of `original`: a function that stores its choice in one more
/// argument, and what is left of the kernel.
pub(crate) fn split(kernel: &Function, original: &Function) -> Option<[Function; 2]> {
    let (Stmt { kind: StmtKind::If(If { test, then, otherwise }), .. }, promises) =
        kernel.body.split_last()?
    else {
        return None;
    };
    let [Stmt { kind: StmtKind::Block(copy), attrs, .. }] = otherwise.as_slice() else {
        return None;
    };
    // Where the new loops need memory, a flag is set under the test of the sizes, and the kernel keeps its copy.
    let (test, promises, is_whole) = match promises {
        [
            promises @ ..,
            Stmt { kind: StmtKind::Decl(flag), .. },
            Stmt { kind: StmtKind::If(trial), .. },
        ] if *test == flag.var.into()
            && flag.init == Some(Expr::bool(false))
            && trial.otherwise.is_empty() =>
        {
            (&trial.test, promises, true)
        }
        _ => (test, promises, false),
    };
    let with_body = |parts: &[&[Stmt]]| {
        let mut function = Function { body: parts.concat(), ..kernel.clone() };
        function.normalize();
        function
    };
    let are_promises =
        promises.iter().all(|own| matches!(own.kind, StmtKind::Assume(_) | StmtKind::Directive(_)));
    if !attrs.has(attr::KEEP)
        || !are_promises
        || kernel.is_spmd()
        || with_body(&[promises, copy]).to_string() != original.to_string()
    {
        return None;
    }
    let mut choice = Function { body: Vec::new(), ..kernel.clone() };
    let answer = choice.new_param("holds", Scalar::Bool, Some(Shape::default()));
    choice.body.push(Stmt::assign(Access::new(answer, Vec::new()), test.clone(), kernel.span));
    choice.normalize();
    Some([choice, if is_whole { kernel.clone() } else { with_body(&[promises, then]) }])
}
