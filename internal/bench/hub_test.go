package bench

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"shellstreaming/internal/e2e"
	"shellstreaming/internal/link/linktest"
	"shellstreaming/internal/queue/jetstream/natstest"
)

// newJob gives a script queues of its own.
const newJob = "export SS_JOB=j$$\n"

func must[T any](v T, err error) func(*testing.B) T {
	return func(b *testing.B) T {
		b.Helper()
		if err != nil {
			b.Fatal(err)
		}
		return v
	}
}

// hubName is the setting of $SS_HUB for hub i of startHubs.
func hubName(i int) string { return fmt.Sprintf(`SS_HUB="$XDG_RUNTIME_DIR/hub%d"`, i) }

// startHubs starts n hubs on loopback, with TLS. The others join hub 0: through
// the proxy that it returns, if a network is given. They have no links to each other.
func startHubs(b *testing.B, box *e2e.Sandbox, n int, network *linktest.Network, options string) (proxy *linktest.Proxy) {
	box.Expect(0, "umask 077; ss-hub keygen >secret")
	box.Setenv("SS_SECRET_FILE", box.Path("secret"))
	home := fmt.Sprintf("127.0.0.1:%d", e2e.FreePort(b))
	box.Expect(0, fmt.Sprintf("%s ss-hub -d --listen %s %s", hubName(0), home, options))
	if network != nil {
		proxy = linktest.Start(b, home, *network)
		home = proxy.Addr()
	}
	for i := 1; i < n; i++ {
		box.Expect(0, fmt.Sprintf("%s ss-hub -d --join %s %s", hubName(i), home, options))
	}
	return proxy
}

// throughHubs returns a timer for files written to hub 0 and, at the same time, read and
// acknowledged on the hub reader. It checks once that the same bytes come out.
func throughHubs(box *e2e.Sandbox, reader int, files string) func() e2e.Result {
	run := func(then string) e2e.Result {
		return withServers(box, fmt.Sprintf(newJob+`ss-source %s | %s ss-route -o ss:q &
			%s ss-route -i ss:q | ss-sink -r %s && wait $!`, files, hubName(0), hubName(reader), then))
	}
	run("| cmp - <(cat " + files + ")")
	return func() e2e.Result { return run(">/dev/null") }
}

// bestRuns runs the timers in turn, and returns each one's timing.
func bestRuns(timers ...func() e2e.Result) []timing {
	timings := make([]timing, len(timers))
	for range runs() {
		for i, timer := range timers {
			if timings[i].spent < 10*time.Second {
				timings[i].add(timer())
			}
		}
	}
	return timings
}

// bestOf runs the timers in turn, and returns each one's best time in seconds.
func bestOf(timers ...func() e2e.Result) []float64 {
	seconds := make([]float64, len(timers))
	for i, t := range bestRuns(timers...) {
		seconds[i] = t.best.Seconds()
	}
	return seconds
}

func megabytes(size int, seconds float64) string {
	return fmt.Sprintf("%.1f MB/s", float64(size)/seconds/1e6)
}

func perSecond(n int, seconds float64) string {
	return fmt.Sprintf("%.0f a second", float64(n)/seconds)
}

func BenchmarkHubThroughput(b *testing.B) {
	box, log := logSandbox(b, 0), must(os.ReadFile(accessLog(b)))(b)
	startHubs(b, box, 2, nil, "")
	server := natstest.StartWith(b, 1, natstest.Options{NoJetStream: true})
	lines, large := slices.Collect(bytes.Lines(log)), slices.Collect(slices.Chunk(log, 256_000))
	timings := bestRuns(throughHubs(box, 0, "$LOG"), throughHubs(box, 1, "$LOG"),
		func() e2e.Result { return coreNATS(b, server, lines, 10_000) },
		func() e2e.Result { return coreNATS(b, server, large, 16) })
	oneHub, twoHubs, each, chunked := timings[0], timings[1], timings[2], timings[3]
	records := func(t timing) string { return perSecond(logLines, t.best.Seconds()) + ", " + t.String() }
	rate := func(t timing) string { return megabytes(len(log), t.best.Seconds()) + ", " + t.String() }
	report(b, row{"records through one hub", records(oneHub), "core NATS, a message each " + records(each), each.over(oneHub), faster(3)})
	report(b, row{"bytes through one hub", rate(oneHub), "core NATS, 256 KB messages " + rate(chunked), oneHub.over(chunked), timeWithin(1)})
	report(b, row{"two hubs with TLS", rate(twoHubs), "one hub " + rate(oneHub), oneHub.over(twoHubs), faster(0.5)})
}

