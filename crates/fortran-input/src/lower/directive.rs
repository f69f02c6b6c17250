//! The directives that place data, with their dimensions reversed like those of the arrays.

use std::rc::Rc;

use lxopt_ir::{Align, Directive, Distribute, Expr, Format, Role, Stmt, StmtKind};

use super::Lowerer;
use super::names::Binding;
use super::value::{Array, Bounds, Value};
use crate::ast::{self, Arg, ArgKind, ExprKind, Mapping, MappingKind};
use crate::{Result, fail};

impl<'a> Lowerer<'a> {
    /// Writes a procedure's directives, or those of a `REDISTRIBUTE`. In an inlined procedure, what the caller has
    /// placed stays where it is, and so do arguments that are parts of arrays.
    pub(super) fn place(&mut self, mappings: &'a [Mapping], is_dynamic: bool) -> Result<()> {
        let (mut directives, mut newly_placed) = (Vec::new(), Vec::new());
        for Mapping { name, span, kind } in mappings {
            self.span = *span;
            let directive = match kind {
                MappingKind::Processors(extents) => self.processors(name, extents)?,
                MappingKind::Align(align) => self.align(name, align)?,
                MappingKind::Distribute(formats) => self.distribute(name, formats)?,
            };
            let subject = match &directive {
                Some(Directive::Align(align)) => Some(align.array),
                Some(Directive::Distribute(distribute)) => Some(distribute.target),
                _ => None,
            };
            if is_dynamic || subject.is_none_or(|var| !self.placed.contains(&var)) {
                newly_placed
                    .extend(subject.filter(|&var| self.function.vars[var].role != Role::Template));
                directives.extend(
                    directive.map(|directive| Stmt::new(StmtKind::Directive(directive), *span)),
                );
            }
        }
        if is_dynamic || self.callers.is_empty() || !newly_placed.is_empty() {
            self.out.extend(directives);
        }
        self.placed.extend(newly_placed);
        Ok(())
    }

    fn placeable(&mut self, name: &'a str) -> Result<Rc<Array>> {
        match self.resolve(name, self.span)? {
            Binding::Array(array) => Ok(array),
            _ => fail(self.span, format!("'{name}' is not an array or a template")),
        }
    }

    fn check_rank(&self, name: &str, array: &Array, given: Option<&[Arg]>) -> Result<()> {
        let rank = array.bounds.len();
        match given.map(<[Arg]>::len) {
            Some(given) if given != rank => {
                fail(self.span, format!("'{name}' has {rank} dimensions, but {given} are given"))
            }
            _ => Ok(()),
        }
    }

    /// A grid that depends on the number of processors is what lxopt chooses anyway.
    fn processors(&mut self, name: &str, extents: &'a [Arg]) -> Result<Option<Directive>> {
        let mut is_open = extents.is_empty() || !self.placed.is_empty();
        for extent in extents.iter().flat_map(Arg::exprs) {
            extent.walk(&mut |node| is_open |= node.base() == Some("number_of_processors"));
        }
        if is_open {
            return Ok(None);
        }
        match self.bounds(extents)?.into_iter().rev().map(|bounds| bounds.extent).collect() {
            Some(extents) => Ok(Some(Directive::Processors(name.into(), extents))),
            None => fail(self.span, "a processor grid needs explicit bounds"),
        }
    }

    fn distribute(&mut self, name: &'a str, formats: &'a [Arg]) -> Result<Option<Directive>> {
        let array = self.placeable(name)?;
        self.check_rank(name, &array, Some(formats))?;
        let formats =
            formats.iter().rev().map(|format| self.format(format)).collect::<Result<_>>()?;
        Ok(array
            .is_whole
            .then(|| Directive::Distribute(Distribute { target: array.element.var, formats })))
    }

    fn format(&mut self, format: &'a Arg) -> Result<Format> {
        let size = match (&format.kind, format.as_name()) {
            (ArgKind::Star(None) | ArgKind::Triplet([None, None, None]), _) => {
                return Ok(Format::Local);
            }
            (_, Some("block")) => return Ok(Format::Block),
            (_, Some("cyclic")) => return Ok(Format::Cyclic(1)),
            // `BLOCK(k)` promises that one round of `CYCLIC(k)` is enough.
            (ArgKind::Value(ast::Expr { kind: ExprKind::Apply(word, size), .. }), _)
                if matches!(word.as_str(), "block" | "cyclic" | "block_cyclic")
                    && size.len() == 1 =>
            {
                size[0].as_value()
            }
            _ => None,
        };
        match size {
            Some(size) => Ok(Format::Cyclic(self.constant(size)?)),
            None => fail(format.span, "expected 'block', 'cyclic', 'cyclic(k)' or '*'"),
        }
    }

