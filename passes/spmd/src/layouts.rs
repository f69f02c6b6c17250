//! The layouts that are worth trying, and their directives.
//!
//! A layout starts from one loop of one statement: every array that the loop runs along is distributed in that
//! dimension. From the deepest statement to the shallowest, each then extends it to the arrays that it uses alongside.

use indexmap::IndexMap;
use itertools::Itertools;
use lxopt_ir::{
    Align, BinaryOp, Block, Dim, Directive, Distribute, Expr, Format, Function, Range, Role, Shape,
    Span, Stmt, StmtKind, Type, Var, VarId,
};

/// An assignment, as the iterator that each subscript of each of its arrays follows. The target comes first.
pub(crate) struct Use {
    pub loops: Vec<VarId>,
    arrays: Vec<(VarId, Vec<Option<VarId>>)>,
    /// Whether a bound of one of its loops names another.
    pub is_triangular: bool,
}

/// For each distributed array, its dimension and a number that it shares with those that line up with it.
pub(crate) type Layout = IndexMap<VarId, (usize, usize)>;

/// The assignments in `block` that name any of `arrays`, deepest first.
pub(crate) fn uses(block: &[Stmt], arrays: &IndexMap<VarId, Shape>) -> Vec<Use> {
    let mut found = Vec::new();
    collect(block, arrays, &mut Vec::new(), false, &mut found);
    found.sort_by_key(|own| std::cmp::Reverse(own.loops.len()));
    found
}

fn collect(
    block: &[Stmt],
    arrays: &IndexMap<VarId, Shape>,
    loops: &mut Vec<VarId>,
    is_triangular: bool,
    found: &mut Vec<Use>,
) {
    for stmt in block {
        if stmt.kind.blocks().is_empty() {
            let mut places = stmt.target().into_iter().collect_vec();
            stmt.walk_exprs(&mut |expr| {
                if let Expr::Load(place) = expr {
                    places.push(place)
                }
            });
            let follows = |subscript: &Expr| {
                loops.iter().copied().rfind(|&var| subscript.mentions(var) && !subscript.has_load())
            };
            let own = places.into_iter().filter(|place| arrays.contains_key(&place.var));
            let own = own
                .map(|place| (place.var, place.subscripts.iter().map(follows).collect()))
                .collect_vec();
            found.extend((!own.is_empty()).then(|| Use {
                loops: loops.clone(),
                arrays: own,
                is_triangular,
            }));
        }
        let depends =
            stmt.kind.exprs().into_iter().any(|expr| loops.iter().any(|&var| expr.mentions(var)));
        let outer = loops.len();
        loops.extend(stmt.as_loop().map(|counted| counted.var));
        for inner in stmt.kind.blocks() {
            collect(
                inner,
                arrays,
                loops,
                is_triangular || depends && stmt.as_loop().is_some(),
                found,
            );
        }
        loops.truncate(outer);
    }
}

/// The layouts that start from each loop of the first `seeds` of `uses`.
pub(crate) fn layouts(uses: &[Use], seeds: usize) -> Vec<Layout> {
    let starts =
        uses.iter().take(seeds).flat_map(|seed| seed.loops.iter().map(move |&var| (seed, var)));
    let grown = starts.filter_map(|(seed, iterator)| {
        let mut layout = Layout::new();
        seed.spread(iterator, 0, &mut layout);
        (!layout.is_empty()).then(|| grow(layout, uses))
    });
    grown
        .unique_by(|layout| {
            layout.iter().map(|(&array, own)| (array, own.0)).sorted().collect_vec()
        })
        .collect()
}

fn grow(mut layout: Layout, uses: &[Use]) -> Layout {
    for (number, own) in uses.iter().enumerate() {
        let placed = own.arrays.iter().filter_map(|(array, follows)| {
            layout.get(array).map(|&(dimension, group)| (follows[dimension], group))
        });
        let first_free = || Some((own.arrays[0].1.iter().flatten().next().copied()?, number + 1));
        let is_free = own.arrays.iter().all(|(array, _)| !layout.contains_key(array));
        let along = placed.into_iter().find_map(|(iterator, group)| Some((iterator?, group)));
        if let Some((iterator, group)) = if is_free { first_free() } else { along } {
            own.spread(iterator, group, &mut layout);
        }
    }
    layout
}

impl Use {
    fn spread(&self, iterator: VarId, group: usize, layout: &mut Layout) {
        for (array, follows) in &self.arrays {
            if let Some(dimension) = follows.iter().position(|&own| own == Some(iterator)) {
                layout.entry(*array).or_insert((dimension, group));
            }
        }
    }
}

/// The directives that give `layout`. `bounded` has the bounds that `function` may lack.
pub(crate) fn directives(
    function: &mut Function,
    layout: &Layout,
    format: Format,
    bounded: &IndexMap<VarId, Shape>,
    span: Span,
) -> Block {
    let (mut list, range) =
        (Vec::new(), |array: &VarId| bounded[array].dims[layout[array].0].range().cloned());
    for group in layout.values().map(|own| own.1).unique() {
        let arrays =
            layout.iter().filter(|own| own.1.1 == group).map(|own| *own.0).sorted().collect_vec();
        let ranges = arrays.iter().filter_map(range).unique().collect_vec();
        let is_open = |var: &VarId| {
            function
                .params
                .iter()
                .any(|own| own.var == *var && own.shape.as_ref() != Some(&bounded[var]))
        };
        if ranges.len() == 1 && !arrays.iter().any(is_open) {
            for array in arrays {
                let formats = (0..bounded[&array].dims.len())
                    .map(|own| if own == layout[&array].0 { format } else { Format::Local });
                list.push(Directive::Distribute(Distribute {
                    target: array,
                    formats: formats.collect(),
                }));
            }
            continue;
        }
        let hull = |op, ends: Vec<Expr>| {
            Expr::chain(op, ends.into_iter().unique()).expect("a group has an array")
        };
        let start = hull(BinaryOp::Min, ranges.iter().map(|own| own.start.clone()).collect());
        let whole = Range::exclusive(
            start,
            hull(BinaryOp::Max, ranges.iter().map(Range::past_end).collect()),
        );
        let target = function.vars.push(Var {
            name: "E".into(),
            role: Role::Template,
            ty: Type::INDEX,
            rank: Some(1),
        });
        list.push(Directive::Template(
            target,
            Shape { dims: vec![Dim::Range(whole)], ..Shape::default() },
        ));
        for array in arrays {
            let dummy = function.new_iterator("i");
            let dummies = (0..bounded[&array].dims.len())
                .map(|own| (own == layout[&array].0).then_some(dummy));
            list.push(Directive::Align(Align {
                array,
                dummies: dummies.collect(),
                target,
                cell: vec![Some(dummy.into())],
            }));
        }
        list.push(Directive::Distribute(Distribute { target, formats: vec![format] }));
    }
    list.into_iter().map(|directive| Stmt::new(StmtKind::Directive(directive), span)).collect()
}
