package sink

import (
	"sync"
	"time"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/stream"
)

// flushLimiter is a stream.Sink that delays a flush which follows a slow one. To write a line to each of thousands of
// files takes long; done at every pause, it would be most of the work. And text shrinks well only in large pieces.
type flushLimiter struct {
	fail func(error)
	gap  time.Duration // the least time between two flushes

	mu    sync.Mutex
	to    stream.Sink
	due   time.Time   // no flush starts before this
	timer *time.Timer // set while a flush is owed
	err   error       // the error of a delayed flush; nothing may follow the text that it lost
}

func (p *flushLimiter) Header(h *frame.Header) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.to.Header(h)
}

// unlessFailed calls do under the lock, unless a delayed flush has failed.
func (p *flushLimiter) unlessFailed(do func() error) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.err != nil {
		return p.err
	}
	return do()
}

func (p *flushLimiter) Batch(b *frame.Batch) error {
	return p.unlessFailed(func() error { return p.to.Batch(b) })
}

func (p *flushLimiter) Mark(m *stream.Mark) error {
	return p.unlessFailed(func() error { return p.to.Mark(m) })
}

func (p *flushLimiter) Flush() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch wait := time.Until(p.due); {
	case p.timer != nil, p.err != nil:
	case wait > 0:
		p.timer = time.AfterFunc(wait, p.flushLate)
	default:
		return p.flush()
	}
	return nil
}

func (p *flushLimiter) flushLate() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.timer == nil {
		return
	}
	p.timer = nil
	p.err = p.flush()
	if p.err != nil {
		p.fail(p.err)
	}
}

func (p *flushLimiter) flush() error {
	start := time.Now()
	err := p.to.Flush()
	p.due = time.Now().Add(max(p.gap, min(4*time.Since(start), 5*time.Second)))
	return err
}

func (p *flushLimiter) End(e frame.End) error {
	return p.unlessFailed(func() error {
		p.timer = nil
		return p.to.End(e)
	})
}
