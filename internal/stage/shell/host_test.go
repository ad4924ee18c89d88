package shell

import (
	"bytes"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/record"
	"shellstreaming/internal/stage/shell/child"
	"shellstreaming/internal/stage/shell/command"
	"shellstreaming/internal/stage/shell/pool"
	"shellstreaming/internal/stage/shell/protocol"
	"shellstreaming/internal/stream"
)

// fakeHost runs a cat that exists only in memory. The first process to get input dies of it.
type fakeHost struct {
	child.Host // for the temporary files, which the test does not use
	hasKilled  atomic.Bool
	// running counts the processes that have been neither waited for nor discarded.
	running atomic.Int64
}

func (h *fakeHost) Start(run child.Run) (child.Process, error) {
	h.running.Add(1)
	bell, _ := run.Bell.(fakeBell)
	return &fakeProcess{host: h, bell: bell}, nil
}

func (h *fakeHost) NewBell() (child.Bell, error) { return make(fakeBell, 1), nil }
func (h *fakeHost) RemoveFiles(int)              {}
func (h *fakeHost) Finish()                      {}
func (h *fakeHost) Close()                       {}

type fakeBell chan struct{}

func (b fakeBell) Wait()  { <-b }
func (b fakeBell) Close() {}

func (b fakeBell) Ring() {
	select {
	case b <- struct{}{}:
	default:
	}
}

type fakeProcess struct {
	host                  *fakeHost
	bell                  fakeBell
	output                bytes.Buffer
	closed, drained, died bool
	end                   sync.Once
}

// Offer takes only a few bytes at a time, so that the caller has to come back with the rest.
func (p *fakeProcess) Offer(text []byte) (int, error) {
	if !p.host.hasKilled.Swap(true) {
		p.closed, p.died = true, true
		return 0, nil
	}
	return p.output.Write(text[:min(len(text), 7)])
}

func (p *fakeProcess) Receive(buf []byte) int {
	n, _ := p.output.Read(buf)
	p.drained = n == 0 && p.closed
	return n
}

func (p *fakeProcess) Await(want child.Events, limit time.Duration) child.Events {
	found := child.Events{Input: want.Input, Output: want.Output && (p.output.Len() > 0 || p.closed)}
	if found.Input || found.Output {
		return found
	}
	bell := p.bell
	if !want.Bell {
		bell = nil
	}
	select {
	case <-bell:
		return child.Events{Bell: true}
	case <-time.After(limit):
		return child.Events{Quiet: true}
	}
}

func (p *fakeProcess) State() (child.State, error) {
	switch {
	case p.died:
		return child.Failed, nil
	case p.closed:
		return child.Succeeded, nil
	}
	return child.Running, nil
}

func (p *fakeProcess) Wait() (child.Exit, error) {
	p.Discard()
	if p.died {
		return child.Exit{}, &child.Failure{Status: 1, Reason: "the fake has died"}
	}
	return child.Exit{}, nil
}

func (p *fakeProcess) Discard()                            { p.end.Do(func() { p.host.running.Add(-1) }) }
func (p *fakeProcess) Unread() int                         { return 0 }
func (p *fakeProcess) InputOpen() bool                     { return !p.closed }
func (p *fakeProcess) CloseInput()                         { p.closed = true }
func (p *fakeProcess) OutputOpen() bool                    { return !p.drained }
func (p *fakeProcess) Doze(int, time.Duration)             {}
func (p *fakeProcess) Look() child.Idleness                { return child.Asleep }
func (p *fakeProcess) HoardsInput() bool                   { return false }
func (p *fakeProcess) Lag(time.Time) (time.Duration, bool) { return 0, true }
func (p *fakeProcess) Terminate()                          {}
func (p *fakeProcess) Expire()                             {}
func (p *fakeProcess) ExpireAfter(time.Duration)           {}

func TestOrderAndRetriesNeedOnlyAHost(t *testing.T) {
	for name, mode := range map[string]protocol.Mode{"handfuls": protocol.PerHandful, "daemon": protocol.Daemon} {
		t.Run(name, func(t *testing.T) {
			a, numbering := new(auditor), stream.NewNumbering()
			header := &frame.Header{Format: record.Lines().JSON()}
			steps := replay{func(s stream.Sink) error { return s.Header(header) }}
			for i := range 200 {
				b := frame.Batch{Meta: frame.Meta{Place: numbering.Place(2), Alone: true}}
				b.Records = frame.Lines(fmt.Appendf(nil, "%d first\n%d second\n", i, i))
				a.input, steps = append(a.input, b), append(steps, func(s stream.Sink) error { return s.Batch(&b) })
			}

			stage := stream.NewStage(t.Context(), frame.Stage{Tool: "ss-shell"}, noLog{})
			options := protocol.Options{
				Command: command.Program([]string{"no-such-program"}), Mode: mode, Output: record.Lines(), MaxRecord: stage.MaxRecord,
			}
			host := new(fakeHost)
			jobs := pool.Config{MinJobs: 3, MaxJobs: 3, Retries: 1}
			shell := &Shell{stage: stage, config: Config{Config: jobs}, here: host, setup: pool.Setup{
				Config: jobs, Protocol: protocol.New(stage, options), Retried: new(atomic.Int64),
			}}
			defer shell.Close()
			if _, err := stage.Run(steps, shell.Operator, a); err != nil {
				t.Fatal(err)
			}
			if retries, running := shell.setup.Retried.Load(), host.running.Load(); retries != 1 || running != 0 {
				t.Errorf("%d retries and %d processes left, want 1 and 0", retries, running)
			}
		})
	}
}
