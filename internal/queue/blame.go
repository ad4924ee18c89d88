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
	"shellstreaming/internal/stream"
)

// LongestMessage bounds the error that a queue keeps, in characters.
const LongestMessage = 1000

// witness holds what it takes to tell a queue why its reader has failed. A failed
// stage does not wait for its Source, so this is read while Run may still be going.
type witness struct {
	mu     sync.Mutex
	reader Reader
	head   *stream.Head
	// lanes are the queue's own. Any other origin is a stage of this pipeline.
	lanes []frame.Lane
	// ticket and place are those of the batch that is going through alone, if one is.
	ticket Ticket
	place  frame.Place
}

func (w *witness) update(change func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	change()
}

// close lets go of the queue and the head, once.
func (w *witness) close(failed bool) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.reader == nil {
		return nil
	}
	var failure *Failure
	if failed {
		failure = w.failure()
	}
	if w.head != nil {
		w.head.Close()
	}
	err := w.reader.Close(failure)
	w.reader = nil
	return err
}

func (w *witness) failure() *Failure {
	if w.head == nil {
		return new(Failure)
	}
	end := w.head.Failure()
	f := &Failure{Message: fmt.Sprintf("%.*s", LongestMessage, end.Message), Blame: end.Blame}
	if f.Blame == nil || f.Blame.Own() {
		return f
	}
	if slices.ContainsFunc(w.lanes, func(l frame.Lane) bool { return l.Source == f.Blame.Place.Origin.Source }) {
		// A window that came from the queue is a batch like any other.
		f.Blame.Window = frame.WindowID{}
	}
	if f.Blame.Place.Overlaps(w.place) {
		f.Ticket, f.Blame.Place, f.Blame.Window = w.ticket, w.place, frame.WindowID{}
	}
	return f
}

// Close tells the queue of a Run that has failed, and gives its batches back. Call it
// once the failed end has gone down the pipeline, whose tools may then say whose fault it is.
func (s *Source) Close() { _ = s.witness.close(true) }

// bury writes a window that the queue has given up on to the dead queue. If this
// reader dies before its next checkpoint, the next does it again, and the repeat is dropped.
func (s *Source) bury(n stream.Note) error {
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
	w, err := openUnlessStopped(s.stage.Context(), s.stage, 0, func(ctx context.Context) (Writer, error) {
		return s.backend.OpenWriter(ctx, WriterOptions{Queue: name, Burial: true})
	})
	if err != nil {
		return err
	}
	id, number := frame.ID(xxhash.Sum64String(name)), n.DeadWindow()
	place := frame.Place{Origin: frame.Origin{Source: id, ID: id}, Range: frame.Range{From: number - 1, To: number}}
	var window frame.Meta
	if err = w.Announce(h); err == nil {
		window, err = copyWindow(w, frames, place)
	}
	if err := errors.Join(err, w.End(frame.End{Status: frame.Stopped})); err != nil {
		return err
	}
	s.stage.Warn(fmt.Sprintf("queue %s: %s kept making its readers fail; it is now in %s", s.options.Queue, window.Where(0), name))
	return nil
}

func copyWindow(to Writer, from *frame.Reader, place frame.Place) (window frame.Meta, err error) {
	for {
		f, err := from.Next()
		if errors.Is(err, io.EOF) {
			return window, nil
		} else if err != nil {
			return window, err
		}
		b, err := from.Batch(f)
		if err != nil {
			return window, err
		}
		b.Place, window = place, b.Meta
		if err := b.Parts(to.Put); err != nil {
			return window, err
		}
	}
}
