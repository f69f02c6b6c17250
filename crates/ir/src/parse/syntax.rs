//! From text to a parse tree, with limits and readable syntax errors.

use itertools::Itertools;
use pest::Parser;
use pest::error::{Error, ErrorVariant, InputLocation};

use super::{MAX_EXPRESSION_DEPTH, MAX_NESTING, MAX_SOURCE_BYTES, Node, Parsed};
use crate::{Diagnostic, Span};

#[derive(pest_derive::Parser)]
#[grammar = "parse/grammar.pest"]
struct Grammar;

pub(super) fn parse(source: &str) -> Parsed<Node<'_>> {
    check_limits(source)?;
    let mut nodes =
        Grammar::parse(Rule::module, source).map_err(|error| syntax_error(&error, source))?;
    Ok(nodes.next().expect("a successful parse has a module"))
}

/// The children of `node` without its keywords and punctuation.
pub(super) fn parts(node: Node<'_>) -> Vec<Node<'_>> {
    node.into_inner().filter(|part| spelling(part.as_rule()).is_none()).collect()
}

/// The parser recurses on brackets and on `?`, and is slow on a huge `if`, so these are bounded before it starts.
fn check_limits(source: &str) -> Parsed<()> {
    let refuse =
        |start, message: String| Err(Diagnostic::error(Span { start, end: start }, message));
    if source.len() > MAX_SOURCE_BYTES {
        return refuse(
            0,
            format!("the file is larger than the limit of {} MiB", MAX_SOURCE_BYTES >> 20),
        );
    }
    let (mut nesting, mut selects, mut line_start) = (0usize, 0, 0);
    // The arms so far of the last `if` at each depth of brackets.
    let (mut arms, mut follows_else) = ([0; MAX_NESTING + 2], false);
    for line in source.split_inclusive(['\n', '\r']) {
        let mut in_text = false;
        for (column, byte) in line.bytes().enumerate() {
            match byte {
                b'"' => in_text = !in_text,
                _ if in_text => {}
                b'/' if line[column..].starts_with("//") => break,
                b'(' | b'[' | b'{' => (nesting, follows_else) = (nesting + 1, false),
                b'e' if is_word_at(line, column, "else") => {
                    arms[nesting] += 1;
                    follows_else = true;
                }
                b'i' if !follows_else && is_word_at(line, column, "if") => arms[nesting] = 1,
                b')' | b']' | b'}' => nesting = nesting.saturating_sub(1),
                b'?' => selects += 1,
                b';' => selects = 0,
                _ => {}
            }
            if nesting > MAX_NESTING {
                return refuse(
                    line_start + column,
                    format!("brackets nest deeper than the limit of {MAX_NESTING}"),
                );
            }
            if selects > MAX_EXPRESSION_DEPTH {
                return refuse(line_start + column, too_deep());
            }
            if arms[nesting] > MAX_EXPRESSION_DEPTH {
                return refuse(
                    line_start + column,
                    format!("the 'if' has more arms than the limit of {MAX_EXPRESSION_DEPTH}"),
                );
            }
        }
        line_start += line.len();
    }
    Ok(())
}

fn is_word_at(line: &str, column: usize, word: &str) -> bool {
    let is_of_name = |c: char| c.is_alphanumeric() || c == '_';
    !line[..column].ends_with(is_of_name)
        && line[column..].strip_prefix(word).is_some_and(|rest| !rest.starts_with(is_of_name))
}

pub(super) fn too_deep() -> String {
    format!("the expression is deeper than the limit of {MAX_EXPRESSION_DEPTH}")
}

fn syntax_error(error: &Error<Rule>, source: &str) -> Diagnostic {
    let (InputLocation::Pos(start) | InputLocation::Span((start, _))) = error.location;
    let rest = &source[start..];
    let word = rest.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(rest.len());
    let token = &rest[..word.max(rest.chars().next().map_or(0, char::len_utf8))];
    let found = if token.is_empty() {
        "the end of the file".into()
    } else {
        format!("'{}'", token.escape_debug())
    };
    let expected = match &error.variant {
        ErrorVariant::ParsingError { positives, .. } => {
            positives.iter().filter_map(|&rule| describe(rule)).unique().join(" or ")
        }
        ErrorVariant::CustomError { .. } => String::new(),
    };
    let message = if expected.is_empty() {
        format!("unexpected {found}")
    } else {
        format!("expected {expected}, found {found}")
    };
    Diagnostic::error(Span { start, end: start + token.len() }, message)
}

/// How to ask for `rule`; `None` for those that merely could have continued what stands before.
fn describe(rule: Rule) -> Option<String> {
    let what = match rule {
        Rule::question
        | Rule::element
        | Rule::lanes
        | Rule::mask
        | Rule::attr
        | Rule::infix
        | Rule::kw_if => return None,
        Rule::strides | Rule::kw_strides | Rule::kw_rows | Rule::EOI | Rule::kw_else => {
            return None;
        }
        Rule::module | Rule::function | Rule::extern_decl | Rule::kw_func | Rule::kw_extern => {
            "'func' or 'extern'"
        }
        Rule::stmt | Rule::label => "a statement",
        Rule::name | Rule::typed | Rule::place => "a name",
        Rule::symbol => "a name that starts with '@'",
        Rule::shape | Rule::dummies | Rule::cell => "'['",
        Rule::format => "'block', 'cyclic' or '*'",
        Rule::assign_op => "'='",
        Rule::dots => "'..'",
        Rule::star => "'*'",
        Rule::text => "a string",
        _ => {
            return Some(
                spelling(rule).map_or("an expression".into(), |token| format!("'{token}'")),
            );
        }
    };
    Some(what.into())
}

macro_rules! spellings {
    ($($rule:ident $text:literal)*) => {
        /// The one text that a keyword or a piece of punctuation matches.
        fn spelling(rule: Rule) -> Option<&'static str> {
            match rule { $(Rule::$rule => Some($text),)* _ => None }
        }
    };
}

spellings! {
    arrow "->" at_least ">=" equals "=" question "?" colon ":" comma "," semicolon ";" open_paren "(" close_paren ")"
    open_bracket "[" close_bracket "]" open_brace "{" close_brace "}" kw_align "align" kw_assume "assume"
    kw_distribute "distribute" kw_else "else" kw_extern "extern" kw_for "for" kw_func "func" kw_if "if" kw_in "in"
    kw_post "post" kw_prefetch "prefetch" kw_processors "processors" kw_step "step" kw_strides "strides" kw_template "template" kw_var "var"
    kw_wait "wait" kw_while "while" kw_with "with"
}
