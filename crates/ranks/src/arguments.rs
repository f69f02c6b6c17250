//! Scatters the array arguments from rank 0 and gathers them back, a slab at a time so that the buffers stay small.

use lxopt_ir::{Block, Expr, Stmt, VarId};
use lxopt_poly::vars;
use lxopt_sets::{Conj, Constraint, Set};

use crate::builder::{Builder, Solved};
use crate::mapping::End;
use crate::planner::whole;
use crate::syntax::{ceil_div, max, scoped, stepped};

/// An array goes in at most this many slabs.
const MOST_SLABS: i64 = 32;
/// A slab has at least this many elements.
const SMALLEST_SLAB: i64 = 2048;

impl Builder<'_> {
    /// Copies between an argument on rank 0, which is the end `root`, and its part `home`: all of it, or `only` these.
    pub fn copy_argument(&mut self, home: VarId, root: End, only: Option<&Set>) -> Solved<Block> {
        self.start(self.function.span);
        let (part, on_root) = (self.homes[&home].clone(), self.root());
        let mut ends = [(part.array, &on_root), (home, &part.mapping)];
        if root == End::To {
            ends.reverse();
        }
        let transfer = whole(ends, &part.bounds).among(only.unwrap_or(&Set::universe()));
        let Some((rows, rest)) = part.ranges.split_first() else {
            return self.exchange(&[transfer], Vec::new());
        };

        let row = rest.iter().fold(Expr::index(1), |size, range| size * range.extent());
        let fewest = ceil_div(SMALLEST_SLAB.into(), max(row, 1.into()));
        let (first, last, mut block) =
            (self.function.new_iterator("slab"), self.index("slab_end"), Vec::new());
        let height = self.constant(
            "height",
            max(fewest, ceil_div(rows.extent(), MOST_SLABS.into())),
            &mut block,
        );
        let slab = Conj::from_iter([
            Constraint::ge(vars::subscript(0), self.parameter(&first.into())),
            Constraint::le(vars::subscript(0), self.parameter(&last.into())),
        ]);
        let mut body = vec![Stmt::define(last, Expr::from(first) + height.clone() - 1, self.span)];
        body.extend(self.exchange(&[transfer.within(&slab)], Vec::new())?);
        block.push(stepped(first, rows.clone(), height, body, self.span));
        Ok(vec![scoped(block, self.span)])
    }
}
