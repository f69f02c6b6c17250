//! Nests the statements of a unit into constructs.

use lxopt_ir::{BinaryOp, Span};

use super::expr;
use super::node::{Node, Rule};
use crate::ast::{
    Arg, ArgKind, Contents, Control, Counter, Do, Expr, ExprKind, Indices, Stmt, StmtKind,
};
use crate::lines::Statement;
use crate::{MAX_NESTING, MAX_OPERATORS, Result, fail};

pub(super) fn read(statements: &[&Statement], contents: &mut Contents) -> Result<()> {
    let mut reader =
        Reader { rest: statements.iter(), contents, last_label: None, depth: 0, independent: None };
    let (body, end) = reader.block(None)?;
    if let Some(end) = end {
        return fail(end.span(), "this statement belongs to no open construct");
    }
    contents.body = body;
    Ok(())
}

/// A statement for a jump to land on, in place of a labelled `END`.
pub(super) fn landing(label: Option<u32>, span: Span) -> Option<Stmt> {
    label.map(|_| Stmt { label, span, kind: StmtKind::Continue })
}

struct Reader<'a, 'c> {
    rest: std::slice::Iter<'a, &'a Statement>,
    contents: &'c mut Contents,
    /// The label of the statement just read, which may end several loops.
    last_label: Option<u32>,
    depth: usize,
    /// The `INDEPENDENT` directive that awaits its loop.
    independent: Option<Node<'a>>,
}

impl<'a> Reader<'a, '_> {
    /// Reads through the statement labelled `last`, or else up to one that ends a block, which it returns too.
    fn block(&mut self, last: Option<u32>) -> Result<(Vec<Stmt>, Option<Node<'a>>)> {
        use Rule::*;
        let mut block = Vec::new();
        while let Some(&next) = self.rest.next() {
            let node = Node::parse(next)?;
            let (label, span) = (next.label, next.span());
            self.last_label = label;
            if let Some(pending) = &self.independent
                && !matches!(node.rule(), do_loop | forall_block | forall_line)
            {
                return fail(pending.span(), "'independent' belongs before 'do' or 'forall'");
            }
            match node.rule() {
                end_do | end_if | end_forall | end_where | end_select | else_if | else_only
                | else_where | case => {
                    block.extend(landing(label, span).filter(|_| node.rule() == end_do));
                    return Ok((block, Some(node)));
                }
                independent => self.independent = Some(node),
                _ if self.contents.declare(&node)? => {}
                rule => {
                    block.push(Stmt { label, span, kind: self.statement(&node)? });
                    if matches!(rule, if_then | select) {
                        block.extend(landing(self.last_label, span));
                    }
                }
            }
            if last.is_some() && self.last_label == last {
                break;
            }
        }
        Ok((block, None))
    }

    /// The block that `opener` starts, and the statement after it, which is one of `ends`.
    fn body(&mut self, opener: &Node, ends: &[Rule]) -> Result<(Vec<Stmt>, Node<'a>)> {
        match self.block(None)? {
            (block, Some(end)) if ends.contains(&end.rule()) => Ok((block, end)),
            _ => fail(opener.span(), "this construct has no matching 'end'"),
        }
    }

    fn deeper<T>(&mut self, node: &Node, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth == MAX_NESTING {
            return fail(node.span(), format!("constructs nest more than {MAX_NESTING} deep"));
        }
        self.depth += 1;
        let result = read(self);
        self.depth -= 1;
        result
    }

    fn statement(&mut self, node: &Node<'a>) -> Result<StmtKind> {
        let promise = self.independent.take();
        let test = || expr::read(&node.the(Rule::expr));
        self.deeper(node, |reader| {
            Ok(match node.rule() {
                Rule::assignment => {
                    StmtKind::Assign(expr::operand(&node.the(Rule::reference))?, test()?)
                }
                Rule::if_line => StmtKind::If(test()?, reader.action(node)?, Vec::new()),
                Rule::where_line => StmtKind::Where(test()?, reader.action(node)?, Vec::new()),
                Rule::forall_line => StmtKind::Forall(indices(node)?, reader.action(node)?),
                Rule::forall_block => {
                    StmtKind::Forall(indices(node)?, reader.body(node, &[Rule::end_forall])?.0)
                }
                Rule::if_then | Rule::else_if => {
                    let ends = [Rule::else_if, Rule::else_only, Rule::end_if];
                    let (then, otherwise) = reader.arms(node, &ends)?;
                    StmtKind::If(test()?, then, otherwise)
                }
                Rule::where_block | Rule::else_where => {
                    let (then, otherwise) =
                        reader.arms(node, &[Rule::else_where, Rule::end_where])?;
                    StmtKind::Where(test()?, then, otherwise)
                }
                Rule::select => reader.select(node)?,
                Rule::do_loop => StmtKind::Do(reader.do_loop(node, promise)?),
                Rule::call => StmtKind::Call(node.name(), expr::args(node)?.unwrap_or_default()),
                Rule::go_to => StmtKind::GoTo(node.number()?.unwrap_or_default()),
                Rule::exit => StmtKind::Exit(node.names().pop()),
                Rule::cycle => StmtKind::Cycle(node.names().pop()),
                Rule::return_from => StmtKind::Return,
                Rule::redistribute => {
                    StmtKind::Redistribute(reader.contents.mapping(&node.the(Rule::mapping))?)
                }
                _ => StmtKind::Continue,
            })
        })
    }

    fn alone(&mut self, node: &Node<'a>) -> Result<Vec<Stmt>> {
        Ok(vec![Stmt { label: None, span: node.span(), kind: self.statement(node)? }])
    }

    /// The statement that ends a one-line `IF`, `WHERE` or `FORALL`.
    fn action(&mut self, node: &Node<'a>) -> Result<Vec<Stmt>> {
        self.alone(&node.all().last().expect("the grammar demands an action"))
    }

    /// The two arms of `IF` or `WHERE`. The last of `ends` closes the construct.
    fn arms(&mut self, node: &Node, ends: &[Rule]) -> Result<(Vec<Stmt>, Vec<Stmt>)> {
        let ((then, next), closer) = (self.body(node, ends)?, &ends[ends.len() - 1..]);
        let otherwise = match next.child(Rule::expr) {
            _ if closer.contains(&next.rule()) => Vec::new(),
            Some(_) => self.alone(&next)?,
            None => self.body(node, closer)?.0,
        };
        Ok((then, otherwise))
    }

    /// `SELECT CASE` as a chain of tests.
    fn select(&mut self, node: &Node) -> Result<StmtKind> {
        let (selector, ends) = (expr::read(&node.the(Rule::expr))?, [Rule::case, Rule::end_select]);
        let (mut cases, mut chain, mut case) = (Vec::new(), Vec::new(), self.body(node, &ends)?.1);
        while case.rule() == Rule::case {
            let (body, next) = self.body(node, &ends)?;
            match expr::args(&case)? {
                Some(values) => cases.push((is_among(values, case.span())?, body)),
                None => chain = body,
            }
            case = next;
        }
        if self.depth + cases.len() > MAX_NESTING {
            return fail(
                node.span(),
                format!("cases and constructs nest more than {MAX_NESTING} deep"),
            );
        }
        for (test, body) in cases.into_iter().rev() {
            chain =
                vec![Stmt { label: None, span: test.span, kind: StmtKind::If(test, body, chain) }];
        }
        Ok(StmtKind::Select(selector, chain))
    }

    fn do_loop(&mut self, node: &Node, promise: Option<Node<'a>>) -> Result<Do> {
        let control = match node.child(Rule::counter) {
            Some(counter) => {
                let mut parts = expr::all(&counter)?.into_iter();
                let triplet = std::array::from_fn(|_| parts.next());
                Control::Counted(
                    self::counter(Some(counter.name()), triplet, counter.span())?.into(),
                )
            }
            None if node.child(Rule::args).is_some() => Control::Concurrent(indices(node)?),
            None => Control::While(expr::optional(node)?),
        };
        let last = node.number()?;
        let (body, end) = self.block(last)?;
        let is_closed = end.map_or(last.is_some(), |end| end.rule() == Rule::end_do);
        if !is_closed || (last.is_some() && self.last_label != last) {
            return fail(node.span(), "this loop has no matching end");
        }
        let new = promise.iter().flat_map(|promise| promise.children(Rule::locality_new));
        Ok(Do {
            name: node.child(Rule::construct_name).map(|name| name.name()),
            control,
            private: node
                .children(Rule::locality)
                .chain(new)
                .flat_map(|list| list.names())
                .collect(),
            is_independent: promise.is_some_and(|promise| promise.child(Rule::reduction).is_none()),
            body,
        })
    }
}

