//! C's types, statements and expressions as plain data, with clang's conversions.

mod unit;

use std::rc::Rc;

use lxopt_ir::{BinaryOp, Scalar, Span, UnaryOp};

pub(crate) use unit::*;

#[derive(Clone, Debug, Default, Hash, PartialEq)]
pub(crate) enum Type {
    #[default]
    Void,
    Number(Scalar),
    Pointer(Rc<Type>),
    /// With its length, if that is a constant.
    Array(Rc<Type>, Option<i64>),
    /// With its spelling, its size and, if it is a small struct of numbers alone, its members.
    Record(Rc<str>, i64, Rc<[(Field, Scalar)]>),
    /// Anything else, volatile types among them, with its spelling.
    Other(Rc<str>),
}

/// A member of a struct.
#[derive(Clone, Debug, Hash, PartialEq)]
pub(crate) struct Field {
    pub(crate) name: Rc<str>,
    /// In bytes.
    pub(crate) offset: i64,
}

pub(crate) struct Stmt {
    pub(crate) kind: StmtKind,
    pub(crate) span: Span,
    /// Its number within its function.
    pub(crate) id: usize,
}

pub(crate) enum StmtKind {
    Expr(Expr),
    Decl(Vec<(CVar, Option<Expr>)>),
    Block(Vec<Stmt>),
    If(Expr, Box<Stmt>, Option<Box<Stmt>>),
    Loop(Loop),
    Switch(Expr, Box<Stmt>),
    Label(Label, Box<Stmt>),
    Jump(Jump),
}

#[derive(Hash)]
pub(crate) enum Label {
    Named(String),
    /// With its value, unless it is a range.
    Case(Option<i64>),
    Default,
}

pub(crate) enum Jump {
    Break,
    Continue,
    Return(Option<Expr>),
    Goto(String),
}

/// A `for`, `while` or `do`.
pub(crate) struct Loop {
    pub(crate) init: Option<Box<Stmt>>,
    pub(crate) test: Option<Expr>,
    /// What is evaluated after each turn.
    pub(crate) latch: Option<Expr>,
    pub(crate) body: Box<Stmt>,
    pub(crate) tests_first: bool,
}

pub(crate) struct Expr {
    pub(crate) kind: ExprKind,
    pub(crate) ty: Type,
    pub(crate) span: Span,
}

/// `*p` is held as `p[0]`, and `p->x` as `p[0].x`.
pub(crate) enum ExprKind {
    Int(i64),
    Float(f64),
    Var(CVar),
    Cast(Box<Expr>),
    Unary(UnaryOp, Box<Expr>),
    Binary(BinaryOp, Box<Expr>, Box<Expr>),
    Assign(Option<BinaryOp>, Box<Expr>, Box<Expr>),
    /// `++` or `--`.
    Step {
        op: BinaryOp,
        target: Box<Expr>,
        is_postfix: bool,
    },
    Comma(Box<Expr>, Box<Expr>),
    Conditional(Box<Expr>, Box<Expr>, Box<Expr>),
    Index(Box<Expr>, Box<Expr>),
    Member(Box<Expr>, Field),
    AddressOf(Box<Expr>),
    Call(String, Vec<Expr>),
    /// An initializer in braces.
    List(Vec<Expr>),
    /// A string literal.
    Text,
    /// What a remark calls it, and the expressions in it.
    Other(&'static str, Vec<Expr>),
}

/// `v++`, `v -= e`, `v = v + e` and the like.
#[derive(Clone, Copy)]
pub(crate) struct Bump<'a> {
    pub(crate) var: CVar,
    pub(crate) op: BinaryOp,
    /// `None` for 1.
    pub(crate) amount: Option<&'a Expr>,
}

impl Type {
    /// What it points to, or its element.
    pub(crate) fn target(&self) -> Option<&Type> {
        match self {
            Self::Pointer(target) | Self::Array(target, _) => Some(target),
            _ => None,
        }
    }

    pub(crate) fn scalar(&self) -> Option<Scalar> {
        match self {
            Self::Number(scalar) => Some(*scalar),
            _ => None,
        }
    }

