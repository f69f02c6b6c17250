//! Reads the textual IR.

mod expr;
mod stmt;
mod syntax;
mod term;

use std::collections::HashMap;

use pest::iterators::Pair;

use crate::{
    Diagnostic, Dim, Extern, Function, Layout, Module, Param, Range, Role, Scalar, Shape, Span,
    Type, Var, VarId,
};
use syntax::{Rule, parts};

/// The largest file that is read.
pub const MAX_SOURCE_BYTES: usize = 16 << 20;
/// How deep brackets of any kind may nest.
pub const MAX_NESTING: usize = 200;
/// How many operators may apply one to the result of another, and how many arms an `if` may have.
pub const MAX_EXPRESSION_DEPTH: usize = 2000;

type Node<'s> = Pair<'s, Rule>;
type Parsed<T> = Result<T, Diagnostic>;

/// Parses, normalizes and verifies a module. Spans count bytes of `source`.
pub fn parse(source: &str) -> Result<Module, Vec<Diagnostic>> {
    let module = read_module(source).map_err(|error| vec![error])?;
    crate::verify(&module)?;
    Ok(module)
}

fn read_module(source: &str) -> Parsed<Module> {
    let items = parts(syntax::parse(source)?);
    let of_rule = |rule| items.iter().filter(move |item| item.as_rule() == rule).cloned();
    let externs = of_rule(Rule::extern_decl).map(read_extern).collect::<Parsed<Vec<_>>>()?;
    let functions = of_rule(Rule::function)
        .map(|item| Reader::function(item, &externs))
        .collect::<Parsed<_>>()?;
    Ok(Module { externs, functions })
}

fn read_extern(node: Node) -> Parsed<Extern> {
    let parts = parts(node);
    let scalar = |name: &Node| Scalar::from_name(name.as_str()).ok_or_else(|| unknown_type(name));
    let mut params = parts[1..].iter().map(scalar).collect::<Parsed<Vec<_>>>()?;
    let result = params.pop().expect("the grammar requires a result type");
    Ok(Extern { name: parts[0].as_str()[1..].into(), params, result, span: span_of(&parts[0]) })
}

/// Builds one function, resolving names and giving literals their types on the way.
struct Reader<'s> {
    function: Function,
    externs: &'s [Extern],
    scopes: Vec<HashMap<&'s str, VarId>>,
}

impl<'s> Reader<'s> {
    fn function(node: Node<'s>, externs: &'s [Extern]) -> Parsed<Function> {
        let mut reader =
            Self { function: Function::default(), externs, scopes: vec![HashMap::new()] };
        let nodes = parts(node);
        // A shape may name an argument that comes after it, so all are declared first.
        let params: Vec<_> =
            nodes.iter().filter(|node| node.as_rule() == Rule::typed).cloned().map(parts).collect();
        let vars = params
            .iter()
            .map(|typed| reader.declare_typed(typed, Role::Param))
            .collect::<Parsed<Vec<_>>>()?;
        for (typed, var) in params.iter().zip(vars) {
            let shape = typed.get(2).map(|shape| reader.shape(shape)).transpose()?;
            reader.function.params.push(Param { var, shape });
        }
        reader.function.attrs = reader.attrs(&nodes)?;
        for node in nodes {
            match node.as_rule() {
                Rule::symbol => {
                    (reader.function.name, reader.function.span) =
                        (node.as_str()[1..].into(), span_of(&node))
                }
                Rule::block => reader.function.body = reader.statements(node)?,
                _ => {}
            }
        }
        reader.function.normalize();
        Ok(reader.function)
    }

    fn declare(
        &mut self,
        name: &Node<'s>,
        role: Role,
        ty: Type,
        rank: Option<usize>,
    ) -> Parsed<VarId> {
        let var = self.function.vars.push(Var { name: name.as_str().into(), role, ty, rank });
        let scope = self.scopes.last_mut().expect("the function's scope is always open");
        match scope.insert(name.as_str(), var) {
            Some(_) => {
                Err(error(name, format!("'{}' is already declared in this scope", name.as_str())))
            }
            None => Ok(var),
        }
    }

    /// Declares `name: type[dims]`, given as its parts.
    fn declare_typed(&mut self, typed: &[Node<'s>], role: Role) -> Parsed<VarId> {
        let ty = Type::from_name(typed[1].as_str()).ok_or_else(|| unknown_type(&typed[1]))?;
        let rank = typed.get(2).map(|shape| {
            shape.clone().into_inner().filter(|part| part.as_rule() == Rule::dim).count()
        });
        self.declare(&typed[0], role, ty, rank)
    }

    fn lookup(&self, name: &Node) -> Parsed<VarId> {
        let found = self.scopes.iter().rev().find_map(|scope| scope.get(name.as_str()));
        found.copied().ok_or_else(|| error(name, format!("unknown name '{}'", name.as_str())))
    }

    fn in_new_scope<T>(&mut self, read: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        self.scopes.push(HashMap::new());
        let result = read(self);
        self.scopes.pop();
        result
    }

    fn shape(&self, node: &Node<'s>) -> Parsed<Shape> {
        let mut shape = Shape::default();
        for part in node.clone().into_inner() {
            match part.as_rule() {
                Rule::dim => shape.dims.push(match parts(part).as_slice() {
                    [star] if star.as_rule() == Rule::star => Dim::Unbounded,
                    [extent] => Dim::Range(Range::exclusive(0.into(), self.index(extent)?)),
                    range => Dim::Range(self.range(range)?),
                }),
                Rule::strides => shape.layout = Layout::Strided(self.indices(&parts(part))?),
                Rule::kw_rows => shape.layout = Layout::Rows,
                _ => {}
            }
        }
        Ok(shape)
    }

    /// Reads a range from its start, its dots and its end.
    fn range(&self, parts: &[Node<'s>]) -> Parsed<Range> {
        Ok(Range {
            start: self.index(&parts[0])?,
            end: self.index(&parts[2])?,
            inclusive: parts[1].as_str() == "..=",
        })
    }
}

fn span_of(node: &Node) -> Span {
    let start = node.as_span().start();
    Span { start, end: start + node.as_str().trim_end().len() }
}

fn error(node: &Node, message: impl Into<String>) -> Diagnostic {
    Diagnostic::error(span_of(node), message)
}

fn unknown_type(name: &Node) -> Diagnostic {
    error(name, format!("unknown type '{}'", name.as_str()))
}
