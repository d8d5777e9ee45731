#!/usr/bin/env bats
# The families of emissions, and models made of several blocks. Long expected values are from
# 60-digit arithmetic.
# shellcheck disable=SC2154 # bats sets output and stderr
load helpers

BLOCKS=$ROOT/tests/data/hmm/blocks.hmm
MIXED='gamma 1 shape: 2 scale: 1 emit: categorical 2 alphabet: a b B: .25 .75 emit: bernoulli 1 prob: .5'
WORDS='categorical 2 alphabet: a b B: .25 .75 emit: categorical 2 alphabet: x y B: .5 .5'

# score EMISSIONS ROWS [OPTION]...: gphmmfwd with one state. The emissions start on line 2.
score() {
    printf 'N= 1 A: 1 pi: 1\nemit: %b\n' "$1" >one.hmm
    printf '%b\n' "$2" | gphmmfwd -m one.hmm "${@:3}"
}

loglik() {
    score "$@" | cut -f 3
}

# numbers KEYWORD: those of a model on stdin, on one line.
numbers() {
    awk -v keyword="$1" '/^[#a-zA-Z]/ { is_wanted = $1 == keyword; next } is_wanted' | paste -s -d ' '
}

# holes STEPS: draws from every family, with a tenth of the values missing.
holes() {
    gprand hmm "$BLOCKS" -n "$1" -S 1 |
        awk -F '\t' -v OFS='\t' '{ for (i = 1; i <= NF; i++) if ((NR * NR + i * NR + i) % 31 < 3) $i = "NA" } 1'
}

@test "each family's densities, statistics, fits and draws agree with the textbook" {
    unit hmm_emissions
    GPTOOLS_SIMD=avx2 unit hmm_emissions
    GPTOOLS_SIMD=baseline unit hmm_emissions
}

@test "gpu: every family agrees with the textbook and with the CPU" {
    need_gpu
    unit hmm_emissions gpu
    holes 20000 >rows
    same_on_gpu gphmmdec -m "$BLOCKS" --segments rows
    for command in gphmmfwd 'gphmmfwd --filter' 'gphmmdec --posterior' 'gphmmfit -n 3 --tol 0'; do
        for device in cpu gpu; do $command -m "$BLOCKS" -D $device rows >$device.out; done
        agree 1e-8 cpu.out gpu.out
    done
}

@test "densities keep their digits where the plain formulas overflow, underflow or cancel" {
    near "$(loglik 'negbinomial 1 mean: 300 size: 1e12' 280)" -4.4186269373039719 1e-12
    near "$(loglik 'negbinomial 1 mean: 1e6 size: .5' 3000000)" -16.783755152169731 1e-12
    near "$(loglik 'gamma 1 shape: 1e12 scale: 1' 1000001000000)" -15.234449757835447 1e-12
    near "$(loglik 'gamma 1 shape: .001 scale: 2' 1e-300)" 683.17688033775108 1e-11
    near "$(loglik 'gamma 1 shape: 1001 scale: 1e100' 1e-300)" -927176.4238854059 1e-8
    near "$(loglik 'vonmises 1 mean: 0 kappa: 1e12' 1e-6)" 12.396572024759518 1e-12
    near "$(loglik 'vonmises 1 mean: 1 kappa: 5000' -2)" -9946.6228499422244 1e-10
    near "$(loglik 'mixture 1 3 weight: .5 0 .5 mean: 0 50 1 var: 1 1 1' 50)" -1202.1120857137646 1e-10
    near "$(loglik 'mvnormal 2 mean: 0 0 cov: 1 .9 .9 1' 'NA 50')" -1250.9189385332047 1e-10
    prints '1 1 -inf' score 'mvnormal 2 mean: 0 0 cov: 1e-300 9e-301 9e-301 1e-300' '1e150 1e150'
    prints '1 1 -inf' score 'bernoulli 1 prob: 1' 0
    prints '1 1 0' score 'negbinomial 1 mean: 0 size: 1' 0
}

@test "a model is written as it was read, and in the short form if it has one" {
    holes 3 | gphmmfit -m "$BLOCKS" -n 0 | grep -v '^#' | tr '\t' ' ' | cmp - "$BLOCKS"
    echo 'N=2 A: 1 0 0 1 pi: 1 0 emit: poisson 1 rate: 1 4 emit: poisson 2 rate: 2 3 5 6' >two.hmm
    gphmmfit -m two.hmm -n 0 <<<'1 2 3' >short.hmm
    equal "$(head -n 1 short.hmm) $(numbers rate: <short.hmm | tr '\t' ' ')" 'D= 3 1 2 3 4 5 6'
}

