//! Brings a function to the form that the planner takes, or says why it has to stay on one rank.

use indexmap::IndexMap;
use lxopt_ir::{Dim, Expr, Function, Role, Stmt, StmtKind, Type, VarId, attr, walk, walk_mut};
use lxopt_poly::{Model, Scope, vars};
use lxopt_sets::{Conj, Set};

use crate::builder::Builder;
use crate::operands::elements;
use crate::planner::{Planned, Refusal};

/// What was decided for the loops of the whole program does not hold for those of one rank.
const LOOP_MARKS: [&str; 8] = [
    attr::PARALLEL,
    attr::PIPELINE,
    attr::THREADS_IF,
    attr::CHUNK,
    attr::DYNAMIC,
    attr::TEAM,
    attr::VECTOR,
    attr::JAM,
];

/// The function with the sizes that its arguments fix spelled out, and with no marks for threads or vectors.
pub(crate) fn simplified(function: &Function) -> Planned<Function> {
    let mut refusal = None;
    walk(&function.body, &mut |stmt| {
        refusal = refusal
            .take()
            .or_else(|| Some(Refusal::Limit(stmt.span, obstacle(function, stmt)?.into())));
    });
    refusal.map_or(Ok(()), Err)?;
    let (mut result, assigned) = (function.clone(), function.assigned());
    let mut sizes: IndexMap<VarId, Expr> = IndexMap::new();
    let is_unknown = |node: &Expr| match node {
        Expr::Binary(..) => node.has_doubtful_divisor(),
        Expr::Load(_) | Expr::Call(..) => true,
        _ => node
            .named_var()
            .is_some_and(|var| assigned[var] || function.vars[var].role != Role::Param),
    };
    for stmt in &mut result.body {
        stmt.substitute(&|var| sizes.get(&var).cloned());
        if let StmtKind::Decl(decl) = &stmt.kind
            && let Some(init) =
                decl.init.as_ref().filter(|init| init.depth() <= 8 && !init.any(&is_unknown))
            && function.vars[decl.var].ty == Type::INDEX
            && !assigned[decl.var]
        {
            sizes.insert(decl.var, init.clone());
        }
    }
    walk_mut(&mut result.body, &mut |stmt| {
        stmt.attrs.retain(|own| !LOOP_MARKS.contains(&own.name.as_str()))
    });
    Ok(result)
}

fn obstacle(function: &Function, stmt: &Stmt) -> Option<&'static str> {
    let has =
        |test: &dyn Fn(&Expr) -> bool| stmt.kind.exprs().into_iter().any(|expr| expr.any(&test));
    if matches!(stmt.kind, StmtKind::Post(..) | StmtKind::Wait(..))
        || has(&|node| *node == Expr::Threads)
    {
        Some("it already runs on threads")
    } else if has(&|node| function.type_of(node).is_vector()) {
        Some("it already uses vectors")
    } else {
        has(&|node| matches!(node, Expr::Address(_)))
            .then_some("it takes the address of an element")
    }
}

/// The elements of an argument that the function may touch, and those that it may write.
pub(crate) struct Reach {
    pub touched: Set,
    pub written: Set,
}

/// Bounds each `*` dimension of `function` by what is accessed. Only those elements are known to exist.
pub(crate) fn bound_arguments(
    function: &mut Function,
    builder: &mut Builder,
) -> Planned<IndexMap<VarId, Reach>> {
    let is_open = |shape: &lxopt_ir::Shape| shape.dims.contains(&Dim::Unbounded);
    let mut reaches = IndexMap::new();
    if !function.params.iter().any(|param| param.shape.as_ref().is_some_and(is_open)) {
        return Ok(reaches);
    }
    let mut body = function.body.clone();
    remove_directives(&mut body);
    let mut model = Model::new(function, &Scope::of(function), &body);
    builder.adopt(&mut model);
    for param in &mut function.params {
        let Some(shape) = param.shape.as_mut().filter(|shape| is_open(shape)) else { continue };
        let name = builder.function.name_of(param.var);
        let unknown = |span| Refusal::Limit(span, format!("the extent of '{name}' is not known"));
        let (mut reach, mut possible) =
            (Reach { touched: Set::empty(), written: Set::empty() }, Vec::new());
        for statement in &model.statements {
            for reference in statement.references.iter().filter(|own| own.place.var == param.var) {
                let set = builder.project(&elements(&statement.domain, reference), |var| {
                    vars::depth_of(var).is_some()
                })?;
                let mut symbols = set
                    .pieces()
                    .iter()
                    .flat_map(Conj::vars)
                    .filter_map(|var| builder.symbols.get(var));
                if !symbols.all(|symbol| builder.names_only_arguments(symbol)) {
                    return Err(unknown(statement.stmt.span));
                }
                if reference.writes {
                    reach.written = builder.solver.coalesce(&reach.written.union(&set))?;
                }
                match reference.is_exact {
                    true => reach.touched = builder.solver.coalesce(&reach.touched.union(&set))?,
                    false => possible.push((set, statement.stmt.span)),
                }
            }
        }
        for (set, span) in possible {
            if !builder.solver.is_subset(&set, &reach.touched)? {
                return Err(unknown(span));
            }
        }
        for (dimension, dim) in
            shape.dims.iter_mut().enumerate().filter(|own| *own.1 == Dim::Unbounded)
        {
            *dim = Dim::Range(builder.range(&reach.touched, &vars::subscript(dimension).into())?);
        }
        reaches.insert(param.var, reach);
    }
    Ok(reaches)
}

pub(crate) fn remove_directives(block: &mut Vec<Stmt>) {
    block.retain(|stmt| !matches!(stmt.kind, StmtKind::Directive(_)));
    block.iter_mut().flat_map(|stmt| stmt.kind.blocks_mut()).for_each(remove_directives);
}
