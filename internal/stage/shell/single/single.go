// Package single gives a whole stream to one run of a command, as a plain pipe would.
package single

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/record"
	"shellstreaming/internal/record/rows"
	"shellstreaming/internal/stage/shell/child"
	"shellstreaming/internal/stage/shell/protocol"
	"shellstreaming/internal/stream"
	"shellstreaming/internal/stream/checkpoint"
	"shellstreaming/internal/sys/backoff"
	"shellstreaming/internal/sys/chans"
)

const (
	// satisfiedAfter is how long input is read and dropped after the command has exited, before the stage ends too.
	satisfiedAfter = time.Second
	// floodSize is the size of input files from which the command is left to buffer its output. Nobody waits for a single
	// line of such files, and a write for each line would be slow.
	floodSize = 256 << 10
)

// Config says how to run the command.
type Config struct {
	*protocol.Protocol
	Host child.Host
	// Stop is closed by the first signal.
	Stop <-chan struct{}
	// Ran, if set, is told of each run when it has ended.
	Ran func(start time.Time, status int, err error) error
}

// Stage is what a single run needs of its stage.
type Stage interface {
	Context() context.Context
	Counter(name string) *atomic.Int64
	Keep(name string, k checkpoint.Keeper)
	Originate() *stream.Numbering
	RejectRow(rows.Reject) error
	Fail(error)
	Warn(string)
}

// streamer is the Sink that gives the whole stream to one run of the command.
type streamer struct {
	Config
	stage   Stage
	ctx     context.Context
	formats *protocol.Formats
	sender  protocol.Sender
	// run is nil before the command has begun, and after a drain.
	run     *streamRun
	ran     bool
	holding atomic.Bool
	inputs  inputs
	// chained says that one stream has followed another, as from cat. A header then describes only its own stream.
	chained bool

	// mu keeps the numbering in step with the output, which the input's goroutine and the run's both write to.
	mu        sync.Mutex
	announcer protocol.Announcer
	numbering *stream.Numbering
	// label is the Meta for batches of the command's output. It says where their records came from.
	label frame.Meta
	// tied says that the lines of the run's output may belong together, so that its batches are one uncut answer.
	tied atomic.Bool
}

// New returns the Sink of a single run that writes to out. background gets a goroutine that ends with the stage.
func New(stage Stage, c Config, background *sync.WaitGroup, out stream.Sink) stream.Sink {
	st := &streamer{Config: c, stage: stage, ctx: stage.Context(), numbering: stage.Originate()}
	st.sender, st.announcer = protocol.Sender{Protocol: c.Protocol}, protocol.Announcer{Protocol: c.Protocol, Out: out}
	st.inputs = inputs{streamer: st, origins: map[originKey]*origin{}, unreported: map[uint64]frame.Meta{}}
	stage.Keep("stream", st)
	stage.Counter("jobs").Store(1)
	background.Go(st.explainWait)
	return st
}

// explainWait tells a user whose signal seems to have no effect what is going on.
func (s *streamer) explainWait() {
	if _, err := chans.Receive(s.ctx, s.Stop); err != nil {
		return
	}
	if backoff.Sleep(s.ctx, time.Second) == nil && s.Holding() {
		s.stage.Warn(fmt.Sprintf("waiting for %s to finish; signal again to stop at once", s.Command.Name()))
	}
}

func (s *streamer) Holding() bool { return s.holding.Load() }

func (s *streamer) Restore(_ *frame.Header, note io.Reader) error {
	s.ran = s.ran || note != nil
	return nil
}

// ranNote is the note of a command that has run to its end under --state. Its text is never read.
const ranNote = "ran 1\n"

// Note declines a checkpoint during a run, since what a command holds cannot be written down.
func (s *streamer) Note(w io.Writer) (holds bool, err error) {
	if s.Holding() {
		return false, checkpoint.ErrDecline
	}
	if s.ran && s.formats.Header.Replay == frame.ReplayState {
		_, err = io.WriteString(w, ranNote)
	}
	return false, err
}

