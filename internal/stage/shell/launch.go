package shell

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/record"
	"shellstreaming/internal/stream"
	"shellstreaming/internal/sys/posix"
)

// launcher starts the command's processes.
type launcher struct {
	*Config
	ctx   context.Context
	guard *guard
	// path is the program, or empty if each record names it.
	path string
	env  []string
	// stdbuf is the path of that program, if there is one. It and flushEnv make a command flush.
	stdbuf   string
	flushEnv []string
	null     *os.File
	// dir holds the temporary files, if any are needed.
	dir string
	// reports says that a script is asked how its last pipeline ended; captures, that stderr is kept for rejects.
	reports, captures bool

	runs *atomic.Int64
	// finished says that all input was dealt with.
	finished atomic.Bool
}

func newLauncher(c *Config, stage *stream.Stage) (l *launcher, err error) {
	l = &launcher{Config: c, ctx: stage.Context(), captures: stage.SaveReject != nil, runs: stage.Counter("runs")}
	if program := c.Command.argv[0]; c.Mode != PerRecord || !replacementString.MatchString(program) {
		l.path, err = lookPath(program)
		if err != nil {
			return nil, err
		}
	}
	l.null, err = os.Open(os.DevNull)
	if err != nil {
		return nil, err
	}
	l.env = unsetenv(os.Environ(), startVariable, "SS_SLOT", "SS_WINDOW_START", "SS_WINDOW_END", "SS_WINDOW_KEY", "SS_IN", "SS_OUT")
	if s := c.Command.script; s != nil && c.OK == nil && s.needsReport() && filepath.Base(l.path) == "bash" {
		l.reports = true
		if own := os.Getenv("BASH_ENV"); own != "" {
			l.env = setenv(l.env, "SS_BASH_ENV", own)
		}
		l.env = setenv(l.env, "SS_BASH_WRAPPERS", s.wrapGreps())
		l.env = unsetenv(l.env, "BASH_ENV")
	}
	if c.Command.ReadsFile() || c.Command.WritesFile() {
		if err := l.makeDir(); err != nil {
			return nil, err
		}
	} else if c.Mode == Daemon || c.Mode == Stream || c.PreferStream {
		l.prepareFlushing()
	}
	l.guard, err = newGuard(l.dir)
	return l, err
}

func lookPath(program string) (string, error) {
	path, err := exec.LookPath(program)
	switch {
	case err == nil || errors.Is(err, exec.ErrDot):
		return path, nil
	case errors.Is(err, exec.ErrNotFound) && strings.ContainsAny(program, " |"):
		err = fmt.Errorf("%q: command not found; for a line of shell, use -c", program)
	case errors.Is(err, exec.ErrNotFound), errors.Is(err, fs.ErrNotExist):
		err = fmt.Errorf("%s: command not found", program)
	default:
		return "", stream.CommandError{Status: posix.CannotRun, Err: fmt.Errorf("cannot run %s: %w", program, errors.Unwrap(err))}
	}
	return "", stream.CommandError{Status: posix.NotFound, Err: err}
}

func unsetenv(env []string, names ...string) []string {
	return slices.DeleteFunc(slices.Clone(env), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return slices.Contains(names, name)
	})
}

func setenv(env []string, name, value string) []string {
	return append(unsetenv(env, name), name+"="+value)
}

func (l *launcher) makeDir() (err error) {
	l.dir, err = os.MkdirTemp("", "shellstreaming-")
	if err == nil {
		l.dir, err = filepath.Abs(l.dir)
	}
	if err != nil {
		return fmt.Errorf("cannot make a temporary folder: %w; set TMPDIR to one that can be written", err)
	}
	return nil
}

// prepareFlushing finds what makes programs flush each line that they write to a pipe.
func (l *launcher) prepareFlushing() {
	if path, err := exec.LookPath("stdbuf"); err == nil {
		l.stdbuf = path
	}
	l.flushEnv = setenv(l.env, "PYTHONUNBUFFERED", "1")
	add := func(name, option string) {
		l.flushEnv = setenv(l.flushEnv, name, strings.TrimSpace(os.Getenv(name)+" "+option))
	}
	add("PERL5OPT", "-M5;$|=1")
	// Ruby's options take no code, only a file to load.
	if _, err := exec.LookPath("ruby"); err == nil && l.makeDir() == nil && !strings.ContainsAny(l.dir, " \t\n") {
		if file := filepath.Join(l.dir, "sync.rb"); os.WriteFile(file, []byte("STDOUT.sync = true\n"), 0o600) == nil {
			add("RUBYOPT", "-r"+file)
		}
	}
}

// Groups returns the process groups of the commands that are running.
func (s *Shell) Groups() []int { return s.launcher.guard.running() }

// close ends what is left. If gentle, what commands left in the background gets a moment to finish.
func (l *launcher) close(gentle bool) {
	if gentle {
		l.guard.close(2 * time.Second)
	} else {
		l.guard.close(0)
	}
}

