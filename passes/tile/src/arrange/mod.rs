//! Builds the tiled plan from the outside in: cache tiles for a band, then its statements one after another
//! where they can be, then either a kernel or one more plain loop.

mod diamond;
mod innermost;

use itertools::Itertools;
use lxopt_ir::{Attrs, Format, attr};
use lxopt_nest::{Group, Nest};
use lxopt_pass::Target;
use lxopt_poly::{Plan, Row, StmtId, vars};
use lxopt_sets::{Aff, GaveUp};

use crate::kernel::{Kernel, Style};
use crate::sizes::Situation;
use crate::traffic::Traffic;

/// How many more loop bodies may ask for strips. Trying one costs as much as the whole nest.
const MOST_OTHER_BODIES: usize = 48;

/// The width of a strip of a `block` distribution: long enough for the prefetcher.
const STRIP_BYTES: i64 = 2048;

pub(crate) fn plan(
    nest: &Nest,
    target: &Target,
    makes_diamonds: bool,
) -> Result<Option<Plan>, GaveUp> {
    let is_cut = |row: &Row| {
        row.value
            .vars()
            .into_iter()
            .any(|var| !vars::is_parameter(var) && row.value.involves_in_floor(var))
    };
    let is_tiled = |row: &Row| is_cut(row) || row.attrs.has(attr::VECTOR);
    if nest.plan.tuples.iter().flatten().any(is_tiled) {
        return Ok(None);
    }
    let mut tiler = Tiler {
        nest,
        target,
        makes_diamonds,
        plan: Plan::from_fn(nest.model, |_| Vec::<Row>::new()),
    };
    let place = Place {
        group: Group::whole(nest),
        levels: (0..nest.plan.levels()).collect(),
        tiles: Vec::new(),
        may_distribute: false,
    };
    tiler.arrange(place)?;
    Ok(nest.unless_sparse(tiler.plan))
}

struct Tiler<'a> {
    nest: &'a Nest<'a>,
    target: &'a Target,
    makes_diamonds: bool,
    plan: Plan,
}

/// A group on its way down the new plan.
#[derive(Clone)]
struct Place<'a> {
    group: Group<'a>,
    /// The levels of the old plan that are still to be scanned, in an order that is legal.
    levels: Vec<usize>,
    /// The levels that have a tile, with its size.
    tiles: Vec<(usize, i64)>,
    /// Whether a shared loop already gives the statements the locality for which they were fused.
    may_distribute: bool,
}

/// A row for each statement of a group, with the attributes of its loop.
struct NewRow {
    levels: Vec<usize>,
    divisor: i64,
    attrs: Attrs,
}

impl NewRow {
    fn plain(level: usize) -> Self {
        Self::tile(level, 1)
    }

    fn tile(level: usize, size: i64) -> Self {
        Self { levels: vec![level], divisor: size, attrs: Attrs::default() }
    }

    fn marked(mut self, name: &str, count: i64) -> Self {
        self.attrs.set_flag(name);
        if count > 1 {
            self.attrs.set_expr(attr::JAM, count);
        }
        self
    }

    fn value(&self, plan: &Plan, id: StmtId) -> Aff {
        self.levels.iter().map(|&level| plan.value(id, level)).sum::<Aff>().floor_div(self.divisor)
    }
}

impl<'a> Place<'a> {
    fn with_group(&self, group: Group<'a>) -> Self {
        Self { group, levels: self.levels.clone(), tiles: self.tiles.clone(), ..*self }
    }

    fn tile_size(&self, level: usize) -> Option<i64> {
        self.tiles.iter().rfind(|own| own.0 == level).map(|own| own.1)
    }

    fn traffic(&self, body: &Group<'a>) -> Result<Option<Traffic<'a>>, GaveUp> {
        Traffic::of(body, &self.levels, &|level| self.tile_size(level))
    }
}

impl<'a> Tiler<'a> {
    fn old_row(&self, level: usize) -> impl Fn(StmtId) -> Aff + use<'a> {
        let plan = self.nest.plan;
        move |id| plan.value(id, level)
    }

