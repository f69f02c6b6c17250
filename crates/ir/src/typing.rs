//! The typing rules, one node at a time. The parser and the verifier share them.

use crate::{
    Access, BinaryOp, Expr, Extern, Function, MathFn, Role, Scalar, StmtKind, Type, UnaryOp,
};

/// A broken rule, as the text of a diagnostic.
pub(crate) type Checked = Result<(), String>;

impl Function {
    /// The type of a well-formed expression.
    pub fn type_of(&self, expr: &Expr) -> Type {
        match expr {
            Expr::Int(_, scalar) | Expr::Float(_, scalar) | Expr::Call(_, scalar, _) => {
                (*scalar).into()
            }
            Expr::Var(var) => self.vars[*var].ty,
            Expr::Load(access) => self.type_of_place(access),
            Expr::Binary(op, _, right) if op.is_comparison() => {
                Scalar::Bool.times(self.type_of(right).lanes)
            }
            Expr::Unary(_, operand) | Expr::Binary(_, _, operand) | Expr::Select(_, operand, _) => {
                self.type_of(operand)
            }
            Expr::Cast(scalar, operand) => scalar.times(self.type_of(operand).lanes),
            Expr::Math(_, arguments) => self.type_of(&arguments[0]),
            Expr::Splat(lanes, operand) => self.type_of(operand).scalar.times(*lanes),
            Expr::Vector(lanes) => self.type_of(&lanes[0]).scalar.times(lanes.len()),
            Expr::Shuffle(first, _, picks) => self.type_of(first).scalar.times(picks.len()),
            Expr::Lane(vector, _) => self.type_of(vector).scalar.into(),
            Expr::Address(_) | Expr::Threads | Expr::Rank | Expr::Ranks => Type::INDEX,
        }
    }

    /// The type of what `place` holds.
    pub fn type_of_place(&self, place: &Access) -> Type {
        let ty = self.vars[place.var].ty;
        if self.is_array(place.var) { ty.scalar.times(place.lanes) } else { ty }
    }

    /// Checks the root of `expr`, whose operands are well formed.
    pub(crate) fn check_node(&self, expr: &Expr, externs: &[Extern]) -> Checked {
        match expr {
            Expr::Int(value, scalar) => {
                require(!scalar.is_float() && scalar.wrap(*value) == *value, || {
                    format!("{value} is not a {scalar}")
                })
            }
            Expr::Float(_, scalar) => {
                require(scalar.is_float(), || format!("a fraction cannot be of type {scalar}"))
            }
            Expr::Var(var) => require(!self.is_array(*var), || {
                format!("'{}' is an array and needs subscripts", self.name_of(*var))
            }),
            Expr::Load(access) | Expr::Address(access) => {
                require(self.is_array(access.var), || {
                    format!("'{}' is not an array", self.name_of(access.var))
                })?;
                self.check_place(access)
            }
            Expr::Unary(op, operand) => check_unary(*op, self.type_of(operand)),
            Expr::Binary(op, left, right) => self.check_binary(*op, left, right),
            Expr::Select(test, a, b) => {
                let ty = self.common_type([&**a, b], "the arms of '?'")?;
                let lanes = if self.type_of(test).is_vector() { ty.lanes } else { 1 };
                self.expect(test, Scalar::Bool.times(lanes), "the test")
            }
            Expr::Math(function, arguments) => self.check_math(*function, arguments),
            Expr::Call(name, result, arguments) => {
                self.check_call(name, *result, arguments, externs)
            }
            Expr::Splat(lanes, operand) => check_lanes(*lanes, self.type_of(operand)),
            Expr::Vector(lanes) => {
                check_lanes(lanes.len(), self.common_type(lanes, "the lanes of a vector")?)
            }
            Expr::Shuffle(a, b, picks) => {
                let ty = self.common_type([&**a, b], "the operands of 'shuffle'")?;
                check_lanes(picks.len(), ty.scalar.into())?;
                require(ty.is_vector() && picks.iter().all(|&pick| pick < 2 * ty.lanes), || {
                    no_such_lane(ty)
                })
            }
            Expr::Lane(vector, lane) => {
                let ty = self.type_of(vector);
                require(ty.is_vector() && *lane < ty.lanes, || no_such_lane(ty))
            }
            Expr::Cast(..) | Expr::Threads => Ok(()),
            Expr::Rank | Expr::Ranks => self.needs_ranks(),
        }
    }

