//! The places where variables are read and written, and which of their instances meet in one cell.

use indexmap::IndexMap;
use lxopt_ir::{Access, Expr, Span, VarId};
use lxopt_poly::{Symbols, vars};
use lxopt_sets::{Aff, Conj, Constraint, GaveUp, Solver, Var};

/// The accesses to some variables in one execution of some statements.
#[derive(Debug, Default)]
pub struct Accesses {
    /// The parameters of its sets.
    pub symbols: Symbols,
    /// What is known of them.
    pub context: Conj,
    /// The loops around its sites.
    pub loops: Vec<Repetition>,
    /// The sites of each variable, in the order of the text.
    pub by_variable: IndexMap<VarId, Vec<Site>>,
    /// The parameters that are defined inside loops, with the number of those loops.
    pub(crate) inner_symbols: Vec<(Var, usize)>,
}

/// A `for` or a `while`.
#[derive(Debug)]
pub struct Repetition {
    /// The iterator of a `for`. The turns of a `while` count from 0.
    pub iterator: Option<VarId>,
    /// 1, or -1 if it counts down.
    pub direction: i64,
    /// Constraints that hold in its body.
    pub domain: Conj,
    /// How many statements [`lxopt_ir::walk`] visits before it.
    pub ordinal: usize,
}

/// What a site does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// It reads a cell.
    Read,
    /// It assigns a cell.
    Write,
    /// It is the `var`, which gives every cell its first value.
    Declare,
    /// It stands before a test on data whose arms both assign the cell, so no older value outlives that test.
    Kill,
}

/// One access. An access whose domain or subscripts have several pieces has a site for each.
#[derive(Clone, Debug)]
pub struct Site {
    /// What it does.
    pub action: Action,
    /// The access as written.
    pub place: Access,
    /// How many reads and writes of its variable precede it in the text.
    pub occurrence: usize,
    /// The loops around it, outermost first, as positions in [`Accesses::loops`].
    pub loops: Vec<usize>,
    /// Constraints on their [`vars::iterator`]s that hold whenever it runs.
    pub domain: Conj,
    /// Its subscripts; `None` where one is not affine.
    pub subscripts: Vec<Option<Aff>>,
    /// The statements around it, outermost first, ending with its own.
    pub path: Vec<Step>,
    /// Its statement's label, or else `S` and a number.
    pub name: String,
    /// Its statement.
    pub span: Span,
    pub(crate) guards: Vec<Guard>,
    /// Grows along the text.
    pub(crate) position: usize,
}

/// A statement on the way to a site.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Step {
    /// A number for the block that it stands in.
    pub block: usize,
    /// How many loops are around it.
    pub depth: usize,
    /// How many statements [`lxopt_ir::walk`] visits before it.
    pub ordinal: usize,
}

/// A decision that depends on data.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Guard {
    pub id: usize,
    pub outcome: bool,
    /// Instances that share an iteration of this many loops share the decision.
    pub depth: usize,
}

/// How the iterations of two instances are related.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    /// They share an iteration of this many loops.
    Within(usize),
    /// They share an iteration of the loops outside this depth, and the first has an earlier one of the loop there.
    CarriedBy(usize),
}

impl Order {
    /// How many loops they share an iteration of.
    pub fn shared(self) -> usize {
        let (Self::Within(depth) | Self::CarriedBy(depth)) = self;
        depth
    }
}

/// The iterator at `depth` of the earlier of two instances. The later one has the plain [`vars::iterator`]s.
pub fn earlier_iterator(depth: usize) -> Var {
    vars::sink_iterator(depth)
}

impl Site {
    /// How many loops are around it.
    pub fn depth(&self) -> usize {
        self.loops.len()
    }

    /// Its own statement.
    pub fn ordinal(&self) -> usize {
        self.path.last().map_or(usize::MAX, |step| step.ordinal)
    }

    /// Whether it is a read or an assignment in the text.
    pub fn is_access(&self) -> bool {
        matches!(self.action, Action::Read | Action::Write)
    }

    /// Whether it runs wherever its domain holds, on the very cell that its subscripts give.
    pub fn is_exact(&self) -> bool {
        self.guards.is_empty() && self.subscripts.iter().all(Option::is_some)
    }

    /// How many loops are around both sites.
    pub fn common_depth(&self, other: &Self) -> usize {
        self.loops.iter().zip(&other.loops).take_while(|(a, b)| a == b).count()
    }

