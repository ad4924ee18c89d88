#!/usr/bin/env bash
# Turn a CSV export of orders, in any order, into each customer's sessions: a file for each day.
# No aggregate makes a list of items, so jq runs once for each session.
# Usage: customer-sessions.sh [CSV]
# Needs: jq
set -euo pipefail
orders=${1:-$(dirname "$0")/data/orders.csv}

ss-source --format csv --type 'placed:time:%d.%m.%Y %H:%M' --type cents:int --tz Europe/Berlin "$orders" |
	ss-window --sort placed |
	ss-window --time placed --gap 30m --key customer --tz Europe/Berlin |
	ss-shell --send-as json --format jsonl -- jq -sc '{items: map(.item), cents: map(.cents) | add}' |
	ss-sink 'sessions-{window_start:%F}.jsonl'

tail -n +1 sessions-*.jsonl
