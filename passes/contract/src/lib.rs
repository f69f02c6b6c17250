//! Writes fused multiply-adds, where the user allows them.

use itertools::Itertools;
use lxopt_ir::{
    Assign, Attrs, BinaryOp, Block, Expr, Function, MathFn, Stmt, StmtKind, UnaryOp, VarId, attr,
};
use lxopt_pass::{Context, FpMode, Options, Outcome, PassInfo, PassResult};

/// `--contract`.
pub const CONTRACT: PassInfo = PassInfo {
    name: "contract",
    summary: "Fuse each product into the sum that takes it, if --fp allows",
    description: "Under `--fp=contract` or `--fp=reassociate`, on a target that has the instruction, rewrites \
        `a*b + c` and `c - a*b` within one expression as `fma`. Under `--fp=strict` it does nothing. The back ends never \
        fuse by themselves.",
    options: &[],
    run,
};

fn run(function: &mut Function, _: &Options, context: &Context) -> PassResult {
    if context.settings.fp == FpMode::Strict || !context.settings.target.has_fma {
        return Ok(Outcome::Unchanged);
    }
    let mut body = std::mem::take(&mut function.body);
    let changed = in_block(&mut body, None, function);
    function.body = body;
    Ok(Outcome::changed_if(changed))
}

fn in_block(block: &mut Block, iterator: Option<VarId>, function: &mut Function) -> bool {
    let mut changed = false;
    // A lone sum waits for itself at every step, and a plain addition is ready sooner.
    let lone =
        block.iter().positions(|stmt| adds_to_itself(stmt, iterator, function)).exactly_one().ok();
    for (position, stmt) in block.iter_mut().enumerate() {
        if stmt.attrs.has(attr::KEEP) || lone == Some(position) {
            continue;
        }
        for expr in stmt.kind.exprs_mut().into_iter().filter(|_| !stmt.attrs.has(attr::VERSIONS)) {
            expr.rewrite(&mut |node| {
                if let Some(fused) = fused(node, function) {
                    (*node, changed) = (fused, true);
                }
            });
        }
        let iterator = stmt.as_loop().map(|own| own.var).or(iterator);
        stmt.kind
            .blocks_mut()
            .into_iter()
            .for_each(|inner| changed |= in_block(inner, iterator, function));
    }
    if let Some(position) = lone.filter(|&own| iterator.is_some() && block[own].attrs.is_empty())
        && let StmtKind::Assign(Assign { value: Expr::Binary(_, _, term), .. }) =
            &mut block[position].kind
        && matches!(**term, Expr::Binary(BinaryOp::Mul, ..))
        && function.type_of(term).scalar.is_float()
    {
        let product = function.new_local("product", function.type_of(term), None);
        let definition =
            Stmt::define(product, std::mem::replace(term, product.into()), block[position].span);
        block.insert(position, definition.with_attrs(Attrs::flag(attr::APART)));
        changed = true;
    }
    changed
}

fn adds_to_itself(stmt: &Stmt, iterator: Option<VarId>, function: &Function) -> bool {
    let StmtKind::Assign(assign) = &stmt.kind else { return false };
    let is_sum = matches!(&assign.value, Expr::Binary(BinaryOp::Add | BinaryOp::Sub, left, _) if **left == function.read(&assign.target));
    is_sum
        && assign.target.subscripts.iter().all(|own| iterator.is_some_and(|var| !own.mentions(var)))
        && !function.type_of_place(&assign.target).is_vector()
}

fn fused(expr: &Expr, function: &Function) -> Option<Expr> {
    let Expr::Binary(op @ (BinaryOp::Add | BinaryOp::Sub), left, right) = expr else { return None };
    let signed = |operand: &Expr| {
        if *op == BinaryOp::Sub {
            Expr::unary(UnaryOp::Neg, operand.clone())
        } else {
            operand.clone()
        }
    };
    let arguments = match (&**left, &**right) {
        _ if !function.type_of(right).scalar.is_float() => return None,
        // A C compiler would negate the scalar under a splat, and so lose the instruction that subtracts.
        (sum, Expr::Binary(BinaryOp::Mul, a, b)) if matches!(&**a, Expr::Splat(_, own) if !matches!(**own, Expr::Float(..))) =>
        {
            vec![(**a).clone(), signed(b), sum.clone()]
        }
        (sum, Expr::Binary(BinaryOp::Mul, a, b)) => vec![signed(a), (**b).clone(), sum.clone()],
        (Expr::Binary(BinaryOp::Mul, a, b), sum) => vec![(**a).clone(), (**b).clone(), signed(sum)],
        _ => return None,
    };
    Some(Expr::Math(MathFn::Fma, arguments))
}
