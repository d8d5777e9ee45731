#!/usr/bin/env bats
# The three forms of model, as gpfit reads them: gptools-model(5).
# shellcheck disable=SC2154,SC2016 # bats sets stderr; datacards have $ in them
load helpers

MODELS=$ROOT/tests/data/models
WORKSPACE=$MODELS/workspace.json
BACKGROUND=$MODELS/background.json
CARD=$MODELS/card.txt

# all_near TOLERANCE 'WANT...' GOT: as many numbers, each near its own.
all_near() {
    local wanted got index
    read -ra wanted <<<"$2"
    read -ra got <<<"$3"
    equal "${#got[@]}" "${#wanted[@]}" || return
    for index in "${!wanted[@]}"; do
        near "${got[index]}" "${wanted[index]}" "$1" || return
    done
}

# column N ARGUMENT...: that column of gpfit, on one line.
column() {
    gpfit "${@:2}" | cut -f "$1" | paste -sd ' '
}

prefit() {
    column 4 --print yields "$@"
}

twice_nll() {
    gpfit --print report "$@" | awk '$1 == "twice_nll" { print $2 }'
}

# The parameters that are held.
held() {
    gpfit "$@" | awk '$3 == 0 { print $1 }' | paste -sd ' '
}

# bad_workspace SED TEXT, bad_card SED TEXT: so edited, the model is refused with TEXT.
bad_workspace() {
    sed "$1" "$WORKSPACE" >bad.json
    refuses 1 "$2" gpfit -m bad.json
}

bad_card() {
    sed "$1" "$CARD" >bad.txt
    refuses 1 "$2" gpfit -m bad.txt
}

@test "a workspace with every modifier has the fit that pyhf 0.7.6 finds" {
    equal "$(column 1 -m "$WORKSPACE")" 'mu k_ttbar scale mc[0] mc[1] fakes[0] fakes[1] qcd[0] qcd[1] lumi'
    all_near 2e-3 '1.3108 1.1088 0.4729 1.0301 1 1.0268 0.9885 1.2063 0.7487 1' "$(column 2 -m "$WORKSPACE")"
    near "$(twice_nll -m "$WORKSPACE")" 35.192152 1e-5
    equal "$(held -m "$WORKSPACE")" 'mc[1]'
    equal "$(column 1,3 -m "$WORKSPACE" --print yields | tr '\t' =)" \
        'search=83 search=32 low_met=60 low_met=30 b_tagged=220'
}

@test "normsys and histosys interpolate within one sigma and extrapolate beyond" {
    all_near 1e-6 '71.182705 29.605974 50 40 200' "$(prefit -m "$WORKSPACE" --fix scale=0.5)"
    all_near 1e-6 '62.594013 27.609087 50 40 200' "$(prefit -m "$WORKSPACE" --fix scale=-0.5)"
    all_near 1e-6 '85.4 31.1 50 40 200' "$(prefit -m "$WORKSPACE" --fix scale=2)"
    all_near 1e-6 '52.36 24.12 50 40 200' "$(prefit -m "$WORKSPACE" --fix scale=-2)"
}

@test "a measurement picks the parameter of interest and overrides the defaults" {
    equal "$(column 1 -m "$WORKSPACE" --measurement top)" 'k_ttbar scale mc[0] mc[1] fakes[0] fakes[1] qcd[0] qcd[1] lumi mu'
    all_near 2e-3 '1.1241 0.7743 1.037 1 0.9088 1.3104 1.1 0.7605 1.1095 0.5' "$(column 2 -m "$WORKSPACE" --measurement top)"
    near "$(twice_nll -m "$WORKSPACE" --measurement top)" 40.396895 1e-5
    equal "$(column 1 -m "$WORKSPACE" --poi lumi)" 'lumi k_ttbar scale mc[0] mc[1] fakes[0] fakes[1] qcd[0] qcd[1] mu'
    near "$(twice_nll -m "$WORKSPACE" --poi lumi)" 35.192152 1e-5
    refuses 1 'no measurement is named "x"; the names are "discovery", "top"' gpfit -m "$WORKSPACE" --measurement x
    refuses 1 '"qcd" has a parameter for each bin' gpfit -m "$WORKSPACE" --poi qcd
    refuses 1 '"qcd[1]" belongs to one bin' gpfit -m "$WORKSPACE" --poi 'qcd[1]'
}

