//! Places behind pointers that the kernel loads itself, as elements of the IR's tables of rows.
//!
//! Each load of a pointer is a dimension. Within a level, members and subscripts fold into one subscript,
//! in units of a pointer or of the number. With `struct row { int len; complex *z; } *r`:
//!
//! ```text
//! r[i].z[j].im    →    table[2*i, 2*j + 1]    where table = &r[0].z
//! ```

use lxopt_ir::{Dim, Expr, Layout, Scalar, Shape, VarId};

use super::address::{Address, Step, name_for};
use super::shapes::{offset_test, size_test};
use super::{Lowered, Lowering};
use crate::ast::Type;
use crate::region::Argument;

const POINTER_BYTES: i64 = size_of::<usize>() as i64;

fn bytes(ty: &Type) -> Option<i64> {
    match ty {
        Type::Pointer(_) => Some(POINTER_BYTES),
        Type::Array(element, length) => bytes(element)?.checked_mul((*length)?),
        _ => ty.bytes(),
    }
}

impl Address {
    /// Whether it is `table[i][j]`, of a table of pointers to numbers.
    pub(super) fn is_in_plain_rows(&self) -> bool {
        let mut levels = self.steps.split(|step| *step == Step::Row);
        let is_single = |level: &[Step]| level.iter().filter(|step| is_index(step)).count() == 1;
        matches!(self.steps[..], [.., Step::Index { .. }, Step::Row, Step::Index { .. }])
            && levels.clone().count() == 2
            && levels.all(is_single)
    }

    /// The text of its row's pointer.
    fn row(&self) -> Option<String> {
        Some(self.origin(self.steps.iter().rposition(|step| *step == Step::Row)?))
    }

    /// The key of its table. The same rows make another if more of the pointers to them are loaded beforehand.
    fn table_key(&self, ty: Scalar) -> String {
        let loads = self.steps.iter().filter(|step| **step == Step::Row).count();
        format!("{}[{ty}, {loads}]", self.row().unwrap_or_default())
    }

    /// Whether two IR arrays are members of different types in the same rows of structs.
    pub(super) fn shares_rows_with(&self, other: &Self) -> bool {
        self.row().is_some() && self.row() == other.row() && self.ty != other.ty
    }

    /// One subscript for each level, and the C tests of the layout that they rest on.
    fn levels(&self) -> Option<(Vec<Expr>, Vec<String>)> {
        let (mut subscripts, mut tests) = (vec![Expr::index(0)], Vec::new());
        for (position, step) in self.steps.iter().enumerate() {
            let is_table = self.steps[position..].contains(&Step::Row);
            let unit = if is_table { POINTER_BYTES } else { self.ty.bytes()? };
            let in_units = |bytes: i64| (bytes % unit == 0).then(|| Expr::index(bytes / unit));
            let moved = match step {
                Step::Row => {
                    tests.push(size_test(self, position, POINTER_BYTES));
                    subscripts.push(0.into());
                    continue;
                }
                Step::Index { subscript, whole } => {
                    let size = bytes(whole.target()?)?;
                    tests.push(size_test(self, position, size));
                    in_units(size)? * subscript.clone()
                }
                // The table is passed by the address of its first pointer.
                Step::Member(_) if subscripts.len() == 1 => continue,
                Step::Member(field) => {
                    tests.push(offset_test(&self.origin(position), field));
                    in_units(field.offset)?
                }
            };
            let own = subscripts.pop()?;
            subscripts.push(own + moved);
        }
        Some((subscripts, tests))
    }
}

fn is_index(step: &Step) -> bool {
    matches!(step, Step::Index { .. })
}

impl Lowering<'_> {
    /// The key of the array that holds a place in a row, and its subscripts. Members of one type share an array.
    pub(super) fn row_element(
        &mut self,
        place: &Address,
        ty: Scalar,
    ) -> Lowered<(String, Vec<Expr>)> {
        if place.is_in_plain_rows() {
            return Ok((place.key(), place.subscripts().cloned().collect()));
        }
        let Some((subscripts, tests)) = place.levels() else {
            let name = name_for(&place.key());
            return self.unmodelled(self.here, format_args!("the layout of '{name}'"));
        };
        let key = place.table_key(ty);
        let has_type = format!("$IS({}, {})", place.key(), crate::region::c_type(ty));
        self.border
            .layouts
            .entry(key.clone())
            .or_default()
            .extend(tests.into_iter().chain([has_type]));
        Ok((key, subscripts))
    }

    /// Settles the shape of such an array, and the C text that passes it.
    pub(super) fn table_shape(
        &mut self,
        array: VarId,
        place: &Address,
        body: &[lxopt_ir::Stmt],
    ) -> Lowered<()> {
        let is_written = |array| lxopt_ir::writes(body, array);
        let (name, ty) =
            (name_for(&place.row().unwrap_or_default()), self.function.vars[array].ty.scalar);
        for (_, other) in self.border.arrays.values().filter(|other| is_written(other.0)) {
            if self.host.allows_punning || other.ty.bytes() == Some(1) {
                return self.decline(self.span, format!("a store may change the pointer '{name}'"));
            }
            // A pass may copy a range of a row back, with the gaps that are the other array's.
            if is_written(array) && other.shares_rows_with(place) {
                return self
                    .decline(self.span, format!("members of two types are stored in '{name}'"));
            }
        }
        let first = place.steps.iter().position(|step| *step == Step::Row).unwrap_or_default();
        let key = place.table_key(ty);
        let argument = Argument::Array {
            text: format!("&{}", place.origin(first)),
            element: (place.key(), ty),
            layout: self.border.layouts[&key].iter().cloned().collect(),
            is_punned: true,
        };
        self.border.arguments.insert(array, argument);
        let dims = vec![Dim::Unbounded; self.function.vars[array].rank.unwrap_or_default()];
        for param in self.function.params.iter_mut().filter(|param| param.var == array) {
            param.shape = Some(Shape { dims: dims.clone(), layout: Layout::Rows });
        }
        Ok(())
    }
}
