//! Synchronization-free affine maps (Lim and Lam, POPL 1997; Aho, Lam, Sethi and Ullman, section 11.7).
//!
//! A map gives each statement an affine function of its iterators and the parameters. It is free of synchronization if
//! it takes one value on both instances of every dependent pair. Such maps form a lattice, and each pair puts one linear
//! equation on it. So start from a basis of all maps; while the solver finds a pair that some basis map separates, solve
//! that pair's equation by Euclid's algorithm, which costs the basis one map. This is exact over the integers.
//!
//! For `A[i, j] = A[i - 1, j - 1]` the basis starts as `i`, `j` and `1`. The pair `(1, 1) -> (2, 2)` is 1 apart under both
//! `i` and `j`, which leaves `i - j` and `1`. No pair separates those.

use index_vec::IndexVec;
use itertools::{Itertools, iproduct};
use lxopt_nest::Nest;
use lxopt_poly::{Dependence, StmtId, Unordered, vars};
use lxopt_sets::{Aff, Atom, Conj, Constraint, Extremum, GaveUp, Point, floor_div};

/// A function for each statement.
pub(crate) type Map = IndexVec<StmtId, Aff>;

/// Statements that dependences link, directly or not.
pub(crate) struct Component {
    pub members: Vec<StmtId>,
    /// The maps of its finest partition; none if all its instances are tied together.
    pub rows: Vec<Map>,
}

pub(crate) fn components(nest: &Nest) -> Result<Vec<Component>, GaveUp> {
    let mut leaders: IndexVec<StmtId, StmtId> = nest.model.statements.indices().collect();
    for dependence in nest.dependences {
        let (a, b) = (leaders[dependence.source], leaders[dependence.sink]);
        leaders
            .iter_mut()
            .filter(|leader| **leader == a.max(b))
            .for_each(|leader| *leader = a.min(b));
    }
    let component = |&leader: &StmtId| {
        let members = leaders.indices().filter(|&id| leaders[id] == leader).collect_vec();
        let rows = finest(nest, &members, &free_maps(nest, &members)?)?;
        Ok(Component { members, rows })
    };
    leaders.iter().unique().map(component).collect()
}

/// A basis of the maps that are free of synchronization.
fn free_maps(nest: &Nest, members: &[StmtId]) -> Result<Vec<Map>, GaveUp> {
    let iterators = iproduct!(0..nest.model.depth(), members)
        .filter(|&(depth, &id)| depth < nest.model.statements[id].depth());
    let iterators = iterators.map(|(depth, &id)| (id, Aff::from(vars::iterator(depth))));
    let shifts =
        nest.model.symbols.iter().map(|own| Aff::from(own.0)).chain([1.into()]).collect_vec();
    // Shifting all statements alike changes nothing, so the first stays where it is.
    let shifts = iproduct!(members[1..].iter().copied(), shifts);
    let unit = |(id, term): (StmtId, Aff)| {
        let mut map = index_vec::index_vec![Aff::default(); nest.model.statements.len()];
        map[id] = term;
        map
    };
    let mut basis: Vec<Map> = iterators.chain(shifts).map(unit).collect();
    for (dependence, _) in Unordered::new(nest.dependences).within(members).pairs {
        while let Some(pair) = separated_pair(nest, dependence, &basis)? {
            join(&mut basis, dependence, &pair)?;
        }
    }
    Ok(basis)
}

fn lead(map: &Map, dependence: &Dependence) -> Aff {
    dependence.lead(&|id| map[id].clone())
}

fn separated_pair(
    nest: &Nest,
    dependence: &Dependence,
    basis: &[Map],
) -> Result<Option<Point>, GaveUp> {
    for (map, sign) in iproduct!(basis, [1, -1]) {
        let apart = Constraint::gt(lead(map, dependence) * sign, 0);
        if apart.truth() != Some(false)
            && let Some(pair) = nest.solver.sample(&dependence.relation.with(apart))?
        {
            return Ok(Some(pair));
        }
    }
    Ok(None)
}

