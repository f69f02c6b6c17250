//! Cuts a loop in two where a test of its iterator changes, so that neither half needs a mask for it.

use lxopt_ir::{BinaryOp, Block, Expr, Loop, Range, Stmt, StmtKind};
use lxopt_poly::tidy;

use crate::Site;
use crate::stream::{Length, places};
use crate::tile_shape::ascending;
use crate::widen::stride;

impl Site<'_> {
    /// The two halves in vectors, if a statement of the body starts with such a test. Iterations are independent.
    pub(crate) fn split_at_threshold(&mut self, stmt: &Stmt, counted: &Loop) -> Option<Block> {
        let written: Vec<_> =
            places(&counted.body).into_iter().filter(|own| own.1).map(|own| own.0.var).collect();
        let differs = |var| {
            written.contains(&var) || !self.function.is_array(var) && declares(&counted.body, var)
        };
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
                let is_steady = self.function.type_of(left) == lxopt_ir::Type::INDEX
                    && !test.any(&|node| node.named_var().is_some_and(differs));
                let mut lead = (**left).clone() - (**right).clone();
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

pub(crate) fn declares(body: &[Stmt], var: lxopt_ir::VarId) -> bool {
    body.iter()
        .any(|stmt| stmt.any(&|own| matches!(&own.kind, StmtKind::Decl(decl) if decl.var == var)))
}

fn leading_test(stmt: &Stmt) -> Option<&Expr> {
    match &stmt.kind {
        StmtKind::If(branch) => Some(&branch.test),
        StmtKind::Assign(lxopt_ir::Assign { value: Expr::Select(test, ..), .. }) => Some(test),
        _ => None,
    }
}

/// `stmt` where `test` has this outcome.
fn decided(stmt: &Stmt, test: &Expr, outcome: bool) -> Block {
    let mut stmt = stmt.clone();
    stmt.rewrite_exprs(&mut |node| {
        if let Expr::Select(own, a, b) = node
            && **own == *test
        {
            *node = if outcome { (**a).clone() } else { (**b).clone() };
        }
    });
    match stmt.kind {
        StmtKind::If(branch) if branch.test == *test => {
            if outcome {
                branch.then
            } else {
                branch.otherwise
            }
        }
        _ => vec![stmt],
    }
}
