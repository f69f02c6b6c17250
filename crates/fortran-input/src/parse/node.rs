//! The parse tree of one statement.

use lxopt_ir::Span;
use pest::Parser;
use pest::error::InputLocation;
use pest::iterators::Pair;

use crate::lines::Statement;
use crate::{Result, fail, unsupported};

#[derive(pest_derive::Parser)]
#[grammar = "parse/grammar.pest"]
struct Grammar;

#[derive(Clone)]
pub struct Node<'a> {
    pub pair: Pair<'a, Rule>,
    pub statement: &'a Statement,
}

impl<'a> Node<'a> {
    pub fn matching(rule: Rule, statement: &'a Statement) -> Option<Self> {
        let pair = Grammar::parse(rule, &statement.text).ok()?.next()?;
        Some(Self { pair, statement })
    }

    /// A statement or a directive inside a unit.
    pub fn parse(statement: &'a Statement) -> Result<Self> {
        let rule = if statement.is_directive { Rule::directive } else { Rule::statement };
        let error = match Grammar::parse(rule, &statement.text) {
            Ok(mut pairs) => {
                return Ok(Self { pair: pairs.next().expect("the rule has a child"), statement });
            }
            Err(error) => error,
        };
        refuse_by_name(statement)?;
        let (InputLocation::Pos(at) | InputLocation::Span((at, _))) = error.location;
        let what = if statement.is_directive { "directive" } else { "statement" };
        fail(statement.locate(at, at + 1), format!("cannot read this {what}"))
    }

    pub fn with(&self, pair: Pair<'a, Rule>) -> Self {
        Self { pair, statement: self.statement }
    }

    pub fn rule(&self) -> Rule {
        self.pair.as_rule()
    }

    pub fn text(&self) -> &'a str {
        self.pair.as_str()
    }

    pub fn span(&self) -> Span {
        self.statement.locate(self.pair.as_span().start(), self.pair.as_span().end())
    }

    pub fn all(&self) -> impl Iterator<Item = Self> + use<'a> {
        let statement = self.statement;
        self.pair.clone().into_inner().map(move |pair| Self { pair, statement })
    }

    pub fn children(&self, rule: Rule) -> impl Iterator<Item = Self> + use<'a> {
        self.all().filter(move |node| node.rule() == rule)
    }

    pub fn child(&self, rule: Rule) -> Option<Self> {
        self.children(rule).next()
    }

    /// A child that the grammar demands.
    pub fn the(&self, rule: Rule) -> Self {
        self.child(rule).expect("the grammar demands this child")
    }

    pub fn names(&self) -> Vec<String> {
        self.children(Rule::name).map(|name| name.text().into()).collect()
    }

    pub fn name(&self) -> String {
        self.the(Rule::name).text().into()
    }

    /// The value of its `digits`.
    pub fn number(&self) -> Result<Option<u32>> {
        let value = |digits: Self| {
            digits.text().parse().or_else(|_| fail(digits.span(), "this number is too large"))
        };
        self.child(Rule::digits).map(value).transpose()
    }
}

/// Statements outside the subset that are named by their first word.
const REFUSED_WORDS: &str = "allocatable allocate assign associate backspace close common critical deallocate \
    endfile entry enum equivalence flush include inquire namelist nullify open optional pause pointer print \
    procedure read realign rewind sequence stop submodule volatile write";

/// How other statements outside the subset start, and what they are.
const REFUSED_STARTS: [(&str, &str); 14] = [
    ("character", "character variables"),
    ("complex", "complex numbers"),
    ("doublecomplex", "complex numbers"),
    ("implicitcomplex", "complex numbers"),
    ("implicitcharacter", "character variables"),
    ("type", "derived types"),
    ("class", "derived types"),
    ("selecttype", "derived types"),
    ("errorstop", "'error stop' statements"),
    ("block", "'block' constructs"),
    ("goto", "computed and assigned 'go to' statements"),
    ("return", "alternate returns"),
    ("data", "'data' statements for parts of arrays"),
    ("#", "preprocessor lines"),
];

/// Fails if a statement that the grammar does not match is a construct with a name.
pub fn refuse_by_name(statement: &Statement) -> Result<()> {
    let text = statement.text.as_str();
    let action = text.strip_prefix("if(").and_then(after_brackets).unwrap_or(text);
    let span = statement.locate(text.len() - action.len(), text.len());
    if action.starts_with(|c: char| c.is_ascii_digit()) {
        return unsupported(statement.span(), "arithmetic 'if' statements");
    }
    if let Some(word) = REFUSED_WORDS.split(' ').find(|word| action.starts_with(word)) {
        return unsupported(span, format!("'{word}' statements"));
    }
    match REFUSED_STARTS.iter().find(|(start, _)| action.starts_with(start)) {
        Some((_, what)) => unsupported(span, what),
        None if text.contains('%') => unsupported(span, "derived types"),
        None if text.contains("=>") => unsupported(span, "pointers"),
        None if text.contains(['\'', '"']) => unsupported(span, "character strings"),
        None => Ok(()),
    }
}

/// What follows the bracket that closes an open one.
fn after_brackets(text: &str) -> Option<&str> {
    let mut depth = 1;
    let close = text.bytes().position(|byte| {
        depth += i32::from(byte == b'(') - i32::from(byte == b')');
        depth == 0
    })?;
    Some(&text[close + 1..])
}
