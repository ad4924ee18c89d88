#!/bin/bash
# Slow analysis that needs the past. A stage that remembers can be only one job,
# so it does just the quick part: it attaches a running summary to each reading.
# The slow part then needs no memory, and takes as many jobs as the load asks for.
# Needs: gawk python3
set -euo pipefail

# shellcheck disable=SC2016 # the dollars are awk's
summarize='{
  print $1, $2, n + 0, mean + 0, (n > 1 ? sqrt(squares / (n - 1)) : 0)
  n++; change = $2 - mean; mean += change / n; squares += change * ($2 - mean)
}'

analyze='
import json, sys, time

for line in sys.stdin:
    r: dict[str, float] = json.loads(line)
    time.sleep(0.05)  # stands for the heavy work
    odd: bool = r["seen"] >= 10 and abs(r["value"] - r["mean"]) > 4 * r["deviation"]
    print("unusual" if odd else "usual")
'

readings() { gawk 'BEGIN { for (i = 1; i <= 60; i++) print i, (i == 25 ? 48 : i == 50 ? -9 : 20 + i % 5) }'; }

readings | ss-source --rate 60 |
  ss-shell --daemon --stateful --columns id:int,value:float,seen:int,mean:float,deviation:float -- gawk "$summarize" |
  ss-shell --daemon -j 1:8 --send-as json --keep id,value --columns verdict -- python3 -c "$analyze" |
  ss-split --if 'verdict == "unusual"' |
  ss-sink
