package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"shellstreaming/internal/link/linktest"
	"shellstreaming/internal/queue/hub/wire"
)

// hubStatus runs a command that prints ss-hub status --json.
func hubStatus(box *Sandbox, command string) (s wire.Status) {
	box.t.Helper()
	box.check(json.Unmarshal([]byte(box.Output(command)), &s))
	return s
}

const hubAsk = "ss-hub status --json"

// hubAwait waits until the named queue's status is as wanted.
func hubAwait(box *Sandbox, command, name, what string, wanted func(wire.QueueStatus) bool) (found wire.QueueStatus) {
	box.t.Helper()
	Eventually(box.t, "queue "+name+": "+what, func() bool {
		for _, found = range hubStatus(box, command).Queues {
			if found.Name == name && wanted(found) {
				return true
			}
		}
		time.Sleep(50 * time.Millisecond)
		return false
	})
	return found
}

func hubAwaitReaders(box *Sandbox, command, name string, n int) {
	box.t.Helper()
	hubAwait(box, command, name, fmt.Sprint(n, " readers"), func(q wire.QueueStatus) bool { return q.Readers == n })
}

func hubAwaitWaitsFor(box *Sandbox, command, name, text string) {
	box.t.Helper()
	hubAwait(box, command, name, "waits for "+text, func(q wire.QueueStatus) bool { return strings.Contains(q.WaitsFor, text) })
}

func hubStart(box *Sandbox, options string) (pid int) {
	box.t.Helper()
	_, err := fmt.Sscan(box.Output("ss-hub -d "+options), &pid)
	box.check(err)
	return pid
}

// hubKill returns once the hub has let go of its files.
func hubKill(box *Sandbox, pid int) {
	box.t.Helper()
	box.check(syscall.Kill(pid, syscall.SIGKILL))
	Eventually(box.t, "the hub to die", func() bool {
		threads, _ := os.ReadDir(fmt.Sprintf("/proc/%d/task", pid))
		return len(threads) <= 1 && Process{Pid: pid}.PeakRSS() == 0
	})
}

func hubSays(t testing.TB, r Result, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if !strings.Contains(r.Stdout+r.Stderr, text) {
			t.Errorf("no word of %q: %v", text, r)
		}
	}
}

func hubSecret(box *Sandbox) (address string) {
	box.Expect(0, "umask 077; ss-hub keygen >secret; ss-hub keygen >other")
	box.Setenv("SS_SECRET_FILE", box.Path("secret"))
	return fmt.Sprintf("127.0.0.1:%d", FreePort(box.t))
}

func TestHubClientWaitsForItsHub(t *testing.T) {
	t.Parallel()
	box := New(t)
	never := box.Start(`seq 3 | ss-source | SS_HUB=$SS_HUB.none ss-route -o ss:q`)
	early := box.Start(`ss-route -i ss:q | ss-sink -r`)
	early.AwaitStderr("waiting for the hub")
	box.Expect(0, `ss-hub --detach && seq 3 | ss-source | ss-route -o ss:q`)
	if got := early.Expect(0).Stdout; got != "1\n2\n3\n" {
		t.Errorf("got %q", got)
	}
	hubSays(t, never.Expect(1), "start one with: ss-hub -d")
}

