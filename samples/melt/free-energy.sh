#!/bin/sh
# The free energy over the order parameter, from well-tempered metadynamics in a box of one period.
# Writes free-energy.png.
set -eu
here=$(dirname "$0")
chains=$(gplangevin --melt "$here/transition.txt" -n 0,0 --print report | awk '$1 == "n" { print $2 }')
bias=$(gplangevin --melt "$here/transition.txt" --metad "$here/bias.txt" -S 1 --print bias)

# F = -(1 + 1/DT) n u, where enough hills have fallen. DT is the header's fourth number.
gnuplot <<END
\$energy <<ROWS
$(echo "$bias" | awk -v n="$chains" 'NR == 1 { DT = $4; next } $4 > 10 { print $1, -(1 + 1 / DT) * n * $2 }')
ROWS
stats \$energy using 2 nooutput
set terminal pngcairo size 800,500
set output 'free-energy.png'
set title 'A symmetric diblock melt near its ordering transition'
set xlabel 'Psi'
set ylabel 'F / kT'
plot \$energy using 1:(\$2 - STATS_min) with lines linewidth 2 notitle
END
