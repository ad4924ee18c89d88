package link

import (
	"net"
	"testing"
	"time"

	"github.com/klauspost/compress/s2"

	"shellstreaming/internal/link/linktest"
)

// likeSSH is a TCP connection that passes for the stdio of a command.
type likeSSH struct{ net.Conn }

func (likeSSH) LocalAddr() net.Addr  { return stdioAddr("ssh") }
func (likeSSH) RemoteAddr() net.Addr { return stdioAddr("ssh") }

func TestLinkFindsItsPace(t *testing.T) {
	for name, network := range map[string]linktest.Network{"fast": {}, "slow": {Rate: 2 << 20}} {
		t.Run(name, func(t *testing.T) {
			ln := must(net.Listen("tcp", "127.0.0.1:0"))(t)
			defer func() { _ = ln.Close() }()
			near := must(net.Dial("tcp", linktest.Start(t, ln.Addr().String(), network).Addr()))(t)
			far, served := must(ln.Accept())(t), make(chan struct{})
			go func() {
				defer close(served)
				if s, err := Server(t.Context(), likeSSH{far}, Config{}); err == nil {
					echo(s)
					_ = s.Close()
				}
			}()
			s := must(start(t.Context(), likeSSH{near}, Config{}, true))(t)
			text := logText(1, 1<<20)
			// The size of what is sent shows which of the two has packed it.
			between := (len(s2.Encode(nil, text)) + len(encoder().EncodeAll(text, nil))) / 2
			eventually(t, "both ends send as suits the link", func() bool {
				before := s.Stats()
				if err := roundTrip(s, text); err != nil {
					t.Fatal(err)
				}
				sent, received := int(s.Stats().Sent-before.Sent), int(s.Stats().Received-before.Received)
				if name == "slow" {
					return max(sent, received) < between
				}
				return min(sent, received) > between && max(sent, received) < between+probeSize
			})
			_ = s.Close()
			<-served
		})
	}
}

func TestPacer(t *testing.T) {
	const size, blocks, slow = 256 << 10, 1000, 100 * time.Millisecond
	for _, c := range []struct {
		name  string
		paces []time.Duration // the reports, over and over
		// These bound how many blocks go as on a slow link, and how many probes are sent.
		leastSlow, mostSlow, mostProbes int
	}{
		{"fast", []time.Duration{0}, 0, 0, blocks / 20},
		{"fast, on a busy machine", []time.Duration{0, slow / 4, slow / 4}, 0, 0, blocks / 7},
		{"slow", []time.Duration{slow}, blocks - 2, blocks, blocks / 100},
		{"just too slow", []time.Duration{2 * quickPace}, blocks - 20, blocks, blocks / 20},
	} {
		var p pacer
		now, slowed, probes := time.Now(), 0, 0
		for range blocks {
			now = now.Add(25 * time.Millisecond)
			slow, probe := p.plan(size, now)
			if slow {
				slowed++
			}
			if probe {
				p.reported(c.paces[probes%len(c.paces)], now)
				probes++
			}
		}
		if slowed < c.leastSlow || slowed > c.mostSlow || probes > c.mostProbes {
			t.Errorf("%s: %d blocks went as on a slow link, with %d probes", c.name, slowed, probes)
		}
	}
}
