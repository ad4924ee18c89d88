package queue

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/stream"
)

// Sink writes a stream to a queue. It is a tail: it returns each mark once all before it is committed.
type Sink struct {
	stage   *stream.Stage
	backend Backend
	options WriterOptions
	writer  Writer
	tail    stream.Tail
	ramp    stream.Ramp

	// header is the latest, and earlier holds the feeds of the streams before it, as from cat.
	header  *frame.Header
	earlier []frame.Feed
	// sent holds the places of batches that cannot be repeats.
	sent map[strandKey]frame.Ranges
	// inBatch says that more parts of a batch will come.
	inBatch bool
}

type strandKey struct {
	origin frame.Origin
	branch frame.Branch
}

// NewSink returns a Sink that opens its queue at the first header.
func NewSink(s *stream.Stage, b Backend, o WriterOptions) *Sink {
	return &Sink{stage: s, backend: b, options: o, sent: map[strandKey]frame.Ranges{}}
}

// Header implements stream.Sink.
func (s *Sink) Header(h *frame.Header) error {
	// First, so that the heads know to wait for a hub that is slow to answer.
	_ = s.tail.Header(h)
	if s.writer == nil {
		w, err := openUnlessStopped(s.stage.Context(), s.stage, 5*time.Second, func(ctx context.Context) (Writer, error) { return s.backend.OpenWriter(ctx, s.options) })
		if err != nil {
			return err
		}
		s.writer = w
	}
	if _, _, partition := SplitPartition(s.options.Queue); !partition {
		s.ramp.Header(h)
	}
	if s.header != nil {
		for _, f := range s.header.Feeds {
			if !slices.ContainsFunc(h.Feeds, f.Same) {
				s.earlier = append(s.earlier, f)
			}
		}
	}
	s.header = h
	return s.writer.Announce(h)
}

// Batch implements stream.Sink.
func (s *Sink) Batch(b *frame.Batch) error {
	if err := s.check(b); err != nil {
		return err
	}
	return s.ramp.Batch(b, func(b *frame.Batch) error { return b.Parts(s.writer.Put) })
}

// check refuses a batch that the queue would drop as a repeat, though nothing has delivered it twice.
func (s *Sink) check(b *frame.Batch) error {
	first := !s.inBatch
	if s.inBatch = b.More; !first || b.Alone || s.header.Replay == frame.ReplayQueue {
		return nil
	}
	key := strandKey{b.Place.Origin, b.Place.Branch}
	sent := s.sent[key]
	if _, some := sent.Has(b.Place.Range); some {
		return fmt.Errorf("two inputs stand for the same records, and queue %s would drop one as a repeat; copy a stream with ss-split --copy, not with tee or by reading a file of frames twice", s.options.Queue)
	}
	sent.Add(b.Place.Range)
	s.sent[key] = sent[max(0, len(sent)-maxRanges):]
	return nil
}

// Mark implements stream.Sink.
func (s *Sink) Mark(m *stream.Mark) error {
	s.writer.Confirm(func(err error) {
		if err != nil {
			stream.CloseNotes(m.Notes)
			s.stage.Fail(err)
			return
		}
		_ = s.tail.Mark(m)
	})
	return nil
}

// Flush implements stream.Sink.
func (s *Sink) Flush() error {
	if s.writer == nil {
		return nil
	}
	return s.writer.Flush()
}

// End implements stream.Sink.
func (s *Sink) End(e frame.End) (err error) {
	if e.Status == frame.Complete && len(s.earlier) > 0 {
		// An end speaks only for the feeds of the last header.
		all := s.header.Clone()
		all.Feeds = append(s.earlier, all.Feeds...)
		if err = s.writer.Announce(all); err != nil {
			e = s.stage.Failure(err)
		}
	}
	if s.writer != nil {
		if err = cmp.Or(err, s.writer.End(e)); err != nil {
			e.Status = frame.Failed
		}
	}
	_ = s.tail.End(e)
	return err
}
