//! Proves that two models leave the same terms in every cell that outlives them, whatever storage they use on the way.
//!
//! It follows the data flow of both back from each final value until it reaches inputs and constants. A recurrence
//! would never end that way, so where it meets a site `s` of the input and a site `t` of the result, it guesses a claim
//! "`t` at `y` computes what `s` does at `f(y)`, wherever both exist", and proves that by induction over time: the claim
//! may be used for whatever `t` reads, which was computed earlier. A claim that fails is withdrawn, with all that was
//! proved under it. See Verdoolaege, Janssens and Bruynooghe, "Equivalence checking of static affine programs using
//! widening to handle recurrences" (2009).

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use indexmap::IndexMap;
use itertools::Itertools;
use lxopt_ir::{BinaryOp, Scalar, Span};
use lxopt_sets::{Aff, Conj, Solver};

use crate::claims::guesses;
use crate::flow::{Instance, are_equal, last_writes};
use crate::model::{Cell, Model, Moment, Operator, Place, Site, Term};
use crate::piecewise::Cases;
use crate::{Doubt, Proof, bounds, vars};

/// How deep the search may go, in all.
const MAX_DEPTH: usize = 10_000;
/// How often one site may be opened without a claim on the way to one value.
const MAX_UNROLLING: usize = 2;

pub(crate) fn prove(solver: &Solver, context: &Conj, models: [&Model; 2], span: Span) -> Proof {
    let sites = || models.iter().flat_map(|model| &model.sites);
    let is_indirect = |cell: &&Cell| cell.affine().contains(&None);
    if let Some(site) = sites().find(|site| site.cells().iter().any(is_indirect)) {
        return Err(Doubt::beyond(site.moment.span, "a subscript that is not affine"));
    }
    if let Some(trap) = models[1].trap {
        return Err(Doubt::beyond(trap, "a division or shift of integers that has moved"));
    }
    let results: IndexMap<_, _> = (sites().map(|site| (site.target.place, site)))
        .filter(|(place, _)| matches!(place, Place::Outer(_)))
        .collect();
    let mut prover = Prover {
        solver,
        models,
        flows: HashMap::new(),
        claims: Vec::new(),
        refuted: HashSet::new(),
        opened: Vec::new(),
        depth: 0,
        span,
    };
    for site in results.values() {
        prover.span = site.moment.span;
        prover.final_values(context, &site.target)?;
    }
    bounds::check(solver, models[0], &models[1].touches)
}

