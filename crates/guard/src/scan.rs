//! A dry run of a function's tests, ahead of the function. It shows that no rare branch is taken, and
//! finds the rows that a table is accessed at under tests on data.
//!
//! ```text
//! for i in 0..n {                                  while clear && i < n {
//!   #[expected] assume d[i] != 0.0;         →        if !(d[i] != 0.0) { clear = false; }
//!   for j in 0..m { A[i, j] /= d[i]; }             }
//! }
//! ```
//!
//! The scan stores nothing, so it sees what the function would as long as no store reaches one of its loads.
//! It stops at the first doubt of that, and at the first rare branch. So it loads only what the original does.

use indexmap::{IndexMap, IndexSet};
use lxopt_ir::{
    Access, BinaryOp, Block, Expr, Function, Loop, Role, Span, Stmt, StmtKind, VarId, walk,
};

use crate::program::{FAR, Program, any, not};
use crate::rows::{are_apart, row_bytes};
use crate::sites::{Site, Use};
use crate::{UNTIL, has_turn, is_expectation, is_requirement, remove_unread_locals, stop_early};

/// What a scan has to find out, and to beware of.
pub(crate) struct Task<'a> {
    pub(crate) function: &'a Function,
    pub(crate) sites: &'a [Site<'a>],
    /// The tables whose first and last rows are wanted.
    pub(crate) sought: Vec<VarId>,
    /// The tables that are written, with their first and last columns.
    pub(crate) written_tables: IndexMap<VarId, [Expr; 2]>,
    /// The other arrays that are written, with their memory.
    pub(crate) written: IndexMap<VarId, [Expr; 2]>,
    /// Whether two arrays may overlap, for all that has been tested so far.
    pub(crate) may_overlap: &'a dyn Fn(VarId, VarId) -> bool,
}

pub(crate) struct Findings {
    /// Whether the scan got to the end.
    pub(crate) is_clear: Expr,
    /// The first and the last row of each table that was sought.
    pub(crate) rows: IndexMap<VarId, [VarId; 2]>,
}

/// What a scan would depend on that makes it wrong, or as costly as the function.
pub(crate) struct Unforeseeable(pub(crate) String);

/// Appends the scan to `program`. It starts only if `so_far` holds.
pub(crate) fn write(
    task: &Task,
    so_far: Expr,
    program: &mut Program,
) -> Result<Findings, Unforeseeable> {
    let clear = program.variable("clear", so_far);
    let mut empty_range = |array: &VarId, word: &str| {
        let name = format!("{}_{word}", task.function.name_of(*array));
        (*array, [FAR, -FAR].map(|none| program.variable(&name, none.into())))
    };
    let rows = task.sought.iter().map(|array| empty_range(array, "row")).collect();
    let hulls = task.written_tables.keys().map(|array| empty_range(array, "hull")).collect();
    let mut scanner = Scanner { task, clear, rows, hulls: IndexMap::new() };
    let mut slice = scanner.slice(&program.function);
    let is_threatened = |load: &Access| {
        task.written_tables.keys().any(|&table| (task.may_overlap)(table, load.var))
    };
    if loads(&slice).into_iter().any(is_threatened) {
        scanner.hulls = hulls;
        slice = scanner.slice(&program.function);
    }
    scanner.check(&slice)?;
    let body = scanner.stopping(slice);
    let span = task.function.span;
    program.function.body.push(Stmt::branch(clear.into(), body, Vec::new(), span));
    stop_early(&mut program.function);
    Ok(Findings { is_clear: clear.into(), rows: scanner.rows })
}

struct Scanner<'a> {
    task: &'a Task<'a>,
    clear: VarId,
    rows: IndexMap<VarId, [VarId; 2]>,
    /// For each written table, the least and greatest address of the rows stored to so far.
    hulls: IndexMap<VarId, [VarId; 2]>,
}

