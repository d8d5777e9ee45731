# Loaded by every benchmark. It starts in a scratch folder, with the tools on PATH.
set -euo pipefail

BENCH=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
BUILD=${GPTOOLS_BUILD:-$BENCH/../../build}
PATH=${GPTOOLS_BIN:-$BENCH/../../bin}:$BUILD/tests/bench:$BUILD/tests/programs:$PATH
SCRATCH=$(mktemp -d)
trap 'rm -rf "$SCRATCH"' EXIT
cd "$SCRATCH"
export LC_ALL=C PYTHONDONTWRITEBYTECODE=1

on_cpu() {
    [[ ${BENCH_DEVICES:-cpu} == *cpu* ]]
}

on_gpu() {
    [[ ${BENCH_DEVICES:-gpu} == *gpu* ]] && probe -D gpu 2>/dev/null
}

has_python() {
    python3 -c "import importlib.util, sys; sys.exit(not importlib.util.find_spec('$1'))" 2>/dev/null
}

# The variables are not exported, since our tools would obey them too.
python_on_one_core() {
    OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 python3 "$@"
}

calculate() {
    awk "BEGIN { printf \"%.6g\", $1 }"
}

# seconds COMMAND...: the whole process, the best of BENCH_REPEATS (3) runs, its output discarded.
seconds() {
    local best='' start run
    for ((run = 0; run < ${BENCH_REPEATS:-3}; run++)); do
        start=$EPOCHREALTIME
        "$@" >/dev/null || return
        best=$(calculate "(t = $EPOCHREALTIME - $start) < ${best:-1e9} ? t : ${best:-0}")
    done
    echo "$best"
}

# verbose_rate ACTIVITY COMMAND...: the rate that -v gives for "computing", say.
verbose_rate() {
    "${@:2}" -v 2>&1 >/dev/null | awk -F ', ' -v activity=": $1: " 'index($0, activity) { print $3 + 0 }'
}

# row LABEL UNIT OURS [PEER_NAME PEER [BAR]]: BAR is the least speed-up over the peer. A unit with a
# / in it is a rate, and any other a time. An empty PEER is one that is not installed.
row() {
    awk -v label="$1" -v unit="$2" -v ours="$3" -v name="${4-}" -v peer="${5-}" -v bar="${6-}" 'BEGIN {
        if (!(ours > 0)) { print label ": no figure" > "/dev/stderr"; exit 1 }
        printf "%-52s %9.3g %-9s", label, ours, unit
        if (peer != "") {
            gain = unit ~ /\// ? ours / peer : peer / ours
            printf " %s %.3g, %.1fx", name, peer, gain
            if (bar != "") printf " (bar %sx%s)", bar, (gain >= bar ? "" : ", MISSED")
        } else if (name != "") printf " %s is not installed", name
        print ""
    }'
}
