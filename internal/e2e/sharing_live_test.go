//go:build linux

package e2e

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

// arenas returns how much memory is behind each file of shared memory that the process has open, by its inode.
func (p Process) arenas() map[uint64]int64 {
	sizes := map[uint64]int64{}
	links, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", p.Pid))
	for _, link := range links {
		var st syscall.Stat_t
		if name, _ := os.Readlink(link); name == arenaName && syscall.Stat(link, &st) == nil {
			sizes[st.Ino] = st.Blocks * 512
		}
	}
	return sizes
}

// sharedBytes returns how much memory the sandbox's processes share.
func sharedBytes(box *Sandbox) (sum int64) {
	all := map[uint64]int64{}
	for _, p := range box.Processes("") {
		maps.Copy(all, p.arenas())
	}
	for _, size := range all {
		sum += size
	}
	return sum
}

// floodStages pass the log on unchanged. Some lend on what they were lent, and some lend memory of their own.
var floodStages = []string{
	`ss-source --format clf $(yes $LOG | head -n 400)`,
	`ss-route`,
	`ss-split --if true`,
	`ss-shell -j2 -- cat`,
	`ss-window --size 3000`,
	`ss-sink -r`,
}

// A flood is floodStages at work on far more than a test will take from them.
type flood struct {
	t   *testing.T
	box *Sandbox
	job *Job
	out *os.File
	// taken is how many bytes have been read from out.
	taken int
}

// startFlood returns once every stage shares memory. At its end, the job prints the status of each.
func startFlood(t *testing.T, log string) *flood {
	box := sharingBox(t, log)
	box.Expect(0, `mkfifo out`)
	f := &flood{t: t, box: box, job: box.Start(strings.Join(floodStages, " | ") + ` >out; echo "${PIPESTATUS[@]}"`)}
	var err error
	f.out, err = os.Open(box.Path("out"))
	box.check(err)
	t.Cleanup(func() { _ = f.out.Close() })
	f.job.Await("every stage to share memory", func() bool {
		f.take(8 << 20)
		return !slices.ContainsFunc(floodStages, func(stage string) bool {
			return !slices.ContainsFunc(box.Processes(stageTool(stage)), Process.SharesMemory)
		})
	})
	return f
}

// take reads so many more bytes, or up to the end, and requires them to be those of the log. It reports whether it got all.
func (f *flood) take(size int) bool {
	f.box.check(f.out.SetReadDeadline(time.Now().Add(Patience)))
	log, buf := floodLog(), make([]byte, 1<<20)
	for end := f.taken + size; f.taken < end; {
		want := log[f.taken%len(log):]
		n, err := f.out.Read(buf[:min(len(buf), len(want))])
		if errors.Is(err, io.EOF) {
			return false
		}
		f.box.check(err)
		if string(buf[:n]) != want[:n] {
			f.t.Fatalf("the output differs from the log after byte %d\n%s", f.taken, f.job.Stderr())
		}
		f.taken += n
	}
	return true
}

// awaitRest waits until every stage is stopped, or waits for another.
func (f *flood) awaitRest(stopped string) {
	f.job.Await("the flood to come to rest", func() bool {
		return !slices.ContainsFunc(f.box.Processes(""), func(p Process) bool { return p.Name != stopped && !p.asleep() })
	})
}

// expectFailure reads to the end, and requires that every stage has failed, and has left nothing behind.
func (f *flood) expectFailure() {
	if f.take(1 << 30) {
		f.t.Fatal("the flood goes on")
	}
	r := f.job.Expect(0)
	statuses := strings.Fields(r.Stdout)
	if len(statuses) != len(floodStages) || slices.Contains(statuses, "0") || strings.Contains(r.Stderr, "goroutine ") {
		f.t.Errorf("want every stage to fail in good order; %s", r)
	}
	// Shared memory and its sockets have no names in any folder, so they end with the last process.
	Eventually(f.t, "all processes to end", func() bool { return len(f.box.Processes("")) == 0 })
	if left := f.box.Output(`find $TMPDIR $XDG_RUNTIME_DIR ! -type d`); left != "" {
		f.t.Errorf("these were left behind:\n%s", left)
	}
}

