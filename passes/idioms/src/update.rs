//! The statements that combine a place's old value with a new one.

use lxopt_ir::{
    Access, Assign, BinaryOp, Block, Expr, Function, MathFn, Scalar, Span, Stmt, StmtKind, UnaryOp,
};

/// A statement that reads the place that it writes, and nothing else of that variable.
#[derive(Clone)]
pub(crate) struct Update {
    pub place: Access,
    pub form: Form,
    pub span: Span,
}

/// What an update does to its place `x`. Terms and factors of an `index` are wrapping `i64`, which may be reordered.
#[derive(Clone)]
pub(crate) enum Form {
    /// `x = x op term`, where `op` is associative and commutative.
    Fold(BinaryOp, Expr),
    /// `x = factor*x + term`.
    Linear {
        factor: Expr,
        term: Expr,
    },
    Extreme(Extreme),
}

/// `if value beats x { x = value; companions }`.
#[derive(Clone)]
pub(crate) struct Extreme {
    pub beats: BinaryOp,
    pub value: Expr,
    /// What else is recorded of the winner, such as its position.
    pub companions: Vec<Assign>,
    pub doubt: Option<Doubt>,
}

/// Where the statement as written differs from the test above.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Doubt {
    /// It takes the value unless `x` beats that, and so it takes a NaN and then forgets it.
    TakesNan,
    /// `fmin` or `fmax`, which replace a NaN and may choose either zero.
    Library,
}

/// The updates in `block`, at any depth.
pub(crate) fn all(block: &[Stmt], function: &Function) -> Vec<Update> {
    let of = |stmt: &Stmt| match Update::of(stmt, function) {
        Some(update) => vec![update],
        None => stmt.kind.blocks().into_iter().flat_map(|inner| all(inner, function)).collect(),
    };
    block.iter().flat_map(of).collect()
}

/// `block` with each update replaced by what `change` makes of it, if anything.
pub(crate) fn replaced(
    block: &[Stmt],
    function: &mut Function,
    change: &mut impl FnMut(Update, &mut Function) -> Option<Block>,
) -> Block {
    let mut result = Vec::new();
    for mut stmt in block.iter().cloned() {
        match Update::of(&stmt, function) {
            Some(update) => result.extend(change(update, function).unwrap_or(vec![stmt])),
            None => {
                stmt.kind
                    .blocks_mut()
                    .into_iter()
                    .for_each(|inner| *inner = replaced(inner, function, change));
                result.push(stmt);
            }
        }
    }
    result
}

/// The type in which the values of a fold are combined.
pub(crate) fn wrapping(scalar: Scalar) -> Scalar {
    if scalar == Scalar::Index { Scalar::I64 } else { scalar }
}

/// `value` as a `scalar`.
pub(crate) fn converted(value: Expr, scalar: Scalar, function: &Function) -> Expr {
    match value {
        _ if function.type_of(&value).scalar == scalar => value,
        Expr::Int(constant, _) if scalar.is_integer() => Expr::Int(scalar.wrap(constant), scalar),
        _ => value.cast(scalar),
    }
}

/// The value with which a fold starts.
pub(crate) fn identity(op: BinaryOp, scalar: Scalar) -> Expr {
    Expr::identity(op, scalar).expect("the operator of a fold has an identity")
}

impl Update {
    pub fn of(stmt: &Stmt, function: &Function) -> Option<Self> {
        let (place, form) = match &stmt.kind {
            StmtKind::Assign(assign) => (assign.target.clone(), assignment(assign, function)?),
            StmtKind::If(branch) if branch.otherwise.is_empty() => {
                let assigns = branch.then.iter().map(|own| match &own.kind {
                    StmtKind::Assign(assign) => Some(assign.clone()),
                    _ => None,
                });
                let mut companions: Vec<_> = assigns.collect::<Option<_>>()?;
                let beats = |own: &Assign| {
                    comparison(&branch.test, &own.value, &function.read(&own.target))
                };
                let position = companions.iter().position(|own| beats(own).is_some())?;
                let winner = companions.remove(position);
                let beats = beats(&winner)?;
                (
                    winner.target,
                    Form::Extreme(Extreme { beats, value: winner.value, companions, doubt: None }),
                )
            }
            _ => return None,
        };
        let ty = function.type_of_place(&place);
        let form = match form {
            Form::Extreme(own) if ty.scalar.is_integer() && own.companions.is_empty() => {
                Form::Fold(own.op(), converted(own.value, wrapping(ty.scalar), function))
            }
            form => form,
        };
        let update = Self { place, form, span: stmt.span };
        let reads_itself =
            update.operands().iter().any(|operand| operand.mentions(update.place.var));
        (!ty.is_vector() && !reads_itself).then_some(update)
    }

