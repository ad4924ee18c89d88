package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	js "github.com/nats-io/nats.go/jetstream"

	"shellstreaming/internal/queue/jetstream/natstest"
)

// These tests are for who confirms the records that are published on a subject.

// natsLeaf starts a server with a JetStream of domain hub, and a leaf node of it, whose URL is $N.
func natsLeaf(t *testing.T, leaf natstest.Options) (*Sandbox, js.JetStream) {
	port := FreePort(t)
	box, hub := natsBox(t, 1, natstest.Options{JetStream: "domain: hub", Config: fmt.Sprintf("leafnodes {listen: 127.0.0.1:%d}", port)})
	leaf.Config = fmt.Sprintf("leafnodes {remotes: [{url: nats://127.0.0.1:%d}]}", port)
	box.Setenv("N", natstest.StartWith(t, 1, leaf).URL())
	box.Await(`ss-route --nats-domain hub --nats-list $N`)
	return box, hub.Connect()
}

// natsElsewhere runs test where api is the JetStream of another account or domain than that of $N, which gets the subjects s.*.
func natsElsewhere(t *testing.T, test func(t *testing.T, box *Sandbox, api js.JetStream)) {
	t.Parallel()
	for name, own := range map[string]string{"account": "", "account, beside one's own": "jetstream: on,"} {
		t.Run(name, func(t *testing.T) {
			box, cluster := natsBox(t, 1, natstest.Options{Config: `no_auth_user: guest, accounts {
				OWNER {jetstream: on, users: [{user: owner, password: p}], exports: [{service: "s.*"}]}
				GUEST {` + own + ` users: [{user: guest, password: p}], imports: [{service: {account: OWNER, subject: "s.*"}}]} }`})
			test(t, box, cluster.Connect(nats.UserInfo("owner", "p")))
		})
	}
	for name, leaf := range map[string]natstest.Options{"domain": {NoJetStream: true}, "domain, beside one's own": {JetStream: "domain: leaf"}} {
		t.Run(name, func(t *testing.T) {
			box, api := natsLeaf(t, leaf)
			test(t, box, api)
		})
	}
}

func TestNATSStreamElsewhereConfirms(t *testing.T) {
	natsElsewhere(t, func(t *testing.T, box *Sandbox, api js.JetStream) {
		natsStream(box, api, js.StreamConfig{Name: "FULL", Subjects: []string{"s.full"}, MaxMsgs: 2, Discard: js.DiscardNew}, 0)
		natsStream(box, api, js.StreamConfig{Name: "SMALL", Subjects: []string{"s.small"}, MaxMsgSize: 500}, 0)
		all := natsStream(box, api, js.StreamConfig{Name: "ALL", Subjects: []string{"s.all", "s.ready"}}, 0)
		// A leaf node learns of subjects a moment later, and in order.
		box.Await(`echo | ss-source | ss-route --nats-confirm always -o $N/subject:s.ready`)
		before := natsInfo(box, all).State.Msgs

		full := box.Start(`seq 5 | ss-source | ss-route -o $N/subject:s.full`)
		natsWant(t, box.Expect(0, `seq 5000 | ss-source | ss-route -o $N/subject:s.all`).Stderr, "^$")
		if got := natsInfo(box, all).State.Msgs - before; got != 5000 {
			t.Errorf("%d of 5000 are stored", got)
		}
		for _, records := range []string{`1 2 $(printf %0600d 3) 4`, `$(printf %0600d 1)`} {
			r := box.Expect(1, `printf '%s\n' `+records+` | ss-source | ss-route -o $N/subject:s.small`)
			natsWant(t, r.Stderr, "stream SMALL refuses a record on s.small.*max_msg_size")
		}
		natsWant(t, full.Expect(1).Stderr, "stream FULL, which takes s.full, is out of space")
	})
}

