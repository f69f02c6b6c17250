//! Pipelines and targets as text, and what the manager does between passes.

use lxopt_ir::Function;
use lxopt_pass::{
    Analysis, Context, OptionKind, OptionSpec, Outcome, PassInfo, Pipeline, Registry, Settings,
    Target,
};

const KEEP: PassInfo = PassInfo {
    name: "keep",
    summary: "",
    description: "",
    options: &[
        OptionSpec { name: "sizes", kind: OptionKind::Ints(1, 64), default: "", help: "" },
        OptionSpec { name: "loop", kind: OptionKind::Text, default: "", help: "" },
    ],
    run: |function, _, context| {
        context.analysis::<Announced>(function);
        Ok(Outcome::Unchanged)
    },
};
const CHANGE: PassInfo = PassInfo { name: "change", run: |_, _, _| Ok(Outcome::Changed), ..KEEP };

/// Gives a remark each time that it is computed.
struct Announced;

impl Analysis for Announced {
    fn compute(function: &Function, context: &Context) -> Self {
        context.remark(function.span, &function.name);
        Self
    }
}

fn registry() -> Registry {
    Registry::default()
        .with(KEEP)
        .with(CHANGE)
        .with_pipeline("both", "keep,change")
        .with_pipeline("loop", "loop")
}

#[test]
fn wrappers_and_names_expand_to_a_flat_list() {
    for (text, flat) in [
        ("", ""),
        ("builtin.module()", ""),
        ("keep{loop=a\x0bb\u{a0}c\x0csizes=4}", "keep{loop=a\x0bb\u{a0}c sizes=4}"),
        (" keep { sizes=4,8 } ,\n both", "keep{sizes=4,8},keep,change"),
        ("builtin.module(func.func(keep{},change), any(keep)),change", "keep,change,keep,change"),
    ] {
        assert_eq!(Pipeline::parse(&registry(), text).unwrap().to_string(), flat);
    }
}

#[test]
fn faults_are_located() {
    for (text, offset, part) in [
        ("keep,chnage", 5, "did you mean 'change'?"),
        ("keep{size=1}", 5, "did you mean 'sizes'?"),
        ("keep{sizes=1 sizes=65}", 13, "from 1 to 64"),
        ("keep{sizes=1", 4, "never closed"),
        ("any(keep", 3, "never closed"),
        ("keep)", 4, "expected ','"),
        ("keep change", 5, "expected ','"),
        ("keep,", 5, "expected the name"),
        (",keep", 0, "expected the name"),
        ("keep(change)", 0, "take '('"),
        ("loop", 0, "in the pipeline 'loop'"),
    ] {
        let error = Pipeline::parse(&registry(), text).unwrap_err();
        assert!(error.offset == offset && error.message.contains(part), "{text}: {error:?}");
    }
}

#[test]
fn any_text_is_refused_at_a_character_or_prints_as_an_equal_pipeline() {
    let tokens = [
        "keep", "both", "any", "(", ")", "{", "}", ",", ",", " ", "sizes=", "4", "é", "\n", "\x0c",
        "\u{a0}",
    ];
    let mut random = fastrand::Rng::with_seed(1);
    let cases = std::env::var("LXOPT_CASES").map_or(5000, |cases| cases.parse().unwrap());
    for _ in 0..cases {
        let text: String = (0..random.usize(..8)).map(|_| random.choice(tokens).unwrap()).collect();
        match Pipeline::parse(&registry(), &text).map(|pipeline| pipeline.to_string()) {
            Ok(flat) => assert_eq!(Pipeline::parse(&registry(), &flat).unwrap().to_string(), flat),
            Err(error) => assert!(text.is_char_boundary(error.offset), "{text}"),
        }
    }
}

#[test]
fn an_analysis_lasts_until_its_function_changes() {
    let mut module = lxopt_ir::parse("func @f() {} func @g() {}").unwrap();
    let mut remarks = Vec::new();
    let pipeline = Pipeline::parse(&registry(), "keep,keep,change,keep").unwrap();
    pipeline.run(&mut module, &Settings::default(), &mut remarks).unwrap();
    assert!(remarks.iter().map(|remark| &remark.message).eq(["f", "g", "f", "g"]));
}

#[test]
fn a_printed_target_reads_back() {
    for text in ["host", "sse2", "neon,l1=48k", "avx512,l2=1280K,l3=1000001,threads=3"] {
        let target: Target = text.parse().unwrap();
        assert_eq!(target.to_string().parse(), Ok(target));
    }
}
