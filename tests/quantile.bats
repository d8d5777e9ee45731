#!/usr/bin/env bats
# gpquantile.
# shellcheck disable=SC2154 # bats sets stderr
load helpers

# gives INPUT ROWS [OPTION]...: | parts the rows of the input too.
gives() {
    tr '|' '\n' <<<"$1" >in.txt
    prints "$2" gpquantile in.txt "${@:3}" || fail "from: $1" "with: ${*:3}"
}

# rejects INPUT MESSAGE [OPTION]...
rejects() {
    tr '|' '\n' <<<"$1" >in.txt
    refuses 1 "$2" gpquantile in.txt "${@:3}" && equal "$output" ''
}

# table ROWS: a key, a smooth column, one with ties and gaps, a count and a weight.
table() {
    awk -v rows="$1" 'BEGIN {
        for (row = 0; row < rows; row++) {
            x = (x * 48271 + 11) % 2147483647
            printf "k%d %.9g %s %d %.3f\n", x % 7 ? 0 : x % 50, log((x + 1) / 1e9),
                x % 11 ? x % 13 - 6 : "NA", x % 5, x % 997 / 997
        }
    }' >table.txt
}

# peak_kilobytes COMMAND...
peak_kilobytes() {
    /usr/bin/time -o peak.txt -f %M "$@" >peak.out && cat peak.txt
}

@test "every type, weights, counts and edges give the double nearest the exact answer" {
    checked=0
    while IFS=$'\t' read -r options wanted; do
        if [[ $options == input ]]; then
            tr '|' '\n' <<<"$wanted" >in.txt
        elif [[ $options == -* ]]; then
            read -ra question <<<"$options"
            [[ $options == --bins* ]] || question+=(-p '0,0.001,0.07,0.1,0.25,0.29,0.5,0.55,0.75,0.9,0.99,1')
            equal "$options: $(gpquantile --bare "${question[@]}" in.txt | paste -sd '|')" "$options: $wanted"
            checked=$((checked + 1))
        fi
    done <"$ROOT/tests/data/quantile/exact.tsv"
    ((checked > 150))
}

@test "selection agrees with sorting for every shape of data, in memory and through a file" {
    unit quantile
}

@test "infinities, huge values and zeros of either sign" {
    gives '1|2|inf' '0.5 2' -p 0.5
    gives '1|inf' '0.5 inf' -p 0.5
    gives '-inf|inf' '0 -inf|0.5 nan' -p 0,0.5
    gives '-1.7e308|1.7e308' '0.5 0' -p 0.5
    gives '-1|9' '0.1 0' -p 0.1
    gives '-0|0|-0.0' '0|0|0' -p 0,0.3,1 --bare
    gives '0.30000000000000004' '0.37 0.30000000000000004' -p 0.37
}

@test "ranks come from the probability as it was typed" {
    gives "$(seq 100)" '0.07 7|0.07 7|0.07 8' -t 1 -p 0.07,7%,0.0700000000000000000000000000001
    gives '1|2|3|4' '0.625 2' -t 3 -p 0.625
    gives '0|1' '1e-300|0.999999999999999' -p 1e-300,0.999999999999999 --bare --digits 15
    gives '-inf|1' '-inf' -p 0.999999999999999999999999999999 --bare
    gives '1|2|3' '1 3|0 1|0.5 2|0.5 2' -p '100%, -0,.5,5e-1'
    gives '1|2|3|4' '0.999 4' -p 0.999 --digits 1
    for p in nan 1.1 -0.1 101% inf x '' '0.5,' 1.0000000000000000001 %; do
        refuses 2 'is not a probability' gpquantile -p "$p" /dev/null
    done
    refuses 2 'more than 350 decimal places' gpquantile -p 1e-400 /dev/null
}

@test "types go by numpy's names too" {
    seq 10 >in.txt
    type=0
    for name in inverted_cdf averaged_inverted_cdf closest_observation interpolated_inverted_cdf \
        hazen weibull linear median_unbiased normal_unbiased; do
        type=$((type + 1))
        equal "$(gpquantile -t "$name" -p 0.2,0.33 in.txt)" "$(gpquantile -t "$type" -p 0.2,0.33 in.txt)"
    done
    refuses 2 '"10" is not 1 to 9' gpquantile -t 10 in.txt
}

