//! `--fold-temporaries`: removes the scalars that keep a nest from being perfect.

use std::collections::HashSet;

use lxopt_dataflow::{Accesses, Action, Constants, Order, Site, rewrite_occurrences};
use lxopt_ir::{
    Access, BinaryOp, Block, Decl, Expr, Function, Stmt, StmtKind, Type, VarId, attr, walk,
};
use lxopt_pass::{Context, Options, Outcome, PassInfo, PassResult};
use lxopt_poly::{Scope, name_extrema};

use crate::{edit, updates};

/// A value with at most this many additions and multiplications may be computed again at each use.
const MOST_REPEATED_OPERATIONS: usize = 2;
/// Substitution stops at this depth of expression.
const DEEPEST_VALUE: usize = 40;

/// `--fold-temporaries`.
pub const FOLD_TEMPORARIES: PassInfo = PassInfo {
    name: "fold-temporaries",
    summary: "Replace private scalars by the values that they name, or by the cells that they end in",
    description: "Inside loops, a scalar that names a cheap value, or is used once, is replaced by that value if \
        nothing that it reads changes in between. An accumulator that is stored into an array cell lives in that cell \
        from the start, if nothing else touches the cell meanwhile. A test on data that only updates one cell becomes \
        `min`, `max` or `? :`. Nests become perfect, and every operation keeps its order. Run `--privatize` first.",
    options: &[],
    run,
};

fn run(function: &mut Function, _: &Options, context: &Context) -> PassResult {
    let pinned = edit::pinned(function, &function.body);
    let mut changed = false;
    // Values go first, since they may stand between an accumulator and its store, or hide the cell in a test.
    for step in [Folder::substitute, Folder::choose, Folder::map_onto_cell] {
        changed |= edit::rewrite_blocks(function, &mut |function, scope, block, position| {
            !scope.loops.is_empty()
                && !block[position].is_sealed()
                && step(
                    &Folder { function: &*function, scope, pinned: &pinned, context },
                    block,
                    position,
                )
        });
    }
    Ok(Outcome::changed_if(changed))
}

struct Folder<'a> {
    function: &'a Function,
    scope: &'a Scope,
    pinned: &'a HashSet<VarId>,
    context: &'a Context,
}

