#!/bin/sh
# usage: parallel.sh FOLDER SHARDS TOOL [ARGUMENT]...
# A job in shards under GNU parallel, one thread each, merged at the end. After a failure, the same
# command runs only the shards that are missing. With a shared folder, PARALLEL="--sshloginfile
# hosts --workdir ." spreads them over machines.
#     parallel.sh parts 100 gptoys -b bkg.txt -S 1 -n 1e11 obs.txt
set -eu
folder=$1
shards=$2
shift 2

seq "$shards" | parallel --quote "$(dirname "$0")/shard.sh" "$folder" "{}/$shards" "$@" -j 1 || true
cat "$folder"/*.part | "$1" --merge
