package e2e

import (
	"syscall"
	"testing"
)

func TestSandboxFindsAndKillsDetachedProcesses(t *testing.T) {
	t.Parallel()
	Needs(t, "setsid")
	box, other := New(t), New(t)
	box.Expect(0, `setsid -f sleep 999`)
	job := other.Start(`sleep 999`)
	Eventually(t, "both to start", func() bool { return len(box.Processes("sleep")) == 1 && len(other.Processes("sleep")) == 1 })
	if peak := box.WatchMemory()()["sleep"]; peak == 0 {
		t.Error("saw no memory in use")
	}
	box.KillAll()
	if left := box.Processes(""); len(left) > 0 {
		t.Errorf("left running: %v", left)
	}
	other.Signal("sleep", syscall.SIGTERM)
	job.Expect(143)
}
