package e2e

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
)

// daemonLoop returns a script that answers each number with itself. It runs before first, and ends each answer with after.
func daemonLoop(before, after string) string {
	return fmt.Sprintf("#!/bin/bash\nwhile read -r n; do\n%s\necho $n\n%s\ndone\n", before, after)
}

// daemonWantUnshifted requires that what came out as n,answer is the right answers to the first records, and to fewer than most.
func daemonWantUnshifted(t *testing.T, out string, most int) {
	t.Helper()
	n := 0
	for line := range strings.Lines(strings.TrimPrefix(out, "n,answer\n")) {
		n++
		if want := fmt.Sprintf("%d,%[1]d\n", n); line != want || n >= most {
			t.Fatalf("answer %d went out as %q", n, line)
		}
	}
}

func TestDaemonPassesNoShiftedAnswerOn(t *testing.T) {
	t.Parallel()
	shellNeedsProc(t)
	const stray = `[ $n != 5 ] || echo 0`
	for name, c := range map[string]struct{ options, before, after string }{
		"stray":             {before: stray},
		"stray, then slow":  {before: stray + `; [ $n -lt 5 ] || sleep 0.3`},
		"stray is a reject": {options: "--rejects bad", before: `[ $n != 5 ] || echo oops`},
		"stray and death":   {options: "--retries 1", before: stray + `; [ $n != 6 ] || ! mkdir died 2>/dev/null || exit 1`},
		"stray for a death": {before: `[ $n != 5 ] || { echo 0; exit 1; }`},
		"stray, far drop":   {before: stray + `; [ $n != 90 ] || continue`},
		"drop, far stray":   {before: `[ $n != 5 ] || continue; [ $n != 90 ] || echo 0`},
		"stray reply":       {options: "--reply END", before: `[ $n != 5 ] || echo END`, after: "echo END"},
		"stray on two jobs": {options: "-j 2", before: stray},
	} {
		for _, state := range []string{"", "--state state"} {
			t.Run(name+" "+state, func(t *testing.T) {
				t.Parallel()
				box := New(t)
				box.Write("in", shellLines(1, 100))
				job := `ss-source --columns n:int ` + state + ` in | ss-shell --daemon --keep n --columns answer:int ` + c.options + ` -- ./daemon | ss-sink --to csv`
				if state != "" {
					job += " out"
				} else {
					job += " >out"
				}
				box.Write("daemon", daemonLoop(c.before, c.after))
				box.Expect(3, job)
				daemonWantUnshifted(t, box.Read("out"), 5)

				// Nothing wrong was saved, so a mended daemon completes the job.
				box.Write("daemon", daemonLoop("", c.after))
				box.Expect(0, job+`; test $(wc -l <out) = 101`)
				daemonWantUnshifted(t, box.Read("out"), 101)
			})
		}
	}
}

func TestDaemonKeepsWindowsApartThoughAMarkerStrays(t *testing.T) {
	t.Parallel()
	shellNeedsProc(t)
	r := New(t).Expect(3, `seq 100 | ss-source | ss-window --size 10 | ss-shell --daemon --marker END -- sed s/^25$/END/ | ss-sink -r`)
	if !strings.HasPrefix(shellLines(1, 20), r.Stdout) || !strings.Contains(r.Stderr, "extra line") {
		t.Fatal(r)
	}
}

func TestDaemonAcknowledgesNoShiftedAnswer(t *testing.T) {
	shellNeedsProc(t)
	onQueues(t, "5s", func(t *testing.T, box *Sandbox) {
		const worker = `ss-route -i ${Q}work | ss-shell --daemon --keep n --columns answer:int -- ./daemon | ss-route -o ${Q}done`
		source := box.Start(`seq 100 | ss-source --columns n:int --batch 3 | ss-route -o ${Q}work`)
		box.Write("daemon", daemonLoop(`[ $n != 50 ] || echo 0`, ""))
		box.Expect(3, worker)
		box.Write("daemon", daemonLoop("", ""))
		queueExpectAll(source, box.Start(worker), box.Start(`ss-route -i ${Q}done --ordered | ss-sink --to csv >out; test $(wc -l <out) = 101`))
		daemonWantUnshifted(t, box.Read("out"), 101)
	})
}

