package window

import (
	"errors"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/stage/window/engine"
	"shellstreaming/internal/stream"
)

// checkState refuses options that cannot keep their promise from one run under --state to the next. merged says that
// the stage comes after a merge, where no notes are taken.
func (c *Config) checkState(merged bool) error {
	const cure = "; give all files to one ss-source, or have the sources write to one queue"
	switch {
	case merged && c.filters():
		return errors.New("after a merge, --state cannot save what --first and --changes have seen, so each run would start afresh" + cure)
	case merged && c.Closed:
		return errors.New("after a merge, --state cannot save the windows that --closed holds back, so their records would be lost" + cure)
	case c.Closed && !c.filters() && !c.Size.Given() && c.Gap == 0 && c.Until == nil:
		return errors.New("under --state, the next run goes on with the window of the whole stream, so --closed would never write it; " +
			"drop --closed, or add --size, --gap or --until")
	}
	return nil
}

func (w *operator) Mark(m *stream.Mark) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !m.Start {
		defer w.rearm()
	}
	// The header does not tell of a source with --state that is merged with a queue, or has joined late.
	if m.Closing && m.Loose && !m.Receipt {
		if err := w.config.checkState(true); err != nil {
			return stream.Usage(err)
		}
	}
	var err error
	switch {
	case m.Idle && !m.Loose:
		// An idle run stores no further note, so a window that the clock closed now would come out again in the next.
		w.out.muted = true
	case m.Closing && w.out.header.Notes && w.config.Closed:
		err = w.suspend()
	case m.Stopped && w.config.Closed:
		// The open windows will never come out, so the mark is declined.
	case m.Drain:
		err = w.drain(!m.Stopped)
	}
	if err != nil {
		return err
	}
	return w.out.to.Mark(m)
}

// drain closes all windows. Those that the records have passed close by their own rule, and so are not partial.
// The watermark stays, since a queue may yet deliver a batch again.
func (w *operator) drain(ended bool) error {
	w.drained = true
	// A job that resumes with nothing to do must not add a count of 0 to its earlier result.
	if h := w.out.header; h != nil && h.Continues && !w.Holding() {
		return nil
	}
	if rest := w.progress.AtRest(); rest > w.watermark && !w.config.filters() {
		if err := w.engine.Advance(rest); err != nil {
			return err
		}
	}
	return w.engine.Drain(ended)
}

// suspend ends a run under --state and --closed. The open windows stay in the note. What follows the closing checkpoint is
// done again by the next run, so no window may come out for it.
func (w *operator) suspend() (err error) {
	switch {
	case w.out.muted || w.config.filters():
	case w.byArrival:
		err = w.advance(now())
	default:
		err = w.advance(w.progress.AtRest())
	}
	w.out.muted = true
	return err
}

// needsDrain reports whether the head must drain this stage before it calls its work done.
func (w *operator) needsDrain() bool {
	// The rows of empty windows count only under --state, which would otherwise write them again in each run.
	// A queue would wait for a reader that has left with nothing but those.
	mayHaveEmptyRows := w.config.empty() != engine.NoEmpty && !w.drained && w.out.header.Replay == frame.ReplayState
	return !w.out.muted && (w.Holding() || mayHaveEmptyRows)
}

func (w *operator) End(e frame.End) error {
	w.stopTimer()
	// A queue drains its readers before it ends. One that comes later has no share of the job, not even its empty rows.
	h := w.out.header
	latecomer := h != nil && h.Replay == frame.ReplayQueue && len(h.Heads) > 0 && !w.Holding()
	if !latecomer && (e.Status == frame.Complete || e.Status == frame.Stopped && !e.Kept) {
		if err := w.drain(e.Status == frame.Complete); err != nil {
			return err
		}
	}
	if e.Status == frame.Complete && h != nil {
		w.suggestEventTime()
		if err := w.out.signal(frame.Meta{InputDone: true, Last: true}); err != nil {
			return err
		}
	}
	return w.out.to.End(e)
}
