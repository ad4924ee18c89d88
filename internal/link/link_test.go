package link

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"shellstreaming/internal/link/linktest"
)

// The test binary doubles as the command at the far end of a Command.
func TestMain(m *testing.M) {
	if os.Getenv("LINK_TEST_ATTACH") != "" {
		conn, _ := Stdio()
		if s, err := Server(context.Background(), conn, Config{}); err == nil {
			echo(s)
			_ = s.Close()
		}
		return
	}
	goleak.VerifyTestMain(m)
}

func must[T any](v T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return v
	}
}

func secure(t testing.TB) Config {
	return Config{Keys: must(DeriveKeys([]byte(NewSecret())))(t), HandshakeTimeout: time.Minute}
}

func echo(s *Session) {
	var wg sync.WaitGroup
	defer wg.Wait()
	for {
		st, err := s.Accept()
		if err != nil {
			return
		}
		wg.Go(func() {
			_, _ = io.Copy(st, st)
			_ = st.Close()
		})
	}
}

// serve returns the address of a server, and the refusals that it reports.
func serve(t testing.TB, cfg Config, handle func(*Session)) (string, <-chan error) {
	ln := must(net.Listen("tcp", "127.0.0.1:0"))(t)
	refusals := make(chan error, 1024)
	var wg sync.WaitGroup
	wg.Go(func() { Serve(t.Context(), ln, cfg, handle, func(_ net.Addr, err error) { refusals <- err }) })
	t.Cleanup(wg.Wait)
	return ln.Addr().String(), refusals
}

func dial(t testing.TB, addr string, cfg Config) *Session {
	s := must(Dial(t.Context(), addr, cfg))(t)
	t.Cleanup(func() { _ = s.Close() })
	return s
}

// pair returns both ends of a session, and the proxy between them.
func pair(t testing.TB, cfg Config, network linktest.Network) (client, server *Session, proxy *linktest.Proxy) {
	sessions := make(chan *Session, 1)
	addr, _ := serve(t, cfg, func(s *Session) {
		sessions <- s
		<-s.ctx.Done()
	})
	proxy = linktest.Start(t, addr, network)
	return dial(t, proxy.Addr(), cfg), <-sessions, proxy
}

func streamPair(t testing.TB, a, b *Session) (near, far *Stream) {
	return must(a.Open())(t), must(b.Accept())(t)
}

func openStreams(s *Session) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.streams)
}

func eventually(t *testing.T, what string, ok func() bool) {
	t.Helper()
	for limit := time.Now().Add(time.Minute); !ok(); time.Sleep(time.Millisecond) {
		if time.Now().After(limit) {
			t.Fatal("never happened: " + what)
		}
	}
}

func logText(seed uint64, size int) []byte {
	rng := rand.New(rand.NewPCG(seed, 0))
	var b []byte
	for i := 0; len(b) < size; i++ {
		b = fmt.Appendf(b, `192.0.2.%d - - [17/May/2015:10:%02d:%02d +0000] "GET /articles/%d/index.html HTTP/1.1" 200 %d "-" "Mozilla/5.0 (X11; Linux x86_64; rv:%d.0) Gecko/20100101 Firefox"`+"\n",
			rng.IntN(256), i/600%60, i/10%60, rng.IntN(500), rng.IntN(50000), rng.IntN(8))
	}
	return b[:size]
}

// roundTrip sends data to an echo, in writes of random sizes.
func roundTrip(s *Session, data []byte) error {
	st, err := s.Open()
	if err != nil {
		return err
	}
	defer func() { _ = st.Close() }()
	go func() {
		rng := rand.New(rand.NewPCG(uint64(len(data)), 0))
		for rest := data; len(rest) > 0; {
			n, err := st.Write(rest[:min(len(rest), 1+rng.IntN(1<<rng.IntN(22)))])
			rest = rest[n:]
			if err != nil {
				return
			}
		}
		_ = st.CloseWrite()
	}()
	got, err := io.ReadAll(st)
	if err == nil && !bytes.Equal(got, data) {
		err = fmt.Errorf("sent %d bytes, and got %d others", len(data), len(got))
	}
	return err
}

