#!/usr/bin/env bats
# Holds the manual to the tools.
load helpers

tools() {
    local source
    for source in "$ROOT"/tools/*.c; do
        basename "$source" .c
    done
}

# Lines of "LETTER NAME", with - for no letter. --help is made from the option table.
options_in_help() {
    "$1" --help | sed -nE 's/^  -(.), --([A-Za-z-]+).*/\1 \2/p; s/^      --([A-Za-z-]+).*/- \1/p' | sort
}

options_in_page() {
    sed -nE 's/^\.It Fl (.) , Fl -([A-Za-z-]+).*/\1 \2/p; s/^\.It Fl -([A-Za-z-]+).*/- \1/p' "$1" | sort -u
}

# In a literal display, "$ " starts a command, which goes on while its lines end in | or \. The lines
# after it are its output, where any blanks match any others and "..." stands for the rest.
split_examples() {
    sed 's/\\e/\\/g; s/\\(aq/'"'"'/g; s/\\(ha/^/g; s/\\-/-/g; s/\\&//g' "$1" | awk '
        /^\.Ed/ { name = "" }
        /^\$ / {
            name = sprintf("example.%03d", ++count)
            printf "" > (name ".out")
            sub(/^\$ /, "")
            continues = 1
        }
        name == "" { next }
        continues { print > (name ".sh"); continues = /[|\\]$/; next }
        { print > (name ".out") }'
}

run_example() {
    local wanted=${1%.sh}.out shown
    bash "$1" >got.out 2>got.err </dev/null || fail "failed: $(cat "$1" got.err)" || return
    shown=$(sed '/^\.\.\.$/,$d' "$wanted" | wc -l)
    if grep -qx '\.\.\.' "$wanted"; then
        diff -b <(head -n "$shown" "$wanted") <(head -n "$shown" got.out)
    else
        diff -b "$wanted" got.out
    fi || fail "in the output of: $(cat "$1")"
}

@test "each page lists exactly its tool's options" {
    for tool in $(tools); do
        diff <(options_in_help "$tool") <(options_in_page "$ROOT/man/$tool.1") || fail "in $tool.1"
    done
}

@test "each help fits two screens of 80 columns and ends with examples" {
    for tool in $(tools); do
        "$tool" --help >help.txt
        equal "$(awk 'length > 80 || NR > 80' help.txt)" ""
        contains "$(tail -n 2 help.txt)" "$tool"
        contains "$("$tool" --version)" "back ends: cpu"
    done
}

@test "the examples of each page print what it shows" {
    for page in "$ROOT"/man/*; do
        cp -r "$ROOT/samples" "$BATS_TEST_TMPDIR/${page##*/}"
        cd "$BATS_TEST_TMPDIR/${page##*/}"
        split_examples "$page"
        [[ -e example.001.sh ]] || fail "$page has no example"
        for example in example.*.sh; do
            if command -v gnuplot >/dev/null || ! grep -q gnuplot "$example"; then
                run_example "$example"
            fi
        done
    done
}
