//! The arrays and the statements of a random function.
//!
//! Values that feed back into themselves are scaled down, and only inputs are multiplied together, so that
//! results stay finite and a wrong order shows.

use itertools::Itertools;
use lxopt_ir::Scalar;

use super::Generator;
use crate::span::{Index, Span};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Purpose {
    Output,
    Input,
    Subscripts,
}

pub(super) struct Array {
    name: String,
    scalar: Scalar,
    rank: usize,
    purpose: Purpose,
    /// What its subscripts have covered, once it is used.
    spans: Option<Vec<Span>>,
}

impl Array {
    pub fn declaration(&self) -> Option<String> {
        let dims = self.spans.as_ref()?.iter().map(|span| span.dimension()).join(", ");
        Some(format!("{}: {}[{dims}]", self.name, self.scalar))
    }
}

impl Generator {
    fn add_array(&mut self, name: &str, scalar: Scalar, rank: usize, purpose: Purpose) {
        self.arrays.push(Array { name: name.into(), scalar, rank, purpose, spans: None });
    }

    pub(super) fn declare_arguments(&mut self, depth: usize) {
        let full = depth.min(3);
        for name in &["A", "B", "C"][..self.rng.usize(1..=3)] {
            let is_reduced = self.features.reductions && self.rng.u8(..4) == 0;
            self.add_array(
                name,
                self.scalar,
                (full - usize::from(is_reduced)).max(1),
                Purpose::Output,
            );
        }
        if self.uses(self.features.scalars, 0.15) {
            self.add_array("cell", self.scalar, 0, Purpose::Output);
        }
        self.add_array("X", self.scalar, full.min(2), Purpose::Input);
        let other = if self.scalar == Scalar::F64 { Scalar::F32 } else { Scalar::I8 };
        let scalar = if self.uses(self.features.other_types, 0.2) { other } else { self.scalar };
        let rank = self.rng.usize(1..=full.min(2));
        self.add_array("Y", scalar, rank, Purpose::Input);
        self.add_array("K", Scalar::I32, 1, Purpose::Subscripts);
    }

    pub(super) fn declare_scalar(&mut self) -> String {
        let (name, init) = (self.fresh("s"), self.operand());
        self.scalars.push(name.clone());
        format!("var {name}: {} = {init};\n", self.scalar)
    }

    pub(super) fn declare_local_array(&mut self) {
        let name = self.fresh("t");
        self.add_array(&name, self.scalar, 1, Purpose::Output);
    }

    /// The position of an array, the innermost one more often than not if it is a local.
    fn array(&mut self, purpose: Purpose) -> usize {
        let found = self.arrays.iter().positions(|array| array.purpose == purpose).collect_vec();
        let last = found[found.len() - 1];
        if self.arrays[last].name.starts_with('t') && self.rng.bool() {
            last
        } else {
            self.pick(&found)
        }
    }

    fn element(&mut self, array: usize, subscripts: &[Index]) -> String {
        let array = &mut self.arrays[array];
        let spans =
            array.spans.get_or_insert_with(|| subscripts.iter().map(|at| at.span).collect());
        spans.iter_mut().zip(subscripts).for_each(|(span, at)| *span = span.hull(at.span));
        format!("{}[{}]", array.name, subscripts.iter().map(|at| &at.text).join(", "))
    }

    /// Distinct iterators where there are enough, mostly in the order of their loops.
    fn subscripts(&mut self, array: usize, reach: i64) -> Vec<Index> {
        let (rank, mut chosen) = (self.arrays[array].rank, self.iterators.clone());
        while chosen.len() > rank {
            chosen.remove(self.rng.usize(..chosen.len()));
        }
        chosen.resize_with(rank, || Index::constant(self.rng.i64(0..3)));
        let is_input = self.arrays[array].purpose == Purpose::Input;
        if self.uses(self.features.non_uniform, if is_input { 0.4 } else { 0.1 }) {
            self.rng.shuffle(&mut chosen);
        }
        chosen.iter().map(|base| self.subscript(base, reach)).collect()
    }

