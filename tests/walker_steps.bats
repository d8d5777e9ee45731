#!/usr/bin/env bats
# The walkers' steps and their orders, bounds, stopping, and gradients at awkward places.
# shellcheck disable=SC2154,SC2016 # bats sets stderr; awk reads its own $1
load helpers
load walkers

STILL=(--sigma 0 --dt 1 -n 1)
FUNCTIONS='asin(x/9) + acos(y/9) + atan(x) + sinh(x/4) + cosh(y/4) + erf(x) + log1p(y^2) +
    expm1(-x^2) + hypot(x,y) + softplus(y)'

# rows_agree FILE FILE: the same shape, and each pair of numbers finite and within 1e-10, or inf.
rows_agree() {
    [[ -s $1 ]] || fail "$1 is empty" || return
    paste "$1" "$2" | awk '
        NF % 2 { exit 1 }
        { for (i = 1; i <= NF / 2; i++) {
            a = $i; b = $(i + NF / 2)
            if (!(a b == "infinf" || a b ~ /^[-+.e0-9]+$/ && (a - b)^2 < 1e-20)) exit 1 } }' ||
        fail "$(diff "$1" "$2" | head)"
}

# has_order ORDER EXACT TIME H OPTION...: the error of a mean at TIME falls so from H to H/2. The
# measured order must be within 0.2 and two standard errors of ORDER, and that error under 0.15.
has_order() {
    local halves order error
    for halves in 1 2; do
        gplangevin "${@:5}" -S $halves -q --dt "$(awk "BEGIN { print $4 / $halves }")" \
            -n "$(awk "BEGIN { print $3 / $4 * $halves }")"
    done >means.txt
    read -r order error < <(awk -v exact="$2" '
        { miss[NR] = $2 - exact; variance += ($3 / miss[NR])^2 }
        END { print log(miss[1] / miss[2]) / log(2), sqrt(variance) / log(2) }' means.txt)
    echo "order $order +- $error: ${*:5}"
    near "$error" 0 0.15
    near "$order" "$1" "$(awk "BEGIN { print 0.2 + 2 * $error }")"
}

# for_each_step COMMAND...: runs it with the options of each step, and of each kind of bound.
for_each_step() {
    "$@" -G '1+x*y/9' -G 'cos(y+t)' --correlation 0.4
    "$@" -G 'cos(y+t)' -G 1 --stratonovich --wall y=-inf:0.5
    "$@" --wall x=-0.5:0.25 --periodic y=-1:1
    "$@" --periodic y=-0.1:0.1 --stream 3
    "$@" --mass 2 --wall x=-0.1:0.1
    "$@" --cross 'x^2+y^2-1'
    "$@" -G 1 -G 1+x/9 --cross x+y-1
    "$@" --mass 0.5 --cross vx-2
}

@test "each step matches a plain reference, with bounds and crossings" {
    noise='-G 1+x*y/4 -G cos(y+t) --correlation -0.6'
    declare -A options=([plain]='--kT 0.8' [ito]=$noise [stratonovich]="$noise --stratonovich"
        [mass]='--kT 0.8 --mass 0.5' [wall]='--wall x=-0.25:0.75' [periodic]='--periodic y=-1:1')
    for step in plain ito stratonovich mass; do
        options[cross]='--cross x*y-0.5-t/8'
        [[ $step != mass ]] || options[cross]='--cross x*vy+vx-2-t/8'
        for more in '' periodic wall cross 'wall periodic cross'; do
            read -ra words <<<"$step $more"
            read -ra job < <(for word in "${words[@]}"; do printf '%s ' "${options[$word]}"; done; echo)
            gplangevin -F 'x-x^3+y*t' -F '-y-x' --bias 0.25 --bias x/3 --mobility 0.75 --dt 0.0625 \
                --start 0.25,1.5 -k 200 -n 24 -S 5 --stream 2 --from-step 3 "${job[@]}" >got.txt
            plain_steps "${words[@]}" >wanted.txt
            rows_agree got.txt wanted.txt || fail "with $step $more"
            [[ $more != *cross ]] || near "$(grep -c ^inf got.txt)" 100 95
        done
    done
}

@test "the noise of streams, walls and thermal velocities is permanent" {
    job=(-F 0 -F 0 --dt 1 -n 9 --every 1 -k 1000 -S 1 -O f64)
    equal "$(gplangevin "${job[@]}" --sigma 2 --stream 0 | cksum)" '1379015551 320000'
    equal "$(gplangevin "${job[@]}" --sigma 2 --stream 1 | cksum)" '1991604580 320000'
    equal "$(gplangevin "${job[@]}" -G 1 -G 2 --wall y=0:inf | cksum)" '1278923856 320000'
    equal "$(gplangevin "${job[@]}" --mass 2 | cksum)" '407725569 480000'
}

@test "the plain step has order 1, and 2 at equilibrium" {
    has_order 1 2 1 0.5 -F 0 -k 1e5 --mean 'x^2'
    has_order 2 0.107220 6.4 1.6 -F '-sin(x)' -k 1e6 --mean 'cos(2*x)' # I2(1) / I0(1)
}

@test "Euler's and Heun's steps have order 1, at a wall too" {
    has_order 1 0.571429 4 0.25 -F -x -G 'sqrt(1+x^2/4)' -k 1e5 --mean 'x^2' # 4/7
    has_order 1 1.648721 1 0.5 -F 0 -G x --stratonovich --start 1 -k 5e5 --mean x
    # The mean of a standard normal beyond 1.
    has_order 1 1.525135 3 0.25 -F -x -G 'sqrt(2)' --wall x=1:inf --start 1.5 -k 3e5 --mean x
    has_order 1 1.525135 3 0.5 -F -x --wall x=1:inf --start 1.5 -k 1e6 --mean x
}

@test "BAOAB has order 2, at a wall too" {
    has_order 2 1 12 1 -F -x --mass 1 -k 1e5 --mean 'vx^2'
    has_order 2 1.525135 8 0.5 -F -x --mass 1 --wall x=1:inf --start 1.5 -k 8e5 --mean x
}

@test "escape times have order 1/2 with --until, and 1 with --cross" {
    has_order 0.5 0.5 1e3 0.01 -F 0 --until 'abs(x) > 1' -k 5e4 --mean t
    has_order 1 0.5 1e3 0.1 -F 0 --cross 'abs(x)-1' -k 3e5 --mean t
    has_order 1 1 1e3 0.2 -F 0 -G 1 --cross 'abs(x)-1' -k 3e5 --mean t
    # The integral of exp((u^2 - w^2) / 2) over 0 < w < u < 1.
    has_order 1 0.595749 1e3 0.1 -F 0 --mass 1 --start 0,0 --cross 'abs(vx)-1' -k 2e5 --mean t
}

@test "one wall under a constant force is exact at any step" {
    read -r _ mean _ < <(gplangevin -F -2 --wall x=0:inf --dt 2 -n 5 -k 2e5 -S 1 --mean x)
    near "$mean" 0.5 0.005
}

@test "a step that is many boxes long stays inside" {
    job=(--mass 1 --mobility 1e300 --kT 0 --dt 1 -n 1 -F 0)
    prints '0.75 -7|0.25 -8|1 1' gplangevin "${job[@]}" --wall x=0:1 <<<$'0.25 7\n0.25 -8\n0 1'
    prints '0.25 7|0 1' gplangevin "${job[@]}" --periodic x=0:1 <<<$'0.25 7\n0 1'
    prints '0' gplangevin -F 0 "${STILL[@]}" --periodic x=0:1 <<<-1e-20
}

@test "a singular matrix of correlations gives equal noises" {
    gplangevin -F 0 -F 0 -F 0 -G 1 -G 1 -G 2 --correlation 1,-1,-1 --dt 1 -n 3 -k 9 -S 1 >rows.txt
    equal "$(awk '$1 != 0 && $2 == $1 && $3 == -2 * $1' rows.txt | wc -l)" 9
}

@test "each step continues to the bytes of one run, stopped walkers too" {
    in_two_parts() {
        "$@" -k 300 -n 40 >whole.txt
        "$@" -k 300 -n 13 | "$@" --from-step 13 -n 27 | cmp - whole.txt
    }
    job=(gplangevin -F 'sin(t)-x' -F x-y --dt 0.05 -S 16)
    for_each_step in_two_parts "${job[@]}"
    in_two_parts "${job[@]}" --until 'x > 0.5'
    "${job[@]}" --until 'x > 0.5' -k 300 -n 40 --mean t --mean x --every 1 -q | tail -n 28 >whole.txt
    "${job[@]}" --until 'x > 0.5' -k 300 -n 13 |
        "${job[@]}" --until 'x > 0.5' --from-step 13 -n 27 --mean t --mean x --every 1 -q | cmp - whole.txt
    refuses 1 ':2: column 1: the stop time 0.7 is neither inf nor that of a step' \
        "${job[@]}" --until 0 --from-step 13 -n 1 <<<$'0.65 0 0\n0.7 0 0'
}

@test "each step gives the same bytes for any threads, instruction set and shards" {
    job=(gplangevin -U "x^2+y^2+$FUNCTIONS" --dt 0.05 -S 16 -k 301 -n 30)
    in_shards() {
        same_on_every_cpu "$@"
        "$@" --mean x --mean t --every 7 -q >whole.txt
        for shard in 2 1; do
            "$@" --mean x --mean t --every 7 --shard $shard/2
        done | gplangevin --merge -q | cmp - whole.txt
    }
    for_each_step in_shards "${job[@]}"
    for other in --stream=1 --mass=2 --wall=x=-9:9 --periodic=x=-9:9 --cross=x-9; do
        "${job[@]}" --mean x --shard 1/2 >parts.txt
        "${job[@]}" --mean x --shard 2/2 $other >>parts.txt
        refuses 1 'shard 2/2' gplangevin --merge parts.txt
    done
}

@test "means count each stopped walker as it stopped" {
    job=(-F -x --dt 0.125 -n 9000 -k 40 -S 1 --until 'x > 3.4')
    gplangevin "${job[@]}" --every 2 | awk '
        { sample = int($1 * 4 + 0.5); x[$2, sample] = $3; t[$2, sample] = $1 }
        END { for (sample = 0; sample <= 4500; sample++) {
            sum = time = 0
            for (walker = 1; walker <= 40; walker++) {
                if ((walker, sample) in x) last[walker] = sample
                sum += x[walker, last[walker]]; time += t[walker, last[walker]] }
            printf "%.17g\t%.17g\n", sum / 40, time / 40 } }' >wanted.txt
    gplangevin "${job[@]}" --every 2 --mean x --mean t -q | cut -f 2,4 >got.txt
    rows_agree got.txt wanted.txt
}

@test "means cost nothing once all have stopped" {
    equal "$(gplangevin -F 1 --sigma 0 --dt 1 -n 5e4 -k 1e6 --until 'x >= 3' --mean x --every 1 |
        sed -n '3,4p; $p' | xargs)" '2 2 0 3 3 0 50000 3 0'
}

