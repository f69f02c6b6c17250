//! Proves that the loops of a function that are marked for threads have no race, so that any run equals that on one thread.
//!
//! In a pipeline, iteration `p` posts to flag `p` and waits for flag `p - 1`. If each post follows a wait for at least its value,
//! then once `p` has waited for `v > 0`, every earlier iteration has posted `v` or more. So an access of `p` follows one of an
//! earlier iteration unless that iteration posts so much before making it.

use indexmap::IndexMap;
use itertools::Itertools;
use lxopt_ir::{Expr, Function, VarId};
use lxopt_sets::{Conj, Constraint, Solver, Var};

use crate::extract::{self, Shapes};
use crate::integers::Integers;
use crate::model::{Model, Place, Signal, Touch, coinciding};
use crate::scope::Scope;
use crate::tree::{Kind, Node, Table, Threading};
use crate::{Doubt, Proof, bounds, tasks, vars};

/// Flags hold an iterator plus a large constant, which works only for sizes up to this.
const MAX_SIZE: i64 = 1 << 48;

pub(crate) fn prove(function: &Function, budget: u64) -> Proof {
    let mut table = Table::default();
    let tree = table.add(function)?;
    check_block(&table, budget, &Scope::default(), &tree.body, false)
        .map_err(|doubt| doubt.located(&table, &tree.params))
}

fn check_block(
    table: &Table,
    budget: u64,
    context: &Scope,
    block: &[Node],
    in_pipeline: bool,
) -> Proof {
    let mut context = context.clone();
    for (at, node) in block.iter().enumerate() {
        let solver = Solver::new(budget);
        let outcome = match (&node.kind, node.threading) {
            (Kind::For { .. }, Threading::Parallel) => {
                check_parallel(table, &solver, &context.convex, node)
            }
            (Kind::For { .. }, Threading::Pipeline) => {
                check_pipeline(table, &solver, &context.convex, &block[at.saturating_sub(2)..=at])
            }
            (Kind::Post(..) | Kind::Wait(..), _) if !in_pipeline => {
                Err(Doubt::beyond(node.span, "a flag outside a pipeline"))
            }
            _ => Ok(()),
        };
        outcome.map_err(|doubt| doubt.or_in(node.span))?;
        let in_pipeline = in_pipeline || node.threading == Threading::Pipeline;
        for (which, inner) in node.blocks.iter().enumerate() {
            check_block(
                table,
                budget,
                &table.inside(&context, &node.kind, which),
                inner,
                in_pipeline,
            )?;
        }
        if matches!(node.kind, Kind::Assume(_)) {
            context = table.inside(&context, &node.kind, 0);
        }
    }
    Ok(())
}

fn approximate(table: &Table, solver: &Solver, context: &Conj, block: &[Node]) -> Proof<Model> {
    let changing = extract::changing(&[block]);
    let mut integers = Integers::new(table, solver, &changing);
    integers.approximates = true;
    extract::model(&mut integers, &Shapes::new(), context, block)
}

fn check_parallel(table: &Table, solver: &Solver, context: &Conj, node: &Node) -> Proof {
    let model = approximate(table, solver, context, std::slice::from_ref(node))?;
    Races::new(table, solver, node).check(&model)
}

/// `nodes` are the declaration of the flags and the loop.
fn check_tasks(
    table: &Table,
    solver: &Solver,
    context: &Conj,
    nodes: &[Node],
    unordered: &[[i64; 2]],
) -> Proof {
    let model = approximate(table, solver, context, nodes)?;
    bounds::check(solver, &Model::default(), model.signals.iter().map(|own| &own.touch))?;
    unordered.iter().try_for_each(|&[early, late]| {
        let mut races = Races::new(table, solver, &nodes[1]);
        races.pairs.extend([
            Constraint::equal(races.counter, early),
            Constraint::equal(vars::primed(races.counter, 1), late),
        ]);
        races.check(&model)
    })
}

