#!/usr/bin/env bats
# gphmmfwd, gphmmdec, gphmmfit and gprand hmm. Long expected values are from 40-digit arithmetic.
# shellcheck disable=SC2154 # bats sets output and stderr
load helpers

SAMPLES=$ROOT/samples/hmm

setup() {
    set -o pipefail
    cd "$BATS_TEST_TMPDIR" || return
    cp "$SAMPLES"/*.hmm .
    echo 'M=2 N=2 A: .9 .1 .2 .8 B: .8 .2 .3 .7 pi: .5 .5' >two.hmm
    echo 'M=2 N=2 A: .9 .1 0 1 B: .99 .01 .01 .99 pi: 1 0' >trap.hmm
    echo 'D=1 N=2 A: .5 .5 .5 .5 mean: 0 1 var: 1 1 pi: .5 .5' >normal.hmm
}

repeat() {
    head -c "$2" /dev/zero | tr '\0' "$1"
}

last_field() {
    "$@" | awk 'END { print $NF }'
}

lengths() {
    gphmmfwd "$@" | cut -f 1,2
}

# 1e7 steps that hold a state 2000 orders of magnitude down, and a sum that is known exactly: the
# states never change, so the likelihood is half of each one's product.
deep_trap() {
    echo 'M=3 N=2 alphabet: abc A: 1 0 0 1 B: .5 .495 .005 .5 .005 .495 pi: .5 .5' >deep.hmm
    { repeat a 6000000; repeat c 1000; repeat a 3997000; repeat b 2000; } >deep.txt
    near "$(last_field gphmmfwd -m deep.hmm "$@" deep.txt)" \
        "$(awk 'BEGIN { printf "%.17g", 9997001 * log(.5) + 1000 * log(.005) + 2000 * log(.495) }')" 1e-6
    prints '1 0 10000000 1' gphmmdec -m deep.hmm --segments "$@" deep.txt
    gphmmfit -m deep.hmm -n 1 --tol 0 "$@" deep.txt >fitted.hmm
    near "$(awk '/B:/ { getline; print $2 }' fitted.hmm)" 0.0002 1e-14
}

@test "every sweep agrees with the reference on logarithms" {
    unit hmm cpu "$(sample_size 1)"
}

@test "so do the builds for older processors" {
    GPTOOLS_SIMD=avx2 unit hmm cpu 0.5 2 4 8 13
    GPTOOLS_SIMD=baseline unit hmm cpu 0.3 3 9
}

@test "the k-mer table is right for zeros, tiny factors and large ones" {
    unit hmm_kmer
    GPTOOLS_SIMD=baseline unit hmm_kmer
}

@test "gpu: so it is on the GPU" {
    need_gpu
    unit hmm_kmer gpu
}

@test "slow: the reference, with long sequences and with many states" {
    unit hmm cpu 10
    unit hmm cpu 1 96 97 128 129 300
}

@test "gpu: every sweep agrees with the reference, also as on an older GPU" {
    need_gpu
    unit hmm gpu
    unit hmm gpu 1 96 97 128 129
    unit hmm gpu 15 130:1500
    GPTOOLS_GPU_PORTABLE=1 unit hmm gpu 1 3 17 65 129
}

@test "gpu: wide batches, which take the larger tiles, agree with the CPU" {
    need_gpu
    for case in '512 4500 20' '450 1000 9 sparse' '400 1000 9 banded' '330 1000 9' '300 1500 20 banded' \
        '200 3000 30 banded' '600 4096 9' '520 900 9 banded' '1100 1 3000' '100 9000 20'; do
        # shellcheck disable=SC2086 # the case is several words
        for device in cpu gpu; do hmm_sweep $device $case | cut -d ' ' -f 2 >$device.out; done
        agree 1e-12 cpu.out gpu.out
    done
}

@test "gpu: so do a few long sequences, whose A is split among blocks" {
    need_gpu
    unit hmm gpu 1 200:3 513:1
    for case in '512 1 2000 sticky' '1024 1 600 sticky' '300 9 300 sticky'; do
        # shellcheck disable=SC2086 # the case is several words
        for device in cpu gpu; do hmm_sweep $device $case | cut -d ' ' -f 2 >$device.out; done
        agree 1e-12 cpu.out gpu.out
    done
}

@test "each report of a sequence small enough to work out by hand" {
    echo 1 2 >in
    prints '1 2 -1.661' gphmmfwd -m two.hmm --digits 4 in
    prints '# sequence t loglik_so_far p1 p2|1 1 -0.5978 0.7273 0.2727|1 2 -1.661 0.4105 0.5895' \
        gphmmfwd -m two.hmm --digits 4 --filter -H in
    prints '1 1 -0.9163 -1.897|1 2 -2.551 -2.189' gphmmfwd -m two.hmm --digits 4 --alpha in
    prints '1 1 0.5263 0.4737|1 2 0.4105 0.5895' gphmmdec -m two.hmm --digits 4 --posterior in
    prints '1 1 2|1 2 2' gphmmdec -m two.hmm in
    prints '1 2 -2.477' gphmmdec -m two.hmm --digits 4 --score in
    prints 'sequence,start,end,state|1,0,2,2' gphmmdec -m two.hmm --segments -O csv -H in
}

@test "a state that underflows and later matters is not lost" {
    { yes 2 | head -n 200 || true; yes 1 | head -n 400 || true; } >in
    near "$(last_field gphmmfwd -m trap.hmm in)" -988.1639859879862 1e-9
    near "$(last_field gphmmdec -m trap.hmm --score in)" -988.1651204180567 1e-9
    equal "$(gphmmdec -m trap.hmm --posterior --digits 6 in | sed -n 200p)" $'1\t200\t1\t0'
    near "$(gphmmfwd -m trap.hmm --alpha in | awk 'NR == 200 { print $3 }')" -942.0007798135 1e-9
    deep_trap
}

@test "gpu: nor on the GPU" {
    need_gpu
    deep_trap -D gpu
}

@test "outliers, huge counts and unreachable states keep their digits" {
    near "$(echo 50 | last_field gphmmfwd -m normal.hmm)" -1202.1120857137646 1e-9
    echo 'D=1 N=2 A: 1 0 0 1 mean: 0 50 var: 1 1 pi: 1 0' >far.hmm
    near "$(echo 50 | last_field gphmmfwd -m far.hmm)" -1250.9189385332047 1e-9
    near "$(printf '1e12\n0\n' | last_field gphmmfwd -m normal.hmm --filter)" 0.3775406687981454 1e-14
    echo 'D=1 N=1 A: 1 rate: 1e12 pi: 1' >counts.hmm
    near "$(echo 1e12 | last_field gphmmfwd -m counts.hmm)" -14.73444909116903 1e-12
    echo 'N=2 A: 1 0 0 1 pi: .5 .5' >supplied.hmm
    near "$(printf '0 -5000\nNA NA\n-inf 1\n' | last_field gphmmfwd -m supplied.hmm)" -4999.69314718056 1e-9
}

@test "impossible and empty sequences" {
    echo 'M=2 N=2 A: .5 .5 .5 .5 B: 1 0 1 0 pi: .5 .5' >only.hmm
    printf 'T= 1\n1\nT= 0\nT= 3\n1 2 1\n' >in
    prints '1 1 0|2 0 0|3 3 -inf' gphmmfwd -m only.hmm in
    prints '1 1 -inf nan nan' gphmmfwd -m only.hmm --filter <<<2
    prints '1 0 0' gphmmfwd -m two.hmm /dev/null
    for report in --score --segments --posterior; do
        refuses 1 'in: sequence "3" is impossible' gphmmdec -m only.hmm "$report" in
        [[ $output == 1* ]]
    done
    refuses 1 'sequence "3" is impossible' gphmmfit -m only.hmm in
    refuses 1 'no observations' gphmmfit --states 2 --emission poisson /dev/null
}

@test "one impossible step in a long sequence is found before any of it is printed" {
    echo 'M=2 N=2 A: .5 .5 .5 .5 B: 1 0 1 0 pi: .5 .5' >only.hmm
    { repeat '\1' 1500000; repeat '\2' 1; repeat '\1' 5000; } >in
    for report in --segments --posterior '--path posterior'; do
        # shellcheck disable=SC2086 # the report may be two words
        refuses 1 'in: sequence "1" is impossible' gphmmdec -m only.hmm -j 1 -I u8 $report in
        [[ -z $output ]]
    done
    refuses 1 'sequence "1" is impossible' gphmmfit -m only.hmm -I u8 in
}

@test "ties take the lowest last state, then the lowest before it" {
    echo 'M=2 N=2 A: .5 .5 .5 .5 B: .5 .5 .5 .5 pi: .5 .5' >flat.hmm
    prints '1 0 3 1' gphmmdec -m flat.hmm --segments <<<'1 2 1'
    echo 'M=2 N=2 A: 0 1 1 0 B: .5 .5 .5 .5 pi: .5 .5' >swap.hmm
    prints '1 1 2|1 2 1' gphmmdec -m swap.hmm <<<'1 1'
    echo 'M=2 N=2 A: 1 0 0 1 B: .3 .7 .7 .3 pi: .5 .5' >mirror.hmm
    prints '1 0 6 1' gphmmdec -m mirror.hmm --segments <<<'1 1 1 2 2 2'
}

@test "paths are the same on any processor, across windows" {
    gprand hmm cpg.hmm -n 3e6 -S 1 -O u8 >bases
    same_on_every_cpu gphmmdec -m cpg.hmm --segments -I u8 bases
    gprand hmm regimes.hmm -n 1e5 -S 1 >series
    same_on_every_cpu gphmmdec -m regimes.hmm series
}

@test "gpu: paths are the CPU's, and the rest agrees with it" {
    need_gpu
    gprand hmm cpg.hmm -n 3e5 -S 1 >cpg.txt
    gprand hmm regimes.hmm -n 3e5 -S 1 >regimes.txt
    for name in cpg regimes; do
        same_on_gpu gphmmdec -m $name.hmm --segments $name.txt
        for command in 'gphmmfwd --filter' 'gphmmdec --posterior' 'gphmmfit -n 3 --tol 0'; do
            $command -m $name.hmm -D cpu $name.txt >cpu.out
            GPTOOLS_GPU_MEMORY=1.4e8 $command -m $name.hmm -D gpu $name.txt >gpu.out
            agree 1e-9 cpu.out gpu.out
        done
    done
    GPTOOLS_GPU_MEMORY=1e6 refuses 3 'MB free' gphmmfwd -m cpg.hmm -D gpu cpg.txt
}

@test "every form of the same symbols gives the same likelihood" {
    wanted=$(echo A C G NA T T | last_field gphmmfwd -m cpg.hmm)
    for text in '>x y\r\nacg\r\n\r\n;note\r\nNtT' 'R= 1\nT=6 1 2 3 NA 4 4' 'ACG na TT # end' 'A,c,G,,T;"T"' \
        '\xef\xbb\xbf# head\nA\nC\nG\nnull\nT\nT'; do
        equal "$(printf %b "$text" | last_field gphmmfwd -m cpg.hmm)" "$wanted"
        equal "$(printf %b "$text" | gzip | last_field gphmmfwd -m cpg.hmm)" "$wanted"
    done
    equal "$(printf '>x\nACGRTT\n' | last_field gphmmfwd -m cpg.hmm --unknown missing)" "$wanted"
    equal "$(printf '\1\2\3\0\4\4' | last_field gphmmfwd -m cpg.hmm -I u8 --unknown missing)" "$wanted"
    printf '%s\n' 1 2 3 NA 4 4 | columns -O npy >in.npy
    equal "$(gzip <in.npy | last_field gphmmfwd -m cpg.hmm)" "$wanted"
}

@test "long input reads alike whatever its line lengths" {
    gprand hmm cpg.hmm -n 7e5 -S 1 >lines
    gphmmfwd -m cpg.hmm lines >wanted
    tr -d '\n' <lines >joined
    tr '\n' ' ' <lines >spaced
    for width in 1 63 64 65 1000000; do
        { echo '>1'; fold -w $width joined; } >"fasta$width"
    done
    for file in joined spaced fasta*; do
        gphmmfwd -m cpg.hmm "$file" | cmp - wanted
        GPTOOLS_SIMD=baseline gphmmfwd -m cpg.hmm "$file" | agree 1e-12 wanted -
    done
    echo X >>lines
    refuses 1 'lines:700001: "X"' gphmmfwd -m cpg.hmm lines
    printf '\nX\n' >>fasta64
    refuses 1 'fasta64:10940: "X"' gphmmfwd -m cpg.hmm fasta64
}

@test "sequences are split by file, line, blank line, key and record" {
    printf '1 2\n\n# note\n1\n2 2 2\n' >in
    prints '1 6|2 6' lengths -m two.hmm in in
    prints '1 2|2 1|3 3' lengths -m two.hmm --split line in
    prints '1 2|2 4' lengths -m two.hmm --split blank in
    prints '1 2|2 1|3 3' lengths -m normal.hmm --split line in
    prints '1 1|2 2' lengths -m normal.hmm --split blank <<<$'1\n\n2\n3'
    prints 'a 2|b 1' lengths -m two.hmm -g 1 <<<$'a 1\na 2\nb 1'
    prints 'a 1|b 1' lengths -m normal.hmm -g id <<<$'x,id\n0.5,a\n1.5,b'
    prints 'a,1 2|b 1' lengths -m weather.hmm -g WHO -c did <<<$'title\nt,who,did\n1,"a,1",WALK\n2,"a,1",\n3,b,read'
    prints 'one 0|two 3|3 1' lengths -m cpg.hmm <<<$'>one\n>two words\nAC\nG\n>\nT'
    refuses 1 'stdin:3: the key "a" returns after other keys; bring its rows together with sort -s' \
        gphmmfwd -m two.hmm -g 1 <<<$'a 1\nb 2\na 1'
    refuses 0 'stdin:1: skipped the header "who did"' gphmmfwd -m weather.hmm -g 1 <<<$'who did\na walk'
}

@test "a table of named symbols loses no row to its titles, comments and quotes" {
    wanted=$(gphmmfwd -m weather.hmm -g 1 <<<$'a walk\na NA\nb read')
    reads() {
        for unknown in error missing; do
            equal "$(printf %b "$1" | gphmmfwd -m weather.hmm --unknown $unknown "${@:2}")" "$wanted" || return
        done
    }
    rows='a,walk\na,\nb,read'
    for head in '\xef\xbb\xbf"who","did"\r' '# who did\nwho,did' 'Those who did it\nexported\nwho,did' \
        '## who did' '# who,did\n# did is what who did' '# a 5 "nail\nwho,did,'; do
        reads "$head\n$rows" -g who -c did
    done
    reads '"who" "did"\n"1" "a" "walk"\n"2" "a" NA\n"3" "b" "read"' -g who -c did
    reads 'who,did,\na,walk,\na,,\nb,read,' -g who
    reads "2024,\"a,b\"\n$rows" -g '"2024"' -c '"a,b"'
    reads "a,walk\n$rows" -g a -c walk
    reads '"open\na,walk\na,"NA"\nb,read' -g 1 -c 2- --skip-lines 1
    reads '# a 5 "nail\na walk # or 6", maybe\na NA\nb read' -g 1
    reads 'a,"x;y",walk\na,z,\nb,z,read' -g 1 -c 3
    reads 'who did why\na walk to town, slowly\na NA\nb read on' -g who -c did
    reads 'who,did,why\na,walk\na,NA,rain\nb,read' -g who -c did
    prints '1 3' lengths -m weather.hmm -c 2 <<<$'a,walk\na,shop,late\na,read,,early'
    equal "$stderr" 'gphmmfwd: note: stdin:2: the row has more or fewer columns than the first; such rows are read all the same'
    gphmmfit --states 1 --emission categorical -c t <<<$'t,u,v\nT,1\nA,1,2' | grep -x 'alphabet: A T'
    prints 'a 2|b 1' lengths -m weather.hmm -g 1 <<<$'Diary,,\nMay,,\nwho,did,\na,,\na,walk,\nb,read,'
    prints '1 2' lengths -m weather.hmm -c 2 <<<$'a walk\na shop late'
    prints '1 3' lengths -m weather.hmm -c did <<<$'did\nwalk\n""\nshop'
    prints 'a 1' lengths -m weather.hmm -g 1 -c 3 <<<$'Survey\n\nwho,t,did\na,1,walk'
    contains "$stderr" 'stdin:1: skipped the title "Survey"'
    refuses 0 'stdin:1: "did" is taken for a step' gphmmfwd -m weather.hmm -c 1 --unknown missing <<<did
    gphmmfit --states 1 --emission categorical -c t <<<$'# t is the base\nt\nT\nA' | grep -x 'alphabet: A T'
}

@test "a table whose symbols could be taken from the wrong column is refused" {
    bad() { refuses 1 "$1" gphmmfwd -m weather.hmm "${@:3}" < <(printf %b "$2"); }
    bad 'stdin:3: the row has 3 columns, but the first data row has 2' 'who,did\na,walk\nb,,shop' -c did
    bad 'stdin:2: the row has 2 columns, but the first data row has 3' 'a,walk,1\nb,' -c 2
    bad 'stdin:2: the row has 3 columns, but the header on line 1 has 2' 'who\tdid\n1\ta\twalk' -c did --unknown missing
    bad 'stdin:2: the row has 1 column, but the header on line 1 has 2' 'who,did\nwalk\na,shop' -c did
    bad 'stdin:2: 2 columns are named "did"' 'did,did\nwalk,shop' -c did
    bad 'stdin:1: there is no column 3' 'a,walk\nb,shop' -c 3
    bad 'stdin:2: "b" is not a symbol' 'a,walk\nb,shop' -c 1
    bad 'stdin:2: "b" is not a symbol' 'a\nb walk' -c 1
    bad 'stdin:1: the symbols could be in 2 columns' 'a,1,walk' -g 1
    bad 'stdin:2: column 1: the text holds a NUL' 'a,walk\nb\0,shop' -g 1
    refuses 2 'with --no-header' gphmmfwd -m weather.hmm -c did --no-header <<<did
}

@test "names: case counts if the alphabet has both, and binary output has numbers" {
    echo 'M=3 N=2 alphabet: a A N states: "x y" z A: 1 0 0 1 B: 1 0 0 0 .5 .5 pi: .5 .5' >cased.hmm
    prints 'p 0 2 x y|q 0 2 z' gphmmdec -m cased.hmm --segments <<<$'>p\naa\n>q\nAN'
    equal "$(gphmmdec -m cased.hmm -O u8 <<<$'>p\na\n>q\nN' | od -An -tu1 | xargs)" '1 1 1 2 1 2'
    gphmmfit -m cased.hmm -n 0 /dev/null >again.hmm
    gphmmfit -m again.hmm -n 0 /dev/null | cmp - again.hmm
    grep -qx 'states: "x y" z' again.hmm
}

@test "a slow stream is answered line by line" {
    equal "$(answers_at_once '1\n' gphmmfwd -m two.hmm --filter --digits 2)" $'1\t1\t-0.6\t0.73\t0.27'
    equal "$(answers_at_once '0.5\n' gphmmfwd -m normal.hmm --filter --digits 2)" $'1\t1\t-1\t0.5\t0.5'
    equal "$(answers_at_once '1 2\n' gphmmdec -m two.hmm --split line --segments)" $'1\t0\t2\t2'
}

@test "bad observations are refused with file and line" {
    refuses 1 'stdin:2: "3" is not a symbol from 1 to 2' gphmmfwd -m two.hmm <<<$'T= 2\n1 3'
    refuses 1 'stdin:1: "0" is not a symbol' gphmmfwd -m two.hmm <<<0
    refuses 1 'stdin:1: "12" is not a symbol' gphmmfwd -m two.hmm <<<12
    refuses 1 'stdin:3: T= 3, but 2 symbols follow' gphmmfwd -m two.hmm <<<$'T= 1\n1\nT= 3\n1 2'
    [[ $output == 1$'\t'1* ]]
    refuses 1 'stdin:1: T= 1, but 2 symbols follow' gphmmdec -m two.hmm <<<$'T= 1\n1 2'
    refuses 1 'T= 1000000000000000000, but 1 symbol follows' gphmmfwd -m two.hmm <<<'T= 1e18 1'
    refuses 1 'T= has no number' gphmmfwd -m two.hmm <<<'T='
    refuses 1 'stdin:3: "N" is not a symbol of' gphmmfwd -m cpg.hmm --unknown error <<<$'>x\nAC\nGN'
    refuses 1 'FASTA needs a model that names' gphmmfwd -m two.hmm <<<$'>x\nAC'
    refuses 1 'stdin:1: the model takes 1 number a step, but the row has 2' gphmmfwd -m normal.hmm <<<'1 2'
    refuses 1 'stdin:2: column 1: inf is not' gphmmfwd -m normal.hmm <<<$'1\ninf'
    refuses 1 '2.5 is not a count' gphmmfit --states 2 --emission poisson <<<2.5
    refuses 1 'stdin:1: no column is named "x"' gphmmfwd -m weather.hmm -c x <<<'a,b'
    refuses 1 'no column is named "read"' gphmmfwd -m weather.hmm -c read < <(yes walk | head -n 200 && echo read)
    refuses 1 'is a word of over 1024 bytes' gphmmfwd -m two.hmm /dev/zero
    printf '>x\nACGT\n' | gzip | head -c 20 >cut.gz
    refuses 1 'cut short' gphmmfwd -m cpg.hmm cut.gz
}

@test "a spreadsheet's #N/A among bare observations is no comment" {
    refuses 1 'stdin:1: "#N/A" is not a symbol' gphmmfwd -m cpg.hmm <<<$'#N/A\nA'
    prints '1 3' lengths -m normal.hmm --split line <<<'1,#N/A,3'
    refuses 1 'stdin:1: "#DIV/0!" is not a number' gphmmfwd -m normal.hmm --split line <<<'1,#DIV/0!,3'
    prints '1 3' lengths -m cpg.hmm --unknown missing <<<$'A\n#N/A\nC #\n#N'
    # Here it straddles the end of the first read.
    { repeat A 262141; echo ' #N/A C'; } >in
    prints '1 262143' lengths -m cpg.hmm --unknown missing in
}

@test "the options of tables act on bare observations too" {
    wanted=$(last_field gphmmfwd -m cpg.hmm <<<'A NA G')
    for text in 'A ? G' 'A?G' '% x\nA\n? % y\nG' '% x\n>s\nA?\n% y\nG'; do
        equal "$(printf %b "$text" | last_field gphmmfwd -m cpg.hmm --na '?' --comment %)" "$wanted"
    done
    equal "$(last_field gphmmfwd -m cpg.hmm --has-header <<<$'# x\ntag\nA\nNA\nG')" "$wanted"
    wanted=$(last_field gphmmfwd -m normal.hmm <<<$'1000\nNA\n2')
    equal "$(last_field gphmmfwd -m normal.hmm --split line --thousands ' ' --na -9 <<<'1 000;-9.0;€2')" "$wanted"
    refuses 0 'no effect on FASTA' gphmmfwd -m cpg.hmm --split line <<<$'>s\nAC'
    refuses 1 '"#2" is not a symbol' gphmmfwd -m two.hmm <<<'1,#2,1'
    refuses 1 'stdin:1: this is JSON' gphmmfit --states 1 --emission categorical <<<'["a", "b"]'
}

@test "names with blanks or quotes in them read back" {
    echo 'M=4 N=1 alphabet: hot "hot tea" tea "5"" pot" A: 1 B: .5 .25 .125 .125 pi: 1' >tea.hmm
    for columns in '' '-c 1'; do
        # shellcheck disable=SC2086 # no word, or two
        prints '1 4 -5.545' gphmmfwd -m tea.hmm --digits 4 $columns <<<$'hot\nhot tea\n"5"" pot"\nhot tea'
    done
}

@test "a header or a table that passes for symbols while the alphabet is learnt gets a note" {
    fit() { gphmmfit --states 1 --emission categorical -S 1 "$@"; }
    refuses 0 '"roll" is read as a symbol' fit <<<$'roll\n1\n2\n1'
    refuses 0 '"act" is read as a symbol' fit -c 2 <<<$'t,act\n1,eat\n2,eat'
    refuses 0 'the lines look like a table' fit <<<$'ann,eat\nann,nap\nbob,eat'
    for text in $'a b a\nb a b' $'eat\nnap\neat' $'1\n2\n2'; do
        run --separate-stderr fit <<<"$text"
        equal "$status $stderr" '0 '
    done
}

@test "bad models are refused with file and line" {
    bad() { printf %b "$2" >bad.hmm && refuses 1 "bad.hmm:$1" gphmmfwd -m bad.hmm /dev/null; }
    bad '3: A: ends after 3 of its 4 numbers' 'N= 2\nA: 1 0\n0'
    bad '2: A: "-0.1" is a negative probability' 'N= 1\nA: -0.1 pi: 1'
    bad '1: the model ends without B:' 'M=2 N=1 A: 1 pi: 1'
    bad '1: the model ends without var:' 'D=1 N=1 A: 1 mean: 0 pi: 1'
    bad '1: "1" is not a keyword, and A: already has its 1 number' 'N=1 A: 1 1 pi: 1'
    bad '1: N= "1e18" is not a whole number from 1 to 8192' 'N=1e18'
    bad '1: A: "nan" is not a finite number' 'N=1 A: nan'
    bad '1: A: "1e-400" is too small' 'N=1 A: 1e-400'
    bad '1: var: "0" is too small for a variance' 'D=1 N=1 var: 0'
    bad '2: alphabet: has 3 names, but M= 2' 'M=2 N=1\nalphabet: a b c\nA: 1 B: 1 0 pi: 1'
    bad '1: the name "a" is there twice' 'states: a a'
    bad '2: N= was given before, on line 1' 'N=1\nN=1'
    bad '1: the model ends without N=' ''
}

@test "rows that do not sum to 1 are used as written, or rescaled" {
    printf 'M = 2 N=1\nA: 1 # stays\nB: 3 1\npi: 1' >loose.hmm
    prints '1 1 1.1' gphmmfwd -m loose.hmm --digits 2 <<<1
    contains "$stderr" 'loose.hmm:3: row 1 of B: sums to 4'
    prints '1 1 -0.29' gphmmfwd -m loose.hmm --digits 2 --normalize <<<1
    equal "$stderr" ''
}

@test "bad command lines, and a full disk" {
    refuses 2 'give a model with -m' gphmmfwd
    refuses 2 'both come from stdin' gphmmfwd -m -
    refuses 2 --alpha gphmmfwd -m two.hmm --filter --alpha
    refuses 2 --split gphmmdec -m two.hmm -g 1 --split line
    refuses 2 --emission gphmmfit --states 2
    refuses 2 --states gphmmfit -m two.hmm --restarts 2
    for tool in gphmmfwd gphmmdec gphmmfit; do
        refuses 1 'No space left' sh -c "echo 1 | $tool -m two.hmm >/dev/full"
    done
}

@test "training: a state never visited keeps its rows, and a large offset costs nothing" {
    echo 'M=2 N=2 A: 1 0 .5 .5 B: .5 .5 .4 .6 pi: 1 0' >dead.hmm
    gphmmfit -m dead.hmm -n 1 --tol 0 <<<'1 1 1 2' | grep -v '#' >fitted.hmm
    equal "$(xargs <fitted.hmm)" 'M= 2 N= 2 A: 1 0 0.5 0.5 B: 0.75 0.25 0.4 0.6 pi: 1 0'
    echo 'D=1 N=1 A: 1 mean: 0 var: 1 pi: 1' >one.hmm
    printf '%s\n' 999999999 1000000000 1000000001 | gphmmfit -m one.hmm -n 1 --tol 0 >fitted.hmm
    contains "$(xargs <fitted.hmm)" 'mean: 1000000000 var: 0.6666666666666666'
    refuses 0 'settled on one value' gphmmfit -m one.hmm <<<$'5\n5'
}

@test "training never lowers the likelihood, and its output reads back exactly" {
    gprand hmm visits.hmm -n 3000 -S 1 >events
    gphmmfit --states 3 --emission categorical -n 40 --tol 0 -S 1 -v events >fitted.hmm 2>log
    awk '/iteration/ { fell += count++ && !($NF >= last); last = $NF } END { exit fell || count != 41 }' log
    near "$(last_field gphmmfwd -m fitted.hmm events)" "$(awk '/# loglik/ { print $3 }' fitted.hmm)" 1e-9
    gphmmfit -m fitted.hmm -n 0 events | grep -v '#' | cmp - <(grep -v '#' fitted.hmm)
    grep -qx 'alphabet: cart login logout pay search view' fitted.hmm
    gphmmfit --states 3 --emission categorical -n 40 --tol 0 -S 1 events | cmp - fitted.hmm
}

@test "training from nothing does at least as well as the model that made the data" {
    echo 'D=2 N=2 A: .9 .1 .2 .8 rate: 1 40 6 30 pi: .5 .5' >poisson.hmm
    cp regimes.hmm gaussian.hmm
    cp two.hmm categorical.hmm
    for kind in poisson:2 gaussian:3 categorical:2; do
        gprand hmm "${kind%:*}.hmm" -n 4000 -S 3 >in
        gphmmfit --emission "${kind%:*}" --states "${kind#*:}" --restarts 3 -S 1 in >fitted.hmm
        truth=$(last_field gphmmfwd -m "${kind%:*}.hmm" in)
        near "$(last_field gphmmfwd -m fitted.hmm in)" "$(awk "BEGIN { print $truth + 10 }")" 10
    done
}

@test "an alphabet of over 255 symbols is learnt and used" {
    { seq 300; echo NA; } >numbers
    seq -f 'w%g' 300 >words
    for file in numbers words; do
        gphmmfit --states 1 --emission categorical -S 1 $file >fitted.hmm
        near "$(last_field gphmmfwd -m fitted.hmm $file)" -1711.13474239686 1e-9
    done
}

@test "models that version 0.1.0 wrote still open whole" {
    for model in "$ROOT"/tests/data/hmm/{gaussian,names,poisson,supplied}.hmm; do
        gphmmfit -m "$model" -n 0 /dev/null | grep -v '^#' | diff - <(grep -v '^#' "$model")
        near "$(last_field gphmmfwd -m "$model" "${model%.hmm}.txt")" "$(awk '/^# loglik/ { print $3 }' "$model")" 1e-10
    done
}

@test "gprand hmm: its streams are permanent" {
    echo 'D=3 N=2 A: .9 .1 .2 .8 rate: 0 2 50 1 7 1e6 pi: .5 .5' >poisson.hmm
    echo 'D=3 N=2 A: .9 .1 .2 .8 mean: 0 2 50 1 7 9 var: 1 2 3 4 5 6 pi: .5 .5' >gaussian.hmm
    draw() { gprand hmm "$1.hmm" -n 6e5 -S 7 --stream 1 --with-states -O f64 | cksum; }
    equal "$(draw cpg)" '649454109 9600000'
    equal "$(draw poisson)" '3168607330 19200000'
    equal "$(draw gaussian)" '3811008632 19200000'
    same_on_every_cpu gprand hmm gaussian.hmm -n 3e4 -S 7
}

@test "gprand hmm follows its model" {
    gprand hmm weather.hmm -n 2e5 -S 1 --with-states >rows
    near "$(awk 'last == "rainy" { n++; k += $1 == "sunny" } { last = $1 } END { print k / n }' rows)" 0.4 0.01
    near "$(awk '$1 == "sunny" { n++; k += $2 == "read" } END { print k / n }' rows)" 0.1 0.005
    gprand hmm weather.hmm -n 3 --offset 199997 -S 1 --with-states | cmp - <(tail -n 3 rows)
    equal "$(gprand hmm weather.hmm -n 2e5 -S 1 --hist 0.5:3.5:3 | awk 'END { print $3 }')" "$(grep -c read rows)"
    near "$(gprand hmm regimes.hmm -n 2e5 -S 1 --with-states |
        awk '$1 == "high" { n++; s += ($2 - 2.5)^2 } END { print s / n }')" 1.5 0.05
    refuses 2 'one chain' gprand hmm two.hmm -k 2
    refuses 2 'for the distribution hmm' gprand normal --with-states
    echo 'M=1 N=1 A: 0 B: 1 pi: 1' >stuck.hmm
    refuses 1 'row 1 of A: sums to 0' gprand hmm stuck.hmm
}

@test "the samples find the islands and the odd visit" {
    "$SAMPLES/islands.sh" >islands.bed
    gprand hmm cpg.hmm -n 60000 -S 1 --with-states >truth
    near "$(awk 'NR == FNR { for (t = $2; t < $3; t++) inside[t + 1]; next }
        { right += (FNR in inside) == /[+]/ } END { print right / FNR }' islands.bed truth)" 1 0.015
    [[ -s islands.bed ]]
    equal "$("$SAMPLES/surprise.sh" | awk 'NR == 1 { print $1 }')" u08
}

@test "the sample of regimes draws its picture" {
    need_command gnuplot
    "$SAMPLES/regimes.sh" | grep -qx 'N= 3'
    [[ -s regimes.png ]]
}

@test "slow: 250 million bases decode in under 2 GB, and the forward pass in constant memory" {
    record() { echo '>chr'; gprand hmm cpg.hmm -n 2.5e8 -S 1 -O u8 | tr '\1\2\3\4' ACGT; }
    record >big.fa
    limited() { (ulimit -v "$1" && "${@:2}" -m cpg.hmm -j 2 big.fa); }
    equal "$(limited 200000 gphmmfwd | cut -f 2)" 250000000
    equal "$(limited 1900000 gphmmdec --score | cut -f 2)" 250000000
    equal "$(limited 1900000 gphmmdec --posterior -O f64 | wc -c)" 20000000000
}

@test "after T=, digits number the symbols of an alphabet, and two together are no symbol" {
    echo 'M= 4 N= 1 alphabet: ACGT A: 1 B: 0.1 0.2 0.3 0.4 pi: 1' >letters.hmm
    gprand int 1 4 -n 999 -S 1 >numbers.txt
    equal "$(cat <(echo T= 999) numbers.txt | gphmmfwd -m letters.hmm)" \
        "$(tr 1234 ACGT <numbers.txt | gphmmfwd -m letters.hmm)"
    for bad in 11 5; do
        refuses 1 'stdin:1001: ' gphmmfwd -m letters.hmm < <(echo T= 1000 && cat numbers.txt && echo "$bad")
    done
}

@test "slow: a state that sinks in the middle of 1e8 symbols is not lost" {
    # The states never change, and only symbols 1 and 2 tell them apart.
    echo 'M= 3 N= 2 A: 1 0 0 1 B: 0.49 0.01 0.5 0.01 0.49 0.5 pi: 0.5 0.5' >two.hmm
    for stretch in 50000000:3 400:1 800:2 50000000:3; do
        head -c "${stretch%:*}" /dev/zero | tr '\0' "\\${stretch#*:}"
    done >symbols.bin
    near "$(gphmmfwd -m two.hmm -I u8 symbols.bin | cut -f 3)" \
        "$(awk 'BEGIN { printf "%.6f", 100000001 * log(0.5) + 400 * log(0.01) + 800 * log(0.49) }')" 0.007
}

@test "a NUL or a misplaced > in FASTA is refused, even if unknown symbols are missing" {
    refuses 1 'stdin:2: a record' gphmmfwd -m cpg.hmm --unknown missing <<<$'>x\nAC>cat\nGT'
    refuses 1 'stdin:2: a NUL byte' gphmmfwd -m "$ROOT/samples/hmm/cpg.hmm" --unknown missing < <(printf '>x\nA\0C\n')
}

@test "lines passed over at the top of a file add no steps" {
    printf 'A\nC\nG\nT\n' >bare
    printf '>s\nGATTACA\n' >fasta
    for top in '# x\n' '\n\n\n\n' "$(repeat '\n' 5000 | sed 's/^/\\n/' | tr -d '\n')"; do
        for file in bare fasta; do
            { printf %b "$top" && cat $file; } >topped
            equal "$(gphmmfwd -m cpg.hmm <topped)" "$(gphmmfwd -m cpg.hmm <$file)"
        done
    done
    equal "$({ echo bases && cat bare; } | lengths -m cpg.hmm --skip-lines 1)" $'1\t4'
}
