#!/usr/bin/env bash
# Alert from cron: print one line when a minute of a log has five or more 5xx answers,
# and one when that is over. Each run reads only what the log has gained, and cron
# sends mail only if something is printed.
#
#   * * * * * error-alert-from-cron.sh /var/log/nginx/access.log ~/alert.state
#
# With no arguments, it runs six times on a made-up log that grows.
set -euo pipefail

# --closed leaves a minute to the run that finds a later request in the log, so that half
# a minute cannot resolve the alert.
check() {
  ss-source --state "$2" --format clf "$1" |
    ss-window --time time --size 1m --lateness 5s --tz UTC --empty --closed \
      --agg 'time=window_end, errors=count_if(status >= 500), alert=if(errors >= 5, "firing", "resolved")' |
    ss-window --changes alert --initially resolved |
    ss-sink --fields time,alert,errors
}

if (($#)); then
  check "$@"
  exit
fi

dir=$(mktemp -d)
trap 'rm -r "$dir"' EXIT
# run TITLE STATUS MM:SS...
run() {
  echo "# $1"
  for time in "${@:3}"; do
    echo "192.0.2.7 - - [17/May/2025:10:$time +0000] \"GET /cart HTTP/1.1\" $2 512"
  done >>"$dir/log"
  check "$dir/log" "$dir/state"
}

run 'all is well' 200 00:05 00:45 01:25
run 'three errors, in a minute that is not over' 503 02:{05,15,25}
run 'three more in that minute, and one in the next' 503 02:{35,45,55} 03:10
run 'nothing new'
run 'the errors go on' 503 03:{20,30,40,50} 04:10
run 'all is well again' 200 04:30 05:30 06:30
