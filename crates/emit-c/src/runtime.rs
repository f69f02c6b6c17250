//! The fixed C text of the output: compiler settings, buffers and threads.

use itertools::Itertools;
use lxopt_ir::{BinaryOp, Expr, Function, Scalar, StmtKind, UnaryOp};

use crate::Contraction;
use crate::unit::Unit;

/// Warnings about what the IR itself says, such as an unused argument or a test that is always true.
const WARNINGS: &str = "unused-parameter unused-variable unused-function unused-but-set-variable \
    unused-but-set-parameter tautological-compare type-limits array-bounds";
const CLANG_WARNINGS: &str =
    "self-assign constant-conversion constant-logical-operand division-by-zero";
const GCC_WARNINGS: &str = "maybe-uninitialized uninitialized bool-compare overflow div-by-zero \
    aggressive-loop-optimizations stringop-overflow";

/// Under `-ffast-math` clang's back end fuses whatever the pragma says, unless an operation may trap.
const GCC_STRICT: &str = r#""no-fast-math", "no-trapping-math", "fp-contract=off""#;
const CLANG_STRICT: &str = "#pragma float_control(precise, on, push)\n#pragma clang fp contract(off)\n\
    #ifdef __FAST_MATH__\n#pragma clang fp exceptions(maytrap)\n#endif\n";

/// clang's `-ffp-contract=fast` overrides every pragma, and no macro reveals it. So the instruction is taken away,
/// where nothing else goes with it. Elsewhere `$is_strict` tries whether a product is rounded.
const CLANG_WITHOUT_FMA: &str = "#if (defined(__x86_64__) || defined(__i386__)) && !defined(__AVX512F__) && @
#define $unfused __attribute__((__target__(\"no-fma,no-fma4\")))
#define $is_strict 1
#elif defined(__FAST_MATH__)
#define $unfused
#define $is_strict 1
#else
#define $unfused
#define $is_strict __extension__({ _Pragma(\"clang fp contract(off)\") volatile double $x = 1 + 0x1p-30; $x * $x - (1 + 0x1p-29) <= 0; })
#endif
";

/// The vectorizers of gcc 11 and 12 fuse `a*b - c` with a neighbouring `d*e + f` even where contraction is off.
const GCC_12_VECTORS: &str = "#if __GNUC__ == 11 || __GNUC__ == 12
#define $vectors \"no-tree-vectorize\"
#else
#define $vectors \"fp-contract=off\"
#endif
";

/// Whether some scalar is, or may be after the compiler's own rewriting, a product less something.
pub(crate) fn subtracts_from_product(function: &Function) -> bool {
    let (mut products, mut minuends) = (Vec::new(), Vec::new());
    let is_product = |expr: &Expr| matches!(expr, Expr::Binary(BinaryOp::Mul, ..));
    let is_negated = |expr: &Expr| matches!(expr, Expr::Unary(UnaryOp::Neg, _));
    lxopt_ir::walk(&function.body, &mut |stmt| match &stmt.kind {
        StmtKind::Assign(assign) if is_product(&assign.value) => products.push(assign.target.var),
        StmtKind::Decl(decl) if decl.init.as_ref().is_some_and(is_product) => {
            products.push(decl.var)
        }
        _ => {}
    });
    for stmt in &function.body {
        stmt.walk_exprs(&mut |node| match node {
            Expr::Binary(BinaryOp::Sub, minuend, _) => minuends.push(minuend),
            Expr::Binary(BinaryOp::Add, a, b) if is_negated(a) || is_negated(b) => {
                minuends.extend([a, b])
            }
            _ => {}
        });
    }
    minuends.into_iter().any(|own| {
        let ty = function.type_of(own);
        ty.scalar.is_float()
            && !ty.is_vector()
            && (is_product(own) || own.named_var().is_some_and(|var| products.contains(&var)))
    })
}

/// What stands before and after the generated code. `$kernel` marks each function: it must not be inlined
/// into a caller that has other floating-point settings.
pub(crate) fn brackets(
    contraction: Contraction,
    widest_vector: usize,
    calls_fma: bool,
    subtracts_from_product: bool,
) -> (String, String) {
    let ignore = |list: &str| {
        list.split(' ')
            .map(|name| format!("#pragma GCC diagnostic ignored \"-W{name}\"\n"))
            .join("")
    };
    let is_at_risk = contraction == Contraction::Off && subtracts_from_product;
    let (gcc_12, no_vectors) = if is_at_risk { (GCC_12_VECTORS, ", $vectors") } else { ("", "") };
    let (clang_strict, gcc_strict, restore) = match contraction {
        Contraction::Off => (
            CLANG_STRICT.to_owned()
                + &CLANG_WITHOUT_FMA.replace('@', if calls_fma { "0" } else { "1" }),
            format!(" __attribute__((__optimize__({GCC_STRICT}{no_vectors})))"),
            "#ifdef __clang__\n#pragma float_control(pop)\n#endif\n",
        ),
        Contraction::Allowed => (String::new(), String::new(), ""),
    };
    // Predictive commoning spills the registers of interleaved rows.
    let no_contraction = if contraction == Contraction::Off {
        format!(", {GCC_STRICT}{no_vectors}")
    } else {
        String::new()
    };
    let (unfused, is_strict) = match contraction {
        Contraction::Off => (" $unfused", "#define $is_strict 1\n"),
        Contraction::Allowed => ("", ""),
    };
    // Otherwise clang splits 512-bit vectors in two on Intel processors.
    let width =
        if widest_vector >= 64 { " __attribute__((__min_vector_width__(512)))" } else { "" };
    let open = format!(
        "#pragma GCC diagnostic push\n{}#ifdef __clang__\n{}{clang_strict}#define $settings{width}{unfused}\n\
         #define $as_planned $settings\n\
         #else\n{}{is_strict}{gcc_12}#define $settings{gcc_strict}\n\
         #define $as_planned __attribute__((__optimize__(\"no-predictive-commoning\"{no_contraction})))\n#endif\n\
         #define $kernel __attribute__((__noinline__)) $settings\n\
         #define $inline static __inline__ __attribute__((__always_inline__)) $settings\n",
        ignore(WARNINGS),
        ignore(CLANG_WARNINGS),
        ignore(GCC_WARNINGS),
    );
    (open, format!("{restore}#pragma GCC diagnostic pop\n"))
}

/// Each section starts with `/// name`, and uses the sections whose names it mentions.
const SECTIONS: &str = include_str!("runtime.h");

fn sections() -> impl Iterator<Item = (&'static str, &'static str)> {
    SECTIONS.split("/// ").skip(1).filter_map(|section| section.split_once('\n'))
}

impl Unit<'_> {
    /// The helper `name` of `runtime.h`.
    pub fn runtime(&self, name: &str) -> String {
        self.helper(name, || {
            let (_, text) =
                sections().find(|section| section.0 == name).expect("a section of runtime.h");
            let words: Vec<_> =
                text.split(|c: char| !c.is_alphanumeric() && !"_$".contains(c)).collect();
            for (used, _) in
                sections().filter(|(used, _)| words.contains(&format!("${used}").as_str()))
            {
                self.runtime(used);
            }
            text.trim_end().replace("int64_t", &self.scalar_type(Scalar::Index))
        })
    }
}
