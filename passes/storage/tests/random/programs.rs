//! Random functions that reuse a few scalars and work arrays in every way.

use fastrand::Rng;

const SCALARS: [&str; 4] = ["x", "y", "a[]", "z"];
const WORK_ARRAYS: [&str; 3] = ["t", "u", "W"];

/// The text of a function. All subscripts stay in bounds.
pub fn generate(seed: u64) -> String {
    let mut rng = Rng::with_seed(seed);
    // Few variables meet more often.
    let scalars = rng.choose_multiple(SCALARS, 1 + seed as usize % 3);
    let arrays = rng.choose_multiple(WORK_ARRAYS, 1 + seed as usize % 2);
    let is_affine = rng.bool();
    let mut writer = Writer {
        rng,
        scalars,
        arrays,
        is_affine,
        iterators: Vec::new(),
        locals: Vec::new(),
        names: 0,
    };
    let body = writer.block(3) + &writer.block(3);
    let last = if writer.rng.bool() { writer.value() } else { "0.0".into() };
    format!(
        "func @reuse_{seed}(N: index, M: index, z: f64, a: f64[], r: f64[], W: f64[-1..N + M + 2],
                 A: f64[-1..N + M + 2, -1..N + M + 2], B: f64[-1..N + M + 2, -1..N + M + 2]) {{
           assume N >= 0 && M >= 0;
           var x: f64 = 1.5; var y: f64 = A[0, 0];
           var t: f64[-1..N + M + 2]; var u: f64[-1..N + M + 2];
           {body} r[] = {last};
         }}"
    )
}

struct Writer {
    rng: Rng,
    scalars: Vec<&'static str>,
    arrays: Vec<&'static str>,
    is_affine: bool,
    iterators: Vec<String>,
    locals: Vec<String>,
    names: usize,
}

impl Writer {
    fn pick<T: ToString>(&mut self, list: &[T]) -> String {
        list[self.rng.usize(..list.len())].to_string()
    }

    fn fresh(&mut self, stem: &str) -> String {
        self.names += 1;
        format!("{stem}{}", self.names)
    }

    fn iterator(&mut self) -> String {
        match self.iterators.last().cloned() {
            Some(innermost) if self.rng.bool() => innermost,
            Some(_) => self.pick(&self.iterators.clone()),
            None => "0".into(),
        }
    }

    fn subscript(&mut self) -> String {
        let iterator = self.iterator();
        match self.rng.u8(..16) {
            0 | 1 => format!("{iterator} - 1"),
            2 => format!("{iterator} + 1"),
            3 => "0".into(),
            4 => format!("{iterator} mod 2"),
            5 => format!("min({iterator}, 1)"),
            6 if !self.is_affine => format!("A[0, {iterator}] > 0.5 ? {iterator} : 0"),
            _ => iterator,
        }
    }

    fn cell(&mut self, array: &str) -> String {
        format!("{array}[{}, {}]", self.subscript(), self.subscript())
    }

    fn temporary(&mut self) -> String {
        match self.rng.u8(..5) {
            0 if !self.locals.is_empty() => self.pick(&self.locals.clone()),
            ..3 => self.pick(&self.scalars.clone()),
            _ => format!("{}[{}]", self.pick(&self.arrays.clone()), self.subscript()),
        }
    }

    fn value(&mut self) -> String {
        let array = self.pick(&["A", "A", "A", "B"]);
        match self.rng.u8(..8) {
            ..3 => self.cell(&array),
            3 => self.temporary(),
            4 => format!("{} ? {} : {}", self.test(), self.temporary(), self.cell("A")),
            _ => format!("{} * 0.5 + {}", self.temporary(), self.cell(&array)),
        }
    }

    fn test(&mut self) -> String {
        match self.rng.u8(..4) {
            ..2 if !self.is_affine => format!("{} > 0.5", self.cell("A")),
            2 => format!("{} mod 2 == 0", self.iterator()),
            _ => format!(
                "{} {} {}",
                self.iterator(),
                self.pick(&["<", "==", ">="]),
                self.pick(&["1", "M"])
            ),
        }
    }

    fn block(&mut self, depth: usize) -> String {
        let locals = self.locals.len();
        let text = (0..self.rng.usize(1..=2 + depth % 2)).map(|_| self.stmt(depth)).collect();
        self.locals.truncate(locals);
        text
    }

    fn counted(&mut self, body: impl FnOnce(&mut Self) -> String) -> String {
        let (name, outer) = (self.fresh("i"), self.iterator());
        let mut before = String::new();
        let range = match self.rng.u8(..12) {
            0 => "N - 1..=0 step -1".into(),
            1 => "1..N step 2".into(),
            2 => format!("0..{outer}"),
            3 => format!("{outer}..N"),
            4 | 5 => "0..M".into(),
            6 if !self.is_affine => {
                let count = self.fresh("n");
                before = format!("var {count}: index = A[{outer}, 0] > 0.5 ? N : M;");
                format!("0..{count}")
            }
            _ => "0..N".into(),
        };
        self.iterators.push(name.clone());
        let body = body(self);
        self.iterators.pop();
        format!("{before} for {name} in {range} {{ {body} }}\n")
    }

    fn stmt(&mut self, depth: usize) -> String {
        let inner = depth.saturating_sub(1);
        match self.rng.u8(if depth == 0 {
            9..20
        } else if depth == 3 {
            0..12
        } else {
            2..20
        }) {
            0..5 => self.counted(|this| this.block(inner)),
            5 => {
                let (array, outer) = (self.pick(&self.arrays.clone()), self.iterator());
                let fill = self
                    .counted(|this| format!("{array}[{}] = {};", this.iterator(), this.value()));
                fill + &self.counted(|this| {
                    format!("B[{outer}, {}] += {array}[{}];", this.iterator(), this.subscript())
                })
            }
            6 => format!(
                "if {} {{ {} }} else {{ {} }}\n",
                self.test(),
                self.block(inner),
                self.block(inner)
            ),
            7 if !self.is_affine => {
                let (count, start) = (self.fresh("c"), self.cell("A"));
                let body = self.block(inner);
                format!(
                    "var {count}: f64 = {start}; while {count} > 0.3 {{ {body} {count} -= 0.4; }}\n"
                )
            }
            7 | 8 => {
                let (sum, first) = (self.fresh("s"), self.value());
                let update = self.counted(|this| format!("{sum} += {};", this.value()));
                let (cell, factor) = (self.cell("B"), self.pick(&["", " * 2.0"]));
                self.locals.push(sum.clone());
                format!("var {sum}: f64 = {first}; {update} {cell} = {sum}{factor};\n")
            }
            9 => {
                let (name, value) = (self.fresh("v"), self.value());
                self.locals.push(name.clone());
                format!("var {name}: f64 = {value}; {} = {name};\n", self.temporary())
            }
            10 if !self.is_affine => {
                let (place, value, op) =
                    (self.temporary(), self.cell("A"), self.pick(&["<", ">", "<="]));
                format!("if {value} {op} {place} {{ {place} = {value}; }}\n")
            }
            10..14 => {
                let place = self.temporary();
                format!("{place} = {}; {} += {place};\n", self.value(), self.cell("B"))
            }
            14..17 => format!("{} = {};\n", self.temporary(), self.value()),
            _ => format!("{} += {};\n", self.cell("B"), self.temporary()),
        }
    }
}
