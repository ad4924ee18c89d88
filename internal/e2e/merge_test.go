package e2e

import (
	"strings"
	"syscall"
	"testing"
)

func TestMergeOfAForksBranchesCarriesLargeWindows(t *testing.T) {
	t.Parallel()
	New(t).Expect(0, `set -e
		seq -f %0100g 80000 >in
		mkfifo a b
		ss-source in | ss-window --size 1000000 | ss-route --all -o a -o b &
		ss-route -i a -i b | ss-sink -r | cmp - <(cat in in)
		wait $!`)
}

func TestMergeWithAQueueThatStandsByKeepsTheFile(t *testing.T) {
	onQueues(t, "10s", func(_ *testing.T, box *Sandbox) {
		source := box.Start(`ss-source | ss-route --partitions 1 -o ${Q}p`)
		first := box.Start(`trap : TERM; ss-route -i ${Q}p/0 | ss-sink -r out`)
		source.Send("1\n")
		box.Await("grep -q 1 out")
		second := box.Start(`echo 2 | ss-source | ss-route -i - -i ${Q}p/0 | ss-sink -r out`)
		box.Await("grep -q 2 out")
		first.Signal(syscall.SIGTERM)
		first.Expect(0)
		source.Send("3\n")
		source.CloseStdin()
		queueExpectAll(source, second)
		box.Expect(0, "seq 3 | cmp - out")
	})
}

func TestMergeInsideAForksOutputEnds(t *testing.T) {
	t.Parallel()
	New(t).Expect(0, `mkfifo f
		seq 5 | ss-source | ss-route --all -o 'exec:ss-route -i - -i f | ss-sink -r' -o 'exec:ss-route -o f' |
			sort | cmp - <(sort <(seq 5) <(seq 5))`)
}

func TestForkTellsStdoutOfABranchThatFailsAtItsEnd(t *testing.T) {
	t.Parallel()
	r := New(t).Expect(1, `set +o pipefail
		seq 5 | ss-source | ss-split --copy -o 'exec:ss-sink --to null; exit 7' --if true 2>/dev/null |
			ss-window --size 9 | ss-sink -r`)
	if r.Stdout != "1\n2\n3\n4\n5\n" || !strings.Contains(r.Stderr, "status 7") {
		t.Error(r)
	}
}

func TestSinkSaysWhenItsFileMaySurprise(t *testing.T) {
	t.Parallel()
	box := New(t)
	box.Write("in", "1\n")
	for _, c := range []struct{ script, says string }{
		{`ss-source in | ss-route -i - -i 'exec:until [ -s out ]; do sleep 0.02; done; ss-source --state s1 in' | ss-sink -r out`, "each run replaces"},
		{`ss-source --state s2 in | ss-sink -r out`, "adding to the 4 bytes"},
	} {
		if r := box.Expect(0, c.script); !strings.Contains(r.Stderr, c.says) {
			t.Error(r)
		}
	}
	if r := box.Expect(0, `ss-source --state s2 in | ss-sink -r out`); r.Stderr != "" {
		t.Error(r)
	}
}
