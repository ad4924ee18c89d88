package e2e

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
)

// sourceStop ends a pipeline by a signal to its source, and returns what it printed.
func sourceStop(box *Sandbox, job *Job) Result {
	box.Signal("ss-source", syscall.SIGTERM)
	return job.Wait()
}

func sourceLines(from, to int) string {
	var b strings.Builder
	for i := from; i <= to; i++ {
		fmt.Fprintf(&b, "line %d\n", i)
	}
	return b.String()
}

func sourceWant(t *testing.T, got, want string) {
	t.Helper()
	if got != want {
		t.Fatalf("got %d bytes, want %d:\n%.600s\nwant:\n%.600s", len(got), len(want), got, want)
	}
}

func TestSourceWaitsForAFileAndForTheRestOfALine(t *testing.T) {
	t.Parallel()
	box := New(t)
	job := box.Start(`ss-source -f logs/app.log | tee >(ss-sink --frames >frames) | ss-sink`)
	job.AwaitStderr("logs/app.log: no such file yet")
	box.Output(`mkdir logs; printf 'one\nhalf' >logs/app.log`)
	job.AwaitStdout("one")
	box.Await(`sed -n '/"records":1/,$p' frames | grep -q '"quiet_seconds":[2-9]'`)
	box.Append("logs/app.log", " and the rest\n")
	job.AwaitStdout("rest")
	sourceWant(t, sourceStop(box, job).Stdout, "{\"line\":\"one\"}\n{\"line\":\"half and the rest\"}\n")
}

func TestSourceLetsOutALastStackTraceAndALastWindow(t *testing.T) {
	t.Parallel()
	for _, input := range []string{"-f log", "-f < <(cat log; sleep 999)", "-f --exec 'cat log; sleep 999'"} {
		t.Run(input, func(t *testing.T) {
			t.Parallel()
			box := New(t)
			box.Write("log", "1700000000 failed\n  at a\n  at b\n")
			job := box.Start(`ss-source --record-start '^\d' --pattern '^(?P<t>\d+)' --type t:time ` + input +
				` | ss-window --time t --size 1s --lateness 0s | ss-sink -r`)
			job.AwaitStdout(box.Read("log"))
		})
	}
}

func TestSourceFromEnd(t *testing.T) {
	t.Parallel()
	box := New(t)
	box.Write("a.csv", "n,x\n1,old\n2,ha")
	job := box.Start(`ss-source -f --from-end --format csv --state state '*.csv' | ss-sink`)
	box.Await(`test -s state`)
	box.Append("a.csv", "lf\n")
	job.AwaitStdout("half")
	box.Write("b.csv", "n,x\n3,new\n")
	job.AwaitStdout("new")
	sourceWant(t, sourceStop(box, job).Stdout, "{\"n\":\"2\",\"x\":\"half\"}\n{\"n\":\"3\",\"x\":\"new\"}\n")
}

func TestSourceFollowsLogrotate(t *testing.T) {
	t.Parallel()
	Needs(t, "logrotate")
	for _, options := range []string{"create", "create compress delaycompress", "copytruncate", "copytruncate compress"} {
		for _, name := range []string{"app.log", "app.log*"} {
			t.Run(options+" "+name, func(t *testing.T) {
				t.Parallel()
				box := New(t)
				box.Write("app.log", "")
				box.Write("conf", fmt.Sprintf("%q {\nrotate 20\n%s\n}\n", box.Path("app.log"), strings.ReplaceAll(options, " ", "\n")))
				last := 0
				write := func() {
					box.Append("app.log", sourceLines(last+1, last+300))
					last += 300
				}
				rotate := func() {
					write()
					box.Output(`chmod go-w . conf; logrotate -f -s rotated conf`)
				}
				caughtUp := func(job *Job) {
					write()
					job.Await("the last line", func() bool { return strings.Contains(box.Read("out"), sourceLines(last, last)) })
				}
				script := `ss-source -f --state state '` + name + `' | ss-sink -r out`
				job := box.Start(script)
				for range 3 {
					caughtUp(job)
					rotate()
				}
				caughtUp(job)
				box.Signal("ss-source", syscall.SIGKILL)
				job.Wait()
				rotate()
				rotate()
				job = box.Start(script)
				caughtUp(job)
				rotate()
				caughtUp(job)
				sourceWant(t, sourceStop(box, job).Stderr, "")
				sourceWant(t, box.Read("out"), sourceLines(1, last))
			})
		}
	}
}

