# Usage: compare.sh SOURCE TEMP [LXOPT FLAGS]
# Builds SOURCE before and after lxopt, under gcc and clang, and requires the same results.
# It prints which version of its regions each case of check.h ran.
set -eu
source=$1 temp=$2
shift 2
flags="-I$(dirname "$source") -Wall -Wextra -Werror -Wno-unknown-pragmas"

gcc $flags -ffp-contract=off "$source" -lm -o "$temp.before"
"$temp.before" | cut -d' ' -f1,2 > "$temp.expected"
lxopt -O3 --outline "$@" "$source" |
    sed 's/if (\(lxopt[0-9]*_holds\)) {/if (count(\1)) {/' > "$temp.c"
for compiler in "gcc -O2 -march=native -fopenmp" "$CLANG -O2 -march=native" \
    "gcc -fsanitize=address,undefined -fno-sanitize-recover=all"; do
    $compiler $flags "$temp.c" -lm -o "$temp.after"
    ASAN_OPTIONS=detect_leaks=0 "$temp.after" > "$temp.found"
    cut -d' ' -f1,2 "$temp.found" | diff "$temp.expected" -
done
cut -d' ' -f1,3 "$temp.found"
