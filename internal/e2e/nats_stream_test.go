package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	js "github.com/nats-io/nats.go/jetstream"

	"shellstreaming/internal/link/linktest"
	"shellstreaming/internal/queue/jetstream/natstest"
)

// These tests are for reading the streams of other programs.

// natsStream makes a stream, and publishes the numbers from 1 to count on its first subject.
func natsStream(box *Sandbox, api js.JetStream, cfg js.StreamConfig, count int) js.Stream {
	box.t.Helper()
	stream, err := api.CreateStream(box.t.Context(), cfg)
	box.check(err)
	for n := 1; n <= count; n++ {
		_, err := api.Publish(box.t.Context(), cfg.Subjects[0], fmt.Append(nil, n))
		box.check(err)
	}
	return stream
}

func natsInfo(box *Sandbox, stream js.Stream) *js.StreamInfo {
	box.t.Helper()
	info, err := stream.Info(box.t.Context())
	box.check(err)
	return info
}

func TestNATSPlainStream(t *testing.T) {
	box, cluster := natsBox(t, 1, natstest.Options{})
	api := cluster.Connect()
	orders, err := api.CreateStream(t.Context(), js.StreamConfig{Name: "ORDERS", Subjects: []string{"orders.*"}})
	box.check(err)
	publish := func(subject string, texts ...string) {
		for _, text := range texts {
			_, err := api.Publish(t.Context(), subject, []byte(text))
			box.check(err)
		}
	}
	natsWant(t, box.Output(`ss-route -i $N/stream:ORDERS | ss-sink`), "^$")
	publish("orders.eu", "one", "two\nlines", "")
	publish("orders.us", "three\n")
	natsWant(t, box.Output(`ss-route -i $N/stream:ORDERS | ss-sink`), `^{"line":"one"}\n{"line":"two\\nlines"}\n{"line":""}\n{"line":"three"}\n$`)
	natsWant(t, box.Output(`ss-route -i $N/stream:ORDERS:orders.us | ss-sink -r`), "^three\n$")

	// The next run goes on from there. It is killed with a record in a window, which the run after it completes.
	const windows = `ss-route -i $N/stream:ORDERS --nats-follow --nats-lease 1s | ss-window --size 2 | ss-shell -- paste -s | ss-sink -r out`
	box.Start(windows)
	publish("orders.eu", "a", "b", "c")
	box.Await(`grep -q b out`)
	box.KillAll()
	publish("orders.eu", "d")
	box.Expect(0, strings.Replace(windows, "--nats-follow", "", 1))
	natsWant(t, box.Read("out"), "^a\tb\nc\td\n$")

	box.Expect(0, `seq 5000 | ss-source | ss-route -o $N/subject:orders.out
		ss-route -i $N/stream:ORDERS:orders.out | ss-sink -r | cmp - <(seq 5000)`)
	last, err := orders.GetLastMsgForSubject(t.Context(), "orders.out")
	box.check(err)
	natsWant(t, string(last.Data), "^5000$")
	natsWant(t, box.Expect(2, `ss-route -i $N/orders.eu --nats-format jsonl >/dev/null`).Stderr, "subject:SUBJECT")
	natsWant(t, box.Expect(1, `ss-route -i $N/stream:NONE >/dev/null`).Stderr, "has no stream NONE")
	natsWant(t, box.Expect(2, `echo x | ss-source | ss-route -o "$N/subject:orders.*"`).Stderr, "bad subject")
	natsWant(t, box.Expect(1, `ss-route -o $N/subject:orders.out < <(head -c 2000000 /dev/zero | ss-source)`).Stderr, "does not fit in a NATS message")
}

// A stream drops a message whose id it has seen. Only a true repeat may share one.
func TestNATSPlainRepeats(t *testing.T) {
	box, cluster := natsBox(t, 1, natstest.Options{})
	_, err := cluster.Connect().CreateStream(t.Context(), js.StreamConfig{Name: "S", Subjects: []string{"s.*"}})
	box.check(err)
	natsWant(t, box.Output(`set -e; printf 'a\na\n' | ss-source >in.ss
		for subject in s.one s.one s.two; do ss-route -i in.ss -o $N/subject:$subject; done
		ss-shell -i in.ss -- tr a b | ss-route -o $N/subject:s.one
		ss-route -i $N/stream:S | ss-sink -r`), "^a\na\na\na\nb\nb\n$")
}

func TestNATSBookmarkKnowsItsStream(t *testing.T) {
	box, cluster := natsBox(t, 1, natstest.Options{})
	create := func(api js.JetStream) {
		_, err := api.CreateStream(t.Context(), js.StreamConfig{Name: "S", Subjects: []string{"s"}})
		box.check(err)
	}
	const fill, read = `seq 3 | ss-source | ss-route -o $N/subject:s; `, `ss-route -i $N/stream:S | ss-sink -r`
	create(cluster.Connect())
	natsWant(t, box.Output(fill+read), "^1\n2\n3\n$")
	cluster.Restart(0)
	again := box.Expect(0, read)
	natsWant(t, again.Stdout+again.Stderr, "^ss-route: stream:S has nothing new.*SS_JOB.*\n$")

	api := cluster.Connect()
	box.check(api.DeleteStream(t.Context(), "S"))
	create(api)
	natsWant(t, box.Expect(3, fill+fill+read).Stderr, "stream S has been made anew.*--nats-rm")
	natsWant(t, box.Output(`ss-route --nats-rm $N/stream:S && `+read), "^(1\n2\n3\n){2}$")
}

