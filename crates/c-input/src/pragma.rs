//! What the pragmas before a statement say, and which directives keep text from being outlined.

use itertools::Itertools;
use lxopt_ir::{Diagnostic, Extern, Function, Module, Span, Stmt, walk, walk_mut};

use crate::text::{Directive, Text};

/// The attribute that stands in for a [`Deferred`] pragma, with its number.
const PLACEHOLDER: &str = "pragma";

#[derive(Clone, PartialEq)]
pub(crate) enum Pragma {
    Scop,
    EndScop,
    Off,
    Independent,
    Reassociate,
    Schedule(Deferred),
    /// `template`, `align`, `distribute`, `processors` or `assume`.
    Directive(Deferred),
    /// Advice to the compiler about the next loop, which has no bearing on results.
    Hint,
    /// OpenMP or the like, which lays claim to this many levels of loops; `None` for all that is in the statement.
    Foreign(Option<usize>),
    /// Anything that stands by itself.
    Other,
}

/// A pragma in the IR's own syntax.
#[derive(Clone, PartialEq)]
pub(crate) struct Deferred {
    pub(crate) span: Span,
    pub(crate) names: Vec<String>,
    /// What takes the place of the attribute or, if it ends with a `;`, of the statement.
    text: String,
}

impl Pragma {
    /// `None` for a directive of another kind.
    pub(crate) fn of(line: &Directive) -> Result<Option<Self>, Diagnostic> {
        let Some(words) = line.pragma() else { return Ok(None) };
        Ok(Some(match words {
            ["scop"] => Self::Scop,
            ["endscop"] => Self::EndScop,
            ["lxopt", own @ ..] => Self::own(own, line.span)?,
            ["GCC", "ivdep" | "unroll" | "novector", ..] | ["clang", "loop", ..] => Self::Hint,
            ["unroll" | "nounroll" | "ivdep" | "vector" | "novector", ..] => Self::Hint,
            ["omp", "barrier" | "flush" | "taskwait" | "taskyield" | "threadprivate", ..] => {
                Self::Other
            }
            ["omp", clauses @ ..] => Self::Foreign(levels(clauses)),
            ["acc" | "simd", ..] => Self::Foreign(None),
            _ => Self::Other,
        }))
    }

    fn own(words: &[&str], span: Span) -> Result<Self, Diagnostic> {
        let deferred =
            |text| Deferred { span, names: words.iter().map(|&word| word.into()).collect(), text };
        match words {
            ["off"] => Ok(Self::Off),
            ["independent"] => Ok(Self::Independent),
            ["fp", "(", "reassociate", ")"] => Ok(Self::Reassociate),
            ["schedule", tuple @ ..] => {
                Ok(Self::Schedule(deferred(format!("#[schedule = {}]", spaced(tuple)))))
            }
            ["template" | "align" | "distribute" | "processors" | "assume", ..] => {
                Ok(Self::Directive(deferred(format!(
                    "{};",
                    spaced(words.strip_suffix(&[";"]).unwrap_or(words))
                ))))
            }
            _ => Err(Diagnostic::error(
                span,
                "expected 'off', 'independent', 'fp(reassociate)', 'schedule', 'assume', 'template', 'align', 'distribute' or 'processors'",
            )),
        }
    }

    /// Whether it has to stay next to the statement after it, within that statement's region.
    pub(crate) fn is_attached(&self) -> bool {
        matches!(
            self,
            Self::Independent
                | Self::Reassociate
                | Self::Schedule(_)
                | Self::Directive(_)
                | Self::Hint
        )
    }
}

/// C's tokens as IR text. C reads `0..=N` as `0..`, `=` and `N`.
fn spaced(words: &[&str]) -> String {
    words.join(" ").replace(". .", "..").replace(".. =", "..=")
}

fn levels(clauses: &[&str]) -> Option<usize> {
    let claims_all =
        ["simd", "atomic", "target", "teams", "tile", "unroll", "loop", "scan", "metadirective"];
    let counts =
        clauses.windows(3).filter(|clause| matches!(clause, ["collapse" | "ordered", "(", _]));
    let mut counts = counts.map(|clause| clause[2].parse().ok());
    counts
        .try_fold(1, |most: usize, count| Some(most.max(count?)))
        .filter(|_| !clauses.iter().any(|word| claims_all.contains(word)))
}

