package bench

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"os"
	"regexp"
	"strconv"
	"sync"
	"testing"
	"time"

	"shellstreaming/internal/e2e"
	"shellstreaming/internal/link"
	"shellstreaming/internal/link/linktest"
)

// A conduit is one open stream between two hosts.
type conduit struct {
	in  io.Writer
	out io.Reader
}

// BenchmarkExperimentStreams sends 1,000 log records of 100 bytes down each of many open streams, with a
// write for each record: on a TCP connection each, on one link, and through whole pipelines on two hubs.
func BenchmarkExperimentStreams(b *testing.B) {
	e2e.Needs(b, "ss")
	var records [][]byte
	for line := range bytes.Lines(must(os.ReadFile(accessLog(b)))(b)) {
		if len(line) > 100 && len(records) < 100*1000 {
			records = append(records, append(line[:99:99], '\n'))
		}
	}
	for _, delay := range []time.Duration{0, 20 * time.Millisecond} {
		network := linktest.Network{Delay: delay / 2}
		for _, n := range []int{1, 10, 100} {
			box := e2e.New(b)
			measure := func(proxy *linktest.Proxy, conduits []conduit) (seconds, packets float64) {
				sendRecords(b, conduits, records, 1) // now all is open
				before, rounds := segments(b, box, proxy), 0
				seconds = bestOf(func() e2e.Result {
					rounds++
					return e2e.Result{Elapsed: sendRecords(b, conduits, records, 1000)}
				})[0]
				return seconds, float64(segments(b, box, proxy)-before) / float64(rounds)
			}
			tcpTime, tcpPackets := measure(tcpConduits(b, network, n))
			compare := func(what string, seconds, packets float64) {
				work := fmt.Sprintf("%d streams at %v, %s", n, delay, what)
				share, times := noTarget("x the packets"), noTarget("x the time")
				if n == 100 {
					share, times = atMost(0.1, "x the packets"), timeWithin(0.33)
				}
				report(b, row{work, fmt.Sprintf("%.0f packets", packets), fmt.Sprintf("TCP each %.0f", tcpPackets), packets / tcpPackets, share})
				report(b, row{work, fmt.Sprintf("%.3f s", seconds), fmt.Sprintf("TCP each %.3f s", tcpTime), seconds / tcpTime, times})
			}
			seconds, packets := measure(linkConduits(b, network, n))
			compare("the link alone", seconds, packets)
			seconds, packets = measure(pipelineConduits(b, box, network, n))
			compare("source to sink", seconds, packets)
			box.KillAll()
		}
	}
}

// sendRecords sends count records down each conduit, and checks that they arrive.
func sendRecords(b *testing.B, conduits []conduit, records [][]byte, count int) time.Duration {
	var wg sync.WaitGroup
	start := time.Now()
	for i, c := range conduits {
		mine := records[i*count:][:count]
		wg.Go(func() {
			for _, record := range mine {
				_, _ = c.in.Write(record) // a failure shows at the other end
			}
		})
		wg.Go(func() {
			got := make([]byte, 100*count)
			if _, err := io.ReadFull(c.out, got); err != nil || !bytes.Equal(got, bytes.Join(mine, nil)) {
				b.Errorf("stream %d lost records: %v", i, err)
			}
		})
	}
	wg.Wait()
	return time.Since(start)
}

// segments counts the packets, both ways, of the connections to a proxy.
func segments(b *testing.B, box *e2e.Sandbox, proxy *linktest.Proxy) (n int) {
	for _, m := range regexp.MustCompile(` segs_(?:in|out):(\d+)`).FindAllStringSubmatch(box.Output("ss -Htin dst "+proxy.Addr()), -1) {
		n += must(strconv.Atoi(m[1]))(b)
	}
	return n
}

// behindProxy returns a listener, and the proxy that leads to it.
func behindProxy(b *testing.B, network linktest.Network) (net.Listener, *linktest.Proxy) {
	ln := must(net.Listen("tcp", "127.0.0.1:0"))(b)
	b.Cleanup(func() { _ = ln.Close() })
	return ln, linktest.Start(b, ln.Addr().String(), network)
}

func tcpConduits(b *testing.B, network linktest.Network, n int) (*linktest.Proxy, []conduit) {
	ln, proxy := behindProxy(b, network)
	conduits := make([]conduit, n)
	for i := range conduits {
		near, far := must(net.Dial("tcp", proxy.Addr()))(b), must(ln.Accept())(b)
		b.Cleanup(func() { _, _ = near.Close(), far.Close() })
		conduits[i] = conduit{near, far}
	}
	return proxy, conduits
}

func linkConduits(b *testing.B, network linktest.Network, n int) (*linktest.Proxy, []conduit) {
	ln, proxy := behindProxy(b, network)
	cfg := link.Config{Keys: must(link.DeriveKeys([]byte(link.NewSecret())))(b), Compress: link.CompressZstd}
	var server *link.Session
	var err error
	var wg sync.WaitGroup
	wg.Go(func() {
		var far net.Conn
		far, err = ln.Accept()
		if err == nil {
			server, err = link.Server(b.Context(), far, cfg)
		}
	})
	client := must(link.Dial(b.Context(), proxy.Addr(), cfg))(b)
	wg.Wait()
	must(server, err)(b)
	b.Cleanup(func() { _, _ = client.Close(), server.Close() })
	conduits := make([]conduit, n)
	for i := range conduits {
		conduits[i] = conduit{must(client.Open())(b), must(server.Accept())(b)}
	}
	return proxy, conduits
}

func pipelineConduits(b *testing.B, box *e2e.Sandbox, network linktest.Network, n int) (*linktest.Proxy, []conduit) {
	proxy := startHubs(b, box, 2, &network, "--compress zstd")
	conduits := make([]conduit, n)
	for i := range conduits {
		q := fmt.Sprint("q", i)
		conduits[i].in = box.Start("ss-source | " + hubName(0) + " ss-route -o ss:" + q).Stdin
		_, conduits[i].out = livePipe(b, box, q, hubName(1)+" ss-route -i ss:"+q+" | ss-sink -r")
	}
	return proxy, conduits
}
