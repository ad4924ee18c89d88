#!/usr/bin/env bash
# Replace a stage while its job runs. On SIGTERM the old worker finishes what
# it has in hand and leaves; the queue keeps the rest for the new one.
set -euo pipefail

export SS_HUB=${TMPDIR:-/tmp}/replace-$$.sock
ss-hub -d >/dev/null
trap 'ss-hub stop' EXIT

# Starts a worker, and sets $reader to the process id of its first tool.
start_worker() {
  ss-route -i ss:work -o "exec:ss-shell --daemon -- sed 's/^/$1 /' | ss-route -o ss:done" &
  reader=$!
}

mkfifo feed
ss-source feed | ss-route -o ss:work &
ss-route -i ss:done --ordered | ss-sink -r out.txt &
start_worker old
exec 3>feed

seq 1 3 >&3
until grep -qs 'old 3' out.txt; do sleep 0.05; done

kill "$reader"
wait "$reader"
seq 4 6 >&3
exec 3>&-
start_worker new

wait
cat out.txt
