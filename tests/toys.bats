#!/usr/bin/env bats
# gptoys. Exact values come from enumerating the outcomes in 40-digit arithmetic.
# shellcheck disable=SC2154,SC2086 # bats sets stderr; a job is several words
load helpers

TOYS=$ROOT/samples/toys

# report OBSERVED [OPTION]...: runs gptoys on counts parted by blanks.
report() {
    run --separate-stderr gptoys -S 7 "${@:2}" <<<"$1"
    [[ $status == 0 ]] || fail "status $status: $stderr"
}

# agrees KEY EXACT: within 4.5 of its quoted errors, which is at most 5%.
agrees() {
    local error
    error=$(value "$1_err")
    near "$error" 0 "$(awk "BEGIN { print 0.05 * $2 }")" &&
        near "$(value "$1")" "$2" "$(awk "BEGIN { print 4.5 * $error + 1e-7 * $2 }")"
}

# within KEY EXACT SHARE
within() {
    near "$(value "$1")" "$2" "$(awk "BEGIN { print $3 * $2 }")"
}

# One job for each kernel and each way of using it.
list_jobs() {
    awk 'BEGIN { for (i = 0; i < 300; i++) print 0.02 * 1.06 ^ i }' >wide_bkg.txt
    awk '{ print int($1) }' wide_bkg.txt >wide.txt
    head -n 250 wide_bkg.txt >tabled_bkg.txt
    head -n 250 wide.txt >tabled.txt
    awk '!/#/ { print $1 + (NR == 14 ? 70 : 0) }' "$TOYS/obs.txt" >far.txt
    cp "$TOYS"/{obs,bkg,sig,syst}.txt .
    local both='-b bkg.txt -s sig.txt' statistic
    for statistic in deviance pearson llr fitmu bump ks ad; do
        echo "$both obs.txt -t $statistic -n 3001 --dump"
        echo "$both obs.txt -t $statistic -n 3001 --dump --under sb --bkg-syst syst.txt --sig-syst syst.txt --kappa 1.1"
        echo "$both far.txt -t $statistic -n 5003"
        echo "$both far.txt -t $statistic -n 5003 --bkg-syst syst.txt"
    done
    echo '-b wide_bkg.txt wide.txt -n 9001 --dump'
    echo '-b tabled_bkg.txt tabled.txt -n 20001 --dump'
    echo "$both obs.txt -n 300007 --method plain --cls"
    echo "$both obs.txt -n 100003 --hist -60:20:80 --tails"
    echo "$both obs.txt -n 10000 --limit"
    echo "$both obs.txt -n 2000 --interval"
}

@test "tables, kernels and statistics match their references" {
    unit toys
}

@test "toys with a fixed total are multinomial" {
    unit toys_multinomial
}

@test "the errors of p, CLs and limits are true on random models" {
    unit toys_calibration cpu "$(sample_size 4)"
}

@test "slow: they cover 93% or more of a thousand models" {
    unit toys_calibration cpu 100 20000 2>&3
}

@test "the report has its keys in order" {
    report '9 1 0 2' -b 5.2,2.9,1.3,0.4
    equal "$(cut -f 1 <<<"$output" | xargs)" 'statistic bins q_obs method toys extreme p p_is p_err p_low p_high z seed'
    equal "$(value statistic) $(value bins) $(value method) $(value toys) $(value p_is) $(value seed)" 'deviance 4 plain 1000000 estimate 7'
    near "$(value q_obs)" 9.7825173 1e-7
    agrees p 0.040117475
    near "$(value z)" 1.7493 0.01
    near "$(value p_high)" "$(awk "BEGIN { print $(value p) + 1.96 * $(value p_err) }")" 3e-6
}

@test "ties count, among equal bins too" {
    report '5 0 2' -b 2,2,2 -t pearson
    agrees p 0.093382621
    report '3 0 1 0 2' -b 0.7,0.7,0.7,0.7,0.7
    agrees p 0.078423446
    report '3 0 1 0 2' -b 0.7,0.7,0.7,0.7,0.7 -t pearson
    agrees p 0.072043063
    report 3 -b 1 -s 2
    agrees p 0.080301397
    report '2 0 1' -b 0.1,0.2,0.7 -s 0.3,0.6,2.1 -t fitmu
    agrees p 0.080301397
}

