//! The new arrays of an expanded variable, and the accesses to them.
//!
//! In the static form each class has one array. In the others each assignment has one, and a class that reads choose
//! from has tables, shaped like its static array, of the statement and the iterators that wrote last: the φ function.

use std::collections::HashMap;

use indexmap::IndexMap;
use itertools::Itertools;
use lxopt_dataflow::{Action, Occurrence, Site, rewrite_occurrences};
use lxopt_ir::{
    Access, BinaryOp, Block, Decl, Dim, Expr, Function, Scalar, Shape, Stmt, StmtKind, VarId,
};
use lxopt_poly::vars;
use lxopt_sets::{Aff, GaveUp, Set, Var};

use super::classes::{Case, Class, Flow, Grain};
use super::{Form, Refusal};
use crate::cells::{self, Scanner};
use crate::edit::{self, Edits};

/// How an instance finds its cell: by some of its iterators, and then by some of the original subscripts.
#[derive(Clone)]
struct Layout {
    depths: Vec<usize>,
    /// The depths at which a block of iterations shares a cell. They come after the others.
    blocks: Vec<(usize, Grain)>,
    kept: Vec<bool>,
    dims: Vec<Dim>,
}

/// A new array, or a scalar if it has no dimension.
#[derive(Clone)]
struct Store {
    var: VarId,
    layout: Layout,
    starts_as_zero: bool,
}

/// What wrote the cells of a class last.
struct Tables {
    /// One more than the [`Site::occurrence`] of the statement, and 0 for the first value. Absent if there is only one.
    statement: Option<Store>,
    /// Its iterators at the depths that the class is not expanded along.
    iterators: IndexMap<usize, Store>,
}

/// Where the writes of one variable go.
pub(super) struct Expansion<'a> {
    flow: &'a Flow<'a>,
    var: VarId,
    /// By the occurrence of an assignment. One that has none stays in the variable.
    values: IndexMap<usize, Store>,
    tables: Vec<Tables>,
    /// The position in `tables` for the occurrence of an assignment.
    tables_of: HashMap<usize, usize>,
}

/// A case of a read, with the iterators that its sources are known to have.
type Resolved<'a> = (&'a Case, HashMap<usize, Aff>);

impl Store {
    fn cell(&self, iterator: &impl Fn(usize) -> Expr, subscripts: &[Expr]) -> Access {
        let kept =
            subscripts.iter().zip(&self.layout.kept).filter(|own| *own.1).map(|own| own.0.clone());
        let blocks = self.layout.blocks.iter().map(|&(depth, grain)| {
            Expr::binary(BinaryOp::FloorDiv, iterator(depth) - grain.start, grain.size.into())
        });
        let iterators = self.layout.depths.iter().map(|&depth| iterator(depth));
        Access::new(self.var, iterators.chain(blocks).chain(kept).collect())
    }
}

impl<'a> Expansion<'a> {
    /// Adds the new variables to `function`; `None` if everything has to stay in place.
    pub fn plan(
        function: &mut Function,
        flow: &'a Flow,
        shape: &Shape,
        form: Form,
        is_bounded: bool,
    ) -> Result<Option<Self>, Refusal> {
        let var = flow.sites[0].place.var;
        let mut this = Self {
            flow,
            var,
            values: IndexMap::new(),
            tables: Vec::new(),
            tables_of: HashMap::new(),
        };
        for class in flow.classes()? {
            if form == Form::Static {
                if !class.has_first_value {
                    let store = this.value_store(
                        function,
                        this.layout(&class.writes, &class.depths, &class.blocks, shape)?,
                    );
                    this.values
                        .extend(class.writes.iter().map(|site| (site.occurrence, store.clone())));
                }
                continue;
            }
            for (occurrence, sites) in
                &class.writes.iter().copied().chunk_by(|site| site.occurrence)
            {
                let sites = sites.collect_vec();
                if sites[0].place.subscripts.iter().any(|subscript| subscript.mentions(var)) {
                    return Err(Refusal::Because("it is its own subscript"));
                }
                let depths =
                    if form == Form::Ssa { Vec::new() } else { flow.counted_depths(&sites) };
                let store = this.value_store(function, this.layout(&sites, &depths, &[], shape)?);
                this.values.insert(occurrence, store);
            }
            if class.has_first_value && !is_bounded {
                return Err(Refusal::Because("which cells it has is not known"));
            }
            if class.is_chosen_from {
                this.add_tables(function, &class, shape, form)?;
            }
        }
        Ok((!this.values.is_empty()).then_some(this))
    }

