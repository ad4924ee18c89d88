package link

import (
	"net"
	"testing"
	"time"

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
			eventually(t, "both ends send as suits the link", func() bool {
				before := s.Stats()
				if err := roundTrip(s, text); err != nil {
					t.Fatal(err)
				}
				sent, received := int(s.Stats().Sent-before.Sent), int(s.Stats().Received-before.Received)
				if name == "slow" {
					return max(sent, received) < len(text)/4
				}
				return min(sent, received) >= len(text)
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
		// These bound how many blocks are packed, and how many probes are sent.
		leastPacked, mostPacked, mostProbes int
	}{
		{"fast", []time.Duration{0}, 0, 2, 1},
		{"fast, on a busy machine", []time.Duration{0, slow, slow}, 0, blocks / 20, blocks / 3},
		{"slow", []time.Duration{slow}, blocks, blocks, blocks / 100},
		{"a peer that never reports", nil, blocks, blocks, 1},
	} {
		p, now := pacer{plain: firstPlain}, time.Now()
		packed, probes, reports := 0, 0, 0
		for range blocks {
			now = now.Add(25 * time.Millisecond)
			pack, probe := p.plan(size, now)
			if pack {
				packed++
			}
			if probe {
				probes++
			}
			if (probe || !pack) && c.paces != nil {
				p.reported(c.paces[reports%len(c.paces)], now)
				reports++
			}
		}
		if packed < c.leastPacked || packed > c.mostPacked || probes > c.mostProbes {
			t.Errorf("%s: %d blocks were packed, with %d probes", c.name, packed, probes)
		}
	}
}
