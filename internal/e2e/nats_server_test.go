package e2e

import (
	"bufio"
	"fmt"
	"net"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/cespare/xxhash/v2"
	js "github.com/nats-io/nats.go/jetstream"

	"shellstreaming/internal/link/linktest"
	"shellstreaming/internal/queue/jetstream/natstest"
)

// These tests are for the versions and settings of servers, and the links to them.

// natsGreeter returns the URL of a server that only greets as version 2.9 does, and answers pings.
// The test fails if a client publishes anything to it.
func natsGreeter(box *Sandbox) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	box.check(err)
	var talks sync.WaitGroup
	box.t.Cleanup(func() {
		_ = listener.Close()
		box.KillAll()
		talks.Wait()
	})
	talk := func(conn net.Conn) {
		defer func() { _ = conn.Close() }()
		_, _ = fmt.Fprint(conn, `INFO {"version":"2.9.10","proto":1,"headers":true,"jetstream":true,"max_payload":1048576}`+"\r\n")
		for lines := bufio.NewScanner(conn); lines.Scan(); {
			switch verb, _, _ := strings.Cut(lines.Text(), " "); verb {
			case "PING":
				_, _ = fmt.Fprint(conn, "PONG\r\n")
			case "PUB", "HPUB":
				box.t.Errorf("a server that is too old was sent %s", lines.Text())
			}
		}
	}
	talks.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			talks.Go(func() { talk(conn) })
		}
	})
	return "nats://" + listener.Addr().String()
}

func natsWantTooOld(t *testing.T, box *Sandbox) {
	t.Helper()
	for _, script := range []string{`ss-route -i $N/q`, `seq 3 | ss-source | ss-route -o $N/q`, `ss-route -i $N/stream:S`, `ss-route --nats-list $N`} {
		natsWant(t, box.Expect(1, script+` >/dev/null`).Stderr, `is nats-server 2\.9\.\d+; queues and stream: need 2\.10 or later`)
	}
}

func TestNATSVersionIsCheckedFirst(t *testing.T) {
	t.Parallel()
	box := New(t)
	box.Setenv("N", natsGreeter(box))
	natsWantTooOld(t, box)
}

// natsLeftover makes the log of a queue q as a server before 2.10 keeps it, with no metadata.
func natsLeftover(box *Sandbox, api js.JetStream) {
	name := fmt.Sprintf("ss_q_%016x", xxhash.Sum64String("q"))
	natsStream(box, api, js.StreamConfig{Name: name, Description: "shellstreaming: the books of queue q"}, 0)
}

func natsWantStreams(t *testing.T, api js.JetStream, want string) {
	t.Helper()
	var names []string
	for name := range api.StreamNames(t.Context()).Name() {
		names = append(names, name)
	}
	natsWant(t, strings.Join(names, " "), want)
}

func TestNATSServerThatIsTooOld(t *testing.T) {
	program := os.Getenv("NATS_SERVER_TOO_OLD")
	if program == "" {
		t.Skip("make test-nats-least builds the server for this")
	}
	box, cluster := natsBox(t, 1, natstest.Options{Program: program})
	api := cluster.Connect()
	stream := natsStream(box, api, js.StreamConfig{Name: "S", Subjects: []string{"s"}}, 0)
	natsWantTooOld(t, box)
	natsWantStreams(t, api, "^S$")

	natsWant(t, box.Expect(0, `seq 3 | ss-source | ss-route -o $N/subject:s`).Stderr, "^$")
	natsWant(t, fmt.Sprint(natsInfo(box, stream).State.Msgs), "^3$")

	natsLeftover(box, api)
	box.Expect(0, `ss-route --nats-rm $N/q`)
	natsWantStreams(t, api, "^S$")
}

func TestNATSRemovesWhatAnOldServerKept(t *testing.T) {
	box, cluster := natsBox(t, 1, natstest.Options{})
	api := cluster.Connect()
	natsLeftover(box, api)
	natsStream(box, api, js.StreamConfig{Name: "COPY", Description: "shellstreaming: the books of queue q"}, 0)
	natsWant(t, box.Expect(1, `ss-route -i $N/q >/dev/null`).Stderr, "queue q was made by a nats-server older than 2.10.*--nats-rm")
	box.Expect(0, `ss-route --nats-rm $N/q && `+natsRoundTrip+`trip $N`)
	natsWantStreams(t, api, "^COPY$")
}

func TestNATSDomain(t *testing.T) {
	t.Parallel()
	for name, leaf := range map[string]natstest.Options{"has no JetStream": {NoJetStream: true}, "has no stream S": {JetStream: "domain: leaf"}} {
		t.Run(name, func(t *testing.T) {
			box, api := natsLeaf(t, leaf)
			natsStream(box, api, js.StreamConfig{Name: "S", Subjects: []string{"s"}}, 3)
			natsWant(t, box.Expect(1, `ss-route -i $N/stream:S >/dev/null`).Stderr, name+".*--nats-domain")
			natsWant(t, box.Expect(1, `ss-route -i $N/q --nats-domain typo >/dev/null`).Stderr, "no JetStream in domain typo")
			box.Setenv("SS_NATS_DOMAIN", "hub")
			natsWant(t, box.Output(`ss-route -i $N/stream:S | ss-sink -r`), "^1\n2\n3\n$")
			box.Expect(0, `seq 300000 | ss-source | ss-route -o $N/q && ss-route -i $N/q | ss-sink -r | cmp - <(seq 300000)`)
			natsWantStreams(t, api, "ss_q_")
			box.Expect(0, `ss-route --nats-rm $N/q && ss-route --nats-rm $N/stream:S`)
			natsWantStreams(t, api, "^S$")
		})
	}
}

