package e2e

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
)

func TestDeploy(t *testing.T) {
	t.Parallel()
	box := New(t)
	StartSSHD(box)
	deploy := func() string {
		return fmt.Sprintf(`PORT=%d bash "$ROOT/examples/deploy.sh" factor n1 n2 n3`, FreePorts(t, 3))
	}
	nothingLeft := func() {
		t.Helper()
		Eventually(t, "every tool to stop", func() bool {
			return !slices.ContainsFunc(box.Processes(""), func(p Process) bool { return strings.HasPrefix(p.Name, "ss-") })
		})
		box.Await(`test -z "$(ls -A "$TMPDIR")"`)
	}

	box.Expect(0, `seq 20000 | `+deploy()+` | cmp - <(seq 20000 | factor)`)
	nothingLeft()

	job := box.Start(deploy())
	job.Send("12\n")
	job.AwaitStdout("12: 2 2 3\n")
	if hubs := box.Processes("ss-hub"); len(hubs) != 3 {
		t.Errorf("hubs: %v", hubs)
	}
	job.Signal(syscall.SIGINT)
	job.Wait()
	nothingLeft()
}

func TestFollowTheLoad(t *testing.T) {
	t.Parallel()
	Needs(t, "jq")
	box := New(t)
	StartSSHD(box)
	box.Expect(0, "ss-hub -d")
	source := box.Start(`ss-source --batch 1 | ss-route -o ss:work`)
	sink := box.Start(`ss-route -i ss:done --ordered | ss-sink -r | cmp - <(seq 200)`)
	// The sleep is the work.
	manager := box.Start(`bash "$ROOT/examples/follow-the-load.sh" work 'ss-shell --each -c "sleep 0.05; echo \$1" | ss-route -o ss:done' n1 n2 n3`)
	source.Send(box.Output("seq 190"))
	manager.AwaitStdout("starting a worker on n2")
	manager.AwaitStdout("stopping the worker on n2")
	source.Send(box.Output("seq 191 200"))
	source.CloseStdin()
	queueExpectAll(source, sink, manager)
}
