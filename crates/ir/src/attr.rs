//! Attributes, and the names of those that lxopt gives a meaning. Any other name is kept and ignored.

use crate::Expr;

/// On a statement, a tuple: the plan for its instances. An entry's own attributes go to the loop that scans it.
pub const SCHEDULE: &str = "schedule";
/// On a block: the tuples inside it order the instances of one execution of the block.
pub const PLAN: &str = "plan";
/// On a statement, a tuple: its space rows, one template coordinate for each distributed dimension.
pub const ON: &str = "on";
/// On a loop: no iteration touches what another writes. The outermost such loop runs on threads.
pub const PARALLEL: &str = "parallel";
/// On a loop: its iterations run on threads, dealt out one by one in order, and `post` and `wait` order them.
pub const PIPELINE: &str = "pipeline";
/// On a threaded loop or a team, a `bool`: threads are started only if it holds.
pub const THREADS_IF: &str = "threads_if";
/// On a parallel loop, a constant: threads take this many iterations in turn, in place of one block each.
pub const CHUNK: &str = "chunk";
/// On a threaded loop: each thread takes the next iteration, or chunk, when it is free.
pub const DYNAMIC: &str = "dynamic";
/// On a parallel loop, a tuple `(a, b, …)` of `f64`: the first fraction `x` of its iterations does the work `a·x + b·x² + …`.
pub const WORK: &str = "work";
/// The attributes that put a loop's iterations on threads, and say how.
pub const DEALING: [&str; 5] = [PARALLEL, THREADS_IF, CHUNK, DYNAMIC, WORK];
/// On a block: one team of threads runs all the threaded loops in it; one thread runs the other assignments.
pub const TEAM: &str = "team";
/// On a `var` with no initializer: it is written before it is read, so it need not start as zero.
pub const UNINIT: &str = "uninit";
/// On an uninitialized array: if there is no memory for it, the `address` of its first element is 0, and the program goes on.
pub const OPTIONAL: &str = "optional";
/// On the `var` of a float: compilers are to compute it by itself, neither fused into its use nor packed into a vector.
pub const APART: &str = "apart";
/// On a loop: `vectorize` is to run its iterations in vector lanes.
pub const VECTOR: &str = "vector";
/// On a loop, a constant: `vectorize` is to run this many iterations (or vectors of them) side by side.
pub const JAM: &str = "jam";
/// On an entry of a plan: its loop is split wherever a statement starts or stops, or a tile inside becomes full.
pub const SPLIT: &str = "split";
/// On the entry of a plan that follows a pipeline's: its statement needs nothing of earlier iterations, so it does not wait.
pub const NOWAIT: &str = "nowait";
/// On an `if`: its other branch is the function as it was written, which `plain-path` keeps for small sizes.
pub const VERSIONS: &str = "plain_path";
/// On an `if`, a test of the arguments: where it fails, the function gains nothing over the text that it was read from.
pub const SIZE_TEST: &str = "size_test";
/// On an assignment: the floating-point sum or product that it adds to may be reordered.
pub const REASSOCIATE: &str = "reassociate";
/// On a statement: passes leave it and everything in it as it is.
pub const KEEP: &str = "keep";
/// On a function, a string: the symbol of its entry point in compiled code. See [`Linkage`](crate::Linkage).
pub const SYMBOL: &str = "symbol";
/// On a function with a symbol, a tuple: the scalars that it takes by address, each cast to its type there.
pub const BY_REFERENCE: &str = "by_reference";
/// On a function with a symbol: the argument of one cell whose value it returns.
pub const RETURNS: &str = "returns";
/// On a function: every rank runs it, and it may hold messages.
pub const SPMD: &str = "spmd";
/// On a `var`, the position of an array argument: it is this rank's part of that argument.
pub const PART: &str = "part";
/// On a part, a tuple with six entries for each dimension: which subscripts of the whole array it holds, and where.
pub const HOLDS: &str = "holds";
/// On `distribute`: the template lies on this group of ranks alone, counting from 0.
pub const GROUP: &str = "group";
/// With [`GROUP`], a tuple: the work of each group, by which they share the ranks.
pub const SHARES: &str = "shares";
/// On a block: it fills the parts from the arguments on rank 0.
pub const SCATTER: &str = "scatter";
/// On a block: it copies the parts to the arguments on rank 0.
pub const GATHER: &str = "gather";

