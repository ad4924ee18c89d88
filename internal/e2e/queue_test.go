package e2e

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"shellstreaming/internal/frame"
)

// A queueBackend starts what holds a test's queues, with that lease for readers,
// and returns what goes before a queue's name in an endpoint.
type queueBackend func(t *testing.T, box *Sandbox, lease string) (prefix string)

// queueBackends are what the tests of queue behaviour run against.
var queueBackends = map[string]queueBackend{
	"hub": func(_ *testing.T, box *Sandbox, lease string) string {
		box.Expect(0, "ss-hub -d --max-memory 16M --lease "+lease+" 2>hub.log")
		return "ss:"
	},
}

// onQueues runs test against each back end, with ${Q}name for an endpoint.
func onQueues(t *testing.T, lease string, test func(t *testing.T, box *Sandbox)) {
	t.Parallel()
	for name, start := range queueBackends {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			box := New(t)
			box.Setenv("SS_JOB", fmt.Sprintf("j%.8s", frame.NewID()))
			box.Setenv("Q", start(t, box, lease))
			test(t, box)
		})
	}
}

func queueExpectAll(jobs ...*Job) {
	for _, job := range jobs {
		job.Expect(0)
	}
}

// queueGate is a filter that passes its input on once the file "open" exists, and shows in "busy" that it has some.
const queueGate = `#!/bin/bash
echo $$ >>busy
until [ -e open ]; do sleep 0.02; done
exec cat
`

func TestQueuePoolKeepsOrderWhileWorkersComeAndGo(t *testing.T) {
	onQueues(t, "5s", func(_ *testing.T, box *Sandbox) {
		box.Write("gate", queueGate)
		box.Expect(0, "seq 30000 >in")
		const worker = `trap : TERM; ss-route -i ${Q}work | ss-shell -j 2 -c '%s | sed s/1/one/' | ss-route -o ${Q}done`
		source := box.Start(`ss-source in | ss-route -o ${Q}work`)
		sink := box.Start(`ss-route -i ${Q}done --ordered | ss-sink -r >out`)
		killed := box.Start(fmt.Sprintf(worker, "./gate"))
		box.Await("test -s busy")
		killed.Signal(syscall.SIGKILL)
		killed.Wait()

		box.Expect(0, "rm busy")
		leaver := box.Start(fmt.Sprintf(worker, "./gate"))
		box.Await("test -s busy")
		leaver.Signal(syscall.SIGTERM)
		box.Write("open", "")
		queueExpectAll(leaver, box.Start(fmt.Sprintf(worker, "cat")), box.Start(fmt.Sprintf(worker, "cat")), source, sink)
		box.Expect(0, "sed s/1/one/ in | cmp - out")
	})
}

func TestQueuePushAndPullShareAShortInput(t *testing.T) {
	onQueues(t, "10s", func(_ *testing.T, box *Sandbox) {
		// No worker goes on until all three have work.
		box.Write("meet", "#!/bin/bash\ntouch here.$1\nuntil [ -e here.1 -a -e here.8 -a -e here.auto ]; do sleep 0.02; done\nexec cat\n")
		box.Expect(0, `
			seq 200 | ss-source | ss-route -o ${Q}work
			for n in 1 8 auto; do ss-route -i ${Q}work --prefetch $n | ss-shell -- ./meet $n | ss-route -o ${Q}done & done
			ss-route -i ${Q}done --ordered | ss-sink -r | cmp - <(seq 200) && wait`)
	})
}

func TestQueuePartitionsCountEachWordInOnePlace(t *testing.T) {
	onQueues(t, "10s", func(_ *testing.T, box *Sandbox) {
		box.Expect(0, `set -e
			ss-source --gen sentence --seed 1 -n 3000 | ss-sink -r | tr ' ' '\n' >words
			ss-source words | ss-route --key line --partitions 2 -o ${Q}words
			count() { ss-route -i ${Q}words/$1 | ss-shell --stream -c 'sort | uniq -c' | ss-route -o ${Q}counts; }
			count 0
			ss-route -i ${Q}counts | ss-sink -r >out & reader=$!
			count 1
			wait $reader
			sort -k2 out | cmp - <(sort words | uniq -c)`)
	})
}

