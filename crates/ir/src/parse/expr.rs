//! Resolves the names in an expression and gives each literal the type of its context.

use super::syntax::{Rule, parts, too_deep};
use super::term::{Term, TermKind, Typing, is_whole, joint_typing};
use super::{MAX_EXPRESSION_DEPTH, Node, Parsed, Reader, error, span_of};
use crate::typing::check_arity;
use crate::{Access, BinaryOp, Diagnostic, Expr, MathFn, Scalar, Span, Type};

impl<'s> Reader<'s> {
    /// Reads an expression whose context asks for the type `context`.
    pub(super) fn expr(&self, node: &Node<'s>, context: Option<Type>) -> Parsed<Expr> {
        self.term(&Term::read(node)?, context)
    }

    /// Reads a subscript or a bound, where any integer is converted to `index`.
    pub(super) fn index(&self, node: &Node<'s>) -> Parsed<Expr> {
        let expr = self.expr(node, Some(Type::INDEX))?;
        if expr.depth() > MAX_EXPRESSION_DEPTH {
            return Err(error(node, too_deep()));
        }
        match self.function.type_of(&expr) {
            Type::INDEX => Ok(expr),
            Type { scalar, lanes: 1 } if scalar.is_integer() => Ok(expr.cast(Scalar::Index)),
            other => Err(error(node, format!("expected an integer, but this has type {other}"))),
        }
    }

