//! Everything that goes through MLIR must leave the bits that the interpreter leaves.

use itertools::Itertools;
use lxopt::pass::{Pipeline, Settings};
use lxopt_interp::{Argument, Arguments, Inputs, Interpreter, Tolerance};
use lxopt_ir::{Function, MathFn, Module};
use lxopt_mlir::melior::pass::PassManager;
use lxopt_mlir::melior::{Context, ExecutionEngine, dialect::DialectRegistry, utility};
use lxopt_mlir::{Dialect, Jit};
use lxopt_testkit::{Features, parse_function, random_function, sample_inputs, seeds};

/// The lowering that the manual gives.
const PIPELINE: &str = "builtin.module(lower-affine,convert-vector-to-scf,expand-strided-metadata,\
    lower-affine,convert-scf-to-cf,convert-vector-to-llvm,convert-to-llvm,reconcile-unrealized-casts)";

fn module_of(function: &Function) -> Module {
    Module { externs: Vec::new(), functions: vec![function.clone()] }
}

fn assert_agrees(function: &Function, inputs: &[Inputs], way: &str, run: impl Fn(&mut Arguments)) {
    for inputs in inputs {
        let mut expected = Arguments::generate(function, inputs).unwrap();
        let mut found = expected.clone();
        Interpreter::default()
            .run(function, &mut expected)
            .unwrap_or_else(|fault| panic!("{fault}\n{function}"));
        run(&mut found);
        if let Some(difference) = found.difference(&expected, Tolerance::Exact) {
            panic!("through {way}, with {}, {difference}\n{function}", found.sizes());
        }
    }
}

fn assert_jit_agrees(function: &Function, inputs: &[Inputs]) {
    // SAFETY: there are no externs, and the interpreter has run the same call without a fault.
    let jit = unsafe { Jit::compile(&module_of(function), |_| None) }.unwrap();
    assert_agrees(function, inputs, "the JIT", |arguments| {
        unsafe { jit.call(&function.name, &arguments.words()) }.unwrap();
    });
}

/// Runs MLIR over dense memrefs as a user would.
fn assert_text_agrees(function: &Function, inputs: &[Inputs], text: &str) {
    let (context, registry) = (Context::new_with_threading(false), DialectRegistry::new());
    utility::register_all_dialects(&registry);
    context.append_dialect_registry(&registry);
    utility::register_all_llvm_translations(&context);
    utility::register_all_passes();
    let mut module = lxopt_mlir::melior::ir::Module::parse(&context, text).expect(text);
    let manager = PassManager::new(&context);
    utility::parse_pass_pipeline(manager.as_operation_pass_manager(), PIPELINE).unwrap();
    manager.run(&mut module).expect(text);
    let engine = ExecutionEngine::new(&module, 0, &[], false, true);
    let wrapper = engine.lookup(&format!("_mlir_{}", function.name));
    assert!(!wrapper.is_null());
    assert_agrees(function, inputs, text, |arguments| {
        let words = arguments.0.values_mut().flat_map(descriptor).collect_vec();
        let pointers = words.iter().map(std::ptr::from_ref).collect_vec();
        // SAFETY: the words are the fields of the function's arguments.
        unsafe {
            std::mem::transmute::<*mut (), unsafe extern "C" fn(*const *const i64)>(wrapper)(
                pointers.as_ptr(),
            )
        };
    });
}

/// The words that MLIR passes for an argument.
fn descriptor(argument: &mut Argument) -> Vec<i64> {
    match argument {
        Argument::Scalar(value) => vec![value.bits as i64],
        Argument::Array(array) => {
            let (address, extents) = (array.pointer().expose_provenance() as i64, array.extents());
            let strides =
                (1..=extents.len()).map(|next| extents[next..].iter().product()).collect();
            [vec![address, address, 0], extents, strides].concat()
        }
    }
}

/// The JIT, both dialects, and each of those read back and written anew in the other.
fn assert_all_agree(function: &Function, inputs: &[Inputs]) {
    assert_jit_agrees(function, inputs);
    for (dialect, other) in [(Dialect::Affine, Dialect::Scf), (Dialect::Scf, Dialect::Affine)] {
        let text = lxopt_mlir::to_text(&module_of(function), dialect).unwrap();
        assert_text_agrees(function, inputs, &text);
        let text =
            if dialect == Dialect::Affine { text.replace("{llvm.noalias}", "") } else { text };
        let (nests, _) = lxopt_mlir::read(&text, &|_| true).unwrap();
        assert!(!nests.functions.is_empty(), "no nest was found in\n{text}");
        let rewritten = lxopt_mlir::rewrite(&text, &|_| true, &nests, Some(other)).expect(&text);
        assert_text_agrees(function, inputs, &rewritten);
    }
}

#[test]
fn random_programs() {
    for seed in seeds(3) {
        assert_all_agree(&random_function(seed, Features::ALL), &sample_inputs().collect_vec());
    }
}

fn optimized(mut module: Module) -> Module {
    let pipeline = Pipeline::parse(&lxopt::registry(), "O3").unwrap();
    pipeline.run(&mut module, &Settings::default(), &mut ()).unwrap();
    module
}

