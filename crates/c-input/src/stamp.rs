//! Stamps, which let a file inline a function of another file without trusting that file.
//!
//! A stamp is a function beside a definition, named after a hash of what the definition means. It is given an
//! address, and tells whether that is its own definition's. A region that has inlined `f` runs only if the stamp of
//! the `f` that it read is linked in, and knows `&f`. So if `f` was edited since, built with other macros, replaced by
//! the linker or never stamped, the original text calls it as before.

use itertools::Itertools;
use lxopt_ir::Span;

use crate::ast::{Function, Linkage, Loan, Unit};
use crate::text::{Text, contains};
use crate::{as_read, rounding};

/// An alias is local, so it keeps its address if the linker picks another definition.
const ALIAS: &str = r#"static __typeof__(@function) @stamp_@function __attribute__((__alias__("@function")));
"#;

/// `$` stands for the prefix. `volatile` keeps the compiler from taking a function and its alias for the same.
const DEFINITION: &str = r#"__attribute__((__visibility__("hidden"))) int @stamp(void (*)(void), int);
int @stamp(void (*volatile $linked)(void), int $is_strict) {
#if @may_round_otherwise
  if ($is_strict) return 0;
#endif
  return (void)$is_strict, @stamp_AS_READ && $linked == (void (*)(void))@stamp_@function@callees;
}
"#;

/// The linker could also replace a function that the stamped one calls.
const CALLEE: &str =
    " &&\n    ($linked = (void (*)(void))@function, $linked == (void (*)(void))@stamp_@function)";

/// The weak definition answers if the stamp is not linked in. gold gives a hidden symbol without one a wrong address.
const DECLARATION: &str = r#"#ifndef @stamp_HOLDS
#define @stamp_HOLDS(strict) (@stamp(@stamp_linked(), strict))
__attribute__((__weak__, __visibility__("hidden"))) int @stamp(void (*)(void), int);
int @stamp(void (*@stamp_f)(void), int @stamp_s) { return (void)@stamp_f, (void)@stamp_s, 0; }
static __inline__ void (*@stamp_linked(void))(void) { return (void (*)(void))@function; }
#endif
"#;

const IS_LOOSE: &str =
    "defined(__FAST_MATH__) || defined(__ASSOCIATIVE_MATH__) || __FLT_EVAL_METHOD__ == 2";
const MAY_FUSE: &str =
    "!defined(__x86_64__) || defined(__FMA__) || defined(__FMA4__) || defined(__AVX512F__)";

/// The stamp of one of the file's own functions.
pub(crate) struct Stamp {
    name: String,
    pub(crate) function: String,
    /// The external functions of the file that it calls.
    callees: Vec<String>,
    /// Where it goes, and what `__LINE__` is there.
    pub(crate) insertion: (usize, usize),
    as_read: String,
    /// The floating-point products in the function's text.
    products: Vec<Span>,
    /// Whether a function that it calls has one.
    calls_product: bool,
}

impl Stamp {
    /// The stamp `name` for `parts`, a function and its callees. It goes right after the last of them.
    pub(crate) fn new(name: &str, parts: &[&Function], text: &Text, prefix: &str) -> Option<Self> {
        let (function, callees) = parts.split_first()?;
        let end = parts.iter().filter_map(|part| part.span).map(|span| span.end).max()?;
        let has_own_brace =
            text.source[..end].ends_with('}') && text.expansion_at(end - 1).is_none();
        let may_be_twice = text
            .directives(text.whole())
            .iter()
            .any(|line| line.words.starts_with(&["pragma", "weak"]));
        let external = callees.iter().filter(|callee| callee.linkage == Linkage::External);
        (has_own_brace && !may_be_twice && !text.source.contains(name)).then(|| Self {
            name: name.into(),
            function: function.name.clone(),
            callees: external
                .map(|callee| callee.name.clone())
                .filter(|own| *own != function.name)
                .collect(),
            insertion: (end, text.line(end)),
            as_read: as_read::of_functions(text, parts, end, name, prefix),
            products: products(function),
            calls_product: callees.iter().any(|callee| !products(callee).is_empty()),
        })
    }

    /// A strict kernel never fuses, so it may only stand in for a function that does not either.
    /// `unfused` is the text that is kept from that, if this file is strict.
    pub(crate) fn definition(&self, prefix: &str, unfused: Option<&[Span]>) -> String {
        let is_kept =
            |product: &Span| unfused.into_iter().flatten().any(|own| contains(*own, *product));
        let may_round_otherwise = match unfused {
            None => "1".into(),
            Some(_) if !self.calls_product && self.products.iter().all(is_kept) => IS_LOOSE.into(),
            Some(_) => format!("{IS_LOOSE} || {MAY_FUSE}"),
        };
        let for_each = |template: &str, functions: &[String]| {
            functions.iter().map(|function| named(template, &self.name, function)).join("")
        };
        let own = std::slice::from_ref(&self.function);
        let text =
            [for_each(ALIAS, own), for_each(ALIAS, &self.callees), for_each(DEFINITION, own)]
                .concat()
                .replace("@may_round_otherwise", &may_round_otherwise)
                .replace("@callees", &for_each(CALLEE, &self.callees));
        self.as_read.clone() + &text.replace('$', prefix)
    }
}

impl Loan {
    /// What a block needs for [`Self::test`]. The function is named there, where no local hides it.
    pub(crate) fn declaration(&self) -> String {
        named(DECLARATION, &self.stamp, &self.function)
    }

    /// A C test that the program calls the definition that was inlined.
    pub(crate) fn test(&self, is_strict: bool) -> String {
        format!("{}_HOLDS({})", self.stamp, u8::from(is_strict))
    }
}

/// The name of a function's stamp, unless other files could not inline it.
pub(crate) fn name(function: &Function, unit: &Unit, flags: &[String]) -> Option<String> {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || c == '_';
    let can_be_tested = |part: &&Function| match part.linkage {
        Linkage::External => unit.variables[part.result].name.chars().all(is_plain),
        linkage => linkage == Linkage::Static,
    };
    let is_offered = function.linkage == Linkage::External
        && function.is_portable
        && unit.with_callees(function).iter().all(can_be_tested)
        && function.name != "main"
        && !crate::lower::always_calls_out(&function.body, unit);
    is_offered.then(|| {
        format!(
            "lxopt_stamp_{}_{:016x}",
            function.name,
            crate::fingerprint::of(function, unit, flags)
        )
    })
}

fn named(template: &str, stamp: &str, function: &str) -> String {
    template.replace("@stamp", stamp).replace("@function", function)
}

fn products(function: &Function) -> Vec<Span> {
    let mut spans = Vec::new();
    function
        .body
        .walk_exprs(&mut |node| spans.extend(rounding::is_product(node).then_some(node.span)));
    spans
}