    /// Checks a statement whose expressions are well formed, but not the statements inside it.
    pub(crate) fn check_stmt(&self, kind: &StmtKind) -> Checked {
        match kind {
            StmtKind::Assign(assign) => {
                let name = self.name_of(assign.target.var);
                let is_iterator = self.vars[assign.target.var].role == Role::Iterator;
                require(!is_iterator, || format!("cannot assign to the iterator '{name}'"))?;
                self.check_place(&assign.target)?;
                self.expect(&assign.value, self.type_of_place(&assign.target), "the assigned value")
            }
            StmtKind::Decl(decl) => {
                let var = &self.vars[decl.var];
                let rank = decl.shape.as_ref().map(|shape| shape.dims.len());
                require(rank == var.rank, || {
                    format!("the shape of '{}' does not match its rank", var.name)
                })?;
                require(rank.is_none() || !var.ty.is_vector(), || {
                    "an array cannot hold vectors".into()
                })?;
                require(rank.is_none() || decl.init.is_none(), || {
                    "an array takes no initializer".into()
                })?;
                decl.init.iter().try_for_each(|init| self.expect(init, var.ty, "the initializer"))
            }
            StmtKind::For(counted) => {
                kind.exprs()
                    .into_iter()
                    .try_for_each(|expr| self.expect(expr, Type::INDEX, "a loop bound"))?;
                require(counted.step.as_int() != Some(0), || {
                    "the step of a loop cannot be zero".into()
                })
            }
            StmtKind::If(_) | StmtKind::While(_) | StmtKind::Assume(_) => {
                self.expect(kind.exprs()[0], Type::BOOL, "the test")
            }
            StmtKind::Prefetch(line) => require(matches!(line, Expr::Address(_)), || {
                "'prefetch' takes the address of an element".into()
            }),
            StmtKind::Post(flag, value) | StmtKind::Wait(flag, value) => {
                self.check_place(flag)?;
                let is_flag = self.is_array(flag.var) && self.type_of_place(flag) == Type::INDEX;
                require(is_flag, || "a flag must be an element of an index array".into())?;
                self.expect(value, Type::INDEX, "a flag's value")
            }
            StmtKind::Directive(_) => kind
                .exprs()
                .into_iter()
                .try_for_each(|expr| self.expect(expr, Type::INDEX, "a coordinate")),
            StmtKind::Message(message) => {
                self.needs_ranks()?;
                let (name, arity) = (message.op.name(), message.op.arity());
                require(message.operands.len() == arity, || {
                    format!("'{name}' takes {arity} arguments")
                })?;
                let is_element = message.buffer().is_some_and(|buffer| {
                    self.is_array(buffer.var) && !self.type_of_place(buffer).is_vector()
                });
                require(arity == 0 || is_element, || {
                    format!("'{name}' takes an array element first")
                })?;
                let is_bool = |buffer: &Access| self.vars[buffer.var].ty == Type::BOOL;
                let reduces = matches!(message.op, crate::MessageOp::Allreduce(_));
                require(!reduces || !message.buffer().is_some_and(is_bool), || {
                    format!("'{name}' takes numbers")
                })?;
                message
                    .operands
                    .iter()
                    .try_for_each(|expr| self.expect(expr, Type::INDEX, "a count or a rank"))
            }
            StmtKind::Block(_) => Ok(()),
        }
    }

    fn needs_ranks(&self) -> Checked {
        require(self.is_spmd(), || {
            "ranks and messages belong in a function marked '#[spmd]'".into()
        })
    }

    pub(crate) fn expect(&self, expr: &Expr, expected: Type, what: &str) -> Checked {
        let found = self.type_of(expr);
        require(found == expected, || format!("{what} has type {found}, but must be {expected}"))
    }

    fn check_place(&self, place: &Access) -> Checked {
        let var = &self.vars[place.var];
        require(var.role != Role::Template, || {
            format!("the template '{}' has no storage", var.name)
        })?;
        let (rank, given) = (var.rank.unwrap_or(0), place.subscripts.len());
        require(rank == given, || {
            format!("'{}' takes {rank} subscripts, but has {given}", var.name)
        })?;
        place
            .subscripts
            .iter()
            .try_for_each(|subscript| self.expect(subscript, Type::INDEX, "a subscript"))?;
        if place.lanes != 1 || place.mask.is_some() {
            require(rank > 0, || "a vector access needs a subscript".into())?;
            check_lanes(place.lanes, var.ty)?;
        }
        place
            .mask
            .iter()
            .try_for_each(|mask| self.expect(mask, Scalar::Bool.times(place.lanes), "the mask"))
    }

