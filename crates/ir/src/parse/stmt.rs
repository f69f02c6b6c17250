//! Reads statements, attributes and directives.

use super::syntax::{Rule, parts};
use super::{Node, Parsed, Reader, error, span_of};
use crate::{
    Align, Assign, AttrValue, Attrs, BinaryOp, Block, Decl, Diagnostic, Directive, Distribute,
    Entry, Expr, Format, Loop, Message, MessageOp, Role, Span, Stmt, StmtKind, Type, UnaryOp,
    While,
};

impl<'s> Reader<'s> {
    /// Reads a block's statements into the scope that is open.
    pub(super) fn statements(&mut self, block: Node<'s>) -> Parsed<Block> {
        parts(block).into_iter().map(|node| self.stmt(node)).collect()
    }

    /// Reads the attributes among `nodes`.
    pub(super) fn attrs(&self, nodes: &[Node<'s>]) -> Parsed<Attrs> {
        let mut attrs = Attrs::default();
        for node in nodes.iter().filter(|node| node.as_rule() == Rule::attr) {
            let nodes = parts(node.clone());
            let name = nodes[0].as_str();
            if attrs.has(name) {
                return Err(error(node, format!("'#[{name}]' is given twice")));
            }
            attrs.set(
                name,
                nodes.get(1).map_or(Ok(AttrValue::Flag), |value| self.attr_value(value))?,
            );
        }
        Ok(attrs)
    }

    fn attr_value(&self, value: &Node<'s>) -> Parsed<AttrValue> {
        let entry = |node| {
            let nodes = parts(node);
            Ok(Entry {
                attrs: self.attrs(&nodes)?,
                expr: self.expr(&nodes[nodes.len() - 1], None)?,
            })
        };
        Ok(match value.as_rule() {
            Rule::text => AttrValue::Text(value.as_str().trim_matches('"').into()),
            Rule::tuple => AttrValue::Tuple(
                parts(value.clone()).into_iter().map(entry).collect::<Parsed<_>>()?,
            ),
            _ => AttrValue::Expr(self.expr(value, None)?),
        })
    }

    fn block(&mut self, block: &Node<'s>) -> Parsed<Block> {
        self.in_new_scope(|reader| reader.statements(block.clone()))
    }

    fn stmt(&mut self, node: Node<'s>) -> Parsed<Stmt> {
        let mut nodes = parts(node);
        let body = nodes.pop().expect("the grammar requires a statement");
        let label = nodes
            .iter()
            .find(|node| node.as_rule() == Rule::label)
            .map(|label| parts(label.clone())[0].as_str().into());
        let (attrs, span) = (self.attrs(&nodes)?, header_span(&body));
        let kind = self.kind(body)?;
        self.function.check_stmt(&kind).map_err(|message| Diagnostic::error(span, message))?;
        Ok(Stmt { kind, label, attrs, span })
    }

    fn kind(&mut self, node: Node<'s>) -> Parsed<StmtKind> {
        let nodes = parts(node.clone());
        Ok(match node.as_rule() {
            Rule::for_loop => StmtKind::For(self.for_loop(&nodes)?),
            Rule::branch => self.branch(&nodes)?,
            Rule::while_loop => {
                StmtKind::While(While { test: self.test(&nodes[0])?, body: self.block(&nodes[1])? })
            }
            Rule::decl => StmtKind::Decl(self.decl(&nodes)?),
            Rule::block => StmtKind::Block(self.block(&node)?),
            Rule::prefetch => StmtKind::Prefetch(self.index(&nodes[0])?),
            Rule::assume => StmtKind::Assume(self.test(&nodes[0])?),
            Rule::assign => StmtKind::Assign(self.assign(&nodes)?),
            Rule::post => StmtKind::Post(self.place(&nodes[0])?, self.index(&nodes[1])?),
            Rule::wait => StmtKind::Wait(self.place(&nodes[0])?, self.index(&nodes[1])?),
            Rule::message => StmtKind::Message(self.message(&nodes)?),
            rule => StmtKind::Directive(self.directive(rule, &nodes)?),
        })
    }

    fn message(&self, nodes: &[Node<'s>]) -> Parsed<Message> {
        let op = MessageOp::from_name(nodes[0].as_str()).expect("the grammar lists the names");
        let buffer = nodes.get(1).map(|place| self.place(place).map(Expr::Address));
        let rest = nodes.iter().skip(2).map(|node| self.index(node));
        Ok(Message { op, operands: buffer.into_iter().chain(rest).collect::<Parsed<_>>()? })
    }

    fn test(&self, node: &Node<'s>) -> Parsed<Expr> {
        let test = self.expr(node, None)?;
        self.function
            .expect(&test, Type::BOOL, "the test")
            .map_err(|message| error(node, message))?;
        Ok(test)
    }

    fn for_loop(&mut self, nodes: &[Node<'s>]) -> Parsed<Loop> {
        let range = self.range(&nodes[1..4])?;
        let step = if nodes.len() > 5 { self.index(&nodes[4])? } else { 1.into() };
        // The sign of a constant step gives the loop's direction, however that constant is spelled.
        let step = constant_value(&step).map_or(step, Expr::index);
        self.in_new_scope(|reader| {
            let var = reader.declare(&nodes[0], Role::Iterator, Type::INDEX, None)?;
            Ok(Loop { var, range, step, body: reader.statements(nodes[nodes.len() - 1].clone())? })
        })
    }

    /// Reads the tests and blocks of an `if` and its `else if`s, then the block of any `else`.
    fn branch(&mut self, nodes: &[Node<'s>]) -> Parsed<StmtKind> {
        let mut arms = Vec::new();
        for arm in nodes.chunks_exact(2) {
            arms.push((self.test(&arm[0])?, self.block(&arm[1])?, span_of(&arm[0])));
        }
        let last =
            if nodes.len() % 2 == 1 { self.block(&nodes[nodes.len() - 1])? } else { Vec::new() };
        let mut chain = arms.into_iter().rfold(last, |otherwise, (test, then, span)| {
            vec![Stmt::branch(test, then, otherwise, span)]
        });
        Ok(chain.remove(0).kind)
    }

    fn decl(&mut self, nodes: &[Node<'s>]) -> Parsed<Decl> {
        let typed = parts(nodes[0].clone());
        let shape = typed.get(2).map(|shape| self.shape(shape)).transpose()?;
        let init = nodes
            .get(1)
            .map(|init| self.expr(init, Type::from_name(typed[1].as_str())))
            .transpose()?;
        Ok(Decl { var: self.declare_typed(&typed, Role::Local)?, shape, init })
    }

    fn assign(&self, nodes: &[Node<'s>]) -> Parsed<Assign> {
        let target = self.place(&nodes[0])?;
        let mut value = self.expr(&nodes[2], Some(self.function.type_of_place(&target)))?;
        let op = BinaryOp::from_symbol(nodes[1].as_str().trim_end_matches('='));
        if let Some(op) = op {
            value = self.checked(
                Expr::binary(op, self.function.read(&target), value),
                span_of(&nodes[1]),
            )?;
        }
        Ok(Assign { target, value, compound: op.is_some() })
    }

    fn directive(&mut self, rule: Rule, nodes: &[Node<'s>]) -> Parsed<Directive> {
        Ok(match rule {
            Rule::template => {
                let shape = self.shape(&nodes[1])?;
                Directive::Template(
                    self.declare(&nodes[0], Role::Template, Type::INDEX, Some(shape.dims.len()))?,
                    shape,
                )
            }
            Rule::processors => {
                Directive::Processors(nodes[0].as_str().into(), self.indices(&nodes[1..])?)
            }
            Rule::align => Directive::Align(self.align(nodes)?),
            _ => Directive::Distribute(Distribute {
                target: self.lookup(&nodes[0])?,
                formats: nodes[1..].iter().map(format).collect::<Parsed<_>>()?,
            }),
        })
    }

    fn align(&mut self, nodes: &[Node<'s>]) -> Parsed<Align> {
        let (array, target) = (self.lookup(&nodes[0])?, self.lookup(&nodes[2])?);
        let unless_star = |list: &Node<'s>| {
            parts(list.clone())
                .into_iter()
                .map(|node| Some(node).filter(|node| node.as_rule() != Rule::star))
        };
        self.in_new_scope(|reader| {
            let dummies = unless_star(&nodes[1])
                .map(|name| {
                    name.map(|name| reader.declare(&name, Role::Iterator, Type::INDEX, None))
                        .transpose()
                })
                .collect::<Parsed<_>>()?;
            let cell = unless_star(&nodes[3])
                .map(|cell| cell.map(|cell| reader.index(&cell)).transpose())
                .collect::<Parsed<_>>()?;
            Ok(Align { array, dummies, target, cell })
        })
    }
}

fn format(node: &Node) -> Parsed<Format> {
    let nodes = parts(node.clone());
    Ok(match (nodes[0].as_rule(), nodes.get(1)) {
        (Rule::star, _) => Format::Local,
        (Rule::kw_block, _) => Format::Block,
        (_, None) => Format::Cyclic(1),
        (_, Some(size)) => Format::Cyclic(
            size.as_str().parse().map_err(|_| error(size, "expected a whole number"))?,
        ),
    })
}

/// A compound statement is located at its header, without its blocks.
fn header_span(node: &Node) -> Span {
    let span = span_of(node);
    let body = node.clone().into_inner().find(|part| part.as_rule() == Rule::block);
    let length = body.map_or(span.end, |body| body.as_span().start()) - span.start;
    Span { start: span.start, end: span.start + node.as_str()[..length].trim_end().len() }
}

fn constant_value(expr: &Expr) -> Option<i64> {
    match expr {
        Expr::Unary(UnaryOp::Neg, operand) => constant_value(operand)?.checked_neg(),
        Expr::Binary(BinaryOp::Add, a, b) => constant_value(a)?.checked_add(constant_value(b)?),
        Expr::Binary(BinaryOp::Sub, a, b) => constant_value(a)?.checked_sub(constant_value(b)?),
        Expr::Binary(BinaryOp::Mul, a, b) => constant_value(a)?.checked_mul(constant_value(b)?),
        _ => expr.as_int(),
    }
}
