#!/usr/bin/env bats
# gplangevin --melt.
# shellcheck disable=SC2154,SC2016 # bats sets output and stderr; awk's $ is its own
load helpers

export MELT_CASES=$ROOT/tests/data/melt
A1=$MELT_CASES/a1.input
A3=$MELT_CASES/a3.input
BIAS=$MELT_CASES/a1.bias
SAMPLES=$ROOT/samples/melt
WIDE='90 40 16.6 100 8 0  128 1 1 11 1 1  0 0 1 1 2'

melt() {
    gplangevin --melt "$@"
}

# edit SCRIPT ARGUMENT...: runs a1 as sed changes it.
edit() {
    sed "$1" "$A1" | melt "${@:2}"
}

# close_fields FILE FILE TOLERANCE
close_fields() {
    paste <(grep -v '^#' "$1") <(grep -v '^#' "$2") | awk -v tolerance="$3" '
        NR > 3 && !(NF == 2 && $0 !~ /n/ && ($1 - $2)^2 <= tolerance^2) { wrong++ }
        END { exit wrong || NR < 5 }'
}

# Each shell may miss by 4.5 standard errors, which come from the time that its modes take to relax.
matches_rpa() {
    melt "$SAMPLES/disordered.txt" -S 1 -n "200,$1" --print struct "${@:2}" >shells
    awk -v steps="$1" 'NR == 1 { if (!(($2 / $3 - 1)^2 < 1e-5)) exit 1; next }
        NR <= 10 {
            split("0 6 12 8 6 24 24 12 30 24", modes)
            variance = $3 + 1 / 14
            error = variance * sqrt(2 / modes[NR] * 98 * variance / 2 / steps)
            misfit = ($2 - $3) / error
            if (!(misfit^2 < 4.5^2) || $0 ~ /n/) exit 1
            sum += misfit^2
        }
        END { exit !(NR > 10 && sum > 0.5 && sum < 30) }' shells || fail "$(head shells)"
}

cuts_exactly() {
    melt "$A1" -S 5 -n 4,31 --metad "$BIAS" "$@" >whole
    melt "$A1" -S 5 -n 3,0 --metad "$BIAS" "$@" | melt -n 1,13 "$@" |
        melt -n 0,18 --metad "$BIAS" "$@" | cmp - whole
}

# stop_with SIGNAL ARGUMENT...: signals a run once it has saved; prints its status.
stop_with() {
    local status=0
    gplangevin --melt "${@:2}" --save "saved.$1" >stopped 2>message 3>&- &
    for _ in {1..2000}; do
        [[ -e saved.$1/w_st_20 ]] && break
        sleep 0.01
    done
    kill "-$1" $!
    wait $! || status=$?
    echo "$status"
}

@test "densities, the saddle point, S(k), Psi, hills and the bias force match stored values" {
    unit melt_cases
}

@test "meshes of every shape match plain Fourier sums, on each instruction set" {
    unit melt_meshes
}

@test "the noise is permanent, standard normal, and shared by two steps" {
    unit melt_noise
}

@test "the report, trace and densities describe the final state" {
    run melt "$A1" -n 5,0 --noise 0 --tol 1e-11 --metad "$BIAS" -S 9 --print report
    equal "$(cut -f 1 <<<"$output" | xargs)" 'z_inf XbN XeN sigma n lnQ H steps evaluations seed Psi'
    near "$(value H)" 0.0707693051625322 1e-9
    equal "$(value steps) $(value seed)" '5 9'
    melt "$A1" -n 2,3 --noise 0 --tol 1e-11 --metad "$BIAS" --print trace -H >rows
    equal "$(head -n 1 rows | xargs)" '# step lnQ H evaluations Psi'
    equal "$(tail -n 1 rows | cut -f 1-3,5 | xargs)" "5 $(value lnQ) $(value H) $(value Psi)"
    melt "$A3" -n 0,0 --tol 1e-9 --print phi --digits 4 -O csv >points
    equal "$(sed -n '2p; 10p; 64p' points | cut -d , -f 1-3,5 | xargs)" '0,0,0.2333,1 0,0.2429,0,1 0.26,0,0,1'
}

@test "each step meets the tolerance" {
    for tolerance in 1e-4 1e-8; do
        melt "$A3" -S 1 -n 7,0 --tol $tolerance --print phi |
            awk -v most=$tolerance '{ sum += ($5 - 1)^2 } END { exit !(NR == 315 && sum > 0 && sum / NR <= most^2) }'
    done
}