@test "NaN stops no walker, and gets a note" {
    job=(-F 1 --sigma 0 --start -1 --dt 0.25 -n 10 -k 1)
    for stop in '--until=sqrt(x)' '--until=sqrt(x) != 0' '--until=sqrt(x) && 1' '--until=x > 5 || sqrt(x)' \
        '--until=!(sqrt(x) <= 0)' '--until=sqrt(x) ? 1 : 0' '--until=sqrt(x) > 0' '--cross=sqrt(x)-0.1'; do
        prints '1.25 0.25' gplangevin "${job[@]}" "$stop"
        contains "$stderr" "${stop%%=*} was NaN at some steps"
    done
    prints '0.5 -0.5' gplangevin "${job[@]}" --until 'sqrt(x) > 9 || x > -0.6'
    prints '1.25 0.25' gplangevin "${job[@]}" --until 'x > 0 && log(x) < 0'
    equal "$stderr" ''
}

@test "a mean or a counted value that is NaN gets a note" {
    prints '1 -1 nan nan nan' gplangevin -F 0 "${STILL[@]}" --mean x --mean 'log(x)' <<<-1
    contains "$stderr" 'mean 2 is nan'
    run --separate-stderr -0 gplangevin -F 0 "${STILL[@]}" --hist-of 'log(x)' --hist 0:1:1 <<<$'-1\n2'
    contains "$stderr" '--hist-of is NaN for 1 of the 2 walkers'
}

