//! One function of the IR, as a C function and the parts that are outlined from it.

use std::cell::Cell;
use std::collections::{HashMap, HashSet};

use index_vec::IndexVec;
use indexmap::{IndexMap, IndexSet};
use itertools::Itertools;
use lxopt_ir::{Expr, Function, Layout, Scalar, Shape, Stmt, StmtKind, VarId};

use crate::names;
use crate::ranks::Stages;
use crate::settings::Placing;
use crate::text::Text;
use crate::unit::Unit;

/// What holds for all the C functions that one function of the IR becomes.
pub(crate) struct Facts<'a> {
    pub unit: &'a Unit<'a>,
    pub function: &'a Function,
    pub shapes: IndexMap<VarId, &'a Shape>,
    pub assigned: IndexVec<VarId, bool>,
    /// The C name of each variable, without the unit's prefix.
    names: IndexVec<VarId, String>,
    taken: HashSet<String>,
    /// The bytes in a lane of each `boolxN` local.
    pub mask_bytes: HashMap<VarId, usize>,
    /// How many parts have been outlined.
    pub parts: Cell<usize>,
}

/// Where the code that is being written runs.
#[derive(Clone, PartialEq, Eq)]
pub(crate) enum Mode {
    /// On the caller's thread, which may start a team.
    Caller,
    /// On every thread of a team, which writes these variables.
    Team(HashSet<VarId>),
    /// On one thread of a team.
    Worker,
}

/// Writes one C function.
pub(crate) struct Writer<'a> {
    pub facts: &'a Facts<'a>,
    pub unit: &'a Unit<'a>,
    pub mode: Mode,
    /// Scalars and vectors that other threads write too, and that are reached through a pointer.
    pub indirect: HashSet<VarId>,
    /// The arguments, and the arrays in scope that are on the heap: those that C holds as a pointer.
    pub pointers: HashSet<VarId>,
    /// How many buffers live until the function returns.
    pub buffers: usize,
    pub loop_depth: usize,
    /// The definitions of outlined parts, which go before this function.
    pub outlined: String,
    body: String,
    indent: usize,
}

impl<'a> Facts<'a> {
    pub fn new(unit: &'a Unit<'a>, function: &'a Function) -> Self {
        let mut taken: HashSet<_> = function.vars.iter().map(|var| var.name.clone()).collect();
        let clashes = |name: &str| unit.is_symbol(name) || names::is_reserved(name);
        let mut renamed = HashMap::new();
        for name in function.vars.iter().map(|var| &var.name).unique().filter(|name| clashes(name))
        {
            let safe = names::unused(name, |name| clashes(name) || taken.contains(name));
            taken.insert(safe.clone());
            renamed.insert(name, safe);
        }
        let names = function
            .vars
            .iter()
            .map(|var| renamed.get(&var.name).unwrap_or(&var.name).clone())
            .collect();
        let (shapes, assigned) = (function.shapes(), function.assigned());
        let mut facts = Self {
            unit,
            function,
            shapes,
            assigned,
            names,
            taken,
            mask_bytes: HashMap::new(),
            parts: Cell::new(0),
        };
        facts.choose_mask_widths();
        facts
    }

    pub fn name(&self, var: VarId) -> String {
        format!("{}{}", self.unit.prefix.unwrap_or_default(), self.names[var])
    }

    /// A new name that goes with a variable, such as `i_end`.
    pub fn derived(&self, var: VarId, suffix: &str) -> String {
        let is_taken = |name: &str| self.taken.contains(name) || self.unit.is_symbol(name);
        let name = names::unused(&format!("{}_{suffix}", self.names[var]), is_taken);
        format!("{}{name}", self.unit.prefix.unwrap_or_default())
    }

    /// The C type of a variable, or of an array's elements.
    pub fn type_name(&self, var: VarId) -> String {
        self.unit.value_type(self.held_type(var))
    }