    /// Its instances with the cells that they may touch, which are [`vars::subscript`]s.
    pub fn footprint(&self) -> Conj {
        let mut cells = self.domain.clone();
        cells.extend(self.subscripts.iter().enumerate().filter_map(|(dimension, subscript)| {
            Some(Constraint::equal(vars::subscript(dimension), subscript.as_ref()?))
        }));
        cells
    }

    /// A read of each cell of `var` after the last statement. The cell is given by [`vars::subscript`]s.
    pub fn exit(var: VarId, rank: usize) -> Self {
        Self {
            action: Action::Read,
            place: Access::new(var, Vec::new()),
            occurrence: usize::MAX,
            loops: Vec::new(),
            domain: Conj::universe(),
            subscripts: (0..rank).map(|own| Some(vars::subscript(own).into())).collect(),
            path: Vec::new(),
            name: "exit".into(),
            span: Span::default(),
            guards: Vec::new(),
            position: usize::MAX,
        }
    }

    /// Whether it runs before `other` when both are in one iteration of all their common loops.
    pub fn precedes(&self, other: &Self) -> bool {
        self.position < other.position
    }
}

impl Accesses {
    /// The sites of one variable.
    pub fn sites(&self, var: VarId) -> &[Site] {
        self.by_variable.get(&var).map_or(&[], Vec::as_slice)
    }

    /// How many loops are around the definition of a parameter.
    pub fn depth_of_symbol(&self, symbol: Var) -> usize {
        self.inner_symbols.iter().find(|own| own.0 == symbol).map_or(0, |own| own.1)
    }

    /// The direction of the loop at `depth` around a site.
    pub fn direction(&self, site: &Site, depth: usize) -> i64 {
        self.loops[site.loops[depth]].direction
    }

    /// The pairs of instances in this order that may touch one cell. The iterators that they share are the later one's.
    pub fn meetings(&self, earlier: &Site, later: &Site, order: Order) -> Conj {
        self.pairs(earlier, later, order).0.intersect(&later.domain).intersect(&self.context)
    }

    /// Whether the loop at `depth`, which is around all of `sites`, carries a dependence between them.
    pub fn carries(&self, sites: &[&Site], depth: usize, solver: &Solver) -> Result<bool, GaveUp> {
        for (earlier, later) in itertools::iproduct!(sites, sites) {
            if (earlier.action == Action::Write || later.action == Action::Write)
                && !solver.is_empty(&self.meetings(earlier, later, Order::CarriedBy(depth)))?
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// What `var` is at a site, if it is the iterator of a `for` around it.
    pub fn iterator_at(&self, site: &Site, var: Var) -> Option<Expr> {
        Some(self.loops[*site.loops.get(vars::depth_of(var)?)?].iterator?.into())
    }

    /// The constraints on an instance of `earlier` that meets one of `later`, and whether they make that certain.
    pub(crate) fn pairs(&self, earlier: &Site, later: &Site, order: Order) -> (Conj, bool) {
        let shared = order.shared();
        let is_decided = |guard: &Guard, outcome| {
            guard.depth <= shared && later.guards.contains(&Guard { outcome, ..*guard })
        };
        if earlier.guards.iter().any(|guard| is_decided(guard, !guard.outcome)) {
            return (Conj::empty(), true);
        }
        let mut is_certain = earlier.guards.iter().all(|guard| is_decided(guard, guard.outcome));
        // A constant of an inner loop had another value in the earlier instance.
        let is_stale = |aff: &Aff| {
            self.inner_symbols.iter().any(|&(symbol, depth)| depth > shared && aff.involves(symbol))
        };
        let renamed = |var| {
            vars::depth_of(var).filter(|&own| own >= shared).map(|own| earlier_iterator(own).into())
        };
        let mut pairs = Conj::universe();
        for constraint in earlier.domain.constraints() {
            if is_stale(constraint.expr()) {
                is_certain = false;
            } else {
                pairs.add(constraint.substitute(&renamed));
            }
        }
        for subscripts in earlier.subscripts.iter().zip(&later.subscripts) {
            match subscripts {
                (Some(own), Some(other)) if !is_stale(own) => {
                    pairs.add(Constraint::equal(own.substitute(&renamed), other))
                }
                _ => is_certain = false,
            }
        }
        if let Order::CarriedBy(depth) = order {
            let lead = Aff::from(vars::iterator(depth)) - Aff::from(earlier_iterator(depth));
            pairs.add(Constraint::gt(lead * self.direction(later, depth), 0));
        }
        (pairs, is_certain)
    }
}
