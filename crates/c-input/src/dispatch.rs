//! The C that stands in for a region: its tests, the call of its kernel, and the functions that those need.

use itertools::Itertools;
use lxopt_emit_c::Contraction;
use lxopt_ir::{Diagnostic, Expr, Function, Module, Scalar, Stmt, attr};

use crate::ast::Loan;
use crate::cell::Cell;
use crate::region::{Argument, Callable, Site, c_type};
use crate::{WriteOptions, as_read, small};

/// The block before one function, as it grows.
pub(crate) struct Writer<'a> {
    pub(crate) prefix: &'a str,
    /// That of the names in this block's functions.
    own_prefix: String,
    pub(crate) options: WriteOptions,
    externs: &'a [lxopt_ir::Extern],
    functions: Vec<Function>,
    /// Tests of a few comparisons. They are inlined, as a call would cost a short loop too much.
    short_tests: Vec<Function>,
    pub(crate) diagnostics: &'a mut Vec<Diagnostic>,
}

const RANK_HELPERS: &str = "\
#define $IS_ROOT __extension__({ int $rank; MPI_Comm_rank(MPI_COMM_WORLD, &$rank); $rank == 0; })
#define $FROM_ROOT(type, x) \\
  do { type $copy = x; MPI_Bcast(&$copy, sizeof $copy, MPI_BYTE, 0, MPI_COMM_WORLD); x = $copy; } while (0)
";

impl<'a> Writer<'a> {
    /// For the block with this number.
    pub(crate) fn new(
        prefix: &'a str,
        number: usize,
        options: WriteOptions,
        externs: &'a [lxopt_ir::Extern],
        diagnostics: &'a mut Vec<Diagnostic>,
    ) -> Self {
        let own_prefix = format!("{prefix}{number}_");
        Self {
            prefix,
            own_prefix,
            options,
            externs,
            functions: Vec::new(),
            short_tests: Vec::new(),
            diagnostics,
        }
    }

