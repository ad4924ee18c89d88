package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"shellstreaming/internal/sys/disk"
)

// The test stands in for a process that has been killed, and has yet to let go.
func TestRestartWaitsForALock(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ tool, lock, script string }{
		{"ss-source", "state.lock", `seq 3 >in; ss-source --state state in | ss-sink out`},
		{"ss-hub", "hub.lock", `SS_HUB=hub ss-hub -d`},
		{"ss-hub", "queues/batches/lock", `ss-hub -d --dir queues`},
	} {
		t.Run(c.lock, func(t *testing.T) {
			t.Parallel()
			box := New(t)
			box.Expect(0, `mkdir -p queues/batches`)
			lock, err := disk.OS{}.Lock(box.Path(c.lock))
			if err != nil {
				t.Fatal(err)
			}
			defer lock.Close()
			job := box.Start(c.script)
			job.Await("a try at the lock", func() bool {
				return slices.ContainsFunc(box.Processes(c.tool), func(p Process) bool { return hasOpen(p, box.Path(c.lock)) })
			})
			_ = lock.Close()
			job.Expect(0)
		})
	}
}

func hasOpen(p Process, path string) bool {
	links, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", p.Pid))
	return slices.ContainsFunc(links, func(link string) bool {
		target, _ := os.Readlink(link)
		return target == path
	})
}
