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

@test "bash completes options and their choices" {
    # shellcheck disable=SC1090 # made here
    source <("$ROOT/.make/completions" bash "$(command -v gptoys)")
    _gptoys gptoys --b ''
    equal "${COMPREPLY[*]}" '--background --bkg-syst'
    _gptoys gptoys '' -D
    equal "${COMPREPLY[*]}" 'auto cpu gpu'
    _gptoys gptoys p --statistic
    equal "${COMPREPLY[*]}" pearson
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

@test "slow: the tarball builds and installs by itself" {
    make_here dist
    tar -xzf "$BUILD"/gptools-*.tar.gz
    env -u MAKEFLAGS make -s -j "$(nproc)" -C gptools-*/ CUDA=no PREFIX="$PWD/prefix" install >/dev/null
    demo_from "$PWD/prefix"
}
