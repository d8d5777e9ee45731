#!/usr/bin/env bats
# gphist.
# shellcheck disable=SC2154 # bats sets stderr
load helpers

# counts ARGUMENT...: the third column of gphist, on one line.
counts() {
    gphist "$@" | cut -f 3 | paste -sd ' '
}

edges() {
    gphist "$@" | awk 'NR == 1 { printf "%s", $1 } { printf " %s", $2 }'
}

@test "every fast path finds the slot that the edges give" {
    for level in avx512 avx2 baseline; do
        GPTOOLS_SIMD=$level unit binning
    done
}

@test "gpu: the GPU finds the slot that the edges give" {
    need_gpu
    unit binning gpu
}

@test "a value on an edge is in the bin that starts there, and HI in the last" {
    equal "$(gphist -b 0:1:10 <<<0.3 | awk '$3 { print $1, $2 }')" '0.3 0.4'
    equal "$(printf '%s\n' 0 0.{1..9} 1 | counts -b 0:1:10)" '1 1 1 1 1 1 1 1 1 2'
    equal "$(seq 0 48 | gphist -b 0:49:49 | cut -f 3 | uniq)" 1
    equal "$(counts -b 0:1:10 <<<0.29999999999999993)" '0 0 1 0 0 0 0 0 0 0'
}

@test "the density is over all values, and those outside get rows or a note" {
    printf '%s\n' -inf -1 0 0.5 1 2 3 inf >values
    prints '# lo hi count density|0 1 2 0.25|1 2 2 0.25' gphist -b 0:2:2 -H values
    contains "$stderr" '50% of the values are outside the bins: 2 below 0 and 2 above 2'
    prints '-inf 0 2 0|0 1 2 0.25|1 2 2 0.25|2 inf 2 0' gphist -b 0:2:2 --tails values
    equal "$stderr" ''
    prints '0 1 0 0' gphist -b 0:1:1 /dev/null
    prints '-1e+308 1e+308 1 5e-309' gphist -b -1e308:1e308:1 --digits 3 <<<0
}

@test "BINS alone spans the finite data" {
    equal "$(seq 0 100 | gphist | wc -l)" 20
    equal "$(edges -b 5 <<<$'0.6\n0.1\ninf\nNA')" '0.1 0.2 0.3 0.4 0.5 0.6'
    equal "$(edges -b 2 <<<$'-1.7e308\n1.7e308')" '-1.7e+308 0 1.7e+308'
    equal "$(edges -b 1 <<<$'-0\n1')" '0 1'
    refuses 1 'no finite value for the bins to span' gphist <<<$'inf\nNA'
    refuses 1 'no finite value for the bins to span' gphist /dev/null
}

@test "a span that is too narrow is widened" {
    equal "$(edges -b 2 <<<$'3\n3')" '2.5 3 3.5'
    equal "$(edges -b 1 --log <<<8)" '4 12'
    for numbers in 1e16 -1.7976931348623157e308 1.7976931348623157e308 '0 5e-324' '1 1.0000000000000002'; do
        tr ' ' '\n' <<<"$numbers" >values
        equal "$(gphist values | awk '{ sum += $3 } END { print NR, sum }')" "20 $(wc -l <values)"
    done
    equal "$(gphist --log <<<1.7976931348623157e308 | wc -l)" 20
    refuses 1 'too near 0' gphist --log <<<5e-324
}

@test "--log makes the edges geometric" {
    equal "$(edges -b 0.001:1000:6 --log /dev/null)" '0.001 0.01 0.1 1 10 100 1000'
    equal "$(edges -b 0.3:2.4:3 --log /dev/null)" '0.3 0.6 1.2 2.4'
    equal "$(edges -b 1:2:2 --log /dev/null)" '1 1.4142135623730951 2'
    prints '-inf 1 2 0|1 10 1 0.02222|10 100 2 0.004444|100 inf 0 0' \
        gphist -b 2 --log --tails --digits 4 <<<$'0\n-1\n1\n10\n100'
    refuses 2 'geometric edges need LO above 0' gphist -b 0:1:2 --log
    refuses 1 'no finite value above 0' gphist --log <<<0
}

