//! Gives the interior of a filter a copy of its body with no clamps and no tests for padding.
//!
//! In `for x in 0..N { for v in -1..=1 { Y[x] += X[min(max(x + v, 0), N - 1)]; } }` the clamps do nothing when
//! `1 <= x < N - 1`, whatever `v` is. Under that test the subscript is plain `x + v`, which vectors can follow.

mod wrap;

use lxopt_ir::{Attrs, BinaryOp, Block, Expr, Function, Loop, Stmt, StmtKind, Type, VarId, attr};
use lxopt_pass::{Context, Options, Outcome, PassInfo, PassResult};
use lxopt_poly::{Model, Scope, Symbols, Translator, rewrite_loops, tidy, vars};
use lxopt_sets::{Aff, Conj, Constraint, Set, Solver};

/// `--split-borders`.
pub const SPLIT_BORDERS: PassInfo = PassInfo {
    name: "split-borders",
    summary: "Split off the borders where a filter clamps its subscripts or tests for padding",
    description: "In the innermost loop over the cells that a nest writes, finds the iterations in which every `min`, \
        `max` and wrap-around `mod` of a subscript, and every test of a position against a size, goes the same way throughout the \
        window. Those get a copy of the body without them. The borders keep the body as it was, under `#[keep]`. \
        A circular subscript that has no interior, as in a convolution of two whole periods, is split where it wraps.",
    options: &[],
    run,
};

/// The steps that the solver may spend on one loop.
const BUDGET: u64 = 1_000_000;
/// What is left must reach at least this far from each bound, or it is itself a border.
const WIDEST_BORDER: i64 = 4;

fn run(function: &mut Function, _: &Options, context: &Context) -> PassResult {
    let changed = rewrite_loops(function, &mut |function, scope, stmt| {
        let counted = stmt.as_loop().filter(|own| {
            is_innermost_over_cells(own) && !stmt.any(&|inner| inner.attrs.has(attr::SCHEDULE))
        })?;
        let (test, body) =
            scope.clone().within(stmt, 0, |scope| interior(counted, function, scope))?;
        context.remark(
            stmt.span,
            format!("the interior, where {}, needs no clamp and no test", function.show(&test)),
        );
        let border = Stmt::new(StmtKind::Block(counted.body.clone()), stmt.span)
            .with_attrs(Attrs::flag(attr::KEEP));
        let body = vec![Stmt::branch(test, body, vec![border], stmt.span)];
        Some(vec![stmt.with_body(body)])
    });
    let has_wrapped = rewrite_loops(function, &mut |function, scope, stmt| {
        let counted =
            stmt.as_loop().filter(|_| !stmt.any(&|inner| inner.attrs.has(attr::SCHEDULE)))?;
        let body = scope.clone().within(stmt, 0, |scope| wrap::split(counted, function, scope))?;
        context.remark(stmt.span, "the loop is split where its circular subscript wraps around");
        Some(vec![stmt.with_body(body)])
    });
    Ok(Outcome::changed_if(changed || has_wrapped))
}

/// Whether it moves an array element that the body writes, and no loop inside it does.
fn is_innermost_over_cells(counted: &Loop) -> bool {
    let moves_a_write = |own: &Loop| {
        let is_moved = |stmt: &Stmt| {
            stmt.target().is_some_and(|target| {
                target.subscripts.iter().any(|subscript| subscript.mentions(own.var))
            })
        };
        own.body.iter().any(|stmt| stmt.any(&is_moved))
    };
    moves_a_write(counted)
        && !counted
            .body
            .iter()
            .any(|stmt| stmt.any(&|inner| inner.as_loop().is_some_and(moves_a_write)))
}

/// The test for the interior, and the body as it is there. `scope` is that of the body.
fn interior(counted: &Loop, function: &Function, scope: &Scope) -> Option<(Expr, Block)> {
    let mut declared = Vec::new();
    lxopt_ir::walk(&counted.body, &mut |stmt| {
        declared.extend(if let StmtKind::Decl(decl) = &stmt.kind {
            Some(decl.var)
        } else {
            stmt.as_loop().map(|own| own.var)
        })
    });
    let mut symbols = Symbols::default();
    let cells = scope
        .loops
        .iter()
        .filter_map(Stmt::as_loop)
        .map(|own| symbols.intern(&own.var.into()))
        .collect();
    let known = Model::known_in(function, scope, &mut symbols);
    let varies = |var| declared.contains(&var) || !scope.is_constant(var);
    let mut finder = Finder {
        function,
        scope,
        symbols,
        varies: &varies,
        cells,
        window: Vec::new(),
        iterators: Vec::new(),
        known,
        interior: Conj::universe(),
        solver: Solver::new(BUDGET),
    };
    let body = finder.block(counted.body.clone());
    let interior = finder
        .solver
        .gist(&finder.interior, &finder.known)
        .ok()
        .filter(|own| !own.constraints().is_empty() && !own.plain_is_empty())?;
    Some((
        finder.symbols.test(&interior, &|_| unreachable!("the window's iterators are gone")),
        body,
    ))
}

