//! What a build without MLIR says to an MLIR file.

use crate::Language;

pub(super) const LANGUAGE: Language = Language {
    name: "mlir",
    extensions: &["mlir"],
    read: |_| {
        anyhow::bail!(
            "this lxopt was built without MLIR: install that (Debian: 'apt install libmlir-22-dev'), then lxopt without '--no-default-features'"
        )
    },
};
