#!/bin/sh
# The upper limit on the signal strength, and band.png: CLs with its green and yellow bands.
set -eu
here=$(dirname "$0")

toys() {
    gptoys -S 1 -n 1e5 -c obs -b @bkg -s @sig "$here/table.csv" "$@"
}

toys --limit --digits 3 | grep -E '^(limit|expected)'
gnuplot <<END
\$scan << ROWS
$(toys --scan 0:1.6:33)
ROWS
set terminal pngcairo size 560,320
set output "band.png"
set xlabel "signal strength"
set ylabel "CLs"
set yrange [0:1.02]
set key outside top center horizontal
plot \$scan using 1:3:7 with filledcurves linecolor "gold" title "2 sigma", \
     \$scan using 1:4:6 with filledcurves linecolor "forest-green" title "1 sigma", \
     \$scan using 1:5 with lines dashtype 2 linecolor "black" title "expected", \
     \$scan using 1:2 with linespoints pointtype 7 linecolor "black" title "observed", \
     0.05 linecolor "red" notitle
END
