//! Lets small sizes run the user's own text, where the C compiler still knows the constants and can inline.

use lxopt_ir::{Expr, Function, If, Role, Scalar, Shape, Stmt, StmtKind, attr};

/// If `kernel` has a size test: a function that stores its outcome in one more argument, and the kernel for where it holds.
pub(crate) fn split(kernel: &Function) -> Option<[Function; 2]> {
    let position = kernel.body.iter().position(|stmt| stmt.attrs.has(attr::SIZE_TEST))?;
    let StmtKind::If(If { test, then, .. }) = &kernel.body[position].kind else { return None };
    let is_unknown_on_entry = |node: &Expr| {
        node.named_var()
            .is_some_and(|var| kernel.is_array(var) || kernel.vars[var].role != Role::Param)
    };
    if kernel.is_spmd() || test.any(&is_unknown_on_entry) {
        return None;
    }
    let mut choice = Function { body: Vec::new(), ..kernel.clone() };
    let answer = choice.new_param("holds", Scalar::Bool, Some(Shape::default()));
    choice.body.push(Stmt::set(answer, test.clone(), kernel.span));
    let mut fast = kernel.clone();
    fast.body.splice(position..=position, then.iter().cloned());
    let mut parts = [choice, fast];
    parts.iter_mut().for_each(Function::normalize);
    Some(parts)
}
