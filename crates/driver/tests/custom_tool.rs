//! A user's own tool, with passes that speak and misbehave on purpose.

use std::fs;
use std::path::Path;
use std::process::{Command, ExitCode};

use lxopt::ir::Diagnostic;
use lxopt::pass::{OptionKind, OptionSpec, Outcome, PassInfo};

const BE_THE_TOOL: &str = "LXOPT_TEST_BE_THE_TOOL";
const PROGRAM: &str = "func @f(x: f64[]) {\n  x[] = 1.0;\n}\n";

const SAY: PassInfo = PassInfo {
    name: "say",
    summary: "Report a word",
    description: "",
    options: &[OptionSpec {
        name: "word",
        kind: OptionKind::Text,
        default: "plain",
        help: "The word",
    }],
    run: |_, options, context| {
        context.report(options.text("word").unwrap());
        Ok(Outcome::Unchanged)
    },
};
const SHOW: PassInfo = PassInfo {
    name: "show",
    run: |_, _, context| {
        context.report(format!("{:?} {:?}", context.settings.fp, context.settings.params));
        Ok(Outcome::Unchanged)
    },
    ..SAY
};
const MUSE: PassInfo = PassInfo {
    name: "muse",
    run: |function, _, context| {
        let remark = Diagnostic::remark(function.span, "a \"thought\"");
        context.emit(remark.with_note(function.body[0].span, "its cause"));
        Ok(Outcome::Changed)
    },
    ..SAY
};
const REFUSE: PassInfo = PassInfo {
    name: "refuse",
    run: |function, _, _| Err(Diagnostic::error(function.span, "no")),
    ..SAY
};
const PANIC: PassInfo = PassInfo { name: "panic", run: |_, _, _| panic!("on purpose"), ..SAY };
const SPOIL: PassInfo = PassInfo {
    name: "spoil",
    run: |function, _, _| {
        function.params.clear();
        Ok(Outcome::Changed)
    },
    ..SAY
};

const EMPTY: PassInfo = PassInfo {
    name: "empty",
    run: |function, _, _| {
        (function.params, function.body) = Default::default();
        Ok(Outcome::Changed)
    },
    ..SAY
};

fn main() -> ExitCode {
    if std::env::var_os(BE_THE_TOOL).is_some() {
        let passes = [SAY, SHOW, MUSE, REFUSE, PANIC, SPOIL, EMPTY];
        let registry =
            passes.into_iter().fold(lxopt::registry(), |registry, pass| registry.with(pass));
        return lxopt::main(registry.with_pipeline("O3", "say{word=O3}"));
    }
    let folder = tempfile::tempdir().unwrap();
    let tool = Tool(folder.path());
    fs::write(tool.0.join("f.ir"), PROGRAM).unwrap();
    passes_run_in_the_order_given(&tool);
    wrong_usage_is_located(&tool);
    remarks_are_shown_on_request(&tool);
    notes_and_remarks_are_verified(&tool);
    passes_can_be_watched(&tool);
    failed_passes_leave_the_output_and_a_reproducer(&tool);
    a_reproducer_in_c_keeps_its_flags(&tool);
    ExitCode::SUCCESS
}

/// Runs this program as the tool, in a folder.
struct Tool<'a>(&'a Path);

impl Tool<'_> {
    /// Standard error, given the expected exit status.
    #[track_caller]
    fn run(&self, arguments: &str, status: i32) -> String {
        let output = Command::new(std::env::current_exe().unwrap())
            .args(shlex::split(arguments).unwrap())
            .current_dir(self.0)
            .env(BE_THE_TOOL, "1")
            .env("TMPDIR", self.0)
            .env_remove("RUST_BACKTRACE")
            .env_remove("LXOPT_LOG")
            .output()
            .unwrap();
        let said = String::from_utf8(output.stderr).unwrap();
        assert_eq!(output.status.code(), Some(status), "{arguments}: {said}");
        said
    }
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "no {part:?} in {text:?}");
}

fn passes_run_in_the_order_given(tool: &Tool) {
    let said = tool
        .run("--say=word=a -O3 --say f.ir --pass-pipeline 'say{word=b},O3' -say=word=c -O0 -O3", 0);
    assert_eq!(said, "a\nO3\nplain\nb\nO3\nc\nO3\n");
    let said = tool.run("--show --fp=contract --param N=3,alpha=0.5 --param M=-2 f.ir", 0);
    assert_eq!(said, "Contract {\"N\": 3, \"M\": -2}\n");
}

