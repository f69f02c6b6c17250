//! Builds many functions into one MPI program, and compares it with the interpreter on several numbers of ranks.

use std::cell::Cell;
use std::path::Path;
use std::process::Command;

use itertools::Itertools;
use lxopt_interp::{Argument, Arguments, Inputs, Interpreter};
use lxopt_ir::{Function, Module, Scalar, attr};
use lxopt_pass::{Pipeline, Settings};
use lxopt_spmd::Skeleton;

const RANK_COUNTS: [i64; 6] = [1, 2, 3, 4, 5, 8];
/// Messages go in pieces of this many bytes, as those above 2^31 do.
const CHUNK: &str = "-DLXOPT_MPI_CHUNK=200";

/// Far more statements than any case runs.
const MOST_STEPS: u64 = 5_000_000;

#[derive(Default)]
pub struct Batch {
    /// Whether a function may be beyond the limits of the pass.
    pub allows_one_rank: bool,
    module: Module,
    cases: Vec<u8>,
    /// The sizes of each case.
    labels: Vec<String>,
    originals: Vec<Function>,
}

impl Batch {
    /// Adds `function` after `passes`, with a case near each of `sizes`.
    pub fn add(&mut self, function: &Function, passes: &str, sizes: &[i64]) {
        let mut function = function.clone();
        function.name = format!("{}_{}", function.name, self.originals.len());
        let mut module = Module { externs: Vec::new(), functions: vec![function.clone()] };
        let pipeline = Pipeline::parse(&lxopt::registry(), passes).unwrap();
        if let Err(error) = pipeline.run(&mut module, &Settings::default(), &mut ()) {
            panic!("{error}\n{function}");
        }
        let is_shared = module.functions[0].body.iter().any(|stmt| stmt.attrs.has(attr::SCATTER));
        assert!(is_shared || self.allows_one_rank, "rank 0 runs all of:\n{function}");
        let skeleton = Skeleton::of(&module.functions[0]);
        for (&size, seed) in sizes.iter().zip(0..) {
            let inputs = Inputs { size, spread: size / 3, seed, ..Inputs::default() };
            self.add_case(&function, &skeleton, Arguments::generate(&function, &inputs).unwrap());
        }
        self.module.functions.extend(module.functions);
        self.originals.push(function);
    }

    fn add_case(&mut self, function: &Function, skeleton: &Skeleton, mut before: Arguments) {
        let mut after = before.clone();
        Interpreter::default().run(function, &mut after).unwrap();
        self.numbers([self.originals.len() as i64, before.0.len() as i64]);
        for pair in before.0.values_mut().zip(after.0.values_mut()) {
            match pair {
                (Argument::Array(before), Argument::Array(after)) => {
                    let (scalar, extents) = (before.scalar(), before.extents());
                    let (bytes, cells) = (scalar.bytes(), extents.iter().product());
                    self.numbers([
                        bytes as i64,
                        scalar.is_float().into(),
                        extents.len() as i64,
                        cells,
                    ]);
                    for value in before.values().into_iter().chain(after.values()) {
                        self.cases.extend(&value.bits.to_le_bytes()[..bytes]);
                    }
                }
                (Argument::Scalar(value), _) => self.numbers([0, value.bits as i64]),
                _ => unreachable!("both have one signature"),
            }
        }
        let size = |name: &str| match &before.0[name] {
            Argument::Scalar(value) => value.bits as i64,
            Argument::Array(_) => unreachable!("sizes are scalars"),
        };
        let places =
            RANK_COUNTS.into_iter().flat_map(|ranks| (0..ranks).map(move |rank| (rank, ranks)));
        let traces = places.map(|place| {
            let trace = skeleton.trace(place, &size, &Cell::new(MOST_STEPS));
            (
                place,
                trace.unwrap_or_else(|_| {
                    panic!("{place:?} does not end with {}:\n{function}", before.sizes())
                }),
            )
        });
        let traces = traces.collect_vec();
        let is_exact = traces.iter().all(|own| !own.1.is_estimate);
        self.numbers([if is_exact { traces.len() as i64 } else { 0 }]);
        for ((rank, ranks), trace) in traces.into_iter().filter(|_| is_exact) {
            self.numbers([ranks, rank, trace.traffic().sent as i64]);
        }
        self.labels.push(before.sizes());
    }

