//! Random chains of stencils that pass local images on to each other.

use fastrand::Rng;
use itertools::Itertools;

/// The text of a function. Each stage has a narrower margin than the one before, so it reads only what was written.
pub fn generate(seed: u64) -> String {
    let mut rng = Rng::with_seed(seed);
    let stages = rng.usize(2..=3);
    let image = "f64[-9..N + 9, -9..M + 9]";
    let name = |stage: usize| if stage == stages { "B".to_string() } else { format!("t{stage}") };
    let mut text =
        format!("func @pipeline_{seed}(N: index, M: index, t0: {image}, B: {image}) {{\n");
    text.extend((1..stages).map(|stage| format!("var {}: {image};\n", name(stage))));
    for stage in 1..=stages {
        let margin = 2 * (stages - stage) as i64;
        let mut term = |source: usize| match rng.u8(..12) {
            0 => format!("{}[min(i + 1, N - 1), j]", name(source)),
            _ => format!("{}[i + {}, j + {}]", name(source), rng.i64(-2..=2), rng.i64(-1..=1)),
        };
        let value =
            [stage - 1, stage - 1, stage.saturating_sub(2)].map(&mut term).iter().join(" * 0.5 + ");
        let own = name(stage);
        let value = match rng.u8(..8) {
            0 => format!("{value} + (i > {0} && j > {0} ? {own}[i - 1, j - 1] : 1.0)", -margin),
            1 => format!("{value} + (j > {} ? {own}[i, j - 1] : 1.0)", -margin),
            _ => value,
        };
        let (rows, columns) =
            (format!("{}..N + {margin}", -margin), format!("{}..M + {margin}", -margin));
        text += &format!("for i in {rows} {{ for j in {columns} {{ {own}[i, j] = {value}; }} }}\n");
    }
    text + "}"
}
