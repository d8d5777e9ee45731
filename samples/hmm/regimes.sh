#!/bin/sh
# Learns three regimes from a series alone, prints the model, and plots them as regimes.png.
set -eu
here=$(dirname "$0")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

gprand hmm "$here/regimes.hmm" -n 1500 -S 2 >"$scratch/series"
gphmmfit --states 3 --emission gaussian --restarts 5 -S 1 "$scratch/series" >"$scratch/fitted.hmm"
gphmmdec -m "$scratch/fitted.hmm" "$scratch/series" | paste - "$scratch/series" >"$scratch/path"
gphmmdec -m "$scratch/fitted.hmm" --posterior "$scratch/series" >"$scratch/posterior"
cat "$scratch/fitted.hmm"

gnuplot <<END
set terminal pngcairo size 1000,560
set output 'regimes.png'
set multiplot layout 2,1 title 'Three regimes, learnt from the series alone'
set lmargin 8
set rmargin 16
set key outside right
set ylabel 'value'
plot for [s = 1:3] '$scratch/path' using 2:(\$3 == s ? \$4 : NaN) \\
    with points pointtype 7 pointsize 0.4 linecolor s title sprintf('state %d', s)
set xlabel 't'
set ylabel 'posterior'
set yrange [-0.05:1.05]
plot for [s = 1:3] '$scratch/posterior' using 2:(column(s + 2)) with lines linecolor s notitle
END