    fn arrange(&mut self, mut place: Place<'a>) -> Result<(), GaveUp> {
        let old = self.nest.plan;
        place.levels.retain(|&level| {
            place.group.branches(old, level).is_none_or(|branches| branches.len() > 1)
        });
        let Some(mut first) = place.levels.first().copied() else { return Ok(()) };
        if let Some(branches) = place.group.branches(old, first) {
            return self.in_sequence(&place, branches);
        }
        if place.may_distribute {
            let clusters = self.clusters(&place)?;
            if clusters.len() > 1 {
                return self.in_sequence(&place, clusters);
            }
        }
        let body = place.group.leading_body();
        if let Some(traffic) = place.traffic(&body)? {
            let kernel = Kernel::choose(&traffic, &self.nest.context.settings);
            if self.cache_tiles(&mut place, &body, &traffic, &kernel)? {
                return self.arrange(place);
            }
            if self.strip_for_another(&mut place, &body)?
                || self.strip_by_distribution(&mut place, &traffic, &kernel)?
            {
                return self.arrange(place);
            }
            let is_one_nest = place.levels.iter().all(|&level| {
                level > traffic.axes[traffic.axes.len() - 1].level
                    || place.group.branches(old, level).is_none()
            });
            let is_fused = !place.may_distribute
                && kernel.style == Style::Stream
                && body.members != place.group.members;
            // Once the outer loop has ordered its dependences, the inner ones may have a better kernel.
            let is_hindered = kernel.style == Style::Stream
                && kernel.vector.is_none()
                && traffic.axes[1..].iter().any(|axis| !axis.is_permutable);
            if is_one_nest && !is_fused && !is_hindered && self.kernel(&place, &traffic, &kernel)? {
                return Ok(());
            }
            first = self.outermost(&place, &traffic, &kernel)?;
        }
        let attrs = old.tuples[place.group.members[0]]
            .get(first)
            .map(|row| row.attrs.clone())
            .unwrap_or_default();
        self.push(&mut place, &NewRow { attrs, ..NewRow::plain(first) })?;
        let is_placed = |&id: &StmtId| place.group.span(id).freedom() == 0;
        place.may_distribute = place.group.freedom() <= 1
            || !place.tiles.is_empty()
            || place.group.members.iter().any(is_placed);
        self.arrange(place)
    }

    /// The level whose loop comes next. The points of a parallel strip wait for the kernel that wants them in lanes.
    fn outermost(
        &self,
        place: &Place<'a>,
        traffic: &Traffic,
        kernel: &Kernel,
    ) -> Result<usize, GaveUp> {
        let (first, group) = (place.levels[0], &place.group);
        let is_in_lanes = kernel.vector.is_some_and(|(axis, _)| traffic.axes[axis].level == first);
        Ok(match place.levels.get(1) {
            Some(&second)
                if is_in_lanes
                    && place.tile_size(first).is_some()
                    && group.branches(self.nest.plan, second).is_none()
                    && group.is_parallel(&self.old_row(first))? =>
            {
                second
            }
            _ => first,
        })
    }

    fn in_sequence(&mut self, place: &Place<'a>, groups: Vec<Group<'a>>) -> Result<(), GaveUp> {
        for (position, group) in groups.into_iter().enumerate() {
            group
                .members
                .iter()
                .for_each(|&id| self.plan.tuples[id].push((position as i64).into()));
            self.arrange(place.with_group(group))?;
        }
        Ok(())
    }

    fn push(&mut self, place: &mut Place<'a>, row: &NewRow) -> Result<(), GaveUp> {
        let value = |id| row.value(self.nest.plan, id);
        place.group.members.iter().for_each(|&id| {
            self.plan.tuples[id].push(Row { value: value(id), attrs: row.attrs.clone() })
        });
        place.group = place.group.after(&value)?;
        match (row.levels.as_slice(), row.divisor) {
            (&[level], 1) => place.levels.retain(|&other| other != level),
            (&[level], size) => place.tiles.push((level, size)),
            _ => {}
        }
        Ok(())
    }

    /// The parts of a group that run one after another. Neighbours from one loop body stay together if one kernel suits them.
    fn clusters(&self, place: &Place<'a>) -> Result<Vec<Group<'a>>, GaveUp> {
        let statements = &self.nest.model.statements;
        let is_temporary = |id: StmtId, private_depth| {
            private_depth > 0
                && private_depth == statements[id].depth()
                && place
                    .group
                    .members
                    .iter()
                    .all(|&other| statements[other].depth() <= private_depth)
        };
        let components = place.group.batches(&is_temporary);
        if components.len() == 1 {
            return Ok(components);
        }
        let choose = |group: &Group<'a>| {
            Ok::<_, GaveUp>(
                place
                    .traffic(group)?
                    .map(|traffic| Kernel::choose(&traffic, &self.nest.context.settings)),
            )
        };
        let mut clusters: Vec<Group> = Vec::new();
        for next in components {
            if let Some(last) = clusters.last_mut()
                && last
                    .members
                    .iter()
                    .chain(&next.members)
                    .map(|&id| &statements[id].loops)
                    .all_equal()
            {
                let joined =
                    place.group.only(last.members.iter().merge(&next.members).copied().collect());
                let stays_together = match (choose(last)?, choose(&next)?, choose(&joined)?) {
                    (Some(first), Some(second), Some(both)) => {
                        first.is_like(&second) && both.is_like(&first)
                            || both.cycles <= first.cycles + second.cycles
                    }
                    _ => true,
                };
                if stays_together {
                    *last = joined;
                    continue;
                }
            }
            clusters.push(next);
        }
        Ok(clusters)
    }

