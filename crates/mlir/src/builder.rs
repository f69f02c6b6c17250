//! Builds operations from the inside out: a stack of open blocks, each with its pure values numbered.
//!
//! Types and attributes are given in MLIR's syntax. lxopt writes all of that text itself, so text that
//! does not parse is a bug.

use std::collections::{HashMap, HashSet};

use melior::Context;
use melior::ir::operation::{OperationBuilder, OperationLike, OperationMutLike};
use melior::ir::{
    Attribute, Block, BlockLike, BlockRef, Identifier, Location, Operation, OperationRef, Region,
    RegionLike, Type, Value, ValueLike,
};

/// A value. It lives as long as the operation that it is built into.
pub(crate) type Val<'c> = Value<'c, 'c>;

/// How MLIR writes a dynamic number among static ones.
pub(crate) const DYNAMIC: i64 = i64::MIN;

/// What tells one value from another.
pub(crate) fn identity(value: Value) -> usize {
    value.to_raw().ptr as usize
}

/// An operation that is yet to be built.
#[must_use]
pub(crate) struct Op<'c> {
    name: String,
    operands: Vec<Val<'c>>,
    results: Vec<Type<'c>>,
    attrs: Vec<(String, String)>,
    regions: Vec<Region<'c>>,
}

impl<'c> Op<'c> {
    pub(crate) fn new(name: impl Into<String>, operands: &[Val<'c>]) -> Self {
        let (name, operands) = (name.into(), operands.to_vec());
        Self { name, operands, results: Vec::new(), attrs: Vec::new(), regions: Vec::new() }
    }

    /// An operation whose operands come in groups of varying size.
    pub(crate) fn segmented(name: &str, groups: &[&[Val<'c>]]) -> Self {
        let sizes: Vec<_> = groups.iter().map(|group| group.len().to_string()).collect();
        Self::new(name, &groups.concat())
            .attr("operandSegmentSizes", format!("array<i32: {}>", sizes.join(", ")))
    }

    pub(crate) fn attr(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.attrs.push((name.into(), value.into()));
        self
    }

    pub(crate) fn attr_if(self, holds: bool, name: &str, value: impl Into<String>) -> Self {
        if holds { self.attr(name, value) } else { self }
    }

    pub(crate) fn region(mut self, region: Region<'c>) -> Self {
        self.regions.push(region);
        self
    }

    pub(crate) fn results(mut self, types: impl IntoIterator<Item = Type<'c>>) -> Self {
        self.results.extend(types);
        self
    }
}

/// The name, operands, attributes and type of a pure operation.
type Signature = (String, Vec<usize>, Vec<(String, String)>, String);

struct Level<'c> {
    block: Block<'c>,
    numbered: HashMap<Signature, Val<'c>>,
}

pub(crate) struct Builder<'c> {
    context: &'c Context,
    /// Where the next operations are said to come from.
    pub(crate) location: Location<'c>,
    levels: Vec<Level<'c>>,
    /// The values that are defined below the outermost block.
    nested: HashSet<usize>,
}

/// The blocks that [`Builder::rise_to`] has set aside.
#[must_use]
pub(crate) struct Deeper<'c>(Vec<Level<'c>>);

impl<'c> Builder<'c> {
    pub(crate) fn new(context: &'c Context) -> Self {
        let location = Location::unknown(context);
        Self { context, location, levels: Vec::new(), nested: HashSet::new() }
    }

