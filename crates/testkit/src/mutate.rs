//! Small random edits of a program, such as its author might make. They need not keep its meaning.

use fastrand::Rng;
use lxopt_ir::{BinaryOp, Block, Expr, Function, Loop, Range, Stmt, StmtKind, VarId};

/// An edit may not apply to the statement that it is tried on, or may leave a name out of scope.
const ATTEMPTS: usize = 40;

/// `function` after one edit. It is valid, but may go out of bounds.
pub fn mutated(function: &Function, seed: u64) -> Function {
    let mut rng = Rng::with_seed(seed);
    let statements = lxopt_ir::count(&function.body, &|_| true);
    let attempt = |_| {
        let mut function = function.clone();
        let (mut body, countdown) = (std::mem::take(&mut function.body), rng.usize(..=statements));
        Editor { function: &mut function, rng: &mut rng, iterators: Vec::new(), countdown }
            .visit(&mut body);
        function.body = body;
        lxopt_ir::parse(&function.to_string()).ok()?.functions.pop()
    };
    let text = function.to_string();
    (0..ATTEMPTS)
        .filter_map(attempt)
        .find(|own| own.to_string() != text)
        .unwrap_or(function.clone())
}

struct Editor<'a> {
    function: &'a mut Function,
    rng: &'a mut Rng,
    /// Those of the loops around the current statement.
    iterators: Vec<VarId>,
    /// How many statements are still to be passed.
    countdown: usize,
}

impl Editor<'_> {
    /// Whether the statement to edit was in `block`.
    fn visit(&mut self, block: &mut Block) -> bool {
        for position in 0..block.len() {
            if self.countdown == 0 {
                self.edit(block, position);
                return true;
            }
            self.countdown -= 1;
            let depth = self.iterators.len();
            self.iterators.extend(block[position].as_loop().map(|own| own.var));
            if block[position].kind.blocks_mut().into_iter().any(|inner| self.visit(inner)) {
                return true;
            }
            self.iterators.truncate(depth);
        }
        false
    }

    fn edit(&mut self, block: &mut Block, position: usize) {
        let stmt = block[position].clone();
        let edited = match (self.rng.u8(..16), &stmt.kind) {
            (0, _) => return block.swap(position, position.saturating_sub(1)),
            (1, _) => {
                let mut both = vec![stmt.clone(), stmt];
                self.function.separate_locals(&mut both);
                Some(both)
            }
            (2, _) => self.position_test().map(|test| vec![under(test, stmt)]),
            (_, StmtKind::For(counted)) => self.edit_loop(&stmt, counted.clone()),
            (3..=8, _) => self.with_temporary(stmt),
            (9..=11, _) => self.data_test(&stmt).map(|test| vec![under(test, stmt)]),
            _ => self.with_other_operand(stmt),
        };
        if let Some(edited) = edited {
            block.splice(position..=position, edited);
        }
    }

    fn edit_loop(&mut self, stmt: &Stmt, mut counted: Loop) -> Option<Block> {
        let (start, end) = (counted.range.start.clone(), counted.range.past_end());
        match (self.rng.u8(..9), counted.body.as_slice()) {
            _ if counted.step.as_int() != Some(1) => return None,
            (0, _) => {
                (counted.range, counted.step) = (Range::inclusive(end - 1, start), (-1).into())
            }
            (1, _) => counted.range = Range::exclusive(start + 1, end - 1),
            (2, _) => counted.step = 2.into(),
            (3, _) => counted.range.start = Expr::binary(BinaryOp::Max, start, self.iterator()?),
            (4, _) => {
                counted.range =
                    Range::exclusive(start, Expr::binary(BinaryOp::Min, end, self.iterator()?))
            }
            (5, _) => {
                let (again, turns) =
                    (self.function.new_iterator("again"), Range::exclusive(0.into(), 3.into()));
                return Some(vec![Stmt::for_loop(again, turns, 1, vec![stmt.clone()], stmt.span)]);
            }
            (_, [inner]) => {
                let outer = stmt.with_body(inner.as_loop()?.body.clone());
                return Some(vec![inner.with_body(vec![outer])]);
            }
            (_, body) => {
                let (first, second) = body.split_at(self.rng.usize(..=body.len()));
                let mut halves = [first, second].map(|half| stmt.with_body(half.to_vec())).to_vec();
                self.function.separate_locals(&mut halves);
                return Some(halves);
            }
        }
        Some(vec![Stmt { kind: StmtKind::For(counted), ..stmt.clone() }])
    }

    /// Gives one of its parts a name.
    fn with_temporary(&mut self, mut stmt: Stmt) -> Option<Block> {
        let part = self.part(&stmt, &|node| !node.operands().is_empty())?;
        let var = self.function.new_local("part", self.function.type_of(&part), None);
        replace(&mut stmt, &part, &var.into());
        Some(vec![Stmt::define(var, part, stmt.span), stmt])
    }

    /// Replaces a load by its neighbour, its mirror image, or its product with another.
    fn with_other_operand(&mut self, mut stmt: Stmt) -> Option<Block> {
        let (old, other) = (self.load(&stmt)?, self.load(&stmt)?);
        let Expr::Load(mut place) = old.clone() else { return None };
        let dimension = self.rng.usize(..place.subscripts.len().max(1));
        let subscript = place.subscripts.get_mut(dimension)?;
        match self.rng.u8(..6) {
            0 => *subscript = subscript.clone() + [-1, 1][self.rng.usize(..2)],
            1 => *subscript = self.iterator()?,
            2 => place.subscripts.reverse(),
            3 => place = stmt.target()?.clone(),
            _ => {
                replace(&mut stmt, &old, &Expr::binary(BinaryOp::Mul, old.clone(), other));
                return Some(vec![stmt]);
            }
        }
        replace(&mut stmt, &old, &self.function.read(&place));
        Some(vec![stmt])
    }

    fn data_test(&mut self, stmt: &Stmt) -> Option<Expr> {
        let (left, right) = (self.load(stmt)?, self.load(stmt)?);
        let zero = Expr::zero(self.function.type_of(&left));
        Some(Expr::binary(BinaryOp::Gt, left.clone(), if left == right { zero } else { right }))
    }

    fn position_test(&mut self) -> Option<Expr> {
        let (first, second) = (self.iterator()?, self.iterator()?);
        Some(match self.rng.u8(..3) {
            0 => Expr::binary(BinaryOp::Ge, first, 2.into()),
            1 => Expr::binary(BinaryOp::Ne, first, second),
            _ => Expr::binary(BinaryOp::Eq, Expr::binary(BinaryOp::Mod, first, 2.into()), 0.into()),
        })
    }

    fn iterator(&mut self) -> Option<Expr> {
        self.rng.choice(&self.iterators).map(|&var| var.into())
    }

    fn load(&mut self, stmt: &Stmt) -> Option<Expr> {
        self.part(stmt, &|node| matches!(node, Expr::Load(_)))
    }

    fn part(&mut self, stmt: &Stmt, suits: &dyn Fn(&Expr) -> bool) -> Option<Expr> {
        let mut parts = Vec::new();
        for expr in stmt.kind.exprs() {
            expr.walk(&mut |node| parts.extend(suits(node).then(|| node.clone())));
        }
        self.rng.choice(parts)
    }
}

fn under(test: Expr, stmt: Stmt) -> Stmt {
    let span = stmt.span;
    Stmt::branch(test, vec![stmt], Vec::new(), span)
}

fn replace(stmt: &mut Stmt, old: &Expr, new: &Expr) {
    stmt.rewrite_exprs(&mut |node| {
        if node == old {
            *node = new.clone();
        }
    });
}
