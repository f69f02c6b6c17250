//! Puts the transformed regions back into the text of the file.

use std::cmp::Reverse;

use itertools::Itertools;
use lxopt_ir::{Diagnostic, Module, Span};

use crate::dispatch::Writer;
use crate::{File, as_read, rounding, self_check};

/// How to write a file.
#[derive(Clone, Copy, Debug, Default)]
pub struct WriteOptions {
    /// Whether to rewrite the regions that no pass has changed too.
    pub outlines_all: bool,
    /// Whether the program is to run both versions of each region, and stop if they differ.
    pub checks_itself: bool,
    /// Whether floating-point results have to keep every bit.
    pub is_strict: bool,
}

/// A span of the source, and the texts that go before and after it.
type Edit = (Span, [String; 2]);

impl File {
    /// The file with the functions of `transformed` in place of its regions, and a remark on each.
    pub fn write(&self, transformed: &Module, options: WriteOptions) -> (String, Vec<Diagnostic>) {
        let (mut edits, mut diagnostics, mut rewritten) = (Vec::new(), Vec::new(), Vec::new());
        for (number, host) in (1..).zip(&self.hosts) {
            let prefix = &self.prefix;
            let mut writer =
                Writer::new(prefix, number, options, &transformed.externs, &mut diagnostics);
            let changed = host
                .sites
                .iter()
                .filter_map(|site| Some((site, writer.kernel(site, transformed)?)))
                .collect_vec();
            for &(site, kernel) in &changed {
                let (span, [first, last]) = (site.region.span, site.lines);
                let [before, after] = writer.around(site, kernel);
                let indent = self.indent(span.start);
                let indented = |text: String| {
                    text.replace('\n', &format!("\n{indent}"))
                        .replace(&format!("\n{indent}#"), "\n#")
                };
                let before = format!("{}\n#line {first}\n{indent}", indented(before));
                let after = format!("{}\n#line {last}\n", indented(format!("\n{after}")));
                edits.push((span, [before, after]));
            }
            let products = changed.iter().filter(|_| options.is_strict);
            edits.extend(products.flat_map(|(site, _)| site.products.edits(prefix)).unique());
            if !changed.is_empty() {
                let text = writer.definitions(&changed.iter().map(|pair| pair.0).collect_vec());
                edits.push(self.block(
                    host.insertion,
                    &format!("the loops of {}", host.name),
                    &text,
                    options,
                ));
            }
            rewritten.extend(changed.iter().map(|(site, _)| site.region.span));
        }
        for stamp in &self.stamps {
            let text = stamp.definition(&self.prefix, options.is_strict.then_some(&rewritten));
            edits.push(self.block(
                stamp.insertion,
                &format!("the stamp of {}", stamp.function),
                &text,
                options,
            ));
        }
        (self.edited(edits), diagnostics)
    }

    fn indent(&self, offset: usize) -> &str {
        let line = self.source[..offset].rsplit('\n').next().unwrap_or_default();
        &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
    }

    /// The edit that inserts `text` at a place, with the helpers that it may use.
    fn block(
        &self,
        (offset, line): (usize, usize),
        title: &str,
        text: &str,
        options: WriteOptions,
    ) -> Edit {
        let before = self.source[..offset].trim_start_matches('\u{feff}');
        let line_break = if before.is_empty() || before.ends_with('\n') { "" } else { "\n" };
        let helpers = [
            as_read::HELPERS,
            HELPERS,
            if options.is_strict { rounding::HELPERS } else { "" },
            if options.checks_itself { self_check::HELPERS } else { "" },
        ];
        let helpers = format!("#ifndef $HELPERS\n#define $HELPERS\n{}#endif\n", helpers.concat())
            .replace('$', &self.prefix);
        let block =
            format!("{line_break}/* Added by lxopt: {title}. */\n{helpers}{text}#line {line}\n");
        (Span { start: offset, end: offset }, [block, String::new()])
    }

    /// The source with two texts around each of some spans, which nest.
    fn edited(&self, edits: Vec<Edit>) -> String {
        let insertions = edits.into_iter().flat_map(|(Span { start, end }, [before, after])| {
            [((start, true, Reverse(end)), before), ((end, false, Reverse(start)), after)]
        });
        let insertions = insertions.sorted_by_key(|insertion| insertion.0);
        let line_end = if self.source.contains("\r\n") { "\r\n" } else { "\n" };
        let (mut text, mut copied) = (String::new(), 0);
        for ((offset, ..), inserted) in insertions {
            text.extend([&self.source[copied..offset], &inserted.replace('\n', line_end)]);
            copied = offset;
        }
        text + &self.source[copied..]
    }
}

/// Passing through an integer drops `const` without a warning. The barrier is for `long long` and the
/// like, which a kernel accesses under another name of the same type.
const HELPERS: &str = "\
#define $POINTER(p) ((void *)(__UINTPTR_TYPE__)(p))
#define $BARRIER __asm__ __volatile__(\"\" : : : \"memory\")
";
