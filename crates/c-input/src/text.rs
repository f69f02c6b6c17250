//! The main file before preprocessing: its tokens, directives and macros.

use indexmap::IndexMap;
use lxopt_ir::Span;

#[derive(Clone, Copy)]
pub(crate) struct Token {
    pub(crate) span: Span,
    /// Whether it is an identifier and not a keyword.
    pub(crate) is_name: bool,
}

pub(crate) struct MacroToken {
    pub(crate) text: String,
    pub(crate) follows_space: bool,
}

/// One definition of a macro.
pub(crate) struct Macro {
    /// The offset in the main file from which it holds.
    pub(crate) since: usize,
    pub(crate) is_system: bool,
    pub(crate) is_function: bool,
    /// From its name on.
    pub(crate) tokens: Vec<MacroToken>,
}

/// A line that starts with `#`.
pub(crate) struct Directive<'s> {
    pub(crate) span: Span,
    /// Its tokens after the `#`.
    pub(crate) words: Vec<&'s str>,
    /// The offset of each word.
    pub(crate) offsets: Vec<usize>,
}

pub(crate) struct Text<'s> {
    pub(crate) source: &'s str,
    /// The tokens outside directives.
    code: Vec<Token>,
    directives: Vec<Directive<'s>>,
    /// The outermost uses of macros.
    expansions: Vec<Span>,
    macros: IndexMap<String, Vec<Macro>>,
    /// Offsets at which `__LINE__` is known: the first, and the first token after each `#line`.
    lines: Vec<(usize, usize)>,
}

pub(crate) fn contains(outer: Span, inner: Span) -> bool {
    outer.start <= inner.start && inner.end <= outer.end
}

/// The items that start within `span`, of a list in the order of the text.
fn within<T>(items: &[T], span: Span, start: impl Fn(&T) -> usize) -> &[T] {
    let from = items.partition_point(|item| start(item) < span.start);
    &items[from..items.partition_point(|item| start(item) < span.end).max(from)]
}

/// Whether the white space and comments between two tokens end a logical line.
fn ends_line(gap: &str) -> bool {
    let mut rest = gap;
    while let Some(position) = rest.find(['\n', '/']) {
        let (before, after) = rest.split_at(position);
        rest = match after.as_bytes() {
            [b'/', b'*', ..] => after[2..].split_once("*/").map_or("", |(_, rest)| rest),
            [b'\n', ..] if before.trim_end_matches([' ', '\t', '\r']).ends_with('\\') => {
                &after[1..]
            }
            _ => return true,
        };
    }
    false
}

impl Directive<'_> {
    pub(crate) fn name(&self) -> &str {
        self.words.first().copied().unwrap_or_default()
    }

    /// The words after `#pragma`.
    pub(crate) fn pragma(&self) -> Option<&[&str]> {
        self.words.strip_prefix(&["pragma"])
    }

    /// How it changes the depth of conditionals, if it is part of one.
    pub(crate) fn nesting(&self) -> Option<i32> {
        match self.name() {
            "if" | "ifdef" | "ifndef" => Some(1),
            "elif" | "elifdef" | "elifndef" | "else" => Some(0),
            "endif" => Some(-1),
            _ => None,
        }
    }
}

impl<'s> Text<'s> {
    pub(crate) fn new(
        source: &'s str,
        tokens: Vec<Token>,
        mut expansions: Vec<Span>,
        macros: IndexMap<String, Vec<Macro>>,
        line_at: impl Fn(usize) -> usize,
    ) -> Self {
        expansions.dedup_by(|inner, outer| inner.start < outer.end);
        let mut text = Self {
            source,
            code: Vec::new(),
            directives: Vec::new(),
            expansions,
            macros,
            lines: vec![(0, 1)],
        };
        let (mut reached, mut is_in_directive) = (None, false);
        for token in tokens {
            let Span { start, end } = token.span;
            let word = text.spelling(token);
            if reached
                .replace(end)
                .is_none_or(|reached| ends_line(source.get(reached..start).unwrap_or_default()))
            {
                let renumbers =
                    |last: &Directive| last.name() == "line" || last.name().parse::<u64>().is_ok();
                if is_in_directive && text.directives.last().is_some_and(renumbers) {
                    text.lines.push((start, line_at(start)));
                }
                is_in_directive = word == "#";
                if is_in_directive {
                    text.directives.push(Directive {
                        span: token.span,
                        words: Vec::new(),
                        offsets: Vec::new(),
                    });
                    continue;
                }
            }
            match text.directives.last_mut().filter(|_| is_in_directive) {
                Some(directive) => {
                    directive.span.end = end;
                    directive.words.push(word);
                    directive.offsets.push(start);
                }
                None => text.code.push(token),
            }
        }
        text
    }

