package pool

import (
	"fmt"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/stage/shell/pile"
	"shellstreaming/internal/stream"
)

// interrupted reports whether a signal has come before the end of an input that has one. No command starts then.
func (p *pool) interrupted() bool { return p.stage.Signal() != 0 && p.finite.Load() }

// interruption is closed once interrupted is true.
func (p *pool) interruption() <-chan struct{} {
	if p.finite.Load() {
		return p.Stop
	}
	return nil
}

// skip sends the records of the first entry straight to the emitter, without running the command on them.
func (p *pool) skip(e *entry) {
	t := &Task{entry: entry{Formats: e.Formats, Whole: e.Whole, In: e.In}, Skipped: true, done: true}
	e.In = pile.Pile{}
	p.enter(t, e)
	p.unsent += t.weight()
}

// tellOfFinishing says why the stage goes on after a signal.
func (p *pool) tellOfFinishing() {
	var inHand int
	p.locked(func() { inHand = p.records + p.busy })
	if inHand == 0 {
		return
	}
	more := "and any on their way"
	if p.interrupted() {
		more = "and starting no more"
	}
	p.stage.Warn(fmt.Sprintf("finishing %s in hand, %s; signal again to stop at once", stream.Counted(inHand, "record"), more))
}

// undone is the emitter's account of the records that are not done.
type undone struct {
	// skipped counts the records that a signal kept from running. failed counts the failed records in the backlog.
	skipped, failed int
	// saved says that a checkpoint has passed since the first record was skipped.
	saved bool
	// lost counts the failed records that nothing has saved. toldOfLost is its value at the last receipt of each head.
	lost       int
	toldOfLost map[string]int
}

func (e *emitter) passMark(m *stream.Mark) error {
	if e.skipped > 0 {
		e.saved = e.saved || m.Checkpoint
		// Later stages lack the skipped records, so they must not be made to emit what they hold.
		m.Drain = false
	}
	if m.Receipt && e.toldOfLost[m.Head] < e.lost {
		m.Failed, e.toldOfLost[m.Head] = true, e.lost
	}
	first := m.Start && e.backlog.Due()
	if err := e.out.Mark(m); err != nil {
		return err
	}
	if first {
		close(e.backlog.Started)
	}
	return nil
}

// passSkipped deals with a task that was not run. Under --state, skipped records go into the backlog up to the next
// checkpoint. That checkpoint can then be stored, so that no finished work runs again. The source resends the rest.
func (e *emitter) passSkipped(t *Task) error {
	e.skipped += t.In.Count
	if e.saved || !e.backlog.Enabled {
		e.backlog.Lacking = true
	} else if err := e.addToBacklog(t); err != nil {
		return err
	}
	if !t.closes {
		return nil
	}
	if e.backlog.Lacking && !e.begun {
		return nil // a gap shows that the batch is missing
	}
	return e.sendPart(e.gathered, false)
}

func (e *emitter) addToBacklog(t *Task) error {
	for _, c := range t.In.Chunks {
		recs, err := c.Load(&e.scratch)
		if err == nil {
			err = e.backlog.Add(t.Formats.Header, c.Meta, c.Line, recs, t.Whole || c.Meta.Window != nil)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// addFailed puts the record at the cursor into the backlog, if there will be a next run and rejects are not saved.
func (e *emitter) addFailed(rec []byte) error {
	t, from := e.task, e.cursor.chunk.Meta
	if e.stage.SavesRejects() {
		return nil
	}
	e.lost++
	if t.Formats.Header.Replay != frame.ReplayState {
		return nil
	}
	e.failed++
	var recs frame.Records
	recs.Append(rec)
	return e.backlog.Add(t.Formats.Header, from, e.cursor.line, recs, from.Window != nil)
}

// holdsTime reports whether event time must stand still, so that records which the next run does are not late for their
// windows. An input that has no end cannot wait for a next run.
func (e *emitter) holdsTime() bool { return e.skipped+e.failed > 0 && e.finite.Load() }

// conclude tells the user what is not done, and returns the end to pass on.
func (e *emitter) conclude(end frame.End) frame.End {
	if e.failed > 0 {
		e.stage.Warn(fmt.Sprintf("the next run with this --state will try %s again", stream.Counted(e.failed, "failed record")))
	}
	if e.skipped == 0 {
		return end
	}
	message := fmt.Sprintf("interrupted, with %s left", stream.Counted(e.skipped, "record"))
	if end.Status != frame.Complete {
		message += ", beside any that had yet to come"
	}
	if e.formats.Header.Replay == frame.ReplayState {
		message += "; the next run with this --state goes on from here"
	}
	e.stage.Warn(message)
	end.Kept = e.backlog.Enabled
	return e.stage.Interrupt(end)
}
