//! Vector expressions.
//!
//! A `boolxN` is held as a vector of integers that are 0 or -1. Their width is that of the comparison that
//! made them, so a mask is converted only where it meets lanes of another width.

use itertools::Itertools;
use lxopt_ir::{Access, BinaryOp, Expr, Scalar, StmtKind, Type, UnaryOp, VarId};

use crate::function::{Facts, Writer};
use crate::helpers::signed;
use crate::text::Text;

/// The width of a mask that nothing else decides.
const DEFAULT_MASK_BYTES: usize = 4;

impl Facts<'_> {
    /// Gives each `boolxN` local the width of the first value that has one.
    pub fn choose_mask_widths(&mut self) {
        lxopt_ir::walk(&self.function.body, &mut |stmt| {
            let (var, value) = match &stmt.kind {
                StmtKind::Decl(lxopt_ir::Decl { var, init: Some(init), .. }) => (*var, init),
                StmtKind::Assign(assign) => (assign.target.var, &assign.value),
                _ => return,
            };
            if is_mask(self.function.vars[var].ty)
                && let Some(bytes) = self.natural_width(value)
            {
                self.mask_bytes.entry(var).or_insert(bytes);
            }
        });
    }

    /// The type in which C holds a variable.
    pub fn held_type(&self, var: VarId) -> Type {
        let ty = self.function.vars[var].ty;
        let bytes = self.mask_bytes.get(&var).copied().unwrap_or(DEFAULT_MASK_BYTES);
        if is_mask(ty) { signed(bytes).times(ty.lanes) } else { ty }
    }

    /// The width in which `mask` is cheapest.
    pub fn mask_width(&self, mask: &Expr) -> usize {
        self.natural_width(mask).unwrap_or(DEFAULT_MASK_BYTES)
    }

    fn natural_width(&self, expr: &Expr) -> Option<usize> {
        let ty = self.function.type_of(expr);
        match expr {
            _ if !ty.is_vector() => None,
            _ if !is_mask(ty) => Some(ty.scalar.bytes()),
            Expr::Var(var) => self.mask_bytes.get(var).copied(),
            Expr::Load(_) => Some(1),
            _ => expr.operands().into_iter().find_map(|operand| self.natural_width(operand)),
        }
    }
}

pub(crate) fn is_mask(ty: Type) -> bool {
    ty.is_vector() && ty.scalar == Scalar::Bool
}

