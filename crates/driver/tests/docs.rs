//! The documents stay true.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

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