    fn common_type<'a>(
        &self,
        exprs: impl IntoIterator<Item = &'a Expr>,
        what: &str,
    ) -> Result<Type, String> {
        let mut types = exprs.into_iter().map(|expr| self.type_of(expr));
        let first = types.next().ok_or_else(|| format!("{what} are missing"))?;
        match types.find(|&other| other != first) {
            Some(other) => Err(format!("{what} have different types, {first} and {other}")),
            None => Ok(first),
        }
    }

    fn check_binary(&self, op: BinaryOp, left: &Expr, right: &Expr) -> Checked {
        use BinaryOp::*;
        let (ty, other) = (self.type_of(left), self.type_of(right));
        let symbol = op.symbol();
        require(ty == other, || {
            format!("the operands of '{symbol}' have different types, {ty} and {other}")
        })?;
        if ty.scalar == Scalar::Index && matches!(op, Div | Rem) {
            return Err(format!(
                "'{symbol}' does not apply to index; use 'floordiv', 'ceildiv' or 'mod'"
            ));
        }
        let applies = match op {
            Eq | Ne => true,
            And | Or => ty.scalar == Scalar::Bool,
            Add | Sub | Mul | Div | Min | Max | Lt | Le | Gt | Ge => ty.scalar != Scalar::Bool,
            Rem | FloorDiv | CeilDiv | Mod | BitAnd | BitOr | BitXor | Shl | Shr => {
                ty.scalar.is_integer()
            }
        };
        require(applies, || format!("'{symbol}' does not apply to {ty}"))?;
        require(!(op.is_division() && right.as_int() == Some(0)), || "division by zero".into())
    }

    fn check_math(&self, function: MathFn, arguments: &[Expr]) -> Checked {
        let name = function.name();
        check_arity(name, function.arity(), arguments.len())?;
        let ty = self.common_type(arguments, &format!("the arguments of '{name}'"))?;
        let applies = ty.scalar.is_float() || function == MathFn::Abs && ty.scalar.is_integer();
        require(applies, || format!("'{name}' does not apply to {ty}"))
    }

    fn check_call(
        &self,
        name: &str,
        result: Scalar,
        arguments: &[Expr],
        externs: &[Extern],
    ) -> Checked {
        let callee = externs
            .iter()
            .find(|callee| callee.name == name)
            .ok_or_else(|| format!("unknown extern '@{name}'"))?;
        require(callee.result == result, || {
            format!("'@{name}' returns {}, not {result}", callee.result)
        })?;
        check_arity(&format!("@{name}"), callee.params.len(), arguments.len())?;
        arguments
            .iter()
            .zip(&callee.params)
            .try_for_each(|(argument, &ty)| self.expect(argument, ty.into(), "an argument"))
    }
}

pub(crate) fn require(holds: bool, message: impl FnOnce() -> String) -> Checked {
    if holds { Ok(()) } else { Err(message()) }
}

pub(crate) fn check_arity(name: &str, expected: usize, given: usize) -> Checked {
    require(expected == given, || format!("'{name}' takes {expected} arguments, but has {given}"))
}

fn check_unary(op: UnaryOp, ty: Type) -> Checked {
    let (symbol, applies) = match op {
        UnaryOp::Neg => ('-', ty.scalar != Scalar::Bool),
        UnaryOp::Not => ('!', ty.scalar == Scalar::Bool),
        UnaryOp::Complement => ('~', ty.scalar.is_integer()),
    };
    require(applies, || format!("'{symbol}' does not apply to {ty}"))
}

fn check_lanes(lanes: usize, element: Type) -> Checked {
    require(!element.is_vector(), || format!("a lane cannot hold a {element}"))?;
    require(Type::is_lane_count(lanes), || {
        format!("a vector has 2, 4, … or {} lanes, not {lanes}", Type::MAX_LANES)
    })
}

fn no_such_lane(ty: Type) -> String {
    format!("{ty} has no such lane")
}
