package window

import (
	"context"
	"fmt"
	"sync"
	"time"

	"shellstreaming/internal/record/lex"
	"shellstreaming/internal/stage/window/eventtime"
	"shellstreaming/internal/sys/chans"
)

const (
	// patience is how long a silent source may hold the others up before the user is told.
	patience = 10 * time.Second
	// hintAfter is how long --lateness may hold the first live window back before the user is told.
	hintAfter = 2 * time.Second
	// startGrace is how long the timer leaves restored windows open, so that the head can store the start of the run.
	startGrace = 5 * time.Second
)

// timer is the part of an operator that acts while no input comes.
type timer struct {
	wake   chan struct{}
	cancel context.CancelFunc
	done   sync.WaitGroup
	// armed is when the timer next wakes. It closes no window before notBefore.
	armed, notBefore int64
	// awaited is the silent source that the user was last warned of.
	awaited string
	hint    latenessHint

	// drafts counts the refreshes. draftShown says that the last had rows.
	drafts     uint64
	draftShown bool
	nextDraft  int64
}

// latenessHint says whether to tell the user that only --lateness keeps the first live window from coming out.
type latenessHint struct {
	// waited says that the source has waited for input. settled says that the hint has been given, or is not needed.
	waited, settled bool
	// end is that of the window that is held back, and delay is for how long it has been.
	end   int64
	delay time.Duration
}

func (w *operator) startTimer() {
	if !w.config.timed() && w.config.Refresh == 0 {
		return
	}
	var ctx context.Context
	ctx, w.cancel = context.WithCancel(w.stage.Context())
	w.wake, w.armed = make(chan struct{}, 1), eventtime.Never
	period := time.Second
	if w.config.Idle > 0 {
		period = min(max(w.config.Idle/4, time.Millisecond), 250*time.Millisecond)
	}
	if w.config.Refresh > 0 {
		period = min(period, w.config.Refresh)
	}
	w.done.Go(func() {
		for sleep := period; ; {
			// Only a sleep counts as waiting: while the output blocks, no source can be heard.
			var slept time.Duration
			select {
			case <-time.After(sleep):
				slept = sleep
			case <-w.wake:
			case <-ctx.Done():
				return
			}
			var err error
			sleep, err = w.tick(slept, period)
			if err != nil {
				w.stage.Fail(err)
				return
			}
		}
	})
}

func (w *operator) stopTimer() {
	if w.cancel != nil {
		w.cancel()
		w.done.Wait()
	}
}

// rearm is called after input. Input shows that the run has started, and may open a window that closes before armed.
func (w *operator) rearm() {
	w.notBefore = eventtime.Unknown
	if w.byArrival && w.engine.Due() < w.armed {
		w.armed = w.engine.Due()
		chans.Notify(w.wake)
	}
}

// tick closes the windows whose time has passed, and returns how long to sleep, which is at most period.
func (w *operator) tick(slept, period time.Duration) (sleep time.Duration, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	present, before := now(), w.out.numbering.Next
	w.armed = present + int64(period)
	started := w.out.header != nil && present >= w.notBefore
	switch {
	case !started:
	case w.byArrival:
		err = w.advance(present)
		w.armed = min(w.armed, w.engine.Due())
	case w.byEvent:
		w.progress.Waited += slept
		w.warnOfSilence()
		w.warnOfLateness(slept)
		if w.config.Idle > 0 {
			err = w.advance(w.progress.Watermark())
		}
	}
	if err == nil && started && w.config.Refresh > 0 {
		var next int64
		next, err = w.refresh(present)
		w.armed = min(w.armed, max(next, present+int64(min(period, 10*time.Millisecond))))
	}
	if err == nil && w.out.numbering.Next > before {
		err = w.out.to.Flush()
	}
	return max(time.Duration(w.armed-present), time.Millisecond), err
}

func (w *operator) warnOfSilence() {
	awaited := ""
	if w.Holding() {
		awaited = w.progress.Silent(patience)
	}
	if awaited != "" && awaited != w.awaited {
		w.stage.Warn("windows stay open, waiting for " + awaited + "; --idle DURATION stops waiting for it")
	}
	w.awaited = awaited
}

// warnOfLateness gives the hint once the first window has been held back for hintAfter.
func (w *operator) warnOfLateness(slept time.Duration) {
	h, c := &w.hint, w.config
	if h.settled || !h.waited || c.Refresh > 0 || c.filters() || w.watermark == eventtime.Unknown {
		return
	}
	end := w.engine.Due()
	if sessions, ok := w.engine.(interface{ NextEnd() int64 }); ok {
		end = sessions.NextEnd()
	}
	switch {
	case h.delay > 0 && end > h.end: // that window has come out soon enough
		h.settled = true
	case end <= eventtime.Plus(w.watermark, int64(c.Lateness)):
		h.end, h.delay = end, h.delay+slept
		if h.delay >= hintAfter {
			h.settled = true
			w.stage.Warn(fmt.Sprintf("a window has ended, but stays open for %s in case records come out of order; "+
				"to see windows sooner, lower --lateness", lex.FormatDuration(c.Lateness)))
		}
	}
}