    /// The function that is to stand in for a region, if any.
    pub(crate) fn kernel<'m>(
        &mut self,
        site: &Site,
        transformed: &'m Module,
    ) -> Option<&'m Function> {
        let region = &site.region;
        let original = &region.kernel.function;
        let kernel =
            transformed.functions.iter().find(|function| function.name == original.name)?;
        assert_eq!(
            kernel.params.len(),
            original.params.len(),
            "a pass changed the arguments of '{}'",
            kernel.name
        );
        let is_changed = self.options.outlines_all || kernel.to_string() != original.to_string();
        let is_rewritten = is_changed && !(self.options.is_strict && site.products.may_fuse());
        let outcome = match is_rewritten {
            false if is_changed => "stays as it is: a macro hides a product that must not be fused",
            true if region.rare.is_some() => "is rewritten, for runs that take no rare branch",
            false => "stays as it is: no pass changed it",
            true if region.guard.always_holds()
                && region.preconditions.is_empty()
                && region.loans.is_empty() =>
            {
                "is rewritten"
            }
            true => "is rewritten, behind a run-time test",
        };
        let span = original
            .body
            .iter()
            .find(|stmt| !stmt.kind.blocks().is_empty())
            .map_or(original.span, |first| first.span);
        let mut message = format!("region '{}' {outcome}", original.name);
        if is_rewritten && !region.loans.is_empty() {
            let names = region.loans.iter().map(|(loan, _)| format!("'{}'", loan.function));
            message += &format!(", if it is linked with {} as read", names.format(", "));
        }
        self.diagnostics.push(Diagnostic::remark(span, message));
        self.diagnostics.extend(advice(original));
        is_rewritten.then_some(kernel)
    }

    /// All that the text around `sites` names.
    pub(crate) fn definitions(&self, sites: &[&Site]) -> String {
        let mut text = String::new();
        if self.functions.iter().any(Function::is_spmd) {
            text += &RANK_HELPERS.replace('$', self.prefix);
        }
        let mut externs = sites.iter().flat_map(|site| &site.region.externs);
        if externs.any(|declared| declared.name.starts_with("lxopt_frexp")) {
            text += crate::lower::FREXP_HELPERS;
        }
        let contraction =
            if self.options.is_strict { Contraction::Off } else { Contraction::Allowed };
        text +=
            &lxopt_emit_c::embedded(&self.functions, self.externs, &self.own_prefix, contraction);
        if !self.short_tests.is_empty() {
            text += &lxopt_emit_c::inlined(&self.short_tests, &self.test_prefix());
        }
        text.extend(sites.iter().map(|site| site.as_read.as_str()));
        let loans = sites.iter().flat_map(|site| &site.region.loans).map(|(loan, _)| loan);
        text.extend(loans.unique().map(Loan::declaration));
        text
    }

    /// The text before a region's own, and the text after it.
    pub(crate) fn around(&mut self, site: &Site, kernel: &Function) -> [String; 2] {
        let (prefix, region, name) = (self.prefix, &site.region, &kernel.name);
        // Over MPI only rank 0 has the arrays, so it decides for all, and runs the original if it must.
        let on_root = kernel.is_spmd().then(|| format!("{prefix}IS_ROOT"));
        let tests = on_root
            .iter()
            .cloned()
            .chain([as_read::name(region, prefix), lxopt_emit_c::entry_test(&self.own_prefix)])
            .chain(region.loans.iter().map(|(loan, _)| loan.test(self.options.is_strict)))
            .chain(region.preconditions.iter().cloned())
            .join(" && ");
        let (mut checks, holds) = (Vec::new(), format!("&{prefix}holds"));
        if !region.guard.always_holds() {
            let guard = Callable::pruned(region.guard.clone().into_function(), &region.arguments);
            let call = self.test(site, &guard, &format!("{name}_guard"), &holds);
            checks.push(if has_other_types(&guard) {
                format!("{{ {prefix}BARRIER; {call} }}")
            } else {
                call
            });
        }
        let mut function = kernel.clone();
        if !self.options.checks_itself
            && !self.options.outlines_all
            && let Some([choice, fast]) = small::split(kernel)
        {
            let choice = Callable::pruned(choice, &region.kernel.arguments);
            // The cheaper test goes first, unless only the guard shows that its arithmetic cannot overflow.
            let is_safe = choice
                .arguments
                .iter()
                .all(|own| matches!(own, Argument::Value { ty, .. } if ty.bytes() <= 4));
            let call = self.test(site, &choice, &format!("{name}_pays"), &holds);
            checks.insert(if is_safe { 0 } else { checks.len() }, call);
            function = fast;
        }
        let mut before = format!("{{\n  _Bool {prefix}holds = {tests};\n");
        // A dry run in the guard may start from the value in a cell.
        before.extend(region.cells().map(|cell| format!("  {}\n", cell.declaration(prefix))));
        before.extend(checks.iter().map(|check| format!("  if ({prefix}holds)\n    {check}\n")));
        let kernel = Callable { function, arguments: region.kernel.arguments.clone() };
        let mut call = self.call(&kernel, &format!("{name}_fast"), None);
        if has_other_types(&kernel) {
            call = format!("{prefix}BARRIER; {call} {prefix}BARRIER;");
        }
        let [strictness, end] = if self.options.is_strict {
            site.products.brackets(prefix)
        } else {
            Default::default()
        };
        if let Some([ahead, behind]) = (self.options.checks_itself && on_root.is_none())
            .then(|| self.checked(region, site.lines[0], &call))
            .flatten()
        {
            return [
                format!("{before}  {{\n{ahead}\n  {{{strictness}"),
                format!("{end}  }}\n{behind}  }}\n}}"),
            ];
        }
        before.extend(
            on_root.iter().map(|_| format!("  {prefix}FROM_ROOT(_Bool, {prefix}holds);\n")),
        );
        before += &format!("  if ({prefix}holds) {{\n");
        before += &format!("    {call}\n");
        before.extend(region.cells().map(|cell| format!("    {}\n", cell.update(prefix))));
        let shared = region.cells().filter_map(|cell| match cell {
            Cell::Value { name, ty, .. } if on_root.is_some() => {
                Some(format!("  {prefix}FROM_ROOT({}, {name});\n", c_type(*ty)))
            }
            _ => None,
        });
        let only = on_root.as_ref().map(|test| format!("if ({test}) ")).unwrap_or_default();
        [
            format!("{before}  }} else {only}{{{strictness}"),
            format!("{end}  }}\n{}}}", shared.format("")),
        ]
    }

    /// Adds a function to the block, and returns the statement that calls it.
    pub(crate) fn call(&mut self, callee: &Callable, name: &str, last: Option<&str>) -> String {
        self.functions.push(Function { name: name.into(), ..callee.function.clone() });
        self.call_of(callee, &format!("{}{name}", self.own_prefix), last)
    }

    /// The same for a test, which stores its outcome at `answer`.
    fn test(&mut self, site: &Site, callee: &Callable, name: &str, answer: &str) -> String {
        let is_long = |stmt: &Stmt| {
            let is_costly = |node: &Expr| matches!(node, Expr::Load(_) | Expr::Call(..));
            stmt.repeats() || stmt.kind.exprs().iter().any(|expr| expr.any(&is_costly))
        };
        let has_floats = callee.function.params.iter().any(|param| {
            !callee.function.is_array(param.var)
                && callee.function.vars[param.var].ty.scalar.is_float()
        });
        if !site.may_inline || has_floats || lxopt_ir::any(&callee.function.body, &is_long) {
            return self.call(callee, name, Some(answer));
        }
        self.short_tests.push(Function { name: name.into(), ..callee.function.clone() });
        self.call_of(callee, &(self.test_prefix() + name), Some(answer))
    }

    /// A name in the block starts with no digit, so this makes none that is there already.
    fn test_prefix(&self) -> String {
        format!("{}0_", self.own_prefix)
    }

    fn call_of(&self, callee: &Callable, symbol: &str, last: Option<&str>) -> String {
        let prefix = self.prefix;
        let arguments = callee.arguments.iter().map(|argument| match argument {
            Argument::Value { text, ty: Scalar::U64 } => format!("({}){text}", c_type(Scalar::I64)),
            Argument::Value { text, .. } => text.clone(),
            // One table may be passed for two types of member, which gcc would warn of.
            Argument::Array { text, is_punned: true, .. } => {
                format!("(void *){{{prefix}POINTER({text})}}")
            }
            Argument::Array { text, .. } | Argument::Watched(text) => {
                format!("{prefix}POINTER({text})")
            }
            Argument::Result(cell) => format!("{prefix}POINTER(&{})", cell.name(prefix)),
        });
        let last = last.map(|last| format!("{prefix}POINTER({last})"));
        format!("{symbol}({});", arguments.chain(last).join(", "))
    }
}

/// Whether a function accesses memory under a type that C keeps apart from the user's.
fn has_other_types(callee: &Callable) -> bool {
    callee.arguments.iter().any(|argument| {
        matches!(
            argument,
            Argument::Array { element: (_, Scalar::I64 | Scalar::U64), .. }
                | Argument::Array { is_punned: true, .. }
        )
    })
}

/// A remark for each nest that a pragma would help.
fn advice(function: &Function) -> impl Iterator<Item = Diagnostic> {
    let scatters = |stmt: &Stmt| {
        stmt.target().is_some_and(|target| target.subscripts.iter().any(Expr::has_load))
    };
    let nests = function.body.iter().filter(|nest| {
        nest.as_loop().is_some() && !nest.any(&|stmt| stmt.attrs.has(attr::PARALLEL))
    });
    nests.filter(move |nest| nest.any(&scatters)).map(|nest| {
        Diagnostic::remark(nest.span, "if no iteration touches an element that another writes, '#pragma lxopt independent' would help")
    })
}
