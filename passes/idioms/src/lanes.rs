//! An innermost loop in vector lanes, with several vectors side by side so that none waits for its own last result.
//!
//! A lane of an extreme also notes the iteration that it took its value from. Lanes are merged by value and then by
//! iteration, which picks the very winner that the loop would, whichever zero it is. Its companions are computed last.

use std::collections::HashMap;

use itertools::Itertools;
use lxopt_ir::{BinaryOp, Block, Expr, Range, Scalar, Stmt, VarId};
use lxopt_loops::{Header, Refusal, Site};
use lxopt_nest::Work;
use lxopt_poly::{Scope, tidy};
use lxopt_vectorize::{Widener, refusal};

use crate::body::{Builder, kept, slice};
use crate::recognize::{Idiom, Kind, idioms};
use crate::scan::Scan;
use crate::update::{self, Extreme, Update, converted, identity};

/// The most iterations that run in lanes, so that their numbers fit 32 bits. The rest run one by one.
const MOST_ITERATIONS: i64 = 1 << 30;

/// The loop in vectors, and how many iterations run side by side.
pub(crate) fn rewrite(site: &mut Site, is_auto: bool) -> Result<Option<(Block, usize)>, Refusal> {
    let study = site.study()?;
    let (Ok(found), header) = (idioms(site, &study), &study.header) else { return Ok(None) };
    let is_integer_fold = |own: &Idiom| {
        matches!(own.kind, Kind::Reduction(BinaryOp::Add))
            && site.function.vars[own.var].ty.scalar.is_integer()
    };
    // Compilers vectorize sums of integers themselves, with instructions that widen as they add.
    if found.iter().any(|own| matches!(own.kind, Kind::Histogram(_)))
        || found.is_empty()
        || is_auto && found.iter().all(is_integer_fold)
    {
        return Ok(None);
    }
    let target = &site.context.settings.target;
    let lanes = Work::of(&header.counted.body, site.function).lanes(target.vector_bytes);
    if let Some(reason) = refusal(&header.counted, lanes, site.function, site.scope)
        .or(header.counted.descends().then_some("it counts down"))
    {
        return Err(reason.into());
    }
    let registers: usize =
        found.iter().map(|own| if matches!(own.kind, Kind::Reduction(_)) { 1 } else { 2 }).sum();
    let has_scan = found.iter().any(|own| matches!(own.kind, Kind::Scan(..)));
    let copies = if has_scan {
        1
    } else {
        1 << (target.vector_registers / 2 / registers).clamp(1, 4).ilog2()
    };
    let word = if lanes * 8 > target.vector_bytes { Scalar::I32 } else { Scalar::I64 };
    let builder = Builder::new(site.function, site.stmt.span);
    let block = Lanes {
        builder,
        scope: site.scope,
        header,
        lanes,
        copies,
        word,
        fuses: target.has_fma,
        advances: Vec::new(),
    }
    .build(&found)?;
    Ok(Some((block, lanes * copies)))
}

pub(crate) struct Lanes<'a> {
    pub builder: Builder<'a>,
    scope: &'a Scope,
    pub header: &'a Header,
    pub lanes: usize,
    copies: usize,
    /// The type of the number of an iteration.
    word: Scalar,
    /// Whether a multiply-add is one operation.
    pub fuses: bool,
    /// What ends each turn of the vector loop.
    advances: Block,
}

/// For each of the vectors side by side, the vector that stands for each scalar.
type Vectors = Vec<HashMap<VarId, VarId>>;

