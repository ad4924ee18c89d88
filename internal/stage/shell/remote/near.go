package remote

import (
	"errors"
	"io"
	"sync"
	"time"

	"shellstreaming/internal/stage/shell/child"
)

// process is the child.Process of a command on a far host. Only Look, HoardsInput, Lag and Wait wait for an answer from there.
// If the host is lost, the process seems to end, and Wait gives the reason.
//
// Errors from sending are ignored: either the run is over, or listen finds the stream broken too.
type process struct {
	host          *Host
	channel       *channel
	bell          bell
	separateInput bool

	mu sync.Mutex
	// changed is closed, and replaced, whenever one of the fields below it has changed.
	changed chan struct{}
	status  status
	offered int64
	looks   uint32
	// lagSince is the argument of a Lag whose look has yet to be answered. lagged is the answer to the one before.
	lagSince time.Time
	lagged   status
	// inputClosed says that the input was closed from this end.
	inputClosed bool
	// pending counts bytes of output that are next in the stream. listen waits until Receive has taken them, so that they
	// need no copy, and so that no status is seen before the output that it follows.
	pending int
	// outputEnded says that no more output comes, and outputClosed that Receive has found so.
	outputEnded, outputClosed bool
	// unwanted says that nobody will take more output.
	unwanted bool
	// Once the run is over, exit and err are what Wait returns.
	over bool
	exit child.Exit
	err  error
}

// update calls change under the lock, and wakes all that wait.
func (p *process) update(change func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	change()
	close(p.changed)
	p.changed = make(chan struct{})
}

// check calls holds under the lock. The channel tells when the result may have changed.
func (p *process) check(holds func() bool) (bool, <-chan struct{}) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return holds(), p.changed
}

func (p *process) is(holds func() bool) bool {
	held, _ := p.check(holds)
	return held
}

func (p *process) waitUntil(holds func() bool) {
	for held, changed := p.check(holds); !held; held, changed = p.check(holds) {
		<-changed
	}
}

// listen reads the far end's messages until the run is over.
func (p *process) listen() {
	o, err := p.readMessages()
	switch {
	case err == nil:
		err = o.err(p.host.config.Name)
	case !p.is(func() bool { return p.over }): // or else Discard has closed the stream
		err = p.host.lose(err)
	}
	_ = p.channel.Close()
	p.update(func() { p.over, p.outputEnded, p.exit, p.err = true, true, o.Exit, err })
}

func (p *process) readMessages() (outcome, error) {
	for {
		k, size, err := p.channel.next()
		if err != nil {
			return outcome{}, err
		}
		switch k {
		case kindText:
			err = p.handOver(size)
		case kindEnd:
			p.update(func() { p.outputEnded = true })
		case kindStatus:
			var s status
			s, err = p.channel.readStatus(size)
			p.update(func() { p.status = s })
		case kindOutcome:
			return readValue[outcome](p.channel, size)
		default:
			err = errDamaged
		}
		if err != nil {
			return outcome{}, err
		}
	}
}

// handOver lets Receive take size bytes of the stream, and drops those that it leaves.
func (p *process) handOver(size int) error {
	p.update(func() { p.pending = size })
	p.waitUntil(func() bool { return p.pending == 0 || p.unwanted })
	var left int
	p.update(func() { left, p.pending = p.pending, 0 })
	_, err := io.CopyN(io.Discard, p.channel, int64(left))
	return err
}

func (p *process) inputOpen() bool { return !p.inputClosed && !p.status.Refuses && !p.over }
func (p *process) hasOutput() bool { return p.pending > 0 || p.outputEnded && !p.outputClosed }
func (p *process) room() int       { return inputWindow(p.host.Jobs) - int(p.offered-p.status.Written) }

func (p *process) InputOpen() bool  { return p.is(p.inputOpen) }
func (p *process) OutputOpen() bool { return p.is(func() bool { return !p.outputClosed }) }

// Offer may wait for the link, but never for the command.
func (p *process) Offer(text []byte) (n int, _ error) {
	p.update(func() {
		if p.inputOpen() {
			n = min(len(text), p.room())
			p.offered += int64(n)
		}
	})
	_ = p.channel.sendText(text[:n])
	return n, nil
}

