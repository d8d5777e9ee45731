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
show 'The fit of a Combine datacard' \
    'gpfit -m profile/datacard.txt --digits 3 -H'
show 'Five normal values' \
    'gprand normal -n 5 --digits 4'
show 'The median and the 99th percentile of a million of them' \
    'gprand normal -n 1e6 | gpquantile -p 0.5,99% --digits 4'
show 'The event masses behind those counts' \
    'gphist -b 100:160:12 --plot toys/masses.txt'
show 'How likely are these sequences under a hidden Markov model?' \
    'gphmmfwd -m hmm/weather.hmm --digits 4 hmm/days.seq'
show 'The likeliest hidden states' \
    'echo walk shop read read | gphmmdec -m hmm/weather.hmm'
show 'A model of two levels, learnt from a series' \
    'gprand hmm hmm/regimes.hmm -n 2000 | gphmmfit --states 2 --emission gaussian -q'
show 'Three steps of a polymer melt' \
    'gplangevin --melt -n 3,0 --print trace --digits 4 -H melt/disordered.txt'
show 'Walkers in a double well: the mean of x^2 and its error' \
    "gplangevin -U '(x^2-1)^2' --kT 0.3 --dt 0.01 -n 1000 -k 1e4 --mean 'x^2' --digits 4"
