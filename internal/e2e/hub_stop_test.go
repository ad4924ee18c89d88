package e2e

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
)

func hubAwaitNone(t *testing.T, box *Sandbox) {
	t.Helper()
	Eventually(t, "the end of all hubs", func() bool { return len(box.Processes("ss-hub")) == 0 })
}

func TestHubsStopAllFromAnyOfThem(t *testing.T) {
	for from := range 2 {
		t.Run(fmt.Sprint("from host ", from), func(t *testing.T) {
			box, hosts, _ := hubHosts(t, "")
			for i := range 3 {
				box.Expect(0, hosts.On(i, fmt.Sprintf(`seq 10 | ss-source | ss-route -o ss:on%d`, i)))
			}
			r := box.Expect(0, hosts.On(from, `ss-hub stop --all`))
			hubSays(t, r, "are lost: on0;", "are lost: on1;", "on "+hosts.Address(2)+", the unfinished batches of these queues are lost: on2;")
			if n := strings.Count(r.Stderr, "\n"); n != 3 {
				t.Errorf("%d lines: %v", n, r)
			}
			for i := range 3 {
				box.Expect(1, hosts.On(i, `ss-hub status`))
			}
			hubAwaitNone(t, box)
			hubSays(t, box.Expect(1, hosts.On(from, `ss-hub stop --all`)), "is not running")
		})
	}
}

func TestHubsStopAllAndStartAgainFromTheirFolders(t *testing.T) {
	box, hosts, _ := hubHosts(t, "--dir queues%d")
	box.Expect(0, hosts.On(1, `seq 10 | ss-source | ss-route -o ss:work`))
	if r := box.Expect(0, hosts.On(2, `ss-hub stop --all`)); r.Stderr != "" {
		t.Error(r)
	}
	for i := range 3 {
		hosts.StartHub(i, fmt.Sprintf("--dir queues%d", i))
	}
	box.Expect(0, hosts.On(0, `ss-route -i ss:work | ss-sink -r | cmp - <(seq 10) && ss-hub stop --all`))
	hubAwaitNone(t, box)
}

func TestHubsStopAllWaitsForThoseThatJoinAgain(t *testing.T) {
	box, hosts, pids := hubHosts(t, "--dir queues%d")
	hubKill(box, pids[0])
	hosts.StartHub(0, "--dir queues0")
	box.Expect(0, hosts.On(1, `ss-hub stop --all`))
	hubAwaitNone(t, box)
}

func TestHubsStopAllNamesThoseThatItCannotReach(t *testing.T) {
	t.Run("a silent member", func(t *testing.T) {
		box, hosts, pids := hubHosts(t, "")
		box.check(syscall.Kill(pids[2], syscall.SIGSTOP))
		hubSays(t, box.Expect(1, hosts.On(1, `ss-hub stop --all`)), "could not stop the hub on "+hosts.Address(2)+" (it cannot be reached, or has stopped already); run")
		Eventually(t, "the end of the other two", func() bool { return len(box.Processes("ss-hub")) == 1 })
	})
	t.Run("a dead home", func(t *testing.T) {
		box, hosts, pids := hubHosts(t, "")
		hubKill(box, pids[0])
		hubSays(t, box.Expect(1, hosts.On(1, `ss-hub stop --all`)), "cannot reach the home hub", hosts.Address(2)+" (it has not been told)")
		box.Expect(1, hosts.On(1, `ss-hub status`))
		box.Expect(0, hosts.On(2, `ss-hub status`))
	})
}
