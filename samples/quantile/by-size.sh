#!/bin/sh
# Parts the requests into fifths by size, and prints the median and 90th percentile of the latency
# in each.
set -eu
requests=$(dirname "$0")/requests.csv
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

gpquantile -c bytes --bins 5 "$requests" >"$scratch/edges"
gpquantile -c bytes --apply "$scratch/edges" -H -O csv "$requests" | sed '1s/.*/fifth/' |
    paste -d , - "$requests" | gpquantile -q -c latency -g fifth -p 0.5,0.9 | sort -s -n -k 1,1