func TestDaemonThatDropsALineFailsUnderState(t *testing.T) {
	t.Parallel()
	shellNeedsProc(t)
	box := New(t)
	r := box.Expect(3, `seq 200000 >in; ss-source --state state in | ss-shell --daemon -- sed '/^700$/d' | ss-sink -r out`)
	if !strings.Contains(r.Stderr, "answers may have shifted") || !strings.HasPrefix(shellLines(1, 699), box.Read("out")) {
		t.Fatal(r)
	}
}

// Behind ssh, nothing shows whether a silent daemon is at work, holds its answers back, or has dropped one.
func TestDaemonOutOfSight(t *testing.T) {
	t.Parallel()
	const buffers = `ss-shell -j 3 --daemon -c 'echo >>starts; $SS_SSH far sed s/x/y/'`
	for name, script := range map[string]string{
		"buffers":             `ss-source in | ` + buffers + ` | ss-sink -r out; test $(wc -l <starts) = 3`,
		"buffers under state": `ss-source --state state in | ` + buffers + ` | ss-sink -r out`,
		"buffers behind a queue": `ss-hub -d &>hub.log; ss-source --batch 20 in | ss-route -o ss:work &
			ss-route -i ss:work | ` + buffers + ` | ss-sink -r out`,
		"buffers and dies": `ss-source in | ss-shell --daemon --retries 1 -c '$SS_SSH far "mkdir died 2>/dev/null && exit 1; sed s/x/y/"' | ss-sink -r out`,
		"loads":            `ss-source in | ss-shell --daemon -c 'echo >>starts; $SS_SSH far "sleep 7; cat"' | ss-sink -r out; test $(wc -l <starts) = 1`,
		"drops a line": `ss-source --state state in | ss-shell --daemon -c '$SS_SSH far sed -u /^70$/d' 2>said | ss-sink -r out && exit 9
			grep 'may have shifted' said; ss-source --state state in | ss-shell --daemon -- cat | ss-sink -r out`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			box := New(t)
			StartSSHD(box)
			box.Write("in", shellLines(1, 600))
			box.Expect(0, "set -e; "+script+"; cmp in out")
		})
	}
}

func TestDaemonThatBuffersEndsAfterASignal(t *testing.T) {
	t.Parallel()
	shellNeedsProc(t)
	Needs(t, "mawk")
	for name, head := range map[string]string{
		"plain": `ss-source -f in`,
		"state": `ss-source -f --state state in`,
		"queue": `ss-hub -d &>hub.log; ss-source in | ss-route --sources forever -o ss:work; ss-route -i ss:work`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			box := New(t)
			box.Write("in", shellLines(1, 50))
			job := box.Start(`trap : TERM; ` + head + ` | ss-shell --daemon -c 'tee -a sent | mawk {print}' | ss-sink -r`)
			box.Await(`grep -qx 50 sent`)
			box.AwaitIdle("ss-sink")
			job.Signal(syscall.SIGTERM)
			if r := job.Expect(0); r.Stdout != shellLines(1, 50) {
				t.Fatal(r)
			}
		})
	}
}

func TestDaemonThatBuffersTakesBoundedMemory(t *testing.T) {
	t.Parallel()
	shellNeedsProc(t)
	Needs(t, "mawk")
	box := New(t)
	peaks := box.WatchMemory()
	r := box.Expect(0, `{ yes "$(printf %0199d 0)" || true; } | head -n 1000000 | ss-source | ss-shell -q --daemon -- mawk '{ print NR }' | ss-sink -r | cmp - <(seq 1000000)`)
	if peak := peaks()["ss-shell"]; peak > 160<<20 {
		t.Fatalf("200 MB took %d bytes of memory: %v", peak, r)
	}
}

func TestDaemonFindsWhatKillsOneThatBuffers(t *testing.T) {
	t.Parallel()
	shellNeedsProc(t)
	Needs(t, "perl")
	box := New(t)
	r := box.Expect(0, `seq 100 | ss-source | ss-shell -q --daemon --rejects bad -- perl -ne '$| = 0; kill "KILL", $$ if $_ == 37; print' | ss-sink -r`)
	shellWant(t, r, shellLines(1, 36)+shellLines(38, 100))
	if strings.Count(box.Read("bad"), `"record":"37"`) != 1 {
		t.Fatalf("the rejects are %s", box.Read("bad"))
	}
}