    pub(super) fn indices(&self, nodes: &[Node<'s>]) -> Parsed<Vec<Expr>> {
        nodes.iter().map(|node| self.index(node)).collect()
    }

    pub(super) fn place(&self, node: &Node<'s>) -> Parsed<Access> {
        let nodes = parts(node.clone());
        let mut place = Access::new(self.lookup(&nodes[0])?, Vec::new());
        let name = nodes[0].as_str();
        match (self.function.is_array(place.var), nodes.get(1)) {
            (true, None) => {
                return Err(error(node, format!("'{name}' is an array and needs subscripts")));
            }
            (false, Some(_)) => return Err(error(node, format!("'{name}' is not an array"))),
            _ => {}
        }
        for part in nodes.get(1).cloned().map(parts).unwrap_or_default() {
            match part.as_rule() {
                Rule::lanes => place.lanes = lane_number(&parts(part)[0])?,
                Rule::mask => place.mask = Some(Box::new(self.expr(&parts(part)[0], None)?)),
                _ => place.subscripts.push(self.index(&part)?),
            }
        }
        Ok(place)
    }

    pub(super) fn checked(&self, expr: Expr, span: Span) -> Parsed<Expr> {
        self.function
            .check_node(&expr, self.externs)
            .map_err(|message| Diagnostic::error(span, message))?;
        Ok(expr)
    }

    fn term(&self, term: &Term<'s>, context: Option<Type>) -> Parsed<Expr> {
        let operands = term.operands.as_slice();
        let context = context.or(default_type(term.typing));
        let expr = match &term.kind {
            TermKind::Leaf(node) => match node.as_rule() {
                Rule::number => return number(node, context),
                Rule::boolean => Expr::bool(node.as_str() == "true"),
                _ => self.function.read(&self.place(node)?),
            },
            TermKind::Unary(op) => Expr::unary(*op, self.term(&operands[0], context)?),
            TermKind::Binary(op) => {
                let both = self.alike(operands, context.filter(|_| !op.is_comparison()))?;
                Expr::chain(*op, both).expect("an operator has operands")
            }
            TermKind::Select => {
                let test = self.term(&operands[0], None)?;
                let mut arms = self.alike(&operands[1..], context)?;
                Expr::select(test, arms.remove(0), arms.remove(0))
            }
            TermKind::Call(name) => self.call(name, term, context)?,
        };
        self.checked(expr, term.span)
    }

    /// Reads terms that share a type: those that have their own give it to the others.
    fn alike(&self, terms: &[Term<'s>], context: Option<Type>) -> Parsed<Vec<Expr>> {
        let own = terms
            .iter()
            .map(|term| (term.typing == Typing::Own).then(|| self.term(term, context)).transpose());
        let own = own.collect::<Parsed<Vec<_>>>()?;
        let shared = own.iter().flatten().next_back().map(|expr| self.function.type_of(expr));
        let shared = shared.or(context).or(default_type(joint_typing(terms)));
        own.into_iter()
            .zip(terms)
            .map(|(expr, term)| expr.map_or_else(|| self.term(term, shared), Ok))
            .collect()
    }

    fn call(&self, name: &str, term: &Term<'s>, context: Option<Type>) -> Parsed<Expr> {
        let arguments = term.operands.as_slice();
        let fail = |message: String| Diagnostic::error(term.span, message);
        let takes = |count: usize| check_arity(name, count, arguments.len()).map_err(fail);
        let operand = |position: usize| self.term(&arguments[position], None).map(Box::new);
        if let Some(symbol) = name.strip_prefix('@') {
            let callee = self.externs.iter().find(|callee| callee.name == symbol);
            let callee = callee.ok_or_else(|| fail(format!("unknown extern '{name}'")))?;
            takes(callee.params.len())?;
            let values = arguments
                .iter()
                .zip(&callee.params)
                .map(|(argument, &ty)| self.term(argument, Some(ty.into())));
            return Ok(Expr::Call(symbol.into(), callee.result, values.collect::<Parsed<_>>()?));
        }
        if let Some(ty) = Type::from_name(name) {
            return self.construct(ty, term);
        }
        if let Some(function) = MathFn::from_name(name) {
            return Ok(Expr::Math(function, self.alike(arguments, context)?));
        }
        match name {
            "min" | "max" => {
                takes(arguments.len().max(2))?;
                let op = if name == "min" { BinaryOp::Min } else { BinaryOp::Max };
                let mut values = self.alike(arguments, context)?.into_iter();
                let first = values.next().expect("there are two arguments or more");
                values.try_fold(first, |left, right| {
                    self.checked(Expr::binary(op, left, right), term.span)
                })
            }
            "shuffle" => {
                takes(arguments.len().max(4))?;
                Ok(Expr::Shuffle(
                    operand(0)?,
                    operand(1)?,
                    arguments[2..].iter().map(lane_of).collect::<Parsed<_>>()?,
                ))
            }
            "lane" => takes(2).and_then(|()| Ok(Expr::Lane(operand(0)?, lane_of(&arguments[1])?))),
            "threads" => takes(0).map(|()| Expr::Threads),
            "rank" => takes(0).map(|()| Expr::Rank),
            "ranks" => takes(0).map(|()| Expr::Ranks),
            "address" => match *takes(1).and_then(|()| operand(0))? {
                Expr::Load(access) => Ok(Expr::Address(access)),
                _ => Err(fail("'address' takes an array element".into())),
            },
            _ => Err(fail(format!("unknown function '{name}'"))),
        }
    }

    /// Reads a type applied to arguments: a cast, a splat or a vector of lanes.
    fn construct(&self, ty: Type, term: &Term<'s>) -> Parsed<Expr> {
        let context = ty.is_vector().then_some(ty.scalar.into());
        let mut values = term
            .operands
            .iter()
            .map(|operand| self.term(operand, context))
            .collect::<Parsed<Vec<_>>>()?;
        let built = match values.as_slice() {
            [only] if self.function.type_of(only).lanes == ty.lanes => {
                values.remove(0).cast(ty.scalar)
            }
            [_] => Expr::Splat(ty.lanes, Box::new(values.remove(0))),
            _ => {
                check_arity(&ty.to_string(), ty.lanes, values.len())
                    .map_err(|message| Diagnostic::error(term.span, message))?;
                Expr::Vector(values)
            }
        };
        self.function
            .expect(&built, ty, "this value")
            .map_err(|message| Diagnostic::error(term.span, message))?;
        Ok(built)
    }
}

fn default_type(typing: Typing) -> Option<Type> {
    match typing {
        Typing::Whole => Some(Type::INDEX),
        Typing::Fraction => Some(Scalar::F64.into()),
        Typing::Own => None,
    }
}

fn number(node: &Node, context: Option<Type>) -> Parsed<Expr> {
    let (digits, ty) = match node.as_str().split_once('_') {
        Some((digits, suffix)) => (digits, Scalar::from_name(suffix).map(Type::from)),
        None => (node.as_str(), context),
    };
    let ty = ty.ok_or_else(|| error(node, "unknown type after the number"))?;
    let scalar = ty.scalar;
    let plain = digits.trim_end_matches("()");
    let literal = match scalar {
        Scalar::F32 => {
            plain.parse::<f32>().ok().map(f64::from).map(|value| Expr::float(value, scalar))
        }
        Scalar::F64 => plain.parse().ok().map(|value| Expr::float(value, scalar)),
        _ if scalar == Scalar::Bool || !is_whole(digits) => None,
        _ => {
            let fits = |value: &i128| scalar.widen(scalar.wrap(*value as i64)) == *value;
            digits.parse().ok().filter(fits).map(|value| Expr::Int(value as i64, scalar))
        }
    };
    let overflows = |literal: &Expr| {
        matches!(literal, Expr::Float(bits, _) if f64::from_bits(*bits).is_infinite())
            && plain == digits
    };
    let literal = literal.filter(|literal| !overflows(literal));
    literal
        .map(|literal| literal.splat(ty.lanes))
        .ok_or_else(|| error(node, format!("{digits} is not a value of type {scalar}")))
}

fn lane_number(node: &Node) -> Parsed<usize> {
    node.as_str().parse().map_err(|_| not_a_lane(span_of(node)))
}

fn lane_of(term: &Term) -> Parsed<usize> {
    match &term.kind {
        TermKind::Leaf(node) => lane_number(node),
        _ => Err(not_a_lane(term.span)),
    }
}

fn not_a_lane(span: Span) -> Diagnostic {
    Diagnostic::error(span, "expected a whole number of lanes")
}
