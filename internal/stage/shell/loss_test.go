package shell

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	"pgregory.net/rapid"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/record"
	"shellstreaming/internal/stage/shell/child"
	"shellstreaming/internal/stage/shell/command"
	"shellstreaming/internal/stage/shell/daemon"
	"shellstreaming/internal/stage/shell/pool"
	"shellstreaming/internal/stage/shell/protocol"
	"shellstreaming/internal/stage/shell/runner"
	"shellstreaming/internal/stream"
)

// mortalHost is a fakeHost that goes after so many writes: it is lost, or else taken off the list.
type mortalHost struct {
	fakeHost
	writes atomic.Int64
	goes   func()
	lost   chan struct{}
}

func (h *mortalHost) Start(run child.Run) (child.Process, error) {
	p, err := h.fakeHost.Start(run)
	return &mortalProcess{p.(*fakeProcess), h}, err
}

type mortalProcess struct {
	*fakeProcess
	host *mortalHost
}

func (p *mortalProcess) Offer(text []byte) (int, error) {
	if p.host.writes.Add(-1) == 0 {
		p.host.goes()
	}
	select {
	case <-p.host.lost:
		p.closed, p.died = true, true
		return 0, nil
	default:
		return p.fakeProcess.Offer(text)
	}
}

func (p *mortalProcess) Wait() (child.Exit, error) {
	exit, err := p.fakeProcess.Wait()
	if err != nil {
		return exit, child.ErrLost
	}
	return exit, nil
}

func TestHostsMayComeAndGo(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		a, numbering := new(auditor), stream.NewNumbering()
		steps := replay{func(s stream.Sink) error { return s.Header(&frame.Header{Format: record.Lines().JSON()}) }}
		for i := range rapid.IntRange(1, 20).Draw(t, "batches") {
			b := frame.Batch{Meta: frame.Meta{Place: numbering.Place(3)}, Records: frame.Lines(fmt.Appendf(nil, "%d a\n%[1]d b\n%[1]d c\n", i))}
			a.input, steps = append(a.input, b), append(steps, func(s stream.Sink) error { return s.Batch(&b) })
		}
		stage := stream.NewStage(context.Background(), frame.Stage{Tool: "ss-shell"}, noLog{})
		options := protocol.Options{Command: command.Program([]string{"cat"}), Output: record.Lines(), MaxRecord: stage.MaxRecord}
		setup := pool.Setup{Config: pool.Config{MinJobs: 1, MaxJobs: 1, Spread: true}, NewWorker: runner.New, Retried: new(atomic.Int64)}
		if rapid.Bool().Draw(t, "daemon") {
			options.Mode, setup.NewWorker = protocol.Daemon, daemon.Workers()
		}
		setup.Protocol = protocol.New(stage, options)

		// In each line of hosts one follows another. Only the last host of the first line stays.
		type life struct {
			Writes, Jobs int
			Lost         bool
		}
		lives := rapid.Custom(func(t *rapid.T) life {
			return life{rapid.IntRange(1, 30).Draw(t, "writes"), rapid.IntRange(1, 3).Draw(t, "jobs"), rapid.Bool().Draw(t, "lost")}
		})
		lines := rapid.SliceOfN(rapid.SliceOfN(lives, 0, 3), 1, 3).Draw(t, "lines")
		lines[0] = append(lines[0], life{Jobs: 1})

		var background sync.WaitGroup
		employ := func(p pool.Pool, name string, l life) {
			listed, dismiss := context.WithCancel(stage.Context())
			defer dismiss()
			h := &mortalHost{goes: dismiss, lost: make(chan struct{})}
			if l.Lost {
				h.goes = func() { close(h.lost) }
			}
			h.hasKilled.Store(true)
			h.writes.Store(int64(l.Writes))
			p.Employ(listed, pool.Site{Name: name, Host: h, MinJobs: l.Jobs, MaxJobs: l.Jobs, Lost: h.lost})
			if running := h.running.Load(); running != 0 {
				t.Errorf("a host has gone with %d processes", running)
			}
		}
		_, err := stage.Run(steps, func(out stream.Sink) (stream.Sink, error) {
			p := pool.New(stage, setup, &background, out)
			for i, line := range lines {
				background.Go(func() {
					for _, l := range line {
						employ(p, fmt.Sprint(i), l)
					}
				})
			}
			return p, nil
		}, a)
		background.Wait()
		if retries := setup.Retried.Load(); err != nil || retries != 0 {
			t.Fatalf("%v, after %d retries", err, retries)
		}
	})
}