@test "a staterror that several channels name has a parameter for each of their bins" {
    sed '/"data": \[200\]/s/$/ {"name": "mc", "type": "staterror", "data": [10]},/' "$WORKSPACE" >long.json
    equal "$(column 1 -m long.json | grep -o 'mc\[.\]' | paste -sd ' ')" 'mc[0] mc[1] mc[2]'
    all_near 1e-9 '67 29 50 40 220' "$(prefit -m long.json --fix 'mc[2]=1.1')"
    sed 's/{"name": "unused", /{"name": "mc", "inits": [1, 1, 1], /' long.json >same.json
    equal "$(held -m same.json --measurement top)" 'mc[0] mc[1] mu mc[2]'
    sed 's/\[1, 1, 1\]/[1, 1, 2]/' same.json >differing.json
    refuses 1 'the order of these is ambiguous' gpfit -m differing.json --measurement top
}

@test "a model is read however it was saved" {
    for model in "$WORKSPACE" "$CARD"; do
        gpfit -m "$model" >plain
        gzip <"$model" | gpfit -m - | cmp - plain
        { printf '\xef\xbb\xbf\n' && sed 's/$/\r/; s/  /\t/g' "$model"; } | gpfit -m - | cmp - plain
        iconv -t UTF-16 "$model" | gpfit -m - | cmp - plain
    done
    sed 's/\[0, 2\]/[0, 100000000000000000000000]/' "$WORKSPACE" >wide.json
    near "$(twice_nll -m wide.json --measurement top)" 40.396895 1e-5
}

@test "long JSON keeps its strings and its line numbers" {
    awk '{ printf "%9000s%s\n", "", $0 }' "$WORKSPACE" | sed 's/"qcd"/"  q  cd"/' >indented.json
    contains "$(gpfit -m indented.json)" '  q  cd[1]'
    sed -i '25s/60,/60/' indented.json
    refuses 1 'indented.json:25: bad JSON' gpfit -m indented.json
}

@test "bad JSON is refused with its line" {
    refuses 1 'stdin:5: bad JSON' gpfit -m - < <(head -n 5 "$WORKSPACE")
    refuses 1 'stdin:1: bad JSON: maximum parsing depth' gpfit -m - < <(printf '[%.0s' {1..9999})
    refuses 1 'stdin: the model is empty' gpfit -m - </dev/null
    bad_workspace 's/"lo": 0.8/"lo": 0.8, "lo": 0.9/' 'bad.json:5: bad JSON: duplicate object key'
    bad_workspace 's/\[20, 5\]/[20, NaN]/' 'bad.json:8: bad JSON'
    bad_workspace 's/\[20, 5\]/[20, 1e999]/' 'bad.json:8: bad JSON'
}

@test "a bad channel, sample or observation is refused with its path and names" {
    bad_workspace 's/\[20, 5\]/[20]/' 'bad.json: /channels/0/samples/1/data ("search", "wjets"): this should have 2 numbers, not 1'
    bad_workspace 's/\[20, 5\]/[20, "5"]/' '/samples/1/data/1 ("search", "wjets"): this should be a number, not a string'
    bad_workspace 's/\[20, 5\]/[20, -50]/' 'bad.json: bin 2 of "search": at strength 0 the expected count is -35, which is negative'
    bad_workspace 's/\[200\]/[2e15]/' 'bin 1 of "b_tagged": at strength 0 the expected count is 2000000000000000, which is not within 1e15'
    bad_workspace 's/\[200\]/[]/' '("b_tagged", "ttbar"): the sample has no bins'
    bad_workspace 's/\[200\]/[0]/' 'bin 1 of "b_tagged": the count 220 is impossible'
    bad_workspace 's/"wjets"/"ttbar"/' 'two samples are named "ttbar"'
    bad_workspace 's/"low_met", "samples"/"search", "samples"/' 'two channels are named "search"'
    bad_workspace 's/"low_met", "data"/"other", "data"/' '/observations: no observation is named "low_met"'
    bad_workspace 's/"low_met", "data"/"search", "data"/' 'two observations are named "search"'
    bad_workspace 's/\[60, 30\]/[60, -1]/' '/observations/1/data/1 ("low_met"): the count -1 is negative'
    bad_workspace 's/"version"/"parameters": [], &/' 'the key "parameters" is not one of'
    bad_workspace 's/"1.0.0"/"2.0.0"/' 'version is "2.0.0"'
    refuses 1 'goes after --patch' gpfit -m "$MODELS/signals.json"
}

