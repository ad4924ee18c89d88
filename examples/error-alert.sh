#!/usr/bin/env bash
# Alert when a followed log has five or more 5xx answers in a sliding minute.
# Usage: error-alert.sh [LOG]    With no LOG, it follows a made-up one until the first alert.
set -euo pipefail

alerts() {
	# The window comes before the filter, so that every request moves its time on.
	# shellcheck disable=SC2016 # the command's own shell expands these
	ss-window --time time --size 1m --slide 10s --lateness 5s --tz UTC |
		ss-split --if 'status >= 500' |
		ss-shell -c 'n=$(wc -l); if ((n >= 5)); then echo "$((n)) errors in the minute to $SS_WINDOW_END"; fi' |
		ss-sink -r
}

if (($#)); then
	ss-source -f --from-end --format clf "$1" | alerts
	exit
fi

dir=$(mktemp -d)
trap 'rm -r "$dir"' EXIT
request() { printf '192.0.2.7 - - [17/May/2025:10:%s +0000] "GET /cart HTTP/1.1" %s 512\n' "$@" >>"$dir/log"; }

request 00:05 200
ss-source -f --format clf "$dir/log" -o >(alerts >"$dir/alerts") &
# No minute of the clock holds five of these, but a sliding one does.
for time in 00:35 00:45 00:55 01:05 01:25; do request "$time" 503; done
request 01:40 200

until [[ -s $dir/alerts ]]; do
	kill -0 $!
	sleep 0.1
done
kill $!
wait
cat "$dir/alerts"