    /// Keeps strips of a distributed parallel loop outermost, for the threads, where the kernel would take it inside.
    fn strip_by_distribution(
        &mut self,
        place: &mut Place<'a>,
        traffic: &Traffic,
        kernel: &Kernel,
    ) -> Result<bool, GaveUp> {
        let (level, leader) = (place.levels[0], place.group.leader());
        let row = self.old_row(level);
        let Some((format, _)) = self.nest.distribution_along(leader, &row(leader)) else {
            return Ok(false);
        };
        let moves_inside = kernel
            .inner
            .iter()
            .chain(kernel.vector.iter().map(|own| &own.0))
            .any(|&axis| traffic.axes[axis].level == level);
        if !place.tiles.is_empty()
            || traffic.axes.len() == 1
            || !moves_inside
            || !place.group.is_parallel(&row)?
        {
            return Ok(false);
        }
        let element_bytes = traffic.work.element_bytes as i64;
        let size = match format {
            Format::Cyclic(piece) => piece,
            _ => STRIP_BYTES / element_bytes,
        };
        if size * element_bytes < Target::LINE_BYTES {
            let message = format!(
                "threads do not follow the '{format}' distribution: they would share cache lines"
            );
            self.nest.remark(leader, &row(leader), message);
            return Ok(false);
        }
        self.push(place, &NewRow::tile(level, size))?;
        Ok(true)
    }

    /// Tiles the band for a loop body other than the leading one, if that runs several rows side by side.
    fn strip_for_another(
        &mut self,
        place: &mut Place<'a>,
        leading: &Group<'a>,
    ) -> Result<bool, GaveUp> {
        let group = place.group.clone();
        let others = group.members.iter().copied().filter(|&id| {
            !leading.members.contains(&id) && group.span(id).freedom() == group.freedom()
        });
        let bodies = others.chunk_by(|&id| &self.nest.model.statements[id].loops);
        for (_, members) in bodies.into_iter().take(MOST_OTHER_BODIES) {
            let body = group.only(members.collect());
            let Some(traffic) = place.traffic(&body)?.filter(|_| place.tiles.is_empty()) else {
                continue;
            };
            let kernel = Kernel::choose(&traffic, &self.nest.context.settings);
            if kernel.style != Style::Stream && self.cache_tiles(place, &body, &traffic, &kernel)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Tiles the band that starts here, if that pays.
    fn cache_tiles(
        &mut self,
        place: &mut Place<'a>,
        body: &Group<'a>,
        traffic: &Traffic,
        kernel: &Kernel,
    ) -> Result<bool, GaveUp> {
        let (nest, group) = (self.nest, &place.group);
        let (mut band, mut parallel) = (Vec::new(), Vec::new());
        for &level in &place.levels {
            if group.branches(nest.plan, level).is_some() || !group.allows(&self.old_row(level))? {
                break;
            }
            band.extend(traffic.axes.iter().position(|axis| axis.level == level));
        }
        let covers_body = band.len() == traffic.axes.len();
        band.retain(|&axis| place.tile_size(traffic.axes[axis].level).is_none());
        for &axis in &band {
            parallel.extend(
                group.is_parallel(&self.old_row(traffic.axes[axis].level))?.then_some(axis),
            );
        }
        let cycle = group
            .components(&|_, _| false)
            .into_iter()
            .find(|own| own.members.contains(&body.leader()));
        let is_pinned = !covers_body
            && cycle.is_some_and(|cycle| cycle.members.iter().any(|id| !body.members.contains(id)));
        if band.is_empty() || is_pinned && band.len() == 1 && parallel.is_empty() {
            return Ok(false);
        }
        let (is_inside_tile, is_shared) = (!place.tiles.is_empty(), body.members != group.members);
        let leader = body.leader();
        let distributed = band
            .iter()
            .copied()
            .filter(|&axis| {
                nest.distribution_along(leader, &self.old_row(traffic.axes[axis].level)(leader))
                    .is_some()
            })
            .collect();
        let is_repeated = nest.model.statements[leader].depth()
            > traffic.axes.len() + usize::from(traffic.has_channels);
        let situation = Situation {
            distributed,
            is_repeated,
            traffic,
            kernel,
            target: self.target,
            axes: band,
            parallel,
            is_inside_tile,
            is_shared,
            is_pinned,
        };
        let (tiles, reason) = situation.tiles();
        if tiles.iter().all(|own| own.1 == 1) {
            return Ok(false);
        }
        let rows = tiles
            .iter()
            .map(|&(axis, _)| self.old_row(traffic.axes[axis].level)(leader))
            .collect_vec();
        let (names, sizes) = (
            rows.iter().map(|row| nest.show(leader, row)).join(", "),
            tiles.iter().map(|own| own.1).join(" x "),
        );
        nest.remark(leader, &rows[0], format!("tiled ({names}) by {sizes} so that {reason}"));
        let mut tiles =
            tiles.into_iter().map(|(axis, size)| (traffic.axes[axis].level, size)).collect_vec();
        // In three dimensions only a narrow tile fits the cache, and so narrow a diamond spans few steps.
        if let (true, &[(space, width), (time, _)] | &[(space, width), _, (time, _)]) = (
            self.makes_diamonds
                && kernel.style == Style::Stream
                && situation.is_time_loop()
                && situation.parallel.is_empty(),
            tiles.as_slice(),
        ) && self.diamonds(place, time, (space, 2 * width))?
        {
            // A diamond is half as wide on average as at its middle.
            tiles[0].1 *= 2;
            tiles.pop();
        }
        for (level, size) in tiles {
            self.push(place, &NewRow::tile(level, size))?;
        }
        place.may_distribute = true;
        Ok(true)
    }
}
