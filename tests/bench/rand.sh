#!/usr/bin/env bash
# gprand and gphist against cuRAND, numpy, Polars and GSL.
# shellcheck source=tests/bench/common.bash
source "$(dirname "$0")/common.bash"

# python_seconds MODULE JOB ARGUMENT: nothing if the module is not installed.
python_seconds() {
    ! has_python numpy || ! has_python "$1" || seconds python3 "$BENCH/rand_peers.py" "${@:2}"
}

gsl_seconds() {
    ! command -v gsl-randist >/dev/null || BENCH_REPEATS=1 seconds gsl-randist 1 20000000 gaussian 1
}

# law_row LAW PARAMETER...: our whole process on one core, against the peer's call alone.
law_row() {
    row "1e7 of $*" s "$(seconds gprand "$@" -n 1e7 -O npy -j 1)" 'numpy or scipy' \
        "$(! has_python scipy || python_on_one_core "$BENCH/rand_peers.py" "$1" 1e7)" 3
}

if on_cpu; then
    export GPTOOLS_DEVICE=cpu
    row '2e7 normals, binary' s "$(seconds gprand normal -n 2e7 -O f64)" \
        numpy "$(python_seconds numpy binary 2e7)" 6
    row '2e7 normals, shortest text' s "$(seconds gprand normal -n 2e7)" \
        'numpy with Polars' "$(python_seconds polars text 2e7)" 2
    row '2e7 normals, 6 digits' s "$(seconds gprand normal -n 2e7 --digits 6)" \
        gsl-randist "$(gsl_seconds)" 8
    row '2e8 normals, binary' s "$(seconds gprand normal -n 2e8 -O f64)"
    row '2e7 Poisson counts of mean 37, binary' s "$(seconds gprand poisson 37 -n 2e7 -O i64)" \
        numpy "$(python_seconds numpy poisson 2e7)"
    law_row pdf 'x^2*exp(-x)' 0 20
    law_row truncnormal 0 1 -1 2
    law_row triangular 0 1 3
    law_row f 3 7.5
    law_row vonmises 1 4
    law_row hypergeometric 300 200 90
    law_row sphere 3
    law_row dirichlet 0.5,2,4.5
    law_row multinomial 50 0.1,0.6,0.3
    row 'histogram of 2e8 normals as they are drawn' s \
        "$(seconds gprand normal -n 2e8 --hist -6:6:1200 -q)"
    gprand normal -n 2e7 -O f64 >normals.bin
    row 'histogram of 2e7 doubles in a file' s "$(seconds gphist -I f64 -b -6:6:1200 -q normals.bin)" \
        numpy "$(python_seconds numpy hist normals.bin)"
    row 'the same as 1e7 pairs, in 300 by 300 bins' s \
        "$(seconds gphist -I f64:2 -b -6:6:300,-6:6:300 -q normals.bin)" \
        numpy "$(python_seconds numpy hist2d normals.bin)"
    row 'the same as 1e7 weighted values, with errors' s \
        "$(seconds gphist -I f64:2 -w 2 -b -6:6:1200 --errors -q normals.bin)" \
        numpy "$(python_seconds numpy weighted normals.bin)"
fi

if on_gpu; then
    export GPTOOLS_DEVICE=gpu
    rand_normals >rates
    rate() {
        awk -v name="$1" '$1 == name { print $2 }' rates
    }
    row '2^28 normals, kernel' normals/s "$(rate gprand)" "cuRAND's Philox in a kernel" "$(rate kernel)" 1
    row '2^28 normals, kernel' normals/s "$(rate gprand)" "cuRAND's Philox library" "$(rate library)" 1
    row '2^28 normals, binary, whole process' s "$(seconds gprand normal -n 268435456 -O f64)"
    row 'histogram of 1e11 normals, kernel' normals/s \
        "$(verbose_rate computing gprand normal -n 1e11 --hist -6:6:1200)"
    row 'histogram of 1e12 normals, whole process' s \
        "$(BENCH_REPEATS=1 seconds gprand normal -n 1e12 --hist -6:6:1200 -q)"
fi