// Unread is right as of the latest output. Otherwise it may be too great for a Tick.
func (p *process) Unread() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.inputOpen() {
		return -1
	}
	return int(p.offered - p.status.Taken)
}

func (p *process) CloseInput() {
	if p.InputOpen() {
		p.update(func() { p.inputClosed = true })
		_ = p.channel.send(kindEnd, nil)
	}
}

func (p *process) Receive(buf []byte) int {
	var n int
	p.update(func() {
		n = min(len(buf), p.pending)
		p.outputClosed = p.outputEnded
	})
	if n == 0 {
		return 0
	}
	n, err := io.ReadFull(p.channel, buf[:n])
	p.update(func() {
		p.pending -= n
		p.unwanted = p.unwanted || err != nil // so that listen meets the error too
	})
	return n
}

func (p *process) Await(want child.Events, limit time.Duration) (found child.Events) {
	happened := func() bool {
		found.Input = want.Input && (p.room() > 0 || !p.inputOpen())
		found.Output = want.Output && p.hasOutput()
		return found.Input || found.Output
	}
	var rings bell
	if want.Bell {
		rings = p.bell
	}
	var expired <-chan time.Time
	for {
		ready, changed := p.check(happened)
		if ready || limit <= 0 {
			found.Quiet = !ready
			return found
		}
		if expired == nil {
			expired = time.After(limit)
		}
		select {
		case <-changed:
		case <-rings:
			return child.Events{Bell: true}
		case <-expired:
			limit = 0
		}
	}
}

// Doze does nothing, since the far end gathers the output.
func (p *process) Doze(int, time.Duration) {}

// look asks the far end about the process. It gives up if output comes first, since the answer is behind that.
func (p *process) look(hoarding bool) (s status, answered bool) {
	p.update(func() { p.looks++ })
	_ = sendValue(p.channel, kindLook, hoarding)
	return p.awaitLook()
}

func (p *process) awaitLook() (s status, answered bool) {
	p.waitUntil(func() bool {
		s, answered = p.status, p.status.Looks == p.looks
		return answered || p.pending > 0 || p.outputEnded
	})
	return s, answered
}

func (p *process) Look() child.Idleness {
	if s, answered := p.look(false); answered {
		return s.Idleness
	}
	return child.Deaf
}

func (p *process) HoardsInput() bool {
	s, answered := p.look(true)
	return answered && s.Hoards
}

func (p *process) Lag(since time.Time) (lag time.Duration, known bool) {
	// In a flood of output, the answer to a new look would always be behind some of it.
	if !p.lagSince.Equal(since) {
		p.lagSince = since
		p.look(false)
	}
	s, answered := p.awaitLook()
	if !answered {
		return 0, false
	}
	lag = s.Excused - p.lagged.Excused
	if s.Inputs != p.lagged.Inputs {
		lag += max(0, time.Since(since)-s.InputAge)
	}
	p.lagSince, p.lagged = time.Time{}, s
	return lag, true
}

func (p *process) Terminate() { _ = p.channel.send(kindTerminate, nil) }
func (p *process) Expire()    { _ = p.channel.send(kindExpire, nil) }

// ExpireAfter has the far end keep the time, since only it can tell the command's time from the link's.
func (p *process) ExpireAfter(timeout time.Duration) {
	if timeout > 0 {
		_ = sendValue(p.channel, kindExpireAfter, timeout)
	}
}

func (p *process) State() (child.State, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.over {
		return p.status.State, nil
	}
	f, failed := errors.AsType[*child.Failure](p.err)
	switch {
	case failed && f.Status == child.StatusTimedOut:
		return child.TimedOut, nil
	case p.err != nil:
		return child.Failed, nil
	}
	return child.Succeeded, nil
}

func (p *process) Wait() (child.Exit, error) {
	if !p.separateInput {
		p.CloseInput()
	}
	// With both pipes closed, the far end waits for the command unasked.
	if p.is(func() bool { return p.inputOpen() || !p.outputEnded }) {
		_ = p.channel.send(kindWait, nil)
	}
	p.update(func() { p.unwanted = true })
	var exit child.Exit
	var err error
	p.waitUntil(func() bool {
		exit, err = p.exit, p.err
		return p.over
	})
	return exit, err
}

func (p *process) Discard() {
	p.update(func() { p.over, p.unwanted = true, true })
	_ = p.channel.Close()
}
