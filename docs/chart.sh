#!/bin/bash
# Prints the README's picture, docs/chart.svg. It runs a live pipeline on a made-up log in tmux, and draws that screen.
# It needs tmux and python3, and the tools on PATH.
set -euo pipefail
export LC_ALL=C.UTF-8
unset NO_COLOR
work=$(mktemp -d)
cd "$work"
terminal() { tmux -u -f /dev/null -S "$work/socket" "$@"; }
trap 'terminal kill-server; rm -r "$work"' EXIT

python3 - >access.log <<'END'
import random
random.seed(1)
paths = "/ /api/orders /search /static/app.js /login /api/cart /help/returns /robots.txt /about /feed.xml".split()
for path in random.choices(paths, [1 / (rank + 1.5) for rank in range(len(paths))], k=20000):
    print(f'192.0.2.1 - - [17/May/2025:10:00:00 +0000] "GET {path} HTTP/1.1" 200 512 "-" "curl/8.5.0"')
END

terminal new-session -d -x 80 -y 20 "PS1='$ ' PS2='  ' HISTFILE= bash --norc"
await() { until terminal capture-pane -p | grep "$1" >/dev/null; do sleep 0.1; done; }
await '^\$'
terminal send-keys "ss-source -f --format clf access.log |
ss-window --key path --agg 'n=count()' --sort n:desc --top 8 --refresh 1s |
ss-sink --to chart" Enter
await robots
terminal capture-pane -p -e >screen

python3 - <<'END'
import html, re
WIDTH, HEIGHT, MARGIN = 9, 21, 16
BLOCKS = " ▏▎▍▌▋▊▉█"
STYLES = {"1": ' font-weight="bold"', "2": ' fill="#8b949e"'}
lines = open("screen", encoding="utf-8").read().rstrip().split("\n")
width, height = 80 * WIDTH + 2 * MARGIN, len(lines) * HEIGHT + 2 * MARGIN
print(f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" fill="#e6edf3" font-size="15"')
print('  font-family="ui-monospace, Menlo, Consolas, DejaVu Sans Mono, monospace">')
print('<rect width="100%" height="100%" rx="8" fill="#161b22"/>')
style = ""
for row, line in enumerate(lines):
    x, y = MARGIN, MARGIN + row * HEIGHT
    # Each word is placed by itself, and bars are rectangles, so that the reader's font cannot shift them.
    for code, word in re.findall(r"\x1b\[([\d;]*)m|( +|[^ \x1b]+)", line):
        if not word:
            style = style if code in ("39", "49") else STYLES.get(code.split(";")[-1], "")
        elif word[0] in BLOCKS[1:]:
            print(f'<rect x="{x}" y="{y + 2}" width="{sum(map(BLOCKS.index, word)) * WIDTH / 8}" height="{HEIGHT - 4}" fill="#39c5cf"/>')
        elif word[0] != " ":
            print(f'<text x="{x}" y="{y + 16}" textLength="{len(word) * WIDTH}"{style}>{html.escape(word)}</text>')
        x += len(word) * WIDTH
print("</svg>")
END