impl Writer<'_> {
    /// A vector of numbers.
    pub fn vector(&self, expr: &Expr, ty: Type) -> Text {
        let unit = self.unit;
        match expr {
            Expr::Load(access) => self.vector_load(access, ty),
            Expr::Unary(op, a) => self.expr(a).prefix(if *op == UnaryOp::Neg { "-" } else { "~" }),
            Expr::Binary(op, a, b) => self.binary(*op, a, b),
            Expr::Select(test, a, b) => Text::call(
                unit.select(ty),
                [self.mask(test, ty.scalar.bytes()), self.expr(a), self.expr(b)],
            ),
            Expr::Cast(_, a) if is_mask(self.type_of(a)) => {
                let bytes = ty.scalar.bytes();
                self.convert(self.mask(a, bytes).prefix("-"), signed(bytes).times(ty.lanes), ty)
            }
            Expr::Cast(_, a) => self.convert(self.expr(a), self.type_of(a), ty),
            Expr::Math(function, arguments) => {
                Text::call(unit.vector_math(*function, ty), arguments.iter().map(|a| self.expr(a)))
            }
            Expr::Splat(_, a) => Text::call(unit.splat(ty), [self.expr(a)]),
            Expr::Vector(lanes) => self.listed(ty, lanes.iter().map(|lane| self.expr(lane))),
            Expr::Shuffle(a, b, picks) => self.shuffle(
                ty.scalar.times(self.type_of(a).lanes),
                [self.expr(a), self.expr(b)],
                picks,
            ),
            _ => unreachable!("{expr:?} is a scalar"),
        }
    }

    /// A vector of `bool`, in lanes of this many bytes.
    pub fn mask(&self, expr: &Expr, bytes: usize) -> Text {
        let ty = signed(bytes).times(self.type_of(expr).lanes);
        let mask = |operand: &Expr| self.mask(operand, bytes);
        let spread =
            |lane: &Expr| self.expr(lane).choose(Text::number("-1".into()), Text::primary("0"));
        let compared = |test: Text, operand: Type| {
            let own = signed(operand.scalar.bytes()).times(ty.lanes);
            self.convert(test.cast(self.unit.value_type(own)), own, ty)
        };
        match expr {
            Expr::Var(var) => self.convert(self.variable(*var), self.facts.held_type(*var), ty),
            Expr::Load(access) => {
                let bytes = Scalar::U8.times(ty.lanes);
                compared(self.vector_load(access, bytes).infix("!=", Text::primary("0")), bytes)
            }
            Expr::Unary(_, a) => mask(a).prefix("~"),
            Expr::Binary(op, a, b) if !is_mask(self.type_of(b)) => {
                compared(self.expr(a).infix(op.symbol(), self.expr(b)), self.type_of(b))
            }
            Expr::Binary(BinaryOp::And, a, b) => mask(a).infix("&", mask(b)),
            Expr::Binary(BinaryOp::Or, a, b) => mask(a).infix("|", mask(b)),
            Expr::Binary(BinaryOp::Ne, a, b) => mask(a).infix("^", mask(b)),
            Expr::Binary(_, a, b) => mask(a).infix("^", mask(b)).prefix("~"),
            Expr::Select(test, a, b) if self.type_of(test).is_vector() => {
                Text::call(self.unit.select(ty), [mask(test), mask(a), mask(b)])
            }
            Expr::Select(test, a, b) => self.expr(test).choose(mask(a), mask(b)),
            Expr::Cast(_, a) if is_mask(self.type_of(a)) => mask(a),
            Expr::Cast(_, a) => {
                compared(self.expr(a).infix("!=", Text::primary("0")), self.type_of(a))
            }
            Expr::Splat(_, a) => Text::call(self.unit.splat(ty), [spread(a)]),
            Expr::Vector(lanes) => self.listed(ty, lanes.iter().map(spread)),
            Expr::Shuffle(a, b, picks) => {
                self.shuffle(ty.scalar.times(self.type_of(a).lanes), [mask(a), mask(b)], picks)
            }
            _ => unreachable!("{expr:?} is no vector of bool"),
        }
    }

    /// One test for `lane(m, 0) || lane(m, 1) || …`, if `expr` goes through all the lanes like that.
    pub fn any_lane(&self, expr: &Expr) -> Option<Text> {
        let Expr::Binary(BinaryOp::Or, _, last) = expr else { return None };
        let Expr::Lane(mask, _) = &**last else { return None };
        let (terms, lanes) = (expr.unchain(BinaryOp::Or), self.type_of(mask).lanes);
        let is_lane = |(lane, term): (usize, &&Expr)| matches!(term, Expr::Lane(own, at) if own == mask && *at == lane);
        (terms.len() == lanes && terms.iter().enumerate().all(is_lane)).then(|| {
            let bytes = self.facts.mask_width(mask);
            Text::call(self.unit.any_lane(signed(bytes).times(lanes)), [self.mask(mask, bytes)])
        })
    }

    /// `value` in the form in which `var` holds it.
    pub fn value_for(&self, var: VarId, value: &Expr) -> Text {
        match is_mask(self.type_of(value)) {
            true => self.mask(value, self.facts.held_type(var).scalar.bytes()),
            false => self.expr(value),
        }
    }

    /// The statement that stores a vector in an array.
    pub fn vector_store(&self, target: &Access, value: &Expr) -> String {
        let mut ty = self.type_of(value);
        let value = if is_mask(ty) {
            ty.scalar = Scalar::U8;
            self.mask(value, 1).prefix("-").cast(self.unit.value_type(ty))
        } else {
            self.expr(value)
        };
        match &target.mask {
            None => format!("{} = {value};", self.vector_load(target, ty)),
            Some(mask) => {
                let arguments =
                    [self.lanes_pointer(target), self.mask(mask, ty.scalar.bytes()), value];
                format!("{};", Text::call(self.unit.masked_access(ty, true), arguments))
            }
        }
    }

    fn vector_load(&self, access: &Access, ty: Type) -> Text {
        let pointer = self.lanes_pointer(access);
        match &access.mask {
            None => Text::call(self.unit.vector_at(ty), [pointer]),
            Some(mask) => Text::call(
                self.unit.masked_access(ty, false),
                [pointer, self.mask(mask, ty.scalar.bytes())],
            ),
        }
    }

    fn lanes_pointer(&self, access: &Access) -> Text {
        let pointer = self.element(access).prefix("&");
        match self.facts.function.vars[access.var].ty.scalar {
            Scalar::Bool => pointer.cast(format!("{} *", self.unit.scalar_type(Scalar::U8))),
            _ => pointer,
        }
    }

    fn convert(&self, text: Text, from: Type, to: Type) -> Text {
        if from.scalar.is_float() == to.scalar.is_float()
            && from.scalar.bytes() == to.scalar.bytes()
        {
            return self.reinterpret(text, from, to);
        }
        if from.scalar.is_integer() && to.scalar.is_integer() {
            return Text::call(self.unit.resize(from, to), [text]);
        }
        Text::call("__builtin_convertvector", [text.to_string(), self.unit.value_type(to)])
    }

    /// The brackets keep the commas from a macro that takes it.
    fn listed(&self, ty: Type, lanes: impl Iterator<Item = Text>) -> Text {
        Text::primary(format!("(({}){{{}}})", self.unit.value_type(ty), lanes.format(", ")))
    }

    fn shuffle(&self, ty: Type, operands: [Text; 2], picks: &[usize]) -> Text {
        if let Some(shifted) = self.unit.shifted(ty, picks) {
            return Text::call(shifted, operands);
        }
        let arguments =
            operands.iter().map(Text::to_string).chain(picks.iter().map(usize::to_string));
        Text::call(self.unit.shuffle(ty, picks.len()), arguments)
    }
}