    /// A token may start with a line splice, which is no part of its spelling.
    pub(crate) fn spelling(&self, token: Token) -> &'s str {
        self.source
            .get(token.span.start..token.span.end)
            .unwrap_or_default()
            .trim_start_matches(['\\', '\r', '\n'])
    }

    pub(crate) fn code(&self, span: Span) -> &[Token] {
        within(&self.code, span, |token| token.span.start)
    }

    pub(crate) fn directives(&self, span: Span) -> &[Directive<'s>] {
        within(&self.directives, span, |directive| directive.span.start)
    }

    pub(crate) fn whole(&self) -> Span {
        Span { start: 0, end: self.source.len() }
    }

    pub(crate) fn token_before(&self, offset: usize) -> Option<Token> {
        self.code(Span { start: 0, end: offset }).last().copied()
    }

    /// The directives between `offset` and the token before it.
    pub(crate) fn directives_before(&self, offset: usize) -> &[Directive<'s>] {
        self.directives(Span {
            start: self.token_before(offset).map_or(0, |token| token.span.end),
            end: offset,
        })
    }

    /// The identifiers in `span` with their offsets, those of pragmas too.
    pub(crate) fn names(&self, span: Span) -> impl Iterator<Item = (usize, &'s str)> {
        let code = self.code(span).iter().filter(|token| token.is_name);
        let foreign = self
            .directives(span)
            .iter()
            .filter(|line| line.pragma().is_some_and(|words| words.first() != Some(&"lxopt")));
        let in_pragmas = foreign
            .flat_map(|line| line.offsets.iter().copied().zip(line.words.iter().copied()).skip(2));
        code.map(|token| (token.span.start, self.spelling(*token))).chain(in_pragmas)
    }

    /// The use of a macro that holds the byte at `offset`.
    pub(crate) fn expansion_at(&self, offset: usize) -> Option<Span> {
        let before =
            &self.expansions[..self.expansions.partition_point(|span| span.start <= offset)];
        before.last().copied().filter(|span| offset < span.end)
    }

    /// libclang ends a node that ends in a macro's argument where the macro's name starts.
    pub(crate) fn with_whole_expansions(&self, span: Span) -> Span {
        let is_after_token = span.start < span.end
            && self.token_before(span.end).is_some_and(|token| token.span.end == span.end);
        let ends_plainly = is_after_token && self.source[..span.end].ends_with([';', '}']);
        let end = self
            .expansion_at(span.end)
            .filter(|_| !ends_plainly)
            .map_or(span.end, |expansion| expansion.end);
        Span { start: span.start, end: end.max(span.start) }
    }

    /// A statement's text with the `;` that clang leaves out of it.
    pub(crate) fn with_semicolon(&self, span: Span) -> Span {
        let next = self.code(Span { start: span.end, end: self.source.len() }).first();
        match next.filter(|token| self.spelling(**token) == ";") {
            Some(semicolon) if span.start < span.end && !self.source[..span.end].ends_with(';') => {
                Span { end: semicolon.span.end, ..span }
            }
            _ => span,
        }
    }

    /// Which of its three clauses holds `offset`, for the `for` at `start`, unless a macro spells it.
    pub(crate) fn clause_of_for(&self, start: usize, offset: usize) -> Option<usize> {
        let words = self.words(Span { start, end: offset });
        let semicolons = words.iter().filter(|word| **word == ";").count();
        (words.starts_with(&["for", "("]) && semicolons < 3).then_some(semicolons)
    }

    /// The definition of `name` that holds at `offset`.
    pub(crate) fn definition(&self, name: &str, offset: usize) -> Option<&Macro> {
        let definition =
            self.macros.get(name)?.iter().rfind(|definition| definition.since <= offset)?;
        let since = self.directives(Span { start: definition.since, end: offset });
        (!since.iter().any(|line| line.words == ["undef", name])).then_some(definition)
    }

    pub(crate) fn is_ever_macro(&self, name: &str) -> bool {
        self.macros.contains_key(name)
    }

    /// Whether a token is `_Pragma`, or a macro that may expand to one.
    pub(crate) fn hides_pragma(&self, token: Token) -> bool {
        let mut names = indexmap::IndexSet::from([self.spelling(token)]);
        let mut next = 0;
        while let Some(&name) = names.get_index(next) {
            let definition = self
                .macros
                .get(name)
                .and_then(|all| all.iter().rfind(|found| found.since <= token.span.start));
            names.extend(
                definition
                    .into_iter()
                    .flat_map(|found| &found.tokens)
                    .map(|token| token.text.as_str()),
            );
            next += 1;
        }
        names.contains("_Pragma")
    }

    pub(crate) fn words(&self, span: Span) -> Vec<&'s str> {
        self.code(span).iter().map(|token| self.spelling(*token)).collect()
    }

    /// As much of `span` as a diagnostic marks.
    pub(crate) fn first_line(&self, span: Span) -> Span {
        let line = self
            .source
            .get(span.start..span.end)
            .unwrap_or_default()
            .lines()
            .next()
            .unwrap_or_default();
        Span { start: span.start, end: span.start + line.trim_end_matches([' ', '\t', '{']).len() }
    }

    /// The parts of conditionals that decide which of the text `span` is compiled.
    pub(crate) fn conditionals_over(&self, span: Span) -> Vec<&Directive<'s>> {
        let mut open: Vec<Vec<&Directive>> = Vec::new();
        for line in self.directives(Span { start: 0, end: span.start }) {
            match line.nesting() {
                Some(1) => open.push(vec![line]),
                Some(0) => open.last_mut().into_iter().for_each(|parts| parts.push(line)),
                Some(_) => drop(open.pop()),
                None => {}
            }
        }
        open.into_iter().flatten().chain(self.directives(span)).collect()
    }

    /// What `__LINE__` is at `offset`.
    pub(crate) fn line(&self, offset: usize) -> usize {
        let (start, line) = self.lines[self.lines.partition_point(|known| known.0 <= offset) - 1];
        line + self.source[start..offset].matches('\n').count()
    }

    /// Whether each conditional that has a part in `span` lies wholly in it; with `may_stay_open`,
    /// whether each starts in it.
    pub(crate) fn has_whole_conditionals(&self, span: Span, may_stay_open: bool) -> bool {
        let mut changes = self.directives(span).iter().filter_map(Directive::nesting);
        let depth = changes
            .try_fold(0, |depth, change| (depth > 0 || change > 0).then_some(depth + change));
        depth.is_some_and(|depth| depth == 0 || may_stay_open)
    }
}
