#!/bin/sh
# Resamples the 24 values of lifetimes.txt 100,000 times, and plots the resamples' means in
# bootstrap.png, with the interval that holds the middle 95% of them.
set -eu
lifetimes=$(dirname "$0")/lifetimes.txt
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

gprand discrete "$lifetimes" -n 1e5 -k "$(grep -vc '^#' "$lifetimes")" -S 1 |
    awk '{ sum = 0; for (i = 1; i <= NF; i++) sum += $i; print sum / NF }' >"$scratch/means"
gphist -b 80 "$scratch/means" >"$scratch/bins"
low=$(gpquantile -p 2.5% --bare --digits 3 "$scratch/means")
high=$(gpquantile -p 97.5% --bare --digits 3 "$scratch/means")
echo "the mean lifetime is from $low to $high"

gnuplot <<EOF
set terminal pngcairo size 800, 500
set output 'bootstrap.png'
set title '100,000 bootstrap samples of 24 lifetimes'
set xlabel 'mean lifetime (microseconds)'
set ylabel 'density'
set style fill solid 0.5
middle(lo, hi) = (lo + hi) / 2
plot [] [0:0.7] '$scratch/bins' using (middle(\$1, \$2)):4 with boxes linecolor 'gray' notitle, \
    '' using (middle(\$1, \$2)):(\$2 > $low && \$1 < $high ? \$4 : 0) with boxes linecolor 1 \
    title '95% interval: $low to $high'
EOF
