#!/usr/bin/env bash
# Share an aggregate between two hosts. All records of a key go to one partition, so each
# row is whole where it is made, and even a median is the one that a single host would find.
# Here the hosts are two hubs on loopback; real ones run their lines over ssh.
set -euo pipefail
log=$(dirname "$0")/data/access.log

export SS_SECRET_FILE=$PWD/secret
(umask 077 && ss-hub keygen >"$SS_SECRET_FILE")
on() { SS_HUB=${TMPDIR:-/tmp}/$1-$$.sock "${@:2}"; }
trap 'on host0 ss-hub stop --all' EXIT

until home=127.0.0.1:$((20000 + RANDOM % 10000)) && on host0 ss-hub -d --listen "$home" >/dev/null; do ((++tries < 5)); done
on host1 ss-hub -d --join "$home" >/dev/null

totals() { ss-window --key status --agg 'requests=count(), total=sum(bytes), median=median(bytes)'; }
report() { ss-window --sort status | ss-sink --to table; }
worker() { ss-route -i "ss:requests/$1" | totals | ss-route -o ss:totals; }

ss-source --format clf "$log" | on host0 ss-route --key status --partitions 2 -o ss:requests &
on host0 worker 0 &
on host1 worker 1 &
on host0 ss-route -i ss:totals | report >totals.txt
wait

# The same, on one host.
ss-source --format clf "$log" | totals | report | cmp - totals.txt
cat totals.txt
