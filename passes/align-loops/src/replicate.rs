//! Replaces a read by the computation of the value that it would get.

use lxopt_ir::{Expr, Stmt, StmtKind};
use lxopt_loops::{Refusal, Site, Study};
use lxopt_poly::{Dependence, Kind, Region, tidy, vars};
use lxopt_sets::Aff;

/// The most operations and operands that one statement may grow to.
const LARGEST_STATEMENT: usize = 4000;

/// A flow dependence whose sink can compute the value itself.
pub(crate) struct Replica<'a> {
    dependence: &'a Dependence,
    value: &'a Expr,
    /// The source's iterators, as functions of the sink's.
    origin: Vec<Aff>,
}

impl<'a> Replica<'a> {
    /// The source must be the one write of its cell, and its operands must keep their values to the end of the loop.
    pub fn of(dependence: &'a Dependence, study: &'a Study) -> Option<Self> {
        let model = &study.model;
        let (source, sink) =
            (&model.statements[dependence.source], &model.statements[dependence.sink]);
        let (StmtKind::Assign(assign), StmtKind::Assign(_)) = (&source.stmt.kind, &sink.stmt.kind)
        else {
            return None;
        };
        let disturbs = |own: &Dependence| own.source == dependence.source && own.kind != Kind::Flow;
        let is_shared_scalar =
            |own: &lxopt_poly::Reference| own.private_depth == 0 && own.place.lanes == 1;
        let is_fit = dependence.kind == Kind::Flow
            && dependence.is_exact
            && source.loops == sink.loops
            && !sink.initializes
            && sink.references[dependence.sink_reference].place.lanes == 1
            && source.references.iter().all(is_shared_scalar)
            && !assign.value.mentions(dependence.var)
            && !study.dependences.iter().any(disturbs);
        let distances = is_fit.then(|| model.distances(dependence, &study.solver).ok())??;
        let origin = distances
            .iter()
            .enumerate()
            .map(|(depth, own)| Some(Aff::from(vars::iterator(depth)) - own.as_constant()?));
        Some(Self { dependence, value: &assign.value, origin: origin.collect::<Option<_>>()? })
    }

    /// The loop with the sink in two versions: one that computes where the source ran, and one that reads elsewhere.
    pub fn apply(&self, study: &Study, site: &mut Site) -> Result<Stmt, Refusal> {
        let (model, id) = (&study.model, self.dependence.sink);
        let sink = &model.statements[id];

        let mut reached = self.dependence.relation.substitute(&|var| match vars::depth_of(var) {
            Some(depth) => Some(self.origin[depth].clone()),
            None => vars::sink_depth_of(var).map(|depth| vars::iterator(depth).into()),
        });
        if let [domain] = sink.domain.pieces() {
            reached = study.solver.gist(&reached, domain)?;
        }
        let (iterators, mut value) = (model.iterator_vars(id), self.value.clone());
        value.substitute(&|var| {
            Some(model.expr(id, &self.origin[iterators.iter().position(|&own| own == var)?]))
        });
        let (value, read) = (
            tidy(value, site.function),
            site.function.read(&sink.references[self.dependence.sink_reference].place),
        );
        let (mut computing, mut size) = (sink.stmt.clone(), 0);
        computing.replace_expr(&read, &value);
        computing.walk_exprs(&mut |_| size += 1);
        if size > LARGEST_STATEMENT
            || computing.kind.exprs().iter().any(|own| own.depth() > lxopt_ir::MAX_NESTING / 2)
        {
            return Err(format!("replication makes {} too large", sink.name).into());
        }
        let versions = Stmt::branch(
            model.test(id, &reached),
            vec![computing],
            vec![sink.stmt.clone()],
            sink.stmt.span,
        );
        let versions = if reached.constraints().is_empty() {
            versions.kind.blocks()[0][0].clone()
        } else {
            versions
        };
        let mut region = Region {
            function: site.function,
            scope: site.scope,
            body: study.body.clone(),
            stands_alone: false,
        };
        model.annotate(&mut region, &mut |own, stmt| {
            if own == id {
                *stmt = versions.clone();
            }
        });
        Ok(region.body.remove(0))
    }
}
