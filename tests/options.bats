#!/usr/bin/env bats
# No option is overridden or ignored in silence.
# shellcheck disable=SC2154,SC2086 # bats sets stderr; a job is several words
load helpers

prepare() {
    ln -s "$ROOT"/samples/* .
    seq 3 >numbers.txt
}

# Each line of stdin is OPTION|JOB. The job must run without a word on that option. With the option
# added it must print the same, and note that the option has no effect.
needless() {
    local option job
    while IFS='|' read -r option job; do
        $job </dev/null >without.out 2>without.err
        $job $option </dev/null >with.out 2>with.err
        [[ -s with.out ]] && cmp with.out without.out || fail "for: $job $option" || return
        equal "$(grep 'no effect' without.err)" '' || return
        contains "$(cat with.err)" "note: ${option%% *} has no effect" || fail "for: $job $option" || return
    done
}

@test "an option given twice keeps its last value, with a note" {
    prints '0.9 9.1' gpquantile -p 0.1 --probs=0.9 --digits 3 < <(seq 10)
    equal "$stderr" 'gpquantile: note: --probs was given 2 times, and its last value is used'
    prints '0.5 2' gpquantile -p 0.5 -I u8:2 -O f64 -I text -O tsv -q < <(seq 3)
    equal "$stderr" ''
}

@test "flags and options that gather their values may be repeated without a note" {
    prints '# x y|1 2' gplangevin -F 1 -F 2 --dt 1 -n 1 -k 1 --kT 0 -H -H
    equal "$stderr" ''
}

@test "output options that change nothing get a note" {
    prepare
    needless <<'END'
--digits 3|gprand -n 2 -S 1 -O f64
--digits 3|gprand int 1 9999 -n 2 -S 1
--digits 3|gphmmdec -m hmm/weather.hmm hmm/days.seq
--digits 3|gplangevin --melt -S 1 -n 0,0 --metad melt/bias.txt --print bias melt/disordered.txt
--header|gpquantile -O npy numbers.txt
--header|gphist -O f32 numbers.txt
--header|gptoys -b 1,2,3 -S 1 -n 99 -O json numbers.txt
END
}

@test "input options with nothing to act on get a note" {
    prepare
    gprand -n 9 -S 1 --hist 0:1:2 --shard 1/1 >rand.part
    gptoys -b 1,2,3 -S 1 -n 99 --shard 1/1 numbers.txt >toys.part
    needless <<'END'
--in f64|gprand --merge rand.part
--in f64|gptoys --merge toys.part
--columns 2|gptoys --merge toys.part
--delimiter ,|gprand normal -n 1 -S 1
--skip-lines 1|gprand hmm hmm/weather.hmm -n 1 -S 1
--no-header|gpquantile -I u8 numbers.txt
--decimal-comma|gphmmfwd -m hmm/weather.hmm hmm/days.seq
--unknown missing|gphmmfwd -m hmm/regimes.hmm numbers.txt
--unknown error|gphmmfit --states 1 --emission poisson -S 1 numbers.txt
END
}

@test "a tool's own options that change nothing get a note" {
    prepare
    gpquantile --approx 0.1 --bins 2 --partial numbers.txt >bins.part
    gptoys -b 1,2,3 -S 1 -n 99 --shard 1/1 numbers.txt >toys.part
    gplangevin -F 0 --dt 1 -n 1 -k 2 -S 1 --mean x --shard 1/1 >means.part
    needless <<'END'
--type 1|gpquantile --merge bins.part
--tails|gptoys --merge toys.part
--tails|gplangevin --merge means.part
--signal 1,1,1|gptoys -b 1,2,3 -t deviance -S 1 -n 99 numbers.txt
--cl 0.9|gptoys -b 1,2,3 -s 1,1,1 --scan 1:2:2 -S 1 -n 999 numbers.txt
--seed 1|gphmmfit -m hmm/weather.hmm -n 1 hmm/days.seq
--seed 1|gplangevin -F 1 --dt 1 -n 1 -k 1 --sigma 0
--param a=1|gplangevin -F b -P c=2 -P b=c --dt 1 -n 1 -k 1 -S 1
END
    # The toys have the same distribution, but other random numbers.
    refuses 0 'note: --sig-syst has no effect' \
        gptoys -b 1,2,3 -s 1,1,1 --sig-syst numbers.txt -n 99 numbers.txt
}
