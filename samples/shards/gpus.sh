#!/bin/sh
# usage: gpus.sh FOLDER TOOL [ARGUMENT]...
# One shard for each GPU of this host that CUDA_VISIBLE_DEVICES allows, merged at the end.
# DEVICES="gpu:0 gpu:2" picks some of those.
#     gpus.sh parts gptoys -b bkg.txt -S 1 -n 1e13 obs.txt
set -eu
folder=$1
shift

# nvidia-smi ignores CUDA_VISIBLE_DEVICES. CUDA stops reading that list at a negative entry.
visible() {
    if [ "${CUDA_VISIBLE_DEVICES+set}" ]; then
        echo "$CUDA_VISIBLE_DEVICES" | tr , '\n' | awk '!/^ *([0-9]|GPU-|MIG-)/ { exit } 1'
    else
        nvidia-smi --list-gpus | grep ^GPU
    fi
}

devices=${DEVICES:-$(visible | awk '{ print "gpu:" NR - 1 }')}
shards=$(echo "$devices" | wc -w)
if [ "$shards" = 0 ]; then
    echo 'gpus.sh: no GPU is visible' >&2
    exit 3
fi
index=0
for device in $devices; do
    index=$((index + 1))
    "$(dirname "$0")/shard.sh" "$folder" "$index/$shards" "$@" -D "$device" &
done
wait
cat "$folder"/*.part | "$1" --merge
