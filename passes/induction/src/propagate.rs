//! The forward walk: an abstract interpretation whose state gives scalars the expressions that they are known to hold.

use indexmap::IndexMap;
use lxopt_ir::{BinaryOp, Block, Expr, Function, Scalar, Stmt, StmtKind, Type, UnaryOp, VarId};
use lxopt_poly::Symbols;
use lxopt_symbolic::Atoms;

use crate::{free_atoms, is_risky};

/// A deeper expression is cheaper to keep in its variable.
const DEEPEST_VALUE: usize = 9;

/// Each expression is over the values that its variables hold now.
#[derive(Clone, Default)]
struct State(IndexMap<VarId, Expr>);

impl State {
    fn forget(&mut self, vars: &[VarId]) {
        self.0.retain(|own, value| {
            !vars.contains(own)
                && !value.any(&|node| node.named_var().is_some_and(|var| vars.contains(&var)))
        });
    }

    fn assign(&mut self, var: VarId, value: &Expr, function: &Function) {
        self.forget(&[var]);
        let is_position = function.vars[var].ty == Type::INDEX
            && !value.has_load()
            && !value.any(&|node| matches!(node, Expr::Threads | Expr::Call(..)))
            && value.depth() <= DEEPEST_VALUE;
        if (is_position || matches!(value, Expr::Int(..) | Expr::Float(..))) && !value.mentions(var)
        {
            self.0.insert(var, value.clone());
        }
    }
}

pub(crate) fn run(function: &mut Function) {
    let (assigned, body) = (function.assigned(), std::mem::take(&mut function.body));
    function.body =
        Walk { function, is_assigned: &|var| assigned[var] }.block(body, &mut State::default());
}

struct Walk<'a> {
    function: &'a Function,
    is_assigned: &'a dyn Fn(VarId) -> bool,
}

impl Walk<'_> {
    fn block(&self, block: Block, state: &mut State) -> Block {
        let declared: Vec<_> = block
            .iter()
            .filter_map(
                |stmt| if let StmtKind::Decl(decl) = &stmt.kind { Some(decl.var) } else { None },
            )
            .collect();
        let result = block.into_iter().flat_map(|stmt| self.stmt(stmt, state)).collect();
        state.forget(&declared);
        result
    }

    fn stmt(&self, mut stmt: Stmt, state: &mut State) -> Block {
        let changed = stmt.changed();
        if stmt.is_sealed() || matches!(stmt.kind, StmtKind::While(_)) {
            state.forget(&changed);
        }
        // A shape may name only what never changes, and a value may not.
        if stmt.is_sealed()
            || matches!(
                &stmt.kind,
                StmtKind::Directive(_) | StmtKind::Decl(lxopt_ir::Decl { shape: Some(_), .. })
            )
        {
            return vec![stmt];
        }
        let is_step = |position| position == 2 && stmt.as_loop().is_some();
        let steps: Vec<_> = (0..3).map(is_step).collect();
        for (_, expr) in stmt
            .kind
            .exprs_mut()
            .into_iter()
            .enumerate()
            .filter(|own| steps.get(own.0) != Some(&true))
        {
            self.evaluate(expr, state);
        }
        match &mut stmt.kind {
            StmtKind::Assign(assign) if !self.function.is_array(assign.target.var) => {
                state.assign(assign.target.var, &assign.value, self.function)
            }
            StmtKind::Decl(lxopt_ir::Decl { var, init: Some(init), .. }) => {
                state.assign(*var, init, self.function)
            }
            StmtKind::If(branch) => {
                if let Some(outcome) =
                    branch.test.as_int().filter(|_| !stmt.attrs.has(lxopt_ir::attr::VERSIONS))
                {
                    return self.block(
                        std::mem::take(if outcome != 0 {
                            &mut branch.then
                        } else {
                            &mut branch.otherwise
                        }),
                        state,
                    );
                }
                let mut other = state.clone();
                branch.then = self.block(std::mem::take(&mut branch.then), state);
                branch.otherwise = self.block(std::mem::take(&mut branch.otherwise), &mut other);
                state.0.retain(|var, value| other.0.get(var) == Some(value));
            }
            StmtKind::Block(body) => *body = self.block(std::mem::take(body), state),
            StmtKind::For(lxopt_ir::Loop { body, .. })
            | StmtKind::While(lxopt_ir::While { body, .. }) => {
                state.forget(&changed);
                *body = self.block(std::mem::take(body), &mut state.clone());
                let mut hoisted = self.take_invariants(body, changed);
                hoisted.push(stmt);
                return hoisted;
            }
            _ => {}
        }
        vec![stmt]
    }

    /// Takes the declarations of invariant constants out of a loop's body.
    fn take_invariants(&self, body: &mut Block, mut changed: Vec<VarId>) -> Block {
        let is_invariant = |stmt: &mut Stmt| {
            let StmtKind::Decl(lxopt_ir::Decl { var, init: Some(init), .. }) = &stmt.kind else {
                return false;
            };
            let is_steady =
                !init.any(&|node| node.named_var().is_some_and(|used| changed.contains(&used)));
            let may_move = is_steady
                && !is_risky(init)
                && !(self.is_assigned)(*var)
                && !stmt.is_sealed()
                && self.function.vars[*var].ty != Type::INDEX;
            changed.retain(|own| !may_move || own != var);
            may_move
        };
        body.extract_if(.., is_invariant).collect()
    }

    fn evaluate(&self, expr: &mut Expr, state: &State) {
        let before = expr.clone();
        expr.substitute(&|var| state.0.get(&var).cloned());
        expr.rewrite(&mut |node| folded(node).into_iter().for_each(|value| *node = value));
        if *expr != before {
            self.collect_terms(expr);
        }
        // A constant zero is no divisor, even where the division never runs.
        if expr.any(&|node| matches!(node, Expr::Binary(op, _, by) if op.is_division() && by.as_int() == Some(0))) {
            *expr = before;
        }
    }

    /// Brings the largest `index` parts of `expr` to the form of their polynomials.
    fn collect_terms(&self, expr: &mut Expr) {
        let mut symbols = Symbols::default();
        let mut atoms = free_atoms(&mut symbols);
        let is_sum =
            matches!(expr, Expr::Binary(BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul, ..))
                && self.function.type_of(expr) == Type::INDEX;
        match is_sum.then(|| atoms.poly(expr)).flatten().and_then(|poly| atoms.expr(&poly)) {
            Some(collected) => *expr = collected,
            None => expr.operands_mut().into_iter().for_each(|operand| self.collect_terms(operand)),
        }
    }
}

