#!/usr/bin/env bash
# Refitted toys, limits and asymptotic CLs, beside pyhf and a batched fit in JAX.
# BENCH_MODELS adds published models: words of the form MODEL[,PATCH[,PATCH_NAME]], with full paths.
# shellcheck source=tests/bench/common.bash
source "$(dirname "$0")/common.bash"

python3 "$BENCH/profile_search.py" >search.json

# use_model MODEL[,PATCH[,PATCH_NAME]]: sets `name`, and `files` and `toys` for pyhf and for us.
use_model() {
    IFS=, read -ra files <<<"$1"
    name=$(basename "${files[0]%%.json*}")
    toys=(gptoys -q -m "${files[0]}" ${files[1]:+--patch "${files[1]}"} ${files[2]:+--patch-name "${files[2]}"})
}

pyhf_rate() {
    if has_python pyhf; then
        python_on_one_core "$BENCH/profile_pyhf.py" toys "${files[@]}" 2>/dev/null
    fi
}

pyhf_cls_seconds() {
    if has_python pyhf; then
        BENCH_REPEATS=1 seconds python_on_one_core "$BENCH/profile_pyhf.py" cls "${files[@]}" 2>/dev/null
    fi
}

jax_rate() {
    if has_python jax; then
        JAX_PLATFORMS=cuda python3 "$BENCH/profile_jax.py" search.json 131072
    fi
}

# toys_in_a_second TRIAL_TOYS [OPTION]...: models differ a hundredfold, so a trial sizes each run.
toys_in_a_second() {
    verbose_rate computing "${toys[@]}" -S 1 --method plain -n "$@" | awk '{ printf "%.0f", $1 }'
}

core_rate() {
    local count
    count=$(toys_in_a_second 1000 -D cpu -j 1)
    calculate "$count / $(seconds "${toys[@]}" -S 1 --method plain -D cpu -j 1 -n "$count")"
}

gpu_rate() {
    toys_in_a_second "$(toys_in_a_second 1e5 -D gpu)" -D gpu
}

cls_row() {
    row "one core: asymptotic CLs, $name" s "$(seconds "${toys[@]}" -D cpu -j 1 --method asymptotic --cls)" \
        pyhf "$(pyhf_cls_seconds)" "$@"
}

use_model search.json
if on_cpu; then
    row 'one core: refitted toys, search' toys/s "$(core_rate)" pyhf "$(pyhf_rate)" 1e4
    cls_row
fi
if on_gpu; then
    row 'GPU: refitted toys, search' toys/s "$(gpu_rate)" JAX "$(jax_rate)" 10
    row 'GPU, whole process: limit and band, 1e5 toys' s "$(BENCH_REPEATS=1 seconds "${toys[@]}" -S 1 -D gpu --limit -n 1e5)"
fi
for model in ${BENCH_MODELS-}; do
    use_model "$model"
    peer=$(pyhf_rate)
    if on_cpu; then
        row "one core: refitted toys, $name" toys/s "$(BENCH_REPEATS=1 core_rate)" pyhf "$peer"
        cls_row 30
    fi
    if on_gpu; then
        row "GPU: refitted toys, $name" toys/s "$(gpu_rate)" pyhf "$peer" 1e5
    fi
done
