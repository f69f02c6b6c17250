//! Macros for vector operations: an instruction where the compiler has a builtin for it, else portable code.
//!
//! They are macros because passing a vector to a function depends on the instruction set. They use builtins
//! because `<immintrin.h>` takes longer to parse than a kernel takes to compile.

use itertools::Itertools;
use lxopt_ir::{BinaryOp, MathFn, Scalar, Type};

use crate::helpers::{signed, stem};
use crate::unit::Unit;

/// One way to compute an operation, for the instruction sets that define these macros.
struct Way {
    features: Vec<&'static str>,
    builtin: String,
    value: String,
}

impl Way {
    /// In `value`, `#` stands for the builtin.
    fn new(features: &[&'static str], builtin: String, value: &str) -> Self {
        Self { features: features.into(), value: value.replace('#', &builtin), builtin }
    }

    /// This, and the same where an attribute has turned the instructions on. clang's macros do not show that.
    fn or_extended(self, extension: &'static str) -> Vec<Self> {
        let (builtin, value) = ("__builtin_expect".into(), self.value.clone());
        vec![self, Self { features: vec!["__clang__", extension], builtin, value }]
    }
}

fn bits(ty: Type) -> usize {
    8 * ty.scalar.bytes() * ty.lanes
}

/// The vector of signed integers that serves as the mask of `ty`.
pub(crate) fn mask_of(ty: Type) -> Type {
    signed(ty.scalar.bytes()).times(ty.lanes)
}

/// How x86 instructions name the lanes of `ty`.
fn x86_lanes(scalar: Scalar) -> &'static str {
    match scalar {
        Scalar::F64 => "pd",
        Scalar::F32 => "ps",
        _ => ["b", "w", "d", "q"][scalar.bytes().ilog2() as usize],
    }
}

