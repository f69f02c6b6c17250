//! The self-check mode: the program runs the kernel, puts memory back, runs the original text, and compares.

use lxopt_ir::{Access, Diagnostic, Expr, Scalar, Shape, Stmt};

use crate::region::{Argument, Callable, Region};
use crate::write::{Cell, Writer, cells};

/// `$` stands for the prefix. Two NaNs are equal, and so are floats within the relative tolerance.
pub(crate) const HELPERS: &str = r#"extern int $print(int, const char *, ...) __asm__("dprintf");
static __inline__ unsigned char *$copy(const __INT64_TYPE__ *$range) {
  __SIZE_TYPE__ $size = (__SIZE_TYPE__)($range[1] - $range[0]);
  unsigned char *$bytes = (unsigned char *)__builtin_malloc($size + 1);
  if (!$bytes) __builtin_abort();
  if ($size) __builtin_memcpy($bytes, $POINTER($range[0]), $size);
  return $bytes;
}
static __inline__ void $restore(const __INT64_TYPE__ *$range, unsigned char *$saved) {
  unsigned char *$bytes = (unsigned char *)$POINTER($range[0]);
  __INT64_TYPE__ $at;
  for ($at = 0; $at < $range[1] - $range[0]; $at++)
    if ($bytes[$at] != $saved[$at]) $bytes[$at] = $saved[$at];
  __builtin_free($saved);
}
static __inline__ double $real(const unsigned char *$bytes, int $size) {
  float $narrow;
  double $wide;
  if ($size == 4) __builtin_memcpy(&$narrow, $bytes, 4), $wide = (double)$narrow;
  else __builtin_memcpy(&$wide, $bytes, 8);
  return $wide;
}
static __inline__ void $compare(const char *$file, int $line, const char *$name, const void *$original,
    const void *$optimized, __INT64_TYPE__ $length, int $size, int $is_real, double $tolerance) {
  const unsigned char *$a = (const unsigned char *)$original, *$b = (const unsigned char *)$optimized;
  __INT64_TYPE__ $at;
  for ($at = 0; $at < $length; $at += $size) {
    double $x, $y;
    if (__builtin_memcmp($a + $at, $b + $at, (__SIZE_TYPE__)$size) == 0) continue;
    $x = $is_real ? $real($a + $at, $size) : 0.0;
    $y = $is_real ? $real($b + $at, $size) : 0.0;
    if ((__builtin_isnan($x) && __builtin_isnan($y)) ||
        ($is_real && __builtin_fabs($x - $y) < $tolerance * (1.0 + __builtin_fabs($x)))) continue;
    $print(2, "%s:%d: lxopt: self-check failed: '%s' differs, %ld elements into the part that is used\n",
           $file, $line, $name, (long)($at / $size));
    if ($is_real) $print(2, "the original gives %.17g, the optimized loop %.17g\n", $x, $y);
    __builtin_abort();
  }
}
"#;

impl Writer<'_> {
    /// The statements before the original text and those after it, unless it is not known what to compare.
    pub(crate) fn checked(
        &mut self,
        region: &Region,
        line: usize,
        kernel_call: &str,
    ) -> Option<[String; 2]> {
        let (prefix, setup) = (self.prefix, &region.guard.setup);
        let is_result = |array| {
            let position = setup.params.iter().position(|param| param.var == array);
            position.is_some_and(|position| {
                matches!(
                    region.arguments[position],
                    Argument::Result { .. } | Argument::Distance(_)
                )
            })
        };
        let mut arrays = Vec::new();
        for (array, bytes) in region.guard.written.iter().filter(|written| !is_result(written.0)) {
            let name = setup.name_of(*array);
            let Some(bytes) = bytes else {
                let message = format!(
                    "this region is not self-checked: what it writes of '{name}' is not one known range"
                );
                self.diagnostics.push(Diagnostic::warning(
                    lxopt_ir::Span { end: setup.span.start, ..setup.span },
                    message,
                ));
                return None;
            };
            arrays.push((name, setup.vars[*array].ty.scalar, bytes));
        }
        let ranges =
            ranges(region, arrays.iter().flat_map(|array| array.2.iter().cloned()).collect());
        let ranges = self.call(
            &ranges,
            &format!("{}_ranges", region.kernel.function.name),
            Some(&format!("{prefix}ranges")),
        );
        let count = arrays.len();
        let each =
            |step: &str| format!("for (@k = 0; @k < {count}; @k++) {step};").replace('@', prefix);
        let ahead = [
            format!("__INT64_TYPE__ {prefix}ranges[{}][2] = {{{{0}}}};", count + 1),
            format!(
                "unsigned char *{prefix}before[{0}] = {{0}}, *{prefix}after[{0}] = {{0}};",
                count + 1
            ),
            format!("int {prefix}k;\n    if ({prefix}holds) {{\n      {ranges}"),
            format!("  {}\n      {kernel_call}", each("@before[@k] = @copy(@ranges[@k])")),
            format!("  {}", each("@after[@k] = @copy(@ranges[@k])")),
            format!("  {}\n    }}", each("@restore(@ranges[@k], @before[@k])")),
        ];
        let mut behind = format!("    if ({prefix}holds) {{\n");
        for (k, (name, ty, _)) in arrays.into_iter().enumerate() {
            let memory = format!(
                "@POINTER(@ranges[{k}][0]), @after[{k}], @ranges[{k}][1] - @ranges[{k}][0]"
            );
            behind += &self.comparison(name, &memory.replace('@', prefix), ty);
        }
        for Cell { name, ty, .. } in cells(region).into_iter().filter(|cell| cell.assignment == "=")
        {
            let original = format!("&({}){{{name}}}", crate::region::c_type(ty));
            behind += &self.comparison(
                name,
                &format!("{original}, &{prefix}_{name}, {}", ty.bytes()),
                ty,
            );
        }
        behind += &format!("      {}\n    }}\n", each("__builtin_free(@after[@k])"));
        Some([
            format!("    const int {prefix}line = {line};\n    {}", ahead.join("\n    ")),
            behind,
        ])
    }

    fn comparison(&self, name: &str, memory: &str, ty: Scalar) -> String {
        let tolerance = match ty {
            _ if self.options.is_strict => 0.0,
            Scalar::F32 => 1e-3,
            _ => 1e-8,
        };
        let (prefix, size, is_real) = (self.prefix, ty.bytes(), u8::from(ty.is_float()));
        format!(
            "      {prefix}compare(__FILE__, {prefix}line, \"{name}\", {memory}, {size}, {is_real}, {tolerance:?});\n"
        )
    }
}

/// A function that stores `addresses` into one more argument.
fn ranges(region: &Region, addresses: Vec<Expr>) -> Callable {
    let mut function = region.guard.setup.clone();
    let shape = Shape::dense([Expr::index(addresses.len() as i64)]);
    let (list, span) = (function.new_param("ranges", Scalar::Index, Some(shape)), function.span);
    let stores = (0..).zip(addresses).map(|(position, address)| {
        Stmt::assign(Access::new(list, vec![Expr::index(position)]), address, span)
    });
    function.body.extend(stores);
    lxopt_guard::remove_unread_locals(&mut function);
    Callable::pruned(function, &region.arguments)
}