    /// Its members, if it is a struct that is modelled as a value.
    pub(crate) fn fields(&self) -> Option<&[(Field, Scalar)]> {
        match self {
            Self::Record(.., fields) if !fields.is_empty() => Some(fields),
            _ => None,
        }
    }

    /// Its size, if that is a constant that does not depend on the size of a pointer.
    pub(crate) fn bytes(&self) -> Option<i64> {
        match self {
            Self::Number(scalar) => Some(scalar.bytes() as i64),
            Self::Array(element, length) => element.bytes()?.checked_mul((*length)?),
            Self::Record(_, bytes, _) => Some(*bytes),
            _ => None,
        }
    }
}

impl Expr {
    pub(crate) fn operands(&self) -> Vec<&Expr> {
        use ExprKind::*;
        match &self.kind {
            Int(_) | Float(_) | Var(_) | Text => Vec::new(),
            Cast(a) | Unary(_, a) | Step { target: a, .. } | Member(a, _) | AddressOf(a) => vec![a],
            Binary(_, a, b) | Assign(_, a, b) | Comma(a, b) | Index(a, b) => vec![a, b],
            Conditional(test, a, b) => vec![test, a, b],
            Call(_, list) | List(list) | Other(_, list) => list.iter().collect(),
        }
    }

    pub(crate) fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Expr)) {
        visit(self);
        self.operands().into_iter().for_each(|operand| operand.walk(visit));
    }

    pub(crate) fn any(&self, test: &impl Fn(&Expr) -> bool) -> bool {
        test(self) || self.operands().into_iter().any(|operand| operand.any(test))
    }

    pub(crate) fn as_var(&self) -> Option<CVar> {
        match self.kind {
            ExprKind::Var(var) => Some(var),
            _ => None,
        }
    }

    pub(crate) fn mentions(&self, var: CVar) -> bool {
        self.any(&|node| node.as_var() == Some(var))
    }

    /// What this node itself assigns to.
    pub(crate) fn target(&self) -> Option<&Expr> {
        match &self.kind {
            ExprKind::Assign(_, target, _) | ExprKind::Step { target, .. } => Some(target),
            _ => None,
        }
    }

    /// The variable that this node itself assigns, or a member of which it does.
    pub(crate) fn assigned_var(&self) -> Option<CVar> {
        match &self.target()?.kind {
            ExprKind::Var(var) => Some(*var),
            ExprKind::Member(record, _) => record.as_var(),
            _ => None,
        }
    }

    pub(crate) fn without_casts(&self) -> &Expr {
        match &self.kind {
            ExprKind::Cast(inner) => inner.without_casts(),
            _ => self,
        }
    }

    /// The operands of a tree of commas, in order.
    pub(crate) fn sequence(&self) -> Vec<&Expr> {
        match &self.kind {
            ExprKind::Comma(first, then) => [first.sequence(), then.sequence()].concat(),
            _ => vec![self],
        }
    }

    /// Itself without the conversions between integers that keep at least `bytes` bytes.
    fn modulo(&self, bytes: Option<i64>) -> &Expr {
        match &self.kind {
            ExprKind::Cast(inner)
                if self.is_integer() && inner.is_integer() && self.ty.bytes() >= bytes =>
            {
                inner.modulo(bytes)
            }
            _ => self,
        }
    }

    pub(crate) fn is_null(&self) -> bool {
        self.ty.target().is_some() && matches!(self.without_casts().kind, ExprKind::Int(0))
    }

    pub(crate) fn is_integer(&self) -> bool {
        self.ty.scalar().is_some_and(Scalar::is_integer)
    }

    pub(crate) fn as_bump(&self) -> Option<Bump<'_>> {
        let target = self.target()?;
        let var = target.as_var()?;
        let is_var = |expr: &Expr| expr.modulo(target.ty.bytes()).as_var() == Some(var);
        let (op, amount) = match &self.kind {
            ExprKind::Step { op, .. } => (*op, None),
            ExprKind::Assign(Some(op), _, amount) => (*op, Some(&**amount)),
            ExprKind::Assign(None, _, value) => match &value.modulo(target.ty.bytes()).kind {
                ExprKind::Binary(op, own, amount) if is_var(own) => (*op, Some(&**amount)),
                ExprKind::Binary(BinaryOp::Add, amount, own) if is_var(own) => {
                    (BinaryOp::Add, Some(&**amount))
                }
                _ => return None,
            },
            _ => return None,
        };
        let is_plain = amount.is_none_or(|amount| amount.is_integer() && !amount.mentions(var));
        (matches!(op, BinaryOp::Add | BinaryOp::Sub) && is_plain).then_some(Bump {
            var,
            op,
            amount,
        })
    }
}

