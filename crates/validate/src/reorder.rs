//! Proves that one model is the other in a new order.
//!
//! Each instance `y` of the result is given an instance `f(y)` of the input. The results are then the same if
//!
//! 1. `y` computes the term of `f(y)`, and stores it in the same cell;
//! 2. every instance of the input is some `f(y)`;
//! 3. if `y` runs before `z`, and one writes a cell that the other touches, then `f(y)` ran before `f(z)`. An instance
//!    conflicts with itself, so none runs twice.
//!
//! Locals may be laid out anew, so long as two accesses share a cell exactly if they did before.

use itertools::Itertools;
use lxopt_sets::{Aff, Conj, Constraint, Set, Solver};

use crate::model::{Cell, Model, Place, Site, Term, coinciding};
use crate::{Doubt, Proof, bounds, vars};

/// Instances of the result that are those of one site of the input.
struct Match<'a> {
    source: &'a Site,
    target: &'a Site,
    /// Over the counters of `target`.
    domain: Conj,
    /// The counters of `source`.
    point: Vec<Aff>,
    /// The write comes first.
    accesses: Vec<Correspondence>,
}

/// The cell of one access before and after, both over the counters of the result.
#[derive(PartialEq)]
struct Correspondence {
    old: (Place, Vec<Option<Aff>>),
    new: (Place, Vec<Option<Aff>>),
}

/// `None` if the statements of `target` are not those of `source`.
pub(crate) fn prove(solver: &Solver, source: &Model, target: &Model) -> Proof<Option<Proof>> {
    if source.has_vectors || target.has_vectors {
        return Ok(None);
    }
    let prover = Prover { solver, source, target };
    let mut matches = Vec::new();
    for site in &target.sites {
        let Some(found) = prover.matches(site)? else { return Ok(None) };
        matches.extend(found);
    }
    Ok(Some(prover.check(&matches)))
}

struct Prover<'a> {
    solver: &'a Solver,
    source: &'a Model,
    target: &'a Model,
}

