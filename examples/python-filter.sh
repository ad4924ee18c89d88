#!/usr/bin/env bash
# A stage in another language. frame_grep.py reads and writes frames itself, as
# ss-frame(5) describes them, so the format and its types pass through it.
# Needs: python3
set -euo pipefail
here=$(dirname "$0")

ss-source --format clf "$here/data/access.log" |
  python3 "$here/frame_grep.py" '" 50[0-9] ' |
  ss-sink --fields time,status,path