func TestNATSAccountLimits(t *testing.T) {
	box, cluster := natsBox(t, 1, natstest.Options{Config: `no_auth_user: roomy, accounts {
		ROOMY {jetstream {max_bytes_required: true}, users: [{user: roomy, password: p}]}
		SMALL {jetstream {max_bytes_required: true, max_file: 20MB}, users: [{user: small, password: p}]}
		SHORT {jetstream {max_bytes_required: true, disk_max_stream_bytes: 10MB}, users: [{user: short, password: p}]}
		FEW {jetstream {max_streams: 1}, users: [{user: few, password: p}]} }`})
	box.Setenv("A", cluster.Addr(0))
	natsStream(box, cluster.Connect(), js.StreamConfig{Name: "S", Subjects: []string{"s"}, MaxBytes: 1 << 20}, 3)
	box.Expect(0, natsRoundTrip+`SS_NATS_SIZE=100M trip $N`)
	natsWant(t, box.Output(`ss-route -i $N/stream:S | ss-sink -r`), "^1\n2\n3\n$")
	natsWant(t, box.Expect(1, `ss-route -i nats://few:p@$A/q >/dev/null`).Stderr, "raise the account's max_streams")

	// Far more goes through the queue than its streams may hold.
	box.Expect(0, `head -c 12000000 /dev/urandom | base64 >in`)
	for _, user := range []string{"small", "short"} {
		box.Setenv("Q", "nats://"+user+":p@"+cluster.Addr(0)+"/q")
		natsWant(t, box.Expect(1, `ss-route -i $Q >/dev/null`).Stderr, "has max_bytes_required.*lower --nats-size")
		writer := box.Start(`ss-source in | ss-route --nats-size 2M -o $Q`)
		box.Expect(0, `ss-route --nats-size 2M -i $Q | ss-sink -r | cmp - in`)
		writer.Expect(0)
	}
}

func TestNATSHandshakeFirst(t *testing.T) {
	t.Parallel()
	box := New(t)
	natsCertificate(box)
	box.Setenv("NATS_CA", "cert.pem")
	start := func(first bool) string {
		return natstest.StartWith(t, 1, natstest.Options{Config: fmt.Sprintf(
			"tls {cert_file: %q, key_file: %q, timeout: 30, handshake_first: %v}", box.Path("cert.pem"), box.Path("key.pem"), first)}).URL()
	}
	box.Setenv("N", start(true))
	unaware := box.Start(`ss-route --nats-list $N`)
	box.Expect(0, natsRoundTrip+`SS_NATS_TLS_FIRST=1 trip $N`)
	natsWant(t, box.Expect(1, `ss-route --nats-tls-first --nats-list `+start(false)).Stderr, "only for a server whose tls block has handshake_first")
	natsWant(t, unaware.Expect(1).Stderr, "handshake_first, give --nats-tls-first")
}

// Each transfer takes longer than a request may wait for its answer on an idle link.
func TestNATSSendsAllOnceOverASlowLink(t *testing.T) {
	box, cluster := natsBox(t, 1, natstest.Options{})
	natsStream(box, cluster.Connect(), js.StreamConfig{Name: "S", Subjects: []string{"s.*"}}, 0)
	const size = 2_400_000
	box.Expect(0, `head -c 1800000 /dev/urandom | base64 -w 9999 >in
		ss-source in | ss-route -o $N/full && ss-source in | ss-route -o $N/subject:s.full`)
	proxies := map[*Job]*linktest.Proxy{}
	for _, script := range []string{
		`ss-source in | ss-route -o $SLOW/q && ss-route -i $N/q | ss-sink -r | cmp - in`,
		`ss-source in | ss-route -o $SLOW/subject:s.new && ss-route -i $N/stream:S:s.new | ss-sink -r | cmp - in`,
		`ss-source in | ss-route -o $SLOW/subject:nobody --nats-confirm never`,
		`ss-route -i $SLOW/full | ss-sink -r | cmp - in`,
		`ss-route -i $SLOW/stream:S:s.full | ss-sink -r | cmp - in`,
	} {
		proxy := linktest.Start(t, cluster.Addr(0), linktest.Network{Rate: 500_000})
		proxies[box.Start("SLOW=nats://"+proxy.Addr()+"; "+script)] = proxy
	}
	for job, proxy := range proxies {
		r := job.Expect(0)
		if up, down := proxy.Bytes(); up+down > size*5/4 {
			t.Errorf("%d bytes went up and %d down, for %d: %v", up, down, size, r)
		}
	}
}
