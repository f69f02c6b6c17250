//! Prepares a function so that an observer of the interpreter sees all that the count needs.
//!
//! An observer sees assignments, initializers and iterators. So the loads in a test or a bound are repeated in an
//! initializer, and any other value that is needed becomes the iterator of a *probe*, a loop that runs once.

use std::rc::Rc;

use indexmap::IndexMap;
use itertools::Itertools;
use lxopt_ir::{
    Access, Block, Diagnostic, Expr, Function, Range, Role, Scalar, Span, Stmt, StmtKind, VarId,
};
use lxopt_placement::Placement;
use lxopt_poly::Scope;

/// The attribute that holds a statement's number among the sites.
pub(crate) const SITE: &str = "locality site";

#[derive(Default)]
pub(crate) struct Sites {
    pub list: Vec<Site>,
    /// The scalar whose value each probe's iterator shows.
    pub probes: IndexMap<VarId, VarId>,
}

/// A statement, or a header's expression, that touches arrays.
pub(crate) struct Site {
    pub span: Span,
    pub label: Option<String>,
    /// How many loops are around it.
    pub depth: usize,
    pub placement: Rc<Placement>,
    pub home: Option<VarId>,
    /// One for each axis of its home.
    pub rows: Vec<Expr>,
    /// Its references in the order of evaluation, and whether each writes.
    pub references: Vec<(Access, bool)>,
}

/// Scalars and local arrays that are not distributed are private temporaries, and passes turn one into the other.
pub(crate) fn is_counted(var: VarId, function: &Function, placement: &Placement) -> bool {
    function.is_array(var)
        && (function.vars[var].role == Role::Param || placement.template_of(var).is_some())
}

pub(crate) fn instrument(function: &Function) -> Result<(Function, Sites), Diagnostic> {
    let (mut function, mut scope) = (function.clone(), Scope::of(function));
    let (body, assigned) = (function.body.clone(), function.assigned().raw);
    let mut builder = Builder { function: &mut function, sites: Sites::default(), assigned };
    let body = builder.block(body, &mut scope, Rc::default())?;
    let sites = builder.sites;
    function.body = body;
    Ok((function, sites))
}

struct Builder<'a> {
    function: &'a mut Function,
    sites: Sites,
    assigned: Vec<bool>,
}

