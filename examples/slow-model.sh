#!/bin/bash
# Ask a model that is slow to load about each review, and join its answers to their ids.
# It loads once for each job, and sees only the text.
# Needs: python3
set -euo pipefail

model='
import sys, time

time.sleep(1)  # a real model would read its weights here
weights: dict[str, int] = {"great": 2, "fine": 1, "late": -1, "broken": -2}
for line in sys.stdin:
    score: int = sum(weights.get(word.strip(".,"), 0) for word in line.lower().split())
    print("happy" if score > 0 else "unhappy", score)
'

ss-source --format csv --type id:int <<'END' |
id,review
101,"Great kettle, fine price."
102,It came late and broken.
103,"Late, but great."
END
  ss-shell --daemon -j 2 --send review --keep id --columns mood,score:int -- python3 -c "$model" |
  ss-sink
