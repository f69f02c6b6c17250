//! The self-check mode: the program runs the kernel, puts memory back, runs the original text, and compares.

use lxopt_guard::Extent;
use lxopt_ir::{Access, BinaryOp, Diagnostic, Dim, Expr, Scalar, Shape, Span, Stmt};

use crate::cell::Cell;
use crate::dispatch::Writer;
use crate::region::{Argument, Callable, Region, c_type};

/// `$` stands for the prefix. A list of ranges is its length, and then a start, an end and an array's number
/// for each. Two NaNs are equal, and so are floats within the relative tolerance.
pub(crate) const HELPERS: &str = r#"extern int $print(int, const char *, ...) __asm__("dprintf");
static __inline__ void *$allocate(__INT64_TYPE__ $size) {
  void *$memory = __builtin_malloc((__SIZE_TYPE__)$size + 1);
  if (!$memory) __builtin_abort();
  return $memory;
}
static __inline__ unsigned char *$copy(const __INT64_TYPE__ *$list) {
  __INT64_TYPE__ $k, $at, $size = 0;
  unsigned char *$saved;
  for ($k = 0; $k < $list[0]; $k++) $size += $list[3 * $k + 2] - $list[3 * $k + 1];
  $saved = (unsigned char *)$allocate($size);
  for ($size = $k = 0; $k < $list[0]; $k++)
    for ($at = $list[3 * $k + 1]; $at < $list[3 * $k + 2]; $at++) $saved[$size++] = *(unsigned char *)$POINTER($at);
  return $saved;
}
static __inline__ void $restore(const __INT64_TYPE__ *$list, unsigned char *$saved) {
  __INT64_TYPE__ $k, $at, $size = 0;
  for ($k = 0; $k < $list[0]; $k++)
    for ($at = $list[3 * $k + 1]; $at < $list[3 * $k + 2]; $at++, $size++)
      if (*(unsigned char *)$POINTER($at) != $saved[$size]) *(unsigned char *)$POINTER($at) = $saved[$size];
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

const AHEAD: &str = "    const int $line = @line;
    __INT64_TYPE__ $count = 0, *$list = &$count, *$range;
    unsigned char *$before, *$after = 0, *$next;
    if ($holds) {
      @list
      $list = (__INT64_TYPE__ *)$allocate(8 * (3 * $count + 1));
      $list[0] = $count;
      @list
      $before = $copy($list);
      @kernel
      $after = $copy($list);
      $restore($list, $before);
    }";

const BEHIND: &str = "    if ($holds) {
      for ($next = $after, $range = $list + 1; $count-- > 0; $next += $range[1] - $range[0], $range += 3) {
@arrays      }
      __builtin_free($after);
      __builtin_free($list);
      (void)$line, (void)$next;
";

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
            position
                .is_some_and(|position| matches!(region.arguments[position], Argument::Result(_)))
        };
        let (mut extents, mut comparisons) = (Vec::new(), String::new());
        for (array, extent) in region.guard.written.iter().filter(|written| !is_result(written.0)) {
            let name = setup.name_of(*array);
            let Some(extent) = extent else {
                let message = format!(
                    "this region is not self-checked: what it writes of '{name}' depends on data"
                );
                self.diagnostics.push(Diagnostic::warning(
                    Span { end: setup.span.start, ..setup.span },
                    message,
                ));
                return None;
            };
            let memory = "$POINTER($range[0]), $next, $range[1] - $range[0]".replace('$', prefix);
            let comparison = self.comparison(region, name, &memory, setup.vars[*array].ty.scalar);
            comparisons +=
                &format!("        if ({prefix}range[2] == {}) {comparison}\n", extents.len());
            extents.push(extent);
        }
        let list = self.call(
            &ranges(region, &extents),
            &format!("{}_ranges", region.kernel.function.name),
            Some(&format!("{prefix}list")),
        );
        let mut behind = BEHIND.replace('$', prefix).replace("@arrays", &comparisons);
        for cell in region.cells() {
            let &Cell::Value { ref name, ty, .. } = cell else { continue };
            let memory =
                format!("&({}){{{name}}}, &{}, {}", c_type(ty), cell.name(prefix), ty.bytes());
            behind += &format!("      {}\n", self.comparison(region, name, &memory, ty));
        }
        let ahead = AHEAD.replace('$', prefix).replace("@line", &line.to_string());
        Some([ahead.replace("@list", &list).replace("@kernel", kernel_call), behind + "    }\n"])
    }

    fn comparison(&self, region: &Region, name: &str, memory: &str, ty: Scalar) -> String {
        let tolerance = match ty {
            _ if self.options.is_strict && !region.kernel.function.reassociates() => 0.0,
            Scalar::F32 => 1e-3,
            _ => 1e-8,
        };
        let (prefix, size, is_real) = (self.prefix, ty.bytes(), u8::from(ty.is_float()));
        format!(
            "{prefix}compare(__FILE__, {prefix}line, \"{name}\", {memory}, {size}, {is_real}, {tolerance:?});"
        )
    }
}

/// A function that counts the written ranges into one more argument, and lists them there if that starts as their number.
fn ranges(region: &Region, extents: &[&Extent]) -> Callable {
    let mut function = region.guard.setup.clone();
    let shape = Shape { dims: vec![Dim::Unbounded], ..Shape::default() };
    let (list, span) = (function.new_param("list", Scalar::Index, Some(shape)), function.span);
    let count = function.new_local("count", Scalar::Index, None);
    let store =
        |position: Expr, value| Stmt::assign(Access::new(list, vec![position]), value, span);
    function.body.push(Stmt::define(count, 0.into(), span));
    for (number, extent) in (0..).zip(extents) {
        let entry = (1..).zip(extent.bytes.iter().cloned().chain([Expr::index(number)]));
        let stores = entry
            .map(|(offset, value): (i64, _)| store(Expr::index(3) * count.into() + offset, value));
        let has_room = Expr::binary(BinaryOp::Gt, Expr::load(list, vec![0.into()]), 0.into());
        let step = vec![
            Stmt::branch(has_room, stores.collect(), Vec::new(), span),
            Stmt::set(count, Expr::Var(count) + 1, span),
        ];
        function.body.extend(match extent.rows.clone() {
            Some((row, rows)) => vec![Stmt::for_loop(row, rows, 1, step, span)],
            None => step,
        });
    }
    function.body.push(store(0.into(), count.into()));
    lxopt_guard::remove_unread_locals(&mut function);
    Callable::pruned(function, &region.arguments)
}
