#!/bin/sh
# From a list of event masses to a discovery p-value, and discovery.png: the distributions of q
# without and with the signal.
set -eu
here=$(dirname "$0")

toys() {
    gphist -b 100:160:30 -H "$here/masses.txt" |
        gptoys -S 1 -b "$here/bkg.txt" -s "$here/sig.txt" --bkg-syst "$here/syst.txt" "$@"
}

report=$(toys)
echo "$report"
gnuplot <<END
\$b << ROWS
$(toys -q --hist -70:80:150 --under b)
ROWS
\$sb << ROWS
$(toys -q --hist -70:80:150 --under sb)
ROWS
q = $(echo "$report" | awk '$1 == "q_obs" { print $2 }')
set terminal pngcairo size 640,400
set output "discovery.png"
set logscale y
set format y "10^{%T}"
set yrange [1e-6:1]
set xlabel "q = 2 ln L(s+b) / L(b)"
set ylabel "density"
set key top left
set arrow from q, 1e-6 to q, 0.2 nohead linewidth 2
set label "observed" at q, 0.35 center
plot \$b using ((\$1 + \$2) / 2):4 with histeps linewidth 2 title "background", \
     \$sb using ((\$1 + \$2) / 2):4 with histeps linewidth 2 title "signal + background"
END
