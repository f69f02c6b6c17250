//! Recognizes a closure nest.

use itertools::Itertools;
use lxopt_ir::{Access, BinaryOp, Block, Expr, Function, Loop, Range, Span, Stmt, StmtKind, VarId};
use lxopt_poly::{Model, Reference, Scope};

/// A perfect nest whose steps update every cell of some square tables from their pivot lines.
pub(super) struct Closure {
    /// The iterator of the steps.
    pub pivot: VarId,
    /// The iterators of a cell's row and column.
    pub axes: [VarId; 2],
    pub body: Block,
    pub span: Span,
    pub lines: Vec<Line>,
    /// The subscripts that the body uses only under a test, each with the range that its array allows.
    unproved: Vec<(Expr, Range)>,
}

/// A pivot row or column that the body reads.
pub(super) struct Line {
    /// The table's cell, over the nest's axes.
    pub cell: Access,
    /// The axis that the line runs along. The pivot stands in for the other.
    pub along: usize,
}

impl Closure {
    /// The closure that `stmt` is; the reason if it is nearly one; `None` if it is nothing like one.
    pub fn of(stmt: &Stmt, function: &Function, scope: &Scope) -> Option<Result<Self, String>> {
        let steps = stmt.as_loop()?;
        let outer = only_loop(&steps.body)?;
        let inner = only_loop(&outer.body)?;
        if stmt.any(&Stmt::is_sealed) || !inner.body.iter().all(is_straight) {
            return None;
        }
        let model = Model::new(function, scope, &inner.body);
        let is_local = |var| model.locals.iter().any(|local| local.var == var);
        let places = |writes: bool| {
            let references = model.statements.iter().flat_map(|own| &own.references);
            references
                .filter(move |own| own.writes == writes && !is_local(own.place.var))
                .map(|own| &own.place)
                .unique()
        };
        let cells = places(true).collect_vec();
        let mut closure = Self {
            pivot: steps.var,
            axes: [outer.var, inner.var],
            body: inner.body.clone(),
            span: stmt.span,
            lines: Vec::new(),
            unproved: Vec::new(),
        };
        if cells.first()?.subscripts.last()?.mentions(outer.var) {
            closure.axes.reverse();
        }
        for (&cell, along) in cells.iter().cartesian_product(0..2) {
            let line = Line { cell: cell.clone(), along };
            if closure.is_cell(cell, &model) && places(false).contains(&closure.place(&line)) {
                closure.lines.push(line);
            }
        }
        if closure.lines.iter().map(|line| line.along).all_equal() {
            return None;
        }
        let checked = check_ranges([steps, outer, inner], &model)
            .and_then(|()| closure.check_places(&cells, places(false), &model, function))
            .and_then(|()| closure.find_unproved(&model, function, scope));
        Some(checked.map(|()| closure))
    }

    /// A line as the body reads it.
    pub fn place(&self, line: &Line) -> Access {
        let mut place = line.cell.clone();
        let across = self.axes[1 - line.along];
        for subscript in &mut place.subscripts {
            subscript.substitute(&|var| (var == across).then(|| self.pivot.into()));
        }
        place
    }

    /// Tests that copying whole lines over `range` stays within their arrays.
    pub fn bounds_tests(&self, range: &Range) -> Vec<Expr> {
        let at = |subscript: &Expr, value: Expr| {
            let mut subscript = subscript.clone();
            subscript.substitute(&|var| self.axes.contains(&var).then(|| value.clone()));
            subscript
        };
        let tests = self.unproved.iter().flat_map(|(subscript, allowed)| {
            let past_end = at(subscript, range.past_end() - 1) + 1;
            [
                (allowed.start.clone(), at(subscript, range.start.clone())),
                (past_end, allowed.past_end()),
            ]
        });
        tests
            .filter(|(low, high)| low != high)
            .unique()
            .map(|(low, high)| Expr::binary(BinaryOp::Le, low, high))
            .collect()
    }

