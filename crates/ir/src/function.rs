//! Modules, functions, variables and the shapes of arrays.

use index_vec::IndexVec;
use indexmap::IndexMap;

use crate::{
    Attrs, Block, Directive, Expr, Scalar, Span, Stmt, StmtKind, Type, attr, heading, walk,
};

index_vec::define_index_type! {
    /// A variable of one function. [`Function::normalize`] renumbers them after every pass.
    pub struct VarId = u32;
}

/// One file.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Module {
    /// Functions that are linked from C.
    pub externs: Vec<Extern>,
    /// Functions that are defined here.
    pub functions: Vec<Function>,
}

/// A function of its arguments alone, linked from C.
#[derive(Clone, Debug, PartialEq)]
pub struct Extern {
    /// Its symbol, without the `@`.
    pub name: String,
    /// The types of its arguments.
    pub params: Vec<Scalar>,
    /// The type of its result.
    pub result: Scalar,
    /// Where it is declared.
    pub span: Span,
}

/// A function: the unit that passes work on.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Function {
    /// Its symbol, without the `@`.
    pub name: String,
    /// Its attributes.
    pub attrs: Attrs,
    /// Its arguments, in order.
    pub params: Vec<Param>,
    /// Every variable that it names.
    pub vars: IndexVec<VarId, Var>,
    /// Its statements.
    pub body: Block,
    /// Where its name stands.
    pub span: Span,
}

/// An argument. Scalars are passed by value and arrays by reference; arrays do not overlap.
#[derive(Clone, Debug, PartialEq)]
pub struct Param {
    /// The variable that it binds.
    pub var: VarId,
    /// The shape of an array.
    pub shape: Option<Shape>,
}

/// What is known of a variable wherever it is used. An array's extents stand at its declaration.
#[derive(Clone, Debug, PartialEq)]
pub struct Var {
    /// Its name. Passes may pick any; [`Function::normalize`] settles clashes.
    pub name: String,
    /// What declares it.
    pub role: Role,
    /// Its type, or its elements' type.
    pub ty: Type,
    /// The number of dimensions of an array or a template; `f64[]` has 0.
    pub rank: Option<usize>,
}

/// What declares a variable.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// The function's signature.
    Param,
    /// A `var` statement.
    Local,
    /// A `for` loop, or the dummies of an `align`.
    Iterator,
    /// A `template` directive.
    Template,
}

/// The subscripts that an array takes, and where its elements lie.
///
/// Its expressions name only scalars that are never assigned. Distinct subscripts are distinct cells.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Shape {
    /// Its dimensions, outermost first.
    pub dims: Vec<Dim>,
    /// Where the elements lie. Only arguments may be other than dense.
    pub layout: Layout,
}

/// One dimension of an array.
#[derive(Clone, Debug, PartialEq)]
pub enum Dim {
    /// `N`, `a..b` or `a..=b`.
    Range(Range),
    /// `*`: subscript 0 is at the pointer, and no bound is known on either side.
    Unbounded,
}

/// Where the elements of an array lie.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Layout {
    /// Row-major with no gaps. Only the first dimension may be unbounded.
    #[default]
    Dense,
    /// `strides(s0, s1)`: the distance in elements between neighbours along each dimension.
    Strided(Vec<Expr>),
    /// `rows`: every dimension but the last is a table of pointers, as in C's `double **`.
    Rows,
}

/// `start..end` or `start..=end`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Range {
    /// The first value.
    pub start: Expr,
    /// The bound.
    pub end: Expr,
    /// Whether the bound itself belongs to it.
    pub inclusive: bool,
}

impl Range {
    /// `start..end`.
    pub fn exclusive(start: Expr, end: Expr) -> Self {
        Self { start, end, inclusive: false }
    }

    /// `start..=end`.
    pub fn inclusive(start: Expr, end: Expr) -> Self {
        Self { start, end, inclusive: true }
    }

