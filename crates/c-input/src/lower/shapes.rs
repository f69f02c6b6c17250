//! The shape of each array argument, and what C says about which of them overlap.

use lxopt_guard::Overlap;
use lxopt_ir::{Dim, Expr, Layout, Range, Scalar, Shape, VarId, for_each_access};

use super::address::{Address, Step, name_for};
use super::members::Joined;
use super::number::Need;
use super::{Lowered, Lowering};
use crate::ast::{self, CVar, Field, Storage, Type};
use crate::region::Argument;

impl<'a> Lowering<'a> {
    /// Settles the shape of the argument that holds `place`, and the C text that passes it. The members of a struct
    /// are one more dimension.
    pub(super) fn shape(
        &mut self,
        array: VarId,
        place: &Address,
        members: Option<&Joined>,
        body: &mut [lxopt_ir::Stmt],
    ) -> Lowered<()> {
        if place.has_row() && !place.is_in_plain_rows() {
            return self.table_shape(array, place, body);
        }
        let is_index = |position: &usize| matches!(place.steps[*position], Step::Index { .. });
        let mut dims: Vec<_> = (0..place.steps.len()).filter(is_index).collect();
        // In `p->a[i]` the pointer is not subscripted.
        if place.root.is_pointer && matches!(place.steps.get(1), Some(Step::Member(_))) {
            let mut is_zero = true;
            for_each_access(body, array, &mut |access| is_zero &= access.subscripts[0] == 0.into());
            if is_zero {
                for_each_access(body, array, &mut |access| drop(access.subscripts.remove(0)));
                dims.remove(0);
            }
        }
        let first = dims.first().copied().unwrap_or(place.steps.len());
        let scalar = self.function.vars[array].ty.scalar;
        let layout = match &place.steps[first..] {
            [Step::Index { .. }, Step::Row, Step::Index { .. }] => Layout::Rows,
            steps if steps.len() == dims.len() => Layout::Dense,
            _ => match dims
                .iter()
                .map(|&step| stride(place, step, scalar))
                .chain(members.map(|_| Some(1.into())))
                .collect()
            {
                Some(strides) => Layout::Strided(strides),
                _ => {
                    return self.unmodelled(
                        self.span,
                        format_args!("the layout of '{}'", name_for(&place.key())),
                    );
                }
            },
        };
        let text = match layout {
            _ if let Some(members) = members => members.start.clone(),
            _ if first == place.steps.len() || matches!(layout, Layout::Strided(_)) => {
                format!("&{}", place.key())
            }
            _ => place.origin(first),
        };
        let sizes = dims
            .iter()
            .filter(|_| layout != Layout::Rows)
            .filter(|&&step| step + 1 < place.steps.len())
            .filter_map(|&step| Some(size_test(place, step, element(place, step)?.bytes()?)));
        let argument = Argument::Array {
            text,
            element: (members.map_or(place.key(), |own| own.member.clone()), scalar),
            layout: sizes.chain(members.into_iter().flat_map(|own| own.tests.clone())).collect(),
            is_punned: false,
        };
        self.border.arguments.insert(array, argument);
        let dims = dims
            .iter()
            .map(|&step| self.dim(place, step, step == first))
            .chain(members.map(|all| Ok(Dim::Range(Range::exclusive(0.into(), all.count.into())))))
            .collect::<Lowered<Vec<_>>>()?;
        self.function.vars[array].rank = Some(dims.len());
        let param = self.function.params.iter_mut().find(|param| param.var == array);
        param.into_iter().for_each(|param| {
            param.shape = Some(Shape { dims: dims.clone(), layout: layout.clone() })
        });
        Ok(())
    }

    fn dim(&mut self, place: &Address, step: usize, is_first: bool) -> Lowered<Dim> {
        let length = match &place.steps[step] {
            Step::Index { whole: Type::Array(_, length), .. } => Some(*length),
            _ => place
                .root
                .var
                .filter(|_| step == 0)
                .and_then(|var| self.variable(var).hinted_extent),
        };
        let extent = match length {
            // A last member of one element may stand for any number of them.
            Some(Some(length)) if length > 1 || !is_first => Some(length.into()),
            Some(None) if is_first => self.declared_extent(place, step)?,
            Some(None) => {
                let text = format!(
                    "(long long)(sizeof({}) / sizeof({}))",
                    place.origin(step),
                    place.origin(step + 1)
                );
                let name = format!("{}_extent", name_for(&place.key()));
                let measured =
                    self.argument(&text, &name, Scalar::I64).exact.map(|exact| exact.expr);
                let declared = self.declared_extent(place, step)?;
                let difference = measured
                    .clone()
                    .zip(declared.clone())
                    .map(|(measured, declared)| measured - declared);
                self.commit(
                    difference.map(|value| Need { value, least: 0, most: 0 }).into_iter().collect(),
                );
                declared.or(measured)
            }
            _ => None,
        };
        Ok(extent.map_or(Dim::Unbounded, |extent| Dim::Range(Range::exclusive(0.into(), extent))))
    }