@test "a bin of tiny weight still breaks a tie" {
    # P(N1 > 3) + P(N1 = 3) P(N2 >= 1)
    report '3 1' -b 1,1 -s 2,1e-9
    agrees p 0.057745517
}

@test "large counts are drawn exactly" {
    report 100020001 -b 1e8 -s 20000
    agrees p 0.022750132
    report 1000000063245553 -b 1e15 -s 1e7
    agrees p 0.022750132
}

@test "only an impossible observation has p = 0" {
    report '1 2' -b 0,2
    equal "$(value q_obs) $(value p) $(value p_is) $(value z)" 'inf 0 exact inf'
    report '0 0' -b 0,2
    agrees p 0.15189889
    report 15 -b 1 -n 1e5 --method plain
    equal "$(value extreme) $(value p_is)" '0 upper_limit'
    within p 2.9956874e-5 1e-6
    report 200 -b 1 -s 100
    equal "$(value p) $(value p_is)" '1e-307 upper_limit'
    near "$(value z)" 41.462819 1e-3
}

@test "far tails choose importance sampling" {
    report '8 11 7' -b 2.5,1.2,0.4 -s 4,7,5
    equal "$(value method)" importance
    agrees p 6.0045627e-16
    report 30 -b 3 -s 20 --kappa 1.2
    agrees p 1.9820063e-15
}

@test "any of many large nuisances may carry an excess" {
    # P(total >= 14), by convolving each bin's quadrature
    awk 'BEGIN { for (i = 0; i < 20; i++) { for (j = 0; j < 20; j++) printf "%d ", 1 + (i == j); print "" } }' >own.txt
    awk 'BEGIN { for (i = 0; i < 20; i++) print i < 14, 0.02, 1 }' >table.txt
    report '' -c 1 -b @2 -s @3 --bkg-syst own.txt table.txt -n 1e5
    agrees p 1.1107657e-14
}

@test "ks and ad test the shape alone" {
    # P(|X - 250| >= 5) and P(|X - 250| >= 50), for X binomial(500, 1/2)
    for options in '-b 25000,25000' '-b 1e-300,1e-300 --kappa 1000'; do
        report '255 245' $options -t ks -n 1e5
        agrees p 0.68736331
        report '300 200' $options -t ad -n 1e5
        agrees p 8.9400665e-06
    done
    # With no observation, a toy of these means is nearly always empty.
    equal "$(gptoys -b 1e-9,1e-9 -t ks -n 99 --dump -S 1 </dev/null | sort -u)" 0
    equal "$(gptoys -b 1e-9,1e-9 -t ks -n 99 --dump -S 1 <<<'1 0' | sort -u)" 0.5
}

@test "auto is no worse than plain toys, however few" {
    for toys in 30 200 2000; do
        for observed in 9 12 20; do
            report $observed -b 3 -s 1 --kappa 1.3 -n $toys --method plain
            plain="$(value p_is) $(value p_low) $(value p_high)"
            report $observed -b 3 -s 1 --kappa 1.3 -n $toys
            awk '{ exit !($6 - $5 <= $3 - $2 && ($1 != "estimate" || $4 == $1)) }' \
                <<<"$plain $(value p_is) $(value p_low) $(value p_high)" || fail "for $observed in $toys"
        done
    done
}

@test "few extreme toys get a note, and all of them leave an error" {
    report 9 -b 3 -s 1 -n 1000 --method plain
    contains "$stderr" 'its error is rough'
    report 1 -b 9 -s 1 -n 100
    equal "$(value p) $(value p_err)" '1 0.01'
}

@test "no magnitude makes a loop hang, or a result NaN" {
    for statistic in deviance pearson llr fitmu bump ks ad profile; do
        options=
        [[ $statistic == @(llr|fitmu|profile) ]] && options='--cls --interval'
        [[ $statistic == profile ]] && options+=' --profile'
        while read -r b s observed kappa; do
            run timeout 120 gptoys -q -S 1 -n 200 -t $statistic -b $b -s $s ${kappa:+--kappa $kappa} $options <<<"$observed"
            [[ $status == [01] && $output != *nan* ]] || fail "$statistic $b $s $observed $kappa: $status $output"
        done <<'END'
1e-300,1 1,1 1,1
1e-50,1e-300 1e15,1e-300 1000000000000000,0 1000
1e-20,1e15 1e-300,1e-9 50,0 1.0000001
1e15,1e-100 1,1e15 0,10000
1e9,1e9 1e4,0 1000500000,999500000 3
END
    done
    report 1 -b 1e-50 -t pearson -n 200
    agrees p 1e-50
}

