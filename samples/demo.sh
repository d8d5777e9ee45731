#!/bin/sh
# Each tool's main job, on the samples beside this file.
set -eu
cd "$(dirname "$0")"

show() {
    printf '\n# %s\n$ %s\n' "$1" "$2"
    sh -c "$2"
}

show 'Does the background alone fit these counts?' \
    'cat toys/obs.txt | gptoys -b toys/bkg.txt --digits 4'
show 'How significant is the signal, given 5% on the background?' \
    'gptoys -b toys/bkg.txt -s toys/sig.txt --kappa 1.05 --digits 4 toys/obs.txt'
