//! The entry point of a function that has a [`Linkage`]. The function itself is then `static`.

use itertools::Itertools;
use lxopt_ir::{Function, Linkage, Passing};

use crate::function::{self, Facts};
use crate::unit::Unit;

/// The definition of a function, and of its entry point if it has one.
pub(crate) fn define(unit: &Unit, function: &Function) -> String {
    let definition = function::define(unit, function);
    let Some(linkage) = function.linkage() else { return definition };
    let head = format!("$kernel void {}(", unit.symbol(&function.name));
    definition.replace(&head, &format!("static {head}"))
        + &entry_point(&Facts::new(unit, function), &linkage)
}

/// What a header says of a function.
pub(crate) fn prototype(unit: &Unit, function: &Function) -> String {
    let Some(linkage) = function.linkage() else { return function::prototype(unit, function) };
    let facts = Facts::new(unit, function);
    function::with_standard_bool(&signature(&facts, &linkage))
        + ";\n"
        + &function::local_prototypes(&facts)
}

fn signature(facts: &Facts, linkage: &Linkage) -> String {
    let (mut result, mut params) = ("void".to_owned(), Vec::new());
    for &(var, passing) in &linkage.params {
        match passing {
            Passing::Plain => params.push(facts.declarator(var, "", "")),
            Passing::Reference(stored) => {
                params.push(format!(
                    "const {} *{}",
                    facts.unit.scalar_type(stored),
                    facts.name(var)
                ));
            }
            Passing::Returned => result = facts.type_name(var),
        }
    }
    let params = if params.is_empty() { "void".into() } else { params.join(", ") };
    format!("{result} {}({params})", linkage.symbol)
}

fn entry_point(facts: &Facts, linkage: &Linkage) -> String {
    let (mut before, mut after) = (String::new(), String::new());
    let arguments = linkage.params.iter().map(|&(var, passing)| {
        let name = facts.name(var);
        match passing {
            Passing::Plain => name,
            Passing::Reference(_) => format!("*{name}"),
            Passing::Returned => {
                before = format!("  {} {name} = 0;\n", facts.type_name(var));
                after = format!("  return {name};\n");
                format!("&{name}")
            }
        }
    });
    let call = format!(
        "  {}({});\n",
        facts.unit.symbol(&facts.function.name),
        arguments.into_iter().join(", ")
    );
    format!("\n{} {{\n{before}{call}{after}}}\n", signature(facts, linkage))
}