/// `nodes` are the declaration of the flags, the assignment that lets the first iteration start, and the loop.
fn check_pipeline(table: &Table, solver: &Solver, context: &Conj, nodes: &[Node]) -> Proof {
    let node = nodes.last().expect("the loop is there");
    if let [.., declaration, _] = nodes
        && let Some(unordered) = tasks::unordered(declaration, node)
    {
        return check_tasks(table, solver, context, &nodes[nodes.len() - 2..], &unordered);
    }
    let unknown = || Doubt::beyond(node.span, "a pipeline whose flags are used in another way");
    let (flags, done) = protocol(table, context, nodes).ok_or_else(unknown)?;
    let model = approximate(table, solver, context, nodes)?;
    let (own, others): (Vec<_>, Vec<_>) =
        model.touches.iter().partition(|touch| touch.var == flags);
    if own.iter().any(|touch| !touch.moment.loops.is_empty())
        || others.iter().any(|touch| touch.moment.loops.is_empty())
    {
        return Err(unknown());
    }
    bounds::check(
        solver,
        &Model::default(),
        own.into_iter().chain(model.signals.iter().map(|own| &own.touch)),
    )?;
    for Signal { touch, value } in &model.signals {
        let mut domain = touch.moment.domain.clone();
        for size in domain.vars().into_iter().filter(|&var| vars::is_parameter(var)) {
            domain.extend([Constraint::ge(size, -MAX_SIZE), Constraint::le(size, MAX_SIZE)]);
        }
        let needs = match (touch.is_write, &touch.awaited) {
            (true, Some(awaited)) => vec![Constraint::le(value, awaited)],
            (true, None) => return Err(unknown()),
            (false, _) => vec![Constraint::ge(value, 1), Constraint::le(value, done)],
        };
        for need in &needs {
            if !solver.implies(&domain, need)? {
                return Err(Doubt::new(
                    touch.moment.span,
                    "the flags of a pipeline may be out of step",
                )
                .at(&domain));
            }
        }
    }
    let posts = model.signals.iter().filter(|own| own.touch.is_write).collect();
    Races { posts, ..Races::new(table, solver, node) }.check(&model)
}

/// The array of flags, and the value that ends every wait: the flag before the first holds it, and each iteration posts it last.
fn protocol(table: &Table, context: &Conj, nodes: &[Node]) -> Option<(VarId, i64)> {
    let [declaration, release, node] = nodes else { return None };
    let Kind::Declare { var: flags, is_zeroed: true, .. } = declaration.kind else { return None };
    let Kind::Assign(released, Expr::Int(done, _)) = &release.kind else { return None };
    let Kind::For { var, range, step: Expr::Int(1, _) } = &node.kind else { return None };
    let (_, padding) = released.subscripts.split_first()?;
    let is_flag = |place: &lxopt_ir::Access, row: Expr| {
        place.var == flags
            && place.subscripts[1..] == *padding
            && table.are_equal(context, &place.subscripts[0], &row)
    };
    let mut is_regular = is_flag(released, range.start.clone() - 1)
        && padding.iter().all(|own| own.as_int().is_some());
    node.walk(&mut |inner| match &inner.kind {
        Kind::Post(place, _) => is_regular &= is_flag(place, (*var).into()),
        Kind::Wait(place, _) => is_regular &= is_flag(place, Expr::from(*var) - 1),
        _ => {}
    });
    let ends_done =
        matches!(&node.blocks[0].last()?.kind, Kind::Post(_, last) if last.as_int() == Some(*done));
    (is_regular && ends_done).then_some((flags, *done))
}

struct Races<'a> {
    table: &'a Table,
    solver: &'a Solver,
    /// That of the threaded loop.
    counter: Var,
    /// The values of the counter and its primed copy that may run together.
    pairs: Conj,
    posts: Vec<&'a Signal>,
}

/// Touches that look alike from outside the inner loops, and a set that covers them.
struct Class<'a> {
    /// Over the counter, the cell and the iterators of what was awaited.
    cover: Conj,
    members: Vec<&'a Touch>,
}

impl<'a> Races<'a> {
    fn new(table: &'a Table, solver: &'a Solver, node: &Node) -> Self {
        let counter = vars::of_node(node.number);
        let pairs = Conj::from_iter([Constraint::lt(counter, vars::primed(counter, 1))]);
        Self { table, solver, counter, pairs, posts: Vec::new() }
    }

