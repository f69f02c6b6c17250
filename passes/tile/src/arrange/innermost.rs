//! Ends a group's tuples with the loops of its kernel, and says what those are for.

use itertools::Itertools;
use lxopt_ir::{Attrs, attr};
use lxopt_nest::{Group, Motion};
use lxopt_poly::StmtId;
use lxopt_sets::GaveUp;

use super::{NewRow, Place, Tiler};
use crate::kernel::{Kernel, Style};
use crate::traffic::Traffic;

/// How many rows of an array are read side by side when a reduction walks down its columns.
const ROWS_PER_VISIT: i64 = 8;

/// The most vectors across a tile for which a loop is not worth its while.
const NARROW_TILE: i64 = 8;

impl<'a> Tiler<'a> {
    /// Completes the tuples with the loops of `kernel`, if that is legal for the whole group.
    pub(super) fn kernel(
        &mut self,
        place: &Place<'a>,
        traffic: &Traffic,
        kernel: &Kernel,
    ) -> Result<bool, GaveUp> {
        let (around, points) = self.kernel_rows(place, traffic, kernel)?;
        let saved = place.group.members.iter().map(|&id| self.plan.tuples[id].len()).collect_vec();
        let mut inner = place.clone();
        let mut is_legal = self.push_if_legal(&mut inner, &around)?;
        let is_temporary =
            |id: StmtId, private_depth| private_depth == self.nest.model.statements[id].depth();
        let is_one_body = inner.group.leading_body().members == inner.group.members;
        let is_wavefront = around.iter().any(|row| row.levels.len() > 1);
        let parts = if is_one_body || is_wavefront {
            vec![inner.group.clone()]
        } else {
            with_whole_elements(&inner.group, inner.group.components(&is_temporary))
        };
        for (position, part) in parts.iter().enumerate().take_while(|_| is_legal).collect_vec() {
            part.members
                .iter()
                .filter(|_| parts.len() > 1)
                .for_each(|&id| self.plan.tuples[id].push((position as i64).into()));
            let mut own = inner.with_group(part.clone());
            is_legal &= self.push_if_legal(&mut own, &points)?;
            let rest = own
                .levels
                .iter()
                .filter(|&&level| {
                    part.branches(self.nest.plan, level).is_none_or(|own| own.len() > 1)
                })
                .map(|&level| NewRow::plain(level))
                .collect_vec();
            is_legal &= self.push_if_legal(&mut own, &rest)?;
        }
        if is_legal {
            self.explain(&place.group, traffic, kernel);
        } else {
            place
                .group
                .members
                .iter()
                .zip(saved)
                .for_each(|(&id, length)| self.plan.tuples[id].truncate(length));
        }
        Ok(is_legal)
    }

    fn push_if_legal(&mut self, place: &mut Place<'a>, rows: &[NewRow]) -> Result<bool, GaveUp> {
        for row in rows {
            // A tile's row is legal if the row that it cuts is, and that is the cheaper question.
            if !place.group.allows(&|id| {
                NewRow { divisor: 1, levels: row.levels.clone(), attrs: Attrs::default() }
                    .value(self.nest.plan, id)
            })? {
                return Ok(false);
            }
            self.push(place, row)?;
        }
        Ok(true)
    }