func TestQueueWaitsForBranchesThatMeetAgain(t *testing.T) {
	onQueues(t, "10s", func(_ *testing.T, box *Sandbox) {
		box.Write("gate", queueGate)
		split := box.Start(`ss-source --gen seq -n 100 | ss-split --if 'n < 50' -o "exec:ss-route -o ${Q}both" -o "exec:ss-shell -- ./gate | ss-route -o ${Q}both"`)
		reader := box.Start(`ss-route -i ${Q}both | ss-sink -r`)
		reader.AwaitStdout("49\n")
		box.Write("open", "")
		split.Expect(0)
		box.Write("out", reader.Expect(0).Stdout)
		box.Expect(0, "sort -n out | cmp - <(seq 0 99)")
	})
}

func TestQueueEnds(t *testing.T) {
	onQueues(t, "10s", func(t *testing.T, box *Sandbox) {
		put := func(text, options string) string {
			return fmt.Sprintf(`printf '%s' | ss-source | ss-route %s`, text, options)
		}
		box.Expect(0, put(`a\n`, "--sources 2 -o ${Q}two"))
		worker := box.Start(`ss-route -i ${Q}two | ss-route -o ${Q}next`)
		reader := box.Start(`ss-route -i ${Q}next | ss-sink -r`)
		reader.AwaitStdout("a\n")
		box.Expect(0, put(`b\n`, "--sources 2 -o ${Q}two"))
		queueExpectAll(worker, reader)
		if reader.Stdout() != "a\nb\n" {
			t.Errorf("the next queue did not wait for both sources: %q", reader.Stdout())
		}
		for _, c := range []struct {
			script string
			status int
			says   string
		}{
			{`ss-route -i ${Q}two | ss-sink`, 0, "already ended"},
			{put(`late\n`, "-o ${Q}two"), 1, "has ended"},
			{put(`a\n`, "--sources 2 -o ${Q}mixed") + " && " + put(`b\n`, "--sources 3 -o ${Q}mixed"), 1, "disagree"},
			{`ss-route -i ${Q}mixed | ss-sink`, 3, "disagree"},
			{put(`a\n`, `-o "${Q}a b"`), 2, "bad queue name"},
		} {
			if r := box.Expect(c.status, c.script); !strings.Contains(r.Stderr, c.says) {
				t.Errorf("%s: %v", c.script, r)
			}
		}
		if got := box.Output(`export SS_JOB=other$SS_JOB; ` + put(`c\n`, "-o ${Q}two") + `; ss-route -i ${Q}two | ss-sink -r`); got != "c\n" {
			t.Errorf("another job's queue gave %q", got)
		}
	})
}

func TestQueueSaysWhatItWaitsFor(t *testing.T) {
	onQueues(t, "10s", func(_ *testing.T, box *Sandbox) {
		box.Expect(3, `ss-source no-such-file | ss-route -o ${Q}broken`)
		lonely := box.Start(`trap : TERM; ss-route -i ${Q}typo | ss-sink`)
		box.Expect(0, `seq 3 | ss-source | ss-route -o ${Q}full`)
		tailless := box.Start(`ss-route -i ${Q}full | cat >/dev/null`)
		tailless.AwaitStderr("--no-wait")
		tailless.Signal(syscall.SIGKILL)
		box.Expect(0, `ss-route -i ${Q}full --no-wait | cat >frames && ss-sink -r -i frames | cmp - <(seq 3)`)
		lonely.AwaitStderr("typo is waiting for a writer")
		lonely.Signal(syscall.SIGTERM)
		lonely.Expect(0)
	})
}

func TestQueueSlowWorkerKeepsItsBatch(t *testing.T) {
	onQueues(t, "3s", func(t *testing.T, box *Sandbox) {
		box.Expect(0, `echo job | ss-source | ss-route -o ${Q}work`)
		// The sleep is the work: it lasts three leases.
		const worker = `ss-route -i ${Q}work | ss-shell -c 'echo run >>runs; sleep 9; cat' | ss-sink -r >>out`
		queueExpectAll(box.Start(worker), box.Start(worker))
		if box.Read("runs")+box.Read("out") != "run\njob\n" {
			t.Errorf("runs %q, output %q", box.Read("runs"), box.Read("out"))
		}
	})
}