    fn check(&self, model: &'a Model) -> Proof {
        let shared = model.touches.iter().filter(|touch| {
            matches!(touch.place, Place::Outer(_))
                && touch.moment.loops.first() == Some(&self.counter)
        });
        let mut by_place = IndexMap::<_, Vec<_>>::new();
        shared.for_each(|touch| by_place.entry(touch.place).or_default().push(touch));
        for touches in
            by_place.values().filter(|touches| touches.iter().any(|touch| touch.is_write))
        {
            let classes = self.classes(touches)?;
            for (early, late) in classes.iter().cartesian_product(&classes) {
                if early.members[0].is_write || late.members[0].is_write {
                    self.check_classes(early, late, model.is_inexact)?;
                }
            }
        }
        Ok(())
    }

    fn classes(&self, touches: &[&'a Touch]) -> Proof<Vec<Class<'a>>> {
        let mut classes = IndexMap::<_, Vec<_>>::new();
        for &touch in touches {
            let mut inner = vars::of_instance(&touch.moment.domain);
            inner.retain(|&var| {
                var != self.counter && !touch.awaited.iter().any(|own| own.involves(var))
            });
            let cover = self.solver.shadow(&touch.graph(), &inner)?;
            let posted = self
                .posts
                .iter()
                .filter(|post| post.touch.moment.order < touch.moment.order)
                .count();
            classes
                .entry((cover, touch.is_write, touch.awaited.clone(), posted))
                .or_default()
                .push(touch);
        }
        Ok(classes.into_iter().map(|((cover, ..), members)| Class { cover, members }).collect())
    }

    fn check_classes(&self, early: &Class, late: &Class, is_inexact: bool) -> Proof {
        let any: Vec<_> = (0..early.members[0].subscripts.len())
            .map(|at| Some(vars::subscript(at).into()))
            .collect();
        let overlap = self.both(&early.cover, &late.cover, coinciding(&any, &any));
        if self.solver.is_empty(&overlap)? {
            return Ok(());
        }
        let is_alike =
            |class: &Class| class.members.iter().map(|own| self.view_of_posts(own)).all_equal();
        if is_alike(early) && self.race(&overlap, early.members[0], late.members[0])?.is_none() {
            return Ok(());
        }
        for (a, b) in early.members.iter().cartesian_product(&late.members) {
            let conflict = self.both(
                &a.moment.domain,
                &b.moment.domain,
                coinciding(&a.subscripts, &b.subscripts),
            );
            if let Some(race) = self.race(&conflict, a, b)? {
                let name = self.table.function.name_of(a.var);
                if is_inexact || a.subscripts.iter().chain(&b.subscripts).any(Option::is_none) {
                    return Err(Doubt::beyond(
                        a.moment.span,
                        &format!("whether threads share a cell of '{name}'"),
                    ));
                }
                let doubt =
                    Doubt::new(a.moment.span, &format!("two threads may race for '{name}'"));
                return Err(doubt.at(&race).against(b.moment.span, Vec::new()));
            }
        }
        Ok(())
    }

    /// The loops that `touch` shares with each post.
    fn view_of_posts(&self, touch: &Touch) -> Vec<usize> {
        self.posts.iter().map(|post| post.touch.moment.shared_loops(&touch.moment)).collect()
    }

    /// An instance in `early`, and one of a later iteration in `late`, that meet `condition`.
    fn both(&self, early: &Conj, late: &Conj, condition: Conj) -> Conj {
        condition
            .intersect(early)
            .intersect(&late.substitute(&vars::priming(1)))
            .intersect(&self.pairs)
    }

    /// The part of `conflict` where `late` need not wait for `early`.
    fn race(&self, conflict: &Conj, early: &Touch, late: &Touch) -> Proof<Option<Conj>> {
        if self.solver.is_empty(conflict)? {
            return Ok(None);
        }
        let Some(awaited) = late.awaited.as_ref().filter(|_| !self.posts.is_empty()) else {
            return Ok(Some(conflict.clone()));
        };
        for Signal { touch: Touch { moment, .. }, value } in &self.posts {
            let mut enough = conflict.intersect(&moment.domain.substitute(&vars::priming(2)));
            enough.add(Constraint::equal(self.counter, vars::primed(self.counter, 2)));
            enough.add(Constraint::ge(
                value.substitute(&vars::priming(2)),
                awaited.substitute(&vars::priming(1)),
            ));
            for way in moment.before(&moment.counters(2), &early.moment, &early.moment.counters(0))
            {
                if !self.solver.is_empty_with(&enough, way.constraints())? {
                    return Ok(Some(enough.intersect(&way)));
                }
            }
        }
        Ok(None)
    }
}
