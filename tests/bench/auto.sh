#!/usr/bin/env bash
# How much slower -D auto is than the better device, whole process, on jobs below, near and above
# each crossover. It should never pass 1.3.
# shellcheck source=tests/bench/common.bash
source "$(dirname "$0")/common.bash"
on_gpu || exit 0

# compare LABEL COMMAND...: auto's time is that of the device it takes, so that noise between two
# runs on one device is not counted against the choice.
compare() {
    local cpu gpu taken
    cpu=$(seconds "${@:2}" -q -D cpu)
    gpu=$(seconds "${@:2}" -q -D gpu)
    taken=$("${@:2}" -v -D auto 2>&1 >/dev/null | awk '$2 == "device:" { last = substr($3, 1, 3) } END { print last }')
    awk -v label="$1" -v cpu="$cpu" -v gpu="$gpu" -v taken="$taken" 'BEGIN {
        loss = (taken == "gpu" ? gpu : cpu) / (cpu < gpu ? cpu : gpu)
        printf "%-40s cpu %7.3f s  gpu %6.3f s  auto: %s, %.2fx%s\n", label, cpu, gpu, taken, loss, (loss > 1.3 ? " MISSED" : "")
    }'
}

ln -s "$BENCH"/../../samples/* .
gprand normal -S 1 -n 1e8 -O f64 >normals.bin
gprand int 1 3 -S 1 -n 3e8 -O u8 >symbols.bin
awk 'BEGIN { print "M= 3 N= 64 A:"; for (i = 0; i < 64 * 68; i++) print (i == 4096 ? "B: " : i == 4288 ? "pi: " : "") rand() }' >64.hmm
TOYS=(gptoys -S 1 -b toys/bkg.txt toys/obs.txt --method plain)

for toys in 1e6 1e8 3e8 1e9; do
    compare "gptoys, $toys" "${TOYS[@]}" -n "$toys"
done
for toys in 2e6 2e7; do
    compare "gptoys --kappa, $toys" "${TOYS[@]}" --kappa 1.1 -n "$toys"
done
compare 'gptoys --limit' gptoys -S 1 -b toys/bkg.txt -s toys/sig.txt toys/obs.txt --limit
for toys in 1e5 1e6 4e6; do
    compare "gptoys, refitted, $toys" gptoys -S 1 -m profile/workspace.json --method plain -n "$toys"
done
compare 'gptoys --limit, refitted' gptoys -S 1 -m profile/workspace.json --limit
compare 'gprand, 1e8 normals' gprand normal -n 1e8 -O f64
for values in 5e8 4e9; do
    compare "gprand --hist, $values" gprand normal -n "$values" --hist -6:6:1200
done
compare 'gphist, 1e8' gphist -I f64 -b -6:6:1200 normals.bin
compare 'gpquantile, 1e8' gpquantile -I f64 normals.bin
compare 'gpquantile --bins 4096, 1e8' gpquantile -I f64 --bins 4096 normals.bin
compare 'gphmmfwd, N=2, 3e8' gphmmfwd -m hmm/weather.hmm -I u8 symbols.bin
for length in 2000000 40000000; do
    head -c "$length" symbols.bin >some.bin
    compare "gphmmfwd, N=64, $length" gphmmfwd -m 64.hmm --normalize -I u8 some.bin
done
head -c 2000000 symbols.bin >some.bin
HMM=(-m 64.hmm --normalize -I u8 some.bin)
compare 'gphmmdec, N=64, 2e6' gphmmdec "${HMM[@]}" --segments
compare 'gphmmdec --posterior, N=64, 2e6' gphmmdec "${HMM[@]}" --posterior -O f64
compare 'gphmmfit, N=64, 2e6, 3 updates' gphmmfit "${HMM[@]}" -n 3 --tol 0
for length in 2e5 2e6; do
    gprand hmm hmm/regimes.hmm -S 1 -n "$length" -O f64 >regimes.bin
    compare "gphmmfit, Gaussian, $length, 30 updates" gphmmfit -m hmm/regimes.hmm -I f64 regimes.bin -n 30 --tol 0
done
gprand hmm hmm/track.hmm -S 1 -n 1e7 -O npy >track.npy
for updates in 5 40; do
    compare "gphmmfit, a track, 1e7, $updates updates" gphmmfit -m hmm/track.hmm track.npy -n "$updates" --tol 0
done
for walkers in 1e5 1e6 6e6; do
    compare "gplangevin, $walkers x 1000" gplangevin -U '(x^2-1)^2' --dt 0.01 -n 1000 -k "$walkers" --mean x
done
for walkers in 1e6 6e6; do
    compare "gplangevin -G, $walkers x 1000" gplangevin -F x/9 -G x/9 --start 1 --dt 0.01 -n 1000 -k "$walkers" --mean x
done
compare 'gplangevin --mass, 3e6 x 1000' gplangevin -U '(x^2-1)^2' --mass 1 --dt 0.01 -n 1000 -k 3e6 --mean x
printf '90 40 13.5 100 8 1\n32 32 32 4.38 4.38 4.38\n0 0 1 1000 2\n' >melt32
for steps in 3 100; do
    compare "gplangevin --melt, 32^3, $steps steps" gplangevin --melt melt32 -S 1 -n "$steps,0"
done
compare 'gplangevin --melt, a blend, 20 steps' gplangevin --melt melt32 -S 1 -n 20,0 --chain A45B45 --chain A30