func TestStreamsKeepTheirBytes(t *testing.T) {
	zstd := secure(t)
	zstd.Compress = CompressZstd
	for name, cfg := range map[string]Config{
		"plain": {Insecure: true}, "tls": secure(t), "tls and zstd": zstd,
		"no coalescing": {Insecure: true, FlushBytes: 1}, "huge flush": {Insecure: true, FlushBytes: 1 << 30},
	} {
		t.Run(name, func(t *testing.T) {
			client, server, proxy := pair(t, cfg, linktest.Network{})
			go echo(server)
			go echo(client)
			var wg sync.WaitGroup
			for i := range 24 {
				data := logText(uint64(i), 1<<i/2)
				if i%3 == 0 {
					_, _ = rand.NewChaCha8([32]byte{byte(i)}).Read(data)
				}
				wg.Go(func() {
					if err := roundTrip([]*Session{client, server}[i%2], data); err != nil {
						t.Error(err)
					}
				})
			}
			wg.Wait()
			eventually(t, "all streams are forgotten", func() bool { return openStreams(client)+openStreams(server) == 0 })
			eventually(t, "the counters agree with the proxy's", func() bool {
				up, down := proxy.Bytes()
				s := client.Stats()
				return s.Sent == uint64(up) && s.Received == uint64(down)
			})
			if n, _ := proxy.Connections(); n != 1 {
				t.Errorf("%d connections", n)
			}
		})
	}
}

func TestCompression(t *testing.T) {
	text := logText(1, 2<<20)
	for _, c := range []struct {
		client, server Compression
		want           bool
	}{{CompressAuto, CompressAuto, false}, {CompressAuto, CompressZstd, true}, {CompressZstd, CompressAuto, true}, {CompressZstd, CompressNone, false}} {
		addr, _ := serve(t, Config{Insecure: true, Compress: c.server}, echo)
		s := dial(t, addr, Config{Insecure: true, Compress: c.client})
		if err := roundTrip(s, text); err != nil {
			t.Fatal(err)
		}
		if st := s.Stats(); (s.wire.terms.compress == CompressZstd) != c.want || (max(st.Sent, st.Received) < uint64(len(text)/5)) != c.want {
			t.Errorf("%+v: %+v", c, st)
		}
	}
}

func TestCoalescing(t *testing.T) {
	client, server, _ := pair(t, Config{Insecure: true, FlushAfter: time.Hour, FlushBytes: 10_000}, linktest.Network{})
	near, far := streamPair(t, client, server)
	must(near.Write([]byte("x")))(t)
	must(far.Read(make([]byte, 1)))(t) // a quiet link does not wait for its hour

	before := client.sock.writes.Load()
	for range 500 {
		must(near.Write(make([]byte, 100)))(t)
	}
	must(io.ReadFull(far, make([]byte, 40_000)))(t)
	if n := client.sock.writes.Load() - before; n > 25 {
		t.Errorf("500 small writes made %d on the socket", n)
	}
	_ = client.Close() // which sends the rest
	if rest, err := io.ReadAll(far); len(rest) != 10_000 || !errors.Is(err, ErrDown) {
		t.Errorf("after Close: %d bytes, %v", len(rest), err)
	}
}

func TestStalledStreamsAreBoundedAndHoldUpNobody(t *testing.T) {
	client, server, _ := pair(t, Config{Insecure: true}, linktest.Network{})
	const stalled = 100
	flood := make([]byte, sharedCredit)
	errs := make(chan error, stalled)
	var fars []*Stream
	for range stalled {
		near, far := streamPair(t, client, server)
		fars = append(fars, far)
		go func() {
			_, err := near.Write(flood)
			_ = near.Close()
			errs <- err
		}()
	}
	eventually(t, "the shared credit is used up", func() bool { return server.Stats().Received > sharedCredit })
	go echo(server)
	if err := roundTrip(client, logText(1, 1<<20)); err != nil {
		t.Fatal(err)
	}
	if got := server.Stats().Received; got > sharedCredit+stalled*ownCredit+2<<20 {
		t.Errorf("%d bytes were sent to streams that nobody reads", got)
	}
	for _, far := range fars {
		_ = far.Close()
		if err := <-errs; !errors.Is(err, ErrStreamClosed) {
			t.Fatalf("a writer to a closed stream got %v", err)
		}
	}
	eventually(t, "the credit is back", func() bool {
		client.mu.Lock()
		defer client.mu.Unlock()
		return client.lent == 0 && len(client.streams) == 0
	})
}

