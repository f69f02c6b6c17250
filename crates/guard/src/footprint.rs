//! The box of subscripts that a function may use on one array argument.

use indexmap::IndexMap;
use lxopt_ir::{Access, BinaryOp, Expr, Span, VarId};

use crate::interval::Bounder;
use crate::program::{FAR, any, extreme, select};
use crate::sites::{Domain, Site, Use};

/// One access of an array.
pub(crate) struct Reference<'a> {
    pub(crate) access: &'a Access,
    pub(crate) domain: &'a Domain,
    pub(crate) span: Span,
}

pub(crate) struct Footprint<'a> {
    pub(crate) array: VarId,
    pub(crate) references: Vec<Reference<'a>>,
    pub(crate) is_written: bool,
    /// A test that holds if anything is accessed.
    pub(crate) is_used: Expr,
    /// The least and greatest subscript of each dimension, or the statement whose subscript has no
    /// bound. If nothing is accessed they are [`FAR`] and its negation.
    pub(crate) dims: Vec<Result<[Expr; 2], Span>>,
}

impl<'a> Footprint<'a> {
    pub(crate) fn of(array: VarId, sites: &'a [Site<'a>], bounder: &mut Bounder) -> Self {
        let (mut references, mut is_written) = (Vec::new(), false);
        for site in sites {
            if let Use::Access { access, writes } = site.what
                && access.var == array
            {
                references.push(Reference { access, domain: &site.domain, span: site.span });
                is_written |= writes;
            }
        }
        let function = bounder.reader.function;
        let rank = function.vars[array].rank.unwrap_or(0);
        let pieces = references.iter().flat_map(|reference| reference.domain.points.pieces());
        let is_used = match rank {
            0 => Expr::bool(true),
            _ => any(pieces.map(|piece| bounder.is_reached(piece)).collect::<Vec<_>>()),
        };
        let name = function.name_of(array);
        let is_used = bounder.program.name(&format!("{name}_used"), is_used);
        let dims = (0..rank).map(|dim| subscripts(&references, dim, name, bounder)).collect();
        Self { array, references, is_written, is_used, dims }
    }
}

fn subscripts(
    references: &[Reference],
    dim: usize,
    name: &str,
    bounder: &mut Bounder,
) -> Result<[Expr; 2], Span> {
    let mut by_condition: IndexMap<Expr, [Vec<Expr>; 2]> = IndexMap::new();
    for Reference { access, domain, span } in references {
        let further = if dim + 1 == access.subscripts.len() { access.lanes as i64 - 1 } else { 0 };
        for piece in domain.points.pieces() {
            let is_reached = bounder.is_reached(piece);
            if is_reached != Expr::bool(false) {
                let interval = bounder.interval(&access.subscripts[dim], &domain.iterators, piece);
                let [least, most] = interval.ends().ok_or(*span)?;
                let [lows, highs] = by_condition.entry(is_reached).or_default();
                lows.push(least);
                highs.push(most + further);
            }
        }
    }
    Ok([(0, BinaryOp::Min, FAR, "first"), (1, BinaryOp::Max, -FAR, "last")].map(
        |(side, op, none, word)| {
            let ends = by_condition.iter().filter_map(|(is_reached, ends)| {
                Some(select(is_reached.clone(), extreme(op, ends[side].clone())?, none.into()))
            });
            bounder
                .program
                .name(&format!("{name}_{word}"), extreme(op, ends).unwrap_or(none.into()))
        },
    ))
}
