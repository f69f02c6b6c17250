//! Joins the members of an array of structs into one array, where they are numbers of one type with no gaps.
//!
//! `z[i].re` and `z[i].im` become `z[i, 0]` and `z[i, 1]`, which vectors can load and store whole.

use indexmap::IndexMap;
use itertools::Itertools;
use lxopt_ir::{Stmt, StmtKind, VarId, for_each_access};

use super::Lowering;
use super::address::{Address, Step, name_for};
use super::shapes::{offset_test, size_test};
use crate::region::c_type;

impl Address {
    /// The element of an array that holds this member, and the member's number, if the struct is like an array.
    fn in_uniform_record(&self) -> Option<(Self, i64)> {
        let [.., Step::Index { whole, .. }, Step::Member(member)] = &self.steps[..] else {
            return None;
        };
        let (record, scalar) = (whole.target()?, self.ty.scalar()?);
        let (fields, size) = (record.fields()?, scalar.bytes() as i64);
        let is_uniform = record.bytes() == Some(size * fields.len() as i64)
            && (0..)
                .zip(fields)
                .all(|(at, (field, ty))| *ty == scalar && field.offset == at * size);
        let steps = self.steps[..self.steps.len() - 1].to_vec();
        (is_uniform && !self.has_row()).then(|| {
            (Self { root: self.root.clone(), steps, ty: record.clone() }, member.offset / size)
        })
    }
}

impl Lowering<'_> {
    /// Each array that remains, with the place of an element. That is a whole struct if its members were joined.
    pub(super) fn join_members(
        &mut self,
        body: &mut [Stmt],
    ) -> Vec<(VarId, Address, Option<Joined>)> {
        let unjoined = |(key, (array, place)): (&String, &(VarId, Address))| {
            (key.clone(), (*array, place.clone(), None))
        };
        let mut arrays: IndexMap<_, _> = self.border.arrays.iter().map(unjoined).collect();
        // A directive names the members one by one.
        if lxopt_ir::any(body, &|own| matches!(own.kind, StmtKind::Directive(_))) {
            return arrays.into_values().collect();
        }
        let members = self.border.arrays.iter().filter_map(|(key, (array, place))| {
            let (record, number) = place.in_uniform_record()?;
            let mut moves = false;
            for_each_access(body, *array, &mut |access| {
                moves |= access.subscripts.last().is_some_and(|last| last.as_int().is_none())
            });
            Some(Member { key: key.clone(), array: *array, record, number, moves })
        });
        let mut members = members.collect_vec();
        // The first stands for all in tests of overlap. What was loaded beforehand is never a written member.
        members.sort_by_key(|own| (own.record.key(), !self.border.written.contains(&own.key)));
        for group in members.chunk_by(|a, b| a.record.key() == b.record.key()) {
            let [first, others @ ..] = group else { continue };
            if others.is_empty() || !group.iter().any(|own| own.moves) {
                continue;
            }
            for own in group {
                for_each_access(body, own.array, &mut |access| {
                    access.var = first.array;
                    access.subscripts.push(own.number.into());
                });
            }
            for own in others {
                self.function.params.retain(|param| param.var != own.array);
                self.border.arrays.shift_remove(&own.key);
                arrays.shift_remove(&own.key);
            }
            self.function.vars[first.array].name = name_for(&first.record.key());
            arrays[&first.key] = (first.array, first.record.clone(), Joined::of(group));
        }
        arrays.into_values().collect()
    }
}

/// What C must say of joined members. It names only those that the region does, as macros may remove the others.
pub(super) struct Joined {
    /// How many members the struct has.
    pub(super) count: i64,
    /// One of them in the first element, and a pointer to the first number of that element.
    pub(super) member: String,
    pub(super) start: String,
    /// The tests that the struct has its size, and the members their types and offsets.
    pub(super) tests: Vec<String>,
}

impl Joined {
    fn of(group: &[Member]) -> Option<Self> {
        let Member { key, record, number, .. } = group.first()?;
        let fields = record.ty.fields()?;
        let each = group.iter().flat_map(|own| {
            let (field, ty) = &fields[own.number as usize];
            [offset_test(&record.key(), field), format!("$IS({}, {})", own.key, c_type(*ty))]
        });
        let size = size_test(record, record.steps.len() - 1, record.ty.bytes()?);
        Some(Self {
            count: fields.len() as i64,
            member: key.clone(),
            start: format!("(&{key} - {number})"),
            tests: each.chain([size]).collect(),
        })
    }
}

/// The array of one member.
struct Member {
    key: String,
    array: VarId,
    record: Address,
    number: i64,
    /// Whether it is accessed at more than fixed elements.
    moves: bool,
}
