//! Which names C and its library have taken.

use lxopt_ir::MathFn;

/// What the names of helpers start with.
pub(crate) const HELPER_PREFIX: &str = "lx_";

/// Keywords of C and, for the header, of C++.
const KEYWORDS: &str = "alignas alignof and and_eq asm auto bitand bitor bool break case catch char class compl \
    concept const const_cast consteval constexpr constinit continue decltype default defined delete do double \
    dynamic_cast else enum explicit export extern false float for friend goto if inline int long mutable \
    namespace new noexcept not not_eq nullptr operator or or_eq private protected public register \
    reinterpret_cast requires restrict return short signed sizeof static static_assert static_cast struct \
    switch template this thread_local throw true try typedef typeid typename typeof typeof_unqual union \
    unsigned using virtual void volatile while xor xor_eq";

/// Macros without arguments that compilers predefine or that common headers define.
const MACROS: &str = "BUFSIZ EDOM EOF ERANGE EXIT_FAILURE EXIT_SUCCESS HUGE_VAL I INFINITY NAN NULL complex \
    errno i386 imaginary linux noreturn stderr stdin stdout unix";
const MACRO_PREFIXES: [&str; 11] = [
    "MPI_", "OMPI_", "LXOPT_", "lxopt_", "M_", "DBL_", "FLT_", "INT8_", "INT16_", "INT32_",
    "INT64_",
];

/// Functions of `<math.h>` and `<complex.h>` that the IR lacks, without their `f` or `l`.
const MATH: &str = "cabs cacos carg casin catan ccos cexp cimag clog conj cpow cproj creal csin csqrt ctan drem \
    exp10 fdim finite frexp gamma ilogb isinf isnan j0 j1 jn ldexp lgamma llrint llround logb lrint lround modf \
    nan nearbyint nextafter nexttoward pow10 remainder remquo roundeven scalb scalbln scalbn signbit \
    significand sincos tgamma y0 y1 yn";

/// Functions that compilers know, or that the C and OpenMP run-time libraries call.
const BUILT_IN: &str = "abort aligned_alloc alloca bcmp bcopy bzero calloc exit ffs fork fprintf fputc fputs \
    fread free fscanf fwrite getenv gettext index isalnum isalpha isascii isdigit islower isspace isupper labs \
    llabs main malloc memchr memcmp memcpy memmove mempcpy memset mmap posix_memalign printf putc putchar puts \
    realloc rindex scanf sched_yield snprintf sprintf sscanf stpcpy strcat strchr strcmp strcpy strdup strlen \
    strncat strncmp strncpy strrchr strstr syscall sysconf tolower toupper vfork";

/// Other functions that common headers declare.
const DECLARED: &str = "access assert atof atoi bsearch clock close div getc getline link open pause pipe qsort \
    raise rand random read remove rename rewind select signal sleep swab sync system time wait write";

fn lists(list: &str, name: &str) -> bool {
    list.split(' ').any(|entry| entry == name)
}

/// Whether no variable may be called `name`.
pub(crate) fn is_reserved(name: &str) -> bool {
    let is_limit = (name.ends_with("_MAX") || name.ends_with("_MIN") || name.ends_with("_WIDTH"))
        && ["INT", "UINT", "LONG", "SIZE", "RAND", "PTRDIFF", "WCHAR", "WINT", "SIG_"]
            .iter()
            .any(|stem| name.starts_with(stem));
    let is_type =
        name.ends_with("_t") && ["int", "uint", "size"].iter().any(|stem| name.starts_with(stem));
    lists(KEYWORDS, name) || lists(MACROS, name) || is_limit || is_type || has_reserved_start(name)
}

/// Whether a function called `name` would be miscompiled or would break the run-time libraries.
pub(crate) fn is_built_in(name: &str) -> bool {
    let is_math = |stem: &str| MathFn::from_name(stem).is_some() || lists(MATH, stem);
    is_reserved(name)
        || lists(BUILT_IN, name)
        || is_math(name)
        || name.strip_suffix(['f', 'l']).is_some_and(is_math)
}

/// Whether a prototype of `name` would clash with a common header.
pub(crate) fn is_declared(name: &str) -> bool {
    lists(DECLARED, name)
}

fn has_reserved_start(name: &str) -> bool {
    name.starts_with('_')
        || name.starts_with(HELPER_PREFIX)
        || MACRO_PREFIXES.iter().any(|p| name.starts_with(p))
}

/// `name`, changed as little as it takes for `is_taken` to be false.
pub(crate) fn unused(name: &str, is_taken: impl Fn(&str) -> bool) -> String {
    let mut name = if has_reserved_start(name) { format!("v{name}") } else { name.to_owned() };
    while is_taken(&name) {
        name.push('_');
    }
    name
}
