#!/usr/bin/env bats
# Keeping within what a batch system or a container allows.
load helpers

# put FILE TEXT: under the mock's root.
put() {
    mkdir -p "groups/${1%/*}"
    echo "$2" >"groups/$1"
}

# limits CPUS BYTES LINE...: with those lines in /proc/self/cgroup.
limits() {
    printf '%s\n' "${@:3}" >membership
    unit resources membership groups "$1" "$2"
}

threads() {
    gprand -n 1 -v "$@" 2>&1 | sed -n 's/.*cpu, \([0-9]*\) thread.*/\1/p'
}

need_address_limit() {
    [[ -z ${GPTOOLS_SANITIZE-} ]] || skip 'sanitizers need unlimited addresses'
}

@test "the tightest limit of nested cgroups holds, in version 2" {
    put ./cpu.max 'max 100000'
    put job/cpu.max '250000 100000'
    put job/memory.max max
    put job/step/cpu.max '400000 50000'
    put job/step/memory.max 3000000000
    put job/step/task/memory.max 5000000000
    put other/cpu.max '100000 100000'
    limits 2.5 3e9 0::/job/step/task
    limits 2.5 inf 0::/job
    limits inf inf 0::/
    put ./cpu.max '50000 100000'
    limits 0.5 inf 0::/
    limits 0.5 inf 0::/../outside
}

@test "the tightest limit of nested cgroups holds, in version 1" {
    put cpu,cpuacct/cpu.cfs_quota_us -1
    put cpu,cpuacct/cpu.cfs_period_us 100000
    put cpu,cpuacct/job/cpu.cfs_quota_us 150000
    put cpu,cpuacct/job/cpu.cfs_period_us 50000
    put cpu,cpuacct/job/step/cpu.cfs_quota_us -1
    put memory/uid/memory.limit_in_bytes 2000000000
    put memory/uid/job/memory.limit_in_bytes 9223372036854771712
    limits 3 2e9 9:memory:/uid/job 4:cpu,cpuacct:/job/step 1:name=systemd:/ 0::/
    # A container sees the host's paths, and has its own group mounted as the root.
    limits 3 inf 4:cpu,cpuacct:/docker/c0ffee/job
    limits inf inf nonsense ''
}

@test "OMP_NUM_THREADS lowers the default number of threads, where it is a number" {
    unset OMP_NUM_THREADS
    local all
    all=$(threads)
    for text in 1 ' 1 ' 1,4; do
        equal "$(OMP_NUM_THREADS=$text threads)" 1
    done
    for text in '' 0 -1 1x auto 99999; do
        equal "$(OMP_NUM_THREADS=$text threads)" "$all"
    done
    equal "$(OMP_NUM_THREADS=1 threads -j 3)" 3
}

@test "threads leave a limited address space to the job" {
    need_address_limit
    ulimit -v 300000
    prints '0.5 1500000.5' gpquantile -j 1000 -p 0.5 < <(seq 3000000)
}

@test "a melt that cannot fit within the limit is refused at once" {
    need_address_limit
    printf '%s\n' '90 45 12 1000 1 0' '128 128 128 4 4 4' '1 0 1 1 0' >melt
    ulimit -v 1000000
    refuses 1 'this process may use 1.02 GB' gplangevin --melt melt
}

# takes_over TOOL [ARGUMENT]...: auto picks a GPU that fails its first launch, and gives the CPU's result.
takes_over() {
    CUDA_VISIBLE_DEVICES='' "$BUILD/tests/failing_gpu/$1" "${@:2}" -D auto -j 1 -v >got 2>said </dev/null
    grep -A 9 'device: gpu' said | grep -q 'device: cpu' || fail "$(cat said)" || return
    "$@" -j 1 -q </dev/null | cmp - got
}

@test "auto goes on with the CPU when a job's first launch fails" {
    [[ -e $BUILD/tests/failing_gpu/gptoys ]] || skip 'built without CUDA'
    ln -s "$ROOT"/samples/* .
    gprand hmm hmm/regimes.hmm -S 1 -n 3e6 -O npy >series.npy
    takes_over gptoys -b toys/bkg.txt toys/obs.txt -S 1 -n 1e6
    takes_over gptoys -m profile/workspace.json -S 1 -n 2e4
    takes_over gprand gamma 2 -S 1 -n 3e6 --hist 0:9:9
    takes_over gprand gamma 2 -S 1 -n 1e6 -O f32
    GPTOOLS_SIMD=baseline takes_over gphmmfwd -m hmm/regimes.hmm series.npy
    echo '20 10 12 1000 1 0  32 32 32 4 4 4  2 0 1 1 0' >blank
    takes_over gplangevin --melt blank -S 1 --print trace
}

@test "gpu: auto goes on with the CPU when no kernel can be launched" {
    need_gpu
    # With these the driver has no code that it may run.
    local broken=(env CUDA_FORCE_PTX_JIT=1 CUDA_DISABLE_PTX_JIT=1 CUDA_CACHE_DISABLE=1)
    local job=(gprand normal -S 1 -n 3e8 --hist -3:3:6 -j 1 -q)
    refuses 3 GPU "${broken[@]}" "${job[@]}" -D gpu
    "${broken[@]}" "${job[@]}" -D auto -v 2>said | cmp - <("${job[@]}" -D gpu)
    contains "$(cat said)" 'the GPU failed'
}
