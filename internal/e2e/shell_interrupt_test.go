package e2e

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
)

// gatedWork is a function that notes each record, and waits at those from 21 on until there is a file named go.
const gatedWork = `work() { echo $1 >>ran; [ $1 -le 20 ] || until [ -e go ]; do sleep 0.02; done; echo $1; }; `

// interruptShell signals a job once so many commands wait, lets them finish, and returns what it left.
func interruptShell(box *Sandbox, script string, waiting int, sig syscall.Signal) Result {
	box.t.Helper()
	job := box.Start(`trap : INT TERM; ` + script)
	box.Await(fmt.Sprintf(`test $(awk '$1 > 20' ran | wc -l) = %d`, waiting))
	box.AwaitIdle("ss-sink")
	job.Signal(sig)
	job.AwaitStderr("and starting no more")
	box.Write("go", "")
	return job.Expect(128 + int(sig))
}

func TestASignalStartsNoMoreCommands(t *testing.T) {
	t.Parallel()
	for _, sig := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM} {
		box := New(t)
		// The source has ended complete before the first command starts.
		box.Output(`seq 200 | ss-source >in.ss`)
		r := interruptShell(box, `cat in.ss | ss-shell --each -j 4 -c '`+gatedWork+`work $1' | ss-sink -r`, 4, sig)
		want := box.Output(`seq 24`)
		if r.Stdout != want || box.Output(`sort -n ran`) != want || !strings.Contains(r.Stderr, "interrupted, with 176 records left\n") {
			t.Errorf("%v: %v", sig, r)
		}
	}
}

func TestASignalEndsTheRetries(t *testing.T) {
	t.Parallel()
	box := New(t)
	r := interruptShell(box, `echo 21 | ss-source | ss-shell --each --retries 9 -c '`+gatedWork+`work $1; false' | ss-sink -r`, 1, syscall.SIGINT)
	if box.Read("ran") != "21\n" || !strings.Contains(r.Stderr, "1 record left") {
		t.Errorf("ran %q: %v", box.Read("ran"), r)
	}
}

// A signal to the pipeline also reaches a command that is just being started.
func TestACommandThatTheSignalHitsKeepsItsPlace(t *testing.T) {
	t.Parallel()
	box := New(t)
	const work = gatedWork + `work $1; if [ $1 = 21 ] && mkdir hit 2>/dev/null; then kill $$; fi`
	r := interruptShell(box, `seq 21 23 | ss-source | ss-shell --each -j 2 -c '`+work+`' | ss-sink -r`, 2, syscall.SIGINT)
	if r.Stdout != "21\n22\n" {
		t.Error(r)
	}
}

func TestTheNextRunDoesWhatASignalLeft(t *testing.T) {
	t.Parallel()
	const loop = `-c '` + gatedWork + `while read -r n; do work $n; done'`
	for name, stages := range map[string]string{
		"each":     `ss-shell --each -c '` + gatedWork + `work $1'`,
		"handfuls": `ss-shell ` + loop,
		"daemon":   `ss-shell --daemon ` + loop,
		"windows":  `ss-window --size 7 | ss-shell ` + loop,
		"event time": `ss-shell --each --columns t:time:%s -c '` + gatedWork + `work $1' | ` +
			`ss-window --time t --size 10s`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			box := New(t)
			want := box.Output(`seq 300 | tee in`)
			script := `ss-source --state s in | ` + stages + ` | ss-sink -r out`
			interruptShell(box, script, 1, syscall.SIGINT)
			box.Output(script)
			if out, ran := box.Read("out"), box.Read("ran"); out != want || ran != want {
				t.Errorf("the output is %q, and the command had %q", out, ran)
			}
		})
	}
}

func TestAnEndlessJobFinishesWhatIsInHand(t *testing.T) {
	t.Parallel()
	box := New(t)
	want := box.Output(`seq 30 | tee in`)
	job := box.Start(`trap : INT; ss-source -f in | ss-shell --each -c '` + gatedWork + `work $1' | ss-sink -r`)
	box.Await(`grep -qx 21 ran`)
	job.AwaitStdout("20\n")
	job.Signal(syscall.SIGINT)
	job.AwaitStderr("finishing 10 records in hand")
	box.Write("go", "")
	if r := job.Expect(0); r.Stdout != want {
		t.Error(r)
	}
}

func TestFailedRecordsSurviveKills(t *testing.T) {
	t.Parallel()
	box := New(t)
	box.Output(`seq 60 >in; touch bad7 bad15`)
	const script = `ss-source --state s in | ss-shell --each -c '` + gatedWork + `test ! -e bad$1 && work $1' | ss-sink -r out`
	box.Expect(1, `touch go; `+script)
	// The first kill comes when one of them is done again, and the second among new records.
	box.Output(`rm go bad7 ran; seq 61 70 >>in`)
	for _, last := range []string{"7", "61"} {
		box.Start(script)
		box.Await(`grep -qx ` + last + ` ran`)
		box.KillAll()
	}
	box.Expect(1, `touch go; `+script)
	box.Output(`rm bad15; ` + script)
	if got := box.Output(`sort -n out`); got != box.Read("in") {
		t.Errorf("the output is %q", got)
	}
}
