#!/bin/bash
# Report each address that gives five wrong ssh passwords in a sliding five minutes.
# As a cool-down, an address is reported only once in each hour of the clock.
# Usage: ssh-failures.sh [-f] [LOG]
set -euo pipefail
(($#)) || set -- "$(dirname "$0")/data/auth.log"

# The client chooses the user's name, so the address is taken from the end of the message.
# rsyslog may fold equal messages into one, which then counts several times.
failure='^(message repeated (?P<times>\d+) times: \[ )?Failed password for .* from (?P<address>\S+) port \d+ ssh2\]?$'

ss-source --format syslog "$@" |
  ss-split --parse message --pattern "$failure" --if 'starts_with(app, "sshd") && address != null' |
  ss-window --time time --size 5m --slide 1m --lateness 5s --tz UTC --key address \
    --agg 'failures=sum(coalesce(times, 1)), latest=max(time)' |
  ss-split --if 'failures >= 5' |
  ss-window --first --key address --time latest --size 1h --lateness 10m --tz UTC |
  ss-sink --fields latest,address,failures
