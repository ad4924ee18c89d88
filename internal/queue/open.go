package queue

import (
	"context"
	"errors"
	"time"

	"shellstreaming/internal/stream"
)

// errStopped is the reason for giving up on a queue that a signal found unopened.
var errStopped = errors.New("stopped by a signal before its queue could be opened")

// openUnlessStopped calls open with a context that is cancelled grace after a signal, but only until open has returned.
func openUnlessStopped[T any](parent context.Context, s *stream.Stage, grace time.Duration, open func(context.Context) (T, error)) (T, error) {
	// The queue outlives the stage's context: a failed stage still has to close it.
	ctx, cancel := context.WithCancelCause(context.Background())
	opened, watched := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(watched)
		stop := s.Stop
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