@test "a bad modifier is refused" {
    bad_workspace 's/"shapesys"/"shapesis"/' '/modifiers/0 ("search", "fakes", "fakes"): the type "shapesis" is not one of'
    bad_workspace 's/"lo": 0.8/"lo": 0/' '/data/lo ("search", "ttbar", "scale"): a normsys factor must be above 0, not 0'
    bad_workspace 's/"lo": 0.8, //' '/data/lo ("search", "ttbar", "scale"): this is missing'
    bad_workspace 's/\[35, 10\]/[35]/' '/data/hi_data ("search", "ttbar", "scale"): this should have 2 numbers'
    bad_workspace 's/"normsys"/&, "interpolation": "code1"/' 'the key "interpolation" is not one of'
    bad_workspace 's/"normfactor", "data": null/"normfactor", "data": 2/' 'this should be null, not a number'
    bad_workspace 's/"mu", "type"/"scale", "type"/' '"signal", "scale"): a modifier of another type has this name'
    bad_workspace '5p' 'the sample has this modifier twice'
    bad_workspace 's/"mc", "type": "staterror"/"mc", "type": "shapesys"/' 'a shapesys belongs to one sample'
    bad_workspace 's/\[50, 40\]/[50]/' 'the shapefactor has 1 bin here, but 2 in an earlier channel'
    bad_workspace 's/"k_ttbar", "type"/"mc[0]", "type"/' 'two parameters are named "mc[0]"'
}

@test "a bad measurement is refused" {
    bad_workspace 's/"poi": "mu"/"poi": "strength"/' 'no modifier is named "strength"'
    bad_workspace 's/"sigmas": \[0.05\], //' 'the lumi modifier "lumi" needs "auxdata" and "sigmas"'
    bad_workspace 's/\[0.05\]/[0]/' 'the parameter "lumi" has a sigma of 0'
    bad_workspace 's/\[0.05\]/[0.05, 1]/' '/sigmas ("discovery", "lumi"): this should have 1 item, not 2'
    bad_workspace 's/"inits": \[1\]/"inits": [2]/' 'the parameter "lumi" starts at 2, outside its bounds of 0.5 and 1.5'
    bad_workspace 's/"inits": \[1\]/"init": [1]/' 'the key "init" is not one of'
    bad_workspace 's/"inits": \[1\]/"fixed": 1/' 'this should be a boolean, not a number'
    bad_workspace 's/"inits": \[1\]/"factors": [1]/' '/factors ("discovery", "lumi"): this type of modifier has no such setting'
    bad_workspace '29s/{/{"name": "lumi"}, {/' 'two entries are named "lumi"'
    bad_workspace '29s/{/{"name": "fakes", "factors": [1, 0]}, {/' '"fakes[1]" has a Poisson constraint with the count 4 and the factor 0'
}

@test "JSON Patch does what RFC 6902 says" {
    unit json_patch
}

@test "a patch, or one of a set, is applied to the workspace" {
    equal "$(column 1 -m "$BACKGROUND" --patch "$MODELS/operations.json" --print yields)" 'off on'
    all_near 1e-3 '2.5 1.2' "$(column 2 -m "$BACKGROUND" --patch "$MODELS/operations.json")"
    all_near 2e-3 '3 2' "$(column 2 -m "$BACKGROUND" --patch "$MODELS/signals.json" --patch-name faint)"
    all_near 1e-3 '1.25 1.2' "$(gzip <"$MODELS/signals.json" | column 2 -m "$BACKGROUND" --patch - --patch-name bright)"
}

@test "a bad patch or patch set is refused" {
    refuses 1 'no modifier is named "mu"' gpfit -m "$BACKGROUND"
    contains "$stderr" --patch
    refuses 1 'stdin: /0: the path "/channels/2/name" does not exist' \
        gpfit -m "$BACKGROUND" --patch - <<<'[{"op": "remove", "path": "/channels/2/name"}]'
    refuses 1 'background.json patched by stdin: /channels/1/name: this is missing' \
        gpfit -m "$BACKGROUND" --patch - <<<'[{"op": "remove", "path": "/channels/1/name"}]'
    refuses 1 'nested too deeply' gpfit -m "$BACKGROUND" --patch - \
        < <(echo '[' && printf '{"op": "copy", "from": "", "path": "/a"},%.0s' {1..10001} && echo '0]')
    refuses 1 'no patch is named "dim"; the names are "faint", "bright"' \
        gpfit -m "$BACKGROUND" --patch "$MODELS/signals.json" --patch-name dim
    refuses 1 '--patch-name needs a set' gpfit -m "$BACKGROUND" --patch "$MODELS/operations.json" --patch-name x
    refuses 1 'neither a JSON Patch' gpfit -m "$BACKGROUND" --patch "$WORKSPACE"
    refuses 1 'no JSON workspace, which --patch needs' gpfit -m "$CARD" --patch "$MODELS/signals.json"
    for edit in 's/"bright"/"faint"/|two patches are named "faint"' 's/, "hard"//|/patches/1/metadata/values ("bright"): this should have 2 values' \
        's/, "spectrum"//|/metadata/labels: this should list a name for each'; do
        refuses 1 "${edit#*|}" gpfit -m "$BACKGROUND" --patch <(sed "${edit%|*}" "$MODELS/signals.json")
    done
}

