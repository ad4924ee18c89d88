#!/usr/bin/env bash
# A pool of workers on a three-node NATS cluster, which loses a node in mid-job.
# With ss: in place of $nats/, the same stages run on a hub.
#
# It needs nats-server: go install github.com/nats-io/nats-server/v2@v2.15.3,
# or in this checkout, NATS_SERVER=$(go tool -n nats-server).
# Test: TestNATSExample
set -euo pipefail
log=$(dirname "$0")/data/access.log
port=${PORT:-$((10000 + RANDOM % 2000 * 10))}
work=$(mktemp -d)
servers=()
trap 'kill $(jobs -p) "${servers[@]}" 2>/dev/null || true; wait; rm -rf "$work"' EXIT

routes=nats://127.0.0.1:$((port + 4)),nats://127.0.0.1:$((port + 5)),nats://127.0.0.1:$((port + 6))
for n in 1 2 3; do
  "${NATS_SERVER:-nats-server}" -js --name "n$n" --addr 127.0.0.1 --port $((port + n)) \
    --store_dir "$work/n$n" --log "$work/n$n.log" \
    --cluster_name example --cluster "nats://127.0.0.1:$((port + 3 + n))" --routes "$routes" &
  servers+=($!)
done
nats=nats://127.0.0.1:$((port + 1)),127.0.0.1:$((port + 2)),127.0.0.1:$((port + 3))
export SS_JOB=example

stages=()
for _ in 1 2; do
  ss-route -i "$nats/work" | ss-shell -- cut -d ' ' -f 1,7 | ss-route -o "$nats/done" &
  stages+=($!)
done
ss-route -i "$nats/done" --ordered | ss-sink -r >"$work/out" &
stages+=($!)

# When results begin to arrive, stop a node, and go on with the rest of the input.
{
  head -n 100 "$log"
  until [ -s "$work/out" ]; do sleep 0.1; done
  kill "${servers[0]}"
  tail -n +101 "$log"
} | ss-source --batch 50 | ss-route -o "$nats/work"

for stage in "${stages[@]}"; do wait "$stage"; done
cut -d ' ' -f 1,7 "$log" | cmp - "$work/out"
echo "the same output as cut alone, on two nodes of three"
