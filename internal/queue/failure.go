package queue

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/cespare/xxhash/v2"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/stream/checkpoint"
)

// LongestMessage bounds the error message that a queue stores, in characters.
const LongestMessage = 1000

// sharedState is the part of a Source that Close needs, to tell the queue why its reader has failed. It has a lock
// because a failed stage does not wait for its Source, so Close may be called while Run is still going.
type sharedState struct {
	mu     sync.Mutex
	reader Reader
	head   *checkpoint.Head
	// lanes are the lanes that come from the queue. A batch of any other source was made by a stage of this pipeline.
	lanes []frame.Lane
	// ticket and place name the last suspect batch that was sent through the pipeline alone.
	ticket Ticket
	place  frame.Place
}

func (s *sharedState) update(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
}

// close closes the head and the queue's reader. A second call does nothing.
func (s *sharedState) close(failed bool) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.reader == nil {
		return nil
	}
	var failure *Failure
	if failed {
		failure = s.failure()
	}
	if s.head != nil {
		s.head.Close()
	}
	err := s.reader.Close(failure)
	s.reader = nil
	return err
}

func (s *sharedState) failure() *Failure {
	if s.head == nil {
		return new(Failure)
	}
	end := s.head.Failure()
	f := &Failure{Message: fmt.Sprintf("%.*s", LongestMessage, end.Message), Blame: end.Blame}
	if f.Blame == nil || f.Blame.Own() {
		return f
	}
	if slices.ContainsFunc(s.lanes, func(l frame.Lane) bool { return l.Source == f.Blame.Place.Origin.Source }) {
		// A window that came from the queue is a batch like any other.
		f.Blame.Window = frame.WindowID{}
	}
	if f.Blame.Place.Overlaps(s.place) {
		f.Ticket, f.Blame.Place, f.Blame.Window = s.ticket, s.place, frame.WindowID{}
	}
	return f
}

// Close tells the queue that Run has failed, and gives the reader's batches back. Call it after the failed end has gone
// down the pipeline, so that the tools there can say whose fault the failure is.
func (s *Source) Close() { _ = s.shared.close(true) }

// bury writes a window that the queue has given up on to the dead queue. If this reader dies before its next
// checkpoint, the next reader buries the window again, and the dead queue drops the repeat.
func (s *Source) bury(n checkpoint.Note) error {
	frames := frame.NewReader(n.Data.Reader())
	frames.Limit = frame.MaxRecord + frame.Slack
	defer frames.Release()
	f, err := frames.Next()
	if err != nil {
		return err
	}
	h, err := frame.Decode[frame.Header](f)
	if err != nil {
		return err
	}
	h.Feeds = []frame.Feed{{ID: s.latest.Root, Sources: 1}}
	name := s.options.Queue + DeadSuffix
	w, err := openUnlessStopped(s.stage.Context(), s.options.Stop, 0, func(ctx context.Context) (Writer, error) {
		return s.backend.OpenWriter(ctx, WriterOptions{Queue: name, Burial: true})
	})
	if err != nil {
		return err
	}
	id, number := frame.ID(xxhash.Sum64String(name)), n.DeadWindow()
	place := frame.Place{Origin: frame.Origin{Source: id, ID: id}, Range: frame.Range{From: number - 1, To: number}}
	var window frame.Meta
	if err = w.Announce(h); err == nil {
		batches := io.NewSectionReader(n.Data, frames.Offset(), n.Data.Len()-frames.Offset())
		err = frame.ReadBatches(batches, func(b *frame.Batch) error {
			b.Place, window = place, b.Meta
			return b.Parts(w.Put)
		})
	}
	if err := errors.Join(err, w.End(frame.End{Status: frame.Stopped})); err != nil {
		return err
	}
	s.stage.Warn(fmt.Sprintf("queue %s: %s kept making its readers fail; it is now in %s", s.options.Queue, window.Where(0), name))
	return nil
}