func TestWhatHasArrivedWaitsForNoLaterFrame(t *testing.T) {
	client, server, proxy := pair(t, Config{Insecure: true}, linktest.Network{Rate: 20_000})
	near, far := streamPair(t, client, server)
	for _, size := range []int{1000, maxChunk} {
		before := server.Stats().Received
		must(near.Write(make([]byte, size)))(t)
		eventually(t, "it starts to arrive", func() bool { return server.Stats().Received >= before+1000 })
	}
	proxy.Cut()
	must(io.ReadFull(far, make([]byte, 1000)))(t)
	if err := server.Err(); err != nil {
		t.Errorf("the read waited until the link was given up: %v", err)
	}
}

func TestDeadlinesAndClose(t *testing.T) {
	client, server, proxy := pair(t, Config{Insecure: true}, linktest.Network{})
	near, _ := streamPair(t, client, server)
	proxy.Cut()
	_ = near.SetDeadline(time.Now().Add(20 * time.Millisecond))
	calls := []func([]byte) (int, error){near.Read, near.Write}
	for _, call := range calls {
		if _, err := call(make([]byte, sharedCredit)); !errors.Is(err, os.ErrDeadlineExceeded) {
			t.Errorf("past the deadline: %v", err)
		}
	}
	_ = near.SetDeadline(time.Time{})
	var wg sync.WaitGroup
	for _, call := range calls {
		wg.Go(func() {
			if _, err := call(make([]byte, sharedCredit)); !errors.Is(err, net.ErrClosed) {
				t.Errorf("closed: %v", err)
			}
		})
	}
	_ = near.Close()
	wg.Wait()
	_ = client.Close() // returns although the link is cut
}

func TestStreamLimit(t *testing.T) {
	addr, _ := serve(t, Config{Insecure: true, MaxStreams: 2}, echo)
	s := dial(t, addr, Config{Insecure: true, MaxStreams: 3})
	first, _, third := must(s.Open())(t), must(s.Open())(t), must(s.Open())(t)
	if _, err := s.Open(); !errors.Is(err, ErrTooManyStreams) {
		t.Errorf("past our limit: %v", err)
	}
	if _, err := third.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
		t.Errorf("past their limit: %v", err)
	}
	_, _ = first.Close(), third.Close()
	eventually(t, "there is room again", func() bool { return roundTrip(s, []byte("x")) == nil })
}

func TestDeadLinkIsNoEOF(t *testing.T) {
	for want, harm := range map[string]func(*linktest.Proxy){"nothing heard for 2s": (*linktest.Proxy).Cut, "link down": (*linktest.Proxy).Drop} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			client, server, proxy := pair(t, Config{Insecure: true, DeadAfter: 2 * time.Second}, linktest.Network{})
			near, far := streamPair(t, client, server)
			idle := client.Stats().Received
			eventually(t, "heartbeats outlast DeadAfter", func() bool { return client.Stats().Received > idle+12*blockHeader+2*yamuxHeader })
			harm(proxy)
			for _, st := range []*Stream{near, far} {
				if _, err := st.Read(make([]byte, 1)); !errors.Is(err, ErrDown) || !strings.Contains(err.Error(), want) {
					t.Errorf("Read: %v", err)
				}
				if _, err := st.Write([]byte("x")); !errors.Is(err, ErrDown) {
					t.Errorf("Write: %v", err)
				}
			}
		})
	}
}

func TestMismatchIsRefusedOnBothEnds(t *testing.T) {
	// An end that knows the server's public key, but not the secret.
	hub := secure(t)
	half := secure(t)
	half.Keys.client.VerifyConnection = nil
	for _, c := range []struct {
		client, server Config
		says, hears    string
	}{
		{secure(t), hub, "different secrets", "different secrets"},
		{half, hub, "different secrets", "different secrets"},
		{Config{Insecure: true}, hub, "needs a secret", "is insecure"},
		{hub, Config{Insecure: true}, "is insecure", "needs a secret"},
		{Config{}, hub, "ss-hub keygen", ""},
	} {
		addr, refusals := serve(t, c.server, echo)
		if _, err := Dial(t.Context(), addr, c.client); !errors.Is(err, ErrRefused) || !strings.Contains(err.Error(), c.says) {
			t.Errorf("client: %v, want %q", err, c.says)
		}
		if err := <-refusals; !strings.Contains(err.Error(), c.hears) {
			t.Errorf("server: %v, want %q", err, c.hears)
		}
	}
}

