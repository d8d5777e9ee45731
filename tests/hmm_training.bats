#!/usr/bin/env bats
# gphmmfit: its starts, the options that constrain it, labels, and what it prints.
# shellcheck disable=SC2154 # bats sets output and stderr
load helpers

SAMPLES=$ROOT/samples/hmm

setup() {
    set -o pipefail
    cd "$BATS_TEST_TMPDIR" || return
    # Each state has its own symbol, so expected counts are plain counts.
    echo 'M=3 N=3 A: .5 .5 0 .25 .25 .5 .5 0 .5 B: 1 0 0 0 1 0 0 0 1 pi: .5 .5 0' >seen.hmm
}

# comment KEY FILE
comment() {
    awk -v key="$1" '$1 == "#" && $2 == key { print $3 }' "$2"
}

# section KEYWORD [DIGITS]: its numbers in the model on stdin, on one line.
section() {
    awk -v keyword="$1" -v format="%.${2:-6}g\n" '
        /[:=#]/ { on = $1 == keyword; next }
        on { for (i = 1; i <= NF; i++) printf format, $i }' | xargs
}

# reaches_optimum STATES KIND STEPS MODEL: single starts do as well as training from the truth.
reaches_optimum() {
    echo "N= $1 $4" >true.hmm
    gprand hmm true.hmm -n "$3" -S 1 >in
    gphmmfit -q -m true.hmm in >best.hmm
    for seed in 1 2; do
        gphmmfit -q --states "$1" --emission "$2" -S $seed in >fitted.hmm
        near "$(comment loglik fitted.hmm)" "$(comment loglik best.hmm)" 4
    done
}

@test "one start finds rare levels, a cycle, and states that differ only in the long run" {
    reaches_optimum 4 gaussian 2000 'A: .985 .005 .005 .005 .2 .8 0 0 .2 0 .8 0 .2 0 0 .8 pi: 1 0 0 0
        emit: gaussian 1 mean: 0 -12 9 25 var: 1 1 1 1'
    reaches_optimum 3 poisson 600 'A: 0 1 0 0 0 1 1 0 0 pi: 1 0 0 emit: poisson 1 rate: 2 9 5'
    reaches_optimum 2 categorical 12000 'A: .999 .001 .001 .999 pi: 1 0
        emit: categorical 3 B: .4 .3 .3 .28 .36 .36'
}

@test "guesses made on a part of the data allow for what only the rest holds" {
    awk 'BEGIN { for (t = 0; t < 140000; t++) print t == 700 ? "z" : t % 9000 < 4000 ? "x" : "y" }' >symbols
    gphmmfit --states 2 --emission categorical -S 1 -n 3 -q symbols >fitted.hmm
    equal "$(gphmmdec -m fitted.hmm --segments symbols | wc -l)" 32
    awk '{ print $1 == "x", $1 == "z" }' symbols >marks
    gphmmfit --states 2 --emission bernoulli -S 1 -n 3 -q marks >fitted.hmm
    near "$(section prob: <fitted.hmm | awk '{ print $2 + $4 }')" 1.4e-5 2e-6
}

@test "states ascend by their mean, and their transitions go with them" {
    for _ in {1..20}; do printf '%s\n' 9 9.1 9 1 1.1 5 5.1 5 5.1 5; done >in
    for seed in 1 2 3; do
        gphmmfit --states 3 --emission gaussian --min-var 0.01 -S $seed in >fitted.hmm
        equal "$(section mean: 2 <fitted.hmm)" '1.1 5 9'
        equal "$(section A: 2 <fitted.hmm)" '0.5 0.5 0 0 0.81 0.19 0.33 0 0.67'
        equal "$(section pi: <fitted.hmm)" '0 0 1'
    done
}

@test "a constant state is a good fit, and one on a few equal readings is not" {
    echo 'D=1 N=2 A: .9 .1 .1 .9 mean: 40 60 var: 16 16 pi: .5 .5' >two.hmm
    gprand hmm two.hmm -n 300 -S 1 --digits 2 >rounded
    awk 'NR % 100 < 30 { $1 = 0 } 1' rounded >idle
    gphmmfit --states 3 --emission gaussian --restarts 6 -S 1 idle >fitted.hmm 2>notes
    equal "$(section mean: 1 <fitted.hmm)" '0 4e+01 6e+01'
    contains "$(<notes)" 'settled on one value'
    head -n 40 rounded | gphmmfit --states 3 --emission gaussian --restarts 20 -S 1 -q >fitted.hmm
    section var: <fitted.hmm | awk '{ exit !($1 > 0.01 && $2 > 0.01 && $3 > 0.01) }'
}

@test "starts cope with more states than steps or values, and with gaps" {
    for kind in gaussian mvnormal mixture:2 poisson negbinomial gamma vonmises bernoulli categorical; do
        for rows in '1' '1 NA 1 1 NA'; do
            tr ' ' '\n' <<<"$rows" >in
            gphmmfit --states 3 --emission $kind --restarts 2 -S 1 -q in >fitted.hmm
            near "$(gphmmfwd -m fitted.hmm in | cut -f 3)" "$(comment loglik fitted.hmm)" 1e-6
        done
    done
    refuses 1 'no observations' gphmmfit --states 2 --emission gaussian <<<$'NA\nNA'
}

@test "pseudocounts reach what is not 0, and fixed parts stay" {
    echo 1 1 2 3 3 1 2 2 >in
    gphmmfit -m seen.hmm --pseudocount 2 in >fitted.hmm
    equal "$(section A: 3 <fitted.hmm)" '0.429 0.571 0 0.25 0.375 0.375 0.5 0 0.5'
    equal "$(section pi: <fitted.hmm)" '0.6 0.4 0'
    equal "$(comment parameters fitted.hmm)" 5
    gphmmfit -m seen.hmm --fix A in >fitted.hmm
    equal "$(section A: <fitted.hmm) $(section pi: <fitted.hmm)" '0.5 0.5 0 0.25 0.25 0.5 0.5 0 0.5 1 0 0'
    equal "$(comment parameters fitted.hmm)" 1
    gphmmfit -m "$SAMPLES/weather.hmm" --fix emissions,pi -q "$SAMPLES/days.seq" >fitted.hmm
    equal "$(section B: <fitted.hmm) $(section pi: <fitted.hmm)" '0.6 0.3 0.1 0.1 0.3 0.6 0.5 0.5'
    equal "$(gphmmfit --states 2 --emission categorical --fix pi -S 1 -q in | section pi:)" '0.5 0.5'
}

@test "from the likelihood's maximum, pseudocounts move a model to the posterior's" {
    gphmmfit -m seen.hmm <<<'1 1 2 3 3 1 2 1 2 2' >top.hmm
    equal "$(gphmmfit -m top.hmm --pseudocount 1 <<<'1 1 2 3 3 1 2 1 2 2' | section A: 2 | cut -d ' ' -f 1,2)" '0.33 0.67'
}

@test "AIC and BIC count free parameters and observed steps" {
    printf '%s\n' '1 NA' 'NA NA' '3 2' 'NA 4' | gphmmfit --states 1 --emission gaussian -S 1 >fitted.hmm
    equal "$(awk '/#/ { print $2 }' fitted.hmm | xargs)" 'loglik iterations seed parameters aic bic'
    # Four values, each one deviation from its mean: -2 L is 4 ln(2 pi) + 4.
    near "$(comment aic fitted.hmm)" 19.351508265637381 1e-12
    near "$(comment bic fitted.hmm)" 15.745957420309820 1e-12
}

@test "labels are counted within sequences, and missing ones are left out" {
    printf '%s\n' 'id,doing,x' 'a,far off,10' 'a,far off,12' 'a,near,1' 'b,near,3' 'b,NA,500' 'b,near,NA' \
        'b,end,7' 'c,end,9' >in.csv
    gphmmfit --labels doing --emission gaussian -g id in.csv >fitted.hmm 2>notes
    contains "$(<notes)" 'in.csv:6: column 2'
    grep -qx 'states: "far off" near end' fitted.hmm
    equal "$(section A: 2 <fitted.hmm)" '0.5 0.5 0 0 0 1 0.33 0.33 0.33'
    equal "$(section mean: <fitted.hmm) $(section var: <fitted.hmm)" '11 2 8 1 1 1'
    equal "$(comment parameters fitted.hmm)" 14
    printf '%s\n' 'n x' 'v y' 'n x' >tagged
    gphmmfit --labels 1 --emission categorical --pseudocount 1 tagged >fitted.hmm
    equal "$(section B: 2 <fitted.hmm) $(section pi: 2 <fitted.hmm)" '0.75 0.25 0.33 0.67 0.67 0.33'
    gprand hmm "$SAMPLES/track.hmm" -n 99 -S 1 --with-states >watched
    cmp <(gphmmfit --labels 1 --emission gamma,vonmises watched) <(gphmmfit --labels 1 --emission gamma,vonmises watched)
    refuses 1 'no step has a label' gphmmfit --labels 1 --emission poisson <<<'NA 1'
    refuses 1 'stdin:8193: column 1: there are over 8192' gphmmfit --labels 1 --emission poisson < <(seq -f '%g 1' 9000)
}

@test "N is a letter of protein, and a gap in DNA" {
    alphabet() { gphmmfit --states 1 --emission categorical -S 1 "$@" | sed -n 's/^alphabet: //p'; }
    equal "$(alphabet <<<$'>dna\nNNacgtACGTRYn\n>more\nACGTACGTDACGT')" 'A C D G R T Y'
    equal "$(alphabet <<<$'>first\nNAGN\n>second\nMKLn')" 'A G K L M N'
    equal "$(alphabet --unknown error <<<$'>dna\nANT')" 'A N T'
    equal "$(gphmmfit --states 1 --emission categorical <<<$'>dna\nTNNAAAN' | section B:)" '0.75 0.25'
}

@test "SIGTERM and SIGINT leave the best model so far" {
    gprand hmm "$SAMPLES/regimes.hmm" -n 2000 -S 1 >in
    for pair in TERM:143 INT:130; do
        : >log
        gphmmfit --states 3 --emission gaussian --restarts 1e9 -S 1 -v in >fitted.hmm 2>log 3>&- &
        for _ in {1..2000}; do
            grep -q 'start 2' log && break
            sleep 0.01
        done
        kill "-${pair%:*}" $!
        ended=0
        wait $! || ended=$?
        equal "$ended" "${pair#*:}"
        contains "$(tail -n 1 log)" "note: stopped by SIG${pair%:*}"
        near "$(section mean: <fitted.hmm | cut -d ' ' -f 3)" 2.5 0.2
        near "$(gphmmfwd -m fitted.hmm in | cut -f 3)" "$(comment loglik fitted.hmm)" 1e-8
    done
}

@test "options of training that do not fit together are refused, or get a note" {
    refuses 2 '"B" is not' gphmmfit -m seen.hmm --fix pi,B <<<1
    refuses 2 'needs their values' gphmmfit --states 2 --emission poisson --fix A <<<1
    refuses 2 '--emission' gphmmfit --labels 1 <<<'a 1'
    refuses 2 '--labels' gphmmfit -m seen.hmm --labels 1 <<<'a 1'
    refuses 2 'one column' gphmmfit --labels 1,2 --emission poisson <<<'a b 1'
    refuses 0 '--tol has no effect' gphmmfit --labels 1 --emission poisson --tol 0 <<<'a 1'
    refuses 0 '--pseudocount has no effect' gphmmfit -m seen.hmm --fix pi,A,emissions --pseudocount 1 <<<1
}

@test "the samples call copy numbers, learn an animal's behaviours, and draw their pictures" {
    need_command gnuplot
    "$SAMPLES/copy_number.sh" >calls.bed
    gprand hmm "$SAMPLES/copy_number.hmm" -n 2400 -S 4 --with-states >truth
    near "$(awk 'NR == FNR { for (at = $2; at < $3; at += 1000) called[at / 1000] = $4; next }
        { right += called[FNR + (FNR > 1300 ? 149 : -1)] == ($1 < 2 ? "loss" : $1 > 2 ? "gain" : "") }
        END { print right / FNR }' calls.bed truth)" 1 0.02
    "$SAMPLES/track.sh" >fitted.hmm
    near "$(section kappa: <fitted.hmm | cut -d ' ' -f 2)" 5 1
    [[ -s copy_number.png && -s track.png ]]
}

@test "parameters that the data cannot teach get a note" {
    refuses 0 'value 2 is missing at every step of state 1' gphmmfit --labels 1 --emission gaussian,gamma \
        <<<$'a 1 NA\na 2 NA\nb 5 10\nb 7 20'
    refuses 0 'value 2 of every step is missing' gphmmfit --states 1 --emission gaussian <<<$'1 NA\n2 NA'
    refuses 0 'look like degrees' gphmmfit --states 1 --emission vonmises <<<$'-170\n20\n95'
    gphmmfit --states 1 --emission vonmises <<<$'-3\n0.5\n9' 2>said
    [[ ! -s said ]]
}

@test "a row of empty fields among the steps gets a note, and padding at the end none" {
    fit=(gphmmfit --states 1 --emission gaussian -c 'a,b')
    refuses 0 'stdin:3: a row of empty fields' "${fit[@]}" <<<$'a,b\n1,2\n,\n3,5'
    refuses 0 'stdin:2: a row of empty fields' "${fit[@]}" <<<$'a,b\n,\n1,2\n3,5'
    "${fit[@]}" <<<$'a,b\n1,2\n3,5\n,\n,' 2>said
    [[ ! -s said ]]
}
