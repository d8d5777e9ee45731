#!/usr/bin/env bats
# gprand.
# shellcheck disable=SC2154 # bats sets stderr
load helpers

SAMPLES=$ROOT/samples/rand

# Calls COMMAND... with each line of streams.txt: a checksum, then a distribution.
for_each_stream() {
    local sum words
    cp "$SAMPLES"/*.txt .
    while read -r sum words; do
        # shellcheck disable=SC2086 # the words are to be split
        "$@" "$sum" $words </dev/null || fail "in $words" || return
    done < <(grep -v '^#' "$ROOT/tests/data/rand/streams.txt")
}

# has_checksum DEVICE SUM WORD...
has_checksum() {
    equal "$(gprand -D "$1" "${@:3}" -S 2026 --stream 3 --offset 4294967001 -n 7001 -k 3 | cksum | cut -d ' ' -f 1)" "$2"
}

# moments FIELD: the mean, standard deviation or skewness of stdin.
moments() {
    awk -v field="$1" 'NR == 1 { first = $1 }
        { x = $1 - first; a += x; b += x * x; c += x * x * x }
        END {
            a /= NR; b /= NR; c /= NR; sd = sqrt(b - a * a)
            result["mean"] = first + a
            result["sd"] = sd
            result["skewness"] = (c - 3 * a * b + 2 * a * a * a) / sd ^ 3
            printf "%.15g\n", result[field]
        }'
}

@test "each sampler follows its distribution, and the vector code the scalar" {
    unit distributions
}

@test "the hats of the samplers of counts cover their masses" {
    unit count_hats
}

@test "slow: each sampler follows its distribution in 2e7 draws" {
    GPTOOLS_TEST_DRAWS=2e7 unit distributions
}

@test "the streams are those that were released, on every instruction set" {
    for level in avx512 avx2 baseline; do
        GPTOOLS_SIMD=$level for_each_stream has_checksum cpu
    done
}

@test "gpu: the streams are those that were released" {
    need_gpu
    for_each_stream has_checksum gpu
}

@test "bits are cuRAND's words" {
    prints "$((0x6627e8d5))|$((0xe169c58d))" gprand bits -S 0 -n 2
    prints "$((0xd115a128)) $((0x52fc7c75))" gprand bits -S 1234 --stream 1 -n 1 -k 2
    prints "$((0x1cbe137c))|$((0xfa277093))|$((0x147edd50))|$((0x3fc9c8d8))" \
        gprand bits -S 1234 --offset 5 -n 4
    prints "$((0xefb523c9))" gprand bits -S 18446744073709551615 --stream 18446744073709551615 \
        --offset 1099511627776 -n 1
    equal "$(gprand bits -S 0 -n 2 -O u32 | od -An -tx4)" " 6627e8d5 e169c58d"
}

@test "threads and instruction sets change no byte" {
    same_on_every_cpu gprand normal -n 100001 -k 3 -S 1
    same_on_every_cpu gprand gamma 0.7 -n 200001 -S 1 --hist 0:3:50 --tails
    seq 30000 >means.txt
    same_on_every_cpu gprand poisson @1 -k 9 -S 1 means.txt
}

@test "a row is the same whatever -n, --offset and -k" {
    equal "$(gprand normal -n 3 -S 1)" "$(gprand normal -n 4 -S 1 | sed 3q)"
    for distribution in bits normal 't 3' 'poisson 50' 'f 1 9' 'vonmises 0 2' 'sphere 3' \
        'dirichlet 0.2,1,5' 'multinomial 99 1,2,30' "mvnormal $SAMPLES/body.txt"; do
        read -ra words <<<"$distribution"
        gprand "${words[@]}" -S 1 -k 3 -n 700 >whole
        gprand "${words[@]}" -S 1 -k 3 -n 693 --offset 7 | cmp - <(tail -n 693 whole)
        gprand "${words[@]}" -S 1 -k 3 -n 1 --offset 699 | cmp - <(tail -n 1 whole)
        gprand "${words[@]}" -S 1 -n 2100 | paste - - - | cmp - whole
    done
}

@test "seeds, streams and distributions are independent" {
    [[ $(gprand -n 2) != "$(gprand -n 2)" ]]
    for other in 'uniform -S 2' 'uniform -S 1 --stream 1' 'exponential -S 1'; do
        read -ra words <<<"$other"
        near "$(paste <(gprand -S 1 -n 1e4) <(gprand "${words[@]}" -n 1e4) |
            awk '{ sum += ($1 - 0.5) * $2 } END { print sum / NR }')" 0 0.02
    done
    run --separate-stderr gprand -n 2 -v
    equal "$(gprand -n 2 -S "$(sed -n 's/.*seed: //p' <<<"$stderr")")" "$output"
}

@test "the far end of a stream is reached at once, and not passed" {
    equal "$(gprand bits -S 1 -n 2 --offset 18446744073709551615 | tail -n 1)" \
        "$(gprand bits -S 1 -n 1 -k 4 --offset 4611686018427387904 | cut -f 1)"
    refuses 2 'a stream of poisson ends after 2^64 values' gprand poisson 1 -n 2 --offset 18446744073709551615
}

@test "counts keep their shape at extreme parameters" {
    gprand poisson 1e10 -n 1e5 -S 1 >draws
    near "$(moments mean <draws)" 1e10 1500
    near "$(moments sd <draws)" 1e5 1000
    gprand poisson 4000 -n 2e6 -S 1 >draws
    near "$(moments mean <draws)" 4000 0.2
    near "$(moments skewness <draws)" 0.0158 0.007
    near "$(gprand binomial 1e17 1e-17 -n 1e5 -S 1 | moments mean)" 1 0.015
}

@test "a parameter at the end of its range gives the one possible value" {
    prints '0 0' gprand poisson 0 -n 1 -k 2
    prints '0 0' gprand bernoulli 0 -n 1 -k 2
    prints '1 1' gprand bernoulli 1 -n 1 -k 2
    prints '0 0' gprand binomial 0 0.5 -n 1 -k 2
    prints '0 0' gprand binomial 1e18 0 -n 1 -k 2
    prints '9223372036854775807' gprand binomial 9223372036854775807 1 -n 1 --digits 2
    prints '1 1' gprand geometric 1 -n 1 -k 2
    prints '0 0' gprand negbinomial 4 1 -n 1 -k 2
    prints '-7 -7' gprand int -7 -7 -n 1 -k 2
    prints '-0.5 -0.5' gprand normal -.5 0 -n 1 -k 2
    prints '0 0' gprand gamma 1e-300 -n 1 -k 2
    prints '1e+300' gprand gamma 1e300 -n 1
    equal "$(gprand beta 1e-300 1e-300 -n 99 -S 1 | sort -u | paste -s)" $'0\t1'
    equal "$(gprand t 1e-300 -n 99 -S 1 | LC_ALL=C sort -u | paste -s)" $'-inf\tinf'
}

@test "degenerate urns, ranges and vectors give their one possible value" {
    prints '0 0' gprand hypergeometric 0 0 0 -n 1 -k 2
    prints '3 3' gprand hypergeometric 3 4 7 -n 1 -k 2
    prints '2 2' gprand hypergeometric 3 0 2 -n 1 -k 2
    prints '1e+300' gprand truncnormal -1e300 1e-300 1e300 inf -n 1
    prints '1 1' gprand dirichlet 1e-300 -n 1 -k 2
    prints '0 7 0' gprand multinomial 7 0,5,0 -n 1
    prints '0 0' gprand multinomial 0 1,1 -n 1
    equal "$(gprand sphere 1 -n 99 -S 1 | sort -u | LC_ALL=C sort | paste -s)" $'-1\t1'
    equal "$(gprand dirichlet 1e-300,1e-300 -n 99 -S 1 | sort -u | paste -s)" $'0\t1\t1\t0'
    equal "$(gprand f 1e-300 1e-300 -n 99 -S 1 | sort -u | paste -s)" $'0\tinf'
}

@test "the components of a vector add up, and go together as they should" {
    summary() {
        awk -v power="$1" -v total="$2" '{ sum = 0; for (i = 1; i <= NF; i++) sum += $i ^ power }
            !((sum - total) ^ 2 < 1e-26) { print "row " NR; exit } { product += ($1 * $2) ^ power }
            END { print product / NR }'
    }
    near "$(gprand sphere 5 -n 4e4 -S 1 | summary 2 1)" 0.028571 0.001
    near "$(gprand dirichlet 0.5,2,4.5 -n 4e4 -S 1 | summary 1 1)" 0.017857 0.0006
    near "$(gprand multinomial 100 2,5,3 -n 4e4 -S 1 | summary 1 100)" 990 4
    equal "$(gprand sphere 1e5 -n 5 -O f32 | wc -c)" 2000000
}

@test "pdf refuses what is no density" {
    refuses 2 'at x = 3.14' gprand pdf 'sin(x)' 0 4
    refuses 2 'at x = 0 it is inf' gprand pdf '1/sqrt(x)' 0 1
    refuses 2 'at x = 0 it is nan' gprand pdf 'sqrt(x - 1)' 0 4
    refuses 2 'nowhere above 0' gprand pdf 'x > 2' 0 1
    refuses 2 'too steep for doubles' gprand pdf '1 / ((x - 0.3)^2 + 1e-40)' 0 1
    refuses 2 'varies too fast' gprand pdf 'sin(1e7 * x)^2' 0 1
    refuses 2 'variable is x, not t' gprand pdf t 0 1
    refuses 2 'LO must be below HI' gprand pdf 1 1 1
    refuses 2 'HI cannot come from a column' gprand pdf 1 0 @1
}

@test "a uniform never reaches HI, in f32 either" {
    prints '1 1 1 1 1 1 1 1 1' gprand uniform 1 1.0000000000000002 -n 1 -k 9
    gprand uniform 16777216 16777220 -n 1e4 -S 1 -O f32 >floats
    equal "$(columns -I f32 floats | sort -u | paste -s)" $'16777216\t16777218'
    near "$(columns -I f32 floats | moments mean)" 16777217 0.04
    refuses 2 'does not fit -O f32' gprand uniform 1.00000001 1.00000002 -n 1 -O f32
    refuses 2 'does not fit -O f32' gprand uniform 0 1e39 -n 1 -O f32
}

@test "bad parameters and options are refused" {
    refuses 2 '"gauss" is not a distribution' gprand gauss
    refuses 2 'normal takes [MEAN SD]' gprand normal 1
    refuses 2 'poisson takes MEAN' gprand poisson
    refuses 2 'poisson takes MEAN' gprand poisson 1 2
    refuses 2 'bits takes no parameters' gprand bits 8
    refuses 2 'discrete takes FILE' gprand discrete
    refuses 2 'normal: SD must be a finite number of at least 0, not "-1"' gprand normal 0 -1
    refuses 2 'MEAN must be a finite number, not "nan"' gprand normal nan 1
    refuses 2 'not "-inf"' gprand uniform -inf 0
    refuses 2 'LO must be below HI' gprand uniform 1 1
    refuses 2 'LO must not be above HI' gprand int 2 1
    refuses 2 'HI must be a 64-bit whole number' gprand int 1 2.5
    refuses 2 'SHAPE must be a number from 1e-300' gprand gamma 0
    refuses 2 'SCALE must be a finite number above 0' gprand weibull 1 0
    refuses 2 'P must be a number from 0 to 1' gprand bernoulli 1.5
    refuses 2 'N must be a whole number from 0' gprand binomial -1 0.5
    refuses 2 'MEAN must be a number from 0 to 1e15' gprand poisson 2e15
    refuses 2 'P must be a number from 1e-17' gprand geometric 0
    refuses 2 'could pass 1e15' gprand negbinomial 1 1e-14
    refuses 2 'DRAWS must be at most GOOD + BAD' gprand hypergeometric 3 2 6
    refuses 2 'MODE must be from LO to HI' gprand triangular 0 5 3
    refuses 2 'LO must be below HI' gprand truncnormal 0 1 inf inf
    refuses 2 'LO must be a number, -inf or inf' gprand truncnormal 0 1 nan 1
    refuses 2 'D must be a whole number from 1' gprand sphere 0
    refuses 2 'each shape must be a number from 1e-300 to 1e300, not ""' gprand dirichlet 1,,2
    refuses 2 'each probability must be' gprand multinomial 5 0.5,nan
    refuses 2 'needs a probability above 0' gprand multinomial 5 0,0
    refuses 2 '--hist needs --rows' gprand --hist 0:1:2
    refuses 2 '--hist: "1:0:2": LO must be below HI' gprand -n 1 --hist 1:0:2
    refuses 2 'fewer than 2^63 values' gprand -n 1e18 -k 10 --hist 0:1:2
    refuses 2 "a histogram's rows need" gprand -n 1e18 --hist 0:1:2 -O json
    refuses 2 '--tails needs --hist' gprand -n 1 --tails
    refuses 2 '-O npy needs --rows' gprand -O npy
    refuses 2 '--width: "0"' gprand -k 0
    refuses 2 'at most 4194304 values' gprand mvnormal "$SAMPLES/body.txt" -k 4e6
}

@test "a closed pipe ends it quietly, and a full disk does not" {
    equal "$({ timeout 20 gprand normal 2>errors || echo "$?" >status; } | head -n 1 | wc -l)" 1
    equal "$(cat status errors)" 141
    refuses 1 'No space left' bash -c 'gprand -n 3 >/dev/full'
    refuses 1 'No space left' bash -c 'gprand -O f64 >/dev/full'
    refuses 1 'No space left' bash -c 'gprand -n 3 --hist 0:1:2 >/dev/full'
}

@test "every output format holds the same values" {
    prints '# x' gprand -n 0 -H
    prints 'x1,x2|3,3' gprand int 3 3 -n 1 -k 2 -H -O csv
    gprand int 0 255 -n 999 -k 2 -S 1 >text
    for type in f64 f32 i64 i32 u32 u8; do
        gprand int 0 255 -n 999 -k 2 -S 1 -O $type | columns -I $type:2 | cmp - text
    done
    gprand int 0 255 -n 999 -k 2 -S 1 -O npy >integers.npy
    grep -aq "'<i8'" integers.npy
    columns integers.npy | cmp - text
    gprand normal -n 999 -S 1 -O npy | columns | cmp - <(gprand normal -n 999 -S 1)
    refuses 1 'output row 1: column 1: 256 does not fit -O u8' gprand int 256 256 -n 99 -O u8
    refuses 1 'does not fit -O i32' gprand normal -n 99 -O i32
    refuses 1 'does not fit -O f32' gprand normal 1e39 1 -n 99 -O f32
}

@test "a parameter from a column gives what the constant would" {
    seq 50 | sed 's/.*/3 0.25/' >rows
    for distribution in normal gamma beta binomial negbinomial weibull f vonmises; do
        for width in 1 11; do
            gprand $distribution 3 0.25 -n 50 -k $width -S 1 --offset 3 >wanted
            gprand $distribution @1 @2 -k $width -S 1 --offset 3 <rows | cmp - wanted
            gprand $distribution 3 @2 rows -k $width -S 1 --offset 3 | cmp - wanted
        done
    done
    for words in 'truncnormal @2 1 @1 inf' 'triangular 0 @2 @1' 'hypergeometric 9 @1 @1' 'multinomial @1 1,2,3'; do
        constant=${words//@1/3}
        # shellcheck disable=SC2086 # the words are to be split
        gprand $words -k 9 -S 1 rows | cmp - <(gprand ${constant//@2/0.25} -k 9 -n 50 -S 1)
    done
    gprand gamma @1 rows rows -S 1 | cmp - <(gprand gamma 3 -n 100 -S 1)
    gprand poisson @1 rows -S 1 -k 9 --hist 0:9:9 -q | cmp - <(gprand poisson 3 -n 450 -S 1 --hist 0:9:9 -q)
}

@test "each input row has its own parameters" {
    printf 'name,low,high\na,1,1\nb,-5,-5\n' >table.csv
    prints '1 1|-5 -5' gprand int @low @high -k 2 table.csv
    prints '1|-5' gprand int @low @low table.csv
    prints '1' gprand normal @3 0 -n 1 table.csv
    prints '# x' gprand poisson @1 -H /dev/null
    equal "$(answers_at_once '4\n' gprand normal @1 0)" 4
    refuses 1 '-n asks for 3 rows, and the input has 2' gprand normal @3 0 -n 3 table.csv
}

@test "a bad parameter in a column is refused with its place, after the rows before it" {
    refuses 1 'stdin:2: column 1: poisson: MEAN must be a number from 0 to 1e15, not -1' \
        gprand poisson @1 <<<$'0\n-1\n0'
    equal "$output" 0
    refuses 1 'stdin:2: column 2: normal: SD is missing' gprand normal @1 @2 <<<$'0,1\n0,NA'
    refuses 1 'stdin:1: uniform: LO must be below HI' gprand uniform @1 @2 <<<'2 1'
    refuses 1 'N must be a whole number' gprand binomial @1 0.5 <<<'2.5'
    refuses 1 'within 2^53' gprand int 0 @1 <<<'9007199254740993'
}

@test "discrete draws values in proportion to their weights" {
    near "$(gprand discrete "$SAMPLES/dice.txt" -n 1e5 -S 1 | moments mean)" 4.125 0.025
    seq 5000 | awk '{ print $1 / 4, $1 % 2 ? $1 : 0 }' >ramp
    gprand discrete ramp -n 1e5 -S 1 >draws
    near "$(moments mean <draws)" 833.33 4
    equal "$(sed '/[27]5$/d' draws)" ""
    prints '2 2' gprand discrete - -n 1 -k 2 <<<$'1 1e-300\n2 1e308\n2 1e308\n3 0'
}

@test "discrete keeps text as text, and numbers exact" {
    prints '"a, b"' gprand discrete - -n 1 -O csv <<<$'value,weight\n"a, b",1\n7,0'
    prints '007' gprand discrete - -n 1 <<<'007 1'
    prints '123456789012345678901' gprand discrete - -n 1 <<<'123456789012345678901 1'
    prints '9007199254740993' gprand discrete - -n 1 <<<'9007199254740993 1'
    prints '1.5' gprand discrete - -n 1 <<<$'1,5;0,2\n2;0'
    refuses 2 'is text, which needs -O tsv or csv' gprand discrete "$SAMPLES/bases.txt" -n 1 -O f64
    refuses 2 '--hist needs numbers' gprand discrete "$SAMPLES/bases.txt" -n 1 --hist 0:1:1
}

@test "discrete takes a lone column as equally likely values" {
    drawn() {
        gprand discrete - -n 300 -S 1 "${@:2}" <<<"$1" | LC_ALL=C sort -u | paste -s -d '|'
    }
    near "$(seq 9 | sed '1i x' | gprand discrete - -n 1e5 -S 1 | moments mean)" 5 0.04
    equal "$(drawn $'mass (kg)\n2.5\nNA\n""\n7')" '2.5|7'
    equal "$(drawn $'x\n1,5\n2' --decimal-comma)" '1.5|2'
    equal "$(drawn $'1\n-999.0\n2' --na -999)" '1|2'
    equal "$(drawn $'1.234\n5.678,5\n12' --thousands .)" '12|1234|5678.5'
    equal "$(drawn $'1,234\n12' --thousands ,)" '12|1234'
    equal "$(drawn $'$3\n$4.50')" '3|4.5'
    refuses 0 'not one number (--decimal-comma)' gprand discrete - -n 1 <<<$'3,5\n4,25'
    equal "$(drawn $'C\nNA\nA' --no-header)" 'A|C|NA'
    equal "$(drawn $'base\nC\nA' --has-header)" 'A|C'
    equal "$(drawn $'New York\nOslo' -d tab)" 'New York|Oslo'
    equal "$(gprand int 4 4 -n 3 -O npy | gprand discrete - -n 1)" 4
    refuses 0 'the first row, "base", is taken for a value' gprand discrete - -n 1 <<<$'base\nC'
    refuses 0 'skipped 1 missing value' gprand discrete - -n 1 <<<$'1\nNA'
    refuses 0 '"1O" is not a number, so it and all' gprand discrete - -n 1 <<<$'1\n1O'
    refuses 1 'needs a value' gprand discrete - -n 1 <<<'NA'
}

@test "a bad discrete table is refused" {
    refuses 1 'stdin:2: column 2: a weight must be a finite number of at least 0, not -1' \
        gprand discrete - <<<$'1 1\n2 -1'
    refuses 1 'not missing' gprand discrete - <<<$'1;1\n2;'
    refuses 1 'stdin:2: the value is missing' gprand discrete - <<<$'1;1\n;1'
    refuses 1 'or two, a value and its weight, not 3' gprand discrete - <<<'1 2 3'
    refuses 1 'a row whose weight is above 0' gprand discrete - <<<'1 0'
    refuses 1 'a row whose weight is above 0' gprand discrete /dev/null
    refuses 1 'absent' gprand discrete absent
}

# largest_error MATRIX: of the means and covariances of stdin, in units of the standard deviations.
largest_error() {
    awk 'NR == FNR { for (j = 1; j <= NF; j++) want[FNR - 1, j] = $j; next }
        { for (i = 1; i <= NF; i++) {
            x[i] = ($i - want[0, i]) / sqrt(want[i, i])
            sum[0, i] += x[i]
            for (j = 1; j <= i; j++) sum[i, j] += x[i] * x[j] - want[i, j] / sqrt(want[i, i] * want[j, j])
        } }
        END { for (key in sum) worst = sum[key] ^ 2 > worst ? sum[key] ^ 2 : worst; print sqrt(worst) / FNR }' "$1" -
}

@test "mvnormal has the means and the covariance, in any units and at any rank" {
    printf '1e-9 -2 3e9\n1e-20 0.5e-10 -0.3\n0.5e-10 1 2e9\n-0.3 2e9 1e20\n' >mixed
    near "$(gprand mvnormal mixed -n 4e4 -S 1 | largest_error mixed)" 0 0.03
    awk 'BEGIN { for (i = 0; i <= 11; i++) for (j = 1; j <= 11; j++)
        printf "%.17g%s", i ? i * j + (i % 3) * (j % 3) / 7 : j, j < 11 ? " " : "\n" }' >singular
    near "$(gprand mvnormal singular -n 1e4 -S 1 | largest_error singular)" 0 0.06
    prints '5 6' gprand mvnormal - -n 1 <<<$'5 6\n0 0\n0 0'
    equal "$(gprand mvnormal - -n 99 <<<$'0 0\n4 -4\n-4 4' | awk '$1 != -$2 || $1 == 0')" ""
}

@test "a bad covariance is refused" {
    refuses 1 'stdin:3: column 1: the covariance is not symmetric' gprand mvnormal - <<<$'0 0\n1 0.5\n0.4 1'
    refuses 1 'stdin:3: column 1: a covariance of 2 is more' gprand mvnormal - <<<$'0 0\n1 2\n2 1'
    refuses 1 'stdin:2: column 1: a variance cannot be negative' gprand mvnormal - <<<$'0\n-1'
    refuses 1 'not positive semidefinite' gprand mvnormal - <<<$'0 0 0\n1 .9 -.9\n.9 1 .9\n-.9 .9 1'
    refuses 1 'has 2 rows of 2' gprand mvnormal - <<<$'1 0\n0 1'
    refuses 1 'stdin:3: the means and the covariance of 1 variable end' gprand mvnormal - <<<$'0\n1\n1'
    refuses 1 'stdin:2: column 1: the number is missing' gprand mvnormal - <<<$'0\nNA'
    refuses 1 'at most 2048 variables' gprand mvnormal - < <(gprand -n 1 -k 2049)
    refuses 1 'has 0 rows' gprand mvnormal /dev/null
}

# counts_as_gphist DEVICE
counts_as_gphist() {
    cp "$SAMPLES/body.txt" "$SAMPLES/dice.txt" .
    while read -r bins words; do
        # shellcheck disable=SC2086 # the words are to be split
        set -- "$1" $words -n 100003 -k 3 --offset 5 -S 1
        gprand "${@:2}" -O f64 | gphist -I f64 -b "$bins" --tails >wanted
        gprand "${@:2}" -D "$1" --hist "$bins" --tails | cmp - wanted || fail "in $words" || return
    done <<EOF
-3:3:30 normal
0:1:50000 uniform
0:4e9:7 bits
-9:9:300000 cauchy
0:1:10 beta 2 0.5
20:50:30 poisson 37
1:6:5 discrete dice.txt
50:200:15 mvnormal body.txt
0:1:20 pdf x 0 1
-1:1:9 sphere 3
0:30:30 multinomial 40 1,2,3
EOF
}

@test "--hist counts what would be printed" {
    counts_as_gphist cpu
    refuses 0 'note: 100% of the values are outside the bins: 0 below -2 and 9 above -1' \
        gprand -n 9 --hist -2:-1:1
}

@test "gpu: --hist counts what would be printed" {
    need_gpu
    counts_as_gphist gpu
    equal "$(gprand bits -D gpu -n 1 --offset 1 --hist 0:5e9:1 | cut -f 3)" 1
    equal "$(gprand -D gpu -n 10000000001 --hist 0:1:1 | cut -f 3)" 10000000001
}

@test "gpu: many launches and parameters from columns give the CPU's bytes" {
    need_gpu
    same_on_gpu gprand normal -n 1500001 -k 3 --offset 1 -S 1 -O f64
    same_on_gpu gprand mvnormal "$SAMPLES/body.txt" -n 3e6 -S 1 --hist 0:300:99
    gprand uniform 0.01 0.99 -n 5000 -S 1 | awk '{ print NR, $1 }' >rows
    for distribution in 'uniform @2 @1 -O f32' 'beta @1 @2' 'binomial @1 @2' 'negbinomial @1 @2' \
        'f @1 @2' 'truncnormal 0 @1 @2 1' 'hypergeometric @1 900 @1' 'multinomial @1 1,2,3'; do
        read -ra words <<<"$distribution"
        gprand "${words[@]}" rows -k 3 -S 1 -D gpu | cmp - <(gprand "${words[@]}" rows -k 3 -S 1)
    done
}

@test "gpu: auto carries on with the CPU when the GPU's memory is taken" {
    need_gpu
    export GPTOOLS_GPU_MEMORY=1000
    refuses 0 'device: cpu' gprand normal -D auto -j 1 -v -n 3e8 --hist -9:9:3
    refuses 3 'the job needs' gprand -D gpu -n 1
}

@test "without a GPU, -D gpu fails" {
    export CUDA_VISIBLE_DEVICES=-1
    refuses 3 'no GPU can be used' gprand -D gpu -n 1
    refuses 3 'no GPU can be used' gprand -D gpu poisson @1 /dev/null
}

@test "the samples run" {
    run "$SAMPLES/pi.sh"
    near "${output% +- *}" 3.1416 0.007
    need_command gnuplot
    prints '0.27% of the normals are outside -3..3' "$SAMPLES/densities.sh"
    [[ -s densities.png ]]
    prints 'the mean lifetime is from 2.16 to 4.81' "$SAMPLES/bootstrap.sh"
    [[ -s bootstrap.png ]]
}

@test "ranges that doubles cannot resolve are refused" {
    refuses 2 'too steep for doubles' gprand pdf 1/x 1e-200 1e200 -n 1
    refuses 2 'at least 1e-300 times SD' gprand truncnormal 0 1e300 0 1e-30 -n 1
}