    fn align(&mut self, name: &'a str, align: &'a ast::Align) -> Result<Option<Directive>> {
        let (array, target) = (self.placeable(name)?, self.placeable(&align.target)?);
        self.check_rank(name, &array, align.dummies.as_deref())?;
        self.check_rank(&align.target, &target, align.cell.as_deref())?;
        if !array.is_whole || !target.is_whole {
            return Ok(None);
        }
        let origins =
            self.element_at(&array.element, &vec![0.into(); array.bounds.len()]).subscripts;
        let (mut dummies, mut bindings, mut colons) = (Vec::new(), Vec::new(), Vec::new());
        for (dimension, (bounds, origin)) in
            array.bounds.iter().zip(origins.into_iter().rev()).enumerate()
        {
            let given = align.dummies.as_ref().map(|dummies| &dummies[dimension]);
            let var = self
                .iterator(given.and_then(Arg::as_name).unwrap_or(&format!("i{}", dimension + 1)));
            let position = Expr::from(var) - origin;
            let subscript = position.clone() + bounds.lower.clone();
            match given.map(|given| (&given.kind, given.as_name(), given.span)) {
                None | Some((ArgKind::Triplet([None, None, None]), ..)) => {
                    colons.push((position, subscript))
                }
                Some((_, Some(dummy), _)) => {
                    bindings.push((dummy, Binding::Value(Value::integer(subscript))))
                }
                Some((ArgKind::Star(None), ..)) => {}
                Some((.., span)) => return fail(span, "expected a name, ':' or '*'"),
            }
            dummies.insert(
                0,
                given.is_none_or(|given| !matches!(given.kind, ArgKind::Star(_))).then_some(var),
            );
        }
        let (before, cell) =
            self.nested(|this| this.shadowing(bindings, |this| this.cell(align, &target, colons)))?;
        if !before.is_empty() {
            return fail(self.span, "an alignment is linear in its dummies");
        }
        Ok(Some(Directive::Align(Align {
            array: array.element.var,
            dummies,
            target: target.element.var,
            cell,
        })))
    }

    /// The cell of `target`. `colons` has the position and the subscript of each dimension that has no name.
    fn cell(
        &mut self,
        align: &'a ast::Align,
        target: &Array,
        colons: Vec<(Expr, Expr)>,
    ) -> Result<Vec<Option<Expr>>> {
        let (mut colons, mut positions, span) = (colons.into_iter(), Vec::new(), self.span);
        let mismatch =
            || fail(span, "the two sides of this alignment have different numbers of ':'");
        for (dimension, bounds @ Bounds { lower, .. }) in target.bounds.iter().enumerate() {
            let subscript = match align.cell.as_ref().map(|cell| &cell[dimension]) {
                Some(Arg { kind: ArgKind::Star(None), .. }) => None,
                Some(arg @ Arg { kind: ArgKind::Value(_), .. }) => {
                    Some(self.subscript(arg, bounds, 0.into())?.0)
                }
                given => Some(match (given, colons.next()) {
                    (_, None) => return mismatch(),
                    (Some(triplet), Some((position, _))) => {
                        self.subscript(triplet, bounds, position)?.0
                    }
                    (None, Some((_, subscript))) if align.matches_subscripts => subscript,
                    (None, Some((position, _))) => position + lower.clone(),
                }),
            };
            positions.push(subscript.map(|subscript| subscript - lower.clone()));
        }
        if colons.next().is_some() {
            return mismatch();
        }
        let filled: Vec<_> = positions.iter().map(|own| own.clone().unwrap_or(0.into())).collect();
        let subscripts = self.element_at(&target.element, &filled).subscripts;
        Ok(subscripts
            .into_iter()
            .zip(positions.iter().rev())
            .map(|(subscript, own)| own.as_ref().map(|_| subscript))
            .collect())
    }
}
