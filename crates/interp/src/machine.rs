//! Runs [`Code`]: control flow and arithmetic.

use index_vec::IndexVec;
use lxopt_ir::{BinaryOp, Diagnostic, Scalar, Stmt, VarId};

use crate::arithmetic::{self, Trap};
use crate::code::{Code, Counted, Lanes, Op, Reg};
use crate::interpreter::{Step, Stop, stop};
use crate::memory::Storage;
use crate::races::Races;
use crate::{
    Argument, Arguments, Fault, FaultKind, Instance, Interpreter, Touch, Value, externs, math,
};

/// The content of a register. An undefined value spreads through arithmetic, and is a fault where it matters.
#[derive(Clone, Copy)]
pub(crate) struct Word {
    pub bits: u64,
    pub is_undefined: bool,
}

impl Word {
    pub const UNDEFINED: Self = Self { bits: 0, is_undefined: true };

    pub fn of(bits: u64) -> Self {
        Self { bits, is_undefined: false }
    }

    /// Its bits, which decide `what`.
    #[inline(always)]
    pub fn defined(self, what: &str) -> Step<u64> {
        if self.is_undefined { undefined(what) } else { Ok(self.bits) }
    }
}

#[cold]
fn undefined<T>(what: &str) -> Step<T> {
    let source = "an '#[uninit]' local or a conversion that is out of range";
    stop(FaultKind::Undefined, format!("an undefined value, from {source}, reaches {what}"))
}

/// A loop that is running.
struct Frame {
    var: VarId,
    iterator: Reg,
    step: i64,
    /// How many iterations follow this one.
    left: u64,
    is_threaded: bool,
}

pub(crate) struct Machine<'a> {
    pub code: &'a Code<'a>,
    pub regs: Vec<Word>,
    pub arrays: IndexVec<VarId, Storage>,
    pub races: Races,
    /// The accesses of the statement that an observer is about to be shown.
    pub touches: Option<Vec<Touch>>,
    frames: Vec<Frame>,
    pc: usize,
    steps: u64,
}

impl<'a> Machine<'a> {
    pub fn run(
        code: &'a Code<'a>,
        settings: &Interpreter,
        arguments: &mut Arguments,
        observer: &mut dyn FnMut(&Instance),
    ) -> Result<u64, Fault> {
        let mut machine = Self {
            code,
            regs: code.registers.iter().copied().map(Word::of).collect(),
            arrays: code.function.vars.iter().map(Storage::empty).collect(),
            races: Races::new(code.function.vars.len()),
            touches: None,
            frames: Vec::new(),
            pc: 0,
            steps: 0,
        };
        machine.exchange(arguments);
        let outcome = machine.execute(settings.step_limit, observer);
        let outcome = outcome.map(|()| machine.steps).map_err(|stop| machine.locate(*stop));
        machine.exchange(arguments);
        outcome
    }

    /// Takes the arguments' memory, or gives it back.
    fn exchange(&mut self, arguments: &mut Arguments) {
        for (param, argument) in self.code.function.params.iter().zip(arguments.0.values_mut()) {
            match argument {
                Argument::Scalar(value) => {
                    self.regs[self.code.homes[param.var]] = Word::of(value.bits)
                }
                Argument::Array(array) => std::mem::swap(array, &mut self.arrays[param.var].array),
            }
        }
    }

