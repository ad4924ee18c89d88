package remote

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"runtime"
	"strings"
	"sync/atomic"
	"time"

	"shellstreaming/internal/stage/shell/child"
	"shellstreaming/internal/stage/shell/command"
	"shellstreaming/internal/stage/shell/protocol"
	"shellstreaming/internal/sys/posix"
)

// Job is all that the far end needs to know to run the command. It knows nothing of records or formats.
type Job struct {
	Name    string
	Argv    []string
	Script  string
	Mode    protocol.Mode
	Timeout time.Duration
	Sep     string

	OK, CPUs      []int
	CaptureStderr bool
	// MaxJobs is 0 for as many as there are cores.
	MaxJobs int

	// Env holds the variables to set, each as NAME=VALUE. Dir is the folder to start in, if the host has it.
	Env []string
	Dir string
}

// newJob describes a command to the far end. env is the variables that the user has chosen.
func newJob(o protocol.Options, c child.Config, env []string) Job {
	j := Job{Name: c.Name, Mode: o.Mode, Timeout: o.Timeout, Sep: o.Send.Sep}
	j.OK, j.CPUs, j.CaptureStderr, j.MaxJobs = c.OK, c.CPUs, c.CaptureStderr, c.MaxJobs
	j.Argv, j.Script = o.Command.Text()
	j.Dir, _ = os.Getwd() // a folder that has been removed is on no host
	for _, entry := range os.Environ() {
		if isLocale(entry) {
			j.Env = append(j.Env, entry)
		}
	}
	j.Env = append(j.Env, env...)
	return j
}

// isLocale reports whether an entry of the environment says how text is sorted or how times are written. Every host must
// have the same of these, or a record's answer would depend on where it happened to run.
func isLocale(entry string) bool {
	name, _, _ := strings.Cut(entry, "=")
	return name == "LANG" || name == "LANGUAGE" || name == "TZ" || strings.HasPrefix(name, "LC_")
}

// enter gives this process the job's variables and folder.
func (j *Job) enter() error {
	for _, entry := range os.Environ() {
		if isLocale(entry) {
			name, _, _ := strings.Cut(entry, "=")
			_ = os.Unsetenv(name)
		}
	}
	for _, entry := range j.Env {
		name, value, _ := strings.Cut(entry, "=")
		if err := os.Setenv(name, value); err != nil {
			return fmt.Errorf("cannot set %s: %w", name, err)
		}
	}
	if os.Chdir(j.Dir) == nil {
		return os.Setenv("PWD", j.Dir)
	}
	return nil
}

// open returns the Host that does the job on this machine. It also settles MaxJobs.
func (j *Job) open(ctx context.Context, stderr *os.File) (child.Host, error) {
	if err := j.enter(); err != nil {
		return nil, err
	}
	j.MaxJobs = cmp.Or(j.MaxJobs, runtime.GOMAXPROCS(0))
	child.AllowThreads(j.MaxJobs)
	o := protocol.Options{Mode: j.Mode, Timeout: j.Timeout, Send: protocol.Send{Sep: j.Sep}, Command: command.Program(j.Argv)}
	if len(j.Argv) == 0 {
		o.Command = command.Script(posix.Shell(j.Script))
	}
	return child.NewLocal(ctx, o, child.Config{
		Name: j.Name, Visiting: true, OK: j.OK, CPUs: j.CPUs, MaxJobs: j.MaxJobs,
		Stderr: stderr, CaptureStderr: j.CaptureStderr, Runs: new(atomic.Int64),
	})
}

// inputWindow returns how many bytes of a run's input may be on their way, or wait at the far end, when a host has so many
// jobs. The far end can then always read on, and so hears a request to end a command that does not read.
func inputWindow(jobs int) int { return max(maxText, min(4<<20, 32<<20/jobs)) }