/// Something that has a value at each point of a domain.
#[derive(Clone)]
enum Value<'a> {
    /// What an instance stores.
    Stored(Instance),
    /// A part of the term of an instance.
    Part(Instance, &'a Term),
    /// Whether the first of two parts is less than the second.
    Less(Instance, Scalar, [&'a Term; 2]),
    /// What a cell held at the start.
    Initial(Place, Vec<Aff>),
}

impl Value<'_> {
    /// Its operator and operands, with `a > b` as `b < a`, and if `as_select`, a minimum or maximum as its definition.
    fn operation(&self, as_select: bool) -> Option<(Operator, Vec<Self>)> {
        let (instance, operator, terms) = match self {
            Self::Part(own, Term::Apply(operator, terms)) => {
                (own, operator.clone(), terms.iter().collect())
            }
            Self::Less(own, ty, terms) => {
                (own, Operator::Binary(BinaryOp::Lt, *ty), terms.to_vec())
            }
            _ => return None,
        };
        let part = |term| Self::Part(instance.clone(), term);
        Some(match (operator, terms.as_slice()) {
            (Operator::Binary(BinaryOp::Gt, ty), [a, b]) => {
                (Operator::Binary(BinaryOp::Lt, ty), vec![part(b), part(a)])
            }
            (Operator::Binary(op @ (BinaryOp::Min | BinaryOp::Max), ty), &[a, b]) if as_select => {
                let ordered = if op == BinaryOp::Min { [b, a] } else { [a, b] };
                (
                    Operator::Select,
                    vec![Self::Less(instance.clone(), ty, ordered), part(b), part(a)],
                )
            }
            (operator, _) => (operator, terms.into_iter().map(part).collect()),
        })
    }
}

/// The site of the input, the site of the result, and the counters of the first in those of the second.
type Claim = (usize, usize, Vec<Aff>);

struct Prover<'a> {
    solver: &'a Solver,
    /// The input and the result: the two sides.
    models: [&'a Model; 2],
    /// By the address of the read.
    flows: HashMap<*const Cell, Rc<Cases<Option<Instance>>>>,
    /// Those that are proved or being proved.
    claims: Vec<Claim>,
    refuted: HashSet<Claim>,
    /// The sites that were opened without a claim on the way here, with their sides.
    opened: Vec<(usize, usize)>,
    depth: usize,
    /// The statement whose results are being compared.
    span: Span,
}

impl<'a> Prover<'a> {
    fn site(&self, side: usize, position: usize) -> &'a Site {
        &self.models[side].sites[position]
    }

    fn final_values(&mut self, context: &Conj, cell: &Cell) -> Proof {
        let any: Vec<Aff> =
            (0..cell.subscripts.len()).map(|at| vars::subscript(at).into()).collect();
        let end =
            |domain| Moment { loops: Vec::new(), order: u32::MAX, domain, span: Span::default() };
        let last = |model, domain| last_writes(self.solver, model, &end(domain), cell.place, &any);
        let (old, new) =
            (last(self.models[0], context.clone())?, last(self.models[1], context.clone())?);
        for ((a, old), (b, new)) in old.iter().cartesian_product(&new) {
            if (old.is_some() || new.is_some()) && !self.solver.is_empty_with(a, b.constraints())? {
                let initial = || Value::Initial(cell.place, any.clone());
                let values = [old, new].map(|own| own.clone().map_or_else(initial, Value::Stored));
                self.compare(&a.intersect(b), values)?;
            }
        }
        Ok(())
    }

    fn compare(&mut self, domain: &Conj, values: [Value<'a>; 2]) -> Proof {
        if self.depth == MAX_DEPTH {
            return Err(Doubt::too_hard(self.span));
        }
        self.depth += 1;
        let outcome = self.compare_by_form(domain, values);
        self.depth -= 1;
        outcome
    }

    fn compare_by_form(&mut self, domain: &Conj, values: [Value<'a>; 2]) -> Proof {
        let is_copy = |side, own: &Instance| matches!(self.site(side, own.0).value, Term::Read(_));
        match &values {
            [_, Value::Part(reader, Term::Read(cell))] => {
                self.follow(domain, &values, 1, reader, cell)
            }
            [Value::Part(reader, Term::Read(cell)), _] => {
                self.follow(domain, &values, 0, reader, cell)
            }
            [Value::Stored(old), Value::Stored(new)] => match (is_copy(0, old), is_copy(1, new)) {
                (true, false) => self.open(domain, values, &[0]),
                (false, true) => self.open(domain, values, &[1]),
                (true, true) if !self.opened.contains(&(1, new.0)) => {
                    self.open(domain, values, &[0, 1])
                }
                _ => self.compare_stored(domain, old, new),
            },
            [Value::Stored(_), _] => self.open(domain, values, &[0]),
            [_, Value::Stored(_)] => self.open(domain, values, &[1]),
            _ => self.compare_operations(domain, &values),
        }
    }

    fn compare_operations(&mut self, domain: &Conj, values: &[Value<'a>; 2]) -> Proof {
        let is_select =
            |value: &Value| matches!(value, Value::Part(_, Term::Apply(Operator::Select, _)));
        let as_select = values.iter().any(is_select);
        match values.each_ref().map(|value| value.operation(as_select)) {
            [Some((a, left)), Some((b, right))] if a == b && left.len() == right.len() => {
                left.into_iter().zip(right).try_for_each(|pair| self.compare(domain, pair.into()))
            }
            _ if self.are_equal_leaves(domain, values)? => Ok(()),
            _ => Err(self.difference(domain)),
        }
    }

    fn difference(&self, domain: &Conj) -> Doubt {
        Doubt::new(self.span, "a value may differ").at(domain)
    }

    fn are_equal_leaves(&self, domain: &Conj, values: &[Value; 2]) -> Proof<bool> {
        let at = |side, (site, point): &Instance, value: &Aff| {
            Term::Int(value.substitute(&vars::binding(&self.site(side, *site).vars, point)))
        };
        let constant = |side: usize| match &values[side] {
            Value::Part(own, Term::Int(value)) => Some(at(side, own, value)),
            // If this is equal to a plain integer of its type, it has not wrapped.
            Value::Part(own, Term::Apply(Operator::Cast(ty), operands)) if ty.is_integer() => {
                match &operands[0] {
                    Term::Int(value) => Some(at(side, own, value)),
                    _ => None,
                }
            }
            Value::Part(_, bits @ Term::Bits(..)) => Some((*bits).clone()),
            // The input promises not to use what it has not cleared, so zero is as good as anything.
            Value::Initial(Place::Local(number), _) => {
                let local = &self.models[side].locals[number];
                (local.is_zeroed || side == 0).then(|| Term::zero(local.scalar))
            }
            _ => None,
        };
        match (values, constant(0), constant(1)) {
            ([Value::Initial(a @ Place::Outer(_), old), Value::Initial(b, new)], ..) => {
                Ok(a == b && are_equal(self.solver, domain, old, new)?)
            }
            ([Value::Initial(Place::Local(number), _), _], ..)
                if !self.models[0].locals[number].is_zeroed =>
            {
                Ok(matches!(values[1], Value::Initial(Place::Local(_), _)))
            }
            (_, Some(Term::Int(a)), Some(Term::Int(b))) => {
                are_equal(self.solver, domain, &[a], &[b])
            }
            (_, a, b) => Ok(a.is_some() && a == b),
        }
    }

    /// Replaces a read by each value that it may see.
    fn follow(
        &mut self,
        domain: &Conj,
        values: &[Value<'a>; 2],
        side: usize,
        (site, point): &Instance,
        cell: &'a Cell,
    ) -> Proof {
        let site = self.site(side, *site);
        let here = vars::binding(&site.vars, point);
        let moved = |list: &[Aff]| list.iter().map(|own| own.substitute(&here)).collect();
        let subscripts: Vec<_> = cell.affine().into_iter().flatten().collect();
        let origins = self.origins(side, site, cell, &subscripts)?;
        for (piece, origin) in origins.iter() {
            let narrowed = domain.intersect(&piece.substitute(&here));
            if origins.len() > 1 && self.solver.is_empty(&narrowed)? {
                continue;
            }
            let mut next = values.clone();
            next[side] = match origin {
                Some((writer, counters)) => Value::Stored((*writer, moved(counters))),
                None => Value::Initial(cell.place, moved(&subscripts)),
            };
            self.compare(&narrowed, next)?;
        }
        Ok(())
    }

    fn origins(
        &mut self,
        side: usize,
        site: &Site,
        cell: &Cell,
        subscripts: &[Aff],
    ) -> Proof<Rc<Cases<Option<Instance>>>> {
        if let Some(known) = self.flows.get(&std::ptr::from_ref(cell)) {
            return Ok(known.clone());
        }
        let mut origins =
            last_writes(self.solver, self.models[side], &site.moment, cell.place, subscripts)?;
        if let [(only, _)] = origins.as_mut_slice() {
            *only = Conj::universe();
        } else {
            for (piece, _) in &mut origins {
                *piece = self.solver.gist(piece, &site.moment.domain)?;
            }
        }
        Ok(self.flows.entry(cell).or_insert(Rc::new(origins)).clone())
    }

    /// Replaces what an instance stores by its term, on `sides`.
    fn open(&mut self, domain: &Conj, mut values: [Value<'a>; 2], sides: &[usize]) -> Proof {
        let outer = self.opened.len();
        let mut is_cycle = false;
        for &side in sides {
            if let Value::Stored(own) = values[side].clone() {
                is_cycle |= self.opened.iter().filter(|&&seen| seen == (side, own.0)).count()
                    > MAX_UNROLLING;
                self.opened.push((side, own.0));
                let term = &self.site(side, own.0).value;
                values[side] = Value::Part(own, term);
            }
        }
        let outcome =
            if is_cycle { Err(self.difference(domain)) } else { self.compare(domain, values) };
        self.opened.truncate(outer);
        outcome
    }

    fn compare_stored(&mut self, domain: &Conj, old: &Instance, new: &Instance) -> Proof {
        let (source, target) = (self.site(0, old.0), self.site(1, new.0));
        let here = vars::binding(&target.vars, &new.1);
        for (.., point) in self.claims.iter().filter(|claim| (claim.0, claim.1) == (old.0, new.0)) {
            let claimed: Vec<_> = point.iter().map(|own| own.substitute(&here)).collect();
            if are_equal(self.solver, domain, &claimed, &old.1)? {
                return Ok(());
            }
        }
        let mut first_failure = None;
        for point in guesses(self.solver, domain, (source, &old.1), (target, &new.1))? {
            let claimed: Vec<_> = point.iter().map(|own| own.substitute(&here)).collect();
            let claim = (old.0, new.0, point);
            if self.refuted.contains(&claim) || !are_equal(self.solver, domain, &claimed, &old.1)? {
                continue;
            }
            match self.prove_claim(claim) {
                Err(doubt) if doubt.may_be_fault() => first_failure = first_failure.or(Some(doubt)),
                outcome => return outcome,
            }
        }
        let values = [old, new].map(|own| Value::Stored(own.clone()));
        self.open(domain, values, &[0, 1])
            .map_err(|doubt| first_failure.filter(|_| doubt.may_be_fault()).unwrap_or(doubt))
    }

    fn prove_claim(&mut self, claim: Claim) -> Proof {
        let (old, new, point) = claim.clone();
        let (source, target) = (self.site(0, old), self.site(1, new));
        let exists = source.moment.domain.substitute(&vars::binding(&source.vars, &point));
        let domain = target.moment.domain.intersect(&exists);
        let itself = target.vars.iter().map(|&var| var.into()).collect();
        let values =
            [Value::Part((old, point), &source.value), Value::Part((new, itself), &target.value)];
        let (established, opened) = (self.claims.len(), std::mem::take(&mut self.opened));
        self.claims.push(claim.clone());
        let outcome = self.compare(&domain, values);
        self.opened = opened;
        if outcome.is_err() {
            self.claims.truncate(established);
            self.refuted.insert(claim);
        }
        outcome
    }
}
