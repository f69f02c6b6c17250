//! Random filters over images of small integers, written as C's promotions leave them.

use fastrand::Rng;

const ELEMENTS: [&str; 4] = ["u8", "i8", "u8", "i16"];

/// The text of a function with windows, borders, channels and tests of data.
pub fn random_filter(seed: u64) -> String {
    let mut rng = Rng::with_seed(seed);
    let [input, output] = [(); 2].map(|_| ELEMENTS[rng.usize(..ELEMENTS.len())]);
    let (channels, border, keeps_channels) = (rng.usize(1..=4), rng.u8(..4), rng.bool());
    let mut filter = Filter { rng, channels, border, keeps_channels, in_window: true };
    let (term, test) = (filter.value(2), filter.test(1));
    let update = match filter.rng.u8(..4) {
        0 => format!("if {term} > s {{ s = {term}; }}"),
        1 => format!("if {test} {{ s += {term}; }}"),
        _ => format!("s += {term};"),
    };
    let reach = if filter.rng.bool() { "1" } else { "min(R, 1)" };
    filter.in_window = false;
    let (start, test, other) = (filter.value(1), filter.test(2), filter.value(2));
    let finish = ["s", "s >> 3", "min(max(s, 0), 255)", "s / 9"][filter.rng.usize(..4)];
    let (cell, depth, over_channels) = match keeps_channels {
        true => ("B[y, x, c]", format!(", {channels}"), format!("for c in 0..{channels} {{")),
        false => ("B[y, x]", String::new(), String::new()),
    };
    let window = match filter.rng.u8(..3) {
        0 => String::new(),
        _ => format!("for v in -{reach}..={reach} {{ {update} }}"),
    };
    let overwrite = if filter.rng.bool() {
        format!("if {test} {{ {cell} = {output}({other}); }}")
    } else {
        String::new()
    };
    let close = if keeps_channels { "}" } else { "" };
    let columns = if border == 0 { "1..N - 1" } else { "0..N" };
    format!(
        "func @filter{seed}(N: index, R: index, gain: i32, K: i32[4], A: {input}[3, N, {channels}], B: {output}[2, N{depth}]) {{
           for y in 0..2 {{ for x in {columns} {{ {over_channels}
             var s: i32 = {start};
             {window}
             {cell} = {output}({finish});
             {overwrite}
           }} }} {close}
         }}"
    )
}

struct Filter {
    rng: Rng,
    channels: usize,
    border: u8,
    keeps_channels: bool,
    in_window: bool,
}

impl Filter {
    fn pixel(&mut self) -> String {
        let offset = ["0", "1", "-1", "v"][self.rng.usize(..3 + usize::from(self.in_window))];
        let column = match self.border {
            1 => format!("min(max(x + {offset}, 0), N - 1)"),
            2 => format!("(x + N + {offset}) mod N"),
            _ => format!("x + {offset}"),
        };
        let channel = match self.keeps_channels && self.rng.u8(..5) > 0 {
            true => "c".into(),
            false => self.rng.usize(..self.channels).to_string(),
        };
        let load = format!("i32(A[y + {}, {column}, {channel}])", self.rng.u8(..2));
        match self.border {
            3 => format!("({column} >= 0 && {column} < N ? {load} : 0)"),
            _ => load,
        }
    }

    fn test(&mut self, depth: usize) -> String {
        let op = ["<", ">=", "==", "!="][self.rng.usize(..4)];
        let test = format!("{} {op} {}", self.pixel(), self.value(depth));
        match self.rng.u8(..4) {
            0 => format!("({test} && {} > 3)", self.pixel()),
            _ => test,
        }
    }

    fn value(&mut self, depth: usize) -> String {
        let Some(less) = depth.checked_sub(1) else {
            return match self.rng.u8(..12) {
                0 => "gain".into(),
                1 => format!("K[{}]", if self.keeps_channels { "c" } else { "1" }),
                2 | 3 => format!("({}_i32)", [1, 3, 77, -5, 200, 40000][self.rng.usize(..6)]),
                _ => self.pixel(),
            };
        };
        let (a, b) = (self.value(less), self.value(less));
        match self.rng.u8(..12) {
            0 => format!("abs({a} - {b})"),
            1 => format!("{}({a}, {b})", ["min", "max"][self.rng.usize(..2)]),
            2 => format!("({a} {} {})", ["<<", ">>"][self.rng.usize(..2)], self.rng.u8(..18)),
            3 => format!("({} ? {a} : {b})", self.test(0)),
            4 => format!("i32({}({a}))", ["u8", "i8", "u16", "u32"][self.rng.usize(..4)]),
            5 => format!("({a} {} 7)", ["/", "%"][self.rng.usize(..2)]),
            _ => format!("({a} {} {b})", ["+", "+", "-", "*", "&", "^"][self.rng.usize(..6)]),
        }
    }
}
