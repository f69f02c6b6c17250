//! Threaded loops and teams.
//!
//! Each becomes a function of its own that takes a `$worker`. Its pointers are then restricted and its scalars
//! in registers, whatever the compiler's outlining would have made of them, and one copy of the code serves
//! both a team and a lone thread. OpenMP only starts the threads.
//!
//! In a team every thread follows the control flow. Whatever writes shared memory ends with a barrier, and so
//! does a test or a bound that reads it.

use std::collections::HashSet;

use itertools::Itertools;
use lxopt_ir::{Expr, Loop, Scalar, Stmt, StmtKind, VarId, attr};

use crate::function::{Mode, Writer};
use crate::text::{Level, Text};

fn written(block: &[Stmt]) -> HashSet<VarId> {
    let mut written = HashSet::new();
    lxopt_ir::walk(block, &mut |stmt| {
        written.extend(stmt.target().map(|target| target.var));
        if let StmtKind::Decl(lxopt_ir::Decl { var, shape: Some(_), .. }) = stmt.kind {
            written.insert(var);
        }
    });
    written
}

/// A call of an outlined function.
struct Part {
    name: String,
    arguments: Vec<String>,
    /// The variables that a thread may copy.
    copied: Vec<String>,
}

impl Part {
    fn call(&self, worker: &str) -> String {
        format!(
            "{};",
            Text::call(
                &self.name,
                [worker].into_iter().chain(self.arguments.iter().map(String::as_str))
            )
        )
    }
}

impl<'a> Writer<'a> {
    /// Writes `stmt` if it is for threads to share here, and says so.
    pub fn threaded(&mut self, stmt: &Stmt) -> bool {
        let whole = std::slice::from_ref(stmt);
        let part = match (&stmt.kind, &self.mode) {
            (StmtKind::For(counted), Mode::Caller | Mode::Team(_)) if stmt.is_threaded() => {
                self.outline(whole, Mode::Worker, |writer| writer.share_of(stmt, counted))
            }
            (StmtKind::Block(block), Mode::Caller)
                if stmt.attrs.has(attr::TEAM) && stmt.any(&Stmt::is_threaded) =>
            {
                self.outline(block, Mode::Team(written(block)), |writer| writer.block(block))
            }
            _ => return false,
        };
        let test = stmt.attrs.expr(attr::THREADS_IF);
        if self.mode == Mode::Caller {
            self.fork(&part, test)
        } else {
            self.call_in_team(&part, test)
        }
        true
    }

    fn fork(&mut self, part: &Part, test: Option<&Expr>) {
        let has_threads =
            Text::primary(self.unit.runtime("max_threads") + "()").infix(">", Text::primary("1"));
        let test =
            test.map_or(has_threads.clone(), |test| self.expr(test).infix("&&", has_threads));
        let [start, pragma, join, alone] =
            ["start", "pragma", "join", "alone"].map(|name| self.unit.runtime(name));
        let copied = match part.copied.is_empty() {
            true => String::new(),
            false => format!(" firstprivate({})", part.copied.join(", ")),
        };
        self.line(format!("if ({test}) {{"));
        self.line(format!("$team $crew = {{0, 0, 0, {start}()}};"));
        self.line(format!("{pragma}(omp parallel{copied})"));
        self.line(part.call(&format!("{join}(&$crew)")));
        self.line("} else {");
        self.line(part.call(&alone));
        self.line("}");
    }

    fn call_in_team(&mut self, part: &Part, test: Option<&Expr>) {
        if let Some(test) = test {
            self.line(format!("if ({}) {{", self.control(test)));
            self.line(part.call("$self"));
            self.line("} else if ($self->$id == 0) {");
            self.line(part.call(&self.unit.runtime("alone")));
            self.line("}");
        } else {
            self.line(part.call("$self"));
        }
        self.barrier();
    }

