//! Gives isl the statements, accesses and plan of a model, and compares the dependences and the time taken.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use itertools::Itertools;
use lxopt_codegen::{Separation, generate};
use lxopt_poly::{Dependence, Kind, Model, Plan, Region, StmtId, vars};
use lxopt_sets::{Aff, Conj, Solver, Var};

use crate::isl::{Isl, Object};
use crate::text::{condition, tuple};

/// Each time is the least of so many runs.
const RUNS: usize = 3;

/// What lxopt took, and what isl took.
pub type Times = [Duration; 2];

/// A model, and its relations for isl.
pub struct Nest<'a> {
    pub isl: &'a Isl,
    pub model: &'a Model,
}

impl<'a> Nest<'a> {
    /// Whether both libraries have the same facts. lxopt also uses marks and the ranges of products, which isl is not told of.
    pub fn is_plain(&self) -> bool {
        let mut references = self.model.statements.iter().flat_map(|own| &own.references);
        let is_marked = self.model.loops.iter().any(|own| own.attrs.has(lxopt_ir::attr::PARALLEL));
        !is_marked && references.all(|own| own.is_exact)
    }

    /// Fails unless isl finds the same pairs of each kind.
    pub fn check_dependences(&self, dependences: &[Dependence]) -> Result<()> {
        let (reads, writes, order) =
            (self.accesses(false)?, self.accesses(true)?, self.original_order()?);
        let earlier = order.with("lex_lt_union_map", &order)?;
        for (kind, first, second) in [
            (Kind::Flow, &writes, &reads),
            (Kind::Anti, &reads, &writes),
            (Kind::Output, &writes, &writes),
        ] {
            let theirs =
                first.with("apply_range", &second.map("reverse")?)?.with("intersect", &earlier)?;
            let ours = dependences.iter().filter(|own| own.kind == kind).map(|own| {
                let sink = (0..self.model.statements[own.sink].depth())
                    .map(vars::sink_iterator)
                    .collect_vec();
                self.relation(
                    own.source,
                    &format!("S{}{}", own.sink.index(), tuple(&sink)),
                    &own.relation,
                    &sink,
                )
            });
            ensure!(
                self.union(ours)?.is("equal", &theirs)?,
                "the {kind} dependences differ from isl's"
            );
        }
        Ok(())
    }

    /// isl gets the quicker of two ways: composing the accesses, and its analysis of flow with no kills.
    pub fn time_dependences(&self) -> Result<Times> {
        let (reads, writes, order) =
            (self.accesses(false)?, self.accesses(true)?, self.original_order()?);
        let ours = least(|| Ok(self.model.dependences(&Solver::default())?))?;
        let composed = least(|| {
            let (all, written) = (reads.with("union", &writes)?, writes.map("reverse")?);
            let pairs = all
                .with("apply_range", &written)?
                .with("union", &writes.with("apply_range", &reads.map("reverse")?)?)?;
            pairs.with("intersect", &order.with("lex_lt_union_map", &order)?)
        })?;
        let flow = |sources: &Object, sinks: &Object<'a>| {
            let info = sinks.convert("union_access_info", "from_sink", "union_access_info")?;
            let info = info.with("set_may_source", sources)?.with("set_schedule_map", &order)?;
            info.convert("union_access_info", "compute_flow", "union_flow")?
                .get("get_may_dependence", "union_map")
        };
        let flowed =
            least(|| Ok((flow(&writes, &reads)?, flow(&reads.with("union", &writes)?, &writes)?)))?;
        Ok([ours, composed.min(flowed)])
    }

    /// isl builds a tree with its default options, and lxopt the loops that it would keep.
    pub fn time_generation(&self, region: &mut Region, plan: &Plan) -> Result<Times> {
        let schedule =
            self.schedule(|id| (0..plan.levels()).map(|level| plan.value(id, level)).collect())?;
        let parameters = self.parameters();
        let context = format!(
            "{} -> {{ : {} }}",
            tuple(&parameters),
            condition(&self.model.context, &parameters)
        );
        let build =
            self.isl.read("set", &context)?.convert("ast_build", "from_context", "ast_build")?;
        let ours = least(|| {
            Ok(generate(region, self.model, plan, Separation::default(), &Solver::default())?)
        })?;
        Ok([ours, least(|| build.make("node_from_schedule_map", &schedule, "ast_node"))?])
    }

    fn parameters(&self) -> Vec<Var> {
        self.model.symbols.iter().map(|own| own.0).collect()
    }

    /// `S[…] -> range : conj`, where `range` brings in `more` variables.
    fn relation(&self, id: StmtId, range: &str, conj: &Conj, more: &[Var]) -> String {
        let iterators = self.model.statements[id].iterators();
        let named = [&self.parameters(), &iterators, more].concat();
        format!("S{}{} -> {range} : {}", id.index(), tuple(&iterators), condition(conj, &named))
    }

    fn union(&self, mut relations: impl Iterator<Item = String>) -> Result<Object<'a>> {
        let text = format!("{} -> {{ {} }}", tuple(self.parameters()), relations.join("; "));
        self.isl.read("union_map", &text)?.map("coalesce")
    }

    /// Arrays that are never written are left out, as lxopt leaves them out.
    fn accesses(&self, writes: bool) -> Result<Object<'a>> {
        let mut relations = Vec::new();
        for (id, statement) in self.model.statements.iter_enumerated() {
            let wanted = statement
                .references
                .iter()
                .filter(|own| own.writes == writes && self.model.varying.contains(&own.place.var));
            for (reference, piece) in wanted.cartesian_product(statement.domain.pieces()) {
                let copy =
                    (0..reference.private_depth).map(|depth| Aff::from(vars::iterator(depth)));
                let subscripts =
                    copy.chain(reference.subscripts.iter().flatten().cloned()).collect_vec();
                let cell = (0..subscripts.len()).map(vars::subscript).collect_vec();
                let mut conj = piece.intersect(&reference.guard).intersect(&self.model.context);
                conj.extend(
                    cell.iter()
                        .zip(subscripts)
                        .map(|(&var, own)| lxopt_sets::Constraint::equal(var, own)),
                );
                relations.push(self.relation(
                    id,
                    &format!("A{}{}", reference.place.var.index(), tuple(&cell)),
                    &conj,
                    &cell,
                ));
            }
        }
        self.union(relations.into_iter())
    }

    fn original_order(&self) -> Result<Object<'a>> {
        let length = 2 * self.model.depth() + 1;
        self.schedule(|id| {
            self.model.original_order(id).into_iter().pad_using(length, |_| 0.into()).collect()
        })
    }

    fn schedule(&self, rows: impl Fn(StmtId) -> Vec<Aff>) -> Result<Object<'a>> {
        let statements = self.model.statements.iter_enumerated();
        let pieces = statements
            .flat_map(|(id, own)| own.domain.pieces().iter().map(move |piece| (id, piece)));
        self.union(pieces.map(|(id, piece)| self.relation(id, &tuple(rows(id)), piece, &[])))
    }
}

fn least<T>(mut work: impl FnMut() -> Result<T>) -> Result<Duration> {
    let mut least = Duration::MAX;
    for _ in 0..RUNS {
        let start = Instant::now();
        let _result = work()?;
        least = least.min(start.elapsed());
    }
    Ok(least)
}
