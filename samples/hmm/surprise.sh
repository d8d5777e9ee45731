#!/bin/sh
# Ranks the visits in a log by surprise: minus the log-likelihood of an event, on average.
set -eu
here=$(dirname "$0")

# A stable sort brings each user's events together, in their order.
tail -n +2 "$here/visits.csv" | sort -s -t , -k 2,2 |
    gphmmfwd -m "$here/visits.hmm" -g 2 -c 3 |
    awk '{ printf "%s\t%.2f\n", $1, -$3 / $2 }' | sort -k 2,2nr
