//! The verifier. A module is valid if:
//!
//! - its externs and functions have distinct names;
//! - every variable is used within the scope of its declaration;
//! - every expression and statement follows the typing rules;
//! - shapes name only scalars that are never assigned, and only arguments are other than dense;
//! - vector accesses run along a dimension of unit stride;
//! - directives match the ranks of what they name;
//! - the attributes that lxopt knows stand where they have a meaning, with a value of the right kind.

use index_vec::IndexVec;
use indexmap::{IndexMap, IndexSet};

use crate::typing::{Checked, require};
use crate::{
    Access, AttrValue, Attrs, Diagnostic, Dim, Directive, Expr, Extern, Format, Function, Layout,
    Module, Role, Shape, Stmt, StmtKind, Type, VarId, attr,
};

/// Checks a module, and returns every fault that it finds.
pub fn verify(module: &Module) -> Result<(), Vec<Diagnostic>> {
    let mut errors = Vec::new();
    let mut names = IndexSet::new();
    let externs = module.externs.iter().map(|declared| (&declared.name, declared.span));
    for (name, span) in
        externs.chain(module.functions.iter().map(|function| (&function.name, function.span)))
    {
        if !names.insert(name) {
            errors.push(Diagnostic::error(span, format!("'@{name}' is defined twice")));
        }
    }
    for function in &module.functions {
        errors.extend(function.verify(&module.externs).err().into_iter().flatten());
    }
    if errors.is_empty() { Ok(()) } else { Err(errors) }
}

impl Function {
    /// Checks one function, and returns every fault that it finds.
    pub fn verify(&self, externs: &[Extern]) -> Result<(), Vec<Diagnostic>> {
        let mut verifier = Verifier {
            function: self,
            externs,
            shapes: self.shapes(),
            assigned: self.assigned(),
            visible: self.params.iter().map(|param| param.var).collect(),
            errors: Vec::new(),
        };
        for param in &self.params {
            if let Err(message) = verifier.param(param.var, param.shape.as_ref()) {
                verifier.errors.push(Diagnostic::error(self.span, message));
            }
        }
        verifier
            .errors
            .extend(self.check_linkage().err().map(|fault| Diagnostic::error(self.span, fault)));
        verifier.block(&self.body);
        if verifier.errors.is_empty() { Ok(()) } else { Err(verifier.errors) }
    }
}

struct Verifier<'a> {
    function: &'a Function,
    externs: &'a [Extern],
    shapes: IndexMap<VarId, &'a Shape>,
    assigned: IndexVec<VarId, bool>,
    visible: IndexSet<VarId>,
    errors: Vec<Diagnostic>,
}