    /// The statements at the start of `block` that one thread of a team runs for all.
    pub fn serial_run<'b>(&self, block: &'b [Stmt]) -> &'b [Stmt] {
        let is_serial = |stmt: &&Stmt| {
            matches!(self.mode, Mode::Team(_))
                && !matches!(
                    stmt.kind,
                    StmtKind::Decl(_) | StmtKind::Assume(_) | StmtKind::Directive(_)
                )
                && !stmt.any(&Stmt::is_threaded)
        };
        &block[..block.iter().take_while(is_serial).count()]
    }

    pub fn on_first_thread(&mut self, block: &[Stmt]) {
        self.line("if ($self->$id == 0) {");
        if block.iter().any(Stmt::has_loop) {
            let part = self.outline(block, Mode::Worker, |writer| writer.block(block));
            self.line(part.call("$self"));
        } else {
            let team = std::mem::replace(&mut self.mode, Mode::Worker);
            self.block(block);
            self.mode = team;
        }
        self.line("}");
        self.barrier();
    }

    pub fn barrier(&mut self) {
        self.line(format!("{}($self);", self.unit.runtime("barrier")));
    }

    /// Whether every thread of a team evaluates `expr`, and one may go on to change its value.
    pub fn reads_shared(&self, expr: &Expr) -> bool {
        matches!(&self.mode, Mode::Team(written) if reads(expr, written))
    }

    /// A test or a bound.
    pub fn control(&self, expr: &Expr) -> Text {
        self.agreed(expr, self.reads_shared(expr))
    }

    fn agreed(&self, expr: &Expr, may_change: bool) -> Text {
        let value = self.expr(expr);
        if may_change {
            Text::call(self.unit.runtime("agree"), [Text::primary("$self"), value])
        } else {
            value
        }
    }

    /// Makes a function of `block`, whose body `write` writes.
    fn outline(&mut self, block: &[Stmt], mode: Mode, write: impl FnOnce(&mut Writer<'a>)) -> Part {
        let facts = self.facts;
        facts.parts.set(facts.parts.get() + 1);
        let name = format!("$part{}_{}", facts.parts.get(), facts.function.name);
        let mut part = Part { name, arguments: Vec::new(), copied: Vec::new() };
        let (captured, written) = (facts.free_variables(block), written(block));
        // Between a team's barriers other threads write through these pointers too.
        let restrict = if mode == Mode::Worker { self.unit.restrict() } else { "" };
        let mut writer = Writer::new(facts, mode, captured.iter().copied().collect());
        let mut params = vec![format!("{} *$self", self.unit.runtime("worker"))];
        for &var in &captured {
            params.push(self.capture(
                var,
                written.contains(&var),
                restrict,
                &mut writer,
                &mut part,
            ));
        }
        if block.iter().any(|stmt| {
            stmt.any(&|inner| matches!(inner.kind, StmtKind::Post(..) | StmtKind::Wait(..)))
        }) {
            for &var in captured.iter().filter(|var| written.contains(var)) {
                writer.line(format!("{}({});", self.unit.runtime("expose"), facts.name(var)));
            }
        }
        write(&mut writer);
        self.outlined += &writer.finish(&format!(
            "static __attribute__((__noinline__)) $as_planned void {}({})",
            part.name,
            params.iter().join(", ")
        ));
        self.outlined.push('\n');
        part
    }

    /// Hands `var` to an outlined function, and gives its parameter there.
    fn capture(
        &self,
        var: VarId,
        is_written: bool,
        restrict: &str,
        inner: &mut Writer,
        part: &mut Part,
    ) -> String {
        let facts = self.facts;
        let (ty, name, value) = (facts.type_name(var), facts.name(var), self.variable(var));
        if facts.function.is_array(var) {
            part.copied.extend(self.pointers.contains(&var).then(|| name.clone()));
            part.arguments.push(name);
            return facts.declarator(var, self.unit.restrict(), restrict);
        }
        if is_written {
            inner.indirect.insert(var);
            part.arguments.push(if self.indirect.contains(&var) {
                name.clone()
            } else {
                format!("&{name}")
            });
            return format!("{ty} *{restrict} {name}");
        }
        part.copied.push(name.clone());
        if !facts.function.vars[var].ty.is_vector() {
            part.arguments.push(value.to_string());
            return format!("{ty} {name}");
        }
        // How a vector is passed by value depends on the instruction set.
        let pointer = facts.derived(var, "in");
        part.arguments.push(format!("({ty}[]){{{value}}}"));
        inner.line(format!("const {ty} {name} = *{pointer};"));
        format!("const {ty} *{pointer}")
    }

    /// One thread's iterations of a threaded loop.
    fn share_of(&mut self, stmt: &Stmt, counted: &Loop) {
        let (unit, index) = (self.unit, self.unit.scalar_type(Scalar::Index));
        let (changing, word) = (written(&counted.body), Text::primary);
        let mut once = |bound: &Expr, name: &str| {
            if bound.as_int().is_some() {
                return self.expr(bound);
            }
            self.line(format!(
                "const {index} {name} = {};",
                self.agreed(bound, reads(bound, &changing))
            ));
            word(name.to_owned())
        };
        let (first, bound) =
            (once(&counted.range.start, "$first"), once(&counted.range.end, "$bound"));
        let step = once(&counted.step, "$step");
        let (high, low, stride) = match counted.descends() {
            true => (first.clone(), bound, step.clone().prefix("-")),
            false => (bound, first.clone(), step.clone()),
        };
        let distance = high.cast(&index).infix("-", low).to_string()
            + if counted.range.inclusive { " + 1" } else { "" };
        self.line(format!(
            "const {index} $trips = {}({distance}, {stride});",
            unit.runtime("count_trips")
        ));
        let (from, to, is_in_loop) = self.deal(stmt);
        let at = |trip: String| {
            let offset = if counted.step.as_int() == Some(1) {
                word(trip)
            } else {
                word(trip).infix("*", step.clone())
            };
            if counted.range.start.as_int() == Some(0) {
                offset
            } else {
                first.clone().infix("+", offset)
            }
        };
        let end = self.facts.derived(counted.var, "end");
        let start = format!("{}, {end} = {}", at(from), at(to).at(Level::Sum));
        self.for_loop(counted, &start, (word(end), false), &step);
        if is_in_loop {
            self.line("}");
        }
    }

    /// The first of a run of iterations and the one past it, and whether a loop over the runs was opened.
    fn deal(&mut self, stmt: &Stmt) -> (String, String, bool) {
        let (unit, index) = (self.unit, self.unit.scalar_type(Scalar::Index));
        let is_parallel = stmt.attrs.has(attr::PARALLEL);
        let is_dynamic = stmt.attrs.has(attr::DYNAMIC);
        let chunk = if is_parallel { stmt.attrs.int(attr::CHUNK) } else { Some(1) };
        let Some(chunk) = chunk.or(is_dynamic.then_some(1)) else {
            let start = |id| format!("{}($self, {id}, $trips)", unit.runtime("block_start"));
            return (start("$self->$id"), start("$self->$id + 1"), false);
        };
        self.line(format!(
            "const {index} $chunks = {}($trips, {chunk});",
            unit.runtime("count_trips")
        ));
        self.line(match is_dynamic {
            true => format!(
                "for ({index} $chunk; ($chunk = {}($self, $chunks)) < $chunks;) {{",
                unit.runtime("take")
            ),
            false => format!(
                "for ({index} $chunk = $self->$id; $chunk < $chunks; $chunk += $self->$count) {{"
            ),
        });
        if chunk == 1 {
            return ("$chunk".into(), "($chunk + 1)".into(), true);
        }
        let min = unit.binary_helper(lxopt_ir::BinaryOp::Min, Scalar::Index);
        (format!("$chunk * {chunk}"), format!("{min}(($chunk + 1) * {chunk}, $trips)"), true)
    }
}

fn reads(expr: &Expr, variables: &HashSet<VarId>) -> bool {
    expr.any(&|node| {
        !matches!(node, Expr::Address(_))
            && node.named_var().is_some_and(|var| variables.contains(&var))
    })
}