@test "a job of ten toys builds no large tables" {
    [[ -z ${GPTOOLS_SANITIZE-} ]] || skip 'sanitizers need much address space'
    awk 'BEGIN { for (i = 0; i < 30000; i++) print 10000 }' >flat.txt
    (ulimit -v 200000 && gptoys -D cpu -j 1 -b flat.txt -n 10 -S 1 --dump /dev/null) >values.txt
    near "$(awk '{ sum += $1 } END { print sum / NR }' values.txt)" 30000 350
}

# stop SIGNAL STATUS OBSERVED [OPTION]...: signals gptoys once it catches both signals.
stop() {
    gptoys -S 1 "${@:4}" <<<"$3" >stopped.txt 2>said.txt &
    local job=$! ended=0 caught=0
    until (((0x$caught & 0x4002) == 0x4002)); do
        sleep 0.01
        caught=$(awk '/^Name/ { name = $2 } /^SigCgt/ { print name == "gptoys" ? $2 : 0 }' "/proc/$job/status")
    done
    kill -s "$1" $job
    wait $job || ended=$?
    equal "$ended" "$2"
    contains "$(cat said.txt)" "note: stopped by SIG$1 after"
    output=$(cat stopped.txt)
}

@test "a signal gives the result of the toys done so far" {
    stop INT 130 4 -b 3 -s 1 -n 1e15 --method plain --cls --limit --interval
    equal "$(value limit) $(value expected_0) $(value mu_high)" 'nan nan nan'
    near "$(value p)" 0.35276811 "$(awk "BEGIN { print 5 * $(value p_err) }")"
    near "$(value clb)" 0.81526324 "$(awk "BEGIN { print 5 * $(value clb_err) }")"
    whole=$(gptoys -S 1 -b 3 -s 1 -n "$(value toys)" --method plain <<<4)
    equal "$(head -n 13 stopped.txt)" "$whole"
    stop TERM 143 4 -b 3 -s 1 --kappa 1.2 --profile -n 1e15
    (($(value toys) > 0))
    stop TERM 143 4 -b 3 -n 1e15 --hist 0:1e9:1
    contains "$(cat said.txt)" "after $(cut -f 3 stopped.txt) toys"
    stop TERM 143 4 -b 3 -s 1 -n 1e5 --scan 1:2:1e6
    equal "$(awk 'NF != 7' stopped.txt)" ''
}

@test "shards that a signal stopped merge, with a note" {
    toys=0
    for shard in 1 2; do
        stop TERM 143 4 -b 3 -s 1 -n 1e15 --method plain --shard $shard/2
        cat stopped.txt >>parts.txt
        toys=$((toys + $(grep -o '[0-9]* toys' said.txt | cut -d ' ' -f 1)))
    done
    run --separate-stderr gptoys --merge parts.txt
    equal "$(value toys)" $toys
    near "$(value p)" 0.35276811 "$(awk "BEGIN { print 5 * $(value p_err) }")"
    contains "$stderr" 'toys are missing'
}

@test "where importance sampling cannot serve, a note says so and p is a bound" {
    report '90 0 0' -b 30,30,30 --profile -n 1e4
    equal "$(value method) $(value p_is)" 'plain upper_limit'
    contains "$stderr" 'importance sampling cannot be trusted'
    report 25 -b 3 -s 20 -n 10 --method importance
    equal "$(value p_is)" upper_limit
    near "$(value p)" 1e-13 0.97e-13
    contains "$stderr" 'this is an upper limit'
}

@test "--precision stops early, or says that it could not" {
    report '9 1 0 2' -b 5.2,2.9,1.3,0.4 -n 1e12 --precision 0.01
    equal "$(value toys)" 262144
    agrees p 0.040117475
    report '9 1 0 2' -b 5.2,2.9,1.3,0.4 -n 5000 --precision 0.01
    equal "$(value toys)" 5000
    contains "$stderr" 'ran out'
}

@test "a table of factors is the same nuisance as --kappa" {
    printf '1.2 1\n1.2 1\n1.2 1\n' >factors.txt
    for how in '--kappa 1.2' '--bkg-syst factors.txt'; do
        report '6 6 3' -b 4.5,2.2,0.7 -s 0.8,2.1,1.5 $how --cls -n 3e5
        agrees p 0.0028522695
        agrees cls 0.82900757
    done
}

