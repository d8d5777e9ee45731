#!/usr/bin/env bash
# gptoys beside numpy, pyhf, pyBumpHunter and a curand_poisson loop.
# shellcheck source=tests/bench/common.bash
source "$(dirname "$0")/common.bash"

# spectrum BINS: means from 60 down to 0.5, as 60 exp(-i/8) gives for 40 bins.
spectrum() {
    awk -v bins="$1" 'BEGIN { for (i = 0; i < bins; i++) print 60 * exp(-5 * i / bins) }'
}

# An ordinary observation: each count about a standard deviation off.
observe() {
    awk '{ print int($1 + (NR % 2 ? 1 : -0.7) * sqrt($1) + 0.5) }' "$1"
}

for bins in 1 40 1000 100000; do
    spectrum "$bins" >"bkg$bins.txt"
    observe "bkg$bins.txt" >"obs$bins.txt"
done
cp bkg40.txt bkg.txt
cp obs40.txt obs.txt
awk '{ print 4 * exp(-(NR - 15) ^ 2 / 50) }' bkg.txt >sig.txt
awk '{ for (j = 1; j <= 10; j++) printf "%.4f%s", 1 + 0.04 * cos(j * NR / 13), j < 10 ? " " : "\n" }' bkg.txt >syst.txt
# A peak over 40 bins of 165 to 406 events, with signal in 19 of them.
awk 'BEGIN { for (i = 0; i < 40; i++) print 406 * exp(-0.023 * i) }' >peak_bkg.txt
awk '{ printf "%.2f\n", 40 * exp(-(NR - 14) ^ 2 / 9.4) }' peak_bkg.txt >peak_sig.txt
observe peak_bkg.txt >peak_obs.txt
awk '{ print $1 * 1e7 }' bkg.txt >large_bkg.txt
observe large_bkg.txt >large_obs.txt
paste bkg.txt sig.txt | awk '{ print int($1 + 2.4 * $2 + 0.5) + (NR == 15 ? 25 : 0) }' >far.txt

toys=(gptoys -q -S 1)
plain=("${toys[@]}" --method plain)
analysis=(-b bkg.txt -s sig.txt obs.txt)

# peer NAME MODULE TOYS
peer() {
    if has_python "$2"; then
        python_on_one_core "$BENCH/toys_peers.py" "$1" "$3" 2>/dev/null
    fi
}

# core_rate TOYS [OPTION]...: toys a second on one core, whole process.
core_rate() {
    calculate "$1 / $(seconds "${plain[@]}" -D cpu -j 1 -n "$@")"
}

gpu_rate() {
    verbose_rate computing "${plain[@]}" -D gpu -n "$@"
}

cpu_rows() {
    local numpy pyhf bins statistic
    numpy=$(peer numpy numpy 4e5)
    row 'one core: deviance, 40 bins' draws/s "$(calculate "40 * $(core_rate 5e7 -b bkg.txt obs.txt)")" \
        numpy "${numpy:+$(calculate "40 * $numpy")}" 20
    row 'one core: the same with AVX2' draws/s \
        "$(calculate "40 * $(GPTOOLS_SIMD=avx2 core_rate 1e7 -b bkg.txt obs.txt)")" numpy "${numpy:+$(calculate "40 * $numpy")}"
    for bins in 1 1000 100000; do
        row "one core: deviance, $bins bins" draws/s \
            "$(calculate "$bins * $(core_rate "$((1000000000 / bins))" -b "bkg$bins.txt" "obs$bins.txt")")"
    done
    row 'one core: deviance, 40 means of 5e6 to 6e8' draws/s "$(calculate "40 * $(core_rate 5e5 -b large_bkg.txt large_obs.txt)")"
    pyhf=$(peer pyhf pyhf 200)
    row 'one core: fitmu' toys/s "$(core_rate 1e6 "${analysis[@]}" -t fitmu)" pyhf "$pyhf" 100
    row 'one core: fitmu, 10 nuisances' toys/s "$(core_rate 5e5 "${analysis[@]}" -t fitmu --bkg-syst syst.txt)" \
        pyhf "$(peer pyhf-syst pyhf 20)" 100
    row 'one core: bump, 610 windows' toys/s "$(core_rate 1e6 "${analysis[@]}" -t bump)" \
        pyBumpHunter "$(peer bumphunter pyBumpHunter 300)" 100
    for statistic in pearson llr ks ad; do
        row "one core: $statistic" toys/s "$(core_rate 3e6 "${analysis[@]}" -t "$statistic")"
    done
    row 'one core: llr, 10 nuisances' toys/s "$(core_rate 1e6 "${analysis[@]}" --bkg-syst syst.txt)"
    for options in '-t deviance' '-t llr' '-t bump' '-t llr --bkg-syst syst.txt' '-t deviance --kappa 1.05'; do
        # shellcheck disable=SC2086 # several words
        row "all cores: far tail to 2%, $options" s "$(seconds "${toys[@]}" -D cpu -b bkg.txt -s sig.txt far.txt --precision 0.02 $options)"
    done
    row 'all cores: limit and band' s "$(seconds "${toys[@]}" -D cpu "${analysis[@]}" --limit)"
}

gpu_rows() {
    local bins statistic
    row 'GPU: deviance, 40 bins' draws/s "$(calculate "40 * $(gpu_rate 1e10 -b bkg.txt obs.txt)")" \
        curand_poisson "$(curand_toys 1e8 <bkg.txt)" 40
    row 'GPU: llr on a peak, the 19 bins with signal' draws/s \
        "$(calculate "19 * $(gpu_rate 1e10 -b peak_bkg.txt -s peak_sig.txt peak_obs.txt)")"
    for bins in 1 1000 100000; do
        row "GPU: deviance, $bins bins" draws/s \
            "$(calculate "$bins * $(gpu_rate "$((200000000000 / bins))" -b "bkg$bins.txt" "obs$bins.txt")")"
    done
    row 'GPU: deviance, 40 means of 5e6 to 6e8' draws/s "$(calculate "40 * $(gpu_rate 1e8 -b large_bkg.txt large_obs.txt)")"
    for statistic in pearson llr fitmu bump ks ad; do
        row "GPU: $statistic" toys/s "$(gpu_rate 3e8 "${analysis[@]}" -t "$statistic")"
    done
    row 'GPU: llr, 10 nuisances' toys/s "$(gpu_rate 2e8 "${analysis[@]}" --bkg-syst syst.txt)"
    BENCH_REPEATS=1
    row 'GPU, whole process: 1e10 toys of 40 bins' s "$(seconds "${plain[@]}" -D gpu -n 1e10 -b bkg.txt obs.txt)"
    row 'GPU, whole process: limit and band' s "$(seconds "${toys[@]}" -D gpu "${analysis[@]}" --limit)"
    row 'GPU, whole process: the same, 10 nuisances' s "$(seconds "${toys[@]}" -D gpu "${analysis[@]}" --limit --bkg-syst syst.txt)"
}

if on_cpu; then
    cpu_rows
fi
if on_gpu; then
    gpu_rows
fi
