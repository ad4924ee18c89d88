package e2e

import (
	"fmt"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"testing"
)

func shellNeedsProc(t *testing.T) {
	t.Helper()
	if runtime.GOOS != "linux" {
		t.Skip("needs /proc")
	}
}

func shellLines(from, to int) string {
	var b strings.Builder
	for n := from; n <= to; n++ {
		fmt.Fprintln(&b, n)
	}
	return b.String()
}

func shellWant(t *testing.T, r Result, stdout string) {
	t.Helper()
	if r.Stdout != stdout || r.Stderr != "" {
		t.Fatalf("want %.300q and no message, got %v", stdout, r)
	}
}

func shellAwaitGone(t *testing.T, box *Sandbox, name string) {
	t.Helper()
	Eventually(t, "no "+name+" is left", func() bool { return len(box.Processes(name)) == 0 })
}

func TestShellDaemonsAnswerAQuietInput(t *testing.T) {
	t.Parallel()
	for _, command := range []string{
		`sed s/a/b/`, `grep -o b`, `tr a b`, `gawk '{ print "b" }'`, `perl -pe s/a/b/`, `ruby -pe '$_.tr!("a", "b")'`,
		`python3 -c 'import sys; [print("b") for _ in sys.stdin]'`,
	} {
		program, _, _ := strings.Cut(command, " ")
		t.Run(program, func(t *testing.T) {
			if _, err := exec.LookPath(program); err != nil && program == "ruby" {
				t.Skip("needs ruby")
			}
			Needs(t, program, "stdbuf")
			box := New(t)
			box.Setenv("PYTHONUNBUFFERED", "")
			job := box.Start(`ss-source | ss-shell --daemon -- ` + command + ` | ss-sink -r`)
			job.Send(map[bool]string{true: "ab\n", false: "a\n"}[program == "grep"])
			job.AwaitStdout("b\n")
			job.CloseStdin()
			shellWant(t, job.Expect(0), "b\n")
		})
	}
}

func TestShellNamesADaemonThatBuffers(t *testing.T) {
	t.Parallel()
	shellNeedsProc(t)
	Needs(t, "mawk")
	job := New(t).Start(`ss-source | ss-shell --daemon -- mawk '{print}' | ss-sink -r`)
	job.Send("1\n")
	job.AwaitStderr("mawk has read 1 record and answered none; it may be buffering: try mawk -W interactive")
	job.Send(shellLines(2, 50000))
	job.CloseStdin()
	if r := job.Expect(0); r.Stdout != shellLines(1, 50000) || strings.Count(r.Stderr, "\n") != 1 {
		t.Fatalf("want every answer and one message, got %.2000v", r)
	}
}

func TestShellWaitsForADaemonToLoad(t *testing.T) {
	t.Parallel()
	box := New(t)
	r := box.Expect(0, `seq 100 | ss-source | ss-shell --daemon --timeout 10s -c 'echo >>starts; sleep 20; exec cat' | ss-sink -r`)
	shellWant(t, r, shellLines(1, 100))
	if starts := box.Read("starts"); starts != "\n" {
		t.Fatalf("started %d times", len(starts))
	}
}

func TestShellTimeout(t *testing.T) {
	t.Parallel()
	shellNeedsProc(t)
	for _, options := range []string{
		`-c 'sleep 999 & wait'`,
		`-c 'trap "" TERM; timeout 999 sleep 999; :'`,
		`--each -c 'sleep 999 & wait'`,
		`--stream -c 'sleep 999 & wait'`,
		`--daemon -c 'read -r; sleep 999 & wait'`,
	} {
		box := New(t)
		r := box.Expect(1, `echo x | ss-source | ss-shell --timeout 1s `+options+` >/dev/null`)
		if !strings.Contains(r.Stderr, "timed out after 1s") {
			t.Fatalf("%s: %v", options, r)
		}
		shellAwaitGone(t, box, "sleep")
	}
}

