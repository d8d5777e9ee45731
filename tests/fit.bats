#!/usr/bin/env bats
# gpfit, against closed forms and against values from pyhf 0.7.6.
# shellcheck disable=SC2154,SC2016 # bats sets stderr; awk has its own $
load helpers

SAMPLES=$ROOT/samples/profile
STRENGTH='{"name": "mu", "type": "normfactor", "data": null}'

# fit OPTION...: it succeeds.
fit() {
    run --separate-stderr gpfit "$@"
    [[ $status == 0 ]] || fail "status $status: $stderr"
}

# has_row KEY TOLERANCE VALUE...: each further field of that row of $output. A value is a formula
# for awk, nan, or - for any. KEY may be several fields, with blanks between.
has_row() {
    local fields wanted index=0
    read -ra fields < <(tr '\t' ' ' <<<"$output" | awk -v key="$1 " 'index($0, key) == 1 { print substr($0, length(key)) }')
    equal "${#fields[@]}" $(($# - 2)) || return
    for wanted in "${@:3}"; do
        case $wanted in
        -) ;;
        nan | inf) equal "${fields[index]}" "$wanted" ;;
        *) near "${fields[index]}" "$(awk "BEGIN { printf \"%.12g\", $wanted }")" "$2" ;;
        esac || fail "in the row $1" || return
        index=$((index + 1))
    done
}

# workspace OBSERVED SAMPLES [SETTINGS]: of one channel.
workspace() {
    printf '{"channels": [{"name": "sr", "samples": [%s]}], "observations": [{"name": "sr", "data": [%s]}],
        "measurements": [{"name": "m", "config": {"poi": "mu", "parameters": [%s]}}], "version": "1.0.0"}' \
        "$2" "$1" "${3-}"
}

# sample NAME COUNTS MODIFIERS
sample() {
    printf '{"name": "%s", "data": [%s], "modifiers": [%s]}' "$@"
}

# 25 events over a background of 10 +- 2, and a signal of 12. The fit matches both the count and
# the constraint, so mu = 15/12, with the variance (25 + 4)/144.
on_off() {
    fit -b 10 --bkg-err 2 -s 12 "$@" <<<25
}

@test "the Jacobian and the Hessian are those of finite differences" {
    unit hessian
}

@test "one count has the Poisson error, likelihood and interval" {
    fit -b 10 -s 12 --print report --cl 0.9 <<<25
    has_row mu_hat 1e-3 15/12
    has_row mu_err 1e-3 5/12
    has_row twice_nll 1e-5 '2 * (25 - 25 * log(25) + 58.00360522298052)'
    equal "$(value parameters) $(value bins)" '1 1'
    for end in mu_low mu_high; do
        near "$(awk -v mu="$(value $end)" 'BEGIN { v = 10 + 12 * mu; print 2 * (v - 25 - 25 * log(v / 25)) }')" 2.705543 1e-4
    done
    near "$(value mu_low)" 0.6 0.1
    near "$(value mu_high)" 2 0.1
}

@test "a count and its control region give each view in closed form" {
    on_off
    has_row mu 1e-3 15/12 'sqrt(29) / 12' nan nan
    has_row 'bkg_err[0]' 1e-3 1 0.2 0 1
    on_off --print correlation
    has_row mu 1e-3 1 '-2 / sqrt(29)'
    on_off --print impacts
    has_row 'bkg_err[0]' 1e-3 2/12 -2/12
    on_off --print yields
    has_row '- 1' 5e-3 25 22 25 5
    # Without signal, the background is the pooled estimate from 25 and 25 events in the ratio 1:2.5.
    on_off --scan 0:1.25:2
    has_row 0 1e-5 '50 * (log(25 / (50 / 3.5)) + log(25 / (125 / 3.5)))'
    has_row 1.25 1e-5 0
    on_off --mu 0
    has_row mu 0 0 0 nan nan
    has_row 'bkg_err[0]' 2e-3 50/35 'sqrt(50) / 35' '(50 / 35 - 1) / 0.2' 'sqrt(50) / 7'
}

@test "a covariance of the background adds to that of the counts" {
    printf '9 6\n6 16\n' >cov.txt
    # The total covariance is [[129, 6], [6, 66]], and the signal is in the first bin alone.
    fit -b 100,50 -s 20,0 --bkg-cov cov.txt --asimov 1
    has_row mu 1e-4 1 'sqrt(129 - 36 / 66) / 20' nan nan
    has_row 'bkg_cov[0]' 1e-4 0 'sqrt(9 - 36 / 66)' 0 'sqrt(9 - 36 / 66) / 3'
}

