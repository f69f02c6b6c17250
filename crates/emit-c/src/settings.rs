//! The compiler's settings for the generated code: its warnings, its rounding and its instructions.

use std::cell::Cell;

use itertools::Itertools;
use lxopt_ir::{BinaryOp, Expr, Function, MathFn, StmtKind, UnaryOp};

use crate::Contraction;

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
const CLANG_WITHOUT_FMA: &str = "#if (defined(__x86_64__) || defined(__i386__)) && !defined(__AVX512F__) && !defined($extends) && @
#define $target __attribute__((__target__(\"no-fma,no-fma4\")))
#define $is_strict 1
#else
#define $target $extended
#define $is_strict $rounds_products()
static __attribute__((__noinline__)) $target int $rounds_products(void) {
  volatile double $x = 1 + 0x1p-30;
  return $x * $x - (1 + 0x1p-29) <= 0;
}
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
fn subtracts_from_product(function: &Function) -> bool {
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

/// What a unit's code asks of the C compiler.
pub(crate) struct Needs {
    /// In bytes. It grows as the code is written.
    pub widest_vector: Cell<usize>,
    calls_fma: bool,
    calls_extern: bool,
    subtracts_from_product: bool,
    pub placing: Placing,
}

/// How a unit's functions are reached.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Placing {
    /// By calls, with nothing else to run on a processor that lacks their instructions.
    Called,
    /// By calls behind a test, whose other branch runs on any processor.
    Optional,
    /// As a part of their callers.
    Inlined,
}

impl Needs {
    pub fn of(functions: &[Function], placing: Placing) -> Self {
        let (mut calls_fma, mut calls_extern) = (false, false);
        for stmt in functions.iter().flat_map(|function| &function.body) {
            stmt.walk_exprs(&mut |node| {
                calls_fma |= matches!(node, Expr::Math(MathFn::Fma, _));
                calls_extern |= matches!(node, Expr::Call(..));
            });
        }
        let subtracts_from_product = functions.iter().any(subtracts_from_product);
        let widest_vector = Cell::default();
        Self { widest_vector, calls_fma, calls_extern, subtracts_from_product, placing }
    }

    /// What stands before and after the generated code. `$kernel` marks each function: it must not be inlined
    /// into a caller that has other floating-point settings.
    pub fn brackets(&self, contraction: Contraction) -> (String, String) {
        let [all, clang, gcc] = [WARNINGS, CLANG_WARNINGS, GCC_WARNINGS].map(|list| {
            list.split(' ')
                .map(|name| format!("#pragma GCC diagnostic ignored \"-W{name}\"\n"))
                .join("")
        });
        let (extend, retract) = self.extensions(contraction);
        let inlining = match self.placing {
            // Inlined late, a test would still change how gcc compiles the loops beside it.
            Placing::Inlined => "__inline__ __attribute__((__always_inline__))",
            _ => "__attribute__((__noinline__))",
        };
        let open = format!(
            "#pragma GCC diagnostic push\n{all}{extend}#ifdef __clang__\n{clang}{}#else\n{gcc}{}#endif\n\
             #define $kernel {inlining} $settings\n\
             #define $inline static __inline__ __attribute__((__always_inline__)) $settings\n",
            self.for_clang(contraction),
            self.for_gcc(contraction),
        );
        let restore = match contraction {
            Contraction::Off => "#ifdef __clang__\n#pragma float_control(pop)\n#endif\n",
            Contraction::Allowed => "",
        };
        (open, format!("{restore}{retract}#pragma GCC diagnostic pop\n"))
    }

    /// The lines that turn on the x86 instructions which the code was planned for, if the compiler's flags do not,
    /// and those that turn them off. A compiler would cut each vector into pieces, which is slower than no vectors.
    fn extensions(&self, contraction: Contraction) -> (String, &'static str) {
        let mut features = match self.widest_vector.get() {
            64.. => vec!["avx512f", "avx512vl", "avx512bw", "avx512dq"],
            32.. => vec!["avx2"],
            _ => Vec::new(),
        };
        features.extend(self.calls_fma.then_some("fma"));
        let as_given = "#define $extended\n#define $has_instructions 1\n";
        if features.is_empty() || self.placing != Placing::Optional {
            return (as_given.into(), "");
        }
        let each = |spell: fn(&str) -> String| features.iter().map(|own| spell(own)).join(" && ");
        let are_on = each(|own| format!("defined(__{}__)", own.to_uppercase()));
        let are_there = each(|own| format!("__builtin_cpu_supports(\"{own}\")"));
        let (list, least) = (features.join(","), features[0]);
        // clang would inline the user's function, and fuse its products with the new instructions.
        let only_gcc = match self.calls_extern && contraction == Contraction::Off {
            true => " && !defined(__clang__)",
            false => "",
        };
        let extend = format!(
            "#if defined(__x86_64__) && defined(__SSE2__) && defined(__ELF__) && !({are_on}){only_gcc}\n\
             #define $extends\n#define $with_{least}\n#define $extended __attribute__((__target__(\"{list}\")))\n\
             #define $has_instructions ({are_there})\n\
             #ifndef __clang__\n#pragma GCC push_options\n#pragma GCC target(\"{list}\")\n#endif\n\
             #else\n{as_given}#endif\n"
        );
        (extend, "#if defined($extends) && !defined(__clang__)\n#pragma GCC pop_options\n#endif\n")
    }

    fn for_clang(&self, contraction: Contraction) -> String {
        // Otherwise clang splits 512-bit vectors in two on Intel processors.
        let width = match self.widest_vector.get() {
            64.. => " __attribute__((__min_vector_width__(512)))",
            _ => "",
        };
        let rounding = match contraction {
            Contraction::Off => {
                CLANG_STRICT.to_owned()
                    + &CLANG_WITHOUT_FMA.replace('@', if self.calls_fma { "0" } else { "1" })
            }
            Contraction::Allowed => "#define $target $extended\n#define $is_strict 1\n".into(),
        };
        format!("{rounding}#define $settings $target{width}\n#define $as_planned $settings\n")
    }

    fn for_gcc(&self, contraction: Contraction) -> String {
        let (gcc_12, strict) = match contraction {
            Contraction::Off if self.subtracts_from_product => {
                (GCC_12_VECTORS, Some(format!("{GCC_STRICT}, $vectors")))
            }
            Contraction::Off => ("", Some(GCC_STRICT.into())),
            Contraction::Allowed => ("", None),
        };
        let optimize = |options: &str| format!(" __attribute__((__optimize__({options})))");
        // Predictive commoning spills the registers of interleaved rows.
        let as_planned = ["\"no-predictive-commoning\""].into_iter().chain(strict.as_deref());
        format!(
            "#define $is_strict 1\n{gcc_12}#define $settings{}\n#define $as_planned{}\n",
            strict.as_deref().map(optimize).unwrap_or_default(),
            optimize(&as_planned.collect_vec().join(", ")),
        )
    }
}