@test "a noisy run at C = 1e4 matches the random phase approximation" {
    matches_rpa "$(sample_size 8000)"
}

@test "slow: so does a long one" {
    matches_rpa 200000
}

@test "starts: three lamellae, or noise from the seed" {
    printf '20 10 12 100 1 0\n12 1 1 4 1 1\n0 0 1 1 2\n' | melt | sed -n 4,8p >start
    equal "$(xargs <start | sed 's/-0/0/')" '12 0 -12 0 12'
    melt "$SAMPLES/disordered.txt" -n 0,0 -S 1 |
        awk 'NR > 3 && NR <= 515 { sum += $1^2; wide += $1^2 > 12.3 } END { exit wide || !((sum / 512 - 4.09)^2 < 0.4) }'
}

@test "wide domains, where preconditioning fails, are solved by plain mixing" {
    refuses 0 '64 bits from here on' melt --print report <<<"$WIDE"
    near "$(value lnQ)" 5.059221 1e-4
}

@test "a run cut in three is the bytes of one, with its noise, S(k) and bias" {
    cuts_exactly
    contains "$(grep -A 1 '^# bias' whole)" '4 6.02 11 5 0 101 1.4 10 1'
    cuts_exactly --tol 1e-8
}

@test "a cut run is exact after a change to 64 bits too" {
    echo "$WIDE" >wide
    melt wide -S 1 -n 4,0 -q >whole
    melt wide -S 1 -n 2,0 -q >part
    melt part -n 2,0 | cmp - whole
    refuses 0 '32-bit propagators' melt part -n 1,0 --float 32 -v
    [[ $output != *'## float'* ]]
}

@test "a large restart keeps its w+ if the mean is rounding, and else loses the mean" {
    raise() {
        awk -v by="$1" 'NR > 3 + 65536 && !/#/ { printf "%.17g\n", $1 + by; next } 1' restart
    }
    melt -S 1 <<<'4 2 1 1e4 0.1 0  64 32 32 64 32 32  0 0 1 1 0' >restart
    raise 4e-12 >rounded
    melt rounded >kept
    close_fields kept rounded 0
    raise 1e-9 | melt >centred
    close_fields centred restart 1e-13
}

@test "threads change nothing, and instruction sets little" {
    melt -S 1 -j 1 <<<'12 5 12 500 2 1  24 32 24 4 5 4  2 2 1 1 0' >one
    melt -S 1 -j 7 <<<'12 5 12 500 2 1  24 32 24 4 5 4  2 2 1 1 0' | cmp - one
    melt "$A3" -S 1 --tol 1e-10 >best
    GPTOOLS_SIMD=baseline melt "$A3" -S 1 --tol 1e-10 >plain
    close_fields best plain 1e-7
}

@test "a restart draws new noise, and -S makes a replica" {
    melt "$A1" -S 1 -n 1,0 >first
    melt first -n 1,0 >second
    grep -v '^#' first | melt -n 1,0 -S 1 >replayed
    melt first -n 1,0 -S 2 >replica
    run ! close_fields second replayed 0.1
    run ! close_fields second replica 0.1
    contains "$(cat replica)" $'# seed 2\n# done 2 0'
}

@test "a restart of version 1 goes on as it always did" {
    run melt "$MELT_CASES/version1.restart" --tol 1e-11 --print report -q
    equal "$(value steps) $(value seed)" '9 18446744073709551615'
    near "$(value H)" -0.04109718374651766 1e-8
    run melt "$MELT_CASES/version1.restart" --tol 1e-11 --print struct -q
    near "$(awk 'NR == 2 { print $2 }' <<<"$output")" 3.536594493204109 1e-8
}

@test "a stored bias file is read whole" {
    melt "$A1" -n 0,0 --metad "$MELT_CASES/version1.bias" --print bias | cmp - "$MELT_CASES/version1.bias"
}

@test "a restart keeps every digit, and the header's convention" {
    equal "$(melt "$MELT_CASES/a2.input" -n 0,0 | sed -n '1p; 4p' | xargs)" '90 40 17.148912 100 2 0 2.037161'
    refuses 0 'multiples of n_smpl: 4 and 8' edit '3s/.*/7 9 4 2 1/'
    equal "$(sed -n 3p <<<"$output") $(grep '# done' <<<"$output")" '4 8 4 2 1 # done 4 8'
}

