//! Finds the loops over many independent problems that have no good loop for vectors inside one problem.

use itertools::Itertools;
use lxopt_ir::{Function, VarId};
use lxopt_nest::Work;
use lxopt_poly::{Dependence, Kind, Model, Reference, Statement, StmtId, vars};
use lxopt_sets::{Aff, GaveUp, Solver};

/// Why lanes had better run across the problems.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Batch {
    /// Every loop around the innermost work is a recurrence.
    Serial,
    /// The loops inside would suit vectors, unless they turn out to be short.
    Small,
}

/// An array of which each problem has a part of its own, and uses that more than once.
pub(crate) struct Part {
    pub array: VarId,
    /// The dimension that selects the problem.
    pub dimension: usize,
}

/// What kind of batch the outermost loop of `model` is, if any.
pub(crate) fn classify(
    model: &Model,
    function: &Function,
    solver: &Solver,
) -> Result<Option<Batch>, GaveUp> {
    let references = || model.statements.iter().flat_map(|own| &own.references);
    let is_shared =
        |own: &&Reference| own.private_depth == 0 && !own.subscripts.iter().flatten().any(selects);
    if model.depth() < 3 || references().filter(is_shared).any(|own| own.writes) {
        return Ok(None);
    }
    // Register tiles make better use of a matrix that all the problems share, if the innermost loop only sums.
    let shares_matrix = references().filter(is_shared).any(|own| moving(own) > 1);
    let innermost = vars::iterator(model.depth() - 1);
    let walks = |own: &Reference| {
        own.writes && own.subscripts.iter().flatten().any(|at| at.involves(innermost))
    };
    if shares_matrix && (model.depth() > 3 || !references().any(walks)) {
        return Ok(None);
    }
    let dependences = model.dependences(solver)?;
    if dependences.iter().any(|own| own.carrier == Some(0)) {
        return Ok(None);
    }
    let is_serial = |&(id, statement): &(StmtId, &Statement)| {
        let cycles = (1..statement.depth())
            .map(|depth| carried_around(id, depth, model, &dependences))
            .collect_vec();
        cycles.iter().all(|own| !own.is_empty())
            && cycles.concat().iter().any(|own| is_recurrence(own, model))
    };
    let deepest = model.statements.iter_enumerated().filter(|own| own.1.depth() == model.depth());
    let (serial, others): (Vec<_>, Vec<_>) = deepest.partition(is_serial);
    // Vectors can reorder the sums of integers among them.
    let has_floats = Work::of(serial.iter().map(|own| &own.1.stmt), function).has_floats;
    let suits_one_instruction =
        Work::of(others.iter().map(|own| &own.1.stmt), function).sums_byte_distances;
    Ok(match () {
        _ if suits_one_instruction => None,
        _ if has_floats || others.is_empty() => Some(Batch::Serial),
        _ => (model.depth() > 3).then_some(Batch::Small),
    })
}

/// The flow dependences that the loop at `depth` carries on a cycle through a statement.
fn carried_around<'a>(
    id: StmtId,
    depth: usize,
    model: &Model,
    dependences: &'a [Dependence],
) -> Vec<&'a Dependence> {
    let is_inside = |own: StmtId| {
        model.statements[own].loops.get(depth) == Some(&model.statements[id].loops[depth])
    };
    let is_within = |own: &&Dependence| {
        is_inside(own.source)
            && is_inside(own.sink)
            && own.carrier.is_none_or(|carrier| carrier >= depth)
    };
    let edges = dependences.iter().filter(is_within).collect_vec();
    let reached = |ends: fn(&Dependence) -> [StmtId; 2]| {
        let mut found = vec![id];
        while let Some([_, next]) = edges
            .iter()
            .map(|own| ends(own))
            .find(|[from, to]| found.contains(from) && !found.contains(to))
        {
            found.push(next);
        }
        found
    };
    let (later, earlier) =
        (reached(|own| [own.source, own.sink]), reached(|own| [own.sink, own.source]));
    let is_on_cycle =
        |own: &&Dependence| later.contains(&own.source) && earlier.contains(&own.sink);
    edges
        .into_iter()
        .filter(|own| own.kind == Kind::Flow && own.carrier == Some(depth))
        .filter(is_on_cycle)
        .collect()
}

/// Whether it passes a value on in another way than a sum does.
fn is_recurrence(dependence: &Dependence, model: &Model) -> bool {
    let source = &model.statements[dependence.source].references[dependence.source_reference];
    let sink = &model.statements[dependence.sink].references[dependence.sink_reference];
    dependence.source != dependence.sink || source.place != sink.place
}

/// The parts whose cells are known exactly, and do not lie side by side across the problems.
pub(crate) fn parts(model: &Model) -> Vec<Part> {
    let all = model
        .statements
        .iter()
        .flat_map(|statement| statement.references.iter().map(move |own| (statement, own)));
    let by_array =
        all.filter(|own| own.1.private_depth == 0).into_group_map_by(|own| own.1.place.var);
    let part = |(array, uses): (VarId, Vec<(&Statement, &Reference)>)| {
        let selector = |own: &Reference| {
            let found =
                own.subscripts.iter().flatten().cloned().enumerate().filter(|own| selects(&own.1));
            found.exactly_one().ok().filter(|(dimension, aff)| {
                own.is_exact && !moves(aff) && dimension + 1 < own.subscripts.len()
            })
        };
        let (dimension, _) = uses.iter().map(|own| selector(own.1)).all_equal_value().ok()??;
        let is_reused = uses.iter().any(|(statement, own)| moving(own) + 1 < statement.depth())
            || !uses.iter().map(|own| &own.1.place).all_equal();
        is_reused.then_some(Part { array, dimension })
    };
    by_array.into_iter().filter_map(part).sorted_by_key(|own| own.array).collect()
}

fn selects(subscript: &Aff) -> bool {
    subscript.involves(vars::iterator(0))
}

fn moves(subscript: &Aff) -> bool {
    subscript.vars().into_iter().any(|var| vars::depth_of(var) > Some(0))
}

/// How many of its subscripts move within one problem.
fn moving(reference: &Reference) -> usize {
    reference.subscripts.iter().flatten().filter(|own| moves(own)).count()
}
