#!/bin/bash
# Match each request in a log to its reply, and say how long that took. The lines of one id
# form a session, so a request with no reply within 30 seconds comes out with no status.
# Usage: requests-and-replies.sh [-f] [LOG]
set -euo pipefail
(($#)) || set -- "$(dirname "$0")/data/gateway.log"

# Aggregates skip nulls, so first() finds a field in whichever line has it.
ss-source --format logfmt --type time:time --type status:int "$@" |
  ss-window --time time --gap 30s --lateness 5s --tz UTC --key id \
    --agg 'asked=first(if(event == "request", time, null)), path=first(path)' \
    --agg 'answered=first(if(event == "reply", time, null)), status=first(status)' \
    --agg 'ms=round((answered - asked) * 1000)' |
  ss-sink --to table --fields asked,id,path,status,ms
