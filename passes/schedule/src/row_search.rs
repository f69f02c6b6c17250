//! Finds a legal row by integer programming over its coefficients, refined by counter-examples.
//!
//! A row gives statement `S` the value `c_S · I + d_S`. It is legal if no tied pair `(I, I')` has a negative lead
//! `c_T · I' + d_T - c_S · I - d_S`, which is one linear constraint on the coefficients for each pair. In place of
//! Farkas' lemma, the search starts with no constraint, takes the smallest coefficients, asks the solver for the
//! worst pair (or a direction in which pairs get ever worse), and adds that pair's constraint. A few rounds
//! settle it, the problems stay tiny, and the answer is exact over the integers.

use itertools::Itertools;
use lxopt_nest::{Group, Nest, Span, ends_in_channels, linear_part};
use lxopt_poly::{Dependence, Plan, Statement, StmtId, Unordered, vars};
use lxopt_sets::{Aff, Conj, Constraint, Extremum, GaveUp, Point, Var};

use crate::Row;

const LARGEST_COEFFICIENT: i64 = 16;
const LARGEST_SHIFT: i64 = 256;
/// A pair with this lead is beyond what any shift could mend.
const HOPELESS_LEAD: i64 = -4 * LARGEST_SHIFT;
/// Bounds on the search, past which there counts as no row.
const MOST_PROBLEMS: usize = 120;
const MOST_UNITS: usize = 24;
const MOST_PLACES: usize = 3;

/// What is asked of a row, from the best to the least.
#[derive(Clone, Copy, PartialEq)]
enum Aim {
    /// It ties all pairs.
    Parallel,
    /// It is new to every statement that has loops left.
    NewToAll,
    /// It is new to the statements with the most loops left.
    NewToDeepest,
}

pub(crate) struct RowSearch<'a> {
    nest: &'a Nest<'a>,
    group: &'a [StmtId],
    unordered: &'a Unordered<'a>,
    /// For each statement of the group, the first of its neighbours in one loop body. Those share their coefficients.
    leaders: Vec<usize>,
    /// For each statement, the places along the array that it is pinned to, such as `N - 1`. A row may add those.
    places: Vec<Vec<Aff>>,
    /// What the counter-examples so far ask of a legal row, and what more they ask of a parallel one.
    learned: [Conj; 2],
    /// The most loops that a statement needed before the band.
    freedom: usize,
    problems_left: usize,
}

impl<'a> RowSearch<'a> {
    pub fn new(whole: &'a Group<'a>, so_far: &Plan) -> Self {
        let (nest, group, unordered) = (whole.nest, whole.members.as_slice(), &whole.unordered);
        let statements = &nest.model.statements;
        let is_shallow = |id| whole.span(id).freedom() < whole.freedom();
        let places = group
            .iter()
            .map(|&id| if is_shallow(id) { places(&statements[id]) } else { Vec::new() })
            .collect_vec();
        let mut leaders = vec![0];
        for (position, (&before, &id)) in group.iter().tuple_windows().enumerate() {
            let is_neighbour = before + 1 == id
                && statements[before].loops == statements[id].loops
                && so_far.tuples[before] == so_far.tuples[id]
                && places[position] == places[position + 1];
            leaders.push(if is_neighbour { leaders[position] } else { position + 1 });
        }
        Self {
            nest,
            group,
            unordered,
            leaders,
            places,
            learned: Default::default(),
            freedom: whole.freedom(),
            problems_left: 0,
        }
    }

