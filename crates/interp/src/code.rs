//! The flat code that the interpreter runs. A register holds one lane, and a vector takes consecutive ones.

use std::ffi::c_void;

use lxopt_ir::{BinaryOp, Function, MathFn, Scalar, Stmt, UnaryOp, VarId};

pub(crate) type Reg = usize;

pub(crate) struct Code<'a> {
    pub function: &'a Function,
    pub ops: Vec<Op<'a>>,
    /// The statement that each operation belongs to.
    pub origins: Vec<&'a Stmt>,
    /// The first value of each register, which literals keep.
    pub registers: Vec<u64>,
    /// The register of each scalar or vector variable.
    pub homes: index_vec::IndexVec<VarId, Reg>,
}

/// The result of a lane-wise operation.
#[derive(Clone, Copy)]
pub(crate) struct Lanes {
    pub dst: Reg,
    pub count: usize,
    /// The type of the operands.
    pub scalar: Scalar,
}

pub(crate) struct Place {
    pub var: VarId,
    pub subscripts: Vec<Reg>,
    pub lanes: usize,
    /// Whether lanes past the end of a row go on in the next.
    pub crosses_rows: bool,
    pub mask: Option<Reg>,
    /// Whether it could be part of a race, or an observer wants to see it.
    pub is_watched: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Threading {
    Parallel,
    Pipeline,
}

#[derive(Clone, Copy)]
pub(crate) struct Counted {
    pub var: VarId,
    pub iterator: Reg,
    /// The start, the end and the step.
    pub bounds: [Reg; 3],
    pub inclusive: bool,
    pub descends: bool,
    pub threading: Option<Threading>,
}

pub(crate) enum Op<'a> {
    /// Copies these registers to consecutive ones.
    Gather(Reg, Vec<Reg>),
    Unary(Lanes, UnaryOp, Reg),
    Binary(Lanes, BinaryOp, Reg, Reg),
    /// A vector test and its two arms.
    Blend(Lanes, [Reg; 3]),
    Convert(Lanes, Scalar, Reg),
    Math(Lanes, MathFn, [Reg; 3]),
    Call(Lanes, &'a str, Option<*const c_void>, Vec<(Reg, Scalar)>),
    /// Gives a local the value of an `#[uninit]` declaration.
    Undefine(Lanes),
    Load(Reg, Place),
    Store(Place, Reg),
    Address(Reg, Place),
    /// Gives a local array fresh memory, undefined if the flag is set. The registers hold its shape's bounds.
    Allocate(VarId, &'a lxopt_ir::Shape, Vec<Reg>, bool),
    /// Starts a new life of a local, which cannot race with an earlier one.
    Renew(VarId),
    /// A read or, if the flag is set, a write of a scalar that is watched.
    Watch(VarId, bool),
    Post(Place, Reg),
    Wait(Place, Reg),
    /// A send or a receive of this many elements, for which the only rank has no partner.
    Exchange(Reg),
    Assume(Reg),
    Jump(usize),
    /// Jumps if the register has this truth value.
    JumpIf(Reg, bool, usize),
    /// Starts a loop, or jumps past it.
    Enter(Counted, usize),
    /// Jumps back for the next iteration, or ends the loop.
    Next(usize),
    /// Brackets a statement that an observer is shown.
    Begin,
    Report,
}
