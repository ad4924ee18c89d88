package child

import (
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"syscall"

	"shellstreaming/internal/sys/posix"
)

// To start bash takes about as long as to start the programs of a short pipeline, and it would be done for every window.
// So a script that is only a pipeline of plain words has a member for each program. Any other command has one member.

// program is what a member runs.
type program struct {
	path string
	argv []string
}

// member is a process that ss-shell has started. It leads a session of its own.
type member struct {
	pid    int
	exited bool
	status syscall.WaitStatus
}

// findPrograms returns the programs of a script that needs no bash, or nil. Bash is left to explain one that is missing.
func findPrograms(argvs [][]string) (programs []program) {
	for _, argv := range argvs {
		path, err := exec.LookPath(argv[0])
		if err != nil {
			return nil
		}
		programs = append(programs, program{path, argv})
	}
	return programs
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
	attr := &syscall.ProcAttr{Env: append(env, variable), Files: files, Sys: posix.OwnSession()}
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
	p.members = append(p.members, member{pid: pid})
	p.pids = append(p.pids, pid)
	return p.guard.watch(line, pid)
}

// reap collects the statuses of the members. With WNOHANG it does not wait.
// The last member goes first, so that the numbers of the others are not used again while it runs.
func (p *process) reap(options int) error {
	for i := len(p.members) - 1; i >= 0; i-- {
		m := &p.members[i]
		if err := m.reap(options, p.Command.Name()); err != nil || !m.exited {
			return err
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
	// A broken pipe within the pipeline has not killed the whole.
	if len(p.members) > 1 && posix.Status(status) == posix.BrokenPipe {
		return syscall.WaitStatus(posix.BrokenPipe << 8)
	}
	return status
}

// leave tells the guard that the members have been waited for.
func (p *process) leave() {
	for _, pid := range p.pids {
		p.guard.leave(pid)
	}
}