@test "tables of factors are paired by name, or with a note by position" {
    printf 'jes,lumi\n1.3,1\n' >bkg.csv
    printf 'lumi,jes\n1,1.3\n' >named.csv
    printf 'a,b\n1.3,1\n' >other.csv
    for table in named other; do
        report 12 -b 10 -s 10 --bkg-syst bkg.csv --sig-syst $table.csv --cls -n 1e5
        # P(N <= 12) at the mean 20 * 1.3^x, by quadrature
        agrees clsb 0.10943
        equal "$(grep -c 'paired by position' <<<"$stderr")" "$([[ $table == other ]] && echo 1 || echo 0)"
    done
}

@test "an index column is no nuisance" {
    job='-b 10,10,10 -n 999 -S 1 --bkg-syst'
    printf '1.1\n1.2\n1.1\n' >clean.txt
    gptoys $job clean.txt <<<'15 15 15' >wanted.txt
    for table in ',jes\n0,1.1\n1,1.2\n2,1.1' '"","jes"\n"1",1.1\n"2",1.2\n"3",1.1' 'Bin jes\n4 1.1\n7 1.2\n9 1.1' \
        ',Unnamed: 0,jes\n0,0,1.1\n1,1,1.2\n2,2,1.1' '1 1.1\n2 1.2\n3 1.1' ',jes\nSR1,1.1\nSR2,1.2\nCR,1.1'; do
        printf '%b\n' "$table" >table.txt
        gptoys $job table.txt <<<'15 15 15' 2>said.txt | cmp - wanted.txt || fail "for: $table"
        contains "$(cat said.txt)" 'column 1 is taken for an index'
    done
    printf 'x y\n1 1.1\n2 1.2\n3 1.1\n' >table.txt
    [[ $(gptoys $job table.txt <<<'15 15 15' 2>&1) != *index* ]]
    printf 'x y\n1.1 1.1\n0 1.2\n1.1 1.1\n' >table.txt
    refuses 1 'table.txt:3: column 1: the factor 0 is not' gptoys $job table.txt <<<'15 15 15'
    printf '1.1x 1.1\n1.1 1.2\n1.1 1.1\n' >table.txt
    refuses 1 'table.txt' gptoys $job table.txt <<<'15 15 15'
}

@test "factors that look like relative errors or percentages get a note" {
    for pair in '0.2:relative errors' '20:percentages'; do
        printf '1.1 %s\n' "${pair%:*}" "${pair%:*}" >table.txt
        report '1 1' -b 1,1 --bkg-syst table.txt -n 99
        contains "$stderr" "column 2 looks like ${pair#*:}"
    done
    printf '3\n0.33\n' >table.txt
    report '1 1' -b 0.1,0.1 --bkg-syst table.txt -n 9999
    equal "$stderr" ''
}

@test "a column moves signal and background together" {
    # With b = s, one factor on both is --kappa on their sum.
    echo 1.5 >factor.txt
    gptoys -b 40 -s 40 --bkg-syst factor.txt --sig-syst factor.txt -t pearson --dump --under sb -n 99 -S 1 </dev/null |
        awk '{ printf "%.0f\n", $1 * 40 }' >both.txt
    gptoys -b 80 -s 80 --kappa 1.5 --dump -n 99 -S 1 </dev/null |
        awk '{ printf "%.0f\n", (($1 / 2 + 80) / log(2) - 40) ^ 2 }' | cmp - both.txt
}

@test "CLs is never 0/0" {
    report '5 2 1' -b 6.1,2.4,0.9 -s 1.5,3.2,2.6 --cls
    agrees clsb 0.0078316352
    agrees clb 0.45121758
    agrees cls 0.017356671
    report 0 -b 3000 -s 3 --cls -n 1e4
    within cls 0.049787068 1e-4
    report 0 -b 0 -s 3 --cls
    agrees cls 0.049787068
    report 0 -b 30 -s 3 --cls -n 1e4 --method plain
    equal "$(value cls)" 1
    contains "$stderr" 'upper limits'
}

@test "fitmu gives the fitted strength, q0 and CLs" {
    report '5 2' -b 4.3,1.1 -s 3,4.8 -t fitmu --cls -n 3e5
    near "$(value mu_hat)" 0.19390669 1e-7
    near "$(value q_obs)" 0.69626589 1e-7
    agrees p 0.18983042
    agrees cls 0.031361939
}