/// A floating-point instruction of x86, whose 128-bit and 256-bit forms need these two features.
fn x86_float(name: &str, ty: Type, [sse, avx]: [&'static str; 2], operands: &str) -> Option<Way> {
    let builtin = |width| format!("__builtin_ia32_{name}{}{width}", x86_lanes(ty.scalar));
    let kept = if name == "vfmadd" { "" } else { ", $a" };
    Some(match bits(ty) {
        128 => Way::new(&[sse], builtin(""), &format!("#({operands})")),
        256 => Way::new(&[avx], builtin("256"), &format!("#({operands})")),
        512 => {
            Way::new(&["__AVX512F__"], builtin("512_mask"), &format!("#({operands}{kept}, -1, 4)"))
        }
        _ => return None,
    })
}

fn neon_float(name: &str, ty: Type, operands: &str) -> Option<Way> {
    let mode = if ty.scalar == Scalar::F64 { "df" } else { "sf" };
    let builtin = format!("__builtin_aarch64_{name}v{}{mode}", ty.lanes);
    (bits(ty) <= 128).then(|| Way::new(&["__ARM_NEON"], builtin, &format!("#({operands})")))
}

impl Unit<'_> {
    /// A macro that evaluates each argument once, into `$a`, `$b` and so on.
    fn vector_macro(
        &self,
        name: String,
        parts: impl FnOnce() -> (Vec<String>, Vec<Way>, String),
    ) -> String {
        self.helper(name, || {
            let (types, ways, portable) = parts();
            let params = ('a'..).take(types.len()).join(", ");
            let locals = types.iter().zip('a'..).map(|(ty, name)| format!("{ty} ${name} = ({name});")).join(" ");
            let define = |value: &str| format!("#define @({params}) __extension__ ({{ {locals} {value}; }})");
            if ways.is_empty() {
                return define(&portable);
            }
            let has = self.helper("has", || {
                "#ifdef __has_builtin\n#define @(name) __has_builtin(name)\n#else\n#define @(name) 1\n#endif".into()
            });
            let branches = ways.iter().map(|way| {
                let features = way.features.iter().map(|feature| format!("defined({feature}) && ")).join("");
                format!("if {features}{has}({})\n{}\n", way.builtin, define(&way.value))
            });
            format!("#{}#else\n{}\n#endif", branches.format("#el"), define(&portable))
        })
    }

    /// The vector whose lanes are `lane(0)`, `lane(1)` and so on.
    fn listed(&self, ty: Type, lane: impl Fn(usize) -> String) -> String {
        format!("({}){{{}}}", self.value_type(ty), (0..ty.lanes).map(lane).format(", "))
    }

    /// `callee` applied to each lane of the first `arity` locals.
    fn by_lane(&self, ty: Type, callee: &str, arity: usize) -> String {
        self.listed(ty, |lane| {
            format!(
                "{callee}({})",
                ('a'..).take(arity).map(|name| format!("${name}[{lane}]")).format(", ")
            )
        })
    }

    /// The integer vector that x86 builtins take: theirs are signed, and of `char` or `long long`.
    fn x86_integers(&self, ty: Type) -> String {
        let element = ["char", "short", "int", "long long"][ty.scalar.bytes().ilog2() as usize];
        self.vector_type(&format!("x86_{}", mask_of(ty)), element, ty)
    }

    /// A square root that need not set `errno`, where the compiler has one, so that its loop can be vectorized.
    pub fn scalar_sqrt(&self, scalar: Scalar) -> String {
        self.vector_macro(format!("sqrt_{scalar}"), || {
            let way = Way::new(&["__clang__"], "__builtin_elementwise_sqrt".into(), "#($a)");
            (
                vec![self.scalar_type(scalar)],
                vec![way],
                self.math_helper(MathFn::Sqrt, scalar) + "($a)",
            )
        })
    }

    /// Gives its operand, and hides from clang where that came from.
    pub fn apart(&self, scalar: Scalar) -> String {
        self.vector_macro(format!("apart_{scalar}"), || {
            let way = |machine, class| Way {
                features: vec!["__clang__", machine],
                builtin: "__builtin_expect".into(),
                value: format!("__asm__(\"\" : \"+{class}\"($a)); $a"),
            };
            (
                vec![self.scalar_type(scalar)],
                vec![way("__x86_64__", 'x'), way("__aarch64__", 'w')],
                "$a".into(),
            )
        })
    }

    /// Changes the width of integer lanes. Left to itself, gcc converts them one by one.
    pub fn resize(&self, from: Type, to: Type) -> String {
        self.vector_macro(format!("{from}_to_{to}"), || {
            let result = self.value_type(to);
            let way = if to.scalar.bytes() < from.scalar.bytes() {
                let ratio = from.scalar.bytes() / to.scalar.bytes();
                let parts = self.value_type(to.scalar.times(to.lanes * ratio));
                let picks = (0..to.lanes).map(|lane| lane * ratio).join(", ");
                (bits(from) == 256).then(|| {
                    Way::new(
                        &["__AVX2__"],
                        "__builtin_shufflevector".into(),
                        &format!("#(({parts})$a, ({parts})$a, {picks})"),
                    )
                })
            } else {
                self.x86_widening(from, to).map(|(feature, builtin, call)| {
                    Way::new(&[feature], builtin, &format!("({result}){call}"))
                })
            };
            (
                vec![self.value_type(from)],
                way.into_iter().collect(),
                format!("__builtin_convertvector($a, {result})"),
            )
        })
    }

    fn x86_widening(&self, from: Type, to: Type) -> Option<(&'static str, String, String)> {
        let register =
            self.x86_integers(from.scalar.times(bits(from).max(128) / 8 / from.scalar.bytes()));
        let operand = match bits(from) {
            32 => format!("({register})({}){{(int)$a}}", self.x86_integers(Scalar::I32.times(4))),
            64 => format!(
                "({register})({}){{(long long)$a}}",
                self.x86_integers(Scalar::I64.times(2))
            ),
            128 | 256 => format!("({register})$a"),
            _ => return None,
        };
        let sign = if from.scalar.is_unsigned() { 'z' } else { 's' };
        let builtin = format!(
            "__builtin_ia32_pmov{sign}x{}{}{}",
            x86_lanes(from.scalar),
            x86_lanes(to.scalar),
            bits(to)
        );
        match bits(to) {
            128 => Some(("__SSE4_1__", builtin, format!("#({operand})"))),
            256 => Some(("__AVX2__", builtin, format!("#({operand})"))),
            512 => Some((
                "__AVX512BW__",
                builtin + "_mask",
                format!("#({operand}, ({}){{0}}, -1)", self.x86_integers(to)),
            )),
            _ => None,
        }
    }

    pub fn splat(&self, ty: Type) -> String {
        self.vector_macro(format!("splat_{ty}"), || {
            (vec![self.scalar_type(ty.scalar)], Vec::new(), self.listed(ty, |_| "$a".into()))
        })
    }

    /// Takes a mask, and says whether any lane of it is on.
    pub fn any_lane(&self, mask: Type) -> String {
        self.vector_macro(format!("any_{mask}"), || {
            let test = |feature, name: &str| {
                let bytes = self.x86_integers(Scalar::I8.times(bits(mask) / 8));
                Way::new(
                    &[feature],
                    format!("__builtin_ia32_{name}"),
                    &format!("#(({bytes})$a) != 0"),
                )
            };
            let ways = match bits(mask) {
                128 => vec![test("__SSE2__", "pmovmskb128")],
                256 => test("__AVX2__", "pmovmskb256").or_extended("$with_avx2"),
                512 => test("__AVX512BW__", "cvtb2mask512").or_extended("$with_avx512f"),
                _ => Vec::new(),
            };
            let lanes = (0..mask.lanes).map(|lane| format!("$a[{lane}]")).join(" | ");
            (vec![self.value_type(mask)], ways, format!("({lanes}) != 0"))
        })
    }

    /// Takes a mask and two vectors.
    pub fn select(&self, ty: Type) -> String {
        self.vector_macro(format!("select_{ty}"), || {
            let (vector, mask) = (self.value_type(ty), self.value_type(mask_of(ty)));
            let value = format!("({vector})(($a & ({mask})$b) | (~$a & ({mask})$c))");
            (vec![mask, vector.clone(), vector], Vec::new(), value)
        })
    }

    /// Takes two vectors and `lanes` constants.
    pub fn shuffle(&self, ty: Type, lanes: usize) -> String {
        self.helper(format!("shuffle{lanes}_{ty}"), || {
            let (vector, count) = (self.value_type(ty), ty.lanes);
            let picks = (0..lanes).map(|lane| format!("p{lane}")).join(", ");
            let listed = self.listed(ty.scalar.times(lanes), |n| format!("(p{n} < {count} ? $a : $b)[p{n} % {count}]"));
            format!(
                "#if defined(__clang__) || __GNUC__ >= 12\n#define @ __builtin_shufflevector\n#else\n\
                 #define @(a, b, {picks}) __extension__ ({{ {vector} $a = (a), $b = (b); {listed}; }})\n#endif"
            )
        })
    }

    /// Takes two vectors, if `picks` are neighbours and one instruction gives those. gcc would use a slower one.
    pub fn shifted(&self, ty: Type, picks: &[usize]) -> Option<String> {
        let first = picks.first().copied().filter(|first| (1..ty.lanes).contains(first))?;
        let is_run = picks.iter().copied().eq(first..first + ty.lanes);
        (is_run && bits(ty) == 512 && ty.scalar.bytes() >= 4).then(|| {
            self.vector_macro(format!("shift{first}_{ty}"), || {
                let (vector, raw) = (self.value_type(ty), self.x86_integers(ty));
                let way = Way::new(
                    &["__AVX512F__"],
                    format!("__builtin_ia32_align{}512_mask", x86_lanes(signed(ty.scalar.bytes()))),
                    &format!("({vector})#(({raw})$b, ({raw})$a, {first}, ({raw}){{0}}, -1)"),
                );
                let shuffle = self.shuffle(ty, ty.lanes);
                let portable = format!(
                    "{vector} $x = $a, $y = $b; {shuffle}($x, $y, {})",
                    picks.iter().format(", ")
                );
                (vec![vector; 2], vec![way], portable)
            })
        })
    }

    /// Takes a pointer, and gives the vector there as a place, whatever its alignment.
    pub fn vector_at(&self, ty: Type) -> String {
        self.helper(format!("at_{ty}"), || {
            let (vector, bytes) = (self.value_type(ty), ty.scalar.bytes());
            format!("typedef {vector} @_type __attribute__((__aligned__({bytes})));\n#define @(p) (*(@_type *)(p))")
        })
    }

    pub fn vector_math(&self, function: MathFn, ty: Type) -> String {
        self.vector_macro(format!("{}_{ty}", function.name()), || {
            let (vector, arity) = (self.value_type(ty), function.arity());
            let operands = ["$a", "$b", "$c"][..arity].join(", ");
            let mut ways = Vec::new();
            if let MathFn::Fma | MathFn::Sqrt | MathFn::Floor | MathFn::Ceil | MathFn::Trunc =
                function
            {
                let builtin = format!("__builtin_elementwise_{}", function.name());
                ways.push(Way::new(&["__clang__"], builtin, &format!("#({operands})")));
            }
            match function {
                MathFn::Fma => ways.extend(x86_float("vfmadd", ty, ["__FMA__"; 2], &operands)),
                MathFn::Sqrt => {
                    ways.extend(x86_float("sqrt", ty, ["__SSE2__", "__AVX__"], &operands))
                }
                MathFn::Fmin | MathFn::Fmax => ways.push(self.x86_library_extreme(function, ty)),
                MathFn::Abs
                    if bits(ty) == 256 && matches!(ty.scalar, Scalar::I16 | Scalar::I32) =>
                {
                    ways.push(Way::new(
                        &["__AVX2__"],
                        format!("__builtin_ia32_pabs{}256", x86_lanes(ty.scalar)),
                        "#($a)",
                    ));
                }
                _ => {}
            }
            if let MathFn::Fma | MathFn::Sqrt = function {
                ways.extend(neon_float(function.name(), ty, &operands));
            }
            (vec![vector; arity], ways, self.portable_math(function, ty))
        })
    }

    /// `fmin` or `fmax` as the C library of x86-64 computes it. gcc would call that for each number.
    fn x86_library_extreme(&self, function: MathFn, ty: Type) -> Way {
        let op = if function == MathFn::Fmin { BinaryOp::Min } else { BinaryOp::Max };
        let value = if ty.is_vector() {
            // The macros take their operands into locals of the same names.
            let (vector, mask) = (self.value_type(ty), self.value_type(mask_of(ty)));
            let (select, extreme) = (self.select(ty), self.vector_binary(op, ty));
            format!(
                "{vector} $x = $a, $y = $b, $z = {extreme}($y, $x); {select}(({mask})($y != $y), $x, $z)"
            )
        } else {
            format!("$b != $b ? $a : {}($b, $a)", self.binary_helper(op, ty.scalar))
        };
        Way { features: vec!["__x86_64__"], builtin: self.math_helper(function, ty.scalar), value }
    }

    /// The scalar `fmin` or `fmax`.
    pub fn scalar_extreme(&self, function: MathFn, scalar: Scalar) -> String {
        self.vector_macro(format!("{}_{scalar}", function.name()), || {
            let way = self.x86_library_extreme(function, scalar.into());
            // gcc would merge the two tests into branches that data decide.
            let op = if function == MathFn::Fmin { BinaryOp::Min } else { BinaryOp::Max };
            let (ty, extreme) = (self.scalar_type(scalar), self.binary_helper(op, scalar));
            let value = format!(
                "{ty} $z = {extreme}($b, $a); __asm__(\"\" : \"+x\"($z)); $b != $b ? $a : $z"
            );
            let for_gcc = Way { features: vec!["__x86_64__"], builtin: way.builtin.clone(), value };
            (
                vec![ty; 2],
                vec![Way { features: vec!["__clang__", "__x86_64__"], ..way }, for_gcc],
                self.math_helper(function, scalar) + "($a, $b)",
            )
        })
    }

    fn portable_math(&self, function: MathFn, ty: Type) -> String {
        if !matches!(function, MathFn::Abs | MathFn::Copysign) || ty.scalar.is_unsigned() {
            return self.by_lane(ty, &self.math_helper(function, ty.scalar), function.arity());
        }
        let (vector, mask) = (self.value_type(ty), self.value_type(mask_of(ty)));
        let magnitude = format!("{:#x}", u64::MAX >> (65 - 8 * ty.scalar.bytes()));
        if ty.scalar.is_integer() {
            let wrapping =
                self.value_type(crate::helpers::unsigned(ty.scalar.bytes()).times(ty.lanes));
            return format!(
                "{wrapping} $s = ({wrapping})($a < 0); ({vector})((({wrapping})$a ^ $s) - $s)"
            );
        }
        let sign = if function == MathFn::Abs {
            String::new()
        } else {
            format!(" | (({mask})$b & ~{magnitude})")
        };
        format!("({vector})((({mask})$a & {magnitude}){sign})")
    }

    /// The macro for `min`, `max` or an integer division.
    pub fn vector_binary(&self, op: BinaryOp, ty: Type) -> String {
        self.vector_macro(format!("{}_{ty}", stem(op)), || {
            let vector = self.value_type(ty);
            if op.is_division() {
                return (vec![vector; 2], Vec::new(), self.by_lane(ty, &self.binary_helper(op, ty.scalar), 2));
            }
            let (mask, test) = (self.value_type(mask_of(ty)), if op == BinaryOp::Min { '<' } else { '>' });
            let portable =
                format!("{mask} $m = ({mask})($b {test} $a); ({vector})(($m & ({mask})$b) | (~$m & ({mask})$a))");
            // The x86 instructions give their second operand unless the first one wins, as the IR's do.
            let way = match ty.scalar.is_float() {
                true => x86_float(stem(op), ty, ["__SSE2__", "__AVX__"], "$b, $a"),
                false => self.x86_extreme(stem(op), ty),
            };
            (vec![vector; 2], way.into_iter().collect(), portable)
        })
    }

    fn x86_extreme(&self, name: &str, ty: Type) -> Option<Way> {
        let (features, is_masked): (&[_], _) = match (bits(ty), ty.scalar.bytes()) {
            (128 | 256, 8) => (&["__AVX512VL__"], true),
            (128, _) => (&["__SSE4_1__"], false),
            (256, _) => (&["__AVX2__"], false),
            (512, _) => (&["__AVX512BW__"], true),
            _ => return None,
        };
        let (sign, raw) = (if ty.scalar.is_unsigned() { 'u' } else { 's' }, self.x86_integers(ty));
        let (suffix, rest) =
            if is_masked { ("_mask", format!(", ({raw})$a, -1")) } else { ("", String::new()) };
        let builtin =
            format!("__builtin_ia32_p{name}{sign}{}{}{suffix}", x86_lanes(ty.scalar), bits(ty));
        Some(Way::new(
            features,
            builtin,
            &format!("({})#(({raw})$a, ({raw})$b{rest})", self.value_type(ty)),
        ))
    }

    /// Takes a pointer and a mask, and for a store the vector too.
    pub fn masked_access(&self, ty: Type, is_store: bool) -> String {
        let verb = if is_store { "store" } else { "load" };
        self.vector_macro(format!("{verb}_{ty}"), || {
            let pointer = format!("{} *", self.scalar_type(ty.scalar));
            let mut types = vec![pointer, self.value_type(mask_of(ty))];
            types.extend(is_store.then(|| self.value_type(ty)));
            let portable = match is_store {
                true => (0..ty.lanes).map(|n| format!("if ($b[{n}]) $a[{n}] = $c[{n}]")).join("; "),
                false => self.listed(ty, |n| format!("$b[{n}] ? $a[{n}] : 0")),
            };
            (types, self.x86_masked(ty, verb), portable)
        })
    }

    fn x86_masked(&self, ty: Type, verb: &str) -> Vec<Way> {
        let (width, bytes) = (bits(ty), ty.scalar.bytes());
        if !(128..=512).contains(&width) {
            return Vec::new();
        }
        let (vector, raw, lanes) =
            (self.value_type(ty), self.x86_integers(ty), x86_lanes(ty.scalar));
        let data = if ty.scalar.is_float() { &vector } else { &raw };
        let mode = ["dquqi", "dquhi", "dqusi", "dqudi"][bytes.ilog2() as usize];
        let mode = if ty.scalar.is_float() { format!("u{lanes}") } else { mode.into() };
        let register =
            format!("__builtin_ia32_cvt{}2mask{width}(({raw})$b)", x86_lanes(signed(bytes)));
        let (in_register, in_vector) = match verb {
            "store" => (
                format!("#((void *)$a, ({data})$c, {register})"),
                format!("#((void *)$a, ({raw})$b, ({data})$c)"),
            ),
            _ => (
                format!("({vector})#((void *)$a, ({data})({raw}){{0}}, {register})"),
                format!("({vector})#((void *)$a, ({raw})$b)"),
            ),
        };
        let features = ["__AVX512VL__", if bytes < 4 { "__AVX512BW__" } else { "__AVX512DQ__" }];
        let builtin = format!("__builtin_ia32_{verb}{mode}{width}_mask");
        let mut ways = Way::new(&features, builtin, &in_register).or_extended("$with_avx512f");
        if bytes >= 4 && width < 512 {
            let builtin = format!(
                "__builtin_ia32_mask{verb}{lanes}{}",
                if width == 256 { "256" } else { "" }
            );
            ways.extend(Way::new(&["__AVX2__"], builtin, &in_vector).or_extended("$with_avx2"));
        }
        ways
    }
}
