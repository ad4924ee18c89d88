#!/bin/bash
# Filter sequencing reads on four jobs, and keep their order: drop each read that
# has an unknown base. A read is four lines, and its line of qualities may start
# with @ as its name does, so only counting tells where it ends.
# Usage: fastq.sh [FILE]      FILE may be compressed
set -euo pipefail

reads() {
  printf '%s\n' @read1 GATTACA + @IIIIII @read2 GATNACA + 'III#III' @read3 CCTAGGA + @@IIIHH
}

# shellcheck disable=SC2016 # the dollars are awk's
filter='{ read = read $0 "\n" }
  NR % 4 == 2 { known = $0 !~ /N/ }
  NR % 4 == 0 { if (known) printf "%s", read; read = "" }'

if (($#)); then ss-source --record-lines 4 "$1"; else reads | ss-source --record-lines 4; fi |
  ss-shell -j 4 --format same -- awk "$filter" |
  ss-sink -r
