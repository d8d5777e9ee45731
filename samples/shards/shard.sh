#!/bin/sh
# usage: shard.sh FOLDER I/N|env/N|env TOOL [ARGUMENT]...
# Runs one shard of a job into a file of FOLDER. The other recipes here call it. The job needs -S,
# and must read files, not stdin. A file appears only once it is whole, so a shard that was killed
# leaves none, and running it again mends the set. A shard that the same command has finished is not
# run again, so take a new FOLDER when an input file changes.
set -eu
folder=$1
shard=$2
shift 2

mkdir -p "$folder"
# The tool finds its own place under "env"; these only make the name unique and sortable.
task=${SLURM_ARRAY_TASK_ID:-0}
rank=${OMPI_COMM_WORLD_RANK:-${PMI_RANK:-${SLURM_PROCID:-0}}}
case $shard in
env) name=$(printf %07d-%07d "$task" "$rank") ;;
env/*) name=$(printf %07d "${SLURM_ARRAY_TASK_ID:-$((rank + 1))}") ;;
*) name=$(printf %07d "${shard%/*}") ;;
esac
command=$(printf '%s\n' "$@" --shard "$shard")
if [ ! -e "$folder/$name.part" ] || [ "$(cat "$folder/$name.command" 2>/dev/null)" != "$command" ]; then
    rm -f "$folder/$name.part"
    printf '%s\n' "$command" >"$folder/$name.command"
    "$@" --shard "$shard" >"$folder/$name.unfinished" </dev/null
    mv "$folder/$name.unfinished" "$folder/$name.part"
fi