impl Scanner<'_> {
    /// The variables through which the scan reports.
    fn outputs(&self) -> IndexSet<VarId> {
        self.rows
            .values()
            .chain(self.hulls.values())
            .flatten()
            .copied()
            .chain([self.clear])
            .collect()
    }

    fn reports(&self, stmt: &Stmt) -> bool {
        let outputs = self.outputs();
        stmt.any(&|inner| inner.target().is_some_and(|target| outputs.contains(&target.var)))
    }

    /// The statements that set the outputs, and those that they depend on.
    fn slice(&self, guard: &Function) -> Block {
        let body = self.marked(&self.task.function.body);
        let mut slice = Function { vars: guard.vars.clone(), body, ..Function::default() };
        self.outputs().into_iter().for_each(|var| slice.vars[var].role = Role::Param);
        remove_unread_locals(&mut slice);
        slice.body
    }

    /// A block that sets the outputs in place of storing to the arguments.
    fn marked(&self, block: &[Stmt]) -> Block {
        let mut marked = Vec::new();
        for stmt in block.iter().filter(|stmt| is_expectation(stmt) || !is_requirement(stmt)) {
            let (span, function) = (stmt.span, self.task.function);
            for expr in stmt.kind.exprs() {
                marked.extend(at_each_load(expr, span, &|load| self.row_marks(load, span)));
            }
            match &stmt.kind {
                StmtKind::Assume(test) if is_expectation(stmt) => {
                    marked.push(self.stop_unless(test.clone(), span));
                }
                StmtKind::Assign(assign)
                    if function.vars[assign.target.var].role == Role::Param =>
                {
                    marked.extend(self.row_marks(&assign.target, span));
                    marked.extend(self.hull_marks(&assign.target, span));
                }
                StmtKind::Assume(_) | StmtKind::Directive(_) => {}
                _ => {
                    let mut copy = Stmt::new(stmt.kind.clone(), span);
                    stmt.attrs.expr(UNTIL).into_iter().for_each(|flag| {
                        copy.attrs.set_expr(UNTIL, flag.clone());
                    });
                    for inner in copy.kind.blocks_mut() {
                        *inner = self.marked(inner);
                    }
                    marked.push(copy);
                }
            }
        }
        marked
    }

    fn row_marks(&self, access: &Access, span: Span) -> Block {
        let Some(&range) = self.rows.get(&access.var) else { return Vec::new() };
        let row = &access.subscripts[access.subscripts.len() - 2];
        widening(range, [row.clone(), row.clone()], span)
    }

    fn hull_marks(&self, store: &Access, span: Span) -> Block {
        let Some(&hull) = self.hulls.get(&store.var) else { return Vec::new() };
        let row = &store.subscripts[..store.subscripts.len() - 1];
        widening(hull, row_bytes(store.var, row, &self.task.written_tables[&store.var]), span)
    }

    fn stop_unless(&self, test: Expr, span: Span) -> Stmt {
        let stop = Stmt::set(self.clear, Expr::bool(false), span);
        Stmt::branch(not(test), vec![stop], Vec::new(), span)
    }

    fn check(&self, slice: &Block) -> Result<(), Unforeseeable> {
        let (function, mut fault) = (self.task.function, None);
        walk(slice, &mut |stmt| {
            let reason = match &stmt.kind {
                StmtKind::While(_) => "a loop with no count",
                StmtKind::For(_) if !self.reports(stmt) => "what another loop computes",
                StmtKind::Decl(decl) if decl.shape.is_some() => "a local array",
                _ => return,
            };
            fault.get_or_insert(Unforeseeable(reason.into()));
        });
        let stale = loads(slice).into_iter().find(|load| !self.precedes_stores(load));
        let stale = stale.map(|load| {
            Unforeseeable(format!("what the loop stores in '{}'", function.name_of(load.var)))
        });
        fault.or(stale).map_or(Ok(()), Err)
    }

    /// Whether each cell that `load` reads is stored to, if at all, only later in the same iteration.
    fn precedes_stores(&self, load: &Access) -> bool {
        let sites =
            self.task.sites.iter().enumerate().filter_map(|(order, site)| match site.what {
                Use::Access { access, writes } if access.var == load.var => {
                    Some((order, access, writes, &site.domain.iterators))
                }
                _ => None,
            });
        let (stores, reads): (Vec<_>, Vec<_>) = sites.partition(|site| site.2);
        let is_own_cell = |iterator: &VarId| {
            self.task.function.vars[*iterator].role != Role::Iterator
                || load.subscripts.contains(&Expr::Var(*iterator))
        };
        let varies = |node: &Expr| {
            node.named_var().is_some_and(|var| self.task.function.vars[var].role == Role::Local)
        };
        stores.iter().all(|&(stored, store, _, around_store)| {
            store == load
                && self.task.written.contains_key(&load.var)
                && !load.subscripts.iter().any(|at| at.has_load() || at.any(&varies))
                && reads.iter().filter(|read| read.1 == load).all(|&(read, .., around_read)| {
                    read < stored
                        && around_store.starts_with(around_read)
                        && around_read.iter().all(is_own_cell)
                })
        })
    }

    /// The same statements, which stop once the scan is not clear, or would load what may have been stored.
    fn stopping(&self, block: Block) -> Block {
        let mut stmts = Vec::new();
        for mut stmt in block {
            let span = stmt.span;
            for expr in stmt.kind.exprs() {
                let mut tests = at_each_load(expr, span, &|load| self.overlap_tests(load, span));
                tests.iter_mut().for_each(|test| self.stop_within(test));
                stmts.extend(tests);
            }
            for inner in stmt.kind.blocks_mut() {
                *inner = self.stopping(std::mem::take(inner));
            }
            stmts.push(self.shortened(stmt));
        }
        self.while_clear(stmts)
    }

    fn stop_within(&self, stmt: &mut Stmt) {
        for inner in stmt.kind.blocks_mut() {
            inner.iter_mut().for_each(|own| self.stop_within(own));
            *inner = self.while_clear(std::mem::take(inner));
        }
    }

    fn while_clear(&self, stmts: Block) -> Block {
        let mut rest = Vec::new();
        for stmt in stmts.into_iter().rev() {
            if stmt.mentions(self.clear) && !rest.is_empty() {
                rest = vec![Stmt::branch(self.clear.into(), rest, Vec::new(), stmt.span)];
            }
            rest.insert(0, stmt);
        }
        rest
    }

    fn overlap_tests(&self, load: &Access, span: Span) -> Block {
        let size = self.task.function.vars[load.var].ty.scalar.bytes() as i64;
        let bytes = [0, size].map(|past| Expr::Address(load.clone()) + past);
        let hulls = self.hulls.iter().map(|(table, hull)| (table, hull.map(Expr::Var)));
        let stored =
            self.task.written.iter().map(|(array, bytes)| (array, bytes.clone())).chain(hulls);
        let threats = stored.filter(|(array, _)| (self.task.may_overlap)(**array, load.var));
        threats.map(|(_, stored)| self.stop_unless(are_apart(&bytes, &stored), span)).collect()
    }

    /// A loop that ends when the scan does, and that has one turn if all would do the same.
    fn shortened(&self, mut stmt: Stmt) -> Stmt {
        let Some(counted @ Loop { var, body, .. }) = stmt.as_loop() else { return stmt };
        let outputs = self.outputs();
        let differs = |inner: &Stmt| {
            inner.mentions(*var)
                || inner.any(&|own| own.target().is_some_and(|place| !outputs.contains(&place.var)))
        };
        let tests_hulls = !self.hulls.is_empty() && stmt.mentions(self.clear);
        if !body.iter().any(differs) && !tests_hulls {
            return Stmt::branch(has_turn(counted), body.clone(), Vec::new(), stmt.span);
        }
        if stmt.mentions(self.clear) {
            let stops = stmt.attrs.expr(UNTIL).cloned().into_iter().chain([not(self.clear.into())]);
            stmt.attrs.set_expr(UNTIL, any(stops));
        }
        stmt
    }
}

