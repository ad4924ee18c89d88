#!/usr/bin/env bash
# Copy the tools to some hosts, join their hubs, and run a command on all of them as a pool.
#
#   deploy.sh COMMAND HOST... <input >output
#   deploy.sh factor n1 n2 n3 <numbers.txt
#
# The hosts need sshd, bash and tar, and this machine's system and processor. They
# listen on $PORT (7400) and up, behind a secret made for this run. All that
# runs there hangs on an ssh connection: the end of the job, Ctrl-C or a lost
# link stops it and removes its files.
# Needs: ssh
# Test: TestDeploy
set -euo pipefail
command=$1
hosts=("${@:2}")
read -ra ssh <<<"${SS_SSH:-ssh}"
port=${PORT:-7400}

kit=$(mktemp -d)
connections=()
finish() {
  ((${#connections[@]} == 0)) || kill "${connections[@]}" 2>/dev/null || true
  rm -rf "$kit"
}
trap finish EXIT

export SS_SECRET_FILE=$kit/secret
(umask 077 && ss-hub keygen >"$SS_SECRET_FILE")
tar -chf "$kit/kit.tar" -C "$kit" secret -C "$(dirname "$(command -v ss-hub)")" ss-{source,window,shell,split,route,sink,hub}

# What each host runs, with the size of the kit, the command, and its hub's options.
on_host() {
  dir=$(mktemp -d) || exit
  export PATH=$dir:$PATH SS_HUB=$dir/hub SS_SECRET_FILE=$dir/secret
  set -m
  head -c "$1" | tar -xf - -C "$dir" && hub=$(ss-hub -d "${@:3}") && {
    ss-route -i ss:work | ss-shell -j auto -c "$2" | ss-route -o ss:done &
    set +m
    echo ready
    cat
    kill -9 %1 2>/dev/null
    kill "$hub"
  }
  rm -rf "$dir"
}

address() { echo "$("${ssh[@]}" -G "${hosts[$1]}" </dev/null 2>/dev/null | sed -n 's/^hostname //p'):$((port + $1))"; }
home=$(address 0)

for i in "${!hosts[@]}"; do
  options=(--listen "$(address "$i")")
  ((i == 0)) || options+=(--join "$home")
  script="export SS_JOB=$(printf %q "${SS_JOB:-}"); $(declare -f on_host); on_host $(printf '%q ' "$(($(wc -c <"$kit/kit.tar")))" "$command" "${options[@]}")"
  mkfifo "$kit/to$i" "$kit/from$i"
  # ssh has its stdin open for writing too, so that it never sees an end there.
  "${ssh[@]}" "${hosts[i]}" "bash -c $(printf %q "$script")" <>"$kit/to$i" >"$kit/from$i" &
  connections+=($!)
  cat "$kit/kit.tar" >"$kit/to$i" &
  connections+=($!)
  exec {answer}<"$kit/from$i"
  answers[i]=$answer
done
for i in "${!hosts[@]}"; do
  read -r -u "${answers[i]}" _ || { echo "deploy.sh: ${hosts[i]} did not start" >&2 && exit 1; }
done
echo "deploy.sh: ${#hosts[@]} hosts are ready" >&2

ss-source <&0 | ss-route -o "ss://$home/work" &
connections+=($!)
ss-route -i "ss://$home/done" --ordered | ss-sink -r
