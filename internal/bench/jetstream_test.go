package bench

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	js "github.com/nats-io/nats.go/jetstream"

	"shellstreaming/internal/e2e"
	"shellstreaming/internal/queue/jetstream/natstest"
)

// BenchmarkJetStream passes the log through one server's file storage, written and read at once, and
// acknowledged. The peers are the bare client, with a message for each record and with 256 KB messages.
func BenchmarkJetStream(b *testing.B) {
	log, err := os.ReadFile(accessLog(b))
	if err != nil {
		b.Fatal(err)
	}
	server := natstest.Start(b, 1)
	box := e2e.New(b)
	box.Setenv("LOG", accessLog(b))
	box.Setenv("N", server.URL())
	ours := func(then string) time.Duration {
		defer box.Expect(0, `ss-route --nats-rm $N/q`)
		return box.Expect(0, `ss-source $LOG | ss-route -o $N/q & ss-route -i $N/q | ss-sink -r `+then+` && wait $!`).Elapsed
	}
	ours("| cmp - $LOG")
	// The bare client has its records in memory, and drops them. This is the nearest to that.
	box.Expect(0, `ss-source $LOG -o frames`)
	routeAlone := func() e2e.Result {
		defer box.Expect(0, `ss-route --nats-rm $N/q`)
		return box.Expect(0, `ss-route -i frames -o $N/q & ss-route -i $N/q --no-wait >/dev/null && wait $!`)
	}

	const sample = logLines / 5
	lines, large := slices.Collect(bytes.Lines(log))[:sample], slices.Collect(slices.Chunk(log, 256_000))
	var queued, alone, each, chunked timing
	for range runs() {
		queued.add(e2e.Result{Elapsed: ours(">/dev/null")})
		alone.add(routeAlone())
		chunked.add(e2e.Result{Elapsed: jetStreamBare(b, server, large, 32)})
		if each.spent < 10*time.Second {
			each.add(e2e.Result{Elapsed: jetStreamBare(b, server, lines, 2000)})
		}
	}
	rate := func(n int, t timing) float64 { return float64(n) / t.best.Seconds() }
	report(b, row{
		"records through JetStream", fmt.Sprintf("%.0f a second", rate(logLines, queued)), fmt.Sprintf("a message each %.0f", rate(sample, each)),
		rate(logLines, queued) / rate(sample, each), faster(10),
	})
	for i, t := range []timing{queued, alone} {
		report(b, row{
			"bytes through JetStream, " + []string{"source to sink", "ss-route alone"}[i],
			fmt.Sprintf("%.0f MB/s", rate(len(log), t)/1e6), fmt.Sprintf("256 KB messages %.0f MB/s", rate(len(log), chunked)/1e6),
			rate(len(log), t) / rate(len(log), chunked), faster(0.7),
		})
	}
}

// jetStreamBare times messages through a work queue, with window of them in flight on each side.
func jetStreamBare(b *testing.B, server *natstest.Cluster, messages [][]byte, window int) time.Duration {
	check := func(err error) {
		if err != nil {
			b.Fatal(err)
		}
	}
	writer, reader := server.Connect(), server.Connect()
	stream, err := reader.CreateStream(b.Context(), js.StreamConfig{Name: "bare", Storage: js.FileStorage, Retention: js.WorkQueuePolicy})
	check(err)
	consumer, err := stream.CreateConsumer(b.Context(), js.ConsumerConfig{Durable: "bare", AckPolicy: js.AckExplicitPolicy, MaxAckPending: -1})
	check(err)

	start, published := time.Now(), make(chan error, 1)
	go func() { published <- jetStreamPublish(writer, messages, window) }()
	incoming, err := consumer.Messages(js.PullMaxMessages(window))
	check(err)
	for i, want := range messages {
		msg, err := incoming.Next(js.NextMaxWait(time.Minute))
		check(err)
		if len(msg.Data()) != len(want) {
			b.Fatalf("message %d has %d bytes, not %d", i, len(msg.Data()), len(want))
		}
		if i < len(messages)-1 {
			check(msg.Ack())
		} else {
			check(msg.DoubleAck(b.Context()))
		}
	}
	check(<-published)
	took := time.Since(start)
	incoming.Stop()
	check(reader.DeleteStream(b.Context(), "bare"))
	return took
}

func jetStreamPublish(api js.JetStream, messages [][]byte, window int) (err error) {
	futures := make([]js.PubAckFuture, len(messages))
	for i := 0; i < len(messages)+window && err == nil; i++ {
		if i >= window {
			select {
			case <-futures[i-window].Ok():
			case err = <-futures[i-window].Err():
			}
		}
		if i < len(messages) && err == nil {
			futures[i], err = api.PublishAsync("bare", messages[i])
		}
	}
	return err
}
