#!/usr/bin/env bash
# Training with each family of emissions, whole process: 10 updates of 4 states on 4 columns.
# shellcheck source=tests/bench/common.bash
. "$(dirname "$0")/common.bash"

# model EMISSIONS KEYWORD COUNT FORMULA...: each keyword gets COUNT numbers a state, from a formula
# in the state s and the place i.
model() {
    echo "N= 4 pi: .25 .25 .25 .25 A: .94 .02 .02 .02 .02 .94 .02 .02 .02 .02 .94 .02 .02 .02 .02 .94 emit: $1"
    for ((at = 2; at < $#; at += 3)); do
        echo "${!at}:"
        awk "BEGIN { for (s = 0; s < 4; s++) for (i = 0; i < ${*:at+1:1}; i++) print (${*:at+2:1}) }"
    done
}

model 'mvnormal 4' mean 4 's + i' cov 16 'i % 5 ? .3 : 1' >mvnormal.hmm
model 'mixture 4 2' weight 2 .5 mean 8 's + 3 * (i > 3)' var 8 1 >mixture.hmm
model 'gaussian 4' mean 4 's + i' var 4 1 >gaussian.hmm
model 'bernoulli 4' prob 4 's == i ? .8 : .1' >bernoulli.hmm
model 'poisson 4' rate 4 '2 + 3 * s' >poisson.hmm
model 'negbinomial 4' mean 4 '2 + 5 * s' size 4 3 >negbinomial.hmm
model 'gamma 4' shape 4 '1 + 2 * s' scale 4 2 >gamma.hmm
model 'vonmises 4' mean 4 s kappa 4 3 >vonmises.hmm

# training FAMILY STEPS OPTION...
training() {
    gprand hmm "$1.hmm" -n "$2" -S 1 -O npy >steps.npy
    seconds gphmmfit -m "$1.hmm" -n 10 --tol 0 "${@:3}" steps.npy
}

for family in mvnormal mixture gaussian bernoulli poisson negbinomial gamma vonmises; do
    if on_cpu; then
        ours=$(training $family 1e6 -D cpu -j 1)
        peer=()
        if [[ $family == m* ]] && has_python hmmlearn; then
            peer=(hmmlearn "$(python_on_one_core "$BENCH/hmm_hmmlearn.py" $family steps.npy)" 8)
        fi
        row "$family, 1e6 steps, one core" s "$ours" "${peer[@]}"
    fi
    if on_gpu; then
        row "$family, 1e7 steps, GPU" s "$(training $family 1e7 -D gpu)"
    fi
done