    pub(crate) fn ty(&self, text: &str) -> Type<'c> {
        Type::parse(self.context, text).expect("lxopt writes valid types")
    }

    /// How many blocks are open.
    pub(crate) fn depth(&self) -> usize {
        self.levels.len()
    }

    /// Whether `value` is at hand in the outermost block.
    pub(crate) fn is_outermost(&self, value: Val) -> bool {
        !self.nested.contains(&identity(value))
    }

    /// Opens a block, and returns its arguments.
    pub(crate) fn open(&mut self, types: &[Type<'c>]) -> Vec<Val<'c>> {
        let block = Block::new(&[]);
        let arguments: Vec<_> =
            types.iter().map(|&ty| block.add_argument(ty, self.location).to_raw()).collect();
        self.levels.push(Level { block, numbered: HashMap::new() });
        arguments.into_iter().map(|raw| self.adopt(raw)).collect()
    }

    /// Moves the operations of the innermost block into `target`, before `anchor` or else at its end.
    pub(crate) fn drain_into(
        &mut self,
        target: BlockRef<'c, '_>,
        anchor: Option<OperationRef<'c, '_>>,
    ) {
        let block = self.take();
        while let Some(mut first) = block.first_operation_mut() {
            first.remove_from_parent();
            // SAFETY: an operation that has left its block has no owner.
            let owned = unsafe { Operation::from_raw(first.to_raw()) };
            match anchor {
                Some(anchor) => target.insert_operation_before(anchor, owned),
                None => target.append_operation(owned),
            };
        }
    }

    fn take(&mut self) -> Block<'c> {
        self.levels.pop().expect("a block is open").block
    }

    /// Ends the innermost block, and returns it as a region.
    pub(crate) fn close(&mut self, terminator: &str, operands: &[Val<'c>]) -> Region<'c> {
        self.close_with(Op::new(terminator, operands))
    }

    /// The same as [`Builder::close`], with any last operation.
    pub(crate) fn close_with(&mut self, last: Op<'c>) -> Region<'c> {
        self.add(last);
        let region = Region::new();
        region.append_block(self.take());
        region
    }

    /// Builds into the block at `depth`, before the operation that is under construction there.
    pub(crate) fn rise_to(&mut self, depth: usize) -> Deeper<'c> {
        Deeper(self.levels.split_off(depth))
    }

    pub(crate) fn descend(&mut self, deeper: Deeper<'c>) {
        self.levels.extend(deeper.0);
    }

    /// Appends an operation, and returns its results.
    pub(crate) fn add(&mut self, op: Op<'c>) -> Vec<Val<'c>> {
        let parse = |(name, value): &(String, String)| {
            let value = Attribute::parse(self.context, value);
            (Identifier::new(self.context, name), value.expect("lxopt writes valid attributes"))
        };
        let built = OperationBuilder::new(&op.name, self.location)
            .add_operands(&op.operands)
            .add_results(&op.results)
            .add_attributes(&op.attrs.iter().map(parse).collect::<Vec<_>>())
            .add_regions_vec(op.regions)
            .build()
            .expect("building fails only where result types are inferred");
        let added = self.levels.last().expect("a block is open").block.append_operation(built);
        let results: Vec<_> = added.results().map(|result| result.to_raw()).collect();
        results.into_iter().map(|raw| self.adopt(raw)).collect()
    }

    /// Appends an operation that exists already.
    pub(crate) fn append(&mut self, operation: Operation<'c>) {
        self.levels.last().expect("a block is open").block.append_operation(operation);
    }

    /// Appends an operation that has one result.
    pub(crate) fn value(&mut self, op: Op<'c>, ty: &str) -> Val<'c> {
        let ty = self.ty(ty);
        self.add(op.results([ty]))[0]
    }

    /// The result of an operation without effects, which is built unless its like is in scope.
    pub(crate) fn pure(&mut self, op: Op<'c>, ty: &str) -> Val<'c> {
        let operands = op.operands.iter().copied().map(identity).collect();
        let signature = (op.name.clone(), operands, op.attrs.clone(), ty.to_owned());
        if let Some(&known) = self.levels.iter().find_map(|level| level.numbered.get(&signature)) {
            return known;
        }
        let value = self.value(op, ty);
        self.levels.last_mut().expect("a block is open").numbered.insert(signature, value);
        value
    }

    /// A constant, in the outermost block.
    pub(crate) fn constant(&mut self, literal: &str, ty: &str) -> Val<'c> {
        let deeper = self.rise_to(1);
        let op = Op::new("arith.constant", &[]).attr("value", format!("{literal} : {ty}"));
        let value = self.pure(op, ty);
        self.descend(deeper);
        value
    }

    fn adopt(&mut self, raw: mlir_sys::MlirValue) -> Val<'c> {
        // SAFETY: every block of a builder ends up in an operation that outlives the builder's values.
        let value = unsafe { Value::from_raw(raw) };
        if self.depth() > 1 {
            self.nested.insert(identity(value));
        }
        value
    }
}

/// `text` as a string attribute.
pub(crate) fn quoted(text: &str) -> String {
    let escape = |byte: u8| match byte {
        b' '..=b'~' if byte != b'"' && byte != b'\\' => char::from(byte).to_string(),
        _ => format!("\\{byte:02X}"),
    };
    format!("\"{}\"", text.bytes().map(escape).collect::<String>())
}
