package e2e

import "testing"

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