func TestHubRefusesStrangersAndGoesOn(t *testing.T) {
	t.Parallel()
	box := New(t)
	address := hubSecret(box)
	hubStart(box, "--listen "+address)
	box.Setenv("Q", "ss://"+address+"/q")
	source := box.Start(`ss-source | ss-route -o $Q`)
	sink := box.Start(`ss-route -i $Q | ss-sink -r`)
	source.Send("before\n")
	sink.AwaitStdout("before\n")

	for _, text := range []string{"GET / HTTP/1.0\r\n\r\n", "\x00\xff\x00\xff", ""} {
		conn, err := net.Dial("tcp", address)
		box.check(err)
		defer conn.Close()
		_, _ = conn.Write([]byte(text))
		_ = conn.SetReadDeadline(time.Now().Add(Patience))
		if _, err := io.ReadAll(conn); os.IsTimeout(err) {
			t.Errorf("a connection that sent %q was never closed", text)
		}
	}
	hubSays(t, box.Expect(3, `SS_SECRET_FILE=other ss-route -i $Q | ss-sink`), "secret")
	hubSays(t, box.Expect(3, `SS_INSECURE=1 ss-route -i $Q | ss-sink`), "needs a secret")
	hubSays(t, box.Expect(3, `SS_SECRET_FILE= ss-route -i $Q | ss-sink`), "ss-hub keygen")
	hubSays(t, box.Expect(1, `SS_HUB=$SS_HUB.2 SS_SECRET_FILE=other ss-hub -d --join `+address), "cannot join", "secret")
	hubSays(t, box.Expect(1, `SS_HUB=$SS_HUB.2 ss-hub -d --listen `+address), "cannot listen")
	hubSays(t, box.Expect(0, `cat $SS_HUB.log`), "refused 127.0.0.1")

	source.Send("after\n")
	source.CloseStdin()
	queueExpectAll(source, sink)
	if sink.Stdout() != "before\nafter\n" {
		t.Errorf("got %q", sink.Stdout())
	}
}

func TestHubInsecureAndLinkOptions(t *testing.T) {
	t.Parallel()
	for compress, small := range map[string]bool{"zstd": true, "none": false} {
		box := New(t)
		address := fmt.Sprintf("127.0.0.1:%d", FreePort(t))
		hubStart(box, "--insecure --flush-bytes 16K --flush-after 2ms --compress "+compress+" --listen "+address)
		proxy := linktest.Start(t, address, linktest.Network{})
		box.Expect(0, `seq -f %099g 10000 >in; ss-source in | SS_INSECURE=1 ss-route -o ss://`+proxy.Addr()+`/q && ss-route -i ss:q | ss-sink -r | cmp - in`)
		if up, _ := proxy.Bytes(); up < 500_000 != small {
			t.Errorf("with --compress %s, a million bytes took %d", compress, up)
		}
	}
}

func TestHubClientsResumeAfterDroppedConnections(t *testing.T) {
	t.Parallel()
	box := New(t)
	address := hubSecret(box)
	hubStart(box, "--lease 60s --max-memory 4M --listen "+address)
	proxy := linktest.Start(t, address, linktest.Network{})
	box.Setenv("Q", "ss://"+proxy.Addr()+"/")
	box.Expect(0, `seq -f %0255g 100000 >in`)
	// Windows of 10 MB are cut in the middle, on their way in and out.
	job := box.Start(`ss-source in | ss-window --size 40000 | ss-route -o ${Q}q & ss-route -i ${Q}q | ss-sink -r | cmp - in && wait $!`)
	var dropped int64
	for drops := 0; job.Running() && drops < 12; time.Sleep(time.Millisecond) {
		if up, down := proxy.Bytes(); up+down > dropped+4<<20 {
			proxy.Drop()
			dropped, drops = up+down, drops+1
		}
	}
	job.Expect(0)
	if accepted, _ := proxy.Connections(); accepted <= 2 {
		t.Error("nothing was dropped")
	}
}

func TestHubStaysWithinItsMemory(t *testing.T) {
	t.Parallel()
	box := New(t)
	pid := hubStart(box, "--max-memory 32M")
	box.Expect(0, `yes "$(printf %0239d 0)" | head -n 600000 >in; { head -c 60000000 /dev/zero | tr '\0' x; echo; } >>in`)
	writer := box.Start(`ss-source in | ss-route -o ss:big`)
	tiny := box.Start(`ss-source --gen seq --batch 1 | ss-route -o ss:tiny`)
	writer.AwaitStderr("--max-memory")
	if s := hubStatus(box, hubAsk); s.Hub.Memory < 30<<20 || s.Hub.Memory > 33<<20 {
		t.Errorf("a full hub of 32M holds %d bytes", s.Hub.Memory)
	}
	// A full hub still moves other queues, and gives a window all of this one.
	box.Expect(0, `seq 100000 | ss-source | ss-route -o ss:other & ss-route -i ss:other | ss-sink -r | cmp - <(seq 100000) && wait $!`)
	box.Expect(0, `ss-route -i ss:big | ss-shell --stream -- cksum | ss-sink -r | cmp - <(cksum <in)`)
	writer.Expect(0)
	if peak := (Process{Pid: pid}).PeakRSS(); peak == 0 || peak > (32+64)<<20 {
		t.Errorf("the hub's memory reached %d MiB", peak>>20)
	}
	box.Expect(0, `ss-hub rm tiny`)
	hubSays(t, tiny.Wait(), "queue tiny has been removed")
	Eventually(t, "the hub to be empty", func() bool { s := hubStatus(box, hubAsk).Hub; return s.Memory+s.Disk == 0 })
}

