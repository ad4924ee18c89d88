package fleet

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"shellstreaming/internal/link"
	"shellstreaming/internal/stage/shell/child"
	"shellstreaming/internal/stage/shell/pool"
	"shellstreaming/internal/stream"
)

// world is the hosts, the stage and the employer of a fleet, under a fake clock.
type world struct {
	child.Host
	t *testing.T

	mu       sync.Mutex
	down     map[string]error
	cables   map[string]chan struct{}
	calls    map[string]int
	working  []string
	expected int
	warnings []string
	failure  error
}

func inWorld(t *testing.T, c Config, down map[string]error, test func(*world)) {
	synctest.Test(t, func(t *testing.T) {
		w := &world{t: t, down: down, cables: map[string]chan struct{}{}, calls: map[string]int{}}
		ctx, cancel := context.WithCancel(t.Context())
		var running sync.WaitGroup
		running.Go(func() { Run(ctx, w, c, w.connect, w, 1) })
		synctest.Wait()
		test(w)
		cancel()
		running.Wait()
		if w.expected != 0 {
			t.Errorf("%d jobs are still expected", w.expected)
		}
	})
}

func (w *world) locked(do func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	do()
}

func (w *world) Close()          {}
func (w *world) Debug(string)    {}
func (w *world) Warn(msg string) { w.locked(func() { w.warnings = append(w.warnings, msg) }) }
func (w *world) Expect(jobs int) { w.locked(func() { w.expected += jobs }) }
func (w *world) Fail(err error)  { w.locked(func() { w.failure = err }) }

func (w *world) connect(_ context.Context, e Entry) (pool.Site, func() error, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.calls[e.Name]++
	w.cables[e.Name] = make(chan struct{})
	return pool.Site{Name: e.Name, Host: w, Lost: w.cables[e.Name]}, func() error { return errors.New("silence") }, w.down[e.Name]
}

func (w *world) Employ(ctx context.Context, s pool.Site) {
	w.locked(func() { w.working, w.expected = append(w.working, s.Name), w.expected-s.Expected })
	select {
	case <-ctx.Done():
	case <-s.Lost:
	}
	w.locked(func() { w.working = slices.DeleteFunc(w.working, func(name string) bool { return name == s.Name }) })
}

// cut loses a host. Its next calls fail with err.
func (w *world) cut(name string, err error) {
	w.locked(func() {
		w.down[name] = err
		close(w.cables[name])
	})
}

// after lets time pass, and checks who works, how many warnings there have been, and how the job has failed.
func (w *world) after(d time.Duration, working string, warnings int, failure string) {
	w.t.Helper()
	time.Sleep(d)
	synctest.Wait()
	w.locked(func() {
		w.t.Helper()
		slices.Sort(w.working)
		if strings.Join(w.working, ",") != working || len(w.warnings) != warnings || fmt.Sprint(w.failure) != failure {
			w.t.Errorf("%q work, after the warnings %q and the failure %v", w.working, w.warnings, w.failure)
		}
	})
}

const none = "<nil>"

var (
	twoHosts   = Config{Hosts: List{{Name: "a"}, {Name: "b"}}}
	errNoRoute = errors.New("no route")
)

func TestHostThatIsDownIsReportedOnceAndCalledAgain(t *testing.T) {
	inWorld(t, twoHosts, map[string]error{"b": errNoRoute}, func(w *world) {
		w.after(time.Hour, "a", 1, none)
		w.locked(func() {
			if calls := w.calls["b"]; calls < 90 || calls > 130 {
				t.Errorf("%d calls in an hour", calls)
			}
			delete(w.down, "b")
		})
		w.after(time.Minute, "a,b", 1, none)
		w.cut("a", errNoRoute)
		w.after(time.Hour, "b", 2, none)
	})
}

func TestLastHostIsCalledOnceMore(t *testing.T) {
	inWorld(t, twoHosts, map[string]error{"b": errNoRoute}, func(w *world) {
		w.cut("a", nil)
		w.after(0, "a", 2, none)
		w.locked(func() { delete(w.down, "b") })
		w.cut("a", errNoRoute)
		w.after(0, "b", 3, none)
		w.cut("b", errors.New("no disk"))
		w.after(0, "", 4, "no host is left: a: no route; b: no disk")
	})
}

func TestRefusedLoginIsNotRepeated(t *testing.T) {
	inWorld(t, twoHosts, map[string]error{"b": link.ErrRefused}, func(w *world) {
		w.after(time.Hour, "a", 1, none)
		w.cut("a", errNoRoute)
		w.after(0, "", 2, "no host is left: a: no route; b: link refused")
		if w.calls["b"] != 1 {
			t.Errorf("%d calls", w.calls["b"])
		}
	})
}

func TestCommandThatNoHostHasGivesOneMessage(t *testing.T) {
	missing := stream.CommandError{Status: 127, Err: errors.New("x: command not found")}
	inWorld(t, twoHosts, map[string]error{"a": missing, "b": missing}, func(w *world) {
		w.after(0, "", 0, "no host can do the job: a, b: x: command not found")
		if failure, _ := errors.AsType[stream.CommandError](w.failure); failure.Status != 127 {
			t.Errorf("status %d", failure.Status)
		}
	})
}

func TestFileIsFollowed(t *testing.T) {
	c := twoHosts
	c.File = filepath.Join(t.TempDir(), "hosts")
	write := func(text string) {
		if err := os.WriteFile(c.File, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	write("a\nb\n")
	inWorld(t, c, map[string]error{}, func(w *world) {
		write("") // as an editor leaves it for a moment
		w.after(rereadEvery, "a,b", 0, none)
		write("c\n")
		w.after(time.Second, "c", 0, none)
		write("c\n0/d\n")
		w.after(time.Minute, "c", 1, none)
		write("") // as a slow command leaves it
		w.after(emptyPatience/2, "", 1, none)
		write("d\n")
		w.after(time.Minute, "d", 1, none)
		write("# all have gone\n")
		w.after(time.Minute, "", 1, "no host is left: "+c.File+" names none")
	})
}

func FuzzList(f *testing.F) {
	for _, text := range []string{"a\r\n8/u@b:22 # big\n\n:\n", "a,a", "2/a\n3/a", "-oProxyCommand=x", "a b", "/", "[::1]:22"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		list, err := List(nil).addLines("file", text)
		if err != nil {
			return
		}
		var lines []string
		for _, e := range list {
			if e.Name == "" || e.Name[0] == '-' || e.Jobs < 0 || e.Jobs > MaxJobs {
				t.Fatalf("%+v was taken for a host", e)
			}
			lines = append(lines, strings.TrimPrefix(fmt.Sprint(e.Jobs, "/", e.Name), "0/"))
		}
		if again, err := list.addLines("file", strings.Join(lines, "\n")); err != nil || !slices.Equal(again, list) {
			t.Fatalf("%+v, named twice, became %+v: %v", list, again, err)
		}
	})
}
