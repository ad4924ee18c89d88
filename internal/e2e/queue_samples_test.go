package e2e

import (
	"strings"
	"testing"

	"shellstreaming/internal/queue/jetstream/natstest"
)

// onSamples runs test on a hub's folder and on NATS streams, which are samples of the same queues.
func onSamples(t *testing.T, sample string, test func(t *testing.T, box *Sandbox)) {
	t.Parallel()
	t.Run("hub", func(t *testing.T) {
		t.Parallel()
		box := New(t)
		box.Expect(0, `cp -r "$ROOT/internal/queue/hub/testdata/`+sample+`" queues && ss-hub -d --dir queues`)
		box.Setenv("Q", "ss:")
		test(t, box)
	})
	t.Run("nats", func(t *testing.T) {
		t.Parallel()
		box, cluster := New(t), natstest.Start(t, 1)
		cluster.Load("../queue/jetstream/testdata/" + sample + ".jsonl")
		box.Setenv("Q", cluster.URL()+"/")
		test(t, box)
	})
}

// In the sample, two queues have had the first of their two sources, and their readers
// have left open windows: one by a signal, after 25 numbers, and one by being killed.
func TestQueuesOfVersion1Open(t *testing.T) {
	onSamples(t, "v1-windows", func(t *testing.T, box *Sandbox) {
		box.Expect(0, `seq 26 33 | ss-source | ss-route --sources 2 -o ${Q}counted`)
		box.Expect(0, `echo 1700000103,b | ss-source --format csv --columns t:time,k | ss-route --sources 2 -o ${Q}timed`)
		for script, want := range map[string]string{
			`ss-route -i ${Q}waiting --ordered | ss-sink -r | paste -sd,`: "1,2,3,4,5\n",

			`ss-route -i ${Q}counted | ss-window --size 10 | ss-shell -- paste -sd, | ss-sink -r`: "21,22,23,24,25,26,27,28,29,30\n31,32,33\n",

			`ss-route -i ${Q}timed | ss-window --time t --size 1m --key k | ss-shell -- paste -sd' ' | ss-sink -r`: "1700000041,a 1700000050,a\n1700000042,b\n1700000102,a\n1700000101,b 1700000103,b\n",
		} {
			if got := box.Output(script); got != want {
				t.Errorf("%s: got %q, want %q", script, got, want)
			}
		}
		if r := box.Expect(1, `ss-route -i ${Q}ended --ordered >/dev/null`); !strings.Contains(r.Stderr, "SS_JOB") {
			t.Errorf("a queue that had ended: %v", r)
		}
	})
}

// In the sample, a reader has left a window of 1,003 numbers from four of five sources, in a note of several pieces.
func TestQueuesOfVersion2Open(t *testing.T) {
	onSamples(t, "v2-pieces", func(_ *testing.T, box *Sandbox) {
		box.Expect(0, `echo 1004 | ss-source | ss-route --sources 5 -o ${Q}counted`)
		box.Expect(0, `ss-route -i ${Q}counted | ss-window --size 2000 | ss-sink -r | cmp - <(seq 1004)`)
	})
}
