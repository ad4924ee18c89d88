#!/bin/bash
# Count the statuses of each hour's GET requests in a web server's log.
# Usage: hourly-status.sh [LOG]
set -euo pipefail
log=${1:-$(dirname "$0")/data/access.log}

ss-source --format clf "$log" |
  ss-split --if 'method == "GET"' |
  ss-window --time time --size 1h --tz UTC --key status --agg 'n=count()' |
  ss-sink
