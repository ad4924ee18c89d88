# shellcheck shell=bash
# The files and commands that the examples in the manual, the README and --help speak of.

cp "$ROOT/examples/data/access.log" .
if grep -q access.log.gz example.sh; then gzip -k access.log; fi