@test "draws from every family are permanent, and training finds their model again" {
    same_on_every_cpu gprand hmm "$BLOCKS" -n 20000 -S 1
    equal "$(cksum <reference.out)" '2226705954 4242321'
    holes 20000 | gphmmfit -m "$BLOCKS" -n 4 --tol 0 --fix pi | grep -v '^#' | paste -d '\n' - "$BLOCKS" | awk '
        NR % 2 { split($0, got); next }
        /^[-0-9]/ { for (i = 1; i <= NF; i++) good += (got[i] - $i)^2 < .0025 + .01 * $i^2 && got[i] !~ /n/ }
        END { print good }' >good
    equal "$(<good)" "$(grep '^[-0-9]' "$BLOCKS" | wc -w)"
}

@test "a bad model is refused by its line" {
    refuses 1 'one.hmm:4: cov: of state 1 is not positive definite' score 'mvnormal 2 mean: 0 0\ncov:\n1 2\n2 1' 1
    refuses 1 'one.hmm:2: cov: of state 1 is not symmetric' score 'mvnormal 2 mean: 0 0 cov: 1 .5 .4 1' 1
    refuses 1 'one.hmm:2: the gamma block ends without scale:' score 'gamma 1\nshape: 1\nemit: poisson 1' 1
    refuses 1 'one.hmm:3: rate: is not a keyword of the gamma block on line 2' score 'gamma 1\nrate: 1' 1
    refuses 1 'one.hmm:2: shape: "0" is not a positive number' score 'gamma 1 shape: 0' 1
    refuses 1 'one.hmm:2: prob: "1.5" is not a probability' score 'bernoulli 1 prob: 1.5' 1
    refuses 1 '"zipf" is not a kind of emission' score 'zipf 1' 1
    refuses 1 'emit: needs a kind and its size' score 'mixture 1 weight: 1' 1
    refuses 1 '"129" is not a whole number from 1 to 128' score 'mvnormal 129' 1
    refuses 1 'either D= or emit:' score 'poisson 1 rate: 1 D= 1' 1
    refuses 1 'alphabet: must follow the emit: of a categorical' score 'poisson 1 rate: 1 alphabet: a' 1
    refuses 0 'row 1 of weight: sums to 1.1' score 'mixture 1 2 weight: .5 .6 mean: 0 1 var: 1 1' 1
    refuses 2 'give mixture:K' gphmmfit --states 1 --emission mixture <<<1
    refuses 2 'gamma takes no number' gphmmfit --states 1 --emission poisson,gamma:2 <<<1
}

@test "a bad value is refused by its line and column, after the steps before it are answered" {
    refuses 1 'stdin:2: column 1: 0 is not a gamma value' score "$MIXED" '1 a 0\n0 b 1' --filter
    equal "${#lines[@]}" 1
    refuses 1 'stdin:2: column 2: "c" is not a symbol' score "$MIXED" '1 a 0\n1 c 1'
    refuses 1 'stdin:2: column 3: 2 is not 0 or 1' score "$MIXED" '1 a 0\n1 b 2'
    refuses 1 'stdin:1: 3 columns are needed, but the row has 4' score "$MIXED" '1 a 0 b'
    refuses 1 'stdin:1: column 2: 2.5 is not a count' score 'negbinomial 2 mean: 1 1 size: 1 1' '1 2.5\n-1 1'
    refuses 1 'column 2: "3" is not a symbol from 1 to 2' score 'poisson 1 rate: 1 emit: categorical 2 B: 1 0' '1 3'
}

