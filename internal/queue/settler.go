package queue

import (
	"context"
	"fmt"
	"slices"
	"time"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/stream"
)

// settler turns the marks that return to a Source into credit and acknowledgements.
type settler struct {
	ctx     context.Context
	stage   *stream.Stage
	reader  Reader
	to      stream.Sink
	options ReadOptions
	// head is nil under --no-wait.
	head     *stream.Head
	prefetch prefetcher
	// bury takes a window that the queue has given up on. buried are those that wait for a checkpoint.
	bury   func(stream.Note) error
	buried []uint64

	// careful says that a window has made the pipeline fail. Every suspect batch is then followed
	// by a checkpoint, so that the next try repeats little, and makes the same window.
	careful bool
	// gathers says that some stage has been seen to hold records from one batch to the next.
	gathers bool

	started bool
	// notes says that some stage takes notes, so that checkpoints have to be spaced.
	notes bool
	// marks are those in flight, oldest first.
	marks []sentMark
	// fresh are the tickets since the last mark; returnedTickets are those before
	// marks that have returned, which wait for a checkpoint.
	fresh, returnedTickets []Ticket
	// dirty says that batches have gone out since the last checkpoint did.
	dirty          bool
	nextCheckpoint time.Time
	thrift         stream.Thrift
	lastReturn     time.Time
	timer          *time.Timer
}

type sentMark struct {
	tickets    []Ticket
	checkpoint bool
	drain      uint64
	at         time.Time
}

func newSettler(ctx context.Context, stage *stream.Stage, r Reader, to stream.Sink, o ReadOptions) (s *settler, err error) {
	s = &settler{ctx: ctx, stage: stage, reader: r, to: to, options: o, prefetch: prefetcher{fixed: o.Prefetch}, timer: time.NewTimer(0)}
	s.thrift.Out = &stage.Out
	if !o.NoWait {
		s.head, err = stream.Listen()
	}
	return s, err
}

// start hands the stages the notes of the last reader, stores theirs, and asks for batches.
func (s *settler) start() error {
	notes, err := s.reader.Notes()
	if err != nil {
		return err
	}
	if s.head != nil {
		s.head.Whole = !s.reader.Pieces()
		m, err := s.head.Start(s.ctx, s.stage, s.to, notes, "if its output leaves this host, or goes to another program, add --no-wait")
		if m == nil {
			return err
		}
		notes, s.prefetch.width = m.Notes, m.Width
		if d, ok := s.reader.(Describer); ok {
			d.Describe(m.Shape)
		}
	}
	defer stream.CloseNotes(notes)
	var own []stream.Note
	for _, n := range notes {
		if s.head != nil && !n.Given {
			own, s.gathers = append(own, n), s.gathers || n.Holds
		} else if n.Holds {
			return fmt.Errorf("an earlier reader of queue %s left records in a stage (%s) that this pipeline lacks; run the same pipeline again, or %s", s.options.Queue, n.Key, RemoveCure)
		}
	}
	s.started, s.notes = true, len(own) > 0
	if err := s.reader.Ack(Checkpoint{Notes: own}); err != nil {
		return err
	}
	return s.credit()
}

func (s *settler) credit() error {
	s.prefetch.stuck = s.stuck()
	if n := s.prefetch.grant(s.reader.RoundTrip()); n > 0 && !s.stopped() {
		return s.reader.Credit(n)
	}
	return nil
}

// stuck counts the batches under way if a stage with idle jobs has them all.
func (s *settler) stuck() (batches int) {
	if s.creditOnReceipt() || !s.head.Starved() {
		return 0
	}
	for _, m := range s.marks {
		batches += len(m.tickets)
	}
	return batches
}

func (s *settler) stopped() bool {
	select {
	case <-s.stage.Stop:
		return true
	default:
		return false
	}
}

// creditOnReceipt is true where a mark may never come back, or only after other batches have come.
func (s *settler) creditOnReceipt() bool { return s.options.Ordered || s.options.NoWait }

// received notes that a whole batch has come from the queue, and how long it took to pass on or put aside.
func (s *settler) received(took time.Duration) error {
	if !s.creditOnReceipt() {
		return nil
	}
	s.prefetch.finished(1, took)
	return s.credit()
}

// isolate empties the pipeline ahead of a suspect batch. Where a stage holds the
// records of earlier batches, a death that no tool explains says nothing of this one.
func (s *settler) isolate(t Ticket) error {
	if err := s.awaitMarks(); err != nil || s.gathers {
		return err
	}
	return s.reader.Try(t)
}

// sentBatch follows a batch with a mark.
func (s *settler) sentBatch(t Ticket, suspect bool) error {
	s.fresh, s.dirty = append(s.fresh, t), true
	due := !s.checkpointing() && !time.Now().Before(s.nextCheckpoint)
	if err := s.mark(!s.notes || due || suspect && s.careful, 0); err != nil || !suspect {
		return err
	}
	if err := s.awaitMarks(); err != nil {
		return err
	}
	return s.reader.Passed(t)
}

