#!/usr/bin/env bats
# Installation, completions and packages. Under `make test`, make's own settings reach these makes.
load helpers

make_here() {
    [[ -n ${MAKELEVEL-} ]] || skip 'run by make test alone'
    make -s -C "$ROOT" "$@" >make.log 2>&1 || fail "$(cat make.log)"
}

# demo_from PREFIX: with no tool of the checkout on PATH.
demo_from() {
    PATH=$1/bin:/usr/bin:/bin "$1/share/gptools/samples/demo.sh" >demo.txt
    for tool in "$ROOT"/tools/*.c; do
        contains "$(cat demo.txt)" "$(basename "$tool" .c) "
    done
}

@test "installed tools run their main jobs, and uninstall leaves no file" {
    make_here install DESTDIR="$PWD/my root" PREFIX=/opt/gp
    demo_from "$PWD/my root/opt/gp"
    [[ -f "my root/opt/gp/share/man/man7/gptools.7" ]]
    make_here uninstall DESTDIR="$PWD/my root" PREFIX=/opt/gp
    equal "$(find 'my root' -type f)" ''
}

@test "installing with root's bare environment builds nothing, and honours prefix" {
    make_here all
    touch before
    env -i PATH=/usr/bin:/bin make -s -C "$ROOT" install prefix="$PWD/prefix" \
        BUILD="${BUILD#"$ROOT"/}" BIN="$(dirname "$(command -v gptoys)")"
    equal "$(find "$BUILD" -maxdepth 1 -type f -newer before ! -name '*.deb')" ''
    cmp prefix/bin/gptoys "$(command -v gptoys)"
}

# planned [MAKE_ARGUMENT]...: the commands of a fresh build, with the mocks of ./mocks on PATH.
planned() {
    env -i PATH="$PWD/mocks:$PATH" make -n -C "$ROOT" BUILD="$PWD/build" BIN="$PWD/bin" "$@"
}

# mock NAME LINE: a command that runs the line.
mock() {
    mkdir -p mocks
    printf '#!/bin/sh\n%s\n' "$2" >"mocks/$1"
    chmod +x "mocks/$1"
}

@test "the build passes over a GPU or an nvcc that is too old" {
    mock nvidia-smi "printf '%s\\n' 3.5 6.1 8.6"
    mock nvcc "printf '%s\\n' 'release 12.4,' sm_61 sm_75 sm_80 sm_86 sm_90"
    equal "$(planned | grep -Eo 'code=sm_[0-9]+' | sort -u)" code=sm_86
    mock nvidia-smi 'echo 6.1'
    equal "$(planned | grep -Eo 'code=sm_[0-9]+' | sort -u | xargs)" 'code=sm_75 code=sm_80 code=sm_90'
    mock nvcc "echo 'release 11.5,'"
    planned >plan 2>said
    contains "$(cat said)" 'older than CUDA 12'
    grep -q no_cuda.c plan
}

@test "a cross compiler's target decides the SIMD levels" {
    mock aarch64-linux-gnu-gcc 'echo aarch64-linux-gnu'
    mock x86_64-linux-gnu-gcc 'echo x86_64-linux-gnu'
    levels() {
        planned CC="$1-linux-gnu-gcc" | grep -Eo 'GP_SIMD_LEVEL=[a-z0-9]+' | cut -d = -f 2 | sort -u | xargs
    }
    equal "$(levels aarch64)" baseline
    equal "$(levels x86_64)" 'avx2 avx512 baseline'
    planned CC=aarch64-linux-gnu-gcc >plan
    grep -qF aarch64-linux-gnu-g++ plan
}

@test "setup asks for bats only where tests may follow" {
    equal "$(planned setup demo | grep make/setup | xargs)" .make/setup
    equal "$(planned setup test | grep make/setup | xargs)" '.make/setup bats'
    equal "$(planned setup | grep make/setup | xargs)" '.make/setup bats'
}

@test "bash completes options and their choices" {
    # shellcheck disable=SC1090 # made here
    source <("$ROOT/.make/completions" bash "$(command -v gptoys)")
    _gptoys gptoys --b ''
    equal "${COMPREPLY[*]}" '--background --bkg-syst --bkg-err --bkg-cov'
    _gptoys gptoys '' -D
    equal "${COMPREPLY[*]}" 'auto cpu gpu'
    _gptoys gptoys p --statistic
    equal "${COMPREPLY[*]}" 'pearson profile'
}

@test "zsh is given every option of every tool" {
    need_command zsh
    for source in "$ROOT"/tools/*.c; do
        tool=$(basename "$source" .c)
        "$ROOT/.make/completions" zsh "$(command -v "$tool")" >completion
        zsh -c '_arguments() { print -rl -- "$@" }; source completion' >arguments.txt
        equal "$(grep -c '^\*--' arguments.txt)" "$("$tool" --help | grep -cE '^  (-.,|   ) --')"
    done
    contains "$(cat arguments.txt)" ':(auto cpu gpu)'
}

@test "the tools need no CUDA library" {
    need_command ldd
    equal "$(ldd "$(dirname "$(command -v gptoys)")"/gp* | grep -E 'lib(cu|nv)' || true)" ''
}

@test "the Debian package holds tools that run" {
    need_command dpkg-shlibdeps
    DPKG_DEB_COMPRESSOR_TYPE=none make_here deb
    dpkg-deb --extract "$BUILD"/gptools_*.deb root
    demo_from "$PWD/root/usr"
    contains "$(dpkg-deb --field "$BUILD"/gptools_*.deb Depends)" zlib1g
}

@test "slow: lintian finds no error in the package but the missing licence" {
    need_command lintian
    make_here deb
    run lintian --allow-root "$BUILD"/gptools_*.deb
    equal "$(grep '^E:' <<<"$output")" 'E: gptools: no-copyright-file'
}

@test "slow: the tarball builds and installs by itself" {
    make_here dist
    tar -xzf "$BUILD"/gptools-*.tar.gz
    env -u MAKEFLAGS make -s -j "$(nproc)" -C gptools-*/ CUDA=no PREFIX="$PWD/prefix" install >/dev/null
    demo_from "$PWD/prefix"
}
