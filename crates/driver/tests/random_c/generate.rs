//! Random C functions without undefined behaviour: every iterator stays within -20..=35, and
//! every array of `harness.c` reaches further than any subscript made from those.

use fastrand::Rng;
use itertools::Itertools;

const SIGNED: [(&str, &str); 4] = [("int", "i"), ("int", "j"), ("long", "l"), ("short", "sh")];
const UNSIGNED: [(&str, &str); 3] = [("unsigned", "ui"), ("size_t", "zi"), ("unsigned char", "ci")];

pub struct Generator {
    rng: Rng,
    /// The iterators in scope, and whether each is unsigned.
    iterators: Vec<(&'static str, bool)>,
    /// The few kinds of array that this function uses, so that its statements depend on each other.
    arrays: Vec<usize>,
    may_jump: bool,
}

impl Generator {
    pub fn function(seed: u64) -> String {
        let mut rng = Rng::with_seed(seed);
        let arrays = (0..3).map(|_| rng.usize(..15)).collect();
        let mut own = Self { rng, iterators: Vec::new(), arrays, may_jump: false };
        let declarations =
            SIGNED.iter().chain(&UNSIGNED).map(|(ty, name)| format!("{ty} {name} = 2;")).join(" ");
        let nests = (0..own.rng.usize(1..=2)).map(|_| own.nest()).join("\n");
        let outliving =
            ["i", "j", "l", "sh", "ui", "zi", "ci", "t", "w", "count", "work[25]", "walk - a"];
        let notes = outliving
            .iter()
            .filter(|_| own.rng.usize(..3) == 0)
            .map(|name| format!("note({name});"))
            .join(" ");
        format!(
            "static void f{seed}(PARAMETERS) {{\n{declarations}\n\
             double t = 1, w = 2, work[64] = {{0}}, *walk = a; int count = 0;\n{nests}\n{notes}\n}}\n"
        )
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())].clone()
    }

    /// An iterator as a signed value.
    fn iterator(&mut self) -> String {
        match self.rng.choice(&self.iterators) {
            Some((name, true)) => format!("(int){name}"),
            Some((name, false)) => (*name).into(),
            None => "1".into(),
        }
    }

    /// Within 3 of a size or an iterator.
    fn small(&mut self) -> String {
        let (i, c) = (self.iterator(), self.rng.i32(1..=3));
        match self.rng.usize(..24) {
            0..=9 => i,
            10 | 11 => format!("{i} + {c}"),
            12 | 13 => format!("{i} - {c}"),
            14 => format!("({i} - {c}) / 2"),
            15 => format!("{i} % {}", c + 1),
            16 => format!("MIN({i}, m)"),
            17 => format!("clamp({i} - 1, 0, n)"),
            18 => format!("({i} > {c} ? {i} - {c} : 0)"),
            19 => format!("({i} & 3)"),
            20 => format!("({i} >> 1)"),
            21 => "n - 1".into(),
            _ => (c - 1).to_string(),
        }
    }

    fn flat(&mut self) -> String {
        let (i, j) = (self.small(), self.small());
        match self.rng.usize(..14) {
            0..=4 => i,
            5..=7 => format!("({i}) * n + {j}"),
            8 => format!("({i}) * (m + 2) + m - ({j})"),
            9 => format!("32 * ({i}) + {j}"),
            10 => format!("({i}) * m"),
            11 => self
                .iterators
                .iter()
                .find(|own| own.1)
                .map_or(i, |own| format!("{} * u + z", own.0)),
            12 => format!("q[{i}]"),
            _ => format!("n - ({i})"),
        }
    }

    fn real_place(&mut self) -> String {
        let (i, j, flat) = (self.small(), self.small(), self.flat());
        match self.pick(&self.arrays.clone()) {
            0 | 1 => format!("a[{flat}]"),
            2 => format!("*(b + ({flat}))"),
            3 => format!("c[{flat}]"),
            4 | 5 => format!("g[{i} + 24][{j} + 24]"),
            6 => format!("{}[{} + 24][{j} + 24]", self.pick(&["r", "h"]), self.iterator()),
            7 => format!("s->data[({i}) * s->cols + {j}]"),
            8 => format!("v[{i}].{}", self.pick(&["x", "y"])),
            9 => format!("s->own[{i} + 24]"),
            10 => format!("work[{i} + 24]"),
            12 => format!("pairs[{i} + 24][({j}) / 2 + 12].{}", self.pick(&["re", "im"])),
            13 => format!("r[{i} + 24][{j} + 24]"),
            14 => format!("cube[{} + 24][{} + 24][{i} + 24]", self.iterator(), self.iterator()),
            _ => self.pick(&["t", "w", "total", "s->scale"]).into(),
        }
    }

    /// A pointer with room for 40 elements.
    fn row(&mut self) -> String {
        let i = self.small();
        match self.pick(&self.arrays.clone()) % 4 {
            0 => format!("a + ({i}) * n"),
            1 => format!("&b[{i}]"),
            2 => format!("g[{i} + 24]"),
            _ => format!("r[{i} + 24] + 2"),
        }
    }

    fn real(&mut self, depth: usize) -> String {
        if depth == 0 {
            return match self.rng.usize(..10) {
                0 => self.pick(&["t", "w", "0.1", "0.3f", "2", "s->scale", "count"]).into(),
                1 => format!("({})", self.integer()),
                _ => self.real_place(),
            };
        }
        let (x, y) = (self.real(depth - 1), self.real(depth - 1));
        match self.rng.usize(..15) {
            12 => format!("far_value({x}, {y})"),
            13 => format!("({x} + far_sum({}, {}, {}))", self.row(), self.row(), self.small()),
            0 => format!("sqrt(fabs((double){x}))"),
            1 => format!("blend({x}, {y})"),
            2 => format!("({x} {} {y} ? {x} : {y})", self.pick(&["<", ">", "<=", ">="])),
            3 => format!("({} ? {x} : {y})", self.test()),
            4 => format!("({x} / 3.0f)"),
            5 => format!("(0.5 * {x} * {y})"),
            _ => format!("(1.0f * {x} {} {y})", self.pick(&["+", "-"])),
        }
    }

    fn integer(&mut self) -> String {
        let (i, j) = (self.small(), self.small());
        match self.rng.usize(..8) {
            0 => format!("(p[{i}] - 5) / 3"),
            1 => format!("(q[{i}] << 3) % 7"),
            2 => format!("(int)((u - 3u * (unsigned)({i})) % 11)"),
            3 => format!("(signed char)(q[{i}] + {j})"),
            4 => format!("({i} < m) + !p[{j}]"),
            5 => format!("({i}) * ({j}) % 5"),
            6 => format!("abs({i} - 4) ^ v[{j}].tag"),
            _ => format!("(int)((z - (size_t)({i})) >> 60)"),
        }
    }

    fn test(&mut self) -> String {
        let (i, j) = (self.small(), self.small());
        match self.rng.usize(..9) {
            0 => format!("({i} - ({j})) % 2 == 0"),
            1 => format!("p[{i}] > 1"),
            2 => format!("{i} < n && a[{j}] > 0"),
            3 => format!("(unsigned)({i}) < u"),
            4 => format!("{i} == 1 || {j} > 3"),
            5 => format!("({i} - 3) % 3 == -1"),
            _ => format!("{i} {} {j}", self.pick(&["<", "<=", "!=", ">"])),
        }
    }

    fn statement(&mut self) -> String {
        let depth = self.rng.usize(..3);
        let (place, value, i) = (self.real_place(), self.real(depth), self.small());
        match self.rng.usize(..42) {
            21 | 22 => format!(
                "far_update({}, {}, {value}, {});",
                self.row(),
                self.row(),
                self.pick(&["n", "m", &i])
            ),
            23 => format!("{{ double low; far_split({value}, &low, &b[{i}]); {place} += low; }}"),
            24 => format!("pairs[{i} + 24][2] = far_pair(pairs[25][({i}) / 2 + 12], {value});"),
            25 => format!("t = frexp({value}, &p[{i}]);"),
            16 => format!("if ({} > 1.5 && {}) report({i});", self.real_place(), self.test()),
            17 => format!("if ({}) {{ note(t); return; }}", self.test()),
            18 => format!(
                "switch ({}) {{ case 0: {place} += 1; case 1: case -1: t = {value}; break; default: w = t; }}",
                self.integer()
            ),
            19 => format!(
                "{{ pair old = pairs[{i} + 24][3]; pairs[25][({i}) / 2 + 12] = turned(old); }}"
            ),
            13 => format!("for (double *e = a + ({i}); e < a + n; e++) *e += {value};"),
            14 => format!("memmove(b + ({i}), a + 2, u * sizeof(double));"),
            15 => format!("if (p) memset(&p[{i}], 0, 3 * sizeof *p);"),
            20 if self.iterators.len() < 3 => format!("if ({}) t += *walk++;", self.test()),
            0 => format!("t = {value}; {place} = t;"),
            1 => format!("w = {place} = {value};"),
            2 => format!("p[{i}] = ({}) % 100;", self.integer()),
            3 => format!("q[{i}] += {};", self.integer()),
            4 => format!(
                "if ({}) {{ {} }} else {{ {} }}",
                self.test(),
                self.statement(),
                self.statement()
            ),
            5 => format!("if ({}) {{ {} }}", self.test(), self.statement()),
            6 if self.may_jump => {
                format!("if ({}) {};", self.test(), self.pick(&["continue", "continue", "break"]))
            }
            7 => format!(
                "{{ double *row = a + ({i}) * m; int at = {}; row[at] += {value}; }}",
                self.small()
            ),
            8 => format!("add_to(&b[{i}], {value});"),
            9 => format!("{{ int at = {i}; if (at < 0) at = 0; b[at] = {value}; }}"),
            10 if self.iterators.len() < 3 => format!("*walk++ = {value};"),
            11 if self.iterators.len() < 3 => format!("w = {value}; b[count++] = w;"),
            12 => format!(
                "{{ double two[2] = {{{value}}}; two[1] += two[0]; {place} = two[({i}) & 1]; }}"
            ),
            _ => format!("{place} {} {value};", self.pick(&["=", "=", "+=", "-="])),
        }
    }

    fn bound(&mut self, is_unsigned: bool) -> String {
        let outer =
            self.iterators.iter().filter(|own| own.1 || !is_unsigned).map(|own| own.0).next_back();
        match (self.rng.usize(..10), outer) {
            (0 | 1, Some(_)) if !is_unsigned => self.small(),
            (0 | 1, Some(outer)) => outer.into(),
            _ if is_unsigned => self.pick(&["z", "u", "z / 2", "5"]).into(),
            _ => self
                .pick(&["n", "m", "n - 1", "s->rows", "limit", "6", "MIN(n, m)", "n / 2"])
                .into(),
        }
    }

    fn nest(&mut self) -> String {
        let is_unsigned = self.rng.usize(..4) == 0;
        let all = if is_unsigned { &UNSIGNED[..] } else { &SIGNED };
        let free = all
            .iter()
            .filter(|(_, name)| self.iterators.iter().all(|own| own.0 != *name))
            .collect_vec();
        let &(ty, x) = self.pick(&free);
        let low = if self.rng.usize(..4) == 0 {
            self.bound(is_unsigned)
        } else {
            self.rng.usize(..2).to_string()
        };
        let (high, step) = (self.bound(is_unsigned), self.rng.usize(2..=3));
        let ty = if self.rng.bool() { ty } else { "" };
        let (head, tail) = match self.rng.usize(..14) {
            0 => (format!("for ({ty} {x} = {low}; {x} <= {high}; {x} += {step})"), String::new()),
            1 if !is_unsigned => {
                (format!("for ({ty} {x} = {high}; {x} > {low}; {x} -= {step})"), String::new())
            }
            2 if !is_unsigned => {
                (format!("for ({ty} {x} = {high} - 1; {x} >= {low}; --{x})"), String::new())
            }
            3 => (format!("for ({ty} {x} = {high}; {x}-- > {low};)"), String::new()),
            4 => (format!("{x} = {low}; while ({high} > {x})"), format!("{x}++;")),
            5 => (
                format!("for ({ty} {x} = {low}; {x} + 1 < {high} && {x} < 7; {x} = {x} + 1)"),
                String::new(),
            ),
            6 => (format!("for ({ty} {x} = 0; {x} != z; {x}++)"), String::new()),
            7 => (format!("for ({ty} {x} = 1; {x} < {high}; {x} *= 2)"), String::new()),
            _ => (format!("for ({ty} {x} = {low}; {x} < {high}; {x}++)"), String::new()),
        };
        self.iterators.push((x, is_unsigned));
        let body = (0..self.rng.usize(1..=2)).map(|_| {
            self.may_jump = tail.is_empty();
            if self.rng.usize(..4) >= self.iterators.len() + usize::from(self.iterators.len() == 3)
            {
                self.nest()
            } else {
                self.statement()
            }
        });
        let body = body.collect_vec().join("\n");
        self.iterators.pop();
        format!("{head} {{\n{body}\n{tail}}}")
    }
}
