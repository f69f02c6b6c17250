//! One convex piece of a statement, part of the way down the nest that is being generated.

use lxopt_poly::{StmtId, vars};
use lxopt_sets::{Aff, Atom, Conj, Constraint, Floor, GaveUp, Solver, Var, floor_div};

/// The instances that are still to be scanned, given the counters of the loops so far.
///
/// Its unknowns range over all integers, so every stride lives in the expressions and none in the domain.
#[derive(Clone, Debug)]
pub(crate) struct Part {
    pub id: StmtId,
    /// Constraints on the unknowns, counters and parameters.
    pub domain: Conj,
    /// Its whole tuple, with the original order at the end to break ties.
    pub rows: Vec<Aff>,
    /// The statement's iterators.
    pub iterators: Vec<Aff>,
    pub unknowns: Vec<Var>,
    quotients: Vec<Quotient>,
    next_scratch: usize,
}

/// A floor that has been given a name: `value = floor(numerator / denominator)`.
#[derive(Clone, Debug)]
struct Quotient {
    numerator: Aff,
    denominator: i64,
    value: Aff,
}

/// A row in the form `offset + step*unknown`, where the offset has no unknown. A step of 0 has no unknown.
pub(crate) struct Progression {
    pub offset: Aff,
    pub step: i64,
    pub unknown: Option<Var>,
}

impl Part {
    pub fn new(id: StmtId, domain: Conj, rows: Vec<Aff>, unknowns: Vec<Var>) -> Self {
        let iterators = unknowns.iter().map(|&var| var.into()).collect();
        Self { id, domain, rows, iterators, unknowns, quotients: Vec::new(), next_scratch: 0 }
    }

    pub fn has_unknown(&self, aff: &Aff) -> bool {
        self.unknowns.iter().any(|&unknown| aff.involves(unknown))
    }

    /// The constraints that a guard could test here.
    pub fn guards(&self) -> impl Iterator<Item = &Constraint> {
        self.domain.constraints().iter().filter(|constraint| !self.has_unknown(constraint.expr()))
    }

    pub fn with(&self, constraint: &Constraint) -> Self {
        Self { domain: self.domain.with(constraint.clone()), ..self.clone() }
    }

    /// Replaces a variable everywhere. An unknown stays one if `value` mentions it.
    pub fn replace(&mut self, var: Var, value: &Aff) {
        self.domain = self
            .domain
            .constraints()
            .iter()
            .map(|own| own.replace(var, value).multiplied_out())
            .collect();
        let in_quotients = self
            .quotients
            .iter_mut()
            .flat_map(|quotient| [&mut quotient.numerator, &mut quotient.value]);
        for aff in self.rows.iter_mut().chain(&mut self.iterators).chain(in_quotients) {
            *aff = aff.replace(var, value);
        }
        self.unknowns.retain(|&unknown| unknown != var || value.involves(var));
    }

    /// Changes the unknowns so that the row at `level` depends on at most one.
    pub fn isolate_row(&mut self, level: usize) -> Result<Progression, GaveUp> {
        let row = self.rows[level].clone();
        let linear = self.linearized(&row);
        if row.has_floor() {
            // A bound at the edge of the statement's own tile can then name the tile's counter.
            let named = |own: &Constraint| {
                Constraint::new(self.with_known_quotients(own.expr()), own.relation())
            };
            self.domain = self.domain.constraints().iter().map(named).collect();
        }
        self.isolate(linear)
    }

    /// Gives `offset + step*unknown` the value `value`, which needs a guard unless the step divides the difference.
    pub fn bind(&mut self, progression: &Progression, value: &Aff) {
        let (gap, step) = (value - &progression.offset, progression.step);
        let Some(unknown) = progression.unknown else {
            return self.domain.add(Constraint::zero(gap));
        };
        // Scaling keeps the bounds on the unknown free of floors.
        let scaled = |own: &Constraint| match own.expr().coefficient(unknown) {
            factor if factor == 0 || step == 1 || own.expr().involves_in_floor(unknown) => {
                own.clone()
            }
            factor => Constraint::new(
                own.expr().replace(unknown, &0.into()) * step + &gap * factor,
                own.relation(),
            ),
        };
        self.domain = self.domain.constraints().iter().map(scaled).collect();
        self.replace(unknown, &gap.floor_div(step));
        self.domain.add(Constraint::divisible(gap, step));
    }

    /// Uses each equality to remove an unknown, which is how strides in the domain become steps.
    pub fn solve_equalities(&mut self) -> Result<(), GaveUp> {
        loop {
            let mut constraints = self.domain.constraints().iter();
            let Some(equality) =
                constraints.find(|own| own.is_equality() && self.has_unknown(own.expr())).cloned()
            else {
                return Ok(());
            };
            self.domain =
                self.domain.constraints().iter().filter(|own| **own != equality).cloned().collect();
            let linear = self.linearized(equality.expr());
            let progression = self.isolate(linear)?;
            self.bind(&progression, &0.into());
        }
    }

