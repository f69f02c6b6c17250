//! The function that holds a region: what its surroundings allow, and where text can be added to it.

use lxopt_ir::Span;

use crate::ast::{self, Unit};
use crate::pragma::Pragma;
use crate::stamp::Stamp;
use crate::text::{Text, Token};
use crate::{Options, flags};

/// The function that holds a region, and its surroundings.
#[derive(Clone, Copy)]
pub(crate) struct Host<'a> {
    pub(crate) unit: &'a Unit,
    pub(crate) text: &'a Text<'a>,
    pub(crate) function: &'a ast::Function,
    /// Whether it has pragmas under which other threads may share its variables.
    pub(crate) is_threaded: bool,
    /// Whether the compiler is told that memory may be accessed through any type.
    pub(crate) allows_punning: bool,
    /// Whether the functions of sibling files may be inlined.
    pub(crate) takes_loans: bool,
    /// Where its kernels go.
    pub(crate) insertion: usize,
    /// Why none of its loops can be outlined.
    pub(crate) obstacle: Option<&'static str>,
}

impl<'a> Host<'a> {
    /// `None` for a function that is not picked, or not in the file itself.
    pub(crate) fn new(
        unit: &'a Unit,
        text: &'a Text,
        function: &'a ast::Function,
        options: &Options,
    ) -> Option<Self> {
        let span = function.span.filter(|_| options.picks(&function.name))?;
        let is_threaded = text
            .directives(span)
            .iter()
            .any(|line| matches!(Pragma::of(line), Ok(Some(Pragma::Foreign(_)))))
            || text.code(span).iter().any(|token| token.is_name && text.hides_pragma(*token));
        let insertion = insertion_point(unit, text, span);
        Some(Self {
            unit,
            text,
            function,
            is_threaded,
            allows_punning: flags::allows_punning(&options.flags),
            takes_loans: true,
            insertion,
            obstacle: obstacle(text, function, options, Span { start: insertion, end: span.end }),
        })
    }

    /// The definition that a call of `name` may be replaced by.
    pub(crate) fn callee(&self, name: &str) -> Option<&'a ast::Function> {
        let is_open = |loan: &ast::Loan| self.takes_loans && loan.since <= self.insertion;
        self.unit.functions.get(name).filter(|callee| callee.loan.as_ref().is_none_or(is_open))
    }
}

/// The stamps of the file's functions. What keeps a function's own loops as they are keeps it from being lent too.
pub(crate) fn stamps(unit: &Unit, text: &Text, options: &Options, prefix: &str) -> Vec<Stamp> {
    let stamp = |(name, parts): &(String, Vec<String>)| {
        let parts: Vec<_> = parts.iter().map(|part| &unit.functions[part]).collect();
        let host = Host::new(unit, text, parts[0], options)?;
        Stamp::new(name, &parts, text, prefix).filter(|_| host.obstacle.is_none())
    };
    unit.stamps.iter().filter_map(stamp).collect()
}

/// Where a block can go before a function: ahead of its attributes, of the pragmas that govern it, and
/// of an `#if` that picks its header.
fn insertion_point(unit: &Unit, text: &Text, function: Span) -> usize {
    let earliest = unit
        .declaration_ends
        .iter()
        .copied()
        .filter(|&end| end <= function.start)
        .max()
        .unwrap_or(0);
    let mut start = function.start;
    loop {
        let lines = text.directives_before(start);
        let is_own = |token: &Token| {
            token.span.start >= earliest && !matches!(text.spelling(*token), ";" | "}")
        };
        let previous = text
            .token_before(start)
            .filter(is_own)
            .filter(|_| lines.iter().all(|line| line.nesting().is_some()));
        let ends_within = !text.has_whole_conditionals(Span { start, ..function }, true);
        let opening = text
            .conditionals_over(Span { start, end: start })
            .into_iter()
            .rfind(|line| line.nesting() == Some(1));
        start = match (
            lines.last(),
            opening.filter(|line| ends_within && line.span.start >= earliest),
            previous,
        ) {
            (Some(line), ..) if matches!(Pragma::of(line), Ok(Some(Pragma::Foreign(_)))) => {
                line.span.start
            }
            (_, Some(opening), _) => opening.span.start,
            (_, _, Some(token)) => token.span.start,
            _ => return start,
        };
    }
}

/// Why no loop of a function can be outlined.
fn obstacle(
    text: &Text,
    function: &ast::Function,
    options: &Options,
    span: Span,
) -> Option<&'static str> {
    let standard = options.flags.iter().rfind(|flag| flag.starts_with("-std=") || *flag == "-ansi");
    let has_flag =
        |wanted: &[&str]| options.flags.iter().any(|flag| wanted.contains(&flag.as_str()));
    let reads_environment =
        text.directives(text.whole()).iter().any(|line| line.words.contains(&"FENV_ACCESS"));
    let reasons = [
        (
            text.names(span)
                .any(|(_, name)| name.starts_with("lxopt") && name.ends_with("_AS_READ")),
            "lxopt has rewritten its function before",
        ),
        (
            function.linkage == ast::Linkage::Inline,
            "an 'inline' function that is not static may not call a static one",
        ),
        (
            !text.has_whole_conditionals(span, true),
            "its function starts within an '#if' that ends before it does",
        ),
        (
            standard.is_some_and(|flag| {
                ["89", "90", "199409", "ansi"].iter().any(|old| flag.ends_with(old))
            }),
            "a kernel needs C99",
        ),
        (
            has_flag(&["-fwrapv", "-fno-strict-overflow", "-ftrapv"]),
            "signed overflow is given a meaning by the compiler's flags",
        ),
        (
            reads_environment || has_flag(&["-frounding-math"]),
            "the program uses the floating-point environment",
        ),
    ];
    reasons.into_iter().find(|reason| reason.0).map(|reason| reason.1)
}
