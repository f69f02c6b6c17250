//! Whatever the text, the front end answers with valid IR or a located message.

use std::path::Path;

use lxopt_fortran_input::{Form, Options, read};

const SAMPLES: [&str; 7] = [
    "arrays.f90",
    "calls.f90",
    "control.f90",
    "hpf.f90",
    "numbers.f90",
    "fixed-form.f",
    "fortran-d.f",
];
const PIECES: [&str; 24] = [
    "(",
    ")",
    ",",
    ":",
    "*",
    "**",
    "=",
    "-",
    "0",
    "1",
    "n",
    "i",
    "a",
    "x",
    "&",
    ";",
    "\n",
    "\t",
    "é",
    "'",
    "()",
    "2147483647",
    ".true.",
    "1.5",
];

/// The procedures of a lit test, without its main program.
fn sample(name: &str) -> (String, Options) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../test/fortran-input").join(name);
    let text = std::fs::read_to_string(path).unwrap();
    let lines =
        text.lines().take_while(|line| *line != "#else").filter(|line| !line.starts_with('#'));
    let form = if name.ends_with(".f") { Form::Fixed(72) } else { Form::Free };
    (lines.flat_map(|line| [line, "\n"]).collect(), Options { form, ..Options::default() })
}

fn mutate(text: &str, random: &mut fastrand::Rng) -> String {
    let mut words: Vec<_> = text.split_inclusive(|c: char| !c.is_alphanumeric()).collect();
    let (at, other) = (random.usize(..words.len()), words[random.usize(..words.len())]);
    let end = words[at].trim_start_matches(char::is_alphanumeric);
    let new = match random.u8(..4) {
        0 => String::new(),
        1 => [other.trim_end_matches(|c: char| !c.is_alphanumeric()), end].concat(),
        2 => [PIECES[random.usize(..PIECES.len())], end].concat(),
        _ => [words[at], PIECES[random.usize(..PIECES.len())]].concat(),
    };
    words[at] = &new;
    words.concat()
}

#[test]
fn mutated_files_give_ir_or_a_message() {
    let cases = std::env::var("LXOPT_CASES").map_or(200, |cases| cases.parse().unwrap());
    let (samples, mut accepted) = (SAMPLES.map(sample), 0);
    for seed in 0..cases {
        let mut random = fastrand::Rng::with_seed(seed);
        let (text, options) = &samples[random.usize(..samples.len())];
        let text = (0..random.u8(1..3)).fold(text.clone(), |text, _| mutate(&text, &mut random));
        match read(&text, None, options) {
            Ok(translation) => {
                let printed = translation.module.to_string();
                let parsed = lxopt_ir::parse(&printed)
                    .unwrap_or_else(|error| panic!("{error:?} in\n{printed}"));
                assert_eq!(parsed.to_string(), printed, "seed {seed}");
                accepted += 1;
            }
            Err(errors) => {
                let is_internal = |message: &str| {
                    message.contains("not in scope") || message.contains("but must be")
                };
                let is_sound = |error: &lxopt_ir::Diagnostic| {
                    error.span.start <= text.len() && !is_internal(&error.message)
                };
                assert!(errors.iter().all(is_sound), "seed {seed}: {errors:?}");
            }
        }
    }
    assert!(accepted > cases / 10 && accepted < cases);
}

#[test]
fn line_ends_case_and_accents_change_nothing() {
    for (text, options) in SAMPLES.map(sample) {
        let translate =
            |text: &str| read(text, None, &options).unwrap().module.to_string().to_lowercase();
        let changed = format!("\u{feff}! déjà vu\n{}", text.to_uppercase()).replace('\n', " \r\n");
        assert_eq!(translate(&changed), translate(&text));
    }
}

#[test]
fn limits_are_reported() {
    let unit = |body: String| format!("subroutine s(x)\n{body}\nend\n");
    let calls = |count: usize, times: usize| {
        let caller = |n: usize| {
            format!("subroutine s{n}(x)\n{}end\n", format!("call s{}(x)\n", n + 1).repeat(times))
        };
        (0..count).map(caller).collect::<String>()
            + &format!("subroutine s{count}(x)\ny = 1{}\nend\n", "+1".repeat(200))
    };
    let cases = [
        (unit(format!("x = {}x{}", "(".repeat(50), ")".repeat(50))), "brackets nest"),
        (unit(format!("x = x{}", "+x".repeat(5000))), "operators"),
        (unit(format!("x = x{}", "+x".repeat(50_000))), "characters"),
        (unit("if (x > 0) then\n".repeat(200)), "constructs nest"),
        (unit("if (x > 0) return\n".repeat(200)), "jumps and calls nest"),
        (unit("f(y) = f(y)\nx = f(x)".into()), "jumps and calls nest"),
        (calls(50, 1), "calls nest"),
        (calls(30, 2), "with its calls inlined"),
    ];
    let check = move || {
        for (text, expected) in cases {
            let errors = read(&text, None, &Options::default()).unwrap_err();
            assert!(errors[0].message.contains(expected), "{errors:?}");
        }
    };
    std::thread::Builder::new().stack_size(64 << 20).spawn(check).unwrap().join().unwrap();
}