struct Finder<'a> {
    function: &'a Function,
    scope: &'a Scope,
    symbols: Symbols,
    varies: &'a dyn Fn(VarId) -> bool,
    /// The parameters that stand for the iterators of the loops over cells.
    cells: Vec<lxopt_sets::Var>,
    /// The least and the greatest value of each loop that is open inside those, where they are affine.
    window: Vec<Option<[Aff; 2]>>,
    iterators: Vec<VarId>,
    known: Conj,
    interior: Conj,
    solver: Solver,
}

impl Finder<'_> {
    fn read(&mut self) -> Translator<'_> {
        Translator {
            function: self.function,
            symbols: &mut self.symbols,
            iterators: &self.iterators,
            varies: self.varies,
        }
    }

    fn block(&mut self, mut block: Block) -> Block {
        let mut result = Vec::new();
        while !block.is_empty() {
            let mut stmt = block.remove(0);
            if let StmtKind::For(window) = &mut stmt.kind {
                self.fix_window(window);
            }
            stmt.kind
                .exprs_mut()
                .into_iter()
                .for_each(|expr| expr.rewrite(&mut |node| self.simplify(node)));
            match &mut stmt.kind {
                StmtKind::Decl(lxopt_ir::Decl { var, init: Some(init), .. })
                    if self.is_position(*var, init) =>
                {
                    block.iter_mut().for_each(|later| {
                        later.substitute(&|used| (used == *var).then(|| init.clone()))
                    });
                    continue;
                }
                // The model takes any other test as it is.
                StmtKind::If(branch)
                    if (self.iterators.iter().any(|&var| branch.test.mentions(var))
                        || branch.otherwise.is_empty()
                            && self.is_at_border(&branch.test, true))
                        && let Some(outcome) = self.settle(&branch.test.clone()) =>
                {
                    block.splice(
                        0..0,
                        std::mem::take(if outcome {
                            &mut branch.then
                        } else {
                            &mut branch.otherwise
                        }),
                    );
                    continue;
                }
                StmtKind::For(inner) => {
                    let last = inner.range.end.clone()
                        + if inner.range.inclusive {
                            0
                        } else if inner.descends() {
                            1
                        } else {
                            -1
                        };
                    let ends = self.read().aff(&inner.range.start).zip(self.read().aff(&last));
                    self.window.push(ends.map(|(first, last)| {
                        if inner.descends() { [last, first] } else { [first, last] }
                    }));
                    self.iterators.push(inner.var);
                    inner.body = self.block(std::mem::take(&mut inner.body));
                    self.window.pop();
                    self.iterators.pop();
                }
                kind => kind
                    .blocks_mut()
                    .into_iter()
                    .for_each(|inner| *inner = self.block(std::mem::take(inner))),
            }
            result.push(stmt);
        }
        result
    }

    /// Whether `var` is a constant that merely names an affine position.
    fn is_position(&mut self, var: VarId, init: &Expr) -> bool {
        self.function.vars[var].ty == Type::INDEX
            && self.scope.is_constant(var)
            && init.depth() < 8
            && self.read().aff(init).is_some()
    }

    fn moves(&self, expr: &Expr) -> bool {
        let cells = self.scope.loops.iter().filter_map(Stmt::as_loop).map(|own| &own.var);
        self.iterators.iter().chain(cells).any(|&var| expr.mentions(var))
    }

    /// A window with a fixed start and an end such as `min(K, x)` has its full length in the interior.
    fn fix_window(&mut self, window: &mut Loop) {
        let Expr::Binary(BinaryOp::Min, a, b) = &window.range.end else { return };
        let (position, limit) = if self.moves(a) { (a, b) } else { (b, a) };
        let (is_full, limit) = (
            Expr::binary(BinaryOp::Ge, (**position).clone(), (**limit).clone()),
            (**limit).clone(),
        );
        if !self.moves(&window.range.start) && !self.moves(&limit) && self.assume(&is_full, true) {
            window.range.end = limit;
        }
    }

    fn simplify(&mut self, node: &mut Expr) {
        let (test, first, second) = match &*node {
            Expr::Binary(op @ (BinaryOp::Min | BinaryOp::Max), a, b)
                if self.function.type_of(b) == Type::INDEX =>
            {
                let (position, limit) = if self.moves(a) { (a, b) } else { (b, a) };
                let is_within = Expr::binary(
                    if *op == BinaryOp::Min { BinaryOp::Le } else { BinaryOp::Ge },
                    (**position).clone(),
                    (**limit).clone(),
                );
                if !self.moves(limit) && self.assume(&is_within, true) {
                    *node = (**position).clone();
                }
                return;
            }
            Expr::Binary(BinaryOp::Mod, position, period) => {
                let unwrapped = self.unwrapped(position, period);
                return unwrapped.into_iter().for_each(|position| *node = position);
            }
            // What stands beside a test of data is hidden from the model.
            Expr::Binary(op @ (BinaryOp::And | BinaryOp::Or), test, data) if data.has_load() => {
                let outcome = *op == BinaryOp::And;
                let is_moved = self.iterators.iter().any(|&var| test.mentions(var));
                if (is_moved || self.is_at_border(test, outcome)) && self.assume(test, outcome) {
                    *node = (**data).clone();
                }
                return;
            }
            Expr::Select(test, first, second) => (test, first, second),
            _ => return,
        };
        if let Some(outcome) = self.settle(test) {
            *node = if outcome { (**first).clone() } else { (**second).clone() };
        }
    }

    /// Whether `test` has the value `outcome` everywhere but in the first or last few iterations.
    fn is_at_border(&mut self, test: &Expr, outcome: bool) -> bool {
        let is_near = |own: &Constraint, this: &Self| {
            !own.is_equality()
                && this.solver.implies(&this.known, &Constraint::ge(own.expr(), -WIDEST_BORDER))
                    == Ok(true)
        };
        let pieces = self.read().condition(test, outcome).unwrap_or_else(Set::empty);
        pieces.pieces().iter().any(|piece| piece.constraints().iter().all(|own| is_near(own, self)))
    }

    /// What `position mod period` is in the interior, if it wraps around only near the ends.
    fn unwrapped(&mut self, position: &Expr, period: &Expr) -> Option<Expr> {
        let (mut centre, length) = (self.read().aff(position)?, self.read().aff(period)?);
        (0..self.window.len())
            .for_each(|depth| centre = centre.replace(vars::iterator(depth), &0.into()));
        [0, 1, -1].into_iter().find_map(|turns| {
            let at = &centre - length.clone() * turns;
            let near =
                [Constraint::ge(&at, -WIDEST_BORDER), Constraint::lt(&at, &length + WIDEST_BORDER)];
            let plain = tidy(position.clone() - Expr::index(turns) * period.clone(), self.function);
            let is_within = Expr::binary(
                BinaryOp::And,
                Expr::binary(BinaryOp::Ge, plain.clone(), 0.into()),
                Expr::binary(BinaryOp::Lt, plain.clone(), period.clone()),
            );
            let is_near = near.iter().all(|own| self.solver.implies(&self.known, own) == Ok(true));
            (is_near && self.assume(&is_within, true)).then_some(plain)
        })
    }

    /// The value that `test` has in the interior, if it can be given one.
    fn settle(&mut self, test: &Expr) -> Option<bool> {
        [true, false].into_iter().find(|&outcome| self.assume(test, outcome))
    }

    /// Shrinks the interior to where `test` has the value `outcome` throughout the window, if that only trims borders.
    fn assume(&mut self, test: &Expr, outcome: bool) -> bool {
        let Some(pieces) = self.read().condition(test, outcome) else { return false };
        let mut inside = self.known.intersect(&self.interior);
        // In an empty window every test would go both ways.
        inside
            .extend(self.window.iter().flatten().map(|[least, most]| Constraint::ge(most, least)));
        let trimmed = |piece: &Conj| {
            piece.constraints().iter().map(|own| self.throughout(own)).collect::<Option<Conj>>()
        };
        // In the interior each cell's iterator is still free to go far, which a border's is not.
        let is_wide = |piece: &Conj| {
            let both = inside.intersect(piece);
            let is_far = |own: &Constraint| Constraint::ge(own.expr(), WIDEST_BORDER);
            self.solver
                .is_empty_with(&both, &piece.constraints().iter().map(is_far).collect::<Vec<_>>())
                == Ok(false)
        };
        let found = pieces.pieces().iter().filter_map(trimmed).find(is_wide);
        found.inspect(|piece| self.interior = self.interior.intersect(piece)).is_some()
    }

    /// A bound on one cell's iterator under which `constraint` holds throughout the window.
    fn throughout(&self, constraint: &Constraint) -> Option<Constraint> {
        let mut least = constraint.expr().clone();
        for (depth, ends) in self.window.iter().enumerate().rev() {
            let iterator = vars::iterator(depth);
            if least.involves(iterator) {
                let end = &ends.as_ref().filter(|_| !least.involves_in_floor(iterator))?
                    [usize::from(least.coefficient(iterator) < 0)];
                least = least.replace(iterator, end);
            }
        }
        let is_one_bound = self.cells.iter().filter(|&&cell| least.involves(cell)).count() == 1
            && !self.cells.iter().any(|&cell| least.involves_in_floor(cell));
        (is_one_bound && !constraint.is_equality() && !least.overflowed())
            .then(|| Constraint::non_negative(least))
    }
}
