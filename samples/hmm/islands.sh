#!/bin/sh
# Draws a chromosome from a model of CpG islands, finds the islands again, and prints them as BED.
set -eu
model=$(dirname "$0")/cpg.hmm

{
    echo '>chrSample'
    gprand hmm "$model" -n 60000 -S 1 | tr -d '\n' | fold -w 60
    echo
} | gphmmdec -m "$model" --segments |
    # The four states with a + make an island, so their segments are joined.
    awk -v OFS='\t' '
        $4 ~ /[+]/ { if (!inside) start = $2; inside = 1; name = $1; end = $3; next }
        inside { print name, start, end, "CpG"; inside = 0 }
        END { if (inside) print name, start, end, "CpG" }'
