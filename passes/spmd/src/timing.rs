//! The time that traces take when a message costs `latency + bytes / bandwidth`, and a collective a tree of those.

use std::collections::{HashMap, VecDeque};

use lxopt_ir::MessageOp;

use crate::trace::{Event, Trace};

/// A machine, in seconds.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Costs {
    pub message: f64,
    pub byte: f64,
    pub assignment: f64,
}

impl Costs {
    /// How long the rank of `trace` is busy with `event`.
    fn of(&self, event: &Event, trace: &Trace) -> f64 {
        let (bytes, levels) = (event.bytes as f64 * self.byte, (trace.ranks as f64).log2().ceil());
        let once = match event.op {
            MessageOp::Send => self.message + bytes,
            MessageOp::Receive => bytes,
            MessageOp::Broadcast | MessageOp::Allreduce(_) => {
                levels * self.message + levels.min(2.0) * bytes
            }
            MessageOp::Allgather => levels * self.message + (trace.ranks - 1) as f64 * bytes,
            MessageOp::Complete => 0.0,
        };
        event.work * self.assignment + once * event.times as f64
    }

    /// The time of the busiest of some ranks, if none ever waited.
    pub fn busiest(&self, traces: &[Trace]) -> f64 {
        let busy =
            |trace: &Trace| trace.events.iter().map(|event| self.of(event, trace)).sum::<f64>();
        traces.iter().map(busy).fold(0.0, f64::max)
    }

    /// The time of all the ranks together, waits included.
    pub fn simulate(&self, traces: &[Trace]) -> f64 {
        let mut ranks = vec![Rank::default(); traces.len()];
        let mut sent = Sent::new();
        loop {
            let before: usize = ranks.iter().map(|rank| rank.next).sum();
            ranks
                .iter_mut()
                .zip(traces)
                .for_each(|(rank, trace)| rank.advance(trace, self, &mut sent));
            if before == ranks.iter().map(|rank| rank.next).sum::<usize>() {
                let ends = ranks.iter().map(|rank| rank.clock);
                return ends.fold(self.busiest(traces), f64::max);
            }
        }
    }
}

/// When the messages that nobody has waited for yet were sent, by kind, sender and receiver.
type Sent = HashMap<(MessageOp, i64, i64), VecDeque<f64>>;

#[derive(Clone, Default)]
struct Rank {
    clock: f64,
    next: usize,
    /// The messages that it has asked for, and whether it is waiting for them.
    expected: Vec<(MessageOp, i64)>,
    is_waiting: bool,
}

impl Rank {
    /// Goes on until it needs a message that has not been sent.
    fn advance(&mut self, trace: &Trace, costs: &Costs, sent: &mut Sent) {
        let (me, others) = (trace.rank, (0..trace.ranks).filter(|&other| other != trace.rank));
        loop {
            while let Some(&(op, from)) = self.expected.last().filter(|_| self.is_waiting) {
                let Some(time) = sent.get_mut(&(op, from, me)).and_then(VecDeque::pop_front) else {
                    return;
                };
                self.clock = self.clock.max(time);
                self.expected.pop();
            }
            let Some(event) = trace.events.get(self.next) else { return };
            (self.next, self.clock) = (self.next + 1, self.clock + costs.of(event, trace));
            let mut send = |to| sent.entry((event.op, me, to)).or_default().push_back(self.clock);
            self.is_waiting = !matches!(event.op, MessageOp::Send | MessageOp::Receive);
            match event.op {
                MessageOp::Send => send(event.peer),
                MessageOp::Receive => self.expected.push((MessageOp::Send, event.peer)),
                MessageOp::Broadcast if event.peer == me => others.clone().for_each(send),
                MessageOp::Broadcast => self.expected.push((event.op, event.peer)),
                MessageOp::Allgather | MessageOp::Allreduce(_) => {
                    others.clone().for_each(send);
                    self.expected.extend(others.clone().map(|from| (event.op, from)));
                }
                MessageOp::Complete => {}
            }
        }
    }
}
