//! Declarations. Several may speak of one name, so each adds to its [`Entity`].

use lxopt_ir::Span;

use super::expr;
use super::node::{Node, Rule};
use crate::ast::{Class, Contents, Entity, Expr, ExprKind, Type, Use};
use crate::{Result, fail, unsupported};

/// The most values that one `DATA` statement may give.
const MAX_DATA: usize = 10_000;

pub fn type_spec(node: &Node) -> Result<Type> {
    let class = match node.the(Rule::class).text() {
        "integer" => Class::Integer,
        "real" => Class::Real,
        "logical" => Class::Logical,
        _ => Class::Double,
    };
    let bytes = node.child(Rule::digits).map(|digits| expr::operand(&digits)).transpose()?;
    Ok(Type { class, kind: bytes.or(expr::optional(node)?) })
}

impl Contents {
    pub(super) fn entity(&mut self, name: String, span: Span) -> &mut Entity {
        self.entities.entry(name).or_insert_with(|| Entity { span, ..Entity::default() })
    }

    /// Takes in a statement if it is a declaration, and says whether it is.
    pub(super) fn declare(&mut self, node: &Node) -> Result<bool> {
        match node.rule() {
            Rule::declaration | Rule::parameter | Rule::attribute_statement => {
                self.saves_all |= node.text() == "save";
                node.children(Rule::entity).try_for_each(|entity| self.describe(node, &entity))?;
            }
            Rule::implicit_none => self.is_implicit_none = true,
            Rule::implicit => node.all().try_for_each(|rule| self.implicit_rule(&rule))?,
            Rule::data => node.all().try_for_each(|set| self.data(&set))?,
            Rule::use_module => self.uses.push(use_module(node)),
            Rule::mapping => {
                let mappings = self.mapping(node)?;
                self.mappings.extend(mappings);
            }
            Rule::access => {
                let (is_private, names) = (node.text().starts_with("private"), node.names());
                self.hides_others |= is_private && names.is_empty();
                self.is_private.extend(names.into_iter().map(|name| (name, is_private)));
            }
            Rule::no_effect => {}
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn describe(&mut self, statement: &Node, node: &Node) -> Result<()> {
        let (entity, mut is_private) = (self.entity(node.name(), node.span()), None);
        if let Some(ty) = statement.child(Rule::type_spec)
            && entity.ty.replace(type_spec(&ty)?).is_some()
        {
            return fail(node.span(), format!("'{}' already has a type", node.name()));
        }
        let is_attribute =
            |part: &Node| matches!(part.rule(), Rule::attribute | Rule::attribute_word);
        for attribute in statement.all().filter(is_attribute) {
            match attribute.child(Rule::name).map_or(attribute.text(), |name| name.text()) {
                "dimension" => entity.dims = expr::args(&attribute)?,
                "save" => entity.is_saved = true,
                "external" => entity.is_external = true,
                "value" => entity.is_by_value = true,
                "parameter" => entity.is_constant = true,
                word @ ("public" | "private") => is_private = Some(word == "private"),
                "intent" | "intrinsic" | "target" | "contiguous" => {}
                other => return unsupported(attribute.span(), format!("'{other}' variables")),
            }
        }
        entity.is_constant |= statement.rule() == Rule::parameter;
        entity.dims = expr::args(node)?.or(entity.dims.take());
        entity.init = expr::optional(node)?.or(entity.init.take());
        self.is_private.extend(is_private.map(|is_private| (node.name(), is_private)));
        Ok(())
    }

    fn implicit_rule(&mut self, rule: &Node) -> Result<()> {
        let ty =
            type_spec(&rule.child(Rule::type_spec).unwrap_or_else(|| rule.the(Rule::plain_type)))?;
        for letters in rule.children(Rule::letters).map(|letters| letters.text().as_bytes()) {
            let range = letters[0]..=letters[letters.len() - 1];
            self.implicit.extend(range.map(|letter| (char::from(letter), ty.clone())));
        }
        Ok(())
    }

    fn data(&mut self, set: &Node) -> Result<()> {
        let (span, mut values) = (set.span(), Vec::new());
        for datum in set.children(Rule::datum) {
            let count = datum.number()?.unwrap_or(1) as usize;
            if values.len() + count > MAX_DATA {
                return fail(span, format!("'data' gives more than {MAX_DATA} values"));
            }
            values.extend(std::iter::repeat_n(expr::read(&datum.the(Rule::constant))?, count));
        }
        let names = set.names();
        let is_array =
            |name: &String| self.entities.get(name).is_some_and(|own| own.dims.is_some());
        if names.iter().any(is_array) {
            if names.len() > 1 {
                return unsupported(span, "'data' lists with an array and other names");
            }
            values = vec![Expr { kind: ExprKind::List(values), span }];
        }
        if names.len() != values.len() {
            return fail(span, "'data' needs as many values as names");
        }
        for (name, value) in names.into_iter().zip(values) {
            self.entity(name, span).init = Some(value);
        }
        Ok(())
    }
}

fn use_module(node: &Node) -> Use {
    let pair = |rename: Node| (rename.name(), rename.names().pop().unwrap_or_default());
    Use {
        module: node.name(),
        span: node.span(),
        is_only: node.child(Rule::only).is_some(),
        names: node.children(Rule::rename).map(pair).collect(),
    }
}
