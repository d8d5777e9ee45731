#!/usr/bin/env bats
# gplangevin's walkers.
# shellcheck disable=SC2154,SC2016 # bats sets stderr; awk reads its own $1
load helpers
load walkers

WELL=(-U '(x^2-1)^2' --kT 0.5 --dt 0.01 -S 1)
EVERYTHING='x^4 + y^2 + sin(x*y+t) + cos(y) + tan(x/9) + exp(-y^2) + log(2+x^2) + sqrt(1+y^2) +
    tanh(x) + atan2(x,3+y^2) + abs(y) + floor(x)*y/9 + min(x,y) + max(x,0) + (1+x^2)^0.3 + x%0.7 +
    (x<y && !(x>=1) || y==2 ? x : -x)'

starts() {
    awk -v rows="$1" 'BEGIN { for (i = 0; i < rows; i++) print i / rows, -i / 777, 1 + i % 3 }'
}

# evaluate EXPR: at x = 3.
evaluate() {
    gplangevin -F 0 --start 3 --dt 1 -n 0 -k 1 --mean "$1" | cut -f 2
}

# mean_is WANT COMMAND...: within 4 standard errors, which are under 1% of it.
mean_is() {
    local mean error
    read -r _ mean error < <("${@:2}")
    near "$error" 0 "$(awk -v want="$1" 'BEGIN { print want / 100 }')"
    near "$mean" "$1" "$(awk -v error="$error" 'BEGIN { print 4 * error }')"
}

# in_every_mode COMMAND...: runs it with jobs that cover each result and each kind of kernel.
in_every_mode() {
    starts 2001 >starts.txt
    "$@" gplangevin -U "$EVERYTHING + k*x" -P k=@3 --dt 0.01 -n 41 --from-step 3 -S 2 starts.txt
    "$@" gplangevin "${WELL[@]}" -n 301 -k 5003 --hist -1.5:1.5:30 --tails
    "$@" gplangevin "${WELL[@]}" -n 50 -k 5003 --every 3 --mean 'x^9' --mean 't*exp(40*x)'
    "$@" gplangevin "${WELL[@]}" -n 500 -k 1003 --start -1 --until 'x > 0'
    "$@" gplangevin "${WELL[@]}" -n 300 --until 'x > 1 - t/9' --every 7 --mean t --mean x starts.txt -q
    "$@" gplangevin -F y -F -x --sigma 0 --dt 0.1 -n 31 --every 4 --until 'y > 0' starts.txt
}

@test "functions, the interpreter and gradients are right" {
    unit expression
}

@test "expressions follow awk" {
    for text in '-x^2' '2^x^2' '2^-x*3' '1-x-2' '18/x/2' '-7%x' '1+x*2<8' '!x+1' '1||0&&0' \
        'x<2?1:x<4?2:3' '- -x' '+.5e1*x' '(x!=3)+(x==3)*2' 'atan2(0,-x)'; do
        equal "$(evaluate "$text")" "$(awk "BEGIN { x = 3; printf \"%.16g\", ($text) }")"
    done
    equal "$(evaluate 'min(4, x, 5) ** 2 + max(1, 2) + floor(-pi) + abs(-1d1)')" 17
}

@test "a bad expression is shown with a mark at the place" {
    refuses 2 $'--force: character 3: expected a number, a name or "(", not "*"\n    x+*2\n      ^' \
        gplangevin -F 'x+*2' --dt 1 -n 1 -k 1
    refuses 2 'character 2: expected an operator, not "x"' evaluate 2x
    refuses 2 'expected an operator or ")", but the expression ends' evaluate 'sin(x'
    refuses 2 'expected "," and a second argument' evaluate 'atan2(x)'
    refuses 2 '"y" is not a variable or a parameter' evaluate y
    refuses 2 '"sech" is not one of the functions' evaluate 'sech(x)'
    refuses 2 'comparisons do not chain' evaluate '0<x<1'
    refuses 2 '"1.2.3" is not a number' evaluate 1.2.3
    refuses 2 '"1e999" is too large' evaluate 1e999
    refuses 2 'which is not ASCII' evaluate $'\xe2\x88\x92x'
    refuses 2 'expected an operator, not ";"' evaluate 'x;}'
    refuses 2 'but the expression ends' evaluate ''
}

