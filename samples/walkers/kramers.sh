#!/bin/sh
# Kramers' turnover: a unit mass leaves a well of (x^2 - 1)^2 fastest at a middling friction. With
# less, it is slow to gain the energy; with more, slow to move. A walker has left when it is past
# the barrier and has lost 2 kT of the barrier's energy. The curve is Mel'nikov and Meshkov's rate
# for a double well, whose limit of a high barrier is up to a fifth too fast here.
# Writes kramers.png.
set -eu
T=0.2
rows=$(for friction in 0.01 0.03 0.1 0.3 1 3 10; do
    gplangevin --let 'U=(x^2-1)^2' -U U --mass 1 --kT $T --start -1 \
        --mobility "$(awk "BEGIN { print 1 / $friction }")" --dt 0.05 -n 1e9 \
        -k "${WALKERS:-1000}" -S 1 --until "x > 0 && U + vx^2/2 < 1 - 2*$T" --mean t |
        awk -v friction="$friction" '{ print friction, 1 / $2, $3 / $2^2 }'
done)

gnuplot <<END
\$rates <<ROWS
$rows
ROWS
well = sqrt(8)
barrier = 2.0
action = 8.0 / 3 # of the orbit at the barrier's energy, round one well
transition_state = well / (2 * pi) * exp(-1 / $T)
spatial(g) = sqrt(1 + (g / 2 / barrier)**2) - g / 2 / barrier
# The depopulation factor, for a loss of d kT in each orbit; the integral is over an angle.
depopulation(d) = exp((sum [n=0:199] log(1 - exp(-d / 4 / cos(pi * (n + 0.5) / 400)**2))) / 200)
rate(g) = (d = g * action / $T, transition_state * spatial(g) * depopulation(d)**2 / depopulation(2 * d))
set terminal pngcairo size 800,500
set output 'kramers.png'
set title "Kramers' turnover, for a barrier of 5 kT"
set xlabel 'friction'
set ylabel 'rate of escape'
set logscale xy
set key bottom center
plot [0.005:20] [1e-4:5e-3] transition_state dashtype 2 title 'transition state theory', \
    rate(x) linewidth 2 title "Mel'nikov and Meshkov", \
    \$rates with yerrorbars pointtype 7 linecolor 'black' title 'simulated'
END
