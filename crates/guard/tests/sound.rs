//! On random nests, the guard holds only if the accesses that really happen keep the IR's promises,
//! and it does often hold.

use std::collections::HashMap;

use fastrand::Rng;
use lxopt_guard::{Overlap, Promises, protect};
use lxopt_ir::{Access, BinaryOp, Expr, Function, MathFn, Stmt, StmtKind, UnaryOp, VarId};

/// Runs the integer part of a function, and records each access as its subscripts and its address.
struct Trace<'a> {
    function: &'a Function,
    /// The value of each scalar, and the address of each array.
    values: HashMap<VarId, i64>,
    accesses: Vec<(VarId, Vec<i64>, i64)>,
}

impl Trace<'_> {
    fn locate(&mut self, access: &Access) -> (VarId, Vec<i64>, i64) {
        let subscripts: Vec<_> =
            access.subscripts.iter().map(|subscript| self.value(subscript)).collect();
        let strides = self.function.shapes()[&access.var].strides().unwrap();
        let offset: i64 = strides
            .iter()
            .zip(&subscripts)
            .map(|(stride, subscript)| self.value(stride) * subscript)
            .sum();
        (access.var, subscripts, self.values[&access.var] + 8 * offset)
    }

    fn record(&mut self, access: &Access) -> i64 {
        let located = self.locate(access);
        self.accesses.push(located);
        0
    }

    fn value(&mut self, expr: &Expr) -> i64 {
        use BinaryOp::*;
        match expr {
            Expr::Int(value, _) => *value,
            Expr::Float(bits, _) => f64::from_bits(*bits) as i64,
            Expr::Var(var) => self.values[var],
            Expr::Load(access) => self.record(access),
            Expr::Address(access) => self.locate(access).2,
            Expr::Cast(_, operand) => self.value(operand),
            Expr::Math(MathFn::Abs, operand) => self.value(&operand[0]).abs(),
            Expr::Unary(UnaryOp::Neg, operand) => -self.value(operand),
            Expr::Unary(UnaryOp::Not, operand) => 1 - self.value(operand),
            Expr::Select(test, a, b) => {
                if self.value(test) != 0 {
                    self.value(a)
                } else {
                    self.value(b)
                }
            }
            Expr::Binary(And, a, b) => (self.value(a) != 0 && self.value(b) != 0).into(),
            Expr::Binary(Or, a, b) => (self.value(a) != 0 || self.value(b) != 0).into(),
            Expr::Binary(op, a, b) => {
                let (a, b) = (self.value(a), self.value(b));
                match op {
                    Add => a + b,
                    Sub => a - b,
                    Mul => a.saturating_mul(b),
                    FloorDiv => a.div_euclid(b),
                    CeilDiv => -(-a).div_euclid(b),
                    Mod => a.rem_euclid(b),
                    Min => a.min(b),
                    Max => a.max(b),
                    Lt => (a < b).into(),
                    Le => (a <= b).into(),
                    Gt => (a > b).into(),
                    Ge => (a >= b).into(),
                    Eq => (a == b).into(),
                    _ => (a != b).into(),
                }
            }
            _ => unreachable!("{expr:?}"),
        }
    }

    fn run(&mut self, block: &[Stmt]) {
        for stmt in block {
            match &stmt.kind {
                StmtKind::Decl(decl) => {
                    let value = self.value(decl.init.as_ref().unwrap());
                    self.values.insert(decl.var, value);
                }
                StmtKind::Assign(assign) => {
                    _ = self.value(&assign.value) + self.record(&assign.target)
                }
                StmtKind::If(branch) if self.value(&branch.test) != 0 => self.run(&branch.then),
                StmtKind::For(counted) => {
                    let range = self.value(&counted.range.start)..self.value(&counted.range.end);
                    for value in range.step_by(self.value(&counted.step) as usize) {
                        self.values.insert(counted.var, value);
                        self.run(&counted.body);
                    }
                }
                _ => {}
            }
        }
    }
}

fn random_nest(rng: &mut Rng) -> Function {
    let mut pick = |choices: &[&'static str]| *rng.choice(choices).unwrap();
    let rows = ["i", "i + 1", "n - i", "j", "i mod 2", "0", "max(i - 1, 0)", "i * j"];
    let columns =
        ["j", "j - 1", "m - 1 - j", "i", "2*j + i", "j floordiv 2", "(i + j) mod (m*m + 1)"];
    let mut subscript = || {
        format!(
            "({}) * {} + ({})",
            pick(&rows),
            pick(&["m", "m", "(m + 2)", "16", "1"]),
            pick(&columns)
        )
    };
    let [write, own, other] = [subscript(), subscript(), subscript()];
    let text = format!(
        "func @f(n: index, m: index, a: f64[*], b: f64[*]) {{ for i in {}..n {{ for j in {} step {} {{
           if {} {{ a[{write}] = a[{own}] + b[{other}]; }} }} }} }}",
        pick(&["0", "1", "-2"]),
        pick(&["0..m", "1..m - 1", "i..m", "0..i", "0..min(n, m)"]),
        pick(&["1", "1", "3"]),
        pick(&["true", "true", "i != j", "j > 1 || i == 0", "i * j < 5"]),
    );
    lxopt_ir::parse(&text).unwrap().functions.remove(0)
}

#[test]
fn the_guard_is_sound() {
    let cases = std::env::var("LXOPT_CASES").map_or(50, |cases| cases.parse().unwrap());
    let mut held = 0;
    for seed in 0..cases {
        let rng = &mut Rng::with_seed(seed);
        let original = random_nest(rng);
        let mut function = original.clone();
        let promises =
            Promises { overlap: &|_, _| Overlap::Possible, first_extent_binds: &|_| true };
        let Ok(guard) = protect(&mut function, &promises) else { continue };
        for _ in 0..20 {
            let arguments =
                [rng.i64(-1..7), rng.i64(-1..7), 1 << 20, (1 << 20) + 8 * rng.i64(-80..80)];
            let trace = |function| {
                let values = original.params.iter().map(|param| param.var).zip(arguments).collect();
                let mut trace = Trace { function, values, accesses: Vec::new() };
                trace.run(&function.body);
                trace
            };
            let (flat, accesses) = (trace(&original).accesses, trace(&function).accesses);
            assert!(
                flat.iter().map(|access| access.2).eq(accesses.iter().map(|access| access.2)),
                "{original}{function}"
            );

            if trace(&guard.setup).value(&guard.holds) == 0 {
                continue;
            }
            held += usize::from(!accesses.is_empty());
            let written = original.params[2].var;
            for (a, b) in itertools::iproduct!(&accesses, &accesses)
                .filter(|(a, b)| a.0 == written && a.2 == b.2)
            {
                assert_eq!(a, b, "{function} with {arguments:?}");
            }
        }
    }
    assert!(held as u64 > cases, "the guard held in only {held} runs that access memory");
}
