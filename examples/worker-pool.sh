#!/usr/bin/env bash
# A pool of workers behind a queue, each a pipeline that is started separately. One is
# killed in mid-job and another joins late, yet the result is that of the command alone.
# To spread just one command over hosts, ss-shell --hosts needs no hub.
set -euo pipefail

export SS_HUB=${TMPDIR:-/tmp}/pool-$$.sock
ss-hub -d >/dev/null
trap 'ss-hub stop' EXIT

worker() { ss-route -i ss:work | ss-shell -j 2 "$@" | ss-route -o ss:done; }

seq 100000 | ss-source | ss-route -o ss:work &

# This worker's command kills its ss-shell. The batches that it had go back to the queue.
# shellcheck disable=SC2016
worker -c 'kill -9 $PPID' 2>/dev/null || echo 'a worker died'
worker -- factor &
worker -- factor &

ss-route -i ss:done --ordered | ss-sink -r >factors.txt
wait
seq 100000 | factor | cmp - factors.txt
tail -n 2 factors.txt
