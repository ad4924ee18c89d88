#!/bin/bash
# Read a web server's log once, and count both its requests per day and its statuses.
# Usage: days-and-statuses.sh [LOG]
set -euo pipefail
log=${1:-$(dirname "$0")/data/access.log}

per_day='ss-window --time time --size 1d --tz UTC --agg "requests=count()" | ss-sink days.csv'

ss-source --format clf "$log" |
  ss-split --copy -o "exec:$per_day" -o - |
  ss-window --key status --agg 'n=count()' --sort status |
  ss-sink statuses.csv

cat days.csv statuses.csv
