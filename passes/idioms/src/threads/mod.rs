//! The version of a loop that threads share.
//!
//! The iterations are cut into chunks whose size depends on their number alone, and the chunks' results are combined in
//! order, so the bits do not depend on the threads. A scan takes two passes: the first finds what each chunk does to the
//! state, and the second runs each chunk from its true start.

mod histogram;

use itertools::Itertools;
use lxopt_ir::{
    Access, Assign, Attrs, BinaryOp, Block, Dim, Expr, Range, Scalar, Shape, Stmt, StmtKind, VarId,
    attr,
};
use lxopt_loops::{Header, Refusal, Site, Study, cycles, pays};
use lxopt_nest::{Work, symbolic_extent};
use lxopt_pass::Options;

use crate::FOUND;
use crate::body::{Builder, kept, plain, slice};
use crate::recognize::{Idiom, Kind};
use crate::update::{self, Extreme, Form, Update, converted, identity};

/// The most chunks, which bounds the partial results.
const MOST_CHUNKS: i64 = 256;
/// The most copies of a floating-point histogram.
const MOST_HISTOGRAMS: i64 = 8;
/// The cycles in the smallest chunk.
const CYCLES_IN_CHUNK: f64 = 16_384.0;
/// A scan whose terms take more operations than this stores them between its passes.
const DEAR_TERMS: f64 = 12.0;

/// The test for when threads pay, and the statements that use them.
pub(crate) fn version(
    site: &mut Site,
    study: &Study,
    idioms: &[Idiom],
    options: &Options,
) -> Result<(Expr, Block), Refusal> {
    let target = &site.context.settings.target;
    if site.scope.is_threaded() {
        return Err("threads run around it".into());
    }
    let (nest, all) = (site.nest(study), study.model.statements.indices().collect_vec());
    let header = &study.header;
    let trips = header.trips(site.function);
    let histograms =
        idioms.iter().filter(|own| matches!(own.kind, Kind::Histogram(_))).collect_vec();
    let lanes = if histograms.is_empty() {
        Work::of(&header.counted.body, site.function).lanes(target.vector_bytes)
    } else {
        1
    };
    let (least, mut test) = match options.int("chunk") {
        Some(chunk) => (chunk, Expr::binary(BinaryOp::Gt, trips.clone(), chunk.into())),
        None => {
            ((CYCLES_IN_CHUNK / cycles(&nest, &all, 1)?).ceil() as i64, pays(&nest, &all, lanes)?)
        }
    };
    if test == Expr::bool(false) {
        return Err("it has too little work".into());
    }
    let deepest =
        all.iter().copied().max_by_key(|&id| study.model.statements[id].depth()).unwrap_or(all[0]);
    let extents = (0..study.model.statements[deepest].depth())
        .map(|depth| symbolic_extent(&study.model, deepest, depth, &study.solver));
    let extents: Vec<_> = extents.try_collect()?;
    let is_exact = idioms.iter().all(|own| {
        site.function.vars[own.var].ty.scalar.is_integer() || matches!(own.kind, Kind::Extreme(_))
    });
    let most = match (histograms.is_empty(), is_exact) {
        (true, _) => MOST_CHUNKS.into(),
        (false, true) => Expr::Threads,
        (false, false) => MOST_HISTOGRAMS.into(),
    };
    // Two passes over cheap terms need more than two threads to gain anything.
    let takes_cheap_scans = !options.flag("auto") || target.threads > 2;
    let (scope, mut builder) = (site.scope, Builder::new(site.function, site.stmt.span));
    let trips = Expr::from(builder.define("trips", trips));
    let even_share = Expr::binary(BinaryOp::CeilDiv, trips.clone(), most.clone());
    let size = Expr::from(
        builder.define("chunk_size", Expr::binary(BinaryOp::Max, least.into(), even_share)),
    );
    let count =
        builder.define("chunks", Expr::binary(BinaryOp::CeilDiv, trips.clone(), size.clone()));
    let chunk = builder.function.new_iterator("chunk");
    let rows = if histograms.is_empty() { most.clone() } else { count.into() };
    let (body, is_uneven) = (header.counted.body.clone(), study.model.depth() > 1);
    let mut chunks = Chunks {
        builder,
        header,
        trips,
        size,
        count,
        rows,
        chunk,
        body,
        is_uneven,
        start: Vec::new(),
        finish: Vec::new(),
        combine: Vec::new(),
    };
    // A scan's terms are sliced from the body as it was, so scans come first.
    for idiom in idioms.iter().sorted_by_key(|own| !matches!(own.kind, Kind::Scan(..))) {
        match &idiom.kind {
            Kind::Scan(position, form) => {
                chunks.scan(idiom.var, *position, form, takes_cheap_scans)?
            }
            Kind::Reduction(op) => chunks.reduction(idiom.var, *op),
            Kind::Extreme(extreme) => chunks.extreme(idiom.var, extreme),
            Kind::Histogram(op) => {
                let shape = &scope.shapes[&idiom.var];
                let fills = chunks.histogram(idiom.var, *op, shape, &extents, &most)?;
                if options.int("chunk").is_none() {
                    test = test.and(fills);
                }
            }
        }
    }
    let mut block = chunks.finish();
    // A team around the loop asks this mark whether threads are needed at all.
    let shared = block.iter_mut().filter(|stmt| stmt.attrs.has(attr::PARALLEL));
    shared.for_each(|stmt| stmt.attrs.set_expr(attr::THREADS_IF, test.clone()));
    Ok((test, block))
}