@test "missing values are skipped with a note, wherever they stand, or refused" {
    gives 'nan|3|1|2' '0.5 2' -p 0.5
    gives '3|nan|1|2' '0.5 2' -p 0.5
    contains "$stderr" 'skipped 1 missing value'
    gives 'a,b,c|1,,NA|3,5,' '0.5 2 5 nan' -p 0.5
    contains "$stderr" 'skipped 3 missing values'
    rejects '1 2|3 NA' 'in.txt:2: column 2: the value is missing' --missing error
    rejects 'NA' 'there are no values'
    rejects 'value' 'there are no values'
    refuses 1 'there are no values' gpquantile /dev/null
}

@test "input is read as it was saved, and junk is refused" {
    gives $'\xef\xbb\xbf1\r|2\r|3\r' '0.5 2' -p 0.5
    gives "$(printf '%070000d 5' 1)" '0.5 1 5' -p 0.5
    LC_ALL=de_DE.UTF-8 LC_NUMERIC=de_DE.UTF-8 gives '1.5|2.5' '0.5 2' -p 0.5
    gives 'name,x,y|a,1,10|b,3,20' '# p x y|0.5 2 15' -p 0.5 -H
    rejects '0.1|x|0.6' 'in.txt:2: column 1: "x" is not a number'
}

@test "floats stay exact, also when doubles follow them" {
    seq 50000 | columns -O f32 >floats.raw
    prints '0.5 25000.5' gpquantile -I f32 -p 0.5 floats.raw
    echo 16777217 | columns -O npy >double.npy
    for memory in 1G 1; do
        prints '0.5 25001|1 16777217' gpquantile -I f32 -p 0.5,1 --memory "$memory" floats.raw double.npy
    done
}

@test "bins have cuML's edges, and more bins than rows repeat them" {
    gives '10|20|30' '10|10|10|20|20|30|30' --bins 7 --bare
    gives "$(seq 10)" '# k 1|1 3|2 5|3 8|4 10' --bins 4 -H
    gives '1 1|2 1|3 2' '1 2|2 3' --bins 2 -w 2
    gives '1 3|2 1' '1 1|2 2' --bins 2 --counts 2
}

@test "--apply numbers each value by the first edge that is not below it" {
    printf 'a,b,c\n1,5,NA\n2,5,NA\n3,5,NA\n4,7,NA\n' | gpquantile --bins 4 -H -O csv >edges.csv
    gives 'x y z|-inf 5 1|2 5.5 1|2.5 NA 1|9 7 1' '# x y z|1 1 nan|2 4 nan|3 nan nan|4 4 nan' --apply edges.csv -H
    rejects '1 2' 'in.txt:1: 2 columns to read, but edges.csv has edges for 3' --apply edges.csv
    printf '1 5\n2 4\n' >bad.txt
    rejects 1 'bad.txt:2: column 2: the edge 4 cannot follow 5' --apply bad.txt
    printf '0.5 4\n' >bad.txt
    rejects 1 'bad.txt:1: column 1: 0.5 is not the number of the next bin' --apply bad.txt
    rejects 1 'there are no edges' --apply /dev/null
    refuses 2 'cannot both come from stdin' gpquantile --apply -
    seq 100000 | gpquantile --bins 250 >edges.tsv
    seq 100000 | gpquantile --apply edges.tsv | cmp - <(seq 100000 | awk '{ print int(($1 + 399) / 400) }')
    equal "$(answers_at_once '401\n' gpquantile --apply edges.tsv)" 2
}