func (s *streamer) output(do func(out stream.Sink) error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return do(s.announcer.Out)
}

func (s *streamer) Header(h *frame.Header) (err error) {
	old := s.formats
	if old != nil && old.Header.Root != h.Root {
		s.chained = true
	}
	if s.chained {
		h = h.Clone()
		h.OneInput = false
	}
	s.formats, err = s.FormatsOf(h)
	if err != nil {
		return err
	}
	format := s.formats.Out
	switch {
	case s.run != nil && !format.EqualButEra(old.Out):
		return stream.Usage(errors.New("the input's format has changed, so --format same cannot tell which one the output of a single run has; " +
			"for a command that treats each record alone use --handfuls, or else name the format"))
	case s.PreferStream && h.Windowed: // the user has not asked for a single run
		return stream.Usage(errors.New("windows have come after records that are in none; " +
			"use --handfuls to run the command for each window and handful, or --stream to run it once"))
	}
	s.inputs.setHeader(h)
	if err := s.output(func(stream.Sink) error { return s.announcer.Announce(s.outputHeader(), format) }); err != nil {
		return err
	}
	// As in a plain pipe, the command loads while its input is on the way. A job that resumes may have nothing for it.
	if !s.ran && h.Replay == "" && !h.Continues && !s.Output.IsSame() {
		return s.begin()
	}
	return nil
}

// outputHeader returns the input's header, without the claims and fields that a single run makes untrue.
func (s *streamer) outputHeader() *frame.Header {
	h, in := s.formats.Header.Clone(), cmp.Or(s.formats.In, record.Lines())
	gone := map[string]string{}
	lose := func(from string, names ...string) {
		for _, name := range names {
			gone[name] = fmt.Sprintf("one run of %s has read %s; for a command that treats each record alone, use ss-shell --handfuls", s.Command.Name(), from)
		}
	}
	if !h.OneInput {
		lose("what may be several files", "_file")
	}
	if !s.oneSource() {
		lose("what may be several sources", "_host")
	}
	if h.Windowed {
		lose("all the windows", "window_start", "window_end", "window_key")
	}
	maps.Copy(gone, in.Spec().Gone)
	h.Format = in.WithGone(gone).JSON()
	h.Windowed, h.Sized, h.Dealt = false, false, false
	return h
}

// oneSource reports whether all batches come from one source, and so from one host.
func (s *streamer) oneSource() bool {
	h := s.formats.Header
	return len(h.Lanes) == 1 && !h.Awaited && !s.chained
}

func (s *streamer) Batch(b *frame.Batch) error {
	if s.run == nil && b.Records.Count > 0 {
		if err := s.begin(); err != nil {
			return err
		}
	}
	if s.satisfied() {
		if err := s.End(frame.End{Status: frame.Complete}); err != nil {
			return err
		}
		return ErrSatisfied
	}
	if err := s.inputs.take(b); err != nil {
		return err
	}
	if b.Records.Count == 0 || !s.run.takesInput() {
		return nil
	}
	return s.feed(b)
}

// satisfied reports whether the command has exited, as head(1) does early, and the input has gone on for a while since.
// That ends the stage, unless an earlier stage waits for its marks to return.
func (s *streamer) satisfied() bool {
	r := s.run
	return r != nil && r.over() && len(s.formats.Header.Heads) == 0 && time.Since(r.ended) > satisfiedAfter
}

func (s *streamer) feed(b *frame.Batch) (err error) {
	if err := s.sender.Use(s.formats); err != nil {
		return err
	}
	if !s.tied.Load() && s.TiesLines(b, s.formats.In, false) {
		s.tied.Store(true)
	}
	r, recs := s.run, b.Records
	r.echo.Send(s.formats.In, s.formats.Out, recs)
	verbatim := s.sender.Verbatim(recs)
	open := !verbatim && s.sender.LeavesOpen(recs, &b.Meta)
	if !verbatim && !open {
		recs, err = s.sender.Convert(recs, &b.Meta, s.stage.RejectRow)
		if err != nil {
			return err
		}
	}
	var lead []byte
	if r.open {
		lead = []byte{'\n'}
	} else if !r.fed {
		lead = s.sender.HeaderRow()
	}
	r.fed, r.open = true, open
	if err := r.write(lead); err != nil {
		return err
	}
	return r.write(recs.Data)
}

