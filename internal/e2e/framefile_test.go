package e2e

import (
	"strings"
	"testing"
)

func TestFrameFileGoesOnFromWhereverItWasLeft(t *testing.T) {
	t.Parallel()
	// After a merge there is no note to cut a file back by.
	New(t).Expect(0, `set -e
		seq 5 >in; : | ss-source -o none.ss
		seq -f %0100g 25000 >big
		seq 3 | ss-source -o complete.ss
		head -c -1 complete.ss >torn.ss
		ss-source big | ss-window --size 99999 | head -c 2000000 >half-a-batch.ss || true
		seq 3 | ss-source | head -c -1 | ss-route -o failed.ss || true
		head -c 5 complete.ss >begun.ss
		for want in complete:3 torn:3 half-a-batch:0 failed:3 begun:0; do
			rm -f state
			ss-route -i 'exec:ss-source --state state in' -i <(until [ -e state ]; do sleep 0.02; done; cat none.ss) -o ${want%:*}.ss
			ss-sink -r -i ${want%:*}.ss | cmp - <(seq ${want#*:}; seq 5)
		done`)
}

func TestFrameFileIsNeitherSharedNorAddedToText(t *testing.T) {
	onQueues(t, "10s", func(t *testing.T, box *Sandbox) {
		source := box.Start(`ss-source | ss-route -o ${Q}work`)
		first := box.Start(`ss-route -i ${Q}work -o out.ss`)
		source.Send("needle\n")
		box.Await("grep -q needle out.ss")
		box.Write("text", "mine\n")
		for file, says := range map[string]string{"out.ss": "another process", "text": "not frames"} {
			if r := box.Expect(1, `ss-route -i ${Q}work -o `+file); !strings.Contains(r.Stderr, says) {
				t.Error(r)
			}
		}
		source.CloseStdin()
		queueExpectAll(source, first)
		if box.Output("ss-sink -r -i out.ss; cat text") != "needle\nmine\n" {
			t.Error("a file was changed")
		}
	})
}

func TestStreamsInARow(t *testing.T) {
	onQueues(t, "10s", func(t *testing.T, box *Sandbox) {
		box.Expect(0, `set -e; seq 3 >a; seq 4 6 >b
			{ ss-source a; ss-source b; } | ss-route --sources 2 -o ${Q}both
			ss-source a | ss-route -o ${Q}more
			{ ss-route -i ${Q}both; ss-route -i ${Q}more; } | ss-window --size 2 | ss-sink -r out
			cat a b a | cmp - out`)
		for script, says := range map[string]string{
			`{ ss-source --state s1 a; ss-source --state s2 b; } | ss-sink -r out2`: "cannot be resumed",
			`ss-source a -o a.ss; ss-route -i a.ss -i <(cat a.ss) -o ${Q}twice`:     "the same records",
		} {
			if r := box.Run(script); r.Status == 0 || !strings.Contains(r.Stderr, says) {
				t.Errorf("%s: %v", script, r)
			}
		}
	})
}