/// The passes bring in what the generator does not: vectors, masks, buffers and threads.
#[test]
fn optimized_programs() {
    // Compiling threads loads the OpenMP library, which the other engines need too.
    let threaded =
        parse_function("func @f(A: f64[8]) { #[parallel] for i in 0..8 { A[i] = 1.0; } }");
    assert_jit_agrees(&threaded, &[Inputs::default()]);
    let inputs = sample_inputs().chain([Inputs { size: 33, ..Inputs::default() }]).collect_vec();
    for seed in seeds(3) {
        let plain = module_of(&random_function(seed, Features { max_depth: 3, ..Features::ALL }));
        let fast = optimized(plain.clone());
        assert_jit_agrees(&fast.functions[0], &inputs);
        assert_text_agrees(
            &fast.functions[0],
            &inputs,
            &lxopt_mlir::to_text(&fast, Dialect::Affine).unwrap(),
        );

        let text =
            lxopt_mlir::to_text(&plain, Dialect::Affine).unwrap().replace("{llvm.noalias}", "");
        let nests = optimized(lxopt_mlir::read(&text, &|_| true).unwrap().0);
        assert_text_agrees(
            &plain.functions[0],
            &inputs,
            &lxopt_mlir::rewrite(&text, &|_| true, &nests, None).expect(&text),
        );
    }
}

/// A function that evaluates each expression, in `a` and `b`, on every pair of `values`.
fn table(scalar: &str, lanes: usize, values: &[String], exprs: &[String]) -> Function {
    let (ty, slice) = if lanes == 1 {
        (scalar.into(), String::new())
    } else {
        (format!("{scalar}x{lanes}"), format!(" : {lanes}"))
    };
    let fill = values.iter().enumerate().map(|(n, value)| format!("V[{n}] = {value};")).join("\n");
    let rows =
        exprs.iter().enumerate().map(|(n, expr)| format!("R[{n}, i, j{slice}] = {ty}({expr});"));
    let rows = rows
        .map(|row| row.replace("#(", &format!("{ty}(")).replace('$', &ty[scalar.len()..]))
        .join("\n");
    // A size that is not constant keeps LLVM from folding the table.
    parse_function(&format!(
        "func @table(N: index, V: {scalar}[N], R: {scalar}[{count}, N, N]) {{
           assume N == {size};
           {fill}
           for i in 0..N {{ for j in 0..N step {lanes} {{
             var a: {ty} = {ty}(V[i]);
             var b: {ty} = V[j{slice}];
             {rows}
           }} }}
         }}",
        count = exprs.len(),
        size = values.len(),
    ))
}

const COMPARISONS: [&str; 6] = ["a < b", "a <= b", "a > b", "a >= b", "a == b", "a != b"];

#[test]
fn integer_operators() {
    for (scalar, lanes, least, most) in [
        ("i8", 4, -128, 127),
        ("u16", 4, 32768, 65535),
        ("i32", 1, i32::MIN.into(), i32::MAX.into()),
        ("u64", 1, 1 << 63, u64::MAX.into()),
        ("index", 2, -(1 << 31), 1_i128 << 31),
    ] {
        let small =
            if scalar.starts_with('u') { [0, 1, 2, 3, 7, 100] } else { [-7, -2, -1, 0, 1, 3] };
        let values =
            small.into_iter().chain([least, most]).map(|value| value.to_string()).collect_vec();
        let divisions = ["floordiv", "ceildiv", "mod", "/", "%"];
        let divisions = &divisions[..if scalar == "index" { 3 } else { 5 }];
        let divisors = ["(b == #(0) ? #(5) : b)", "#(4)", "#(3)"];
        let quotients =
            divisions.iter().cartesian_product(divisors).map(|(op, by)| format!("a {op} {by}"));
        let others = [
            "a + b",
            "a - b",
            "a * b",
            "-a",
            "~a",
            "a & b",
            "a | b",
            "a ^ b",
            "a << (b & #(7))",
            "a >> (b & #(7))",
            "min(a, b)",
            "max(a, b)",
            "abs(a)",
            "i8$(a)",
            "u8$(a)",
            "bool$(a)",
            "f32$(a) / f32$(4.0)",
            "f64$(a) / f64$(3.0)",
            "a < b && b != #(1) || !(a != #(3))",
        ];
        let exprs = quotients.chain(others.into_iter().chain(COMPARISONS).map(String::from));
        assert_all_agree(
            &table(scalar, lanes, &values, &exprs.collect_vec()),
            &[Inputs::default()],
        );
    }
}

#[test]
fn floating_point_operators_and_functions() {
    let values = ["0.0", "-0.0", "0.3", "-2.5", "2.0", "1e-30", "inf()", "nan()"].map(String::from);
    let functions = "abs sqrt fma fmin fmax copysign floor ceil trunc round rint fmod exp exp2 expm1 log \
        log2 log10 log1p pow cbrt hypot erf erfc sin cos tan asin acos atan atan2 sinh cosh tanh asinh acosh atanh";
    let call = |name| {
        // The sign of a NaN is open, and so is which of two zeros `fmin` and `fmax` give.
        let arguments =
            ["a", if name == "copysign" { "(b == b ? b : #(1.0))" } else { "b" }, "#(0.1)"];
        let plus = if matches!(name, "fmin" | "fmax") { " + #(0.0)" } else { "" };
        format!(
            "{name}({}){plus}",
            arguments[..MathFn::from_name(name).unwrap().arity()].join(", ")
        )
    };
    let others = [
        "a + b",
        "a - b",
        "a * b + a",
        "a / b",
        "-a",
        "min(a, b)",
        "max(a, b)",
        "f32$(a)",
        "bool$(a)",
        "pow(a, #(0.5))",
    ];
    let exprs = functions
        .split(' ')
        .map(call)
        .chain(others.into_iter().chain(COMPARISONS).map(String::from));
    let exprs = exprs.collect_vec();
    for (scalar, lanes) in [("f32", 2), ("f64", 1)] {
        assert_all_agree(&table(scalar, lanes, &values, &exprs), &[Inputs::default()]);
    }
}
