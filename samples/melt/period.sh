#!/bin/sh
# The period of lamellae, found by relaxing the box, beside the energy of fixed boxes.
# Writes period.png.
set -eu
start=$(dirname "$0")/period.txt

# Prints the period and H of the restart on stdin, whose box holds three lamellae.
measure() {
    restart=$(cat)
    energy=$(echo "$restart" | gplangevin --melt -n 0,0 --print report | awk '$1 == "H" { print $2 }')
    echo "$restart" | awk -v H="$energy" 'NR == 2 { print $4 / 3, H }'
}

# settle LENGTH OPTION...
settle() {
    length=$1
    shift
    awk -v Lx="$length" 'NR == 2 { $4 = Lx } 1' "$start" | gplangevin --melt --noise 0 --tol 1e-6 "$@"
}

fixed=$(for length in $(LC_ALL=C seq 3.9 0.15 6.01); do settle "$length" -n 100,0 | measure; done)
path=$(for steps in 2 4 6 8 10 12; do settle 3.9 --box relax -n "$steps,0" -q | measure; done)
relaxed=$(settle 3.9 --box relax -n 300,0 | measure)

gnuplot <<END
\$fixed <<ROWS
$fixed
ROWS
\$path <<ROWS
$path
$relaxed
ROWS
\$relaxed <<ROWS
$relaxed
ROWS
set terminal pngcairo size 800,500
set output 'period.png'
set title 'Lamellae of A15B15 at XbN = 20'
set xlabel 'period / R0'
set ylabel 'H / kT'
set key top center reverse Left
set offsets 0.02, 0.02, 0, 0.01
plot \$fixed smooth csplines linewidth 2 title 'fixed boxes', \
    \$path with points pointtype 6 pointsize 1.5 title 'a box relaxing from 1.3, every second step', \
    \$relaxed with points pointtype 7 pointsize 1.5 title sprintf('after 300 steps: %.3f', ${relaxed% *})
END