@test "the sample workspace has pyhf's fit, profile and impacts" {
    fit -m "$SAMPLES/workspace.json"
    has_row mu 1e-3 1.3392 0.4793 - -
    has_row top_norm 1e-3 0.9525 0.0524 - -
    has_row jet_scale 1e-3 0.0168 1.0570 - -
    has_row w_heavy_flavour 1e-3 -0.0721 0.6016 - -
    has_row 'mc_stat[7]' 1e-3 1.0081 0.0907 - -
    fit -m "$SAMPLES/workspace.json" --print report
    has_row twice_nll 1e-5 82.838578
    fit -m "$SAMPLES/workspace.json" --scan 0:3:2
    has_row 0 1e-4 9.89052
    has_row 3 1e-4 8.30857
    fit -m "$SAMPLES/workspace.json" --print impacts
    has_row w_shape 1e-3 0.1127 -0.1209
}

@test "the strength comes first, and held parameters have no error, impact or correlation" {
    workspace 25,12 "$(sample b 10,10 '{"name": "k", "type": "normfactor", "data": null},
        {"name": "x", "type": "normsys", "data": {"hi": 1.1, "lo": 0.9}}'), $(sample s 12,0 "$STRENGTH")" >model.json
    fit -m model.json --fix x
    equal "$(cut -f 1 <<<"$output" | xargs)" 'mu k x'
    has_row x 0 0 0 0 0
    fit -m model.json --fix x --print impacts
    equal "$(cut -f 1 <<<"$output")" k
    fit -m model.json --fix x --print correlation -H
    equal "${lines[0]}" $'# name\tmu\tk\tx'
    has_row k 1e-3 '-sqrt(12 / 37)' 1 0
    fit -m model.json --fix x --fix mu=2 --print report
    equal "$(value mu_hat) $(value mu_err) $(value mu_low) $(value mu_high) $(value parameters)" '2 0 2 2 1'
}

@test "a parameter that presses on its bound has no error, and the interval stops there" {
    fit -b 10 --bkg-err 2 -s 12 <<<3
    has_row mu 0 0 nan nan nan
    has_row 'bkg_err[0]' 1e-3 28/35 'sqrt(28) / 35' - -
    contains "$stderr" 'on a bound: "mu"'
    fit -b 10 -s 4 --print report <<<0
    has_row mu_low 0 0
    has_row mu_high 1e-5 1/8
    contains "$stderr" 'lower bound, 0'
    fit -b 100 -s 20 --asimov 0
    has_row mu 1e-3 0 0.5 nan nan
    equal "$stderr" ''
}

@test "a flat direction is named, and spoils no other error" {
    workspace 25,16 "$(sample s 12,0 "$STRENGTH"), $(sample b 10,10 '{"name": "k1", "type": "normfactor", "data": null},
        {"name": "k2", "type": "normfactor", "data": null}')" >model.json
    fit -m model.json
    contains "$stderr" 'not determined by the data: "k1", "k2";'
    has_row mu 1e-3 9/12 'sqrt(41) / 12' nan nan
    has_row k1 0 - nan nan nan
    fit -m model.json --print yields
    has_row 'sr 2' 5e-3 16 10 16 4
    fit -m model.json --print impacts
    has_row k2 0 nan nan
    workspace 25 "$(sample s 12 "$STRENGTH"), $(sample b 10 '{"name": "k", "type": "normfactor", "data": null}')" >model.json
    fit -m model.json --print report
    has_row mu_err 0 nan
    has_row mu_low 0 0
    has_row mu_high 1e-3 30.3386/12
}

@test "an expected count that stops at 0 is named, and has no error" {
    printf '16 6\n6 9\n' >cov.txt
    # With the second nuisance at -2, the first has the mean -4/3 and the variance 12.
    fit -b 100,2 -s 20,0 --bkg-cov cov.txt <<<$'120\n0'
    contains "$stderr" 'expected count stopped at 0: "-" bin 2'
    has_row mu 1e-3 '(20 + 4 / 3) / 20' 'sqrt(132) / 20' nan nan
    has_row 'bkg_cov[1]' 1e-3 -2 nan -2/3 nan
    fit -b 100,2 -s 20,0 --bkg-cov cov.txt --print yields <<<$'120\n0'
    has_row '- 2' 1e-4 0 2 0 nan
}

@test "a count that --fix makes negative is told as such" {
    workspace 9 "$(sample signal 2 '{"name": "mu", "type": "normfactor", "data": null}'),
        $(sample top 5 '{"name": "shape", "type": "histosys", "data": {"hi_data": [8], "lo_data": [2]}}')" >model.json
    refuses 1 'with the values of --fix, bin 1 of "sr": at strength 0 the expected count is -4' \
        gpfit -m model.json --fix shape=-3
}

