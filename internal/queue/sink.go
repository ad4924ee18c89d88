package queue

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/stream"
	"shellstreaming/internal/stream/checkpoint"
)

// SinkStage is what a Sink needs of a [stream.Stage].
type SinkStage interface {
	Context() context.Context
	Fail(err error)
	Failure(err error) frame.End
}

// Sink writes a stream to a queue. It is a tail: it returns each mark once all before it is committed.
type Sink struct {
	stage   SinkStage
	stop    <-chan struct{}
	backend Backend
	options WriterOptions
	tail    checkpoint.Tail
	ramp    stream.Ramp

	// mu guards writer and outbox, which another goroutine uses when the head has stored a checkpoint.
	mu     sync.Mutex
	writer Writer
	outbox *outbox
	// triedToOpen says that the back end has been asked for a writer.
	triedToOpen bool
	// head names the head whose checkpoints the outbox waits for. The start mark sets it.
	head string

	// header is the latest header. earlier has the feeds of previous headers that it lacks, as when cat joins streams.
	header  *frame.Header
	earlier []frame.Feed
	// sent has the places of the batches written so far, except those that may rightly come twice. See check.
	sent map[frame.Strand]frame.Ranges
	// inBatch says that more parts of a batch will come.
	inBatch bool
}

// NewSink returns a Sink that opens its queue at the first header. stop is closed by the tool's first signal.
func NewSink(s SinkStage, stop <-chan struct{}, b Backend, o WriterOptions) *Sink {
	return &Sink{stage: s, stop: stop, backend: b, options: o, sent: map[frame.Strand]frame.Ranges{}}
}

// Header implements stream.Sink.
func (s *Sink) Header(h *frame.Header) error {
	// Connect to the heads first, so that they know to wait if the hub is slow to answer.
	_ = s.tail.Header(h)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.writer == nil {
		s.triedToOpen = true
		w, err := openUnlessStopped(s.stage.Context(), s.stop, 5*time.Second, func(ctx context.Context) (Writer, error) {
			return s.backend.OpenWriter(ctx, s.options)
		})
		if err != nil {
			return err
		}
		s.writer, s.outbox = w, newOutbox(w)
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
	if h.Replay == frame.ReplayState && h.Notes && s.head == "" {
		// The places that this run skips may be in the last run's outbox, which must reach the queue first.
		h = h.Clone()
		h.Skip = nil
	}
	return s.outbox.setHeader(h)
}

// Batch implements stream.Sink.
func (s *Sink) Batch(b *frame.Batch) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	bare := b.Records.Count == 0 && !b.More && !s.inBatch
	if err := s.check(b); err != nil {
		return err
	}
	asked := s.outbox.needsCheckpoint()
	err := s.ramp.Batch(b, func(b *frame.Batch) error {
		return b.Parts(func(part *frame.Batch) error { return s.outbox.put(part, bare) })
	})
	if s.outbox.needsCheckpoint() && !asked {
		// Ask for a checkpoint: the source cannot know of records that a timer has released, such as a window's.
		s.tail.Ask(s.head)
	}
	return err
}

// check refuses a batch whose place this Sink has already written. The queue would drop it as a repeat, but here the
// cause is a copied stream and not a second delivery, so records would be lost.
func (s *Sink) check(b *frame.Batch) error {
	first := !s.inBatch
	s.inBatch = b.More
	if !first || b.Alone || s.header.Replay == frame.ReplayQueue {
		return nil
	}
	key := b.Place.Strand()
	sent := s.sent[key]
	if _, some := sent.Has(b.Place.Range); some {
		return fmt.Errorf("two inputs stand for the same records, and queue %s would drop one as a repeat; copy a stream with ss-split --copy, not with tee or by reading a file of frames twice", s.options.Queue)
	}
	sent.Add(b.Place.Range)
	s.sent[key] = sent[max(0, len(sent)-MaxRanges):]
	return nil
}

// Mark implements stream.Sink.
func (s *Sink) Mark(m *stream.Mark) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.markOutbox(m); err != nil {
		checkpoint.CloseNotes(m.Notes)
		return err
	}
	s.writer.Confirm(func(err error) {
		if err != nil {
			checkpoint.CloseNotes(m.Notes)
			s.stage.Fail(err)
			return
		}
		_ = s.tail.Mark(m)
	})
	return nil
}

// markOutbox lets the outbox act on a mark: it starts to hold batches, releases them, or adds its note.
func (s *Sink) markOutbox(m *stream.Mark) error {
	if m.Start && s.header.Replay == frame.ReplayState {
		m.Outbox = true
		if !m.Loose {
			return s.startOutbox(m)
		}
	}
	if m.Head != s.head {
		return nil
	}
	if err := s.outbox.release(m.Stored); err != nil || !m.Checkpoint {
		return err
	}
	return s.outbox.checkpoint(m)
}

// startOutbox delivers what the last run left, and makes batches wait from here on.
func (s *Sink) startOutbox(m *stream.Mark) error {
	i := slices.IndexFunc(m.Notes, func(n checkpoint.Note) bool { return n.Key == checkpoint.OutboxKey && n.Branch == s.header.Branch })
	if i >= 0 {
		if err := s.outbox.restore(m.Notes[i].Data.Reader()); err != nil {
			return err
		}
		m.Notes[i].Data.Close()
		m.Notes = slices.Delete(m.Notes, i, i+1)
	}
	s.head, s.outbox.holding = m.Head, true
	s.tail.OnStored(s.head, func(seq uint64) {
		s.mu.Lock()
		defer s.mu.Unlock()
		if err := s.outbox.release(seq); err != nil {
			s.outbox.discard()
			s.stage.Fail(err)
		}
	})
	return s.outbox.setHeader(s.header)
}

// Flush implements stream.Sink.
func (s *Sink) Flush() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.writer == nil {
		return nil
	}
	return s.writer.Flush()
}

// End implements stream.Sink.
func (s *Sink) End(e frame.End) error {
	e, err := s.endWriter(e)
	_ = s.tail.End(e)
	return err
}

// reportEarlyFailure tells the queue of a pipeline that has failed before its first header, as after a typo, so that
// the queue's readers can say why they wait. It gives up soon if the queue cannot be reached.
func (s *Sink) reportEarlyFailure(e frame.End) {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	if w, err := s.backend.OpenWriter(ctx, s.options); err == nil {
		_ = w.End(e)
	}
}

// endWriter closes the writer, and returns the end to report to the heads.
func (s *Sink) endWriter(e frame.End) (_ frame.End, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.writer == nil {
		if e.Status == frame.Failed && !s.triedToOpen {
			s.reportEarlyFailure(e)
		}
		return e, nil
	}
	if e.Status != frame.Failed && !e.Kept {
		if err = s.outbox.release(allStored); err != nil {
			e = s.stage.Failure(err)
		}
	}
	s.outbox.discard()
	if e.Status == frame.Complete && len(s.earlier) > 0 {
		// An end finishes only the feeds of the last header, so announce a header that has them all.
		all := s.header.Clone()
		all.Feeds = append(s.earlier, all.Feeds...)
		if err = s.writer.Announce(all); err != nil {
			e = s.stage.Failure(err)
		}
	}
	if err = cmp.Or(err, s.writer.End(e)); err != nil {
		e.Status = frame.Failed
	}
	return e, err
}