fn wrong_usage_is_located(tool: &Tool) {
    assert_has(&tool.run("--refuze f.ir", 2), "did you mean '--refuse'?");
    assert_has(&tool.run("--say=wrod=a f.ir", 2), "--say:1:1: unknown option 'wrod'");
    assert_has(
        &tool.run("--pass-pipeline=say,sya f.ir", 2),
        "did you mean 'say'?\nsay,sya\n    ^\n",
    );
}

fn remarks_are_shown_on_request(tool: &Tool) {
    assert_eq!(tool.run("--muse f.ir", 0), "");
    let said = tool.run("--muse --remarks f.ir", 0);
    assert_has(
        &said,
        "f.ir:1:6: remark: a \"thought\"\nfunc @f(x: f64[]) {\n     ^~\nf.ir:2:3: note: its cause\n",
    );
    let remark: serde_json::Value =
        serde_json::from_str(&tool.run("--muse --remarks=json f.ir", 0)).unwrap();
    assert_eq!(remark["message"], "a \"thought\"");
    assert_eq!(remark["notes"][0]["line"], 2);
}

fn notes_and_remarks_are_verified(tool: &Tool) {
    let verify = |comments: &str, status| {
        fs::write(tool.0.join("v.ir"), format!("{comments}\n{PROGRAM}")).unwrap();
        tool.run("--muse --verify-diagnostics v.ir", status)
    };
    verify("// expected-remark @below {{thought}}\n// expected-note @+2 {{cause}}", 0);
    assert_has(&verify("// expected-remark @below {{thought}}", 1), "unexpected note: its cause");
    assert_has(&verify("// expected-warning @below {{thought}}", 1), "was not produced");
    assert_has(&tool.run("--muse --remarks --verify-diagnostics f.ir", 1), "unexpected remark");
}

fn passes_can_be_watched(tool: &Tool) {
    let said = tool.run("--muse --print-ir-after-all f.ir", 0);
    assert_has(&said, &format!("IR Dump After muse //----- //\n{PROGRAM}"));
    let said = tool.run("--muse --timing f.ir", 0);
    let names: Vec<_> =
        said.lines().filter_map(|line| Some(line.split_once('%')?.1.trim())).collect();
    assert_eq!(names, ["total", "read", "muse", "verify", "write"]);
}

fn failed_passes_leave_the_output_and_a_reproducer(tool: &Tool) {
    fs::write(tool.0.join("out"), "old").unwrap();
    assert_has(&tool.run("--refuse f.ir -o out", 1), "f.ir:1:6: error: no\n");
    for (pass, message) in [("panic", "on purpose"), ("spoil", "pass 'spoil' made '@f' invalid")] {
        let message = format!("lxopt: internal error: {message}");
        let said = tool.run(&format!("--say='word=$a' --{pass} --param x=1.0 f.ir -o out"), 1);
        assert_has(&said, &message);
        let (_, again) = said.split_once("to reproduce it: lxopt").unwrap();
        assert_has(&tool.run(again, 1), &format!("$a\n{message}"));
    }
    assert_eq!(fs::read_to_string(tool.0.join("out")).unwrap(), "old");
}

/// The file compiles only with each of its flags, and without `--skip` another function would fail first.
fn a_reproducer_in_c_keeps_its_flags(tool: &Tool) {
    let source = "#include \"beside.h\"\n#include <far.h>\n\
        _Static_assert(__STDC_VERSION__ == 201112 && LISTED && (char)-1 > 0, \"\");\n\
        void skipped(double *a) { for (int i = 0; i < 2; i++) a[i] = 0; }\n\
        void f(double *a) { for (int i = 0; i < N; i++) a[i] = BESIDE + FAR; }\n";
    let database = r#"[{"directory": ".", "file": "my src/f.c", "command": "cc -DLISTED=1"}]"#;
    let files = [
        ("my src/f.c", source),
        ("my src/beside.h", "#define BESIDE 1"),
        ("include/far.h", "#define FAR 2"),
        ("compile_commands.json", database),
    ];
    for (name, text) in files {
        fs::create_dir_all(tool.0.join(name).parent().unwrap()).unwrap();
        fs::write(tool.0.join(name), text).unwrap();
    }
    let flags = "-Iinclude '-DN=(1 + 2)' -std=c11 --cflag=-funsigned-char -p . --skip=skipped";
    let said = tool.run(&format!("--empty {flags} 'my src/f.c'"), 1);
    let message = "a pass changed the arguments of 'f'";
    assert_has(&said, message);
    let (_, again) = said.split_once("to reproduce it: lxopt").unwrap();
    assert!(again.trim_end().ends_with(".c"), "{again}");
    assert_has(&tool.run(again, 1), message);
}
