//! A function that every MPI rank runs. It becomes up to three C functions:
//!
//! - `name_local` does the work, on a communicator and on parts that the caller holds;
//! - `name_extents` tells a caller which parts those are;
//! - `name` scatters from rank 0, calls `name_local`, and gathers.

use itertools::Itertools;
use lxopt_ir::{
    BinaryOp, Dim, Entry, Function, Message, MessageOp, Scalar, Stmt, StmtKind, VarId, attr,
};

use crate::function::{Facts, Mode, Writer};
use crate::names;
use crate::unit::Unit;

/// The type and the helper that callers of `name_extents` use.
pub(crate) const EXTENT: &str = include_str!("extent.h");

/// How many entries `#[holds]` has for each dimension.
const HOLDS_ENTRIES: usize = 6;

/// The statements of a function, around its scatter and its gather.
pub(crate) struct Stages<'a> {
    facts: &'a Facts<'a>,
    setup: &'a [Stmt],
    scatter: &'a Stmt,
    work: &'a [Stmt],
    gather: &'a Stmt,
    /// For each argument that is an array, the declaration of its part.
    parts: Vec<Option<(VarId, &'a [Entry])>>,
}

impl<'a> Stages<'a> {
    /// The stages of a function whose work is all on parts of its arguments.
    pub fn of(facts: &'a Facts<'a>) -> Option<Self> {
        let function: &Function = facts.function;
        let (gather, rest) =
            function.body.split_last().filter(|own| own.0.attrs.has(attr::GATHER))?;
        let (setup, rest) =
            rest.split_at(rest.iter().position(|own| own.attrs.has(attr::SCATTER))?);
        let (scatter, work) = rest.split_first()?;
        let part = |position: usize| {
            let stmt =
                setup.iter().find(|own| own.attrs.int(attr::PART) == Some(position as i64))?;
            let StmtKind::Decl(decl) = &stmt.kind else { return None };
            let (holds, shape) = (stmt.attrs.tuple(attr::HOLDS)?, decl.shape.as_ref()?);
            (holds.len() == HOLDS_ENTRIES * shape.dims.len()).then_some((decl.var, holds))
        };
        let parts = (0..function.params.len()).map(part).collect_vec();
        let is_local = function.params.iter().zip(&parts).all(|(param, part)| match param.shape {
            Some(_) => {
                part.is_some() && !setup.iter().chain(work).any(|own| own.mentions(param.var))
            }
            None => part.is_none(),
        });
        (function.is_spmd() && is_local).then_some(Self {
            facts,
            setup,
            scatter,
            work,
            gather,
            parts,
        })
    }

    /// The definitions of the three functions; in a user's file, nobody could call the second.
    pub fn define(&self, start: &dyn Fn() -> Writer<'a>) -> String {
        let (facts, unit) = (self.facts, self.facts.unit);
        let mut local = start();
        local.pointers.extend(self.parts.iter().flatten().map(|part| part.0));
        local.on_ranks("$comm", |local| {
            local.block(&[self.without_parts(), self.work.to_vec()].concat())
        });
        let local = local.finish(
            &facts.signature(&self.name("local"), &self.local_parameters("$comm", unit.restrict())),
        );

        let mut whole = start();
        whole.on_ranks("MPI_COMM_WORLD", |whole| {
            let endings = whole.statements(self.setup);
            whole.block(std::slice::from_ref(self.scatter));
            let arguments = self.arguments(|param, part| facts.name(part.unwrap_or(param)));
            let callee = format!("{}{}", unit.prefix.unwrap_or_default(), self.name("local"));
            whole.line(format!(
                "{callee}({});",
                ["MPI_COMM_WORLD".into()].into_iter().chain(arguments).join(", ")
            ));
            whole.block(std::slice::from_ref(self.gather));
            endings.into_iter().for_each(|ending| whole.line(ending));
        });
        let extents =
            if unit.prefix.is_none() { self.define_extents(start()) + "\n" } else { String::new() };
        format!("{local}\n{extents}{}", whole.finish(&facts.own_signature()))
    }

    /// The header's lines for the two functions beside the collective one.
    pub fn prototypes(&self) -> String {
        let (local, extents) = (self.local_parameters("", ""), self.extents_parameters(""));
        format!(
            "void {}({local});\nvoid {}({extents});\n",
            self.name("local"),
            self.name("extents")
        )
    }

    fn define_extents(&self, mut writer: Writer) -> String {
        self.facts.unit.helper("extent", || EXTENT.trim_end().into());
        writer.on_ranks("$comm", |writer| {
            writer.block(&self.without_parts());
            for (param, (part, holds)) in self
                .facts
                .function
                .params
                .iter()
                .zip(&self.parts)
                .filter_map(|(param, part)| Some((param, (*part)?)))
            {
                let ranges = self.facts.shapes[&part].dims.iter().filter_map(Dim::range);
                for (dimension, (range, holds)) in
                    ranges.zip(holds.chunks(HOLDS_ENTRIES)).enumerate()
                {
                    let size = lxopt_ir::Expr::binary(BinaryOp::Max, range.extent(), 0.into());
                    let fields =
                        [&size, &range.start].into_iter().chain(holds.iter().map(|own| &own.expr));
                    let fields = fields.map(|field| writer.expr(field)).join(", ");
                    writer.line(format!(
                        "{}[{dimension}] = (lxopt_extent){{{fields}}};",
                        self.facts.name(param.var)
                    ));
                }
            }
        });
        writer
            .finish(&self.facts.signature(&self.name("extents"), &self.extents_parameters("$comm")))
    }

