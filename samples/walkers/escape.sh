#!/bin/sh
# The mean time to cross from one well of (x^2 - 1)^2 to the other, against the exact
# integral of exp(U(y)/T) exp(-U(z)/T) / T over z < y and -1 < y < 1. Writes escape.png.
set -eu
rows=$(for T in 0.2 0.25 0.3 0.4 0.6 1; do
    gplangevin -U '(x^2-1)^2' --kT $T --start -1 --dt 0.002 -n 1e9 -k 1000 -S 1 \
        --until 'x >= 1' --mean t |
        awk -v T=$T '{
            h = 0.001
            for (y = -3 + h / 2; y < 1; y += h) {
                weight = exp(-(y^2 - 1)^2 / T)
                behind += h * weight
                if (y > -1) exact += h * behind / weight / T
            }
            print 1 / T, $2, $3, exact
        }'
done)

gnuplot <<END
\$times <<ROWS
$rows
ROWS
set terminal pngcairo size 800,500
set output 'escape.png'
set title 'Crossing a barrier of height 1'
set xlabel '1 / kT'
set ylabel 'mean time'
set logscale y
set key left
plot [0.5:5.5] \$times using 1:4 with lines linewidth 2 title 'exact', \
    \$times using 1:2:3 with yerrorbars pointtype 7 title '1000 walkers'
END
