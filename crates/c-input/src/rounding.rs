//! Keeps the compiler from fusing multiply-adds in the original text of a region, which runs if the guard
//! fails and must round as the kernel does. The rest of its function is compiled as it always was.
//!
//! No pragma does this under gcc, or under clang's `-ffp-contract=fast`. So each product passes through an
//! empty `asm`. Where a macro or a called function holds one, gcc gets the text as a nested function.

use lxopt_ir::{BinaryOp, Scalar, Span};

use crate::ast::{Expr, ExprKind, Stmt, StmtKind};
use crate::host::Host;
use crate::region::Region;
use crate::text::{Text, contains};

/// `$` stands for the prefix.
pub(crate) const HELPERS: &str = r#"#if defined(__SSE2_MATH__)
#define $REGISTER "+x"
#elif defined(__aarch64__)
#define $REGISTER "+w"
#else
#define $REGISTER "+m"
#endif
#define $BARRED(T, name) static __inline__ __attribute__((__unused__)) T name(T $x) { __asm__("" : $REGISTER($x)); return $x; }
$BARRED(float, $rounded_float)
$BARRED(double, $rounded_double)
#define $ROUNDED(n, ...) __extension__({ __auto_type $p##n = (__VA_ARGS__); \
  _Generic($p##n, float: $rounded_float((float)$p##n), double: $rounded_double((double)$p##n), default: $p##n); })
"#;

/// The floating-point products in the text of a region.
#[derive(Default)]
pub(crate) struct Products {
    /// The text of each, with that of its target if it is a `*=`.
    visible: Vec<(Span, Option<String>)>,
    in_macro: bool,
    in_callee: bool,
    /// Whether the text means the same in a nested function.
    may_nest: bool,
}

impl Products {
    pub(crate) fn of(host: Host, region: &Region) -> Self {
        let may_nest = !host.is_threaded && region.rare.is_none();
        let mut found = Self { may_nest, ..Self::default() };
        host.function.body.walk(&mut |stmt| {
            if contains(region.span, stmt.span) {
                for expr in stmt.exprs() {
                    expr.walk(&mut |node| found.add(node, stmt, host.text));
                }
            }
        });
        for name in &region.inlined {
            let body = &host.unit.functions[name].body;
            body.walk_exprs(&mut |node| found.in_callee |= is_product(node));
        }
        found
    }

    fn add(&mut self, node: &Expr, stmt: &Stmt, text: &Text) {
        if !is_product(node) {
            return;
        }
        let target = node.target();
        let has_effect =
            |own: &Expr| own.target().is_some() || matches!(own.kind, ExprKind::Call(..));
        if has_own_text(node, stmt, text) && !target.is_some_and(|target| target.any(&has_effect)) {
            self.visible.push((node.span, target.map(|target| text.words(target.span).join(" "))));
        } else {
            self.in_macro = true;
        }
    }

    /// Whether gcc cannot be kept from fusing one.
    pub(crate) fn may_fuse(&self) -> bool {
        self.in_macro && !self.may_nest
    }

    /// What goes before and after each product.
    pub(crate) fn edits(&self, prefix: &str) -> impl Iterator<Item = (Span, [String; 2])> {
        let mut around: Vec<Span> = Vec::new();
        self.visible.iter().map(move |(span, target)| {
            // The depth keeps the names of nested temporaries apart.
            around.retain(|outer| contains(*outer, *span));
            around.push(*span);
            let open = format!("{prefix}ROUNDED({}, ", around.len());
            match target {
                None => (*span, [open, ")".into()]),
                Some(target) => (*span, ["(".into(), format!(", {target} = {open}{target}))")]),
            }
        })
    }

    /// The lines before and after the whole text.
    pub(crate) fn brackets(&self, prefix: &str) -> [String; 2] {
        let clang = "\n#ifdef __clang__\n#pragma clang fp contract(off)\n";
        if !(self.may_nest && (self.in_macro || self.in_callee)) {
            return [format!("{clang}#endif"), String::new()];
        }
        // The vectorizer of gcc 12 fuses even where contraction is off.
        let attributes = r#"__attribute__((__noinline__, __flatten__, __optimize__("fp-contract=off", "no-tree-vectorize")))"#;
        [
            format!(
                "{clang}#else\n    __extension__({{ {attributes} void {prefix}original(void) {{\n#endif"
            ),
            format!("#ifndef __clang__\n    }} {prefix}original(); }});\n#endif\n"),
        ]
    }
}

/// A compiler turns `pow(x, 2)` into a product too.
pub(crate) fn is_product(expr: &Expr) -> bool {
    let multiplies = match &expr.kind {
        ExprKind::Binary(op, ..) | ExprKind::Assign(Some(op), ..) => *op == BinaryOp::Mul,
        ExprKind::Call(name, _) => matches!(name.as_str(), "pow" | "powf"),
        _ => false,
    };
    multiplies && expr.ty.scalar().is_some_and(Scalar::is_float)
}

/// Whether the text of `node` is all that it spells, so that brackets around it change no meaning.
fn has_own_text(node: &Expr, stmt: &Stmt, text: &Text) -> bool {
    let span = node.span;
    let meets = |own: &Expr| own.span.start < span.end && span.start < own.span.end;
    let leaves = |root: &Expr| {
        let mut count = 0;
        root.walk(&mut |own| count += usize::from(own.operands().is_empty() && meets(own)));
        count
    };
    let is_spelled = match node.operands()[..] {
        [left, right] => left.span.end < right.span.start,
        _ => false,
    };
    let mut is_wrapped = false;
    for root in stmt.exprs() {
        // A macro may also spell a sign, a cast or a call around it.
        root.walk(&mut |own| {
            let shares_end = own.span.start == span.start || own.span.end == span.end;
            let is_plain = matches!(
                own.kind,
                ExprKind::Binary(..)
                    | ExprKind::Assign(..)
                    | ExprKind::Comma(..)
                    | ExprKind::Conditional(..)
            ) || matches!(&own.kind, ExprKind::Cast(inner) if inner.span == own.span);
            let is_outer = !std::ptr::eq(own, node) && own.any(&|inner| std::ptr::eq(inner, node));
            is_wrapped |=
                shares_end && is_outer && !is_plain && starts_or_ends_in_macro(span, text);
        });
    }
    is_spelled
        && !is_wrapped
        && text.directives(span).is_empty()
        && (matches!(stmt.kind, StmtKind::Expr(_)) || stmt.span.start < span.start)
        && stmt.exprs().into_iter().map(leaves).sum::<usize>() == leaves(node)
}

fn starts_or_ends_in_macro(span: Span, text: &Text) -> bool {
    text.expansion_at(span.start).or(text.expansion_at(span.end - 1)).is_some()
}
