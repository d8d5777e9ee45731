#!/bin/sh
# Plots each host's latency against its percentile in tails.png, with the tail stretched out.
set -eu
requests=$(dirname "$0")/requests.csv
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

probabilities=$(awk 'BEGIN { for (i = 0; i <= 48; i++) printf "%s%.5f", i ? "," : "", 1 - 10 ^ (-i / 20) }')
gpquantile -q -c latency -g host -p "$probabilities" "$requests" >"$scratch/quantiles"

gnuplot <<EOF
set terminal pngcairo size 800, 500
set output 'tails.png'
set logscale xy
set xtics ('0%%' 1, '50%%' 2, '90%%' 10, '99%%' 100)
set xlabel 'percentile'
set ylabel 'latency (ms)'
set key top left
set grid
plot [1:250] for [host in 'ash birch cedar'] '$scratch/quantiles' \
    using (1 / (1 - \$2)):(strcol(1) eq host ? \$3 : NaN) with lines linewidth 2 title host
EOF
