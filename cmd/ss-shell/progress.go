package main

import (
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"shellstreaming/internal/cli"
	"shellstreaming/internal/frame"
	"shellstreaming/internal/stage/shell/pool"
	"shellstreaming/internal/stream"
	"shellstreaming/internal/sys/progress"
)

// runProgress says on a terminal how far --each has come. A nil runProgress says nothing.
type runProgress struct {
	line    *progress.Line
	watcher pool.Watcher
	// asking is true while ssh has the terminal for a question.
	asking      *atomic.Bool
	stop        chan struct{}
	drawing     sync.WaitGroup
	closeStderr func()
}

// startProgress starts the line if there is to be one. It then leads the commands' stderr past the line.
func (o *options) startProgress(t *cli.Tool) (p *runProgress, err error) {
	if !o.each || !t.ShowsProgress() {
		return nil, nil
	}
	p = &runProgress{line: progress.New(os.Stderr, progress.Runs), asking: o.Asking, stop: make(chan struct{})}
	o.Child.Stderr, p.closeStderr, err = p.line.Pipe()
	if err != nil {
		return nil, err
	}
	o.Watcher = &p.watcher
	t.AtSecondSignal(p.line.Close)
	p.drawing.Go(p.draw)
	return p, nil
}

// idleAfter is how long the line stays while nothing runs. The input may be waiting for the user to type there.
const idleAfter = 2 * time.Second

func (p *runProgress) draw() {
	var last pool.Tally
	var active time.Time
	for ticks := time.Tick(progress.Every); ; {
		select {
		case <-p.stop:
			return
		case <-ticks:
		}
		tally := p.watcher.Tally()
		if tally.Running > 0 || tally != last {
			last, active = tally, time.Now()
		}
		if p.asking.Load() || time.Since(active) > idleAfter {
			p.line.Hide()
		} else {
			p.line.Show(func() string { return progressLine(tally) })
		}
	}
}

func progressLine(t pool.Tally) string {
	line := fmt.Sprintf("ss-shell: %d done, %d failed, %d running", t.Done, t.Failed, t.Running)
	if t.Total > 0 {
		line += fmt.Sprintf(", %d in all", t.Total)
	}
	if t.Left >= time.Second/2 {
		line += ", " + progress.Left(t.Left.Seconds())
	}
	return line
}

// around returns op, made to wipe the line before it passes the end on, at which later programs print their results.
func (p *runProgress) around(op stream.Operator) stream.Operator {
	if p == nil {
		return op
	}
	return func(out stream.Sink) (stream.Sink, error) { return op(lineCloser{out, p.line}) }
}

type lineCloser struct {
	stream.Sink
	line *progress.Line
}

func (c lineCloser) End(end frame.End) error {
	c.line.Close()
	return c.Sink.End(end)
}

func (p *runProgress) close() {
	if p == nil {
		return
	}
	close(p.stop)
	p.drawing.Wait()
	p.line.Close()
	p.closeStderr()
}
