#!/bin/sh
# Draws 40,960,000 uniforms and as many normals, and plots them against their densities in
# densities.png. The normals' bins end at 3 sigma, which leaves 0.27% outside.
set -eu
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

gprand uniform -n 40960000 -S 1 --hist 0:1:1000 >"$scratch/uniform"
gprand normal -n 40960000 -S 1 --hist -3:3:3000 --tails >"$scratch/normal"
outside=$(awk '{ all += $3 } /inf/ { tails += $3 } END { printf "%.2f", 100 * tails / all }' \
    "$scratch/normal")
echo "$outside% of the normals are outside -3..3"

gnuplot <<EOF
set terminal pngcairo size 1200, 500
set output 'densities.png'
set multiplot layout 1, 2
set ylabel 'density'
set key bottom center
set title '40,960,000 uniforms in 1000 bins'
plot [0:1] [0.95:1.05] '$scratch/uniform' using ((\$1 + \$2) / 2):4 \
    with points pointtype 7 pointsize 0.3 title 'gprand', 1 linewidth 2 title 'exact'
set title '40,960,000 normals in 3000 bins, $outside% outside'
plot [-3:3] [0:0.45] '< grep -v inf $scratch/normal' using ((\$1 + \$2) / 2):4 \
    with points pointtype 7 pointsize 0.3 title 'gprand', \
    exp(-x * x / 2) / sqrt(2 * pi) linewidth 2 title 'exact'
unset multiplot
EOF
