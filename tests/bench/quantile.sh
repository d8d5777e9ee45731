#!/usr/bin/env bash
# gpquantile against Polars and DuckDB on the CPU, and against CUB's sort on the GPU.
# shellcheck source=tests/bench/common.bash
source "$(dirname "$0")/common.bash"

QUARTILES=0.25,0.5,0.75

# The input is $1, as a file or through a pipe.
from_file() {
    "${@:2}" "$1"
}

from_pipe() {
    # shellcheck disable=SC2002 # the pipe is what is measured
    cat "$1" | "${@:2}" -
}

# megabytes FROM FILE COMMAND...: the peak. The output is left in peak.out.
megabytes() {
    "$1" "$2" /usr/bin/time -o peak.txt -f %M "${@:3}" >peak.out
    calculate "$(cat peak.txt) * 1024 / 1e6"
}

# against PEER FROM SECONDS MEGABYTES: ours are given, and our answers are in ours.out.
against() {
    local peer=(python3 "$BENCH/quantile_peers.py" "$1") time='' memory=''
    if has_python "$1"; then
        memory=$(megabytes "$2" lines.txt "${peer[@]}")
        paste ours.out peak.out | awk '$2 ~ /^-?[0-9]/ && ($1 - $2) ^ 2 < 1e-28 { same++ } END { exit same != 3 }'
        time=$(seconds "$2" lines.txt "${peer[@]}")
    fi
    row "3 quantiles of 2e7 lines, ${2/_/ a }" s "$3" "$1" "$time" 3
    row "  peak memory (bar 200 MB)" MB "$4" "$1" "$memory"
}

if on_cpu; then
    ours=(gpquantile -D cpu -p "$QUARTILES" --bare)
    gprand normal -n 2e7 -S 1 --digits 17 -D cpu >lines.txt
    for from in from_pipe from_file; do
        memory=$(megabytes "$from" lines.txt "${ours[@]}")
        mv peak.out ours.out
        time=$(seconds "$from" lines.txt "${ours[@]}")
        against polars "$from" "$time" "$memory"
        against duckdb "$from" "$time" "$memory"
    done
    nine_more=(lines.txt{,,,,,,,,})
    row "the file ten times: growth of time" times \
        "$(calculate "$(seconds "${ours[@]}" "${nine_more[@]}" lines.txt) / $time")"
    row "  growth of memory" times \
        "$(calculate "$(megabytes from_file lines.txt "${ours[@]}" "${nine_more[@]}") / $memory")"
    for option in --memory=40M --approx=0.001; do
        row "3 quantiles of 2e7 lines, $option" s "$(seconds "${ours[@]}" "$option" lines.txt)"
        row "  peak memory" MB "$(megabytes from_file lines.txt "${ours[@]}" "$option")"
    done
    row "256 bins of 2e7 lines" s "$(seconds gpquantile -D cpu --bins 256 lines.txt)"
    gprand int 1 1e6 -n 2e7 -S 2 -D cpu | paste - lines.txt >keyed.txt
    row "3 quantiles of 2e7 lines for each of 1e6 keys" s "$(seconds "${ours[@]}" -g 1 keyed.txt)"
    row "  with counts and confidence intervals" s "$(seconds "${ours[@]}" -g 1 --with-count --ci 0.95 keyed.txt)"
    gprand -n 600 -k 50000 -S 1 -O f32 -D cpu >wide.raw
    row "3 quantiles of 50000 columns of 600, --memory=8M" s \
        "$(seconds "${ours[@]}" -I f32:50000 --memory=8M wide.raw)" \
        'in memory' "$(seconds "${ours[@]}" -I f32:50000 wide.raw)"
    rm lines.txt keyed.txt wide.raw
fi

if on_gpu; then
    for data in 'normal f64' 'normal f32' 'sorted f64' 'tied f64'; do
        times=$(quantile_gpu "${data% *}" "${data#* }" 28 "$QUARTILES")
        row "3 quantiles of 2^28 $data, on the GPU" ms "${times% *}" "CUB's sort" "${times#* }" 5
    done
    gprand normal -n $((1 << 28)) -S 1 -O f64 -D cpu >doubles.raw
    for question in "--probs=$QUARTILES" --bins=256; do
        row "2^28 f64 from a file, $question, -D gpu" s \
            "$(BENCH_REPEATS=1 seconds gpquantile -D gpu -I f64 "$question" doubles.raw)" "-D cpu" \
            "$(BENCH_REPEATS=1 seconds gpquantile -D cpu -I f64 "$question" doubles.raw)"
    done
fi