    /// The first value past an ascending range.
    pub fn past_end(&self) -> Expr {
        self.end.clone() + i64::from(self.inclusive)
    }

    /// How many values an ascending range holds; not positive if it is empty.
    pub fn extent(&self) -> Expr {
        self.past_end() - self.start.clone()
    }
}

impl Dim {
    /// The subscript of the element at the pointer.
    pub fn origin(&self) -> Expr {
        self.range().map_or(Expr::index(0), |range| range.start.clone())
    }

    /// Its bounds, if they are known.
    pub fn range(&self) -> Option<&Range> {
        match self {
            Self::Range(range) => Some(range),
            Self::Unbounded => None,
        }
    }
}

impl Shape {
    /// A dense array whose dimensions count from 0.
    pub fn dense(extents: impl IntoIterator<Item = Expr>) -> Self {
        let dims = extents.into_iter().map(|extent| Dim::Range(Range::exclusive(0.into(), extent)));
        Self { dims: dims.collect(), layout: Layout::Dense }
    }

    /// Whether neighbours along the last dimension are neighbours in memory, as a vector access needs.
    pub fn has_unit_stride(&self) -> bool {
        match &self.layout {
            Layout::Strided(strides) => strides.last().and_then(Expr::as_int) == Some(1),
            Layout::Dense | Layout::Rows => !self.dims.is_empty(),
        }
    }

    /// The distance in elements between neighbours along each dimension; `None` for a table of rows.
    pub fn strides(&self) -> Option<Vec<Expr>> {
        match &self.layout {
            Layout::Rows => None,
            Layout::Strided(strides) => Some(strides.clone()),
            Layout::Dense => (1..=self.dims.len())
                .map(|next| {
                    self.dims[next..]
                        .iter()
                        .try_fold(Expr::index(1), |n, dim| Some(n * dim.range()?.extent()))
                })
                .collect(),
        }
    }

    /// Its bounds and strides.
    pub fn exprs(&self) -> Vec<&Expr> {
        let mut found: Vec<_> =
            self.dims.iter().filter_map(Dim::range).flat_map(|r| [&r.start, &r.end]).collect();
        if let Layout::Strided(strides) = &self.layout {
            found.extend(strides);
        }
        found
    }

    /// Its bounds and strides.
    pub fn exprs_mut(&mut self) -> Vec<&mut Expr> {
        let mut found = Vec::new();
        for dim in &mut self.dims {
            if let Dim::Range(range) = dim {
                found.extend([&mut range.start, &mut range.end]);
            }
        }
        if let Layout::Strided(strides) = &mut self.layout {
            found.extend(strides);
        }
        found
    }
}

impl Function {
    /// Whether a `#[reassociate]` lets its results differ by rounding.
    pub fn reassociates(&self) -> bool {
        self.body.iter().any(|stmt| stmt.any(&|inner| inner.attrs.has(attr::REASSOCIATE)))
    }

    /// A variable's name.
    pub fn name_of(&self, var: VarId) -> &str {
        &self.vars[var].name
    }

    /// Whether `var` is an array.
    pub fn is_array(&self, var: VarId) -> bool {
        self.vars[var].rank.is_some()
    }

    /// Adds an iterator for a new loop to declare.
    pub fn new_iterator(&mut self, name: impl Into<String>) -> VarId {
        self.vars.push(Var { name: name.into(), role: Role::Iterator, ty: Type::INDEX, rank: None })
    }

    /// Adds a local for a new `var` statement to declare.
    pub fn new_local(
        &mut self,
        name: impl Into<String>,
        ty: impl Into<Type>,
        rank: Option<usize>,
    ) -> VarId {
        self.vars.push(Var { name: name.into(), role: Role::Local, ty: ty.into(), rank })
    }