struct Chunks<'a> {
    /// What runs before the chunks.
    builder: Builder<'a>,
    header: &'a Header,
    trips: Expr,
    size: Expr,
    count: VarId,
    /// The extent of an array with an element for each chunk.
    rows: Expr,
    chunk: VarId,
    is_uneven: bool,
    /// What a chunk does before its iterations, in each, and after them.
    start: Block,
    body: Block,
    finish: Block,
    /// What then takes in one chunk's results.
    combine: Block,
}

impl Chunks<'_> {
    fn finish(mut self) -> Block {
        let (start, body, finish) = (self.start.clone(), self.body.clone(), self.finish.clone());
        let shared = self.in_parallel(start, body, finish);
        let combine =
            (!self.combine.is_empty()).then(|| kept(self.over_chunks(self.combine.clone())));
        self.builder.block.extend([shared].into_iter().chain(combine));
        self.builder.block
    }

    fn over_chunks(&self, body: Block) -> Stmt {
        Stmt::for_loop(
            self.chunk,
            Range::exclusive(0.into(), self.count.into()),
            1,
            body,
            self.builder.span,
        )
    }

    /// The bounds of a chunk, and the loop that runs `body` in its iterations.
    fn in_chunk(&mut self, body: Block) -> (Block, Stmt) {
        let mut bounds = Builder::new(self.builder.function, self.builder.span);
        let first = Expr::from(bounds.define("from", Expr::from(self.chunk) * self.size.clone()));
        let past =
            Expr::binary(BinaryOp::Min, first.clone() + self.size.clone(), self.trips.clone());
        let (past, bounds) = (Expr::from(bounds.define("to", past)), bounds.block);
        let function = &*self.builder.function;
        let own = self.header.with(|own| {
            own.range =
                Range::exclusive(self.header.at(first, function), self.header.at(past, function));
            own.body = body;
        });
        (bounds, own)
    }

    fn in_parallel(&mut self, start: Block, body: Block, finish: Block) -> Stmt {
        let (bounds, own) = self.in_chunk(body);
        let mut attrs = Attrs::flag(attr::PARALLEL);
        attrs.set_flag(FOUND);
        if self.is_uneven {
            attrs.set_flag(attr::DYNAMIC);
        }
        self.over_chunks([bounds, start, vec![own], finish].concat()).with_attrs(attrs)
    }

    /// Declares an array named after `var`, and gives its element at `subscripts`.
    fn array(
        &mut self,
        var: VarId,
        suffix: &str,
        scalar: Scalar,
        ranges: Vec<Range>,
        subscripts: Vec<Expr>,
    ) -> Access {
        let name = format!("{}_{suffix}", self.builder.function.name_of(var));
        let array = self.builder.function.new_local(name, scalar, Some(ranges.len()));
        let shape =
            Shape { dims: ranges.into_iter().map(Dim::Range).collect(), ..Shape::default() };
        self.builder.block.push(Stmt::declare_uninit(array, Some(shape), self.builder.span));
        Access::new(array, subscripts)
    }

    /// A scalar of each chunk's own, its declaration, the statement that saves it, and where that is.
    fn private(&mut self, like: VarId, first: Expr) -> (VarId, Stmt, Stmt, Access) {
        let (span, scalar) = (self.builder.span, self.builder.function.type_of(&first).scalar);
        let own = self.builder.function.new_local(
            format!("{}_own", self.builder.function.name_of(like)),
            scalar,
            None,
        );
        let saved = self.array(
            like,
            "parts",
            scalar,
            vec![Range::exclusive(0.into(), self.rows.clone())],
            vec![self.chunk.into()],
        );
        (own, Stmt::define(own, first, span), Stmt::assign(saved.clone(), own.into(), span), saved)
    }

    /// Gives each chunk its own `var`, and returns its last value there.
    fn privatize(&mut self, var: VarId, first: Expr) -> Expr {
        let (own, declaration, saving, saved) = self.private(var, first);
        self.body.iter_mut().for_each(|stmt| stmt.rename(var, own));
        self.start.push(declaration);
        self.finish.push(saving);
        Expr::Load(saved)
    }

    fn update(&self, place: Access, form: Form) -> Stmt {
        Update { place, form, span: self.builder.span }.to_stmt(self.builder.function)
    }

    fn scalar(&self, var: VarId) -> Scalar {
        self.builder.function.vars[var].ty.scalar
    }

    fn reduction(&mut self, var: VarId, op: BinaryOp) {
        let part = self.privatize(var, identity(op, self.scalar(var)));
        self.combine.push(self.update(plain(var), Form::Fold(op, part)));
    }

    /// Each chunk starts from the value before the loop, and so ignores exactly the values that the loop would.
    fn extreme(&mut self, var: VarId, extreme: &Extreme) {
        let flag = self.builder.function.new_local("found", Scalar::Bool, None);
        self.body =
            update::replaced(&self.body, self.builder.function, &mut |mut own, function| {
                let Form::Extreme(extreme) = &mut own.form else { return None };
                extreme.companions.push(Assign {
                    target: plain(flag),
                    value: Expr::bool(true),
                    compound: false,
                });
                (own.place.var == var).then(|| vec![own.to_stmt(function)])
            });
        let (value, is_found) =
            (self.privatize(var, var.into()), self.privatize(flag, Expr::bool(false)));
        let mut companions = extreme.companions.clone();
        for own in &mut companions {
            own.value =
                self.privatize(own.target.var, Expr::zero(self.scalar(own.target.var).into()));
        }
        let update = self
            .update(plain(var), Form::Extreme(Extreme { value, companions, ..extreme.clone() }));
        self.combine.push(Stmt::branch(is_found, vec![update], Vec::new(), self.builder.span));
    }

    fn scan(
        &mut self,
        var: VarId,
        position: usize,
        form: &Form,
        takes_cheap: bool,
    ) -> Result<(), Refusal> {
        let (span, scalar, mut form) = (self.builder.span, self.scalar(var), form.clone());
        let original = Update { place: plain(var), form: form.clone(), span };
        let body = &self.header.counted.body;
        let mut first_pass =
            slice(body, position, &original.operands(), true, self.builder.function)
                .ok_or("the terms of its scan cannot be computed ahead of the loop")?;
        let is_dear = Work::of(first_pass.iter().chain([&body[position]]), self.builder.function)
            .operations
            > DEAR_TERMS;
        if !is_dear && !takes_cheap {
            return Err("a scan of cheap terms needs more than two threads to gain".into());
        }
        if is_dear {
            self.store_terms(var, &mut form, &mut first_pass);
        }
        let op = if let Form::Fold(op, _) = form { op } else { BinaryOp::Add };
        let (sum, declaration, saving, saved) = self.private(var, identity(op, scalar));
        let (mut start, mut finish) = (vec![declaration], vec![saving]);
        first_pass.push(self.update(plain(sum), form.clone()));
        let whole = match &form {
            Form::Linear { factor, .. } => {
                let (product, declaration, saving, gain) =
                    self.private(var, identity(BinaryOp::Mul, scalar));
                first_pass.push(self.update(plain(product), gain_of(factor.clone(), scalar)));
                start.push(declaration);
                finish.push(saving);
                Form::Linear { factor: Expr::Load(gain), term: Expr::Load(saved) }
            }
            _ => Form::Fold(op, Expr::Load(saved)),
        };
        let (own, _, _, entry) = self.private(var, var.into());
        let between =
            vec![Stmt::assign(entry.clone(), var.into(), span), self.update(plain(var), whole)];
        let passes = [self.in_parallel(start, first_pass, finish), kept(self.over_chunks(between))];
        self.builder.block.extend(passes);
        self.body = update::replaced(&self.body, self.builder.function, &mut |update, function| {
            (update.place.var == var)
                .then(|| vec![Update { form: form.clone(), ..update }.to_stmt(function)])
        });
        self.body.iter_mut().for_each(|stmt| stmt.rename(var, own));
        drop_unused_locals(&mut self.body);
        self.start.push(Stmt::define(own, Expr::Load(entry), span));
        Ok(())
    }

    /// Lets the first pass store the operands of `form`, which then reads them.
    fn store_terms(&mut self, var: VarId, form: &mut Form, first_pass: &mut Block) {
        let operands = match form {
            Form::Linear { factor, term } => vec![factor, term],
            Form::Fold(_, term) => vec![term],
            Form::Extreme(_) => Vec::new(),
        };
        let range = Range::exclusive(
            self.header.counted.range.start.clone(),
            self.header.counted.var.into(),
        );
        let number = self.header.trips_before(&range, self.builder.function);
        for operand in
            operands.into_iter().filter(|own| !matches!(own, Expr::Float(..) | Expr::Int(..)))
        {
            let ranges = vec![Range::exclusive(0.into(), self.trips.clone())];
            let place = self.array(var, "terms", self.scalar(var), ranges, vec![number.clone()]);
            let value = std::mem::replace(operand, Expr::Load(place.clone()));
            first_pass.push(Stmt::assign(
                place,
                converted(value, self.scalar(var), self.builder.function),
                self.builder.span,
            ));
        }
    }
}

/// The update of the product of a chunk's factors. A product of floats that decays would stay among the subnormal
/// numbers, which are very slow, so it is held just above them.
fn gain_of(factor: Expr, scalar: Scalar) -> Form {
    match scalar {
        Scalar::F32 => Form::Linear { factor, term: Expr::float(1e-32, scalar) },
        Scalar::F64 => Form::Linear { factor, term: Expr::float(1e-290, scalar) },
        _ => Form::Fold(BinaryOp::Mul, factor),
    }
}

fn drop_unused_locals(body: &mut Block) {
    for position in (0..body.len()).rev() {
        if matches!(&body[position].kind, StmtKind::Decl(own) if !body[position + 1..].iter().any(|later| later.mentions(own.var)))
        {
            body.remove(position);
        }
    }
}
