#!/usr/bin/env bats
# gptoys on models that are refitted. The on/off values are from its closed-form fits, and sums over
# all outcomes.
# shellcheck disable=SC2154 # bats sets output and stderr
load helpers

WORKSPACE=$ROOT/samples/profile/workspace.json
SIGNALS=$ROOT/samples/profile/signals.json

# report OPTION...: it succeeds.
report() {
    run --separate-stderr gptoys -S 1 "$@"
    [[ $status == 0 ]] || fail "status $status: $stderr"
}

# on_off COUNT OPTION...: a background of 5, known from 20 events in a region 4 times as large.
on_off() {
    echo "$1" >count
    report -b 5 -s 3 --bkg-err 1.118033988749895 count "${@:2}"
}

keys() {
    cut -f 1 <<<"$output" | xargs
}

@test "fits agree with a plain search, and toys with single fits" {
    unit refit
}

@test "the errors of refitted toys are true on random models" {
    unit refit_calibration
}

@test "slow: they cover 93% or more of five hundred models" {
    unit refit_calibration cpu 55 2>&3
}

@test "a fit does not depend on the team of threads that shares it" {
    unit fit_team
}

@test "the report has its keys in order" {
    on_off 11 --cls --limit --interval --method asymptotic
    equal "$(keys)" "statistic bins q_obs method toys extreme p p_is p_err p_low p_high z seed \
mu_hat parameters failed_fits z_asymptotic clsb clb cls clsb_err clb_err cls_err cls_expected_-2 \
cls_expected_-1 cls_expected_0 cls_expected_+1 cls_expected_+2 limit limit_err expected_-2 \
expected_-1 expected_0 expected_+1 expected_+2 mu_low mu_high"
    equal "$(value method) $(value toys) $(value p_is) $(value p_err) $(value limit_err)" \
        'asymptotic 0 asymptotic 0 0'
}

@test "the formulae give the closed forms" {
    on_off 11 --cls --mu 4 --limit --interval --method asymptotic
    near "$(value q_obs)" 4.00915639 1e-6
    near "$(value mu_hat)" 2 1e-5
    near "$(value z)" 2.00228779 1e-6
    near "$(value cls)" 0.0687738852 1e-6
    near "$(value cls_expected_-1)" 9.569157e-05 1e-8
    near "$(value limit)" 4.23988962 1e-4
    near "$(value mu_high)" 4.69355346 1e-4
    on_off 11 -t saturated --method asymptotic
    near "$(value z)" 1.6927263 1e-6
}

@test "the goodness of fit has a degree of freedom for each bin" {
    # With no nuisance it is the deviance, and chi-squared's tail has a closed form.
    report --profile -b 4,4,4,4 --method asymptotic <<<'9 2 4 0'
    equal "$(value statistic)" saturated
    near "$(value p)" 0.00787795297 1e-8
    report --profile -b 4,4,4,4,4 --method asymptotic <<<'9 2 4 0 4'
    near "$(value p)" 0.0167658448 1e-8
}

@test "toys give p, CLs and the limit of enumeration" {
    on_off 11 --cls --mu 4 -n 4e4 --method plain
    near "$(value p)" 0.02196 0.003
    near "$(value clsb)" 0.07308 0.005
    near "$(value clb)" 0.9774 0.003
    equal "$(value failed_fits)" 0
    on_off 11 --limit
    near "$(value limit)" 4.306 0.15
}

@test "with a known background the interval is Feldman and Cousins's" {
    # Their table IV: 6 events on a background of 3 give 0.15 to 8.47 at 90%.
    report --profile -b 3 -s 1 --interval --cl 0.9 -n 2e4 <<<6
    near "$(value mu_low)" 0.15 0.06
    near "$(value mu_high)" 8.47 0.1
}

@test "auto reaches five sigma, and says where it cannot" {
    on_off 25
    equal "$(value method) $(value p_is)" 'importance estimate'
    near "$(value z)" 5.25 0.03
    on_off 25 -t saturated
    equal "$(value method) $(value p_is)" 'plain upper_limit'
    contains "$stderr" 'importance sampling cannot be trusted'
    on_off 25 -n 1e7 --precision 0.05
    near "$(awk '$1 == "p" { p = $2 } $1 == "p_err" { print $2 / p }' <<<"$output")" 0.035 0.015
}

@test "a count where only signal is expected is impossible, and still has a limit" {
    report --profile -b 0,4 -s 1,0 --kappa 1.1 --limit -n 2e4 <<<'2 4'
    equal "$(value q_obs) $(value p) $(value p_is) $(value failed_fits)" 'inf 0 exact 0'
    near "$(value mu_hat)" 2 1e-5
    # P(N <= 2) is 5% at a mean of 6.296.
    near "$(value limit)" 6.296 0.15
}

