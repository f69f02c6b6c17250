//! What every part of the pass works with: the function, one table of parameters, and the way between sets and text.

use indexmap::IndexMap;
use itertools::Itertools;
use lxopt_ir::{Block, Diagnostic, Expr, Function, Range, Span, Stmt, Type, VarId};
use lxopt_poly::{Model, Symbols, Translator, vars};
use lxopt_sets::{Aff, Conj, Constraint, GaveUp, Set, Solver, Var};

use crate::machine::{Machine, Seat};
use crate::storage::{Home, Packing};
use crate::syntax::{max, min};

pub(crate) type Solved<T> = Result<T, GaveUp>;

/// The function that is being rewritten, with all that is known of its ranks and its local arrays.
pub(crate) struct Builder<'a> {
    pub function: &'a mut Function,
    /// The arguments that it never assigns.
    pub fixed_arguments: Vec<VarId>,
    pub machine: Machine,
    /// The parameters of every set in the pass.
    pub symbols: Symbols,
    /// The parts of arrays that the ranks own, by the variable that stores each.
    pub homes: IndexMap<VarId, Home>,
    /// For each array, the subscripts that it may ever have along each dimension, where the arguments bound them.
    pub reaches: IndexMap<VarId, Vec<Option<Range>>>,
    /// For each local array, the dimensions that are indexed by slot.
    pub packings: IndexMap<VarId, Vec<Packing>>,
    /// The buffers that later steps copy from.
    pub lenders: Vec<VarId>,
    pub remarks: Vec<Diagnostic>,
    pub solver: Solver,
    /// Where new statements are located.
    pub span: Span,
}

impl<'a> Builder<'a> {
    pub fn new(function: &'a mut Function, processors: Vec<Expr>) -> Self {
        let assigned = function.assigned();
        let fixed_arguments =
            function.params.iter().map(|own| own.var).filter(|&var| !assigned[var]).collect();
        let (machine, span) = (Machine::new(function, processors), function.span);
        let (symbols, homes, reaches, packings, lenders, remarks, solver) = Default::default();
        Self {
            function,
            fixed_arguments,
            machine,
            symbols,
            homes,
            reaches,
            packings,
            lenders,
            remarks,
            solver,
            span,
        }
    }

    /// Turns to another statement, which gets a budget of its own.
    pub fn start(&mut self, span: Span) {
        (self.span, self.solver) = (span, Solver::default());
    }

    pub fn remark(&mut self, span: Span, message: String) {
        let remark = Diagnostic::remark(span, message);
        if !self.remarks.contains(&remark) {
            self.remarks.push(remark);
        }
    }

    /// A new `index` variable.
    pub fn index(&mut self, name: &str) -> VarId {
        self.function.new_local(name, Type::INDEX, None)
    }

    /// A constant that `block` defines as `value`, or `value` itself if it is a literal.
    pub fn constant(&mut self, name: &str, value: Expr, block: &mut Block) -> Expr {
        if value.as_int().is_some() {
            return value;
        }
        let var = self.index(name);
        block.push(Stmt::define(var, value, self.span));
        var.into()
    }

    /// `expr` over `iterators`, if it is affine in them and names nothing of `varying`.
    pub fn affine(&mut self, expr: &Expr, iterators: &[VarId], varying: &[VarId]) -> Option<Aff> {
        let (function, symbols) = (&*self.function, &mut self.symbols);
        Translator { function, symbols, iterators, varies: &|var| varying.contains(&var) }.aff(expr)
    }

    /// Any `index` expression over parameters alone; what is not affine is one parameter.
    pub fn parameter(&mut self, expr: &Expr) -> Aff {
        self.affine(expr, &[], &[]).unwrap_or_else(|| self.symbols.intern(expr).into())
    }

    /// A function of the parameters as an expression.
    pub fn expr(&self, aff: &Aff) -> Expr {
        self.symbols.expr(aff, &|_| unreachable!("only parameters occur"))
    }

    /// Whether a parameter of `set` names any of `changed`.
    pub fn depends_on(&self, set: &Set, changed: &[VarId]) -> bool {
        set.pieces().iter().flat_map(Conj::vars).any(|var| self.names_any(var, changed))
    }

    /// Whether `var` is a parameter that names any of `changed`.
    pub fn names_any(&self, var: Var, changed: &[VarId]) -> bool {
        self.symbols.get(var).is_some_and(|symbol| changed.iter().any(|&own| symbol.mentions(own)))
    }

    pub fn is_empty(&self, set: &Set) -> Solved<bool> {
        self.solver.is_subset(set, &Set::empty())
    }

    /// The constraints that keep `value` in the block of `seat`.
    pub fn within(&mut self, value: &Aff, seat: &Seat) -> Conj {
        let (lo, hi) = (self.parameter(&seat.lo), self.parameter(&seat.hi));
        Conj::from_iter([Constraint::ge(value, lo), Constraint::le(value, hi)])
    }

    /// Renumbers the parameters of `model` so that they are those of the pass.
    pub fn adopt(&mut self, model: &mut Model) {
        let own = std::mem::take(&mut model.symbols);
        let renumbered: IndexMap<_, _> =
            own.iter().map(|(var, expr)| (var, self.symbols.intern(expr))).collect();
        let value = |var| renumbered.get(&var).map(|&new| Aff::from(new));
        model.context = model.context.substitute(&value);
        for statement in &mut model.statements {
            statement.domain = statement.domain.substitute(&value);
            for reference in &mut statement.references {
                reference.guard = reference.guard.substitute(&value);
                for subscript in reference.subscripts.iter_mut().flatten() {
                    *subscript = subscript.substitute(&value);
                }
            }
        }
    }