@test "--apply reads edges in every form that --bins writes, and tells of columns in another order" {
    seq 8 | paste - - >pairs.txt
    for form in '' -H '-O csv' '-H -O csv' '-O npy'; do
        read -ra words <<<"$form"
        gpquantile --bins 2 "${words[@]}" pairs.txt >edges
        gives '3 5|4 4' '1 2|2 1' --apply edges
        equal "$stderr" ''
    done
    printf 'a,b\n1,10\n2,20\n' | gpquantile --bins 2 -H >edges
    gives 'b,a|10,1' '2 1' --apply edges
    contains "$stderr" '"b" gets the edges that edges has for "a"'
    gives 'b,a|10,1' '1 1' --apply edges -c a,b
    equal "$stderr" ''
    refuses 1 'stdin: there are no edges' gpquantile --apply - in.txt </dev/null
}

@test "edges that version 0.1.0 wrote are read whole" {
    gives '-1 1|0.3 0|0.31 13' '1 2|2 1|3 3' --apply "$ROOT/tests/data/quantile/edges.tsv"
}

@test "--apply and --every answer all that comes before a bad row" {
    printf '1 5\n2 9\n' >edges
    refuses 1 'stdin:3: column 1: the value is missing' gpquantile --apply edges --missing error <<<$'7\n1\nNA\n1'
    equal "$output" $'2\n1'
    refuses 1 'stdin:4: column 2: the value is missing' \
        gpquantile --every 2 -p 1 --bare --missing error <<<$'1 2\n3 4\n5 6\n7 NA'
    equal "$output" $'3\t4'
    refuses 1 'stdin:2: column 2: -1 is not' gpquantile --every 1 -p 1 --bare -w 2 <<<$'7 1\n8 -1'
    equal "$output" 7
}

@test "weights of any size count, and bad ones are refused" {
    gives '1 1e-300|2 1e300|3 1e-300' '1|2|3' -w 2 -p 0,0.5,1 --bare
    gives '1 1.7e308|2 1.7e308|3 1.7e308' '1|2|3' -w 2 -p 0.33,0.34,0.67 --bare
    gives '1 5e-324|2 1.5e-323' '1|2' -w 2 -p 0.25,0.26 --bare
    gives '1 1|2 NA|3 1' '3' -w 2 -p 0.51 --bare
    gives '1 9e15|2 9e15' '1.5' --counts 2 -p 0.5 --bare
    rejects '1 1|2 -1' 'in.txt:2: column 2: -1 is not a finite weight' -w 2
    rejects '1 inf' 'inf is not a finite weight' -w 2
    rejects '1 0' 'no values with a weight above 0' -w 2
    rejects '1 0.5' 'in.txt:1: column 2: 0.5 is not a whole count' --counts 2
    rejects "$(seq -f '%g 9e15' 200)" 'in.txt:112: column 2: 9000000000000000 takes the sum' --counts 2
}

@test "counts are rows repeated" {
    table 3000
    awk '{ for (copy = 0; copy < $4; copy++) print }' table.txt >repeated.txt
    for type in 2 7 8; do
        cmp <(gpquantile -q -t "$type" -c 2,3 --counts 4 table.txt) <(gpquantile -q -t "$type" -c 2,3 repeated.txt)
    done
    cmp <(gpquantile -q --approx 0.01 -c 2,3 --counts 4 table.txt) <(gpquantile -q --approx 0.01 -c 2,3 repeated.txt)
}

@test "groups come in order of first appearance" {
    gives 'k,x|b,1|"a, z",5|b,2|c,NA|,7' '# k p x|b 0.5 1.5|a, z 0.5 5|c 0.5 nan| 0.5 7' -g k -p 0.5 -H
    gives '1 10 1|2 20 1|1 30 3' '1 0.5 30|2 0.5 20' -g 1 -w 3 -p 0.5
    gives 'a 1|a 2|b 3' 'a 1 1|a 2 2|b 1 3|b 2 3' -g 1 --bins 2
    seq 60000 | awk '{ print "key" $1 % 20000, $1 }' | gpquantile -g 1 -p 0.5 -j 3 |
        cmp - <(seq 20000 | awk '{ print "key" $1 % 20000 "\t0.5\t" $1 + 20000 }')
}

