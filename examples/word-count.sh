#!/bin/bash
# Count words as they come, with two daemons: one splits lines, and one counts.
# Prints each word with its count so far. For the totals alone, ss-window --key line
# --agg 'count()' can take the place of the second daemon.
# Usage: word-count.sh [FILE]
# Needs: gawk
set -euo pipefail

text() { printf '%s\n' 'The rain falls, and the river rises;' 'the river falls.'; }

# tr prints any number of lines for each that it reads, so a marker shows where
# its answer ends. The marker is a word that passes through tr unchanged.
# shellcheck disable=SC2016 # the dollars are awk's
if (($#)); then ss-source "$1"; else text | ss-source; fi |
  ss-shell --daemon -j 2 --marker zzendzz -- tr -cs 'A-Za-z' '\n' |
  ss-split --if 'line != ""' |
  ss-shell --daemon --stateful --columns word,count:int -- gawk '{ w = tolower($0); print w, ++seen[w] }' |
  ss-sink
