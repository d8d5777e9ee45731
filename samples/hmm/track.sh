#!/bin/sh
# Learns two behaviours from an animal's positions, prints the model, and plots them as track.png.
set -eu
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# A stand-in for a collar's positions.
gprand hmm "$(dirname "$0")/track.hmm" -n 1000 -S 2 |
    awk '{ heading += $2; printf "%.1f %.1f\n", x += $1 * cos(heading), y += $1 * sin(heading) }' \
        >"$scratch/positions"

# Each step, and the turn before it. A step of 0 is no gamma value and has no heading, so both are
# missing, as is the turn after it.
awk 'BEGIN { print "x y step turn"; heading = "NA" }
    NR > 1 {
        step = sqrt(($1 - x)^2 + ($2 - y)^2)
        before = heading
        heading = step > 0 ? atan2($2 - y, $1 - x) : "NA"
        turn = before == "NA" || heading == "NA" ? "NA" : atan2(sin(heading - before), cos(heading - before))
        print $1, $2, (step > 0 ? step : "NA"), turn
    }
    { x = $1; y = $2 }' "$scratch/positions" >"$scratch/steps"

# States come in order of their mean step.
gphmmfit --states 2 --emission gamma,vonmises -S 1 -c step,turn "$scratch/steps" >"$scratch/fitted.hmm"
gphmmdec -m "$scratch/fitted.hmm" -c step,turn --keep x,y,step,turn "$scratch/steps" >"$scratch/path"
cat "$scratch/fitted.hmm"

gnuplot <<END
set terminal pngcairo size 1100,520
set output 'track.png'
set datafile missing 'NA'
set linetype 1 linecolor '#d55e00'
set linetype 2 linecolor '#0072b2'
set multiplot layout 1,2 title 'Two behaviours, learnt from the positions alone'
set size ratio -1
set xlabel 'east, km'
set ylabel 'north, km'
plot '$scratch/path' using (\$4 / 1e3):(\$5 / 1e3):3 with lines linewidth 1.5 linecolor variable notitle
set size noratio
set xlabel 'turn, radians'
set ylabel 'step, m'
set xrange [-pi:pi]
plot for [s = 1:2] '$scratch/path' using 7:(\$3 == s ? \$6 : NaN) \\
    with points pointtype 7 pointsize 0.4 linecolor s title word('foraging travelling', s)
END
