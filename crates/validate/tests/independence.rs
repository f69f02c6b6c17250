//! The validator shares no code with what it checks.

use std::process::Command;

#[test]
fn it_links_no_pass_and_no_analysis() {
    let tree = Command::new(env!("CARGO"))
        .args(["tree", "--offline", "--package", env!("CARGO_PKG_NAME"), "--edges=normal,build"])
        .args(["--all-features", "--prefix=none", "--format={p}"])
        .output()
        .expect("cargo runs");
    assert!(tree.status.success(), "{}", String::from_utf8_lossy(&tree.stderr));
    let tree = String::from_utf8(tree.stdout).expect("cargo prints text");
    let names = tree.lines().filter_map(|line| line.split(' ').next());
    let ours: std::collections::BTreeSet<_> =
        names.filter(|name| name.starts_with("lxopt")).collect();
    assert_eq!(Vec::from_iter(ours), ["lxopt-interp", "lxopt-ir", "lxopt-sets", "lxopt-validate"]);
}