impl Lanes<'_> {
    fn build(mut self, idioms: &[Idiom]) -> Result<Block, Refusal> {
        let (counted, span, width) =
            (&self.header.counted, self.builder.span, (self.lanes * self.copies) as i64);
        let mut trips = self.header.trips(self.builder.function);
        if self.word == Scalar::I32 && idioms.iter().any(|own| matches!(own.kind, Kind::Extreme(_)))
        {
            trips = Expr::binary(BinaryOp::Min, trips, MOST_ITERATIONS.into());
        }
        let whole = Expr::binary(
            BinaryOp::Max,
            0.into(),
            Expr::binary(BinaryOp::FloorDiv, trips, width.into()),
        );
        let rest = self
            .builder
            .define("rest", self.header.at(Expr::index(width) * whole, self.builder.function));
        let outer = std::mem::take(&mut self.builder.block);

        let (mut vectors, mut body) = (vec![HashMap::new(); self.copies], counted.body.clone());
        let (mut endings, mut scans) = (Vec::new(), Vec::new());
        for Idiom { var, kind } in idioms {
            match kind {
                Kind::Reduction(op) => endings.extend(self.reduction(*var, *op, &mut vectors)),
                Kind::Extreme(extreme) => {
                    endings.extend(self.extreme(*var, extreme, &mut body, &mut vectors)?)
                }
                Kind::Scan(position, form) => {
                    scans.push(Scan::new(*var, *position, form, &mut self)?)
                }
                Kind::Histogram(_) => unreachable!("a histogram stays scalar"),
            }
        }
        endings.extend(scans.iter().map(|scan| scan.ending(span)));
        let mut wide = Vec::new();
        for (copy, vectors) in vectors.into_iter().enumerate() {
            wide.extend(self.copy(&body, copy, vectors, &scans));
        }
        wide.append(&mut self.advances);
        let range = Range::exclusive(counted.range.start.clone(), rest.into());
        self.builder.block.push(kept(Stmt::for_loop(counted.var, range, width, wide, span)));
        self.builder.block.extend(endings);

        let inner = std::mem::replace(&mut self.builder.block, outer);
        self.builder
            .when(Expr::binary(BinaryOp::Gt, rest.into(), counted.range.start.clone()), inner);
        self.builder.block.push(kept(self.header.with(|own| own.range.start = rest.into())));
        Ok([self.header.pins.clone(), self.builder.block].concat())
    }

    /// The body for one of the vectors side by side.
    fn copy(
        &mut self,
        body: &[Stmt],
        copy: usize,
        vectors: HashMap<VarId, VarId>,
        scans: &[Scan],
    ) -> Block {
        let (iterator, lanes) = (self.header.counted.var, self.lanes);
        let first = Expr::from(iterator) + (copy * lanes) as i64;
        let mut widener =
            Widener::new(self.builder.function, self.scope, (iterator, body), first, lanes);
        widener.vectors = vectors;
        let mut wide = Vec::new();
        let ahead =
            scans.iter().map(|scan| scan.compute_ahead(&mut widener, &mut wide)).collect_vec();
        for stmt in body {
            let updated = Update::of(stmt, widener.function).map(|own| own.place.var);
            match scans.iter().zip(&ahead).find(|own| Some(own.0.var) == updated) {
                Some((scan, ahead)) => {
                    let after = ahead.unwrap_or_else(|| scan.compute(&mut widener, &mut wide));
                    widener.vectors.insert(scan.var, after);
                }
                None => wide.extend(widener.block(std::slice::from_ref(stmt), None)),
            }
        }
        wide
    }

    /// Declares the vectors for a scalar, and gives them.
    fn spread(&mut self, var: VarId, first: &Expr, vectors: &mut Vectors) -> Vec<VarId> {
        let spread = |own: &mut HashMap<_, _>| {
            let vector = self.builder.define_like(var, "lanes", first.clone().splat(self.lanes));
            own.insert(var, vector);
            vector
        };
        vectors.iter_mut().map(spread).collect()
    }

    /// What to merge into the first of `all` so that its lane 0 has seen every lane: the others, then its own halves.
    fn merges(&self, all: &[VarId]) -> Vec<Expr> {
        let halves = (0..self.lanes.ilog2()).rev().map(|level| {
            let own = || Box::new(Expr::from(all[0]));
            Expr::Shuffle(own(), own(), (0..self.lanes).map(|lane| lane ^ (1 << level)).collect())
        });
        all[1..].iter().map(|&own| own.into()).chain(halves).collect()
    }

    /// Declares the partial results, and gives the statements that combine them.
    fn reduction(&mut self, var: VarId, op: BinaryOp, vectors: &mut Vectors) -> Block {
        let parts =
            self.spread(var, &identity(op, self.builder.function.vars[var].ty.scalar), vectors);
        let merges = self.merges(&parts);
        self.builder.nested(|ending| {
            merges
                .into_iter()
                .for_each(|other| ending.set(parts[0], Expr::binary(op, parts[0].into(), other)));
            ending.set(var, Expr::binary(op, var.into(), first_lane(parts[0])));
        })
    }

    fn extreme(
        &mut self,
        var: VarId,
        extreme: &Extreme,
        body: &mut Block,
        vectors: &mut Vectors,
    ) -> Result<Block, Refusal> {
        let (counted, span, word, lanes) =
            (&self.header.counted, self.builder.span, self.word, self.lanes);
        let values = extreme.companions.iter().map(|own| &own.value).collect_vec();
        let mut winner = slice(&counted.body, 0, &values, false, self.builder.function)
            .ok_or("what it records of the winner cannot be computed after the loop")?;
        winner.extend(
            extreme
                .companions
                .iter()
                .map(|own| Stmt::assign(own.target.clone(), own.value.clone(), span)),
        );
        let noted = self.builder.function.new_local("when", word, None);
        let start = counted.range.start.clone();
        // All lanes note the number of the iteration in the first, and their own offsets are added afterwards.
        let turn = self.builder.function.new_local("turn", word, None);
        let counter = self.builder.define("turn", Expr::Int(0, word).splat(lanes));
        vectors.iter_mut().for_each(|own| own.extend([(turn, counter)]));
        *body = update::replaced(body, self.builder.function, &mut |own, function| {
            (own.place.var == var)
                .then(|| noting(var, noted, turn, extreme, Builder::new(function, span)))
        });
        let width = (lanes * self.copies) as i64;
        let (best, when) = (
            self.spread(var, &var.into(), vectors),
            self.spread(noted, &Expr::Int(-width, word), vectors),
        );
        let next = Expr::binary(BinaryOp::Add, counter.into(), Expr::Int(width, word).splat(lanes));
        self.advances.push(Stmt::set(counter, next, span));
        let merges = self.merges(&best).into_iter().zip(self.merges(&when)).collect_vec();
        let (header, sooner) =
            (self.header, if extreme.is_strict() { BinaryOp::Lt } else { BinaryOp::Gt });
        let better = if extreme.op() == BinaryOp::Min { BinaryOp::Lt } else { BinaryOp::Gt };
        Ok(self.builder.nested(|ending| {
            for (copy, &own) in when.iter().enumerate() {
                let offsets =
                    (0..lanes).map(|lane| Expr::Int((copy * lanes + lane) as i64, word)).collect();
                ending.set(own, Expr::binary(BinaryOp::Add, own.into(), Expr::Vector(offsets)));
            }
            for (value, number) in merges {
                let compare =
                    |op, other: &Expr, own: VarId| Expr::binary(op, other.clone(), own.into());
                let tie = Expr::binary(
                    BinaryOp::And,
                    compare(BinaryOp::Eq, &value, best[0]),
                    compare(sooner, &number, when[0]),
                );
                let wins = ending.define(
                    "wins",
                    Expr::binary(BinaryOp::Or, compare(better, &value, best[0]), tie),
                );
                ending.set(best[0], Expr::select(wins.into(), value, best[0].into()));
                ending.set(when[0], Expr::select(wins.into(), number, when[0].into()));
            }
            let number = converted(first_lane(when[0]), Scalar::Index, ending.function);
            let iteration = tidy(start + number.clone(), ending.function);
            winner.iter_mut().for_each(|stmt| {
                stmt.substitute(&|own| (own == header.counted.var).then(|| iteration.clone()))
            });
            winner.push(Stmt::set(var, first_lane(best[0]), span));
            ending.when(Expr::binary(BinaryOp::Ge, number, 0.into()), winner);
        }))
    }
}

/// The update of an extreme with no branch, which notes `turn` when it takes a value.
fn noting(var: VarId, noted: VarId, turn: VarId, extreme: &Extreme, mut block: Builder) -> Block {
    let value = Expr::from(block.define("value", extreme.value.clone()));
    let beats = Expr::binary(extreme.beats, value.clone(), var.into());
    block.set(noted, Expr::select(beats.clone(), turn.into(), noted.into()));
    block.set(
        var,
        match extreme.is_strict() {
            true => Expr::binary(extreme.op(), var.into(), value),
            false => Expr::select(beats, value, var.into()),
        },
    );
    block.block
}

fn first_lane(vector: VarId) -> Expr {
    Expr::Lane(Box::new(vector.into()), 0)
}
