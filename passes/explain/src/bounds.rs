//! One statement's bounds, derived as in section 4.1 of the paper: Fourier-Motzkin elimination in the dense space
//! `K = U*(I + D)`, then `J = H*K` by direct substitution.
//!
//! If `D` is not integral, the dense space is `K = U*I` and `J = H*K + T*D`.

use itertools::Itertools;
use lxopt_ir::{BinaryOp, Expr, Function, VarId};
use lxopt_poly::{Model, vars};
use lxopt_sets::{Aff, Conj, Constraint, GaveUp, Hermite, Matrix, Solver, Var};

use crate::transformation::{Transformation, product};

/// The lines of the derivation.
pub(crate) fn derive(
    own: &Transformation,
    factors: &Hermite,
    model: &Model,
    function: &Function,
    solver: &Solver,
) -> Result<String, GaveUp> {
    let (statement, depth) = (&model.statements[own.id], own.levels.len());
    let mut function = function.clone();
    let dense = (1..=depth).map(|number| function.new_iterator(format!("k{number}"))).collect();
    let sparse = own.levels.iter().map(|level| format!("j{}", level + 1));
    let sparse = sparse.map(|name| function.new_iterator(name)).collect();
    let board = Board { model, function, dense, sparse, solver };

    let zeros = vec![Aff::default(); depth];
    let displacement = own.displacement()?.unwrap_or_default();
    let (shift, offsets) = match displacement.iter().all(|entry| entry.1 == 1) {
        true => (displacement.into_iter().map(|entry| entry.0).collect(), zeros),
        false => (zeros, own.offsets.clone()),
    };
    let (inverse, _) = factors.u.inverse()?.expect("U is unimodular");
    let points = statement.iterators().into_iter().map(Aff::from).collect_vec();
    let old = product(&inverse, &points)?.iter().zip(&shift).map(|(k, d)| k - d).collect_vec();
    let mut lines = vec![format!("{} has I = ({})", statement.name, board.list(&old)?)];
    let in_sparse = dense_from_sparse(&factors.h, &offsets);
    for piece in statement.domain.pieces() {
        let system = piece.substitute(&|var| Some(old[vars::depth_of(var)?].clone()));
        let levels = board.eliminate(system, &mut lines)?;
        for (level, bounds) in levels.iter().enumerate() {
            lines.push(format!("  {}", board.dense_loop(bounds, level)?));
        }
        for (level, bounds) in levels.iter().enumerate() {
            let (row, offset) = (&factors.h.rows()[level], &offsets[level]);
            lines.push(format!("  {}", board.sparse_loop(bounds, level, row, offset, &in_sparse)?));
        }
    }
    let old = old_from_sparse(own, &factors.h.mul(&factors.u)?)?;
    lines.push(format!("  subscripts take I = ({})", board.list(&old)?));
    Ok(lines.join("\n"))
}

/// `I = T^-1*J - D`. Every division is exact on the lattice.
fn old_from_sparse(own: &Transformation, matrix: &Matrix) -> Result<Vec<Aff>, GaveUp> {
    let (inverse, denominator) = matrix.inverse()?.expect("T is not singular");
    let rests = own.offsets.iter().enumerate().map(|(at, own)| Aff::from(vars::time(at)) - own);
    let scaled = product(&inverse, &rests.collect_vec())?;
    Ok(scaled.iter().map(|entry| entry.floor_div(denominator)).collect())
}

/// `K` as functions of `J`, by forward substitution. Every division is exact on the lattice.
fn dense_from_sparse(h: &Matrix, offsets: &[Aff]) -> Vec<Aff> {
    let mut dense: Vec<Aff> = Vec::new();
    for (level, row) in h.rows().iter().enumerate() {
        let rest = Aff::from(vars::time(level)) - base(row, &offsets[level], &dense);
        dense.push(rest.floor_div(row[level]));
    }
    dense
}

/// What a row of `H` gives from the outer coordinates alone.
fn base(row: &[i64], offset: &Aff, outer: &[Aff]) -> Aff {
    outer.iter().zip(row).fold(offset.clone(), |sum, (own, &by)| sum + own * by)
}

/// Sets name `K` by [`vars::iterator`] and `J` by [`vars::time`].
struct Board<'a> {
    model: &'a Model,
    function: Function,
    dense: Vec<VarId>,
    sparse: Vec<VarId>,
    solver: &'a Solver,
}