func TestQueueFrozenWorkerRepeatsNothing(t *testing.T) {
	onQueues(t, "3s", func(t *testing.T, box *Sandbox) {
		box.Write("gate", queueGate)
		box.Expect(0, `seq 500 | ss-source | ss-route -o ${Q}work`)
		frozen := box.Start(`ss-route -i ${Q}work --prefetch 4 | ss-shell -- ./gate | ss-route -o ${Q}done`)
		box.Await("test -s busy")
		frozen.Signal(syscall.SIGSTOP)
		box.Expect(0, `ss-route -i ${Q}work | ss-route -o ${Q}done`)
		box.Write("open", "")
		frozen.Signal(syscall.SIGCONT)
		if r := frozen.Wait(); r.Status == 0 || !strings.Contains(r.Stderr, "lease") {
			t.Errorf("the worker that woke: %v", r)
		}
		box.Expect(0, `ss-route -i ${Q}done | ss-sink -r | sort -n | cmp - <(seq 500)`)
	})
}

func TestQueueGivesUpOnABatchThatKillsItsWorkers(t *testing.T) {
	onQueues(t, "3s", func(t *testing.T, box *Sandbox) {
		box.Expect(0, `seq 20 | ss-source --batch 1 | ss-route -o ${Q}work`)
		sink := box.Start(`ss-route -i ${Q}done --ordered | ss-sink -r >out`)
		// The last worker is told of the dead batch, and so exits 1 where the others had 3.
		box.Expect(1, `for try in {1..20}; do
			ss-route -i ${Q}work | ss-shell -- awk '$0 == 7 { exit 9 } 1' | ss-route -o ${Q}done
			status=$?; [ $status = 3 ] || exit $status
		done`)
		if r := sink.Expect(1); !strings.Contains(r.Stderr, ".work.dead") {
			t.Errorf("the sink: %v", r)
		}
		box.Expect(0, `seq 20 | grep -vx 7 | cmp - out`)
		if got := box.Output(`ss-route -i ${Q}work.dead | ss-sink -r`); got != "7\n" {
			t.Errorf("the dead queue has %q", got)
		}
	})
}

func TestQueueRejectsReachTheLastStatus(t *testing.T) {
	onQueues(t, "10s", func(_ *testing.T, box *Sandbox) {
		box.Expect(1, `printf '1\nx\n3\n' | ss-source --columns n:int | ss-route -o ${Q}work`)
		box.Expect(1, `ss-route -i ${Q}work | ss-sink -r >out`)
		box.Expect(0, `printf '1\n3\n' | cmp - out`)
	})
}

func TestQueueCarriesMoreThanFitsInMemory(t *testing.T) {
	onQueues(t, "20s", func(_ *testing.T, box *Sandbox) {
		box.Expect(0, `set -e
			seq -f %0255g 270000 >in
			{ head -c 3000000 /dev/zero | tr '\0' x; echo; } >>in
			ss-source in | ss-route -o ${Q}work &
			ss-route -i ${Q}work | ss-window --size 1000000 | ss-route -o ${Q}windows &
			ss-route -i ${Q}windows | ss-shell -- cksum | ss-sink -r | cmp - <(cksum <in)
			wait
			ss-source in | ss-route -o ${Q}again &
			ss-route -i ${Q}again | ss-shell --stream -- sort | ss-sink -r | cmp - in
			wait`)
	})
}

func TestQueueOrderedWaitsOutOneSlowBatch(t *testing.T) {
	onQueues(t, "20s", func(_ *testing.T, box *Sandbox) {
		box.Write("gate", queueGate)
		box.Expect(0, "seq -f %0255g 270000 >in")
		source := box.Start(`ss-source in | ss-route -o ${Q}work`)
		sink := box.Start(`ss-route -i ${Q}done --ordered | ss-sink -r | cmp - in`)
		slow := box.Start(`ss-route -i ${Q}work --prefetch 1 | ss-shell -- ./gate | ss-route -o ${Q}done`)
		box.Await("test -s busy")
		fast := box.Start(`ss-route -i ${Q}work | ss-shell -- tee -a seen | ss-route -o ${Q}done`)
		box.Await("tail -n 1 seen | grep -q 270000")
		box.Write("open", "")
		queueExpectAll(source, slow, fast, sink)
	})
}

