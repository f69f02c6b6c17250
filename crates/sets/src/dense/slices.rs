//! A complete search for an integer point, in the manner of Lenstra, *Integer Programming with a Fixed Number of
//! Variables* (1983).
//!
//! If no inequality is bounded above on the set, some ray increases them all, so the set holds a unit cube and with it
//! an integer point. Otherwise some direction has finitely many integer values, and each gives a slice with one
//! variable less. Reducing the basis first finds thin directions that no constraint shows: a sliver along `x = y` has
//! long ranges of `x` and `y`, but a short one of `x - y`.

use super::search::find_point;
use super::system::{Rows, System};
use super::tableau::{Direction, Tableau};
use super::{Number, Outcome};
use crate::Solver;

/// With at most this many slices, looking for a better direction does not pay.
const FEW_SLICES: i64 = 3;
/// The reduction is only a heuristic, so it may stop early.
const MOST_SWEEPS: usize = 64;

/// The integer values that a row can take.
struct Range<N> {
    row: Vec<N>,
    least: N,
    /// The greatest value less the least; negative if there is none.
    width: N,
}

/// The values of the tracked rows at some integer point of a system without equalities.
pub(super) fn point_by_slices<N: Number>(
    solver: &Solver,
    mut system: System<N>,
) -> Outcome<Option<Vec<N>>> {
    let Some(mut tableau) = Tableau::feasible(solver, &system.inequalities)? else {
        return Ok(None);
    };
    let mut widths = Vec::new();
    for index in 0..system.inequalities.len() {
        let slack = tableau.slack(index);
        widths.extend(
            extent(solver, &mut tableau, slack)?.map(|(least, width)| (index, least, width)),
        );
    }
    let Some((index, least, width)) = widths.iter().min_by_key(|entry| &entry.2).cloned() else {
        return point_of_cube(solver, system);
    };
    let mut thinner = None;
    if width >= FEW_SLICES.into() {
        reduce_basis(solver, &mut system, &widths)?;
        thinner =
            thinnest_variable(solver, &system.inequalities)?.filter(|range| range.width < width);
    }
    let range = thinner.unwrap_or_else(|| Range {
        row: system.inequalities.row(index).to_vec(),
        least,
        width,
    });
    search_slices(solver, &system, &range)
}

/// The least integer value of an unknown and the distance to the greatest, if both exist.
fn extent<N: Number>(
    solver: &Solver,
    tableau: &mut Tableau<N>,
    unknown: usize,
) -> Outcome<Option<(N, N)>> {
    if !tableau.push(solver, unknown, Direction::Up)? {
        return Ok(None);
    }
    let greatest = tableau.rounded(unknown, Direction::Down)?;
    if !tableau.push(solver, unknown, Direction::Down)? {
        return Ok(None);
    }
    let least = tableau.rounded(unknown, Direction::Up)?;
    let width = greatest.minus(&least)?;
    Ok(Some((least, width)))
}

fn thinnest_variable<N: Number>(
    solver: &Solver,
    inequalities: &Rows<N>,
) -> Outcome<Option<Range<N>>> {
    let Some(mut tableau) = Tableau::feasible(solver, inequalities)? else { return Ok(None) };
    let mut ranges = Vec::new();
    for variable in 0..tableau.variables() {
        if let Some((least, width)) = extent(solver, &mut tableau, variable)? {
            let row = (0..inequalities.width())
                .map(|column| i64::from(column == variable + 1).into())
                .collect();
            ranges.push(Range { row, least, width });
        }
    }
    Ok(ranges.into_iter().min_by(|a, b| a.width.cmp(&b.width)))
}

/// Tries the slices from the middle outwards, where they are likely to be largest.
fn search_slices<N: Number>(
    solver: &Solver,
    system: &System<N>,
    range: &Range<N>,
) -> Outcome<Option<Vec<N>>> {
    let middle = range.least.plus(&range.width.floor_by(&2.into()))?;
    let mut tried = 0;
    while N::from(tried) <= range.width {
        let offset = if tried % 2 == 0 { -tried / 2 } else { (tried + 1) / 2 };
        let mut slice = system.clone();
        let equality = slice.equalities.push(&range.row);
        equality[0] = equality[0].minus(&middle.plus(&offset.into())?)?;
        if let Some(values) = find_point(solver, slice)? {
            return Ok(Some(values));
        }
        tried += 1;
    }
    Ok(None)
}

/// Finds a rational point that may be rounded up without leaving the set.
fn point_of_cube<N: Number>(solver: &Solver, mut system: System<N>) -> Outcome<Option<Vec<N>>> {
    for row in system.inequalities.iter_mut() {
        let mut falling = row[1..].iter().filter(|entry| entry.sign() < 0);
        row[0] = falling.try_fold(row[0].clone(), |sum, entry| sum.plus(entry))?;
    }
    Tableau::feasible(solver, &system.inequalities)?
        .map(|tableau| system.tracked_at(&tableau.point()?))
        .transpose()
}

/// Shortens the columns against each other, in the norm that gives every bounded inequality about the same range.
fn reduce_basis<N: Number>(
    solver: &Solver,
    system: &mut System<N>,
    widths: &[(usize, N, N)],
) -> Outcome<()> {
    let Some(widest) = widths.iter().map(|entry| &entry.2).max() else { return Ok(()) };
    let weights: Vec<(usize, N)> =
        widths.iter().map(|(row, _, width)| (*row, widest.floor_by(width))).collect();
    let dot = |rows: &Rows<N>, a: usize, b: usize| {
        weights.iter().try_fold(N::from(0), |sum, (row, weight)| {
            let row = rows.row(*row);
            sum.plus(&row[a].times(weight)?.times(&row[b].times(weight)?)?)
        })
    };
    for _ in 0..MOST_SWEEPS {
        let mut is_reduced = true;
        for column in 1..system.width() {
            N::spend(solver, 4 * system.size())?;
            let norm = dot(&system.inequalities, column, column)?;
            let mut shift = vec![N::from(0); system.width()];
            for other in (1..system.width()).filter(|&other| other != column) {
                let overlap = dot(&system.inequalities, column, other)?;
                if overlap.magnitude()?.times(&2.into())? > norm {
                    shift[other] = overlap.round_by(&norm)?.negated()?;
                    is_reduced = false;
                }
            }
            system.shift_variable(column, &shift)?;
        }
        if is_reduced {
            break;
        }
    }
    Ok(())
}