func TestHubThatStopsOrDiesEndsNoJobQuietly(t *testing.T) {
	t.Parallel()
	for _, how := range []string{"stop", "kill"} {
		box := New(t)
		pid := hubStart(box, "")
		source := box.Start(`ss-source | ss-route -o ss:q`)
		sink := box.Start(`ss-route -i ss:q | ss-sink -r`)
		source.Send("one\n")
		sink.AwaitStdout("one\n")
		says := "the hub was stopped"
		if how == "stop" {
			box.Expect(0, `ss-hub stop && test ! -e $SS_HUB`)
		} else {
			hubKill(box, pid)
			sink.AwaitStderr("waiting for it to come back")
			hubStart(box, "")
			says = "has lost it"
		}
		hubSays(t, sink.Expect(3), says, "--dir")
		source.CloseStdin()
		hubSays(t, source.Expect(1), says)
	}
}

// hubJob starts a job of two stages of workers, of which the first is stuck until the file "open" exists.
func hubJob(box *Sandbox) []*Job {
	box.Write("gate", queueGate)
	box.Expect(0, `seq 100 | ss-source --batch 1 --name "numbers \"1\"" | ss-route -o ss:raw`)
	jobs := []*Job{
		box.Start(`ss-route -i ss:raw | ss-route -o ss:work`),
		box.Start(`ss-route -i ss:work | ss-shell --name slow -- ./gate | ss-route -o ss:done`),
		box.Start(`ss-route -i ss:done | ss-sink -r`),
	}
	hubAwaitReaders(box, hubAsk, "done", 1)
	hubAwait(box, hubAsk, "done", "a writer", func(q wire.QueueStatus) bool { return len(q.Writing) == 1 })
	hubAwait(box, hubAsk, "raw", "its end", func(q wire.QueueStatus) bool { return q.Ended })
	hubAwait(box, hubAsk, "work", "the bottleneck", func(q wire.QueueStatus) bool { return q.Bottleneck })
	return jobs
}

func TestHubShowsARunningJob(t *testing.T) {
	t.Parallel()
	Needs(t, "dot")
	box := New(t)
	metrics := fmt.Sprintf("127.0.0.1:%d", FreePort(t))
	hubStart(box, "--metrics "+metrics)
	jobs := hubJob(box)

	box.Expect(0, `ss-hub status | grep -q '^work .*BOTTLENECK$' && [ $(ss-hub status | grep -c BOTTLENECK) = 1 ]`)
	watch := box.Start(`exec ss-hub status --watch`)
	watch.Await("two tables", func() bool { return strings.Count(watch.Stdout(), "BOTTLENECK") >= 2 })
	watch.Signal(syscall.SIGINT)
	watch.Expect(0)

	hubAwait(box, hubAsk, "done", "its reader's tools", func(q wire.QueueStatus) bool { return q.Reading[0].Tools != "" })
	graph := box.Expect(0, `ss-hub status --dot | dot -Tplain`)
	hubSays(t, graph, `ss-shell\nslow`, `edge "queue work"`, `ss-sink`, `BOTTLENECK`)

	response, err := http.Get("http://" + metrics + "/metrics")
	box.check(err)
	defer response.Body.Close()
	page, err := io.ReadAll(response.Body)
	box.check(err)
	parser := expfmt.NewTextParser(model.LegacyValidation)
	families, err := parser.TextToMetricFamilies(bytes.NewReader(page))
	box.check(err)
	written := map[string]float64{}
	for _, m := range families["ss_queue_written_records_total"].GetMetric() {
		written[m.GetLabel()[0].GetValue()] = m.GetCounter().GetValue()
	}
	if written["raw"] != 100 || written["work"] != 100 || families["ss_hub_max_memory_bytes"].GetMetric()[0].GetGauge().GetValue() != 256<<20 {
		t.Errorf("the metrics are:\n%s", page)
	}

	box.Write("open", "")
	queueExpectAll(jobs...)
	for _, q := range hubStatus(box, hubAsk).Queues {
		if !q.Ended || q.Waiting+q.Unfinished+q.Readers+q.Writers+q.ReadersWanted != 0 || q.Out.Records != 100 {
			t.Errorf("after the job: %+v", q)
		}
	}
}

