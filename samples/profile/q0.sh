#!/bin/sh
# The significance of the excess from refitted toys, and q0.png: the toys' q0 over the asymptotic
# curve, which is half a chi-squared of one degree of freedom. The other half is at q0 = 0.
set -eu
here=$(dirname "$0")

toys() {
    gptoys -m "$here/workspace.json" -S 1 -n 3e5 "$@"
}

report=$(toys --digits 4)
echo "$report"
gnuplot <<END
\$toys << ROWS
$(toys -q --hist 0:16:32)
ROWS
q = $(echo "$report" | awk '$1 == "q_obs" { print $2 }')
set terminal pngcairo size 640,400
set output "q0.png"
set logscale y
set format y "10^{%T}"
set xrange [0:16]
set yrange [1e-5:3]
set xlabel "q_0"
set ylabel "density"
set samples 400
set arrow from q, 1e-5 to q, 0.02 nohead linewidth 2
set label "observed" at q, 0.035 center
plot \$toys using ((\$1 + \$2) / 2):4 with histeps linewidth 2 title "background toys, refitted", \
     exp(-x / 2) / sqrt(8 * pi * x) linewidth 2 linecolor "red" title "asymptotic"
END