func TestQueueEventTimeBehindAPoolAndSeveralSources(t *testing.T) {
	onQueues(t, "10s", func(_ *testing.T, box *Sandbox) {
		box.Write("gate", queueGate)
		box.Expect(0, `seq 1700000000 7 1700014000 >a; seq 1700000003 7 1700014000 >b`)
		const (
			source = `ss-source --columns t:time %s | ss-route --sources 2 -o ${Q}work`
			window = `ss-window --time t --size 10m --lateness 0s | ss-shell -- wc -l | ss-sink`
		)
		sink := box.Start(`ss-route -i ${Q}done | ` + window + ` >out`)
		box.Expect(0, fmt.Sprintf(source, "a"))
		slow := box.Start(`ss-route -i ${Q}work | ss-shell --format same -- ./gate | ss-route -o ${Q}done`)
		box.Await("test -s busy")
		fast := box.Start(`ss-route -i ${Q}work | ss-shell --format same -- tee -a seen | ss-route -o ${Q}done`)
		box.Await(`grep -qx "$(tail -n 1 a)" seen`)
		box.Expect(0, fmt.Sprintf(source, "b"))
		box.Await(`grep -qx "$(tail -n 1 b)" seen`)
		box.Write("open", "")
		queueExpectAll(slow, fast, sink)
		box.Expect(0, `sort a b | ss-source --columns t:time | `+window+` | cmp - out`)
	})
}

func TestQueueStandbyTakesOverOpenWindows(t *testing.T) {
	for _, sig := range []syscall.Signal{syscall.SIGKILL, syscall.SIGTERM} {
		t.Run(sig.String(), func(t *testing.T) {
			onQueues(t, "3s", func(_ *testing.T, box *Sandbox) {
				const reader = `trap : TERM; ss-route -i ${Q}p/0 | ss-window --size 10 | ss-shell -- paste -sd, | ss-sink -r out`
				source := box.Start(`ss-source | ss-route --key line --partitions 1 -o ${Q}p`)
				first := box.Start(reader)
				source.Send(box.Output("seq 25"))
				box.Await("grep -q ,20 out")
				standby := box.Start(reader)
				first.Signal(sig)
				source.Send(box.Output("seq 26 45"))
				source.CloseStdin()
				queueExpectAll(source, standby)
				box.Expect(0, `seq 45 | xargs -n 10 | tr ' ' , | cmp - out`)
			})
		})
	}
}

func TestQueueWaitsForEveryNoWaitWorker(t *testing.T) {
	onQueues(t, "10s", func(t *testing.T, box *Sandbox) {
		box.Write("gate", queueGate)
		for job, status := range map[string]int{"true": 0, "false": 1} {
			box.Expect(0, "rm -f busy open")
			work, done := "${Q}work-"+job, "${Q}done-"+job
			box.Expect(0, `seq 40 | ss-source | ss-route -o `+work)
			slow := box.Start(`ss-route -i ` + work + ` --no-wait | ss-shell -c './gate && ` + job + `' | ss-route -o ` + done)
			box.Await("test -s busy")
			// Until the next queue has heard from that worker, it cannot know to wait.
			sink := box.Start(`ss-route -i ` + done + ` | tee ` + job + `.ss | ss-sink -r`)
			box.Await(`grep -q feeds ` + job + `.ss`)
			box.Expect(0, `ss-route -i `+work+` --no-wait | ss-route -o `+done)
			box.Write("open", "")
			slow.Wait()
			if r := sink.Expect(status); status == 0 && strings.Count(r.Stdout, "\n") != 40 || status == 1 && !strings.Contains(r.Stderr, "is lost") {
				t.Error(r)
			}
		}
	})
}

func TestQueueThatNeverEndsClosesWindows(t *testing.T) {
	onQueues(t, "10s", func(t *testing.T, box *Sandbox) {
		const source = `seq %d %d | ss-source --columns t:time | ss-route --sources forever -o ${Q}log`
		worker := box.Start(`ss-route -i ${Q}log | ss-route -o ${Q}next`)
		reader := box.Start(`ss-route -i ${Q}next | ss-window --time t --size 1m --lateness 0s | ss-sink -r`)
		box.Expect(0, fmt.Sprintf(source, 1700000000, 1700000100))
		reader.AwaitStdout("1700000099\n")
		box.Expect(0, fmt.Sprintf(source, 1700000101, 1700000200))
		reader.AwaitStdout("1700000159\n")
		if !worker.Running() || !reader.Running() {
			t.Error("a queue has ended")
		}
	})
}
