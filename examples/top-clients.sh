#!/usr/bin/env bash
# A live chart of the five clients that have made the most requests. On a terminal,
# it is redrawn in place.
# Usage: top-clients.sh [LOG]    With no LOG, it follows a made-up one, and prints the last chart.
set -euo pipefail

chart() {
  ss-window --key host --agg 'requests=count()' --sort requests:desc --top 5 --refresh 500ms |
    ss-sink --to chart
}

if (($#)); then
  ss-source -f --format clf "$1" | chart
  exit
fi

dir=$(mktemp -d)
trap 'rm -r "$dir"' EXIT
# requests CLIENT N
requests() {
  for ((i = 0; i < $2; i++)); do
    echo "$1 - - [17/May/2025:10:00:00 +0000] \"GET /catalog?page=$i HTTP/1.1\" 200 512"
  done >>"$dir/log"
}
await() { until grep -qs "$1" "$dir/charts"; do kill -0 "$source"; sleep 0.05; done; }

requests 192.0.2.7 24
requests 192.0.2.80 2
requests 198.51.100.4 17
requests 198.51.100.23 9
requests 203.0.113.9 5
requests 203.0.113.61 12
mkfifo "$dir/frames"
chart <"$dir/frames" >"$dir/charts" &
ss-source -f --format clf "$dir/log" >"$dir/frames" &
source=$!
await '203.0.113.61  *12 '
# The quietest client takes the lead while the chart is up.
requests 192.0.2.80 38
await '192.0.2.80  *40 '

kill "$source"
wait
tail -n 6 "$dir/charts"