    /// Appends an argument.
    pub fn new_param(
        &mut self,
        name: impl Into<String>,
        scalar: Scalar,
        shape: Option<Shape>,
    ) -> VarId {
        let rank = shape.as_ref().map(|shape| shape.dims.len());
        let var =
            self.vars.push(Var { name: name.into(), role: Role::Param, ty: scalar.into(), rank });
        self.params.push(Param { var, shape });
        var
    }

    /// The shape of every array and template.
    pub fn shapes(&self) -> IndexMap<VarId, &Shape> {
        let mut shapes: IndexMap<_, _> =
            self.params.iter().filter_map(|p| Some((p.var, p.shape.as_ref()?))).collect();
        walk(&self.body, &mut |stmt| match &stmt.kind {
            StmtKind::Decl(decl) => {
                shapes.extend(decl.shape.as_ref().map(|shape| (decl.var, shape)))
            }
            StmtKind::Directive(Directive::Template(var, shape)) => shapes.extend([(*var, shape)]),
            _ => {}
        });
        shapes
    }

    /// The length of the rows of a dense argument, if that is a constant. A longer vector runs on through the next rows.
    pub fn short_row(&self, array: VarId) -> Option<i64> {
        let shape = self.params.iter().find(|param| param.var == array)?.shape.as_ref()?;
        let ([_, .., last], Layout::Dense) = (shape.dims.as_slice(), &shape.layout) else {
            return None;
        };
        let range = last.range().filter(|range| range.start.as_int() == Some(0))?;
        range
            .end
            .as_int()?
            .checked_add(range.inclusive.into())
            .filter(|&length| (1..Type::MAX_LANES as i64).contains(&length))
    }

    /// Whether the lanes of `place` may reach into the rows after its first.
    pub fn crosses_rows(&self, place: &crate::Access) -> bool {
        place.lanes > 1
            && self.short_row(place.var).is_some_and(|length| length < place.lanes as i64)
    }

    /// For each variable, whether anything but its declaration writes it.
    pub fn assigned(&self) -> IndexVec<VarId, bool> {
        let mut assigned = index_vec::index_vec![false; self.vars.len()];
        walk(&self.body, &mut |stmt| {
            if let Some(target) = stmt.target() {
                assigned[target.var] = true;
            }
        });
        assigned
    }

    /// Puts the body under `test`, with a kept copy as the other branch, and says whether it could.
    ///
    /// A plan is an order that the user asked for, and messages must pair up whatever each rank's sizes are.
    pub fn keep_original(&mut self, test: Expr) -> bool {
        let forbids_copy = |stmt: &Stmt| {
            stmt.attrs.has(attr::SCHEDULE)
                || stmt.attrs.has(attr::VERSIONS)
                || matches!(stmt.kind, StmtKind::Message(_))
        };
        if self.body.iter().any(|stmt| stmt.any(&forbids_copy)) {
            return false;
        }
        let body = self.body.split_off(heading(&self.body));
        let plain =
            Stmt::new(StmtKind::Block(body.clone()), self.span).with_attrs(Attrs::flag(attr::KEEP));
        self.body.push(
            Stmt::branch(test, body, vec![plain], self.span)
                .with_attrs(Attrs::flag(attr::VERSIONS)),
        );
        true
    }

    /// The `if` that chooses between the optimized statements and those as they were written.
    pub fn versions(&mut self) -> Option<&mut crate::If> {
        self.body.iter_mut().find_map(|stmt| match &mut stmt.kind {
            StmtKind::If(branch) if stmt.attrs.has(attr::VERSIONS) => Some(branch),
            _ => None,
        })
    }

    /// The statements that are being optimized: one branch of [`Function::versions`], or else the body.
    pub fn optimized(&mut self) -> &mut Block {
        if self.versions().is_none() {
            return &mut self.body;
        }
        &mut self.versions().expect("it was just found").then
    }

    /// The value that an assignment to `place` overwrites.
    pub fn read(&self, place: &crate::Access) -> Expr {
        if self.is_array(place.var) { Expr::Load(place.clone()) } else { Expr::Var(place.var) }
    }
}
