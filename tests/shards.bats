#!/usr/bin/env bats
# Shards and partials, mostly through gprand and gphist.
# shellcheck disable=SC2154 # bats sets stderr
load helpers

JOB=(gprand normal -n 100003 -k 3 --offset 1 -S 1 --hist -3:3:30)

# make_parts [OPTION]...: part1 to part3.
make_parts() {
    for index in 1 2 3; do
        "${JOB[@]}" "$@" --shard $index/3 >part$index
    done
}

# shard_from VARIABLE=VALUE...: the I/N that --shard env, or --shard $SHARD, takes.
shard_from() {
    env -i PATH="$PATH" "$@" gprand -n 1 -S 1 --hist 0:1:1 --shard "${SHARD-env}" | sed -n 's/^shard\t//p'
}

@test "shards' rows, joined, are the whole run's in every format" {
    for format in tsv csv f32 npy; do
        for rows in 2 1001; do
            job=(gprand gamma 2 -n "$rows" -k 3 --offset 9 -S 1 -H -O "$format")
            for index in 1 2 3 4; do
                "${job[@]}" --shard $index/4
            done | cmp - <("${job[@]}")
        done
    done
}

@test "partials merge to one run's bytes in any order, joined or packed" {
    make_parts
    "${JOB[@]}" >whole 2>note
    gprand --merge part2 part3 part1 2>merged-note | cmp - whole
    cmp note merged-note
    cat part3 part1 part2 | gprand --merge | cmp - whole
    gzip -c part1 part3 | gprand --merge part2 - | cmp - whole
    { cat part1 && echo && cat part2 part3; } | sed 's/$/\r/' | gprand --merge | cmp - whole
    "${JOB[@]}" --shard 1/1 | gprand --merge | cmp - whole
}

@test "more shards than rows merge too" {
    for index in 1 2 3 4 5; do
        gprand -n 2 -S 1 --hist 0:1:4 --shard $index/5
    done | gprand --merge | cmp - <(gprand -n 2 -S 1 --hist 0:1:4)
}

@test "the shards' output options hold unless the merge is given others" {
    make_parts -O csv -H --digits 3 --tails
    gprand --merge part3 part2 part1 | cmp - <("${JOB[@]}" -O csv -H --digits 3 --tails)
    make_parts
    gprand --merge -O npy --tails part? | cmp - <("${JOB[@]}" -O npy --tails)
    refuses 2 '--merge cannot go with --rows' gprand --merge -n 3 part?
}

@test "one job may be spelled in several ways" {
    make_parts
    gprand normal 0.0 1e0 -n 1.00003e5 -k 3 --offset 1 -S 1 --hist -3.0:+3:3e1 --shard 2/3 -j 1 | cmp - part2
}

@test "a missing or repeated shard is refused by name" {
    make_parts
    refuses 1 'shard 2/3 is missing' gprand --merge part1 part3
    equal "$output" ''
    refuses 1 '2 shards are missing: 1/3, 3/3' gprand --merge part2 /dev/null
    refuses 1 'again:1: shard 1/3 is repeated: it stands at part1:1 too' \
        bash -c 'cp part1 again && gprand --merge part? again'
    refuses 1 'there is no partial in it' gprand --merge /dev/null
    refuses 1 '999999 shards are missing: 2/1000000,' gprand --merge <("${JOB[@]}" --shard 1/1e6)
}

@test "a shard that is cut anywhere or damaged is refused" {
    make_parts
    for ((length = 0; length < $(wc -c <part2) - 1; length += 7)); do
        head -c $length part2 >piece
        cat part1 piece part3 | gprand --merge >out 2>/dev/null && fail "cut at $length"
        [[ ! -s out ]]
    done
    refuses 1 'shard 2/3 is cut short' gprand --merge part1 part3 <(sed '$d' part2)
    refuses 1 'stdin:1: shard 2/3 is cut short' gprand --merge < <(sed '$d' part2 | cat - part1 part3)
    refuses 1 'its checksum is wrong' gprand --merge part1 part3 <(sed 's/^sum\t9\t/&1/' part2)
}

