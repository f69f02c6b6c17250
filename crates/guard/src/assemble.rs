//! Puts the test together: requirements, subscripts within their dimensions, and arrays apart.

use itertools::Itertools;
use lxopt_ir::{Access, BinaryOp, Dim, Expr, Function, Layout, MathFn, Shape, Span, VarId};

use crate::footprint::Footprint;
use crate::interval::Bounder;
use crate::program::{FAR, Program, all, any, at_most, not, select};
use crate::rows::{Level, Rows, are_apart, are_tables_apart};
use crate::scan::{self, Findings, Task, Unforeseeable};
use crate::sites::{Reader, Site, Use};
use crate::{Extent, Guard, Overlap, Promises, Untestable, hopeless};

pub(crate) enum Fault {
    /// The dimensions that were recovered for this array cannot be confirmed.
    WrongDimensions(VarId),
    Untestable(Untestable),
}

fn untestable(span: Span, message: String, is_about_overlap: bool) -> Fault {
    Fault::Untestable(Untestable { span, message, is_about_overlap })
}

/// The memory that an argument accesses.
enum Memory {
    /// From one address to before another; both are zero if it accesses nothing.
    Bytes([Expr; 2]),
    /// Boxes of rows, each with whether they ascend and whether they descend. There is one if they are written.
    Rows(Vec<(Rows, [Expr; 2])>),
    /// This statement might access anything.
    Unknown(Span),
}

struct Argument {
    array: VarId,
    is_written: bool,
    memory: Memory,
}

/// Writes the test, and drops the first extents that are neither promised nor tested.
pub(crate) fn write(
    function: &mut Function,
    promises: &Promises,
    recovered: &[VarId],
) -> Result<Guard, Fault> {
    let (reader, sites) = Reader::read(function);
    let mut writer =
        Writer { bounder: Bounder::new(reader), tests: Vec::new(), unbounded: Vec::new() };
    sites.iter().try_for_each(|site| writer.requirement(site))?;
    let (mut arguments, mut tables) = (Vec::new(), Vec::new());
    for (array, shape) in
        function.params.iter().filter_map(|param| Some((param.var, param.shape.as_ref()?)))
    {
        let mut footprint = Footprint::of(array, &sites, &mut writer.bounder);
        writer.within_extents(&mut footprint, shape, (promises.first_extent_binds)(array))?;
        if shape.layout == Layout::Rows {
            tables.push(footprint);
            continue;
        }
        let memory = writer.memory(&footprint, shape, recovered.contains(&array))?;
        arguments.push(Argument { array, is_written: footprint.is_written, memory });
    }
    // Memory is read only once all that needs no load has been tested.
    let flat = arguments.len();
    writer.all_apart(&arguments, 0, promises)?;
    let findings = writer.scan(&sites, &arguments, &tables, promises)?;
    for table in &tables {
        let memory = writer.rows(table, findings.as_ref())?;
        arguments.push(Argument { array: table.array, is_written: table.is_written, memory });
    }
    writer.all_apart(&arguments, flat, promises)?;
    let written = arguments.into_iter().filter(|argument| argument.is_written).map(|argument| {
        let extent = match argument.memory {
            Memory::Bytes(bytes) => Some(Extent { rows: None, bytes }),
            Memory::Rows(boxes) => {
                boxes.first().map(|only| only.0.extent(&mut writer.bounder.program))
            }
            Memory::Unknown(_) => None,
        };
        (argument.array, extent)
    });
    let written = written.collect();
    let Writer { bounder, tests, unbounded } = writer;
    let mut guard = Guard { setup: bounder.program.function, holds: all(tests), written };
    for param in function.params.iter_mut().filter(|param| unbounded.contains(&param.var)) {
        param.shape.iter_mut().for_each(|shape| shape.dims[0] = Dim::Unbounded);
    }
    guard.setup.params.clone_from(&function.params);
    Ok(guard)
}

struct Writer<'a> {
    bounder: Bounder<'a>,
    /// Each is evaluated only if those before it hold.
    tests: Vec<Expr>,
    unbounded: Vec<VarId>,
}

