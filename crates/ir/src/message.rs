//! Messages between the ranks that all run one function.

use crate::{Access, Expr, Function, Span, Stmt, StmtKind, VarId, attr};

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
}

const OPS: [(MessageOp, &str, usize); 5] = [
    (MessageOp::Send, "send", 3),
    (MessageOp::Receive, "receive", 3),
    (MessageOp::Broadcast, "broadcast", 3),
    (MessageOp::Allgather, "allgather", 2),
    (MessageOp::Complete, "complete", 0),
];

impl MessageOp {
    /// The one that the IR spells `name`.
    pub fn from_name(name: &str) -> Option<Self> {
        OPS.iter().find(|entry| entry.1 == name).map(|entry| entry.0)
    }

    /// How the IR spells it.
    pub fn name(self) -> &'static str {
        OPS[self as usize].1
    }

    /// How many operands it takes.
    pub fn arity(self) -> usize {
        OPS[self as usize].2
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