    fn value_store(&self, function: &mut Function, layout: Layout) -> Store {
        Store {
            var: edit::local_like(function, self.var, layout.dims.len()),
            layout,
            starts_as_zero: false,
        }
    }

    /// Leaves out the loops that have no bounds, and the subscripts that the other loops determine.
    fn layout(
        &self,
        writes: &[&Site],
        depths: &[usize],
        blocks: &[(usize, Grain)],
        shape: &Shape,
    ) -> Result<Layout, Refusal> {
        let Flow { accesses, solver, outermost, .. } = *self.flow;
        let mut layout =
            Layout { depths: Vec::new(), blocks: Vec::new(), kept: Vec::new(), dims: Vec::new() };
        for (depth, grain) in
            depths.iter().map(|&depth| (depth, Grain::SINGLE)).chain(blocks.iter().copied())
        {
            let values = writes
                .iter()
                .map(|site| (&site.domain, vars::iterator(depth).into()))
                .collect_vec();
            let Some(range) = cells::range_of(accesses, &values, solver)? else { continue };
            if grain == Grain::SINGLE {
                layout.depths.push(depth);
                layout.dims.push(Dim::Range(range));
            } else {
                let block = |at: Expr| match at.as_int() {
                    Some(at) => at.saturating_sub(grain.start).div_euclid(grain.size).into(),
                    None => Expr::binary(BinaryOp::FloorDiv, at - grain.start, grain.size.into()),
                };
                layout.blocks.push((depth, grain));
                let last = block(range.past_end() - 1);
                layout.dims.push(Dim::Range(lxopt_ir::Range::inclusive(block(range.start), last)));
            }
        }
        for (dimension, declared) in shape.dims.iter().enumerate() {
            let is_fixed = cells::has_fixed_subscript(writes, dimension, &|var| {
                vars::depth_of(var)
                    .is_none_or(|depth| depth < outermost || layout.depths.contains(&depth))
            });
            layout.kept.push(!is_fixed);
            if !is_fixed {
                let range = cells::touched_range(accesses, writes, dimension, solver)?
                    .or(declared.range().cloned());
                layout
                    .dims
                    .push(Dim::Range(range.ok_or(Refusal::Because("its size depends on data"))?));
            }
        }
        Ok(layout)
    }

    fn add_tables(
        &mut self,
        function: &mut Function,
        class: &Class,
        shape: &Shape,
        form: Form,
    ) -> Result<(), Refusal> {
        let layout = if class.has_first_value {
            Layout {
                depths: Vec::new(),
                blocks: Vec::new(),
                kept: vec![true; shape.dims.len()],
                dims: shape.dims.clone(),
            }
        } else {
            self.layout(
                &class.writes,
                if form == Form::Ssa { &[] } else { &class.depths },
                &[],
                shape,
            )?
        };
        let mut table = |suffix: &str, scalar: Scalar, starts_as_zero| {
            let name = format!("{}_{suffix}", function.name_of(self.var));
            let rank = Some(layout.dims.len()).filter(|&rank| rank > 0);
            Store {
                var: function.new_local(name, scalar, rank),
                layout: layout.clone(),
                starts_as_zero,
            }
        };
        let members = class.writes.iter().map(|site| site.occurrence).unique().collect_vec();
        let statement = (class.has_first_value || members.len() > 1)
            .then(|| table("writer", Scalar::I32, class.has_first_value));
        let depths = members.iter().flat_map(|member| &self.values[member].layout.depths).copied();
        let depths = depths.filter(|depth| !layout.depths.contains(depth)).sorted().dedup();
        let iterators = depths.map(|depth| (depth, table("at", Scalar::Index, false))).collect();
        self.tables_of.extend(members.into_iter().map(|member| (member, self.tables.len())));
        self.tables.push(Tables { statement, iterators });
        Ok(())
    }

