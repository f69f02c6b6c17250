//! Random imperfect nests whose statements show which instance they are: each reads `W` at its iterators.

use fastrand::Rng;
use itertools::Itertools;

/// Which tuples the statements carry.
#[derive(Clone, Copy, PartialEq)]
pub enum Tuples {
    None,
    QuasiAffine,
    /// Also `min`, `max` and `? :`, and entries with attributes.
    Any,
}

/// What a nest may hold.
#[derive(Clone, Copy)]
pub struct Features {
    pub tuples: Tuples,
    /// Tests on data, and bounds and subscripts that are not affine.
    pub opaque: bool,
    pub locals: bool,
    /// Divisions and remainders in bounds and tests, and steps other than one.
    pub strides: bool,
}

pub const ITERATORS: [&str; 3] = ["i", "j", "k"];

/// The text of a function of the sizes `N` and `M`.
pub fn nest(rng: &mut Rng, features: Features) -> String {
    let (levels, shared) = (rng.usize(1..=4), Vec::new());
    let mut writer = Writer { rng, features, levels, shared, labels: 0, locals: Vec::new() };
    writer.shared = (0..levels).map(|level| writer.shared_row(level)).collect();
    let body = (0..writer.rng.usize(1..=2)).map(|_| writer.for_loop(0)).join("");
    format!(
        "func @f(N: index, M: index, W: f64[-99..=99], A: f64[-199..=199], C: f64[-199..=199], \
        B: f64[-40..=40, -40..=40], x: f64[]) {{\n{body}}}\n"
    )
}

/// A row that most statements take, with the iterators that they lack left out.
struct SharedRow {
    factors: [i64; 3],
    tile: Option<i64>,
    mark: &'static str,
}

struct Writer<'a> {
    rng: &'a mut Rng,
    features: Features,
    levels: usize,
    shared: Vec<SharedRow>,
    labels: usize,
    /// The places of the locals in scope.
    locals: Vec<String>,
}

