#!/usr/bin/env bash
# The melt: milliseconds a Langevin step, on the parameters of lfts_gpu's samples.
# shellcheck source=tests/bench/common.bash
source "$(dirname "$0")/common.bash"

# input MESH XN IS_EFFECTIVE: lamellae, with 1000 steps in each phase.
input() {
    printf '90 40 %s 100 8 %s\n%s %s %s 4.38 4.38 4.38\n1000 1000 10 1000 2\n' "$2" "$3" "$1" "$1" "$1"
}

# gpu_row LABEL FILE PEER BAR: the whole file's run. The peer's figure is lfts_gpu's, as measured on
# an H100; the bar is in milliseconds.
gpu_row() {
    local start=$EPOCHREALTIME rate whole
    rate=$(verbose_rate computing gplangevin --melt "$2" -D gpu -S 1 "${@:5}")
    whole=$(calculate "($EPOCHREALTIME - $start) / 2")
    row "melt, $1, GPU, whole process" ms "$whole" 'lfts_gpu (recorded)' "$3" "$(calculate "$3 / $4")"
    row "melt, $1, GPU, steps alone" ms "$(calculate "1000 / $rate")"
}

# step_seconds FILE OPTION...: the steps alone.
step_seconds() {
    calculate "1 / $(verbose_rate computing gplangevin --melt -S 1 "$@")"
}

# blend_rows LABEL MESH OPTION...: a step's cost for each bead and point, which should be at most 1.5
# times the diblock's, and a noiseless step with the box relaxing and fixed.
blend_rows() {
    local diblock blend fixed relaxing
    diblock=$(step_seconds "input$2" "${@:3}")
    blend=$(step_seconds "input$2" "${@:3}" --chain A45B45@0.7 --chain A20B50A20@0.2 --chain A30)
    row "melt, blend, $2^3, $1, a bead and point" ns "$(calculate "1e9 * $blend / 210 / $2^3")" \
        diblock "$(calculate "1e9 * $diblock / 90 / $2^3")" 0.67
    fixed=$(step_seconds "input$2" --noise 0 "${@:3}" -q -n 20,0)
    relaxing=$(step_seconds "input$2" --noise 0 "${@:3}" -q -n 20,0 --box relax)
    row "melt, relaxing box, $2^3, $1" ms "$(calculate "1000 * $relaxing")" \
        'fixed box' "$(calculate "1000 * $fixed")"
}

energy() {
    gplangevin --melt "$@" --print report | awk '$1 == "H" { print $2 }'
}

input 32 13.5 1 >input32

if on_gpu; then
    input 40 17.148912 0 | gplangevin --melt -D gpu -S 1 -n 100,0 | grep -v '^#' | gzip -1 >input40.gz
    input 64 13.5 1 >input64
    gpu_row 32^3 input32 160 8
    gpu_row 40^3 input40.gz 170 8
    gpu_row 64^3 input64 231 15
    blend_rows GPU 32 -D gpu -n 300,0
    blend_rows GPU 64 -D gpu -n 300,0
fi

if on_cpu; then
    gplangevin --melt input32 -D cpu -S 1 -n 20,0 >warm
    peer=''
    if command -v melt_fftw >/dev/null; then
        melt_fftw warm 3 >baseline
        read -r step _ theirs <baseline
        peer=$(calculate "1000 * $step")
        ours=$(energy warm -D cpu -n 3,0)
        [[ $(calculate "($ours - $theirs)^2 < 1e-6") == 1 ]] || {
            echo "H is $ours, and the baseline's $theirs" >&2
            exit 1
        }
    fi
    whole=$(seconds gplangevin --melt input32 -D cpu -S 1 -n 30,30 -j 1)
    row 'melt, 32^3, one core, whole process' ms "$(calculate "1000 * $whole / 60")" FFTW "$peer" 8
    blend_rows 'one core' 32 -D cpu -j 1 -n 30,0
    whole=$(seconds gplangevin --melt input32 -D cpu -S 1 -n 30,30)
    row 'melt, 32^3, all cores, whole process' ms "$(calculate "1000 * $whole / 60")"
fi