/// The pragmas between `offset` and the token before it.
pub(crate) fn before(text: &Text, offset: usize) -> Result<Vec<Pragma>, Diagnostic> {
    text.directives_before(offset).iter().filter_map(|line| Pragma::of(line).transpose()).collect()
}

/// Whether the text `span` can be stood in for by a kernel; if not, where and why.
pub(crate) fn check_movable(text: &Text, span: Span) -> Result<(), (Span, String)> {
    for line in text.directives(span).iter().filter(|line| line.nesting().is_none()) {
        let reason = match Pragma::of(line) {
            Ok(Some(Pragma::Off)) => "'#pragma lxopt off' stands in it".into(),
            Ok(Some(Pragma::Foreign(_) | Pragma::Other)) => {
                format!("'#{}' keeps its meaning", line.words.iter().take(2).join(" "))
            }
            Ok(None) if !matches!(line.name(), "" | "error" | "warning") => {
                format!("a '#{}' stands in it", line.name())
            }
            _ => continue,
        };
        return Err((line.span, reason));
    }
    if !text.has_whole_conditionals(span, false) {
        return Err((text.first_line(span), "it is partly within an '#if'".into()));
    }
    match text.code(span).iter().find(|token| token.is_name && text.hides_pragma(**token)) {
        Some(token) => Err((token.span, "this pragma keeps its meaning".into())),
        None => Ok(()),
    }
}

/// Whether the directives in a function's text allow it to be inlined.
pub(crate) fn check_inlinable(text: &Text, function: &crate::ast::Function) -> Result<(), String> {
    let name = &function.name;
    match function.span {
        Some(_) => check_movable(text, function.body.span)
            .map_err(|(_, why)| format!("in '{name}', {why}")),
        None if function.words.iter().any(|word| word == "#") => {
            Err(format!("a directive stands in '{name}'"))
        }
        None => Ok(()),
    }
}

impl Deferred {
    /// Marks `stmt` as the place of this pragma, which joins `all`.
    pub(crate) fn mark(&self, stmt: &mut Stmt, all: &mut Vec<Self>) {
        stmt.attrs.set_expr(PLACEHOLDER, all.len() as i64);
        all.push(self.clone());
    }
}

/// Puts the pragmas into a normalized function, through the IR's own parser.
pub(crate) fn resolve(
    mut function: Function,
    externs: &[Extern],
    pragmas: &[Deferred],
) -> Result<Function, Diagnostic> {
    let externs = Module { externs: externs.to_vec(), functions: Vec::new() };
    for (number, pragma) in pragmas.iter().enumerate() {
        function.name = "region".into();
        let (printed, marker) = (function.to_string(), format!("#[{PLACEHOLDER} = {number}]"));
        let Some((before, mut after)) = printed.split_once(&marker) else { continue };
        if pragma.text.ends_with(';') {
            after = after.split_once(';').map_or(after, |(_, rest)| rest);
        }
        let mut module = lxopt_ir::parse(&format!("{externs}{before}{}{after}", pragma.text))
            .map_err(|errors| Diagnostic::error(pragma.span, errors[0].message.clone()))?;
        let [mut spans, mut count] = [Vec::new(), Vec::new()];
        let mut parsed = module.functions.remove(0);
        walk(&function.body, &mut |stmt| spans.push(stmt.span));
        walk(&parsed.body, &mut |stmt| count.push(stmt.span));
        if spans.len() != count.len() || !module.functions.is_empty() {
            return Err(Diagnostic::error(pragma.span, "a pragma holds one directive"));
        }
        let mut spans = spans.into_iter();
        walk_mut(&mut parsed.body, &mut |stmt| stmt.span = spans.next().unwrap_or(pragma.span));
        function = Function { span: function.span, ..parsed };
    }
    Ok(function)
}
