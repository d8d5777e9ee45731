# Loaded by the walkers' .bats files. Every run on the GPU first compiles its kernel, so the
# comparisons of one test run at the same time.
comparisons=()

compare_devices() {
    local wanted
    wanted=$(mktemp cpu.XXXXXX)
    "$@" -D cpu >"$wanted" && [[ -s $wanted ]] && "$@" -D gpu | cmp - "$wanted" && return
    fail "with $*"
}

# start_comparison COMMAND...: it must give the CPU's output on the GPU. Input must come from files.
start_comparison() {
    compare_devices "$@" 3>&- &
    comparisons+=($!)
}

comparisons_succeed() {
    local comparison failures=0
    for comparison in "${comparisons[@]}"; do
        wait "$comparison" || failures=$((failures + 1))
    done
    ((${#comparisons[@]} > 0 && failures == 0))
}
