package e2e

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"shellstreaming/internal/link/linktest"
	"shellstreaming/internal/queue/hub/wire"
)

// hubHosts starts three joined hubs. In options, %d is the host's number.
func hubHosts(t *testing.T, options string) (box *Sandbox, hosts *Hosts, pids []int) {
	t.Parallel()
	box = New(t)
	hosts = NewHosts(box, 3)
	for i := range 3 {
		pids = append(pids, hosts.StartHub(i, strings.ReplaceAll(options, "%d", fmt.Sprint(i))))
	}
	return box, hosts, pids
}

func TestHubsKeepOrderWhileWorkersComeAndGo(t *testing.T) {
	box, hosts, _ := hubHosts(t, "--max-memory 2M")
	box.Write("gate", queueGate)
	box.Expect(0, `seq -f %0399g 20000 >in`)
	worker := func(host int, command string) *Job {
		return box.Start("exec " + hosts.On(host, `trap : TERM; ss-route -i ss:work | ss-shell -j 2 -c '`+command+` | sed s/1/one/' | ss-route -o ss:done`))
	}
	source := box.Start(hosts.On(1, `ss-source in | ss-route -o ss:work`))
	sink := box.Start(hosts.On(2, `ss-route -i ss:done --ordered | ss-sink -r >out`))
	for host := range 3 {
		killed := worker(host, "./gate")
		box.Await("test -s busy")
		killed.Signal(syscall.SIGKILL)
		killed.Wait()
		box.Await(`! kill -0 $(cat busy) 2>/dev/null`)
		box.Expect(0, "rm busy")
	}
	leaver := worker(2, "./gate")
	box.Await("test -s busy")
	leaver.Signal(syscall.SIGTERM)
	box.Write("open", "")
	queueExpectAll(leaver, worker(0, "cat"), worker(1, "cat"), worker(2, "cat"), source, sink)
	box.Expect(0, `sed s/1/one/ in | cmp - out`)
}

func TestHubsCountWordsByPartition(t *testing.T) {
	box, hosts, _ := hubHosts(t, "")
	var jobs []*Job
	for i := range 3 {
		box.Expect(0, fmt.Sprintf(`ss-source --gen sentence --seed %d -n 5000 | ss-sink -r | tr ' ' '\n' >words%[1]d`, i))
		jobs = append(jobs,
			box.Start(hosts.On(i, fmt.Sprintf(`ss-source words%d | ss-route --key line --partitions 3 --sources 3 -o ss:words`, i))),
			box.Start(hosts.On(i, fmt.Sprintf(`ss-route -i ss:words/%d | ss-shell --stream -c 'sort | uniq -c' | ss-route -o ss:counts`, i))))
	}
	box.Expect(0, hosts.On(1, `ss-route -i ss:counts | ss-sink -r | sort -k2 | cmp - <(sort words? | uniq -c)`))
	queueExpectAll(jobs...)
}

func hubLinkBytes(box *Sandbox, hosts *Hosts) (sent [3]uint64) {
	for i := range sent {
		for _, p := range hubStatus(box, hosts.On(i, hubAsk)).Peers {
			sent[i] += p.BytesSent
		}
	}
	return sent
}