    /// The rows around the register tile's points, and the rows of those points.
    fn kernel_rows(
        &self,
        place: &Place<'a>,
        traffic: &Traffic,
        kernel: &Kernel,
    ) -> Result<(Vec<NewRow>, Vec<NewRow>), GaveUp> {
        let level = |axis: usize| traffic.axes[axis].level;
        let side_by_side =
            [kernel.jam, kernel.vector].into_iter().flatten().map(|own| own.0).collect_vec();
        let outer = (0..traffic.axes.len())
            .filter(|axis| !kernel.inner.contains(axis) && !side_by_side.contains(axis));
        let mut around = outer.map(|axis| NewRow::plain(level(axis))).collect_vec();
        let is_imperfect = place.group.leading_body().members != place.group.members;
        for &axis in side_by_side.iter().filter(|&&axis| {
            kernel.style != Style::Stream || kernel.vector.is_some_and(|own| own.0 != axis)
        }) {
            let walks_columns = kernel.style == Style::Accumulate
                && traffic.axes[kernel.inner[0]].extent > ROWS_PER_VISIT
                && !traffic.has_reuse()
                && traffic.axes[axis].extent > kernel.width(axis);
            if let (true, &[reduction]) = (walks_columns, kernel.inner.as_slice())
                && traffic.streams.iter().any(|stream| {
                    stream.motions[axis] == Motion::Unit
                        && stream.motions[reduction] == Motion::Strided
                })
            {
                around.push(NewRow::tile(level(reduction), ROWS_PER_VISIT));
            }
            let row = NewRow::tile(level(axis), kernel.width(axis));
            if place.tile_size(level(axis)) != Some(row.divisor) {
                around.push(if is_imperfect && Some(&axis) == side_by_side.last() {
                    row.marked(attr::SPLIT, 1)
                } else {
                    row
                });
            }
        }
        let first_inner = around.len();
        around.extend(kernel.inner.iter().map(|&axis| NewRow::plain(level(axis))));
        if kernel.style == Style::Interleave {
            let (across, along) = (level(side_by_side[0]), level(kernel.inner[0]));
            let tied = around.iter().try_fold(place.group.leading_body(), |group, row| {
                group.after(&|id| row.value(self.nest.plan, id))
            })?;
            if !tied.is_parallel(&self.old_row(across))? {
                // Each run trails the one before it by two steps, so that what it needs from there has had time to arrive.
                around[first_inner].levels = vec![along, across, across];
            }
        }
        if kernel.style != Style::Stream {
            around[first_inner].attrs.set_flag(attr::SPLIT);
        }
        let jam = kernel.jam.map(|(axis, rows)| NewRow::plain(level(axis)).marked(attr::JAM, rows));
        let vector = kernel.vector.map(|(axis, vectors)| {
            // `--vectorize` runs pixels and channels as one loop, which takes no mark.
            if traffic.has_channels {
                return NewRow::plain(level(axis));
            }
            // A stream that a narrow tile bounds is written out whole.
            let whole = place
                .tile_size(level(axis))
                .map(|size| size / kernel.lanes)
                .filter(|&count| kernel.style == Style::Stream && count <= NARROW_TILE);
            NewRow::plain(level(axis)).marked(attr::VECTOR, whole.unwrap_or(vectors))
        });
        Ok((around, jam.into_iter().chain(vector).collect()))
    }

    fn explain(&self, group: &Group, traffic: &Traffic, kernel: &Kernel) {
        let leader = group.leader();
        let row = |axis: usize| self.old_row(traffic.axes[axis].level)(leader);
        let name = |axis: usize| format!("'{}'", self.nest.show(leader, &row(axis)));
        let rows = kernel.jam.map(|(axis, rows)| format!("{rows} iterations of {}", name(axis)));
        let vectors = kernel
            .vector
            .map(|(axis, count)| format!("{count} x {} lanes of {}", kernel.lanes, name(axis)));
        let (tile, inner) = (
            rows.into_iter().chain(vectors).join(" by "),
            kernel.inner.iter().map(|&axis| name(axis)).join(", "),
        );
        let innermost = kernel.vector.or(kernel.jam).map_or_else(|| kernel.inner[0], |own| own.0);
        let message = match kernel.style {
            Style::Stream if kernel.jam.is_some() => {
                format!("{} runs {tile} side by side, to load what they share once", group.names())
            }
            Style::Stream if innermost + 1 == traffic.axes.len() => return,
            Style::Stream => format!(
                "{} becomes the innermost loop of {}, as it walks memory in order",
                name(innermost),
                group.names()
            ),
            Style::Accumulate => {
                format!("{} accumulates over {inner} in a register tile of {tile}", group.names())
            }
            Style::Interleave => format!(
                "{} runs {tile} side by side, to hide the latency of its recurrence along {inner}",
                group.names()
            ),
        };
        self.nest.remark(leader, &row(innermost), message);
    }
}

/// Joins neighbours that store the fields of one element, since vectors can only store those together.
fn with_whole_elements<'a>(whole: &Group<'a>, parts: Vec<Group<'a>>) -> Vec<Group<'a>> {
    let element = |part: &Group| {
        let statement = &part.nest.model.statements[part.leader()];
        let target = statement.stmt.target()?;
        let (field, others) = target.subscripts.split_last()?;
        field.as_int().map(|_| (target.var, others.to_vec(), statement.loops.clone()))
    };
    let mut joined: Vec<Group> = Vec::new();
    for part in parts {
        match joined.last_mut() {
            Some(last) if element(last).is_some() && element(last) == element(&part) => {
                *last = whole.only(last.members.iter().merge(&part.members).copied().collect());
            }
            _ => joined.push(part),
        }
    }
    joined
}
