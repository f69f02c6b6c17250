//! Random products of matrices, with the temporaries, tests, triangles and extra loops that real ones have.

use fastrand::Rng;
use itertools::Itertools;

struct Writer {
    rng: Rng,
    ty: &'static str,
    /// The scalars that are defined so far.
    names: Vec<String>,
    /// What an operand's subscripts may add to `j`.
    shift: &'static str,
}

impl Writer {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    fn leaf(&mut self) -> String {
        if !self.names.is_empty() && self.rng.u8(..3) == 0 {
            return self.names[self.rng.usize(..self.names.len())].clone();
        }
        let shifted = format!("B[k, j{}]", self.shift);
        match self.rng.u8(..24) {
            0 => self.pick(&["C[k, j]", "C[i, k]", "C[j, k]", "D[i, j]"]).into(),
            1..=3 => self.pick(&["V[k]", "V[i]", "V[j]", "V[j + k]", "B[i, j]", "A[k, k]"]).into(),
            4..=8 => shifted,
            _ => self.pick(&["A[i, k]", "A[i, k]", "A[k, i]", "B[k, j]", "B[j, k]"]).into(),
        }
    }

    fn value(&mut self, depth: u32) -> String {
        if depth == 0 {
            return self.leaf();
        }
        let (a, b) = (self.value(depth - 1), self.leaf());
        match self.rng.u8(..7) {
            0 => format!("({} > {} ? {a} : {b})", self.leaf(), self.leaf()),
            1 => format!("min({a}, {b})"),
            2 => format!("({a} - {b})"),
            3 => format!("({a} + {}(2))", self.ty),
            _ => format!("{a} * {b}"),
        }
    }

    fn temporary(&mut self) -> String {
        let (name, ty, depth) = (format!("t{}", self.names.len()), self.ty, self.rng.u32(..2));
        let value = self.value(depth);
        let text = match self.rng.u8(..6) {
            0 => format!(
                "var {name}: {ty}; if {} > {} {{ {name} = {value}; }}",
                self.leaf(),
                self.leaf()
            ),
            1 => format!("var {name}: {ty} = {value}; {name} -= {};", self.leaf()),
            2 => format!("var at{name}: index = N - 1 - k; var {name}: {ty} = B[at{name}, j];"),
            _ => format!("var {name}: {ty} = {value};"),
        };
        self.names.push(name);
        text
    }

    fn update(&mut self, cell: &str) -> String {
        let term = format!("{} * {}", self.value(0), self.value(1));
        match self.rng.u8(..8) {
            0 => format!("if {} > {} {{ {cell} += {term}; }}", self.leaf(), self.leaf()),
            1 => format!("if k != {} {{ {cell} -= {term}; }}", self.pick(&["i", "j"])),
            2 => format!("{cell} = max({cell}, {term});"),
            _ => format!("{cell} += {term};"),
        }
    }

    /// The header of a loop inside those over `outer`.
    fn header(&mut self, iterator: &str, outer: &[&str]) -> String {
        let range = match (self.rng.u8(..12), outer.last()) {
            (0, Some(other)) => format!("0..{other}"),
            (1, Some(other)) => format!("{other}..N"),
            (2, _) => "N - 1..=0 step -1".into(),
            (3, _) => "1..N - 1".into(),
            _ => "0..N".into(),
        };
        format!("for {iterator} in {range}")
    }
}

/// One or two sums over `k` into `C[i, j]` and `D[i, j]`.
pub fn random_product(seed: u64) -> String {
    let mut writer = Writer { rng: Rng::with_seed(seed), ty: "", names: Vec::new(), shift: "" };
    writer.ty = writer.pick(&["f64", "f32", "i32"]);
    let (ty, has_window) = (writer.ty, writer.rng.u8(..6) == 0);
    writer.shift = if has_window { " + w" } else { "" };
    let mut order = ["i", "j", "k"];
    if writer.rng.bool() {
        writer.rng.shuffle(&mut order);
    }
    let in_scalar = order[2] == "k" && writer.rng.u8(..3) == 0;
    let cells = [if in_scalar { "sum" } else { "C[i, j]" }, "D[i, j]"];
    let mut body = (0..writer.rng.usize(..3)).map(|_| writer.temporary()).join(" ");
    for cell in &cells[..writer.pick(&[1, 1, 2])] {
        body += &writer.update(cell);
    }
    if has_window {
        body = format!("for w in 0..{} {{ {body} }}", writer.pick(&["3", "N floordiv 8"]));
    }
    for depth in (0..3).rev() {
        body = format!("{} {{ {body} }}", writer.header(order[depth], &order[..depth]));
        if depth == 2 && in_scalar {
            body = format!("var sum: {ty} = V[j]; {body} C[i, j] = sum - V[i];");
        } else if depth == 2 && order[2] == "k" {
            let start = writer.pick(&["", "C[i, j] = V[i];"]);
            body = format!("{start} {body} {}", writer.pick(&["", "D[j, i] = C[i, j];"]));
        }
    }
    let matrices = ["A", "B", "C", "D"].map(|name| format!("{name}: {ty}[N, 2*N + 3]")).join(", ");
    format!("func @product(N: index, V: {ty}[2*N], {matrices}) {{ {body} }}")
}
