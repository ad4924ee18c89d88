#!/bin/bash
# List the failed payments in a container's log. Docker wraps each line in JSON, so the
# program's own JSON is text in the field log. Lines that are not JSON get no new fields.
# Usage: docker-logs.sh [-f] [LOG]...    as in '/var/lib/docker/containers/*/*-json.log'
set -euo pipefail
(($#)) || set -- "$(dirname "$0")/data/container-json.log"

ss-source --format jsonl "$@" |
  ss-split --parse log --format jsonl --if 'level == "error"' |
  ss-sink --to table --fields time,msg,order.id,order.cents,error.code