@test "weights add up exactly" {
    prints '0 1 1.5 0.375|1 2 0.5 0.125' gphist -b 0:2:2 -w w <<<$'x,w\n0,1\n0,0.5\n1,0.5\n7,2'
    equal "$(counts -b 0:1:1 -w 1 <<<$'1e300 0\n1 0\n-1e300 0')" 1
    equal "$(seq 10 | sed 's/.*/0 0.1/' | counts -b 1 -w 2)" 1
    prints '0 1 1 nan|1 2 -1 nan' gphist -b 0:2:2 -w 2 <<<$'0 1\n1 -1'
    equal "$(counts -b 0:4:2 -c 1 -w 1 <<<$'1\n3\n3')" '1 6'
    refuses 1 'stdin:2: column 2: a weight must be finite' gphist -w 2 <<<$'0 1\n1 inf'
    equal "$(counts -b 0:2:2 -w 2 <<<$'0 1\n1 0\n1 5e-324\n0 -1.7e308\n0 1.7e308')" '1 5e-324'
}

@test "--edges makes uneven bins, from a list or a file" {
    prints '0 1 1 0.25|1 3 2 0.25' gphist --edges 0,1,3 <<<$'0\n1\n3\n4'
    prints '-inf 0 1 0|0 inf 2 0' gphist --edges=-inf,0,inf <<<$'-inf\n0\ninf'
    for edges in $'edge\r\n0\r\n1\r\n3' '0 1 3' '0,1,3'; do
        echo "$edges" >edges.txt
        equal "$(counts --edges edges.txt <<<$'0\n1\n3')" '1 2'
    done
    printf '0,5\n2,5\n' >edges.txt
    prints '0.5 2.5 1 0.5' gphist --edges edges.txt --decimal-comma <<<'1,5'
    gprand -n 1e4 -S 1 --digits 2 >values
    seq 0 100 | awk '{ print $1 / 100 }' | gphist --edges - values | cmp - <(gphist -b 0:1:100 values)
    refuses 2 '--edges: the edges must rise, and 1 follows 1' gphist --edges 0,1,1
    refuses 2 'an edge is missing' gphist --edges 0,,1
    refuses 2 '"x" is not a number' gphist --edges 0,x
    refuses 2 'a bin needs two edges' gphist --edges 5
    refuses 1 'stdin:3: column 1: the edges must rise' gphist --edges - values <<<$'0\n2\n1'
    refuses 1 'stdin:2: the edges must stand in one column' gphist --edges - values <<<$'1 5\n2 7'
    refuses 2 'cannot both come from stdin' gphist --edges -
}

@test "--errors is the root of the sum of squared weights, at any size" {
    prints '# lo hi count density error|0 1 4 1 2' gphist -b 0:1:1 --errors -H <<<$'0\n0\n0\n0'
    for power in -310 -200 -151 0 150 200 300; do
        near "$(printf "0 %se$power\n" 3 -4 12 | gphist -b 0:1:1 -w 2 --errors | cut -f 5 | sed 's/e.*//; s/^13$/1.3/')" 1.3 1e-13
    done
    equal "$(gphist -b 0:3:3 -w 2 --errors <<<$'0 1e-300\n1 1e300\n1 1\n2 0' | cut -f 5 | paste -sd ' ')" '1e-300 1e+300 0'
}

@test "--cumulative is the share below hi, and the last bin includes it" {
    equal "$(gphist -b 0:2:2 --cumulative --tails <<<$'-1\n0\n1\n2\n3' | cut -f 5 | paste -sd ' ')" '0.2 0.4 0.8 1'
    equal "$(gphist -b 0:4:4 -w 2 --cumulative <<<$'0 1\n1 1e300\n2 -1e300\n3 3' | cut -f 5 | paste -sd ' ')" \
        '0.25 2.5e+299 0.25 1'
    prints '0 1 0 0 nan' gphist -b 0:1:1 --cumulative /dev/null
}