func TestStrangers(t *testing.T) {
	for sent, want := range map[string]string{"G": "not an ss-hub", magic + "\x02\x01": "link version 2", "": "within 100ms"} {
		cfg := secure(t)
		if sent == "" {
			cfg.HandshakeTimeout = 100 * time.Millisecond
		}
		addr, refusals := serve(t, cfg, echo)
		conn := must(net.Dial("tcp", addr))(t)
		must(conn.Write([]byte(sent)))(t)
		if err := <-refusals; !strings.Contains(err.Error(), want) {
			t.Errorf("%q: %v", sent, err)
		}
		_, _ = io.Copy(io.Discard, conn) // the server hangs up
		_ = conn.Close()
	}
}

func TestSilentCallersLockNobodyOut(t *testing.T) {
	cfg := secure(t)
	addr, _ := serve(t, cfg, echo)
	for range maxGreeting + 10 {
		conn := must(net.Dial("tcp", addr))(t)
		t.Cleanup(func() { _ = conn.Close() })
	}
	if err := roundTrip(dial(t, addr, cfg), []byte("x")); err != nil {
		t.Error(err)
	}
}

func TestConfigFromEnv(t *testing.T) {
	dir, secret := t.TempDir(), NewSecret()
	for name, text := range map[string]string{"good": secret + "\r\n", "short": "hunter2\n"} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	t.Setenv("SS_INSECURE", "")
	for path, want := range map[string]string{"": "TCP needs a secret", dir + "/short": "keygen", dir + "/none": "no such file", secret: "must name a file"} {
		t.Setenv("SS_SECRET_FILE", path)
		if _, err := ConfigFromEnv(func(text string) { t.Error(text) }); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), secret) {
			t.Errorf("%q: %v", path, err)
		}
	}
	t.Setenv("SS_SECRET_FILE", dir+"/good")
	addr, _ := serve(t, Config{Keys: must(DeriveKeys([]byte(secret)))(t)}, echo)
	dial(t, addr, must(ConfigFromEnv(func(text string) { t.Error(text) }))(t))
	t.Setenv("SS_INSECURE", "1")
	if !must(ConfigFromEnv(func(text string) { t.Error(text) }))(t).Insecure {
		t.Error("SS_INSECURE=1 was ignored")
	}
}

func TestCommand(t *testing.T) {
	t.Setenv("LINK_TEST_ATTACH", "1")
	run := func(script string) (*Session, error) {
		return must(StartCommand("sh", exec.Command("sh", "-c", script, os.Args[0])))(t).Dial(t.Context(), Config{})
	}
	// A login script speaks first, and the command outstays its session.
	s := must(run(`printf 'You have mail.\n\211ss'; "$0"; exec sleep 999`))(t)
	if err := roundTrip(s, logText(1, 3<<20)); err != nil {
		t.Error(err)
	}
	_ = s.Close()
	if s.sock.Conn.(*Command).cmd.ProcessState == nil {
		t.Error("the command outlived the session")
	}
	for script, want := range map[string]string{
		`printf 'Permission \033denied\r\n' >&2; exit 255`: "exit status 255: Permission denied",
		`exec yes Welcome`: `began with "Welcome"`,
	} {
		if _, err := run(script); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", script, err)
		}
	}
}

func FuzzReceive(f *testing.F) {
	packed := encoder().EncodeAll(logText(1, 1000), nil)
	f.Add([]byte{blockS2, 0, 0, 3, 1, 0, 'x'})
	f.Add(append([]byte{blockZstd, 0, byte(len(packed) >> 8), byte(len(packed))}, packed...))
	f.Add([]byte("\x00\x00\x00\x02hi\x02\x00\x00\x00"))
	f.Add([]byte("motd\n" + magic + "\x01\x00"))
	f.Fuzz(func(t *testing.T, data []byte) {
		if readGreeting(bytes.NewReader(data), false, 16) == nil && !bytes.Contains(data, []byte(magic+"\x01\x00")) {
			t.Error("a greeting was found where there is none")
		}
		r := &blockReader{r: bufio.NewReader(bytes.NewReader(data)), timed: func(time.Duration) {}}
		_, _ = io.CopyN(io.Discard, r, 8*maxBlock)
		if len(r.unpacked) > maxBlock || len(r.block) > maxBlock {
			t.Error("a block passed the limit")
		}
	})
}
