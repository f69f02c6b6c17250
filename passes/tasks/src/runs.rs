//! Cuts each block into the runs of statements that form one graph.

use itertools::Itertools;
use lxopt_ir::{Block, Decl, Expr, Function, Scalar, Stmt, StmtKind, UnaryOp, VarId, attr};
use lxopt_loops::Header;
use lxopt_pass::Context;
use lxopt_poly::Scope;

use crate::graph::{Graph, Run};

/// The most statements in a run, which keeps the work on a long function linear.
const WINDOW: usize = 64;

type Visit<'a> = dyn FnMut(Graph, &mut Function) -> Option<Block> + 'a;

/// Offers each graph of several tasks to `visit`, outer ones first. The graphs within a replaced one are not offered.
pub(crate) fn rewrite(function: &mut Function, context: &Context, visit: &mut Visit) -> bool {
    let (mut scope, body) = (Scope::of(function), std::mem::take(&mut function.body));
    let known = function.vars.len();
    let mut walker = Walker { function, context, visit, is_changed: false };
    walker.function.body = walker.block(body, &mut scope, true);
    if !walker.is_changed {
        walker.function.vars.truncate(known);
    }
    walker.is_changed
}

pub(crate) fn repeats(stmt: &Stmt) -> bool {
    stmt.any(&Stmt::repeats)
}

struct Walker<'a, 'v> {
    function: &'a mut Function,
    context: &'a Context,
    visit: &'a mut Visit<'v>,
    is_changed: bool,
}

impl Walker<'_, '_> {
    /// `is_whole` says that the block is the function's body.
    fn block(&mut self, block: Block, scope: &mut Scope, is_whole: bool) -> Block {
        // Plain statements are tasks only in a function that has nothing larger.
        let least_nests = if is_whole && !block.iter().any(repeats) { 0 } else { 2 };
        let (mut result, mut rest) = (Vec::new(), block.as_slice());
        while !rest.is_empty() {
            let length =
                rest.iter().take(WINDOW).take_while(|stmt| self.may_move(stmt, scope)).count();
            let run;
            (run, rest) = rest.split_at(length.max(1));
            let replacement = (length > 0).then(|| self.run(run, scope, least_nests)).flatten();
            let is_replaced = replacement.is_some();
            for stmt in replacement.unwrap_or_else(|| run.to_vec()) {
                let first = result.len();
                result.extend(if is_replaced { vec![stmt] } else { self.inside(stmt, scope) });
                result[first..].iter().for_each(|stmt| scope.pass(stmt, self.function));
            }
        }
        result
    }

    fn inside(&mut self, mut stmt: Stmt, scope: &mut Scope) -> Block {
        if is_closed(&stmt) || stmt.attrs.has(attr::KEEP) {
            return vec![stmt];
        }
        if let Some(replacement) = self.turns(&stmt, scope) {
            return replacement;
        }
        for arm in 0..stmt.kind.blocks().len() {
            let inner = std::mem::take(stmt.kind.blocks_mut()[arm]);
            *stmt.kind.blocks_mut()[arm] =
                scope.within(&stmt, arm, |scope| self.block(inner, scope, false));
        }
        vec![stmt]
    }

    /// Whether a statement can be a task, or be hoisted above the tasks. An integer may be a size, which must not be assigned.
    fn may_move(&self, stmt: &Stmt, scope: &Scope) -> bool {
        match &stmt.kind {
            StmtKind::Decl(decl)
                if decl.init.is_some() && !self.function.vars[decl.var].ty.scalar.is_integer() =>
            {
                true
            }
            StmtKind::Decl(_) | StmtKind::Assume(_) | StmtKind::Directive(_) => {
                scope.is_hoistable(stmt)
            }
            _ => !stmt.any(&is_closed) && !stmt.attrs.has(attr::VERSIONS),
        }
    }

