# Loaded by every .bats file. Each test starts in an empty folder, with the tools on PATH.
# shellcheck disable=SC2154 # bats sets status, output and stderr
bats_require_minimum_version 1.5.0

ROOT=$(cd "$BATS_TEST_DIRNAME/.." && pwd)
BUILD=${GPTOOLS_BUILD:-$ROOT/build}
PATH=${GPTOOLS_BIN:-$ROOT/bin}:$BUILD/tests/programs:$PATH
export GPTOOLS_DEVICE=cpu

setup() {
    set -o pipefail
    cd "$BATS_TEST_TMPDIR" || return
}

fail() {
    printf '%s\n' "$@" >&2
    return 1
}

need_gpu() {
    local reason
    reason=$(probe -D gpu 2>&1) && return
    [[ -z ${GPTOOLS_TEST_NEEDS_GPU-} ]] || fail "$reason" || return
    skip "${reason#probe: }"
}

need_command() {
    command -v "$1" >/dev/null || skip "$1 is not installed"
}

# unit NAME [gpu]: runs tests/unit/NAME.c.
unit() {
    "$BUILD/tests/unit/$1" "${@:2}"
}

# sample_size N: N, or a quarter of it under sanitizers, which are several times slower and need no
# large sample to see a fault. For tests whose tolerance follows the size.
sample_size() {
    awk -v size="$1" -v sanitizers="${GPTOOLS_SANITIZE-}" 'BEGIN { print sanitizers ? size / 4 : size }'
}

equal() {
    [[ $1 == "$2" ]] || fail "got:" "$1" "wanted:" "$2"
}

contains() {
    [[ $1 == *"$2"* ]] || fail "got:" "$1" "wanted in it:" "$2"
}

# near GOT WANT TOLERANCE: absolute. Fails on anything but a finite number.
near() {
    [[ $1 =~ ^-?[0-9.]+(e[-+]?[0-9]+)?$ ]] &&
        awk -v got="$1" -v want="$2" -v tolerance="$3" \
            'BEGIN { exit !(got - want <= tolerance && want - got <= tolerance) }' && return
    fail "got $1, wanted $2 within $3"
}

# agree TOLERANCE FILE FILE: the same words, with numbers within that share of their size.
agree() {
    [[ -s $2 ]] && paste -d '\n' "$2" "$3" | awk -v tolerance="$1" '
        NR % 2 { count = split($0, first); next }
        count != NF { exit 1 }
        { for (i = 1; i <= NF; i++) if ($i == "nan" || ($i != first[i] &&
            !($i != 0 && (first[i] / $i - 1)^2 <= tolerance^2))) { print $i, first[i]; exit 1 } }'
}

# prints ROWS COMMAND...: it succeeds, and its stdout is ROWS, with | between rows and a blank for
# each tab.
prints() {
    run --separate-stderr "${@:2}"
    [[ $status == 0 ]] || fail "status $status: $stderr" || return
    equal "$(printf %s "$output" | tr '\n\t' '| ')" "$1"
}

# refuses STATUS TEXT COMMAND...: it ends with that status, and TEXT is in its message.
refuses() {
    run --separate-stderr "${@:3}"
    [[ $status == "$1" ]] || fail "status $status, wanted $1: $stderr" || return
    contains "$stderr" "$2"
}

# value KEY: from the report in $output.
value() {
    awk -F '\t' -v key="$1" '$1 == key { print $2 }' <<<"$output"
}

# same_on_every_cpu COMMAND...: one output for any thread count and instruction set. Input must come
# from files.
same_on_every_cpu() {
    "$@" -j 1 >reference.out
    [[ -s reference.out ]] || fail "no output from $*" || return
    "$@" -j 5 | cmp - reference.out || return
    GPTOOLS_SIMD=avx2 "$@" -j 2 | cmp - reference.out || return
    GPTOOLS_SIMD=baseline "$@" -j 3 | cmp - reference.out
}

# same_on_gpu COMMAND...: the CPU's output, also by the path that older GPUs take.
same_on_gpu() {
    "$@" -D cpu >reference.out
    [[ -s reference.out ]] || fail "no output from $*" || return
    "$@" -D gpu | cmp - reference.out || return
    GPTOOLS_GPU_PORTABLE=1 "$@" -D gpu | cmp - reference.out
}

# answers_at_once TEXT COMMAND...: sends TEXT, and prints the first line of output while the input
# is still open.
answers_at_once() {
    local line
    mkfifo slow.in slow.out
    "${@:2}" <slow.in >slow.out 3>&- &
    exec 8>slow.in 9<slow.out
    printf %b "$1" >&8
    IFS= read -r -t 20 line <&9
    exec 8>&-
    cat <&9 >/dev/null
    exec 9<&-
    rm slow.in slow.out
    printf '%s\n' "$line"
}