@test "a negative signal ends the interval and the scan where a count would be negative" {
    fit -b 10,3 -s 5,-4 --print report <<<$'30\n0'
    has_row mu_hat 1e-4 0.75
    has_row mu_err 0 nan
    has_row mu_high 1e-4 0.75
    fit -b 10,3 -s 5,-4 --scan 0:1:2 <<<$'30\n0'
    has_row 0 1e-4 '60 * log(1.375) - 1.5'
    has_row 1 0 inf
}

@test "a fit does not stay on a saddle point" {
    workspace 200,10 "$(sample s 0,5 "$STRENGTH"),
        $(sample b 100,0 '{"name": "x", "type": "histosys", "data": {"hi_data": [150, 0], "lo_data": [150, 0]}}')" >model.json
    fit -m model.json --print yields
    # Beyond |x| = 1 the count v is 100 + 50 |x|, and the minimum is at v^2 + 2400 v = 500000.
    has_row 'sr 1' 0.02 200 100 'sqrt(1200 ^ 2 + 500000) - 1200' -
    fit -m model.json --print yields --mu 0.5
    has_row 'sr 1' 0.02 200 100 'sqrt(1200 ^ 2 + 500000) - 1200' -
    has_row 'sr 2' 0 10 5 2.5 0
}

# two_minima: the counts are matched at x = 2, mu = 1, and with a smaller pull at x = -1, mu = 1.6.
two_minima() {
    workspace 20000,24e6 "$(sample s 0,1e7 "$STRENGTH"), $(sample b 10000,1e7 \
        '{"name": "x", "type": "histosys", "data": {"hi_data": [15000, 12e6], "lo_data": [20000, 8e6]}}')${1-}" \
        '{"name": "x", "inits": [2]}' >model.json
}

@test "a small model is searched for the lower of two minima" {
    two_minima
    fit -m model.json
    contains "$stderr" 'local minimum; this one is lower by 3'
    has_row mu 1e-3 1.6 - - -
    fit -m model.json --mu 1
    has_row mu 0 1 0 - -
    has_row x 0.01 2 - - -
}

@test "in a large model, a scan that finds a lower minimum measures from that" {
    two_minima ", $(sample idle 0,0 "$(seq -s , -f '{"name": "y%g", "type": "normsys", "data": {"hi": 2, "lo": 0.5}}' 300)")"
    fit -m model.json
    has_row mu 1e-3 1 - - -
    fit -m model.json --scan 1:1.6:2
    contains "$stderr" 'local minimum; this one is lower by 3'
    has_row 1 0.01 '2 ^ 2 - 1'
    has_row 1.6 0.01 0
}

@test "a scan past the strength's bounds widens them" {
    fit -b 10 -s 4 --scan -1:0:3 <<<8
    contains "$stderr" 'widened to [-1,inf]'
    has_row -0.5 1e-5 0
    has_row 0 1e-5 '2 * (2 - 8 * log(10 / 8))'
}

@test "ten thousand bins, each with a parameter of its own, have the closed form's error" {
    awk 'BEGIN { for (i = 0; i < 10000; i++) print 100, 0.5, 5 }' >table.txt
    fit -b @1 -s @2 --bkg-err @3 --asimov 1 table.txt
    equal "${#lines[@]}" 10001
    has_row mu 1e-6 1 'sqrt(125.5 / 10000) / 0.5' nan nan
}

@test "names stay text in CSV, and the report may be JSON" {
    workspace 25,16 "$(sample s 12,0 "$STRENGTH"),
        $(sample b 10,10 '{"name": "=a,\"b\"", "type": "normfactor", "data": null}')" >model.json
    prints 'name,value,error,pull,constraint|mu,0.75,0.53,nan,nan|"'\''=a,""b""",1.6,0.4,nan,nan' \
        gpfit -m model.json -O csv -H --digits 2
    fit -b 10 -s 4 --print report -O json <<<3
    contains "$output" '"mu_err": "nan"'
}

@test "the output is the same on every CPU" {
    same_on_every_cpu gpfit -m "$SAMPLES/workspace.json" --print impacts
    same_on_every_cpu gpfit -m "$SAMPLES/datacard.txt" --scan 0:3:13
}

@test "what cannot be done is refused" {
    local model=(gpfit -m "$SAMPLES/workspace.json")
    refuses 2 'such as "m400", with --patch-name' "${model[@]}" --patch "$SAMPLES/signals.json"
    refuses 2 '--cl needs --print report' "${model[@]}" --cl 0.9
    refuses 2 '--mu' "${model[@]}" --mu 1 --print impacts
    refuses 2 '--mu' "${model[@]}" --mu 1 --scan 0:1:2
    refuses 2 '-O json is for reports' "${model[@]}" -O json
    refuses 2 'is text' "${model[@]}" -O f64
    refuses 1 '"mu" is fixed' "${model[@]}" --fix mu --scan 0:1:2
    refuses 1 'the likelihood is 0' gpfit -b 0 -s 4 --mu 0 <<<3
}