func TestShellFindsTheRecordThatHangsADaemon(t *testing.T) {
	t.Parallel()
	box := New(t)
	r := box.Expect(0, `seq 60 | ss-source | ss-shell -q --daemon --timeout 3s --rejects bad -c 'while read -r n; do [ $n != 37 ] || sleep 999; echo $n; done' | ss-sink -r`)
	shellWant(t, r, shellLines(1, 36)+shellLines(38, 60))
	if !strings.Contains(box.Read("bad"), `"record":"37","status":124`) {
		t.Fatalf("the rejects are %s", box.Read("bad"))
	}
}

// A timeout must not blame the last record for an answer that an earlier one lacks.
func TestShellTimeoutHidesNoShift(t *testing.T) {
	t.Parallel()
	Needs(t, "perl")
	for _, command := range []string{`sed 50d`, `perl -e 'vec($in, 0, 1) = 1; while (select($r = $in, undef, undef, undef) && sysread STDIN, $_, 9999) { s/^50\n//m; print }'`} {
		r := New(t).Expect(1, `seq 100 | ss-source | ss-shell --daemon --timeout 1400ms --retries 1 -- `+command+` >/dev/null`)
		if !strings.Contains(r.Stderr, "answers may have shifted") {
			t.Fatalf("%s: %v", command, r)
		}
	}
}

func TestShellLeavesNothingBehind(t *testing.T) {
	t.Parallel()
	shellNeedsProc(t)
	for _, options := range []string{`-c 'sleep 999 <"$SS_IN" & wait'`, `--daemon -c 'sleep 999 | cat'`, `--stream -c '(sleep 999 &); cat'`} {
		box := New(t)
		job := box.Start(`mkdir tmp; ss-source | TMPDIR=$PWD/tmp ss-shell ` + options + ` | ss-sink`)
		job.Send("x\n")
		job.Await("the command runs", func() bool { return len(box.Processes("sleep")) > 0 })
		box.Signal("ss-shell", syscall.SIGKILL)
		job.CloseStdin()
		job.Expect(3)
		shellAwaitGone(t, box, "")
		shellWant(t, box.Expect(0, `ls -A tmp`), "")
	}

	box := New(t)
	r := box.Run(`ss-source --gen seq | ss-shell -j 2 -c 'sleep 999 >/dev/null 2>&1 & cat' | ss-sink -r | head -1`)
	shellWant(t, r, "0\n")
	if r.Status != 141 {
		t.Fatalf("want status 141, got %v", r)
	}
	shellAwaitGone(t, box, "")

	// What a run that succeeded left in the background may finish, but not live on.
	shellWant(t, box.Expect(0, `echo x | ss-source | ss-shell -c 'sleep 999 >&- 2>&- & tee >(cat >copy)' | ss-sink -r; cat copy`), "x\nx\n")
	shellAwaitGone(t, box, "")
}

// One command kills ss-shell, which is then in the middle of starting others.
func TestShellLeavesNothingBehindOfCommandsThatAreStarting(t *testing.T) {
	t.Parallel()
	box := New(t)
	for range 20 {
		box.Expect(137, `seq 40 | ss-source >in.ss; ss-shell --each -j 40 -c 'sleep 999 & [ $1 != 5 ] || kill -9 $PPID; wait' <in.ss >/dev/null`)
		shellAwaitGone(t, box, "")
	}
}

func TestShellFinishesWhatIsInHandAtCtrlC(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"--handfuls", "--daemon", ""} {
		box := New(t)
		job := box.Start(`trap : INT; ss-source | ss-shell ` + mode + ` -c 'read -r l; touch running; until [ -e go ]; do sleep 0.02; done; echo $l; cat' | ss-sink -r`)
		job.Send("x\n")
		box.Await(`test -e running`)
		box.AwaitIdle("ss-sink")
		job.Signal(syscall.SIGINT)
		job.AwaitStderr("signal again to stop at once")
		box.Write("go", "")
		if r := job.Wait(); r.Stdout != "x\n" {
			t.Fatalf("%s: %v", mode, r)
		}
	}
}

