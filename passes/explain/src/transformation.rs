//! Reads a statement's tuple as `J = T*(I + D)`.

use itertools::Itertools;
use lxopt_access_matrix::{Nest, is_independent, linear_part, row_of};
use lxopt_ir::Function;
use lxopt_poly::{Model, Plan, StmtId};
use lxopt_sets::{Aff, GaveUp, Matrix, gcd};

/// One statement's tuple.
pub struct Transformation {
    /// The statement.
    pub id: StmtId,
    /// Its whole tuple.
    pub tuple: Vec<Aff>,
    /// `T`: the independent rows, if the tuple is linear and they are as many as the loops.
    pub matrix: Option<Matrix>,
    /// `T*D`: what each of those rows adds.
    pub offsets: Vec<Aff>,
    /// Where each of them stands in the tuple.
    pub levels: Vec<usize>,
}

impl Transformation {
    /// Reads the tuple of the statement `id`.
    pub fn new(nest: &Nest, plan: &Plan, id: StmtId) -> Result<Self, GaveUp> {
        let depth = nest.model.statements[id].depth();
        let tuple = (0..plan.levels()).map(|level| plan.value(id, level)).collect_vec();
        let (mut basis, mut offsets, mut levels) = (Vec::new(), Vec::new(), Vec::new());
        for (level, row) in tuple.iter().enumerate() {
            let Some(linear) = linear_part(row, depth) else { break };
            if is_independent(&linear, &basis)? {
                offsets.push(row - row_of(&linear));
                basis.push(linear);
                levels.push(level);
            }
        }
        let matrix = (depth > 0 && basis.len() == depth).then(|| Matrix::from_rows(basis, depth));
        Ok(Self { id, tuple, matrix, offsets, levels })
    }

    /// Each entry of `D`, as a numerator and a denominator in lowest terms.
    pub fn displacement(&self) -> Result<Option<Vec<(Aff, i64)>>, GaveUp> {
        let Some(matrix) = &self.matrix else { return Ok(None) };
        let Some((inverse, denominator)) = matrix.inverse()? else { return Ok(None) };
        let reduced = |numerator: Aff| {
            let entries = numerator.terms().iter().map(|term| term.1);
            let common = entries.chain([numerator.constant_term()]).fold(denominator, gcd);
            (numerator.floor_div(common), denominator / common)
        };
        Ok(Some(product(&inverse, &self.offsets)?.into_iter().map(reduced).collect()))
    }

    /// `(-1,1)`, or `(0,1/2)` outside the lattice of `T`.
    pub fn show_displacement(
        &self,
        model: &Model,
        function: &Function,
    ) -> Result<Option<String>, GaveUp> {
        let entry = |(numerator, denominator): &(Aff, i64)| {
            let text = function.show(&model.expr(self.id, numerator));
            match denominator {
                1 => text,
                _ if numerator.as_constant().is_some() => format!("{text}/{denominator}"),
                _ => format!("({text})/{denominator}"),
            }
        };
        Ok(self.displacement()?.map(|all| format!("({})", all.iter().map(entry).join(","))))
    }
}

/// A matrix times a vector of functions.
pub(crate) fn product(matrix: &Matrix, vector: &[Aff]) -> Result<Vec<Aff>, GaveUp> {
    let entry = |row: &Vec<i64>| {
        let sum = row.iter().zip(vector).fold(Aff::default(), |sum, (&by, own)| sum + own * by);
        if sum.overflowed() { Err(GaveUp::TooLarge) } else { Ok(sum) }
    };
    matrix.rows().iter().map(entry).collect()
}
