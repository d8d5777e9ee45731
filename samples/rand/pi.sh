#!/bin/sh
# Estimates pi from the share of a million points in the unit square that fall in the circle.
set -eu
gprand uniform -n 1e6 -k 2 -S 1 |
    awk '$1 * $1 + $2 * $2 < 1 { inside++ }
        END { p = inside / NR; printf "%.4f +- %.4f\n", 4 * p, 4 * sqrt(p * (1 - p) / NR) }'
