//! Expressions with precedence applied, but with names unresolved and literals still untyped.

use std::iter::Peekable;
use std::vec::IntoIter;

use super::syntax::{Rule, parts, too_deep};
use super::{MAX_EXPRESSION_DEPTH, Node, Parsed, span_of};
use crate::{BinaryOp, Diagnostic, MathFn, Span, UnaryOp};

pub(super) struct Term<'s> {
    pub kind: TermKind<'s>,
    pub operands: Vec<Term<'s>>,
    pub span: Span,
    /// Where its type comes from.
    pub typing: Typing,
    depth: usize,
}

pub(super) enum TermKind<'s> {
    /// A number, a boolean or a place.
    Leaf(Node<'s>),
    Unary(UnaryOp),
    Binary(BinaryOp),
    Select,
    Call(&'s str),
}

/// Ordered so that the greatest of an operator's operands says where the operator's type comes from.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Typing {
    /// From its context, and `index` without one.
    Whole,
    /// From its context, and `f64` without one.
    Fraction,
    /// From itself.
    Own,
}

impl<'s> Term<'s> {
    pub fn read(expr: &Node<'s>) -> Parsed<Self> {
        let mut nodes = parts(expr.clone()).into_iter().peekable();
        let first = Self::climb(&mut nodes, 0)?;
        let Some(then) = nodes.next() else { return Ok(first) };
        let otherwise = nodes.next().expect("the grammar gives '?' two arms");
        Self::new(
            TermKind::Select,
            vec![first, Self::read(&then)?, Self::read(&otherwise)?],
            span_of(expr),
        )
    }

    /// Reads an operand and the operators after it that bind at least as tightly as `least_precedence`.
    fn climb(nodes: &mut Peekable<IntoIter<Node<'s>>>, least_precedence: u8) -> Parsed<Self> {
        let mut left = Self::operand(nodes.next().expect("the grammar puts an operand here"))?;
        let operator = |node: &Node| {
            BinaryOp::from_symbol(node.as_str()).filter(|_| node.as_rule() == Rule::infix)
        };
        while let Some(op) =
            nodes.peek().and_then(operator).filter(|op| op.precedence() >= least_precedence)
        {
            nodes.next();
            let right = Self::climb(nodes, op.precedence() + 1)?;
            let span = Span { start: left.span.start, end: right.span.end };
            left = Self::new(TermKind::Binary(op), vec![left, right], span)?;
        }
        Ok(left)
    }

    fn operand(node: Node<'s>) -> Parsed<Self> {
        let mut nodes = parts(node);
        let primary = nodes.pop().expect("the grammar requires a primary");
        let span = span_of(&primary);
        let mut term = match primary.as_rule() {
            Rule::expr => Self::read(&primary)?,
            Rule::call => {
                let call = parts(primary);
                Self::new(
                    TermKind::Call(call[0].as_str()),
                    call[1..].iter().map(Self::read).collect::<Parsed<_>>()?,
                    span,
                )?
            }
            _ => Self::new(TermKind::Leaf(primary), Vec::new(), span)?,
        };
        for prefix in nodes.iter().rev() {
            let op = match prefix.as_str() {
                "-" => UnaryOp::Neg,
                "!" => UnaryOp::Not,
                _ => UnaryOp::Complement,
            };
            term = Self::new(
                TermKind::Unary(op),
                vec![term],
                Span { start: span_of(prefix).start, ..span },
            )?;
        }
        Ok(term)
    }

    fn new(kind: TermKind<'s>, operands: Vec<Self>, span: Span) -> Parsed<Self> {
        let depth = match kind {
            TermKind::Call("min" | "max") => operands.len(),
            _ => 1,
        } + operands.iter().map(|operand| operand.depth).max().unwrap_or(0);
        if depth > MAX_EXPRESSION_DEPTH {
            return Err(Diagnostic::error(Span { end: span.start, ..span }, too_deep()));
        }
        let typing = match &kind {
            TermKind::Leaf(node)
                if node.as_rule() != Rule::number || node.as_str().contains('_') =>
            {
                Typing::Own
            }
            TermKind::Leaf(node) if is_whole(node.as_str()) => Typing::Whole,
            TermKind::Leaf(_) => Typing::Fraction,
            TermKind::Binary(op) if op.is_comparison() => Typing::Own,
            TermKind::Unary(_) | TermKind::Binary(_) | TermKind::Call("min" | "max" | "abs") => {
                joint_typing(&operands)
            }
            TermKind::Select => joint_typing(&operands[1..]),
            TermKind::Call(name) if MathFn::from_name(name).is_some() => {
                joint_typing(&operands).max(Typing::Fraction)
            }
            TermKind::Call(_) => Typing::Own,
        };
        Ok(Self { kind, operands, span, typing, depth })
    }
}

pub(super) fn joint_typing(terms: &[Term]) -> Typing {
    terms.iter().map(|term| term.typing).max().unwrap_or(Typing::Own)
}

pub(super) fn is_whole(digits: &str) -> bool {
    digits.bytes().all(|byte| byte.is_ascii_digit() || byte == b'-') && digits.rfind('-') <= Some(0)
}