func TestSourceSkipsTheHoleOfAWriterThatKeepsItsOffset(t *testing.T) {
	t.Parallel()
	for _, lines := range []int{1, 5000} {
		box := New(t)
		writer, err := os.Create(box.Path("log"))
		if err != nil {
			t.Fatal(err)
		}
		defer writer.Close()
		job := box.Start(`ss-source -f log | ss-sink -r`)
		for round := range 3 {
			fmt.Fprint(writer, sourceLines(round*lines+1, (round+1)*lines))
			job.AwaitStdout(sourceLines((round+1)*lines, (round+1)*lines))
			box.Output(`cp log elsewhere; : >log`)
		}
		sourceWant(t, sourceStop(box, job).Stdout, sourceLines(1, 3*lines))
	}
}

func TestSourceFollowsAThousandFiles(t *testing.T) {
	t.Parallel()
	const files = 1000
	box := New(t)
	box.Output(`mkdir a b`)
	var want []string
	write := func(from int, text string) {
		for i := from; i < files; i++ {
			name := fmt.Sprintf("%c/%d.log", 'a'+i%2, i)
			box.Append(name, text+"\n")
			want = append(want, name+"\t"+text)
		}
	}
	write(files/2, "hello")
	job := box.Start(`ss-source -f '*/*.log' | ss-sink --to tsv --fields _file,line`)
	for _, text := range []string{"hello", "again"} {
		write(0, text)
		job.Await("all lines", func() bool { return strings.Count(job.Stdout(), "\n") > len(want) })
	}
	got := strings.Split(strings.TrimSpace(sourceStop(box, job).Stdout), "\n")[1:]
	slices.Sort(got)
	slices.Sort(want)
	sourceWant(t, strings.Join(got, "\n"), strings.Join(want, "\n"))

	if r := box.Expect(1, `ulimit -n 100; ss-source -f '*/*.log' >/dev/null`); !strings.Contains(r.Stderr, "raise ulimit -n") {
		t.Error(r)
	}
	sourceWant(t, box.Output(`ulimit -n 100; ss-source --state state */*.log | ss-sink -r | wc -l`), fmt.Sprintln(len(want)))
}

func TestSourceResumesAfterKills(t *testing.T) {
	t.Parallel()
	box := New(t)
	box.Write("a", sourceLines(1, 20000))
	box.Write("b", sourceLines(20001, 40000)+"last")
	box.Output(`gzip a; ss-source a.gz b | ss-window --size 7000 --slide 3000 | ss-sink want`)
	const rest = ` --state state a.gz b | ss-window --size 7000 --slide 3000 | ss-sink out`
	for _, end := range []struct {
		tool   string
		signal syscall.Signal
	}{{"ss-source", syscall.SIGKILL}, {"ss-sink", syscall.SIGKILL}, {"ss-source", syscall.SIGTERM}, {"ss-window", syscall.SIGKILL}} {
		job := box.Start(`ss-source --rate 20000` + rest)
		for range 3 { // the last is a checkpoint behind some records
			before := box.Read("state")
			Eventually(t, "a new state", func() bool { return box.Read("state") != before || !job.Running() })
		}
		for _, p := range box.Processes(end.tool) {
			_ = syscall.Kill(p.Pid, end.signal)
		}
		job.Wait()
	}
	box.Output(`ss-source` + rest)
	sourceWant(t, box.Read("out"), box.Read("want"))
}

func TestSourceLocksItsStateAndLeavesWithItsTail(t *testing.T) {
	t.Parallel()
	box := New(t)
	box.Write("log", "one\n")
	job := box.Start(`ss-source -f --state state '*' | ss-sink -r >.out 2>&1`)
	box.Await(`test -s .out`)
	if r := box.Expect(1, `ss-source -f --state state '*' >/dev/null`); !strings.Contains(r.Stderr, "state file state is in use") {
		t.Error(r)
	}
	box.Signal("ss-sink", syscall.SIGKILL)
	job.Wait()
	sourceWant(t, box.Read(".out"), "one\n")
}

