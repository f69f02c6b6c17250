//! The directives of HPF and Fortran D that place data.

use super::expr;
use super::node::{Node, Rule};
use crate::ast::{Align, Arg, Contents, Mapping, MappingKind};
use crate::{Result, fail};

impl Contents {
    /// Declares the templates of a directive, and gives what it says of each name.
    pub(super) fn mapping(&mut self, node: &Node) -> Result<Vec<Mapping>> {
        let mut mappings = Vec::new();
        let mut add = |name: String, kind| mappings.push(Mapping { name, span: node.span(), kind });
        if let Some(directive) = node.child(Rule::align_one) {
            for alignee in directive.children(Rule::alignee) {
                let align = align(&directive, expr::args(&alignee)?)?;
                let align = Align { matches_subscripts: align.dummies.is_none(), ..align };
                add(alignee.the(Rule::alignee_name).text().into(), MappingKind::Align(align));
            }
        }
        for one in node.children(Rule::distribute_one).flat_map(|d| d.children(Rule::distributee)) {
            add(one.name(), distribute(&one)?);
        }
        let extents = node.child(Rule::extents).map(|extents| expr::args(&extents)).transpose()?;
        for entity in node.children(Rule::entity) {
            let (name, dims) = (entity.name(), expr::args(&entity)?.or(extents.clone().flatten()));
            for property in node.all() {
                match (property.rule(), property.text()) {
                    (Rule::object_word, "template" | "decomposition") => {
                        self.template(&entity, dims.clone())?;
                    }
                    (Rule::object_word, "processors") => {
                        add(
                            name.clone(),
                            MappingKind::Processors(dims.clone().unwrap_or_default()),
                        );
                    }
                    (Rule::align, _) => {
                        let align = align(&property, expr::args(&property)?)?;
                        add(name.clone(), MappingKind::Align(align));
                    }
                    (Rule::distribute, _) => add(name.clone(), distribute(&property)?),
                    _ => {}
                }
            }
        }
        Ok(mappings)
    }

    fn template(&mut self, node: &Node, dims: Option<Vec<Arg>>) -> Result<()> {
        if dims.is_none() || self.entities.contains_key(&node.name()) {
            return fail(node.span(), "a template needs bounds, and a name of its own");
        }
        let entity = self.entity(node.name(), node.span());
        (entity.is_template, entity.dims) = (true, dims);
        Ok(())
    }
}

fn align(directive: &Node, dummies: Option<Vec<Arg>>) -> Result<Align> {
    let target = directive.the(Rule::align_target);
    Ok(Align {
        dummies,
        target: target.name(),
        cell: expr::args(&target)?,
        matches_subscripts: false,
    })
}

fn distribute(node: &Node) -> Result<MappingKind> {
    Ok(MappingKind::Distribute(expr::args(node)?.unwrap_or_default()))
}
