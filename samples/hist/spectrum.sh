#!/bin/sh
# Plots the masses in events.csv in spectrum.png: as they were counted, and with their weights.
set -eu
events=$(dirname "$0")/events.csv
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

gphist -c mass -b 100:160:20 "$events" >"$scratch/counts"
gphist -c mass -w weight -b 100:160:20 "$events" >"$scratch/weights"

gnuplot <<EOF
set terminal pngcairo size 800, 500
set output 'spectrum.png'
set xlabel 'mass (GeV)'
set ylabel 'events in 3 GeV'
set style fill solid 0.3
plot [100:160] [0:] '$scratch/weights' using ((\$1 + \$2) / 2):3:(\$2 - \$1) with boxes title 'weighted', \
    '$scratch/counts' using ((\$1 + \$2) / 2):3:(sqrt(\$3)) with yerrorbars \
    pointtype 7 linecolor 'black' title 'counted'
EOF
