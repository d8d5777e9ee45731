#!/bin/sh
# Draws a million hits of a Cherenkov ring on a noisy detector, and plots their density in map.png.
set -eu
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

gprand sphere 2 -n 4e5 -S 1 >"$scratch/directions"
{
    gprand normal @1 0.12 -S 1 "$scratch/directions" >"$scratch/x"
    gprand normal @2 0.12 -S 2 "$scratch/directions" | paste "$scratch/x" -
    gprand truncnormal 0.4 1.2 -2 2 -n 6e5 -k 2 -S 1
} | gphist -b -2:2:80,-2:2:80 >"$scratch/bins"

gnuplot <<EOF
set terminal pngcairo size 640, 560
set output 'map.png'
set size square
set xlabel 'x (cm)'
set ylabel 'y (cm)'
set cblabel 'share of the hits in a square cm'
plot [-2:2] [-2:2] '$scratch/bins' using ((\$1 + \$2) / 2):((\$3 + \$4) / 2):6 with image notitle
EOF
