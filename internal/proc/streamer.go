package proc

import (
	"context"
	"errors"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/record"
	"shellstreaming/internal/record/charset"
	"shellstreaming/internal/stream"
)

// satisfiedAfter is how long input is read and dropped after the command has exited, before the stage ends too.
const satisfiedAfter = time.Second

// streamer is the Sink that gives the whole stream to one run of the command.
type streamer struct {
	*Shell
	ctx    context.Context
	shape  *shape
	sender sender
	// run is nil before the first record, and after a drain.
	run      *streamRun
	ran      bool
	holding  atomic.Bool
	noOutput sync.Once

	// mu keeps the numbering in step with the output, which the input's goroutine and the run's both write to.
	mu        sync.Mutex
	announcer announcer
	numbering *stream.Numbering
}

// streamRun is one run of the command.
type streamRun struct {
	// input is the command's stdin, or the file that it will read. It is nil once that takes no more.
	input *os.File
	// proc is nil until the command has started.
	proc *process
	// fed says that it has had records; open, that the last one lacked its end.
	fed, open bool
	// muted says that its output is not wanted.
	muted atomic.Bool
	// done is closed, at the time ended, when it has exited and its output is out.
	done  chan struct{}
	ended time.Time
}

func newStreamer(s *Shell, out stream.Sink) *streamer {
	st := &streamer{Shell: s, ctx: s.stage.Context(), sender: sender{Shell: s}, announcer: announcer{out: out}, numbering: s.stage.Originate()}
	s.stage.Keep("stream", st)
	return st
}

// Holding implements stream.Keeper.
func (s *streamer) Holding() bool { return s.holding.Load() }

// Restore implements stream.Keeper.
func (s *streamer) Restore(*frame.Header, io.Reader) error { return nil }

// Note implements stream.Keeper. What a command holds cannot be written down.
func (s *streamer) Note(io.Writer) (bool, error) {
	if s.Holding() {
		return false, stream.ErrDecline
	}
	return false, nil
}

func (s *streamer) output(do func(out stream.Sink) error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return do(s.announcer.out)
}

// Header implements stream.Sink.
func (s *streamer) Header(h *frame.Header) error {
	old := s.shape
	var err error
	if s.shape, err = s.newShape(h); err != nil {
		return err
	}
	format := s.shape.out
	if s.run != nil && !format.Equal(old.out) {
		return errors.New("the input's format has changed, so under --stream --format same cannot tell which the output has; name the format")
	}
	h = h.Clone()
	h.Windowed, h.Sized = false, false
	return s.output(func(stream.Sink) error { return s.announcer.announce(h, format) })
}

// Batch implements stream.Sink.
func (s *streamer) Batch(b *frame.Batch) error {
	if b.Records.Count == 0 {
		if b.Quiet == 0 {
			return nil
		}
		return s.send(frame.Batch{Meta: frame.Meta{Quiet: b.Quiet, InputDone: true}})
	}
	if s.run == nil {
		if err := s.begin(); err != nil {
			return err
		}
	}
	r := s.run
	if r.input == nil {
		return s.drop(r)
	}
	if err := s.sender.use(s.shape); err != nil {
		return err
	}
	recs, open := b.Records, false
	if !s.sender.verbatim(recs) {
		if open = s.sender.leavesOpen(recs, &b.Meta); !open {
			var err error
			rejecter := s.stage.Rejecter(b, s.shape.in)
			recs, err = s.sender.convert(recs, &b.Meta, func(_, at int, rec []byte, why error) error { return rejecter.Reject(at, rec, why) })
			if err != nil {
				return err
			}
		}
	}
	var lead []byte
	if r.open {
		lead = []byte{'\n'}
	} else if !r.fed {
		lead = s.sender.headerRow()
	}
	r.fed, r.open = true, open
	return r.write(lead, recs.Data)
}

func (r *streamRun) write(pieces ...[]byte) error {
	for _, text := range pieces {
		if len(text) == 0 {
			continue
		}
		if _, err := r.input.Write(text); errors.Is(err, syscall.EPIPE) || errors.Is(err, os.ErrDeadlineExceeded) {
			return r.closeInput()
		} else if err != nil {
			return tempFileError(err)
		}
	}
	return nil
}

func (r *streamRun) closeInput() error {
	f := r.input
	if r.input = nil; f == nil {
		return nil
	}
	return tempFileError(f.Close())
}

// drop discards input that the command does not want. Unless a head waits for
// its marks, input that goes on and on ends the stage, as it would end head(1).
func (s *streamer) drop(r *streamRun) error {
	select {
	case <-r.done:
		if len(s.shape.header.Heads) == 0 && time.Since(r.ended) > satisfiedAfter {
			if err := s.End(frame.End{Status: frame.Complete}); err != nil {
				return err
			}
			return ErrSatisfied
		}
	default:
	}
	return nil
}

func (s *streamer) begin() (err error) {
	s.run, s.ran = &streamRun{done: make(chan struct{})}, true
	s.holding.Store(true)
	s.sender.restart()
	if in, _ := s.launcher.files(1); in != "" {
		s.run.input, err = os.Create(in)
		return tempFileError(err)
	}
	return s.start(s.run)
}

