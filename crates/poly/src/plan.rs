//! The one form of plan: a tuple for each statement, read from and written to `#[schedule]`.

use index_vec::IndexVec;
use lxopt_ir::{AttrValue, Attrs, Diagnostic, Entry, Function, Stmt, StmtKind, attr};
use lxopt_sets::Aff;

use crate::{Model, Region, StmtId};

/// An order for the instances of a model: lexicographic by these tuples, and ties in the original order.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Plan {
    /// Each statement's tuple. Missing rows at the end count as zero.
    pub tuples: IndexVec<StmtId, Vec<Row>>,
}

/// One entry of a tuple.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Row {
    /// A function of the statement's iterators and the parameters.
    pub value: Aff,
    /// The attributes of the loop that scans it.
    pub attrs: Attrs,
}

impl<T: Into<Aff>> From<T> for Row {
    fn from(value: T) -> Self {
        Self { value: value.into(), attrs: Attrs::default() }
    }
}

impl Plan {
    /// The plan with these rows for each statement of `model`.
    pub fn from_fn<R: Into<Row>>(model: &Model, mut rows: impl FnMut(StmtId) -> Vec<R>) -> Self {
        Self {
            tuples: model
                .statements
                .indices()
                .map(|id| rows(id).into_iter().map(Into::into).collect())
                .collect(),
        }
    }

    /// The original order, with the attributes of the original loops.
    pub fn original(model: &Model) -> Self {
        let mut plan = Self::from_fn(model, |id| model.original_order(id));
        for (tuple, statement) in plan.tuples.iter_mut().zip(&model.statements) {
            for (row, &own) in tuple.iter_mut().skip(1).step_by(2).zip(&statement.loops) {
                row.attrs = model.loops[own].attrs.clone();
            }
        }
        plan
    }

    /// The plan that a region's statements carry, or else their original order.
    pub fn current(model: &mut Model, region: &Region) -> Result<Self, Diagnostic> {
        if region.is_planned() {
            Self::read(model, region.function)
        } else {
            Ok(Self::original(model))
        }
    }

    /// The tuples on the statements of a planned region.
    ///
    /// The first value of a `var` needs none: it is then computed just before the next statement of its loop body, or
    /// if that is a loop, before everything else.
    pub fn read(model: &mut Model, function: &Function) -> Result<Self, Diagnostic> {
        let mut tuples: IndexVec<StmtId, Option<Vec<Row>>> =
            index_vec::index_vec![None; model.statements.len()];
        for id in model.statements.indices().rev() {
            let statement = &model.statements[id];
            let span = statement.stmt.span;
            let Some(entries) = statement.stmt.attrs.tuple(attr::SCHEDULE).map(<[Entry]>::to_vec)
            else {
                if !statement.initializes {
                    let message = format!(
                        "this is not affine, so it is planned as one statement and needs one '#[{}]'",
                        attr::SCHEDULE
                    );
                    return Err(Diagnostic::error(span, message));
                }
                let is_neighbour =
                    model.statements.get(id + 1).is_some_and(|next| next.loops == statement.loops);
                tuples[id] = tuples.get(id + 1).filter(|_| is_neighbour).cloned().flatten();
                continue;
            };
            let row =
                |entry: Entry| match model.translate(id, function, |read| read.aff(&entry.expr)) {
                    Some(value) => Ok(Row { value, attrs: entry.attrs }),
                    None => Err(Diagnostic::error(
                        span,
                        format!(
                            "the entry '{}' of the tuple is not quasi-affine",
                            function.show(&entry.expr)
                        ),
                    )),
                };
            tuples[id] = Some(entries.into_iter().map(row).collect::<Result<_, _>>()?);
        }
        let has_early = tuples.iter().any(Option::is_none);
        let complete = |tuple: Option<Vec<Row>>| match tuple {
            None => vec![0.into()],
            Some(rows) => has_early.then(|| 1.into()).into_iter().chain(rows).collect(),
        };
        Ok(Self { tuples: tuples.into_iter().map(complete).collect() })
    }

    /// The length of the longest tuple.
    pub fn levels(&self) -> usize {
        self.tuples.iter().map(Vec::len).max().unwrap_or(0)
    }

    /// A statement's row at `level`.
    pub fn value(&self, id: StmtId, level: usize) -> Aff {
        self.tuples[id].get(level).map_or_else(Aff::default, |row| row.value.clone())
    }

    /// Whether constant rows alone put every instance of `first` before every instance of `second`.
    pub fn plain_precedes(&self, first: StmtId, second: StmtId) -> bool {
        let constants = |level| {
            self.value(first, level).as_constant().zip(self.value(second, level).as_constant())
        };
        // Threads keep no order along their row.
        let is_serial = |&level: &usize| {
            let row = self.tuples[first].get(level);
            !row.is_some_and(|row| row.attrs.has(attr::PARALLEL) || row.attrs.has(attr::PIPELINE))
        };
        (0..self.tuples[first].len().max(self.tuples[second].len()))
            .take_while(is_serial)
            .map_while(constants)
            .find(|(a, b)| a != b)
            .is_some_and(|(a, b)| a < b)
    }

    /// Puts the tuples on the statements of the region that `model` was built from. The model's ordinals are then stale.
    pub fn write(&self, model: &Model, region: &mut Region) {
        let (levels, needs_block) = (self.levels(), !region.stands_alone && !region.is_planned());
        model.annotate(region, &mut |id, stmt| {
            let rows = self.tuples[id]
                .iter()
                .cloned()
                .chain(std::iter::repeat_with(Row::default))
                .take(levels);
            let entries =
                rows.map(|row| Entry { expr: model.expr(id, &row.value), attrs: row.attrs });
            stmt.attrs.set(attr::SCHEDULE, AttrValue::Tuple(entries.collect()));
        });
        if needs_block {
            let (mut body, planned): (Vec<_>, _) =
                region.body.drain(..).partition(|stmt| region.scope.is_hoistable(stmt));
            body.push(
                Stmt::new(StmtKind::Block(planned), model.span())
                    .with_attrs(Attrs::flag(attr::PLAN)),
            );
            region.body = body;
        }
    }
}

impl Model {
    /// Shows `visit` each statement of the model where it stands in its region, to change or to replace.
    pub fn annotate(&self, region: &mut Region, visit: &mut impl FnMut(StmtId, &mut Stmt)) {
        self.annotate_block(&mut region.body, visit, &mut 0, &mut StmtId::new(0));
    }

    fn annotate_block(
        &self,
        block: &mut [Stmt],
        visit: &mut impl FnMut(StmtId, &mut Stmt),
        ordinal: &mut usize,
        next: &mut StmtId,
    ) {
        for stmt in block {
            if self.statements.get(*next).is_some_and(|statement| statement.ordinal == *ordinal) {
                stmt.walk(&mut |_| *ordinal += 1);
                visit(*next, stmt);
                *next += 1;
            } else {
                *ordinal += 1;
                stmt.kind
                    .blocks_mut()
                    .into_iter()
                    .for_each(|inner| self.annotate_block(inner, visit, ordinal, next));
            }
        }
    }
}
