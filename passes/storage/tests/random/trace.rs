//! Reaching definitions against the writes that the interpreter sees.

use std::collections::HashMap;

use lxopt_dataflow::{Accesses, Action, Constants, Reaching, Site, earlier_iterator};
use lxopt_interp::{Arguments, Inputs, Instance, Interpreter, Touch};
use lxopt_ir::{Expr, Function, Stmt, VarId, walk};
use lxopt_poly::{Scope, vars};
use lxopt_sets::{Aff, Conj, Constraint, Solver, Var};
use lxopt_testkit::{Features, random_function, seeds};

/// A statement's ordinal, and the values of the `for` iterators around it.
type Event = (usize, Vec<(VarId, i64)>);

struct Judge<'a> {
    function: &'a Function,
    accesses: &'a Accesses,
    /// For each read site; `None` where the analysis gave up.
    reaching: HashMap<VarId, Vec<Option<Reaching>>>,
    sizes: Conj,
    last_writes: HashMap<(VarId, Vec<i64>), Event>,
    checked: usize,
}

impl Judge<'_> {
    /// Fixes the iterators that the interpreter reports. The turns of a `while` stay free.
    fn at(&self, site: &Site, event: &Event, iterator: impl Fn(usize) -> Aff) -> Conj {
        let value = |depth: usize| {
            let own = self.accesses.loops[site.loops[depth]].iterator?;
            Some(Constraint::equal(iterator(depth), event.1.iter().find(|entry| entry.0 == own)?.1))
        };
        (0..site.depth()).filter_map(value).collect()
    }

    fn observe(&mut self, instance: &Instance, ordinal: usize) {
        let event = (ordinal, instance.iterators.to_vec());
        for touch in instance.accesses {
            if touch.is_write {
                self.last_writes.insert((touch.var, touch.subscripts.to_vec()), event.clone());
            } else if self.reaching.contains_key(&touch.var) {
                self.check(touch, &event);
            }
        }
    }

    fn check(&mut self, touch: &Touch, event: &Event) {
        let (sites, solver) = (self.accesses.sites(touch.var), Solver::default());
        let holds = |conj: Conj| !solver.is_empty(&conj).unwrap();
        // A write from an earlier life of a local does not count.
        let writer = self.last_writes.get(&(touch.var, touch.subscripts.to_vec()));
        let writer = writer.filter(|own| {
            sites[0].action != Action::Declare
                || holds(
                    self.at(&sites[0], own, plain).intersect(&self.at(&sites[0], event, plain)),
                )
        });
        let mut verdicts = Vec::new();
        for (read, reaching) in sites.iter().zip(&self.reaching[&touch.var]) {
            let mut point = self.at(read, event, plain).intersect(&self.sizes);
            let cell = read.subscripts.iter().zip(&touch.subscripts);
            point.extend(
                cell.filter_map(|(own, &value)| Some(Constraint::equal(own.as_ref()?, value))),
            );
            if read.action != Action::Read
                || read.ordinal() != event.0
                || !holds(point.intersect(&read.domain))
            {
                continue;
            }
            let Some(reaching) = reaching else { return };
            let is_source =
                |site: &Site, pairs: &Conj, iterator: &dyn Fn(usize) -> Aff| match writer {
                    Some(writer) => {
                        site.ordinal() == writer.0
                            && site.action != Action::Kill
                            && holds(
                                pairs.intersect(&point).intersect(&self.at(site, writer, iterator)),
                            )
                    }
                    None => site.action == Action::Declare && holds(pairs.intersect(&point)),
                };
            let is_defined = reaching.definitions.iter().any(|own| {
                is_source(&sites[own.site], &own.reads, &|depth| own.instance[depth].clone())
            });
            let is_candidate = reaching.candidates.iter().any(|own| {
                is_source(&sites[own.site], &own.pairs, &|depth| {
                    if depth < own.order.shared() {
                        plain(depth)
                    } else {
                        earlier_iterator(depth).into()
                    }
                })
            });
            let is_entry = writer.is_none()
                && reaching.from_entry.iter().any(|own| holds(own.intersect(&point)));
            verdicts.push((
                read.subscripts.iter().all(Option::is_some),
                is_defined || is_candidate || is_entry,
            ));
            if sites.iter().all(Site::is_exact)
                && self.accesses.symbols.iter().all(|(symbol, _)| self.sizes.involves(symbol))
            {
                let cases =
                    reaching.definitions.iter().map(|own| &own.reads).chain(&reaching.from_entry);
                let count = cases.filter(|own| holds(own.intersect(&point))).count();
                assert!(
                    count == 1 && reaching.candidates.is_empty(),
                    "{touch:?} at {event:?} is not exact in\n{}",
                    self.function
                );
            }
        }
        // A read whose subscripts depend on data may be of another cell.
        let is_explained = verdicts.iter().any(|own| own.1)
            && verdicts.iter().all(|&(is_affine, is_right)| is_right || !is_affine);
        assert!(
            is_explained,
            "{touch:?} at {event:?} takes its value from {writer:?} for {} in\n{}",
            self.sizes, self.function
        );
        self.checked += 1;
    }
}

fn plain(depth: usize) -> Aff {
    vars::iterator(depth).into()
}

/// How many reads agreed with the analysis.
fn judge(function: &Function, inputs: impl Iterator<Item = Inputs>) -> usize {
    let assigned = function.assigned();
    let accesses =
        Accesses::of(function, &Scope::of(function), &function.body, Constants::All, &|var| {
            assigned[var]
        });
    let analyse = |sites: &[Site], site: &Site| {
        (site.action == Action::Read)
            .then(|| accesses.reaching(sites, site, &Solver::default()).ok())?
    };
    let reaching = accesses
        .by_variable
        .iter()
        .map(|(&var, sites)| (var, sites.iter().map(|site| analyse(sites, site)).collect()));
    let mut judge = Judge {
        function,
        accesses: &accesses,
        reaching: reaching.collect(),
        sizes: Conj::universe(),
        last_writes: HashMap::new(),
        checked: 0,
    };
    let mut ordinals: HashMap<*const Stmt, usize> = HashMap::new();
    walk(&function.body, &mut |stmt| _ = ordinals.insert(stmt, ordinals.len()));
    for inputs in inputs {
        let size = |(symbol, expr): (Var, &Expr)| {
            Some(Constraint::equal(symbol, *inputs.params.get(&function.show(expr))?))
        };
        (judge.sizes, judge.last_writes) =
            (accesses.symbols.iter().filter_map(size).collect(), HashMap::new());
        let mut arguments = Arguments::generate(function, &inputs).unwrap();
        let mut observer = |instance: &Instance| {
            judge.observe(instance, ordinals[&std::ptr::from_ref(instance.stmt)])
        };
        Interpreter::default().observe(function, &mut arguments, &mut observer).unwrap();
    }
    judge.checked
}

#[test]
fn the_true_source_is_always_among_those_found_and_alone_where_all_is_affine() {
    let affine = seeds(15).map(|seed| random_function(seed, Features::AFFINE));
    let checked: usize = crate::functions(15)
        .chain(affine)
        .map(|function| judge(&function, crate::inputs().take(4)))
        .sum();
    assert!(checked > 1000, "only {checked} reads were checked");
}
