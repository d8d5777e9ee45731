#!/bin/sh
# Calls losses and gains in a bedGraph of read depth, prints them as BED, and plots copy_number.png.
set -eu
model=$(dirname "$0")/copy_number.hmm
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# A stand-in for the output of mosdepth or bedtools, with a gap where no read maps.
gprand hmm "$model" -n 2400 -S 4 | awk -v OFS='\t' '
    BEGIN { print "track type=bedGraph name=depth" }
    { start = 1000 * (NR + (NR > 1300 ? 149 : -1)); print "chr1", start, start + 1000, $1 }' \
    >"$scratch/depth.bedgraph"

decode() {
    gphmmdec -m "$model" --skip-lines 1 -g 1 -c 4 "$@" "$scratch/depth.bedgraph"
}
decode --segments --positions 2,3 --groups | grep -v normal
decode --segments --positions 2,3 >"$scratch/copies.bed"
decode --posterior --groups --keep 2 >"$scratch/posterior"

gnuplot <<END
set terminal pngcairo size 1000,560
set output 'copy_number.png'
set multiplot layout 2,1 title 'Copy number from read depth'
set lmargin 8
set rmargin 20
set key outside right
set xrange [0:2.55]
set ylabel 'reads'
plot '$scratch/depth.bedgraph' skip 1 using (\$2 / 1e6):4 \\
        with points pointtype 7 pointsize 0.3 linecolor 'gray60' title 'bin', \\
    '$scratch/copies.bed' using (\$2 / 1e6):(15 * \$4):((\$3 - \$2) / 1e6):(0) \\
        with vectors nohead linewidth 3 linecolor 'black' title '15 x copies'
set xlabel 'chr1, Mb'
set ylabel 'posterior'
set yrange [0:1.05]
plot '$scratch/posterior' using (\$6 / 1e6):3 with impulses linecolor '#0072b2' title 'loss', \\
    '' using (\$6 / 1e6):5 with impulses linecolor '#d55e00' title 'gain'
END