// coreNATS times messages from one client to another. The publisher stays
// within four bursts of the subscriber, which the server would otherwise drop.
func coreNATS(b *testing.B, server *natstest.Cluster, messages [][]byte, burst int) e2e.Result {
	from, to := server.Connect().Conn(), server.Connect().Conn()
	defer from.Close()
	defer to.Close()
	ahead, done, got := make(chan struct{}, 4), make(chan struct{}), 0
	must(to.Subscribe("bare", func(*nats.Msg) {
		got++
		if got == len(messages) {
			close(done)
		} else if got%burst == 0 {
			<-ahead
		}
	}))(b)
	must(to.RTT())(b)
	// Both clients are in this process.
	cpu := func() time.Duration {
		return e2e.Process{Pid: os.Getpid()}.CPU() + e2e.Process{Pid: server.Pid(0)}.CPU()
	}
	before, start := cpu(), time.Now()
	for some := range slices.Chunk(messages, burst) {
		ahead <- struct{}{}
		for _, data := range some {
			if err := from.Publish("bare", data); err != nil {
				b.Fatal(err)
			}
		}
	}
	<-done
	return e2e.Result{Elapsed: time.Since(start), CPU: cpu() - before}
}

func BenchmarkHubLongLink(b *testing.B) {
	const copies = 4
	box, log := logSandbox(b, 0), must(os.ReadFile(accessLog(b)))(b)
	network := linktest.Network{Delay: 10 * time.Millisecond}
	startHubs(b, box, 2, &network, "--compress none")
	t := bestOf(throughHubs(box, 1, strings.Repeat("$LOG ", copies)), func() e2e.Result { return e2e.Result{Elapsed: plainTCP(b, network, log, copies)} })
	size := copies * len(log)
	report(b, row{"a link with 20 ms round trips", megabytes(size, t[0]), "plain TCP " + megabytes(size, t[1]), t[1] / t[0], faster(0.8)})
	report(b, row{"plain TCP on that link", "", "", float64(size) / t[1] / 1e6, atLeast(30, " MB/s")})
}

func plainTCP(b *testing.B, network linktest.Network, data []byte, copies int) time.Duration {
	ln := must(net.Listen("tcp", "127.0.0.1:0"))(b)
	defer func() { _ = ln.Close() }()
	from := must(net.Dial("tcp", linktest.Start(b, ln.Addr().String(), network).Addr()))(b)
	to := must(ln.Accept())(b)
	defer func() { _, _ = from.Close(), to.Close() }()
	start := time.Now()
	go func() {
		for range copies {
			_, _ = from.Write(data) // a failure shows as a short read
		}
	}()
	buf := make([]byte, 1<<20)
	for left := copies * len(data); left > 0; {
		left -= must(to.Read(buf))(b)
	}
	return time.Since(start)
}

func BenchmarkHubSlowLink(b *testing.B) {
	const raw = 10e6 / 8
	box := logSandbox(b, 100_000)
	startHubs(b, box, 2, &linktest.Network{Rate: raw}, "--compress zstd")
	size, t := len(box.Read("part")), bestOf(throughHubs(box, 1, "part"))[0]
	report(b, row{"log text over 10 Mbit/s", megabytes(size, t), "the raw rate " + megabytes(raw, 1), float64(size) / t / raw, faster(5)})
}

func BenchmarkHubWorkers(b *testing.B) {
	box := logSandbox(b, 200_000)
	box.Write("fields.sed", `s/^([^ ]+) [^ ]+ [^ ]+ \[([^]]+)\] "([A-Z]+) ([^ ]+) [^"]*" ([0-9]+) .*/\5 \1 \4/`+"\n")
	box.Expect(0, "ss-hub -d")
	contest{
		work: "CPU-bound sed -E, two workers behind a queue",
		ours: newJob + `ss-source part | ss-route -o ss:work &
			for _ in 1 2; do ss-route -i ss:work | ss-shell -- sed -Ef fields.sed | ss-route -o ss:done & done
			ss-route -i ss:done --ordered | ss-sink -r && wait`,
		peers: []peer{{"sed alone", `sed -Ef fields.sed part`, timeWithin(0.57)}},
	}.run(b, box)
}