    fn subscript(&mut self, base: &Index, reach: i64) -> Index {
        let offset = if self.rng.bool() { self.rng.i64(-reach..=reach) } else { 0 };
        if self.uses(self.features.non_uniform, 0.08) {
            let scaled = base.times(self.pick(&[2, -1, 1, 1]));
            let other = self.iterator().times(self.pick(&[1, -1, 2]));
            (if self.rng.bool() { scaled.plus(&other) } else { scaled }).shifted(offset)
        } else if self.uses(self.features.divisions, 0.04) {
            let (shifted, divisor) = (base.shifted(offset), self.rng.i64(2..5));
            if self.rng.bool() { shifted.floordiv(divisor) } else { shifted.modulo(divisor) }
        } else if self.uses(self.features.indirect, 0.03) {
            let table = self.array(Purpose::Subscripts);
            let entry = self.element(table, std::slice::from_ref(base));
            Index::between(format!("index({entry}) mod 5"), 0, 4)
        } else {
            base.shifted(offset)
        }
    }

    fn load(&mut self, purpose: Purpose, reach: i64) -> String {
        let array = self.array(purpose);
        let subscripts = self.subscripts(array, reach);
        let element = self.element(array, &subscripts);
        if self.arrays[array].scalar == self.scalar {
            element
        } else {
            format!("{}({element})", self.scalar)
        }
    }

    pub(super) fn target(&mut self) -> String {
        let reach = self.uses(true, 0.2).into();
        self.load(Purpose::Output, reach)
    }

    pub(super) fn operand(&mut self) -> String {
        match self.rng.u8(..10) {
            0..3 if !self.scalars.is_empty() => self.pick(&self.scalars.clone()),
            0..5 => {
                let reach = self.pick(&[0, 1, 1, 2]);
                self.load(Purpose::Output, reach)
            }
            5 => format!("{1}({0})", self.iterator().text, self.scalar),
            _ => self.load(Purpose::Input, 1),
        }
    }

    /// A weighted sum, which no reordering of its terms leaves the same.
    fn blend(&mut self, terms: Vec<String>) -> String {
        let weights = if self.scalar.is_float() { ["0.3", "0.25", "0.2"] } else { ["3", "5", "7"] };
        let mut terms =
            terms.into_iter().map(|term| format!("{} * {term}", self.pick(&weights))).collect_vec();
        terms.push(self.load(Purpose::Input, 0));
        terms.join(self.pick(&[" + ", " + ", " - "]))
    }

    pub(super) fn statement(&mut self) -> String {
        if self.uses(self.features.whiles, 0.05) {
            return self.repeated();
        }
        let is_scalar = !self.scalars.is_empty() && self.rng.u8(..3) == 0;
        let target = if is_scalar { self.pick(&self.scalars.clone()) } else { self.target() };
        match self.rng.u8(..10) {
            0..2 if self.features.reductions => {
                let (a, b) = (self.load(Purpose::Input, 0), self.load(Purpose::Input, 0));
                format!("{target} {}= {a} * {b};\n", self.pick(&["+", "+", "-"]))
            }
            2 if self.features.reductions => {
                let (a, b) = (self.load(Purpose::Input, 0), self.load(Purpose::Input, 1));
                format!("{target} = {}({target}, {a} + {b});\n", self.pick(&["min", "max"]))
            }
            3..5 => format!("{target} = {};\n", self.stencil()),
            5..7 => format!("{target} = {};\n", self.blend(vec![target.clone()])),
            7 if self.uses(self.features.data_tests, 0.5) => {
                let [a, b, c] = std::array::from_fn(|_| self.operand());
                format!("{target} = {a} < {b} ? {c} : {a};\n")
            }
            _ => {
                let terms = (0..self.rng.u8(1..3)).map(|_| self.operand()).collect();
                format!("{target} = {};\n", self.blend(terms))
            }
        }
    }

    /// Neighbours of one element.
    fn stencil(&mut self) -> String {
        let array = self.array(Purpose::Output);
        let centre = self.subscripts(array, 0);
        let neighbour = |_| {
            let mut at = centre.clone();
            if !at.is_empty() {
                let dim = self.rng.usize(..at.len());
                at[dim] = at[dim].shifted(self.pick(&[-1, 1]));
            }
            self.element(array, &at)
        };
        let terms = (0..3).map(neighbour).collect();
        self.blend(terms)
    }

    /// A `while` whose turns depend on data, and are few.
    fn repeated(&mut self) -> String {
        let (value, turns) = (self.fresh("w"), self.fresh("n"));
        let (ty, init, target) = (self.scalar, self.operand(), self.target());
        format!(
            "var {value}: {ty} = {init};\nvar {turns}: index = 0;\n\
             while {value} > 1 && {turns} < 4 {{\n{value} = {value} / 2;\n{turns} += 1;\n{target} += {value};\n}}\n"
        )
    }
}
