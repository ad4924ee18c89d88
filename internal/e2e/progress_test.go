package e2e

import (
	"regexp"
	"slices"
	"strings"
	"testing"
)

// progressGate is a command that waits until the file go.RECORD is there, and then runs that as a script.
const progressGate = "#!/bin/bash\nuntil [ -s go.$1 ]; do sleep 0.05; done\n. ./go.$1\n"

// endsWith waits until the last line on the screen matches, and the lines above it are these.
func (p *pane) endsWith(pattern string, above ...string) {
	p.box.t.Helper()
	last := regexp.MustCompile(`^` + pattern + `$`)
	var lines []string
	defer func() {
		if p.box.t.Failed() {
			p.box.t.Logf("the screen is:\n%s", strings.Join(lines, "\n"))
		}
	}()
	Eventually(p.box.t, pattern, func() bool {
		lines = strings.Split(strings.TrimRight(p.tmux("capture-pane -p -S -"), "\n"), "\n")
		return last.MatchString(lines[len(lines)-1]) && slices.Equal(lines[:len(lines)-1], above)
	})
}

const anyTimeLeft = `(, \w+ left)?`

func TestProgressLeavesNoResidue(t *testing.T) {
	for name, tail := range map[string]string{"sink": "ss-sink -qr", "another program": "ss-sink -qr | cat"} {
		t.Run(name, func(t *testing.T) {
			p := startPane(t, 100, 20)
			p.box.Write("gate", progressGate)
			p.run(`export NO_COLOR=1; { seq 4; ./gate input; } | ss-source | ss-shell --each -j 2 -- ./gate | ` + tail)
			p.shows(typed, "ss-shell: 0 done, 0 failed, 2 running")
			p.box.Write("go.1", "echo a")
			p.shows(typed, "a", "ss-shell: 1 done, 0 failed, 2 running")
			p.box.Write("go.input", ":")
			p.box.Write("go.2", "echo b >&2")
			p.endsWith("ss-shell: 2 done, 0 failed, 2 running, 4 in all"+anyTimeLeft, typed, "a", "b")
			p.box.Write("go.3", "exit 7")
			const failure = "ss-shell: stdin:3: gate failed with status 7: 3"
			p.endsWith("ss-shell: 2 done, 1 failed, 1 running, 4 in all"+anyTimeLeft, typed, "a", "b", failure)
			p.box.Write("go.4", ":")
			p.endsWith(`\d >`, typed, "a", "b", failure, "ss-shell: 1 record rejected; --rejects FILE saves such records")
		})
	}
}

func TestProgressSparesAnUnfinishedLine(t *testing.T) {
	p := startPane(t, 100, 20)
	p.box.Write("gate", progressGate)
	p.run(`seq 3 | ss-source | ss-shell --each --whole -- ./gate | ss-sink -r`)
	p.shows(typed, "ss-shell: 0 done, 0 failed, 1 running, 3 in all")
	// Each pause is long enough for the line to be drawn again.
	p.box.Write("go.1", "printf a >&2; sleep 0.6; echo b >&2; printf c")
	p.box.Write("go.2", "sleep 0.6; echo d")
	p.endsWith("ss-shell: 2 done, 0 failed, 1 running, 3 in all"+anyTimeLeft, typed, "ab", "cd")
	p.box.Write("go.3", "printf e")
	p.shows(typed, "ab", "cd", "e0 >")
}

func TestProgressSparesADetachedProcess(t *testing.T) {
	Needs(t, "setsid")
	p := startPane(t, 100, 20)
	p.box.Write("gate", progressGate)
	p.box.Write("server", "#!/bin/bash\necho : >go.up\nexec ./gate on\n")
	p.run(`seq 1 | ss-source | ss-shell --each -c 'setsid ./server >/dev/null & ./gate up' | ss-sink`)
	p.shows(typed, "0 >")
	p.box.Write("go.on", "echo alive >&2")
	p.shows(typed, "0 > alive")
}

func TestProgressKnowsTheTotalOfALongListEarly(t *testing.T) {
	p := startPane(t, 100, 20)
	p.box.Write("gate", progressGate)
	p.box.Write("go.1", ":")
	p.run(`seq 300000 | ss-source | ss-shell --each -- ./gate | ss-sink`)
	const line = `ss-shell: 1 done, 0 failed, 1 running, 300000 in all, \w+ left`
	p.endsWith(line, typed)
	p.tmux("send-keys C-z")
	Eventually(t, "the job to stop", func() bool { return strings.Contains(p.tmux("capture-pane -p"), "Stopped") })
	if screen := p.tmux("capture-pane -p"); strings.Contains(screen, "running") {
		t.Errorf("after Ctrl-Z the screen is:\n%s", screen)
	}
}

func TestProgressLeavesOutWhatResumeSkips(t *testing.T) {
	p := startPane(t, 100, 20)
	p.box.Write("gate", progressGate)
	p.box.Expect(0, `{ seq 10; seq 12 50; } | ss-source | ss-shell --each --joblog log -c '[ -e go ] || exit 0; ./gate $1' | ss-sink; touch go`)
	p.run(`{ seq 50; echo 50; } | ss-source | ss-shell --each --joblog log --resume -c '[ -e go ] || exit 0; ./gate $1' | ss-sink`)
	p.shows(typed, "ss-shell: 0 done, 0 failed, 1 running, 2 in all")
}

func TestProgressIsShownByOneToolOfAPipeline(t *testing.T) {
	t.Parallel()
	box := New(t)
	box.Write("gate", progressGate)
	term := startTerminal(t, box)
	term.Send("seq 4 | ss-source | ss-shell --each -j 2 -c '[ $1 -gt 2 ] && ./gate all; echo all' | ss-shell --each -- ./gate | ss-sink\n")
	counts := regexp.MustCompile(`\d done`)
	first := term.await(counts)[0]
	for range 3 {
		if next := term.await(counts)[0]; next != first {
			t.Fatalf("two tools draw: %q", term.Stdout())
		}
	}
}

func TestProgressIsNotShown(t *testing.T) {
	t.Parallel()
	Needs(t, "less")
	const slow = `echo 1.6 | ss-source | ss-shell $Q --each -- sleep | ss-sink`
	for name, job := range map[string]string{
		"quiet":      `Q=-q; ` + slow,
		"to a file":  `{ ` + slow + `; } 2>said; cat said`,
		"dumb":       `export TERM=dumb; ` + slow,
		"background": slow + ` & wait`,
		"pager":      `{ ` + slow + `; seq 3; } | LESS= less -E`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			term := startTerminal(t, New(t))
			term.enter(job+"\n", 0)
			if strings.Contains(term.Stdout(), "running") {
				t.Errorf("%q", term.Stdout())
			}
		})
	}
}