    fn numbers(&mut self, numbers: impl IntoIterator<Item = i64>) {
        self.cases.extend(numbers.into_iter().flat_map(i64::to_le_bytes));
    }

    /// Panics unless every case gives the interpreter's bits and sends the predicted bytes.
    pub fn run(self, name: &str) {
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("spmd-{name}"));
        std::fs::create_dir_all(&folder).unwrap();
        let source = lxopt_emit_c::source(&self.module, lxopt_emit_c::Contraction::Off);
        let write = |file: &str, bytes: &[u8]| std::fs::write(folder.join(file), bytes).unwrap();
        write("kernels.c", (source.clone() + &self.table(&source)).as_bytes());
        write("harness.c", include_bytes!("harness.c"));
        write("originals.ir", self.originals.iter().join("\n").as_bytes());
        write("cases", &self.cases);
        let run = |program: &str, arguments: &[&str]| {
            let mut command = Command::new(program);
            command
                .args(arguments)
                .current_dir(&folder)
                .env("OMP_NUM_THREADS", "2")
                .env("OMP_WAIT_POLICY", "passive");
            let output =
                command.output().unwrap_or_else(|error| panic!("cannot run {program}: {error}"));
            let text =
                String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
            let shown = text.lines().take(30).map(|line| self.with_sizes(line)).join("\n");
            assert!(output.status.success(), "{program} failed in {}:\n{shown}", folder.display());
            text
        };
        run("mpicc", &["-fopenmp", "-Wno-psabi", CHUNK, "harness.c", "-o", "harness", "-lm"]);
        for ranks in RANK_COUNTS.map(|ranks| ranks.to_string()) {
            let launcher =
                include_str!("../../../../test/spmd/Inputs/mpirun-flags").split_whitespace();
            let printed =
                run("mpirun", &launcher.chain(["-np", &ranks, "./harness", "cases"]).collect_vec());
            assert!(printed.contains(&format!("{} cases", self.labels.len())), "{printed}");
        }
    }

    fn with_sizes(&self, line: &str) -> String {
        let number =
            line.split(", ").find_map(|part| part.strip_prefix("case ")?.parse::<usize>().ok());
        number.map_or(line.into(), |number| format!("{line} ({})", self.labels[number]))
    }

    /// For each function, callers that take its arguments as words.
    fn table(&self, source: &str) -> String {
        let (mut callers, mut rows) = (String::new(), Vec::new());
        for function in &self.module.functions {
            let (name, arguments) = (&function.name, arguments(function));
            callers += &format!("static void call_{name}(Word *w) {{ {name}({arguments}); }}\n");
            if !source.contains(&format!(" {name}_local(")) {
                rows.push(format!("{{\"{name}\", call_{name}, 0, 0}}"));
                continue;
            }
            for entry in ["local", "extents"] {
                callers += &format!(
                    "static void call_{name}_{entry}(MPI_Comm c, Word *w) {{ {name}_{entry}(c, {arguments}); }}\n"
                );
            }
            rows.push(format!(
                "{{\"{name}\", call_{name}, call_{name}_local, call_{name}_extents}}"
            ));
        }
        format!("{callers}static const Kernel kernels[] = {{{}}};\n", rows.join(",\n"))
    }
}

fn arguments(function: &Function) -> String {
    let argument = |(n, param): (usize, &lxopt_ir::Param)| match function.vars[param.var].ty.scalar
    {
        _ if param.shape.is_some() => format!("w[{n}].pointer"),
        Scalar::F64 => format!("*(double *)&w[{n}]"),
        Scalar::F32 => format!("*(float *)&w[{n}]"),
        _ => format!("w[{n}].word"),
    };
    function.params.iter().enumerate().map(argument).join(", ")
}