impl Stmt {
    /// The statements directly in it.
    pub(crate) fn children(&self) -> Vec<&Stmt> {
        match &self.kind {
            StmtKind::Block(list) => list.iter().collect(),
            StmtKind::If(_, then, otherwise) => {
                std::iter::once(&**then).chain(otherwise.as_deref()).collect()
            }
            StmtKind::Loop(turns) => {
                turns.init.as_deref().into_iter().chain([&*turns.body]).collect()
            }
            StmtKind::Switch(_, inner) | StmtKind::Label(_, inner) => vec![inner],
            StmtKind::Expr(_) | StmtKind::Decl(_) | StmtKind::Jump(_) => Vec::new(),
        }
    }

    /// Its own expressions.
    pub(crate) fn exprs(&self) -> Vec<&Expr> {
        match &self.kind {
            StmtKind::Expr(expr) | StmtKind::If(expr, ..) | StmtKind::Switch(expr, _) => vec![expr],
            StmtKind::Decl(declared) => declared.iter().flat_map(|(_, value)| value).collect(),
            StmtKind::Loop(turns) => turns.test.iter().chain(&turns.latch).collect(),
            StmtKind::Jump(Jump::Return(value)) => value.iter().collect(),
            _ => Vec::new(),
        }
    }

    pub(crate) fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Stmt)) {
        visit(self);
        self.children().into_iter().for_each(|child| child.walk(visit));
    }

    pub(crate) fn walk_exprs<'a>(&'a self, visit: &mut impl FnMut(&'a Expr)) {
        self.walk(&mut |stmt| stmt.exprs().into_iter().for_each(|expr| expr.walk(visit)));
    }

    pub(crate) fn has_loop(&self) -> bool {
        self.is_loop() || self.children().into_iter().any(Stmt::has_loop)
    }

    pub(crate) fn loop_depth(&self) -> usize {
        let inner = self.children().into_iter().map(Stmt::loop_depth).max();
        usize::from(self.is_loop()) + inner.unwrap_or(0)
    }

    /// `do { … } while (0)` does not count.
    pub(crate) fn is_loop(&self) -> bool {
        matches!(&self.kind, StmtKind::Loop(turns) if !turns.runs_once())
    }

    pub(crate) fn has_label(&self) -> bool {
        matches!(self.kind, StmtKind::Label(..)) || self.children().into_iter().any(Stmt::has_label)
    }

    /// Whether a jump that passes `test` leaves this statement.
    pub(crate) fn jumps(&self, test: &dyn Fn(&Jump) -> bool) -> bool {
        match &self.kind {
            StmtKind::Jump(jump) => test(jump),
            StmtKind::Loop(turns) => turns
                .body
                .jumps(&|jump| !matches!(jump, Jump::Break | Jump::Continue) && test(jump)),
            StmtKind::Switch(_, body) => {
                body.jumps(&|jump| !matches!(jump, Jump::Break) && test(jump))
            }
            _ => self.children().into_iter().any(|child| child.jumps(test)),
        }
    }
}

impl Loop {
    pub(crate) fn runs_once(&self) -> bool {
        !self.tests_first
            && self.test.as_ref().is_some_and(|test| matches!(test.kind, ExprKind::Int(0)))
    }

    /// Visits every expression node that a turn may evaluate.
    pub(crate) fn walk_turn<'a>(&'a self, visit: &mut impl FnMut(&'a Expr)) {
        self.test.iter().chain(&self.latch).for_each(|expr| expr.walk(visit));
        self.body.walk_exprs(visit);
    }
}
