#!/usr/bin/env bash
# Start and stop workers over ssh, so that a queue has as many as its hub says it wants.
#
#   follow-the-load.sh QUEUE WORKER HOST...
#   follow-the-load.sh work 'ss-shell -- ./parse | ss-route -o ss:done' n1 n2 n3
#
# Each host gets at most one worker; name it twice for two. The hosts' hubs must
# have joined this one's. The script ends when the queue has.
# For a worker that is just one command, ss-shell --hosts-file is simpler: hosts join
# and leave as you edit the file.
# Needs: jq ssh
# Test: TestFollowTheLoad
set -euo pipefail
queue=$1 worker=$2
hosts=("${@:3}")
read -ra ssh <<<"${SS_SSH:-ssh}"

# A worker leaves in good order, by SIGTERM to its reader, when its ssh's stdin closes.
# shellcheck disable=SC2016
remote='exec 3<&0; SS_JOB=$3 ss-route -i "ss:$1" -o "exec:$2" & reader=$!
{ cat <&3; kill $reader; } >/dev/null 2>&1 & wait $reader'
leashes=()

start() {
  local host=${hosts[${#leashes[@]}]} leash
  echo "starting a worker on $host"
  exec {leash}> >(
    for other in "${leashes[@]}"; do exec {other}>&-; done
    exec "${ssh[@]}" "$host" "$(printf '%q ' bash -c "$remote" - "$queue" "$worker" "${SS_JOB:-}")"
  )
  leashes+=("$leash")
}

stop() {
  local leash=${leashes[-1]}
  unset 'leashes[-1]'
  echo "stopping the worker on ${hosts[${#leashes[@]}]}"
  exec {leash}>&-
}

while wanted=$(ss-hub status --json | jq --arg name "${SS_JOB:+$SS_JOB.}$queue" \
  '[.queues[] | select(.name == $name)][0] | if .ended then -1 else [.readers_wanted, 1] | max end') && ((wanted >= 0)); do
  while ((${#leashes[@]} < wanted && ${#leashes[@]} < ${#hosts[@]})); do start; done
  # One at a time, in case the lull is short.
  if ((${#leashes[@]} > wanted)); then stop; fi
  sleep 1
done
wait
