//! Typed pass options, spelled as in `mlir-opt`: `sizes=32,32 wavefront`.

use indexmap::IndexMap;
use itertools::Itertools;

use crate::did_you_mean;

/// One option of a pass.
#[derive(Clone, Copy, Debug)]
pub struct OptionSpec {
    /// Its name, in kebab case.
    pub name: &'static str,
    /// The values that it takes.
    pub kind: OptionKind,
    /// Its value when it is not given, as a user would write it; empty for none.
    pub default: &'static str,
    /// One line for `--help`.
    pub help: &'static str,
}

/// The values that an option takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OptionKind {
    /// `true` or `false`; the bare name means `true`.
    Flag,
    /// An integer from the first bound to the second.
    Int(i64, i64),
    /// Such integers, separated by `,` or `x`.
    Ints(i64, i64),
    /// One of these words.
    Choice(&'static [&'static str]),
    /// Any word.
    Text,
}

/// Why a pass's options were refused.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct OptionError {
    /// The byte of the option text where the faulty option starts.
    pub offset: usize,
    /// What is wrong with it.
    pub message: String,
}

/// The checked values of a pass's options.
#[derive(Clone, Debug, Default)]
pub struct Options(IndexMap<&'static str, Value>);

#[derive(Clone, Debug)]
enum Value {
    Ints(Vec<i64>),
    Text(String),
}

impl Options {
    /// Reads `name=value` pairs separated by spaces, and fills in the defaults.
    pub fn parse(specs: &[OptionSpec], text: &str) -> Result<Self, OptionError> {
        let mut values = IndexMap::new();
        for spec in specs.iter().filter(|spec| !spec.default.is_empty()) {
            values.insert(
                spec.name,
                spec.read(spec.default).map_err(|message| OptionError { offset: 0, message })?,
            );
        }
        let mut offset = 0;
        for item in text.split(|letter: char| letter.is_ascii_whitespace()) {
            if !item.is_empty() {
                let fail = |message| OptionError { offset, message };
                let (name, value) = item.split_once('=').unwrap_or((item, ""));
                let spec = specs
                    .iter()
                    .find(|spec| spec.name == name)
                    .ok_or_else(|| fail(unknown(name, specs)))?;
                values.insert(spec.name, spec.read(value).map_err(fail)?);
            }
            offset += item.len() + 1;
        }
        Ok(Self(values))
    }

    /// Whether a flag is set.
    pub fn flag(&self, name: &str) -> bool {
        self.text(name) == Some("true")
    }

    /// The value of an integer option, if it has one.
    pub fn int(&self, name: &str) -> Option<i64> {
        self.ints(name).first().copied()
    }

    /// The values of a list option; empty if it has none.
    pub fn ints(&self, name: &str) -> &[i64] {
        match self.0.get(name) {
            Some(Value::Ints(values)) => values,
            _ => &[],
        }
    }

    /// The value of a choice or a text option, if it has one.
    pub fn text(&self, name: &str) -> Option<&str> {
        match self.0.get(name)? {
            Value::Text(text) => Some(text),
            Value::Ints(_) => None,
        }
    }
}

impl OptionKind {
    /// The values that it takes, in words.
    pub fn describe(self) -> String {
        match self {
            Self::Flag => "'true' or 'false'".into(),
            Self::Int(least, most) => format!("an integer from {least} to {most}"),
            Self::Ints(least, most) => format!("a list of integers from {least} to {most}"),
            Self::Choice(words) => words.iter().map(|word| format!("'{word}'")).join(" or "),
            Self::Text => "a word".into(),
        }
    }
}

impl OptionSpec {
    fn read(&self, text: &str) -> Result<Value, String> {
        let int = |digits: &str, least, most| {
            digits.parse().ok().filter(|value| (least..=most).contains(value))
        };
        let value = match self.kind {
            OptionKind::Flag if text.is_empty() => Some(Value::Text("true".into())),
            OptionKind::Flag => matches!(text, "true" | "false").then(|| Value::Text(text.into())),
            OptionKind::Int(least, most) => {
                int(text, least, most).map(|value| Value::Ints(vec![value]))
            }
            OptionKind::Ints(least, most) => text
                .split([',', 'x'])
                .map(|digits| int(digits, least, most))
                .collect::<Option<_>>()
                .map(Value::Ints),
            OptionKind::Choice(words) => words.contains(&text).then(|| Value::Text(text.into())),
            OptionKind::Text => (!text.is_empty()).then(|| Value::Text(text.into())),
        };
        value.ok_or_else(|| {
            format!("option '{}' takes {}, not '{text}'", self.name, self.kind.describe())
        })
    }
}

fn unknown(name: &str, specs: &[OptionSpec]) -> String {
    match specs {
        [] => format!("unknown option '{name}': this pass takes none"),
        _ => format!(
            "unknown option '{name}': this pass takes {}{}",
            specs.iter().map(|spec| format!("'{}'", spec.name)).join(", "),
            did_you_mean(name, specs.iter().map(|spec| spec.name))
        ),
    }
}
