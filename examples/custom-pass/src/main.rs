//! lxopt with one more pass, which turns a division by a power of two into a product.
//!
//! ```sh
//! cargo run -p custom-pass -- --reciprocal=largest=64 -O3 --remarks --check kernel.ir
//! ```

use std::process::ExitCode;

use lxopt::ir::{BinaryOp, Expr, Function, walk_mut};
use lxopt::pass::{Context, OptionKind, OptionSpec, Options, Outcome, PassInfo, PassResult};

/// The flag, its help and its place in pipelines all come from this.
const RECIPROCAL: PassInfo = PassInfo {
    name: "reciprocal",
    summary: "Multiply in place of dividing by a power of two",
    description: "The reciprocal of a power of two is exact, so every bit of the result stays.",
    options: &[OptionSpec {
        name: "largest",
        kind: OptionKind::Int(2, 1 << 30),
        default: "1024",
        help: "the largest divisor to replace",
    }],
    run,
};

fn run(function: &mut Function, options: &Options, context: &Context) -> PassResult {
    let largest = options.int("largest").expect("the option has a default") as f64;
    let mut changed = false;
    walk_mut(&mut function.body, &mut |stmt| {
        let span = stmt.span;
        for expr in stmt.kind.exprs_mut() {
            expr.rewrite(&mut |node| {
                let Expr::Binary(BinaryOp::Div, dividend, divisor) = node else { return };
                let Expr::Float(bits, ty) = **divisor else { return };
                let divisor = f64::from_bits(bits);
                if divisor <= largest
                    && divisor.fract() == 0.0
                    && (divisor as u64).is_power_of_two()
                {
                    let reciprocal = Expr::float(1.0 / divisor, ty);
                    *node = Expr::binary(BinaryOp::Mul, (**dividend).clone(), reciprocal);
                    context.remark(span, format!("the division by {divisor} is a product now"));
                    changed = true;
                }
            });
        }
    });
    Ok(Outcome::changed_if(changed))
}

fn main() -> ExitCode {
    lxopt::main(lxopt::registry().with(RECIPROCAL))
}
