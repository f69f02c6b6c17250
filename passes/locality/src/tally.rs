//! The observer: finds the processor of each instance and the owner of each element.

use std::collections::{BTreeMap, HashMap, HashSet};

use indexmap::{IndexMap, IndexSet};
use itertools::Itertools;
use lxopt_interp::{Instance, Touch, Value};
use lxopt_ir::{Access, Diagnostic, Expr, Function, Scalar, Span, VarId};
use lxopt_placement::{Axis, Grid};

use crate::sites::{SITE, Site, Sites, is_counted};
use crate::{Counts, Locality, ReferenceCounts};

pub(crate) struct Tally<'a> {
    function: &'a Function,
    sites: &'a Sites,
    /// The grid as a template with so many axes sees it.
    grids: Vec<Grid>,
    /// The last value seen of each variable.
    scalars: Vec<Option<Value>>,
    /// For each site and each of its references, the number of its line in the report.
    lines: Vec<Vec<usize>>,
    locality: Locality,
    /// A number for each remote element on each processor.
    fetched: HashMap<(i64, Touch), usize>,
    /// Those numbers, with the lines that have counted them.
    counted: HashSet<(usize, usize)>,
    fault: Option<Diagnostic>,
}

impl<'a> Tally<'a> {
    pub fn new(
        function: &'a Function,
        sites: &'a Sites,
        grid: &Grid,
        scalars: Vec<Option<Value>>,
    ) -> Self {
        let rank = sites.list.iter().map(|site| site.placement.rank()).max().unwrap_or(0);
        let (lines, references) = lines(function, &sites.list);
        let locality = Locality {
            function: function.name.clone(),
            grid: grid.clone(),
            is_distributed: rank > 0,
            references,
            processors: BTreeMap::new(),
        };
        let grids = (0..=rank).map(|axes| grid.for_axes(axes)).collect();
        let (fetched, counted, fault) = Default::default();
        Self { function, sites, grids, scalars, lines, locality, fetched, counted, fault }
    }

    pub fn observe(&mut self, instance: &Instance) {
        for &(iterator, value) in instance.iterators {
            let var = self.sites.probes.get(&iterator).copied().unwrap_or(iterator);
            self.scalars[var.index()] = Some(Value::int(value, self.function.vars[var].ty.scalar));
        }
        let Some(number) = instance.stmt.attrs.int(SITE).filter(|_| self.fault.is_none()) else {
            return;
        };
        if self.count(number as usize, instance.accesses).is_none() {
            let message = "cannot tell where this runs or where its data is: an alignment or a template reads \
                an array, or a coordinate overflows";
            self.fault = Some(Diagnostic::error(instance.stmt.span, message));
        }
    }

    pub fn finish(self) -> Result<Locality, Diagnostic> {
        self.fault.map_or(Ok(self.locality), Err)
    }

    fn count(&mut self, number: usize, touches: &[Touch]) -> Option<()> {
        let (site, function) = (&self.sites.list[number], self.function);
        let processor = self.processor(site)?;
        let mut next = 0;
        for touch in touches.iter().filter(|touch| is_counted(touch.var, function, &site.placement))
        {
            let reference = self.reference_of(site, touch, next)?;
            next = reference + usize::from(site.references[reference].0.lanes == 1);
            let line = self.lines[number][reference];
            let mut own = Counts { accesses: 1, ..Counts::default() };
            let mut is_new_to_line = false;
            if !self.is_local(site, touch, processor)? {
                let (fresh, element) =
                    (self.fetched.len(), Touch { is_write: false, ..touch.clone() });
                let fetch = *self.fetched.entry((processor, element)).or_insert(fresh);
                (own.remote, own.distinct) = (1, u64::from(fetch == fresh));
                is_new_to_line = self.counted.insert((fetch, line));
            }
            *self.locality.processors.entry(processor).or_default() += own;
            *self.locality.references[line].processors.entry(processor).or_default() +=
                Counts { distinct: is_new_to_line.into(), ..own };
        }
        Some(())
    }

