//! The project's own kernels: C files with one function each, whose header gives its arguments.
//!
//! ```c
//! // sizes: n=1000           multiplied by --scale
//! // fixed: taps=64 a=0.5    the other scalars
//! // ranges: x=0..4          of an array's random values
//! void fir(int n, int taps, float a, const float x[restrict n + taps], float y[restrict n]) {
//! ```

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use itertools::Itertools;

use crate::arrays;
use crate::options::Options;
use crate::program::{Benchmark, KERNEL_C, KERNEL_IR, OPENBLAS_C, Program, SUPPORT_C, read};
use crate::sizes::Sizes;

const MAIN: &str = include_str!("../../../bench/main.c");

/// The files of the folder as the group `own`, and then each folder within it as a group.
pub fn load(options: &Options) -> Result<Vec<Benchmark>> {
    let folders = entries(&options.kernels)?.into_iter().filter(|path| path.is_dir());
    let groups = folders.map(|folder| (stem(&folder), folder));
    let mut benchmarks = Vec::new();
    for (group, folder) in [("own".into(), options.kernels.clone())].into_iter().chain(groups) {
        for path in
            entries(&folder)?.iter().filter(|path| path.extension().is_some_and(|ext| ext == "c"))
        {
            let timed = program(path, &options.sizes)
                .with_context(|| format!("in '{}'", path.display()))?;
            benchmarks.push(Benchmark {
                name: format!("{group}/{}", stem(path)),
                timed,
                checked: None,
            });
        }
    }
    Ok(benchmarks)
}

fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries =
        fs::read_dir(folder).with_context(|| format!("cannot read '{}'", folder.display()))?;
    Ok(entries.flatten().map(|entry| entry.path()).sorted().collect())
}

fn stem(path: &Path) -> String {
    path.file_stem().unwrap_or_default().to_string_lossy().into()
}

fn program(path: &Path, sizes: &Sizes) -> Result<Program> {
    let (text, name) = (read(path)?, stem(path));
    let kernel = Kernel::parse(&text, &name)?;
    let mut files = vec![
        (KERNEL_C, text.clone()),
        (SUPPORT_C, MAIN.into()),
        ("call.h", kernel.call_header(sizes)?),
    ];
    let twin = path.with_extension("ir");
    if twin.exists() {
        files.push((KERNEL_IR, read(&twin)?));
    }
    if let Some(call) = kernel.header("openblas") {
        files.push((
            OPENBLAS_C,
            format!("#include <cblas.h>\n{} {{ {call}; }}\n", kernel.signature()),
        ));
    }
    Ok(Program {
        files: files.into_iter().map(|(name, text)| (name.into(), text)).collect(),
        flags: Vec::new(),
        read_arrays: Box::new(|stdout, _| arrays::from_doubles(stdout)),
    })
}

struct Kernel<'a> {
    text: &'a str,
    name: &'a str,
    parameter_list: &'a str,
}

struct Parameter<'a> {
    is_const: bool,
    ty: &'a str,
    name: &'a str,
    /// Empty for a scalar.
    dimensions: String,
}

impl<'a> Kernel<'a> {
    fn parse(text: &'a str, name: &'a str) -> Result<Self> {
        let parameter_list = text
            .split_once(&format!("void {name}("))
            .and_then(|(_, rest)| rest.split_once('{')?.0.trim_end().strip_suffix(')'))
            .with_context(|| format!("expected a function 'void {name}(...)'"))?;
        Ok(Self { text, name, parameter_list })
    }

    fn signature(&self) -> String {
        format!("void {}({})", self.name, self.parameter_list)
    }

    fn header(&self, key: &str) -> Option<&'a str> {
        self.text
            .lines()
            .find_map(|line| line.strip_prefix("// ")?.strip_prefix(key)?.strip_prefix(':'))
    }

    fn setting(&self, key: &str, name: &str) -> Option<&'a str> {
        self.header(key)?
            .split_whitespace()
            .find_map(|item| item.strip_prefix(name)?.strip_prefix('='))
    }

    /// The macros that `bench/main.c` expands.
    fn call_header(&self, sizes: &Sizes) -> Result<String> {
        let parameters: Vec<_> =
            self.parameter_list.split(',').map(Parameter::parse).try_collect()?;
        let grows = |dimension: &&str| {
            dimension
                .split(|own: char| !own.is_alphanumeric() && own != '_')
                .any(|name| self.setting("sizes", name).is_some())
        };
        let rank =
            parameters.iter().map(|own| own.dimensions.split('[').filter(grows).count()).max();
        let resized = |size| sizes.of(size, rank.unwrap_or(1));
        let arguments: Vec<_> =
            parameters.iter().map(|parameter| self.argument(parameter, &resized)).try_collect()?;
        let results = parameters
            .iter()
            .filter(|parameter| !parameter.is_const && !parameter.dimensions.is_empty())
            .map(|Parameter { ty, name, .. }| format!("RESULT({ty}, {name})"));
        Ok(format!(
            "{};\n#define ARGUMENTS {}\n#define CALL {}({})\n#define RESULTS {}\n",
            self.signature(),
            arguments.join(" "),
            self.name,
            parameters.iter().map(|parameter| parameter.name).join(", "),
            results.format(" ")
        ))
    }

    fn argument(&self, parameter: &Parameter, resized: &dyn Fn(f64) -> u64) -> Result<String> {
        let Parameter { ty, name, dimensions, .. } = parameter;
        if !dimensions.is_empty() {
            let usual = if matches!(*ty, "float" | "double") { "-1..1" } else { "0..256" };
            let range = self.setting("ranges", name).unwrap_or(usual);
            let (least, bound) =
                range.split_once("..").with_context(|| format!("'{range}' is not a range"))?;
            return Ok(format!("ARRAY({ty}, {name}, {dimensions}, ({least}), ({bound}))"));
        }
        let value = match (self.setting("sizes", name), self.setting("fixed", name)) {
            (Some(size), _) => resized(size.parse()?).to_string(),
            (_, value) => value
                .with_context(|| format!("no value for '{name}' in 'sizes:' or 'fixed:'"))?
                .into(),
        };
        Ok(format!("SCALAR({ty}, {name}, {value})"))
    }
}

impl<'a> Parameter<'a> {
    fn parse(text: &'a str) -> Result<Self> {
        let (declared, dimensions) = text.split_at(text.find('[').unwrap_or(text.len()));
        let (ty, name) = declared
            .trim()
            .rsplit_once(' ')
            .with_context(|| format!("'{text}' is not a parameter"))?;
        Ok(Self {
            is_const: ty.starts_with("const "),
            ty: ty.trim_start_matches("const "),
            name,
            dimensions: dimensions.replace("[restrict ", "[").split_whitespace().join(" "),
        })
    }
}
