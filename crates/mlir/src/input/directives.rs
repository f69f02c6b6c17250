//! The `lxopt.*` attributes, which carry the IR's attributes and its directives.

use lxopt_ir::{AttrValue, Attrs, Block, Diagnostic, Expr, Function, Stmt, StmtKind};
use melior::ir::operation::OperationLike;
use melior::ir::{Attribute, AttributeLike, TypeLike, ValueLike};

use super::lift::{Care, Lifted, Lifter};
use super::maps;
use super::ops::{self, Inspect, Node};

/// On a function: directives and `assume`s in the IR's syntax, about its arguments.
const DIRECTIVES: &str = "lxopt.directives";

impl<'c> Lifter<'_, 'c> {
    /// `lxopt.name = value` on a loop or a store is `#[name = value]`.
    pub(super) fn attributes(&self, op: Node<'c>) -> Lifted<Attrs> {
        let mut attrs = Attrs::default();
        for (name, value) in (0..op.discardable_attribute_count())
            .filter_map(|n| op.discardable_attribute_at(n).ok())
        {
            let name = name.as_string_ref();
            let Some(name) = name.as_str().ok().and_then(|name| name.strip_prefix("lxopt.")) else {
                continue;
            };
            let is_word = name.starts_with(char::is_alphabetic)
                && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
            let Some(value) = self.attribute_value(value).filter(|_| is_word) else {
                return self.decline(format!(
                    "'lxopt.{name}' is not a unit, an integer, or a map of the nest's iterators"
                ));
            };
            attrs.set(name, value);
        }
        Ok(attrs)
    }

    fn attribute_value(&self, value: Attribute<'c>) -> Option<AttrValue> {
        if let Some(map) = ops::affine_map(value) {
            let iterators: Vec<_> = self.iterators.iter().map(|&var| Expr::Var(var)).collect();
            let fits = map.dim_count() == iterators.len() && map.symbol_count() == 0;
            return fits.then(|| {
                AttrValue::Tuple(
                    maps::results(map, &iterators).into_iter().map(Into::into).collect(),
                )
            });
        }
        ops::integer(value)
            .map(|value| AttrValue::Expr(value.into()))
            .or(value.is_unit().then_some(AttrValue::Flag))
    }

    /// The directives of the function that holds the run. It must come before any other translation.
    pub(super) fn placement(&mut self, holder: Node<'c>) -> Lifted<Block> {
        let Some(value) = holder.attr(DIRECTIVES) else { return Ok(Vec::new()) };
        let span = self.locator.span(holder);
        let fault =
            |message: &str| Diagnostic::error(span, format!("in '{DIRECTIVES}': {message}"));
        let text = ops::string(value).ok_or_else(|| fault("expected a string"))?;
        let words: Vec<_> = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').collect();
        // An array that is placed needs all of its extents.
        let care = std::mem::replace(&mut self.care, Care::Literal);
        for argument in holder.body(0).into_iter().flat_map(ops::arguments) {
            if !words.contains(&&*self.name(argument, "")) {
                continue;
            } else if argument.r#type().is_mem_ref() {
                self.memory(argument)?;
            } else {
                self.value(argument)?;
            }
        }
        self.care = care;
        let mut signature = Function { name: "f".into(), ..self.function.clone() };
        signature.normalize();
        let signature = signature.to_string();
        let header = signature.trim_end().trim_end_matches('}');
        let parsed = lxopt_ir::parse(&format!("{header}{text}\n}}"))
            .map_err(|faults| fault(&faults[0].message))?;
        let is_directive =
            |stmt: &Stmt| matches!(stmt.kind, StmtKind::Directive(_) | StmtKind::Assume(_));
        match <[Function; 1]>::try_from(parsed.functions) {
            // The arguments are the first variables of both functions, in one order.
            Ok([parsed])
                if parsed.body.iter().all(is_directive)
                    && !parsed.body.iter().any(reads_memory) =>
            {
                self.function.vars = parsed.vars;
                Ok(parsed.body.into_iter().map(|stmt| Stmt { span, ..stmt }).collect())
            }
            _ => Err(fault("expected only directives, and 'assume' on scalars")),
        }
    }
}

fn reads_memory(stmt: &Stmt) -> bool {
    stmt.kind.exprs().into_iter().any(Expr::has_load)
}
