//! Expressions and lists of arguments.

use std::sync::LazyLock;

use lxopt_ir::{BinaryOp, Span};
use pest::pratt_parser::{Assoc, Op, PrattParser};

use super::node::{Node, Rule};
use crate::ast::{Arg, ArgKind, Class, Expr, ExprKind, Type};
use crate::{MAX_OPERATORS, Result, fail, unsupported};

/// A sign binds tighter than a product here, so that gfortran's `a*-b` reads right. [`read`] moves a leading one out again.
static PRECEDENCE: LazyLock<PrattParser<Rule>> = LazyLock::new(|| {
    let left = |rule| Op::infix(rule, Assoc::Left);
    PrattParser::new()
        .op(left(Rule::equivalence))
        .op(left(Rule::or))
        .op(left(Rule::and))
        .op(Op::prefix(Rule::not))
        .op(left(Rule::comparison))
        .op(left(Rule::sum))
        .op(left(Rule::product))
        .op(Op::prefix(Rule::plus) | Op::prefix(Rule::negate))
        .op(Op::infix(Rule::power, Assoc::Right))
});

/// An `expr` or a `constant`.
pub fn read(node: &Node) -> Result<Expr> {
    let too_long = || fail(node.span(), format!("more than {MAX_OPERATORS} operators in a row"));
    if node.all().count() > 2 * MAX_OPERATORS + 1 {
        return too_long();
    }
    let expr = PRECEDENCE
        .map_primary(|pair| operand(&node.with(pair)))
        .map_prefix(|sign, operand| {
            let operand = Box::new(operand?);
            let span = Span { end: operand.span.end, ..node.with(sign.clone()).span() };
            let kind = match sign.as_rule() {
                Rule::negate => ExprKind::Negate(operand),
                Rule::not => ExprKind::Not(operand),
                _ => ExprKind::Group(operand),
            };
            Ok(Expr { kind, span })
        })
        .map_infix(|left, symbol, right| {
            let (left, right) = (left?, right?);
            let span = Span { start: left.span.start, end: right.span.end };
            let right = Box::new(right);
            let kind = match (operator(symbol.as_str()), left.kind) {
                // An integer has no -0, so `(-n)*x` may differ from `-(n*x)`.
                (Some(op @ (BinaryOp::Mul | BinaryOp::Div)), ExprKind::Negate(left)) => {
                    ExprKind::Negate(Expr { kind: ExprKind::Binary(op, left, right), span }.into())
                }
                (Some(op), kind) => ExprKind::Binary(op, Expr { kind, ..left }.into(), right),
                (None, kind) => ExprKind::Power(Expr { kind, ..left }.into(), right),
            };
            Ok(Expr { kind, span })
        })
        .parse(node.pair.clone().into_inner())?;
    if depth(&expr) > MAX_OPERATORS + 1 { too_long() } else { Ok(expr) }
}

fn depth(expr: &Expr) -> usize {
    1 + expr.operands().into_iter().map(depth).max().unwrap_or(0)
}

fn operator(symbol: &str) -> Option<BinaryOp> {
    Some(match symbol {
        ".eq." | ".eqv." => BinaryOp::Eq,
        ".ne." | "/=" | ".neqv." | ".xor." => BinaryOp::Ne,
        ".lt." => BinaryOp::Lt,
        ".le." => BinaryOp::Le,
        ".gt." => BinaryOp::Gt,
        ".ge." => BinaryOp::Ge,
        ".and." => BinaryOp::And,
        ".or." => BinaryOp::Or,
        _ => return BinaryOp::from_symbol(symbol),
    })
}

/// The expressions among a node's children.
pub fn all(node: &Node) -> Result<Vec<Expr>> {
    node.children(Rule::expr).map(|expr| read(&expr)).collect()
}

/// The expression among a node's children, if there is one.
pub fn optional(node: &Node) -> Result<Option<Expr>> {
    Ok(all(node)?.pop())
}

pub fn operand(node: &Node) -> Result<Expr> {
    let span = node.span();
    let kind = match node.rule() {
        Rule::number => number(node)?,
        Rule::digits => {
            ExprKind::Number(node.text().into(), Type { class: Class::Integer, kind: None }.into())
        }
        Rule::name => ExprKind::Name(node.text().into()),
        Rule::logical => ExprKind::Logical(node.text() == ".true."),
        Rule::reference => match args(node)? {
            Some(args) => ExprKind::Apply(node.name(), args),
            None => ExprKind::Name(node.name()),
        },
        Rule::list => ExprKind::List(all(node)?),
        Rule::group => match <[Arg; 1]>::try_from(args(node)?.unwrap_or_default()) {
            Ok([Arg { keyword: None, kind: ArgKind::Value(inner), .. }]) => {
                ExprKind::Group(inner.into())
            }
            Err(parts) if parts.iter().any(|part| part.keyword.is_some()) => {
                return unsupported(span, "implied 'do' loops");
            }
            Err(parts) if parts.len() == 2 => return unsupported(span, "complex numbers"),
            _ => return fail(span, "expected one expression in these brackets"),
        },
        _ => return unsupported(span, "character strings"),
    };
    Ok(Expr { kind, span })
}

fn number(node: &Node) -> Result<ExprKind> {
    let figures = node.the(Rule::figures).text();
    let class = match figures {
        _ if figures.contains('d') => Class::Double,
        _ if figures.contains(['.', 'e']) => Class::Real,
        _ => Class::Integer,
    };
    let kind = node.all().nth(1).map(|kind| operand(&kind)).transpose()?;
    Ok(ExprKind::Number(figures.replace('d', "e"), Type { class, kind }.into()))
}

/// The list in brackets among a node's children, if there is one.
pub fn args(node: &Node) -> Result<Option<Vec<Arg>>> {
    let list = |args: Node| args.all().map(|one| arg(&one)).collect();
    node.child(Rule::args).map(list).transpose()
}

fn arg(node: &Node) -> Result<Arg> {
    let (mut parts, mut colons) = ([None, None, None], 0);
    for part in node.all() {
        match part.rule() {
            Rule::colon => colons += 1,
            Rule::expr => parts[colons] = Some(read(&part)?),
            _ => {}
        }
    }
    let kind = match parts {
        [first, ..] if node.child(Rule::star).is_some() => ArgKind::Star(first),
        _ if colons > 0 => ArgKind::Triplet(parts),
        [Some(value), ..] => ArgKind::Value(value),
        _ => return fail(node.span(), "expected an expression"),
    };
    Ok(Arg { keyword: node.child(Rule::keyword).map(|word| word.name()), kind, span: node.span() })
}
