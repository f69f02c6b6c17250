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
use lxopt_poly::tidy;
use lxopt_ranks::Aligned;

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
    // A matrix that follows no loop of the others is spread all the same, or memory would not shrink with more ranks.
    let all = uses.iter().flat_map(|own| &own.arrays);
    let rank = all
        .clone()
        .filter(|own| layout.contains_key(&own.0))
        .map(|own| own.1.len())
        .max()
        .unwrap_or(0);
    for (number, (array, follows)) in all.enumerate().filter(|own| own.1.1.len() >= rank.max(2)) {
        if let Some(dimension) = follows.iter().position(Option::is_some) {
            layout.entry(*array).or_insert((dimension, uses.len() + 1 + number));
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
        let along = arrays.iter().map(|array| (*array, vec![Some(layout[array].0)])).collect_vec();
        list.extend(along_dimensions(function, &along, format, bounded));
    }
    statements(list, span)
}

/// The directives for a grid whose axes follow `rows` and `columns`. A matrix that follows one only gives the other a
/// dimension too, so that no rank holds more than its share.
pub(crate) fn grid_directives(
    function: &mut Function,
    [rows, columns]: [&Layout; 2],
    format: Format,
    bounded: &IndexMap<VarId, Shape>,
) -> Block {
    let dimensions = |array: &VarId| {
        let [first, second] = [rows, columns].map(|layout| layout.get(array).map(|own| own.0));
        let free = |taken| (0..bounded[array].dims.len()).find(|&own| Some(own) != taken);
        let second = second.filter(|_| second != first).or_else(|| free(first));
        (*array, vec![first.or_else(|| free(second)), second])
    };
    let along = rows.keys().chain(columns.keys()).sorted().dedup().map(dimensions).collect_vec();
    statements(along_dimensions(function, &along, format, bounded), function.span)
}

/// A template with which each array is aligned by some of its dimensions.
fn along_dimensions(
    function: &mut Function,
    arrays: &[(VarId, Vec<Option<usize>>)],
    format: Format,
    bounded: &IndexMap<VarId, Shape>,
) -> Vec<Directive> {
    let mut aligned = Vec::new();
    for (array, dimensions) in arrays {
        let dims = &bounded[array].dims;
        let dummy = |own| {
            dimensions
                .iter()
                .position(|&used| used == Some(own))
                .map(|at| function.new_iterator(["i", "j"][at]))
        };
        let dummies = (0..dims.len()).map(dummy).collect_vec();
        let cell =
            |own: &Option<usize>| Some((dummies[(*own)?]?.into(), dims[(*own)?].range()?.clone()));
        aligned.push(Aligned {
            array: *array,
            cells: dimensions.iter().map(cell).collect(),
            dummies,
        });
    }
    template(function, aligned, format)
}

/// A distributed template that is just large enough for `arrays`, and their alignments.
pub(crate) fn template(
    function: &mut Function,
    arrays: Vec<Aligned>,
    format: Format,
) -> Vec<Directive> {
    let rank = arrays[0].cells.len();
    let dim = |position: usize| {
        let ranges = arrays.iter().filter_map(|own| Some(&own.cells[position].as_ref()?.1));
        let start =
            Expr::chain(BinaryOp::Min, ranges.clone().map(|own| own.start.clone()).unique());
        let end = Expr::chain(BinaryOp::Max, ranges.map(Range::past_end).unique());
        let [start, end] = [start, end].map(|own| tidy(own.unwrap_or(0.into()), function));
        Dim::Range(Range::exclusive(start, end))
    };
    let shape = Shape { dims: (0..rank).map(dim).collect(), ..Shape::default() };
    let target = function.vars.push(Var {
        name: "E".into(),
        role: Role::Template,
        ty: Type::INDEX,
        rank: Some(rank),
    });
    let alignments = arrays.into_iter().map(|Aligned { array, dummies, cells }| {
        let cell = cells.into_iter().map(|own| Some(own?.0)).collect();
        Directive::Align(Align { array, dummies, target, cell })
    });
    let distribute = Directive::Distribute(Distribute { target, formats: vec![format; rank] });
    [Directive::Template(target, shape)].into_iter().chain(alignments).chain([distribute]).collect()
}

pub(crate) fn statements(directives: Vec<Directive>, span: Span) -> Block {
    directives
        .into_iter()
        .map(|directive| Stmt::new(StmtKind::Directive(directive), span))
        .collect()
}
