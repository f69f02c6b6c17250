# Usage: under-macro.sh SOURCE TEMP FLAG
# Builds SOURCE and the output of compare.sh with one more flag, and requires the same results.
# It prints the cases in which the original text ran.
set -eu
gcc "-I$(dirname "$1")" -ffp-contract=off "$3" "$1" -o "$2.before"
"$2.before" | cut -d' ' -f1,2 > "$2.expected"
$CLANG "-I$(dirname "$1")" "$3" "$2.c" -o "$2.after"
"$2.after" > "$2.found"
cut -d' ' -f1,2 "$2.found" | diff "$2.expected" -
grep original "$2.found" | cut -d: -f1 | xargs
