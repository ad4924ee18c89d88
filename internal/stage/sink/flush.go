package sink

import (
	"context"
	"os"
	"sync"
	"time"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/stream"
)

// flushLimiter is a stream.Sink that delays flushes. To write a line to each of thousands of files takes long; done at every
// pause, it would be most of the work. Text shrinks well only in large pieces, and only rows that are written together can be
// aligned.
type flushLimiter struct {
	fail func(error)
	// patience returns how long what has come so far should wait for more.
	patience func() time.Duration
	// backsOff delays a flush that follows a slow one. gap is then the least time between two.
	backsOff bool
	gap      time.Duration
	// rest returns how many times as long as a flush has taken the next one is delayed.
	rest func() int

	mu    sync.Mutex
	to    stream.Sink
	due   time.Time   // no flush starts before this
	timer *time.Timer // set while a flush is owed
	err   error       // the error of a delayed flush; nothing may follow the text that it lost

	// stopWatching ends the goroutine of watch, if there is one, and waits for it.
	stopWatching func()
}

// rest is longer where all of the input exists already, since a pause then only means that a stage is busy.
func (s *sink) rest() int {
	if s.complete && !s.live {
		return 20
	}
	return 4
}

// watch calls do for each event, between the calls of the stream, until the stream or ctx has ended.
func (p *flushLimiter) watch(ctx context.Context, events <-chan os.Signal, do func() error) {
	ctx, cancel := context.WithCancel(ctx)
	var watcher sync.WaitGroup
	p.stopWatching = func() {
		cancel()
		watcher.Wait()
	}
	watcher.Go(func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-events:
				if err := p.unlessFailed(do); err != nil {
					p.fail(err)
				}
			}
		}
	})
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
	switch wait := max(time.Until(p.due), p.patience()); {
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
	if p.backsOff {
		p.due = time.Now().Add(max(p.gap, min(time.Duration(p.rest())*time.Since(start), 5*time.Second)))
	}
	return err
}

func (p *flushLimiter) End(e frame.End) error {
	if p.stopWatching != nil {
		p.stopWatching()
	}
	return p.unlessFailed(func() error {
		p.timer = nil
		return p.to.End(e)
	})
}