    fn run(&mut self, statements: &[Stmt], scope: &Scope, least_nests: usize) -> Option<Block> {
        let (mut run, mut late) = (Run::default(), Vec::<VarId>::new());
        for stmt in statements {
            let is_late = late.iter().any(|&var| stmt.mentions(var));
            match &stmt.kind {
                _ if scope.is_hoistable(stmt) && !is_late => run.hoisted.push(stmt.clone()),
                StmtKind::Decl(Decl { var, init: Some(init), .. })
                    if !self.function.vars[*var].ty.scalar.is_integer() =>
                {
                    late.push(*var);
                    run.hoisted.push(Stmt::declare_uninit(*var, None, stmt.span));
                    run.statements.push(Stmt::set(*var, init.clone(), stmt.span));
                }
                StmtKind::Decl(_) | StmtKind::Assume(_) | StmtKind::Directive(_) => return None,
                _ => self.open(stmt.clone(), None, &mut run),
            }
        }
        if run.statements.len() < 2
            || run.statements.iter().filter(|stmt| repeats(stmt)).count() < least_nests
        {
            return None;
        }
        self.offer(run, scope)
    }

    /// Adds `stmt`, to run where `guard` holds. A branch with several nests is added piece by piece.
    fn open(&mut self, stmt: Stmt, guard: Option<Expr>, run: &mut Run) {
        let span = stmt.span;
        let inner = stmt.kind.blocks().into_iter().flatten().collect_vec();
        let is_plain = inner.iter().all(|own| {
            !matches!(own.kind, StmtKind::Decl(_) | StmtKind::Assume(_) | StmtKind::Directive(_))
        });
        let is_worth_opening = is_plain
            && stmt.attrs.is_empty()
            && inner.iter().filter(|own| repeats(own)).count() > 1;
        let guarded = |test: Expr| {
            guard.iter().fold(test, |test, guard| {
                Expr::binary(lxopt_ir::BinaryOp::And, guard.clone(), test)
            })
        };
        match stmt.kind {
            StmtKind::If(branch) if is_worth_opening => {
                let taken = self.function.new_local("taken", Scalar::Bool, None);
                run.outcomes.push(taken);
                run.hoisted.push(Stmt::declare_uninit(taken, None, span));
                run.statements.push(Stmt::set(taken, guarded(branch.test), span));
                for (arm, test) in [
                    (branch.then, taken.into()),
                    (branch.otherwise, guarded(Expr::unary(UnaryOp::Not, taken.into()))),
                ] {
                    arm.into_iter().for_each(|own| self.open(own, Some(test.clone()), run));
                }
            }
            _ => run.statements.push(
                guard
                    .into_iter()
                    .fold(stmt, |stmt, guard| Stmt::branch(guard, vec![stmt], Vec::new(), span)),
            ),
        }
    }

    /// The graph of a loop's body together with the dependences between its turns.
    fn turns(&mut self, stmt: &Stmt, scope: &Scope) -> Option<Block> {
        let body = &stmt.as_loop()?.body;
        let is_task = |own: &Stmt| {
            !matches!(own.kind, StmtKind::Decl(_) | StmtKind::Assume(_) | StmtKind::Directive(_))
        };
        let is_fit = body.len() <= WINDOW && body.iter().all(is_task) && !stmt.any(&is_closed);
        if !is_fit || body.iter().filter(|own| repeats(own)).count() < 2 {
            return None;
        }
        let header = Header::of(stmt, self.function);
        self.offer(Run { statements: body.clone(), header: Some(header), ..Run::default() }, scope)
    }

    fn offer(&mut self, run: Run, scope: &Scope) -> Option<Block> {
        let span = run.statements[0].span;
        let graph = Graph::of(run, self.function, scope, self.context);
        let graph = graph
            .inspect_err(|reason| self.context.remark(span, format!("no tasks: {reason}")))
            .ok()??;
        let replacement = (self.visit)(graph, self.function);
        self.is_changed |= replacement.is_some();
        replacement
    }
}

/// Whether it has threads, messages or a plan of its own.
fn is_closed(stmt: &Stmt) -> bool {
    stmt.is_threaded() || stmt.is_ordered()
}