@test "several keys are each a column, unless the whole list is a name" {
    gives 'a,b,x|ab,c,1|a,bc,2|ab,c,3|,,4' '# b a p x|c ab 0.5 2|bc a 0.5 2|  0.5 4' -g b,a -p 0.5 -H
    gives '1 2 5|1 3 6' '1 2 1 5|1 3 1 6' -g 1-2 -p 1
    gives 'a;b;a,b;x|1;2;3;4' '3 1 4' -g a,b -c x -p 1
    gives 'a,b;x|3;4' '3 1 4' -g a,b -p 1
    gives '2020-21,x|k,4' 'k 1 4' -g 2020-21 -p 1
    rejects 'a,b,x|1,2,3' 'no column is named "c"' -g a,c
    echo '1 a b' >other.txt
    refuses 1 'other.txt: --group gives 2 columns here, and 1 in the first' gpquantile -c 1 -g 2- - other.txt <<<'1 a'
}

@test "--with-count tells how many values are behind each answer" {
    gives 'a,b|1,NA|3,NA' '# p a a_count b b_count|0.5 2 2 nan 0' -p 0.5 --with-count -H
    gives '1 4|2 0|3 5' '0.5 3 9' --counts 2 -p 0.5 --with-count
    gives '1 4|2 0|3 5' '0.5 3 2' -w 2 -p 0.5 --with-count
    gives '1|1|2' '1 3' --approx 0.1 -p 0.5 --with-count --bare
}

@test "the ranks of an interval are those of the binomial distribution" {
    unit quantile_interval
}

@test "--ci gives order statistics, or open ends, by every route" {
    gives '1|2|3|4|5' '# p 1 low high|0.5 3 -inf inf' -p 0.5 --ci 95% -H
    gives '3|1|2' '0.5 2 1 3' -p 0.5 --ci 0.75
    gives 'a 1|b NA' 'a 0 1 -inf 1|a 1 1 1 inf|b 0 nan -inf inf|b 1 nan -inf inf' -g 1 -p 0,1 --ci 0.9
    seq 100 | awk '{ print $1 * 37 % 101 }' >shuffled
    wanted='0.9 90 100 84 96|0.5 50 100 40 61|0.52 52 100 42 63|0.5 50 100 40 61'
    question=(-p '0.9,0.5,0.52,0.5' -t 1 --ci 0.95 --with-count)
    prints "$wanted" gpquantile "${question[@]}" shuffled
    gpquantile "${question[@]}" --approx 0.001 --partial shuffled >asked
    gpquantile --approx 0.001 --partial shuffled >plain
    prints "$wanted" gpquantile --merge asked
    prints "$wanted" gpquantile --merge "${question[@]}" plain
    seq 3e5 >long
    prints '0.9999 299970 299955 299984' gpquantile -p 0.9999 -t 1 --ci 0.99 --memory 1M long
    for level in 0 1 95 x 0.999999999999999; do
        refuses 2 'is not a level between 0 and 1' gpquantile --ci $level
    done
}

@test "--memory is exact on a wide table" {
    gprand normal -n 100 -k 4000 -S 1 -O f32 >wide
    gpquantile -I f32:4000 --memory 1M wide | cmp - <(gpquantile -I f32:4000 wide)
}

@test "values reach their series among very many, as they do under --memory" {
    awk 'BEGIN {
        for (row = 0; row < 150000; row++) {
            x = (x * 48271 + 11) % 2147483647
            print x % 3 ? x % 9000 : x % 9, x % 1001, x % 7 ? x % 5 : "NA", "-0"
        }
    }' >keyed.txt
    columns -O f32 keyed.txt >keyed.raw
    for input in keyed.txt '-I f32:4 keyed.raw' '--every 100000 keyed.txt'; do
        read -ra words <<<"-q -g 1 -c 2-4,2-4,2-4,2-4 -p 0,0.4,1 $input"
        gpquantile "${words[@]}" --memory 1G >wanted
        gpquantile "${words[@]}" | cmp - wanted
    done
}

