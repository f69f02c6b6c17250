//! Which row pointers of a table the guard may read: only those between two that the program reads itself.

use itertools::Itertools;
use lxopt_ir::{BinaryOp, Expr, Span, UnaryOp};
use lxopt_poly::vars;
use lxopt_sets::{Conj, gcd};

use crate::footprint::{Footprint, Reference};
use crate::interval::Bounder;
use crate::rows::Level;

impl Reference<'_> {
    /// The subscripts that pick a row.
    fn row(&self) -> &[Expr] {
        &self.access.subscripts[..self.access.subscripts.len() - 1]
    }

    /// Whether it is certain to reach the bounds that are known for its row.
    fn is_certain(&self) -> bool {
        let is_plain = |subscript: &Expr| {
            !subscript.any(&|node| match node {
                Expr::Binary(BinaryOp::Mul, a, b) => a.as_int().or(b.as_int()).is_none(),
                Expr::Binary(op, ..) => !matches!(op, BinaryOp::Add | BinaryOp::Sub),
                _ => !matches!(node, Expr::Var(_) | Expr::Int(..)),
            })
        };
        self.domain.is_exact && self.row().iter().all(is_plain)
    }

    /// Whether it reads the same pointer wherever `other` is reached.
    fn covers(&self, other: &Self) -> bool {
        self.row() == other.row()
            && other.domain.iterators.starts_with(&self.domain.iterators)
            && other.domain.points.pieces().iter().all(|piece| {
                let contains =
                    |outer: &Conj| outer.constraints().iter().all(|own| piece.plain_implies(own));
                self.domain.points.pieces().iter().any(contains)
            })
    }

    /// Its rows, if they are all the combinations of one range at each level.
    fn rectangle(&self, bounder: &mut Bounder) -> Option<Vec<Level>> {
        let [piece] = self.domain.points.pieces() else { return None };
        let iterators = |aff: &lxopt_sets::Aff| {
            let found = aff.vars().into_iter().filter(|&var| vars::depth_of(var).is_some());
            found.at_most_one().ok().filter(|_| !aff.has_floor())
        };
        piece.constraints().iter().try_for_each(|own| iterators(own.expr()).map(drop))?;
        let (mut levels, mut used) = (Vec::new(), Vec::new());
        for subscript in self.row() {
            let around = &self.domain.iterators;
            let aff = bounder.reader.translate(around, |translator| translator.aff(subscript))?;
            let iterator = iterators(&aff)?;
            let step = iterator.map_or(1, |var| aff.coefficient(var).abs());
            let [first, last] = bounder.interval(subscript, around, piece).ends()?;
            let last = crate::program::select(bounder.is_reached(piece), last, first.clone() - 1);
            used.extend(iterator);
            levels.push(Level { ends: [first, last], step });
        }
        used.iter().all_unique().then_some(levels)
    }
}

impl Footprint<'_> {
    /// A statement that may or may not read a row pointer.
    pub(crate) fn doubtful_row(&self) -> Option<Span> {
        let (certain, doubtful): (Vec<_>, Vec<_>) =
            self.references.iter().partition(|reference| reference.is_certain());
        let is_uncovered = |own: &&Reference| !certain.iter().any(|other| other.covers(own));
        doubtful.into_iter().find(is_uncovered).map(|reference| reference.span)
    }

    /// The first `count` subscripts, if they are the same constants in all references.
    pub(crate) fn constant_subscripts(&self, count: usize) -> Option<Vec<Level>> {
        let prefixes = self.references.iter().map(|own| &own.access.subscripts[..count]);
        let level =
            |at: &Expr| at.as_int().map(|_| Level { ends: [at.clone(), at.clone()], step: 1 });
        prefixes.dedup().exactly_one().ok()?.iter().map(level).collect()
    }

    /// The distance between the entries that are used of the innermost table. Other members may lie between them.
    pub(crate) fn row_step(&self) -> i64 {
        let rows = self.references.iter().filter_map(|own| own.row().last()).map(residue);
        let join = |(m, r): (i64, i64), (n, s): (i64, i64)| (gcd(gcd(m, n), r - s), r);
        rows.reduce(join).map_or(1, |(modulus, _)| modulus.max(1))
    }

    /// For a table of tables, the boxes of rows that are read; else a statement whose rows make no box.
    pub(crate) fn rectangles(&self, bounder: &mut Bounder) -> Result<Vec<Vec<Level>>, Span> {
        let mut taken: Vec<&Reference> = Vec::new();
        let outermost_first =
            self.references.iter().sorted_by_key(|own| own.domain.iterators.len());
        for reference in outermost_first.filter(|reference| reference.is_certain()) {
            if !taken.iter().any(|other| other.covers(reference)) {
                taken.push(reference);
            }
        }
        let boxes = taken.into_iter().map(|own| own.rectangle(bounder).ok_or(own.span));
        boxes.process_results(|boxes| boxes.unique().collect())
    }
}

/// A modulus, and the remainder by it that a subscript always has.
fn residue(subscript: &Expr) -> (i64, i64) {
    let (modulus, remainder) = match subscript {
        Expr::Int(value, _) => (0, *value),
        Expr::Unary(UnaryOp::Neg, a) => (residue(a).0, -residue(a).1),
        Expr::Binary(op @ (BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul), a, b) => {
            let ((m, r), (n, s)) = (residue(a), residue(b));
            match op {
                BinaryOp::Add => (gcd(m, n), r + s),
                BinaryOp::Sub => (gcd(m, n), r - s),
                _ => (gcd(gcd(m * n, m * s), n * r), r * s),
            }
        }
        _ => (1, 0),
    };
    if modulus.max(remainder.saturating_abs()) < 1 << 20 { (modulus, remainder) } else { (1, 0) }
}
