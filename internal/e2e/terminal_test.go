package e2e

import (
	"compress/gzip"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
)

// A terminal is an interactive bash on a pty of its own.
type terminal struct {
	*Job
	// seen is how much of the screen's text has been matched.
	seen int
}

// terminalPrompt is the prompt, which shows the status of the last job.
var terminalPrompt = regexp.MustCompile(`status=(\d+)> `)

func startTerminal(t *testing.T, box *Sandbox) *terminal {
	t.Helper()
	Needs(t, "script")
	box.Write("rc", "PS1='status=$?> ' PS2= HISTFILE=; stty rows 200 cols 200\n")
	term := &terminal{Job: box.Start(`TERM=vt100 SHELL=bash exec script -qec 'bash --noediting --rcfile rc -i' /dev/null`)}
	term.prompt()
	return term
}

// await waits until the screen shows something new that matches, and returns the match with its groups.
func (term *terminal) await(pattern *regexp.Regexp) (match []string) {
	term.box.t.Helper()
	term.Await(pattern.String(), func() bool {
		text := term.Stdout()[term.seen:]
		match = pattern.FindStringSubmatch(text)
		if match != nil {
			term.seen += pattern.FindStringIndex(text)[1]
		}
		return match != nil
	})
	return match
}

func (term *terminal) shows(text string) {
	term.box.t.Helper()
	term.await(regexp.MustCompile(regexp.QuoteMeta(text)))
}

// prompt waits for the next prompt, and returns the status in it.
func (term *terminal) prompt() string {
	term.box.t.Helper()
	return term.await(terminalPrompt)[1]
}

// enter types keys, and requires this status at the next prompt.
func (term *terminal) enter(keys string, status int) {
	term.box.t.Helper()
	term.Send(keys)
	if got := term.prompt(); got != fmt.Sprint(status) {
		term.fail(fmt.Sprintf("after %q the status is %s, not %d", keys, got, status))
	}
}

// suspend types Ctrl-Z, and waits until the shell has the terminal back.
func (term *terminal) suspend() {
	term.box.t.Helper()
	term.Send(ctrlZ)
	term.shows("Stopped")
	term.prompt()
}

// awaitStopped waits until a program of this name runs, and all of that name are stopped or none is.
func (term *terminal) awaitStopped(name string, stopped bool) {
	term.box.t.Helper()
	term.Await(fmt.Sprintf("%s with stopped=%v", name, stopped), func() bool {
		found := term.box.Processes(name)
		return len(found) > 0 && !slices.ContainsFunc(found, func(p Process) bool {
			return strings.Contains(procFile(p.Pid, "status"), "State:\tT") != stopped
		})
	})
}

const (
	ctrlC = "\x03"
	ctrlZ = "\x1a"
)

// firstJob makes a gzipped log, and returns the README's first job for it, and what awk counts there.
func firstJob(t *testing.T, box *Sandbox) (job string, want []string) {
	t.Helper()
	readme, err := os.ReadFile(filepath.Join(Root(), "README.md"))
	box.check(err)
	job = regexp.MustCompile("(?s)```bash\n(.*?)\n```").FindAllStringSubmatch(string(readme), 2)[1][1]
	job = strings.TrimSpace(regexp.MustCompile(`(?m)(^| +)# .*$`).ReplaceAllString(job, ""))
	job = regexp.MustCompile(`access\.log(\.gz)?`).ReplaceAllString(job, "access.log.gz")

	f, err := os.Create(box.Path("access.log.gz"))
	box.check(err)
	packed := gzip.NewWriter(f)
	box.check(WriteAccessLog(packed, 10_000, 6*time.Hour))
	box.check(packed.Close())
	box.check(f.Close())
	counts := box.Output(`zcat access.log.gz | awk '$6 == "\"GET" { n[substr($4, 14, 2) " " $9]++ } END { for (k in n) print k, n[k] }' | sort`)
	return job, strings.Split(strings.TrimSpace(counts), "\n")
}

// hourlyCounts returns the hour, the status and the count of each of the job's results in text.
func hourlyCounts(text string) (counts []string) {
	result := regexp.MustCompile(`"window_start":"[\d-]+T(\d\d):.*"n":(\d+),"status":(\d+)`)
	for _, m := range result.FindAllStringSubmatch(text, -1) {
		counts = append(counts, m[1]+" "+m[3]+" "+m[2])
	}
	slices.Sort(counts)
	return counts
}