func TestHubWantsMoreReadersForABacklog(t *testing.T) {
	t.Parallel()
	box := New(t)
	hubStart(box, "")
	box.Expect(0, `seq 2000 | ss-source --batch 1 | ss-route -o ss:work`)
	box.Start(`ss-route -i ss:work | ss-shell --each -c 'sleep 0.1' | ss-sink`)
	hubAwait(box, hubAsk, "work", "to want ten readers", func(q wire.QueueStatus) bool { return q.ReadersWanted >= 10 })
}

func TestHubOverSSH(t *testing.T) {
	t.Parallel()
	box := New(t)
	port := StartSSHD(box, `SS_HUB=`+box.Path("far"))
	box.Setenv("Q", "ssh://127.0.0.1:"+strconv.Itoa(port)+"/")
	hubSays(t, box.Expect(3, `ss-route -i ${Q}work | ss-sink`), "no hub is running", "ss-hub -d")
	box.Expect(0, `set -e
		SS_HUB=$PWD/far ss-hub -d
		seq 20000 >in
		ss-source in | ss-route -o ${Q}work & source=$!
		ss-route -i ${Q}work | ss-shell -- rev | ss-route -o "ssh://$(id -un)@${Q#ssh://}done" &
		SS_HUB=$PWD/far ss-route -i ss:done --ordered | ss-sink -r | cmp - <(rev in)
		wait $source && wait $!`)
}

// The slow worker's output is held up before it reaches its queue, as by a slow ssh login.
func TestHubWaitsForANoWaitWorkerThatHasYetToWrite(t *testing.T) {
	t.Parallel()
	for fate, lease := range map[string]string{"late": "10m", "killed": "3s"} {
		t.Run(fate, func(t *testing.T) {
			t.Parallel()
			box := New(t)
			hubStart(box, "--lease "+lease)
			box.Expect(0, `seq 40 | ss-source | ss-route -o ss:work && ss-route -i ss:work --no-wait | cat >held.ss`)
			sink := box.Start(`ss-route -i ss:done | ss-sink -r`)
			box.Expect(0, `ss-route -i ss:work | ss-route -o ss:done`)
			if fate == "killed" {
				hubSays(t, sink.Expect(1), "--no-wait", "queue done")
				return
			}
			hubSays(t, box.Expect(0, `ss-hub status >&2`), "done waits for a worker that reads with --no-wait")
			box.Expect(0, `ss-route -i held.ss -o ss:done`)
			if r := sink.Expect(0); strings.Count(r.Stdout, "\n") != 40 {
				t.Error(r)
			}
		})
	}
}

func TestHubLetsNoWaitWorkersWriteToDifferentQueues(t *testing.T) {
	t.Parallel()
	box := New(t)
	hubStart(box, "--lease 10m")
	box.Expect(0, `seq 40 | ss-source | ss-route -o ss:work && ss-route -i ss:work --no-wait | cat >held.ss
		ss-route -i ss:work --no-wait | ss-route -o ss:a && ss-route -i held.ss -o ss:b`)
	box.Expect(0, `ss-route -i ss:a -i ss:b | ss-sink -r | cmp - <(seq 40)`)
}

func TestHubAndItsClientsWarnOfASecretThatOthersCanRead(t *testing.T) {
	t.Parallel()
	box := New(t)
	address := hubSecret(box)
	box.Expect(0, "chmod 640 secret")
	hubSays(t, box.Expect(0, "ss-hub -d --listen "+address), "chmod 600")
	hubSays(t, box.Expect(0, "seq 3 | ss-source | ss-route -o ss://"+address+"/q"), "chmod 600")
	if r := box.Expect(0, "chmod 600 secret; ss-route -i ss://"+address+"/q | ss-sink"); r.Stderr != "" {
		t.Error(r)
	}
}
