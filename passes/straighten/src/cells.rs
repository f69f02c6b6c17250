//! Turns a small local array whose subscripts are all constants into one scalar for each element.

use itertools::Itertools;
use lxopt_ir::{Access, Block, Decl, Expr, Function, Stmt, StmtKind, VarId};

/// `block` with scalars in place of those of the arrays that it declares itself.
pub(crate) fn as_scalars(mut block: Block, function: &mut Function) -> Block {
    for position in (0..block.len()).rev() {
        let StmtKind::Decl(Decl { var, shape: Some(_), .. }) = block[position].kind else {
            continue;
        };
        let Some(elements) = elements(var, &block[position + 1..]) else { continue };
        let declaration = block.remove(position);
        for element in elements {
            let (name, ty) = (function.name_of(var).to_string(), function.vars[var].ty);
            let scalar = function.new_local(name, ty, None);
            for stmt in &mut block[position..] {
                stmt.rewrite_exprs(&mut |node| {
                    if matches!(node, Expr::Load(place) if *place == element) {
                        *node = scalar.into();
                    }
                });
                stmt.walk_mut(&mut |own| match &mut own.kind {
                    StmtKind::Assign(assign) if assign.target == element => {
                        assign.target = Access::new(scalar, Vec::new())
                    }
                    _ => {}
                });
            }
            let kind = StmtKind::Decl(Decl { var: scalar, shape: None, init: None });
            let first = block.iter().position(|stmt| stmt.mentions(scalar)).unwrap_or(position);
            match block.get(first).map(|stmt| &stmt.kind) {
                Some(StmtKind::Assign(assign))
                    if assign.target.var == scalar && !assign.value.mentions(scalar) =>
                {
                    block[first] = Stmt::define(scalar, assign.value.clone(), block[first].span)
                }
                _ => block.insert(first, Stmt { kind, ..declaration.clone() }),
            }
        }
    }
    block
}

/// The elements of `array` that `block` names, if they are all at constant positions.
fn elements(array: VarId, block: &[Stmt]) -> Option<Vec<Access>> {
    let mut places = Vec::new();
    for stmt in block {
        stmt.walk(&mut |own| places.extend(own.target().cloned()));
        stmt.walk_exprs(&mut |node| {
            places.extend(if let Expr::Load(place) = node { Some(place.clone()) } else { None })
        });
    }
    let places = places.into_iter().filter(|place| place.var == array).unique().collect_vec();
    let is_constant = |place: &Access| {
        place.lanes == 1 && place.subscripts.iter().all(|own| own.as_int().is_some())
    };
    (places.iter().all(is_constant) && !block.iter().any(|stmt| stmt.pins(array))).then_some(places)
}