/// Leaves a basis of the maps that take one value on `pair`.
fn join(basis: &mut Vec<Map>, dependence: &Dependence, pair: &Point) -> Result<(), GaveUp> {
    loop {
        let gaps = basis.iter().map(|map| lead(map, dependence).evaluate(&|var| pair.get(var)));
        let gaps: Vec<i64> = gaps.collect::<Option<_>>().ok_or(GaveUp::TooLarge)?;
        let apart = gaps.iter().positions(|&gap| gap != 0).collect_vec();
        // The last maps go first, which keeps those of outer iterators in front.
        let pivot = *apart
            .iter()
            .rev()
            .min_by_key(|&&own| gaps[own].unsigned_abs())
            .ok_or(GaveUp::TooLarge)?;
        if apart.len() == 1 {
            basis.remove(pivot);
            return Ok(());
        }
        for own in apart.into_iter().filter(|&own| own != pivot) {
            basis[own] = combined(&basis[own], &basis[pivot], -floor_div(gaps[own], gaps[pivot]));
        }
    }
}

fn combined(map: &Map, other: &Map, factor: i64) -> Map {
    map.iter().zip(other).map(|(own, other)| own + other * factor).collect()
}

/// Few rows that part whatever any map of `basis` parts. Each serves as many statements as it can.
fn finest(nest: &Nest, members: &[StmtId], basis: &[Map]) -> Result<Vec<Map>, GaveUp> {
    let mut rows = Vec::new();
    loop {
        let mut best: Option<(Map, Vec<StmtId>)> = None;
        for map in basis {
            let (candidate, before) = match &best {
                Some((_, served)) if served.len() == members.len() => break,
                Some((row, served)) => (combined(row, map, 1), served.as_slice()),
                None => (map.clone(), &[][..]),
            };
            let mut served = Vec::new();
            for &id in members {
                served.extend(parts_instances(nest, id, &candidate, &rows)?.then_some(id));
            }
            if served.len() > before.len() && before.iter().all(|id| served.contains(id)) {
                best = Some((candidate, served));
            }
        }
        let Some((row, served)) = best else { return Ok(rows) };
        rows.push(normalized(nest, members, &row, served[0])?);
    }
}

/// Whether `map` parts two instances of a statement that `rows` leave together.
fn parts_instances(nest: &Nest, id: StmtId, map: &Map, rows: &[Map]) -> Result<bool, GaveUp> {
    let gap = |map: &Map| map[id].substitute(&vars::to_sink) - &map[id];
    let tests =
        rows.iter().map(|row| Constraint::zero(gap(row))).chain([Constraint::gt(gap(map), 0)]);
    let tests = tests.collect::<Conj>().intersect(&nest.model.context);
    let pieces = nest.model.statements[id].domain.pieces();
    for (first, second) in iproduct!(pieces, pieces).filter(|_| !tests.plain_is_empty()) {
        if !nest
            .solver
            .is_empty(&tests.intersect(first).intersect(&second.substitute(&vars::to_sink)))?
        {
            return Ok(true);
        }
    }
    Ok(false)
}

/// The map with the sign that makes it grow with the outermost iterator of `leader`, and counting from 0 if it can.
fn normalized(nest: &Nest, members: &[StmtId], map: &Map, leader: StmtId) -> Result<Map, GaveUp> {
    let is_iterator =
        |term: &&(Atom, i64)| matches!(term.0, Atom::Var(var) if !vars::is_parameter(var));
    let sign = map[leader].terms().iter().find(is_iterator).map_or(1, |term| term.1.signum());
    let mut least = Vec::new();
    for &id in members {
        for piece in nest.model.statements[id].domain.pieces() {
            match nest.solver.minimize(&piece.intersect(&nest.model.context), &(&map[id] * sign))? {
                Extremum::At(value) => least.push(Some(value)),
                Extremum::Unbounded => least.push(None),
                Extremum::Empty => {}
            }
        }
    }
    let offset = least.into_iter().min().flatten().unwrap_or(0);
    let map: Map = map.iter().map(|own| own * sign - offset).collect();
    if map.iter().any(Aff::overflowed) { Err(GaveUp::TooLarge) } else { Ok(map) }
}
