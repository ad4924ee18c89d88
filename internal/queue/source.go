package queue

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/stream"
	"shellstreaming/internal/stream/order"
	"shellstreaming/internal/sys/chans"
)

// ReadOptions says how a Source reads its queue.
type ReadOptions struct {
	ReaderOptions
	// Prefetch is the number of batches in flight; 0 is auto.
	Prefetch int
	// Ordered puts each source's batches back in order.
	Ordered bool
	// Collector says that the tool needs all of its input, not a share of it, as one that restores the order does.
	Collector bool
	// Whole says that the reader needs all of the queue, so it fails if another reader has already taken the end.
	Whole bool
	// NoWait acknowledges a batch as soon as it is written.
	NoWait bool
	// Stop is closed by the tool's first signal. Out counts the tool's output, by which checkpoints are spaced.
	Stop <-chan struct{}
	Out  *frame.Traffic
}

// SourceStage is what a Source needs of a [stream.Stage].
type SourceStage interface {
	Context() context.Context
	Warn(msg string)
	Stopped(h *frame.Header, kept bool) frame.End
}

// Source reads a queue. It is a head: it acknowledges a batch when a checkpoint after it has returned.
type Source struct {
	stage   SourceStage
	backend Backend
	options ReadOptions

	to       stream.Sink
	acker    *acker
	shared   sharedState
	reorder  *order.Reorder[delivery]
	latest   *frame.Header // the last header from the queue
	sent     *frame.Header
	incoming bool // parts of a batch are yet to come from the queue
	outgoing bool // parts of a batch are yet to be passed on
}

// delivery is what the Source must remember of a batch while the batch waits to be put in order.
type delivery struct {
	header  *frame.Header
	ticket  Ticket
	suspect bool
}

// NewSource returns a Source that opens its queue when it is run. Close it.
func NewSource(s SourceStage, b Backend, o ReadOptions) *Source {
	_, _, partition := SplitPartition(o.Queue)
	o.Exclusive = o.Ordered || partition
	if o.NoWait {
		o.Share = frame.NewID()
	}
	return &Source{stage: s, backend: b, options: o}
}

// Replay implements stream.Replayer.
func (s *Source) Replay() frame.Replay { return frame.ReplayQueue }

// Run implements stream.Source.
func (s *Source) Run(ctx context.Context, to stream.Sink) (end frame.End, err error) {
	s.to = to
	reader, err := openUnlessStopped(ctx, s.options.Stop, 0, func(ctx context.Context) (Reader, error) {
		return s.backend.OpenReader(ctx, s.options.ReaderOptions)
	})
	if errors.Is(err, errStopped) {
		return s.stage.Stopped(s.blankHeader(), true), to.Header(s.blankHeader())
	} else if err != nil {
		return end, err
	}
	s.shared.update(func() { s.shared.reader = reader })
	defer func() {
		if err == nil {
			err = s.shared.close(false)
		}
	}()
	s.acker, err = newAcker(ctx, reader, to, s.options)
	if err != nil {
		return end, err
	}
	s.acker.bury = s.bury
	s.shared.update(func() { s.shared.head = s.acker.head })
	if s.options.Ordered {
		s.reorder = order.NewReorder(s.emit)
	}
	return s.loop(ctx, reader)
}

func (s *Source) loop(ctx context.Context, reader Reader) (frame.End, error) {
	events, handled := make(chan fetched, 1), make(chan struct{}, 1)
	var fetching sync.WaitGroup
	defer fetching.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	fetching.Go(func() { fetch(ctx, reader, events, handled) })
	for {
		// Nothing comes between the parts of a batch.
		stop, returned, due := s.options.Stop, s.acker.returned(), s.acker.due()
		if s.incoming {
			stop, returned, due = nil, nil, nil
		}
		var err error
		select {
		case <-stop:
			return s.leave()
		case <-returned:
			err = s.acker.collect()
		case <-due:
			err = s.acker.checkpoint(0)
		case <-ctx.Done():
			err = context.Cause(ctx)
		case e := <-events:
			if e.err != nil {
				return frame.End{}, e.err
			}
			if e.End != nil {
				return s.finish(e.Event)
			}
			err = s.handle(e.Event)
			handled <- struct{}{}
		}
		if err == nil {
			err = s.to.Flush()
		}
		if err != nil {
			return frame.End{}, err
		}
	}
}

func (s *Source) handle(e Event) error {
	switch {
	case e.Header != nil:
		return s.header(e.Header)
	case e.Batch != nil:
		return s.batch(e)
	case e.Drain > 0:
		if s.reorder != nil {
			if err := s.reorder.Drain(); err != nil {
				return err
			}
		}
		return s.acker.drain(e.Drain)
	case e.Waiting != "":
		s.stage.Warn(fmt.Sprintf("queue %s is waiting for %s", s.options.Queue, e.Waiting))
	}
	return nil
}

