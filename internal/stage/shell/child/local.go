package child

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"shellstreaming/internal/stage/shell/protocol"
	"shellstreaming/internal/stream"
	"shellstreaming/internal/sys/posix"
)

// Config says what a Host needs to know beyond the protocol's options.
type Config struct {
	// Name is what the user's list of hosts calls this one. It is empty if there is no such list.
	Name string
	// Visiting says that the user is not at this host, and so wants nothing left on it: not even a process that has
	// detached itself from its command.
	Visiting bool
	// OK lists the statuses that mean success; nil leaves that to Command.Judge.
	OK []int
	// The cores in CPUs, and the memory for pipes, are shared out among MaxJobs slots.
	MaxJobs int
	CPUs    []int
	// Stderr is where the command's messages go. With CaptureStderr, a Failure has the last of them too.
	Stderr        *os.File
	CaptureStderr bool
	// JobControl makes Ctrl-Z, fg and bg reach the commands, for the life of this process.
	JobControl bool
	Runs       *atomic.Int64
}

// local is the Host whose commands are children of this process.
type local struct {
	protocol.Options
	Config
	ctx   context.Context
	guard *guard
	// path is the program, or empty if each record names it.
	path string
	env  []string
	// stdbuf is the path of stdbuf(1), if there is one. It and flushEnv make a command flush its output.
	stdbuf   string
	flushEnv []string
	null     *os.File
	// dir holds the temporary files, if any are needed. The guard removes it.
	dir string
	// reports says that a script is asked how its last pipeline ended.
	reports bool
	// plain returns nil unless the command is a script that can do without bash.
	plain    func() *plainScript
	finished atomic.Bool
}

// NewLocal returns the Host that runs the command here. It starts no process once ctx is done.
func NewLocal(ctx context.Context, o protocol.Options, c Config) (_ Host, err error) {
	l := &local{Options: o, Config: c, ctx: ctx}
	if o.Mode != protocol.PerRecord || !o.Command.RecordNamesProgram() {
		l.path, err = lookPath(o.Command.Program())
		if err != nil {
			return nil, err
		}
	}
	if c.Name != "" {
		if err := l.checkFit(); err != nil {
			return nil, err
		}
	}
	l.null, err = os.Open(os.DevNull)
	if err != nil {
		return nil, err
	}
	l.env = unsetenv(os.Environ(), startVariable, "SS_SLOT", "SS_WINDOW_START", "SS_WINDOW_END", "SS_WINDOW_KEY", "SS_WINDOW_PARTIAL", "SS_IN", "SS_OUT")
	if c.Name != "" {
		l.env = setenv(l.env, "SS_HOST", c.Name)
	}
	usersEnv := l.env
	l.plain = sync.OnceValue(func() *plainScript { return l.askBash(usersEnv) })
	l.reports = c.OK == nil && o.Command.NeedsReport() && filepath.Base(l.path) == "bash"
	if l.reports {
		if own := os.Getenv("BASH_ENV"); own != "" {
			l.env = setenv(l.env, "SS_BASH_ENV", own)
		}
		l.env = setenv(l.env, "SS_BASH_WRAPPERS", o.Command.WrapGreps())
		l.env = unsetenv(l.env, "BASH_ENV")
	}
	if o.Command.ReadsFile() || o.Command.WritesFile() {
		if err := l.makeDir(); err != nil {
			return nil, err
		}
	} else if o.Mode == protocol.Daemon || o.Mode == protocol.Stream || o.PreferStream {
		l.prepareFlushing()
	}
	l.guard, err = newGuard(l.dir, c.Visiting)
	if err == nil && c.JobControl {
		posix.SuspendTogether(l.guard.running)
	}
	return l, err
}

// AllowThreads lets Go run enough threads for so many jobs. Jobs wait in system calls, and with no thread to spare, the
// input and the output would wait for them.
func AllowThreads(jobs int) { runtime.GOMAXPROCS(max(runtime.GOMAXPROCS(0), min(jobs, 64)+2)) }

