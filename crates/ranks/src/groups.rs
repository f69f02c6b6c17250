//! Shares the ranks among groups at run time (after Ramaswamy, Sapatnekar and Banerjee, *A framework for exploiting task
//! and data parallelism on distributed memory multicomputers*, 1997).
//!
//! Each group gets one rank, and the rest go by work: shares of 3 and 1 split 10 ranks into 7 and 3. Where whole ranks
//! cannot balance the groups, each lies on all the ranks.

use itertools::Itertools;
use lxopt_ir::{Expr, Function};
use lxopt_placement::Group;

use crate::machine::Machine;
use crate::syntax::{ceil_div, div, le, max};

/// Shares are scaled to about this in all, so that their product with the number of ranks fits.
const SCALE: i64 = 1 << 20;
/// The busiest rank may have an eighth more than an even share, and this much, which is the cost of a few dozen messages.
const SLACK: i64 = 100_000;

/// Neighbouring ranks.
#[derive(Clone, Debug)]
pub(crate) struct Members {
    pub first: Expr,
    pub count: Expr,
}

impl Machine {
    /// The ranks of `group`.
    pub fn members(&mut self, function: &mut Function, group: &Group) -> Members {
        if !self.groups.iter().any(|own| own.0 == group.shares) {
            let all = self.share(function, &group.shares);
            self.groups.push((group.shares.clone(), all));
        }
        self.groups.iter().find(|own| own.0 == group.shares).expect("it was added").1[group.number]
            .clone()
    }

    fn share(&mut self, function: &mut Function, shares: &[Expr]) -> Vec<Members> {
        let (ranks, count) = (self.ranks.clone(), shares.len() as i64);
        let mut define = |name: &str, value| self.define(function, name, value);
        let shares =
            shares.iter().map(|own| define("share", max(1.into(), own.clone()))).collect_vec();
        let sum = |some: &[Expr]| some.iter().cloned().fold(Expr::index(0), |a, b| a + b);
        let total = define("all_shares", sum(&shares));
        let unit = define("share_unit", ceil_div(total.clone(), SCALE.into()));
        let whole = div(total.clone(), unit.clone());
        let mut starts = vec![Expr::index(0)];
        for number in 1..shares.len() {
            let before = (ranks.clone() - count) * div(sum(&shares[..number]), unit.clone());
            let rounded = div(before + div(whole.clone(), 2.into()), whole.clone());
            starts.push(define("group_start", rounded + number as i64));
        }
        starts.push(ranks.clone());
        let sizes = starts
            .iter()
            .tuple_windows()
            .map(|(start, end)| end.clone() - start.clone())
            .collect_vec();
        let loads = shares
            .iter()
            .zip(&sizes)
            .map(|(share, size)| div(share.clone(), max(1.into(), size.clone())));
        let even = div(total, ranks.clone());
        let most = even.clone() + div(even, 8.into()) + SLACK;
        let pays = Expr::all([
            le(count.into(), ranks.clone()),
            le(loads.reduce(max).expect("there is a group"), most),
        ]);
        let apart = define("apart", Expr::select(pays, 1.into(), 0.into()));
        let pick = |own, otherwise| Expr::select(le(1.into(), apart.clone()), own, otherwise);
        let members = |(start, size)| Members {
            first: define("group_first", pick(start, 0.into())),
            count: define("group_size", pick(size, ranks.clone())),
        };
        starts.into_iter().zip(sizes).map(members).collect()
    }
}