    /// What it reads, apart from its place.
    pub fn operands(&self) -> Vec<&Expr> {
        let own = match &self.form {
            Form::Fold(_, term) => vec![term],
            Form::Linear { factor, term } => vec![factor, term],
            Form::Extreme(own) => {
                let companions = own
                    .companions
                    .iter()
                    .flat_map(|own| own.target.subscripts.iter().chain([&own.value]));
                companions.chain([&own.value]).collect()
            }
        };
        own.into_iter().chain(&self.place.subscripts).collect()
    }

    /// Its place, and those of its companions.
    pub fn targets(&self) -> Vec<&Access> {
        let companions =
            if let Form::Extreme(own) = &self.form { own.companions.as_slice() } else { &[] };
        [&self.place].into_iter().chain(companions.iter().map(|own| &own.target)).collect()
    }

    /// The statement in its plain form.
    pub fn to_stmt(&self, function: &Function) -> Stmt {
        let scalar = function.type_of_place(&self.place).scalar;
        let assign =
            |value| Stmt::assign(self.place.clone(), converted(value, scalar, function), self.span);
        let old = || converted(function.read(&self.place), wrapping(scalar), function);
        match self.form.clone() {
            Form::Fold(op, term) => {
                assign(Expr::binary(op, old(), converted(term, wrapping(scalar), function)))
            }
            Form::Linear { factor, term } => assign(Expr::binary(
                BinaryOp::Add,
                Expr::binary(BinaryOp::Mul, factor, old()),
                term,
            )),
            Form::Extreme(own) => {
                let test = Expr::binary(own.beats, own.value.clone(), function.read(&self.place));
                let companions = own
                    .companions
                    .into_iter()
                    .map(|own| Stmt::new(StmtKind::Assign(own), self.span));
                Stmt::branch(
                    test,
                    [assign(own.value)].into_iter().chain(companions).collect(),
                    Vec::new(),
                    self.span,
                )
            }
        }
    }
}

impl Extreme {
    /// `Min` or `Max`.
    pub fn op(&self) -> BinaryOp {
        if matches!(self.beats, BinaryOp::Lt | BinaryOp::Le) {
            BinaryOp::Min
        } else {
            BinaryOp::Max
        }
    }

    /// Whether the first of equal values wins, and not the last.
    pub fn is_strict(&self) -> bool {
        matches!(self.beats, BinaryOp::Lt | BinaryOp::Gt)
    }
}