    /// `aff` with each floor that has a name replaced by it.
    pub fn with_known_quotients(&self, aff: &Aff) -> Aff {
        let known = |atom: &Atom| {
            let Atom::Floor(floor) = atom else { return None };
            self.quotient_of(floor).or_else(|| {
                Some(self.with_known_quotients(&floor.numerator).floor_div(floor.denominator))
            })
        };
        aff.replace_atoms(known).unwrap_or_else(|| aff.clone())
    }

    /// The least value of `aff` over the tiles that the loops so far have fixed, if those bound all its unknowns.
    pub fn least_in_tile(&self, aff: &Aff) -> Option<Aff> {
        let mut least = aff.clone();
        let mut tiles: Vec<_> =
            self.quotients.iter().filter(|quotient| !self.has_unknown(&quotient.value)).collect();
        tiles.sort_by_key(|tile| tile.denominator);
        for tile in tiles {
            let mut unknowns =
                self.unknowns.iter().filter(|&&unknown| tile.numerator.involves(unknown));
            let (Some(&unknown), None) = (unknowns.next(), unknowns.next()) else { continue };
            let sign = tile.numerator.coefficient(unknown);
            if sign.abs() == 1 && !least.involves_in_floor(unknown) {
                let factor = least.coefficient(unknown) * sign;
                let corner = &tile.value * tile.denominator
                    + if factor < 0 { tile.denominator - 1 } else { 0 };
                least += (corner - &tile.numerator) * factor;
            }
        }
        (!self.has_unknown(&least)).then_some(least)
    }

    /// What `range` implies about `counter` with no floor around it.
    pub fn without_floors(range: &Conj, counter: Var, solver: &Solver) -> Result<Conj, GaveUp> {
        let mut part = Self::new(StmtId::new(0), Conj::universe(), Vec::new(), vec![counter]);
        for constraint in range.constraints() {
            let linear = part.linearized(constraint.expr());
            // An equality would come back as a test of divisibility.
            let slack = i64::from(constraint.is_equality() && constraint.expr().has_floor());
            part.domain.extend(
                Constraint::new(linear, constraint.relation())
                    .sides()
                    .map(|side| Constraint::ge(side, -slack)),
            );
        }
        solver.shadow(&part.domain, &part.unknowns[1..])
    }

    fn quotient_of(&self, floor: &Floor) -> Option<Aff> {
        let whole = floor.numerator.floor_div(floor.denominator);
        // Substitution may have moved multiples of the denominator out of one floor and not the other.
        self.quotients.iter().filter(|known| known.denominator == floor.denominator).find_map(
            |known| {
                let shift = &floor.numerator - &known.numerator;
                let is_multiple =
                    Constraint::divisible(shift.clone(), floor.denominator).truth() == Some(true);
                let value = &known.value + shift.floor_div(floor.denominator);
                (is_multiple && value != whole).then_some(value)
            },
        )
    }

    /// `aff` with a new unknown for each floor of an unknown.
    fn linearized(&mut self, aff: &Aff) -> Aff {
        let named = aff.replace_atoms(|atom| {
            let Atom::Floor(floor) = atom else { return None };
            if let Some(known) = self
                .quotient_of(floor)
                .filter(|known| !known.has_floor() || !self.has_unknown(known))
            {
                return Some(known);
            }
            self.has_unknown(&floor.numerator).then(|| self.name_quotient(floor))
        });
        named.unwrap_or_else(|| aff.clone())
    }

    fn name_quotient(&mut self, floor: &Floor) -> Aff {
        let (numerator, denominator) = (self.linearized(&floor.numerator), floor.denominator);
        let unknown = vars::scratch(self.next_scratch);
        self.next_scratch += 1;
        self.unknowns.push(unknown);
        let remainder = &numerator - Aff::from(unknown) * denominator;
        self.domain.extend([Constraint::ge(&remainder, 0), Constraint::lt(remainder, denominator)]);
        self.quotients.push(Quotient {
            numerator: floor.numerator.clone(),
            denominator,
            value: unknown.into(),
        });
        unknown.into()
    }

    /// Euclid's algorithm by unimodular changes of the unknowns: one row of the Hermite form.
    fn isolate(&mut self, mut aff: Aff) -> Result<Progression, GaveUp> {
        loop {
            if aff.overflowed() {
                return Err(GaveUp::TooLarge);
            }
            let terms: Vec<_> = self
                .unknowns
                .iter()
                .map(|&unknown| (unknown, aff.coefficient(unknown)))
                .filter(|term| term.1 != 0)
                .collect();
            let Some(&(pivot, step)) = terms.iter().min_by_key(|term| term.1.unsigned_abs()) else {
                return Ok(Progression { offset: aff, step: 0, unknown: None });
            };
            if terms.len() == 1 && step > 0 {
                return Ok(Progression {
                    offset: aff.replace(pivot, &0.into()),
                    step,
                    unknown: Some(pivot),
                });
            }
            let others = terms.iter().filter(|term| term.0 != pivot);
            let reduction: Aff = others
                .map(|&(other, factor)| Aff::from(other) * floor_div(factor, step.saturating_abs()))
                .sum();
            let changed = (Aff::from(pivot) - reduction) * step.signum();
            aff = aff.replace(pivot, &changed);
            self.replace(pivot, &changed);
        }
    }
}