    /// The first reference from `next` on that can have made an access. Those in an arm that was not taken made none.
    fn reference_of(&self, site: &Site, touch: &Touch, next: usize) -> Option<usize> {
        let is_alike = |&at: &usize| {
            let (place, writes) = &site.references[at];
            place.var == touch.var && *writes == touch.is_write
        };
        let agrees = |&at: &usize| {
            let place = &site.references[at].0;
            place.subscripts.iter().zip(&touch.subscripts).rev().enumerate().all(|(back, own)| {
                let width = if back == 0 { place.lanes as i64 } else { 1 };
                self.value(own.0).is_none_or(|first| (first..first + width).contains(own.1))
            })
        };
        let mut alike = (next..site.references.len()).chain(0..next).filter(is_alike);
        alike.clone().find(agrees).or_else(|| alike.next())
    }

    fn processor(&self, site: &Site) -> Option<i64> {
        let axes = site.home.map_or(&[][..], |home| site.placement.axes(home));
        let grid = &self.grids[axes.len()];
        let owners = itertools::izip!(axes, &site.rows, grid.extents())
            .map(|(axis, row, &count)| self.owner(axis, count, self.value(row)?));
        Some(grid.number(owners.collect::<Option<Vec<_>>>()?))
    }

    fn is_local(&mut self, site: &Site, touch: &Touch, processor: i64) -> Option<bool> {
        let Some(template) = site.placement.template_of(touch.var) else { return Some(true) };
        let (axes, align) = (site.placement.axes(template), site.placement.alignment(touch.var));
        for (dummy, &subscript) in align.iter().flat_map(|own| &own.dummies).zip(&touch.subscripts)
        {
            if let Some(dummy) = dummy {
                self.scalars[dummy.index()] = Some(Value::int(subscript, Scalar::Index));
            }
        }
        let grid = &self.grids[axes.len()];
        let mut owners = Vec::new();
        for (axis, &count) in axes.iter().zip(grid.extents()) {
            owners.push(match align.map(|align| &align.cell[axis.dimension]) {
                Some(None) => None,
                Some(Some(at)) => Some(self.owner(axis, count, self.value(at)?)?),
                None => Some(self.owner(axis, count, touch.subscripts[axis.dimension])?),
            });
        }
        Some(grid.holds(processor, owners))
    }

    fn owner(&self, axis: &Axis, processors: i64, cell: i64) -> Option<i64> {
        let offset = cell.checked_sub(self.value(&axis.origin)?)?;
        Some(axis.deal(self.value(&axis.extent)?, processors).owner(offset))
    }

    fn value(&self, expr: &Expr) -> Option<i64> {
        Some(Value::of(expr, &|var: VarId| self.scalars[var.index()])?.bits as i64)
    }
}

/// The lines of the report. Copies of a statement, as guard elimination makes them, share theirs and show the deepest.
fn lines(function: &Function, sites: &[Site]) -> (Vec<Vec<usize>>, Vec<ReferenceCounts>) {
    let mut lines: IndexMap<(Span, VarId, bool, usize), (usize, ReferenceCounts)> = IndexMap::new();
    let mut statements = IndexSet::new();
    let of_site = |site: &Site| {
        let number = statements.insert_full(site.span).0 + 1;
        let line = |(at, (place, writes)): (usize, &(Access, bool))| {
            let own = || ReferenceCounts {
                statement: site.label.clone().unwrap_or_else(|| format!("S{number}")),
                text: function.show_place(place),
                writes: *writes,
                processors: BTreeMap::new(),
            };
            let entry = lines.entry((site.span, place.var, *writes, at));
            let line = entry.index();
            let shown = entry.or_insert_with(|| (site.depth, own()));
            if shown.0 < site.depth {
                *shown = (site.depth, own());
            }
            line
        };
        site.references.iter().enumerate().map(line).collect_vec()
    };
    (sites.iter().map(of_site).collect(), lines.into_values().map(|own| own.1).collect())
}
