#!/bin/sh
# usage: htcondor.sh FOLDER SHARDS TOOL [ARGUMENT]...
# Submits a job to HTCondor in shards, waits for them, and merges. After a failure, the same command
# runs only the shards that are missing. The pool must share this file system. SUBMIT holds more
# lines for the submit description, such as "request_gpus = 1".
#     htcondor.sh parts 100 gptoys -b bkg.txt -S 1 -n 1e14 obs.txt
set -eu
folder=$1
shards=$2
shift 2

# In HTCondor's syntax for arguments, a quote is doubled, and a dollar sign would start a macro.
quoted() {
    for word; do
        printf " '%s'" "$(printf %s "$word" | sed "s/['\"]/&&/g; s/[$]/\$(DOLLAR)/g")"
    done
}

mkdir -p "$folder"
rm -f "$folder/events.log"
condor_submit -terse >&2 <<END
executable = $(dirname "$0")/shard.sh
arguments = "$(quoted "$folder") \$(shard)/$shards $(quoted "$@")"
getenv = PATH
should_transfer_files = NO
transfer_executable = false
log = $folder/events.log
error = $folder/\$(shard).log
${SUBMIT-}
queue shard in ($(seq -s ' ' "$shards"))
END
condor_wait "$folder/events.log" >&2 || true
cat "$folder"/*.part | "$1" --merge
