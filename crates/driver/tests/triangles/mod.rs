//! Random triangular solves and factorizations, in the many loop orders in which people write them.

use fastrand::Rng;

/// The range of the rows that come before or after `pivot`, counted in either direction.
fn beside(rng: &mut Rng, pivot: &str, is_below: bool) -> String {
    match (is_below, rng.bool()) {
        (true, true) => format!("0..{pivot}"),
        (true, false) => format!("{pivot} - 1..=0 step -1"),
        (false, true) => format!("{pivot} + 1..N"),
        (false, false) => format!("N - 1..={pivot} + 1 step -1"),
    }
}

fn element(array: &'static str, is_transposed: bool) -> impl Fn(&str, &str) -> String {
    move |row, column| match is_transposed {
        true => format!("{array}[{column}, {row}]"),
        false => format!("{array}[{row}, {column}]"),
    }
}

/// A substitution, forward or backward, for many right-hand sides.
pub fn random_solve(seed: u64) -> String {
    let rng = &mut Rng::with_seed(seed);
    let (a, b) = (element("A", rng.bool()), element("B", rng.bool()));
    let (is_forward, gathers) = (rng.bool(), rng.bool());
    let (outer, inner) = if gathers { ("j", "k") } else { ("k", "j") };
    let pivots = if is_forward { "0..N" } else { "N - 1..=0 step -1" };
    let others = beside(rng, outer, is_forward == gathers);
    let place = rng.u8(..3);
    let sides = |depth: u8, body: String| match depth == place {
        true => format!("for c in 0..M {{ {body} }}"),
        false => body,
    };
    let update = sides(2, format!("{} -= {} * {};", b("j", "c"), a("j", "k"), b("k", "c")));
    let update = format!("for {inner} in {others} {{ {update} }}");
    let scale = sides(2, format!("{} /= 2.0 + abs({});", b(outer, "c"), a(outer, outer)));
    let step = sides(1, if gathers { update + &scale } else { scale + &update });
    let body = sides(0, format!("for {outer} in {pivots} {{ {step} }}"));
    format!("func @solve(N: index, M: index, A: f64[N, N], B: f64[N + M, N + M]) {{ {body} }}")
}

/// A Cholesky factorization that looks left or right, in either triangle.
pub fn random_factorization(seed: u64) -> String {
    let rng = &mut Rng::with_seed(seed);
    let a = element("A", rng.bool());
    let update = format!("{} -= {} * {};", a("i", "j"), a("i", "k"), a("j", "k"));
    let column = |at: &str| {
        let pivot = a(at, at);
        format!(
            "{pivot} = 2.0 + abs({pivot}); for i in {at} + 1..N {{ {} /= {pivot}; }}",
            a("i", at)
        )
    };
    let body = match rng.u8(..3) {
        0 => format!(
            "for j in 0..N {{ for k in 0..j {{ for i in j..N {{ {update} }} }} {} }}",
            column("j")
        ),
        1 => format!(
            "for j in 0..N {{ for i in j..N {{ for k in 0..j {{ {update} }} }} {} }}",
            column("j")
        ),
        _ => format!(
            "for k in 0..N {{ {} for j in k + 1..N {{ for i in j..N {{ {update} }} }} }}",
            column("k")
        ),
    };
    format!("func @factor(N: index, A: f64[N, N]) {{ {body} }}")
}
