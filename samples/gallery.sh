#!/bin/sh
# usage: gallery.sh FOLDER
# Draws the picture of every sample that has one, with gnuplot.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
mkdir -p "$1"
cd "$1"
for script in "$here"/*/*.sh; do
    if grep -q pngcairo "$script"; then
        "$script" >/dev/null
    fi
done
ls -d "$PWD"/*.png
