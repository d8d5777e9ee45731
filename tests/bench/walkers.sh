#!/usr/bin/env bash
# gplangevin's walkers, beside JAX on the GPU and numpy on the CPU.
# shellcheck source=tests/bench/common.bash
source "$(dirname "$0")/common.bash"

WELL=(gplangevin -U '(x^2-1)^2' --kT 0.3 --dt 0.01 -S 1)
GROWTH=(gplangevin -F '0.05*x' -G '0.1*x' --start 1 --dt 0.01 -S 1)
WASHBOARD=(gplangevin -U 'sin(x)*cos(y) + z^2/2 - x*tanh(z)' --dt 0.01 -S 1)

peer() {
    if has_python "$1"; then
        python3 "$BENCH/walkers_peers.py" "$@"
    fi
}

rate() {
    verbose_rate computing "$@"
}

if on_cpu; then
    export GPTOOLS_DEVICE=cpu
    job=("${WELL[@]}" -k 32768 -n 4000 --hist -3:3:60)
    row 'double well, one core, whole process' steps/s \
        "$(calculate "32768 * 4000 / $(seconds "${job[@]}" -j 1)")" numpy "$(peer numpy well 32768 4000)"
    row 'geometric Brownian motion, one core' steps/s \
        "$(rate "${GROWTH[@]}" -k 32768 -n 1000 --mean x -j 1)" numpy "$(peer numpy growth 32768 1000)"
    row 'double well with a mass, one core' steps/s \
        "$(rate "${WELL[@]}" --mass 1 -k 32768 -n 1000 --mean x -j 1)" numpy "$(peer numpy inertia 32768 1000)"
    row 'double well, every core' steps/s "$(rate "${WELL[@]}" -k 262144 -n 4000 --hist -3:3:60)"
    row 'double well, one walker' steps/s "$(rate "${WELL[@]}" -k 1 -n 1e7)"
    row 'a mean at every step, one core' steps/s \
        "$(rate "${WELL[@]}" -k 32768 -n 1000 --mean x^2 --every 1 -j 1)"
    row 'escape times, one core' steps/s \
        "$(rate "${WELL[@]}" -k 32768 -n 1e9 --start -1 --until 'x > 0' -j 1)"
    row 'three variables with sin, cos and tanh, one core' steps/s \
        "$(rate "${WASHBOARD[@]}" -k 16384 -n 1000 --mean x -j 1)"
fi

if on_gpu; then
    export GPTOOLS_DEVICE=gpu
    job=("${WELL[@]}" -k 4194304 -n 1000 --hist -3:3:60)
    row 'double well, 2^22 x 1000, GPU kernels' steps/s "$(rate "${job[@]}")" \
        JAX "$(peer jax well 4194304 1000)" 3
    row 'geometric Brownian motion, GPU kernels' steps/s \
        "$(rate "${GROWTH[@]}" -k 4194304 -n 1000 --mean x)" JAX "$(peer jax growth 4194304 1000)" 4
    row 'double well with a mass, GPU kernels' steps/s \
        "$(rate "${job[@]}" --mass 1)" JAX "$(peer jax inertia 4194304 1000)" 4
    row 'double well, 2^22 x 1000, GPU, whole process' s "$(seconds "${job[@]}")"
    row 'a mean at every step, GPU kernels' steps/s \
        "$(rate "${WELL[@]}" -k 4194304 -n 1000 --mean x^2 --every 1)"
    row 'escape times, GPU kernels' steps/s \
        "$(rate "${WELL[@]}" -k 4194304 -n 1e9 --start -1 --until 'x > 0' --mean t)"
    row 'three variables with sin, cos and tanh, GPU kernels' steps/s \
        "$(rate "${WASHBOARD[@]}" -k 4194304 -n 1000 --mean x)"
fi
