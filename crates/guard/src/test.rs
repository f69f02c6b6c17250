//! Puts the test together: requirements, subscripts within their dimensions, and arrays apart.

use itertools::Itertools;
use lxopt_ir::{Access, BinaryOp, Dim, Expr, Function, Layout, MathFn, Shape, Span, VarId};

use crate::footprint::Footprint;
use crate::interval::Bounder;
use crate::program::{FAR, Program, all, any, at_most, not, select};
use crate::rows::{Rows, are_apart, are_tables_apart, doubtful_row};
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
    /// With whether the rows ascend and whether they descend.
    Rows(Box<Rows>, [Expr; 2]),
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
    let mut arguments = Vec::new();
    for (array, shape) in
        function.params.iter().filter_map(|param| Some((param.var, param.shape.as_ref()?)))
    {
        let mut footprint = Footprint::of(array, &sites, &mut writer.bounder);
        writer.within_extents(&mut footprint, shape, (promises.first_extent_binds)(array))?;
        let memory = writer.memory(&footprint, shape, recovered.contains(&array))?;
        arguments.push(Argument { array, is_written: footprint.is_written, memory });
    }
    for (a, b) in
        arguments.iter().tuple_combinations().filter(|(a, b)| a.is_written || b.is_written)
    {
        writer.apart(a, b, (promises.overlap)(a.array, b.array))?;
    }
    let written = arguments.into_iter().filter(|argument| argument.is_written).map(|argument| {
        let extent = match argument.memory {
            Memory::Bytes(bytes) => Some(Extent { rows: None, bytes }),
            Memory::Rows(rows, _) => Some(rows.extent(&mut writer.bounder.program)),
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
                (None, Ok([least, most])) => {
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
            Err(span) if has_gaps && footprint.is_written => {
                return Err(untestable(
                    span,
                    format!("the elements of '{name}' that this accesses might share memory"),
                    false,
                ));
            }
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
        for end in ends.iter_mut().flatten().filter(|_| shape.layout != Layout::Rows) {
            *end = select(footprint.is_used.clone(), end.clone(), 0.into());
        }
        match &shape.layout {
            Layout::Dense => {}
            Layout::Rows => return self.rows(footprint, &ends),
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

    fn rows(&mut self, footprint: &Footprint, ends: &[[Expr; 2]]) -> Result<Memory, Fault> {
        let name = self.name(footprint.array);
        let [rows, columns] = ends else {
            let message = format!("'{name}' has more than one level of row pointers");
            return Err(untestable(footprint.references[0].span, message, false));
        };
        if let Some(span) = doubtful_row(footprint) {
            return Err(untestable(
                span,
                format!("which rows of '{name}' this accesses depends on data"),
                false,
            ));
        }
        // The rows' pointers are read only once the subscripts are known to mean what they say.
        let program = &mut self.bounder.program;
        let so_far = program.name("holds", all(std::mem::take(&mut self.tests)));
        let last = program.name("last_row", select(so_far.clone(), rows[1].clone(), (-FAR).into()));
        let rows = Rows {
            array: footprint.array,
            rows: [rows[0].clone(), last],
            columns: columns.clone(),
        };
        let order = rows.order(program);
        self.tests.push(so_far);
        self.tests.extend(footprint.is_written.then(|| any(order.clone())));
        Ok(Memory::Rows(Box::new(rows), order))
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
            (Memory::Rows(rows, _), Memory::Bytes(bytes))
            | (Memory::Bytes(bytes), Memory::Rows(rows, _)) => rows.avoid(bytes, program),
            (Memory::Rows(a, a_order), Memory::Rows(b, b_order)) => {
                are_tables_apart([(a, a_order), (b, b_order)], program)
            }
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