/// Statements that make a range hold another.
fn widening(range: [VarId; 2], other: [Expr; 2], span: Span) -> Block {
    let ends = range.into_iter().zip([BinaryOp::Min, BinaryOp::Max]).zip(other);
    ends.map(|((end, op), other)| Stmt::set(end, Expr::binary(op, end.into(), other), span))
        .collect()
}

fn loads(block: &Block) -> Vec<&Access> {
    let mut loads = Vec::new();
    for stmt in block {
        stmt.walk_exprs(&mut |node| {
            if let Expr::Load(access) = node {
                loads.push(access);
            }
        });
    }
    loads
}

/// The statements of `before` for each load of `expr`, in their order and under the tests that lead to them.
fn at_each_load(expr: &Expr, span: Span, before: &impl Fn(&Access) -> Block) -> Block {
    let of = |operand: &Expr| at_each_load(operand, span, before);
    let (test, arms) = match expr {
        Expr::Select(test, a, b) => (test, [of(a), of(b)]),
        Expr::Binary(BinaryOp::And, test, rest) => (test, [of(rest), Vec::new()]),
        Expr::Binary(BinaryOp::Or, test, rest) => (test, [Vec::new(), of(rest)]),
        _ => {
            let mut stmts: Block = expr.operands().into_iter().flat_map(of).collect();
            if let Expr::Load(access) = expr {
                stmts.extend(before(access));
            }
            return stmts;
        }
    };
    let (mut stmts, [then, otherwise]) = (of(test), arms);
    if !(then.is_empty() && otherwise.is_empty()) {
        stmts.push(Stmt::branch((**test).clone(), then, otherwise, span));
    }
    stmts
}