// checkFit returns why every run would fail here. Such a host must get no work, since another may be able to do it.
func (l *local) checkFit() error {
	for _, cpu := range l.CPUs {
		if err := CheckCPU(cpu); err != nil {
			return fmt.Errorf("--cpus: %w", err)
		}
	}
	for _, program := range l.Command.Needs() {
		_, err := lookPath(program)
		// The shell may have a builtin or a function of that name.
		if err != nil && exec.Command(l.path, "-c", `command -v -- "$1"`, l.path, program).Run() != nil {
			return err
		}
	}
	return nil
}

func lookPath(program string) (string, error) {
	path, err := exec.LookPath(program)
	switch {
	case err == nil || errors.Is(err, exec.ErrDot):
		return path, nil
	case errors.Is(err, exec.ErrNotFound) && strings.ContainsAny(program, " |"):
		err = fmt.Errorf("%q: command not found; for a line of shell, use -c", program)
	case errors.Is(err, exec.ErrNotFound) && os.Getenv(posix.FunctionVariable(program)) != "":
		err = fmt.Errorf(`%[1]s is a bash function, which only a script can call; write -c '%[1]s "$@"'`, program)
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

func (l *local) makeDir() (err error) {
	l.dir, err = os.MkdirTemp("", "shellstreaming-")
	if err == nil {
		l.dir, err = filepath.Abs(l.dir)
	}
	if err != nil {
		return fmt.Errorf("cannot make a temporary folder: %w; set TMPDIR to one that can be written", err)
	}
	return nil
}

// prepareFlushing finds the means to make programs flush each line, which most do not when they write to a pipe. A pty
// would add nothing to these. mawk and sort cannot be made to answer early at all.
func (l *local) prepareFlushing() {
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

func (l *local) Finish() { l.finished.Store(true) }

func (l *local) Close() {
	var grace time.Duration
	if l.finished.Load() {
		grace = 2 * time.Second
	}
	l.guard.close(grace)
}

// file returns the path of a slot's temporary file. name is Command.In or Command.Out; if it is empty, so is the path.
func (l *local) file(slot int, name string) string {
	if name == "" {
		return ""
	}
	return filepath.Join(l.dir, strconv.Itoa(slot)+"-"+name)
}

func (l *local) CreateInput(slot int, perm fs.FileMode) (io.WriteCloser, error) {
	return os.OpenFile(l.file(slot, l.Command.In), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, perm)
}

func (l *local) OpenOutput(slot int) (io.ReadCloser, error) {
	f, err := os.Open(l.file(slot, l.Command.Out))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, errors.New(l.Command.Name() + " did not make its output file; have it write to just that name, and make an empty file for no output")
	}
	return f, err
}

func (l *local) RemoveFiles(slot int) {
	for _, name := range []string{l.Command.In, l.Command.Out} {
		if name != "" {
			_ = os.Remove(l.file(slot, name))
		}
	}
}

// environment returns base with the variables of a run.
func environment(base []string, run Run, in, out string) []string {
	env := append(make([]string, 0, len(base)+8), base...)
	env = append(env, "SS_SLOT="+strconv.Itoa(run.Slot))
	if w := run.Window; w != nil {
		env = append(env, "SS_WINDOW_START="+w.Start, "SS_WINDOW_END="+w.End, "SS_WINDOW_PARTIAL="+strconv.FormatBool(w.Partial))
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

// cores returns a slot's share of the cores in CPUs.
func (l *local) cores(slot int) (cpus []int) {
	if len(l.CPUs) == 0 {
		return nil
	}
	for i := (slot - 1) % len(l.CPUs); i < len(l.CPUs); i += l.MaxJobs {
		cpus = append(cpus, l.CPUs[i])
	}
	return cpus
}

func (l *local) Start(run Run) (Process, error) {
	if l.ctx.Err() != nil {
		return nil, ErrClosed
	}
	if run.Window != nil && strings.ContainsRune(run.Window.Key, 0) {
		return nil, &Failure{Status: posix.CannotRun, Reason: "the window's key holds a NUL, which SS_WINDOW_KEY cannot"}
	}
	in, out := l.file(run.Slot, l.Command.In), l.file(run.Slot, l.Command.Out)
	path, argv := l.path, l.Command.Arguments(run.Words, run.Number, l.Send.Sep, in, out)
	if path == "" {
		var err error
		path, err = lookPath(argv[0])
		if missing, ok := errors.AsType[stream.CommandError](err); ok {
			return nil, &Failure{Status: missing.Status, Reason: missing.Error()}
		}
	}
	if l.reports {
		argv = l.Command.WithReport(argv)
	}
	if run.Flushing != AsItLikes && l.stdbuf != "" {
		mode := "-oL"
		if run.Flushing == AtOnce {
			mode = "-o0"
		}
		path, argv = l.stdbuf, slices.Concat([]string{l.stdbuf, mode, "--"}, argv)
	}
	p := &process{local: l, stdin: -1, stdout: -1, report: -1, leftover: -1}
	programs, env := []program{{path, argv}}, l.env
	switch {
	case run.Flushing != AsItLikes && l.flushEnv != nil:
		env = l.flushEnv
	// A single run for the whole stream gains nothing, and is watched through the descendants of one process.
	case l.Mode == protocol.PerHandful && !run.SeparateInput && l.plain().holds():
		programs, env, p.withoutBash = l.plain().programs, l.plain().env, true
	}
	files, theirs, err := p.connect(l.UsesStdin(), out == "")
	if err == nil {
		err = p.startMembers(programs, files, environment(env, run, in, out), l.cores(run.Slot))
	} else {
		err = l.explain(err)
	}
	for _, fd := range theirs {
		_ = syscall.Close(fd)
	}
	if len(p.members) > 0 {
		l.Runs.Add(1)
	}
	if err != nil {
		p.Discard()
		return nil, err
	}
	p.bell, _ = run.Bell.(*bell)
	p.separateInput = run.SeparateInput
	return p, nil
}

func (l *local) explain(err error) error {
	name := l.Command.Name()
	switch {
	case errors.Is(err, syscall.E2BIG):
		return &Failure{Status: posix.CannotRun, Reason: "it is too long for an argument or a variable of " + name + "; pass it in a file, with {in} or $SS_IN"}
	case errors.Is(err, syscall.ENOENT):
		return stream.CommandError{Status: posix.NotFound, Err: fmt.Errorf("cannot run %s: it, or the interpreter on its #! line, is missing", name)}
	case errors.Is(err, syscall.EMFILE), errors.Is(err, syscall.EAGAIN), errors.Is(err, syscall.ENOMEM):
		return fmt.Errorf("cannot start %s: %w; lower --jobs, or raise the limit with ulimit", name, err)
	}
	return stream.CommandError{Status: posix.CannotRun, Err: fmt.Errorf("cannot run %s: %w", name, err)}
}

// bell is a pipe, so that one poll(2) can wait for a ring and for a process.
type bell struct {
	// mu keeps Ring from writing to a descriptor that Close has given up.
	mu   sync.Mutex
	r, w int
}

func (l *local) NewBell() (Bell, error) {
	r, w, err := newPipe()
	if err != nil {
		return nil, l.explain(err)
	}
	return &bell{r: r, w: w}, unix.SetNonblock(w, true)
}

func (b *bell) Ring() {
	b.mu.Lock()
	defer b.mu.Unlock()
	_, _ = unix.Write(b.w, []byte{0})
}

func (b *bell) Wait() {
	var rings [64]byte
	_, _ = unix.Read(b.r, rings[:])
}

func (b *bell) Close() {
	b.mu.Lock()
	defer b.mu.Unlock()
	closeFD(&b.r)
	closeFD(&b.w)
}
