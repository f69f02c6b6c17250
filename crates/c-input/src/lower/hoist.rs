//! Loads invariant values such as `m->rows` and `m->data` once, before the region.
//!
//! That is safe only if the region itself would load them. So each such load comes with a C test which
//! shows that one particular iteration reaches it. The guard then tests that nothing overwrites it.

use lxopt_ir::{BinaryOp, Expr, Scalar, UnaryOp, VarId};

use super::address::{Address, Step};
use super::number::Need;
use super::{Lowered, Lowering};
use crate::ast::{CVar, Storage};
use crate::region::Argument;
use crate::text::contains;

/// A larger test is not worth spelling out.
const LARGEST_TEST: usize = 200;

/// What stands between the start of the region and a statement.
pub(super) enum Control {
    /// A loop, a test for whether it runs, and one of its iterations.
    Loop {
        iterator: VarId,
        runs: Expr,
        witness: Expr,
    },
    Test(Expr),
    Unknown,
}

impl Lowering<'_> {
    /// The C text that loads `place` before the region, if that is possible.
    pub(super) fn hoist(&mut self, place: &Address) -> Option<String> {
        let key = place.key();
        let is_local = !place.root.is_pointer
            && place.root.var.is_some_and(|var| self.locals.contains_key(&var));
        if is_local
            || place.has_row()
            || self.resident.contains(&key)
            || self.border.written.contains(&key)
        {
            return None;
        }
        self.check_visible(place).ok()?;
        let text = place.spell(place.steps.len(), |subscript| self.spell(subscript))?;
        let is_certain = !place.root.is_pointer && place.subscripts().next().is_none();
        let object = place
            .steps
            .iter()
            .rposition(|step| matches!(step, Step::Index { .. }))
            .map_or(0, |last| last + 1);
        let object = place.spell(object, |subscript| self.spell(subscript))?;
        if !is_certain && !self.border.reached.contains(&object) {
            let tests = self.reaching_tests()?;
            self.border.preconditions.extend(tests);
            self.border.reached.insert(object);
        }
        self.border.watched.insert(text.clone(), place.clone());
        Some(text)
    }

    /// Makes sure that the call of the kernel can name the array that holds `place`.
    pub(super) fn check_reachable(&mut self, place: &Address) -> Lowered<()> {
        self.check_visible(place)?;
        let has_member = place.steps.iter().any(|step| matches!(step, Step::Member(_)));
        if place.root.is_pointer && has_member {
            self.border.preconditions.insert(format!("{} != 0", place.root.text));
        }
        Ok(())
    }

    pub(super) fn check_visible(&self, place: &Address) -> Lowered<()> {
        self.check_spelling(place)?;
        let Some(var) = place.root.var else { return Ok(()) };
        let variable = self.variable(var);
        let is_hidden = variable.storage == Storage::Static && self.is_hidden_in_host(var);
        let is_foreign = self.calls.iter().any(|callee| callee.locals.contains(&var));
        if is_hidden
            || is_foreign
            || contains(self.span, variable.span)
            || variable.span.start > self.span.start
        {
            return self.decline(
                self.here,
                format!("'{}' cannot be named where the loop starts", variable.name),
            );
        }
        if variable.is_register && !place.root.is_pointer {
            return self.decline(
                self.here,
                format!("the register variable '{}' has no address", variable.name),
            );
        }
        Ok(())
    }

    /// Whether the host gives the name of a static variable another meaning.
    fn is_hidden_in_host(&self, var: CVar) -> bool {
        let (name, host) = (&self.variable(var).name, self.host.function);
        let is_other_variable = |&other: &CVar| other != var && self.variable(other).name == *name;
        // Only a callee can reach past a constant or a type of that name, which the host need not even use.
        let is_something_else = || {
            let mut names_it = false;
            host.body.walk_exprs(&mut |node| names_it |= node.as_var() == Some(var));
            let words = host.span.map(|span| self.host.text.words(span)).unwrap_or_default();
            !names_it
                && words.windows(2).any(|pair| pair[1] == name && !matches!(pair[0], "." | "->"))
        };
        host.locals.iter().any(is_other_variable)
            || host.facts.iter().any(|fact| fact.is_local && fact.name == *name)
            || !self.calls.is_empty() && is_something_else()
    }

    /// Makes sure that no macro would capture a name of `place` in the call of the kernel.
    pub(super) fn check_spelling(&self, place: &Address) -> Lowered<()> {
        let members = place.steps.iter().filter_map(|step| match step {
            Step::Member(field) => Some(&*field.name),
            _ => None,
        });
        let is_captured = |name: &&str| {
            let definition = self.host.text.definition(name, self.span.start);
            definition.is_some_and(|own| !own.is_function && !own.is_system)
        };
        let root = place.root.var.map(|var| self.variable(var).name.as_str());
        match root.into_iter().chain(members).find(is_captured) {
            Some(name) => {
                self.decline(self.here, format!("'{name}' is also a macro where the loop starts"))
            }
            None => Ok(()),
        }
    }

    /// C tests which together show that control gets here at least once.
    fn reaching_tests(&self) -> Option<Vec<String>> {
        if self.border.rare.is_some() {
            return None;
        }
        let mut witnesses: Vec<(VarId, Expr)> = Vec::new();
        let mut tests = Vec::new();
        for control in &self.control {
            let (Control::Test(test) | Control::Loop { runs: test, .. }) = control else {
                return None;
            };
            let test = closed(test, &witnesses);
            tests.push(self.spell(&test).filter(|_| !never_holds(&test))?);
            if let Control::Loop { iterator, witness, .. } = control {
                let witness = closed(witness, &witnesses);
                witnesses.push((*iterator, witness));
            }
        }
        // The tests are in exact arithmetic, which is C's only under these needs.
        let needs = self.needs.iter().flat_map(|need| {
            self.spell_need(&Need { value: closed(&need.value, &witnesses), ..*need })
        });
        Some(needs.chain(tests).collect())
    }

    /// The bounds that its type leaves open, as C tests. What cannot be spelled is part of no test that can.
    fn spell_need(&self, need: &Need) -> Vec<String> {
        let Some(value) = self.spell(&need.value).filter(|_| need.truth().is_none()) else {
            return Vec::new();
        };
        let ty = match need.value.named_var().and_then(|var| self.border.arguments.get(&var)) {
            Some(Argument::Value { ty, .. }) if ty.bytes() < 8 => *ty,
            _ => Scalar::I64,
        };
        let given = Need::within_type(0.into(), ty);
        let least = (need.least > given.least).then(|| format!("{value} >= {}", need.least));
        let most = (need.most < given.most).then(|| format!("{value} <= {}", need.most));
        least.into_iter().chain(most).collect()
    }

    /// An expression over the integer arguments as C text.
    fn spell(&self, expr: &Expr) -> Option<String> {
        if super::number::size(expr) > LARGEST_TEST {
            return None;
        }
        Some(match expr {
            Expr::Int(value, Scalar::Index | Scalar::Bool) if value.unsigned_abs() < 1 << 62 => {
                value.to_string()
            }
            Expr::Var(var) => match self.border.arguments.get(var)? {
                Argument::Value { text, ty: Scalar::Bool } => text.clone(),
                Argument::Value { text, ty } if !ty.is_float() => format!("(long long){text}"),
                _ => return None,
            },
            Expr::Unary(UnaryOp::Not, operand) => format!("!({})", self.spell(operand)?),
            Expr::Unary(UnaryOp::Neg, operand) => format!("(0 - {})", self.spell(operand)?),
            Expr::Binary(op, left, right) => {
                let (a, b) = (self.spell(left)?, self.spell(right)?);
                match op {
                    BinaryOp::Min => format!("({a} < {b} ? {a} : {b})"),
                    BinaryOp::Max => format!("({a} > {b} ? {a} : {b})"),
                    BinaryOp::FloorDiv if right.as_int() == Some(2) => format!("({a} >> 1)"),
                    _ if op.is_division() => return None,
                    _ => format!("({a} {} {b})", op.symbol()),
                }
            }
            _ => return None,
        })
    }
}

/// `expr` in the iteration that `witnesses` name.
fn closed(expr: &Expr, witnesses: &[(VarId, Expr)]) -> Expr {
    let mut expr = expr.clone();
    expr.substitute(&|var| {
        witnesses.iter().find(|known| known.0 == var).map(|known| known.1.clone())
    });
    expr
}

/// Whether a test is plainly false, as that of an inner loop which is empty in the first outer turn.
fn never_holds(test: &Expr) -> bool {
    let Expr::Binary(op, left, right) = test else { return false };
    let lead = || lxopt_guard::simplified(&((**left).clone() - (**right).clone())).as_int();
    match op {
        BinaryOp::Lt => lead().is_some_and(|lead| lead >= 0),
        BinaryOp::Le => lead().is_some_and(|lead| lead > 0),
        BinaryOp::Gt => lead().is_some_and(|lead| lead <= 0),
        BinaryOp::Ge => lead().is_some_and(|lead| lead < 0),
        _ => false,
    }
}
