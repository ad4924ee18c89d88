package e2e

import (
	"slices"
	"strings"
	"testing"
)

// Each script prints what its shell makes of $LINE and a tab.
var completionDrivers = map[string]string{
	"bash": `read -ra COMP_WORDS <<<"$LINE"
		COMP_CWORD=$((${#COMP_WORDS[@]} - 1)) tool=${COMP_WORDS[0]}
		. "made/bash/$tool"
		"$(complete -p "$tool" | awk '{ print $(NF - 1) }')" "$tool" "${COMP_WORDS[COMP_CWORD]}" "${COMP_WORDS[COMP_CWORD - 1]}"
		echo "${COMPREPLY[@]}"`,
	"fish": `fish --no-config -c 'set fish_complete_path made/fish; complete -C "$LINE"' | cut -f1`,
	// Zsh completes only on a terminal, so the line is typed into one, and turned into an echo.
	"zsh": `zsh -f -c '
		zmodload zsh/zpty
		zpty z zsh -f -i
		zpty -w z "fpath=($PWD/made/zsh \$fpath); autoload compinit; compinit -u -D; bindkey -e; echo RE\"\"ADY"
		zpty -r z seen "*READY*"
		zpty -w z "$LINE"$'"'\t\C-a'"'"print -r -- >completed "
		zpty -w z "echo DO\"\"NE"
		zpty -r z seen "*DONE*"' && cat completed`,
}

func TestCompletionsWorkInTheRealShells(t *testing.T) {
	t.Parallel()
	for shell, driver := range completionDrivers {
		t.Run(shell, func(t *testing.T) {
			t.Parallel()
			Needs(t, shell)
			box := New(t)
			box.Expect(0, `here=$PWD; cd "$ROOT" && CGO_ENABLED=0 go run -trimpath ./packaging/completions "$here/made" "`+binDir()+`"/*`)
			box.Setenv("HOME", box.Dir)
			box.Setenv("TERM", "dumb")
			for line, want := range map[string]string{
				"ss-source --fol":          "--follow",
				"ss-source --format sy":    "syslog",
				"ss-split --cop":           "--copy",
				"ss-window --size 1 --lat": "--lateness",
				"ss-shell --daem":          "--daemon",
				"ss-route --ord":           "--ordered",
				"ss-sink --to cs":          "csv",
				"ss-hub key":               "keygen",
			} {
				box.Setenv("LINE", line)
				if r := box.Expect(0, driver); !slices.Contains(strings.Fields(r.Stdout), want) || r.Stderr != "" {
					t.Errorf("%q does not complete to %s; %s", line, want, r)
				}
			}
		})
	}
}
