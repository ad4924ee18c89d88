#!/usr/bin/env bash
# Count words in three partitions. Each word always goes to the same partition,
# so the daemon there has its whole count, and the three could be on three hosts.
# Needs: gawk
set -euo pipefail

export SS_HUB=${TMPDIR:-/tmp}/words-$$.sock
ss-hub -d >/dev/null
trap 'ss-hub stop' EXIT

ss-source --gen sentence --seed 1 -n 2000 | ss-sink -r >text.txt

ss-source text.txt | ss-shell -- tr ' ' '\n' | ss-route --key line --partitions 3 -o ss:words &

for partition in 0 1 2; do
  # shellcheck disable=SC2016
  ss-route -i "ss:words/$partition" |
    ss-shell --daemon --stateful -- gawk '{ print ++count[$0], $0 }' |
    ss-route -o ss:counts &
done

# Each answer is a running count, so a word's last one is its total.
ss-route -i ss:counts --ordered | ss-sink -r |
  gawk '{ total[$2] = $1 } END { for (word in total) print total[word], word }' | sort -k1,1nr -k2 >counts.txt
wait

tr ' ' '\n' <text.txt | sort | uniq -c | gawk '{ print $1, $2 }' | sort -k1,1nr -k2 | cmp - counts.txt
head -n 3 counts.txt
