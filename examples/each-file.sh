#!/bin/bash
# Run a command for each file name, with retries and a list of failures: here,
# count the lines of each compressed file, and name those that are damaged.
# Usage: each-file.sh [FOLDER]
set -euo pipefail
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

if ((!$#)); then
  seq 10 | gzip >"$work/first.gz"
  seq 25 | gzip >"$work/it's a \$name.gz"
  echo 'not compressed' >"$work/damaged.gz"
fi
cd "${1:-$work}"

# shellcheck disable=SC2016 # "$1" is for the script that ss-shell runs
find . -name '*.gz' -print0 | LC_ALL=C sort -z | ss-source -z --columns file |
  ss-shell --each -j 4 --retries 2 --timeout 1m --rejects "$work/failed.jsonl" \
    --keep file --columns lines:int -c 'gzip -dc "$1" | wc -l' |
  ss-sink

if [[ -s $work/failed.jsonl ]]; then
  ss-source --format jsonl "$work/failed.jsonl" | ss-sink --fields record,status
fi
