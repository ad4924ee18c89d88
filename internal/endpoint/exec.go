package endpoint

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/stream"
	"shellstreaming/internal/sys/posix"
)

func checkScript(script string) error {
	if strings.TrimSpace(script) == "" {
		return stream.Usage(errors.New("exec: needs a pipeline after it, as in 'exec:ss-sink out.json'"))
	}
	return nil
}

// child is a running exec: pipeline. It stays in the tool's process group, so that
// it can ask for a password, and gets Ctrl-C as any part of a pipeline does.
type child struct {
	script string
	cmd    *exec.Cmd
	done   chan struct{}
	err    error
	// signalled says that a signal has ended the pipeline, and that the tool has had a signal too.
	signalled bool
}

func startChild(s *stream.Stage, script string, stdin io.Reader, stdout *os.File) (*child, error) {
	// Every process of the pipeline holds this pipe, so EOF on it shows that all have exited.
	alive, held, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer held.Close()
	argv := posix.Shell(script)
	c := &child{script: script, cmd: exec.Command(argv[0], argv[1:]...), done: make(chan struct{})}
	c.cmd.Stdin, c.cmd.Stdout, c.cmd.Stderr, c.cmd.ExtraFiles = stdin, stdout, os.Stderr, []*os.File{held}
	if err := c.cmd.Start(); err != nil {
		return nil, errors.Join(err, alive.Close())
	}
	go func() {
		defer close(c.done)
		defer alive.Close()
		c.err = c.wait(s, alive)
	}()
	return c, nil
}

func (c *child) wait(s *stream.Stage, alive *os.File) error {
	var exit *exec.ExitError
	if err := c.cmd.Wait(); !errors.As(err, &exit) {
		return err
	}
	status := posix.Status(exit.Sys().(syscall.WaitStatus))
	switch syscall.Signal(status - posix.Signalled) {
	case syscall.SIGPIPE:
		return posix.ErrReaderGone
	case syscall.SIGINT, syscall.SIGTERM:
		// A signal to the whole group kills the shell, while the tools under it finish their work.
		select {
		case <-s.Stop:
			c.signalled = true
			_, err := io.Copy(io.Discard, alive)
			return err
		case <-time.After(time.Second):
		}
	}
	return stream.CommandError{Status: status, Err: fmt.Errorf("exec:%s failed with status %d", c.script, status)}
}

// execSource reads the frames that a pipeline writes.
type execSource struct {
	opener *Opener
	script string
}

func (e *execSource) Run(ctx context.Context, to stream.Sink) (frame.End, error) {
	r, w, err := os.Pipe()
	if err != nil {
		return frame.End{}, err
	}
	var stdin io.Reader = os.Stdin
	if e.opener.stdin {
		stdin = nil
	}
	c, err := startChild(e.opener.Stage, e.script, stdin, w)
	_ = w.Close()
	if err != nil {
		return frame.End{}, errors.Join(err, r.Close())
	}
	end, err := e.opener.newDecoder("the output of exec:"+e.script, &posix.LazyFile{File: r}).Run(ctx, to)
	_ = r.Close()
	var patience <-chan time.Time
	if err != nil || end.Status != frame.Complete {
		patience = time.After(time.Second)
	}
	select {
	case <-c.done:
	case <-patience:
		_ = c.cmd.Process.Signal(syscall.SIGTERM)
		return end, err
	}
	// The pipeline's status adds nothing where its stream has told of the same trouble.
	told := end.Status == frame.Failed || end.Interrupted() || err == nil && (e.opener.Stage.Unsaved.Load() > 0 || end.Flawed())
	if c.err != nil && !told && !errors.Is(c.err, posix.ErrReaderGone) && (err == nil || errors.Is(err, frame.ErrEmpty)) {
		return end, c.err
	}
	return end, err
}

// execSink writes frames to a pipeline, and its End waits for the pipeline to exit.
type execSink struct {
	*pipeSink
	child *child
	stage *stream.Stage
}

func (o *Opener) startOutput(script string) (stream.Sink, error) {
	if err := checkScript(script); err != nil {
		return nil, err
	}
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer r.Close()
	stdout := os.Stdout
	if o.stdout {
		// The pipeline's text must not get between this tool's frames.
		stdout = os.Stderr
	}
	c, err := startChild(o.Stage, script, r, stdout)
	if err != nil {
		return nil, errors.Join(err, w.Close())
	}
	go func() {
		<-c.done
		if c.err != nil {
			o.Stage.Fail(posix.ErrReaderGone)
		}
	}()
	return &execSink{o.pipeTo(w), c, o.Stage}, nil
}

func (e *execSink) End(end frame.End) error {
	err := e.pipeSink.End(end)
	<-e.child.done
	if e.child.signalled && e.stage.Finite() && end.Status != frame.Failed {
		// The pipeline's status was lost when its shell died, so it may not have done all that it was given.
		return stream.ErrInterrupted
	}
	var failure stream.CommandError
	if !errors.As(e.child.err, &failure) {
		return errors.Join(e.child.err, err)
	}
	if end.Interrupted() && failure.Status == posix.Signalled+end.Signal {
		return nil
	}
	// Statuses 3 and 1 only echo the end that the pipeline was given.
	if end.Status == frame.Failed && failure.Status == 3 || (e.stage.Unsaved.Load() > 0 || end.Flawed()) && failure.Status == 1 {
		return nil
	}
	return failure
}
