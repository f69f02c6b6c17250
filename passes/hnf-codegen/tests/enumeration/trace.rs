//! What the interpreter sees a random nest do.

use std::collections::HashMap;

use lxopt_interp::{Arguments, Fault, Inputs, Instance, Interpreter};
use lxopt_ir::{BinaryOp, Expr, Function, UnaryOp, VarId, attr};

/// The values of `N` and `M`.
pub type Sizes = [i64; 2];

/// A statement's label, and its iterators in the original nest.
pub type Identity = (String, Vec<i64>);

/// One instance.
pub struct Event {
    pub identity: Identity,
    /// Its tuple, padded with zeros.
    pub time: [i64; 4],
    /// Each cell that it touches, and whether it writes it.
    pub cells: Vec<(Cell, bool)>,
}

#[derive(Clone, PartialEq)]
pub struct Cell {
    pub var: VarId,
    subscripts: Vec<i64>,
    /// For a local, the iterators around its declaration.
    copy: Vec<i64>,
}

pub struct Trace {
    pub events: Vec<Event>,
    pub results: Arguments,
}

impl Event {
    pub fn conflicts_with(&self, other: &Self) -> bool {
        itertools::iproduct!(&self.cells, &other.cells).any(|(a, b)| a.0 == b.0 && (a.1 || b.1))
    }
}

impl Trace {
    pub fn of(function: &Function, sizes: Sizes) -> Result<Self, Fault> {
        let params = ["N", "M"].into_iter().map(String::from).zip(sizes).collect();
        let inputs = Inputs { params, ..Inputs::default() };
        let mut results = Arguments::generate(function, &inputs).unwrap();
        let mut depths = HashMap::new();
        note_depths(&function.body, 0, &mut depths);
        let mut events = Vec::new();
        Interpreter::default().observe(function, &mut results, &mut |instance| {
            events.extend(event(instance, function, sizes, &depths));
        })?;
        Ok(Self { events, results })
    }

    pub fn order(&self) -> Vec<&Identity> {
        self.events.iter().map(|event| &event.identity).collect()
    }

    /// The order that the tuples ask for.
    pub fn planned_order(&self) -> Vec<&Identity> {
        let mut events: Vec<_> = self.events.iter().collect();
        events.sort_by_key(|event| event.time);
        events.into_iter().map(|event| &event.identity).collect()
    }
}

fn note_depths(block: &[lxopt_ir::Stmt], depth: usize, depths: &mut HashMap<VarId, usize>) {
    for stmt in block {
        if let lxopt_ir::StmtKind::Decl(decl) = &stmt.kind {
            depths.insert(decl.var, depth);
        }
        let inside = depth + usize::from(stmt.as_loop().is_some());
        stmt.kind.blocks().into_iter().for_each(|inner| note_depths(inner, inside, depths));
    }
}

fn event(
    instance: &Instance,
    function: &Function,
    sizes: Sizes,
    depths: &HashMap<VarId, usize>,
) -> Option<Event> {
    let (marks, cells): (Vec<_>, Vec<_>) =
        instance.accesses.iter().partition(|touch| function.name_of(touch.var) == "W");
    let iterators: Vec<_> = marks.iter().map(|touch| touch.subscripts[0]).collect();
    let value = |var: VarId| {
        let iterator = instance.iterators.iter().find(|own| own.0 == var);
        iterator.map_or_else(|| sizes[var.index()], |own| own.1)
    };
    let mut time = [0; 4];
    for (level, entry) in
        instance.stmt.attrs.tuple(attr::SCHEDULE).unwrap_or(&[]).iter().enumerate()
    {
        time[level] = evaluate(&entry.expr, &value);
    }
    let cells = cells.into_iter().map(|touch| {
        let copy = iterators.iter().take(depths.get(&touch.var).copied().unwrap_or(0));
        let (subscripts, copy) = (touch.subscripts.to_vec(), copy.copied().collect());
        (Cell { var: touch.var, subscripts, copy }, touch.is_write)
    });
    let cells = cells.collect();
    Some(Event { identity: (instance.stmt.label.clone()?, iterators), time, cells })
}

/// An entry of a tuple, with none of the code under test.
fn evaluate(expr: &Expr, value: &impl Fn(VarId) -> i64) -> i64 {
    let operands: Vec<_> = expr.operands().into_iter().map(|own| evaluate(own, value)).collect();
    match (expr, operands.as_slice()) {
        (Expr::Int(constant, _), _) => *constant,
        (Expr::Var(var), _) => value(*var),
        (Expr::Unary(UnaryOp::Neg, _), [a]) => -a,
        (Expr::Select(..), &[test, a, b]) => [b, a][test as usize],
        (Expr::Binary(op, ..), &[a, b]) => match op {
            BinaryOp::Add => a + b,
            BinaryOp::Sub => a - b,
            BinaryOp::Mul => a * b,
            BinaryOp::FloorDiv => a.div_euclid(b),
            BinaryOp::Mod => a.rem_euclid(b),
            BinaryOp::Min => a.min(b),
            BinaryOp::Max => a.max(b),
            BinaryOp::Gt => (a > b).into(),
            _ => panic!("no tuple has {op:?}"),
        },
        _ => panic!("no tuple has {expr:?}"),
    }
}