    /// `double *restrict A` or `int64_t N`. `inner` qualifies the pointers in a table of rows.
    pub fn declarator(&self, var: VarId, inner: &str, outer: &str) -> String {
        let spaced = |qualifier: &str| {
            if qualifier.is_empty() { "*".into() } else { format!("*{qualifier} ") }
        };
        let pointer = self.shapes.get(&var).map_or_else(String::new, |shape| {
            let tables = if shape.layout == Layout::Rows { shape.dims.len() - 1 } else { 0 };
            spaced(inner).repeat(tables) + &spaced(outer)
        });
        format!("{} {pointer}{}", self.type_name(var), self.name(var))
    }

    fn parameters(&self, inner: &str, outer: &str) -> String {
        let params =
            self.function.params.iter().map(|param| self.declarator(param.var, inner, outer));
        if self.function.params.is_empty() {
            "void".into()
        } else {
            params.format(", ").to_string()
        }
    }

    /// The head of a C function that this function of the IR becomes.
    pub fn signature(&self, name: &str, parameters: &str) -> String {
        // A test of sizes folds away in a caller that knows them.
        let is_test = matches!(self.function.body.as_slice(), [only] if only.target().is_some_and(|target| self.function.vars[target.var].ty == lxopt_ir::Type::BOOL)
            && !only.kind.exprs().iter().any(|expr| expr.has_load()));
        match self.unit.prefix {
            Some(prefix) if is_test => {
                format!("static __inline__ void {prefix}{name}({parameters})")
            }
            Some(prefix) => format!("static $kernel void {prefix}{name}({parameters})"),
            None => format!("$kernel void {name}({parameters})"),
        }
    }

    /// The head of the one with its own name and arguments.
    pub fn own_signature(&self) -> String {
        let restrict = self.unit.restrict();
        let inner = if self.unit.prefix.is_some() { restrict } else { "" };
        self.signature(self.unit.symbol(&self.function.name), &self.parameters(inner, restrict))
    }

    /// What `block` uses but does not declare, the scalars in its arrays' strides among it.
    pub fn free_variables(&self, block: &[Stmt]) -> Vec<VarId> {
        let (mut used, mut declared) = (IndexSet::new(), HashSet::new());
        lxopt_ir::walk(block, &mut |stmt| {
            match &stmt.kind {
                StmtKind::Decl(decl) => declared.extend([decl.var]),
                StmtKind::For(counted) => declared.extend([counted.var]),
                StmtKind::Assume(_) | StmtKind::Directive(_) => return,
                StmtKind::Wait(flag, _) => used.extend([flag.var]),
                _ => used.extend(stmt.target().map(|target| target.var)),
            }
            for expr in
                stmt.kind.exprs().into_iter().chain(stmt.attrs.expr(lxopt_ir::attr::THREADS_IF))
            {
                expr.walk(&mut |node| used.extend(node.named_var()));
            }
        });
        for var in used.clone().into_iter().filter(|&var| self.function.is_array(var)) {
            let origin = vec![Expr::index(0); self.shapes[&var].dims.len()];
            for offset in self.offsets(var, &origin) {
                offset.walk(&mut |node| used.extend(node.named_var()));
            }
        }
        used.into_iter().filter(|var| !declared.contains(var)).sorted().collect()
    }
}

impl<'a> Writer<'a> {
    pub fn new(facts: &'a Facts<'a>, mode: Mode, pointers: HashSet<VarId>) -> Self {
        let (indirect, outlined, body) = Default::default();
        let unit = facts.unit;
        Self {
            facts,
            unit,
            mode,
            indirect,
            pointers,
            buffers: 0,
            loop_depth: 0,
            outlined,
            body,
            indent: 1,
        }
    }

    pub fn line(&mut self, text: impl AsRef<str>) {
        let text = text.as_ref();
        self.indent -= usize::from(text.starts_with('}'));
        self.body.extend([&"  ".repeat(self.indent), text, "\n"]);
        self.indent += usize::from(text.ends_with('{'));
    }

