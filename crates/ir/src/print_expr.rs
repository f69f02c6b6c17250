//! Prints expressions with the fewest parentheses and literal suffixes that parse back to the same tree.

use std::fmt::Write;

use itertools::Itertools;

use crate::{Access, BinaryOp, Expr, Function, Scalar, UnaryOp};

const SELECT_PRECEDENCE: u8 = 0;
const UNARY_PRECEDENCE: u8 = 10;

impl Function {
    /// The text of an expression whose context gives its type.
    pub fn show(&self, expr: &Expr) -> String {
        let mut printer = ExprPrinter { function: self, out: String::new(), suffixes: false };
        printer.expr(expr, 0);
        printer.out
    }

    /// The text of an array element, or of a variable as an assignment's target.
    pub fn show_place(&self, place: &Access) -> String {
        self.show(&self.read(place))
    }

    /// The text of an expression whose context gives no type.
    pub(crate) fn show_alone(&self, expr: &Expr) -> String {
        let mut printer = ExprPrinter { function: self, out: String::new(), suffixes: false };
        printer.without_context(&[expr], |printer| printer.expr(expr, 0));
        printer.out
    }
}

struct ExprPrinter<'a> {
    function: &'a Function,
    out: String,
    /// Whether the literals being printed would not get their type from anything else.
    suffixes: bool,
}