@test "--every answers each block by itself, and at once" {
    gives '1|3|NA|NA|5' '# rows_seen p 1|2 0.5 2|4 0.5 nan|5 0.5 5' --every 2 -p 0.5 -H
    gives 'a 1|b 2|b 3|b 5' '2 a 1 1|2 b 1 2|4 b 1 5' --every 2 -p 1 -g 1
    gives '1|2|3|4' '2|4' --every 2 -p 1 --approx 0.1 --bare
    seq 300000 | gpquantile --every 7 -p 0 --bare | cmp - <(seq 1 7 300000)
    equal "$(answers_at_once '1\n3\n' gpquantile --every 2 -p 0.5 --bare)" 2
    prints '' gpquantile --every 2 /dev/null
}

@test "threads, instruction sets and --memory change no byte" {
    table 150000
    for options in '-c 2,3' '-c 2,3 --bins 3000' '-g 1' '-c 2,3 -w 5' '-c 2 -g 1 --counts 4'; do
        read -ra words <<<"$options"
        same_on_every_cpu gpquantile -q table.txt "${words[@]}"
        TMPDIR=$PWD gpquantile -q table.txt "${words[@]}" --memory 1k | cmp - reference.out
    done
    equal "$(ls)" $'reference.out\ntable.txt'
}

@test "--memory says when it cannot spill" {
    seq 200000 >in.txt
    TMPDIR=none refuses 1 'cannot make a temporary file in none' gpquantile --memory 1M in.txt
    TMPDIR=none prints 100000.5 gpquantile --memory 0.1GiB -p 0.5 --bare in.txt
    refuses 1 'cannot write to a temporary file' bash -c 'ulimit -f 500 && gpquantile --memory 1M in.txt'
    for size in 0 -1G G 1X 1Gb2 inf nan ''; do
        refuses 2 'is not a size' gpquantile --memory "$size" in.txt
    done
}

@test "a sketch keeps its bound at every rank and size of value, in any order" {
    unit sketch
    table 20000
    probabilities=$(seq -s , 0 0.005 1)
    paste <(gpquantile -c 2 -p "$probabilities" --bare table.txt) \
        <(gpquantile -c 2 -p "$probabilities" --bare --approx 0.01 table.txt) >both.txt
    equal "$(awk '$2 ~ /^-?[0-9]/ && ($2 / $1 - 1) ^ 2 <= 1e-4' both.txt | wc -l)" 201
    gives '-1000|-1.001|1.003|1000' '0.5 0.001' --approx 0.1 -p 0.5 --digits 9
}

@test "merged partials are the bytes of one run" {
    table 9000
    split -l 4000 table.txt part.
    : >part.empty
    for options in '-p 0,33%,1 -t 6 -H --digits 5' '--bins 9 --bare -O csv --counts 4'; do
        read -ra words <<<"-q -c 2,3 --approx 0.001 $options"
        for part in part.aa part.ab part.ac part.empty; do
            gpquantile "${words[@]}" --partial "$part" >"$part.out"
        done
        gpquantile "${words[@]}" table.txt >whole.out
        cat part.{empty,ac,aa,ab}.out | gpquantile --merge | cmp - whole.out
        gpquantile --merge --partial part.{ab,empty,aa}.out | gpquantile --merge - part.ac.out | cmp - whole.out
    done
    cmp <(gpquantile --merge -p 0.9 part.*.out) \
        <(gpquantile -q -c 2,3 --approx 0.001 --counts 4 --bare -O csv -p 0.9 table.txt)
    refuses 1 'there are no values in the partials' gpquantile --merge part.empty.out
}

@test "a foreign or cut partial is refused" {
    seq 9 | gpquantile --approx 0.1 --partial >one
    seq 9 | gpquantile --approx 0.2 --partial >coarser
    echo 1 2 | gpquantile --approx 0.1 --partial >wider
    refuses 1 'coarser:1: the partial is of another job' gpquantile --merge one coarser
    refuses 1 'wider:1: the partial is of another job' gpquantile --merge one wider
    refuses 1 'is cut short' gpquantile --merge <(head -n -1 one)
}

