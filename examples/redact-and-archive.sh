#!/bin/bash
# Archive a web server's log as a compressed file for each hour, without its tokens,
# its users' names, or the ends of its clients' addresses.
set -euo pipefail
log=$(dirname "$0")/data/logins.log

# --fields names what may stay, so the user and the referer, which can repeat a token, are gone.
# tee is here only for the check at the end.
ss-source --format clf "$log" |
  ss-split --set 'path=replace(path, "token=[^&]*", "token=REDACTED")' \
    --set 'network=extract(host, "^(?:\d+\.){3}|^(?:[[:xdigit:]]*:){3}")' \
    --fields time,network,method,path,status,bytes |
  tee frames |
  ss-sink 'archive/{time:%F-%H}.jsonl.gz'

for file in archive/*; do
  echo "$file"
  gzip -dc "$file"
done

# Each secret is in the log. None is in the archive, nor even in the frames that led to it.
gzip -dc archive/* >unpacked
for secret in c2VjcmV0MQ c2VjcmV0Mg user1041 user2207 192.0.2.41 198.51.100.17 203.0.113.208 7::a1; do
  [[ $(grep -lF "$secret" "$log" frames unpacked archive/*) == "$log" ]] || exit 1
done
echo 'no secret is left'
