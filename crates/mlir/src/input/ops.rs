//! Reading verified operations. An accessor panics if the operation lacks what its kind must have.
//!
//! melior's errors print the whole function, so a test comes before any conversion that may fail.

use std::ffi::CString;

use lxopt_ir::{Scalar, Type};
use melior::ir::attribute::IntegerAttribute;
use melior::ir::block::BlockArgument;
use melior::ir::operation::{OperationLike, OperationResult};
use melior::ir::{
    self as mlir, AffineMap, Attribute, AttributeLike, BlockLike, BlockRef, OperationRef,
    RegionLike, TypeLike, ValueLike,
};
use mlir_sys as sys;

use crate::builder::Val;

/// An operation of the input. It lives as long as the module does.
pub(super) type Node<'c> = OperationRef<'c, 'c>;
pub(super) type Body<'c> = BlockRef<'c, 'c>;

/// What melior lacks, or gives in a form that is long to use.
pub(super) trait Inspect<'c> {
    fn id(self) -> usize;
    /// Its name, such as `affine.for`.
    fn kind(self) -> String;
    fn inputs(self) -> Vec<Val<'c>>;
    fn outputs(self) -> Vec<Val<'c>>;
    fn attr(self, name: &str) -> Option<Attribute<'c>>;
    /// The first block of a region, if that is not empty.
    fn body(self, region: usize) -> Option<Body<'c>>;
    fn bodies(self) -> Vec<Body<'c>>;
    fn int(self, name: &str) -> i64;
    fn ints(self, name: &str) -> Vec<i64>;
    fn map(self, name: &str) -> AffineMap<'c>;
    /// Its operands, in the groups that it declares.
    fn groups(self) -> Vec<Vec<Val<'c>>>;
    /// Itself and then the operations around it.
    fn ancestors(self) -> impl Iterator<Item = Node<'c>>;
    /// Itself and everything in it, in the order of the text.
    fn descendants(self) -> Vec<Node<'c>>;
}

impl<'c> Inspect<'c> for Node<'c> {
    fn id(self) -> usize {
        self.to_raw().ptr as usize
    }

    fn kind(self) -> String {
        self.name().as_string_ref().as_str().unwrap_or_default().to_owned()
    }

    fn inputs(self) -> Vec<Val<'c>> {
        self.operands().collect()
    }

    fn outputs(self) -> Vec<Val<'c>> {
        self.results().map(Into::into).collect()
    }

    fn attr(self, name: &str) -> Option<Attribute<'c>> {
        self.attribute(name).ok()
    }

    fn body(self, region: usize) -> Option<Body<'c>> {
        self.regions().nth(region)?.first_block()
    }

    fn bodies(self) -> Vec<Body<'c>> {
        let blocks =
            |first| std::iter::successors(first, |block: &Body<'c>| block.next_in_region());
        (0..self.region_count()).flat_map(|region| blocks(self.body(region))).collect()
    }

    fn int(self, name: &str) -> i64 {
        self.attr(name).and_then(integer).expect("the operation has this integer")
    }

    fn ints(self, name: &str) -> Vec<i64> {
        self.attr(name).and_then(integers).expect("the operation has these integers")
    }

    fn map(self, name: &str) -> AffineMap<'c> {
        self.attr(name).and_then(affine_map).expect("the operation has this map")
    }

    fn groups(self) -> Vec<Vec<Val<'c>>> {
        let mut operands = self.inputs().into_iter();
        let sizes = self.ints("operandSegmentSizes").into_iter();
        sizes.map(|size| operands.by_ref().take(size as usize).collect()).collect()
    }

    fn ancestors(self) -> impl Iterator<Item = Node<'c>> {
        std::iter::successors(Some(self), |op| op.parent_operation())
    }

    fn descendants(self) -> Vec<Node<'c>> {
        let (mut found, mut pending) = (Vec::new(), vec![self]);
        while let Some(op) = pending.pop() {
            found.push(op);
            pending.extend(
                op.bodies().into_iter().flat_map(operations).collect::<Vec<_>>().into_iter().rev(),
            );
        }
        found
    }
}

