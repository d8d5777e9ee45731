#!/bin/sh
# usage: slurm.sh FOLDER SHARDS TOOL [ARGUMENT]...
# Submits a job as a Slurm array, waits for it, and merges. After a failure, the same command runs
# only the shards that are missing. Ask for resources as usual: SBATCH_GRES=gpu:1, SBATCH_TIMELIMIT.
#     slurm.sh parts 100 gptoys -b bkg.txt -S 1 -n 1e14 obs.txt
set -eu
folder=$1
shards=$2
shift 2

mkdir -p "$folder"
sbatch --wait --array="1-$shards" --output="$folder/%a.log" \
    "$(dirname "$0")/shard.sh" "$folder" "env/$shards" "$@" >&2 || true
cat "$folder"/*.part | "$1" --merge
