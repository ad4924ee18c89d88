#!/bin/bash
# Read a web server's log once, and count both its requests per day and its statuses.
# Usage: days-and-statuses.sh [LOG]
set -euo pipefail
log=${1:-$(dirname "$0")/data/access.log}

per_day='ss-window --time time --size 1d --tz UTC |
  ss-shell --columns requests:int -- wc -l |
  ss-sink --to csv days.csv'

ss-source --format clf "$log" |
  ss-split --copy -o "exec:$per_day" -o - |
  ss-shell --send status --columns n:int,status:int -c 'sort | uniq -c' |
  ss-sink --to csv --fields status,n statuses.csv

cat days.csv statuses.csv
