#!/usr/bin/env bats
# Output of gphmmfwd and gphmmdec that joins back to the data: groups, kept columns, positions,
# posterior paths and forecasts. Most is held to what awk makes of the plain reports.
load helpers

setup() {
    set -o pipefail
    cd "$BATS_TEST_TMPDIR" || return
    cp "$ROOT"/samples/hmm/{cpg,weather}.hmm .
    echo 'D=1 N=4 states: a b c d groups: on off on idle mean: 1 2 3 5 var: 1 1 1 1
          A: .6 .2 .1 .1  .2 .6 .1 .1  .2 .2 .5 .1  .1 .1 .1 .7  pi: .25 .35 .25 .15' >four.hmm
    echo 'M=2 N=2 A: 1 0 0 1 B: 1 0 0 1 pi: .25 .75' >strict.hmm
}

# table ROWS: sequences of 700 rows, whose columns are key, start, end and level.
table() {
    gprand hmm four.hmm -n "$1" -S 1 --digits 3 |
        awk '{ printf "s%d\t%07d\t%d\t%s\n", NR / 700, NR * 10, NR * 10 + 7, $1 }'
}

# runs: from rows "sequence label start end", the segments.
runs() {
    awk -v OFS='\t' '
        $1 != name || $2 != label { if (NR > 1) print name, start, end, label; start = $3 }
        { name = $1; label = $2; end = $4 }
        END { print name, start, end, label }'
}

# close_rows FILE FILE: as many rows, and every field within 1e-12.
close_rows() {
    [[ -s $1 ]] && paste "$1" "$2" | awk '
        NF % 2 || /nan/ { exit 1 }
        { for (i = 1; i <= NF / 2; i++) if (($i - $(i + NF / 2))^2 > 1e-24) exit 1 }'
}

@test "segments are the runs of the path, by state and by group, across batches and sequences" {
    for length in 1 0 2100000 32767 0; do
        echo ">r$((++record))"
        gprand hmm cpg.hmm -n "$length" -S "$record" -O u8 | tr '\1\2\3\4' ACGT
        echo
    done >in.fa
    gphmmdec -m cpg.hmm in.fa | cut -f 1,3 | tr -d ACGT | uniq -c |
        awk '{ print $2, $3 == "+" ? "island" : "sea", at[$2] + 0, at[$2] += $1 }' | runs >wanted
    gphmmdec -m cpg.hmm --segments --groups -j 3 in.fa | cmp - wanted
    table 80000 >in.tsv
    gphmmdec -m four.hmm -g 1 -c 4 in.tsv | awk '{ print $1, $3, $2 - 1, $2 }' | runs >wanted
    gphmmdec -m four.hmm -g 1 -c 4 --segments -j 3 in.tsv | cmp - wanted
}

@test "groups add up each kind of probability, and are numbered in binary output" {
    table 300 | cut -f 4 >in
    add() { awk -v at="$1" '{ printf "%.17g %.17g %.17g\n", $at + $(at + 2), $(at + 1), $(at + 3) }'; }
    for report in 'gphmmdec --posterior:3' 'gphmmfwd --filter:4' 'gphmmfwd --forecast 5:3'; do
        ${report%:*} -m four.hmm in | add "${report#*:}" >wanted
        ${report%:*} -m four.hmm in --groups | cut -f "${report#*:}"- >got
        close_rows wanted got
    done
    gphmmfwd -m four.hmm --alpha in |
        awk '{ printf "%.17g %s %s\n", $3 + log(1 + exp($5 - $3)), $4, $6 }' >wanted
    gphmmfwd -m four.hmm --alpha --groups in | cut -f 3- >got
    close_rows wanted got
    prints '# sequence t on off idle' gphmmdec -m four.hmm --posterior --groups -H /dev/null
    equal "$(printf '6\n9\n' | gphmmdec -m four.hmm --groups -O u8 | od -An -tu1 | xargs)" '1 1 3 1 2 3'
}

@test "a posterior path takes each step's likeliest state, or group" {
    table 20000 >in
    for groups in '' --groups; do
        gphmmdec -m four.hmm -g 1 -c 4 --posterior -H $groups in | awk -v OFS='\t' '
            NR == 1 { split(substr($0, 3), names); next }
            { best = 3; for (i = 4; i <= NF; i++) if ($i > $best) best = i; print $1, $2, names[best] }' >wanted
        gphmmdec -m four.hmm -g 1 -c 4 --path posterior $groups in | cmp - wanted
    done
    # State 1 is likeliest first, and then state 3, which cannot follow it.
    echo 'M=1 N=3 A: .5 .5 0  0 0 1  0 0 1 B: 1 1 1 pi: .4 .3 .3' >forked.hmm
    prints '1 1 1|1 2 3' gphmmdec -m forked.hmm --path posterior <<<'1 1'
    prints '1 2 -inf' gphmmdec -m forked.hmm --path posterior --score <<<'1 1'
    refuses 1 '"2" is impossible' gphmmdec -m strict.hmm --path posterior --split line <<<$'2\n1 2'
    equal "$output" $'1\t1\t2'
}