@test "a shard of another job, tool or version is refused" {
    make_parts
    for change in '-S 2' '-n 100004' '-k 2' '--stream 1' '--offset 2' '--hist -3:3:31' '0 2'; do
        read -ra words <<<"$change"
        "${JOB[@]}" "${words[@]}" --shard 3/3 >foreign
        refuses 1 'foreign:1: shard 3/3 is of another job' gprand --merge part1 part2 foreign
    done
    refuses 1 'is one of 3 shards' gprand --merge part1 part2 <("${JOB[@]}" --shard 3/4)
    refuses 1 'is of another tool or version of its sampler' gphist --merge part?
    refuses 1 'has format 2' gprand --merge <(sed '1s/1$/2/' part1)
    refuses 1 'does not start a partial' gprand --merge <("${JOB[@]}" -q)
    gprand discrete - -n 9 -S 1 --hist 0:3:3 --shard 1/2 <<<$'1 1\n2 1' >part1
    gprand discrete - -n 9 -S 1 --hist 0:3:3 --shard 2/2 <<<$'1 1\n2 2' >part2
    refuses 1 'is of another job' gprand --merge part1 part2
}

@test "a shard from another version of the sampler is refused" {
    make_parts
    sed '$d; s/^sampler\t1/sampler\t2/' part3 >newer
    # A gzip stream ends with the same checksum.
    printf 'end\t%s\n' $(($(gzip -c newer | tail -c 8 | od -An -tu4 -N4))) >ending
    refuses 1 'shard 3/3 is of another tool or version of its sampler' \
        gprand --merge part1 part2 <(cat newer ending)
}

# An error is at least one toy's worth, here 1/5003, where version 0.1.0 printed 0.
corrected() {
    sed 's/"clb_err": 0, .*/"clb_err": 0.0001998800719568259, "cls_err": 2.3872692943088623e-08}/' "$1"
}

# Version 0.1.0 wrote each job's two partials and its whole run. They are never to be made anew.
@test "stored partials of every tool merge to the whole run" {
    cd "$ROOT/tests/data/partials"
    while read -ra words; do
        name=${words[0]}
        "${words[1]}" -q --merge "$name.partial" | cmp - <(corrected "$name.whole") || fail "merging $name"
        # The streams of weighted toys are not permanent.
        ! grep -q importance "$name.whole" || continue
        grep -q '^shard' "$name.partial" || words+=(rows1.csv rows2.csv)
        "${words[@]:1}" -q </dev/null | cmp - "$name.whole" || fail "running $name"
    done <jobs.txt
}

@test "--shard needs a seed, a count and a valid index" {
    refuses 2 '--shard needs --seed' gprand -n 9 --shard 1/2
    refuses 2 '--shard needs --rows' gprand -S 1 --shard 1/2
    refuses 2 'cannot go with a parameter from a column' gprand poisson @1 -n 9 -S 1 --shard 1/2
    for shard in 0/2 3/2 1 1/0 a/b 1/1000001; do
        refuses 2 'is not I/N' gprand -n 9 -S 1 --shard $shard
    done
}

@test "--shard env follows Slurm arrays, srun and mpirun" {
    array=(SLURM_JOB_ID=7 SLURM_ARRAY_TASK_COUNT=4 SLURM_PROCID=0)
    equal "$(shard_from "${array[@]}" SLURM_ARRAY_TASK_ID=0 SLURM_ARRAY_TASK_MIN=0)" 1/4
    equal "$(shard_from "${array[@]}" SLURM_ARRAY_TASK_ID=4 SLURM_ARRAY_TASK_MIN=1 SLURM_NTASKS=8)" 4/4
    equal "$(shard_from "${array[@]}" SLURM_ARRAY_TASK_{ID=20,MIN=10,MAX=25,STEP=5})" 3/4
    equal "$(shard_from "${array[@]}" SLURM_ARRAY_TASK_{ID=2,MIN=1} SLURM_{PROCID=1,STEP_NUM_TASKS=3})" 5/12
    equal "$(shard_from SLURM_ARRAY_TASK_{ID=2,MIN=0,MAX=9})" 3/10
    equal "$(shard_from SLURM_PROCID=2 SLURM_NTASKS=8)" 3/8
    equal "$(shard_from OMPI_COMM_WORLD_{RANK=5,SIZE=6} SLURM_PROCID=0 SLURM_NTASKS=2)" 6/6
    equal "$(shard_from PMI_RANK=0 PMI_SIZE=2)" 1/2
    refuses 2 'none is set' shard_from
    refuses 2 'no task of an unbroken range' shard_from "${array[@]}" SLURM_ARRAY_TASK_{ID=9,MIN=1}
    refuses 2 'no task of an unbroken range' shard_from "${array[@]}" SLURM_ARRAY_TASK_{ID=2,MIN=1,MAX=9}
}

