//! Threads. A plain parallel loop is `affine.parallel` or `scf.parallel`; `omp` says the rest.

use lxopt_ir::{Access, BinaryOp, Expr, Loop, Scalar, Stmt, StmtKind, Type, attr};
use melior::ir::Region;

use super::Emitter;
use super::control::Bounds;
use super::locals::Frame;
use crate::builder::{Op, Val};

/// How often a thread looks at a flag before it lets others have its processor.
const SPINS: i64 = 1024;

/// Who runs the code that is being built.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Threads {
    /// The caller alone.
    None,
    /// Every thread of a team, on the way to a threaded loop.
    Team,
    /// One thread with work of its own. It starts no others.
    Busy,
}

impl<'c> Emitter<'_, 'c> {
    pub(super) fn threaded_loop(&mut self, stmt: &Stmt, counted: &Loop) {
        let has_schedule =
            [attr::PIPELINE, attr::CHUNK, attr::DYNAMIC].iter().any(|name| stmt.attrs.has(name));
        if self.threads == Threads::Team {
            let bounds = self.bound_values(counted);
            self.shared_loop(stmt, counted, bounds);
        } else if has_schedule || self.is_native() {
            let bounds = self.bound_values(counted);
            self.start_threads(stmt, |this| this.shared_loop(stmt, counted, bounds));
        } else if let Some(test) = stmt.attrs.expr(attr::THREADS_IF) {
            let op = Op::new("scf.if", &[self.expr(test)]);
            let threaded =
                self.region("scf.yield", Threads::None, |this| this.parallel_loop(counted));
            let alone =
                self.region("scf.yield", Threads::Busy, |this| this.counted_loop(stmt, counted));
            self.b.add(op.region(threaded).region(alone));
        } else {
            self.parallel_loop(counted);
        }
    }

    pub(super) fn team(&mut self, stmt: &Stmt, body: &[Stmt]) {
        self.start_threads(stmt, |this| this.block(body));
    }

    pub(super) fn on_one_thread(&mut self, run: &[Stmt]) {
        if run.iter().all(|stmt| matches!(stmt.kind, StmtKind::Assume(_) | StmtKind::Directive(_)))
        {
            return;
        }
        let body = self.region("omp.terminator", Threads::Busy, |this| this.block(run));
        self.b.add(Op::segmented("omp.single", &[&[][..]; 4]).region(body));
    }

    /// `threads()`, asked once for the whole function so that every thread sees one value.
    pub(super) fn thread_count(&mut self) -> Val<'c> {
        self.at_depth(1, |this| {
            let count = this.call_extern("omp_get_max_threads", Scalar::I32, &[]);
            this.convert(count, Scalar::I32.into(), Scalar::Index)
        })
    }

    pub(super) fn post(&mut self, flag: &Access, value: &Expr) {
        let value = self.expr(value);
        match self.threads {
            Threads::None => self.store(flag, value),
            Threads::Team | Threads::Busy => self.store_flag(flag, value),
        }
    }

    pub(super) fn wait(&mut self, flag: &Access, value: &Expr) {
        if self.threads == Threads::None {
            return;
        }
        let (wanted, index) = (self.expr(value), self.b.ty("index"));
        let [zero, one, patience] = [0, 1, SPINS].map(|value| self.index(value));
        let spins = self.b.open(&[index])[0];
        let seen = self.load_flag(flag);
        let is_early = self.apply(BinaryOp::Lt, seen, wanted, Type::INDEX);
        let before = self.b.close("scf.condition", &[is_early, spins]);
        let spins = self.b.open(&[index])[0];
        let is_long = self.apply(BinaryOp::Ge, spins, patience, Type::INDEX);
        let give_way = self.region("scf.yield", self.threads, |this| {
            this.call_runtime("sched_yield", &[], Some("i32"));
        });
        self.b.add(Op::new("scf.if", &[is_long]).region(give_way).region(Region::new()));
        let more = self.apply(BinaryOp::Add, spins, one, Type::INDEX);
        let after = self.b.close("scf.yield", &[more]);
        self.b.add(Op::new("scf.while", &[zero]).results([index]).region(before).region(after));
    }

    /// A region without arguments, which `threads` run.
    pub(super) fn region(
        &mut self,
        terminator: &str,
        threads: Threads,
        build: impl FnOnce(&mut Self),
    ) -> Region<'c> {
        self.b.open(&[]);
        self.run_by(threads, build);
        self.b.close(terminator, &[])
    }

    pub(super) fn run_by(&mut self, threads: Threads, build: impl FnOnce(&mut Self)) {
        let outer = std::mem::replace(&mut self.threads, threads);
        build(self);
        self.threads = outer;
    }

    fn start_threads(&mut self, stmt: &Stmt, build: impl FnOnce(&mut Self)) {
        let test = stmt.attrs.expr(attr::THREADS_IF).map(|test| self.expr(test));
        let body = self.region("omp.terminator", Threads::Team, |this| {
            this.in_frame(Frame::of_thread(this.b.depth()), build);
        });
        let op = Op::segmented("omp.parallel", &[&[], &[], test.as_slice(), &[], &[], &[]]);
        self.b.add(op.region(body));
    }

    /// A loop whose iterations the present team shares.
    fn shared_loop(&mut self, stmt: &Stmt, counted: &Loop, bounds: [Val<'c>; 3]) {
        let is_pipeline = stmt.attrs.has(attr::PIPELINE);
        let chunk = if is_pipeline { Some(1) } else { stmt.attrs.int(attr::CHUNK) };
        let chunk = chunk.map(|chunk| self.integer(chunk, Scalar::I64.into()));
        let kind = if stmt.attrs.has(attr::DYNAMIC) { "dynamic" } else { "static" };
        self.b.open(&[]);
        self.open_body(counted, false, &[]);
        self.run_by(Threads::Busy, |this| this.block(&counted.body));
        self.values.pop();
        let body = self.b.close("omp.yield", &[]);
        let wrapped = self.b.close_with(Op::new("omp.loop_nest", &bounds).region(body));
        let op = Op::segmented("omp.wsloop", &[&[], &[], &[], &[], &[], &[], chunk.as_slice()]);
        // A thread that took its iterations out of order could wait for one of its own.
        let op = if is_pipeline && kind == "dynamic" {
            op.attr("schedule_mod", "#omp<sched_mod monotonic>")
        } else {
            op
        };
        self.b.add(op.attr("schedule_kind", format!("#omp<schedulekind {kind}>")).region(wrapped));
    }

    fn parallel_loop(&mut self, counted: &Loop) {
        let bounds = self.bounds(counted);
        self.open_body(counted, matches!(bounds, Bounds::Affine { .. }), &[]);
        // Where the loop is lowered to run in order, an `alloca` in it would grow the stack each turn.
        self.in_frame(Frame::on_heap(self.b.depth()), |this| {
            this.run_by(Threads::Busy, |this| this.block(&counted.body));
        });
        self.values.pop();
        let op = match bounds {
            Bounds::Values([lower, upper, step]) => {
                Op::segmented("scf.parallel", &[&[lower], &[upper], &[step], &[]])
                    .region(self.b.close("scf.reduce", &[]))
            }
            Bounds::Affine { lower, upper, step } => {
                Op::new("affine.parallel", &[lower.0.operands, upper.0.operands].concat())
                    .attr("lowerBoundsMap", lower.0.attr)
                    .attr("lowerBoundsGroups", format!("dense<{}> : tensor<1xi32>", lower.1))
                    .attr("upperBoundsMap", upper.0.attr)
                    .attr("upperBoundsGroups", format!("dense<{}> : tensor<1xi32>", upper.1))
                    .attr("steps", format!("[{step}]"))
                    .attr("reductions", "[]")
                    .region(self.b.close("affine.yield", &[]))
            }
        };
        self.b.add(op);
    }
}
