package queue

import (
	"context"
	"fmt"
	"slices"
	"time"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/stream"
	"shellstreaming/internal/stream/checkpoint"
	"shellstreaming/internal/sys/chans"
)

// acker sends a mark after each batch of a Source, and turns the marks that return into credit and acknowledgements.
type acker struct {
	ctx     context.Context
	reader  Reader
	to      stream.Sink
	options ReadOptions
	// head is nil under --no-wait.
	head     *checkpoint.Head
	prefetch prefetcher
	// bury moves a window to the dead queue. buried numbers the moved windows that no checkpoint has reported yet.
	bury   func(checkpoint.Note) error
	buried []uint64

	// windowSuspected says that a window has made the pipeline fail. A checkpoint then follows every suspect batch, so
	// that the next try repeats little work, and makes the same window.
	windowSuspected bool
	// stageHolds says that some stage has been seen to hold records from one batch to the next.
	stageHolds bool

	started bool
	// takesNotes says that some stage writes notes. Checkpoints then cost time, and have to be spaced.
	takesNotes bool
	// marks have been sent and have not returned. The oldest is first.
	marks []sentMark
	// unmarked are the batches sent since the last mark. returnedTickets are the batches whose marks have returned, and
	// that wait for a checkpoint to be acknowledged.
	unmarked, returnedTickets []Ticket
	// dirty says that batches have gone out since the last checkpoint did.
	dirty          bool
	nextCheckpoint time.Time
	pacer          checkpoint.Pacer
	lastReturn     time.Time
	timer          *time.Timer
}

type sentMark struct {
	tickets      []Ticket
	isCheckpoint bool
	drain        uint64
	at           time.Time
}

func newAcker(ctx context.Context, r Reader, to stream.Sink, o ReadOptions) (a *acker, err error) {
	a = &acker{ctx: ctx, reader: r, to: to, options: o, prefetch: prefetcher{fixed: o.Prefetch}, timer: time.NewTimer(0)}
	a.pacer.Out = o.Out
	if !o.NoWait {
		a.head, err = checkpoint.Listen()
	}
	return a, err
}

// start gives the stages the last reader's notes, stores the notes that they answer with, and asks for batches.
func (a *acker) start(warn func(string)) error {
	notes, err := a.reader.Notes()
	if err != nil {
		return err
	}
	if a.head != nil {
		a.head.Whole = !a.reader.Pieces()
		m, err := a.head.Start(a.ctx, a.to, notes, a.options.Stop, warn,
			"if its output leaves this host, or goes to another program, add --no-wait")
		if m == nil {
			return err
		}
		notes, a.prefetch.width = m.Notes, m.Width
		if d, ok := a.reader.(Describer); ok {
			d.Describe(m.Pipeline)
		}
	}
	defer checkpoint.CloseNotes(notes)
	var own []checkpoint.Note
	for _, n := range notes {
		if a.head != nil && !n.Given {
			own, a.stageHolds = append(own, n), a.stageHolds || n.Holds
		} else if n.Holds {
			return fmt.Errorf("an earlier reader of queue %s left records in a stage (%s) that this pipeline lacks; run the same pipeline again, or %s", a.options.Queue, n.Key, RemoveCure)
		}
	}
	a.started, a.takesNotes = true, len(own) > 0
	if err := a.reader.Ack(Checkpoint{Notes: own}); err != nil {
		return err
	}
	return a.credit()
}

func (a *acker) credit() error {
	if n := a.prefetch.grant(a.reader.RoundTrip(), a.stuck()); n > 0 && !chans.Closed(a.options.Stop) {
		return a.reader.Credit(n)
	}
	return nil
}

// stuck returns the number of batches in flight if a stage has them all and still has idle jobs, and else 0.
func (a *acker) stuck() (batches int) {
	if a.creditOnReceipt() || !a.head.Starved() {
		return 0
	}
	for _, m := range a.marks {
		batches += len(m.tickets)
	}
	return batches
}

// creditOnReceipt reports whether a batch earns new credit when it arrives, and not when its mark returns. Under
// --no-wait no mark returns. Under --ordered, batches that came early would use up the credit for the missing one.
func (a *acker) creditOnReceipt() bool { return a.options.Ordered || a.options.NoWait }

// received is called when a whole batch has come from the queue, with the time it took to pass it on or put it aside.
func (a *acker) received(took time.Duration) error {
	if !a.creditOnReceipt() {
		return nil
	}
	a.prefetch.finished(1, took)
	return a.credit()
}

// isolate empties the pipeline ahead of a suspect batch, and starts a try. If a stage holds records of earlier batches,
// those could cause an unexplained death just as well, so no try is counted.
func (a *acker) isolate(t Ticket) error {
	if err := a.awaitMarks(); err != nil || a.stageHolds {
		return err
	}
	return a.reader.Try(t)
}

// sentBatch follows a batch with a mark.
func (a *acker) sentBatch(t Ticket, suspect bool) error {
	a.unmarked, a.dirty = append(a.unmarked, t), true
	due := !a.checkpointing() && !time.Now().Before(a.nextCheckpoint)
	if err := a.mark(!a.takesNotes || due || suspect && a.windowSuspected, 0); err != nil || !suspect {
		return err
	}
	if err := a.awaitMarks(); err != nil {
		return err
	}
	return a.reader.Passed(t)
}