    /// The simplest legal row that is new, and has the `wanted` coefficients.
    pub fn find(
        &mut self,
        spans: &[Span],
        wanted: &[(StmtId, Vec<i64>)],
        may_skew: bool,
    ) -> Result<Option<Row>, GaveUp> {
        if self.units().count() > MOST_UNITS {
            return Ok(None);
        }
        let follows_time = may_skew && spans.iter().map(Span::freedom).max() < Some(self.freedom);
        let mut required = Conj::universe();
        for (id, coefficients) in wanted {
            required.extend(coefficients.iter().enumerate().map(|(depth, value)| {
                Constraint::equal(self.coefficient(self.unit_of(*id), depth), *value)
            }));
        }
        for unit in self.units() {
            let sizes = (0..self.depth(unit))
                .flat_map(|depth| [with_time(unit, depth), against_time(unit, depth)])
                .collect_vec();
            required.extend(sizes.iter().flat_map(|&size| {
                [Constraint::ge(size, 0), Constraint::le(size, LARGEST_COEFFICIENT)]
            }));
            required.extend([
                Constraint::ge(shift(unit), 0),
                Constraint::le(shift(unit), LARGEST_SHIFT),
            ]);
            if spans[unit].freedom() > 1 && ends_in_channels(self.nest, self.group[unit]) {
                required.add(Constraint::equal(self.coefficient(unit, self.depth(unit) - 1), 0));
            }
            // Only a band that starts with a serial loop needs its borders to run beside their neighbours.
            let most = if follows_time && wanted.is_empty() { LARGEST_COEFFICIENT } else { 0 };
            required.extend((0..self.places[unit].len()).flat_map(|number| {
                [Constraint::ge(along(unit, number), 0), Constraint::le(along(unit, number), most)]
            }));
            if !may_skew && wanted.is_empty() {
                required.add(Constraint::le(sizes.into_iter().map(Aff::from).sum::<Aff>(), 1));
                // Beside a loop that counts down, as in a back substitution, the others may have to do so too.
                let may_reverse = (0..self.depth(unit)).any(|depth| self.sense(unit, depth) < 0);
                required.extend(
                    (0..self.depth(unit))
                        .filter(|_| !may_reverse)
                        .map(|depth| Constraint::equal(against_time(unit, depth), 0)),
                );
            }
        }
        let is_uneven =
            spans.iter().map(Span::freedom).filter(|&freedom| freedom > 0).dedup().count() > 1;
        for aim in [Aim::Parallel, Aim::NewToAll, Aim::NewToDeepest]
            .into_iter()
            .take(2 + usize::from(is_uneven))
        {
            self.problems_left = MOST_PROBLEMS;
            let Some(row) = self.branch(&required, spans, aim)? else { continue };
            if aim != Aim::NewToAll || !is_uneven || width(&row) <= 2 {
                return Ok(Some(row));
            }
            // A row that is new to the borders along both sides of a grid would cut its interior diagonally.
            self.problems_left = MOST_PROBLEMS;
            let straight = self.branch(&required, spans, Aim::NewToDeepest)?;
            return Ok(straight.filter(|own| width(own) < width(&row)).or(Some(row)));
        }
        Ok(None)
    }

    /// Solves, and if the row is not new to some statement, tries each way of making it so.
    fn branch(&mut self, required: &Conj, spans: &[Span], aim: Aim) -> Result<Option<Row>, GaveUp> {
        let Some(row) = self.legal_row(required, aim == Aim::Parallel)? else { return Ok(None) };
        let most_freedom =
            spans.iter().map(Span::freedom).max().filter(|_| aim != Aim::NewToAll).unwrap_or(1);
        for unit in self.units().collect_vec() {
            if spans[unit].freedom() < most_freedom
                || spans[unit].is_independent(&row[&self.group[unit]])?
            {
                continue;
            }
            let (id, depth) = (self.group[unit], self.depth(unit));
            let mut directions = spans[unit].free_directions()?;
            directions.sort_by_key(|direction| direction.iter().position(|&entry| entry != 0));
            let advances =
                directions.iter().map(|direction| self.advance(unit, direction)).collect_vec();
            let crossed = |row: &Row| {
                let slopes = linear_part(&row[&id], depth);
                let along = |direction: &&Vec<i64>| {
                    direction.iter().zip(&slopes).map(|(a, b)| a * b).sum::<i64>() != 0
                };
                directions.iter().filter(along).count()
            };
            let mut diagonal = None;
            for (sign, advance) in [1, -1].into_iter().cartesian_product(&advances) {
                match self.branch(&required.with(Constraint::ge(advance * sign, 1)), spans, aim)? {
                    Some(row) if crossed(&row) == 1 => return Ok(Some(row)),
                    // Another of its loops may do alone.
                    row => diagonal = diagonal.or(row),
                }
            }
            return Ok(diagonal);
        }
        Ok(Some(row))
    }