func (s *settler) checkpointing() bool {
	return slices.ContainsFunc(s.marks, func(m sentMark) bool { return m.checkpoint })
}

// drain has the stages emit all that they hold.
func (s *settler) drain(number uint64) error {
	if s.careful && s.dirty {
		if err := s.finish(); err != nil {
			return err
		}
	}
	return s.checkpoint(number)
}

// checkpoint sends one, which is also a drain unless drain is 0.
func (s *settler) checkpoint(drain uint64) error {
	if !s.started {
		return nil
	}
	return s.mark(true, drain)
}

func (s *settler) mark(checkpoint bool, drain uint64) error {
	tickets := s.fresh
	s.fresh, s.dirty = nil, s.dirty && !checkpoint
	if s.head == nil {
		if err := s.to.Flush(); err != nil {
			return err
		}
		return s.reader.Ack(Checkpoint{Tickets: tickets, Drain: drain})
	}
	s.marks = append(s.marks, sentMark{tickets, checkpoint, drain, time.Now()})
	loose := drain == 0 && (!checkpoint || !s.notes)
	_, err := s.head.Send(s.to, &stream.Mark{Mark: frame.Mark{Checkpoint: checkpoint, Drain: drain > 0, Loose: loose}})
	return err
}

// returned is ready when collect may have work.
func (s *settler) returned() <-chan struct{} {
	if s.head == nil {
		return nil
	}
	return s.head.Ready()
}

// due is ready when it is time for a checkpoint, though no batch has come to prompt one.
func (s *settler) due() <-chan time.Time {
	if !s.dirty || s.checkpointing() {
		return nil
	}
	s.timer.Reset(time.Until(s.nextCheckpoint))
	return s.timer.C
}

// collect settles the marks that have returned.
func (s *settler) collect() error {
	marks, err := s.head.Take()
	if err != nil {
		return err
	}
	if len(marks) == 0 {
		return s.credit() // a stage may have begged for work
	}
	if !s.started {
		// This is the start mark, for which a signal ended the wait.
		stream.CloseNotes(marks[0].Notes)
		return nil
	}
	now, busySince := time.Now(), s.marks[0].at
	if s.lastReturn.After(busySince) {
		busySince = s.lastReturn
	}
	var (
		batches int
		ack     *Checkpoint
		last    *stream.Mark
	)
	for i, m := range marks {
		defer stream.CloseNotes(m.Notes)
		if err := s.buryWindows(m.DeadWindows); err != nil {
			return err
		}
		s.gathers = s.gathers || m.Declined || slices.ContainsFunc(m.Notes, func(n stream.Note) bool { return n.Holds })
		sent := s.marks[i]
		batches, s.prefetch.width = batches+len(sent.tickets), m.Width
		s.returnedTickets = append(s.returnedTickets, sent.tickets...)
		if sent.checkpoint && m.Declined {
			s.nextCheckpoint = now.Add(stream.CheckpointGap(m, 0))
		} else if sent.checkpoint {
			// Checkpoints that return together are stored as one.
			if ack == nil {
				ack = new(Checkpoint)
			}
			if _, err := stream.JoinNotes(ack.Notes, m.Notes); err != nil {
				return err
			}
			ack.Tickets, ack.Drain, ack.Notes = append(ack.Tickets, s.returnedTickets...), max(ack.Drain, sent.drain), m.Notes
			ack.Buried, s.buried = append(ack.Buried, s.buried...), nil
			s.returnedTickets, last = s.returnedTickets[:0], m
		}
	}
	s.marks, s.lastReturn = s.marks[len(marks):], now
	if batches > 0 && !s.creditOnReceipt() {
		s.prefetch.finished(batches, now.Sub(busySince))
	}
	if err := s.credit(); err != nil || ack == nil {
		return err
	}
	err = s.reader.Ack(*ack)
	s.nextCheckpoint = s.thrift.Next(time.Now(), stream.CheckpointGap(last, time.Since(now)))
	return err
}

func (s *settler) buryWindows(windows []stream.Note) error {
	defer stream.CloseNotes(windows)
	for _, n := range windows {
		if err := s.bury(n); err != nil {
			return err
		}
		s.buried = append(s.buried, n.DeadWindow())
	}
	return nil
}

// awaitMarks waits until every mark has returned.
func (s *settler) awaitMarks() error {
	err := s.to.Flush()
	for err == nil && len(s.marks) > 0 {
		select {
		case <-s.head.Ready():
			err = s.collect()
		case <-s.ctx.Done():
			err = context.Cause(s.ctx)
		}
	}
	return err
}

// finish acknowledges all that the pipeline can answer for.
func (s *settler) finish() error {
	if err := s.checkpoint(0); err != nil {
		return err
	}
	return s.awaitMarks()
}