@test "each group gets the histogram of its rows alone, in order of first appearance" {
    gprand normal -n 6e4 -k 3 -S 1 --digits 5 | awk '{ print "k" NR % 3, int(NR / 25000), $1, $2, $3 }' >rows
    for options in '-c 3 -b -2:2:5 --cumulative' '-c 3 -w 5 --edges -1,0,3 --errors --cumulative --tails' \
        '-c 3,4 -w 5 -b -2:2:3,0:1:2 --errors'; do
        read -ra words <<<"-q $options"
        awk '!seen[$1, $2]++ { print $1, $2 }' rows | while read -r one two; do
            grep "^$one $two " rows | gphist "${words[@]}" | sed "s/^/$one\t$two\t/"
        done | cmp - <(gphist -g 1,2 "${words[@]}" rows) || fail "with $options"
    done
    prints 'k,lo,hi,count,density|"a, b",1,3,1,0.5|c,1,3,1,0.5|d,1,3,0,0' \
        gphist -g k -b 1 -O csv -H <<<$'k,x\n"a, b",1\nc,3\nd,NA'
    COLUMNS=20 prints '# "a"|1  3  1 ######||# "b"|1  3  2 ###########' gphist -g 1 -b 1 --plot <<<$'a 1\nb 2\nb 3'
    prints '' gphist -g 1 -b 0:1:1 /dev/null
}

@test "two columns are counted as a plain loop counts them" {
    gprand int -1 9 -n 3000 -k 2 -S 1 >rows
    awk '$1 >= 0 && $1 <= 8 && $2 >= 0 && $2 <= 6 { n[int($1 / 2) - ($1 == 8), int($2 / 3) - ($2 == 6)]++ }
        END { for (x = 0; x < 4; x++) for (y = 0; y < 2; y++)
            printf "%d\t%d\t%d\t%d\t%d\t%.6g\n", 2 * x, 2 * x + 2, 3 * y, 3 * y + 3, n[x, y], n[x, y] / NR / 6 }' rows |
        cmp - <(gphist -b 0:8:4,0:6:2 --digits 6 rows)
    gphist -b 5,2 rows | cmp - <(gphist -b -1:9:5,2 rows)
    equal "$(gphist -b 0:8:4,0:6:2 --tails rows | awk '{ sum += $5 } END { print NR, sum }')" '24 3000'
    prints '# xlo xhi ylo yhi count density|0 1 0 2 1 0.25' gphist -b 0:1:1,0:2:1 -H <<<$'1 1\nNA 1\n1 NA\n1 3'
    contains "$stderr" 'skipped 2 missing values'
    contains "$stderr" '50% of the values are outside the bins: 0 in x, and 1 more in y'
    refuses 1 'there is 1 column of numbers; -b X,Y needs two' gphist -b 2,2 <<<1
    refuses 2 'at most 10000000 bins in all' gphist -b 1e4,0:1:1e4
}

@test "partials with edges, errors or two columns merge to the bytes of one run" {
    gprand cauchy -n 3000 -k 3 -S 1 >rows
    for options in '-c 1 -w 3 --edges -inf,0,0.1,5 --errors --cumulative' '-c 1,2 -w 3 -b 0.1:9:3,1:2:2 --log --errors'; do
        read -ra words <<<"-q $options"
        head -n 9 rows | gphist "${words[@]}" --partial >one
        tail -n +10 rows | gphist "${words[@]}" --partial >two
        gphist --merge --partial two one | gphist --merge | cmp - <(gphist "${words[@]}" rows)
    done
    refuses 2 'two dimensions' gphist --merge --cumulative one
    refuses 2 'two dimensions' gphist --merge --plot one
    gphist -c 1 -b 0:1:2 --partial rows | gphist --merge --errors --cumulative |
        cmp - <(gphist -c 1 -b 0:1:2 --errors --cumulative rows)
    gphist -c 1 -w 2 -b 0:1:2 --partial rows >one
    refuses 1 'needs partials that were made with it' gphist --merge --errors one
}

@test "missing values are skipped with a note, or refused" {
    prints '0 1 1 1' gphist -b 0:1:1 <<<$'1\nNA\nnan'
    contains "$stderr" 'skipped 2 missing values'
    prints '0.5 1.5 3 1' gphist -b 1 -w 2 <<<$'1,3\nNA,1\n9,'
    contains "$stderr" 'skipped 2 missing values'
    refuses 1 'stdin:2: column 1: the value is missing' gphist --missing error <<<$'1\nNA'
    refuses 1 'stdin:2: column 2: the value is missing' gphist --missing error -w 2 <<<$'1,1\n1,'
}