    pub fn stmt(&self) -> &'a Stmt {
        self.code.origins[self.pc]
    }

    fn iterators(&self) -> Vec<(VarId, i64)> {
        self.frames.iter().map(|frame| (frame.var, self.regs[frame.iterator].bits as i64)).collect()
    }

    fn locate(&self, stop: Stop) -> Fault {
        let show = |(var, value)| format!("{} = {value}", self.code.function.name_of(var));
        let iterators: Vec<_> = self.iterators().into_iter().map(show).collect();
        let message = match iterators.is_empty() {
            true => stop.message,
            false => format!("{} (at {})", stop.message, iterators.join(", ")),
        };
        let error = Diagnostic::error(self.stmt().span, message);
        let diagnostic =
            stop.note.into_iter().fold(error, |error, (span, note)| error.with_note(span, note));
        Fault { kind: stop.kind, diagnostic }
    }

    fn execute(&mut self, limit: u64, observer: &mut dyn FnMut(&Instance)) -> Step {
        while let Some(op) = self.code.ops.get(self.pc) {
            self.steps += 1;
            if self.steps > limit {
                return stop(
                    FaultKind::Limit,
                    format!("the interpreter gives up after {limit} steps"),
                );
            }
            self.pc = self.step(op, observer)?.unwrap_or(self.pc + 1);
        }
        Ok(())
    }

    /// Runs one operation, and gives the target of a jump.
    #[inline(always)]
    fn step(&mut self, op: &Op, observer: &mut dyn FnMut(&Instance)) -> Step<Option<usize>> {
        match op {
            Op::Gather(dst, sources) => {
                sources
                    .iter()
                    .zip(*dst..)
                    .for_each(|(&source, dst)| self.regs[dst] = self.regs[source]);
            }
            Op::Unary(out, op, a) => {
                self.map(*out, [*a], |[a]| arithmetic::unary(*op, out.scalar, a))?
            }
            Op::Binary(out, op, a, b) => self.binary(*out, *op, *a, *b)?,
            Op::Math(out, function, operands) => {
                self.map(*out, *operands, |words| math::apply(*function, out.scalar, words))?;
            }
            Op::Blend(out, operands) => self.blend(*out, *operands),
            Op::Convert(out, to, a) => self.convert(*out, *to, *a),
            Op::Call(out, name, address, operands) => self.call(*out, name, *address, operands)?,
            Op::Undefine(out) => self.regs[out.dst..][..out.count].fill(Word::UNDEFINED),
            Op::Load(dst, place) => self.load(*dst, place)?,
            Op::Store(place, source) => self.store(place, *source)?,
            Op::Address(dst, place) => self.address(*dst, place)?,
            Op::Allocate(var, shape, bounds, is_uninit) => {
                self.steps += self.allocate(*var, shape, bounds, *is_uninit)? as u64 / 64;
            }
            Op::Renew(var) => self.races.forget(*var),
            Op::Watch(var, is_write) => self.watch(*var, &[], 0, *is_write)?,
            Op::Post(flag, value) => self.post(flag, *value)?,
            Op::Wait(flag, value) => self.wait(flag, *value)?,
            Op::Assume(test) if self.regs[*test].defined("a test")? == 0 => {
                let test = self.code.function.show(self.stmt().kind.exprs()[0]);
                return stop(
                    FaultKind::Assumption,
                    format!("the assumption '{test}' does not hold"),
                );
            }
            Op::Exchange(count) if self.regs[*count].defined("a message")? as i64 > 0 => {
                return stop(
                    FaultKind::Threads,
                    "the interpreter runs one rank, so this message has no partner",
                );
            }
            Op::Assume(_) | Op::Exchange(_) => {}
            Op::Jump(target) => return Ok(Some(*target)),
            Op::JumpIf(test, when, target) => {
                return Ok(((self.regs[*test].defined("a test")? != 0) == *when).then_some(*target));
            }
            Op::Enter(counted, exit) => return Ok((!self.enter(counted)?).then_some(*exit)),
            Op::Next(top) => return Ok(self.next().then_some(*top)),
            Op::Begin => self.touches = Some(Vec::new()),
            Op::Report => {
                let accesses = &self.touches.take().unwrap_or_default();
                observer(&Instance { stmt: self.stmt(), iterators: &self.iterators(), accesses });
            }
        }
        Ok(None)
    }

    #[inline(always)]
    fn map<const N: usize>(
        &mut self,
        out: Lanes,
        operands: [Reg; N],
        apply: impl Fn([u64; N]) -> Result<u64, Trap>,
    ) -> Step {
        for lane in 0..out.count {
            let words = operands.map(|reg| self.regs[reg + lane]);
            self.regs[out.dst + lane] = if words.iter().any(|word| word.is_undefined) {
                Word::UNDEFINED
            } else {
                Word::of(apply(words.map(|word| word.bits)).or_else(trapped)?)
            };
        }
        Ok(())
    }

    #[inline(always)]
    fn binary(&mut self, out: Lanes, op: BinaryOp, a: Reg, b: Reg) -> Step {
        for lane in 0..out.count {
            let (a, b) = (self.regs[a + lane], self.regs[b + lane]);
            self.regs[out.dst + lane] = if a.is_undefined | b.is_undefined {
                partly_undefined(op, out.scalar, a, b)?
            } else {
                Word::of(arithmetic::binary(op, out.scalar, a.bits, b.bits).or_else(trapped)?)
            };
        }
        Ok(())
    }

    fn blend(&mut self, out: Lanes, [test, a, b]: [Reg; 3]) {
        for lane in 0..out.count {
            let test = self.regs[test + lane];
            let chosen = self.regs[if test.bits != 0 { a } else { b } + lane];
            self.regs[out.dst + lane] = if test.is_undefined { Word::UNDEFINED } else { chosen };
        }
    }

    fn convert(&mut self, out: Lanes, to: Scalar, a: Reg) {
        for lane in 0..out.count {
            let word = self.regs[a + lane];
            let bits = arithmetic::convert(Value { scalar: out.scalar, bits: word.bits }, to);
            self.regs[out.dst + lane] =
                bits.filter(|_| !word.is_undefined).map_or(Word::UNDEFINED, Word::of);
        }
    }

    fn call(
        &mut self,
        out: Lanes,
        name: &str,
        address: Option<*const std::ffi::c_void>,
        operands: &[(Reg, Scalar)],
    ) -> Step {
        let Some(address) = address else {
            return stop(FaultKind::Extern, format!("no shared library defines '@{name}'"));
        };
        let value = |&(reg, scalar): &(Reg, _)| {
            Ok(Value { scalar, bits: self.regs[reg].defined("a call")? })
        };
        let values = operands.iter().map(value).collect::<Step<Vec<_>>>()?;
        // SAFETY: the `extern` declaration is the user's word for the symbol's signature.
        let Some(bits) = (unsafe { externs::call(address, &values, out.scalar) }) else {
            return stop(
                FaultKind::Extern,
                format!("'@{name}' has too many arguments for the interpreter"),
            );
        };
        self.regs[out.dst] = Word::of(bits);
        Ok(())
    }

    /// Says whether the loop runs at all.
    fn enter(&mut self, counted: &Counted) -> Step<bool> {
        let bound =
            |n: usize| self.regs[counted.bounds[n]].defined("a loop bound").map(|bits| bits as i64);
        let (start, end, step) = (bound(0)?, bound(1)?, bound(2)?);
        if step <= 0 && !counted.descends {
            return stop(
                FaultKind::Arithmetic,
                format!("the step is {step}, but must be positive"),
            );
        }
        let distance = (i128::from(end) - i128::from(start)) * i128::from(step.signum());
        let Ok(distance) = u64::try_from(distance - i128::from(!counted.inclusive)) else {
            return Ok(false);
        };
        let Counted { var, iterator, threading, .. } = *counted;
        let left = distance / step.unsigned_abs();
        self.frames.push(Frame { var, iterator, step, left, is_threaded: threading.is_some() });
        self.regs[iterator] = Word::of(start as u64);
        if let Some(threading) = threading {
            self.races.enter(threading, var, start, step);
        }
        Ok(true)
    }

    /// Says whether there is another iteration.
    #[inline(always)]
    fn next(&mut self) -> bool {
        let Some(frame) = self.frames.last_mut() else { return false };
        let goes_on = frame.left > 0;
        if frame.is_threaded {
            if goes_on { self.races.next_iteration() } else { self.races.leave() }
        }
        if goes_on {
            frame.left -= 1;
            let iterator = &mut self.regs[frame.iterator].bits;
            *iterator = iterator.wrapping_add_signed(frame.step);
        } else {
            self.frames.pop();
        }
        goes_on
    }
}

#[cold]
fn trapped<T>(trap: Trap) -> Step<T> {
    stop(FaultKind::Arithmetic, trap.to_string())
}

/// An operation with an undefined operand. Native code would divide all the same, and could trap.
#[cold]
fn partly_undefined(op: BinaryOp, scalar: Scalar, a: Word, b: Word) -> Step<Word> {
    if op.is_division() && scalar.is_integer() && b.defined("a divisor")? == 0 {
        return trapped(Trap::DivisionByZero);
    }
    let decides = |word: &Word| {
        !word.is_undefined && matches!((op, word.bits), (BinaryOp::And, 0) | (BinaryOp::Or, 1))
    };
    Ok([a, b].into_iter().find(decides).unwrap_or(Word::UNDEFINED))
}
