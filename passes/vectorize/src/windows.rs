//! Loads each part of a row once, and cuts the vectors that overlap there from registers.
//!
//! A vector as wide as a cache line straddles two lines unless it is aligned, and then costs more than a shuffle.
//!
//! ```text
//! for j in a..b step 8 {                         for j in a..b step 8 {
//!   B[j : 8] = A[j - 1 : 8] + A[j : 8];    →       var ahead = A[j : 8];
//! }                                                B[j : 8] = shuffle(behind, ahead, 7, …, 14) + ahead;
//!                                                  behind = ahead;
//!                                                }
//! ```

use std::cmp::Reverse;
use std::collections::HashMap;

use itertools::Itertools;
use lxopt_ir::{Access, Block, Expr, Function, Span, Stmt, VarId, declares};
use lxopt_pass::Target;
use lxopt_poly::{gap, gap_in_row, tidy};

use crate::Site;
use crate::survey::unconditional_loads;

/// The registers, of 32, that may hold windows from one iteration to the next.
const CARRIED_REGISTERS: usize = 20;

/// A loop body whose windows slide.
pub(crate) struct Sliding {
    /// Loads the first windows. It may run only if the body does.
    pub ahead: Block,
    pub body: Block,
    /// The body reads the cells of up to this many iterations after its own.
    pub reach: i64,
}

/// Loads that together cover a stretch of one row without a gap.
struct Stretch {
    /// The first of them.
    first: Access,
    /// Each with its distance from that, in ascending order.
    loads: Vec<(i64, Access)>,
    /// The distance at which the first window starts, which is zero or less.
    origin: i64,
}

impl Site<'_> {
    /// `body`, for a loop from `first` by `step` whose iterations are independent and whose `store` is aligned.
    pub(crate) fn sliding(
        &mut self,
        body: &[Stmt],
        (iterator, first, step): (VarId, &Expr, i64),
        store: &Access,
        span: Span,
    ) -> Option<Sliding> {
        let target = &self.context.settings.target;
        let mut room = (CARRIED_REGISTERS * target.vector_registers / 32) as i64;
        let stretches = stretches(body, iterator, store, self.function).into_iter();
        let chosen = stretches
            .filter(|own| own.saved_loads(step) > 0)
            .sorted_by_key(|own| Reverse(own.saved_loads(step)))
            .take_while(|own| {
                room -= own.carried(step);
                room >= 0
            })
            .collect_vec();
        let reach = chosen.iter().map(Stretch::reach).max()?;
        let (mut ahead, mut loading, mut moving) = (Vec::new(), Vec::new(), Vec::new());
        let mut values = HashMap::new();
        for stretch in &chosen {
            let (lanes, ty) = (stretch.lanes(), self.function.type_of_place(&stretch.first));
            let windows = (0..stretch.windows())
                .map(|_| self.function.new_local("window", ty, None))
                .collect_vec();
            for (number, &window) in (0..).zip(&windows) {
                let mut value = stretch.window(number, self.function);
                if number < stretch.carried(step) {
                    value.substitute(&|var| (var == iterator).then(|| first.clone()));
                    ahead.push(Stmt::define(window, value, span));
                    let next = windows[(number + step / lanes) as usize];
                    moving.push(Stmt::set(window, next.into(), span));
                } else {
                    loading.push(Stmt::define(window, value, span));
                }
            }
            values
                .extend(stretch.loads.iter().map(|(at, load)| (load, stretch.cut(*at, &windows))));
        }
        let mut computing = body.to_vec();
        for stmt in &mut computing {
            stmt.rewrite_exprs(&mut |node| {
                if let Expr::Load(load) = node
                    && let Some(value) = values.get(load)
                {
                    *node = value.clone();
                }
            });
        }
        Some(Sliding { ahead, body: [loading, computing, moving].concat(), reach })
    }
}

