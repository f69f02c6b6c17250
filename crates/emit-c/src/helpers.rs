//! Helpers for scalar operations that C lacks or leaves undefined.

use lxopt_ir::{BinaryOp, MathFn, Scalar};

use crate::unit::Unit;

/// The unsigned integer type of this many bytes.
pub(crate) fn unsigned(bytes: usize) -> Scalar {
    [Scalar::U8, Scalar::U16, Scalar::U32, Scalar::U64][bytes.ilog2() as usize]
}

/// The signed integer type of this many bytes.
pub(crate) fn signed(bytes: usize) -> Scalar {
    [Scalar::I8, Scalar::I16, Scalar::I32, Scalar::I64][bytes.ilog2() as usize]
}

/// The word for an operator that takes a helper.
pub(crate) fn stem(op: BinaryOp) -> &'static str {
    match op {
        BinaryOp::Div => "div",
        BinaryOp::Rem => "rem",
        op => op.symbol(),
    }
}

impl Unit<'_> {
    fn scalar_helper(&self, stem: &str, scalar: Scalar, params: &[&str], value: &str) -> String {
        let name = if scalar == Scalar::Index { stem.into() } else { format!("{stem}_{scalar}") };
        self.helper(name, || {
            let ty = self.scalar_type(scalar);
            let params: Vec<_> = params.iter().map(|param| format!("{ty} {param}")).collect();
            format!("$inline {ty} @({}) {{ return {value}; }}", params.join(", "))
        })
    }

    /// `-$a`, wrapping.
    fn negated(&self, scalar: Scalar) -> String {
        format!("({})-({})$a", self.scalar_type(scalar), self.scalar_type(unsigned(scalar.bytes())))
    }

    /// The function for `min`, `max` or an integer division.
    pub fn binary_helper(&self, op: BinaryOp, scalar: Scalar) -> String {
        use BinaryOp::*;
        let value = match (op, scalar.is_unsigned()) {
            (Min, _) => "$b < $a ? $b : $a",
            (Max, _) => "$b > $a ? $b : $a",
            (Div, _) | (FloorDiv, true) => "$a / $b",
            (Rem, _) | (Mod, true) => "$a % $b",
            (CeilDiv, true) => "$a / $b + ($a % $b != 0)",
            (CeilDiv, false) => "$a / $b + ($b > 0 ? $a % $b > 0 : $a % $b < 0)",
            (FloorDiv, false) => "$a / $b - ($b > 0 ? $a % $b < 0 : $a % $b > 0)",
            _ => "$a % $b >= 0 ? $a % $b : $b > 0 ? $a % $b + $b : $a % $b - $b",
        };
        // The least value divided by -1 traps in C.
        let value = match op {
            _ if scalar.is_unsigned() || !op.is_division() => value.into(),
            Rem | Mod => format!("$b == -1 ? 0 : {value}"),
            _ => format!("$b == -1 ? {} : {value}", self.negated(scalar)),
        };
        self.scalar_helper(stem(op), scalar, &["$a", "$b"], &value)
    }

    /// The function for `test ? a : b` on integers, in a form that compilers do not turn into a branch.
    pub fn choice_helper(&self, scalar: Scalar) -> String {
        let value = format!("({})($b ^ (($a ^ $b) & -$test))", self.scalar_type(scalar));
        self.scalar_helper("choose", scalar, &["$test", "$a", "$b"], &value)
    }

    /// The function that computes `function` on one lane.
    pub fn math_helper(&self, function: MathFn, scalar: Scalar) -> String {
        if scalar.is_unsigned() {
            return self.scalar_helper("abs", scalar, &["$a"], "$a");
        }
        if scalar.is_integer() {
            return self.scalar_helper(
                "abs",
                scalar,
                &["$a"],
                &format!("$a < 0 ? {} : $a", self.negated(scalar)),
            );
        }
        let name = if function == MathFn::Abs { "fabs" } else { function.name() };
        format!("__builtin_{name}{}", if scalar == Scalar::F32 { "f" } else { "" })
    }
}