impl Builder<'_> {
    fn block(
        &mut self,
        block: Block,
        scope: &mut Scope,
        mut placement: Rc<Placement>,
    ) -> Result<Block, Diagnostic> {
        let mut result = Vec::new();
        for mut stmt in block {
            if matches!(stmt.kind, StmtKind::Assign(_) | StmtKind::Decl(_)) {
                let (probes, original) = self.site(stmt.clone(), &stmt, scope, &placement);
                result.extend(probes);
                stmt = original;
            } else if !stmt.kind.blocks().is_empty() {
                let header = self.header(&stmt, scope, &placement);
                for arm in 0..stmt.kind.blocks().len() {
                    let inner = std::mem::take(stmt.kind.blocks_mut()[arm]);
                    *stmt.kind.blocks_mut()[arm] = scope
                        .within(&stmt, arm, |scope| self.block(inner, scope, placement.clone()))?;
                }
                if let StmtKind::While(repeated) = &mut stmt.kind {
                    repeated.body.extend(header.clone());
                }
                result.extend(header);
            }
            scope.pass(&stmt, self.function);
            if matches!(stmt.kind, StmtKind::Directive(_)) {
                placement = Rc::new(Placement::in_scope(scope)?);
            }
            result.push(stmt);
        }
        Ok(result)
    }

    /// Statements that repeat the loads of a test or of bounds.
    fn header(&mut self, stmt: &Stmt, scope: &Scope, placement: &Rc<Placement>) -> Block {
        let mut copies = Vec::new();
        for expr in stmt.kind.exprs().into_iter().filter(|expr| expr.has_load()) {
            let copy = self.function.new_local("copy", self.function.type_of(expr), None);
            let copy = Stmt::define(copy, expr.clone(), stmt.span);
            let (probes, copy) = self.site(copy, stmt, scope, placement);
            copies.extend(probes.into_iter().chain([copy]));
        }
        copies
    }

    /// Numbers `stmt`, which does the accesses of `origin`, and gives the probes that must run before it.
    fn site(
        &mut self,
        mut stmt: Stmt,
        origin: &Stmt,
        scope: &Scope,
        placement: &Rc<Placement>,
    ) -> (Block, Stmt) {
        let mut references = self.references(&stmt);
        references.retain(|(place, _)| is_counted(place.var, self.function, placement));
        if references.is_empty() {
            return (Vec::new(), stmt);
        }
        let (home, mut rows) = (placement.home(&stmt), scope.space_rows_of(origin));
        rows.resize(home.map_or(0, |home| placement.axes(home).len()), 0.into());
        let mut probes = Vec::new();
        for row in rows.iter_mut().filter(|row| row.has_load()) {
            let shown = self.function.new_iterator("row");
            probes.push(self.probe(shown, std::mem::replace(row, shown.into()), stmt.span));
        }
        let arrays = references.iter().map(|(place, _)| place.var).collect_vec();
        for var in self.hidden_scalars(&rows, home, &arrays, placement) {
            probes.push(self.probe(var, Expr::from(var).cast(Scalar::Index), stmt.span));
        }
        stmt.attrs.set_expr(SITE, self.sites.list.len() as i64);
        let (span, label, placement) = (origin.span, origin.label.clone(), placement.clone());
        self.sites.list.push(Site {
            span,
            label,
            depth: scope.loops.len(),
            placement,
            home,
            rows,
            references,
        });
        (probes, stmt)
    }

    fn references(&self, stmt: &Stmt) -> Vec<(Access, bool)> {
        let (value, target) = match &stmt.kind {
            StmtKind::Assign(assign) => (Some(&assign.value), Some(&assign.target)),
            StmtKind::Decl(decl) => (decl.init.as_ref(), None),
            _ => (None, None),
        };
        let mut found = Vec::new();
        for expr in value.into_iter().chain(target.into_iter().flat_map(Access::operands)) {
            expr.clone().rewrite(&mut |node| {
                if let Expr::Load(place) = node {
                    found.push((place.clone(), false));
                }
            });
        }
        found.extend(target.map(|target| (target.clone(), true)));
        found
    }

    /// The scalars that decide where a site runs or its data is, other than iterators and unchanging arguments.
    fn hidden_scalars(
        &self,
        rows: &[Expr],
        home: Option<VarId>,
        arrays: &[VarId],
        placement: &Placement,
    ) -> Vec<VarId> {
        let templates = arrays.iter().filter_map(|&array| placement.template_of(array)).chain(home);
        let axes = templates.flat_map(|template| placement.axes(template));
        let alignments = arrays.iter().filter_map(|&array| placement.alignment(array));
        let mut found = Vec::new();
        for expr in (rows.iter())
            .chain(axes.flat_map(|axis| [&axis.origin, &axis.extent]))
            .chain(alignments.flat_map(|align| align.cell.iter().flatten()))
        {
            expr.walk(&mut |node| found.extend(node.named_var()));
        }
        let is_hidden = |&var: &VarId| {
            let own = &self.function.vars[var];
            let changes = self.assigned.get(var.index()) == Some(&true);
            own.rank.is_none() && own.ty.scalar.is_integer() && (own.role == Role::Local || changes)
        };
        found.into_iter().filter(is_hidden).unique().collect()
    }

    fn probe(&mut self, shown: VarId, value: Expr, span: Span) -> Stmt {
        let iterator = self.function.new_iterator("probe");
        let mark =
            Stmt::define(self.function.new_local("mark", Scalar::Index, None), 0.into(), span);
        self.sites.probes.insert(iterator, shown);
        Stmt::for_loop(iterator, Range::inclusive(value.clone(), value), 1, vec![mark], span)
    }
}
