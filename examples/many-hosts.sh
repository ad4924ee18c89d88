#!/bin/bash
# Factor some numbers on all cores of several hosts, which need only sshd. The answers
# keep their order, and the work of a host that fails goes to the others.
# Usage: many-hosts.sh [HOST,...]     as in: many-hosts.sh n1,n2,n3
# The default is ":", which stands for this host.
set -euo pipefail

seq 1000000000001 1000000020000 | ss-source |
  ss-shell --hosts "${1:-:}" -j auto -- factor |
  ss-sink -r | tail -n 3
