#!/usr/bin/env bash
# The forward algorithm on random dense models with 4 symbols, beside hmmlearn and JAX.
# shellcheck source=tests/bench/common.bash
. "$(dirname "$0")/common.bash"

# model STATES
model() {
    awk -v states="$1" 'BEGIN {
        print "M= 4 N=", states, "alphabet: ACGT A:"
        for (i = 0; i < states * states; i++) print rand()
        print "B:"
        for (i = 0; i < states * 4; i++) print rand()
        print "pi:"
        for (i = 0; i < states; i++) print rand()
    }' >"$1.hmm"
}

# fasta FILE COPIES: one record, of that many copies of a million bases.
fasta() {
    local copy
    gprand int 1 4 -n 1e6 -S 1 -O u8 | tr '\1\2\3\4' ACGT | fold -w 80 >million
    echo >>million
    { echo '>random'; for ((copy = 0; copy < $2; copy++)); do echo million; done | xargs cat; } >"$1"
}

# whole STATES MILLIONS FILE OPTION...: symbols a second of the whole process.
whole() {
    calculate "$2e6 / $(seconds gphmmfwd -m "$1.hmm" --normalize "${@:3}")"
}

sweep() {
    hmm_sweep "$@" | cut -d ' ' -f 1
}

hmmlearn() {
    ! has_python hmmlearn || python_on_one_core "$BENCH/hmm_hmmlearn.py" "$@"
}

model 4
model 64
fasta billion.fa 1000

if on_cpu; then
    fasta long.fa 100
    fasta short.fa 2
    { echo 'T= 20000000'; gprand int 1 4 -n 1e6 -k 20 -S 1 | tr '\t' ' '; } >long.seq
    peer=$(hmmlearn forward 4 4e6)
    row 'forward, N=4, FASTA, one core, process' symbols/s "$(whole 4 100 long.fa -D cpu -j 1)" hmmlearn "$peer" 10
    row 'forward, N=4, .seq, one core, process' symbols/s "$(whole 4 20 long.seq -D cpu -j 1)" hmmlearn "$peer" 10
    row 'forward, N=64, FASTA, one core, process' symbols/s "$(whole 64 2 short.fa -D cpu -j 1)" hmmlearn "$(hmmlearn forward 64 2e5)" 6
    row 'forward, N=4, 1e9 bases, all cores, process' s "$(seconds gphmmfwd -m 4.hmm --normalize -D cpu billion.fa)"
    for case in 2:3e7 8:1e7 16:4e6 33:1e6 2048:4000 8192:500; do
        row "forward, N=${case%:*}, one of ${case#*:}, all cores" symbols/s "$(sweep cpu "${case%:*}" 1 "${case#*:}")"
    done
fi

if on_gpu; then
    cases=(4:1:16777216 4:1:67108864 64:4096:1000 512:1:10000 512:4096:200)
    bars=(10 10 6 3 1)
    peers=()
    if has_python jax; then
        mapfile -t peers < <(python3 "$BENCH/hmm_jax.py" "${cases[@]}")
    fi
    for index in "${!cases[@]}"; do
        IFS=: read -r states sequences length <<<"${cases[index]}"
        row "forward, N=$states, $sequences of $length, GPU" symbols/s \
            "$(sweep gpu "$states" "$sequences" "$length")" JAX "${peers[index]-}" "${bars[index]}"
    done
    for case in 2:6e7 8:6e7 16:2e7 33:2e7 2048:1e4 8192:4000; do
        row "forward, N=${case%:*}, one of ${case#*:}, GPU" symbols/s "$(sweep gpu "${case%:*}" 1 "${case#*:}")"
    done
    row 'forward, N=512 that never forgets, one of 1e4, GPU' symbols/s "$(sweep gpu 512 1 1e4 sticky)"
    for states in 4 64; do
        row "forward, N=$states, 1e9 bases, GPU, process" s \
            "$(BENCH_REPEATS=1 seconds gphmmfwd -m $states.hmm --normalize -D gpu billion.fa)"
    done
fi
