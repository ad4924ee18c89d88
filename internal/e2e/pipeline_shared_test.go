package e2e

import (
	"encoding/json"
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"
)

// middleStages take frames and give frames. Each passes every line on unchanged.
var middleStages = []string{
	`ss-split --if true`,
	`ss-window --size 1000`,
	`ss-shell -j2 -- cat`,
	`ss-shell --daemon -- cat`,
	`ss-shell --stream -- cat`,
	`ss-route`,
}

func stageTool(stage string) string { return strings.Fields(stage)[0] }

// forEachStage runs a test for each stage, which its scripts call as $STAGE.
func forEachStage(t *testing.T, stages []string, test func(t *testing.T, box *Sandbox, tool string)) {
	t.Parallel()
	for _, stage := range stages {
		t.Run(stage, func(t *testing.T) {
			t.Parallel()
			box := New(t)
			box.Setenv("STAGE", stage)
			test(t, box, stageTool(stage))
		})
	}
}

var frameReaders = append([]string{"ss-sink -r"}, middleStages...)

func wantMessage(t *testing.T, r Result, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(r.Stderr, part) {
			t.Errorf("want %q on stderr; %s", part, r)
		}
	}
}

func TestBrokenStreamsGiveStatus3(t *testing.T) {
	forEachStage(t, frameReaders, func(t *testing.T, box *Sandbox, tool string) {
		box.Expect(0, `seq 50 | ss-source --batch 10 >whole && $STAGE <whole >/dev/null`)
		whole := box.Read("whole")
		broken := map[string]string{"empty": ""}
		for _, at := range []int{2, 12, len(whole) / 2, len(whole) - 9, len(whole) - 1} {
			broken[fmt.Sprint("cut-at-", at)] = whole[:at]
			if at > 8 { // before that, it is no longer the magic number
				broken[fmt.Sprint("flipped-at-", at)] = whole[:at] + string([]byte{whole[at] ^ 0x10}) + whole[at+1:]
			}
		}
		box.Expect(1, `ss-source --exec 'seq 5; exit 9' >failed`)
		broken["failed"] = box.Read("failed")

		for name, stream := range broken {
			box.Write(name, stream)
			wantMessage(t, box.Expect(3, `$STAGE <`+name+` >out`), tool+": ")
			if tool != "ss-sink" { // the failure travels on
				box.Expect(3, `ss-sink <out >/dev/null # from `+name)
			}
		}
	})
}

func TestTextIsRefusedAsFrames(t *testing.T) {
	forEachStage(t, frameReaders, func(t *testing.T, box *Sandbox, tool string) {
		for _, text := range []string{"a\n", strings.Repeat("a line of text\n", 100)} {
			box.Write("text", text)
			r := box.Run(`$STAGE <text >/dev/null`)
			if r.Status == 0 {
				t.Errorf("took text as frames; %s", r)
			}
			wantMessage(t, r, tool+": ", "not frames", "ss-source")
		}
	})
}

func TestFramesToATerminalAreRefused(t *testing.T) {
	forEachStage(t, append([]string{"ss-source"}, middleStages...), func(t *testing.T, box *Sandbox, _ string) {
		Needs(t, "script")
		r := box.Expect(2, `seq 3 | ss-source >frames && SHELL=bash script -qec '$STAGE <frames' /dev/null`)
		if !strings.Contains(r.Stdout, "ss-sink") || strings.Contains(r.Stdout, "\x00") {
			t.Errorf("want the cure, and no frames: %q", r.Stdout)
		}
	})
}

func TestQuiet141WhenTheReaderHasGone(t *testing.T) {
	forEachStage(t, middleStages, func(t *testing.T, box *Sandbox, _ string) {
		r := box.Run(`ss-source --gen seq | $STAGE | ss-sink -r | head -1; echo "${PIPESTATUS[*]}"`)
		if r.Stdout != "0\n141 141 141 0\n" || r.Stderr != "" {
			t.Error(r)
		}
		Eventually(t, "every command to end", func() bool { return len(box.Processes("")) == 0 })
	})
}