pub(super) fn operations(block: Body<'_>) -> Vec<Node<'_>> {
    std::iter::successors(block.first_operation(), |op| op.next_in_block()).collect()
}

pub(super) fn arguments(block: Body<'_>) -> Vec<Val<'_>> {
    (0..block.argument_count()).filter_map(|n| Some(block.argument(n).ok()?.into())).collect()
}

/// The operation that gives `value`, unless it is an argument of a block.
pub(super) fn producer(value: Val<'_>) -> Option<Node<'_>> {
    value
        .is_operation_result()
        .then(|| OperationResult::try_from(value).ok())?
        .map(|result| result.owner())
}

/// The function whose argument `value` is, and its position.
pub(super) fn function_argument(value: Val<'_>) -> Option<(Node<'_>, usize)> {
    let argument = value.is_block_argument().then(|| BlockArgument::try_from(value).ok())??;
    // SAFETY: a block lives as long as its arguments.
    let block = unsafe { Body::from_raw(argument.owner().to_raw()) };
    let function = block.parent_operation().filter(|parent| parent.kind() == "func.func")?;
    (function.body(0) == Some(block)).then(|| (function, argument.argument_number()))
}

/// An attribute of a function's argument.
pub(super) fn argument_attr<'c>(value: Val<'c>, name: &str) -> Option<Attribute<'c>> {
    let (function, position) = function_argument(value)?;
    let attrs = function.attr("arg_attrs")?.to_raw();
    // SAFETY: `arg_attrs` is an array with a dictionary for each argument.
    unsafe {
        let own = sys::mlirArrayAttrGetElement(attrs, position as isize);
        let name = melior::StringRef::new(name);
        Attribute::from_option_raw(sys::mlirDictionaryAttrGetElementByName(own, name.to_raw()))
    }
}

/// Each operation that takes `value`, with the position of the operand.
pub(super) fn uses(value: Val<'_>) -> Vec<(Node<'_>, usize)> {
    let mut found = Vec::new();
    // SAFETY: the list of uses does not change while it is walked.
    unsafe {
        let mut operand = sys::mlirValueGetFirstUse(value.to_raw());
        while !sys::mlirOpOperandIsNull(operand) {
            let position = sys::mlirOpOperandGetOperandNumber(operand) as usize;
            found.push((Node::from_raw(sys::mlirOpOperandGetOwner(operand)), position));
            operand = sys::mlirOpOperandGetNextUse(operand);
        }
    }
    found
}

pub(super) fn emit_error(op: Node, message: &str) {
    let message = CString::new(message.replace('\0', " ")).unwrap_or_default();
    // SAFETY: the message is a C string.
    unsafe { sys::mlirEmitError(op.location().to_raw(), message.as_ptr()) }
}

/// An integer attribute, sign-extended.
pub(super) fn integer(attr: Attribute) -> Option<i64> {
    IntegerAttribute::try_from(attr).ok().map(|integer| integer.value())
}

/// The entries of an array of integers, in any of MLIR's spellings.
pub(super) fn integers(attr: Attribute) -> Option<Vec<i64>> {
    let raw = attr.to_raw();
    // SAFETY: each getter follows the test for its kind of attribute, and stays within the count.
    unsafe {
        if sys::mlirAttributeIsADenseI32Array(raw) {
            let all = 0..sys::mlirDenseArrayGetNumElements(raw);
            Some(all.map(|n| sys::mlirDenseI32ArrayGetElement(raw, n).into()).collect())
        } else if sys::mlirAttributeIsADenseI64Array(raw) {
            let all = 0..sys::mlirDenseArrayGetNumElements(raw);
            Some(all.map(|n| sys::mlirDenseI64ArrayGetElement(raw, n)).collect())
        } else {
            elements(attr)?.into_iter().map(integer).collect()
        }
    }
}

/// The entries of an array attribute, or the elements of a dense constant of the IR's types.
pub(super) fn elements<'c>(attr: Attribute<'c>) -> Option<Vec<Attribute<'c>>> {
    let raw = attr.to_raw();
    // SAFETY: each getter follows the test for its kind of attribute, and stays within the count.
    unsafe {
        if sys::mlirAttributeIsAArray(raw) {
            let all = 0..sys::mlirArrayAttrGetNumElements(raw);
            return Some(
                all.map(|n| Attribute::from_raw(sys::mlirArrayAttrGetElement(raw, n))).collect(),
            );
        }
        if !sys::mlirAttributeIsADenseElements(raw)
            || sys::mlirShapedTypeGetRank(attr.r#type().to_raw()) != 1
        {
            return None;
        }
        let all = 0..sys::mlirElementsAttrGetNumElements(raw) as u64;
        Some(
            all.map(|mut n| Attribute::from_raw(sys::mlirElementsAttrGetValue(raw, 1, &mut n)))
                .collect(),
        )
    }
}

pub(super) fn affine_map(attr: Attribute<'_>) -> Option<AffineMap<'_>> {
    // SAFETY: the getter follows the test.
    attr.is_affine_map()
        .then(|| unsafe { AffineMap::from_raw(sys::mlirAffineMapAttrGetValue(attr.to_raw())) })
}

pub(super) fn string(attr: Attribute) -> Option<String> {
    // SAFETY: the getter follows the test, and the context owns the bytes.
    let text = attr.is_string().then(|| unsafe {
        melior::StringRef::from_raw(sys::mlirStringAttrGetValue(attr.to_raw()))
    });
    text?.as_str().ok().map(str::to_owned)
}

/// The IR's type for one of MLIR's. Integers count as signed.
pub(super) fn type_of(ty: mlir::Type) -> Option<Type> {
    let scalar = |name: &str| match name {
        "i1" => Some(Scalar::Bool),
        _ => Scalar::from_name(name),
    };
    let text = ty.to_string();
    let Some(vector) = text.strip_prefix("vector<").and_then(|rest| rest.strip_suffix('>')) else {
        return scalar(&text).map(Type::from);
    };
    let (lanes, lane) = vector.split_once('x')?;
    Some(scalar(lane)?.times(lanes.parse().ok().filter(|&lanes| Type::is_lane_count(lanes))?))
}

pub(super) fn is_index(value: Val) -> bool {
    type_of(value.r#type()) == Some(Type::INDEX)
}

/// The module around `op`, whose symbols it can name.
pub(super) fn module_of(op: Node<'_>) -> Option<Body<'_>> {
    op.ancestors().find(|outer| outer.kind() == "builtin.module")?.body(0)
}

/// What `@name` means at `op`.
pub(super) fn symbol<'c>(op: Node<'c>, name: &str) -> Option<Node<'c>> {
    let is_it =
        |other: &Node| other.attr("sym_name").and_then(string).is_some_and(|own| own == name);
    operations(module_of(op)?).into_iter().find(is_it)
}