@test "kept columns and positions stay with their rows, in a file and in a stream" {
    table 60000 >in
    for report in gphmmdec 'gphmmdec --posterior' 'gphmmfwd --filter'; do
        $report -m four.hmm -g 1 -c 4 --keep 1-3,4 in | awk -v OFS='\t' '{ print $(NF - 3), $(NF - 2), $(NF - 1), $NF }' | cmp - in
    done
    { head -n 1000 in; sleep 0.1; tail -n +1001 in; } | gphmmdec -m four.hmm -g 1 --keep 2,3 >path
    cut -f 1,4,5 path | cmp - <(cut -f 1-3 in)
    cut -f 1,3- path | runs | cmp - <(gphmmdec -m four.hmm -g 1 --segments --positions 2,3 in)
    cut -f 1,3,4 path | awk '{ print $0, $3 }' | runs |
        cmp - <(gphmmdec -m four.hmm -g 1 -c 4 --segments --positions 2 in)
}

@test "kept text keeps its name, its quotes and its gaps" {
    printf '%s\n' 'who,"at, local",did' '007,"1,5",walk' ',NA,read' >in.csv
    prints 'sequence,t,state,"at, local",who,did|1,1,sunny,"1,5",007,walk|1,2,rainy,NA,,read' \
        gphmmdec -m weather.hmm -c did --keep '"at, local",1,did' -H -O csv in.csv
    prints '1 1 d x|1 2 d x|2 1 d y|2 2 d y' gphmmdec -m four.hmm --split line --keep 1 <<<$'x 9 9\ny 8 8'
    refuses 1 'stdin:3' gphmmdec -m four.hmm -g 1 --keep 2 <<<$'k x 9\nl y 9\nl z 1e200'
    equal "$output" $'k\t1\td\tx'
    equal "$(answers_at_once 'day,x\n007,9\n' gphmmfwd -m four.hmm --filter -c x --keep day | cut -f 8)" 007
}

@test "a forecast is what filtering makes of steps with no observation" {
    table 1500 | cut -f 1,4 >in
    awk '$1 != name && NR > 1 { for (i = 0; i < 3; i++) print name, "NA" } { name = $1; print }
        END { for (i = 0; i < 3; i++) print name, "NA" }' OFS='\t' in |
        gphmmfwd -m four.hmm -g 1 -c 2 --filter --keep 2 | grep NA | cut -f 2,4-7 >wanted
    # The stream pauses within a sequence, and just after the last step of one.
    { head -n 300 in; sleep 0.1; sed -n 301,699p in; sleep 0.1; tail -n +700 in; } |
        gphmmfwd -m four.hmm -g 1 --forecast 3 | cut -f 2- >got
    close_rows wanted got
    prints 'none 1 0.25 0.75|none 2 0.25 0.75|bad 3 nan nan|bad 4 nan nan|one 2 1 0|one 3 1 0' \
        gphmmfwd -m strict.hmm --forecast 2 <<<$'>none\n>bad\n12\n>one\n1'
}

@test "options that do not fit the report or the input are refused, or get a note" {
    refuses 2 'groups:' gphmmdec -m weather.hmm --groups <<<walk
    refuses 0 'no effect' gphmmfwd -m four.hmm --groups <<<1
    refuses 0 'no effect' gphmmdec -m four.hmm --posterior --path posterior <<<1
    refuses 2 '--segments' gphmmdec -m four.hmm --positions 1 <<<'1 1'
    refuses 2 '--segments' gphmmdec -m four.hmm --keep 1 --segments <<<'1 1'
    refuses 2 '--filter' gphmmfwd -m four.hmm --keep 1 <<<'1 1'
    refuses 2 'one column or two' gphmmdec -m four.hmm --segments --positions 1-3 <<<'1 2 3 4'
    refuses 2 'needs -O tsv' gphmmdec -m four.hmm --keep 1 -O f64 <<<'1 1'
    refuses 2 '--forecast' gphmmfwd -m four.hmm --forecast 0 <<<1
    refuses 1 'no column is named "day"' gphmmdec -m four.hmm --keep day <<<$'date x\n1 1'
    refuses 1 'FASTA has no columns' gphmmdec -m cpg.hmm --keep 1 <<<$'>chr\nACGT'
    printf '1 a\n' >two
    printf '1 a b\n' >three
    refuses 1 'had 1 in the first file' gphmmdec -m four.hmm -c 1 --keep 2- two three
}
