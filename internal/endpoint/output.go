package endpoint

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/mattn/go-isatty"
	"golang.org/x/sys/unix"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/stage/sink/outfile"
	"shellstreaming/internal/stream"
	"shellstreaming/internal/sys/posix"
)

func (o *Opener) createFile(path string) (stream.Sink, error) {
	info, err := os.Stat(path)
	if err == nil && !info.Mode().IsRegular() {
		f, err := os.OpenFile(path, os.O_WRONLY, 0)
		if err != nil {
			return nil, err
		}
		return o.writeTo(path, f)
	}
	if err == nil {
		if err := o.claim(path, info); err != nil {
			return nil, err
		}
	}
	abs, _ := filepath.Abs(path)
	if slices.Contains(o.created, abs) {
		return nil, stream.Usage(fmt.Errorf("%s is named twice among the outputs; give each a file of its own", path))
	}
	o.created = append(o.created, abs)
	file := new(frameFile)
	file.File = outfile.New(path, outfile.Options{Log: o.Stage.Log, Mend: file.mend})
	file.sink = &fileSink{close: file.Close}
	o.Stage.Keep(fmt.Sprint("output ", len(o.created)), file)
	return file.sink, nil
}

// writeTo returns the sink for a file that is already open.
func (o *Opener) writeTo(name string, f *os.File) (stream.Sink, error) {
	if isatty.IsTerminal(f.Fd()) {
		return nil, stream.Usage(fmt.Errorf("%s is a terminal, and frames are not text; end the pipeline with | ss-sink", name))
	}
	info, err := f.Stat()
	if err == nil {
		err = o.claim(name, info)
	}
	if err != nil {
		return nil, err
	}
	switch {
	case info.Mode().IsRegular():
		return &fileSink{encoder: stream.NewEncoder(f), close: f.Close, sync: f.Sync}, nil
	case info.Mode()&os.ModeDevice != 0:
		return &fileSink{encoder: stream.NewEncoder(f), close: f.Close}, nil
	}
	go watchReader(o.Stage, int32(f.Fd()))
	return o.pipeTo(f), nil
}

// watchReader fails the stage when the reader of a pipe goes away, even while nothing is being written.
// It runs until then, or until the process exits.
func watchReader(s *stream.Stage, fd int32) {
	fds := []unix.PollFd{{Fd: fd}}
	for {
		if _, err := unix.Poll(fds, -1); !errors.Is(err, unix.EINTR) {
			break
		}
	}
	if fds[0].Revents&unix.POLLERR != 0 {
		s.Fail(posix.ErrReaderGone)
	}
}

// pipeSink writes frames to another tool.
type pipeSink struct {
	*stream.Encoder
	pipe *os.File
}

func (o *Opener) pipeTo(f *os.File) *pipeSink {
	o.Piped = true
	p := &pipeSink{stream.NewPipeEncoder(f, o.Stage.Log), f}
	go func() {
		select {
		case <-o.Stage.Stop:
			p.Stopping()
		case <-o.Stage.Context().Done():
		}
	}()
	return p
}

// End closes the pipe, so that its reader need not wait for this tool's other outputs.
func (p *pipeSink) End(e frame.End) error {
	defer p.pipe.Close()
	return p.Encoder.End(e)
}

// reportThrough makes outs[main] end last, with the failures of the other outputs in its end. The status of the
// pipeline's last tool then covers those outputs too.
func reportThrough(s *stream.Stage, outs []stream.Sink, main int) {
	results := make(chan error, len(outs)-1)
	for i, out := range outs {
		outs[i] = sideOutput{out, results}
		if i == main {
			outs[i] = mainOutput{out, s, results}
		}
	}
}

type sideOutput struct {
	stream.Sink
	results chan<- error
}

func (o sideOutput) End(e frame.End) error {
	err := o.Sink.End(e)
	o.results <- err
	return err
}

type mainOutput struct {
	stream.Sink
	stage   *stream.Stage
	results <-chan error
}

func (o mainOutput) End(e frame.End) error {
	if e.Status == frame.Failed {
		return o.Sink.End(e)
	}
	if err := o.Flush(); err != nil {
		return err
	}
	for range cap(o.results) {
		switch err := <-o.results; {
		case errors.Is(err, stream.ErrInterrupted):
			e = o.stage.Interrupt(e)
		case err != nil && !errors.Is(err, posix.ErrReaderGone):
			fault := o.stage.Failure(err).Message
			e.AddFault(fault)
			o.stage.MarkShown(&e, fault)
		}
	}
	return o.Sink.End(e)
}
