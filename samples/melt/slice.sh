#!/bin/sh
# A slice through fluctuating lamellae. Writes slice.png.
set -eu
rows=$(gplangevin --melt "$(dirname "$0")/lamellae.txt" -S 1 --print phi --digits 6)

gnuplot <<END
\$slice <<ROWS
$(echo "$rows" | awk '$3 == 0')
ROWS
set terminal pngcairo size 640,540
set output 'slice.png'
set title 'phiA - phiB at z = 0, for XeN = 16 and C = 300'
set xlabel 'x / R0'
set ylabel 'y / R0'
set size ratio -1
set autoscale fix
set cbrange [-1:1]
set palette defined (-1 '#2166ac', 0 'white', 1 '#b2182b')
plot \$slice using 1:2:4 with image notitle
END
