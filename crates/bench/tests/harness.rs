//! The harness counts a time only for right results. A `sed` script stands in for lxopt.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

const KERNEL: &str = "// sizes: n=50
// fixed: a=0.3
void axpy(int n, double a, const double x[restrict n], double y[restrict n]) {
  for (int i = 0; i < n; i++) y[i] += a * x[i];
}
";

/// Whether the harness succeeded, and what it printed.
fn bench(folder: &Path, kernels: &Path, edit: &str, arguments: &str) -> (bool, String) {
    let lxopt = folder.join("lxopt");
    // It is called as: lxopt -O3 kernel.c --fp=MODE -o OUT
    fs::write(&lxopt, format!("#!/bin/sh\nsed '{edit}' \"$2\" > \"$5\"\n")).unwrap();
    fs::set_permissions(&lxopt, fs::Permissions::from_mode(0o755)).unwrap();
    let output = Command::new(env!("CARGO_BIN_EXE_lxopt-bench"))
        .current_dir(folder)
        .args(["--lxopt=lxopt", "--runs=1", "--route=c", "--out=out", "--kernels"])
        .arg(kernels)
        .args(arguments.split(' '))
        .output()
        .unwrap();
    (output.status.success(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

#[test]
fn only_right_results_count() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    fs::write(folder.join("axpy.c"), KERNEL).unwrap();
    let slightly_off = "s/+= a/+= (1 + 1e-13) * a/";
    for (edit, arguments, succeeds, part) in [
        ("", "--peers=gcc --fp=strict", true, "on 1 of 1 kernels"),
        (slightly_off, "--peers=gcc --reuse-peers", true, "~ reused"),
        (
            slightly_off,
            "--peers=none --fp=strict",
            false,
            "lxopt-c+gcc, lxopt-c+clang: wrong: cell",
        ),
        ("s/i < n/i < n - 1/", "--peers=none", false, "wrong: cell 49"),
        ("s/for/fro/", "--peers=none", false, "does not compile"),
    ] {
        let (succeeded, said) = bench(folder, folder, edit, arguments);
        assert!(succeeded == succeeds && said.contains(part), "{edit} {arguments}: {said}");
    }
}
