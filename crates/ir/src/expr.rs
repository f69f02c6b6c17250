//! Expressions. They have no side effects, and carry no locations, so equal ones compare equal.

use crate::{Scalar, VarId};

/// A value.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Expr {
    /// An integer or `bool` literal, [wrapped](Scalar::wrap) into its type.
    Int(i64, Scalar),
    /// A floating-point literal, as the bits of an `f64` that its type holds exactly.
    Float(u64, Scalar),
    /// An iterator, or a scalar or vector variable.
    Var(VarId),
    /// One element of an array, or a vector of consecutive ones.
    Load(Access),
    /// `-x`, `!x` or `~x`.
    Unary(UnaryOp, Box<Expr>),
    /// Both operands have one type.
    Binary(BinaryOp, Box<Expr>, Box<Expr>),
    /// `test ? a : b`. A scalar test evaluates one arm; a vector test evaluates both.
    Select(Box<Expr>, Box<Expr>, Box<Expr>),
    /// C's conversion, lane by lane.
    Cast(Scalar, Box<Expr>),
    /// A function of `<math.h>`, lane by lane.
    Math(MathFn, Vec<Expr>),
    /// A call of an `extern`, with its result type.
    Call(String, Scalar, Vec<Expr>),
    /// A scalar in each of this many lanes.
    Splat(usize, Box<Expr>),
    /// A vector with one scalar for each lane.
    Vector(Vec<Expr>),
    /// The listed lanes of two vectors laid end to end.
    Shuffle(Box<Expr>, Box<Expr>, Vec<usize>),
    /// One lane of a vector.
    Lane(Box<Expr>, usize),
    /// The byte address of an element, as an `index`. It is not accessed and need not be in bounds.
    Address(Access),
    /// How many threads a parallel loop would get here: a positive `index`.
    Threads,
    /// The number of the rank that evaluates it, from 0.
    Rank,
    /// How many ranks there are: a positive `index`.
    Ranks,
}

/// A place: an array element, consecutive elements, or (as an assignment's target) a plain variable.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Access {
    /// The array or variable.
    pub var: VarId,
    /// One `index` for each dimension.
    pub subscripts: Vec<Expr>,
    /// How many consecutive elements of the last dimension it covers.
    pub lanes: usize,
    /// Lanes whose `bool` is false touch no memory, and load as zero.
    pub mask: Option<Box<Expr>>,
}

/// An operator with one operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum UnaryOp {
    /// `-x`.
    Neg,
    /// `!x`, on `bool`.
    Not,
    /// `~x`, on integers.
    Complement,
}

/// An operator with two operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum BinaryOp {
    Add,
    Sub,
    Mul,
    /// On fixed-width integers it truncates, as in C.
    Div,
    /// C's remainder.
    Rem,
    FloorDiv,
    CeilDiv,
    /// Never negative.
    Mod,
    /// `b < a ? b : a`.
    Min,
    /// `b > a ? b : a`.
    Max,
    /// On scalars the right operand is evaluated only if the left is true.
    And,
    /// On scalars the right operand is evaluated only if the left is false.
    Or,
    BitAnd,
    BitOr,
    BitXor,
    Shl,
    /// Arithmetic on signed types, logical on unsigned ones.
    Shr,
    Lt,
    Le,
    Gt,
    Ge,
    Eq,
    Ne,
}

/// Each operator with its spelling and its precedence; `min` and `max` are written as calls.
const OPERATORS: [(BinaryOp, &str, u8); 23] = [
    (BinaryOp::Add, "+", 8),
    (BinaryOp::Sub, "-", 8),
    (BinaryOp::Mul, "*", 9),
    (BinaryOp::Div, "/", 9),
    (BinaryOp::Rem, "%", 9),
    (BinaryOp::FloorDiv, "floordiv", 9),
    (BinaryOp::CeilDiv, "ceildiv", 9),
    (BinaryOp::Mod, "mod", 9),
    (BinaryOp::Min, "min", 11),
    (BinaryOp::Max, "max", 11),
    (BinaryOp::And, "&&", 2),
    (BinaryOp::Or, "||", 1),
    (BinaryOp::BitAnd, "&", 6),
    (BinaryOp::BitOr, "|", 4),
    (BinaryOp::BitXor, "^", 5),
    (BinaryOp::Shl, "<<", 7),
    (BinaryOp::Shr, ">>", 7),
    (BinaryOp::Lt, "<", 3),
    (BinaryOp::Le, "<=", 3),
    (BinaryOp::Gt, ">", 3),
    (BinaryOp::Ge, ">=", 3),
    (BinaryOp::Eq, "==", 3),
    (BinaryOp::Ne, "!=", 3),
];