impl ExprPrinter<'_> {
    fn expr(&mut self, expr: &Expr, least_precedence: u8) {
        let precedence = match expr {
            Expr::Binary(op, ..) => op.precedence(),
            Expr::Select(..) => SELECT_PRECEDENCE,
            _ => UNARY_PRECEDENCE,
        };
        if precedence < least_precedence {
            self.out.push('(');
            self.bare(expr);
            self.out.push(')');
        } else {
            self.bare(expr);
        }
    }

    fn bare(&mut self, expr: &Expr) {
        let function = self.function;
        match expr {
            Expr::Int(value, Scalar::Bool) => self.put(*value != 0),
            Expr::Int(value, scalar) => self.literal(scalar.widen(*value), *scalar),
            Expr::Float(bits, scalar) => self.float(f64::from_bits(*bits), *scalar),
            Expr::Var(var) => self.put(function.name_of(*var)),
            Expr::Load(access) => self.access(access),
            Expr::Unary(op, operand) => self.unary(*op, operand),
            Expr::Binary(op, left, right) if op.is_comparison() => {
                self.without_context(&[left, right], |printer| printer.infix(*op, left, right));
            }
            Expr::Binary(op @ (BinaryOp::Min | BinaryOp::Max), ..) => {
                self.call(op.symbol(), &left_chain(expr, *op))
            }
            Expr::Binary(op, left, right) => self.infix(*op, left, right),
            Expr::Select(test, a, b) => {
                self.expr(test, SELECT_PRECEDENCE + 1);
                self.put(" ? ");
                self.expr(a, SELECT_PRECEDENCE + 1);
                self.put(" : ");
                self.expr(b, SELECT_PRECEDENCE);
            }
            Expr::Cast(_, operand) => {
                self.without_context(&[operand], |p| p.call(function.type_of(expr), &[operand]))
            }
            Expr::Math(math, _) => self.call(math.name(), &expr.operands()),
            Expr::Call(name, ..) => self.call(format_args!("@{name}"), &expr.operands()),
            Expr::Splat(..) | Expr::Vector(_) => {
                self.call(function.type_of(expr), &expr.operands())
            }
            Expr::Shuffle(a, b, picks) => {
                self.put(format_args!(
                    "shuffle({}, {}, {})",
                    function.show(a),
                    function.show(b),
                    picks.iter().join(", ")
                ));
            }
            Expr::Lane(vector, lane) => {
                self.put(format_args!("lane({}, {lane})", function.show(vector)))
            }
            Expr::Address(access) => {
                self.put(format_args!("address({})", function.show_place(access)))
            }
            Expr::Threads => self.put("threads()"),
            Expr::Rank => self.put("rank()"),
            Expr::Ranks => self.put("ranks()"),
        }
    }

    fn put(&mut self, text: impl std::fmt::Display) {
        write!(self.out, "{text}").expect("a string takes any text");
    }

    /// Prints operands that share a type, which their context does not give.
    fn without_context(&mut self, operands: &[&Expr], print: impl FnOnce(&mut Self)) {
        let outer = std::mem::replace(
            &mut self.suffixes,
            operands.iter().all(|operand| is_only_literals(operand)),
        );
        print(self);
        self.suffixes = outer;
    }

    fn literal(&mut self, digits: impl std::fmt::Display, scalar: Scalar) {
        self.put(digits);
        if self.suffixes && !matches!(scalar, Scalar::Index | Scalar::F64) {
            self.put(format_args!("_{scalar}"));
        }
    }

    fn float(&mut self, value: f64, scalar: Scalar) {
        if value.is_nan() {
            self.literal("nan()", scalar);
        } else if value.is_infinite() {
            self.literal(format_args!("{value}()"), scalar);
        } else if scalar == Scalar::F32 {
            self.literal(format_args!("{:?}", value as f32), scalar);
        } else {
            self.literal(format_args!("{value:?}"), scalar);
        }
    }

    fn unary(&mut self, op: UnaryOp, operand: &Expr) {
        self.put(match op {
            UnaryOp::Neg => '-',
            UnaryOp::Not => '!',
            UnaryOp::Complement => '~',
        });
        // A minus directly before a literal would become part of it.
        let joins = op == UnaryOp::Neg && matches!(operand, Expr::Int(..) | Expr::Float(..));
        self.expr(operand, if joins { u8::MAX } else { UNARY_PRECEDENCE });
    }

    fn infix(&mut self, op: BinaryOp, left: &Expr, right: &Expr) {
        // `(2*i) mod 3` and `2*(i floordiv 3)` are clearer than the bare forms.
        let is_word =
            |op: BinaryOp| matches!(op, BinaryOp::FloorDiv | BinaryOp::CeilDiv | BinaryOp::Mod);
        let mixes_words = matches!(left, Expr::Binary(inner, ..) if is_word(*inner) || is_word(op));
        let least = match left {
            Expr::Unary(..) if is_word(op) => u8::MAX,
            _ => {
                op.precedence()
                    + u8::from(
                        op.is_comparison()
                            || mixes_words && op.precedence() == BinaryOp::Mul.precedence(),
                    )
            }
        };
        self.expr(left, least);
        match (op, left) {
            (BinaryOp::Mul, Expr::Int(_, Scalar::Index)) => self.put('*'),
            _ => self.put(format_args!(" {} ", op.symbol())),
        }
        self.expr(right, op.precedence() + 1);
    }

    fn call(&mut self, name: impl std::fmt::Display, arguments: &[&Expr]) {
        self.put(format_args!("{name}("));
        self.list(arguments.iter().copied());
        self.put(')');
    }

    fn list<'e>(&mut self, items: impl Iterator<Item = &'e Expr>) {
        for (position, item) in items.enumerate() {
            self.put(if position > 0 { ", " } else { "" });
            self.expr(item, 0);
        }
    }

    fn access(&mut self, access: &Access) {
        self.put(format_args!("{}[", self.function.name_of(access.var)));
        self.list(access.subscripts.iter());
        if access.lanes > 1 {
            self.put(format_args!(" : {}", access.lanes));
        }
        if let Some(mask) = &access.mask {
            self.put(" if ");
            self.expr(mask, 0);
        }
        self.put(']');
    }
}

/// The arguments of `min(a, b, c)`, which groups from the left.
fn left_chain(expr: &Expr, op: BinaryOp) -> Vec<&Expr> {
    match expr {
        Expr::Binary(own, left, right) if *own == op => {
            let mut chain = left_chain(left, op);
            chain.push(right);
            chain
        }
        _ => vec![expr],
    }
}

/// Whether nothing in `expr` but its literals has its type.
fn is_only_literals(expr: &Expr) -> bool {
    match expr {
        Expr::Int(..) | Expr::Float(..) => true,
        Expr::Binary(op, ..) if op.is_comparison() => false,
        Expr::Unary(..) | Expr::Binary(..) | Expr::Math(..) => {
            expr.operands().into_iter().all(is_only_literals)
        }
        Expr::Select(_, a, b) => is_only_literals(a) && is_only_literals(b),
        _ => false,
    }
}