# Its three free parameters can match its three bins, so the fit is known.
@test "a datacard's lines give its likelihood" {
    equal "$(column 1 -m "$CARD")" 'r lumi btag sideband shape k_top'
    all_near 5e-3 '1 0 0 12 0.55034 1.2' "$(column 2 -m "$CARD")"
    near "$(twice_nll -m "$CARD" --fix '*' --fix r)" 30.726464 1e-6
    all_near 1e-6 '40.84 14.05 100' "$(prefit -m "$CARD" --fix lumi=2)"
    all_near 1e-6 '43 13 100' "$(prefit -m "$CARD" --fix btag=1)"
    all_near 1e-6 '29.2 13 100' "$(prefit -m "$CARD" --fix btag=-2)"
    all_near 1e-6 '40.825218 13 100' "$(prefit -m "$CARD" --fix btag=0.25)"
    all_near 1e-6 '74 29 200' "$(prefit -m "$CARD" --fix sideband=20 --fix k_top=2 --fix shape=1)"
    equal "$(column 1 -m "$CARD" --poi k_top)" 'k_top r lumi btag sideband shape'
}

@test "a datacard may be laid out in several ways" {
    gpfit -m "$CARD" >plain
    for edit in '/^[ijk]max/d' 's/max ./max */' '11{h;d};12G' '/low  high  tagged/d' '1i Combination of a.txt b.txt' \
        's/\[0,4\]/[0, 4] a remark/' 's/^k_top *rateParam.*/k_top rateParam low top 1\nk_top rateParam *g* t?p 1 [0,4]/'; do
        run --separate-stderr gpfit -m <(sed "$edit" "$CARD")
        equal "$stderr$output" "$(cat plain)" || fail "after: $edit"
    done
}

@test "a datacard's doubtful lines get a note" {
    run --separate-stderr gpfit -m - < <(sed 's/a remark/1.2/; s/gmN 12/gmN 20/; $a k_top rateParam low fakes 2' "$CARD")
    equal "$status" 0
    contains "$stderr" 'stdin:15: "1.2" follows the last of the 7 columns'
    contains "$stderr" 'stdin:17: gmN makes a rate 10, where the rate line has 6'
    contains "$stderr" 'stdin:22: "k_top" starts at 1'
}

@test "what a datacard may have but is not supported is refused by name" {
    bad_card 's/FAKE/input.root $PROCESS/' 'bad.txt:5: shapes from ROOT files are not supported'
    for type in shape shapeN 'shape?' gmM trG unif param extArg discrete autoMCStats; do
        bad_card "s/lnU/$type/" "bad.txt:18: \"shape\": \"$type\" is not supported"
    done
    bad_card '$a nuisance edit drop top low btag' 'nuisance edit is not supported'
    bad_card 's/top 1 \[0,4\]/top (@0*@1) a,b/' 'formulae'
    bad_card 's/^lumi /lumi[nofloat] /' '[nofloat] is not supported'
    bad_card 's/^rate  *4/rate -1/' 'bad.txt:13: a rate of -1 is taken from shapes'
}