    /// The declarations of the new variables.
    pub fn declarations(&self, function: &Function) -> Block {
        let tables =
            self.tables.iter().flat_map(|own| own.statement.iter().chain(own.iterators.values()));
        let stores = self.values.values().chain(tables).unique_by(|store| store.var);
        let declare = |store: &Store| {
            let shape = function
                .is_array(store.var)
                .then(|| Shape { dims: store.layout.dims.clone(), ..Shape::default() });
            let span = self.flow.sites[0].span;
            if store.starts_as_zero {
                Stmt::new(StmtKind::Decl(Decl { var: store.var, shape, init: None }), span)
            } else {
                Stmt::declare_uninit(store.var, shape, span)
            }
        };
        stores.map(declare).collect()
    }

    /// Redirects every access, with `nearby` declared where the variable is. Nothing changes if it fails.
    pub fn apply(&self, function: &mut Function, nearby: Block) -> Result<(), GaveUp> {
        let mut reads = HashMap::new();
        for read in &self.flow.reads {
            let cases: Vec<_> =
                read.cases.iter().map(|case| self.resolve(read.site, case)).try_collect()?;
            reads.insert(read.site.occurrence, (read.site, cases));
        }
        let mut last_values = Vec::new();
        if let Some((exit, cases)) = reads.get(&usize::MAX) {
            for case in cases {
                last_values.extend(self.copy_back(function, exit, case)?);
            }
        }
        let writes = self.flow.sites.iter().filter(|site| site.action == Action::Write);
        let writes: HashMap<_, _> = writes.map(|site| (site.occurrence, site)).collect();
        let (mut body, mut edits) = (std::mem::take(&mut function.body), Edits::default());
        rewrite_occurrences(&mut body, &mut |var, number, occurrence| match occurrence {
            _ if var != self.var => {}
            Occurrence::Read(expr) => {
                let (site, cases) = &reads[&number];
                *expr = self.choice(function, site, cases, expr);
            }
            Occurrence::Target(place) => {
                let site = writes[&number];
                let iterator = |depth| self.name(site, &[], vars::iterator(depth));
                edits.at(site.ordinal()).after = self.record(site, &iterator, &place.subscripts);
                if let Some(store) = self.values.get(&number) {
                    *place = store.cell(&iterator, &place.subscripts);
                }
            }
        });
        match self.flow.sites.first().filter(|site| site.action == Action::Declare) {
            Some(declaration) => {
                let edit = edits.at(declaration.ordinal());
                edit.is_removed = !body.iter().any(|stmt| stmt.mentions(self.var));
                edit.after = nearby;
            }
            None => edits.at(self.flow.sites[0].path[0].ordinal).before = nearby,
        }
        edits.apply(&mut body);
        function.body = [body, last_values].concat();
        Ok(())
    }

