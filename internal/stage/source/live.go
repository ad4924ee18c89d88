package source

import (
	"errors"
	"fmt"
	"io"
	"time"

	"shellstreaming/internal/record/cut"
)

// listener reads in a goroutine of its own. It reads only when asked, so that it never holds text that a stop would lose.
type listener struct {
	ask   chan []byte
	ready chan struct{}
	n     int
	err   error
}

// readLive passes on the whole records of a reader that may block, up to its io.EOF.
func (s *run) readLive(r *reading, text io.Reader) error {
	l := &listener{ask: make(chan []byte, 1), ready: make(chan struct{}, 1)}
	defer close(l.ask)
	// Nothing can break off a read of stdin, so nobody waits for this goroutine.
	go func() {
		for space := range l.ask {
			l.n, l.err = text.Read(space)
			l.ready <- struct{}{}
		}
	}()
	for {
		l.ask <- r.space()
		err := s.await(r, l.ready)
		if err == nil {
			r.grew(l.n)
			err = s.cut(r, cut.More)
			if l.n > 0 {
				s.out.Hear()
			}
		}
		switch {
		case errors.Is(err, errStopped):
			return s.abandon(r, l)
		case err != nil:
			return err
		case errors.Is(l.err, io.EOF):
			// A signal to the whole pipeline kills the writer too, and its death looks like a good end.
			s.AwaitSignals()
			if s.Signal() != 0 {
				return s.abandon(r, l)
			}
			return nil
		case l.err != nil:
			return named(r.Name, l.err)
		}
	}
}

// await waits for ready. Meanwhile it handles the silence of r, the only input: first as a pause, and then as quiet.
func (s *run) await(r *reading, ready <-chan struct{}) error {
	for paused := false; ; paused = true {
		until := s.out.QuietDue()
		if !paused {
			until = time.Now().Add(pauseAfter)
		} else if s.out.Pending || s.holdsBack(r) {
			until = time.Now().Add(time.Hour)
		}
		if got, err := s.waitForInput(until, ready); got || err != nil {
			return err
		}
		if len(ready) > 0 {
			continue
		}
		var err error
		if !paused {
			err = s.cut(r, cut.Pause)
		} else if err = s.out.Done(&r.Input); err == nil {
			err = s.out.Quiet()
		}
		if err != nil {
			return err
		}
	}
}

// holdsBack reports whether r has a record that only the start of the next one can end. The input must not count as quiet
// then: event time would run on, and make that record late.
func (s *run) holdsBack(r *reading) bool {
	return !s.Follow && s.Format.Spec().RecordStart != "" && len(r.rest()) > 0
}

// abandon handles a stop of an input that cannot be read again. It sends what has been read, and warns of any rest.
func (s *run) abandon(r *reading, l *listener) error {
	select {
	case <-l.ready:
		r.grew(l.n)
	default:
	}
	if s.Rate == 0 {
		if err := s.cutAfterStop(r); err != nil {
			return err
		}
	}
	if rest := r.rest(); len(rest) > 0 && s.out.Records < s.Max {
		s.stage.Warn(fmt.Sprintf("%s: stopped with %d bytes read but not passed on: %.60q", r.Name, len(rest), rest))
	}
	return errStopped
}

// cutAfterStop passes on the whole records that r holds. It calls cut again and again, since the stop ends each call.
func (s *run) cutAfterStop(r *reading) error {
	r.stopped = true
	for {
		before := r.start
		switch err := s.cut(r, cut.Pause); {
		case err == nil || errors.Is(err, errEnough):
			return nil
		case !errors.Is(err, errStopped):
			return err
		case r.start == before:
			return nil
		}
	}
}
