//! Random data placements.

use fastrand::Rng;
use lxopt_ir::{Function, Shape};

/// `function` with random templates, alignments and distributions for its array arguments.
pub fn with_random_directives(function: &Function, seed: u64) -> Function {
    let rng = &mut Rng::with_seed(seed);
    let dimensions = rng.usize(1..=2);
    let bounds = (0..dimensions).map(|_| format!("{}..{}", rng.i64(-3..=1), rng.i64(4..30)));
    let mut text = format!("template Home[{}];\n", join(bounds));
    text += &distribute("Home", dimensions, rng);
    let mut targets = vec![("Home", dimensions)];
    for param in &function.params {
        let rank = param.shape.as_ref().map_or(0, |shape| shape.dims.len());
        let name = function.name_of(param.var);
        match rng.u8(0..8) {
            _ if rank == 0 => continue,
            0 => continue,
            1 if param.shape.as_ref().is_some_and(is_bounded) => {
                text += &distribute(name, rank, rng)
            }
            2 => text += &align(name, rank, targets[rng.usize(..targets.len())], rng),
            _ => text += &align(name, rank, targets[0], rng),
        }
        targets.push((name, rank));
    }
    crate::parse_function(&function.to_string().replacen("{\n", &format!("{{\n{text}"), 1))
}

fn is_bounded(shape: &Shape) -> bool {
    shape.dims.iter().all(|dim| dim.range().is_some())
}

fn distribute(name: &str, rank: usize, rng: &mut Rng) -> String {
    const FORMATS: [&str; 5] = ["block", "cyclic", "cyclic(2)", "*", "*"];
    let spread = rng.usize(..rank);
    let formats = (0..rank).map(|at| FORMATS[rng.usize(..if at == spread { 3 } else { 5 })].into());
    format!("distribute {name}[{}];\n", join(formats))
}

/// Dummies are taken in a random order; spare ones collapse, and spare dimensions replicate or are constant.
fn align(name: &str, rank: usize, (target, dimensions): (&str, usize), rng: &mut Rng) -> String {
    let dummies: Vec<_> = (0..rank).map(|at| format!("dummy{at}")).collect();
    let mut used: Vec<_> = (0..rank.max(dimensions)).map(|at| dummies.get(at)).collect();
    rng.shuffle(&mut used);
    let cell = used[..dimensions].iter().map(|dummy| match dummy {
        Some(dummy) => {
            format!("{}*{dummy} + {}", [1, 1, 1, 2, -1][rng.usize(..5)], rng.i64(-2..=2))
        }
        None if rng.bool() => "*".into(),
        None => rng.i64(0..4).to_string(),
    });
    let cell = join(cell);
    format!("align {name}[{}] with {target}[{cell}];\n", dummies.join(", "))
}

fn join(items: impl Iterator<Item = String>) -> String {
    items.collect::<Vec<_>>().join(", ")
}
