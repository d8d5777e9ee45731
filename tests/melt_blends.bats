#!/usr/bin/env bats
# gplangevin --melt with --chain, --print stress and --box.
# shellcheck disable=SC2154,SC2016 # bats sets output and stderr; awk's $ is its own
load helpers

A3=$ROOT/tests/data/melt/a3.input
VERSION2=$ROOT/tests/data/melt/version2.restart
PERIOD=$ROOT/samples/melt/period.txt
BLEND=(--chain A6B9A4@0.7 --chain B5)

melt() {
    gplangevin --melt "$@"
}

# key NAME ARGUMENT...: one value of a run's report.
key() {
    melt --print report "${@:2}" | awk -v name="$1" '$1 == name { print $2 }'
}

stress_is_slope() {
    local axis column=4 stress sign energies
    awk -v chi="$(key XbN "$A3" -n 0,0)" 'NR == 1 { $3 = chi; $6 = 0 } 1' "$A3" >bare
    for axis in x y z; do
        energies=()
        for sign in -1 1; do
            awk -v at=$column -v sign=$sign 'NR == 2 { $at += sign * 1e-4 } 1' bare >strained
            energies+=("$(key H strained "${BLEND[@]}" -n 0,0 --tol 1e-11 "$@")")
        done
        run melt bare "${BLEND[@]}" -n 0,0 --tol 1e-11 --print stress "$@"
        stress=$(awk "BEGIN { printf \"%.12g\", (${energies[1]} - (${energies[0]})) / 2e-4 }")
        near "$(value "dH_dL$axis")" "$stress" 1e-6
        column=$((column + 1))
    done
}

finds_period() {
    run melt "$PERIOD" --noise 0 --box relax -n 300,0 --tol 1e-8 "$@"
    near "$(awk 'NR == 2 { print $4 / 3 }' <<<"$output")" 1.6420 1e-4
    equal "$(awk 'NR == 2 { print $5, $6 }' <<<"$output")" '1 1'
    [[ $output != *settled* ]]
}

cuts_exactly() {
    melt "$A3" "${BLEND[@]}" -S 5 -n 4,21 "$@" >whole
    melt "$A3" "${BLEND[@]}" -S 5 -n 3,0 "$@" | melt -n 1,13 "$@" |
        melt -n 0,8 "${BLEND[@]}" "$@" | cmp - whole
}

@test "a diblock is the same melt as a --chain, from either end or as two species" {
    read -r beads a_beads _ <"$A3"
    a=A$a_beads b=B$((beads - a_beads))
    melt "$A3" -S 1 -n 5,0 >plain
    contains "$(cat plain)" '# gptools-melt 1'
    melt "$A3" -S 1 -n 5,0 --chain "$a$b" | grep -v '^#' | cmp - <(grep -v '^#' plain)
    near "$(key H "$A3" -S 1 -n 5,0 --tol 1e-11 --chain "$b$a@0.3" --chain "$a$b")" \
        "$(key H "$A3" -S 1 -n 5,0 --tol 1e-11)" 1e-9
}

@test "N is only a unit, for the result and for the solver's work" {
    scaled() {
        awk -v by="$1" 'BEGIN { printf "%d 1 %.17g 1e3 %.17g 0  32 1 1 %.17g 1 1  0 0 1 1 2",
            60 / by, 20 / by, 8 / by, 4.8 * sqrt(by) }' |
            melt --chain A30B30 --noise 0 -n 20,0 --tol 1e-9 --print report
    }
    run scaled 1
    energy=$(value H) evaluations=$(value evaluations)
    run scaled 4
    near "$(awk "BEGIN { printf \"%.12g\", 4 * $(value H) }")" "$energy" 1e-8
    (($(value evaluations) <= evaluations + 10))
}

@test "two homopolymers part into the phases of Flory and Huggins" {
    # At XN = 3, phi- = tanh(1.5 phi-) is 0.85856.
    echo '20 10 3 1000 1 0  192 1 1 36 1 1  0 0 1 1 2' >input
    melt input --chain A20 --chain B20 --noise 0 -n 100,0 --print phi >points
    near "$(awk 'NR == 1 { print -$4 }' points)" 0.85856 1e-4
}

@test "the RPA has the known spinodals: 2 for homopolymers, and 18 for a long symmetric triblock" {
    spinodal() {
        echo "2000 1 1 1e9 0.1 1  $1  0 1 1 1 0" | melt -S 1 --print struct "${@:2}" |
            awk 'NR > 1 && $3 > most { most = $3 } END { print 1 + 0.5 / most }'
    }
    near "$(spinodal '2 1 1 1000 1 1' --chain A2000 --chain B2000)" 2 1e-4
    near "$(spinodal '64 1 1 20 1 1' --chain A500B1000A500)" 18 0.02
}