impl Writer<'_> {
    fn name(&self, array: VarId) -> &str {
        self.bounder.reader.function.name_of(array)
    }

    fn requirement(&mut self, site: &Site) -> Result<(), Fault> {
        let Use::Requirement { value, least, most } = site.what else { return Ok(()) };
        let fault = |how: &str| {
            untestable(
                site.span,
                format!("an integer here {how} leave the range in which it is modelled"),
                false,
            )
        };
        for piece in site.domain.points.pieces() {
            let interval = self.bounder.interval(value, &site.domain.iterators, piece);
            let [low, high] = interval.ends().ok_or_else(|| fault("might"))?;
            let most = most.as_int().map_or(most.clone(), |most| most.min(FAR - 1).into());
            let least = least.as_int().map_or(least.clone(), |least| least.max(1 - FAR).into());
            let is_within = all([at_most(least, low), at_most(high, most)]);
            if is_within == Expr::bool(false) && site.domain.is_exact {
                return Err(fault("does"));
            }
            self.tests.push(any([not(self.bounder.is_reached(piece)), is_within]));
        }
        Ok(())
    }

    fn is_from_data(&self, subscript: &Expr) -> bool {
        subscript.any(&|node| match node {
            Expr::Var(var) => {
                self.bounder.reader.definitions.get(var).is_some_and(|own| own.has_load())
            }
            _ => matches!(node, Expr::Load(_)),
        })
    }

    /// Tests the subscripts that have bounds against the extents, and bounds the others by them.
    fn within_extents(
        &mut self,
        footprint: &mut Footprint,
        shape: &Shape,
        first_extent_binds: bool,
    ) -> Result<(), Fault> {
        for (position, dim) in shape.dims.iter().enumerate() {
            let Some(range) = dim.range() else { continue };
            let (start, last) = (range.start.clone(), range.past_end() - 1);
            let binds = position > 0 || first_extent_binds;
            let is_from_data = !footprint.references.is_empty()
                && footprint
                    .references
                    .iter()
                    .all(|own| self.is_from_data(&own.access.subscripts[position]));
            match (
                hopeless::leaves_extent(footprint, position, range, &mut self.bounder),
                footprint.dims[position].clone(),
            ) {
                (Some(span), _) if binds => {
                    return Err(untestable(
                        span,
                        format!(
                            "a subscript leaves its dimension of '{}'",
                            self.name(footprint.array)
                        ),
                        false,
                    ));
                }
                // The range of a byte says little, and a test of it against a shorter table would always fail.
                (None, Ok(_)) if is_from_data && binds => {
                    footprint.dims[position] = Ok([start, last])
                }
                (None, Ok([least, most])) if !is_from_data => {
                    self.tests.extend([at_most(start, least), at_most(most, last)])
                }
                (None, Err(_)) if binds => footprint.dims[position] = Ok([start, last]),
                _ => self.unbounded.push(footprint.array),
            }
        }
        Ok(())
    }

    fn memory(
        &mut self,
        footprint: &Footprint,
        shape: &Shape,
        is_recovered: bool,
    ) -> Result<Memory, Fault> {
        let (array, name) = (footprint.array, self.name(footprint.array).to_owned());
        let has_gaps = shape.layout != Layout::Dense;
        let mut ends = match footprint.dims.iter().cloned().collect::<Result<Vec<_>, _>>() {
            Ok(ends) => ends,
            Err(_) if is_recovered && footprint.is_written => {
                return Err(Fault::WrongDimensions(array));
            }
            Err(span) if has_gaps && footprint.is_written => return Err(self.tangled(array, span)),
            Err(span) => return Ok(Memory::Unknown(span)),
        };
        if let (Layout::Strided(strides), true) = (&shape.layout, is_recovered)
            && let Some(span) = hopeless::other_shape(footprint, strides, &mut self.bounder)
        {
            return Err(untestable(
                span,
                format!("'{name}' is used in more than one shape"),
                false,
            ));
        }
        let program = &mut self.bounder.program;
        for end in ends.iter_mut().flatten() {
            *end = select(footprint.is_used.clone(), end.clone(), 0.into());
        }
        match &shape.layout {
            Layout::Dense | Layout::Rows => {}
            Layout::Strided(strides) => {
                if footprint.is_written {
                    let are_distinct = are_cells_distinct(&ends, strides, program);
                    if is_recovered && are_distinct == Expr::bool(false) {
                        return Err(Fault::WrongDimensions(array));
                    }
                    self.tests.push(any([not(footprint.is_used.clone()), are_distinct]));
                }
                for (ends, stride) in ends.iter_mut().zip(strides) {
                    let (ascends, [least, most]) =
                        (at_most(0.into(), stride.clone()), ends.clone());
                    *ends = [
                        select(ascends.clone(), least.clone(), most.clone()),
                        select(ascends, most, least),
                    ];
                }
            }
        }
        let size = program.function.vars[array].ty.scalar.bytes() as i64;
        Ok(Memory::Bytes([(0, 0, "start"), (1, size, "end")].map(|(side, past, word)| {
            let corner = Access::new(array, ends.iter().map(|ends| ends[side].clone()).collect());
            let address = select(footprint.is_used.clone(), Expr::Address(corner) + past, 0.into());
            program.name(&format!("{name}_{word}"), address)
        })))
    }

    fn tangled(&self, array: VarId, span: Span) -> Fault {
        let name = self.name(array);
        let message = format!("the elements of '{name}' that this accesses might share memory");
        untestable(span, message, false)
    }

    /// Writes the dry run, if a rare branch or a doubtful row calls for one.
    fn scan(
        &mut self,
        sites: &[Site],
        flat: &[Argument],
        tables: &[Footprint],
        promises: &Promises,
    ) -> Result<Option<Findings>, Fault> {
        let function = self.bounder.reader.function;
        let is_table = |array| tables.iter().any(|table| table.array == array);
        let may_overlap = |a, b| {
            a != b && (is_table(a) || is_table(b)) && (promises.overlap)(a, b) == Overlap::Possible
        };
        let others = flat.iter().map(|own| (own.array, own.is_written));
        let others = others.chain(tables.iter().map(|own| (own.array, own.is_written)));
        let is_sought = |table: &&Footprint| {
            let rank = table.dims.len();
            let meets = |(other, is_written)| {
                (is_written || table.is_written) && may_overlap(table.array, other)
            };
            (table.doubtful_row().is_some() || table.dims[rank - 2].is_err())
                && table.constant_subscripts(rank - 2).is_some()
                && table.dims[rank - 1].is_ok()
                && (table.is_written && table.constant_subscripts(rank - 1).is_none()
                    || others.clone().any(meets))
        };
        let sought = tables.iter().filter(is_sought).collect_vec();
        let mut rare = None;
        lxopt_ir::walk(&function.body, &mut |stmt| {
            rare = rare.or(crate::is_expectation(stmt).then_some(stmt.span));
        });
        let (span, subject) = match (rare, sought.first()) {
            (Some(span), _) => (span, "whether a call or a jump is reached".into()),
            (_, Some(table)) => (
                table.references[0].span,
                format!("which rows of '{}' are accessed", self.name(table.array)),
            ),
            _ => return Ok(None),
        };
        let columns = |table: &Footprint| Some((table.array, table.dims.last()?.clone().ok()?));
        let bytes = |argument: &Argument| match &argument.memory {
            Memory::Bytes(bytes) if argument.is_written => Some((argument.array, bytes.clone())),
            _ => None,
        };
        let task = Task {
            function,
            sites,
            sought: sought.iter().map(|table| table.array).collect(),
            written_tables: tables
                .iter()
                .filter(|own| own.is_written)
                .filter_map(columns)
                .collect(),
            written: flat.iter().filter_map(bytes).collect(),
            may_overlap: &may_overlap,
        };
        let so_far = all(std::mem::take(&mut self.tests));
        let findings = scan::write(&task, so_far, &mut self.bounder.program).map_err(
            |Unforeseeable(cause)| untestable(span, format!("{subject} depends on {cause}"), false),
        )?;
        self.tests.push(findings.is_clear.clone());
        Ok(Some(findings))
    }

    /// The boxes of rows whose pointers are safe to read, or the statement that leaves them in doubt.
    fn boxes(
        &mut self,
        table: &Footprint,
        found: Option<&Findings>,
    ) -> Result<Vec<Vec<Level>>, Span> {
        let innermost = table.dims.len() - 2;
        let found = found.and_then(|found| found.rows.get(&table.array));
        if let (None, Some(span)) = (found, table.doubtful_row()) {
            return Err(span);
        }
        let Some(mut levels) = table.constant_subscripts(innermost) else {
            return table.rectangles(&mut self.bounder);
        };
        let ends = found.map_or(table.dims[innermost].clone(), |ends| Ok(ends.map(Expr::Var)))?;
        levels.push(Level { ends, step: table.row_step() });
        Ok(vec![levels])
    }

    fn rows(&mut self, table: &Footprint, found: Option<&Findings>) -> Result<Memory, Fault> {
        let last = table.dims.len() - 1;
        let known = table.dims[last].clone().and_then(|ends| Ok((ends, self.boxes(table, found)?)));
        let (columns, boxes) = match known {
            Err(span) if table.is_written && table.constant_subscripts(last).is_none() => {
                return Err(self.tangled(table.array, span));
            }
            Err(span) => return Ok(Memory::Unknown(span)),
            Ok((_, boxes)) if table.is_written && boxes.len() > 1 => {
                return Err(self.tangled(table.array, table.references[0].span));
            }
            Ok(known) => known,
        };
        // The rows' pointers are read only once the subscripts are known to mean what they say.
        let program = &mut self.bounder.program;
        let so_far = program.name("holds", all(std::mem::take(&mut self.tests)));
        self.tests.push(so_far.clone());
        let ordered = boxes.into_iter().map(|levels| {
            let rows = Rows::new(table.array, levels, columns.clone(), so_far.clone(), program);
            let order = rows.order(program);
            self.tests.extend(table.is_written.then(|| any(order.clone())));
            (rows, order)
        });
        Ok(Memory::Rows(ordered.collect()))
    }

    /// Tests each argument from `first` on against those before it.
    fn all_apart(
        &mut self,
        arguments: &[Argument],
        first: usize,
        promises: &Promises,
    ) -> Result<(), Fault> {
        let pairs = arguments.iter().enumerate().tuple_combinations();
        pairs
            .filter(|((_, a), (later, b))| *later >= first && (a.is_written || b.is_written))
            .try_for_each(|((_, a), (_, b))| self.apart(a, b, (promises.overlap)(a.array, b.array)))
    }

    fn apart(&mut self, a: &Argument, b: &Argument, overlap: Overlap) -> Result<(), Fault> {
        let program = &mut self.bounder.program;
        let test = match (&a.memory, &b.memory) {
            _ if overlap == Overlap::Never => return Ok(()),
            (Memory::Unknown(_), _) | (_, Memory::Unknown(_)) if overlap == Overlap::Forbidden => {
                return Ok(());
            }
            (Memory::Unknown(span), _) | (_, Memory::Unknown(span)) => {
                let (a, b) = (self.name(a.array), self.name(b.array));
                let message = format!(
                    "'{a}' and '{b}' may overlap, and no bound on this subscript is known beforehand"
                );
                return Err(untestable(*span, message, true));
            }
            (Memory::Bytes(a), Memory::Bytes(b)) => are_apart(a, b),
            (Memory::Rows(boxes), Memory::Bytes(bytes))
            | (Memory::Bytes(bytes), Memory::Rows(boxes)) => {
                all(boxes.iter().map(|(rows, _)| rows.avoid(bytes, program)))
            }
            (Memory::Rows(a), Memory::Rows(b)) => all(itertools::iproduct!(a, b)
                .map(|(a, b)| are_tables_apart([(&a.0, &a.1), (&b.0, &b.1)], program))),
        };
        self.tests.push(test);
        Ok(())
    }
}