func (a *acker) checkpointing() bool {
	return slices.ContainsFunc(a.marks, func(m sentMark) bool { return m.isCheckpoint })
}

// drain has the stages emit all that they hold.
func (a *acker) drain(number uint64) error {
	if a.windowSuspected && a.dirty {
		if err := a.finish(); err != nil {
			return err
		}
	}
	return a.checkpoint(number)
}

// checkpoint sends a checkpoint, which is also a drain unless drain is 0.
func (a *acker) checkpoint(drain uint64) error {
	if !a.started {
		return nil
	}
	return a.mark(true, drain)
}

func (a *acker) mark(isCheckpoint bool, drain uint64) error {
	tickets := a.unmarked
	a.unmarked, a.dirty = nil, a.dirty && !isCheckpoint
	if a.head == nil {
		if err := a.to.Flush(); err != nil {
			return err
		}
		return a.reader.Ack(Checkpoint{Tickets: tickets, Drain: drain})
	}
	a.marks = append(a.marks, sentMark{tickets, isCheckpoint, drain, time.Now()})
	loose := drain == 0 && (!isCheckpoint || !a.takesNotes)
	_, err := a.head.Send(a.to, &stream.Mark{Mark: frame.Mark{Checkpoint: isCheckpoint, Drain: drain > 0, Loose: loose}})
	return err
}

// returned gives a channel that is ready when collect may have work.
func (a *acker) returned() <-chan struct{} {
	if a.head == nil {
		return nil
	}
	return a.head.Ready()
}

// due gives a channel that is ready when a checkpoint is due, for the case that no further batch prompts one.
func (a *acker) due() <-chan time.Time {
	if !a.dirty || a.checkpointing() {
		return nil
	}
	a.timer.Reset(time.Until(a.nextCheckpoint))
	return a.timer.C
}

// collect takes the marks that have returned, gives credit for their batches, and stores their checkpoints.
func (a *acker) collect() error {
	marks, err := a.head.Take()
	if err != nil {
		return err
	}
	if len(marks) == 0 {
		return a.credit() // a stage with idle jobs may have asked for work
	}
	if !a.started {
		// This is the start mark, which start stopped waiting for because of a signal.
		checkpoint.CloseNotes(marks[0].Notes)
		return nil
	}
	now, busySince := time.Now(), a.marks[0].at
	if a.lastReturn.After(busySince) {
		busySince = a.lastReturn
	}
	var (
		batches int
		ack     Checkpoint
		last    *stream.Mark // the last checkpoint in ack
	)
	for i, m := range marks {
		defer checkpoint.CloseNotes(m.Notes)
		if err := a.buryWindows(m.DeadWindows); err != nil {
			return err
		}
		a.stageHolds = a.stageHolds || m.Declined || slices.ContainsFunc(m.Notes, func(n checkpoint.Note) bool { return n.Holds })
		sent := a.marks[i]
		batches, a.prefetch.width = batches+len(sent.tickets), m.Width
		a.returnedTickets = append(a.returnedTickets, sent.tickets...)
		if sent.isCheckpoint && m.Declined {
			a.nextCheckpoint = now.Add(checkpoint.Gap(m, 0))
		} else if sent.isCheckpoint {
			// Checkpoints that return together are stored as one.
			if _, err := checkpoint.JoinNotes(ack.Notes, m.Notes); err != nil {
				return err
			}
			ack.Tickets, ack.Drain, ack.Notes = append(ack.Tickets, a.returnedTickets...), max(ack.Drain, sent.drain), m.Notes
			ack.Buried, a.buried = append(ack.Buried, a.buried...), nil
			a.returnedTickets, last = a.returnedTickets[:0], m
		}
	}
	a.marks, a.lastReturn = a.marks[len(marks):], now
	if batches > 0 && !a.creditOnReceipt() {
		a.prefetch.finished(batches, now.Sub(busySince))
	}
	if err := a.credit(); err != nil || last == nil {
		return err
	}
	err = a.reader.Ack(ack)
	a.nextCheckpoint = a.pacer.Next(time.Now(), checkpoint.Gap(last, time.Since(now)))
	return err
}

func (a *acker) buryWindows(windows []checkpoint.Note) error {
	defer checkpoint.CloseNotes(windows)
	for _, n := range windows {
		if err := a.bury(n); err != nil {
			return err
		}
		a.buried = append(a.buried, n.DeadWindow())
	}
	return nil
}

// awaitMarks waits until every mark has returned.
func (a *acker) awaitMarks() error {
	err := a.to.Flush()
	for err == nil && len(a.marks) > 0 {
		_, err = chans.Receive(a.ctx, a.head.Ready())
		if err == nil {
			err = a.collect()
		}
	}
	return err
}

// finish sends a checkpoint, and waits until it has returned and its batches are acknowledged.
func (a *acker) finish() error {
	if err := a.checkpoint(0); err != nil {
		return err
	}
	return a.awaitMarks()
}