@test "an edited header restarts S(k), and another bias file replaces the bias" {
    melt "$A1" -S 1 --metad "$BIAS" >restart
    sed '1s/ 12 / 11 /' restart >warmer
    refuses 0 'S(k) starts afresh' melt warmer -n 0,1
    contains "$output" '# struct 1 '
    melt restart -n 0,0 --print bias >tables
    refuses 0 "takes the place of the restart's bias" melt restart -n 3,0 --metad tables
    equal "$(grep -v '^#' <<<"$output")" "$(melt restart -n 3,0 | grep -v '^#')"
    melt "$A1" -n 2,0 --metad tables --print bias | cmp - tables
}

@test "--save writes each file under its name" {
    edit '3s/.*/4 6 2 4 1/' -S 1 --save plain >last
    equal "$(find plain -type f -printf '%f\n' | LC_ALL=C sort | xargs)" \
        'phi_0 phi_eq_4 phi_st_4 phi_st_6 struct_st_4 struct_st_6 w_0 w_eq_4 w_st_4 w_st_6'
    cmp plain/w_st_6 last
    melt -q plain/w_0 | cmp - last
    melt -q plain/w_st_4 | cmp - last
    melt last -n 0,0 --print struct | awk '{ printf "%.8f\t%.8f\n", $1, $2 }' | cmp - plain/struct_st_6
    melt last -n 0,0 --print phi >points
    cat <(cut -f 4 points) <(cut -f 5 points) | cmp - plain/phi_st_6
    melt "$A1" -S 1 --metad "$BIAS" --save biased --print bias >tables
    cmp tables biased/bias_st_10
}

@test "a file that cannot be written whole is not left behind" {
    refuses 1 'cannot write to out/w_0' bash -c "ulimit -f 8; gplangevin --melt '$A1' --save out"
    equal "$(ls -A out)" ''
    refuses 1 'cannot save in /dev/null' melt "$A1" --save /dev/null
    refuses 1 'cannot write to stdout' bash -c "gplangevin --melt '$A1' >/dev/full"
}

@test "SIGKILL during --save leaves only whole files, and a second run replaces them" {
    case $(stat -f -c %T .) in
    ext2/ext3 | xfs | btrfs | tmpfs | overlayfs) [[ -d /proc/self/fd ]] || skip 'no /proc' ;;
    *) skip 'this file system may have no nameless files' ;;
    esac
    echo '4 2 8 1000 1 0  24 24 24 4 4 4  100000 0 1 1 0' >input
    for step in 1 2 3 4; do
        gplangevin --melt input -S "$step" --save run >/dev/null 3>&- &
        until grep -qs "^# seed $step" "run/w_eq_$step"; do
            kill -0 $!
            sleep 0.01
        done
        kill -KILL $!
        wait $! || true
    done
    equal "$(find run -type f ! -name 'w_*' ! -name 'phi_*')" ''
    equal "$(tail -q -n 1 run/w_* | sort -u)" '# end'
}

@test "SIGTERM and SIGINT finish the step and lose nothing" {
    for pair in TERM:143 INT:130; do
        equal "$(stop_with "${pair%:*}" "$A1" -S 1 -n 5,1e9)" "${pair#*:}"
        read -r _ _ _ steps < <(grep '^# done' stopped)
        contains "$(cat message)" "stopped by SIG${pair%:*} after step $((steps + 5))"
        cmp stopped "saved.${pair%:*}/w_st_$steps"
        sed 's/^# left.*/# left 0 3/' stopped | melt -q | cmp - <(melt "$A1" -S 1 -n "5,$((steps + 3))")
        contains "$(cat stopped)" "# left 0 $((1000000000 - steps))"
    done
}

@test "any line breaks, comments, CRLF and gzip are read" {
    melt "$A3" -S 1 >plain
    xargs -n 7 <"$A3" | sed '1i # gptools-melt(5) describes this' | sed '3s/$/ # remark/; s/$/\r/' | gzip | melt -S 1 | cmp - plain
}

@test "bad parameters are refused by name and line" {
    refuses 1 'stdin:1: NA: "0" is not a whole number from 1 to 19' edit '1s/ 10 / 0 /'
    refuses 1 'stdin:1: NA: "20"' edit '1s/ 10 / 20 /'
    refuses 1 'stdin:1: XN: "12,0" is not a finite number' edit '1s/12.0/12,0/'
    refuses 1 'stdin:2: z_inf is -' edit '1s/100.0/1/'
    refuses 1 'stdin:2: mx: "1e18"' edit '2s/^8/1e18/'
    refuses 1 'the most is 512^3' edit '2s/8 8 8/1024 1024 1024/'
    refuses 1 'GB of memory' melt <<<'10000 5 1 1e9 0.1 0  512 512 512 99 99 99  0 0 1 1 2'
    refuses 1 'stdin:3: n_smpl: "0"' edit '3s/.*/0 10 0 10 1/'
    refuses 1 'stdin:3: save_freq: "0"' edit '3s/.*/0 10 1 0 1/'
    refuses 1 'stdin:1: the file ends before N' melt </dev/null
    refuses 1 'S(k) would have no samples' melt "$A1" -n 5,0 --print struct
}