func (s *streamer) start(r *streamRun) (err error) {
	if r.proc, err = s.launcher.start(launch{slot: 1, large: true}); err != nil {
		return err
	}
	if r.proc.stdin >= 0 {
		r.input, r.proc.stdin = os.NewFile(uintptr(r.proc.stdin), "stdin"), -1
	}
	format, input := s.shape.out, r.input
	if format == nil {
		format = record.Lines()
	}
	// It is not waited for after a failure: it may be stuck on an output that nobody reads.
	go func() {
		defer close(r.done)
		err := s.collect(r, format)
		if f := (*failure)(nil); errors.As(err, &f) {
			err = f.fatal("", "")
		}
		if err != nil && !r.muted.Load() {
			s.stage.Fail(err)
		}
		if r.ended = time.Now(); input != nil {
			_ = input.SetWriteDeadline(r.ended) // what it left in the background may hold the pipe
		}
	}()
	return nil
}

// collect passes the output on as it comes, and waits for the command.
func (s *streamer) collect(r *streamRun, format *record.Format) error {
	defer r.proc.limit()()
	p := &parser{Shell: s.Shell, where: func() string { return "" }, emit: func(recs frame.Records, f *record.Format, _ bool) error {
		if r.muted.Load() {
			return errClosed
		}
		if err := s.output(func(stream.Sink) error { return s.announcer.change(f, false) }); err != nil {
			return err
		}
		return s.send(frame.Batch{Records: recs})
	}}
	p.begin(format)
	stdout := &streamReader{proc: r.proc, parser: p}
	var text io.Reader = stdout
	if in, out := s.launcher.files(1); out != "" {
		defer os.Remove(in)
		defer os.Remove(out)
		if err := stdout.wait(); !errors.Is(err, io.EOF) {
			return err
		}
		f, err := s.openOutput(out, &s.noOutput)
		if err != nil {
			return err
		}
		defer f.Close()
		text = f
	}
	var err error
	if s.Encoding != "" {
		text, err = charset.NewReader(text, s.Encoding)
	}
	if err == nil {
		err = p.readAll(text, make([]byte, frame.PartSize))
	}
	if !stdout.waited {
		r.proc.discard()
	}
	return err
}

// streamReader reads a command's output. Its end is an error if the command failed, so that half a last line is no record.
type streamReader struct {
	proc   *process
	parser *parser
	waited bool
}

func (r *streamReader) Read(buf []byte) (int, error) {
	for p := r.proc; p.stdout >= 0; {
		if ev := p.poll(-1, tick); ev.stdout {
			if n := p.read(buf); n > 0 {
				return n, nil
			}
		} else if err := p.reap(syscall.WNOHANG); err != nil {
			return 0, err
		} else if p.exited && p.timedOut.Load() {
			break
		} else if ev.none && r.parser.cutter.Waiting() {
			if err := r.parser.feed(nil, record.Pause); err != nil {
				return 0, err
			}
		}
	}
	return 0, r.wait()
}

func (r *streamReader) wait() error {
	if !r.waited {
		r.waited = true
		if err := r.proc.wait(); err != nil {
			return err
		}
	}
	return io.EOF
}

// send gives b its place, and passes it on at once.
func (s *streamer) send(b frame.Batch) error {
	return s.output(func(out stream.Sink) error {
		b.Place = s.numbering.Place(b.Records.Count)
		if err := out.Batch(&b); err != nil {
			return err
		}
		return out.Flush()
	})
}

// drain ends the command's input, and waits until all its output is out.
func (s *streamer) drain() error {
	r := s.run
	if r == nil {
		return nil
	}
	if err := r.closeInput(); err != nil {
		return err
	}
	if r.proc == nil {
		if err := s.start(r); err != nil {
			return err
		}
	}
	select {
	case <-r.done:
	case <-s.ctx.Done():
	}
	if err := context.Cause(s.ctx); err != nil {
		return err
	}
	s.run = nil
	s.holding.Store(false)
	return nil
}

// Mark implements stream.Sink.
func (s *streamer) Mark(m *stream.Mark) error {
	if m.Drain {
		if err := s.drain(); err != nil {
			return err
		}
	}
	m.Width = max(m.Width, 1)
	return s.output(func(out stream.Sink) error { return out.Mark(m) })
}

// Flush implements stream.Sink.
func (s *streamer) Flush() error { return s.output(stream.Sink.Flush) }

// End implements stream.Sink.
func (s *streamer) End(end frame.End) error {
	if end.Status == frame.Failed || end.Kept {
		// A sum of part of the input would pass for the result. The command is ended with the stage.
		if s.run != nil {
			s.run.muted.Store(true)
		}
		return s.output(func(out stream.Sink) error { return out.End(end) })
	}
	// With no input at all wc still prints its 0; but a queue's records may have gone to other workers.
	if !s.ran && end.Status == frame.Complete && s.shape.header.Replay != frame.ReplayQueue {
		if err := s.begin(); err != nil {
			return err
		}
	}
	if err := s.drain(); err != nil {
		return err
	}
	if end.Status == frame.Complete {
		if err := s.send(frame.Batch{Meta: frame.Meta{Last: true, InputDone: true}}); err != nil {
			return err
		}
	}
	s.launcher.finished.Store(true)
	return s.output(func(out stream.Sink) error { return out.End(end) })
}
