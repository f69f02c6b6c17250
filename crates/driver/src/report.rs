//! `--report`: gathers what the page shows.

use std::path::Path;

use anyhow::Result;
use lxopt_ir::{Module, attr};
use lxopt_report::Report;

use crate::{Session, output};

/// Writes the page for the run that made `transformed` of `original`, and printed it as `written`.
pub(crate) fn write(
    session: &Session,
    path: &Path,
    [original, transformed]: [&Module; 2],
    written: &[u8],
) -> Result<()> {
    // Generated loops no longer show their plan, so the passes run again, and each function is kept while it has one.
    let (mut module, mut planned, mut remarks) = (original.clone(), original.clone(), Vec::new());
    for (name, pass) in session.pipeline.passes() {
        let mut said = Vec::new();
        pass.run(&mut module, &session.settings, &mut said)?;
        remarks.extend(said.into_iter().map(|remark| (name, remark)));
        for (kept, function) in planned.functions.iter_mut().zip(&module.functions) {
            if lxopt_ir::any(&function.body, &|own| own.attrs.has(attr::SCHEDULE)) {
                kept.clone_from(function);
            }
        }
    }
    let as_ir = transformed.to_string();
    let report = Report {
        name: &session.source.name(),
        source: &session.source.text,
        pipeline: &session.pipeline.to_string(),
        result: str::from_utf8(written).ok().filter(|text| !text.is_empty()).unwrap_or(&as_ir),
        remarks: &remarks,
        planned: &planned,
        settings: &session.settings,
    };
    output::write(Some(path), report.to_html().as_bytes())
}