impl BinaryOp {
    /// The operator that the IR spells `symbol`.
    pub fn from_symbol(symbol: &str) -> Option<Self> {
        OPERATORS.iter().find(|entry| entry.1 == symbol).map(|entry| entry.0)
    }

    /// How the IR spells it.
    pub fn symbol(self) -> &'static str {
        OPERATORS[self as usize].1
    }

    pub(crate) fn precedence(self) -> u8 {
        OPERATORS[self as usize].2
    }

    /// Whether it compares its operands and gives a `bool`.
    pub fn is_comparison(self) -> bool {
        matches!(self, Self::Lt | Self::Le | Self::Gt | Self::Ge | Self::Eq | Self::Ne)
    }

    /// Whether it is an error on integers when the right operand is zero.
    pub fn is_division(self) -> bool {
        matches!(self, Self::Div | Self::Rem | Self::FloorDiv | Self::CeilDiv | Self::Mod)
    }
}

macro_rules! math_functions {
    ($($variant:ident $name:literal $arity:literal,)*) => {
        /// A function of `<math.h>`, under its `double` name. `abs` also takes integers.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[allow(missing_docs)]
        pub enum MathFn { $($variant,)* }

        impl MathFn {
            /// The function that the IR spells `name`.
            pub fn from_name(name: &str) -> Option<Self> {
                match name { $($name => Some(Self::$variant),)* "fabs" => Some(Self::Abs), _ => None }
            }

            /// How the IR spells it.
            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }

            /// How many arguments it takes.
            pub fn arity(self) -> usize {
                match self { $(Self::$variant => $arity,)* }
            }
        }
    };
}

math_functions! {
    Abs "abs" 1, Sqrt "sqrt" 1, Fma "fma" 3, Fmin "fmin" 2, Fmax "fmax" 2, Copysign "copysign" 2,
    Floor "floor" 1, Ceil "ceil" 1, Trunc "trunc" 1, Round "round" 1, Rint "rint" 1, Fmod "fmod" 2,
    Exp "exp" 1, Exp2 "exp2" 1, Expm1 "expm1" 1, Log "log" 1, Log2 "log2" 1, Log10 "log10" 1,
    Log1p "log1p" 1, Pow "pow" 2, Cbrt "cbrt" 1, Hypot "hypot" 2, Erf "erf" 1, Erfc "erfc" 1,
    Sin "sin" 1, Cos "cos" 1, Tan "tan" 1, Asin "asin" 1, Acos "acos" 1, Atan "atan" 1, Atan2 "atan2" 2,
    Sinh "sinh" 1, Cosh "cosh" 1, Tanh "tanh" 1, Asinh "asinh" 1, Acosh "acosh" 1, Atanh "atanh" 1,
}