    fn name(&self, suffix: &str) -> String {
        let unit = self.facts.unit;
        let is_taken = |name: &str| {
            unit.is_symbol(name) || self.facts.function.vars.iter().any(|var| var.name == name)
        };
        names::unused(&format!("{}_{suffix}", unit.symbol(&self.facts.function.name)), is_taken)
    }

    fn without_parts(&self) -> Vec<Stmt> {
        self.setup.iter().filter(|own| !own.attrs.has(attr::PART)).cloned().collect()
    }

    fn arguments(&self, each: impl Fn(VarId, Option<VarId>) -> String) -> Vec<String> {
        let params = self.facts.function.params.iter().zip(&self.parts);
        params.map(|(param, part)| each(param.var, part.map(|own| own.0))).collect()
    }

    fn local_parameters(&self, comm: &str, restrict: &str) -> String {
        with_comm(
            comm,
            self.arguments(|param, part| {
                self.facts.declarator(part.unwrap_or(param), "", restrict)
            }),
        )
    }

    fn extents_parameters(&self, comm: &str) -> String {
        with_comm(
            comm,
            self.arguments(|param, part| match part {
                Some(_) => format!("lxopt_extent *{}", self.facts.name(param)),
                None => self.facts.declarator(param, "", ""),
            }),
        )
    }
}

fn with_comm(comm: &str, parameters: Vec<String>) -> String {
    [format!("MPI_Comm {comm}").trim_end().into()].into_iter().chain(parameters).join(", ")
}

impl Writer<'_> {
    /// Writes what `body` writes, with the ranks of `comm` at hand.
    pub fn on_ranks(&mut self, comm: &str, body: impl FnOnce(&mut Self)) {
        debug_assert!(self.mode == Mode::Caller);
        let (ranks, enter) = (self.unit.runtime("ranks"), self.unit.runtime("enter"));
        self.line(format!("{ranks} $all = {enter}({comm});"));
        body(self);
        self.line(format!("{}(&$all);", self.unit.runtime("leave")));
    }

    pub fn message(&mut self, message: &Message) {
        let mut arguments = vec!["&$all".to_owned()];
        if let Some(buffer) = message.buffer() {
            let bytes = self.facts.function.vars[buffer.var].ty.scalar.bytes() as i64;
            arguments.push(format!("&{}", self.element(buffer)));
            arguments.push(
                self.expr(&(lxopt_ir::Expr::index(bytes) * message.operands[1].clone()))
                    .to_string(),
            );
            arguments.extend(message.operands.get(2).map(|rank| self.expr(rank).to_string()));
        }
        let callee = match (message.op, message.buffer()) {
            (MessageOp::Allreduce(op), Some(buffer)) => {
                self.unit.allreduce(op, self.facts.function.vars[buffer.var].ty.scalar)
            }
            (op, _) => self.unit.runtime(op.name()),
        };
        self.line(format!("{callee}({});", arguments.join(", ")));
    }
}

impl Unit<'_> {
    /// The helper that combines the elements of all ranks.
    fn allreduce(&self, op: BinaryOp, scalar: Scalar) -> String {
        let name = format!("{}_{scalar}", MessageOp::Allreduce(op).name());
        self.helper(&name, || {
            let picks = matches!(op, BinaryOp::Min | BinaryOp::Max);
            // Unsigned sums wrap, as the IR's do.
            let sign = if scalar.is_unsigned() || !picks { "U" } else { "" };
            let ty = match scalar {
                Scalar::F64 => "MPI_DOUBLE".into(),
                Scalar::F32 => "MPI_FLOAT".into(),
                _ => format!("MPI_{sign}INT{}_T", 8 * scalar.bytes()),
            };
            let (builtin, beats) = match op {
                BinaryOp::Add => ("MPI_SUM", ""),
                BinaryOp::Mul => ("MPI_PROD", ""),
                BinaryOp::Min => ("MPI_MIN", "<"),
                _ => ("MPI_MAX", ">"),
            };
            let head = format!("static void @({} *$all, void *$data, {} $bytes)", self.runtime("ranks"), self.scalar_type(Scalar::Index));
            let rounds = u8::from(scalar.is_float() && !picks);
            let call = |op| format!("{}($all, $data, $bytes, {ty}, {op}, {rounds});", self.runtime("allreduce"));
            if !picks || !scalar.is_float() {
                return format!("{head} {{ {} }}", call(builtin));
            }
            let (c, call) = (self.scalar_type(scalar), call("$op"));
            format!(
                "/* Unlike {builtin}, this keeps the first of two zeros, and a NaN that comes first. */\n\
                 static void @_op(void *$first, void *$second, int *$count, MPI_Datatype *$type) {{\n  \
                   {c} *$a = $first, *$b = $second;\n  \
                   for (int $at = 0; $at < *$count; $at++) $b[$at] = $b[$at] {beats} $a[$at] ? $b[$at] : $a[$at];\n}}\n\
                 {head} {{\n  MPI_Op $op;\n  MPI_Op_create(@_op, 0, &$op);\n  {call}\n  MPI_Op_free(&$op);\n}}"
            )
        })
    }
}