func TestMemoryIsBoundedBeforeAStoppedConsumer(t *testing.T) {
	forEachStage(t, middleStages, func(t *testing.T, box *Sandbox, _ string) {
		peaks := box.WatchMemory()
		job := box.Start(`yes "$(seq -s ' ' 60)" | ss-source | $STAGE | ss-sink | { head -c 20000000 >/dev/null; echo stopped; sleep 999; }`)
		job.AwaitStdout("stopped")
		source := box.Processes("yes")
		if len(source) != 1 {
			t.Fatalf("the source has ended: %s", job.Stderr())
		}
		written, since := int64(-1), time.Now()
		job.Await("the source come to rest", func() bool {
			if now := source[0].Written(); now != written {
				written, since = now, time.Now()
			}
			if written > 1<<30 {
				t.Fatal("the pipeline has taken 1 GiB, and goes on")
			}
			return time.Since(since) > time.Second
		})
		for program, peak := range peaks() {
			if peak > 100<<20 {
				t.Errorf("%s has used %d MiB", program, peak>>20)
			}
		}
	})
}

// A signal to all tools at once, as from Ctrl-C or a service manager, loses no record in hand.
func TestASignalFinishesWhatIsInHand(t *testing.T) {
	forEachStage(t, middleStages, func(t *testing.T, box *Sandbox, _ string) {
		box.Write("in", strings.Repeat("x\n", 2001)) // one read, so one batch
		for _, sig := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM} {
			// The first window closes and shows that all are running. The second stays open.
			job := box.Start(`trap : INT TERM; ss-source -f in | ss-window --size 2000 | $STAGE | ss-sink -r`)
			job.AwaitStdout("x\n")
			job.Signal(sig)
			if r := job.Expect(0); r.Stdout != strings.Repeat("x\n", 2001) || r.Stderr != "" {
				t.Errorf("after %v: %d lines of 2001; stderr: %s", sig, strings.Count(r.Stdout, "\n"), r.Stderr)
			}
		}
	})
}

func TestASecondSignalEndsAtOnce(t *testing.T) {
	t.Parallel()
	box := New(t)
	job := box.Start(`trap : TERM; echo x | ss-source | ss-shell -- sleep 999 | ss-sink`)
	job.Await("the command start", func() bool { return len(box.Processes("sleep")) == 1 })
	Eventually(t, "the pipeline to end", func() bool { job.Signal(syscall.SIGTERM); return !job.Running() })
	if r := job.Wait(); r.Status == 0 {
		t.Errorf("a record was lost in silence; %s", r)
	}
	Eventually(t, "the command to end", func() bool { return len(box.Processes("")) == 0 })
}

func TestCountersOnRequestAndAtTheEnd(t *testing.T) {
	forEachStage(t, append([]string{"ss-source", "ss-sink -r"}, middleStages...), func(t *testing.T, box *Sandbox, tool string) {
		// The other tools go by other names, so that the signal reaches this one alone.
		before, after := `(exec -a before ss-source) | `, ` | (exec -a after ss-sink -r)`
		switch tool {
		case "ss-source":
			before = ""
		case "ss-sink":
			after = ""
		}
		job := box.Start(before + `${STAGE/#` + tool + `/` + tool + ` --stats --name mine}` + after)
		job.Send(strings.Repeat("x\n", 2000))
		job.AwaitStdout("x\n")
		box.Signal(tool, syscall.SIGUSR1)
		job.AwaitStderr("\n")
		job.CloseStdin()
		r := job.Expect(0)
		lines := strings.Split(strings.TrimSpace(r.Stderr), "\n")
		last := lines[len(lines)-1]
		if len(lines) != 2 || !json.Valid([]byte(last)) || !strings.Contains(last, ":2000") || !strings.Contains(last, "mine") {
			t.Errorf("want two lines, the last as JSON with the name and 2000 records:\n%s", r.Stderr)
		}
	})
}

func TestQuietHidesWarningsAndNotErrors(t *testing.T) {
	t.Parallel()
	box := New(t)
	const job = `seq 3 | ss-source --columns n:int | ss-shell %s --each -c 'echo oops' --columns n:int --rejects saved | ss-sink`
	wantMessage(t, box.Run(fmt.Sprintf(job, "--quiet")), "reject")
	const warned = `echo x | ss-source | ss-shell %s -- true {.} | ss-sink --to null`
	wantMessage(t, box.Expect(0, fmt.Sprintf(warned, "")), "only under --each")
	if r := box.Expect(0, fmt.Sprintf(warned, "--quiet")); r.Stderr != "" {
		t.Error(r)
	}
}