@test "nesting has a limit, and a long sum has none" {
    nested() {
        printf '%*sx%*s' "$1" '' "$1" '' | sed 's/ /)/g; :a; s/)\(.*x\)/(\1/; ta'
    }
    equal "$(evaluate "$(nested 500)")" 3
    refuses 2 'more than 500 deep' evaluate "$(nested 501)"
    refuses 2 'more than 500 deep' evaluate "$(printf '%50000s' '' | tr ' ' -)x"
    equal "$(evaluate "$(printf '%20000s' '' | sed 's/ /x+/g')0")" 60000
}

@test "the walkers match a plain reference" {
    gplangevin -F 'x-x^3+y*t' -F '-y-x' --bias 0.25 --bias 'x/3' --start 0.5,-1 --dt 0.0625 \
        --sigma 0.3 --mobility 0.75 --from-step 3 -n 100 -k 300 -S 5 --until 'x < -1' >got.txt
    plain_walkers | cmp - got.txt
    grep -q '^inf' got.txt
    grep -qv '^inf' got.txt
}

@test "the noise is permanent" {
    equal "$(gplangevin -F 0 -F 0 --sigma 2 --dt 1 -n 9 --every 1 -k 1000 -S 1 -O f64 | cksum)" \
        '1379015551 320000'
    equal "$(gplangevin -F 0 --sigma 2 --dt 1 -n 9 --from-step 8589934587 -k 1e10 -S 1 \
        --shard 999999/1000000 -O f64 | cksum)" '475620862 80000'
}

@test "a harmonic well has the exact variance and correlation at a large step" {
    job=(-U '2*x^2' --kT 3 --dt 0.3 -S 2)
    mean_is 0.75 gplangevin "${job[@]}" -n 60 -k 1e5 --mean 'x^2'
    gplangevin "${job[@]}" -n 60 -k 2e5 >settled.txt
    mean_is 0.3 gplangevin "${job[@]}" --from-step 60 -n 1 -c 1 -P before=@1 --mean 'x*before' settled.txt
}

@test "free diffusion has variance 2 M T H (s - 1/2), and the variables are independent" {
    job=(-F 0 -F 0 --kT 2 --mobility 0.5 --dt 0.1 -n 5 -k 2e5 -S 3)
    mean_is 0.9 gplangevin "${job[@]}" --mean 'y^2'
    mean_is 1.8 gplangevin "${job[@]}" --mean '(x+y)^2'
    mean_is 2.43 gplangevin "${job[@]}" --mean 'x^4'
}

