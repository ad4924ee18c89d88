#!/bin/bash
# Test a pipeline on one host, with no hub: a small input, and the output that it must give.
set -euo pipefail

# Keep the stages apart from their source and sink. In production the same function runs as
#   ss-route -i ss:requests | errors_by_minute | ss-route -o ss:alerts
errors_by_minute() {
  ss-split --if 'status >= 500' |
    ss-window --time time --size 1m --tz UTC --key path --agg 'errors=count()'
}

# The records carry their own time, so the windows are the same in every run.
input() {
  cat <<'END'
time,path,status
2025-05-17T10:00:05Z,/cart,500
2025-05-17T10:00:20Z,/,200
2025-05-17T10:01:00Z,/pay,502
2025-05-17T10:00:59Z,/cart,503
END
}

expected() {
  cat <<'END'
{"window_start":"2025-05-17T10:00:00Z","window_end":"2025-05-17T10:01:00Z","path":"/cart","errors":2}
{"window_start":"2025-05-17T10:01:00Z","window_end":"2025-05-17T10:02:00Z","path":"/pay","errors":1}
END
}

# The result must not depend on how records happen to be batched.
for batch in 1 1000; do
  input | ss-source --format csv --type time:time --type status:int --batch "$batch" |
    errors_by_minute | ss-sink | diff -u <(expected) -
  echo "ok with --batch $batch"
done
