#!/bin/sh
# Draws a chromosome from a model of CpG islands, finds the islands again, and prints them as BED.
set -eu
model=$(dirname "$0")/cpg.hmm

{
    echo '>chrSample'
    gprand hmm "$model" -n 60000 -S 1 | tr -d '\n' | fold -w 60
    echo
} | gphmmdec -m "$model" --segments --groups | grep island