/// The value of a node whose operands decide it.
fn folded(node: &Expr) -> Option<Expr> {
    match node {
        Expr::Select(test, a, b) => {
            Some(if test.as_int()? != 0 { (**a).clone() } else { (**b).clone() })
        }
        Expr::Unary(UnaryOp::Not, test) => Some(Expr::bool(test.as_int()? == 0)),
        Expr::Binary(op, left, right) => match (&**left, &**right) {
            (&Expr::Int(value, Scalar::Bool), _) if matches!(op, BinaryOp::And | BinaryOp::Or) => {
                Some(if (value != 0) == (*op == BinaryOp::And) {
                    (**right).clone()
                } else {
                    (**left).clone()
                })
            }
            (&Expr::Int(a, Scalar::Index), &Expr::Int(b, _)) => folded_indices(*op, a, b),
            (&Expr::Float(a, scalar), &Expr::Float(b, _)) => {
                folded_floats(*op, f64::from_bits(a), f64::from_bits(b))
                    .map(|value| Expr::float(value, scalar))
            }
            _ => None,
        },
        _ => None,
    }
}

fn folded_indices(op: BinaryOp, a: i64, b: i64) -> Option<Expr> {
    use BinaryOp::*;
    let value = match op {
        Lt | Le | Gt | Ge | Eq | Ne => {
            return Some(Expr::bool(matches!(
                (op, a.cmp(&b) as i8),
                (Lt | Le | Ne, -1) | (Le | Ge | Eq, 0) | (Gt | Ge | Ne, 1)
            )));
        }
        Add => a.checked_add(b),
        Sub => a.checked_sub(b),
        Mul => a.checked_mul(b),
        Min => Some(a.min(b)),
        Max => Some(a.max(b)),
        FloorDiv if b > 0 => Some(lxopt_sets::floor_div(a, b)),
        CeilDiv if b > 0 => Some(lxopt_sets::ceil_div(a, b)),
        Mod if b > 0 => Some(a.rem_euclid(b)),
        _ => None,
    };
    value.map(Expr::index)
}

/// For `f32` too: rounding these operations first to `f64` and then to `f32` gives the correctly rounded result.
fn folded_floats(op: BinaryOp, a: f64, b: f64) -> Option<f64> {
    match op {
        BinaryOp::Add => Some(a + b),
        BinaryOp::Sub => Some(a - b),
        BinaryOp::Mul => Some(a * b),
        BinaryOp::Div => Some(a / b),
        _ => None,
    }
}
