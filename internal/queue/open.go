package queue

import (
	"context"
	"errors"
	"time"
)

// errStopped says that a signal came while a queue was being opened.
var errStopped = errors.New("stopped by a signal before its queue could be opened")

// openUnlessStopped calls open, and cancels its context if parent ends or if grace has passed since a signal. Once open
// has returned, nothing cancels the context any more.
func openUnlessStopped[T any](parent context.Context, stop <-chan struct{}, grace time.Duration, open func(context.Context) (T, error)) (T, error) {
	// The queue outlives the stage's context: a failed stage still has to close it.
	ctx, cancel := context.WithCancelCause(context.Background())
	opened, watched := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(watched)
		for deadline := (<-chan time.Time)(nil); ; {
			select {
			case <-opened:
				return
			case <-stop:
				stop, deadline = nil, time.After(grace)
				continue
			case <-deadline:
				cancel(errStopped)
			case <-parent.Done():
				cancel(context.Cause(parent))
			}
			return
		}
	}()
	v, err := open(ctx)
	close(opened)
	<-watched
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return v, err
}