impl Folder<'_> {
    fn choose(this: &Folder, block: &mut Block, position: usize) -> bool {
        let stmt = &mut block[position];
        if let Some(assignment) = updates::as_assignment(this.function, this.scope, stmt) {
            this.context.remark(stmt.span, "the test becomes a choice of value");
            *stmt = assignment;
            return true;
        }
        match &mut stmt.kind {
            StmtKind::Assign(assign) => name_extrema(this.function, assign),
            _ => false,
        }
    }

    /// The scalar that is declared at `position`, and the position of its last use, if no sealed statement is between.
    fn scalar<'b>(&self, block: &'b [Stmt], position: usize) -> Option<(&'b Decl, usize)> {
        let StmtKind::Decl(decl @ Decl { shape: None, .. }) = &block[position].kind else {
            return None;
        };
        if self.pinned.contains(&decl.var) || self.function.vars[decl.var].ty.is_vector() {
            return None;
        }
        let last = position
            + block[position..].iter().rposition(|stmt| stmt.mentions(decl.var)).unwrap_or(0);
        (!block[position..=last].iter().any(|stmt| stmt.any(&Stmt::is_sealed)))
            .then_some((decl, last))
    }

    fn substitute(this: &Folder, block: &mut Block, position: usize) -> bool {
        let Some((Decl { var, init: Some(value), .. }, last)) = this.scalar(block, position) else {
            return false;
        };
        let life = &block[position..=last];
        if !this.scope.is_constant(*var)
            || !this.is_worth_substituting(*var, value, life)
            || this.may_change(value, life)
        {
            return false;
        }
        let (var, value) = (*var, value.clone());
        let name = this.function.name_of(var);
        this.context.remark(block[position].span, format!("'{name}' is replaced by its value"));
        for stmt in &mut block[position + 1..=last] {
            stmt.substitute(&|own| (own == var).then(|| value.clone()));
        }
        block.remove(position);
        true
    }

    fn is_worth_substituting(&self, var: VarId, value: &Expr, life: &[Stmt]) -> bool {
        let (mut uses, mut is_in_header) = (0, false);
        walk(life, &mut |stmt| {
            let before = uses;
            stmt.kind.exprs().iter().for_each(|expr| {
                expr.walk(&mut |node| uses += usize::from(*node == Expr::Var(var)))
            });
            let is_header =
                matches!(stmt.kind, StmtKind::For(_) | StmtKind::Decl(Decl { shape: Some(_), .. }));
            is_in_header |= is_header && uses > before;
        });

        let is_repeated = uses > 1
            || life.iter().any(|stmt| stmt.any(&|inner| inner.repeats() && inner.mentions(var)));
        // A size or subscript that comes from data is a parameter to the loops inside, for as long as it has a name.
        let is_parameter = !self.scope.is_stable(value)
            && (is_in_header || is_repeated && self.function.vars[var].ty == Type::INDEX);
        value.depth() <= DEEPEST_VALUE
            && !is_parameter
            && (!is_repeated || cost(value).is_some_and(|cost| cost <= MOST_REPEATED_OPERATIONS))
    }

    /// Whether the statements after the declaration that starts `life` may write what `value` reads, before its last use.
    fn may_change(&self, value: &Expr, life: &[Stmt]) -> bool {
        let ends_in_store = life.last().is_some_and(|stmt| stmt.target().is_some());
        let life = &life[..life.len() - usize::from(ends_in_store)];
        let mut written = HashSet::new();
        walk(life, &mut |stmt| {
            written.extend(stmt.target().map(|own| own.var).filter(|&own| value.mentions(own)))
        });
        if written.is_empty() {
            return false;
        }
        let accesses = Accesses::of(self.function, self.scope, life, Constants::Outer, &|var| {
            written.contains(&var)
        });
        accesses.by_variable.values().any(|sites| {
            let reads = sites.iter().take_while(|site| site.ordinal() == 0);
            let writes = sites.iter().filter(|site| site.action == Action::Write);
            itertools::iproduct!(reads, writes)
                .any(|(read, write)| may_meet(&accesses, write, read))
        })
    }

    fn map_onto_cell(this: &Folder, block: &mut Block, position: usize) -> bool {
        let Some((decl, last)) = this.scalar(block, position) else { return false };
        let (var, life) = (decl.var, &block[position..=last]);
        let assigns = |stmt: &Stmt| stmt.writes(var);
        let Some(last_update) = life.iter().rposition(assigns) else { return false };
        // No plan can see into such a loop or test, and there a register is the better home.
        let depends_on_data = |stmt: &Stmt| match &stmt.kind {
            StmtKind::For(_) => stmt.kind.exprs().into_iter().any(Expr::has_load),
            StmtKind::If(branch) => branch.test.has_load() && branch.then.len() > 1,
            kind => matches!(kind, StmtKind::While(_)),
        };
        if life.iter().any(|stmt| stmt.any(&|inner| depends_on_data(inner) && assigns(inner))) {
            return false;
        }
        let stores =
            (last_update + 1..life.len()).filter_map(|own| Some((own, this.cell(var, life, own)?)));
        let stores: Vec<_> = stores.collect();
        let (name, span) = (this.function.name_of(var), life[0].span);
        let Some((_, cell)) =
            stores.iter().find(|(store, cell)| !this.is_disturbed(cell, life, *store))
        else {
            if let Some((_, cell)) = stores.first() {
                let cell = this.function.show_place(cell);
                this.context.remark(
                    span,
                    format!("'{name}' stays: {cell} may be read or written while it lives"),
                );
            }
            return false;
        };
        let cell = (*cell).clone();
        this.context.remark(span, format!("'{name}' lives in {}", this.function.show_place(&cell)));
        let first_value = decl.init.clone().or_else(|| {
            (!life[0].attrs.has(attr::UNINIT)).then(|| Expr::zero(this.function.vars[var].ty))
        });
        let mut life: Block = block.drain(position..=last).collect();
        rewrite_occurrences(&mut life, &mut |own, _, occurrence| {
            if own == var {
                occurrence.redirect(|place| {
                    *place = cell.clone();
                    true
                });
            }
        });
        match first_value {
            Some(value) => life[0].kind = Stmt::assign(cell.clone(), value, span).kind,
            None => drop(life.remove(0)),
        }
        life.retain(|stmt| match &stmt.kind {
            StmtKind::Assign(own) => own.target != cell || own.value != Expr::Load(cell.clone()),
            _ => true,
        });
        block.splice(position..position, life);
        true
    }

    /// The cell that statement `store` of `life` computes from `var`, if it could hold `var` throughout.
    fn cell<'b>(&self, var: VarId, life: &'b [Stmt], store: usize) -> Option<&'b Access> {
        let StmtKind::Assign(assign) = &life[store].kind else { return None };
        let cell = &assign.target;
        let is_unsettled = |stmt: &Stmt| {
            let own = if let StmtKind::Decl(decl) = &stmt.kind {
                Some(decl.var)
            } else {
                stmt.target().map(|own| own.var)
            };
            own.is_some_and(|own| cell.subscripts.iter().any(|subscript| subscript.mentions(own)))
        };
        let fits = self.function.is_array(cell.var)
            && self.function.type_of_place(cell) == self.function.vars[var].ty
            && cell.mask.is_none()
            && assign.value.mentions(var)
            && (store + 1 == life.len() || assign.value == Expr::Var(var))
            && !life.iter().any(|stmt| stmt.any(&is_unsettled) || stmt.is_decl_of(cell.var));
        fits.then_some(cell)
    }

    /// Whether anything but the first value and the store may touch `cell` during `life`.
    fn is_disturbed(&self, cell: &Access, life: &[Stmt], store: usize) -> bool {
        let accesses =
            Accesses::of(self.function, self.scope, life, Constants::Outer, &|var| var == cell.var);
        let ordinal = lxopt_ir::count(&life[..store], &|_| true);
        let is_store = |site: &&Site| site.ordinal() == ordinal && site.action == Action::Write;
        let (stores, others): (Vec<_>, Vec<_>) =
            accesses.sites(cell.var).iter().partition(is_store);
        let matters = |site: &&Site| match site.action {
            Action::Read => (1..=ordinal).contains(&site.ordinal()),
            action => action == Action::Write,
        };
        itertools::iproduct!(others.into_iter().filter(matters), stores)
            .any(|(other, store)| may_meet(&accesses, other, store))
    }
}

/// Whether some instance of `site` may touch the cell of `fixed`, which is in no loop.
fn may_meet(accesses: &Accesses, site: &Site, fixed: &Site) -> bool {
    crate::solver().is_empty(&accesses.meetings(site, fixed, Order::Within(0))) != Ok(true)
}

/// How many operations `value` takes beside its subscripts; `None` if one of them is slow.
fn cost(value: &Expr) -> Option<usize> {
    let own = match value {
        Expr::Load(place) => return (!place.subscripts.iter().any(Expr::has_load)).then_some(0),
        Expr::Int(..) | Expr::Float(..) | Expr::Var(_) | Expr::Cast(..) | Expr::Unary(..) => 0,
        Expr::Binary(BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul, ..) => 1,
        _ => return None,
    };
    value.operands().into_iter().try_fold(own, |sum, operand| Some(sum + cost(operand)?))
}
