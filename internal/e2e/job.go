package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"shellstreaming/internal/sys/posix"
)

// A Job is a bash script that runs in a process group of its own. Its output
// goes to files, so it never waits for the test to read.
type Job struct {
	// Stdin is the script's input: a pipe that stays open until CloseStdin.
	Stdin *os.File

	box            *Sandbox
	script         string
	cmd            *exec.Cmd
	stdout, stderr string // paths
	done           chan struct{}
	elapsed        time.Duration
}

// A Result is what a job left.
type Result struct {
	Stdout, Stderr string
	Status         int // 128+N if signal N ended it, as in the shell
	Elapsed, CPU   time.Duration
}

func (r Result) String() string {
	return fmt.Sprintf("status %d\n[stdout]\n%s[stderr]\n%s", r.Status, abridge(r.Stdout), abridge(r.Stderr))
}

func abridge(text string) string {
	const keep = 3000
	if len(text) <= 2*keep {
		return text
	}
	return fmt.Sprintf("%s\n[%d bytes left out]\n%s", text[:keep], len(text)-2*keep, text[len(text)-keep:])
}

// Start starts a bash script, and does not wait for it.
func (s *Sandbox) Start(script string) *Job {
	s.t.Helper()
	stdout, err := os.CreateTemp(s.base+"/jobs", "stdout")
	s.check(err)
	stderr, err := os.CreateTemp(s.base+"/jobs", "stderr")
	s.check(err)
	stdin, feed, err := os.Pipe()
	s.check(err)

	cmd := exec.Command("bash", "-o", "pipefail", "-c", script)
	cmd.Dir, cmd.Env = s.Dir, s.Env
	cmd.Stdin, cmd.Stdout, cmd.Stderr = stdin, stdout, stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	began := time.Now()
	err = cmd.Start()
	for _, f := range []*os.File{stdin, stdout, stderr} {
		_ = f.Close()
	}
	s.check(err)

	j := &Job{Stdin: feed, box: s, script: script, cmd: cmd, stdout: stdout.Name(), stderr: stderr.Name(), done: make(chan struct{})}
	go func() {
		_ = cmd.Wait() // the status is read from ProcessState
		j.elapsed = time.Since(began)
		close(j.done)
	}()
	s.t.Cleanup(func() {
		j.Signal(syscall.SIGKILL)
		<-j.done
		j.CloseStdin()
	})
	return j
}

// Pid returns the id of the script's bash and of its process group. A script
// that starts with exec gives that id to its command.
func (j *Job) Pid() int { return j.cmd.Process.Pid }

// Send writes to the script's stdin.
func (j *Job) Send(text string) {
	j.box.t.Helper()
	j.box.check(j.Stdin.SetWriteDeadline(time.Now().Add(j.box.Timeout)))
	if _, err := j.Stdin.WriteString(text); err != nil {
		j.fail(err.Error())
	}
}

// CloseStdin ends the script's input.
func (j *Job) CloseStdin() { _ = j.Stdin.Close() }

// Signal signals the whole process group, as a terminal does for Ctrl-C, unless bash has ended.
// Bash itself dies of SIGTERM unless the script has a trap; Sandbox.Signal picks one program.
func (j *Job) Signal(sig syscall.Signal) {
	if j.Running() {
		_ = syscall.Kill(-j.Pid(), sig)
	}
}

// Running reports whether the script has yet to end.
func (j *Job) Running() bool {
	select {
	case <-j.done:
		return false
	default:
		return true
	}
}

// Stdout returns all that the script has printed so far.
func (j *Job) Stdout() string { return j.read(j.stdout) }

// Stderr returns all that the script has written to stderr so far.
func (j *Job) Stderr() string { return j.read(j.stderr) }

func (j *Job) read(path string) string {
	text, err := os.ReadFile(path)
	j.box.check(err)
	return string(text)
}

// AwaitStdout waits until stdout holds this text.
func (j *Job) AwaitStdout(text string) {
	j.box.t.Helper()
	j.Await(fmt.Sprintf("%q on stdout", text), func() bool { return strings.Contains(j.Stdout(), text) })
}

// AwaitStderr waits until stderr holds this text.
func (j *Job) AwaitStderr(text string) {
	j.box.t.Helper()
	j.Await(fmt.Sprintf("%q on stderr", text), func() bool { return strings.Contains(j.Stderr(), text) })
}

// Await waits until cond holds. It fails, showing the job's output, if the job ends first.
func (j *Job) Await(what string, cond func() bool) {
	j.box.t.Helper()
	held := false
	poll(j.box.Timeout, func() bool {
		ended := !j.Running()
		held = cond()
		return held || ended
	})
	if !held {
		j.fail("never saw " + what)
	}
}

// Wait waits for the script to end. It does not close its stdin.
func (j *Job) Wait() Result {
	j.box.t.Helper()
	select {
	case <-j.done:
	case <-time.After(j.box.Timeout):
		j.fail(fmt.Sprintf("no end after %v", j.box.Timeout))
	}
	state := j.cmd.ProcessState
	return Result{j.Stdout(), j.Stderr(), shellStatus(state), j.elapsed, state.UserTime() + state.SystemTime()}
}

// Expect waits for the script to end, and requires this exit status.
func (j *Job) Expect(status int) Result {
	j.box.t.Helper()
	r := j.Wait()
	if r.Status != status {
		j.fail(fmt.Sprintf("want status %d", status))
	}
	return r
}

func (j *Job) fail(why string) {
	j.box.t.Helper()
	state := "still running"
	if !j.Running() {
		state = fmt.Sprintf("status %d", shellStatus(j.cmd.ProcessState))
	}
	j.box.t.Fatalf("%s; %s: %s\n[stdout]\n%s[stderr]\n%s", why, state, j.script, abridge(j.Stdout()), abridge(j.Stderr()))
}

func shellStatus(state *os.ProcessState) int { return posix.Status(state.Sys().(syscall.WaitStatus)) }