@test "a gradient is finite where the true one is" {
    moves() { # POTENTIAL START END
        gplangevin -U "$1" "${STILL[@]}" <<<"$2" >got.txt
        rows_agree got.txt <(echo "$3")
    }
    moves '1/(1+exp(50*x))' $'20\n0\n-20' $'20\n12.5\n-20'
    moves 'log(1+exp(50*x))' $'20\n-20' $'-30\n-20'
    moves 'log(exp(40*x)+exp(-60*x))' $'20\n-20' $'-20\n40'
    moves 'log(cosh(50*x)) + 1/cosh(50*x)^2 + exp(-exp(50*x)) + atan(exp(50*x))' 20 -30
    moves 'x/(1+2^(-90*x))' $'20\n-20' $'19\n-20'
    moves 'cos(sqrt(x^2+y^2)) + hypot(x,y)^3*cos(3*atan2(y,x)) + x' '0 0' '-1 0'
    prints '20 0' gplangevin -U '1/(1+exp(50*x))' --mass 1 --kT 0 --dt 1 -n 3 <<<20
    prints '20' gplangevin -U '1/(1+exp(50*x))' -G 0 --stratonovich --dt 1 -n 3 <<<20
    refuses 1 'not finite after step 1' gplangevin -U 'sqrt(x)' "${STILL[@]}" <<<0
    refuses 1 'not finite after step 1' gplangevin -U 'exp(x)' "${STILL[@]}" <<<800
}

