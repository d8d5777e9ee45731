#!/bin/sh
# usage: gpus.sh FOLDER TOOL [ARGUMENT]...
# One shard for each GPU of this host, merged at the end. DEVICES="gpu:0 gpu:2" picks some.
#     gpus.sh parts gptoys -b bkg.txt -S 1 -n 1e13 obs.txt
set -eu
folder=$1
shift

devices=${DEVICES:-$(nvidia-smi --list-gpus | awk '/^GPU/ { print "gpu:" count++ }')}
shards=$(echo "$devices" | wc -w)
index=0
for device in $devices; do
    index=$((index + 1))
    "$(dirname "$0")/shard.sh" "$folder" "$index/$shards" "$@" -D "$device" &
done
wait
cat "$folder"/*.part | "$1" --merge
