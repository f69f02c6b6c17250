//! A PolyBench/C 4.2 tree that the user supplies. Its kernels are built unmodified.

use std::path::Path;

use anyhow::Result;
use itertools::Itertools;

use crate::arrays::{self, Element};
use crate::options::Options;
use crate::program::{Benchmark, KERNEL_C, Program, SUPPORT_C, read};

/// Every kernel of the tree's own list.
pub fn load(tree: &Path, options: &Options) -> Result<Vec<Benchmark>> {
    let list = read(&tree.join("utilities/benchmark_list"))?;
    let benchmark = |line: &str| {
        let path = tree.join(line);
        let name = path.file_stem().unwrap_or_default().to_string_lossy();
        let program = |size| program(tree, &path, &name, size);
        let (mut checked, mut timed) = (program(&options.check_size)?, program(&options.size)?);
        timed.flags.extend(resized(&path, options)?);
        for own in [&mut checked, &mut timed].into_iter().filter(|_| options.variable_arrays) {
            own.flags.push("-DPOLYBENCH_USE_C99_PROTO".into());
        }
        checked.flags.push("-DPOLYBENCH_DUMP_ARRAYS".into());
        Ok(Benchmark { name: format!("polybench/{name}"), timed, checked: Some(checked) })
    };
    list.lines().map(str::trim).filter(|line| !line.is_empty()).map(benchmark).collect()
}

/// Flags that define each macro of the timed size. Those that no array of two dimensions or more has count time steps.
fn resized(path: &Path, options: &Options) -> Result<Vec<String>> {
    let (source, header) = (read(path)?, read(&path.with_extension("h"))?);
    let shapes = |rank: usize| {
        source
            .split(&format!("POLYBENCH_{rank}D("))
            .skip(1)
            .filter_map(|rest| Some(rest.split_once(')')?.0))
            .collect_vec()
    };
    let rank = (1..=3).rfind(|&rank| !shapes(rank).is_empty()).unwrap_or(1);
    let extents = (rank.min(2)..=rank)
        .flat_map(shapes)
        .flat_map(|own| own.split(',').map(str::trim))
        .collect_vec();
    let start = format!("ifdef {}_DATASET", options.size);
    let lines = header.lines().skip_while(|line| !line.contains(&start)).skip(1);
    let definition = |line: &str| {
        let (value, name) = line.split_whitespace().rev().next_tuple()?;
        let value: u64 = value.parse().ok()?;
        Some(format!(
            "-D{name}={}",
            if extents.contains(&name) { options.sizes.of(value as f64, rank) } else { value }
        ))
    };
    Ok(lines.map_while(definition).collect())
}

fn program(tree: &Path, path: &Path, name: &str, size: &str) -> Result<Program> {
    // The stock dumps keep two decimals, which would hide nearly any error.
    let header =
        read(&path.with_extension("h"))?.replace("%0.2lf", "%.17g").replace("%0.2f", "%.17g");
    let element = [("INT", Element::Integer), ("FLOAT", Element::F32)]
        .into_iter()
        .find(|(ty, _)| header.contains(&format!("define DATA_TYPE_IS_{ty}")))
        .map_or(Element::F64, |(_, element)| element);
    let flags =
        ["-I.", "-DPOLYBENCH_TIME", "-DPOLYBENCH_USE_RESTRICT", &format!("-D{size}_DATASET")];
    Ok(Program {
        files: vec![
            (KERNEL_C.into(), read(path)?),
            (format!("{name}.h"), header),
            (SUPPORT_C.into(), read(&tree.join("utilities/polybench.c"))?),
            ("polybench.h".into(), read(&tree.join("utilities/polybench.h"))?),
        ],
        flags: flags.map(String::from).into(),
        read_arrays: Box::new(move |_, stderr| arrays::from_dump(str::from_utf8(stderr)?, element)),
    })
}