@test "--shard env/N takes only I from the launcher" {
    SHARD=env/4
    equal "$(shard_from SLURM_JOB_ID=7 SLURM_ARRAY_TASK_{ID=3,MIN=3,MAX=3,COUNT=1} 2>&1)" 3/4
    equal "$(shard_from SLURM_ARRAY_TASK_ID=4 SLURM_{PROCID=1,STEP_NUM_TASKS=3} 2>&1)" 4/4
    equal "$(shard_from SLURM_PROCID=1)" 2/4
    equal "$(shard_from OMPI_COMM_WORLD_RANK=3 SLURM_PROCID=0)" 4/4
    refuses 2 'none is set' shard_from
    refuses 2 'makes this shard 0, which is not from 1 to 4' shard_from SLURM_ARRAY_TASK_ID=0
    refuses 2 'PMI_RANK makes this shard 5' shard_from PMI_RANK=4
    for SHARD in env/ env/0 env/x env/1000001; do
        refuses 2 'needs an N from 1' shard_from PMI_RANK=0
    done
}

@test "--shard env says where it cannot be sure, and only there" {
    array=(SLURM_JOB_ID=7 SLURM_ARRAY_TASK_{ID=2,MIN=1,MAX=3,COUNT=3})
    refuses 0 'part 1/2: this array was taken for the whole job' \
        shard_from SLURM_ARRAY_TASK_{ID=3,MIN=3,MAX=4,COUNT=2}
    refuses 0 'a part submitted again' shard_from SLURM_ARRAY_TASK_{ID=1,MIN=1,MAX=1,COUNT=1}
    refuses 0 'without srun' shard_from SLURM_{JOB_ID=7,PROCID=0,NTASKS=4}
    refuses 0 'part 5/12: the ranks were counted' shard_from "${array[@]}" SLURM_{PROCID=0,NTASKS=4,STEP_NUM_TASKS=4}
    equal "$(shard_from "${array[@]}" SLURM_{PROCID=0,NTASKS=1,STEP_NUM_TASKS=4} 2>&1)" 2/3
    equal "$(shard_from "${array[@]}" SLURM_{PROCID=0,NTASKS=4} 2>&1)" 2/3
    equal "$(shard_from SLURM_{JOB_ID=7,PROCID=1,NTASKS=4,STEP_NUM_TASKS=4} 2>&1)" 2/4
}

@test "gphist's partials merge to one run's bytes, with weights too" {
    { gprand cauchy -n 3000 -k 2 -S 1 && echo NA 1; } | tr ' ' '\t' >rows
    split -l 1100 rows piece
    for how in '-b -5:5:20' '-b 0.01:100:16 --log -w 2 --tails -H'; do
        read -ra words <<<"-c 1 $how"
        for piece in piecea?; do
            gphist "${words[@]}" --partial "$piece" >"$piece.part"
        done
        gphist "${words[@]}" rows >whole 2>notes
        gphist --merge pieceac.part pieceaa.part pieceab.part 2>merged-notes | cmp - whole
        cmp notes merged-notes
        gphist --merge --partial piecea[ab].part | gphist --merge pieceac.part - | cmp - whole
        gphist --merge --plot piecea?.part | cmp - <(gphist "${words[@]}" --plot rows)
    done
}

@test "gphist refuses partials with other bins, and an empty file" {
    gphist -b 1:9:2 --partial <<<1 >plain
    refuses 1 'is of another job' gphist --merge plain <(gphist -b 1:9:3 --partial <<<1)
    refuses 1 'is of another job' gphist --merge plain <(gphist -b 1:9:2 --log --partial <<<1)
    refuses 1 'is of another job' gphist --merge plain <(gphist -b 1:9:2 -w 2 --partial <<<'1 1')
    refuses 1 '/dev/null: there is no partial in it' gphist --merge plain /dev/null
    refuses 2 '--merge cannot go with --bins' gphist --merge -b 3 plain
}

@test "gpu: shards from the GPU and from the CPU merge" {
    need_gpu
    make_parts
    "${JOB[@]}" --shard 2/3 -D gpu | cmp - part2
}