    fn resolve<'b>(&self, read: &Site, case: &'b Case) -> Result<Resolved<'b>, GaveUp> {
        let store =
            self.flow.sources(case).into_iter().flatten().find_map(|own| self.values.get(&own));
        let (blocks, mut iterators) =
            (store.map_or(&[][..], |own| &own.layout.blocks), HashMap::new());
        for depth in 0..case.definitions.first().map_or(0, |own| own.instance.len()) {
            let grain = blocks.iter().find(|own| own.0 == depth).map_or(Grain::SINGLE, |own| own.1);
            iterators
                .extend(self.flow.iteration(read, case, depth, grain)?.map(|value| (depth, value)));
        }
        Ok((case, iterators))
    }

    /// What a variable of a set is at `site`, which touches `cell`.
    fn name(&self, site: &Site, cell: &[Expr], var: Var) -> Expr {
        cells::name_at(self.flow.accesses, site, cell, var)
    }

    /// The assignments that note a write in the tables of its class.
    fn record(&self, site: &Site, iterator: &impl Fn(usize) -> Expr, subscripts: &[Expr]) -> Block {
        let Some(tables) = self.tables_of.get(&site.occurrence).map(|&own| &self.tables[own])
        else {
            return Vec::new();
        };
        let statement = tables.statement.iter().map(|table| (table, number(site.occurrence)));
        let depths = &self.values[&site.occurrence].layout.depths;
        let iterators = depths
            .iter()
            .filter_map(|&depth| Some((tables.iterators.get(&depth)?, iterator(depth))));
        let entries = statement.chain(iterators);
        entries
            .map(|(table, value)| Stmt::assign(table.cell(iterator, subscripts), value, site.span))
            .collect()
    }

    /// What replaces the read `old`: a chain of tests on the iterators, whose last arm is the one with most cases.
    fn choice(&self, function: &Function, site: &Site, cases: &[Resolved], old: &Expr) -> Expr {
        let subscripts =
            if let Expr::Load(place) = old { place.subscripts.as_slice() } else { &[] };
        let mut arms: IndexMap<Expr, Vec<_>> = IndexMap::new();
        for case in cases {
            arms.entry(self.value(function, site, case, subscripts))
                .or_default()
                .push(case.0.test.clone());
        }
        let mut arms = arms.into_iter().sorted_by_key(|arm| arm.1.len()).rev();
        let Some((last, _)) = arms.next() else { return old.clone() };
        arms.fold(last, |rest, (value, tests)| {
            let test = self
                .flow
                .accesses
                .symbols
                .union_test(&tests.into_iter().collect(), &|var| self.name(site, &[], var));
            Expr::select(test, value, rest)
        })
    }

    /// The value that one case of a read gets.
    fn value(
        &self,
        function: &Function,
        site: &Site,
        (case, iterators): &Resolved,
        subscripts: &[Expr],
    ) -> Expr {
        let first_value = function.read(&Access::new(self.var, subscripts.to_vec()));
        let sources = self.flow.sources(case);
        let tables = sources
            .iter()
            .flatten()
            .find_map(|source| Some(&self.tables[*self.tables_of.get(source)?]));
        let known = |depth| {
            self.flow
                .accesses
                .symbols
                .expr(&iterators[&depth], &|var| self.name(site, subscripts, var))
        };
        let look_up = |table: &Store| function.read(&table.cell(&known, subscripts));
        let iterator = |depth| match tables.and_then(|own| own.iterators.get(&depth)) {
            Some(table) if !case.is_exact() => look_up(table),
            _ => known(depth),
        };
        let value_of = |source: Option<usize>| match source.and_then(|own| self.values.get(&own)) {
            Some(store) => function.read(&store.cell(&iterator, subscripts)),
            None => first_value.clone(),
        };
        let mut sources = sources.iter().copied().sorted();
        let earliest = value_of(sources.next().flatten());
        let Some(table) = tables.and_then(|own| own.statement.as_ref()) else { return earliest };
        sources.flatten().fold(earliest, |rest, source| {
            Expr::select(
                Expr::binary(BinaryOp::Eq, look_up(table), number(source)),
                value_of(Some(source)),
                rest,
            )
        })
    }

    /// Loops that store the last values of one case into the argument.
    fn copy_back(
        &self,
        function: &mut Function,
        exit: &Site,
        case: &Resolved,
    ) -> Result<Block, GaveUp> {
        let Flow { accesses, solver, .. } = *self.flow;
        if !self
            .flow
            .sources(case.0)
            .iter()
            .flatten()
            .any(|source| self.values.contains_key(source))
        {
            return Ok(Vec::new());
        }
        let (context, rank) = (accesses.context.clone(), exit.subscripts.len());
        let store = |function: &Function, cell: &[Expr]| {
            Stmt::assign(
                Access::new(self.var, cell.to_vec()),
                self.value(function, exit, case, cell),
                exit.span,
            )
        };
        Scanner { accesses, site: exit, context, rank, solver }.scan(
            function,
            &Set::from(case.0.instances.clone()),
            &store,
        )
    }
}

/// What a table of statements holds for an assignment.
fn number(occurrence: usize) -> Expr {
    Expr::Int(occurrence as i64 + 1, Scalar::I32)
}
