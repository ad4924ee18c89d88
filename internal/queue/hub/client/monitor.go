package client

import (
	"context"
	"sync"

	"golang.org/x/sync/errgroup"
)

// monitor guards the state of a reader or a writer, which its callers share
// with the goroutines that talk to the hub.
type monitor struct {
	mu      sync.Mutex
	changed *sync.Cond
	// ctx ends when the reader or writer has failed or is closed; its cause is why.
	ctx  context.Context
	fail context.CancelCauseFunc
}

func (m *monitor) init(parent context.Context) {
	m.changed = sync.NewCond(&m.mu)
	m.ctx, m.fail = context.WithCancelCause(parent)
	context.AfterFunc(m.ctx, m.wake)
}

func (m *monitor) wake() { m.update(func() {}) }

func (m *monitor) update(change func()) {
	m.mu.Lock()
	change()
	m.mu.Unlock()
	m.changed.Broadcast()
}

// await waits, with mu held, until cond holds or ctx ends. Whoever ends ctx must call wake.
func (m *monitor) await(ctx context.Context, cond func() bool) error {
	for !cond() {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		m.changed.Wait()
	}
	return nil
}

// wait is await for a caller that does not hold mu.
func (m *monitor) wait(ctx context.Context, cond func() bool) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.await(ctx, cond)
}

// together runs jobs until the first returns an error, which it returns once all have ended.
func (m *monitor) together(jobs ...func(context.Context) error) error {
	group, ctx := errgroup.WithContext(m.ctx)
	context.AfterFunc(ctx, m.wake)
	for _, job := range jobs {
		group.Go(func() error { return job(ctx) })
	}
	_ = group.Wait() // the first error is the cause of ctx
	return context.Cause(ctx)
}