@test "a double well's histogram is Boltzmann's" {
    misfit=$(gplangevin "${WELL[@]}" -n 800 -k 5e4 --hist -1.6:1.6:32 -q | awk '
        function mass(low, high,    x, sum) {
            for (x = low + 0.0005; x < high; x += 0.001) sum += exp(-2 * (x^2 - 1)^2)
            return sum
        }
        { want = 5e4 * mass($1, $2) / mass(-3, 3); sum += ($3 - want)^2 / want }
        END { print sum }')
    near "$misfit" 32 28
}

@test "the mean escape time matches its integral" {
    exact=$(awk 'BEGIN {
        for (y = -2.9995; y < 1; y += 0.001) {
            weight = 0.001 * exp(-2 * (y^2 - 1)^2)
            if (y > -1) time += 2e-6 * (behind + weight / 2) / weight
            behind += weight
        }
        print time }')
    mean_is "$exact" gplangevin "${WELL[@]}" --dt 0.002 --start -1 -n 1e13 -k 12000 --until 'x >= 1' --mean t
}

@test "parameters, the bias and the columns" {
    prints '# w phi b|3.5625 0.25 0.125' gplangevin --vars w -P phi=@2 -P b=@3 -P half=8 -P chi=2*half \
        -F '-(phi+2*w/chi)' --bias b --sigma 0 --dt 0.5 -n 1 -H <<<'4 0.25 0.125'
    still=(--sigma 0 --dt 1 -n 1)
    prints '7 2' gplangevin -F k -P k=@k "${still[@]}" <<<$'k,x,note\n2,5,first'
    prints '2|4' gplangevin -F 1 "${still[@]}" <<<$'1 first\n3 second'
    prints '# x y z|0 0 -1' gplangevin -U z -k 1 -H "${still[@]}"
    prints '-2' gplangevin -U 'z*x' -P z=2 -k 1 "${still[@]}"
    prints '# a b|1 2' gplangevin --vars ' a , b ' --start ' 1 , 2 ' -U 0 -k 1 -H "${still[@]}"
    prints '3 3' gplangevin -F y -F x "${still[@]}" <<<'1 2'
    prints '1 2' gplangevin -F 0 -F 0 "${still[@]}" <<<$'y,x\n1,2'
    contains "$stderr" 'the column "y" is taken for the variable x'
    prints '' gplangevin -F 1 "${still[@]}" </dev/null
}

@test "64 variables, and no more" {
    names=$(seq -s , -f 'v%g' 64)
    mean_is 64 gplangevin --vars "$names" -U "(${names//,/^2+}^2)/2" --dt 1 -n 9 -k 1e3 -S 1 \
        --mean "${names//,/^2+}^2"
    refuses 2 'at most 64 variables' gplangevin --vars "$names,w" -U w --dt 1 -n 1 -k 1
}

@test "a continued run has the bytes of a whole one" {
    job=(-U "$EVERYTHING + k*x" -P k=@3 --dt 0.01 -S 9)
    starts 300 | gplangevin "${job[@]}" -n 13 >whole.txt
    for first in 0 6 7 13; do
        starts 300 | gplangevin "${job[@]}" -n $first |
            gplangevin "${job[@]}" -n $((13 - first)) --from-step $first | cmp - whole.txt
    done
}

@test "trajectories go walker by walker, at times that are exact decimals" {
    job=(-F 10 --sigma 0 --dt 0.1 -n 7 --every 3)
    prints '# t walker x|0 1 5|0.3 1 8|0.6 1 11|0 2 0|0.3 2 3|0.6 2 6' gplangevin "${job[@]}" -H <<<$'5\n0'
    prints '0.1 1 0|0.4 1 3|0.7 1 6' gplangevin "${job[@]}" --from-step 1 -S 1 -k 1
    prints '0 1 5|0 2 0|0.3 2 3|0.4 2 4' gplangevin "${job[@]}" --until 'x >= 4' <<<$'5\n0'
}

@test "slow: a trajectory too long to hold in memory ends where its walker does" {
    gplangevin "${WELL[@]}" -n 8400000 -k 2 --every 1 -O f64 | tail -c 8 >last.bin
    gplangevin "${WELL[@]}" -n 8400000 -k 2 -O f64 | tail -c 8 | cmp - last.bin
}

@test "--until gives the time, or inf" {
    job=(-F 1 --sigma 0 --dt 0.5 -n 4 --until 'x >= 2')
    prints '# time x|0 3|1 2|2 2|inf 1' gplangevin "${job[@]}" -H <<<$'3\n1\n0\n-1'
    prints '2 1.5 0.5' gplangevin "${job[@]}" --mean t <<<$'1\n-1'
    contains "$stderr" '1 of the 2 walkers never stopped'
}

@test "means are exact, whatever their size" {
    job=(-F 0 --dt 1 -n 0)
    prints '# t mean1 stderr1 mean2 stderr2|0 1000000000000002 1 0.1 0' \
        gplangevin "${job[@]}" --mean 'x+1e15' --mean 0.1 -H <<<$'1\n3'
    prints '0 1 inf' gplangevin "${job[@]}" --mean x <<<$'1e300\n3\n-1e300'
    prints '0 -inf nan' gplangevin "${job[@]}" --mean 'log(x)' <<<$'0\n3'
    refuses 1 'no walkers' gplangevin "${job[@]}" --mean x </dev/null
    gplangevin "${WELL[@]}" -n 9 -k 777 >ends.txt
    prints "$(awk '{ sum += $1; squares += $1^2 }
        END { printf "0.09 %.9g %.9g", sum / NR, sqrt((squares - sum^2 / NR) / NR / (NR - 1)) }' ends.txt)" \
        gplangevin "${WELL[@]}" -n 9 -k 777 --mean x --digits 9
}

@test "the same bytes for any threads and instruction set" {
    in_every_mode same_on_every_cpu
}

@test "the first walker that diverges is named, after the rows before it" {
    refuses 1 'walker 3 is not finite after step 7 (t = 7); try a smaller --dt' \
        gplangevin -F '-x^3' --sigma 0 --dt 1 -n 99 <<<$'0\n1\n2\n1e30'
    equal "$output" $'0\n0'
    refuses 1 'see that the force is finite at its start' gplangevin -U 'log(x)' --dt 1 -n 9 -k 1
    refuses 1 'walker 1 is not finite after step 2' gplangevin -F 'x*1e200' --sigma 0 --dt 1 -n 9 \
        --every 1 --until 'x > 1e300' <<<$'1\n1'
    equal "$(wc -l <<<"$output")" 2
}

@test "bad input is named, after the rows before it" {
    job=(-F 0 -F 0 --dt 1 -n 0)
    refuses 1 ':2: column 2: the value of y is missing' gplangevin "${job[@]}" <<<$'1 2\n3 NA'
    equal "$output" $'1\t2'
    refuses 1 ':2: column 1: "a" is not a number' gplangevin "${job[@]}" <<<$'1 2\na 4'
    equal "$output" $'1\t2'
    refuses 1 'the value of x is not finite' gplangevin "${job[@]}" <<<'inf 2'
    refuses 1 '1 column for 2 variables' gplangevin "${job[@]}" <<<1
    refuses 1 '3 columns for 2 variables' gplangevin "${job[@]}" -c 1-3 <<<'1 2 3'
    refuses 1 'No space left' sh -c 'gplangevin -F 0 --dt 1 -n 1 -k 9 >/dev/full'
}

@test "options that do not fit together are refused" {
    job=(-F -x --dt 1 -n 1 -k 2)
    refuses 2 'give a force' gplangevin --dt 1 -n 1
    refuses 2 'needs --dt' gplangevin -F 0 -n 1
    refuses 2 'needs --steps' gplangevin -F 0 --dt 1
    refuses 2 '--dt must be above 0' gplangevin "${job[@]}" --dt 0
    refuses 2 '--steps: "1,2"' gplangevin "${job[@]}" -n 1,2
    refuses 2 'cannot go with --potential' gplangevin "${job[@]}" -U x
    refuses 2 'cannot go with --kT' gplangevin "${job[@]}" --sigma 1 --kT 1
    refuses 2 'cannot go with --every' gplangevin "${job[@]}" --hist 0:1:2 --every 1
    refuses 2 '--from-step needs --seed' gplangevin "${job[@]}" --from-step 1
    refuses 2 '--shard needs --walkers' gplangevin -F 0 --dt 1 -n 1 -S 1 --shard 1/2
    refuses 2 '--force: 1 given for 2 variables' gplangevin "${job[@]}" --vars x,y
    refuses 2 '--bias: 2 given for 1 variable' gplangevin "${job[@]}" --bias 0 --bias 0
    refuses 2 '--start: 2 given for 1 variable' gplangevin "${job[@]}" --start 1,2
    refuses 2 '4 forces need --vars' gplangevin "${job[@]}" -F 0 -F 0 -F 0
    refuses 2 '"x" already names' gplangevin "${job[@]}" -P x=1
    refuses 2 'the name "t" is built in' gplangevin "${job[@]}" -P t=1
    refuses 2 '"a b" is not a name' gplangevin "${job[@]}" --vars 'a b'
    refuses 2 '@COL needs input' gplangevin "${job[@]}" -P k=@2
    refuses 2 'reads no input' gplangevin "${job[@]}" starts.txt
    refuses 2 'raise --every' gplangevin "${job[@]}" -n 1e9 --every 1 --mean x
}

@test "a slow stream is answered row by row" {
    for threads in 1 3; do
        equal "$(answers_at_once '1\n' gplangevin -F 1 --sigma 0 --dt 1 -n 2 -j $threads)" 3
    done
}

@test "a long stream gives what -k gives" {
    gplangevin "${WELL[@]}" -n 3 -k 4e5 --start 0.5 -O f64 >wanted.bin
    awk 'BEGIN { for (i = 0; i < 4e5; i++) print 0.5 }' >starts.txt
    for threads in 1 3; do
        gplangevin "${WELL[@]}" -n 3 -O f64 -j $threads <(cat starts.txt) | cmp - wanted.bin
    done
}

@test "shards give the bytes of one run" {
    shards() {
        for index in $1; do
            gplangevin "${WELL[@]}" -n 40 "${@:2}" --shard "$index/3" || return
        done
    }
    for words in '-k 1001 -H' '-k 2 --every 9 -O npy' '-k 50 --until x>0.3'; do
        read -ra job <<<"$words"
        gplangevin "${WELL[@]}" -n 40 "${job[@]}" >whole.out
        shards '1 2 3' "${job[@]}" | cmp - whole.out
    done
    for words in '-k 1001 --mean x --mean t --every 7 --until x>0.3 -H -q' '-k 2 --mean x' \
        '-k 1001 --hist -1:1:9 --tails'; do
        read -ra job <<<"$words"
        gplangevin "${WELL[@]}" -n 40 "${job[@]}" >whole.out
        shards '3 1 2' "${job[@]}" | gplangevin --merge -q | cmp - whole.out
    done
    shards '1 2' -k 9 --mean x >two.txt
    refuses 1 'shard 3/3 is missing' gplangevin --merge two.txt
    for other in --mean=x^2 --bias=1 --kT=1 --start=1; do
        shards 3 -k 9 --mean x $other >foreign.txt
        refuses 1 'shard 3/3' gplangevin --merge two.txt foreign.txt
    done
}

@test "the kernel compiles for old and new GPUs, and holds none of the user's text" {
    run walk_kernel -U x --ptx
    [[ $status != 3 || $output != *'can be loaded'* ]] || skip 'NVRTC is not installed'
    walk_kernel -U "$EVERYTHING" --until 'x > t' --mean x --capability 90 >kernel.cubin
    [[ -s kernel.cubin ]]
    run -0 walk_kernel --vars unusual -U 'unusual^2' --capability 75 --ptx
    contains "$output" '.entry walk'
    [[ $output != *unusual* ]]
}

@test "NVRTC works from a folder that the system's loader does not know" {
    loader=$(ldd "$(command -v walk_kernel)" | awk '$1 ~ /^\/.*\/ld-linux/ { print $1 }')
    [[ $loader ]] || skip 'the loader is not that of glibc'
    run env -u LD_LIBRARY_PATH "$loader" --inhibit-cache "$(command -v walk_kernel)" -U x --ptx
    [[ $status != 3 || $output != *'can be loaded'* ]] || skip 'NVRTC is not under CUDA_HOME'
    contains "$output" '.entry walk'
}

@test "the samples draw their plots" {
    need_command gnuplot
    for name in double-well escape tracks; do
        "$ROOT/samples/walkers/$name.sh"
        [[ -s $name.png ]]
    done
}

@test "gpu: the same bytes as the CPU in every mode" {
    need_gpu
    in_every_mode start_comparison
    comparisons_succeed
}

@test "gpu: many variables, many batches, a single trajectory, and a counter that carries" {
    need_gpu
    names=$(seq -s , -f 'v%g' 64)
    start_comparison gplangevin --vars "$names" -U "${names//,/^2+}^2+sin(v1*v64)" --dt 0.1 -n 9 -k 300 -S 1
    start_comparison gplangevin -U 'x^4+y^4+x*y*z+z^4' --dt 0.01 -n 99 -k 1e4 -S 1 --mean x --mean z
    start_comparison gplangevin "${WELL[@]}" -n 21 -k 5e6 --mean x --mean 'x>0?1e200:x^40' --every 2
    start_comparison gplangevin "${WELL[@]}" -n 5001 -k 1 --every 10 --from-step 8589934001
    comparisons_succeed
}

@test "gpu: the same bytes from a kernel that the driver compiles, as for an unknown GPU" {
    need_gpu
    same_on_gpu gplangevin -U "$EVERYTHING" --dt 0.01 -n 41 -k 2001 -S 2 --every 8 --mean x
}

@test "gpu: the first walker that diverges is named as on the CPU" {
    need_gpu
    for device in cpu gpu; do
        refuses 1 'not finite' gplangevin -F '-x^3' --dt 0.25 -n 3000 -k 1000 -S 1 -D $device
        echo "$output $stderr" >$device.txt
    done
    cmp cpu.txt gpu.txt
}

@test "gpu: a full GPU leaves auto on the CPU" {
    need_gpu
    export GPTOOLS_GPU_MEMORY=1000
    refuses 3 'MB free' gplangevin "${WELL[@]}" -n 9 -k 1e5 --mean x -D gpu
    refuses 0 'device: cpu' gplangevin "${WELL[@]}" -n 1e12 -k 1e5 --until 1 --mean x -D auto -v
    contains "$stderr" 'MB free'
}