func TestHubsKeepBatchesLocal(t *testing.T) {
	box, hosts, _ := hubHosts(t, "--compress none")
	const size, rounds = 40 * 25000, 4
	box.Expect(0, `seq -f %024999g 40 >in`)
	// The credit is what makes these readers keep up, however busy the machine is.
	run := func(name, options string, readers ...int) (crossed uint64) {
		before := hubLinkBytes(box, hosts)
		var jobs []*Job
		for _, i := range readers {
			jobs = append(jobs, box.Start(hosts.On(i, fmt.Sprintf(`ss-route -i ss:%s --prefetch 1000 %s | ss-sink -r >%[1]s.%[3]d`, name, options, i))))
		}
		hubAwait(box, hosts.On(0, hubAsk), name, "readers with credit", func(q wire.QueueStatus) bool { return q.Credit == 1000*len(readers) })
		for i := range 3 {
			jobs = append(jobs, box.Start(hosts.On(i, fmt.Sprintf(`for i in $(seq %d); do cat in; done | ss-source | ss-route --sources 3 -o ss:%s`, rounds, name))))
		}
		queueExpectAll(jobs...)
		box.Expect(0, fmt.Sprintf(`[ $(cat %s.? | wc -c) = %d ]`, name, 3*rounds*size))
		for i, sent := range hubLinkBytes(box, hosts) {
			crossed += sent - before[i]
		}
		return crossed * 100 / (3 * rounds * size)
	}
	if percent := run("everywhere", "", 0, 1, 2); percent >= 5 {
		t.Errorf("with readers on every host, %d%% of the bytes crossed a link", percent)
	}
	// Host 1's batches go straight to host 2, and not through the home.
	if percent := run("one", "--aggregate 10", 2); percent < 66 || percent > 70 {
		t.Errorf("with readers on one host of three, %d%% of the bytes crossed a link", percent)
	}
	if percent := run("random", "--pull random --aggregate 1", 0, 1, 2); percent < 20 {
		t.Errorf("with random pulls, only %d%% of the bytes crossed a link", percent)
	}
}

func TestHubsRideOutACutLink(t *testing.T) {
	box, hosts, _ := hubHosts(t, "")
	source := box.Start(hosts.On(1, `ss-source | ss-route -o ss:work`))
	worker := box.Start(hosts.On(1, `ss-route -i ss:work | ss-shell -- cat | ss-route -o ss:done`))
	sink := box.Start(hosts.On(2, `ss-route -i ss:done --ordered | ss-sink -r`))
	box.Expect(0, hosts.On(1, `seq 10 | ss-source | ss-route -o ss:parked`))
	source.Send(box.Output("seq 1000"))
	sink.AwaitStdout("\n1000\n")

	hosts.Cut(1)
	restore := time.After(30 * time.Second)
	source.Send(box.Output("seq 1001 2000"))
	worker.AwaitStderr("cannot reach the home hub")
	hubSays(t, box.Expect(0, hosts.On(1, `ss-hub status`)), "lost (home)", "all queues wait")
	hubAwaitWaitsFor(box, hosts.On(2, hubAsk), "parked", "the lost hub")
	parked := box.Start(hosts.On(0, `ss-route -i ss:parked | ss-sink -r | cmp - <(seq 10)`))
	<-restore
	hosts.Restore(1)

	source.Send(box.Output("seq 2001 3000"))
	source.CloseStdin()
	queueExpectAll(source, worker, sink, parked)
	if sink.Stdout() != box.Output("seq 3000") {
		t.Errorf("the output has %d lines", strings.Count(sink.Stdout(), "\n"))
	}
}

func TestHubsFailTheQueuesOfOneThatLostItsBatches(t *testing.T) {
	box, hosts, pids := hubHosts(t, "")
	for i := range 3 {
		box.Expect(0, hosts.On(i, fmt.Sprintf(`seq 10 | ss-source | ss-route -o ss:on%d`, i)))
	}
	hubKill(box, pids[1])
	reader := box.Start(hosts.On(0, `ss-route -i ss:on1 | ss-sink`))
	hubAwaitWaitsFor(box, hosts.On(0, hubAsk), "on1", "the lost hub")
	hosts.StartHub(1, "")
	hubSays(t, reader.Expect(3), "was started again, and its batches are lost")
	idle := box.Start(hosts.On(1, `ss-route -i ss:idle | ss-sink`))
	hubAwait(box, hosts.On(1, hubAsk), "idle", "a reader with credit", func(q wire.QueueStatus) bool { return q.Credit > 0 })
	box.Expect(0, hosts.On(1, `ss-route -i ss:on0 | ss-sink -r | cmp - <(seq 10) && ss-hub stop`))
	hubSays(t, idle.Expect(3), "was stopped")
	Eventually(t, "the home to forget the hub that has left", func() bool {
		peers := hubStatus(box, hosts.On(0, hubAsk)).Peers
		return len(peers) == 1 && peers[0].Address == hosts.Address(2)
	})

	hubKill(box, pids[0])
	hosts.StartHub(0, "")
	hubSays(t, box.Expect(3, hosts.On(0, `ss-route -i ss:on2 | ss-sink`)), "without its books")
}

