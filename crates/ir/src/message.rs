//! Messages between the ranks that all run one function.

use crate::{Access, BinaryOp, Expr, Function, Span, Stmt, StmtKind, VarId, attr};

/// A call that moves consecutive array elements between ranks.
#[derive(Clone, Debug, PartialEq)]
pub struct Message {
    /// What it does.
    pub op: MessageOp,
    /// The [address](Expr::Address) of the first element, how many there are, and the other rank, as far as `op`
    /// takes them.
    pub operands: Vec<Expr>,
}

/// What a message does. One of no elements does nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum MessageOp {
    /// `send(A[i], count, rank);` starts to send.
    Send,
    /// `receive(A[i], count, rank);` starts to receive.
    Receive,
    /// `broadcast(A[i], count, rank);` copies that rank's elements to all.
    Broadcast,
    /// `allgather(A[i], count);` copies each rank's `count` elements, which stand in the order of the ranks, to all.
    Allgather,
    /// `complete();` waits for every send and receive that was started.
    Complete,
    /// `allreduce_add(A[i], count);` gives every rank the same sums of all ranks' elements. So for `mul`, `min` and `max`.
    Allreduce(BinaryOp),
}

const OPS: [(MessageOp, &str, usize); 9] = [
    (MessageOp::Send, "send", 3),
    (MessageOp::Receive, "receive", 3),
    (MessageOp::Broadcast, "broadcast", 3),
    (MessageOp::Allgather, "allgather", 2),
    (MessageOp::Complete, "complete", 0),
    (MessageOp::Allreduce(BinaryOp::Add), "allreduce_add", 2),
    (MessageOp::Allreduce(BinaryOp::Mul), "allreduce_mul", 2),
    (MessageOp::Allreduce(BinaryOp::Min), "allreduce_min", 2),
    (MessageOp::Allreduce(BinaryOp::Max), "allreduce_max", 2),
];

impl MessageOp {
    /// The one that the IR spells `name`.
    pub fn from_name(name: &str) -> Option<Self> {
        OPS.iter().find(|entry| entry.1 == name).map(|entry| entry.0)
    }

    /// How the IR spells it.
    pub fn name(self) -> &'static str {
        self.entry().1
    }

    /// How many operands it takes.
    pub fn arity(self) -> usize {
        self.entry().2
    }

    fn entry(self) -> &'static (Self, &'static str, usize) {
        OPS.iter().find(|entry| entry.0 == self).expect("only four operators reduce")
    }
}

impl Message {
    /// The first element that it moves.
    pub fn buffer(&self) -> Option<&Access> {
        match self.operands.first()? {
            Expr::Address(access) => Some(access),
            _ => None,
        }
    }
}

impl Stmt {
    /// `op(array[start], rest…);`
    pub fn message(op: MessageOp, array: VarId, start: Expr, rest: Vec<Expr>, span: Span) -> Self {
        let buffer = Expr::Address(Access::new(array, vec![start]));
        let operands = [buffer].into_iter().chain(rest).collect();
        Self::new(StmtKind::Message(Message { op, operands }), span)
    }

    /// `complete();`
    pub fn complete(span: Span) -> Self {
        Self::new(StmtKind::Message(Message { op: MessageOp::Complete, operands: vec![] }), span)
    }
}

impl Function {
    /// Whether every rank runs it, each on its own data.
    pub fn is_spmd(&self) -> bool {
        self.attrs.has(attr::SPMD)
    }
}
