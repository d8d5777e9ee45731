#!/bin/sh
# The structure function of a disordered melt, against the random phase approximation.
# Writes structure.png.
set -eu
rows=$(gplangevin --melt "$(dirname "$0")/disordered.txt" -S 1 --print struct)

gnuplot <<END
\$shells <<ROWS
$rows
ROWS
set terminal pngcairo size 800,500
set output 'structure.png'
set title 'A diblock melt of N = 20 and f = 0.4, at XeN = 7 and C = 10000'
set xlabel 'k R0'
set ylabel 'S(k) / (rho0 N)'
plot [0:] [0:] \$shells every ::1 using 1:3 smooth mcsplines linewidth 2 title 'RPA', \
    '' every ::1 using 1:2 pointtype 7 title 'simulation'
END
