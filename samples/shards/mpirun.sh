#!/bin/sh
# usage: mpirun.sh FOLDER RANKS TOOL [ARGUMENT]...
# One shard for each MPI rank, merged at the end. The tools use no MPI library: mpirun only starts
# them. FOLDER must be on a file system that all the hosts share.
#     mpirun.sh parts 64 gptoys -b bkg.txt -S 1 -n 1e11 obs.txt
set -eu
folder=$1
ranks=$2
shift 2

mpirun -n "$ranks" "$(dirname "$0")/shard.sh" "$folder" "env/$ranks" "$@" -j 1 || true
cat "$folder"/*.part | "$1" --merge
