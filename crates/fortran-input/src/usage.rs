//! How the procedures use their names: which they write, and which integers count and subscript.

use std::collections::{HashMap, HashSet};

use crate::MAX_CALL_DEPTH;
use crate::ast::{self, Arg, Contents, Control, Do, Expr, ExprKind, File, Stmt, StmtKind, Unit};

pub(crate) type Names<'a> = HashSet<&'a str>;

pub(crate) struct Usage<'a> {
    file: &'a File,
    written: HashMap<&'a str, Names<'a>>,
    counting: HashMap<&'a str, Names<'a>>,
}

impl<'a> Usage<'a> {
    pub fn of(file: &'a File) -> Self {
        let mut usage = Self { file, written: HashMap::new(), counting: HashMap::new() };
        let units = || {
            let units = file.procedures.values();
            units.filter_map(|unit| Some((unit.name.as_str(), unit.contents.as_ref().ok()?)))
        };
        usage.counting = units().map(|(name, contents)| (name, counting(file, contents))).collect();
        // Each round carries a write up through one more call.
        for _ in 0..=MAX_CALL_DEPTH {
            let round = units().map(|(name, contents)| (name, usage.written_in(&contents.body)));
            let written = round.collect();
            if usage.written == written {
                break;
            }
            usage.written = written;
        }
        usage
    }

    /// Whether a procedure, or one that it calls, may assign `name`.
    pub fn writes(&self, unit: &Unit, name: &str) -> bool {
        self.written.get(unit.name.as_str()).is_some_and(|names| names.contains(name))
    }

    /// Whether the value of `name` reaches a subscript or a loop, so that it is best held as an `index`.
    pub fn counts(&self, unit: &Unit, name: &str) -> bool {
        self.counting.get(unit.name.as_str()).is_some_and(|names| names.contains(name))
    }

    /// The variables that some statements may assign.
    pub fn written_in(&self, block: &'a [Stmt]) -> Names<'a> {
        let mut names = Names::new();
        ast::walk(block, &mut |stmt| {
            match &stmt.kind {
                StmtKind::Assign(target, _) => names.extend(target.base()),
                StmtKind::Call(callee, args) => names.extend(self.written_by(callee, args)),
                StmtKind::Do(Do { control: Control::Counted(counter), .. }) => {
                    names.insert(&counter.name);
                }
                _ => {}
            }
            for expr in stmt.exprs() {
                expr.walk(&mut |node| {
                    if let ExprKind::Apply(callee, args) = &node.kind {
                        names.extend(self.written_by(callee, args));
                    }
                });
            }
        });
        names
    }

    fn written_by(&self, callee: &str, args: &'a [Arg]) -> Vec<&'a str> {
        let Some(unit) = self.file.procedures.get(callee) else { return Vec::new() };
        let written = |(position, arg): (usize, &'a Arg)| {
            let dummy = arg.keyword.as_ref().or(unit.dummies.get(position))?;
            let entity = unit.contents.as_ref().ok()?.entities.get(dummy);
            let is_copy = entity.is_some_and(|entity| entity.is_by_value);
            arg.as_value()?.base().filter(|_| self.writes(unit, dummy) && !is_copy)
        };
        args.iter().enumerate().filter_map(written).collect()
    }
}

fn counting<'a>(file: &File, contents: &'a Contents) -> Names<'a> {
    let takes_counts = |name: &str| {
        file.procedures.contains_key(name)
            || contents.entities.get(name).is_some_and(|entity| entity.dims.is_some())
    };
    let (mut wanted, mut sources) = (Vec::new(), HashMap::<_, Vec<_>>::new());
    ast::walk(&contents.body, &mut |stmt| {
        for counter in stmt.counters() {
            wanted.push(counter.name.as_str());
            wanted.extend(counter.exprs().flat_map(terms));
        }
        match &stmt.kind {
            StmtKind::Assign(Expr { kind: ExprKind::Name(name), .. }, value) => {
                sources.entry(name.as_str()).or_default().extend(terms(value));
            }
            StmtKind::Call(..) => wanted.extend(stmt.exprs().into_iter().flat_map(terms)),
            _ => {}
        }
        for expr in stmt.exprs() {
            expr.walk(&mut |node| {
                if node.base().is_some_and(takes_counts) {
                    wanted.extend(node.operands().into_iter().flat_map(terms));
                }
            });
        }
    });
    let mut names = Names::new();
    while let Some(name) = wanted.pop() {
        names.insert(name);
        wanted.extend(sources.remove(name).unwrap_or_default());
    }
    names
}

/// The variables that an expression adds up. Those under `MOD` or `IAND` are left out: hashes wrap on purpose.
fn terms(expr: &Expr) -> Vec<&str> {
    match &expr.kind {
        ExprKind::Name(name) => vec![name],
        ExprKind::Apply(name, _) if !matches!(name.as_str(), "min" | "max" | "min0" | "max0") => {
            Vec::new()
        }
        _ => expr.operands().into_iter().flat_map(terms).collect(),
    }
}
