//! Writes random functions that are valid, stay in bounds and end, for any sizes that are not negative.
//!
//! This module writes the control flow, and `data` the statements. Each function draws how wild it is, so
//! that many nests are regular enough to be reordered or run in parallel.

mod data;

use fastrand::Rng;
use itertools::Itertools;
use lxopt_ir::{Function, Scalar};

use crate::Features;
use crate::span::{Index, Span};
use data::Array;

/// The function `@seed_<seed>`. Equal seeds and features give equal functions.
pub fn random_function(seed: u64, features: Features) -> Function {
    crate::parse_function(&random_text(seed, features))
}

/// The text of [`random_function`], which its spans refer to.
fn random_text(seed: u64, features: Features) -> String {
    let mut rng = Rng::with_seed(seed);
    let types = [Scalar::F32, Scalar::F32, Scalar::I32, Scalar::I64, Scalar::I16, Scalar::U8];
    let scalar = if features.other_types && rng.bool() {
        types[rng.usize(..types.len())]
    } else {
        Scalar::F64
    };
    let wildness = [0.3, 0.6, 1.0, 1.8][rng.usize(..4)];
    let (iterators, arrays, scalars) = Default::default();
    Generator { rng, features, scalar, wildness, iterators, arrays, scalars, names: 0 }
        .function(seed)
}

struct Generator {
    rng: Rng,
    features: Features,
    /// The type that it computes in.
    scalar: Scalar,
    /// Scales the chance of everything irregular.
    wildness: f64,
    iterators: Vec<Index>,
    /// The arguments, then the local arrays in scope.
    arrays: Vec<Array>,
    /// The assignable scalars in scope.
    scalars: Vec<String>,
    names: usize,
}

