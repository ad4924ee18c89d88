#!/usr/bin/env bash
# Alert once when a followed log has five or more 5xx answers in a sliding minute,
# and once more when that is over.
# Usage: error-alert.sh [LOG]    With no LOG, it follows a made-up one through an outage.
set -euo pipefail

# --empty lets the alert resolve when no requests come at all, and --closed keeps Ctrl-C
# from resolving it. --initially keeps a healthy start quiet.
alerts() {
  ss-window --time time --size 1m --slide 10s --lateness 5s --tz UTC --empty --closed \
    --agg 'time=window_end, errors=count_if(status >= 500), alert=if(errors >= 5, "firing", "resolved")' |
    ss-window --changes alert --initially resolved |
    ss-sink --fields time,alert,errors
}

if (($#)); then
  ss-source -f --from-end --format clf "$1" | alerts
  exit
fi

dir=$(mktemp -d)
trap 'rm -r "$dir"' EXIT
# requests STATUS MM:SS...
requests() {
  for time in "${@:2}"; do
    echo "192.0.2.7 - - [17/May/2025:10:$time +0000] \"GET /cart HTTP/1.1\" $1 512"
  done >>"$dir/log"
}
await() { until grep -qs "$1" "$dir/alerts"; do kill -0 "$source"; sleep 0.05; done; }

requests 200 00:05 00:45 01:25
requests 503 02:{35,45,55} 03:{05,15,25,35,45,55}
mkfifo "$dir/frames"
alerts <"$dir/frames" >"$dir/alerts" &
ss-source -f --format clf "$dir/log" >"$dir/frames" &
source=$!
await firing
requests 200 06:00 06:30
await resolved

kill "$source"
wait
cat "$dir/alerts"