@test "a strength that makes a count negative is excluded" {
    report --profile -b 4,9 -s -1,0.001 --cls --mu 5 <<<'3 9'
    equal "$(value clsb) $(value cls) $(value cls_expected_0)" '0 0 0'
    report --profile -b 4,9 -s -1,0.001 --limit --method asymptotic <<<'0 9'
    near "$(value limit)" 4 1e-4
}

@test "a model that the signal cannot change has no limit" {
    report --profile -b 4 -s 0 --kappa 1.2 --limit --method asymptotic <<<3
    equal "$(value limit) $(value expected_0)" 'inf inf'
    contains "$stderr" 'no finite upper limit'
}

@test "a fit that fails is counted, with how far p could move" {
    # The unit test sees that failures are counted. Here three are written into a partial, at the
    # first word after the three tails' sums, and a gzip stream supplies the checksum.
    gptoys -m "$WORKSPACE" -S 1 -n 1000 --method plain --shard 1/1 | sed '$s/.*/sum\t429\t3/' >body
    printf 'end\t%s\n' $(($(gzip -c body | tail -c 8 | od -An -tu4 -N4))) | cat body - >spoilt
    run --separate-stderr gptoys --merge spoilt
    equal "$(value failed_fits)" 3
    contains "$stderr" 'the fits of 3 toys did not converge, which could move it by up to 0.003'
}

@test "--dump and --hist show the toys that the report counts" {
    on_off 11 --method plain -n 3000
    local extreme threshold
    extreme=$(value extreme)
    threshold=$(awk -v q="$(value q_obs)" 'BEGIN { printf "%.12g", q * (1 - 1e-5) }')
    on_off 11 -n 3000 --dump
    equal "$(awk -v q="$threshold" '$1 >= q' <<<"$output" | wc -l)" "$extreme"
    on_off 11 -n 3000 --hist "$threshold:1000:1"
    equal "$(cut -f 3 <<<"$output")" "$extreme"
    # A signal of 30 on a background of about 5 is always far from q0 = 0.
    on_off 35 -n 300 --dump --under sb --mu 10
    equal "$(awk '$1 > 4' <<<"$output" | wc -l)" 300
}

@test "a patch set gives a row for each patch, as each would alone" {
    report -m "$WORKSPACE" --patch "$SIGNALS" --cls --method asymptotic -O csv -H
    equal "${lines[0]%%,clsb*}" name,mass,p,z,mu_hat,parameters,failed_fits,z_asymptotic
    local row=${lines[3]} whole=$output
    report -m "$WORKSPACE" --patch "$SIGNALS" --patch-name "${row%%,*}" --cls --method asymptotic
    equal "${row#*,*,}" "$(awk '$1 == "p" || $1 == "z" || after { print $2 } $1 == "seed" { after = 1 }' <<<"$output" | paste -s -d ,)"
    for shard in 1 2 3; do
        gptoys -m "$WORKSPACE" --patch "$SIGNALS" --cls --method asymptotic -O csv -H -S 1 --shard $shard/3
    done >parts
    equal "$(cat parts)" "$whole"
}

@test "refitted toys have the same bytes on every CPU, and in shards" {
    local job=(gptoys -m "$WORKSPACE" -S 3 -n 300 --cls --mu 2 --method plain -q)
    same_on_every_cpu "${job[@]}"
    for shard in 2 1; do
        "${job[@]}" --shard $shard/2
    done | gptoys --merge -q | cmp - reference.out
    echo 25 >count
    job=(gptoys -b 5 -s 3 --bkg-err 1 count -S 3 -n 3001)
    same_on_every_cpu "${job[@]}"
    for shard in 2 1; do
        "${job[@]}" --shard $shard/2
    done | gptoys --merge | cmp - reference.out
    "${job[@]}" --shard 1/2 >first
    "${job[@]}" --shard 2/2 --kappa 1.1 >second
    refuses 1 inputs gptoys --merge first second
}

@test "hybrid toys name --profile when the data would halve a nuisance's width" {
    report -b 25,1000 -s 10,0 --kappa 1.4 -n 100 <<<'31 700'
    contains "$stderr" --profile
    report -b 25,10 -s 10,0 --kappa 1.4 -n 100 --method plain <<<'31 7'
    equal "$stderr" ''
}