impl Generator {
    /// Whether to use a feature here.
    fn uses(&mut self, feature: bool, chance: f64) -> bool {
        feature && self.rng.f64() < chance * self.wildness
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())].clone()
    }

    fn fresh(&mut self, stem: &str) -> String {
        self.names += 1;
        format!("{stem}{}", self.names)
    }

    fn iterator(&mut self) -> Index {
        self.rng.choice(&self.iterators).cloned().unwrap_or(Index::constant(1))
    }

    fn function(mut self, seed: u64) -> String {
        let depth = self
            .rng
            .usize(1..=self.features.max_depth)
            .max(self.rng.usize(1..=self.features.max_depth.min(2)));
        self.declare_arguments(depth);
        let mut body = String::new();
        if self.uses(self.features.scalars, 0.3) {
            body += &self.declare_scalar();
        }
        for _ in 0..self.rng.usize(1..=self.features.max_nests) {
            let depth = if self.rng.u8(..4) == 0 { self.rng.usize(1..=depth) } else { depth };
            body += &self.counted(depth);
        }
        if let Some(name) = self.scalars.pop() {
            body += &format!("{} += {name};\n", self.target());
        }
        let mut params = self.arrays.iter().filter_map(Array::declaration).collect_vec();
        if self.features.symbolic {
            params.insert(0, "N: index, M: index".into());
            body.insert_str(0, "assume N >= 0 && M >= 0;\n");
        }
        format!("func @seed_{seed}({}) {{\n{body}}}\n", params.join(", "))
    }

    /// A loop with `depth - 1` more levels in it.
    fn counted(&mut self, depth: usize) -> String {
        let (low, high) = self.bounds();
        let name = format!("i{}", self.iterators.len());
        let step = if self.uses(self.features.steps, 0.2) {
            self.pick(&[2, 3, -1, -1, -2, -3])
        } else {
            1
        };
        let (first, last) = if step > 0 { (&low, &high) } else { (&high, &low) };
        let range = match self.rng.bool() {
            true => format!("{}..={}", first.text, last.text),
            false => format!("{}..{}", first.text, last.shifted(i64::signum(step)).text),
        };
        self.iterators.push(Index {
            text: name.clone(),
            span: Span { low: low.span.low, high: high.span.high },
        });
        let body = self.block(depth - 1);
        self.iterators.pop();
        format!("for {name} in {range} step {step} {{\n{body}}}\n")
    }

    /// The least and the greatest value of an iterator.
    fn bounds(&mut self) -> (Index, Index) {
        let low = Index::constant(self.pick(&[0, 0, 0, 1, 1, 2, -1]));
        let high = match self.features.symbolic && self.rng.u8(..5) > 0 {
            true => Index::size(self.rng.usize(..2)).shifted(self.pick(&[0, 0, -1, -2])),
            false => Index::constant(self.rng.i64(2..7)),
        };
        if self.iterators.is_empty() || !self.uses(self.features.triangular, 0.3) {
            return (low, high);
        }
        let outer = self.iterator();
        match self.rng.u8(..5) {
            0 => (outer.shifted(self.rng.i64(0..2)), high),
            1 => (low, outer.shifted(self.rng.i64(-1..1))),
            2 => (low.max(&outer.shifted(-2)), high.min(&outer.shifted(2))),
            3 => (low, high.min(&outer.times(2))),
            _ => (outer.clone(), outer.shifted(3)),
        }
    }

    /// A scope with `depth` more levels of loops in it.
    fn block(&mut self, depth: usize) -> String {
        let (arrays, scalars) = (self.arrays.len(), self.scalars.len());
        let may_interleave = depth == 0 || self.features.imperfect;
        let mut text = String::new();
        if may_interleave && self.uses(self.features.scalars, 0.15) {
            text += &self.declare_scalar();
        }
        if may_interleave && self.uses(self.features.local_arrays, 0.08) {
            self.declare_local_array();
        }
        if depth == 0 {
            text.extend((0..self.pick(&[1, 1, 1, 2, 2, 3])).map(|_| self.guarded(Self::statement)));
        } else {
            text += &self.beside_loop();
            let loops = 1 + usize::from(self.uses(self.features.imperfect, 0.15));
            text.extend((0..loops).map(|_| self.guarded(|this| this.counted(depth))));
            text += &self.beside_loop();
        }
        // What is only written would make the rest of the block dead code.
        for name in self.scalars.split_off(scalars) {
            text += &format!("{} += {name};\n", self.target());
        }
        let locals = self.arrays.split_off(arrays);
        locals.iter().filter_map(Array::declaration).map(|local| format!("var {local};\n")).join("")
            + &text
    }

    fn beside_loop(&mut self) -> String {
        if self.uses(self.features.imperfect, 0.25) {
            self.guarded(Self::statement)
        } else {
            String::new()
        }
    }

    fn guarded(&mut self, write: impl Fn(&mut Self) -> String) -> String {
        let test = if self.uses(self.features.guards, 0.12) {
            self.affine_test()
        } else if self.uses(self.features.data_tests, 0.08) {
            format!("{} > {}", self.operand(), self.operand())
        } else {
            return write(self);
        };
        let then = format!("if {test} {{\n{}}}", write(self));
        if self.rng.u8(..3) == 0 {
            format!("{then} else {{\n{}}}\n", self.statement())
        } else {
            then + "\n"
        }
    }

    fn affine_test(&mut self) -> String {
        let (a, b) = (self.iterator(), self.iterator());
        let comparison = self.pick(&["<", "<=", ">", ">=", "==", "!="]);
        match self.rng.u8(..7) {
            0 => format!("{} || {}", self.affine_test(), self.affine_test()),
            1 => format!("({}) && ({})", self.affine_test(), self.affine_test()),
            2 => format!(
                "{} == {}",
                a.plus(&b.times(2)).modulo(self.rng.i64(2..5)).text,
                self.rng.u8(..2)
            ),
            3 if self.features.symbolic => format!("{} {comparison} N", a.plus(&b).text),
            4 if a.text != b.text => {
                format!("{} {comparison} {}", a.text, b.shifted(self.rng.i64(-1..2)).text)
            }
            _ => format!("{} {comparison} {}", a.text, self.rng.u8(1..5)),
        }
    }
}
