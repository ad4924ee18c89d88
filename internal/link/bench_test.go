package link

import (
	"io"
	"net"
	"testing"
	"time"

	"shellstreaming/internal/link/linktest"
)

// BenchmarkFlood sends log text down one stream, and down plain TCP on the same path.
func BenchmarkFlood(b *testing.B) {
	for _, path := range []struct {
		name    string
		network linktest.Network
		zip     Compression
	}{
		{"loopback", linktest.Network{}, CompressNone},
		{"20ms", linktest.Network{Delay: 10 * time.Millisecond}, CompressNone},
		{"10Mbit", linktest.Network{Rate: 10e6 / 8}, CompressZstd},
	} {
		via := func(b *testing.B, addr string) string {
			if path.network == (linktest.Network{}) {
				return addr
			}
			return linktest.Start(b, addr, path.network).Addr()
		}
		b.Run(path.name+"/tcp", func(b *testing.B) {
			ln := must(net.Listen("tcp", "127.0.0.1:0"))(b)
			defer func() { _ = ln.Close() }()
			flood(b, must(net.Dial("tcp", via(b, ln.Addr().String())))(b), must(ln.Accept())(b))
		})
		for _, name := range []string{"insecure", "tls"} {
			b.Run(path.name+"/"+name, func(b *testing.B) {
				cfg := secure(b)
				cfg.Compress, cfg.Insecure = path.zip, name == "insecure"
				sessions := make(chan *Session, 1)
				addr, _ := serve(b, cfg, func(s *Session) {
					sessions <- s
					<-s.ctx.Done()
				})
				near, far := streamPair(b, dial(b, via(b, addr), cfg), <-sessions)
				flood(b, near, far)
			})
		}
	}
}

func flood(b *testing.B, near, far net.Conn) {
	defer func() { _, _ = near.Close(), far.Close() }()
	text, buf := logText(1, 1<<20), make([]byte, 1<<20)
	b.SetBytes(int64(len(text)))
	b.ResetTimer()
	go func() {
		for range b.N {
			_, _ = near.Write(text)
		}
	}()
	for range b.N {
		must(io.ReadFull(far, buf))(b)
	}
	b.StopTimer()
}
