package source

import (
	"errors"
	"fmt"
	"io"
	"time"

	"shellstreaming/internal/record/cut"
	"shellstreaming/internal/stage/source/ahead"
)

// readLive passes on the whole records of a file that may block, up to its io.EOF.
func (s *run) readLive(r *reading, file pipe) error {
	l := s.listen(file)
	defer l.close()
	for l.err == nil {
		err := s.await(r, l.ask())
		if err == nil {
			err = s.cutHeard(r, l)
		}
		if errors.Is(err, errStopped) {
			return s.abandon(r, l)
		} else if err != nil {
			return err
		}
	}
	if !errors.Is(l.err, io.EOF) {
		return named(r.Name, l.err)
	}
	// A signal to the whole pipeline kills the writer too, and its death looks like a good end.
	s.AwaitSignals()
	if s.Signal() != 0 {
		return s.abandon(r, l)
	}
	return nil
}

// cutHeard passes on the records of the text that l has just read. If that was much, it goes on for as long as a flood lasts.
func (s *run) cutHeard(r *reading, l *listener) error {
	text, in := l.answer(), supply{Text: ahead.Text{Fill: l.gather}, between: s.sendDue}
	r.add(text)
	if _, err := s.cutFresh(r, &in, len(text), nil); err != nil || len(text) < floodSign || l.err != nil || s.Rate > 0 {
		return err
	}
	return s.readBlocks(r, in)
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
	// A read that is under way may be about to return.
	const grace = 50 * time.Millisecond
	if l.asked {
		select {
		case <-l.ready:
			r.add(l.answer())
		case <-time.After(grace):
		}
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
