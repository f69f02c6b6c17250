//! The documents stay true.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use itertools::Itertools;

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

fn lxopt(argument: &str) -> String {
    let output = Command::new(env!("CARGO_BIN_EXE_lxopt")).arg(argument).output().unwrap();
    assert!(output.status.success());
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn the_pass_reference_is_current() {
    let written = fs::read_to_string(root().join("docs/passes.md")).unwrap();
    assert!(written == lxopt("--list-passes=markdown"), "docs/passes.md is stale: run `make docs`");
}

#[test]
fn every_pass_takes_its_own_defaults_and_every_pipeline_parses() {
    let registry = lxopt::registry();
    let passes = registry.passes().map(|pass| pass.name);
    for name in passes.chain(registry.pipelines().map(|(name, _)| name)) {
        assert_eq!(lxopt::pass::Pipeline::parse(&registry, name).err(), None, "{name}");
    }
}

#[test]
fn every_ir_block_parses() {
    let pages = fs::read_dir(root().join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let pages = pages.filter(|page| page.extension().is_some_and(|extension| extension == "md"));
    let mut blocks = 0;
    for page in pages.chain([root().join("README.md")]) {
        for block in fs::read_to_string(&page).unwrap().split("```ir\n").skip(1) {
            let (block, _) = block.split_once("```").unwrap();
            assert_eq!(lxopt::ir::parse(block).err(), None, "{}:\n{block}", page.display());
            blocks += 1;
        }
    }
    assert!(blocks > 0);
}

/// The words in backquotes.
fn quoted(text: &str) -> Vec<&str> {
    text.split('`').skip(1).step_by(2).collect()
}

#[test]
fn each_crate_uses_only_what_the_architecture_allows() {
    let page = fs::read_to_string(root().join("docs/architecture.md")).unwrap();
    let rows = page.lines().filter(|line| line.starts_with("| `"));
    let rows = rows.map(|row| row.split('|').map(quoted).collect_vec()).collect_vec();
    let names = rows.iter().map(|row| row[1][0]);
    let for_passes = names.take_while_inclusive(|&name| name != "ranks").collect_vec();
    for (folder, shared) in [("crates", &[][..]), ("passes", &for_passes)] {
        for entry in fs::read_dir(root().join(folder)).unwrap().map(Result::unwrap) {
            let name = entry.file_name().into_string().unwrap();
            let row = rows.iter().find(|row| row[1].contains(&name.as_str()));
            assert!(row.is_some() || folder == "passes", "'{name}' has no row");
            let manifest = fs::read_to_string(entry.path().join("Cargo.toml")).unwrap();
            let lines = manifest.lines().take_while(|&line| line != "[dev-dependencies]");
            for used in
                lines.filter_map(|line| line.strip_prefix("lxopt-")?.split(['.', ' ']).next())
            {
                let is_listed =
                    row.is_some_and(|row| row[3].contains(&used)) || shared.contains(&used);
                assert!(is_listed || name == "driver", "'{name}' may not use '{used}'");
            }
        }
    }
}
