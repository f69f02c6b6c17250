//! The statements of a region, with when they run and what they touch.

use index_vec::IndexVec;
use lxopt_ir::{Access, Attrs, Block, Expr, Function, Shape, Span, Stmt, VarId};
use lxopt_sets::{Aff, Conj, Set, Var};

use crate::{Symbols, Translator, vars};

index_vec::define_index_type! {
    /// A statement of one model, in the order of the text.
    pub struct StmtId = u32;
}

index_vec::define_index_type! {
    /// An affine loop of one model, in the order of the text.
    pub struct LoopId = u32;
}

/// The affine view of a region. Sets name iterators by depth ([`vars::iterator`]), and parameters through `symbols`.
#[derive(Clone, Debug, Default)]
pub struct Model {
    /// Its parameters.
    pub symbols: Symbols,
    /// What is known of them.
    pub context: Conj,
    /// Its statements.
    pub statements: IndexVec<StmtId, Statement>,
    /// The loops around them.
    pub loops: IndexVec<LoopId, LoopInfo>,
    /// The variables that it declares among its statements.
    pub locals: Vec<Local>,
    /// Its declarations and directives that may as well stand before it.
    pub preamble: Block,
    /// The scalars and arrays that it writes or declares, sorted.
    pub varying: Vec<VarId>,
}

/// An assignment, or anything that is moved only as a whole: a `while`, a test on data, a loop that is not affine.
#[derive(Clone, Debug)]
pub struct Statement {
    /// Its label, or else `S` and its number.
    pub name: String,
    /// What it does. For a `var` this is the assignment of its first value.
    pub stmt: Stmt,
    /// Whether it is the first value of a `var`.
    pub initializes: bool,
    /// The loops around it, outermost first.
    pub loops: Vec<LoopId>,
    /// The iterations in which it runs, in disjoint pieces.
    pub domain: Set,
    /// Its place among its neighbours, outside each of its loops and within the last.
    pub position: Vec<i64>,
    /// What it reads, left to right, then what it writes.
    pub references: Vec<Reference>,
    /// How many statements of the region [`lxopt_ir::walk`] visits before it.
    pub ordinal: usize,
}

/// What a statement reads or writes through one array reference, or one scalar that the region changes.
#[derive(Clone, Debug, PartialEq)]
pub struct Reference {
    /// The reference as written.
    pub place: Access,
    /// Whether it writes.
    pub writes: bool,
    /// Its subscripts; `None` where one is not affine. Iterators deeper than the statement are those of loops inside it.
    pub subscripts: Vec<Option<Aff>>,
    /// Constraints, beyond the statement's domain, that hold whenever the access happens.
    pub guard: Conj,
    /// Whether the subscripts are all affine, and the access happens wherever the domain and the guard hold.
    pub is_exact: bool,
    /// How many of the statement's loops are around the variable's declaration: each of their iterations has its own copy.
    pub private_depth: usize,
}

impl Reference {
    /// How many of its affine subscripts have an iterator in them.
    pub fn moving_subscripts(&self) -> usize {
        let moves = |own: &&Aff| !own.vars().into_iter().all(crate::vars::is_parameter);
        self.subscripts.iter().flatten().filter(moves).count()
    }
}

/// An affine loop.
#[derive(Clone, Debug)]
pub struct LoopInfo {
    /// Its iterator.
    pub var: VarId,
    /// Its step.
    pub step: i64,
    /// Its label.
    pub label: Option<String>,
    /// Its attributes.
    pub attrs: Attrs,
    /// Its header.
    pub span: Span,
}

/// A `var` that is declared among the statements of a model.
#[derive(Clone, Debug)]
pub struct Local {
    /// The variable.
    pub var: VarId,
    /// The shape of an array, which is invariant.
    pub shape: Option<Shape>,
    /// How many loops are around it.
    pub depth: usize,
    /// Its declaration.
    pub span: Span,
}

impl Statement {
    /// How many loops are around it.
    pub fn depth(&self) -> usize {
        self.loops.len()
    }

    /// The variables of its iterators.
    pub fn iterators(&self) -> Vec<Var> {
        (0..self.depth()).map(vars::iterator).collect()
    }

    /// Whether it has statements inside it.
    pub fn is_compound(&self) -> bool {
        !self.stmt.kind.blocks().is_empty()
    }

    /// Whether it reads or writes `var`.
    pub fn touches(&self, var: VarId) -> bool {
        self.references.iter().any(|reference| reference.place.var == var)
    }
}

impl Model {
    /// The most loops around any statement.
    pub fn depth(&self) -> usize {
        self.statements.iter().map(Statement::depth).max().unwrap_or(0)
    }

    /// The header of its first loop, or else its first statement.
    pub fn span(&self) -> Span {
        let first_statement = self.statements.first().map(|statement| statement.stmt.span);
        self.loops.first().map(|info| info.span).or(first_statement).unwrap_or_default()
    }

    /// Whether the source's access comes before the sink's in a loop body, so that vectors of iterations keep their order.
    pub fn follows_text(&self, dependence: &crate::Dependence) -> bool {
        let (source, sink) = (dependence.source, dependence.sink);
        source < sink
            || source == sink
                && dependence.kind == crate::Kind::Anti
                && !self.statements[source].is_compound()
    }

    /// How many loops are around both statements.
    pub fn common_depth(&self, a: StmtId, b: StmtId) -> usize {
        self.statements[a]
            .loops
            .iter()
            .zip(&self.statements[b].loops)
            .take_while(|(a, b)| a == b)
            .count()
    }

    /// The IR's iterators around a statement, outermost first.
    pub fn iterator_vars(&self, id: StmtId) -> Vec<VarId> {
        self.statements[id].loops.iter().map(|&own| self.loops[own].var).collect()
    }

    /// A statement's iterator at `depth`, negated if its loop counts down, so that it grows with time.
    pub fn forward(&self, id: StmtId, depth: usize) -> Aff {
        Aff::from(vars::iterator(depth))
            * self.loops[self.statements[id].loops[depth]].step.signum()
    }

    /// The tuple of a statement's original order: its position, then each iterator and its position within that loop.
    pub fn original_order(&self, id: StmtId) -> Vec<Aff> {
        let statement = &self.statements[id];
        let inner = (0..statement.depth())
            .flat_map(|depth| [self.forward(id, depth), statement.position[depth + 1].into()]);
        [statement.position[0].into()].into_iter().chain(inner).collect()
    }

    /// A function of a statement's iterators and the parameters, as an expression at that statement.
    pub fn expr(&self, id: StmtId, aff: &Aff) -> Expr {
        self.symbols.expr(aff, &|var| self.iterator_expr(id, var))
    }

    /// A conjunction over a statement's iterators and the parameters, as a test at that statement.
    pub fn test(&self, id: StmtId, conj: &Conj) -> Expr {
        self.symbols.test(conj, &|var| self.iterator_expr(id, var))
    }

    /// Reads expressions that stand at a statement.
    pub fn translate<T>(
        &mut self,
        id: StmtId,
        function: &Function,
        read: impl FnOnce(&mut Translator) -> T,
    ) -> T {
        let iterators = self.iterator_vars(id);
        let varies = |var| self.varying.binary_search(&var).is_ok();
        read(&mut Translator {
            function,
            symbols: &mut self.symbols,
            iterators: &iterators,
            varies: &varies,
        })
    }

    fn iterator_expr(&self, id: StmtId, var: Var) -> Expr {
        self.loops[self.statements[id].loops
            [vars::depth_of(var).expect("only iterators and parameters occur")]]
        .var
        .into()
    }
}