@test "a bad datacard is refused with its line" {
    bad_card 's/imax 3/imax 2/' 'bad.txt:2: imax is 2, but the number of bins is 3'
    bad_card 's/jmax 3/jmax 4/' 'bad.txt:3: jmax is 4'
    bad_card '/^shape /d' 'bad.txt:4: kmax is 4, but the number of nuisances is 3'
    bad_card 's/kmax 4/kmax some/' 'kmax needs a whole number or *'
    bad_card '12,$d' 'bad.txt:11: the datacard ends before its rate line'
    bad_card 's/^observation/observed/' 'bad.txt:8: "observed" starts no line'
    bad_card 's/46   17/46/' 'bad.txt:8: the observation line has 2 values, but the bin line has 3'
    bad_card 's/46   17/46 -17/' 'the observation "-17" is negative'
    bad_card '8p' 'bad.txt:9: a card has one observation line'
    bad_card '8d' 'there is no observation line'
    bad_card 's/low  high  tagged/low high other/' 'no observed bin is named "tagged"'
    bad_card '7s/$/ more/; 8s/$/ 0/' 'the bin "more" has no process'
    bad_card 's/VBF/ggH/' 'the bin "high" has the process "ggH" twice'
    bad_card 's/VBF//' 'bad.txt:11: the process line has 6 values'
    bad_card '12d' 'two process lines'
    bad_card '12s/0/5/g; 12s/-1/6/' 'there is no signal'
    bad_card 's/ 30 / 3O /' 'bad.txt:13: the rate line has 1 value, but the bin line has 7; "3O" is not a number'
    bad_card 's/ 30 / -30 /' 'bin 1 of "low": at strength 0 the expected count is -24'
    bad_card '16s/ 0 / /' 'bad.txt:16: "btag": the line has entries for 6 of the 7 columns'
    for entry in -1.1 0/1.1 0.8/ 1,1 1/2/3 nan; do
        bad_card "s#0.8/1.1#$entry#" "bad.txt:16: \"btag\": column 2: \"$entry\" is not a factor"
    done
    bad_card 's/^btag/lumi/' 'two parameters are named "lumi"'
    bad_card 's/gmN 12/gmN -/' 'gmN must be followed by the count'
    bad_card '17{p;s/sideband/again/}' 'an earlier gmN line'
    bad_card 's/\* top/* tops/' 'no column has the bin "*" and the process "tops"'
    bad_card 's/\[0,4\]/[0:4]/' 'a range is written as [LO,HI]'
    bad_card 's/\[0,4\]/[2,4]/' '"k_top" starts at 1, outside its bounds'
    bad_card '$a k_top rateParam low fakes 1 [0,5]' 'another range'
    bad_card '$a k_top rateParam low top 1' 'puts this rateParam on column 2 too'
}

@test "columns give the likelihood of their options" {
    printf 'obs,bkg,sig,err\n12.5,10,4,2\n18,20,-3,0\n' >table.csv
    printf '1.5 1\n1 2\n' >bkg.syst
    printf '1 1.1\n1 1\n' >sig.syst
    local model=(-c obs -b @bkg -s @sig --kappa 1.2 --bkg-syst bkg.syst --sig-syst sig.syst table.csv)
    equal "$(column 1 "${model[@]}" --bkg-err @err)" 'mu kappa syst[0] syst[1] bkg_err[0] bkg_err[1]'
    equal "$(held "${model[@]}" --bkg-err @err)" 'bkg_err[1]'
    gpfit "${model[@]}" --bkg-err @err | cmp - <(gpfit "${model[@]}" --bkg-err 2,0)
    all_near 1e-9 '13.2 45' "$(prefit "${model[@]}" --fix kappa=1 --fix 'syst[0]=-1' --fix 'syst[1]=1' --bkg-err 2,0 --fix 'bkg_err[0]=1.1')"
    equal "$(held -b 10 --kappa 1.2 <<<12)" mu
    refuses 1 '--bkg-err: the error of bin 2 is negative' gpfit "${model[@]}" --bkg-err 2,-1
    refuses 1 '--bkg-err: this ends at 1 bin, but the background has 2' gpfit "${model[@]}" --bkg-err 2
}

# At the minimum a Poisson term is ln(2 pi n) + 1/(6 n) + ..., here for n = 100 and n = 2.5e11.
@test "a constraint of 2.5e11 counts loses no digits" {
    near "$(twice_nll -b 50 -s 50 --bkg-err 1e-4 <<<100)" 34.5273177 1e-6
}

