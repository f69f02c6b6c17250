//! The textual IR as output.

use crate::Form;

pub(super) const FORM: Form = Form {
    name: "ir",
    summary: "The textual IR",
    emit: |_, module| Ok(module.to_string().into_bytes()),
};