fn counter(name: Option<String>, triplet: [Option<Expr>; 3], span: Span) -> Result<Counter> {
    match (name, triplet) {
        (Some(name), [Some(first), Some(last), step]) => Ok(Counter { name, first, last, step }),
        _ => fail(span, "expected 'index = first:last'"),
    }
}

fn indices(node: &Node) -> Result<Indices> {
    let mut indices = Indices { counters: Vec::new(), mask: None };
    for Arg { keyword, kind, span } in expr::args(node)?.unwrap_or_default() {
        match kind {
            ArgKind::Triplet(triplet) if indices.counters.len() < crate::MAX_RANK => {
                indices.counters.push(counter(keyword, triplet, span)?);
            }
            ArgKind::Value(mask) if keyword.is_none() && indices.mask.is_none() => {
                indices.mask = Some(mask);
            }
            _ => return fail(span, "expected up to 15 of 'index = first:last', and one mask"),
        }
    }
    if indices.counters.is_empty() {
        return fail(node.span(), "expected 'index = first:last'");
    }
    Ok(indices)
}

/// The test of one `CASE`.
fn is_among(values: Vec<Arg>, span: Span) -> Result<Expr> {
    let selector = Expr { kind: ExprKind::Name(crate::ast::SELECTOR.into()), span };
    let join = |op, a: Expr, b: Expr| Expr { kind: ExprKind::Binary(op, a.into(), b.into()), span };
    let compare = |op, value| join(op, selector.clone(), value);
    let test = |value: Arg| match value.kind {
        ArgKind::Value(value) => Some(compare(BinaryOp::Eq, value)),
        ArgKind::Triplet([least, most, None]) => {
            let sides = [(BinaryOp::Ge, least), (BinaryOp::Le, most)].into_iter();
            let tests = sides.filter_map(|(op, bound)| Some(compare(op, bound?)));
            tests.reduce(|a, b| join(BinaryOp::And, a, b))
        }
        _ => None,
    };
    let is_short = values.len() <= MAX_OPERATORS / 2;
    let tests: Option<Vec<_>> = values.into_iter().take_while(|_| is_short).map(test).collect();
    let test = tests.and_then(|tests| tests.into_iter().reduce(|a, b| join(BinaryOp::Or, a, b)));
    test.map_or_else(|| fail(span, "expected 1 to 500 values or ranges"), Ok)
}