func BenchmarkHubWordCount(b *testing.B) {
	box := logSandbox(b, 0, "mawk")
	box.Expect(0, "ss-hub -d; ss-source --gen sentence --seed 1 -n 1000000 | ss-sink -r >text; head -n 100000 text >short")
	box.Write("count.awk", `{ n[$0]++ } END { for (w in n) print w, n[w] }`+"\n")
	box.Write("running.awk", `{ print $0, ++n[$0] }`+"\n")
	for _, c := range []struct {
		form, file, counter, peer string
		target                    target
	}{
		{"--stream", "text", "--stream -- mawk -f count.awk", "mawk -f count.awk", timeWithin(4)},
		{"running counts by --daemon", "short", "--daemon --stateful -- mawk -W interactive -f running.awk", "mawk -f running.awk", noTarget("x as fast")},
	} {
		contest{
			work: "word count, two partitions, " + c.form,
			ours: newJob + `ss-source ` + c.file + ` | ss-shell -- tr ' ' '\n' | ss-route --key line --partitions 2 -o ss:words &
				for p in 0 1; do ss-route -i ss:words/$p | ss-shell ` + c.counter + ` | ss-route -o ss:counts & done
				ss-route -i ss:counts | ss-sink -r && wait`,
			peers:  []peer{{"tr | mawk", `tr ' ' '\n' <` + c.file + ` | ` + c.peer, c.target}},
			oursAs: "sort", peersAs: "sort",
		}.run(b, box)
	}
}

// livePipe starts a script whose stdout can be read as it comes.
func livePipe(b *testing.B, box *e2e.Sandbox, name, script string) (*e2e.Job, io.Reader) {
	if err := syscall.Mkfifo(box.Path(name), 0o600); err != nil {
		b.Fatal(err)
	}
	job := box.Start(script + " >" + name)
	out := must(os.Open(box.Path(name)))(b)
	b.Cleanup(func() { _ = out.Close() })
	return job, out
}

func BenchmarkHubLatency(b *testing.B) {
	box := e2e.New(b)
	box.Expect(0, "ss-hub -d")
	source := box.Start("ss-source | ss-route -o ss:q")
	_, out := livePipe(b, box, "out", "ss-route -i ss:q | ss-sink -r")
	var delays []time.Duration
	for range 301 {
		start := time.Now()
		source.Send("record\n")
		must(io.ReadFull(out, make([]byte, len("record\n"))))(b)
		delays = append(delays, time.Since(start))
		time.Sleep(20 * time.Millisecond)
	}
	delays = slices.Sorted(slices.Values(delays[1:])) // the first includes the start
	median, high := delays[len(delays)/2], delays[len(delays)*99/100-1]
	report(b, row{"one record through a quiet hub, 99%", fmt.Sprintf("median %.2f ms", median.Seconds()*1e3), "", high.Seconds() * 1e3, atMost(10, " ms")})
}

func BenchmarkHubDisk(b *testing.B) {
	const sample = logLines / 5
	box, log := logSandbox(b, 0), must(os.ReadFile(accessLog(b)))(b)
	startHubs(b, box, 1, nil, "--dir queues")
	server, lines := natstest.Start(b, 1), slices.Collect(bytes.Lines(log))[:sample]
	t := bestOf(throughHubs(box, 0, "$LOG"),
		func() e2e.Result { return e2e.Result{Elapsed: jetStreamBare(b, server, lines, 2000)} },
		func() e2e.Result {
			defer box.Expect(0, "rm copy")
			return box.Expect(0, "dd if=$LOG of=copy bs=1M conv=fsync")
		})
	report(b, row{"records through --dir", perSecond(logLines, t[0]), "JetStream, a message each " + perSecond(sample, t[1]), t[1] / t[0] * logLines / sample, faster(10)})
	report(b, row{"bytes through --dir", megabytes(len(log), t[0]), "dd conv=fsync " + megabytes(len(log), t[2]), t[2] / t[0], faster(0.5)})
}

func BenchmarkHubRestart(b *testing.B) {
	box := logSandbox(b, 0)
	box.Timeout = 15 * time.Minute
	const start, files = "ss-hub -d --dir queues --max-memory 256M", "$LOG $LOG $LOG $LOG $LOG $LOG $LOG $LOG $LOG"
	pid := must(strconv.Atoi(strings.TrimSpace(box.Output(start))))(b)
	box.Expect(0, fmt.Sprintf(`ss-source %s | ss-route -o ss:q && kill -9 %d`, files, pid))
	e2e.Eventually(b, "the hub to die", func() bool { return len(box.Processes("ss-hub")) == 0 })
	// As after a reboot, the files are not in the page cache.
	box.Expect(0, `sync; find queues -type f -exec dd if={} iflag=nocache count=0 ';'`)
	took := box.Expect(0, start).Elapsed
	box.Expect(0, `ss-route -i ss:q | ss-sink -r | cmp - <(cat `+files+`)`)
	report(b, row{"restart of a hub with 2.2 GB", "", "", took.Seconds(), atMost(2, " s")})
	report(b, row{"its memory, until all is read", "", "", float64(box.Processes("ss-hub")[0].PeakRSS()) / (1 << 20), atMost(256, " MiB")})
}