@test "symbols among numbers are read from every form of table" {
    wanted=$(loglik "$MIXED" '1 a 0\nNA b NA\n2.5 NA 1')
    near "$wanted" -5.643980062817407 1e-12
    equal "$(loglik "$MIXED" 'x,y,z\n1,"A",0\n,b,\n2.5,,1')" "$wanted"
    equal "$(loglik "$MIXED" 'z;id;y;x\n0;k;a;1\n;k;b;\n1;k;?;2,5' -g id -c x,y,z --unknown missing)" "$wanted"
    equal "$(loglik "$MIXED" '1 a 0 NA b NA 2.5 NA 1' --split line)" "$wanted"
    printf '1 1 0\nNA 2 NA\n2.5 NA 1\n' | columns -O npy >rows.npy
    equal "$(gphmmfwd -m one.hmm rows.npy | cut -f 3)" "$wanted"
    prints '1 2 -3.06' score "$WORDS" 'a x\nb y' --digits 3
    prints '1 2 -3.06' score "$WORDS" 'first,second\na,x\nb,y' --digits 3
}

@test "each categorical column learns its own alphabet" {
    printf 'a 1 3\nb 2 1\nb 6 3\n' | gphmmfit --states 1 --emission categorical,poisson,categorical -S 1 >fit.hmm
    equal "$(grep -E '^(emit|alphabet)' fit.hmm | paste -s -d '|')" \
        'emit: categorical 2|alphabet: a b|emit: poisson 1|emit: categorical 3'
    refuses 0 'only the first line has it' gphmmfit --states 1 --emission categorical,categorical <<<$'p,q\na,x\nb,x'
    refuses 1 'column 2 of the steps has no symbol' gphmmfit --states 1 --emission poisson,categorical <<<'1 NA'
}

@test "one categorical serves all the columns that -c lists" {
    printf 'p,q,r\na,x,1\nb,x,2\nb,y,2\na,z,1\n' >marks.csv
    local job=(gphmmfit --states 2 -S 1 --has-header marks.csv)
    "${job[@]}" --emission categorical,categorical,categorical >each.hmm
    equal "$(grep '^emit' each.hmm | xargs)" 'emit: categorical 2 emit: categorical 3 emit: categorical 2'
    "${job[@]}" --emission categorical -c p,q,r | cmp - each.hmm
    "${job[@]}" --emission categorical -c 1-2,r | cmp - each.hmm
    refuses 1 'the symbols could be in 3 columns' "${job[@]}" --emission categorical -c 1-
}

@test "under --split line the columns of one categorical are successive steps" {
    printf '9 1 2 2\n9 2 2 1\n' | columns -O npy >rows.npy
    gphmmfit --states 1 --emission categorical -S 1 -c 2-4 --split line rows.npy >fit.hmm
    equal "$(head -n 1 fit.hmm)" 'M= 2'
    near "$(awk '$2 == "loglik" { print $3 }' fit.hmm)" -3.819085009768877 1e-12 # 2 ln 1/3 + 4 ln 2/3
}

@test "covariances far from 0 and far from the start keep their digits" {
    printf '%s\n' '1000000001 -1000000002' '999999999 -1000000000' '1000000003 -999999999' '999999997 -999999999' >rows
    echo 'N=1 A: 1 pi: 1 emit: mvnormal 2 mean: 0 0 cov: 1 0 0 1' >start.hmm
    equal "$(gphmmfit -m start.hmm -n 1 --tol 0 rows | numbers cov: | tr '\t' ' ')" '5 -0.5 -0.5 1.5'
    echo 'N=1 A: 1 pi: 1 emit: mixture 2 1 weight: 1 mean: 0 0 var: 1 1' >start.hmm
    equal "$(gphmmfit -m start.hmm -n 1 --tol 0 rows | numbers var: | tr '\t' ' ')" '5 1.5'
}

@test "--min-var raises the least eigenvalue, and columns in step still give a model that reads back" {
    printf '%s\n' '1 1' '-1 -1' >rows
    gphmmfit --states 1 --emission mvnormal --min-var 0.5 -S 1 rows | numbers cov: >got
    agree 1e-14 got <(echo 1.25 0.75 0.75 1.25)
    for kind in mvnormal mixture:2 gamma vonmises negbinomial bernoulli; do
        printf '%s\n' '1 1' '1 1' '1 NA' | gphmmfit -q --states 2 --emission $kind -S 1 >same.hmm
        [[ $(gphmmfwd -m same.hmm <<<'1 1' | cut -f 3) =~ ^-?[0-9] ]]
    done
    gphmmfit -q --states 1 --emission mvnormal -S 1 rows >flat.hmm
    [[ $(gphmmfwd -m flat.hmm rows | cut -f 3) =~ ^[0-9] ]]
}
