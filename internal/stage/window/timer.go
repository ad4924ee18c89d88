package window

import (
	"context"
	"sync"
	"time"
)

const (
	// patience is how long a silent source may hold the others up before the user is told.
	patience = 10 * time.Second
	// startGrace is how long a head may take to store the start of a run.
	startGrace = 5 * time.Second
)

// timer is the part of an operator that acts while no input comes.
type timer struct {
	wake   chan struct{}
	cancel context.CancelFunc
	done   sync.WaitGroup
	// armed is when it will next look; it closes nothing before notBefore.
	armed, notBefore int64
	// awaited is what the user was last told that windows wait for.
	awaited string
}

func (w *operator) startTimer() {
	if !w.config.timed() {
		return
	}
	var ctx context.Context
	ctx, w.cancel = context.WithCancel(w.stage.Context())
	w.wake, w.armed = make(chan struct{}, 1), never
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

// hold keeps the timer from closing restored windows before the head has stored the start of this run.
func (w *operator) hold() { w.notBefore = w.now() + int64(startGrace) }

// rearm follows input, which shows that the run has started, and may have opened a window that closes sooner.
func (w *operator) rearm() {
	w.notBefore = unknown
	if w.byArrival && w.engine.due() < w.armed {
		w.armed = w.engine.due()
		select {
		case w.wake <- struct{}{}:
		default:
		}
	}
}

// tick closes what the clock closes, and returns how long to sleep: at most period.
func (w *operator) tick(slept, period time.Duration) (sleep time.Duration, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	now, before := w.now(), w.out.windows.Load()
	w.armed = now + int64(period)
	switch {
	case w.out.header == nil || now < w.notBefore:
	case w.byArrival:
		err = w.advance(now)
		w.armed = min(w.armed, w.engine.due())
	default:
		w.progress.waited += slept
		w.sayWhy()
		if w.config.Idle > 0 {
			err = w.advanceBetween()
		}
	}
	if err == nil && w.out.windows.Load() > before {
		err = w.out.to.Flush()
	}
	return max(time.Duration(w.armed-now), time.Millisecond), err
}

func (w *operator) sayWhy() {
	awaited := ""
	if w.Holding() {
		awaited = w.progress.silent(patience)
	}
	if awaited != "" && awaited != w.awaited {
		w.stage.Warn("windows stay open, waiting for " + awaited + "; --idle DURATION stops waiting for it")
	}
	w.awaited = awaited
}
