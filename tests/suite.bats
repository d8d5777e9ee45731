#!/usr/bin/env bats
# What every tool must do alike, and under hard use.
# shellcheck disable=SC2154,SC2086 # bats sets stderr; a job is several words
load helpers

# Each reads stdin.
READERS=(
    'gptoys -b 1' 'gptoys -b 1 --each-row -n 99' 'gptoys --merge' 'gprand poisson @1' 'gpquantile' 'gphist'
    'gphmmfwd -m hmm/regimes.hmm' 'gphmmdec -m hmm/regimes.hmm' 'gphmmfit -m hmm/regimes.hmm'
    'gphmmfwd -m hmm/weather.hmm' 'gphmmfwd -m - hmm/days.seq' 'gplangevin -F 0 --dt 1 -n 1' 'gplangevin --melt'
    'gpfit -b 1 -s 1'
)

# Each prints more than a pipe holds.
WRITERS=(
    'gptoys -b 9 --dump -n 1e6' 'gprand' 'gpquantile --every 1 numbers.txt' 'gphist -b 0:1:1e6 numbers.txt'
    'gphmmfwd -m hmm/regimes.hmm --filter numbers.txt' 'gphmmdec -m hmm/regimes.hmm numbers.txt'
    'gplangevin -F 0 --dt 1 -n 1 -k 1e6' 'gpfit -b 1 -s 1 --asimov 1 --scan 0:1:1e4'
)

prepare() {
    ln -s "$ROOT"/samples/* .
    gprand -S 1 -n 3e5 >numbers.txt
}

# capped COMMAND...: within 1.5 GB and a minute. Sanitizers reserve more addresses than any cap.
capped() (
    if (ulimit -v 1500000 && probe) 2>/dev/null; then
        ulimit -v 1500000
    fi
    timeout 60 "$@" -j 2
)

@test "each tool refuses an unknown option, a missing file and a missing GPU alike" {
    prepare
    for job in "${READERS[@]}"; do
        refuses 2 "${job%% *}: unknown option \"--nonsense\" (see ${job%% *} --help)" $job --nonsense </dev/null
        [[ $job == *'-m -'* || $job == gprand* ]] || refuses 1 "${job%% *}: none.txt: No such file" $job none.txt
    done
    for job in "${WRITERS[@]}" 'gphmmfit -m hmm/regimes.hmm numbers.txt' 'gplangevin --melt melt/disordered.txt'; do
        CUDA_VISIBLE_DEVICES=-1 refuses 3 "${job%% *}: no GPU can be used" $job -D gpu </dev/null
        equal "$output" ''
    done
}

@test "an endless line is refused" {
    prepare
    for job in "${READERS[@]}"; do
        refuses 1 'stdin:1: ' capped $job < <(tr '\0' 7 </dev/zero) || fail "for: $job"
    done
}

@test "a header that claims 1e18 of something is refused" {
    prepare
    printf '\x93NUMPY\1\0\x76\0%-117s\n\1' "{'descr': '|u1', 'fortran_order': False, 'shape': (1000000000000000000,), }" >huge.npy
    for job in 'gptoys -b 1' gpquantile gphist 'gphmmdec -m hmm/regimes.hmm' 'gplangevin -F 0 --dt 1 -n 1'; do
        refuses 1 'it has 1 of its 1000000000000000000 rows' capped $job < <(cat huge.npy) || fail "for: $job"
    done
    refuses 1 'stdin:2: ' capped gphmmfwd -m - hmm/days.seq <<<$'M= 2\nN= 1000000000000000000\nA: 1'
    refuses 1 'stdin:' capped gphmmdec -m hmm/weather.hmm <<<$'T= 1000000000000000000\n1 2'
    refuses 1 'stdin:2: ' capped gplangevin --melt <<<$'10 5 9 100 1 1\n1000000 1000000 1000000 4 4 4\n1 1 1 1 1'
}

@test "running out of memory is a message, not a crash" {
    (ulimit -v 400000 && probe) 2>/dev/null || skip 'this build cannot run under a cap'
    for job in 'gptoys -b 1 --each-row -n 1e10' 'gpquantile -I u8' 'gphist -I u8'; do
        refuses 1 'out of memory' bash -c "ulimit -v 400000 && timeout 60 $job -j 2 </dev/zero" || fail "for: $job"
    done
}

@test "a full disk is an error, and a closed pipe is not" {
    prepare
    for job in "${WRITERS[@]}" 'gphmmfit -n 1 -m hmm/regimes.hmm numbers.txt' 'gplangevin --melt -n 0,0 melt/disordered.txt' 'gptoys --help'; do
        refuses 1 'cannot write to stdout: No space left' bash -c "timeout 60 $job -q </dev/null >/dev/full" || fail "for: $job"
    done
    for job in "${WRITERS[@]}"; do
        run --separate-stderr bash -c "timeout 60 $job -q </dev/null | head -n 1"
        equal "${#lines[@]}:$stderr" 1: || fail "for: $job"
    done
}

@test "a full temporary folder is named" {
    prepare
    refuses 1 "cannot write to a temporary file in $PWD" \
        bash -c "ulimit -f 100 && TMPDIR=\$PWD gpquantile --memory 1M numbers.txt"
}