/// Defines the shared and the mutable form of one traversal.
macro_rules! operands {
    ($name:ident, $each:ident, $iter:ident $(, $mutable:tt)?) => {
        impl Access {
            /// The subscripts, then the mask.
            pub fn $name(&$($mutable)? self) -> Vec<&$($mutable)? Expr> {
                self.subscripts.$iter().chain(self.mask.$iter().map(|mask| &$($mutable)? **mask)).collect()
            }
        }

        impl Expr {
            /// The direct subexpressions, left to right.
            pub fn $name(&$($mutable)? self) -> Vec<&$($mutable)? Expr> {
                let mut found = Vec::new();
                self.$each(&mut |operand| found.push(operand));
                found
            }

            /// Shows them to `visit` with no list between, as every walk comes through here.
            fn $each<'a>(&'a $($mutable)? self, visit: &mut impl FnMut(&'a $($mutable)? Expr)) {
                match self {
                    Self::Int(..) | Self::Float(..) | Self::Var(_) | Self::Threads | Self::Rank | Self::Ranks => {}
                    Self::Load(Access { subscripts, mask, .. }) | Self::Address(Access { subscripts, mask, .. }) => {
                        subscripts.$iter().for_each(&mut *visit);
                        if let Some(mask) = mask { visit(mask) }
                    }
                    Self::Unary(_, a) | Self::Cast(_, a) | Self::Splat(_, a) | Self::Lane(a, _) => visit(a),
                    Self::Binary(_, a, b) | Self::Shuffle(a, b, _) => { visit(a); visit(b) }
                    Self::Select(test, a, b) => { visit(test); visit(a); visit(b) }
                    Self::Math(_, list) | Self::Call(_, _, list) | Self::Vector(list) => list.$iter().for_each(visit),
                }
            }
        }
    };
}

operands!(operands, each_operand, iter);
operands!(operands_mut, each_operand_mut, iter_mut, mut);

impl Access {
    /// One element, or with no subscripts a variable or a one-cell array.
    pub fn new(var: VarId, subscripts: Vec<Expr>) -> Self {
        Self { var, subscripts, lanes: 1, mask: None }
    }
}

impl Expr {
    /// Visits this expression and then everything in it.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Expr)) {
        visit(self);
        self.each_operand(&mut |operand| operand.walk(visit));
    }

    /// Visits everything in this expression and then itself, so a replacement is not visited again.
    pub fn rewrite(&mut self, visit: &mut impl FnMut(&mut Expr)) {
        self.each_operand_mut(&mut |operand| operand.rewrite(visit));
        visit(self);
    }

    /// Whether `test` holds for this expression or anything in it.
    pub fn any(&self, test: &impl Fn(&Expr) -> bool) -> bool {
        let mut holds = test(self);
        self.each_operand(&mut |operand| holds = holds || operand.any(test));
        holds
    }

    /// The variable or array that this node itself names.
    pub fn named_var(&self) -> Option<VarId> {
        match self {
            Self::Var(var) | Self::Load(Access { var, .. }) | Self::Address(Access { var, .. }) => {
                Some(*var)
            }
            _ => None,
        }
    }

    /// Whether it names `var` anywhere.
    pub fn mentions(&self, var: VarId) -> bool {
        self.any(&|expr| expr.named_var() == Some(var))
    }

    /// Whether this node divides or shifts by something other than a literal that is in range, which may be an error.
    pub fn has_doubtful_divisor(&self) -> bool {
        let Self::Binary(op, _, by) = self else { return false };
        match (op, &**by) {
            (BinaryOp::Shl | BinaryOp::Shr, Self::Int(count, scalar)) => {
                !(0..8 * scalar.bytes() as i64).contains(count)
            }
            (BinaryOp::Shl | BinaryOp::Shr, _) => true,
            _ => op.is_division() && by.as_int().is_none_or(|by| by == 0),
        }
    }

    /// Whether it reads an array.
    pub fn has_load(&self) -> bool {
        self.any(&|expr| matches!(expr, Self::Load(_)))
    }

    /// Replaces scalar variables, all at once.
    pub fn substitute(&mut self, value_of: &impl Fn(VarId) -> Option<Expr>) {
        self.rewrite(&mut |expr| {
            if let Self::Var(var) = expr
                && let Some(value) = value_of(*var)
            {
                *expr = value;
            }
        });
    }

    /// The value of an integer literal.
    pub fn as_int(&self) -> Option<i64> {
        match self {
            Self::Int(value, _) => Some(*value),
            _ => None,
        }
    }

    /// The same, or the integer literal in every lane.
    pub fn as_uniform_int(&self) -> Option<i64> {
        if let Self::Splat(_, lane) = self { lane.as_int() } else { self.as_int() }
    }

    /// The number of levels in its tree.
    pub fn depth(&self) -> usize {
        let mut deepest = 0;
        self.each_operand(&mut |operand| deepest = deepest.max(operand.depth()));
        1 + deepest
    }
}
