//! Statements.

use lxopt_ir::{Assign, BinaryOp, Decl, Expr, If, Loop, Scalar, Stmt, StmtKind};

use crate::function::{Mode, Writer};
use crate::scalar::wraps;
use crate::text::{Level, Text};

impl Writer<'_> {
    pub fn block(&mut self, block: &[Stmt]) {
        self.statements(block).into_iter().for_each(|ending| self.line(ending));
    }

    /// Writes statements, and gives those that the end of their block owes them.
    pub fn statements(&mut self, block: &[Stmt]) -> Vec<String> {
        let mut endings = Vec::new();
        let mut rest = block;
        while let Some(stmt) = rest.first() {
            let serial = self.serial_run(rest);
            if !serial.is_empty() {
                self.on_first_thread(serial);
            } else {
                stmt.label.iter().for_each(|label| self.line(format!("/* {label} */")));
                endings.extend(self.stmt(stmt));
            }
            rest = &rest[serial.len().max(1)..];
        }
        endings
    }

    /// Writes a statement, and gives those that the end of its block owes it.
    fn stmt(&mut self, stmt: &Stmt) -> Vec<String> {
        match &stmt.kind {
            _ if self.threaded(stmt) => {}
            StmtKind::Decl(Decl { var, shape: Some(shape), .. }) => {
                return self.declare_array(*var, shape, &stmt.attrs);
            }
            StmtKind::Decl(decl) => self.declare(decl, stmt.attrs.has(lxopt_ir::attr::APART)),
            StmtKind::Assign(assign) => self.line(self.assignment(assign)),
            StmtKind::For(counted) => self.counted(counted),
            StmtKind::If(branch) => self.branch(branch, ""),
            StmtKind::While(repeat) => {
                self.repeat(format!("while ({}) {{", self.control(&repeat.test)), &repeat.body);
            }
            StmtKind::Block(block) => {
                self.line("{");
                self.block(block);
                self.line("}");
            }
            StmtKind::Post(flag, value) => {
                let (flag, value) = (self.element(flag), self.expr(value));
                self.line(format!("__atomic_store_n(&{flag}, {value}, __ATOMIC_RELEASE);"));
            }
            StmtKind::Wait(flag, value) => {
                self.line(format!(
                    "{}(&{}, {});",
                    self.unit.runtime("wait"),
                    self.element(flag),
                    self.expr(value)
                ));
            }
            StmtKind::Message(message) => self.message(message),
            StmtKind::Prefetch(line) => {
                let pointer = self
                    .expr(line)
                    .cast(self.unit.scalar_type(lxopt_ir::Scalar::U64))
                    .cast("const void *");
                self.line(format!("__builtin_prefetch({pointer});"));
            }
            StmtKind::Assume(_) | StmtKind::Directive(_) => {}
        }
        Vec::new()
    }

    fn declare(&mut self, decl: &Decl, is_apart: bool) {
        let (var, facts) = (decl.var, self.facts);
        let (ty, name) = (facts.type_name(var), facts.name(var));
        // Clearing a register costs nothing, so `#[uninit]` changes nothing here.
        let zero = if facts.function.vars[var].ty.is_vector() { "{0}" } else { "0" };
        let init =
            decl.init.as_ref().map_or(zero.into(), |init| self.value_for(var, init).to_string());
        let held = facts.function.vars[var].ty;
        let init = match is_apart && held.scalar.is_float() && !held.is_vector() {
            true => Text::call(self.unit.apart(held.scalar), [init]).to_string(),
            false => init,
        };
        if !facts.assigned[var] {
            self.line(format!("const {ty} {name} = {init};"));
            if decl.init.as_ref().is_some_and(|init| self.reads_shared(init)) {
                self.barrier();
            }
        } else if let Mode::Team(_) = self.mode {
            let own = facts.derived(var, "own");
            self.line(format!("{ty} {own} = {init};"));
            self.line(format!("{ty} *{name} = {}($self, &{own});", self.unit.runtime("share")));
            self.indirect.insert(var);
        } else {
            self.line(format!("{ty} {name} = {init};"));
        }
    }

    fn assignment(&self, assign: &Assign) -> String {
        let Assign { target, value, .. } = assign;
        if target.lanes > 1 {
            return self.vector_store(target, value);
        }
        let is_element = self.facts.function.is_array(target.var);
        let place = if is_element { self.element(target) } else { self.variable(target.var) };
        let scalar = self.type_of(value).scalar;
        match assign.compound_parts() {
            Some((op, operand))
                if !wraps(value, scalar) && (op != BinaryOp::Div || scalar.is_float()) =>
            {
                format!("{place} {}= {};", op.symbol(), self.expr(operand))
            }
            _ => format!("{place} = {};", self.value_for(target.var, value)),
        }
    }

    fn branch(&mut self, branch: &If, lead: &str) {
        self.line(format!("{lead}if ({}) {{", self.control(&branch.test)));
        self.block(&branch.then);
        match &branch.otherwise[..] {
            [] => {}
            [Stmt { kind: StmtKind::If(next), .. }]
                if self.serial_run(&branch.otherwise).is_empty() =>
            {
                return self.branch(next, "} else ");
            }
            otherwise => {
                self.line("} else {");
                self.block(otherwise);
            }
        }
        self.line("}");
    }

    fn counted(&mut self, counted: &Loop) {
        let mut declared = vec![self.control(&counted.range.start).to_string()];
        let mut once = |bound: &Expr, suffix| {
            if self.is_cheap_constant(bound) {
                return self.expr(bound);
            }
            let name = self.facts.derived(counted.var, suffix);
            declared.push(format!("{name} = {}", self.control(bound)));
            Text::primary(name)
        };
        let (end, step) = (once(&counted.range.end, "end"), once(&counted.step, "step"));
        self.for_loop(counted, &declared.join(", "), (end, counted.range.inclusive), &step);
    }

    /// Writes `counted` with other bounds. `start` may go on to declare more variables.
    pub fn for_loop(
        &mut self,
        counted: &Loop,
        start: &str,
        (end, inclusive): (Text, bool),
        step: &Text,
    ) {
        let (ty, i) = (self.unit.scalar_type(Scalar::Index), self.facts.name(counted.var));
        let test = format!(
            "{}{}",
            if counted.descends() { '>' } else { '<' },
            if inclusive { "=" } else { "" }
        );
        let advance = match counted.step.as_int() {
            Some(1) => format!("{i}++"),
            Some(-1) => format!("{i}--"),
            _ => format!("{i} += {step}"),
        };
        self.repeat(
            format!("for ({ty} {i} = {start}; {i} {test} {}; {advance}) {{", end.at(Level::Sum)),
            &counted.body,
        );
    }

    fn repeat(&mut self, header: String, body: &[Stmt]) {
        self.line(header);
        self.loop_depth += 1;
        self.block(body);
        self.loop_depth -= 1;
        self.line("}");
    }

    /// Whether a bound may as well be evaluated at each test.
    fn is_cheap_constant(&self, bound: &Expr) -> bool {
        match bound {
            Expr::Int(..) => true,
            Expr::Var(var) => !self.facts.assigned[*var],
            Expr::Binary(BinaryOp::Add | BinaryOp::Sub, a, b) => {
                self.is_cheap_constant(a) && b.as_int().is_some()
            }
            _ => false,
        }
    }
}