// launch is what tells one start of the command from another.
type launch struct {
	slot int
	// words are its record under --each, and number is which record that is, from 1.
	words  []string
	number uint64
	window *frame.Window
	// flushes is the format of the output, if the command is to flush each record of it. A daemon always is.
	flushes *record.Format
}

// files returns the paths of a job's temporary files, each empty if not used.
func (l *launcher) files(slot int) (in, out string) {
	path := func(name string) string {
		if name == "" {
			return ""
		}
		return filepath.Join(l.dir, strconv.Itoa(slot)+"-"+name)
	}
	return path(l.Command.in), path(l.Command.out)
}

func (l *launcher) environment(o launch, in, out string) []string {
	base := l.env
	if o.flushes != nil && l.flushEnv != nil {
		base = l.flushEnv
	}
	env := append(make([]string, 0, len(base)+7), base...)
	env = append(env, "SS_SLOT="+strconv.Itoa(o.slot))
	if w := o.window; w != nil {
		env = append(env, "SS_WINDOW_START="+w.Start, "SS_WINDOW_END="+w.End)
		if w.Keyed {
			env = append(env, "SS_WINDOW_KEY="+w.Key)
		}
	}
	if in != "" {
		env = append(env, "SS_IN="+in)
	}
	if out != "" {
		env = append(env, "SS_OUT="+out)
	}
	return env
}

// cores deals the cores out among the jobs.
func (l *launcher) cores(slot int) (cpus []int) {
	if len(l.CPUs) == 0 {
		return nil
	}
	for i := (slot - 1) % len(l.CPUs); i < len(l.CPUs); i += l.MaxJobs {
		cpus = append(cpus, l.CPUs[i])
	}
	return cpus
}

// start starts a process. A *failure says that the record or window is to blame.
func (l *launcher) start(o launch) (p *process, err error) {
	if l.ctx.Err() != nil {
		return nil, errClosed
	}
	if o.window != nil && strings.ContainsRune(o.window.Key, 0) {
		return nil, &failure{status: posix.CannotRun, reason: "the window's key holds a NUL, which SS_WINDOW_KEY cannot"}
	}
	in, out := l.files(o.slot)
	path, argv := l.path, l.Command.arguments(o.words, o.number, l.Send.Sep, in, out)
	if path == "" {
		var missing stream.CommandError
		path, err = lookPath(argv[0])
		if errors.As(err, &missing) {
			return nil, &failure{status: missing.Status, reason: missing.Error()}
		}
	}
	if l.reports {
		argv = slices.Clone(argv)
		script := len(l.Command.argv) - 1
		argv[script] = readReporter + argv[script]
	}
	if l.Mode == Daemon {
		o.flushes = l.Output
	}
	if o.flushes != nil && l.stdbuf != "" {
		mode := "-oL"
		if o.flushes.Spec().Delimiter != "" {
			mode = "-o0"
		}
		path, argv = l.stdbuf, slices.Concat([]string{l.stdbuf, mode, "--"}, argv)
	}
	line, variable, err := l.guard.expect()
	if err != nil {
		return nil, err
	}
	p = &process{launcher: l, stdin: -1, stdout: -1, report: -1}
	files, theirs, err := p.connect(in == "" && l.Mode != PerRecord, out == "")
	if err == nil {
		attr := &syscall.ProcAttr{Env: append(l.environment(o, in, out), variable), Files: files, Sys: posix.OwnSession()}
		p.pid, err = forkExec(path, argv, attr, l.cores(o.slot))
		if errors.Is(err, syscall.ENOEXEC) { // a script with no #! line, which the shell would run
			p.pid, err = forkExec("/bin/sh", slices.Concat([]string{"sh", path}, argv[1:]), attr, l.cores(o.slot))
		}
	}
	for _, fd := range theirs {
		_ = syscall.Close(fd)
	}
	if err != nil {
		p.disconnect()
		_ = l.guard.watch(line, 0) // a line that stays matches no process
		return nil, l.explain(err)
	}
	l.runs.Add(1)
	if err := l.guard.watch(line, p.pid); err != nil {
		p.discard()
		return nil, err
	}
	return p, nil
}

func (l *launcher) explain(err error) error {
	name := l.Command.Name()
	switch {
	case errors.Is(err, syscall.E2BIG):
		return &failure{status: posix.CannotRun, reason: "it is too long for an argument or a variable of " + name + "; pass it in a file, with {in} or $SS_IN"}
	case errors.Is(err, syscall.ENOENT):
		return stream.CommandError{Status: posix.NotFound, Err: fmt.Errorf("cannot run %s: it, or the interpreter on its #! line, is missing", name)}
	case errors.Is(err, syscall.EMFILE), errors.Is(err, syscall.EAGAIN), errors.Is(err, syscall.ENOMEM):
		return fmt.Errorf("cannot start %s: %w; lower --jobs, or raise the limit with ulimit", name, err)
	}
	return stream.CommandError{Status: posix.CannotRun, Err: fmt.Errorf("cannot run %s: %w", name, err)}
}