    /// The extent of a variable-length dimension as its declaration spells it, if that still means the same.
    fn declared_extent(&mut self, place: &Address, step: usize) -> Lowered<Option<Expr>> {
        let sizes = place.root.var.map_or(&[][..], |var| &self.variable(var).sizes);
        let size =
            (sizes.len() + step).checked_sub(place.steps.len()).map(|position| &sizes[position]);
        let is_plain = place.subscripts().count() == place.steps.len();
        size.filter(|size| is_plain && self.is_still_valid(size))
            .map_or(Ok(None), |size| self.extent(size))
    }

    /// Whether an extent from outside the region can be evaluated at its start, with the same result.
    pub(super) fn is_still_valid(&self, size: &ast::Expr) -> bool {
        let host = self.host.function;
        let is_fixed = |var: CVar| {
            let namesakes = host
                .locals
                .iter()
                .filter(|&&other| self.variable(other).name == self.variable(var).name);
            self.is_private(var)
                && !host.flow.is_modified(var)
                && namesakes.count() == 1
                && self.variable(var).ty.scalar().is_some()
        };
        !self.host.is_threaded
            && !size.any(&|node| match node.kind {
                ast::ExprKind::Var(var) => !is_fixed(var),
                ast::ExprKind::Int(_) | ast::ExprKind::Cast(_) | ast::ExprKind::Binary(..) => false,
                _ => true,
            })
    }

    pub(super) fn overlap(&self, a: &Address, b: &Address) -> Overlap {
        let is_object = |place: &Address| !place.root.is_pointer && !place.has_row();
        let are_distinct_objects = is_object(a) && is_object(b) && a.root != b.root;
        if are_distinct_objects
            || a.is_other_member_than(b)
            || a.shares_rows_with(b)
            || self.excludes(a, b)
            || self.excludes(b, a)
        {
            return Overlap::Never;
        }
        let class = |place: &Address| match place.ty {
            Type::Number(scalar) => (scalar.bytes(), Some(scalar.is_float())),
            _ => (8, None),
        };
        let (a, b) = (class(a), class(b));
        if a != b && a.0 > 1 && b.0 > 1 && !self.host.allows_punning {
            Overlap::Forbidden
        } else {
            Overlap::Possible
        }
    }

    /// Whether something about `own` rules out that `other` names the same memory, where either is written.
    fn excludes(&self, own: &Address, other: &Address) -> bool {
        let Some(var) = own.root.var.filter(|_| !own.has_row() && own.root != other.root) else {
            return false;
        };
        let (variable, flow) = (self.variable(var), &self.host.function.flow);
        let other_var = other.root.var.filter(|_| !other.has_row());
        let is_from_caller = other.root.is_pointer
            && other_var.is_some_and(|var| {
                self.variable(var).storage == Storage::Param && !flow.is_modified(var)
            });
        if !own.root.is_pointer {
            return self.is_private(var)
                || variable.is_const
                || variable.storage != Storage::Static && is_from_caller;
        }
        // Any other pointer may have been derived from the restricted one.
        let is_unrelated =
            |var: CVar| !other.root.is_pointer || is_from_caller || self.variable(var).is_restrict;
        variable.is_restrict
            && variable.storage != Storage::Static
            && other_var.is_some_and(is_unrelated)
    }
}

/// The C test that what a step reaches still has its size.
pub(super) fn size_test(place: &Address, step: usize, bytes: i64) -> String {
    format!("sizeof({}) == {bytes}", place.origin(step + 1))
}

/// The C test that a member of the struct that C spells `record` is still at its offset.
pub(super) fn offset_test(record: &str, Field { name, offset }: &Field) -> String {
    format!("__builtin_offsetof(__typeof__({record}), {name}) == {offset}")
}

fn element(place: &Address, step: usize) -> Option<&Type> {
    match &place.steps[step] {
        Step::Index { whole, .. } => whole.target(),
        _ => None,
    }
}

/// The distance in numbers between neighbours along the dimension of one step.
fn stride(place: &Address, step: usize, number: Scalar) -> Option<Expr> {
    let (bytes, unit) = (element(place, step)?.bytes()?, number.bytes() as i64);
    (bytes % unit == 0).then(|| (bytes / unit).into())
}