/// `#[name]` or `#[name = value]`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Attr {
    /// Its name.
    pub name: String,
    /// Its value.
    pub value: AttrValue,
}

/// What follows an attribute's name.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum AttrValue {
    /// Nothing.
    Flag,
    /// An expression over the variables in scope.
    Expr(Expr),
    /// `(a, b, …)`.
    Tuple(Vec<Entry>),
    /// Text in double quotes, itself with no quote or line break.
    Text(String),
}

/// One entry of a tuple, such as `#[parallel] i floordiv 32`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Entry {
    /// The entry's own attributes.
    pub attrs: Attrs,
    /// Its value.
    pub expr: Expr,
}

impl From<Expr> for Entry {
    fn from(expr: Expr) -> Self {
        Self { attrs: Attrs::default(), expr }
    }
}

/// Attributes with distinct names, in the order written.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Attrs(Vec<Attr>);

impl Attrs {
    /// Only `#[name]`.
    pub fn flag(name: &str) -> Self {
        Self(vec![Attr { name: name.into(), value: AttrValue::Flag }])
    }

    /// Each attribute.
    pub fn iter(&self) -> impl Iterator<Item = &Attr> {
        self.0.iter()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether one is called `name`.
    pub fn has(&self, name: &str) -> bool {
        self.get(name).is_some()
    }

    /// The value of `name`.
    pub fn get(&self, name: &str) -> Option<&AttrValue> {
        self.iter().find(|attr| attr.name == name).map(|attr| &attr.value)
    }

    /// The value of `name`, if that is an expression.
    pub fn expr(&self, name: &str) -> Option<&Expr> {
        match self.get(name)? {
            AttrValue::Expr(expr) => Some(expr),
            _ => None,
        }
    }

    /// The value of `name`, if that is an integer literal.
    pub fn int(&self, name: &str) -> Option<i64> {
        self.expr(name)?.as_int()
    }

    /// The value of `name`, if that is a tuple.
    pub fn tuple(&self, name: &str) -> Option<&[Entry]> {
        match self.get(name)? {
            AttrValue::Tuple(entries) => Some(entries),
            _ => None,
        }
    }

    /// Adds `name`, or replaces its value.
    pub fn set(&mut self, name: &str, value: AttrValue) {
        match self.0.iter_mut().find(|attr| attr.name == name) {
            Some(attr) => attr.value = value,
            None => self.0.push(Attr { name: name.into(), value }),
        }
    }

    /// Adds `#[name]`.
    pub fn set_flag(&mut self, name: &str) {
        self.set(name, AttrValue::Flag);
    }

    /// Adds `#[name = value]`.
    pub fn set_expr(&mut self, name: &str, value: impl Into<Expr>) {
        self.set(name, AttrValue::Expr(value.into()));
    }

    /// Removes `name`, and returns its value.
    pub fn remove(&mut self, name: &str) -> Option<AttrValue> {
        let position = self.0.iter().position(|attr| attr.name == name)?;
        Some(self.0.remove(position).value)
    }

    /// Keeps the attributes that pass `keep`.
    pub fn retain(&mut self, keep: impl FnMut(&Attr) -> bool) {
        self.0.retain(keep);
    }

    /// Every expression in them, those of tuple entries' own attributes too.
    pub fn exprs(&self) -> Vec<&Expr> {
        let mut found = Vec::new();
        for attr in &self.0 {
            match &attr.value {
                AttrValue::Expr(expr) => found.push(expr),
                AttrValue::Tuple(entries) => {
                    found.extend(
                        entries
                            .iter()
                            .flat_map(|entry| entry.attrs.exprs().into_iter().chain([&entry.expr])),
                    );
                }
                AttrValue::Flag | AttrValue::Text(_) => {}
            }
        }
        found
    }

    /// The same as [`Attrs::exprs`], to change.
    pub fn exprs_mut(&mut self) -> Vec<&mut Expr> {
        fn of_entry(entry: &mut Entry) -> impl Iterator<Item = &mut Expr> {
            entry.attrs.exprs_mut().into_iter().chain([&mut entry.expr])
        }
        (self.0.iter_mut())
            .flat_map(|attr| match &mut attr.value {
                AttrValue::Expr(expr) => vec![expr],
                AttrValue::Tuple(entries) => entries.iter_mut().flat_map(of_entry).collect(),
                AttrValue::Flag | AttrValue::Text(_) => Vec::new(),
            })
            .collect()
    }
}
