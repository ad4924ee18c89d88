package e2e

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

const jobLogRecords = 60

// loggedJob returns a pipeline whose command notes each run in the file "ran", and ends in rest. A record waits while
// there is a file "hold" with a number that it has reached.
func loggedJob(source, rest string) string {
	const script = `echo $1 >>ran; while { read -r n <hold; } 2>/dev/null && [ $1 -ge $n ]; do sleep 0.02; done; echo $1`
	return fmt.Sprintf("%s | ss-shell -q --each -j 3 --joblog log --resume -c '%s' %s", source, script, rest)
}

func linesIn(box *Sandbox, name string) int { return strings.Count(box.Read(name), "\n") }

func startHeld(box *Sandbox, script string, at int) *Job {
	box.Write("hold", fmt.Sprintln(at))
	job := box.Start(script)
	job.Await("the record that waits", func() bool {
		for number := range strings.FieldsSeq(box.Read("ran")) {
			if n, _ := strconv.Atoi(number); n >= at {
				return true
			}
		}
		return false
	})
	return job
}

func TestJobLogLosesNothingToKills(t *testing.T) {
	t.Parallel()
	const stdin = "cat in | ss-source"
	for i, c := range []struct{ name, source, rest, result string }{
		{"sink", stdin, "| ss-sink -r out", "cat out"},
		{"window", stdin, "| ss-window --size 7 | ss-sink -r out.gz", "gzip -dc out.gz"},
		{"sort", stdin, "| ss-shell -- sort | ss-sink -r out", "cat out"},
		{"two logs", stdin, "| ss-shell -q --each --joblog log2 --resume -- echo | ss-sink -r out", "cat out"},
		{"fork", stdin, `| ss-split --if 'int(line) % 2 == 0' -o 'exec:ss-window --size 4 | ss-sink -r out' -o out.ss`, "cat out; ss-sink -r -i out.ss"},
		{"state", "ss-source --state state in", "| ss-sink -r out", "cat out"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			box, random := New(t), rand.New(rand.NewPCG(uint64(i), 0))
			box.Output(fmt.Sprintf("seq %d >in; touch ran log", jobLogRecords))
			script := loggedJob(c.source, c.rest)
			for at := 5 + random.IntN(10); at < jobLogRecords-20; at += 10 + random.IntN(10) {
				job := startHeld(box, script, at)
				// The kill then falls among runs that finish, answers on their way, and marks that return.
				box.Write("hold", fmt.Sprintln(at+8))
				if victim := []string{"ss-shell", "ss-sink", ""}[random.IntN(3)]; victim != "" {
					box.Signal(victim, syscall.SIGKILL)
					box.Write("hold", fmt.Sprintln(jobLogRecords+1))
					job.Wait()
				}
				box.KillAll()
				box.Write("ran", fmt.Sprintln(0))
				if linesIn(box, "log") > jobLogRecords-20 {
					break
				}
			}
			box.Write("hold", fmt.Sprintln(jobLogRecords+1))
			box.Expect(0, script)
			box.Expect(0, "{ "+c.result+"; } | sort -nu | diff - in")

			box.Write("ran", "")
			box.Expect(0, script)
			if ran := box.Read("ran"); ran != "" {
				t.Errorf("a finished job ran these again: %q", ran)
			}
		})
	}
}

func TestJobLogIsPromptAndHasOneWriter(t *testing.T) {
	t.Parallel()
	box := New(t)
	box.Write("log", "")
	job := box.Start(loggedJob("ss-source", "| ss-window --size 2 | ss-sink -r out"))
	job.Send("1\n2\n")
	job.Await("two lines", func() bool { return linesIn(box, "log") == 2 })
	job.Send("3\n")
	second := box.Run(loggedJob("echo 4 | ss-source", "| ss-sink"))
	if !strings.Contains(second.Stderr, "another job is writing log") {
		t.Errorf("a second job on the log says %q", second.Stderr)
	}
	job.Await("the third run", func() bool { return linesIn(box, "ran") == 3 })
	box.KillAll()
	box.Expect(0, loggedJob("seq 3 | ss-source", "| ss-window --size 2 | ss-sink -r out"))
	if ran, out := box.Read("ran"), box.Read("out"); linesIn(box, "ran") != 4 || out != "1\n2\n3\n" {
		t.Errorf("ran %q and wrote %q; want only the record of the open window to run again", ran, out)
	}
}

func TestJobLogRepeatsNothingAfterASignal(t *testing.T) {
	t.Parallel()
	for _, stage := range []string{"ss-split --if true", "ss-window --size 7", "ss-shell -- cat"} {
		box := New(t)
		box.Output(fmt.Sprintf("seq %d >in; touch ran", jobLogRecords))
		script := loggedJob("cat in | ss-source", "| "+stage+" | ss-sink -r out")
		job := startHeld(box, script, 10)
		box.Signal("ss-shell", syscall.SIGTERM)
		box.Output("rm hold")
		job.Wait()
		box.Expect(0, script)
		box.Expect(0, "diff out in && sort -n ran | diff - in")
	}
}

// The output pushes the first mark through gzip, but nothing comes behind the last.
func TestJobLogEndsBeforeABuffer(t *testing.T) {
	t.Parallel()
	box := New(t)
	const job = `seq 4 | ss-source | ss-shell --each --joblog log --resume -c 'seq $1 4 200000' | gzip -1 | gzip -d | ss-sink -r out`
	box.Expect(0, job)
	box.Expect(0, "sort -n out | cmp - <(seq 200000)")
	if n := linesIn(box, "log"); n != 4 {
		t.Errorf("the log has %d lines", n)
	}
}

func TestJobLogBeforeAQueue(t *testing.T) {
	t.Parallel()
	box := New(t)
	box.Output("ss-hub -d")
	reader := box.Start("ss-sink -r -i ss:answers")
	box.Expect(0, loggedJob("seq 3 | ss-source", "-o ss:answers"))
	reader.Expect(0)
	box.Expect(0, loggedJob("seq 4 | ss-source", "| ss-sink -r out"))
	if got := reader.Stdout() + box.Read("out"); got != "1\n2\n3\n4\n" {
		t.Errorf("the queue and the second run gave %q", got)
	}
}
