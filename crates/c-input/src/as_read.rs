//! A compile-time test that a region still means what it did when it was read.
//!
//! The output may be compiled with other `-D` flags. So the inserted block keeps a renamed copy of each
//! macro that the region uses, and the test compares the two expansions as strings. It also checks types,
//! extents and named constants. If anything differs, the original text runs.

use indexmap::{IndexMap, IndexSet};
use itertools::Itertools;
use lxopt_ir::{Scalar, Span};

use crate::ast::{Claim, Fact, Function};
use crate::host::Host;
use crate::region::{Argument, Region, c_type};
use crate::text::{Directive, Macro, Text, contains};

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
pub(crate) fn of_region(host: Host, region: &Region, prefix: &str) -> String {
    let stem = format!("{prefix}{}", region.kernel.function.name);
    let mut test = Test::new(host.text, region.span.start, stem, prefix);
    let callees = region.inlined.iter().map(|name| &host.unit.functions[name]).collect_vec();
    test.macros(&host.text.words(region.span), host.text.directives(region.span));
    callees.iter().for_each(|callee| test.macros_of(callee));
    region.scalars.iter().for_each(|(name, ty)| test.has_type(name, *ty));
    for argument in &region.arguments {
        match argument {
            Argument::Value { text, ty } if !text.starts_with('(') => test.has_type(text, *ty),
            Argument::Array { element, layout, .. } => {
                test.has_type(&element.0, element.1);
                test.parts.extend(
                    layout.iter().map(|own| own.replacen("$IS(", &format!("{prefix}IS("), 1)),
                );
            }
            _ => {}
        }
    }
    let own = host.function.facts.iter().filter(|fact| contains(region.span, fact.span));
    test.facts(own.chain(callees.iter().flat_map(|callee| &callee.facts)), host.function.span);
    test.definition()
}

/// The lines that define `stem_AS_READ`, a test of whole functions that stands at `offset`.
pub(crate) fn of_functions(
    text: &Text,
    functions: &[&Function],
    offset: usize,
    stem: &str,
    prefix: &str,
) -> String {
    let mut test = Test::new(text, offset, stem.into(), prefix);
    functions.iter().for_each(|function| test.macros_of(function));
    test.facts(functions.iter().flat_map(|function| &function.facts), None);
    test.definition()
}

/// A test as it grows.
struct Test<'a> {
    /// Starts its name.
    stem: String,
    prefix: &'a str,
    copies: Copies<'a>,
    parts: IndexSet<String>,
}

impl<'a> Test<'a> {
    fn new(text: &'a Text<'a>, offset: usize, stem: String, prefix: &'a str) -> Self {
        let copies =
            Copies { text, offset, renamed: format!("{stem}_was_"), lines: IndexMap::new() };
        Self { stem, prefix, copies, parts: IndexSet::new() }
    }

    /// Adds the macros that some words use, and those that the conditionals among `lines` test.
    fn macros<'d>(&mut self, words: &[&str], lines: impl IntoIterator<Item = &'d Directive<'d>>) {
        let prefix = self.prefix;
        let quoted = |text: String| {
            if text.starts_with('"') { text } else { format!("{prefix}TEXT({text})") }
        };
        let uses = [self.copies.uses(words), self.copies.conditions(lines)].concat();
        self.parts.extend(
            uses.into_iter().map(|pair| format!("{prefix}SAME({})", pair.map(quoted).join(", "))),
        );
    }

    fn macros_of(&mut self, function: &Function) {
        let text = self.copies.text;
        let lines = function.span.into_iter().flat_map(|span| text.conditionals_over(span));
        self.macros(&function.words.iter().map(String::as_str).collect_vec(), lines);
    }

    fn has_type(&mut self, text: &str, ty: Scalar) {
        self.parts.insert(format!("{}IS({text}, {})", self.prefix, c_type(ty)));
    }

    /// Adds those of `facts` whose names can be seen from the test, which stands in the function at `host`.
    fn facts<'f>(&mut self, facts: impl Iterator<Item = &'f Fact>, host: Option<Span>) {
        let offset = self.copies.offset;
        let is_visible = |fact: &&Fact| {
            let is_of_host = host.zip(fact.declared).is_some_and(|(host, own)| contains(host, own));
            (is_of_host || !fact.is_local) && fact.declared.is_none_or(|own| own.start < offset)
        };
        for Fact { name, claim, .. } in facts.filter(is_visible) {
            match *claim {
                Claim::Type(ty) => self.has_type(name, ty),
                Claim::Value(value) => {
                    self.parts.insert(format!("(unsigned long long){name} == {}ull", value as u64));
                }
            }
        }
    }

    fn definition(self) -> String {
        let parts =
            if self.parts.is_empty() { "1".into() } else { self.parts.iter().join(" && \\\n  ") };
        format!(
            "{}#define {}_AS_READ ( \\\n  {parts})\n",
            self.copies.lines.values().join(""),
            self.stem
        )
    }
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
        lines: impl IntoIterator<Item = &'d Directive<'d>>,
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