    /// `set` without the variables for which `goes` holds, exactly.
    pub fn project(&self, set: &Set, goes: impl Fn(Var) -> bool) -> Solved<Set> {
        let mut pieces = Vec::new();
        for piece in set.pieces() {
            let gone = piece.vars().into_iter().filter(|&var| goes(var)).collect_vec();
            pieces.extend(self.solver.project(piece, &gone)?.into_pieces());
        }
        self.solver.coalesce(&pieces.into_iter().collect())
    }

    /// A range, over the parameters, that holds `value` at every point of `set`.
    pub fn range(&self, set: &Set, value: &Aff) -> Solved<Range> {
        self.range_over(set, value, &vars::is_parameter)?.ok_or(GaveUp::TooLarge)
    }

    /// The same over the arguments alone, if they bound it.
    pub fn fixed_range(&self, set: &Set, value: &Aff) -> Solved<Option<Range>> {
        let is_fixed =
            |var| self.symbols.get(var).is_some_and(|own| self.names_only_arguments(own));
        self.range_over(set, value, &is_fixed)
    }

    fn range_over(
        &self,
        set: &Set,
        value: &Aff,
        stays: &dyn Fn(Var) -> bool,
    ) -> Solved<Option<Range>> {
        let (var, mut ranges, mut conditions) = (vars::time(0), Vec::new(), Vec::new());
        for piece in set.pieces() {
            let piece = piece.with(Constraint::equal(var, value));
            let others = piece.vars().into_iter().filter(|&own| own != var && !stays(own));
            let shadow = self.solver.shadow(&piece, &others.collect_vec())?;
            let shadow = self.solver.simplify(&shadow)?;
            let fixes =
                |own: &&Constraint| own.is_equality() && own.expr().coefficient(var).abs() == 1;
            let value: Conj =
                shadow.constraints().iter().find(fixes).cloned().into_iter().collect();
            if !shadow.plain_is_empty() {
                let range = [&value, &shadow]
                    .into_iter()
                    .find_map(|own| range_in(own, var, &|aff| self.expr(aff)));
                let Some(range) = range
                    .map_or_else(|| self.range_through_floors(&shadow, var), |own| Ok(Some(own)))?
                else {
                    return Ok(None);
                };
                ranges.push(range);
                conditions.push(self.solver.shadow(&shadow, &[var])?);
            }
        }
        if !ranges.iter().all_equal() {
            // A piece with no points takes the innermost ends of all, so it does not widen the range.
            let starts = ranges.iter().map(|own| own.start.clone()).unique();
            let ends = ranges.iter().map(|own| own.end.clone()).unique();
            let [start, end] =
                [starts.reduce(max), ends.reduce(min)].map(|own| own.expect("they differ"));
            let common = self.solver.hull(&conditions, &Conj::universe())?;
            for (range, condition) in ranges.iter_mut().zip(&conditions) {
                let own = self.solver.gist(condition, &common)?;
                if !own.constraints().is_empty() {
                    let test = self.symbols.test(&own, &|_| unreachable!("only parameters occur"));
                    range.start = Expr::select(test.clone(), range.start.clone(), start.clone());
                    range.end = Expr::select(test, range.end.clone(), end.clone());
                }
            }
        }
        Ok(Some(hull(&ranges)))
    }

    /// The bounds of `var` where `conj` states some only on floors of it. Eliminating a copy of it opens those.
    fn range_through_floors(&self, conj: &Conj, var: Var) -> Solved<Option<Range>> {
        let copy = vars::time(1);
        let side =
            |order| self.solver.shadow(&conj.replace(var, &copy.into()).with(order), &[copy]);
        let bounds = side(Constraint::le(var, copy))?.intersect(&side(Constraint::ge(var, copy))?);
        Ok(range_in(&bounds, var, &|aff| self.expr(aff)))
    }

    /// The least and the greatest of `value` on `set`, if it has points and both are finite.
    pub fn extremes(&self, set: &Set, value: &Aff) -> Solved<Option<(i64, i64)>> {
        use lxopt_sets::Extremum::{At, Empty};
        if let Some(constant) = value.as_constant() {
            return Ok(Some((constant, constant)));
        }
        let mut found: Option<(i64, i64)> = None;
        for piece in set.pieces() {
            match (self.solver.minimize(piece, value)?, self.solver.maximize(piece, value)?) {
                (At(least), At(most)) => {
                    found =
                        Some(found.map_or((least, most), |old| (old.0.min(least), old.1.max(most))))
                }
                (Empty, _) => {}
                _ => return Ok(None),
            }
        }
        Ok(found)
    }
}

/// The least range that holds all of `ranges`, which are inclusive.
pub(crate) fn hull(ranges: &[Range]) -> Range {
    let start = ranges.iter().map(|range| range.start.clone()).unique().reduce(min);
    let end = ranges.iter().map(|range| range.end.clone()).unique().reduce(max);
    Range::inclusive(start.unwrap_or(0.into()), end.unwrap_or((-1).into()))
}

/// The bounds that `conj` states on `var` outside floors, if it has some on both sides.
pub(crate) fn range_in(conj: &Conj, var: Var, expr: &impl Fn(&Aff) -> Expr) -> Option<Range> {
    let [lower, upper] = conj.bounds(var);
    Some(Range::inclusive(lower.iter().map(expr).reduce(max)?, upper.iter().map(expr).reduce(min)?))
}

/// `set` within `conj`.
pub(crate) fn restrict(set: &Set, conj: &Conj) -> Set {
    set.intersect(&conj.clone().into())
}