@test "--let, --hist-of, and velocities in rows" {
    prints '# x y|-3 -4' gplangevin --let 'r2 = x^2+y^2' --let 'u=r2*half' -P half=1 -U u "${STILL[@]}" -H <<<'3 4'
    prints '0 2 1 0.25|2 4 1 0.25' gplangevin -F 1 --sigma 0 --dt 1 -n 9 --until 'x >= 3' --hist-of t \
        --hist 0:4:2 <<<$'0\n2'
    prints '1' gplangevin -F 1 "${STILL[@]}" --let 'idle=x' -k 1
    contains "$stderr" '--let has no effect: no expression uses "idle"'
    prints '3' gplangevin -F erf -P erf=3 "${STILL[@]}" -k 1
    job=(-F 0 -F 0 --mass 1 --mobility 1e300 --kT 0 --dt 1 -n 1 -H)
    prints '# x y vx vy|4 6 3 4' gplangevin "${job[@]}" <<<'1 2 3 4'
    prints '# x y vx vy|1 2 0 0' gplangevin "${job[@]}" --digits 3 <<<'1 2 3'
    refuses 1 ':2: column 1: x = 2 is beyond a wall' gplangevin "${job[@]}" --wall 'x = 0:1' <<<$'1 2\n2 2'
}

@test "equations that cannot be are refused" {
    job=(-F 0 -F 0 --dt 1 -n 1 -k 1)
    refuses 2 '--diffusion cannot go with --kT' gplangevin "${job[@]}" -G 1 -G 1 --kT 2
    refuses 2 '--diffusion cannot go with --mass' gplangevin "${job[@]}" -G 1 -G 1 --mass 2
    refuses 2 '--sigma cannot go with --mass' gplangevin "${job[@]}" --mass 1 --sigma 1
    refuses 2 '--diffusion: 1 given for 2 variables' gplangevin "${job[@]}" -G 1
    refuses 2 '--stratonovich needs --diffusion' gplangevin "${job[@]}" --stratonovich
    refuses 2 '1.5 is not from -1 to 1' gplangevin "${job[@]}" -G 1 -G 1 --correlation 1.5
    refuses 2 '2 given for 1 pair' gplangevin "${job[@]}" -G 1 -G 1 --correlation 0,0
    refuses 2 indefinite gplangevin "${job[@]}" -F 0 -G 1 -G 1 -G 1 --correlation 0.9,0.9,-0.9
    refuses 2 '--mass must be above 0' gplangevin "${job[@]}" --mass 0
    refuses 2 'cannot depend on the velocity vy' gplangevin "${job[@]}" --mass 1 --bias 0 --bias vy
    refuses 2 'takes 2, or 4 with the velocities' gplangevin "${job[@]}" --mass 1 --start 1,2,3
    refuses 2 'LO must be below HI' gplangevin "${job[@]}" --wall x=1:-1
    refuses 2 'is not VAR=LO:HI' gplangevin "${job[@]}" --wall 0:1
    refuses 2 '"q" is not a variable' gplangevin "${job[@]}" --wall q=0:1
    refuses 2 'would start at x = 0, beyond a wall' gplangevin "${job[@]}" --wall x=1:2
    refuses 2 'a period must be finite' gplangevin "${job[@]}" --periodic x=0:inf
    refuses 2 '"x" has bounds already' gplangevin "${job[@]}" --wall x=-1:1 --periodic x=-1:1
    refuses 2 '--cross cannot go with --until' gplangevin "${job[@]}" --cross x --until x
    refuses 2 '--cross takes no comparison' gplangevin "${job[@]}" --cross 'x > 1'
    refuses 2 '"b" is not a variable' gplangevin "${job[@]}" --let a=b --let b=1
    refuses 2 '--hist-of needs --hist' gplangevin "${job[@]}" --hist-of x
    refuses 2 'cannot go with --stream' gplangevin --melt --stream 1
    refuses 0 '--wall has no effect' gplangevin "${job[@]}" --wall x=-inf:inf
}