impl<'a> Prover<'a> {
    fn matches(&self, target: &'a Site) -> Proof<Option<Vec<Match<'a>>>> {
        let (mut found, mut rest) = (Vec::new(), Set::from(target.moment.domain.clone()));
        for source in &self.source.sites {
            let Some(point) = guess(source, target) else { continue };
            let claimed = source.moment.domain.substitute(&vars::binding(&source.vars, &point));
            for domain in rest.intersect(&claimed.clone().into()).into_pieces() {
                if self.solver.is_empty(&domain)? {
                    continue;
                }
                let domain = self.solver.gist(&domain, &Conj::universe())?;
                let mut own =
                    Match { source, target, domain, point: point.clone(), accesses: Vec::new() };
                if !self.is_same_statement(&own)? {
                    return Ok(None);
                }
                own.list_accesses();
                found.push(own);
            }
            rest = self.solver.subtract(&rest, &claimed.into())?;
        }
        Ok(rest.pieces().is_empty().then_some(found))
    }

    fn is_same_statement(&self, own: &Match) -> Proof<bool> {
        let Match { source, target, .. } = own;
        Ok(source.guards == target.guards
            && self.is_same_cell(own, &source.target, &target.target)?
            && self.is_same_term(own, &source.value, &target.value)?)
    }

    fn is_same_term(&self, own: &Match, old: &Term, new: &Term) -> Proof<bool> {
        match (old, new) {
            (Term::Int(old), Term::Int(new)) => {
                Ok(self.solver.implies(&own.domain, &Constraint::equal(own.moved(old), new))?)
            }
            (Term::Read(old), Term::Read(new)) => self.is_same_cell(own, old, new),
            (Term::Apply(a, old), Term::Apply(b, new)) if a == b => self.are_same(own, old, new),
            (Term::Bits(..), _) => Ok(old == new),
            _ => Ok(false),
        }
    }

    fn are_same(&self, own: &Match, old: &[Term], new: &[Term]) -> Proof<bool> {
        for (old, new) in old.iter().zip(new) {
            if !self.is_same_term(own, old, new)? {
                return Ok(false);
            }
        }
        Ok(old.len() == new.len())
    }

    fn is_same_cell(&self, own: &Match, old: &Cell, new: &Cell) -> Proof<bool> {
        let (Place::Local(a), Place::Local(b)) = (old.place, new.place) else {
            return Ok(
                old.place == new.place && self.are_same(own, &old.subscripts, &new.subscripts)?
            );
        };
        let (a, b) = (&self.source.locals[&a], &self.target.locals[&b]);
        let is_affine = |cell: &Cell| cell.affine().iter().all(Option::is_some);
        Ok(a.scalar == b.scalar && a.is_zeroed <= b.is_zeroed && is_affine(old) && is_affine(new))
    }

    fn check(&self, matches: &[Match]) -> Proof {
        for source in &self.source.sites {
            self.check_all_run(source, matches)?;
        }
        for (first, second) in matches.iter().cartesian_product(matches) {
            self.check_pair(first, second)?;
        }
        let touches = self.target.touches.iter();
        bounds::check(
            self.solver,
            self.source,
            touches.filter(|own| matches!(own.place, Place::Local(_))),
        )
    }

    fn check_all_run(&self, source: &Site, matches: &[Match]) -> Proof {
        let mut rest = Set::from(source.moment.domain.clone());
        for own in matches.iter().filter(|own| std::ptr::eq(own.source, source)) {
            let mut graph = own.domain.clone();
            graph.extend(source.vars.iter().zip(&own.point).map(|(&a, b)| Constraint::equal(a, b)));
            rest = self.solver.subtract(&rest, &self.solver.project(&graph, &own.target.vars)?)?;
        }
        match rest.pieces().first() {
            Some(lost) => Err(Doubt::new(source.moment.span, "an instance never runs")
                .at(lost)
                .showing(source.named(&source.moment.counters(0)))),
            None => Ok(()),
        }
    }

    /// Checks the instances of `first` against the later ones of `second`.
    fn check_pair(&self, first: &Match, second: &Match) -> Proof {
        let mut both = None;
        let mut seen = Vec::new();
        let pairs =
            first.accesses.iter().enumerate().cartesian_product(second.accesses.iter().enumerate());
        for ((i, a), (j, b)) in pairs.filter(|((i, _), (j, _))| *i == 0 || *j == 0) {
            let old = (a.old.0 == b.old.0).then(|| coinciding(&a.old.1, &b.old.1));
            let new = (a.new.0 == b.new.0).then(|| coinciding(&a.new.1, &b.new.1));
            if old.is_none() && new.is_none() {
                continue;
            }
            let both = both.get_or_insert_with(|| {
                first.domain.intersect(&second.domain.substitute(&vars::priming(1)))
            });
            // The same pair comes again with its sides exchanged.
            if matches!(a.old.0, Place::Local(_)) && i <= j {
                self.check_sharing(first, both, &old, &new)?;
                self.check_sharing(first, both, &new, &old)?;
            }
            if let Some(conflict) = old.filter(|conflict| !seen.contains(conflict)) {
                let outcome = self.check_order(first, second, &both.intersect(&conflict));
                let is_known = !a.old.1.contains(&None) && !b.old.1.contains(&None);
                outcome.map_err(|doubt| match doubt.may_be_fault() && !is_known {
                    true => Doubt::beyond(
                        first.source.moment.span,
                        "whether subscripts that are not affine meet",
                    ),
                    false => doubt,
                })?;
                seen.push(conflict);
            }
        }
        Ok(())
    }

    /// Two accesses that share a cell in one layout must do so in the other.
    fn check_sharing(
        &self,
        own: &Match,
        both: &Conj,
        one: &Option<Conj>,
        other: &Option<Conj>,
    ) -> Proof {
        let Some(shared) = one.as_ref().map(|one| both.intersect(one)) else { return Ok(()) };
        let apart = self.solver.subtract(&shared.into(), &other.iter().cloned().collect())?;
        match apart.pieces().first() {
            Some(piece) => {
                Err(Doubt::new(own.source.moment.span, "the copies of a local are mixed up")
                    .at(piece))
            }
            None => Ok(()),
        }
    }

    fn check_order(&self, first: &Match, second: &Match, conflict: &Conj) -> Proof {
        if conflict.plain_is_empty() {
            return Ok(());
        }
        let later: Vec<_> =
            second.point.iter().map(|own| own.substitute(&vars::priming(1))).collect();
        let (old_first, old_second) = (&first.source.moment, &second.source.moment);
        let mut wrong = old_second.before(&later, old_first, &first.point);
        if old_first.order == old_second.order {
            wrong.push(
                first.point.iter().zip(&later).map(|(a, b)| Constraint::equal(a, b)).collect(),
            );
        }
        let (new_first, new_second) = (&first.target.moment, &second.target.moment);
        let ways = new_first.before(&new_first.counters(0), new_second, &new_second.counters(1));
        for reversed in wrong.iter().map(|way| conflict.intersect(way)) {
            if self.solver.is_empty(&reversed)? {
                continue;
            }
            for way in &ways {
                if !self.solver.is_empty_with(&reversed, way.constraints())? {
                    return Err(Doubt::new(
                        old_first.span,
                        "a dependence is reversed, or an instance runs twice",
                    )
                    .at(&reversed.intersect(way))
                    .showing(first.source.named(&first.point))
                    .against(old_second.span, second.source.named(&later)));
                }
            }
        }
        Ok(())
    }
}

impl Match<'_> {
    /// An expression of the input's counters in those of the result.
    fn moved(&self, old: &Aff) -> Aff {
        old.substitute(&vars::binding(&self.source.vars, &self.point))
    }

    fn list_accesses(&mut self) {
        for (old, new) in self.source.cells().into_iter().zip(self.target.cells()) {
            let moved =
                old.affine().iter().map(|own| own.as_ref().map(|own| self.moved(own))).collect();
            let access = Correspondence { old: (old.place, moved), new: (new.place, new.affine()) };
            if !self.accesses.contains(&access) {
                self.accesses.push(access);
            }
        }
    }
}

impl Site {
    /// The names of its iterators, with their values at `point`.
    pub(crate) fn named(&self, point: &[Aff]) -> Vec<(String, Aff)> {
        let at = vars::binding(&self.vars, point);
        let loops = self.iterators.iter().take(self.moment.loops.len());
        loops.map(|own| (own.name.clone(), own.value().substitute(&at))).collect()
    }
}

/// The counters of the instance of `source` that one of `target` seems to be.
fn guess(source: &Site, target: &Site) -> Option<Vec<Aff>> {
    if target.hint.is_some() {
        return Some(source.counters_at(target.hinted(source)?));
    }
    let is_alike = source.moment.span == target.moment.span
        && matches!(source.target.place, Place::Local(_))
            == matches!(target.target.place, Place::Local(_));
    let values = source.iterators.iter().map(|own| Some(target.namesake(own)?.value()));
    Some(source.counters_at(&values.collect::<Option<Vec<_>>>().filter(|_| is_alike)?))
}