@test "a noisy blend scatters as its RPA says" {
    echo '12 6 8 1e5 3 0  4 4 4 1.6 1.6 1.6  100 3000 1 1 0' | melt "${BLEND[@]}" -S 1 --print struct >shells
    # f = 7/19, and n = 409600.
    near "$(awk 'NR == 1 { print $3 }' shells)" 7091.4127 1e-4
    awk 'NR == 2 || NR == 3 { good += $3 > 0.03 && ($2 - $3)^2 < (0.08 * ($3 + 1 / 16))^2 }
        END { exit good != 2 }' shells || fail "$(cat shells)"
}

@test "the stress is the slope of H in each length" {
    stress_is_slope
    contains "$(melt "$A3" -n 0,0 --print stress -O json)" '"dH_dLz":'
}

@test "a relaxed box has the lamellar period, and no stress" {
    finds_period
}

@test "a box that has not settled gets a note, and its restart keeps the bare XN" {
    sed '1s/0$/1/' "$PERIOD" >effective
    refuses 0 'the box has not settled' melt effective --noise 0 --box relax -n 3,0
    equal "$(awk 'NR == 1 { print $3, $6 }' <<<"$output")" "$(key XbN effective) 0"
    # The stress is so large that the move is clipped at 2%.
    near "$(melt "$PERIOD" --noise 0 --box relax -n 1,0 -q | awk 'NR == 2 { print $4 }')" 3.978 1e-12
}

@test "S(k) starts afresh when the box moves" {
    contains "$(melt "$PERIOD" --noise 0 --box relax -n 0,5 -q)" '# struct 1 '
    refuses 1 'starts afresh whenever the box moves' melt --noise 0 --box relax -n 0,3 --print struct \
        < <(sed '3s/.*/0 0 2 1 2/' "$PERIOD")
}

@test "a blend's run cut in three is the bytes of one, in a fixed box or a relaxing one" {
    cuts_exactly
    equal "$(grep -E '^# (gptools|chain)' whole | xargs)" \
        '# gptools-melt 2 # chain A6B9A4@0.7 # chain B5@0.30000000000000004'
    cuts_exactly --noise 0 --box relax -q
}

@test "threads do not change a blend's relaxation" {
    echo '12 5 14 500 2 0  24 32 24 4 5 4  2 0 1 1 0' >input
    melt input "${BLEND[@]}" -S 1 --noise 0 --box relax -q -j 1 >one
    melt input "${BLEND[@]}" -S 1 --noise 0 --box relax -q -j 7 | cmp - one
}

@test "other chains replace a restart's, with a note, and S(k) starts afresh" {
    refuses 0 "takes the place of the restart's chains, so S(k) starts afresh" melt "$VERSION2" --chain A3B3 -n 0,1
    contains "$output" $'# chain A3B3@1\n# struct 1 '
}

@test "a restart of version 2 is read whole" {
    equal "$(melt "$VERSION2" -n 0,0 --tol 1e-6)" "$(cat "$VERSION2")"
}

@test "damaged chains in a restart are refused by line" {
    refuses 1 'stdin:25: chain: "A2C3@0.75": each block' melt < <(sed 's/chain A2B3A1/chain A2C3/' "$VERSION2")
    refuses 1 'the fractions add up to 0.75, not 1' melt < <(sed '/chain B2/d' "$VERSION2")
    refuses 1 '"# chain" should be here' melt < <(sed '/chain/d' "$VERSION2")
}

@test "bad chains and options that conflict are status 2, with the reason" {
    for chain in '' A A0B5 A5C5 a5b5 5A5B A5,B5 A-5B5 @1; do
        refuses 2 'each block must be A or B and a count' melt --chain "$chain"
    done
    for fraction in '' 0 -1 1.2 nan 80% 1@1; do
        refuses 2 'the fraction must be' melt --chain "A5B5@$fraction"
    done
    refuses 2 'at most 10000 beads' melt --chain A5000B5001
    refuses 2 'at most 10000 beads' melt --chain A99999999999999999999B1
    refuses 2 'at most 100 species' melt --chain=A{1..101}B1
    refuses 2 'add up to 0.9, not 1' melt --chain A5B5@0.5 --chain A5@0.4
    refuses 2 'leaves nothing' melt --chain A5B5@1 --chain A5
    refuses 2 'both A and B' melt --chain A5 --chain A7
    refuses 2 '--box relax needs --noise 0' melt --box relax
    refuses 2 '--chain needs --melt' gplangevin -F 1 --dt 1 -n 1 -k 1 --chain A1B1
    refuses 2 '--box needs --melt' gplangevin -F 1 --dt 1 -n 1 -k 1 --box fixed
}

@test "gpu: a blend's stress is the slope of H" {
    need_gpu
    stress_is_slope -D gpu
}

@test "gpu: a relaxed box has the lamellar period" {
    need_gpu
    finds_period -D gpu
}

@test "gpu: a blend's run cut in three is the bytes of one" {
    need_gpu
    cuts_exactly -D gpu
    cuts_exactly --noise 0 --box relax -q -D gpu
}
