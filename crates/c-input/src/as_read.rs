//! A compile-time test that a region still means what it did when it was read.
//!
//! The output may be compiled with other `-D` flags. So the inserted block keeps a renamed copy of each
//! macro that the region uses, and the test compares the two expansions as strings. It also checks types,
//! extents and named constants. If anything differs, the original text runs.

use indexmap::{IndexMap, IndexSet};
use itertools::Itertools;
use lxopt_ir::Span;

use crate::ast::Claim;
use crate::lower::Host;
use crate::region::{Argument, Region, c_type};
use crate::text::{Macro, Text, contains};

/// The macros that the tests use, once for each block; `$` stands for the prefix.
pub(crate) const HELPERS: &str = "\
#define $QUOTED(...) #__VA_ARGS__
#define $TEXT(...) $QUOTED(__VA_ARGS__)
#define $SAME(a, b) (__builtin_strcmp(a, b) == 0)
#define $CLASS(T) (4 * sizeof(T) + 2 * ((T)0.5 > 0) + ((T)-1 > 0))
#define $IS(x, T) ($CLASS(__typeof__(x)) == $CLASS(T))
";

/// The name of a region's test.
pub(crate) fn name(region: &Region, prefix: &str) -> String {
    format!("{prefix}{}_AS_READ", region.kernel.function.name)
}

/// The lines that define a region's test.
pub(crate) fn definition(host: Host, region: &Region, prefix: &str) -> String {
    let renamed = format!("{prefix}{}_was_", region.kernel.function.name);
    let mut copies =
        Copies { text: host.text, offset: region.span.start, renamed, lines: IndexMap::new() };
    let mut tests = IndexSet::new();
    let callees = region.inlined.iter().map(|name| &host.unit.functions[name]).collect_vec();
    let mut uses = copies.uses(&host.text.words(region.span));
    uses.extend(copies.conditions(host.text.directives(region.span)));
    for callee in &callees {
        uses.extend(copies.uses(&callee.words.iter().map(String::as_str).collect_vec()));
        uses.extend(
            callee
                .span
                .into_iter()
                .flat_map(|span| copies.conditions(host.text.conditionals_over(span))),
        );
    }
    let quoted =
        |text: String| if text.starts_with('"') { text } else { format!("{prefix}TEXT({text})") };
    tests.extend(
        uses.into_iter().map(|pair| format!("{prefix}SAME({})", pair.map(quoted).join(", "))),
    );
    let has_type = |text: &str, ty| format!("{prefix}IS({text}, {})", c_type(ty));
    tests.extend(region.scalars.iter().map(|(name, ty)| has_type(name, *ty)));
    for argument in &region.arguments {
        match argument {
            Argument::Value { text, ty } if !text.starts_with('(') => {
                tests.extend([has_type(text, *ty)])
            }
            Argument::Array { element, layout, .. } => {
                tests.insert(has_type(&element.0, element.1));
                tests.extend(
                    layout.iter().map(|test| test.replacen("$IS(", &format!("{prefix}IS("), 1)),
                );
            }
            _ => {}
        }
    }
    let own = host.function.facts.iter().filter(|fact| contains(region.span, fact.span));
    for fact in own.chain(callees.iter().flat_map(|callee| &callee.facts)) {
        let is_within = |span: Span| fact.declared.is_some_and(|declared| contains(span, declared));
        let is_of_host = host.function.span.is_some_and(is_within);
        let is_visible = (is_of_host || !fact.is_local)
            && fact.declared.is_none_or(|declared| declared.start < region.span.start);
        tests.extend(is_visible.then(|| match fact.claim {
            Claim::Type(ty) => has_type(&fact.name, ty),
            Claim::Value(value) => {
                format!("(unsigned long long){} == {}ull", fact.name, value as u64)
            }
        }));
    }
    let tests = if tests.is_empty() { "1".into() } else { tests.iter().join(" && \\\n  ") };
    format!("{}#define {} ( \\\n  {tests})\n", copies.lines.values().join(""), name(region, prefix))
}

/// The renamed copies of the macros at one offset.
struct Copies<'a> {
    text: &'a Text<'a>,
    offset: usize,
    renamed: String,
    lines: IndexMap<String, String>,
}

impl Copies<'_> {
    /// The name of the copy of a macro, or else the word itself. System headers' macros count as fixed.
    fn rename(&mut self, word: &str, even_of_system: bool) -> String {
        let Some(definition) = self
            .text
            .definition(word, self.offset)
            .filter(|found| even_of_system || !found.is_system)
        else {
            return word.into();
        };
        if !self.lines.contains_key(word) {
            self.lines.insert(word.into(), String::new());
            self.lines[word] =
                format!("#define {}{word}{}\n", self.renamed.clone(), self.body(definition));
        }
        format!("{}{word}", self.renamed)
    }

    /// What follows the name in a definition.
    fn body(&mut self, definition: &Macro) -> String {
        let tokens = &definition.tokens;
        let parameters = tokens
            .iter()
            .skip(1)
            .take_while(|token| definition.is_function && token.text != ")")
            .collect_vec();
        let is_operator =
            |position: usize| tokens.get(position).is_some_and(|token| token.text.starts_with('#'));
        let words = tokens.iter().enumerate().skip(1).map(|(position, token)| {
            let is_pasted = is_operator(position - 1)
                || tokens.get(position + 1).is_some_and(|next| next.text == "##");
            let is_literal =
                is_pasted || parameters.iter().any(|parameter| parameter.text == token.text);
            let word =
                if is_literal { token.text.clone() } else { self.rename(&token.text, false) };
            format!("{}{word}", if token.follows_space { " " } else { "" })
        });
        words.collect()
    }

    /// Each use of a macro with its arguments, as it is written and in terms of the copies.
    fn uses(&mut self, mut words: &[&str]) -> Vec<[String; 2]> {
        let mut uses = Vec::new();
        while let Some(start) = words.iter().position(|word| self.rename(word, false) != *word) {
            let mut depth = 0;
            let arguments = words[start + 1..].iter().position(|&word| {
                depth += i32::from(word == "(") - i32::from(word == ")");
                depth <= 0
            });
            let length =
                arguments.filter(|_| words.get(start + 1) == Some(&"(")).map_or(1, |last| last + 2);
            let (own, rest) = words[start..].split_at(length);
            uses.push([own.join(" "), own.iter().map(|word| self.rename(word, false)).join(" ")]);
            words = rest;
        }
        uses
    }

    /// The same for the names that conditionals test. One that is not defined expands to itself.
    fn conditions<'d>(
        &mut self,
        lines: impl IntoIterator<Item = &'d crate::text::Directive<'d>>,
    ) -> Vec<[String; 2]> {
        let words = lines
            .into_iter()
            .filter(|line| line.nesting().is_some())
            .flat_map(|line| &line.words[1..]);
        let is_name = |word: &&&str| {
            word.starts_with(|c: char| c.is_alphabetic() || c == '_')
                && !word.starts_with("__has_")
                && **word != "defined"
        };
        let pair = |word: &&str| match self.text.definition(word, self.offset) {
            Some(definition) if definition.is_function => None,
            Some(_) => Some([(*word).into(), self.rename(word, true)]),
            None => Some([(*word).into(), format!("\"{word}\"")]),
        };
        words.filter(is_name).filter_map(pair).collect()
    }
}