fn assignment(assign: &Assign, function: &Function) -> Option<Form> {
    use BinaryOp::{Add, BitAnd, BitOr, BitXor, Ge, Gt, Le, Lt, Max, Min, Mul};
    let old = function.read(&assign.target);
    let scalar = function.type_of(&old).scalar;
    let extreme = |beats, value: &Expr, doubt| {
        Some(Form::Extreme(Extreme { beats, value: value.clone(), companions: Vec::new(), doubt }))
    };
    let choice = |test: &Expr, yes: &Expr, no: &Expr| match (*yes == old, *no == old) {
        (false, true) => extreme(comparison(test, yes, &old)?, yes, None),
        (true, false) => {
            let keeps = comparison(test, no, &old)?;
            let opposite = [(Lt, Ge), (Le, Gt), (Gt, Le), (Ge, Lt)]
                .into_iter()
                .find(|pair| pair.0 == keeps)?
                .1;
            extreme(opposite, no, Some(Doubt::TakesNan))
        }
        _ => None,
    };
    let leaf = |value: &Expr| converted(value.clone(), wrapping(scalar), function);
    match &assign.value {
        Expr::Select(test, yes, no) if **no == old => choice(test, yes, no).or_else(|| {
            let update =
                Assign { value: (**yes).clone(), target: assign.target.clone(), ..*assign };
            let Form::Fold(op, term) = assignment(&update, function)? else { return None };
            let neutral = identity(op, wrapping(scalar));
            Some(Form::Fold(op, Expr::select((**test).clone(), term, neutral)))
        }),
        Expr::Select(test, yes, no) => choice(test, yes, no),
        Expr::Binary(op @ (Min | Max), a, b) => choice(
            &Expr::binary(if *op == Min { Lt } else { Gt }, (**b).clone(), (**a).clone()),
            b,
            a,
        ),
        Expr::Math(name @ (MathFn::Fmin | MathFn::Fmax), both) => {
            let value = &both[1 - both.iter().position(|own| *own == old)?];
            extreme(if *name == MathFn::Fmin { Lt } else { Gt }, value, Some(Doubt::Library))
        }
        Expr::Binary(op @ (BitAnd | BitOr | BitXor), ..) => {
            let mut operands = assign.value.unchain(*op);
            operands.remove(operands.iter().position(|own| **own == old)?);
            Some(Form::Fold(*op, Expr::chain(*op, operands.into_iter().map(leaf))?))
        }
        value => match linear(value, &old, scalar, &leaf)? {
            (None, term) => Some(Form::Fold(Add, term?)),
            (Some(factor), None) => Some(Form::Fold(Mul, factor)),
            (Some(factor), Some(term)) => Some(Form::Linear { factor, term }),
        },
    }
}

/// The operator with which `test` compares `value`, on the left, with `old`.
fn comparison(test: &Expr, value: &Expr, old: &Expr) -> Option<BinaryOp> {
    use BinaryOp::{Ge, Gt, Le, Lt};
    let Expr::Binary(op, left, right) = test else { return None };
    let mirrored =
        [(Lt, Gt), (Le, Ge), (Gt, Lt), (Ge, Le)].into_iter().find(|pair| pair.0 == *op)?.1;
    match (&**left, &**right) {
        pair if pair == (value, old) => Some(*op),
        pair => (pair == (old, value)).then_some(mirrored),
    }
}

/// `expr` as `factor*old + term`, with `None` for a factor of one and for a term of zero.
fn linear(
    expr: &Expr,
    old: &Expr,
    scalar: Scalar,
    leaf: &impl Fn(&Expr) -> Expr,
) -> Option<(Option<Expr>, Option<Expr>)> {
    use BinaryOp::{Add, Div, Mul, Sub};
    let one = || identity(Mul, wrapping(scalar));
    let negated = |value| Expr::unary(UnaryOp::Neg, value);
    let (op, left, right) = match expr {
        _ if expr == old => return Some((None, None)),
        Expr::Math(MathFn::Fma, parts) => {
            let product = Expr::binary(Mul, parts[0].clone(), parts[1].clone());
            return linear(&Expr::binary(Add, product, parts[2].clone()), old, scalar, leaf);
        }
        Expr::Unary(UnaryOp::Neg, inner) => {
            let (factor, term) = linear(inner, old, scalar, leaf)?;
            return Some((Some(negated(factor.unwrap_or_else(one))), term.map(negated)));
        }
        Expr::Binary(op, left, right) => (*op, left, right),
        _ => return None,
    };
    let is_left = left.any(&|node| node == old);
    let (inner, other) = if is_left { (left, leaf(right)) } else { (right, leaf(left)) };
    let (factor, term) = linear(inner, old, scalar, leaf)?;
    let with = |own: Expr| Expr::binary(op, own, other.clone());
    match op {
        Add => Some((factor, Some(term.map_or(other.clone(), with)))),
        Sub if is_left => Some((factor, Some(term.map_or(negated(other.clone()), with)))),
        Sub => {
            let term = term.map_or(other.clone(), |term| Expr::binary(Sub, other.clone(), term));
            Some((Some(negated(factor.unwrap_or_else(one))), Some(term)))
        }
        Mul => Some((Some(factor.map_or(other.clone(), with)), term.map(with))),
        Div if is_left && scalar.is_float() => {
            Some((Some(with(factor.unwrap_or_else(one))), term.map(with)))
        }
        _ => None,
    }
}
