//! The options of the command line, other than those that come from the tables.
//!
//! A language, form or action keeps its own options in a `clap::Args` struct, flattened into [`Args`].

use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use lxopt_pass::{FpMode, Settings};

/// Restructures loop nests for caches, vector units and threads, and says what it did and why.
#[derive(Debug, clap::Parser)]
#[command(name = "lxopt", version, args_override_self = true)]
pub struct Args {
    /// The input; `-` is standard input
    #[arg(default_value = "-", hide_default_value = true)]
    pub file: PathBuf,

    /// Write the result to this file, which a failed run leaves untouched
    #[arg(short, long, value_name = "OUT")]
    pub output: Option<PathBuf>,

    /// The language of the input [default: by its extension, else ir]
    #[arg(long, value_name = "LANGUAGE", value_parser = crate::input::parser())]
    pub input: Option<&'static crate::Language>,

    /// The form of the result [default: the language of the input]
    #[arg(long, value_name = "FORM", value_parser = crate::emit::parser())]
    pub emit: Option<&'static crate::Form>,

    /// What may be done to floating-point operations
    #[arg(long, value_name = "MODE", default_value = "strict", value_parser = fp_parser())]
    pub fp: FpMode,

    /// The value of a scalar argument, for reports and runs
    #[arg(long = "param", value_name = "NAME=VALUE", value_delimiter = ',', value_parser = parse_param)]
    pub params: Vec<(String, Number)>,

    /// Give the reason for each decision
    #[arg(long)]
    pub remarks: bool,

    /// Print the IR after each pass
    #[arg(long, alias = "mlir-print-ir-after-all")]
    pub print_ir_after_all: bool,
}

/// The value of a `--param`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    /// Written as an integer.
    Int(i64),
    /// Written with a point or an exponent.
    Float(f64),
}

/// The spellings of `--fp`.
pub(crate) const FP_MODES: [(&str, FpMode); 3] = [
    ("strict", FpMode::Strict),
    ("contract", FpMode::Contract),
    ("reassociate", FpMode::Reassociate),
];

impl Args {
    pub(crate) fn settings(&self) -> Settings {
        let integers = self.params.iter().filter_map(|(name, value)| match value {
            Number::Int(value) => Some((name.clone(), *value)),
            Number::Float(_) => None,
        });
        Settings { fp: self.fp, params: integers.collect(), ..Settings::default() }
    }
}

/// Reads the name of one of `choices` as its value.
pub(crate) fn one_of<T: Copy + Send + Sync + 'static>(
    choices: impl IntoIterator<Item = (clap::builder::PossibleValue, T)>,
) -> impl TypedValueParser<Value = T> {
    let choices: Vec<_> = choices.into_iter().collect();
    PossibleValuesParser::new(choices.iter().map(|(name, _)| name.clone())).map(move |given| {
        let choice = choices.iter().find(|(name, _)| name.get_name() == given);
        choice.expect("clap has checked the name").1
    })
}

fn fp_parser() -> impl TypedValueParser<Value = FpMode> {
    one_of(FP_MODES.map(|(name, mode)| (name.into(), mode)))
}

fn parse_param(text: &str) -> Result<(String, Number), String> {
    let (name, value) =
        text.split_once('=').filter(|(name, _)| !name.is_empty()).ok_or("expected NAME=VALUE")?;
    let is_whole = value.trim_start_matches(['+', '-']).bytes().all(|byte| byte.is_ascii_digit());
    let number = if is_whole {
        value.parse().map(Number::Int).ok()
    } else {
        value.parse().map(Number::Float).ok()
    };
    Ok((name.into(), number.ok_or(format!("'{value}' is not a 64-bit number"))?))
}
