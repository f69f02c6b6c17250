//! Cuts a loop in two where a test of its iterator changes, so that neither half needs a mask for it.

use lxopt_ir::{
    BinaryOp, Block, Expr, Loop, Range, Scalar, Stmt, StmtKind, declares, fold_test, taken_arm,
};
use lxopt_poly::tidy;

use crate::Site;
use crate::stream::Length;
use crate::survey::{places, stride};
use crate::tile_shape::ascending;

impl Site<'_> {
    /// The two halves in vectors, if a statement of the body starts with such a test. Iterations are independent.
    pub(crate) fn split_at_threshold(&mut self, stmt: &Stmt, counted: &Loop) -> Option<Block> {
        let written: Vec<_> =
            places(&counted.body).into_iter().filter(|own| own.1).map(|own| own.0.var).collect();
        let differs = |var| {
            written.contains(&var) || !self.function.is_array(var) && declares(&counted.body, var)
        };
        let mut is_wrapped = false;
        let (test, zero, past, holds_before) =
            counted.body.iter().filter_map(leading_test).find_map(|test| {
                let Expr::Binary(
                    op @ (BinaryOp::Lt | BinaryOp::Le | BinaryOp::Gt | BinaryOp::Ge),
                    left,
                    right,
                ) = test
                else {
                    return None;
                };
                // C compares its `int` iterator with data in 32 bits.
                let iterator = Expr::from(counted.var).cast(Scalar::I32);
                is_wrapped = **left == iterator || **right == iterator;
                let [left, right] = [left, right].map(|side| match &**side {
                    side if *side == iterator => counted.var.into(),
                    side if is_wrapped => side.clone().cast(Scalar::Index),
                    side => side.clone(),
                });
                let is_steady = self.function.type_of(&left) == lxopt_ir::Type::INDEX
                    && !test.any(&|node| node.named_var().is_some_and(differs));
                let mut lead = left - right;
                let step = stride(&lead, counted.var, &|_| false)
                    .filter(|step| is_steady && step.abs() == 1)?;
                lead.substitute(&|var| (var == counted.var).then(|| 0.into()));
                let (zero, is_less) =
                    (Expr::index(-step) * lead, matches!(op, BinaryOp::Lt | BinaryOp::Le));
                let (holds_before, holds_at_zero) =
                    (is_less == (step > 0), matches!(op, BinaryOp::Le | BinaryOp::Ge));
                Some((test, zero, i64::from(holds_before == holds_at_zero), holds_before))
            })?;
        let mut block = Vec::new();
        let [start, end] = <[Expr; 2]>::from(ascending(counted))
            .map(|bound| self.named("bound", bound, stmt, &mut block));
        let mut halves = Vec::new();
        // Clamping comes first, as the limit may be the greatest index.
        let at_least = Expr::binary(BinaryOp::Max, tidy(zero, self.function), start.clone() - past);
        let within = Expr::binary(BinaryOp::Min, at_least, end.clone() - past) + past;
        let cut = self.named("cut", within, stmt, &mut halves);
        for (range, outcome) in [
            (Range::exclusive(start.clone(), cut.clone()), holds_before),
            (Range::exclusive(cut, end.clone()), !holds_before),
        ] {
            let half = Loop {
                var: counted.var,
                range,
                step: 1.into(),
                body: counted.body.iter().flat_map(|own| decided(own, test, outcome)).collect(),
            };
            halves.extend(self.stream(stmt, &half, Length::Short));
        }
        if is_wrapped {
            let fits = Expr::binary(
                BinaryOp::And,
                Expr::binary(BinaryOp::Ge, start.clone(), i64::from(i32::MIN).into()),
                Expr::binary(BinaryOp::Le, end.clone(), (1_i64 << 31).into()),
            );
            let mut plain = stmt.clone();
            plain.attrs.set_flag(lxopt_ir::attr::KEEP);
            halves = vec![Stmt::branch(fits, halves, vec![plain], stmt.span)];
        }
        // What the test reads may be read only if the loop runs.
        block.push(Stmt::branch(
            Expr::binary(BinaryOp::Lt, start, end),
            halves,
            Vec::new(),
            stmt.span,
        ));
        Some(block)
    }
}

/// The test, or the first part of one, that `stmt` starts with.
fn leading_test(stmt: &Stmt) -> Option<&Expr> {
    let test = match &stmt.kind {
        StmtKind::If(branch) => &branch.test,
        StmtKind::Assign(lxopt_ir::Assign { value: Expr::Select(test, ..), .. }) => test,
        _ => return None,
    };
    test.unchain(BinaryOp::And).first().copied()
}

/// `stmt` where `test` has this outcome.
fn decided(stmt: &Stmt, test: &Expr, outcome: bool) -> Block {
    let mut stmt = stmt.clone();
    stmt.rewrite_exprs(&mut |node| {
        if node == test { *node = Expr::bool(outcome) } else { fold_test(node) }
    });
    taken_arm(stmt)
}