func TestHubsRestartFromTheirFolders(t *testing.T) {
	const options = "--lease 60s --dir queues%d"
	box, hosts, pids := hubHosts(t, options)
	source := box.Start(hosts.On(1, `ss-source | ss-route -o ss:work`))
	jobs := []*Job{source, box.Start(hosts.On(1, `ss-route -i ss:done --ordered | ss-sink -r out`))}
	for _, i := range []int{0, 2} {
		jobs = append(jobs, box.Start(hosts.On(i, `ss-route -i ss:work | ss-shell -- cat | ss-route -o ss:done`)))
	}
	for round := range 6 {
		box.Await(fmt.Sprintf(`[ %d = 0 ] || grep -qx %[1]d out`, round*50000))
		source.Send(box.Output(fmt.Sprintf("seq %d %d", round*50000+1, (round+1)*50000)))
		i := round % 3
		hubKill(box, pids[i])
		pids[i] = hosts.StartHub(i, fmt.Sprintf(options, i))
	}
	source.CloseStdin()
	queueExpectAll(jobs...)
	box.Expect(0, `seq 300000 | cmp - out`)
}

func TestHubsShareOneConnectionAmongAHundredQueues(t *testing.T) {
	t.Parallel()
	box := New(t)
	address := hubSecret(box)
	hubStart(box, "--listen "+address)
	proxy := linktest.Start(t, address, linktest.Network{})
	box.Expect(0, `SS_HUB=far ss-hub -d --join `+proxy.Addr())
	box.Expect(0, `seq -f %0255g 100000 | ss-source | ss-route -o ss:stalled`)
	box.Start(`SS_HUB=far ss-route -i ss:stalled --prefetch 100 | ss-shell -- sleep 600 | ss-sink`)
	hubAwait(box, hubAsk, "stalled", "a reader that holds all", func(q wire.QueueStatus) bool { return q.Unfinished > 10 })
	box.Expect(0, `set -e
		seq 20000 | ss-source | ss-route --key line --partitions 99 -o ss:q &
		SS_HUB=far ss-route $(printf -- '-i ss:q/%d ' {0..98}) | ss-sink -r | sort -n | cmp - <(seq 20000)
		wait $!`)
	if accepted, _ := proxy.Connections(); accepted != 1 {
		t.Errorf("%d connections", accepted)
	}
}

func TestHubsJoinThroughAnyMemberAndNeedNoPort(t *testing.T) {
	t.Parallel()
	box := New(t)
	home, member := hubSecret(box), fmt.Sprintf("127.0.0.1:%d", FreePort(t))
	hubStart(box, "--listen "+home)
	box.Expect(0, `set -e
		SS_HUB=b ss-hub -d --join `+home+` --listen `+member+`
		SS_HUB=c ss-hub -d --join `+member+`
		SS_HUB=d ss-hub -d --join `+home+`
		seq 100000 | ss-source | SS_HUB=c ss-route -o ss:q
		SS_HUB=d ss-route -i ss:q | ss-sink -r | cmp - <(seq 100000)
		SS_HUB=d ss-hub status | grep -q 'through the home'
		SS_HUB=d ss-hub rm q`)
	itself := fmt.Sprintf("127.0.0.1:%d", FreePort(t))
	hubSays(t, box.Expect(1, `SS_HUB=e ss-hub -d --listen `+itself+` --join `+itself), "this hub itself")
}