impl Writer<'_> {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    fn one_in(&mut self, count: u32) -> bool {
        self.rng.u32(..count) == 0
    }

    fn linear(&mut self, depth: usize, factors: &[i64]) -> String {
        let factors = [(); 3].map(|()| self.pick(factors));
        sum(&factors[..depth], self.rng.i64(-2..=2))
    }

    fn bound(&mut self, depth: usize, is_upper: bool) -> String {
        let constant = self.rng.i64(-1..=1) + 3 * i64::from(is_upper);
        let outer = self.pick(&ITERATORS[..depth.max(1)]);
        match self.rng.u32(..12) {
            0..=3 if is_upper => format!("{} + {}", self.pick(&["N", "M"]), self.rng.i64(-1..=1)),
            4 | 5 if depth > 0 => format!("{outer} + {constant}"),
            6 if depth > 0 => format!("{} - {outer}", if is_upper { "N" } else { "1" }),
            7 => {
                let op = self.pick(&[["max", "min"][usize::from(is_upper)], "min", "max"]);
                format!("{op}({}, {})", self.bound(depth, is_upper), self.bound(depth, is_upper))
            }
            8 if depth > 0 && self.features.strides => {
                format!("({outer} + {}) {} 2", 2 * constant, self.pick(&["floordiv", "ceildiv"]))
            }
            9 if depth > 0 && is_upper && self.features.opaque => {
                format!("({outer}*{outer}) mod 5")
            }
            _ => constant.to_string(),
        }
    }

    fn for_loop(&mut self, depth: usize) -> String {
        let steps = [1, 1, 1, 1, -1, 2, 3, -2];
        let step = self.pick(&steps[..if self.features.strides { 8 } else { 5 }]);
        let (start, end) = (self.bound(depth, step < 0), self.bound(depth, step > 0));
        let dots = self.pick(&["..", "..="]);
        let body = self.block(depth + 1);
        format!("for {} in {start}{dots}{end} step {step} {{\n{body}}}\n", ITERATORS[depth])
    }

    fn block(&mut self, depth: usize) -> String {
        let outer = self.locals.len();
        let mut text = String::new();
        if self.features.locals && self.one_in(4) {
            text += &self.declaration(depth);
        }
        for _ in 0..if self.labels < 3 { self.rng.usize(1..=2) } else { 1 } {
            text += &match self.rng.u32(..8) {
                0..=3 if depth < 3 && self.labels < 4 && !self.one_in(4 - depth as u32) => {
                    self.for_loop(depth)
                }
                4 | 5 if self.labels < 4 => self.branch(depth),
                _ => {
                    let target = self.place(depth);
                    self.assignment(depth, target)
                }
            };
        }
        self.locals.truncate(outer);
        text
    }

    fn declaration(&mut self, depth: usize) -> String {
        self.labels += 1;
        let (number, tuple) = (self.labels, self.tuple(depth));
        if self.features.opaque && self.one_in(3) {
            self.locals.extend([0, 1].map(|element| format!("t{number}[{element}]")));
            return format!("var t{number}: f64[2];\n");
        }
        let value = self.value(depth);
        self.locals.push(format!("t{number}"));
        // The interpreter does not show the reads of a scalar that is never assigned.
        let update = self.assignment(depth, format!("t{number}"));
        format!("{tuple}S{number}: var t{number}: f64 = {value};\n{update}")
    }

    fn branch(&mut self, depth: usize) -> String {
        let (test, then) = (self.test(depth), self.block(depth));
        let otherwise = if self.one_in(3) { self.block(depth) } else { String::new() };
        format!("if {test} {{\n{then}}} else {{\n{otherwise}}}\n")
    }

    fn test(&mut self, depth: usize) -> String {
        let left = self.linear(depth, &[0, 1, 1, -1]);
        match self.rng.u32(..8) {
            0 if self.features.strides => format!("({left}) mod {} == 0", self.rng.i64(2..=3)),
            1 => {
                format!("({} {} {})", self.test(depth), self.pick(&["&&", "||"]), self.test(depth))
            }
            2..=4 if self.features.opaque => format!("{} > 1.0", self.place(depth)),
            _ => {
                let op = self.pick(&["<", "<=", ">", ">=", "==", "!="]);
                format!("{left} {op} {}", self.pick(&["0", "1", "2", "N", "M"]))
            }
        }
    }

    fn subscript(&mut self, depth: usize) -> String {
        let linear = self.linear(depth, &[0, 0, 1, 1, 1, -1, 2]);
        match self.rng.u32(..16) {
            0 => format!("({linear}) floordiv 2"),
            1 => format!("({linear}) mod 3"),
            2 => format!("max({linear}, 1)"),
            3 => format!("{linear} + N"),
            4 if self.features.opaque => format!("(i*({linear})) mod 7"),
            5..=11 => format!("{} + {}", self.pick(&ITERATORS[..depth]), self.rng.i64(-1..=1)),
            _ => linear,
        }
    }

    fn place(&mut self, depth: usize) -> String {
        match self.rng.u32(..16) {
            0..=5 if !self.locals.is_empty() => self.rng.choice(&self.locals).unwrap().clone(),
            6 => "x[]".into(),
            7..=11 => format!("B[{}, {}]", self.subscript(depth), self.subscript(depth)),
            _ => format!("{}[{}]", self.pick(&["A", "C"]), self.subscript(depth)),
        }
    }

    fn value(&mut self, depth: usize) -> String {
        let reads = (0..self.rng.usize(..=2)).map(|_| format!("0.5*{}", self.place(depth)));
        let identity = ITERATORS[..depth].iter().map(|iterator| format!("W[{iterator}]"));
        reads.chain(identity).join(" - ")
    }

    fn assignment(&mut self, depth: usize, target: String) -> String {
        self.labels += 1;
        let (tuple, value) = (self.tuple(depth), self.value(depth));
        format!("{tuple}S{}: {target} = {value};\n", self.labels)
    }

    fn shared_row(&mut self, level: usize) -> SharedRow {
        let mut factors = [(); 3].map(|()| self.pick(&[0, 0, 0, 0, 1, 1, 2, -1]));
        if self.rng.bool() {
            factors = [0; 3];
            factors[level % 3] = 1;
        }
        let marks = ["", "", "", "", "#[split] ", "#[parallel] ", "#[pipeline] ", "#[nowait] "];
        let mark = if self.features.tuples == Tuples::Any { self.pick(&marks) } else { "" };
        SharedRow { factors, tile: self.one_in(5).then(|| self.rng.i64(2..=4)), mark }
    }

    fn tuple(&mut self, depth: usize) -> String {
        if self.features.tuples == Tuples::None {
            return String::new();
        }
        let levels = self.levels - usize::from(self.one_in(8));
        let entries = (0..levels).map(|level| self.entry(depth, level)).collect_vec();
        format!("#[schedule = ({})]\n", entries.join(", "))
    }

    fn entry(&mut self, depth: usize, level: usize) -> String {
        let shift = self.pick(&[0, 0, 0, 1, -1, 2]);
        let own = self.linear(depth, &[0, 0, 1, 1, -1, 2, 3, -2]);
        let SharedRow { factors, tile, mark } = self.shared[level];
        let shared = sum(&factors[..depth], shift);
        let is_piecewise = self.features.tuples == Tuples::Any;
        let entry = match (self.rng.u32(..32), tile) {
            (0..=3, _) => own,
            (4..=6, _) => self.labels.to_string(),
            (7, _) => format!("({own}) mod {}", self.rng.i64(2..=3)),
            (8, _) => format!("({own}) floordiv 2 + {shared}"),
            (9, _) => format!("{shared} + {}", self.pick(&["N", "M"])),
            (10, _) if is_piecewise => format!("{}({shared}, {own})", self.pick(&["min", "max"])),
            (11, _) if is_piecewise => format!("i > 1 ? {shared} : {own}"),
            (_, Some(size)) => format!("({shared}) floordiv {size}"),
            (_, None) => shared,
        };
        format!("{mark}{entry}")
    }
}

fn sum(factors: &[i64], constant: i64) -> String {
    let terms = factors.iter().zip(ITERATORS).filter(|term| *term.0 != 0);
    terms.map(|(factor, name)| format!("{factor}*{name}")).chain([constant.to_string()]).join(" + ")
}