/// The stretches that the loads of whole lines make.
fn stretches(body: &[Stmt], iterator: VarId, store: &Access, function: &Function) -> Vec<Stretch> {
    let is_fixed = |expr: &Expr| {
        !expr.has_load()
            && !expr.any(&|node| {
                node.named_var().is_some_and(|var| var == iterator || declares(body, var))
            })
    };
    let slides = |load: &Access| {
        let bytes = function.vars[load.var].ty.scalar.bytes();
        load.subscripts.split_last().is_some_and(|(last, row)| {
            row.iter().all(is_fixed)
                && is_fixed(&tidy(last.clone() - Expr::from(iterator), function))
        }) && load.mask.is_none()
            && bytes > 1
            && (bytes * load.lanes) as i64 == Target::LINE_BYTES
    };
    let distance =
        |from: &Access, to: &Access| gap(from.subscripts.last()?, to.subscripts.last()?, function);
    let mut rows: Vec<Vec<(i64, Access)>> = Vec::new();
    for load in unconditional_loads(body).into_iter().filter(slides).unique() {
        let place = rows
            .iter_mut()
            .find_map(|row| gap_in_row(&row[0].1, &load, function).map(|at| (row, at)));
        match place {
            Some((row, at)) => row.push((at, load)),
            None => rows.push(vec![(0, load)]),
        }
    }
    let mut stretches = Vec::new();
    for mut row in rows {
        row.sort_by_key(|own| own.0);
        let lanes = row[0].1.lanes as i64;
        for loads in row.chunk_by(|a, b| b.0.saturating_sub(a.0) <= lanes) {
            let (start, first) = loads[0].clone();
            let loads = loads.iter().map(|(at, load)| (at - start, load.clone())).collect_vec();
            // Arrays are often aligned alike. Otherwise the last load is a window, which reads nothing early.
            let aligned = distance(&first, store).unwrap_or(loads[loads.len() - 1].0);
            stretches.push(Stretch { first, loads, origin: -(-aligned).rem_euclid(lanes) });
        }
    }
    stretches
}

impl Stretch {
    fn lanes(&self) -> i64 {
        self.first.lanes as i64
    }

    fn last(&self) -> i64 {
        self.loads[self.loads.len() - 1].0
    }

    fn windows(&self) -> i64 {
        lxopt_sets::ceil_div(self.last() - self.origin, self.lanes()) + 1
    }

    /// How many windows were loaded by the iterations before.
    fn carried(&self, step: i64) -> i64 {
        (self.windows() - step / self.lanes()).max(0)
    }

    /// How many cells the last window has past the last load.
    fn reach(&self) -> i64 {
        (self.origin - self.last()).rem_euclid(self.lanes())
    }

    /// How many loads an iteration is spared.
    fn saved_loads(&self, step: i64) -> i64 {
        match self.carried(step) {
            0 => 0,
            carried => self.loads.len() as i64 - (self.windows() - carried),
        }
    }

    /// The value of a window. The lanes before the first load are never used, and are not read.
    fn window(&self, number: i64, function: &Function) -> Expr {
        let at = self.origin + number * self.lanes();
        let mut place = self.first.clone();
        let last = place.subscripts.last_mut().expect("a vector has a subscript");
        *last = tidy(last.clone() + at.max(0), function);
        let load = Expr::Load(place);
        if at >= 0 {
            return load;
        }
        let picks = (0..self.lanes()).map(|lane| (lane + at).rem_euclid(self.lanes()) as usize);
        Expr::Shuffle(load.clone().into(), load.into(), picks.collect())
    }

    /// The vector that starts at a distance from the first load.
    fn cut(&self, at: i64, windows: &[VarId]) -> Expr {
        let (from_origin, lanes) = ((at - self.origin) as usize, self.first.lanes);
        let window = |after: usize| Expr::from(windows[from_origin / lanes + after]);
        match from_origin % lanes {
            0 => window(0),
            shift => {
                Expr::Shuffle(window(0).into(), window(1).into(), (shift..shift + lanes).collect())
            }
        }
    }
}