    /// Whether `place` has one subscript for each axis, at a constant offset, and otherwise stays where it is.
    fn is_cell(&self, place: &Access, model: &Model) -> bool {
        // What could stand before the body is still out of reach outside it, and may follow the pivot.
        let declared = model.preamble.iter().flat_map(Stmt::declared).collect_vec();
        let moves = |subscript: &&Expr| {
            let mut changing =
                model.varying.iter().chain(&declared).chain(&self.axes).chain([&self.pivot]);
            subscript.has_load() || changing.any(|&var| subscript.mentions(var))
        };
        let iterator = |subscript: &Expr| match subscript {
            Expr::Binary(BinaryOp::Add | BinaryOp::Sub, base, offset) => {
                offset.as_int().map(|_| (**base).clone())
            }
            _ => Some(subscript.clone()),
        };
        let moving = place.subscripts.iter().filter(moves).map(iterator).collect_vec();
        place.lanes == 1
            && moving.len() == 2
            && self.axes.iter().all(|&axis| moving.contains(&Some(axis.into())))
    }

    fn check_places<'a>(
        &self,
        cells: &[&Access],
        mut reads: impl Iterator<Item = &'a Access>,
        model: &Model,
        function: &Function,
    ) -> Result<(), String> {
        let show = |place: &Access| function.show(&function.read(place));
        let mut stray = cells.iter().filter(|cell| !self.is_cell(cell, model));
        if let Some(place) = stray.next().or(cells.iter().duplicates_by(|cell| cell.var).next()) {
            return Err(format!("it also writes '{}'", show(place)));
        }
        let is_stray = |place: &&Access| {
            cells.iter().any(|cell| cell.var == place.var)
                && !cells.contains(place)
                && !self.lines.iter().any(|line| self.place(line) == **place)
        };
        reads.find(is_stray).map_or(Ok(()), |place| {
            Err(format!("'{}' is not the cell, its pivot row or its pivot column", show(place)))
        })
    }

    /// A table that the body always touches has the whole square. Any other must be asked at run time.
    fn find_unproved(
        &mut self,
        model: &Model,
        function: &Function,
        scope: &Scope,
    ) -> Result<(), String> {
        let always = model.statements.iter().filter(|statement| {
            statement.domain.pieces().iter().any(|piece| piece.constraints().is_empty())
        });
        let is_certain = |own: &&Reference| own.is_exact && own.guard.constraints().is_empty();
        let touched =
            always.flat_map(|own| &own.references).filter(is_certain).map(|own| own.place.var);
        let touched = touched.collect_vec();
        for Line { cell, .. } in self.lines.iter().filter(|own| !touched.contains(&own.cell.var)) {
            for (subscript, dim) in cell.subscripts.iter().zip(&scope.shapes[&cell.var].dims) {
                let name = function.name_of(cell.var);
                let allowed = dim.range().ok_or_else(|| {
                    format!("'{name}' is touched only under a test, and its bounds are not known")
                })?;
                self.unproved.push((subscript.clone(), allowed.clone()));
            }
        }
        Ok(())
    }
}

fn only_loop(block: &[Stmt]) -> Option<&Loop> {
    block.iter().exactly_one().ok()?.as_loop()
}

/// Whether it consists of assignments, tests and scalars that the model lists.
fn is_straight(stmt: &Stmt) -> bool {
    !stmt.any(&|inner| match &inner.kind {
        StmtKind::Assign(_) | StmtKind::If(_) | StmtKind::Block(_) => false,
        StmtKind::Decl(decl) => decl.shape.is_some(),
        _ => true,
    })
}

fn check_ranges(loops: [&Loop; 3], model: &Model) -> Result<(), String> {
    let Range { start, end, .. } = &loops[0].range;
    if model.varying.iter().any(|&var| start.mentions(var) || end.mentions(var)) {
        return Err("its bounds change while it runs".into());
    }
    let is_alike = loops.iter().map(|own| (&own.range.start, own.range.past_end())).all_equal();
    if !is_alike || loops.iter().any(|own| own.step.as_int() != Some(1)) {
        return Err("its three loops do not count up through one range".into());
    }
    Ok(())
}
