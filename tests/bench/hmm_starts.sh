#!/usr/bin/env bash
# How often one start of gphmmfit reaches the best known likelihood, beside hmmlearn.
# shellcheck source=tests/bench/common.bash
. "$(dirname "$0")/common.bash"

if ! has_python hmmlearn; then
    echo 'hmmlearn is not installed'
elif on_cpu; then
    python_on_one_core "$BENCH/hmm_starts.py" 20
fi