func TestSourceStopsWithWholeRecordsAndEndsItsCommand(t *testing.T) {
	t.Parallel()
	box := New(t)
	job := box.Start(`ss-source --exec 'printf "one\nhalf"; sleep 999 | cat' | ss-sink -r`)
	job.AwaitStdout("one\n")
	r := sourceStop(box, job)
	sourceWant(t, r.Stdout, "one\n")
	if !strings.Contains(r.Stderr, `4 bytes read but not passed on: "half"`) {
		t.Error(r)
	}
	Eventually(t, "the command's end", func() bool { return len(box.Processes("sleep")) == 0 })
}

func TestSourceEndsWhatItsCommandLeavesBehind(t *testing.T) {
	t.Parallel()
	box := New(t)
	sourceWant(t, box.Output(`ss-source --exec 'trap "" TERM; sleep 999 >/dev/null 2>&1 & echo one' | ss-sink -r`), "one\n")
	Eventually(t, "the end of the sleep", func() bool { return len(box.Processes("")) == 0 })
}

func TestSourceShowsProgressOnlyOnATerminal(t *testing.T) {
	t.Parallel()
	Needs(t, "script")
	box := New(t)
	// The reader holds the source up for longer than a read may take unannounced.
	box.Write("slow", "#!/bin/bash\nss-source big | { head -c 3000000; sleep 1.2; cat; } >/dev/null\n")
	box.Output(`seq 2000000 >big`)
	plain := box.Start(`./slow`)
	shown := box.Output(`script -qec ./slow /dev/null`)
	if !strings.Contains(shown, "M of 14.2M (") || !strings.Contains(shown, "M/s, ") && !strings.Contains(shown, "K/s, ") || !strings.HasSuffix(shown, "\r\x1b[K") {
		t.Errorf("%q", shown)
	}
	sourceWant(t, plain.Expect(0).Stderr, "")
}

func TestSourceCutsNoRecordOfSeveralLines(t *testing.T) {
	t.Parallel()
	box := New(t)
	var reads strings.Builder
	for i := range 40000 {
		fmt.Fprintf(&reads, "@r%d\nACGT\n+\n@III\n", i)
	}
	box.Write("reads", reads.String())
	for _, batch := range []string{"", "--batch 999"} {
		got := box.Output(`ss-source --record-lines 4 ` + batch + ` reads | ss-shell -j 4 -- paste - - - - | ss-sink -r | tr '\t' '\n'`)
		sourceWant(t, got, reads.String())
	}
}

// A queue has counted the source by then, and would take a new ID for one too many.
func TestSourceKeepsItsIDFromItsFirstHeaderOn(t *testing.T) {
	t.Parallel()
	box := New(t)
	box.Write("log", "one\n")
	job := box.Start(`ss-source --state state log | cat >unanswered`)
	box.Await(`grep -qa root unanswered`)
	box.Signal("ss-source", syscall.SIGKILL)
	job.Wait()
	const root = `grep -ao -m1 '"root":"[0-9a-f]*"' `
	sourceWant(t, box.Output(`ss-source --state state log -o frames; `+root+`frames`), box.Output(root+`unanswered`))
}

func TestSourceSavesTheProgressOfSlowJobs(t *testing.T) {
	t.Parallel()
	box := New(t)
	const script = `ss-source --state state jobs | ss-shell --each -j 2 -c 'echo $1 >>ran; test -e hurry || sleep 0.1; echo $1' | ss-sink -r out`
	box.Output(`seq 200 >jobs`)
	job := box.Start(script)
	job.Await("a checkpoint behind ten jobs", func() bool { return regexp.MustCompile(`"records":\d\d,`).MatchString(box.Read("state")) })
	box.KillAll()
	box.Output(`rm ran; touch hurry; ` + script)
	sourceWant(t, box.Read("out"), box.Read("jobs"))
	if again := strings.Count(box.Read("ran"), "\n"); again > 190 {
		t.Errorf("%d jobs ran after the restart", again)
	}
}
