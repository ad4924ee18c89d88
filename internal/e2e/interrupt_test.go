package e2e

import (
	"strings"
	"syscall"
	"testing"

	js "github.com/nats-io/nats.go/jetstream"

	"shellstreaming/internal/queue/jetstream/natstest"
)

// interruptBox has a file "in" that takes over an hour to read at --rate 20.
func interruptBox(t *testing.T) *Sandbox {
	t.Parallel()
	box := New(t)
	box.Expect(0, "seq 100000 >in")
	return box
}

// startForLastStatus starts a script whose status is that of its last tool alone, and which outlives signals.
func startForLastStatus(box *Sandbox, script string) *Job {
	return box.Start("set +o pipefail; trap : INT TERM; " + script)
}

func TestAnInterruptedJobIsNotDone(t *testing.T) {
	t.Parallel()
	for name, script := range map[string]string{
		"a file":       `ss-source --rate 20 in | ss-sink -r`,
		"stdin":        `ss-source --rate 20 <in | ss-split --if true | ss-sink -r`,
		"a command":    `ss-source --exec 'seq 3; sleep 999' | ss-sink -r`,
		"a state file": `ss-source --rate 20 --state state in | ss-sink -r`,
		"a fork":       `ss-source --rate 20 in | ss-route --all -o 'exec:ss-sink -r' -o 'exec:ss-sink copy'`,
		"a side":       `ss-source --rate 20 in | ss-route --all -o 'exec:ss-sink copy' -o - | ss-sink -r`,
		"a merge":      `ss-route -i 'exec:ss-source --rate 20 in' -i 'exec:ss-source --gen seq --rate 20' | ss-sink -r`,
	} {
		t.Run(name, func(t *testing.T) {
			box := interruptBox(t)
			for _, how := range []struct {
				sig   syscall.Signal
				alone bool
			}{{syscall.SIGINT, false}, {syscall.SIGTERM, false}, {syscall.SIGTERM, true}} {
				job := startForLastStatus(box, script)
				job.Await("some output", func() bool { return strings.Count(job.Stdout(), "\n") >= 3 })
				if how.alone {
					box.Signal("ss-source", how.sig)
				} else {
					job.Signal(how.sig)
				}
				if r := job.Expect(128 + int(how.sig)); strings.Contains(r.Stderr, "failed") {
					t.Errorf("%+v: %s", how, r)
				}
			}
		})
	}
}

func TestAnEndlessJobEndsWellAtASignal(t *testing.T) {
	box := interruptBox(t)
	for _, source := range []string{`-f in`, `--gen seq`, `-f --exec 'seq 3; sleep 999'`} {
		for _, sig := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM} {
			job := box.Start(`trap : INT TERM; ss-source --rate 20 ` + source + ` | ss-route --all -o 'exec:ss-sink copy' -o - | ss-sink -r`)
			job.AwaitStdout("2\n")
			job.Signal(sig)
			job.Expect(0)
		}
	}
}

func TestAFileOfFramesKeepsItsInterruption(t *testing.T) {
	box := interruptBox(t)
	job := startForLastStatus(box, `ss-source --rate 20 in | ss-route --all -o frames -o - | ss-sink -r`)
	job.AwaitStdout("1\n")
	job.Signal(syscall.SIGTERM)
	job.Expect(143)
	wantMessage(t, box.Expect(143, `ss-source in >whole; cat frames whole | ss-sink`), "interrupted")
}

func TestASignalToOneLaterToolInterruptsTheJob(t *testing.T) {
	t.Parallel()
	for _, tool := range []string{"ss-split", "ss-sink"} {
		t.Run(tool, func(t *testing.T) {
			box := interruptBox(t)
			job := startForLastStatus(box, `ss-source --rate 20 in | ss-split --if true | ss-sink -r`)
			job.AwaitStdout("1\n")
			box.Signal(tool, syscall.SIGTERM)
			wantMessage(t, job.Expect(143), "left unread")
		})
	}
}