@test "the quick and the careful kernel compile for each step" {
    run walk_kernel -U x --ptx
    [[ $status != 3 || $output != *'can be loaded'* ]] || skip 'NVRTC is not installed'
    walk_kernel -U 'exp(x)' --mass 1 --periodic x=0:1 --careful --ptx | grep -c '\.entry walk'
    walk_kernel -U 'x^2' -G x --wall x=0:inf --cross x-1 --mean t --ptx | grep -c '\.entry walk'
}

@test "the samples draw their plots" {
    need_command gnuplot
    for name in heston kramers; do
        WALKERS=200 "$ROOT/samples/walkers/$name.sh"
        [[ -s $name.png ]]
    done
}

@test "gpu: each step has the CPU's bytes" {
    need_gpu
    for_each_step start_comparison gplangevin -F 'sin(t)-x' -F x-y --dt 0.05 -S 16 -k 5003 -n 101
    comparisons_succeed
}

@test "gpu: the functions, repaired gradients and NaN in a condition are as on the CPU" {
    need_gpu
    start_comparison gplangevin -U "x^2+y^2+$FUNCTIONS" --dt 0.05 -S 1 -k 999 -n 30
    job=(gplangevin -U '1/(1+exp(900*x)) + sqrt(x^2+y^2)^3' --dt 0.01 -S 1 -k 999 -n 99)
    start_comparison "${job[@]}" --mass 1 --every 9
    job+=(--start '-0.5,0' --until 'sqrt(x) > 1')
    start_comparison "${job[@]}" --mean x --mean t --every 2 -q
    for device in cpu gpu; do
        refuses 0 '--until was NaN' "${job[@]}" -D $device
    done
    comparisons_succeed
}

@test "gpu: stopped walkers in means and histograms, and walkers numbered past 2^32" {
    need_gpu
    job=(gplangevin -F -x --dt 0.125 -S 1 -n 9000 --until 'x > 3' -q)
    start_comparison "${job[@]}" -k 3e4 --every 1 --mean x --mean t
    start_comparison "${job[@]}" -k 3e4 --hist-of t --hist 0:1000:20
    start_comparison gplangevin -F -x --dt 0.125 -S 1 -n 50 -k 1e10 --shard 429497/1000000
    comparisons_succeed
}

@test "gpu: the noise has the CPU's bits in a billion draws" {
    need_gpu
    compare_devices gplangevin -F 0 -F -1 -G 1 -G 1 --wall y=0:inf --dt 1 -S 1 -k 1e8 -n 4 --mean x --mean y
}

@test "a crossing on a wall or a periodic bound gets a note" {
    job=(gplangevin -F 1 --start 0.5 --dt 0.01 -n 9 -k 2)
    refuses 0 '--cross is 0 at the bound x = 1' "${job[@]}" --wall x=0:1 --cross x-1
    refuses 0 '--cross is 0 at the bound' "${job[@]}" --periodic 'x=0:2*pi' --cross 'x-2*pi'
    "${job[@]}" --wall x=0:2 --cross x-1 2>said
    [[ ! -s said ]]
}

@test "a continued run says where its rows seem to lack a part" {
    job=(gplangevin -S 1 -F '-k*x' --dt 0.01)
    printf '0 1\n0 2\n0 3\n' >start
    "${job[@]}" -P k=@2 --cross x-0.1 -n 10 start >stops
    "${job[@]}" -P k=@2 --cross x-0.1 -n 30 start >whole
    cut -d ' ' -f 2 start | paste stops - |
        "${job[@]}" -P k=@3 --cross x-0.1 -n 20 --from-step 10 | cmp - whole
    refuses 0 'must be pasted' "${job[@]}" -P k=@2 --cross x-0.1 -n 20 --from-step 10 start
    refuses 0 'new ones are drawn' "${job[@]}" -P k=@2 --mass 1 -n 20 --from-step 10 start
}