impl Board<'_> {
    /// For each level, outermost first, the constraints that bound it.
    fn eliminate(&self, mut system: Conj, lines: &mut Vec<String>) -> Result<Vec<Conj>, GaveUp> {
        lines.push(format!("  in K: {}", self.system(&system)?));
        let mut levels = Vec::new();
        for level in (0..self.dense.len()).rev() {
            let var = vars::iterator(level);
            levels.push(
                system.constraints().iter().filter(|own| own.involves(var)).cloned().collect(),
            );
            if level > 0 {
                system =
                    self.solver.gist(&self.solver.shadow(&system, &[var])?, &self.model.context)?;
                lines.push(format!("  eliminating k{}: {}", level + 1, self.system(&system)?));
            }
        }
        levels.reverse();
        Ok(levels)
    }

    fn dense_loop(&self, bounds: &Conj, level: usize) -> Result<String, GaveUp> {
        let range = self.range(bounds, level, &|_| None)?;
        Ok(self.header(self.dense[level], range))
    }

    fn sparse_loop(
        &self,
        bounds: &Conj,
        level: usize,
        row: &[i64],
        offset: &Aff,
        dense: &[Aff],
    ) -> Result<String, GaveUp> {
        let (base, step) = (self.expr(&base(row, offset, &dense[..level]))?, row[level]);
        let range = self.range(bounds, level, &|var| Some(dense[vars::depth_of(var)?].clone()))?;
        let range = range.map(|end| end.map(|end| base.clone() + Expr::index(step) * end));
        let header = self.header(self.sparse[level], range);
        Ok(if step == 1 { header } else { format!("{header} step {step}") })
    }

    /// The greatest lower and the least upper bound of a level, with the outer levels replaced.
    fn range(
        &self,
        bounds: &Conj,
        level: usize,
        outer: &impl Fn(Var) -> Option<Aff>,
    ) -> Result<[Option<Expr>; 2], GaveUp> {
        let var = vars::iterator(level);
        let (mut lower, mut upper) = (Vec::new(), Vec::new());
        let sides = bounds.constraints().iter().flat_map(Constraint::sides);
        for side in sides.filter(|side| !side.involves_in_floor(var)) {
            let factor = side.coefficient(var);
            let rest = side.replace(var, &0.into()).substitute(outer) * -factor.signum();
            let (list, op) = match factor > 0 {
                true => (&mut lower, BinaryOp::CeilDiv),
                false => (&mut upper, BinaryOp::FloorDiv),
            };
            let bound = self.expr(&rest)?;
            list.push(if factor.abs() == 1 {
                bound
            } else {
                Expr::binary(op, bound, factor.abs().into())
            });
        }
        let joined = |op, list: Vec<Expr>| {
            Expr::chain(op, list.into_iter().sorted_by_key(|bound| bound.as_int().is_none()))
        };
        Ok([joined(BinaryOp::Max, lower), joined(BinaryOp::Min, upper)])
    }

    fn header(&self, var: VarId, range: [Option<Expr>; 2]) -> String {
        let [first, last] = range.map(|end| end.map_or("?".into(), |end| self.function.show(&end)));
        format!("{} from {first} to {last}", self.function.name_of(var))
    }

    fn system(&self, system: &Conj) -> Result<String, GaveUp> {
        if system.constraints().iter().any(|own| own.expr().overflowed()) {
            return Err(GaveUp::TooLarge);
        }
        let test = self.model.symbols.test(system, &|var| self.name(var));
        Ok(test.unchain(BinaryOp::And).into_iter().map(|own| self.function.show(own)).join(", "))
    }

    fn list(&self, entries: &[Aff]) -> Result<String, GaveUp> {
        let shown = entries.iter().map(|entry| Ok(self.function.show(&self.expr(entry)?)));
        shown.process_results(|mut shown| shown.join(", "))
    }

    fn expr(&self, aff: &Aff) -> Result<Expr, GaveUp> {
        if aff.overflowed() {
            return Err(GaveUp::TooLarge);
        }
        Ok(self.model.symbols.expr(aff, &|var| self.name(var)))
    }

    fn name(&self, var: Var) -> Expr {
        let sparse = vars::level_of(var).map(|level| self.sparse[level]);
        sparse.unwrap_or_else(|| self.dense[var.0 as usize]).into()
    }
}
