package child

import (
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"syscall"

	"shellstreaming/internal/sys/posix"
)

// program is what a member runs.
type program struct {
	path string
	argv []string
}

// member is a process that ss-shell has started. It leads a session of its own. A command has one member, unless it is a
// plainScript.
type member struct {
	name   string
	pid    int
	exited bool
	status syscall.WaitStatus
	// left says that the guard knows of its exit. Its number may then become that of another process.
	left atomic.Bool
}

// startMembers starts programs, with a pipe from each to the next. files are the descriptors of the whole.
func (p *process) startMembers(programs []program, files []uintptr, env []string, cores []int) error {
	own := slices.Clone(files)
	fromLast := -1
	defer closeFD(&fromLast)
	for i, next := range programs {
		r, w := -1, -1
		own[1] = files[1]
		if i < len(programs)-1 {
			var err error
			r, w, err = newPipe()
			if err != nil {
				return p.explain(err)
			}
			own[1] = uintptr(w)
		}
		err := p.startMember(next, own, env, cores)
		closeFD(&w)
		closeFD(&fromLast)
		fromLast, own[0] = r, uintptr(r)
		if err != nil {
			return err
		}
	}
	return nil
}

func (p *process) startMember(run program, files []uintptr, env []string, cores []int) error {
	line, variable, err := p.guard.expect()
	if err != nil {
		return err
	}
	env = append(env, variable)
	if p.withoutBash {
		env = append(env, "_="+run.path)
	}
	attr := &syscall.ProcAttr{Env: env, Files: files, Sys: posix.OwnSession()}
	pid, err := forkExec(run.path, run.argv, attr, cores)
	switch {
	case err != nil && p.withoutBash: // bash knows what to make of it, or what to say
		pid, err = forkExec(p.path, slices.Concat([]string{p.path, "--norc", "-c", `"$@"`, p.path}, run.argv), attr, cores)
	case errors.Is(err, syscall.ENOEXEC): // a script with no #! line, which the shell would run
		pid, err = forkExec("/bin/sh", slices.Concat([]string{"sh", run.path}, run.argv[1:]), attr, cores)
	}
	if err != nil {
		_ = p.guard.watch(line, 0) // if the line stays, it is harmless: no process has its variable
		return p.explain(err)
	}
	p.members = append(p.members, &member{name: run.argv[0], pid: pid})
	return p.guard.watch(line, pid)
}

// reap collects the statuses of the members. With WNOHANG it does not wait.
func (p *process) reap(options int) error {
	for _, m := range p.members {
		if err := m.reap(options, p.Command.Name()); err != nil || !m.exited {
			return err
		}
		// Another member may run for long yet, and a signal for them all must not hit a stranger then.
		if p.withoutBash && syscall.Kill(-m.pid, 0) != nil {
			p.leave(m)
		}
	}
	if !p.exited {
		p.exited, p.status = true, p.pipelineStatus()
		p.judged = p.judge()
	}
	return nil
}

func (m *member) reap(options int, name string) error {
	for !m.exited {
		pid, err := syscall.Wait4(m.pid, &m.status, options|syscall.WUNTRACED, nil)
		switch {
		case errors.Is(err, syscall.EINTR):
		case err != nil:
			return fmt.Errorf("cannot wait for %s: %w", name, err)
		case pid == 0:
			return nil
		case !m.status.Stopped():
			m.exited = true
		case m.status.StopSignal() == syscall.SIGTTIN || m.status.StopSignal() == syscall.SIGTTOU:
			return fmt.Errorf("%s wants the terminal, which commands cannot have; give it its password or answer in another way", name)
		}
	}
	return nil
}

// pipelineStatus returns the status of the last member that has failed, as bash does under pipefail.
func (p *process) pipelineStatus() (status syscall.WaitStatus) {
	for _, m := range p.members {
		if posix.Status(m.status) != 0 {
			status = m.status
		}
	}
	return status
}

// tellOfSignals names the members that a signal has killed, as bash would.
func (p *process) tellOfSignals() {
	for _, m := range p.members {
		if sig := m.status.Signal(); m.status.Signaled() && sig != syscall.SIGPIPE && sig != syscall.SIGINT {
			_, _ = fmt.Fprintf(p.Stderr, "%s: %v\n", m.name, sig)
		}
	}
}

// groups returns the process groups of the members that have not left. Any goroutine may call it.
func (p *process) groups() (groups []int) {
	for _, m := range p.members {
		if !m.left.Load() {
			groups = append(groups, m.pid)
		}
	}
	return groups
}

// leave tells the guard that these members have been waited for.
func (p *process) leave(members ...*member) {
	for _, m := range members {
		if !m.left.Swap(true) {
			p.guard.leave(m.pid)
		}
	}
}
