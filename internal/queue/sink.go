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
)

// Sink writes a stream to a queue. It is a tail: it returns each mark once all before it is committed.
type Sink struct {
	stage   *stream.Stage
	backend Backend
	options WriterOptions
	tail    stream.Tail
	ramp    stream.Ramp

	// mu guards the writer and its outbox, which also sends when the head says so.
	mu     sync.Mutex
	writer Writer
	outbox *outbox
	// called says that the queue has been asked for a writer.
	called bool
	// head is the source whose checkpoints the outbox waits for, once its start mark has come.
	head string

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
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.writer == nil {
		s.called = true
		w, err := openUnlessStopped(s.stage.Context(), s.stage, 5*time.Second, func(ctx context.Context) (Writer, error) { return s.backend.OpenWriter(ctx, s.options) })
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
		// What this run skips may be in the last run's outbox, and the queue must hear of that first.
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
	hadNews := s.outbox.hasNews()
	err := s.ramp.Batch(b, func(b *frame.Batch) error {
		return b.Parts(func(part *frame.Batch) error { return s.outbox.put(part, bare) })
	})
	if s.outbox.hasNews() && !hadNews {
		// The source cannot know of records that a clock has brought out, such as a window's.
		s.tail.Ask(s.head)
	}
	return err
}

// check refuses a batch that the queue would drop as a repeat, though nothing has delivered it twice.
func (s *Sink) check(b *frame.Batch) error {
	first := !s.inBatch
	s.inBatch = b.More
	if !first || b.Alone || s.header.Replay == frame.ReplayQueue {
		return nil
	}
	key := strandKey{b.Place.Origin, b.Place.Branch}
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
		stream.CloseNotes(m.Notes)
		return err
	}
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

// markOutbox does the outbox's part of a mark.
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
	i := slices.IndexFunc(m.Notes, func(n stream.Note) bool { return n.Key == stream.OutboxKey && n.Branch == s.header.Branch })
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

// tellOfEarlyFailure is for a pipeline that has failed before its first header, as after
// a typo, so that the queue's readers can say why they wait. It is not worth a long wait.
func (s *Sink) tellOfEarlyFailure(e frame.End) {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	if w, err := s.backend.OpenWriter(ctx, s.options); err == nil {
		_ = w.End(e)
	}
}

// endWriter returns the end as the heads are to see it.
func (s *Sink) endWriter(e frame.End) (_ frame.End, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.writer == nil {
		if e.Status == frame.Failed && !s.called {
			s.tellOfEarlyFailure(e)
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
		// An end speaks only for the feeds of the last header.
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
