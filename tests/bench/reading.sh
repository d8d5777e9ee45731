#!/usr/bin/env bash
# The reader on all threads against one, and on gzip against Polars, DuckDB and pyarrow.
# shellcheck source=tests/bench/common.bash
source "$(dirname "$0")/common.bash"
on_cpu || exit 0

export GPTOOLS_DEVICE=cpu
THREADS=$(nproc)
PARTS=16

# scaling LABEL BAR COMMAND...: the bar is for 16 threads or more.
scaling() {
    local bar=
    ((THREADS < 16)) || bar=$2
    row "$1" s "$(seconds "${@:3}")" 'one thread' "$(BENCH_REPEATS=1 seconds "${@:3}" -j 1)" "$bar"
}

# median LABEL BAR FILE...: the bar is over Polars. The peers must find the same median.
median() {
    local ours peer time
    gpquantile -p 0.5 --bare -c latency "${@:3}" >ours.out
    ours=$(seconds gpquantile -p 0.5 --bare -c latency "${@:3}")
    for peer in polars duckdb pyarrow; do
        time=
        if has_python "$peer"; then
            time=$(seconds peer_median "$peer" "${@:3}")
            paste ours.out peer.out | awk '{ exit !($2 ~ /^[0-9]/ && ($1 - $2) ^ 2 < 1e-20) }'
        fi
        row "$1" s "$ours" "$peer" "$time" "$([[ $peer != polars ]] || echo "$2")"
    done
}

peer_median() {
    python3 "$BENCH/reading_peers.py" "$@" >peer.out
}

# write_part NUMBER: a sixteenth of 1e7 rows.
write_part() {
    local rows=(-n 625000 -j 1)
    echo time,host,latency,bytes >"part$1.csv"
    paste -d , <(gprand int 1.7e9 1.8e9 "${rows[@]}" -S "1$1") \
        <(gprand int 10 49 "${rows[@]}" -S "2$1" | sed s/^/node/) \
        <(gprand lognormal 3 1 "${rows[@]}" -S "3$1" --digits 9) \
        <(gprand int 1 1e7 "${rows[@]}" -S "4$1") >>"part$1.csv"
    gzip -1 -k "part$1.csv"
    tail -n "+$(($1 == 1 ? 1 : 2))" "part$1.csv" | tee "rows$1.csv" | gzip >"rows$1.gz"
    gzip -1 <"rows$1.csv" >"loose$1.gz"
}

normals_into() {
    gprand normal -n 1e9 -S 1 -O f64 | "$@"
}

# Bytes that cost nothing to make, through a pipe as large as ours.
zeros_through_pipe() {
    python3 -c 'import fcntl, os
fcntl.fcntl(1, fcntl.F_SETPIPE_SZ, 1 << 20)
os.execvp("dd", "dd if=/dev/zero bs=256k count=30518 status=none".split())' | dd of=/dev/null bs=256k status=none
}

gprand normal -n 1e8 -S 1 >lines.txt
scaling '1e8 lines: gpquantile' 6 gpquantile lines.txt
scaling '1e8 lines: gpquantile --approx 0.001' 6 gpquantile --approx 0.001 lines.txt
scaling '1e8 lines: gphist -b -6:6:120' 6 gphist -q -b -6:6:120 lines.txt
scaling '1e8 lines: gphist, its bins from the data' 6 gphist -q lines.txt
rm lines.txt

for ((part = 1; part <= PARTS; part++)); do
    write_part "$part" &
done
wait
eval "cat rows{1..$PARTS}.csv >log.csv; cat rows{1..$PARTS}.gz >log.csv.gz"
eval "cat loose{1..$PARTS}.gz >loose.csv.gz"
scaling '1e7 rows of CSV: medians of 40 groups' '' gpquantile -p 0.5 -c latency -g host log.csv
scaling "  the same from $PARTS gzipped files" '' gpquantile -p 0.5 -c latency -g host part*.csv.gz
median 'a median of 1e7 rows of CSV, gzipped' 2 log.csv.gz
median '  by gzip -1' 2 loose.csv.gz
median "  in $PARTS gzipped files" '' part*.csv.gz
if command -v bgzip >/dev/null; then
    bgzip -l 2 -@ "$THREADS" <log.csv >bgzf.csv.gz
    median '  as BGZF' 2 bgzf.csv.gz
    scaling '  as BGZF' '' gpquantile -p 0.5 -c latency bgzf.csv.gz
fi
rm ./*.csv ./*.gz

row 'gprand normal -n 1e9 -O f64 | gphist' s \
    "$(BENCH_REPEATS=1 seconds normals_into gphist -q -I f64 -b -6:6:120)" 'the pipe alone' \
    "$(! has_python fcntl || BENCH_REPEATS=1 seconds zeros_through_pipe)"