func (s *Source) header(h *frame.Header) error {
	first := s.latest == nil
	h = h.Clone()
	if len(h.Format) == 0 && !first {
		h.Format, h.Windowed = s.latest.Format, s.latest.Windowed
	}
	s.latest, s.acker.windowSuspected = h, len(h.Suspects) > 0
	s.shared.update(func() { s.shared.lanes = h.Lanes })
	if err := s.sendHeader(h); err != nil {
		return err
	}
	if first {
		if err := s.acker.start(s.stage.Warn); err != nil {
			return err
		}
	}
	if s.reorder != nil {
		return s.reorder.Skip(h.Skip)
	}
	return nil
}

// sendHeader passes on the queue's latest header, with the shape of the given one.
func (s *Source) sendHeader(shape *frame.Header) error {
	s.sent = s.latest.Clone()
	s.sent.Format, s.sent.Windowed, s.sent.Replay = shape.Format, shape.Windowed, frame.ReplayQueue
	s.sent.MaxRecord = max(s.sent.MaxRecord, shape.MaxRecord)
	s.sent.Endless = s.endless()
	if head := s.acker.head; head != nil {
		s.sent.Heads, s.sent.Notes = []string{head.Name}, true
		for i := range s.sent.Suspects {
			s.sent.Suspects[i].Head = head.Name
		}
	} else {
		s.sent.Suspects = nil
		for _, share := range s.latest.Feeds {
			share.Reader = s.options.Share
			s.sent.Feeds = append(s.sent.Feeds, share)
		}
	}
	return s.to.Header(s.sent)
}

func (s *Source) batch(e Event) (err error) {
	d := delivery{s.latest, e.Ticket, e.Suspect}
	s.incoming = e.Batch.More
	began := time.Now()
	if s.reorder != nil {
		err = s.reorder.Batch(e.Batch, d)
	} else {
		err = s.emit(e.Batch, d)
	}
	if err != nil || s.incoming {
		return err
	}
	return s.acker.received(time.Since(began))
}

// emit passes one part of a batch on. A suspect batch goes through the pipeline alone, so that if the pipeline dies
// again, the right batch gets the blame.
func (s *Source) emit(b *frame.Batch, d delivery) error {
	if !s.outgoing && d.suspect {
		if err := s.acker.isolate(d.ticket); err != nil {
			return err
		}
		s.shared.update(func() { s.shared.ticket, s.shared.place = d.ticket, b.Place })
	}
	if !s.outgoing && len(d.header.Format) > 0 && !stream.SameShape(d.header, s.sent) {
		if err := s.sendHeader(d.header); err != nil {
			return err
		}
	}
	s.outgoing = b.More
	s.acker.prefetch.sent(d.header, len(b.Records.Data))
	if err := s.to.Batch(b); err != nil || s.outgoing {
		return err
	}
	return s.acker.sentBatch(d.ticket, d.suspect)
}

// leave ends the stream after a signal. What is not acknowledged by then goes back to the queue.
func (s *Source) leave() (frame.End, error) {
	if s.sent == nil {
		return s.stage.Stopped(s.blankHeader(), !s.options.NoWait), s.to.Header(s.blankHeader())
	}
	return s.stage.Stopped(s.sent, !s.options.NoWait), s.acker.finish()
}

// endless reports whether a signal is a good end for this reader. It is good for a worker, because others take over its
// batches. A collector needs the whole result, so for it a signal is good only if the queue has no end.
func (s *Source) endless() bool {
	forever := func(f frame.Feed) bool { return f.Endless || f.Sources == frame.Forever }
	return !s.options.Collector || s.latest != nil && slices.ContainsFunc(s.latest.Feeds, forever)
}

// blankHeader opens a stream that ends before the queue has given it a header.
func (s *Source) blankHeader() *frame.Header {
	return &frame.Header{Replay: frame.ReplayQueue, Endless: s.endless()}
}

func (s *Source) finish(e Event) (frame.End, error) {
	// Show a writer's message again, since it may be long gone from the screen.
	e.End.Shown = ""
	if e.Late {
		late := fmt.Errorf("queue %s had already ended, and an earlier reader has had all of it; give each run its own SS_JOB, or %s", s.options.Queue, RemoveCure)
		if s.options.Whole {
			return frame.End{}, late
		}
		// A worker may simply have been too slow to get a share.
		s.stage.Warn(late.Error())
	}
	if s.sent == nil {
		return *e.End, s.to.Header(s.blankHeader())
	}
	return *e.End, nil
}

type fetched struct {
	Event
	err error
}

// fetch turns Reader.Next into a channel. It waits until each event is handled, since Next overwrites it.
func fetch(ctx context.Context, r Reader, events chan<- fetched, handled <-chan struct{}) {
	for {
		e, err := r.Next(ctx)
		events <- fetched{e, err}
		if err != nil {
			return
		}
		if _, err := chans.Receive(ctx, handled); err != nil {
			return
		}
	}
}