func TestNATSStreamOvertakesItsReader(t *testing.T) {
	box, cluster := natsBox(t, 1, natstest.Options{})
	_, err := cluster.Connect().CreateStream(t.Context(), js.StreamConfig{Name: "S", Subjects: []string{"s"}, MaxMsgs: 100})
	box.check(err)
	reader := box.Start(`ss-route -i $N/stream:S --nats-follow --prefetch 1 |
		ss-shell -c 'touch busy; until [ -e go ]; do sleep 0.05; done; cat' | ss-sink -r`)
	box.Expect(0, `echo first | ss-source | ss-route -o $N/subject:s`)
	box.Await(`test -e busy`)
	box.Expect(0, `seq 20000 | ss-source | ss-route -o $N/subject:s && touch go`)
	reader.AwaitStdout("\n20000\n")
	reader.AwaitStderr("stream S drops messages before this pipeline has read them")
}

func TestNATSStreamThatHasDroppedUnreadMessagesIsAFailure(t *testing.T) {
	box, cluster := natsBox(t, 1, natstest.Options{})
	_, err := cluster.Connect().CreateStream(t.Context(), js.StreamConfig{Name: "S", Subjects: []string{"s"}, MaxMsgs: 2})
	box.check(err)
	const job = ` | ss-source | ss-route -o $N/subject:s && ss-route -i $N/stream:S | ss-sink -r`
	box.Expect(0, `seq 2`+job)
	r := box.Expect(1, `seq 3 7`+job)
	natsWant(t, r.Stdout, "^6\n7\n$")
	natsWant(t, r.Stderr, "dropped its messages 3 to 5")
}

func TestNATSReadingChangesNoStream(t *testing.T) {
	box, cluster := natsBox(t, 1, natstest.Options{})
	api := cluster.Connect()
	for name, c := range map[string]struct {
		retention js.RetentionPolicy
		status    int
		want      string
	}{
		"LIMITS":   {js.LimitsPolicy, 0, "^1\n2\n3\n$"},
		"INTEREST": {js.InterestPolicy, 1, "^ss-route: stream INTEREST has interest retention.*limits retention"},
		"WORK":     {js.WorkQueuePolicy, 1, "^ss-route: stream WORK is a work queue.*limits retention"},
	} {
		stream := natsStream(box, api, js.StreamConfig{Name: name, Subjects: []string{name}, Retention: c.retention}, 0)
		_, err := stream.CreateConsumer(t.Context(), js.ConsumerConfig{Durable: "owner"})
		box.check(err)
		box.Expect(0, `seq 3 | ss-source | ss-route -o $N/subject:`+name)
		before := natsInfo(box, stream)
		for _, endpoint := range []string{name, name + ":" + name} {
			r := box.Expect(c.status, `ss-route -i $N/stream:`+endpoint+` | ss-sink -r; exit ${PIPESTATUS[0]}`)
			natsWant(t, r.Stdout+r.Stderr, c.want)
		}
		after := natsInfo(box, stream)
		if got, want := fmt.Sprint(after.Config, after.State), fmt.Sprint(before.Config, before.State); got != want || after.State.Msgs != 3 {
			t.Errorf("stream %s was %s, and is %s", name, want, got)
		}
	}
	natsWant(t, box.Output(`ss-route --nats-list $N | awk 'NR > 1 { print $1 }'`), "^stream:LIMITS\nstream:LIMITS:LIMITS\n$")
}

func TestNATSFollowerLeavesAStreamThatGetsInterestRetention(t *testing.T) {
	box, cluster := natsBox(t, 1, natstest.Options{})
	api := cluster.Connect()
	cfg := js.StreamConfig{Name: "S", Subjects: []string{"s"}}
	natsStream(box, api, cfg, 1)
	reader := box.Start(`ss-route -i $N/stream:S --nats-follow | ss-sink -r`)
	reader.AwaitStdout("1\n")
	cfg.Retention = js.InterestPolicy
	_, err := api.UpdateStream(t.Context(), cfg)
	box.check(err)
	reader.Await("its end", func() bool {
		_, err := api.Publish(t.Context(), "s", nil)
		box.check(err)
		return !reader.Running()
	})
	natsWant(t, reader.Wait().Stderr, "stream S has interest retention")
}

