#!/bin/sh
# Three walkers, each in its own trap, stirred about the origin. Writes tracks.png.
set -eu
rows=$(gplangevin -F '-k*x/10 - y' -F '-k*y/10 + x' -P k=@stiffness --kT 0.005 --dt 0.002 -n 1e4 \
    --every 10 -S 1 -q --digits 4 "$(dirname "$0")/traps.csv")

gnuplot <<END
\$tracks <<ROWS
$rows
ROWS
set terminal pngcairo size 700,600
set output 'tracks.png'
set size ratio -1
set xlabel 'x'
set ylabel 'y'
set key outside
plot for [n=1:3] \$tracks using 3:(\$2 == n ? \$4 : NaN) with lines title 'walker '.n
END