func TestShellPassesAnswersOnAsTheyCome(t *testing.T) {
	t.Parallel()
	box := New(t)
	job := box.Start(`seq 2 >in; ss-source in | ss-shell --each -c '[ $1 = 1 ] || until [ -e go ]; do sleep 0.02; done; echo $1' | ss-sink -r`)
	job.AwaitStdout("1\n")
	box.Write("go", "")
	shellWant(t, job.Expect(0), "1\n2\n")

	box.Write("log", "1\n a\n")
	job = box.Start(`ss-source -f log | ss-shell --record-start ^[0-9] -- cat | ss-sink`)
	job.AwaitStdout(`"1\n a"`)
	box.Signal("ss-source", syscall.SIGTERM)
	job.Expect(0)
}

func TestShellJoinsATrickleIntoASlowStarter(t *testing.T) {
	t.Parallel()
	box := New(t)
	r := box.Expect(0, `ss-source --gen seq -n 200 --rate 100 | ss-shell --handfuls -c 'echo >>runs; sleep 0.3; cat' | ss-sink -r`)
	shellWant(t, r, shellLines(0, 199))
	if runs := len(box.Read("runs")); runs > 30 {
		t.Fatalf("200 records took %d runs", runs)
	}
}

func TestShellRestartsDaemonsAtSIGUSR2(t *testing.T) {
	t.Parallel()
	shellNeedsProc(t)
	box := New(t)
	box.Write("script.sed", "s/^/old /\n")
	job := box.Start(`ss-source --gen seq --rate 2000 | ss-shell -j 2 --daemon -- sed -f script.sed | ss-sink -r`)
	job.AwaitStdout("old 100\n")
	box.Write("script.sed", "s/^/new /\n")
	box.Signal("ss-shell", syscall.SIGUSR2)
	job.Await("only the new script answers", func() bool {
		out := job.Stdout()
		return strings.Count(out[strings.LastIndex(out, "old"):], "new") > 500
	})
	box.Signal("ss-source", syscall.SIGTERM)
	r := job.Expect(0)
	r.Stdout = strings.NewReplacer("old ", "", "new ", "").Replace(r.Stdout)
	shellWant(t, r, shellLines(0, strings.Count(r.Stdout, "\n")-1))
}

func TestShellJobsFollowTheLoad(t *testing.T) {
	t.Parallel()
	for name, options := range map[string]string{
		"each":    `--each -c 'sleep 0.2; echo $1'`,
		"handful": `-c 'while read -r n; do sleep 0.2; echo $n; done'`,
		"daemon":  `--daemon -c 'while read -r n; do sleep 0.2; echo $n; done'`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			job := New(t).Start(`ss-source | ss-shell -v -j 1:6 ` + options + ` | ss-sink -r`)
			job.Send(shellLines(1, 60))
			job.AwaitStderr("jobs: 6\n")
			job.AwaitStderr("jobs: 1\n")
			job.Send("61\n")
			job.CloseStdin()
			if r := job.Expect(0); r.Stdout != shellLines(1, 61) {
				t.Fatal(r)
			}
		})
	}
}

func TestShellMemoryIsBounded(t *testing.T) {
	t.Parallel()
	shellNeedsProc(t)
	const limit = 100 << 20
	const lines = `yes "$(printf %0199d 0)"`
	for _, mode := range []string{"-j 2", "--daemon -j 2", "--stream"} {
		box := New(t)
		job := box.Start(lines + ` | ss-source | ss-shell ` + mode + ` -- cat | sleep 999`)
		var written, still int64
		job.Await("the input stalls", func() bool {
			before := written
			for _, p := range box.Processes("yes") {
				written = p.Written()
			}
			still++
			if written != before || written < 128<<10 {
				still = 0
			}
			return still > 10 || written > limit
		})
		if peak := box.Processes("ss-shell")[0].PeakRSS(); peak > limit || written > limit {
			t.Fatalf("%s: read %d bytes, and held %d", mode, written, peak)
		}
		box.KillAll()
	}

	box := New(t)
	peaks := box.WatchMemory()
	shellWant(t, box.Expect(0, `{ `+lines+` || true; } | head -n 1000000 | ss-source | ss-window --size 1000000 | ss-shell -- cat | ss-sink -r | wc -c`), "200000000\n")
	if peak := peaks()["ss-shell"]; peak > 128<<20 {
		t.Fatalf("a window of 200 MB took %d bytes of memory", peak)
	}
}
