package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

// A Sandbox is one test's private folder and environment, and the processes started in them.
type Sandbox struct {
	// Dir is the working folder of its scripts.
	Dir string
	// Env is their environment; a later entry overrides an earlier one.
	Env []string
	// Timeout is how long to wait for a job. It starts as Patience.
	Timeout time.Duration

	t    testing.TB
	base string
}

// A Process is a running program that a sandbox started, at whatever remove.
type Process struct {
	Pid  int
	Name string // the program's base name
	Args []string
}

// New makes a sandbox that lasts as long as the test.
func New(t testing.TB) *Sandbox {
	t.Helper()
	noteSources()
	// Not t.TempDir: a socket's path must fit in about 100 bytes.
	base, err := os.MkdirTemp("/tmp", "ss")
	if err != nil {
		t.Fatal(err)
	}
	s := &Sandbox{Dir: filepath.Join(base, "work"), Timeout: Patience, t: t, base: base}
	t.Cleanup(func() {
		s.KillAll()
		s.failOnRaces()
		_ = os.RemoveAll(base)
	})
	for _, dir := range []string{"work", "run", "tmp", "jobs"} {
		if err := os.Mkdir(filepath.Join(base, dir), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	for _, entry := range os.Environ() {
		if !strings.HasPrefix(entry, "SS_") && !strings.HasPrefix(entry, "NATS_") {
			s.Env = append(s.Env, entry)
		}
	}
	s.Env = append(s.Env, s.ownEnv()...)
	return s
}

func (s *Sandbox) ownEnv() []string {
	return []string{
		s.tag(),
		s.raceEnv(),
		"ROOT=" + Root(),
		"XDG_RUNTIME_DIR=" + filepath.Join(s.base, "run"),
		"SS_HUB=" + filepath.Join(s.base, "run", "hub.sock"),
		"TMPDIR=" + filepath.Join(s.base, "tmp"),
		"TZ=UTC",
		"LC_ALL=C",
	}
}

// tag is the environment entry by which the sandbox knows its processes,
// even those that have left their process group and session.
func (s *Sandbox) tag() string { return "E2E_SANDBOX=" + s.base }

// Setenv sets a variable for the jobs started from now on.
func (s *Sandbox) Setenv(name, value string) { s.Env = append(s.Env, name+"="+value) }

// Path returns the full path of a file in the working folder.
func (s *Sandbox) Path(name string) string { return filepath.Join(s.Dir, name) }

// Write makes or replaces a file. One that starts with #! is executable.
func (s *Sandbox) Write(name, text string) {
	s.t.Helper()
	s.write(name, text, os.O_TRUNC)
}

// Append adds to a file, and makes it if need be.
func (s *Sandbox) Append(name, text string) {
	s.t.Helper()
	s.write(name, text, os.O_APPEND)
}

func (s *Sandbox) write(name, text string, how int) {
	s.t.Helper()
	mode := os.FileMode(0o644)
	if strings.HasPrefix(text, "#!") {
		mode = 0o755
		// A child forked now would hold the file open, and running it would fail with ETXTBSY.
		syscall.ForkLock.RLock()
		defer syscall.ForkLock.RUnlock()
	}
	s.check(os.MkdirAll(filepath.Dir(s.Path(name)), 0o755))
	f, err := os.OpenFile(s.Path(name), os.O_WRONLY|os.O_CREATE|how, mode)
	s.check(err)
	_, err = f.WriteString(text)
	s.check(err)
	s.check(f.Close())
}

// Read returns a file's text, or "" while there is no such file.
func (s *Sandbox) Read(name string) string {
	s.t.Helper()
	text, err := os.ReadFile(s.Path(name))
	if !os.IsNotExist(err) {
		s.check(err)
	}
	return string(text)
}

// Run runs a bash script with no input to its end, whatever its status.
func (s *Sandbox) Run(script string) Result {
	s.t.Helper()
	job := s.Start(script)
	job.CloseStdin()
	return job.Wait()
}

// Expect runs a bash script with no input, and requires this exit status.
func (s *Sandbox) Expect(status int, script string) Result {
	s.t.Helper()
	job := s.Start(script)
	job.CloseStdin()
	return job.Expect(status)
}

// Output runs a bash script that must succeed, and returns its stdout.
func (s *Sandbox) Output(script string) string {
	s.t.Helper()
	return s.Expect(0, script).Stdout
}

// Await runs a bash script again and again until it succeeds.
func (s *Sandbox) Await(script string) {
	s.t.Helper()
	var last Result
	if !poll(s.Timeout, func() bool { last = s.Run(script); return last.Status == 0 }) {
		s.t.Fatalf("waited %v for: %s\n%s", s.Timeout, script, last)
	}
}

// Processes lists the sandbox's live processes with this name, or all of them for "".
// It needs /proc.
func (s *Sandbox) Processes(name string) []Process {
	s.t.Helper()
	if !haveProc() {
		unavailable(s.t, "/proc")
	}
	return slices.DeleteFunc(processesWith(s.tag()), func(p Process) bool { return name != "" && p.Name != name })
}

// CPU returns the processor time that the sandbox's live processes have used, or 0 where there is no /proc.
func (s *Sandbox) CPU() (sum time.Duration) {
	for _, p := range processesWith(s.tag()) {
		sum += p.CPU()
	}
	return sum
}

// AwaitIdle waits until a process with this name has started and waits for work. Call it before
// signalling a tool that has printed nothing: one that is still starting would die of the signal.
func (s *Sandbox) AwaitIdle(name string) {
	s.t.Helper()
	Eventually(s.t, name+" to be idle", func() bool { return slices.ContainsFunc(s.Processes(name), Process.asleep) })
}

// Signal waits until a process with this name runs, then signals all that do.
func (s *Sandbox) Signal(name string, sig syscall.Signal) {
	s.t.Helper()
	var found []Process
	Eventually(s.t, name+" to start", func() bool { found = s.Processes(name); return len(found) > 0 })
	for _, p := range found {
		_ = syscall.Kill(p.Pid, sig) // it may have ended since
	}
}

// KillAll kills every process of the sandbox, and waits until they have gone.
func (s *Sandbox) KillAll() {
	poll(10*time.Second, func() bool {
		left := processesWith(s.tag())
		for _, p := range left {
			_ = syscall.Kill(p.Pid, syscall.SIGKILL)
		}
		return len(left) == 0
	})
}

// WatchMemory samples the sandbox's processes until the returned function is called. That gives,
// for each program's name, the most bytes that any one of its processes has had resident.
func (s *Sandbox) WatchMemory() (peaks func() map[string]int64) {
	s.t.Helper()
	s.Processes("") // skips the test where there is no /proc
	most := map[string]int64{}
	sample := func() {
		for _, p := range processesWith(s.tag()) {
			most[p.Name] = max(most[p.Name], p.PeakRSS())
		}
	}
	stop, stopped := make(chan struct{}), make(chan struct{})
	ended := s.t.Context().Done()
	go func() {
		defer close(stopped)
		for pause := 5 * time.Millisecond; ; pause = min(pause+time.Millisecond, 50*time.Millisecond) {
			select {
			case <-stop:
				return
			case <-ended:
				return
			case <-time.After(pause):
				sample()
			}
		}
	}()
	return func() map[string]int64 {
		close(stop)
		<-stopped
		sample()
		return most
	}
}

func (s *Sandbox) check(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}
