#!/bin/sh
# The nuisances that move the signal strength most, and impacts.png: their impacts and pulls.
set -eu
here=$(dirname "$0")

fit() {
    gpfit -m "$here/workspace.json" --digits 3 "$@"
}

# Rows of: name down up pull constraint
ranking=$({ fit && fit --print impacts; } |
    awk 'NF == 5 { pull[$1] = $4 " " $5 } NF == 3 && ++rank <= 12 { print $0, pull[$1] }')
echo "$ranking"
gnuplot <<END
\$ranking << ROWS
$ranking
ROWS
set terminal pngcairo size 760,420 noenhanced
set output "impacts.png"
set multiplot layout 1,2 margins 0.2, 0.97, 0.13, 0.9 spacing 0.04
set yrange [11.6:-0.6]
set ytics scale 0
set yzeroaxis linetype -1
set key at graph 0.5, 1 center bottom horizontal samplen 1
set style fill solid 0.7 noborder
set xlabel "shift of the fitted signal strength"
set xtics 0.1
plot \$ranking using 2:0:(0):2:(\$0 - 0.35):(\$0 + 0.35):ytic(1) with boxxyerror \
         linecolor "skyblue" title "-1 error", \
     \$ranking using 3:0:(0):3:(\$0 - 0.35):(\$0 + 0.35) with boxxyerror \
         linecolor "dark-orange" title "+1 error"
unset ytics
set xrange [-2:2]
set xtics 1
set xlabel "pull and constraint"
set object rectangle from -1, graph 0 to 1, graph 1 fillcolor "gray90" behind
plot \$ranking using 4:0:5 with xerrorbars pointtype 7 linecolor "black" notitle
unset multiplot
END
