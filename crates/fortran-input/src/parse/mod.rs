//! From statements to units.

mod block;
mod declare;
mod expr;
mod hpf;
mod node;

use lxopt_ir::Diagnostic;

use crate::ast::{Contents, File, Unit};
use crate::lines::Statement;
use crate::{Result, fail, unsupported};
use node::{Node, Rule};

/// A unit's statements, before they are read.
struct Outline<'a> {
    header: Node<'a>,
    statements: Vec<&'a Statement>,
    /// The label of its `END`.
    end_label: Option<u32>,
    contained: Vec<Outline<'a>>,
    /// The generic names and the procedures of its interface blocks.
    declared: Vec<Node<'a>>,
}

pub(crate) fn file(statements: &[Statement]) -> Result<File> {
    let (mut file, mut rest) = (File::default(), statements.iter());
    while let Some(first) = rest.next() {
        let outline = outline(first, &mut rest, 0)?;
        if outline.header.rule() == Rule::program {
            let message = "this unit is left out: only subroutines and functions are translated";
            file.warnings.push(Diagnostic::warning(first.span(), message));
        } else {
            add(&mut file, &outline, None)?;
        }
    }
    Ok(file)
}

fn outline<'a>(
    first: &'a Statement,
    rest: &mut std::slice::Iter<'a, Statement>,
    depth: usize,
) -> Result<Outline<'a>> {
    // A module's procedures may contain others, and those may not.
    let Some(header) = Node::matching(Rule::unit_start, first).filter(|_| depth <= 2) else {
        node::refuse_by_name(first)?;
        return fail(first.span(), "expected 'subroutine', 'function', 'module' or 'program'");
    };
    let mut unit = Outline {
        header,
        statements: Vec::new(),
        end_label: None,
        contained: Vec::new(),
        declared: Vec::new(),
    };
    let (mut interfaces, mut is_containing) = (0_usize, false);
    while let Some(statement) = rest.next() {
        let boundary = Node::matching(Rule::boundary, statement);
        match boundary.as_ref().map(Node::rule) {
            Some(Rule::interface) => {
                unit.declared.extend(boundary.filter(|own| own.child(Rule::name).is_some()));
                interfaces += 1;
            }
            Some(Rule::end_interface) if interfaces > 0 => interfaces -= 1,
            _ if interfaces > 0 => {
                let header =
                    Node::matching(Rule::unit_start, statement).filter(|_| interfaces == 1);
                unit.declared.extend(header.filter(|own| own.rule() == Rule::procedure));
            }
            Some(Rule::unit_end) => return Ok(Outline { end_label: statement.label, ..unit }),
            Some(Rule::contains) => is_containing = true,
            _ if is_containing => unit.contained.push(outline(statement, rest, depth + 1)?),
            _ => unit.statements.push(statement),
        }
    }
    fail(first.span(), "this unit has no 'end'")
}

fn add(file: &mut File, outline: &Outline, host: Option<&str>) -> Result<()> {
    let header = &outline.header;
    let (name, span) =
        (header.name(), header.child(Rule::name).map_or(header.span(), |n| n.span()));
    let symbol = match (header.child(Rule::bind), host) {
        (Some(bind), _) => bind.names().pop().unwrap_or(name.clone()),
        (None, Some(module)) => format!("__{module}_MOD_{name}"),
        (None, None) => format!("{name}_"),
    };
    let result = (header.child(Rule::function))
        .map(|_| header.child(Rule::result).map_or(name.clone(), |result| result.name()));
    let unit = Unit {
        name: name.clone(),
        span,
        symbol,
        dummies: header.child(Rule::dummies).map(|list| list.names()).unwrap_or_default(),
        host: host.map(String::from),
        contents: contents(outline, result.as_deref()),
        result,
    };
    let is_module = header.rule() == Rule::module;
    let units = if is_module { &mut file.modules } else { &mut file.procedures };
    if units.insert(name.clone(), unit).is_some() {
        return fail(span, format!("'{name}' is defined twice"));
    }
    let mut procedures = outline.contained.iter().filter(|_| is_module);
    procedures.try_for_each(|procedure| add(file, procedure, Some(&name)))
}

fn contents(outline: &Outline, result: Option<&str>) -> Result<Contents> {
    let header = &outline.header;
    if let Some(inner) = outline.contained.first().filter(|_| header.rule() != Rule::module) {
        return unsupported(inner.header.span(), "internal procedures");
    }
    let mut contents = Contents::default();
    if let (Some(result), Some(ty)) = (result, header.child(Rule::type_spec)) {
        contents.entity(result.into(), header.span()).ty = Some(declare::type_spec(&ty)?);
    }
    for procedure in &outline.declared {
        contents.entity(procedure.name(), procedure.span()).is_external = true;
    }
    block::read(&outline.statements, &mut contents)?;
    contents.body.extend(block::landing(outline.end_label, header.span()));
    Ok(contents)
}
