//! The loop IR: a tree of statements over a table of variables, with its parser, printer and verifier.
//!
//! `docs/ir.md` gives the meaning of every construct. Printing and then parsing is the identity on
//! a [normalized](Function::normalize) function.
//!
//! ```
//! let text = "func @zero(N: index, A: f64[N]) {\n  for i in 0..N {\n    A[i] = 0.0;\n  }\n}\n";
//! assert_eq!(lxopt_ir::parse(text).unwrap().to_string(), text);
//! ```

pub mod attr;
mod build;
mod choices;
mod diagnostic;
mod directive;
mod expr;
mod function;
mod linkage;
mod message;
mod normalize;
mod parse;
mod print;
mod print_expr;
mod stmt;
mod traverse;
mod types;
mod typing;
mod verify;

pub use attr::{Attr, AttrValue, Attrs, Entry};
pub use choices::{as_select, fold_test, taken_arm};
pub use diagnostic::{Diagnostic, Note, Severity, Span};
pub use directive::{Align, Directive, Distribute, Format};
pub use expr::{Access, BinaryOp, Expr, MathFn, UnaryOp};
pub use function::{Dim, Extern, Function, Layout, Module, Param, Range, Role, Shape, Var, VarId};
pub use linkage::{Linkage, Passing};
pub use message::{Message, MessageOp};
pub use parse::{MAX_EXPRESSION_DEPTH, MAX_NESTING, MAX_SOURCE_BYTES, parse};
pub use stmt::{Assign, Block, Decl, If, Loop, Stmt, StmtKind, While};
pub use traverse::{any, count, declares, for_each_access, heading, walk, walk_mut, writes};
pub use types::{Scalar, Type};
pub use verify::verify;
