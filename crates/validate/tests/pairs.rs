//! Pairs of programs at the edges of what the proofs may accept.

use lxopt_validate::{Options, Step, Verdict, validate};

/// `proved`, or `refuted` or `undecided` with all that is said.
fn verdict(before: &str, after: &str) -> String {
    let function = |body: &str| {
        let text = format!(
            "func @f(N: index, A: f64[N], B: f64[N], G: f64[N, N], K: i32[N], s: f64[]) {{ {body} }}"
        );
        lxopt_ir::parse(&text).unwrap_or_else(|errors| panic!("{errors:?}")).functions.remove(0)
    };
    let step = Step { pass: "test", result: function(after) };
    match validate(&function(before), &[step], &Options { budget: 2_000_000, ..Options::default() })
    {
        Verdict::Proved => "proved".into(),
        Verdict::Refuted(error) => error
            .notes
            .iter()
            .fold(format!("refuted: {}", error.message), |all, note| all + "; " + &note.message),
        Verdict::Undecided { doubts, .. } => format!("undecided: {}", doubts[0].message),
    }
}

#[track_caller]
fn expect(before: &str, after: &str, parts: &[&str]) {
    let verdict = verdict(before, after);
    assert!(
        verdict.starts_with(parts[0]) && parts.iter().all(|part| verdict.contains(part)),
        "{verdict}"
    );
}

const DOUBLE: &str = "for i in 0..N { A[i] = 2.0 * A[i]; }";

#[test]
fn a_fault_at_one_large_size_is_found() {
    let after = "for i in 0..N { if N != 777 || i != 500 { A[i] = 2.0 * A[i]; } }";
    expect(DOUBLE, after, &["refuted", "N = 777", "A[500]"]);
}

#[test]
fn a_fault_beyond_any_run_is_not_proved() {
    expect(
        DOUBLE,
        "for i in 0..min(N, 10000000000) { A[i] = 2.0 * A[i]; }",
        &["undecided", "N = 10000000001"],
    );
}

#[test]
fn interchange_depends_on_the_distance() {
    let nest = |outer, inner, read| {
        format!(
            "for {outer} in 1..N - 1 {{ for {inner} in 1..N - 1 {{ G[i, j] = G[{read}] + 1.0; }} }}"
        )
    };
    expect(&nest("i", "j", "i - 1, j - 1"), &nest("j", "i", "i - 1, j - 1"), &["proved"]);
    expect(&nest("i", "j", "i - 1, j + 1"), &nest("j", "i", "i - 1, j + 1"), &["refuted", "N = 4"]);
}

#[test]
fn sums_keep_their_order() {
    let before = "for i in 0..N { s[] += A[i]; }";
    expect(before, "var t: f64 = s[]; for i in 0..N { t += A[i]; } s[] = t;", &["proved"]);
    assert_ne!(verdict(before, "for i in N - 1..=0 step -1 { s[] += A[i]; }"), "proved");
}

#[test]
fn an_unused_lane_must_be_within_bounds() {
    let before = "for i in 0..N { A[i] = B[i]; }";
    let masked = |load| {
        format!(
            "for i in 0..N step 2 {{ var m: boolx2 = i64x2(0, 1) < i64x2(i64(N - i)); A[i : 2 if m] = B[i : 2 {load}]; }}"
        )
    };
    expect(before, &masked("if m"), &["proved"]);
    expect(before, &masked(""), &["refuted", "out of bounds"]);
}

#[test]
fn a_load_may_not_leave_a_loop_that_never_runs() {
    let before = "for i in 0..N { A[i] = B[0]; }";
    let hoisted = "var t: f64 = B[0]; for i in 0..N { A[i] = t; }";
    expect(before, &format!("if N > 0 {{ {hoisted} }}"), &["proved"]);
    expect(before, hoisted, &["refuted", "N = 0"]);
}

#[test]
fn a_mask_that_wraps_is_no_mask() {
    let before = "for i in 0..N { A[i] = 0.0; }";
    let after = "for i in 0..N step 2 { A[i : 2 if i8x2(0, 1) < i8x2(i8(N - i))] = f64x2(0.0); }";
    expect(before, after, &["refuted"]);
}

#[test]
fn a_division_may_not_leave_its_test() {
    let before = "for i in 0..N { if K[i] != 0 { K[i] = 7 / K[i]; } }";
    assert_ne!(
        verdict(before, "for i in 0..N { var q: i32 = 7 / K[i]; if K[i] != 0 { K[i] = q; } }"),
        "proved"
    );
}

#[test]
fn a_new_promise_must_hold() {
    expect(DOUBLE, &format!("assume N mod 2 == 0; {DOUBLE}"), &["refuted"]);
}

#[test]
fn threads_need_private_copies() {
    let swap = |outside, inside, mark| {
        format!("{outside} {mark} for i in 0..N {{ {inside} t = A[i]; A[i] = B[i]; B[i] = t; }}")
    };
    let before = swap("var t: f64;", "", "");
    expect(&before, &swap("", "var t: f64;", "#[parallel]"), &["proved"]);
    expect(&before, &swap("var t: f64;", "", "#[parallel]"), &["refuted", "race for 't'"]);
}

#[test]
fn a_pipeline_waits_for_what_it_reads() {
    let before = "for i in 1..N { for j in 1..N - 1 { G[i, j] = G[i - 1, j + 1] + G[i, j - 1]; } }";
    let pipeline = |ahead| {
        format!(
            "var F: index[max(N, 1), 16]; F[0, 0] = 2305843009213693952;
            #[pipeline] for i in 1..N {{
              for j in 1..N - 1 {{
                wait F[i - 1, 0] >= j + {ahead};
                G[i, j] = G[i - 1, j + 1] + G[i, j - 1];
                post F[i, 0] = j;
              }}
              wait F[i - 1, 0] >= 2305843009213693952; post F[i, 0] = 2305843009213693952;
            }}"
        )
    };
    expect(before, &pipeline(1), &["proved"]);
    expect(before, &pipeline(0), &["refuted", "race for 'G'"]);
}

#[test]
fn what_is_not_affine_may_stand_around_a_change() {
    let around = |inner| format!("while s[] > 1.0 {{ s[] *= 0.5; {inner} }}");
    expect(
        &around(DOUBLE),
        &around("for i in N - 1..=0 step -1 { A[i] = 2.0 * A[i]; }"),
        &["proved"],
    );
}

#[test]
fn algebra_is_named_as_undecided() {
    expect(DOUBLE, "for i in 0..N { A[i] = A[i] + A[i]; }", &["undecided", "'test' is not proved"]);
}