    /// How far the row advances along `direction`, which is taken forward in the original time.
    fn advance(&self, unit: usize, direction: &[i64]) -> Aff {
        let last = direction.iter().rposition(|&entry| entry != 0).unwrap_or(0);
        let sign = direction[last].signum() * self.sense(unit, last);
        direction
            .iter()
            .enumerate()
            .map(|(depth, entry)| self.coefficient(unit, depth) * (entry * sign))
            .sum()
    }

    fn legal_row(&mut self, required: &Conj, is_parallel: bool) -> Result<Option<Row>, GaveUp> {
        while self.problems_left > 0 {
            self.problems_left -= 1;
            let senses = &[1, -1][..1 + usize::from(is_parallel)];
            let known = self.learned[..senses.len()]
                .iter()
                .fold(required.clone(), |all, learned| all.intersect(learned));
            let Some(solution) = self.nest.solver.lexmin(&known, &self.objectives())? else {
                break;
            };
            let row: Row = self
                .group
                .iter()
                .map(|&id| (id, self.value(self.unit_of(id), &solution)))
                .collect();
            let mut is_legal = true;
            for ((dependence, pairs), &sense) in
                self.unordered.pairs.iter().cartesian_product(senses)
            {
                if let Some(lead) = self.counter_example(
                    dependence,
                    pairs,
                    &(dependence.lead(&|id| row[&id].clone()) * sense),
                )? {
                    self.learned[0].add(Constraint::ge(&lead, 0));
                    self.learned[1].add(Constraint::le(lead, 0));
                    is_legal = false;
                }
            }
            if is_legal {
                return Ok(Some(row));
            }
        }
        Ok(None)
    }

    /// The lead of a pair for which `lead` is negative, as a function of the coefficients.
    fn counter_example(
        &self,
        dependence: &Dependence,
        pairs: &Conj,
        lead: &Aff,
    ) -> Result<Option<Aff>, GaveUp> {
        let solver = self.nest.solver;
        let linear = |aff: &Aff| aff - aff.constant_term();
        let (worst, is_direction) = match lead
            .as_constant()
            .filter(|&lead| lead >= 0)
            .map_or_else(|| solver.minimize(pairs, lead), |_| Ok(Extremum::Empty))?
        {
            Extremum::Empty | Extremum::At(0..) => return Ok(None),
            Extremum::At(least) => (pairs.with(Constraint::le(lead, least)), false),
            Extremum::Unbounded if pairs.constraints().iter().any(|own| own.expr().has_floor()) => {
                (pairs.with(Constraint::le(lead, HOPELESS_LEAD)), false)
            }
            Extremum::Unbounded => {
                let cone: Conj = pairs
                    .constraints()
                    .iter()
                    .map(|own| Constraint::new(linear(own.expr()), own.relation()))
                    .collect();
                (cone.with(Constraint::lt(linear(lead), 0)), true)
            }
        };
        let point = solver.sample(&worst)?.ok_or(GaveUp::TooLarge)?;
        let at = |id, iterator: fn(usize) -> Var| {
            let unit = self.unit_of(id);
            let terms = (0..self.depth(unit))
                .map(|depth| self.coefficient(unit, depth) * point.get(iterator(depth)));
            let places = self.places[unit].iter().enumerate().map(|(number, place)| {
                Aff::from(along(unit, number)) * place.evaluate(&|var| point.get(var)).unwrap_or(0)
            });
            terms.chain(places).sum::<Aff>() + Aff::from(shift(unit)) * i64::from(!is_direction)
        };
        Ok(Some(at(dependence.sink, vars::sink_iterator) - at(dependence.source, vars::iterator)))
    }

