#!/usr/bin/env bash
# Training and decoding, whole process: 3 Gaussian states beside hmmlearn, and CpG islands.
# shellcheck source=tests/bench/common.bash
. "$(dirname "$0")/common.bash"

echo 'N= 3 D= 1 A: .98 .01 .01 .01 .98 .01 .01 .01 .98 mean: 0 2 4 var: 1 1 1 pi: .34 .33 .33' >true.hmm
echo 'N= 3 D= 1 A: .8 .1 .1 .1 .8 .1 .1 .1 .8 mean: -1 1.5 5 var: 2 2 2 pi: .34 .33 .33' >start.hmm
gprand hmm true.hmm -n 2e7 -S 1 -O npy >long.npy
cp "$BENCH/../../samples/hmm/cpg.hmm" .
{ gprand hmm cpg.hmm -n 1e7 -S 1 | tr -d '\n' | fold -w 80; echo; } >part
{ echo '>chromosome'; for _ in {1..25}; do cat part; done; } >chromosome.fa

# whole_machine DEVICE LABEL
whole_machine() {
    row "CpG islands in 250 Mb, $2" s "$(seconds gphmmdec -m cpg.hmm --groups --segments -D "$1" chromosome.fa)"
    row "20 updates on 2e7 steps, $2" s "$(seconds gphmmfit -m start.hmm -n 20 --tol 0 -D "$1" long.npy)"
}

if on_cpu; then
    gprand hmm true.hmm -n 4e6 -S 1 -O npy >short.npy
    peers=()
    if has_python hmmlearn; then
        read -ra peers < <(python_on_one_core "$BENCH/hmm_hmmlearn.py" gaussian short.npy)
    fi
    ONE=(-D cpu -j 1 short.npy)
    row '10 updates on 4e6 steps, one core' s "$(seconds gphmmfit -m start.hmm -n 10 --tol 0 "${ONE[@]}")" hmmlearn "${peers[0]-}" 10
    row '--segments of 4e6 steps, one core' s "$(seconds gphmmdec -m true.hmm --segments "${ONE[@]}")" hmmlearn "${peers[1]-}" 4
    row '--posterior -O f64 of 4e6 steps, one core' s "$(seconds gphmmdec -m true.hmm --posterior -O f64 "${ONE[@]}")" hmmlearn "${peers[2]-}" 4
    whole_machine cpu 'all cores'
fi

if on_gpu; then
    whole_machine gpu GPU
fi
