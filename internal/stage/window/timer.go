package window

import (
	"context"
	"sync"
	"time"

	"shellstreaming/internal/stage/window/eventtime"
	"shellstreaming/internal/sys/chans"
)

const (
	// patience is how long a silent source may hold the others up before the user is told.
	patience = 10 * time.Second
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
}

func (w *operator) startTimer() {
	if !w.config.timed() {
		return
	}
	var ctx context.Context
	ctx, w.cancel = context.WithCancel(w.stage.Context())
	w.wake, w.armed = make(chan struct{}, 1), eventtime.Never
	period := time.Second
	if w.config.Idle > 0 {
		period = min(max(w.config.Idle/4, time.Millisecond), 250*time.Millisecond)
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
	present, before := now(), w.out.windows.Load()
	w.armed = present + int64(period)
	switch {
	case w.out.header == nil || present < w.notBefore:
	case w.byArrival:
		err = w.advance(present)
		w.armed = min(w.armed, w.engine.Due())
	default:
		w.progress.Waited += slept
		w.warnOfSilence()
		if w.config.Idle > 0 {
			err = w.advance(w.progress.Watermark())
		}
	}
	if err == nil && w.out.windows.Load() > before {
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
