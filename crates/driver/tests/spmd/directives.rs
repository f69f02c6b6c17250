//! Random directives for the arrays of a function.

use fastrand::Rng;
use itertools::Itertools;
use lxopt_ir::Function;

/// `function` with its arguments aligned to one or two templates, which are sometimes redistributed halfway.
pub fn with_random_directives(function: &Function, seed: u64) -> Function {
    let mut rng = Rng::with_seed(seed);
    let size = if function.vars.iter().any(|var| var.name == "N") { "N" } else { "7" };
    let templates = (0..rng.usize(1..=2))
        .map(|number| (format!("Grid{number}"), rng.usize(1..=2)))
        .collect_vec();
    let mut head = Vec::new();
    for (name, rank) in &templates {
        let mut dims =
            (0..*rank).map(|_| format!("{}..{size} + {}", rng.i64(-2..=1), rng.i64(0..6)));
        head.push(format!("template {name}[{}];", dims.join(", ")));
        head.push(distribution(name, *rank, &mut rng));
    }
    for array in function.params.iter().map(|param| &function.vars[param.var]) {
        if let Some(rank) = array.rank.filter(|&rank| rank > 0 && rng.u8(..8) > 0) {
            head.push(alignment(
                &array.name,
                rank,
                &templates[rng.usize(..templates.len())],
                &mut rng,
            ));
        }
    }
    let text = function.to_string();
    let mut lines = text.lines().map(String::from).collect_vec();
    let loops = lines.iter().positions(|line| line.starts_with("  for")).collect_vec();
    if loops.len() > 1 && rng.u8(..3) == 0 {
        lines.insert(
            loops[loops.len() - 1],
            format!("re{}", distribution(&templates[0].0, templates[0].1, &mut rng)),
        );
    }
    lines.splice(1..1, head);
    lxopt_testkit::parse_function(&lines.join("\n"))
}

fn distribution(template: &str, rank: usize, rng: &mut Rng) -> String {
    let formats = ["block", "block", "block", "cyclic", "cyclic(3)", "*"];
    let mut formats =
        (0..rank).map(|at| formats[rng.usize(..formats.len() - usize::from(at + 1 == rank))]);
    format!("distribute {template}[{}];", formats.join(", "))
}

fn alignment(
    array: &str,
    rank: usize,
    (template, cells): &(String, usize),
    rng: &mut Rng,
) -> String {
    let dummies = (0..rank).map(|dimension| format!("d{dimension}")).collect_vec();
    let mut free = dummies.clone();
    rng.shuffle(&mut free);
    let mut cell = (0..*cells).map(|_| match (free.pop(), rng.u8(..12)) {
        (Some(dummy), 0..=5) => dummy,
        (Some(dummy), 6..=7) => format!("{dummy} + {}", rng.i64(-2..=2)),
        (Some(dummy), 8) => format!("2*{dummy} + 1"),
        (Some(dummy), 9) => format!("5 - {dummy}"),
        (Some(dummy), 10) if !free.is_empty() => format!("{dummy} - {}", free.remove(0)),
        (_, odd) if odd % 2 == 1 => rng.i64(0..4).to_string(),
        _ => "*".into(),
    });
    format!("align {array}[{}] with {template}[{}];", dummies.join(", "), cell.join(", "))
}
