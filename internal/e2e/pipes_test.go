//go:build linux

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

// largePipes counts the pipes of the sandbox's tools that hold more than a new one does.
func largePipes(box *Sandbox) int {
	usual := 16 * os.Getpagesize()
	large := map[string]bool{}
	for _, p := range box.Processes("") {
		links, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", p.Pid))
		for _, link := range links {
			name, _ := os.Readlink(link)
			if !strings.HasPrefix(p.Name, "ss-") || !strings.HasPrefix(name, "pipe:") {
				continue
			}
			fd, err := unix.Open(link, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
			if err != nil {
				continue
			}
			if size, _ := unix.FcntlInt(uintptr(fd), unix.F_GETPIPE_SZ, 0); size > usual {
				large[name] = true
			}
			_ = unix.Close(fd)
		}
	}
	return len(large)
}

func TestPipesAreLargeOnlyInAFlood(t *testing.T) {
	t.Parallel()
	if os.Getpagesize() > 4096 {
		t.Skip("pipes are large from the start")
	}
	for name, c := range map[string]struct {
		script string
		pipes  int
	}{
		"one process": {`ss-source | ss-shell -- cat | ss-sink -r`, 5},
		"daemon":      {`ss-source --exec cat | ss-shell --daemon -- cat | ss-route -o 'exec:ss-sink -r'`, 6},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			box := New(t)
			box.Setenv("SS_SHARED_MEMORY", "off") // a pipe that carries only references need not grow
			job := box.Start(c.script + ` | grep --line-buffered -v flood`)
			job.Send("first\n")
			job.AwaitStdout("first")
			if n := largePipes(box); n > 0 {
				t.Fatalf("%d pipes have grown for one line", n)
			}
			for round := range 2 {
				job.Await("every pipe to grow", func() bool {
					job.Send(strings.Repeat(strings.Repeat("flood", 200)+"\n", 500))
					return largePipes(box) >= c.pipes
				})
				last := fmt.Sprintln("last", round)
				job.Send(last)
				job.AwaitStdout(last)
				job.Await("every pipe to shrink", func() bool { return largePipes(box) == 0 })
			}
			job.CloseStdin()
			job.Expect(0)
		})
	}
}
