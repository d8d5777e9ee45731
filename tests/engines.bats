#!/usr/bin/env bats
# The recipes of samples/shards, under the real engines.
# shellcheck disable=SC2154 # bats sets stderr
load helpers

RECIPES=$ROOT/samples/shards
JOB=(gptoys -b '5.2,2.9' -S 1 -n 100003 'my obs.txt')

prepare() {
    echo 39 21 >'my obs.txt'
    "${JOB[@]}" >whole.txt
}

@test "GNU parallel gives the bytes of one run" {
    need_command parallel
    prepare
    HOME=$PWD "$RECIPES/parallel.sh" parts 5 "${JOB[@]}" | cmp - whole.txt
}

@test "mpirun gives the bytes of one run" {
    need_command mpirun
    prepare
    export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_rmaps_base_oversubscribe=1
    export PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe OMPI_MCA_plm_rsh_agent=false
    "$RECIPES/mpirun.sh" parts 3 "${JOB[@]}" | cmp - whole.txt
}

@test "several devices of one host give the bytes of one run" {
    prepare
    DEVICES='cpu cpu cpu' "$RECIPES/gpus.sh" parts "${JOB[@]}" | cmp - whole.txt
}

@test "the recipe for several GPUs keeps within CUDA_VISIBLE_DEVICES" {
    # As the tool, echo shows each shard's options.
    shards_with() {
        rm -rf parts
        CUDA_VISIBLE_DEVICES=$1 "$RECIPES/gpus.sh" parts echo >/dev/null || true
        cat parts/*.part | xargs
    }
    equal "$(shards_with 5,2)" '-D gpu:0 --shard 1/2 -D gpu:1 --shard 2/2'
    equal "$(shards_with GPU-8f1c,-1,3)" '-D gpu:0 --shard 1/1'
    refuses 3 'no GPU is visible' env CUDA_VISIBLE_DEVICES= "$RECIPES/gpus.sh" parts echo
}

@test "an array's task that is submitted again alone mends the run" {
    prepare
    for task in 1 3; do
        env SLURM_ARRAY_TASK_{ID=$task,MIN=1,MAX=3,COUNT=3} "$RECIPES/shard.sh" parts env/3 "${JOB[@]}"
    done
    env SLURM_ARRAY_TASK_{ID=2,MIN=2,MAX=2,COUNT=1} "$RECIPES/shard.sh" parts env/3 "${JOB[@]}"
    gptoys --merge parts/*.part | cmp - whole.txt
}

@test "a shard killed midway is named, and running it alone mends the run" {
    prepare
    "$RECIPES/shard.sh" parts 1/3 "${JOB[@]}"
    "$RECIPES/shard.sh" parts 3/3 "${JOB[@]}"
    run timeout -s KILL 0.3 "$RECIPES/shard.sh" parts 2/3 "${JOB[@]}" -n 1e15
    refuses 1 'shard 2/3 is missing' gptoys --merge parts/*.part
    "$RECIPES/shard.sh" parts 2/3 "${JOB[@]}"
    gptoys --merge parts/*.part | cmp - whole.txt
}

@test "a finished shard is kept for the same command, and run anew for another" {
    prepare
    "$RECIPES/shard.sh" parts 1/1 "${JOB[@]}" -n 99
    "$RECIPES/shard.sh" parts 1/1 "${JOB[@]}"
    rm 'my obs.txt'
    "$RECIPES/shard.sh" parts 1/1 "${JOB[@]}"
    gptoys --merge parts/*.part | cmp - whole.txt
}

@test "slow: Slurm gives the bytes of one run" {
    need_command sbatch
    sinfo >/dev/null 2>&1 || skip 'no Slurm controller answers'
    prepare
    "$RECIPES/slurm.sh" parts 4 "${JOB[@]}" | cmp - whole.txt
    rm parts/0000003.part
    "$RECIPES/slurm.sh" parts 4 "${JOB[@]}" | cmp - whole.txt
}

@test "slow: HTCondor gives the bytes of one run" {
    need_command condor_submit
    condor_q >/dev/null 2>&1 || skip 'no HTCondor scheduler answers'
    prepare
    local name="it's \$(a) \"b\".txt"
    local job=("${JOB[@]/my obs.txt/$name}")
    cp 'my obs.txt' "$name"
    "$RECIPES/htcondor.sh" parts 3 "${job[@]}" | cmp - whole.txt
    rm parts/0000002.part
    "$RECIPES/htcondor.sh" parts 3 "${job[@]}" | cmp - whole.txt
}

@test "gpu: the recipe for several GPUs gives the bytes of one run" {
    need_gpu
    prepare
    "$RECIPES/gpus.sh" parts "${JOB[@]}" | cmp - whole.txt
}
