package sink

import (
	"sync"
	"time"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/stream"
)

// paced puts off a flush that follows a slow one. To write a line to each of
// thousands of files takes long; done at every pause, it would be most of the work.
type paced struct {
	fail func(error)

	mu    sync.Mutex
	to    stream.Sink
	due   time.Time   // no flush starts before this
	timer *time.Timer // set while a flush is owed
}

func (p *paced) Header(h *frame.Header) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.to.Header(h)
}

func (p *paced) Batch(b *frame.Batch) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.to.Batch(b)
}

func (p *paced) Mark(m *stream.Mark) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.to.Mark(m)
}

func (p *paced) Flush() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch wait := time.Until(p.due); {
	case p.timer != nil:
	case wait > 0:
		p.timer = time.AfterFunc(wait, p.flushLate)
	default:
		return p.flush()
	}
	return nil
}

func (p *paced) flushLate() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.timer == nil {
		return
	}
	p.timer = nil
	if err := p.flush(); err != nil {
		p.fail(err)
	}
}

func (p *paced) flush() error {
	start := time.Now()
	err := p.to.Flush()
	p.due = time.Now().Add(min(4*time.Since(start), 5*time.Second))
	return err
}

func (p *paced) End(e frame.End) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.timer = nil
	return p.to.End(e)
}