impl Verifier<'_> {
    fn param(&self, var: VarId, shape: Option<&Shape>) -> Checked {
        require(!self.function.vars[var].ty.is_vector(), || {
            "an argument cannot be a vector".into()
        })?;
        shape.into_iter().flat_map(Shape::exprs).try_for_each(|expr| self.expr(expr))?;
        shape.into_iter().try_for_each(|shape| self.shape(var, shape))
    }

    fn block(&mut self, block: &[Stmt]) {
        let outer = self.visible.len();
        block.iter().for_each(|stmt| self.stmt(stmt));
        self.visible.truncate(outer);
    }

    fn stmt(&mut self, stmt: &Stmt) {
        let outer = self.visible.len();
        if let StmtKind::Directive(Directive::Align(align)) = &stmt.kind {
            self.visible.extend(align.dummies.iter().flatten());
        }
        if let Err(message) = self.header(stmt) {
            self.errors.push(Diagnostic::error(stmt.span, message));
        }
        self.visible.extend(stmt.as_loop().map(|counted| counted.var));
        stmt.kind.blocks().into_iter().for_each(|block| self.block(block));
        self.visible.truncate(outer);
        match &stmt.kind {
            StmtKind::Decl(decl) => self.visible.extend([decl.var]),
            StmtKind::Directive(Directive::Template(var, _)) => self.visible.extend([*var]),
            _ => {}
        }
    }

    /// Checks a statement without the blocks inside it.
    fn header(&self, stmt: &Stmt) -> Checked {
        stmt.kind
            .exprs()
            .into_iter()
            .chain(stmt.attrs.exprs())
            .try_for_each(|expr| self.expr(expr))?;
        self.function.check_stmt(&stmt.kind)?;
        match &stmt.kind {
            StmtKind::Assign(assign) => self.place(&assign.target)?,
            StmtKind::Post(flag, _) | StmtKind::Wait(flag, _) => self.place(flag)?,
            StmtKind::Decl(decl) => {
                decl.shape.iter().try_for_each(|shape| self.shape(decl.var, shape))?
            }
            StmtKind::Directive(directive) => self.directive(directive)?,
            _ => {}
        }
        self.attr_values(&stmt.attrs)?;
        attr_places(stmt)
    }

    fn expr(&self, expr: &Expr) -> Checked {
        expr.operands().into_iter().try_for_each(|operand| self.expr(operand))?;
        self.function.check_node(expr, self.externs)?;
        match expr {
            Expr::Var(var) => self.in_scope(*var),
            Expr::Load(access) | Expr::Address(access) => self.place(access),
            _ => Ok(()),
        }
    }

    fn in_scope(&self, var: VarId) -> Checked {
        require(self.visible.contains(&var), || {
            format!("'{}' is not in scope", self.function.name_of(var))
        })
    }

    fn place(&self, place: &Access) -> Checked {
        self.in_scope(place.var)?;
        let contiguous = place.lanes == 1
            || self.shapes.get(&place.var).is_some_and(|shape| shape.has_unit_stride());
        require(contiguous, || {
            format!(
                "a vector access needs '{}' to have unit stride",
                self.function.name_of(place.var)
            )
        })
    }

    fn shape(&self, var: VarId, shape: &Shape) -> Checked {
        let name = self.function.name_of(var);
        for expr in shape.exprs() {
            self.function.expect(expr, Type::INDEX, "an extent")?;
            let varies = |node: &Expr| {
                node.named_var()
                    .is_some_and(|used| self.assigned[used] || self.function.is_array(used))
            };
            require(!expr.any(&varies), || {
                format!("the shape of '{name}' may use only scalars that are never assigned")
            })?;
        }
        let last_unbounded = shape.dims.iter().rposition(|dim| *dim == Dim::Unbounded);
        if self.function.vars[var].role != Role::Param {
            let is_dense = shape.layout == Layout::Dense && last_unbounded.is_none();
            return require(is_dense, || {
                format!("'{name}' must be dense and bounded, as it is not an argument")
            });
        }
        match &shape.layout {
            Layout::Dense => require(last_unbounded <= Some(0), || {
                format!("only the first dimension of '{name}' may be '*'")
            }),
            Layout::Strided(strides) => require(strides.len() == shape.dims.len(), || {
                format!("'{name}' needs a stride for each dimension")
            }),
            Layout::Rows => require(shape.dims.len() > 1, || {
                format!("'{name}' needs two dimensions to have rows")
            }),
        }
    }

    fn directive(&self, directive: &Directive) -> Checked {
        match directive {
            Directive::Template(var, shape) => self.shape(*var, shape),
            Directive::Processors(_, extents) => {
                let positive =
                    extents.iter().all(|extent| extent.as_int().is_none_or(|extent| extent > 0));
                require(positive && !extents.is_empty(), || {
                    "a processor grid needs positive extents".into()
                })
            }
            Directive::Align(align) => {
                self.has_rank(align.array, align.dummies.len())?;
                self.has_rank(align.target, align.cell.len())?;
                require(align.array != align.target, || {
                    "an array cannot be aligned with itself".into()
                })
            }
            Directive::Distribute(distribute) => {
                self.has_rank(distribute.target, distribute.formats.len())?;
                let empty_piece =
                    distribute.formats.iter().any(|format| matches!(format, Format::Cyclic(..=0)));
                require(!empty_piece, || "the size in 'cyclic' must be positive".into())
            }
        }
    }

    fn has_rank(&self, var: VarId, given: usize) -> Checked {
        self.in_scope(var)?;
        let name = self.function.name_of(var);
        let rank = self.function.vars[var]
            .rank
            .ok_or_else(|| format!("'{name}' is not an array or a template"))?;
        require(rank == given, || format!("'{name}' has {rank} dimensions, but {given} are given"))
    }

    fn attr_values(&self, attrs: &Attrs) -> Checked {
        for attribute in attrs.iter() {
            let name = attribute.name.as_str();
            let takes = |what: &str| Err(format!("'#[{name}]' takes {what}"));
            match (name, &attribute.value) {
                (attr::SCHEDULE | attr::ON, AttrValue::Tuple(entries)) => {
                    for entry in entries {
                        self.function.expect(&entry.expr, Type::INDEX, "an entry of the tuple")?;
                        self.attr_values(&entry.attrs)?;
                    }
                }
                (attr::SCHEDULE | attr::ON, _) => return takes("a tuple"),
                (attr::THREADS_IF, AttrValue::Expr(test)) => {
                    self.function.expect(test, Type::BOOL, "the test")?
                }
                (attr::THREADS_IF, _) => return takes("a test"),
                (attr::CHUNK | attr::JAM, _) if attrs.int(name) < Some(1) => {
                    return takes("a positive constant");
                }
                _ => {}
            }
        }
        Ok(())
    }
}

fn attr_places(stmt: &Stmt) -> Checked {
    let uses_ranks = |inner: &Stmt| {
        let is_rank = |node: &Expr| matches!(node, Expr::Rank | Expr::Ranks);
        matches!(inner.kind, StmtKind::Message(_))
            || inner.kind.exprs().iter().any(|expr| expr.any(&is_rank))
    };
    let is_threaded =
        [attr::PARALLEL, attr::PIPELINE, attr::TEAM].iter().any(|name| stmt.attrs.has(name));
    require(!is_threaded || !stmt.any(&uses_ranks), || {
        "threads cannot use ranks or messages".into()
    })?;
    for attribute in stmt.attrs.iter() {
        let (fits, place) = match attribute.name.as_str() {
            attr::PARALLEL
            | attr::PIPELINE
            | attr::CHUNK
            | attr::DYNAMIC
            | attr::VECTOR
            | attr::JAM => (stmt.as_loop().is_some(), "a 'for' loop"),
            attr::PLAN | attr::TEAM => (matches!(stmt.kind, StmtKind::Block(_)), "a block"),
            attr::UNINIT => (
                matches!(&stmt.kind, StmtKind::Decl(decl) if decl.init.is_none()),
                "a 'var' with no initializer",
            ),
            attr::OPTIONAL => (
                stmt.attrs.has(attr::UNINIT)
                    && matches!(&stmt.kind, StmtKind::Decl(decl) if decl.shape.is_some()),
                "an array that is marked '#[uninit]'",
            ),
            _ => continue,
        };
        require(fits, || format!("'#[{}]' belongs on {place}", attribute.name))?;
    }
    Ok(())
}
