#!/bin/sh
# Walkers in a tilted double well, against Boltzmann's law. Writes double-well.png.
set -eu
rows=$(gplangevin -U '(x^2-1)^2 + x/4' --kT 0.5 --dt 0.02 -n 2000 -k 5e4 -S 1 --hist -2.2:2.2:88)

gnuplot <<END
\$histogram <<ROWS
$rows
ROWS
set terminal pngcairo size 800,500
set output 'double-well.png'
set title '50000 walkers in U = (x^2 - 1)^2 + x/4 at kT = 0.5'
set xlabel 'x'
set ylabel 'density'
set samples 400
set style fill solid 0.4
weight(x) = exp(-((x**2 - 1)**2 + x / 4) / 0.5)
total = sum [i=-300:300] weight(i / 100.0) / 100
plot [-2.2:2.2] \$histogram using ((\$1 + \$2) / 2):4 with boxes title 'walkers', \
    weight(x) / total linewidth 2 title 'exp(-U/kT) / Z'
END
