#!/usr/bin/env bash
# Three web hosts follow their logs into a shared pool of filters. What passes
# feeds two reports: requests per day, by the requests' own time, and status counts.
# Here the hosts are three hubs on loopback; real ones run their lines over ssh.
set -euo pipefail
log=$(dirname "$0")/data/access.log

export SS_SECRET_FILE=$PWD/secret
(umask 077 && ss-hub keygen >"$SS_SECRET_FILE")
on() { SS_HUB=${TMPDIR:-/tmp}/$1-$$.sock "${@:2}"; }
trap 'on web1 ss-hub stop --all' EXIT

until home=127.0.0.1:$((20000 + RANDOM % 10000)) && on web1 ss-hub -d --listen "$home" >/dev/null; do ((++tries < 5)); done
on web2 ss-hub -d --join "$home" >/dev/null
on web3 ss-hub -d --join "$home" >/dev/null

# With -n the followers end, and the job with them. Leave it out, and they go on for ever.
follow() { ss-source --format clf -f -n "$2" "$1" | ss-route --sources 3 -o ss:requests; }
filter() { ss-route -i ss:requests | ss-shell --format same -- grep -v ' /static/' | ss-route -o ss:pages; }
for n in 1 2 3; do
  on "web$n" follow "web$n.log" 80 &
  on "web$n" filter &
done
awk '{ print >("web" NR % 3 + 1 ".log") }' "$log"

on web1 ss-route -i ss:pages |
  ss-split --copy \
    -o 'exec:ss-window --time time --size 1d --tz UTC --agg "n=count()" | ss-sink --fields window_start,n days.tsv' \
    -o 'exec:ss-window --key status --agg "n=count()" --sort status | ss-sink statuses.tsv'
wait

# The same, by awk.
grep -v ' /static/' "$log" >pages.log
awk '{ print substr($4, 2, 11) }' pages.log | sort | uniq -c | awk '{ print $1 }' | cmp - <(awk 'NR > 1 { print $2 }' days.tsv)
awk '{ n[$9]++ } END { for (s in n) print s "\t" n[s] }' pages.log | sort | cmp - <(tail -n +2 statuses.tsv)
cat days.tsv statuses.tsv