/// Whether each stride steps over all that the dimensions after it reach, or else all that those before it do.
fn are_cells_distinct(ends: &[[Expr; 2]], strides: &[Expr], program: &mut Program) -> Expr {
    let dims = ends.iter().zip(strides).map(|([least, most], stride)| {
        let length = match (least, most) {
            (Expr::Select(_, least, _), Expr::Select(_, most, _)) => {
                (**most).clone() - (**least).clone()
            }
            _ => most.clone() - least.clone(),
        };
        let stride = match stride.as_int() {
            Some(stride) => stride.saturating_abs().into(),
            None => Expr::Math(MathFn::Abs, vec![stride.clone()]),
        };
        (program.name("length", length), program.name("stride", stride))
    });
    let dims = dims.collect_vec();
    let mut nested = |inner_first: Vec<&(Expr, Expr)>| {
        let mut reach = Expr::index(0);
        let tests = inner_first.into_iter().map(|(length, stride)| {
            let test = any([
                at_most(length.clone(), 0.into()),
                at_most(reach.clone() + 1, stride.clone()),
            ]);
            reach = Expr::binary(
                BinaryOp::Add,
                reach.clone(),
                program.saturated_product(length, stride),
            );
            reach = crate::simplified(&reach);
            test
        });
        all(tests.collect_vec())
    };
    any([nested(dims.iter().rev().collect()), nested(dims.iter().collect())])
}