@test "limits and their band need no range" {
    for scale in 1 1e-6 1e6; do
        report '5 1' -b 4.3,1.1 -s "$scale,1.6${scale#1}" --limit -n 3e5
        near "$(awk "BEGIN { print $(value limit) * $scale }")" 2.1032352 0.04
        for pair in -2:1.2326288 -1:1.5010322 0:1.9570695 +1:2.7346025 +2:3.794723; do
            near "$(awk "BEGIN { print $(value "expected_${pair%:*}") * $scale / ${pair#*:} }")" 1 0.03
        done
    done
    report 4 -b 3.2 -s 1 --kappa 1.3 --limit -n 3e5
    agrees limit 6.5024523
    report 0 -b 50 -s 1 --limit --cl 0.999 -n 1e5
    within limit 6.9077553 0.01
}

@test "expected limits and CLs come in order, however few the toys" {
    for seed in 1 2 3 4 5 6; do
        gptoys -q -b 0.5 -s 1 --limit -n 300 -S $seed <<<1 | awk '/^expected/ { print $2 }' | sort -gc
        gptoys -q -b 0.5 -s 1 --scan 0:2:2 -n 300 -S $seed <<<1 | tail -n 1 | cut -f 3- | xargs -n 1 | sort -gc
    done
    refuses 1 'raise -n, or use --method auto' gptoys -b 30 -s 1 --limit -n 9 --method plain <<<0
    refuses 1 'raise -n' gptoys -b 30 -s 1 --kappa 1.1 --limit -n 9 <<<0
    [[ $stderr != *auto* ]]
}

@test "events on no background have a finite limit" {
    # CLs = P(N <= 2) at mean mu
    report 2 -b 0 -s 1 --cls --limit -n 2e5
    agrees cls 0.9196986
    agrees limit 6.2957936
    report 2 -b 0 -s 20 --cls -n 1e5
    agrees cls 4.5551495e-7
    # CLs = P(N1 = 0) + P(N1 = 1) P(N2 <= 5)
    report '1 5' -b 0,4 -s 1,2 --cls -n 2e5
    agrees cls 0.53183582
}

@test "with no signal there is no finite limit" {
    report 4 -b 3.2 -s 0 --limit --interval --cls -n 1e4
    equal "$(value cls) $(value limit) $(value expected_0) $(value mu_low) $(value mu_high)" '1 inf inf 0 inf'
    contains "$stderr" 'no finite upper limit'
}

@test "--scan gives CLs and its band at each strength" {
    # With no events, CLs = exp(-mu); the -2 sigma background has none either.
    run gptoys -b 3 -s 1 --scan 0:3:4 -H -S 1 -n 2e5 <<<0
    equal "${lines[0]}" $'# mu\tcls\texpected_-2\texpected_-1\texpected_0\texpected_+1\texpected_+2'
    equal "$(xargs <<<"${lines[1]}")" '0 1 1 1 1 1 1'
    read -r mu cls low _ median _ <<<"${lines[4]}"
    equal "$mu" 3
    near "$cls" 0.049787 0.003
    near "$low" 0.049787 0.003
    near "$median" 0.233616 0.005
}

@test "--interval is Feldman and Cousins's" {
    report 6 -b 3 -s 1 --interval --cl 0.9
    near "$(value mu_low)" 0.15189803 0.02
    near "$(value mu_high)" 8.4693459 0.05
    report 0 -b 3 -s 1 --interval --cl 0.9
    equal "$(value mu_low)" 0
    near "$(value mu_high)" 0.95302685 0.02
}

@test "the bump scan corrects for looking elsewhere" {
    report '11 6 8 11 3 7 8 2 4 10 10 6 2 2 5 2 3 3 0 2' --windows 1:3 -n 1e5 \
        -b 12,10.59,9.35,8.25,7.28,6.42,5.67,5,4.41,3.9,3.44,3.03,2.68,2.36,2.09,1.84,1.62,1.43,1.26,1.12
    equal "$(value statistic) $(value first_bin) $(value width)" 'bump 10 3'
    within p_local 3.2065614e-05 1e-7
    agrees p 0.00085230801
    report '1 0 0 0 0 0 0 0 0 0' -b 0.1,0.1,0.1,0.1,0.1,0.1,0.1,0.1,0.1,0.1 --windows 10:10 -n 99
    equal "$(value q_obs) $(value p)" '0 1'
}

@test "--dump and --hist show the toys that the report counts" {
    for statistic in deviance llr fitmu bump ks; do
        job="-b 5.2,2.9,1.3 -s 1,2,0 -t $statistic -n 20011"
        report '9 5 0' $job --method plain
        equal "$(gptoys -S 7 $job --dump <<<'9 5 0' | awk -v q="$(value q_obs)" '$1 >= q - 1e-9' | wc -l)" "$(value extreme)"
    done
    equal "$(gptoys -S 7 $job --hist 0.3:1:1 -q </dev/null | cut -f 3)" \
        "$(gptoys -S 7 $job --dump </dev/null | awk '$1 >= 0.3' | wc -l)"
    # Under sb the mean of q is 2 ((b + s) ln(1 + s/b) - s).
    near "$(gptoys -S 7 -b 5 -s 5 --dump --under sb </dev/null | awk '{ sum += $1 } END { print sum / NR }')" 3.86294 0.02
}

@test "--each-row answers each row as one run would, and at once" {
    job='-b 5.2,2.9,0,1.3 -s 1,0,1,2 -n 1e5'
    printf '%s\n' '9 1 0 3' '0 7 0 0' '50 0 0 9' '1 1 1 1' >rows.txt
    while read -r row; do
        report "$row" $job --method plain
        printf '%s\t%s\t%s\t%s\t%s\n' "$(value q_obs)" "$(value p)" "$(value p_err)" "$(value z)" "$(value p_is)"
    done <rows.txt >wanted.txt
    gptoys -S 7 $job --each-row rows.txt | cmp - wanted.txt
    equal "$(answers_at_once '9 1 0 3\n' gptoys -S 7 $job --each-row)" "$(head -n 1 wanted.txt)"
    refuses 1 'stdin:2: column 3: the count -1 is negative' gptoys $job --each-row <<<$'1 1 1 1\n1 1 -1 1'
    equal "${#lines[@]}" 1
    refuses 1 'stdin:1: the row has 2 bins, but the background has 4' gptoys $job --each-row <<<'1 1'
}

@test "--each-row draws the toys of ks for each total" {
    job='-b 5.2,2.9,1.3 -t ks -n 9999'
    printf '%s\n' '9 1 0' '0 7 0' '0 0 0' '50 20 9' '3 3 4' >rows.txt
    while read -r row; do
        report "$row" $job --method plain
        value p
    done <rows.txt >wanted.txt
    gptoys -S 7 $job --each-row rows.txt rows.txt | cut -f 2 | cmp - <(cat wanted.txt wanted.txt)
}

@test "a histogram may be a column, a row, a list or a column of a table" {
    printf '5.2\r\n2.9\r\n' >column.txt
    printf '5.2 2.9 ' >row.txt
    printf '# lo hi count density\n0 1 9 0.9\n1 2 1 0.1\n' >hist.txt
    printf 'name,obs,bkg\na,9,5.2\nb,1,2.9\n' >table.csv
    gptoys -S 1 -n 999 -b 5.2,2.9 <<<$'9\n1' >wanted.txt
    for job in '-b column.txt hist.txt' '-b row.txt hist.txt' '-b @bkg -c obs table.csv' '-b @3 -c 2 table.csv' '-b - hist.txt'; do
        gptoys -S 1 -n 999 $job <row.txt | cmp - wanted.txt
    done
}

@test "bad counts are refused with file and line" {
    refuses 1 'stdin:2: column 1: the count -2 is negative' gptoys -b 1,2 <<<$'1\n-2'
    refuses 1 'stdin:1: column 2: the count 2.5 is not a whole number' gptoys -b 1,2 <<<'1 2.5'
    refuses 1 'stdin:2: column 1: the count is missing' gptoys -b 1,2 <<<$'1\nNA'
    refuses 1 'stdin:3: this ends at 3 bins, but the background has 2' gptoys -b 1,2 <<<$'1\n2\n3'
    refuses 1 'stdin:2: several rows of several columns' gptoys -b 1,2 <<<$'1 2\n3 4'
    refuses 1 'stdin: there are no counts' gptoys -b 1,2 </dev/null
    refuses 1 'more than 1000000 counts' gptoys -b 1 < <(yes 1)
    printf '1\n-1\n' >bad.txt
    refuses 1 'bad.txt:2: column 1: the expected count -1 is negative' gptoys -b bad.txt <<<'1 1'
    refuses 1 'bad.txt:2: column 1: the factor -1 is not' gptoys -b 1,1 --bkg-syst bad.txt <<<'1 1'
    refuses 1 'bin 2 is over 1e15' gptoys -b 1,2e15 <<<'1 1'
    refuses 1 '--signal: this ends at 1 bin, but the background has 2' gptoys -b 1,2 -s 1 <<<'1 1'
    refuses 1 'bin 2 has a count but neither' gptoys -b 1,0 -s 1,0 --limit <<<'1 1'
}

@test "options that cannot go together are refused" {
    for job in '' '-b 1 -t llr' '-b 1 --cls' '-b 1 -s 1 -t ks --limit' '-b 1 --dump --hist 0:1:2' '-b 1 --under sb' \
        '-b 1 -n 0' '-b 1 -n 1.5' '-b 1 -n 2e15' '-b 1 --kappa 0.9' '-b 1 -t ks --windows 1:1' '-b 1 --windows 2:3' \
        '-b 1 -O f64' '-b 1 --dump -O json' '-b 1 -s 1 --scan -1:1:3' '-b 1 -s 1 --limit --cl 1' '-b 1 --shard 1/2' \
        '-b 1 -n 1e15 --hist 0:1:2 -O json' '-b 1 -s 1 --limit -S 1 --shard 1/2' '-b 1 --merge' '-b -'; do
        refuses 2 '(see gptoys --help)' timeout 60 gptoys $job <<<1 || fail "for: $job"
    done
}

@test "JSON has seeds and infinities as strings" {
    report 1 -b 0 -O json -S 18446744073709551615
    equal "$output" '{"statistic": "deviance", "bins": 1, "q_obs": "inf", "method": "plain", "toys": 0, "extreme": 0, "p": 0, "p_is": "exact", "p_err": 0, "p_low": 0, "p_high": 0, "z": "inf", "seed": "18446744073709551615"}'
}

@test "shards merge, or join, to the bytes of one run" {
    list_jobs | grep -v -e --limit -e --interval >jobs.txt
    echo '-b bkg.txt -s sig.txt obs.txt -n 2000 --scan 0:2:4' >>jobs.txt
    while read -r job; do
        for shard in 1 2 3; do
            gptoys -S 3 -H $job --shard "$shard/3"
        done >parts.txt
        if grep -q gptools-partial parts.txt; then
            gptoys --merge parts.txt
        else
            cat parts.txt
        fi | cmp - <(gptoys -S 3 -H $job) || fail "for: $job"
    done <jobs.txt
    gptoys -S 3 -b 1 --shard 1/2 <<<2 >parts.txt
    gptoys -S 3 -b 1.1 --shard 2/2 <<<2 >>parts.txt
    refuses 1 'shard 2/2 is of another job' gptoys --merge parts.txt
}

@test "a seed gives the same bytes on any threads and instruction set" {
    list_jobs >jobs.txt
    while read -r job; do
        same_on_every_cpu gptoys -S 3 $job || fail "for: $job"
    done <jobs.txt
}

@test "the samples draw their plots" {
    need_command gnuplot
    for name in discovery band; do
        "$TOYS/$name.sh" >"$name.txt"
        [[ -s $name.png ]]
    done
    near "$(awk '$1 == "z" { print $2 }' discovery.txt)" 5 1.5
}

@test "gpu: tables, kernels and statistics match their references" {
    need_gpu
    unit toys gpu
    unit toys_multinomial gpu
}

@test "gpu: a seed gives the CPU's bytes" {
    need_gpu
    list_jobs >jobs.txt
    export -f same_on_gpu fail
    # shellcheck disable=SC2016 # for the inner shell
    xargs -P 8 -I JOB bash -c 'set -o pipefail; cd "$(mktemp -d -p .)" && cp ../*.txt . &&
        same_on_gpu gptoys -q -S 3 $1 || fail "for: $1"' - JOB <jobs.txt
}

@test "gpu: auto carries on when the GPU's memory is taken" {
    need_gpu
    export GPTOOLS_GPU_MEMORY=100
    refuses 3 'MB free' gptoys -D gpu -b 1,2 <<<'1 2'
    refuses 0 'device: cpu' gptoys -D auto -j 1 -v -b 1,2 -n 4e8 <<<'1 2'
}