@test "it takes one column of numbers, and refuses junk" {
    equal "$(counts -b 2 <<<$'name,x\na,1\nb,2')" '1 1'
    refuses 1 'stdin:1: there are 2 columns of numbers; choose one with -c' gphist <<<'1 2'
    refuses 2 'a histogram is of one column, not 2' gphist -c 1-2 <<<'1 2'
    refuses 1 'stdin:2: column 1: "x" is not a number' gphist -b 0:1:2 <<<$'0.1\nx\n0.6'
    equal "$output" ''
    refuses 1 'No space left' bash -c 'seq 9 | gphist >/dev/full'
    refuses 1 'No space left' bash -c 'seq 9 | gphist --plot >/dev/full'
}

@test "bad bins and options are refused" {
    refuses 2 '--bins: "0" is not a whole number from 1' gphist -b 0
    refuses 2 '--bins: "0:1" is not LO:HI:BINS' gphist -b 0:1
    refuses 2 'with finite ends' gphist -b 0:inf:2
    refuses 2 'from 1 to 10000000 bins' gphist -b 0:1:1e18
    refuses 2 'finer than doubles' gphist -b 1e16:10000000000000002:4
    refuses 2 '--partial needs -b LO:HI:BINS' gphist --partial
    refuses 2 '--plot cannot go with --out' gphist --plot -O csv
    for options in '--edges 0,1 -b 2' '--edges 0,1 --log' '-g 1 -b 0:1:1 --partial' '--plot --errors' \
        '-b 2,2 --plot' '-b 2,2 --cumulative'; do
        read -ra words <<<"$options"
        refuses 2 'cannot go with' gphist "${words[@]}" /dev/null
    done
    refuses 2 '--edges takes a list' gphist -b 1,2,3
    refuses 2 'needs -O tsv or csv' gphist -g 1 -O npy
    refuses 2 "a histogram's rows need" gphist -O i32
    CUDA_VISIBLE_DEVICES=-1 refuses 3 'no GPU can be used' gphist -D gpu
}

@test "--plot draws bars that fit the line" {
    export COLUMNS=30
    prints '# lo  hi  count|   0   1      4 #############|   1   2      0|   2   3      1 ###' \
        gphist -b 0:3:3 --plot -H <<<$'0\n0\n0\n0\n3'
    prints '0  1    1000 ################|1  2  -0.001 -' gphist -b 0:2:2 -w 2 --plot <<<$'0 1e3\n1 -1e-3'
    equal "$(gphist -b 1e9:1000000001:2 --plot /dev/null | awk 'NR == 1 { print $2 }')" 1000000000.5
}

make_pairs() {
    gprand t 2 -n 7e5 -k 2 -S 1 -O f64 >pairs
}

@test "threads and instruction sets change no byte" {
    make_pairs
    same_on_every_cpu gphist -I f64 -b 999 pairs
    same_on_every_cpu gphist -I f64 -b -9:9:300000 -q pairs
    same_on_every_cpu gphist -I f64:2 -w 2 -b 0.01:100:40 --log --tails pairs
}

@test "gpu: the GPU gives the CPU's bytes" {
    need_gpu
    make_pairs
    same_on_gpu gphist -I f64 -b -9:9:30000 --tails pairs
    same_on_gpu gphist -I f64:2 -w 2 -b 40 --log --tails pairs
}

@test "slow: counts and weights are right past 2^32 rows" {
    equal "$(head -c 4294967297 /dev/zero | counts -I u8 -b 0:1:1)" 4294967297
    equal "$(head -c 4294967297 /dev/zero | tr '\0' '\377' | counts -I u8 -c 1 -w 1 -b 0:255:1)" \
        $((255 * 4294967297))
}

@test "the samples run" {
    need_command gnuplot
    "$ROOT/samples/hist/spectrum.sh"
    "$ROOT/samples/hist/map.sh"
    [[ -s spectrum.png && -s map.png ]]
}
