#!/bin/bash
# Find the nouns in Japanese sentences. MeCab loads its dictionary once, and
# answers each sentence with a line for each word and then EOS.
# Needs: mecab
set -euo pipefail

printf '%s\n' '1 猫が窓の外を見ている' '2 明日は雨です' |
  ss-source --columns id:int,sentence |
  ss-shell --daemon --reply EOS --send sentence --keep id \
    --pattern '^(?P<word>[^\t]+)\t(?P<part>[^,]+)' -- mecab |
  ss-split --if 'part == "名詞"' |
  ss-sink --fields id,word
