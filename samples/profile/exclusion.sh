#!/bin/sh
# The upper limit at each mass of a patch set, and exclusion.png. A mass is excluded where the limit
# is below 1.
set -eu
here=$(dirname "$0")

limits=$(gptoys -m "$here/workspace.json" --patch "$here/signals.json" --limit \
    --method asymptotic --digits 4 -O csv -H)
echo "$limits"
gnuplot <<END
\$limits << ROWS
$limits
ROWS
set terminal pngcairo size 640,400
set output "exclusion.png"
set datafile separator ","
set logscale y
set xrange [400:1500]
set xlabel "mass (GeV)"
set ylabel "95% CL limit on the signal strength"
set key top left reverse Left
plot \$limits using "mass":"expected_-2":"expected_+2" with filledcurves linecolor "gold" title "2 sigma", \
     \$limits using "mass":"expected_-1":"expected_+1" with filledcurves linecolor "forest-green" title "1 sigma", \
     \$limits using "mass":"expected_0" with lines dashtype 2 linecolor "black" title "expected", \
     \$limits using "mass":"limit" with linespoints pointtype 7 linecolor "black" title "observed", \
     1 linecolor "red" notitle
END