func (s *streamer) begin() (err error) {
	s.ran = true
	s.holding.Store(true)
	s.sender.Restart()
	s.run, err = newStreamRun(s)
	return err
}

// isIdle reports whether the command has given all the answers that it will give without more input. It waits up to
// patience for that.
func (s *streamer) isIdle(patience time.Duration) bool { return s.run == nil || s.run.isIdle(patience) }

func (s *streamer) setLabel(label frame.Meta) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.label = label
}

// where names the file that the command is answering, if that is known.
func (s *streamer) where() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.label.File
}

func (s *streamer) emit(recs frame.Records, f *record.Format) error {
	return s.output(func(stream.Sink) error {
		if err := s.announcer.Change(f, false); err != nil {
			return err
		}
		s.inputs.printed.Store(true)
		return s.send(frame.Batch{Meta: s.label, Records: recs})
	})
}

func (s *streamer) sendEmpty(m frame.Meta) error {
	return s.output(func(stream.Sink) error { return s.send(frame.Batch{Meta: m}) })
}

// send gives b its place, and passes it on at once. The caller holds mu.
func (s *streamer) send(b frame.Batch) error {
	b.Place = s.numbering.Place(b.Records.Count)
	if s.tied.Load() {
		b.Uncut, b.Unfinished = true, true
	}
	if err := s.announcer.Out.Batch(&b); err != nil {
		return err
	}
	return s.announcer.Out.Flush()
}

// drain ends the command's input, and waits until all its output is out.
func (s *streamer) drain() error {
	if s.run == nil {
		return nil
	}
	s.inputs.close()
	if err := s.run.finish(); err != nil {
		return err
	}
	s.run = nil
	s.holding.Store(false)
	if s.tied.Swap(false) {
		return s.sendEmpty(frame.Meta{Uncut: true, InputDone: true})
	}
	return nil
}

// complete is like drain, but for an input that has come to its end. It runs the command if that has not run yet.
func (s *streamer) complete() error {
	// With no input at all wc still prints its 0; but a queue's records may have gone to other workers, and those
	// that --resume skips have gone to an earlier run.
	if h := s.formats.Header; !s.ran && h.Replay != frame.ReplayQueue && !h.Continues {
		if err := s.begin(); err != nil {
			return err
		}
	}
	return s.drain()
}

func (s *streamer) Mark(m *stream.Mark) error {
	// What the command has done cannot be undone, so after a run that ends well these records must not come again.
	m.Final = m.Final || m.Start
	var err error
	switch {
	case m.Drain:
		err = s.complete()
	case m.Closing && s.formats.Header.Endless && !m.Loose:
		err = s.drain()
	}
	if err != nil {
		return err
	}
	m.Width = max(m.Width, 1)
	return s.output(func(out stream.Sink) error { return out.Mark(m) })
}

func (s *streamer) Flush() error { return s.output(stream.Sink.Flush) }

func (s *streamer) End(end frame.End) error {
	if end.Status == frame.Failed || end.Kept {
		// A sum over part of the input would pass for the result, so the output is dropped. The command ends with the
		// stage.
		if s.run != nil {
			s.run.muted.Store(true)
		}
		return s.output(func(out stream.Sink) error { return out.End(end) })
	}
	if end.Status == frame.Complete {
		if err := s.complete(); err != nil {
			return err
		}
		if err := s.sendEmpty(frame.Meta{Last: true, InputDone: true}); err != nil {
			return err
		}
	} else if err := s.drain(); err != nil {
		return err
	}
	s.Host.Finish()
	return s.output(func(out stream.Sink) error { return out.End(end) })
}

// ErrSatisfied ends a stage whose command needs no more input, and whose output is complete.
var ErrSatisfied = errors.New("the command needs no more input")