    /// A scalar or a vector variable, as a place.
    pub fn variable(&self, var: VarId) -> Text {
        let name = Text::primary(self.facts.name(var));
        if self.indirect.contains(&var) { name.prefix("*") } else { name }
    }

    /// The outlined parts, then this function.
    pub fn finish(self, signature: &str) -> String {
        let each = |line: &dyn Fn(usize) -> String| (0..self.buffers).map(line).join("");
        let buffers = each(&|n| format!("  $buffer $buffer{n} = {{0, 0}};\n"));
        let frees = each(&|n| format!("  __builtin_free($buffer{n}.$memory);\n"));
        let clearing = match self.unit.needs.placing {
            Placing::Optional => format!("  {}();\n", self.unit.runtime("clear_vectors")),
            _ => String::new(),
        };
        format!("{}{signature} {{\n{buffers}{}{clearing}{frees}}}\n", self.outlined, self.body)
    }
}

/// The definition of `function`.
pub(crate) fn define(unit: &Unit, function: &Function) -> String {
    let (function, threads) = with_threads_variable(function);
    let facts = Facts::new(unit, &function);
    let start = || {
        let pointers = function.params.iter().map(|param| param.var).collect();
        let mut writer = Writer::new(&facts, Mode::Caller, pointers);
        if let Some(var) = threads {
            let (threads, most) = (facts.declarator(var, "", ""), unit.runtime("max_threads"));
            writer.line(format!("const {threads} = {most}();"));
        }
        writer
    };
    if let Some(stages) = Stages::of(&facts) {
        return stages.define(&start);
    }
    let mut writer = start();
    if function.is_spmd() {
        writer.on_ranks("MPI_COMM_WORLD", |writer| writer.block(&function.body));
    } else {
        writer.block(&function.body);
    }
    writer.finish(&facts.own_signature())
}

/// Its lines in a header.
pub(crate) fn prototype(unit: &Unit, function: &Function) -> String {
    let facts = Facts::new(unit, function);
    with_standard_bool(&own_prototype(&facts)) + &local_prototypes(&facts)
}

/// The header's lines for its entry points on distributed data, if it has them.
pub(crate) fn local_prototypes(facts: &Facts) -> String {
    Stages::of(facts).map(|stages| with_standard_bool(&stages.prototypes())).unwrap_or_default()
}

/// C++ has no `_Bool`.
pub(crate) fn with_standard_bool(prototypes: &str) -> String {
    let words = prototypes.split_inclusive([' ', '(']);
    words.map(|word| if word == "_Bool " { "bool " } else { word }).collect()
}

fn own_prototype(facts: &Facts) -> String {
    let (unit, params) = (facts.unit, facts.parameters("", ""));
    let name = unit.symbol(&facts.function.name);
    if !names::is_declared(name) {
        return format!("void {name}({params});\n");
    }
    let alias = names::unused(name, |name| unit.is_symbol(name));
    format!(
        "void {alias}({params}) __asm__(\"{name}\"); /* The C library declares `{name}` too. */\n"
    )
}

/// Replaces `threads()` with a variable, so that a buffer's size and its subscripts see one value.
fn with_threads_variable(function: &Function) -> (Function, Option<VarId>) {
    let mut function = function.clone();
    let name = names::unused("threads", |name| function.vars.iter().any(|var| var.name == name));
    let (var, mut is_used) = (function.new_local(name, Scalar::Index, None), false);
    let mut replace = |expr: &mut Expr| {
        if *expr == Expr::Threads {
            (*expr, is_used) = (var.into(), true);
        }
    };
    function.body.iter_mut().for_each(|stmt| stmt.rewrite_exprs(&mut replace));
    let shapes = function.params.iter_mut().flat_map(|param| &mut param.shape);
    shapes.flat_map(Shape::exprs_mut).for_each(|expr| expr.rewrite(&mut replace));
    (function, is_used.then_some(var))
}