func TestNATSFullStreamIsWaitedFor(t *testing.T) {
	t.Parallel()
	for _, nodes := range []int{1, 3} {
		t.Run(fmt.Sprint(nodes, " servers"), func(t *testing.T) {
			box, cluster := natsBox(t, nodes, natstest.Options{})
			api := cluster.Connect()
			cfg := js.StreamConfig{Name: "S", Subjects: []string{"s"}, MaxMsgs: 2, Discard: js.DiscardNew, Replicas: nodes}
			natsStream(box, api, cfg, 0)
			writer := box.Start(`seq 50 | ss-source | ss-route -o $N/subject:s`)
			writer.AwaitStderr("waiting: stream S, which takes s, is out of space")
			cfg.MaxMsgs = 100
			_, err := api.UpdateStream(t.Context(), cfg)
			box.check(err)
			writer.Expect(0)
			box.Expect(0, `ss-route -i $N/stream:S | ss-sink -r | sort -n | cmp - <(seq 50)`)
		})
	}
}

func TestNATSPublishesWithNoConfirmation(t *testing.T) {
	box, cluster := natsBox(t, 1, natstest.Options{Config: `no_auth_user: all, authorization { users: [
		{user: all, password: p},
		{user: plain, password: p, permissions: {publish: ["s.*"]}},
		{user: deaf, password: p, permissions: {publish: ["s.*"], subscribe: {deny: [">"]}}} ] }`})
	box.Setenv("A", cluster.Addr(0))
	api := cluster.Connect()
	stream := natsStream(box, api, js.StreamConfig{Name: "S", Subjects: []string{"s.stored"}}, 0)
	mute := natsStream(box, api, js.StreamConfig{Name: "MUTE", Subjects: []string{"s.mute"}, NoAck: true}, 0)
	// What this listener answers is no receipt.
	heard := make(chan string, 100)
	_, err := api.Conn().Subscribe("s.*", func(msg *nats.Msg) {
		_ = msg.Respond([]byte(`{"ok":true}`))
		heard <- string(msg.Data)
	})
	box.check(err)
	box.check(api.Conn().Flush())

	const unconfirmed = `^ss-route: nothing confirms the records on s\.\w+: `
	for _, c := range []struct{ user, subject, want string }{
		{"all", "s.mute", unconfirmed + "stream MUTE has no_ack.*\n$"},
		{"all", "s.mute --nats-confirm never", "^$"},
		{"plain", "s.mute", unconfirmed + "no stream answers.*\n$"},
		{"plain", "s.stored", "^$"},
		{"deaf", "s.stored", unconfirmed + "this user may not subscribe to _INBOX.*\n$"},
	} {
		natsWant(t, box.Expect(0, `seq 3 | ss-source | ss-route -o nats://`+c.user+`:p@$A/subject:`+c.subject).Stderr, c.want)
		Eventually(t, "the listener to hear all", func() bool { return len(heard) >= 3 })
		natsWant(t, <-heard+<-heard+<-heard, "^123$")
	}
	Eventually(t, "each record to be stored once", func() bool {
		return natsInfo(box, stream).State.Msgs == 6 && natsInfo(box, mute).State.Msgs == 9
	})

	natsWant(t, box.Expect(0, `seq 3 | ss-source | ss-route -o $N/subject:nobody`).Stderr, "nothing confirms the records on nobody")
	for script, want := range map[string]string{
		`ss-route -o $N/subject:s.mute --nats-confirm always`:  "stream MUTE has no_ack",
		`SS_NATS_CONFIRM=always ss-route -o $N/subject:nobody`: "no stream answers",
		`ss-route -o nats://plain:p@$A/subject:forbidden`:      "Permissions Violation for Publish to .forbidden",
		`ss-route -o nats://deaf:p@$A/subject:forbidden`:       "Permissions Violation for Publish to .forbidden",
	} {
		natsWant(t, box.Expect(1, `seq 3 | ss-source | `+script).Stderr, want)
	}
}

func TestNATSStreamThatComesLateIsAFailure(t *testing.T) {
	box, cluster := natsBox(t, 1, natstest.Options{})
	writer := box.Start(`ss-source | ss-route -o $N/subject:s`)
	writer.Send("lost\n")
	writer.AwaitStderr("nothing confirms")
	natsStream(box, cluster.Connect(), js.StreamConfig{Name: "S", Subjects: []string{"s"}}, 0)
	Eventually(t, "the writer to notice the stream", func() bool {
		writer.Send("stored\n")
		return strings.Contains(writer.Stderr(), "a stream has begun to answer on s")
	})
	writer.CloseStdin()
	natsWant(t, writer.Expect(1).Stderr, "may lack the first")
}