    /// The fewest reversals, then the smallest coefficients, then the outermost loops, then the smallest shifts.
    fn objectives(&self) -> Vec<Aff> {
        let total = |weigh: &dyn Fn(usize, usize) -> Aff| {
            self.units()
                .flat_map(|unit| (0..self.depth(unit)).map(move |depth| weigh(unit, depth)))
                .sum()
        };
        let places = self.units().flat_map(|unit| {
            (0..self.places[unit].len()).map(move |number| Aff::from(along(unit, number)))
        });
        vec![
            total(&|unit, depth| against_time(unit, depth).into()),
            total(&|unit, depth| with_time(unit, depth).into()),
            total(&|unit, depth| Aff::from(with_time(unit, depth)) * depth as i64),
            places.sum(),
            self.units().map(|unit| Aff::from(shift(unit))).sum(),
        ]
    }

    fn value(&self, unit: usize, solution: &Point) -> Aff {
        let factor = |depth| {
            (solution.get(with_time(unit, depth)) - solution.get(against_time(unit, depth)))
                * self.sense(unit, depth)
        };
        (0..self.depth(unit))
            .map(|depth| Aff::from(vars::iterator(depth)) * factor(depth))
            .chain(
                self.places[unit]
                    .iter()
                    .enumerate()
                    .map(|(number, place)| place * solution.get(along(unit, number))),
            )
            .sum::<Aff>()
            + solution.get(shift(unit))
    }

    fn coefficient(&self, unit: usize, depth: usize) -> Aff {
        (Aff::from(with_time(unit, depth)) - Aff::from(against_time(unit, depth)))
            * self.sense(unit, depth)
    }

    /// 1 if the loop counts up, and -1 if down.
    fn sense(&self, unit: usize, depth: usize) -> i64 {
        self.nest.model.forward(self.group[unit], depth).coefficient(vars::iterator(depth))
    }

    fn units(&self) -> impl Iterator<Item = usize> {
        self.leaders.iter().copied().dedup()
    }

    fn unit_of(&self, id: StmtId) -> usize {
        self.leaders[self.group.binary_search(&id).expect("the pairs are within the group")]
    }

    fn depth(&self, unit: usize) -> usize {
        self.nest.model.statements[self.group[unit]].depth()
    }
}

/// The most iterators that `row` adds up for one statement.
fn width(row: &Row) -> usize {
    let iterators = |value: &Aff| value.vars().into_iter().filter_map(vars::depth_of).count();
    row.values().map(iterators).max().unwrap_or(0)
}

/// Its subscripts that hold only sizes, without their constants; first those of what it writes.
fn places(statement: &Statement) -> Vec<Aff> {
    let references = statement.references.iter().sorted_by_key(|own| !own.writes);
    let is_place =
        |own: &&Aff| own.as_constant().is_none() && own.vars().into_iter().all(vars::is_parameter);
    let subscripts = references.flat_map(|own| own.subscripts.iter().flatten());
    subscripts
        .filter(is_place)
        .map(|own| own - own.constant_term())
        .unique()
        .take(MOST_PLACES)
        .collect()
}

/// Unknowns for each unit: a coefficient is the difference of two sizes.
const SLOTS: usize = 64;

fn shift(unit: usize) -> Var {
    vars::scratch(unit * SLOTS)
}

fn along(unit: usize, place: usize) -> Var {
    vars::scratch((unit + 1) * SLOTS - 1 - place)
}

fn with_time(unit: usize, depth: usize) -> Var {
    vars::scratch(unit * SLOTS + 1 + 2 * depth)
}

fn against_time(unit: usize, depth: usize) -> Var {
    vars::scratch(unit * SLOTS + 2 + 2 * depth)
}
