//! A loop cut into runs of iterations at places that are found at run time.
//!
//! The cuts are computed once and kept in order, so each iteration is in exactly one run however poor they are.

use lxopt_ir::{Access, BinaryOp, Block, Expr, Function, Range, Scalar, Shape, Stmt, VarId, attr};

use crate::Header;

/// The most runs, which keeps the cuts on the stack.
const MOST_SHARES: i64 = 1024;

/// A threaded loop in runs.
pub struct Shares {
    /// What must run first.
    pub preparation: Block,
    header: Header,
    cuts: VarId,
}

impl Shares {
    /// The number of runs that gives each thread this many.
    pub fn count(for_each_thread: i64) -> Expr {
        Expr::binary(
            BinaryOp::Min,
            Expr::index(for_each_thread) * Expr::Threads,
            MOST_SHARES.into(),
        )
    }

    /// Cuts the loop `stmt` into `count` runs. Given the fraction of the runs that lie before a cut, and the number of
    /// iterations, `cut` returns some statements and then the number of iterations before it.
    pub fn of(
        stmt: &Stmt,
        count: VarId,
        function: &mut Function,
        cut: impl FnOnce(Expr, Expr, &mut Function) -> (Block, Expr),
    ) -> Self {
        let (header, span) = (Header::of(stmt, function), stmt.span);
        let (trips, share) =
            (function.new_local("trips", Scalar::Index, None), function.new_iterator("share"));
        let cuts = function.new_local("cuts", Scalar::Index, Some(1));
        let set = |at: Expr, value| Stmt::assign(Access::new(cuts, vec![at]), value, span);
        let [before, all] = [share, count].map(|var| Expr::from(var).cast(Scalar::F64));
        let (mut body, place) =
            cut(Expr::binary(BinaryOp::Div, before, all), trips.into(), function);
        let in_order =
            Expr::binary(BinaryOp::Max, place, Expr::load(cuts, vec![Expr::from(share) - 1]));
        body.push(set(share.into(), Expr::binary(BinaryOp::Min, in_order, trips.into())));
        let mut preparation = header.pins.clone();
        preparation.extend([
            Stmt::define(
                trips,
                Expr::binary(BinaryOp::Max, header.trips(function), 0.into()),
                span,
            ),
            Stmt::declare_uninit(cuts, Some(Shape::dense([(MOST_SHARES + 1).into()])), span),
            set(0.into(), 0.into()),
            Stmt::for_loop(share, Range::exclusive(1.into(), count.into()), 1, body, span)
                .with_attrs(lxopt_ir::Attrs::flag(attr::KEEP)),
            set(count.into(), trips.into()),
        ]);
        Self { preparation, header, cuts }
    }

    /// The run with this number, for one thread.
    pub fn run(&self, number: Expr, function: &mut Function) -> Block {
        let [from, to] = ["from", "to"].map(|name| function.new_local(name, Scalar::Index, None));
        let range = Range::exclusive(
            self.header.at(from.into(), function),
            self.header.at(to.into(), function),
        );
        let mut own = self.header.with(|own| own.range = range);
        own.attrs.retain(|own| !attr::DEALING.contains(&own.name.as_str()));
        let cut = |var, at| Stmt::define(var, Expr::load(self.cuts, vec![at]), own.span);
        vec![cut(from, number.clone()), cut(to, number + 1), own]
    }
}
