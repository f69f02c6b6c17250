//! Random C nests must give the same bits after lxopt as before, under gcc's sanitizers.
//! `LXOPT_CASES` sets how many functions there are, and `LXOPT_SEED` the first one's seed.

mod generate;
mod siblings;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use itertools::Itertools;

const FUNCTIONS_IN_A_FILE: usize = 40;

fn output_of(command: &mut Command) -> String {
    let output = command.output().expect("the command starts");
    assert!(output.status.success(), "{command:?}\n{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn gcc() -> Command {
    let mut command = Command::new("gcc");
    command.args(["-w", "-fopenmp", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"]);
    command
}

/// Writes a file, and returns its objects without and with lxopt. The second counts its kernels and stamps.
fn objects(source: &Path, text: &str) -> [PathBuf; 2] {
    fs::write(source, text).unwrap();
    let mut lxopt = Command::new(env!("CARGO_BIN_EXE_lxopt"));
    let text = output_of(lxopt.args(["-O3", "--outline", "--siblings", "--skip=try"]).arg(source))
        .replace("if (lxopt_holds) {", "if (lxopt_holds) { extern long kernels_run; kernels_run++;")
        .replace("_linked(), strict))", "_linked(), strict) && ++stamps_found)");
    let optimized = source.with_extension("optimized");
    fs::write(&optimized, text).unwrap();
    [source, &optimized].map(|source| {
        let object = source.with_added_extension("o");
        output_of(gcc().args(["-c", "-xc"]).arg(source).arg("-o").arg(&object));
        object
    })
}

/// Runs both versions of a program, and returns how many kernels ran and how many stamps were found.
fn compare(main: &[PathBuf; 2], sibling: &[PathBuf; 2]) -> (usize, usize) {
    let [expected, found] = [0, 1].map(|version| {
        let program = main[version].with_extension("out");
        output_of(
            gcc().args([&main[version], &sibling[version]]).args(["-lm", "-o"]).arg(&program),
        );
        output_of(
            Command::new(&program)
                .env("ASAN_OPTIONS", "detect_leaks=0")
                .env("OMP_NUM_THREADS", "2"),
        )
    });
    let (results, counts) = found.trim_end().rsplit_once('\n').unwrap();
    for (expected, found) in expected.lines().zip(results.lines()) {
        assert_eq!(expected, found, "see {} and {}", main[1].display(), sibling[1].display());
    }
    counts.split(' ').map(|count| count.parse().unwrap()).collect_tuple().unwrap()
}

fn check(seeds: &[u64]) {
    let functions = seeds.iter().map(|&seed| generate::Generator::function(seed)).join("\n");
    let calls = seeds.iter().map(|seed| format!("try({seed}, f{seed});")).join("\n");
    let main = format!(
        "int main(void) {{\n{calls}\nprintf(\"%ld %ld\\n\", kernels_run, stamps_found);\n}}\n"
    );
    let directory = Path::new(env!("CARGO_TARGET_TMPDIR")).join("random-c");
    fs::create_dir_all(&directory).unwrap();
    let sibling = |seed| objects(&directory.join("sibling.c"), &siblings::file(seed));

    let as_read = sibling(seeds[0]);
    let main = objects(
        &directory.join("main.c"),
        &[include_str!("harness.c"), &functions, &main].concat(),
    );
    let (kernels, stamps) = compare(&main, &as_read);
    assert!(kernels >= 2 * seeds.len(), "only {kernels} kernels ran");
    assert!(stamps > 0 || seeds.len() < FUNCTIONS_IN_A_FILE, "no stamp was found");
    // The sibling is edited and built again, and the main file is not.
    compare(&main, &sibling(!seeds[0]));
}

#[test]
fn results_keep_every_bit() {
    let setting =
        |name, default| std::env::var(name).map_or(default, |value| value.parse().unwrap());
    let first = setting("LXOPT_SEED", 0);
    let seeds = (first..first + setting("LXOPT_CASES", FUNCTIONS_IN_A_FILE as u64)).collect_vec();
    seeds.chunks(FUNCTIONS_IN_A_FILE).for_each(check);
}
