//! The widest permutable band of a group of statements: rows that no pair left tied runs against.

use lxopt_ir::VarId;
use lxopt_nest::{Group, Span, bounded_extent, ends_in_channels, linear_part};
use lxopt_poly::{Plan, StmtId, vars};
use lxopt_sets::GaveUp;

use crate::Row;
use crate::row_search::RowSearch;

/// The most iterations of a loop that is not worth skewing.
const SHORT_LOOP: i64 = 9;

#[derive(Default)]
pub(crate) struct Band {
    pub rows: Vec<Row>,
    /// Whether one of the rows ties all pairs.
    pub has_parallel_row: bool,
}

/// Coefficients that a row must have, for some statements.
pub(crate) type Wanted = Vec<(StmtId, Vec<i64>)>;

impl Band {
    /// The band of `group` after the rows `so_far`. With a `guide`, it follows that array's subscripts while it can.
    pub fn of(group: &Group, so_far: &Plan, guide: Option<VarId>) -> Result<Self, GaveUp> {
        let mut spans: Vec<Span> = group.members.iter().map(|&id| group.span(id).clone()).collect();
        let mut search = RowSearch::new(group, so_far);
        let mut band = Self::default();
        let mut dimensions =
            0..guide.and_then(|array| group.nest.function.vars[array].rank).unwrap_or(0);
        while spans.iter().any(|span| span.freedom() > 0) {
            let found = match guide.zip(dimensions.next()) {
                Some((array, dimension)) => match subscripts(group, &spans, array, dimension)? {
                    wanted if wanted.is_empty() => continue,
                    wanted => search.find(&spans, &wanted, true)?,
                },
                None => match shared_loop(group, &spans)? {
                    Some(row) => Some(row),
                    // Skewing and reversal would only blur a band that threads can already share.
                    None => {
                        let gains = !band.has_parallel_row || band.sweeps_columns(group)?;
                        search.find(&spans, &[], gains && !is_one_sum(group)?)?
                    }
                },
            };
            let Some(row) = found else { break };
            if !band.rows.is_empty() && skews_a_short_loop(group, &row)? {
                break;
            }
            for (span, id) in spans.iter_mut().zip(&group.members) {
                span.fix(&row[id])?;
            }
            band.has_parallel_row |= group.is_parallel(&|id| row[&id].clone())?;
            band.rows.push(row);
        }
        // A diagonal of a grid is a poor loop unless another row completes the band.
        if let [time, space] = &band.rows[..]
            && spans.iter().any(|span| span.freedom() > 0)
            && !band.has_parallel_row
            && space[&group.leader()]
                .vars()
                .into_iter()
                .filter(|&var| !vars::is_parameter(var) && !time[&group.leader()].involves(var))
                .count()
                > 1
        {
            band.rows.pop();
        }
        Ok(band)
    }

    /// Whether it is a serial loop and the innermost of three. Its tiles would hold whole columns, and so only short runs of each row.
    fn sweeps_columns(&self, group: &Group) -> Result<bool, GaveUp> {
        let ([time, along], leader) = (&self.rows[..], group.leader()) else { return Ok(false) };
        let innermost = vars::iterator(group.nest.model.statements[leader].depth() - 1);
        Ok(group.freedom() == 3
            && along[&leader].involves(innermost)
            && !group.is_parallel(&|id| time[&id].clone())?)
    }
}

/// Whether `row` adds another iterator to one that has too few values to be worth a tile.
fn skews_a_short_loop(group: &Group, row: &Row) -> Result<bool, GaveUp> {
    for (&id, value) in row {
        let iterators = vars::unknowns(value.vars());
        // A skew that is as steep as the loop is long only lays its runs end to end.
        let steepest = iterators.iter().map(|&own| value.coefficient(own).abs()).max().unwrap_or(0);
        // The outermost may be a short time loop, by which the others are skewed.
        for &iterator in iterators.iter().skip(1) {
            if bounded_extent(group.nest, id, &iterator.into())?
                .is_some_and(|extent| extent <= SHORT_LOOP.max(steepest + 1))
            {
                return Ok(true);
            }
        }
    }
    Ok(false)
}

/// The iterator of a loop around the whole group, if that will do as it stands. This spares most nests the search.
fn shared_loop(group: &Group, spans: &[Span]) -> Result<Option<Row>, GaveUp> {
    let model = group.nest.model;
    let shared =
        group.members.iter().map(|&id| model.common_depth(group.members[0], id)).min().unwrap_or(0);
    'loops: for depth in 0..shared {
        for (span, &id) in spans.iter().zip(&group.members) {
            let must_wait = depth + 1 == model.statements[id].depth()
                && span.freedom() > 1
                && ends_in_channels(group.nest, id);
            if must_wait || !span.is_independent(&vars::iterator(depth).into())? {
                continue 'loops;
            }
        }
        if group.allows(&|id| model.forward(id, depth))? {
            return Ok(Some(
                group.members.iter().map(|&id| (id, model.forward(id, depth))).collect(),
            ));
        }
    }
    Ok(None)
}

/// The coefficients of one subscript of `array`, for the statements where it is not yet fixed.
fn subscripts(
    group: &Group,
    spans: &[Span],
    array: VarId,
    dimension: usize,
) -> Result<Wanted, GaveUp> {
    let mut wanted = Vec::new();
    for (&id, span) in group.members.iter().zip(spans) {
        let statement = &group.nest.model.statements[id];
        let reference = statement.references.iter().rfind(|own| own.place.var == array);
        if let Some(subscript) = reference.and_then(|own| own.subscripts[dimension].as_ref())
            && span.is_independent(subscript)?
        {
            wanted.push((id, linear_part(subscript, statement.depth())));
        }
    }
    // A common factor would only give the loop a step.
    let factor =
        wanted.iter().flat_map(|own| &own.1).fold(0, |all, &own| lxopt_sets::gcd(all, own));
    wanted.iter_mut().flat_map(|own| &mut own.1).for_each(|own| *own /= factor.max(1));
    Ok(wanted)
}

/// Whether all that is left of the group's deepest statement updates one cell, so that no order could be better.
fn is_one_sum(group: &Group) -> Result<bool, GaveUp> {
    let leader = group.leader();
    let written = group.nest.model.statements[leader].references.iter().filter(|own| own.writes);
    for subscript in written.flat_map(|own| &own.subscripts).flatten() {
        if group.span(leader).leaves_free(subscript)? {
            return Ok(false);
        }
    }
    Ok(true)
}