@test "a covariance makes the backgrounds' shifts jointly normal" {
    printf '4 1\n1 2\n' >plain
    local model=(-b '10,20' -s '1,1' --fix mu=0 --fix 'bkg_cov[0]=2' --fix 'bkg_cov[1]=-1')
    # 2 (12 + 19) for the counts, 16/7 for the shifts, and ln det(2 pi V).
    near "$(twice_nll "${model[@]}" --bkg-cov plain <<<'0 0')" 69.9073786 1e-6
    printf ',low,high\nlow,4,1\nhigh,1,2\n' >labelled.csv
    gpfit -b 10,20 -s 1,3 --bkg-cov plain <<<'12 25' | cmp - <(gpfit -b 10,20 -s 1,3 --bkg-cov labelled.csv <<<'12 25')
    for case in '4 1\n1.1 2|bad:2: column 1: the covariance is not symmetric' '4 3\n3 2|not positive definite' \
        '4 2\n2 1|has no variance' '4 0\n0 0|bad:2: column 2: the variance is 0' '4 1\nNA 2|the covariance is missing' \
        '4 1|ends after 1 row' '4 1\n1 2\n1 2|bad:3: the covariance should be 2 by 2' '4\n2|bad:1: the covariance should be 2 by 2'; do
        printf '%b\n' "${case%|*}" >bad
        refuses 1 "${case#*|}" gpfit -b 10,20 -s 1,3 --bkg-cov bad <<<'12 25'
    done
}

@test "--fix takes a name, a per-bin parameter's bare name, or a pattern" {
    equal "$(held -m "$WORKSPACE" --fix 'fakes[0]' --fix lumi)" 'mc[1] fakes[0] lumi'
    for pattern in fakes 'f*s' 'fakes[*]' 'f*[01]]'; do
        equal "$(held -m "$WORKSPACE" --fix "$pattern")" 'mc[1] fakes[0] fakes[1]'
    done
    equal "$(held -m "$WORKSPACE" --fix 'm*')" 'mc[0] mc[1]'
    sed 's/^btag/lum?/' "$CARD" >wild.txt
    equal "$(held -m wild.txt --fix 'lum?')" 'lum?'
    refuses 1 '--fix: no parameter is named "x*"' gpfit -m "$WORKSPACE" --fix 'x*'
    refuses 1 '--fix: 6 is outside the bounds of "scale", which are -5 and 5' gpfit -m "$WORKSPACE" --fix scale=6
    refuses 1 '"sideband" is at 0, which its Poisson constraint rules out' gpfit -m "$CARD" --fix sideband=0
    refuses 2 '--fix: "big" is not a number' gpfit -m "$WORKSPACE" --fix scale=big
}

@test "a file or --asimov replaces the observation, and stdin is otherwise left alone" {
    equal "$(column 3 -m "$CARD" --print yields <<<'not read')" '46 17 120'
    equal "$(column 3 -m "$CARD" --print yields - <<<'50 20.5 90')" '50 20.5 90'
    equal "$(column 3 -m "$WORKSPACE" --print yields -c n - <<<$'bin,n\n1,70\n2,30\n3,55\n4,45\n5,190')" '70 30 55 45 190'
    equal "$(column 3 -m <(sed 8d "$CARD") --print yields --asimov 2)" '44 18 100'
    equal "$(column 3 -m "$WORKSPACE" --print yields --asimov 0.5 --fix k_ttbar=1.5)" '80 29.5 50 40 300'
    equal "$(column 3 -b 3,4 -s 1,2 --asimov 0.5 --print yields <<<'not read')" '3.5 5'
    refuses 1 'the model has 3 bins, but the observation in stdin has 2' gpfit -m "$CARD" - <<<'1 2'
    refuses 1 'stdin:1: column 2: the count -2 is negative' gpfit -m "$CARD" - <<<'1 -2 3'
    refuses 1 'bin 2: at strength 3 the expected count is -2' gpfit -b 3,4 -s 1,-2 --asimov 3
}

@test "options that do not go together are usage errors" {
    refuses 2 'give -b, or a model with -m' gpfit
    refuses 2 '--model cannot go with --kappa' gpfit -m "$CARD" --kappa 1.1
    refuses 2 '--poi needs --model' gpfit -b 1 --poi mu
    refuses 2 '--patch-name needs --patch' gpfit -m "$WORKSPACE" --patch-name x
    refuses 2 '--sig-syst needs --signal' gpfit -b 1 --sig-syst x
    refuses 2 'needs a signal' gpfit -b 1 --asimov 1
    refuses 2 'cannot both replace' gpfit -m "$CARD" --asimov 1 counts
    refuses 2 'stdin cannot hold two inputs' gpfit -m - --patch -
    refuses 2 'stdin cannot hold the observation and another' gpfit -m - -
    refuses 2 'stdin cannot hold the observation and another' gpfit -b 1 --bkg-cov -
}
