//! What the passes share in walking and changing a function.

use std::collections::{HashMap, HashSet};

use lxopt_ir::{
    Access, Block, Directive, Expr, Function, Role, Shape, Span, Stmt, StmtKind, Type, VarId, walk,
};
use lxopt_poly::Scope;

/// The variables that must keep their storage: those of sealed statements, directives, attributes and addresses,
/// and those of vectors that cross rows, which only an argument allows.
pub(crate) fn pinned(function: &Function, body: &[Stmt]) -> HashSet<VarId> {
    let mut found = HashSet::new();
    walk(body, &mut |stmt| {
        for expr in stmt.attrs.exprs() {
            expr.walk(&mut |node| found.extend(node.named_var()));
        }
        match &stmt.kind {
            StmtKind::Directive(Directive::Align(align)) => {
                found.extend([align.array, align.target])
            }
            StmtKind::Directive(Directive::Distribute(own)) => found.extend([own.target]),
            _ => {}
        }
        if stmt.is_sealed() || matches!(stmt.kind, StmtKind::Directive(_)) {
            stmt.walk_exprs(&mut |node| found.extend(node.named_var()));
            stmt.walk(&mut |inner| match &inner.kind {
                StmtKind::Decl(decl) => found.extend([decl.var]),
                StmtKind::Wait(flag, _) => found.extend([flag.var]),
                _ => found.extend(inner.target().map(|target| target.var)),
            });
        }
        found.extend(
            stmt.target().filter(|place| function.crosses_rows(place)).map(|place| place.var),
        );
        for expr in stmt.kind.exprs() {
            expr.walk(&mut |node| match node {
                Expr::Load(place) if function.crosses_rows(place) => found.extend([place.var]),
                Expr::Address(place) => found.extend([place.var]),
                _ => {}
            });
        }
    });
    found
}

/// Whether the caller sees the last values of `var`.
pub(crate) fn outlives_call(function: &Function, var: VarId) -> bool {
    function.vars[var].role == Role::Param && function.is_array(var)
}

/// A new local with the name and type of `var`; a scalar if `rank` is 0.
pub(crate) fn local_like(function: &mut Function, var: VarId, rank: usize) -> VarId {
    let name = function.name_of(var).to_string();
    function.new_local(name, function.vars[var].ty, Some(rank).filter(|&rank| rank > 0))
}

/// The uninitialized declaration of `var`, after unchanging copies of any sizes that may change.
pub(crate) fn declare(
    function: &mut Function,
    scope: &Scope,
    var: VarId,
    mut shape: Shape,
    span: Span,
) -> Block {
    let mut block = Vec::new();
    for size in shape.exprs_mut().into_iter().filter(|size| !scope.is_stable(size)) {
        let copy = function.new_local("size", Type::INDEX, None);
        block.push(Stmt::define(copy, std::mem::replace(size, copy.into()), span));
    }
    block.push(Stmt::declare_uninit(var, function.is_array(var).then_some(shape), span));
    block
}

/// `to[cell] = from[cell];`
pub(crate) fn copy(function: &Function, to: VarId, from: VarId, cell: &[Expr], span: Span) -> Stmt {
    Stmt::assign(
        Access::new(to, cell.to_vec()),
        function.read(&Access::new(from, cell.to_vec())),
        span,
    )
}

/// Lets `visit` change the statements of each block from a position on, in the order of the text, outer ones first.
/// It is called again at the same position for as long as it returns true. Returns whether it ever did.
pub(crate) fn rewrite_blocks(
    function: &mut Function,
    visit: &mut impl FnMut(&mut Function, &Scope, &mut Block, usize) -> bool,
) -> bool {
    fn descend(
        function: &mut Function,
        scope: &mut Scope,
        block: &mut Block,
        visit: &mut impl FnMut(&mut Function, &Scope, &mut Block, usize) -> bool,
    ) -> bool {
        let (mut changed, mut position) = (false, 0);
        while position < block.len() {
            if visit(function, scope, block, position) {
                changed = true;
                continue;
            }
            let stmt = &mut block[position];
            for arm in 0..if stmt.is_sealed() { 0 } else { stmt.kind.blocks().len() } {
                changed |= scope
                    .within_mut(stmt, arm, |scope, inner| descend(function, scope, inner, visit));
            }
            scope.pass(stmt, function);
            position += 1;
        }
        changed
    }
    let mut scope = Scope::of(function);
    let mut body = std::mem::take(&mut function.body);
    let changed = descend(function, &mut scope, &mut body, visit);
    function.body = body;
    changed
}

/// Changes to statements, which are named by how many [`walk`] visits before them.
#[derive(Default)]
pub(crate) struct Edits(HashMap<usize, Edit>);

/// The changes to one statement.
#[derive(Default)]
pub(crate) struct Edit {
    pub before: Block,
    pub after: Block,
    /// What goes at the start and at the end of a loop's body.
    pub around_body: [Block; 2],
    pub is_removed: bool,
    /// Whether this assignment is to declare its target.
    pub declares: bool,
}

impl Edits {
    pub fn at(&mut self, ordinal: usize) -> &mut Edit {
        self.0.entry(ordinal).or_default()
    }

    /// Makes the changes. A `for` or an `if` that they leave empty goes too.
    pub fn apply(mut self, body: &mut Block) {
        self.block(body, &mut 0);
    }

    fn block(&mut self, block: &mut Block, next: &mut usize) {
        let is_hollow = |stmt: &Stmt| stmt.kind.blocks().iter().all(|inner| inner.is_empty());
        for mut stmt in std::mem::take(block) {
            let edit = self.0.remove(next).unwrap_or_default();
            *next += 1;
            let was_hollow = is_hollow(&stmt);
            stmt.kind.blocks_mut().into_iter().for_each(|inner| self.block(inner, next));
            let [start, end] = edit.around_body;
            match &mut stmt.kind {
                StmtKind::For(counted) => {
                    counted.body.splice(0..0, start);
                    counted.body.extend(end);
                }
                StmtKind::Assign(assign) if edit.declares => {
                    stmt.kind =
                        Stmt::define(assign.target.var, assign.value.clone(), stmt.span).kind
                }
                _ => {}
            }
            let is_emptied =
                !was_hollow && is_hollow(&stmt) && !matches!(stmt.kind, StmtKind::While(_));
            block.extend(edit.before);
            block.extend((!edit.is_removed && !is_emptied).then_some(stmt));
            block.extend(edit.after);
        }
    }
}
