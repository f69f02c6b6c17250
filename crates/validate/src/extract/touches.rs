//! The accesses that a statement makes. A vector reads lanes that it never uses, so these are more than its terms show.

use lxopt_ir::{Access, BinaryOp, Dim, Expr};
use lxopt_sets::{Aff, Conj, Constraint};

use super::Builder;
use crate::doubt::Doubt;
use crate::model::Touch;
use crate::piecewise::{Int, combinations};
use crate::tree::Node;
use crate::{Proof, vars};

impl Builder<'_, '_> {
    pub(super) fn touch_reads(
        &mut self,
        node: &Node,
        expr: &Expr,
        domain: &Conj,
        is_certain: bool,
    ) -> Proof {
        let function = &self.integers.table.function;
        let is_scalar = |test: &Expr| !function.type_of(test).is_vector();
        let (test, arms) = match expr {
            Expr::Select(test, a, b) if is_scalar(test) => (test, vec![(a, true), (b, false)]),
            Expr::Binary(op @ (BinaryOp::And | BinaryOp::Or), test, rest) if is_scalar(test) => {
                (test, vec![(rest, *op == BinaryOp::And)])
            }
            _ => return self.touch_eagerly(node, expr, domain, is_certain),
        };
        self.touch_reads(node, test, domain, is_certain)?;
        let test = self.integers.test(test, &0.into(), domain);
        for (arm, truth) in arms {
            let Some(test) = test.as_ref().filter(|_| arm.has_load()) else {
                self.touch_reads(node, arm, domain, false)?;
                continue;
            };
            let side = if truth { test.clone() } else { test.negated() };
            for piece in side.within(self.integers.solver, domain)? {
                self.touch_reads(node, arm, &piece, is_certain)?;
            }
        }
        Ok(())
    }

    fn touch_eagerly(
        &mut self,
        node: &Node,
        expr: &Expr,
        domain: &Conj,
        is_certain: bool,
    ) -> Proof {
        for operand in expr.operands() {
            self.touch_reads(node, operand, domain, is_certain)?;
        }
        self.model.has_vectors |= matches!(expr, Expr::Lane(..));
        match expr {
            Expr::Load(place) => self.touch(node, place, domain, false, is_certain),
            Expr::Var(var) if self.integers.changing.contains(var) => {
                self.touch(node, &Access::new(*var, Vec::new()), domain, false, is_certain)
            }
            _ => Ok(()),
        }
    }

    pub(super) fn touch(
        &mut self,
        node: &Node,
        access: &Access,
        domain: &Conj,
        is_write: bool,
        is_certain: bool,
    ) -> Proof {
        let (solver, (place, copy)) = (self.integers.solver, self.storage(access.var));
        let (lane, domain) = self.lanes(node, access, domain);
        let mask = access.mask.as_ref().map(|mask| self.integers.test(mask, &lane, &domain));
        let is_certain = is_certain && mask != Some(None);
        let limits = self.limits(access, &domain);
        let function = &self.integers.table.function;
        let row = function.short_row(access.var).filter(|_| function.crosses_rows(access));
        let pieces = match mask.flatten() {
            Some(mask) => mask.within(solver, &domain)?,
            None => vec![domain],
        };
        for piece in pieces {
            let cases = combinations(&piece, &access.subscripts, |subscript, piece| {
                let Some(value) = self.integers.scalar(subscript, piece) else {
                    return Ok(vec![(piece.clone(), None)]);
                };
                Ok(value.cases(solver, piece)?.into_iter().map(|(a, b)| (a, Some(b))).collect())
            })?;
            for (piece, mut own) in cases {
                if let Some(Some(last)) = own.last_mut() {
                    *last += &lane;
                    if let Some(length) = row
                        && !solver.implies(&piece, &Constraint::lt(&*last, length))?
                    {
                        return Err(Doubt::beyond(
                            node.span,
                            "a vector that runs on into the next row",
                        ));
                    }
                }
                self.model.touches.push(Touch {
                    moment: self.moment(node, piece),
                    var: access.var,
                    place,
                    subscripts: copy.iter().cloned().map(Some).chain(own).collect(),
                    limits: limits.clone(),
                    is_write,
                    is_certain,
                    awaited: self.awaited.clone(),
                });
            }
        }
        Ok(())
    }

    fn limits(&self, access: &Access, domain: &Conj) -> Vec<Option<[Int; 2]>> {
        let local = self.declared.iter().rfind(|own| own.var == access.var);
        let shape = local.map_or(self.shapes.get(&access.var), |own| own.shape.as_ref());
        let limits = |dim: &Dim| {
            let [first, last] = self.integers.bounds(dim.range()?, &Expr::index(1), domain);
            Some([first?, last?])
        };
        shape.iter().flat_map(|shape| &shape.dims).map(limits).collect()
    }
}

impl Touch {
    /// Its instances, each with the subscripts of its cell as far as they are known.
    pub(crate) fn graph(&self) -> Conj {
        let mut graph = self.moment.domain.clone();
        let known =
            self.subscripts.iter().enumerate().filter_map(|(at, own)| Some((at, own.as_ref()?)));
        graph.extend(known.map(|(at, own)| Constraint::equal(vars::subscript(at), own)));
        graph
    }

    /// Each subscript that the program writes, with its limits.
    pub(crate) fn dimensions(&self) -> impl Iterator<Item = (&Option<Aff>, &Option<[Int; 2]>)> {
        self.subscripts.iter().rev().zip(self.limits.iter().rev())
    }
}