@test "options that cannot go together are refused" {
    for options in '--bins 2 -p 0.5' '-w 1 --counts 2' '-w 1 --approx 0.1' '--approx 0.1 --memory 1G' \
        '--apply x -g 1' '--approx 0.1 --partial -g 1' '--merge -c 1' '--ci 0.9 -w 1' \
        '--ci 0.9 --bins 2' '--with-count --apply x'; do
        read -ra words <<<"$options"
        refuses 2 'cannot go with' gpquantile "${words[@]}" /dev/null
    done
    refuses 2 '--partial needs --approx' gpquantile --partial /dev/null
    refuses 2 'only --type 1' gpquantile -w 1 -t 7 /dev/null
    refuses 2 '--approx' gpquantile --approx 0 /dev/null
    refuses 2 '--bins' gpquantile --bins 1e18 /dev/null
    CUDA_VISIBLE_DEVICES=-1 refuses 3 'no GPU' gpquantile -D gpu /dev/null
    refuses 1 'cannot write to stdout' bash -c 'seq 3 | gpquantile >/dev/full'
}

@test "the samples run" {
    run "$ROOT/samples/quantile/by-size.sh"
    equal "$status $(cut -f 1 <<<"$output" | paste -sd ' ')" '0 1 1 2 2 3 3 4 4 5 5'
    need_command gnuplot
    "$ROOT/samples/quantile/tails.sh"
    [[ -s tails.png ]]
}

# This needs 9 GB in $TMPDIR, and then as much memory.
@test "slow: more than 2^31 rows are counted and ranked" {
    zeros_then_one() {
        head -c 2147483649 /dev/zero && printf '\1'
    }
    for option in --approx=0.01 --memory=1G --memory=16G; do
        prints '2147483650 0.9999999995 0|2147483650 0.9999999996 1|2147483650 1 1' gpquantile -I u8 \
            -t 1 -p 0.9999999995,0.9999999996,1 --every 1e10 "$option" < <(zeros_then_one)
    done
}

@test "slow: memory is 8 bytes a value, 4 for floats, or what --memory allows" {
    need_command /usr/bin/time
    gprand normal -n 3e7 -S 1 -O f64 >doubles.raw
    gprand normal -n 3e7 -S 1 -O f32 >floats.raw
    (($(peak_kilobytes gpquantile -j 2 -I f32 floats.raw) < 150000))
    (($(peak_kilobytes gpquantile -j 2 -I f64 --approx 0.001 doubles.raw) < 16000))
    (($(peak_kilobytes gpquantile -j 2 -I f64 doubles.raw) < 265000))
    mv peak.out whole.out
    (($(peak_kilobytes gpquantile -I f64 --memory 50M doubles.raw) < 50 * 1024))
    cmp peak.out whole.out
}

@test "slow: a million keys" {
    seq 3000000 | awk '{ print "key" $1 % 1000000, $1 }' | gpquantile -g 1 -p 0.5 |
        cmp - <(seq 1000000 | awk '{ print "key" $1 % 1000000 "\t0.5\t" $1 + 1000000 }')
}

@test "gpu: selection agrees with sorting, also when the GPU is small" {
    need_gpu
    unit quantile gpu
    GPTOOLS_GPU_MEMORY=3e6 GPTOOLS_GPU_PORTABLE=1 unit quantile gpu
}

@test "gpu: the GPU prints the CPU's bytes" {
    need_gpu
    table 150000
    same_on_gpu gpquantile -q -g 1 table.txt
    GPTOOLS_GPU_MEMORY=3e6 same_on_gpu gpquantile -q -c 2,3 --bins 40000 table.txt
    gives '-0|0|-inf|inf|-0' '-inf|0|0|inf' -p 0,0.25,0.6,1 --bare -D gpu
}

@test "--apply writes a whole .npy file even for no rows" {
    printf '1 2\n3 4\n' | gpquantile --bins 2 >edges.tsv
    gpquantile --apply edges.tsv -O npy </dev/null >empty.npy
    grep -qa "'shape': (0, 2)" empty.npy
}