// forEachFloodStage runs a test for each tool of a flood that has just started.
func forEachFloodStage(t *testing.T, test func(f *flood, tool string)) {
	t.Parallel()
	log := writeFloodLog(t)
	for _, stage := range floodStages {
		t.Run(stageTool(stage), func(t *testing.T) { test(startFlood(t, log), stageTool(stage)) })
	}
}

func TestSharingWithAStageThatIsKilled(t *testing.T) {
	forEachFloodStage(t, func(f *flood, tool string) {
		f.box.Signal(tool, syscall.SIGKILL)
		f.expectFailure()
	})
}

// The sink's loans must stay good while the stages that made them, or passed them on, die.
func TestSharingWithAKillBehindAStoppedSink(t *testing.T) {
	forEachFloodStage(t, func(f *flood, tool string) {
		sink := f.box.Processes("ss-sink")[0]
		f.box.check(syscall.Kill(sink.Pid, syscall.SIGSTOP))
		f.awaitRest("ss-sink")
		f.box.Signal(tool, syscall.SIGKILL)
		f.awaitRest("ss-sink")
		_ = syscall.Kill(sink.Pid, syscall.SIGCONT) // it may be the one that was killed
		f.expectFailure()
	})
}

func TestSharingKeepsMemoryFlatBehindAStoppedStage(t *testing.T) {
	const mostShared, mostResident = 64 << 20, 128 << 20
	forEachFloodStage(t, func(f *flood, tool string) {
		for range 2 {
			f.box.Signal(tool, syscall.SIGSTOP)
			f.awaitRest(tool)
			if size := sharedBytes(f.box); size == 0 || size > mostShared {
				f.t.Errorf("%d bytes are shared", size)
			}
			f.box.Signal(tool, syscall.SIGCONT)
			// This is more than can have waited, so blocks that the stage held have been filled again.
			if !f.take(mostShared) {
				f.t.Fatalf("the flood has ended: %s", f.job.Wait())
			}
		}
		for _, p := range f.box.Processes("") {
			if p.PeakRSS() > mostResident {
				f.t.Errorf("%s has had %d bytes resident", p.Name, p.PeakRSS())
			}
		}
	})
}

func TestSharingTakesMemoryOnlyInAFlood(t *testing.T) {
	t.Parallel()
	for _, stages := range []string{
		`ss-route | ss-split --if 'line != ""'`,
		`ss-shell -j2 -- cat`,
		`ss-shell -- cat`,
		`ss-shell --daemon -- cat`,
		`ss-window --size 1000 --timeout 10ms`,
		`ss-split --set 'n=1' | ss-route --key n -o - -o 'exec:ss-sink -r'`,
	} {
		t.Run(stages, func(t *testing.T) {
			t.Parallel()
			box := New(t)
			job := box.Start(`ss-source | ` + stages + ` | ss-sink -r`)
			trickle := func(line string) {
				job.Send(line + "\n")
				job.AwaitStdout(line)
			}
			for i := range 20 {
				trickle(fmt.Sprint("drop ", i))
			}
			if slices.ContainsFunc(box.Processes(""), Process.SharesMemory) {
				t.Fatal("a trickle has mapped shared memory")
			}
			const nextToNothing = 64 << 10
			job.Await("a flood to be shared", func() bool {
				job.Send(strings.Repeat(strings.Repeat("flood", 200)+"\n", 4000))
				return sharedBytes(box) > nextToNothing
			})
			trickle("the flood is over")
			job.Await("the memory to be given back", func() bool { return sharedBytes(box) <= nextToNothing })
			job.Await("every pipe to shrink", func() bool { return largePipes(box) == 0 })
			trickle("the last drop")
			job.CloseStdin()
			job.Expect(0)
		})
	}
}
