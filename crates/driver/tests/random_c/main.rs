//! Random C nests must give the same bits after lxopt as before, under gcc's sanitizers.
//! `LXOPT_CASES` sets how many functions there are, and `LXOPT_SEED` the first one's seed.

mod generate;

use std::fs;
use std::path::Path;
use std::process::Command;

use itertools::Itertools;

const FUNCTIONS_IN_A_FILE: usize = 40;

fn output_of(command: &mut Command) -> String {
    let output = command.output().expect("the command starts");
    assert!(output.status.success(), "{command:?}\n{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn compile_and_run(source: &Path) -> String {
    let program = source.with_extension("out");
    let flags =
        ["-w", "-fopenmp", "-fsanitize=address,undefined", "-fno-sanitize-recover=all", "-o"];
    output_of(Command::new("gcc").args(flags).args([&program, source]).arg("-lm"));
    output_of(
        Command::new(&program).env("ASAN_OPTIONS", "detect_leaks=0").env("OMP_NUM_THREADS", "2"),
    )
}

fn check(seeds: &[u64]) {
    let functions = seeds.iter().map(|&seed| generate::Generator::function(seed)).join("\n");
    let calls = seeds.iter().map(|seed| format!("try({seed}, f{seed});")).join("\n");
    let main = format!("int main(void) {{\n{calls}\nprintf(\"%ld\\n\", kernels_run);\n}}\n");
    let directory = Path::new(env!("CARGO_TARGET_TMPDIR"));
    let [original, optimized] = ["random.c", "random.optimized.c"].map(|name| directory.join(name));
    fs::write(&original, [include_str!("harness.c"), &functions, &main].concat()).unwrap();
    let mut lxopt = Command::new(env!("CARGO_BIN_EXE_lxopt"));
    let text = output_of(lxopt.args(["-O3", "--outline", "--skip=try"]).arg(&original));
    fs::write(&optimized, text.replace("if (lxopt_holds) {", "if (lxopt_holds) { kernels_run++;"))
        .unwrap();

    let [expected, found] = [&original, &optimized].map(|source| compile_and_run(source));
    let (results, kernels_run) = found.trim_end().rsplit_once('\n').unwrap();
    for (expected, found) in expected.lines().zip(results.lines()) {
        assert_eq!(expected, found, "see {}", optimized.display());
    }
    assert!(
        kernels_run.parse::<usize>().unwrap() >= 2 * seeds.len(),
        "only {kernels_run} kernels ran"
    );
}

#[test]
fn results_keep_every_bit() {
    let setting =
        |name, default| std::env::var(name).map_or(default, |value| value.parse().unwrap());
    let first = setting("LXOPT_SEED", 0);
    let seeds = (first..first + setting("LXOPT_CASES", FUNCTIONS_IN_A_FILE as u64)).collect_vec();
    seeds.chunks(FUNCTIONS_IN_A_FILE).for_each(check);
}