@test "options that do not suit the method are refused" {
    refuses 2 --profile gptoys -b 3 -s 1 --method asymptotic
    refuses 2 --profile gptoys -b 3 -s 1 --asimov 1
    refuses 2 --profile gptoys -b 3 -t saturated
    refuses 2 'profile or saturated' gptoys -m "$WORKSPACE" -t llr
    refuses 2 each-row gptoys -m "$WORKSPACE" --each-row
    refuses 2 plain gptoys -m "$WORKSPACE" --dump --method asymptotic
    refuses 2 --patch-name gptoys -m "$WORKSPACE" --patch "$SIGNALS" --scan 0:1:2
    refuses 2 --shard gptoys -m "$WORKSPACE" --method asymptotic -S 1 --shard 1/2
}

@test "gpu: the GPU's refitted toys agree with single fits" {
    need_gpu
    unit refit gpu
}

@test "gpu: refitted toys have the CPU's bytes, also with little memory" {
    need_gpu
    same_on_gpu gptoys -m "$WORKSPACE" -S 1 -n 2e4 --cls --mu 2
    GPTOOLS_GPU_MEMORY=1e7 gptoys -m "$WORKSPACE" -S 1 -n 2e4 --cls --mu 2 -D gpu | cmp - reference.out
    echo '0 1 0' >counts
    echo '1 0.5 0
        0.5 1 0.5
        0 0.5 1' >covariance
    same_on_gpu gptoys -b 0.5,1,0.2 -s 1,2,1 --bkg-cov covariance --bkg-err 0.5,1,0.2 counts -S 1 -n 2e4 --dump
}

@test "gpu: so do those of a model that is large enough for the largest team" {
    need_gpu
    seq 60 -1 21 >background
    awk '{ print 3 * exp(-(NR - 15) ^ 2 / 50) }' background >signal
    awk '{ print $1 / 9 }' background >errors
    awk '{ for (j = 1; j <= 30; j++) printf "%.4f%s", 1 + 0.04 * cos(j * NR / 13), j < 30 ? " " : "\n" }' background >systematics
    same_on_gpu gptoys -t profile -b background -s signal --bkg-err errors --bkg-syst systematics background -S 1 -n 9001 --dump
}

@test "nuisances make room for a strength that would leave an empty bin negative" {
    # gamma = 2 mu / 3 keeps the mean at 0, which costs 2 (9 gamma - 9 - 9 ln gamma).
    near "$(gpfit -q -b 3 -s -2 --bkg-err 1 --scan 1.5:6:2 <<<0 | awk 'END { print $2 }')" 29.0467 1e-3
    # SLSQP on toys of the same model gives 0.084.
    report -b 10,3 -s 2,-2 --bkg-err 1,1 --cls --mu 2.26 -n 2e4 <<<'12 0'
    near "$(value cls)" 0.084 0.01
    equal "$(value failed_fits)" 0
}

@test "toys converge when the fit behind them has a mean of 0 on a curved edge" {
    printf '4 0\n0 0.64\n' >covariance
    report -b 10,0.5 -s 3,1 --bkg-err 2,0.8 --bkg-cov covariance --kappa 1.3 -n 4000 <<<'26 0'
    equal "$(value failed_fits)" 0
    # SLSQP on 1200 toys gives 0.370 +- 0.014.
    near "$(value p)" 0.37 0.04
}

@test "the goodness of fit needs no signal in a model's file" {
    printf 'bin a b\nobservation 9 1\nbin a b\nprocess x x\nprocess 1 1\nrate 4 3\n' >card
    echo '{"channels": [{"name": "a", "samples": [{"name": "x", "data": [4, 3], "modifiers": []}]}],
        "observations": [{"name": "a", "data": [9, 1]}], "version": "1.0.0",
        "measurements": [{"name": "m", "config": {"poi": "mu", "parameters": []}}]}' >workspace
    for model in card workspace; do
        report -m $model -t saturated -n 100
        # 2 (4 - 9 + 9 ln(9/4)) + 2 (3 - 1 + ln(1/3))
        near "$(value q_obs)" 6.399519 1e-5
        equal "$(value mu_hat) $(value parameters)" '0 0'
        refuses 1 signal gptoys -m $model
    done
}

@test "a fixed strength, and a range without brackets, get a note" {
    printf 'bin a\nobservation 9\nbin a a\nprocess s b\nprocess 0 1\nrate 1 4\n' >card
    refuses 0 'fixing "r" has no effect' gptoys -m card --fix r=0 --method asymptotic
    echo 'x rateParam a b 1 0,2' >>card
    refuses 0 'card:7: "0,2" is taken for a remark' gpfit -m card --fix x
}
