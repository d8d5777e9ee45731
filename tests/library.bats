#!/usr/bin/env bats
# The shared arithmetic, the command line and the choice of device.
# shellcheck disable=SC2154 # bats sets stderr
load helpers

@test "numbers convert as the C library converts them" {
    unit numbers
}

@test "the SIMD formatter writes what the scalar one writes" {
    GPTOOLS_SIMD=avx512 unit format_batch
    GPTOOLS_SIMD=avx2 unit format_batch
}

@test "log, exp, sine and cosine are within 2 units in the last place" {
    unit elementary
}

@test "Philox, normals and Poisson counts are right" {
    unit random
}

@test "keys are numbered in order of first appearance" {
    unit keys
}

@test "parallel loops visit each item once, and report the first failure" {
    unit parallel
}

@test "exact sums are rounded once, whatever the order" {
    unit exact_sum
}

@test "a Cholesky factor multiplies back to its matrix, at any rank" {
    unit cholesky
}

@test "a library loads on first use, and never from the working directory" {
    cp "$(ldd "$BUILD/tests/unit/library" | awk '/libm\.so/ { print $3 }')" libnone.so.13
    LD_LIBRARY_PATH=: unit library
}

@test "options may be bundled, attached and mixed with files" {
    printf '1 2.25\n' >a.txt
    prints '# 2|2.2' columns -qHc2 a.txt --digits=2
    cp a.txt ./-H
    prints '1 2.25' columns -- -H
}

@test "a bad command line has status 2 and names the option" {
    refuses 2 'unknown option "--colum"; is it --columns?' columns --colum 1
    refuses 2 'unknown option "-Z"' columns -Z
    refuses 2 '--columns needs a value' columns -c
    refuses 2 '--header takes no value' columns --header=1
    refuses 2 '--digits: "18" is not a whole number from 1 to 17' columns --digits 18
    refuses 2 '--threads: "0"' columns -j 0
    refuses 2 '--in: "f16"' columns -I f16
    refuses 2 'columns count from 1' columns -c 0
    refuses 2 '--device: "tpu"' columns -D tpu
    GPTOOLS_DEVICE=gpu:x refuses 2 'GPTOOLS_DEVICE: "gpu:x"' columns
    GPTOOLS_SIMD=mmx refuses 2 'GPTOOLS_SIMD: "mmx"' columns
}

@test "without a GPU, gpu fails with status 3 and auto uses the CPU" {
    export CUDA_VISIBLE_DEVICES=-1
    refuses 3 'no GPU can be used' probe -D gpu
    refuses 0 'device: cpu' probe -D auto -v --cpu-seconds 1e6
}

@test "gpu: auto starts CUDA for a large job and never for a small one" {
    need_gpu
    refuses 0 'device: gpu:0' probe -D auto -v --cpu-seconds 1e6
    refuses 0 'device: cpu' probe -D auto -v --cpu-seconds 0.01
    [[ $stderr != *CUDA* ]]
    refuses 3 'there is no gpu:99' probe -D gpu:99
}