// The source sees the end of its stdin at the same moment as the signal that caused it.
func TestASignalThatKillsTheWriterOfStdinInterruptsTheJob(t *testing.T) {
	t.Parallel()
	box := New(t)
	for range 20 {
		job := startForLastStatus(box, `{ echo 1; exec sleep 999; } | ss-source | ss-sink -r`)
		job.AwaitStdout("1\n")
		job.Signal(syscall.SIGTERM)
		job.Expect(143)
	}
}

// On a busy machine, the source's end can reach the sink before the sink has seen the same signal.
func TestCtrlCStopsManyScriptsAtOnce(t *testing.T) {
	box := interruptBox(t)
	for range 10 {
		var jobs []*Job
		for range 10 {
			jobs = append(jobs, box.Start(`ss-source --rate 200 in | ss-sink -r; true`))
		}
		for _, job := range jobs {
			job.AwaitStdout("1\n")
			job.Signal(syscall.SIGINT)
		}
		for _, job := range jobs {
			if r := job.Expect(130); r.Stderr != "" {
				t.Fatal(r)
			}
		}
	}
}

func TestCtrlCStopsAScript(t *testing.T) {
	t.Parallel()
	for name, pipeline := range map[string]string{
		"input is left":       `ss-source --rate 20 in | ss-sink -r`,
		"the last is in hand": `echo 1 | ss-source | ss-shell --each -c 'echo $1 >&2; until [ -e go ]; do sleep 0.02; done' 2>&3 | ss-sink -r`,
	} {
		t.Run(name, func(t *testing.T) {
			box := interruptBox(t)
			job := box.Start(`set +o pipefail; exec 3>&1; for i in 1 2; do touch began-$i; ` + pipeline + ` && rm in; done; touch after`)
			job.AwaitStdout("1\n")
			job.Signal(syscall.SIGINT)
			box.Write("go", "")
			job.Expect(130)
			box.Expect(0, `test -e in -a ! -e began-2 -a ! -e after`)
		})
	}
}

func TestAnOrderedCollectorIsInterruptedUnlessItsQueueIsEndless(t *testing.T) {
	onQueues(t, "10s", func(_ *testing.T, box *Sandbox) {
		for queue, c := range map[string]struct {
			writer, reader string
			status         int
		}{
			"a": {`ss-source | ss-route`, `--ordered`, 143},
			"b": {`ss-source | ss-route`, ``, 0},
			"c": {`ss-source | ss-route --sources forever`, `--ordered`, 0},
			"d": {`ss-source | ss-route`, `--ordered -i 'exec:ss-source /dev/null'`, 143},
			"e": {`ss-route -i ${Q}first -o ${Q}e & ss-source -f | ss-route -o ${Q}first; :`, `--ordered`, 0},
		} {
			box.Start(c.writer + ` -o ${Q}` + queue).Send("1\n")
			job := startForLastStatus(box, `ss-route -i ${Q}`+queue+` `+c.reader+` | ss-sink -r`)
			job.AwaitStdout("1\n")
			job.Signal(syscall.SIGTERM)
			job.Expect(c.status)
		}
	})
}

func TestAReaderOfANATSStreamIsInterruptedUnlessItFollows(t *testing.T) {
	box, cluster := natsBox(t, 1, natstest.Options{})
	_, err := cluster.Connect().CreateStream(t.Context(), js.StreamConfig{Name: "S", Subjects: []string{"s"}})
	box.check(err)
	box.Expect(0, `echo 1 | ss-source | ss-route -o $N/subject:s`)
	// With no tool at their end, these pipelines never finish, and say so once they have started.
	finite := box.Start(`SS_JOB=a ss-route -i $N/stream:S | cat >/dev/null`)
	endless := box.Start(`SS_JOB=b ss-route -i $N/stream:S --nats-follow --ordered | cat >/dev/null`)
	finite.AwaitStderr("--no-wait")
	endless.AwaitStderr("--no-wait")
	box.Signal("ss-route", syscall.SIGTERM)
	finite.Expect(143)
	endless.Expect(0)
}
