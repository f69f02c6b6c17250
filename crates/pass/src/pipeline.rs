//! Sequences of configured passes, spelled as in `mlir-opt`: `align,tile{sizes=32,32},hnf-codegen`.
//!
//! Every pass runs on functions, so `builtin.module(…)`, `func.func(…)` and `any(…)` only group.

use std::fmt;

use itertools::Itertools;

use crate::{OptionError, Options, PassInfo, Registry, did_you_mean};

const WRAPPERS: [&str; 3] = ["builtin.module", "func.func", "any"];

/// Passes with their options, in the order in which they run. It prints as it is parsed.
#[derive(Clone, Debug, Default)]
pub struct Pipeline {
    pub(crate) steps: Vec<Step>,
}

#[derive(Clone, Debug)]
pub(crate) struct Step {
    pub(crate) pass: PassInfo,
    pub(crate) options: Options,
    option_text: String,
}

/// Why the text of a pipeline was refused.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct PipelineError {
    /// The byte of the text where the fault starts.
    pub offset: usize,
    /// What is wrong there.
    pub message: String,
}

impl Pipeline {
    /// Reads a list of passes and named pipelines.
    pub fn parse(registry: &Registry, text: &str) -> Result<Self, PipelineError> {
        let mut pipeline = Self::default();
        Parser { registry, text, offset: 0, expands_names: true }.list(&mut pipeline)?;
        Ok(pipeline)
    }

    /// Appends a pass with the options `option_text`.
    pub fn push(&mut self, pass: &PassInfo, option_text: &str) -> Result<(), OptionError> {
        let options = Options::parse(pass.options, option_text)?;
        self.steps.push(Step {
            pass: *pass,
            options,
            option_text: option_text.split_ascii_whitespace().join(" "),
        });
        Ok(())
    }

    /// Moves each pass called `name` to just before the last earlier one called `before`, if there is one.
    pub fn move_before(&mut self, name: &str, before: &str) {
        for at in 0..self.steps.len() {
            let target = self.steps[..at].iter().rposition(|step| step.pass.name == before);
            if let Some(target) = target.filter(|_| self.steps[at].pass.name == name) {
                self.steps[target..=at].rotate_right(1);
            }
        }
    }

    /// Each pass by its name, as a pipeline of its own.
    pub fn passes(&self) -> impl Iterator<Item = (&'static str, Self)> {
        self.steps.iter().map(|step| (step.pass.name, Self { steps: vec![step.clone()] }))
    }

    /// Appends the passes of `other`.
    pub fn append(&mut self, other: Self) {
        self.steps.extend(other.steps);
    }
}

impl fmt::Display for Pipeline {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let spell = |step: &Step| match step.option_text.as_str() {
            "" => step.pass.name.to_owned(),
            options => format!("{}{{{options}}}", step.pass.name),
        };
        write!(f, "{}", self.steps.iter().map(spell).join(","))
    }
}

struct Parser<'a> {
    registry: &'a Registry,
    text: &'a str,
    offset: usize,
    /// False inside a named pipeline, which therefore cannot contain itself.
    expands_names: bool,
}

impl<'a> Parser<'a> {
    /// Reads the whole text. Wrappers are counted instead of recursed into, so any depth is safe.
    fn list(mut self, pipeline: &mut Pipeline) -> Result<(), PipelineError> {
        let mut open = Vec::new();
        let mut may_be_empty = true;
        loop {
            let (start, name) = self.name();
            if self.eat('(') {
                if !WRAPPERS.contains(&name) {
                    return fail(start, "only 'builtin.module', 'func.func' and 'any' take '('");
                }
                open.push(self.offset - 1);
                may_be_empty = true;
                continue;
            }
            if !name.is_empty() {
                self.element(start, name, pipeline)?;
            } else if !may_be_empty || !(self.rest().is_empty() || self.rest().starts_with(')')) {
                return fail(start, "expected the name of a pass");
            }
            while !open.is_empty() && self.eat(')') {
                open.pop();
            }
            if !self.eat(',') {
                break;
            }
            may_be_empty = false;
        }
        match (self.rest(), open.pop()) {
            ("", None) => Ok(()),
            ("", Some(bracket)) => fail(bracket, "this '(' is never closed"),
            _ => fail(self.offset, "expected ',' or the end of the pipeline"),
        }
    }

    fn element(
        &mut self,
        start: usize,
        name: &str,
        pipeline: &mut Pipeline,
    ) -> Result<(), PipelineError> {
        let registry = self.registry;
        if let Some(text) = registry.pipeline(name).filter(|_| self.expands_names) {
            return Parser { registry, text, offset: 0, expands_names: false }
                .list(pipeline)
                .or_else(|error| fail(start, format!("in the pipeline '{name}': {error}")));
        }
        let Some(pass) = registry.pass(name) else {
            let hint = did_you_mean(name, registry.passes().map(|pass| pass.name));
            return fail(start, format!("unknown pass '{name}'{hint}"));
        };
        let (start, options) = self.options()?;
        pipeline.push(pass, options).or_else(|error| fail(start + error.offset, error.message))
    }

    /// The text between braces, if there are any, and where it starts.
    fn options(&mut self) -> Result<(usize, &'a str), PipelineError> {
        if !self.eat('{') {
            return Ok((self.offset, ""));
        }
        let start = self.offset;
        let Some((options, _)) = self.rest().split_once('}') else {
            return fail(start - 1, "this '{' is never closed");
        };
        self.offset += options.len() + 1;
        Ok((start, options))
    }

    fn name(&mut self) -> (usize, &'a str) {
        self.skip_space();
        let (start, rest) = (self.offset, self.rest());
        let after = rest.trim_start_matches(|c: char| c.is_alphanumeric() || "-_.".contains(c));
        self.offset += rest.len() - after.len();
        (start, &self.text[start..self.offset])
    }

    fn eat(&mut self, token: char) -> bool {
        self.skip_space();
        let found = self.rest().starts_with(token);
        self.offset += usize::from(found);
        found
    }

    fn skip_space(&mut self) {
        self.offset = self.text.len() - self.rest().trim_start().len();
    }

    fn rest(&self) -> &'a str {
        &self.text[self.offset..]
    }
}

fn fail<T>(offset: usize, message: impl Into<String>) -> Result<T, PipelineError> {
    Err(PipelineError { offset, message: message.into() })
}