// holdUniq makes each uniq wait, in a flock, until the returned function is called. A test can so act in the middle of a job.
func holdUniq(box *Sandbox) (release func()) {
	uniq := strings.TrimSpace(box.Output(`command -v uniq`))
	box.Write("bin/uniq", "#!/bin/sh\nflock -s gate true\nexec "+uniq+` "$@"`+"\n")
	box.Setenv("PATH", box.Path("bin")+":"+os.Getenv("PATH"))
	holder := box.Start(`exec 3>gate; flock 3; echo held; read -r _`)
	holder.AwaitStdout("held")
	return holder.CloseStdin
}

func TestTheFirstJobOnATerminal(t *testing.T) {
	t.Parallel()
	Needs(t, "less", "flock")
	for name, run := range map[string]func(term *terminal, job string, release func()){
		"foreground": func(term *terminal, job string, release func()) {
			release()
			term.enter(job+"\n", 0)
		},
		"background": func(term *terminal, job string, release func()) {
			term.enter(job+" &\n", 0)
			term.awaitStopped("flock", false)
			term.enter("(exit 7)\n", 7)
			release()
			term.enter("wait $!\n", 0)
		},
		"less": func(term *terminal, job string, release func()) {
			release()
			term.Send(job + " | LESS= less\n")
			term.shows("(END)")
			term.enter("q", 0)
		},
		"suspended": func(term *terminal, job string, release func()) {
			term.Send(job + "\n")
			term.awaitStopped("flock", false)
			term.suspend()
			term.awaitStopped("flock", true)
			term.Send("fg\n")
			term.awaitStopped("flock", false)
			release()
			term.enter("", 0)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			box := New(t)
			job, want := firstJob(t, box)
			release := holdUniq(box)
			term := startTerminal(t, box)
			run(term, job, release)
			if got := hourlyCounts(term.Stdout()); !slices.Equal(got, want) {
				t.Errorf("got %q, want %q", got, want)
			}
			term.enter("(exit 7)\n", 7)
		})
	}
}

func TestCtrlCInterruptsTheFirstJob(t *testing.T) {
	t.Parallel()
	Needs(t, "flock")
	box := New(t)
	job, want := firstJob(t, box)
	release := holdUniq(box)
	term := startTerminal(t, box)
	term.Send(job + "\n")
	term.awaitStopped("flock", false)
	term.Send(ctrlC)
	term.shows("signal again")
	release()
	term.enter("", 130)
	// The window that was running has been finished, and no other begun.
	want = slices.DeleteFunc(want, func(count string) bool { return !strings.HasPrefix(count, "10 ") })
	if got := hourlyCounts(term.Stdout()); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestCommandsLeaveTheTerminalAlone(t *testing.T) {
	t.Parallel()
	Needs(t, "less")
	const numbers = `ss-source --gen seq --rate 20`
	for name, job := range map[string]string{
		"one process": numbers + ` | ss-shell -c 'cat | cat' | ss-sink`,
		"handfuls":    numbers + ` | ss-shell --handfuls -c 'cat | grep .' | ss-sink`,
		"job control": numbers + ` | ss-shell -c 'set -m; cat | cat' | ss-sink`,
		"exec":        `ss-source --columns n:int --exec 'set -m; i=0; while sleep 0.05; do ((++i)); echo $i | cat; done' | ss-sink`,
		"endpoint":    numbers + ` | ss-route -o "exec:ss-shell -c 'cat | cat' | ss-sink"`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			box := New(t)
			term := startTerminal(t, box)
			third := regexp.MustCompile(`:"?2"?\}`)

			term.Send(job + "\n")
			term.await(third)
			term.suspend()
			// The shell does not wait for a sink that is not its own child.
			term.awaitStopped("ss-sink", true)
			term.Send("fg\n")
			term.awaitStopped("ss-sink", false)
			term.Send(ctrlC)
			term.prompt()
			shellAwaitGone(t, box, "ss-source")

			term.enter(job+" >out &\n", 0)
			term.Await("output in the background", func() bool { return third.MatchString(box.Read("out")) })
			term.enter("(exit 7)\n", 7)
			term.enter("kill -INT %+; wait\n", 0)

			// A screen of five rows is soon full, and less then waits for a key.
			term.Send("stty rows 5; " + job + " | LESS= LINES=5 less\n")
			term.await(third)
			term.enter("q", 0)
		})
	}
}