@test "a cut or damaged field file is refused" {
    refuses 1 'stdin:1026: the file ends before w+, at value 1024 of 1024' edit '$d'
    refuses 1 'stdin:1028: "7" follows the last' edit '$a 7'
    refuses 1 'stdin:9: w-: "nan" is not a finite number' edit '9s/.*/nan/'
    melt "$A1" --metad "$BIAS" >restart
    for lines in 1028 1031 1032 1040 1100 -1; do
        refuses 1 'stdin:' melt < <(head -n "$lines" restart)
    done
    refuses 1 'version 3 needs a later gptools' melt < <(sed 's/melt 1/melt 3/' restart)
    refuses 1 'more follows "# end"' melt < <(cat restart restart)
}

@test "divergence and a solve that fails are errors" {
    refuses 1 'Ndt is 40, and the steps diverge' edit '1s/ 1.0 / 40 /'
    refuses 1 'step 1: the fields have diverged' melt "$A1" --noise 1e30
    equal "$output" ''
    refuses 1 'w+ did not converge' melt "$A1" --tol 1e-12 --float 32
    contains "$stderr" '--float 64'
}

@test "a bad bias, or a Psi off its grid, is an error" {
    refuses 1 'ell: "1.5" is not from 2' melt "$A1" --metad <(echo 1.5 6 11 5 0 101 1.4 10 0)
    refuses 1 "ends before u', in row 2 of 2" melt "$A1" --metad <(echo 4 6 11 5 0 2 1 10 1 0 0 0 0 0 1 0)
    refuses 1 'step 3: Psi is' melt "$A1" --metad <(echo 4 6 11 5 0 11 1 2 0) --print trace
    equal "${#lines[@]}" 2
}

@test "options of the other mode are refused" {
    refuses 2 '--melt cannot go with --dt' melt --dt 1
    refuses 2 '--melt cannot go with --shard' melt --shard 1/2 -S 1
    refuses 2 '--tol needs --melt' gplangevin -F 1 --dt 1 -n 1 -k 1 --tol 1e-3
    refuses 2 '--steps: "10" is not EQ,ST' melt -n 10
    refuses 2 '--melt reads one file' melt a b
    refuses 2 'do not apply to a field' melt -O csv
    refuses 2 '--print bias needs --metad' melt "$A1" --print bias
}

@test "the samples draw their pictures" {
    need_command gnuplot
    cp -r "$SAMPLES" copy
    for input in disordered transition; do
        awk -v share="$(sample_size 1)" 'NR == 3 { $2 *= share } 1' <(grep -v '^#' "$SAMPLES/$input.txt") >"copy/$input.txt"
    done
    for name in structure slice free-energy period; do
        "copy/$name.sh"
        [[ -s $name.png ]]
    done
}

@test "gpu: the stored values" {
    need_gpu
    unit melt_cases gpu
}

@test "gpu: meshes of every shape, also as an older GPU takes them" {
    need_gpu
    unit melt_meshes gpu
    GPTOOLS_GPU_PORTABLE=1 unit melt_meshes gpu
}

@test "gpu: a noisy, biased run follows the CPU's" {
    need_gpu
    melt "$A3" -S 1 -n 5,25 --tol 1e-11 --metad "$MELT_CASES/a3.bias" >on_cpu
    melt "$A3" -S 1 -n 5,25 --tol 1e-11 --metad "$MELT_CASES/a3.bias" -D gpu >on_gpu
    close_fields on_cpu on_gpu 1e-7
}

@test "gpu: a run cut in three is the bytes of one" {
    need_gpu
    cuts_exactly -D gpu
}

@test "gpu: S(k) matches the random phase approximation" {
    need_gpu
    matches_rpa 4000 -D gpu
}

@test "gpu: a full GPU is an error, or under auto means the CPU" {
    need_gpu
    export GPTOOLS_GPU_MEMORY=1000
    refuses 3 'the job needs' melt "$A1" -D gpu
    refuses 1 'device: cpu' melt "$A1" -D auto -v -j 1 -n 1e9,0 --noise 1e30
}