// Version 2.10 gives a stream a new time of creation on the way.
func TestNATSBookmarkOutlivesAnUpdateOfItsStream(t *testing.T) {
	box, cluster := natsBox(t, 1, natstest.Options{})
	cfg := js.StreamConfig{Name: "S", Subjects: []string{"s"}}
	natsStream(box, cluster.Connect(), cfg, 2)
	const read = `ss-route -i $N/stream:S | ss-sink -r`
	natsWant(t, box.Output(read), "^1\n2\n$")
	for _, limit := range []int64{10, 1} { // with the second, the bookmark's message has gone
		cluster.Restart(0)
		cfg.MaxMsgs = limit
		_, err := cluster.Connect().UpdateStream(t.Context(), cfg)
		box.check(err)
		cluster.Restart(0)
		natsWant(t, box.Output(`echo more | ss-source | ss-route -o $N/subject:s && `+read), "^more\n$")
	}
}

// A mirror keeps the times of its origin, so a new one may hold only messages that are older than the bookmark.
func TestNATSBookmarkKnowsItsMirror(t *testing.T) {
	box, cluster := natsBox(t, 1, natstest.Options{})
	api := cluster.Connect()
	natsStream(box, api, js.StreamConfig{Name: "OLD", Subjects: []string{"old"}}, 3)
	natsStream(box, api, js.StreamConfig{Name: "NEW", Subjects: []string{"new"}}, 2)
	readMirror := func(origin string, count uint64) Result {
		mirror := natsStream(box, api, js.StreamConfig{Name: "M", Mirror: &js.StreamSource{Name: origin}}, 0)
		defer func() { box.check(api.DeleteStream(t.Context(), "M")) }()
		Eventually(t, "the mirror to fill", func() bool { return natsInfo(box, mirror).State.Msgs == count })
		return box.Run(`ss-route -i $N/stream:M | ss-sink -r`)
	}
	natsWant(t, readMirror("NEW", 2).Stdout, "^1\n2\n$")
	natsWant(t, readMirror("OLD", 3).Stderr, "stream M has been made anew")
	box.Expect(0, `echo more | ss-source | ss-route -o $N/subject:new`)
	natsWant(t, readMirror("NEW", 3).Stdout, "^more\n$")
}

// In the sample, a bookmark with no time of its message stands after the second of a stream S.
func TestNATSBookmarkOfVersion1Opens(t *testing.T) {
	for name, streamIsOlder := range map[string]bool{"its own stream": true, "a later stream": false} {
		t.Run(name, func(t *testing.T) {
			box, cluster := natsBox(t, 1, natstest.Options{})
			const sample, read = "../queue/jetstream/testdata/v1-bookmark.jsonl", `ss-route -i $N/stream:S | ss-sink -r`
			cfg := js.StreamConfig{Name: "S", Subjects: []string{"s"}}
			if streamIsOlder {
				natsStream(box, cluster.Connect(), cfg, 4)
				cluster.Load(sample)
				natsWant(t, box.Output(read), "^3\n4\n$")
				return
			}
			cluster.Load(sample)
			natsStream(box, cluster.Connect(), cfg, 4)
			natsWant(t, box.Expect(3, read).Stderr, "stream S has been made anew")
		})
	}
}

func TestNATSStreamThatLimitsItsConsumers(t *testing.T) {
	box, cluster := natsBox(t, 1, natstest.Options{JetStream: "limits {max_request_batch: 100}"})
	api := cluster.Connect()
	limits := js.StreamConsumerLimits{InactiveThreshold: 100 * time.Millisecond, MaxAckPending: 10}
	stream := natsStream(box, api, js.StreamConfig{Name: "S", Subjects: []string{"s"}, ConsumerLimits: limits, MaxConsumers: 1}, 0)
	box.Expect(0, `seq -f %0100g 20000 | tee in | ss-source | ss-route -o $N/subject:s`)

	// The pipeline stands still until the server has dropped its consumer.
	reader := box.Start(`ss-route -i $N/stream:S --prefetch 1 |
		ss-shell --handfuls -c 'touch busy; until [ -e go ]; do sleep 0.05; done; cat' | ss-sink -r | cmp - in`)
	box.Await(`test -e busy`)
	Eventually(t, "the consumer to expire", func() bool { return natsInfo(box, stream).State.Consumers == 0 })
	box.Write("go", "")
	reader.Expect(0)

	taken := natsStream(box, api, js.StreamConfig{Name: "TAKEN", MaxConsumers: 1}, 0)
	_, err := taken.CreateConsumer(t.Context(), js.ConsumerConfig{Durable: "owner"})
	box.check(err)
	natsWant(t, box.Expect(1, `ss-route -i $N/stream:TAKEN >/dev/null`).Stderr, "raise max_consumers")
}

// The server adds up to a second to the threshold, and the first pull comes two round trips after the consumer.
func TestNATSNamesAThresholdThatIsTooShortForTheLink(t *testing.T) {
	box, cluster := natsBox(t, 1, natstest.Options{})
	limits := js.StreamConsumerLimits{InactiveThreshold: time.Millisecond}
	natsStream(box, cluster.Connect(), js.StreamConfig{Name: "S", Subjects: []string{"s"}, ConsumerLimits: limits}, 3)
	proxy := linktest.Start(t, cluster.Addr(0), linktest.Network{Delay: 300 * time.Millisecond})
	box.Start(`ss-route -i nats://` + proxy.Addr() + `/stream:S | ss-sink`).AwaitStderr("raise inactive_threshold (1ms)")
}
