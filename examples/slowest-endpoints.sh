#!/bin/bash
# Find the two slowest endpoints of each minute, by the 95th percentile of their times.
# An endpoint is a path without its query, and with :id in place of its numbers.
# Usage: slowest-endpoints.sh [LOG]
set -euo pipefail
log=${1:-$(dirname "$0")/data/requests.jsonl}

ss-source --format jsonl "$log" |
  ss-window --time time --size 1m --tz UTC \
    --key 'method, endpoint=replace(split_part(path, "?", 1), "/\d+\b", "/:id")' \
    --agg 'n=count(), median=median(ms), p95=p95(ms)' --sort p95:desc --top 2 |
  ss-sink --to table
