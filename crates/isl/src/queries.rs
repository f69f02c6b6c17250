//! Asks both libraries the same questions about a set. isl is also the judge of whether two answers are the same set.

use anyhow::{Result, ensure};
use itertools::Itertools;
use lxopt_sets::{Aff, Conj, Constraint, Extremum, GaveUp, Set, Solver, Var};

use crate::isl::{Isl, Object};
use crate::text::{self, condition, tuple};

const ISL_BUDGET: std::ffi::c_ulong = 200_000;
const BUDGET: u64 = 20_000_000;

/// How many answers agreed, and how many each library did not give.
#[derive(Default)]
pub struct Counts {
    pub agreed: usize,
    pub gave_up: usize,
    pub isl_gave_up: usize,
}

/// Two sets, and some of their variables, which are bounded below in the first.
pub struct Query {
    pub first: Conj,
    pub second: Conj,
    pub unknowns: Vec<Var>,
}

impl Query {
    /// Two unknowns in a box, and one or two parameters, with strides, floors and coefficients above 1.
    pub fn random(seed: u64) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        let vars = (0..random.u32(3..=4)).map(Var).collect_vec();
        let linear = |random: &mut fastrand::Rng| {
            let terms =
                vars.iter().map(|&var| Aff::from(var) * (random.i64(-4..=4) * random.i64(0..=1)));
            terms.sum::<Aff>() + random.i64(-9..=9)
        };
        let mut constraint = || {
            let expr = linear(&mut random);
            match random.u8(0..10) {
                0 => Constraint::zero(expr),
                1 => Constraint::divisible(expr, random.i64(2..=4)),
                2 => Constraint::non_negative(
                    expr + linear(&mut random).floor_div(random.i64(2..=5)),
                ),
                _ => Constraint::non_negative(expr),
            }
        };
        let mut first: Conj = (0..3).map(|_| constraint()).collect();
        first.extend(
            vars[..2].iter().flat_map(|&var| [Constraint::ge(var, -20), Constraint::le(var, 20)]),
        );
        Self { first, second: (0..2).map(|_| constraint()).collect(), unknowns: vars[..2].to_vec() }
    }

    /// Fails at the first answer that differs.
    pub fn compare(&self, isl: &Isl, counts: &mut Counts) -> Result<()> {
        let all = self
            .first
            .vars()
            .into_iter()
            .chain(self.second.vars())
            .chain(self.unknowns.clone())
            .sorted()
            .dedup()
            .collect_vec();
        let kept = all.iter().copied().filter(|var| !self.unknowns.contains(var)).collect_vec();
        let judge = Judge { query: self, isl, all, kept };
        for (name, check) in CHECKS {
            match isl.within(ISL_BUDGET, || check(&judge, &Solver::new(BUDGET))) {
                None => counts.isl_gave_up += 1,
                Some(Err(error)) if error.is::<GaveUp>() => counts.gave_up += 1,
                Some(agrees) => {
                    ensure!(
                        agrees?,
                        "{name} differs from isl for {} and {}, over {}",
                        self.first,
                        self.second,
                        tuple(&self.unknowns)
                    );
                    counts.agreed += 1;
                }
            }
        }
        Ok(())
    }
}

struct Judge<'a> {
    query: &'a Query,
    isl: &'a Isl,
    all: Vec<Var>,
    /// All but the unknowns.
    kept: Vec<Var>,
}

type Check = fn(&Judge, &Solver) -> Result<bool>;

const CHECKS: [(&str, Check); 9] = [
    ("emptiness", |judge, solver| {
        let both = judge.query.first.intersect(&judge.query.second);
        Ok(solver.is_empty(&both)? == judge.is_empty(both)?)
    }),
    ("simplification", |judge, solver| {
        judge.whole(solver.simplify(&judge.query.first)?)?.is("equal", &judge.first()?)
    }),
    ("the gist", |judge, solver| {
        let gist = judge.whole(solver.gist(&judge.query.first, &judge.query.second)?)?;
        gist.with("intersect", &judge.second()?)?
            .is("equal", &judge.first()?.with("intersect", &judge.second()?)?)
    }),
    ("the difference", |judge, solver| {
        let ours = solver
            .subtract(&judge.query.first.clone().into(), &judge.query.second.clone().into())?;
        judge.whole(ours)?.is("equal", &judge.first()?.with("subtract", &judge.second()?)?)
    }),
    ("coalescing", |judge, solver| {
        let ours = solver
            .coalesce(&Set::from_iter([judge.query.first.clone(), judge.query.second.clone()]))?;
        judge.whole(ours)?.is("equal", &judge.first()?.with("union", &judge.second()?)?)
    }),
    ("the projection", |judge, solver| {
        let ours = solver.project(&judge.query.first, &judge.query.unknowns)?;
        judge.projected(ours)?.is("equal", &judge.projected(judge.query.first.clone())?)
    }),
    ("the shadow", |judge, solver| {
        let ours = solver.shadow(&judge.query.first, &judge.query.unknowns)?;
        judge.projected(judge.query.first.clone())?.is("subset", &judge.projected(ours)?)
    }),
    ("the minimum", |judge, solver| judge.agrees_on_minimum(solver)),
    ("the parametric minimum", |judge, solver| judge.agrees_on_lexmin(solver)),
];

impl Judge<'_> {
    fn whole(&self, set: impl Into<Set>) -> Result<Object<'_>> {
        self.isl.read("set", &text::set(&set.into(), &self.all))
    }

    fn projected(&self, set: impl Into<Set>) -> Result<Object<'_>> {
        self.isl.read("set", &text::set(&set.into(), &self.kept))
    }

    fn first(&self) -> Result<Object<'_>> {
        self.whole(self.query.first.clone())
    }

    fn second(&self) -> Result<Object<'_>> {
        self.whole(self.query.second.clone())
    }

    fn is_empty(&self, conj: Conj) -> Result<bool> {
        self.whole(conj)?.is("equal", &self.whole(Set::empty())?)
    }

    fn agrees_on_minimum(&self, solver: &Solver) -> Result<bool> {
        let (set, sum) =
            (&self.query.first, self.all.iter().map(|&var| Aff::from(var)).sum::<Aff>());
        let reaches = |value: i64| {
            self.is_empty(set.with(Constraint::le(&sum, value))).map(|is_empty| !is_empty)
        };
        Ok(match solver.minimize(set, &sum)? {
            Extremum::Empty => self.is_empty(set.clone())?,
            Extremum::Unbounded => reaches(-(1 << 40))?,
            Extremum::At(least) => reaches(least)? && !reaches(least - 1)?,
        })
    }

    fn agrees_on_lexmin(&self, solver: &Solver) -> Result<bool> {
        let Query { first, unknowns, .. } = self.query;
        let relation = |pieces: Vec<Conj>| {
            let pieces = pieces
                .iter()
                .map(|piece| condition(piece, &self.all))
                .chain(["false".into()])
                .join(" or ");
            self.isl.read(
                "map",
                &format!("{{ {} -> {} : {pieces} }}", tuple(&self.kept), tuple(unknowns)),
            )
        };
        let ours =
            solver.parametric_lexmin(first, unknowns)?.into_iter().map(|(mut piece, values)| {
                piece.extend(
                    unknowns.iter().zip(values).map(|(&var, value)| Constraint::equal(var, value)),
                );
                piece
            });
        relation(ours.collect())?.is("equal", &relation(vec![first.clone()])?.map("lexmin")?)
    }
}
