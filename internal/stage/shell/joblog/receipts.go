package joblog

import (
	"cmp"
	"context"
	"io"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/stage/shell/child"
	"shellstreaming/internal/stream"
	"shellstreaming/internal/stream/checkpoint"
	"shellstreaming/internal/sys/chans"
	"shellstreaming/internal/sys/spill"
)

const (
	// markGap is the least time between two marks, and maxFlights the most that are under way.
	markGap    = 50 * time.Millisecond
	maxFlights = 1000
	// askAgain is the time from a mark that a stage has declined to the next, if no answer calls for one sooner.
	askAgain = time.Second
	// patience is how long the first mark may take. It has no work ahead of it, so a pipeline that keeps it longer is
	// taken to end where marks cannot return, or to pass through a buffer such as that of gzip.
	patience = 3 * time.Second
	// waitingBudget is how much of the lines that wait is held in memory.
	waitingBudget = 4 << 20
)

// receipts is the Sink behind the pool. It makes the stage a head: it sends a checkpoint behind the answers, and writes
// their lines when that returns. The checkpoints take no notes, so a stage that still holds records declines them.
type receipts struct {
	stream.Sink
	stage Stage
	file  *file
	room  *spill.Pool
	// head is set once, under both locks. listener is the goroutine that takes its marks, and stop ends that.
	head     *checkpoint.Head
	listener sync.WaitGroup
	stop     context.CancelFunc
	// settled gets a value when some lines may have ceased to wait for a mark.
	settled chan struct{}

	// outMu guards the output and the next fields. It is held while the output blocks, so returns must not need it.
	outMu sync.Mutex
	// inBatch says that a batch lacks its last part. inAnswer says that the latest line's batch has yet to end.
	inBatch, inAnswer bool
	// begun says that a batch has gone out. doubtful says that the first mark was not back by then, so that it may have
	// needed the batches to push it through a buffer. The last mark would stay in that buffer for ever.
	begun, doubtful bool
	// due says that a mark is to go out as soon as it can, and timer makes one due. sent is when the last went out.
	due   bool
	timer *time.Timer
	sent  time.Time
	// ended forbids any more marks but those of End.
	ended atomic.Bool

	// mu guards the rest. A line is in fresh until a mark follows its answer, then in that mark's place in flights, and
	// then in held if the mark is declined.
	mu          sync.Mutex
	fresh, held *spill.Buffer
	flights     []*spill.Buffer
	// silent says that the first mark is overdue, and deserted that no more marks will return.
	silent, deserted bool
	warned           bool
}

func newReceipts(stage Stage, f *file, out stream.Sink) *receipts {
	room := spill.NewPool(waitingBudget)
	r := &receipts{Sink: out, stage: stage, file: f, room: room, fresh: room.New(), held: room.New(), settled: make(chan struct{}, 1)}
	r.timer = time.AfterFunc(askAgain, r.tick)
	return r
}

func (r *receipts) Header(h *frame.Header) error {
	r.outMu.Lock()
	defer r.outMu.Unlock()
	if err := r.Sink.Header(h); err != nil || r.head != nil || h.Replay != "" {
		return err
	}
	// The header does not name the head, or a command such as head(1) further on could no longer end the pipeline.
	if err := r.startHead(); err != nil {
		return err
	}
	return r.send(frame.Mark{})
}

func (r *receipts) startHead() (err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.ended.Load() {
		return child.ErrClosed
	}
	r.head, err = checkpoint.Listen()
	if err != nil {
		return err
	}
	var ctx context.Context
	ctx, r.stop = context.WithCancel(context.Background())
	r.listener.Go(func() { r.listen(ctx) })
	return nil
}

// add takes the line of the answer that is about to go out.
func (r *receipts) add(line []byte) error {
	r.outMu.Lock()
	defer r.outMu.Unlock()
	r.inAnswer = true
	if wait := markGap - time.Since(r.sent); wait > 0 {
		r.timer.Reset(wait)
	} else {
		r.due = true
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if _, err := r.fresh.Write(line); err != nil || !r.silent && !r.deserted {
		return err
	}
	return r.giveUp()
}

func (r *receipts) Batch(b *frame.Batch) error {
	r.outMu.Lock()
	defer r.outMu.Unlock()
	if !r.begun {
		if err := r.awaitMarks(); err != nil {
			return err
		}
		r.mu.Lock()
		r.begun, r.doubtful = true, r.silent
		r.mu.Unlock()
	}
	r.inBatch, r.inAnswer = b.More, r.inAnswer && b.More
	if err := r.Sink.Batch(b); err != nil {
		return err
	}
	return r.sendIfDue()
}

// sendIfDue sends a mark if one is due, and some line needs it. The caller holds outMu.
func (r *receipts) sendIfDue() error {
	if !r.due || r.inBatch || r.inAnswer || r.ended.Load() {
		return nil
	}
	r.due = false
	fresh, held, flights := r.waiting()
	if fresh || held || flights > 0 {
		r.timer.Reset(askAgain)
	}
	// What was held may have left since, as a window does that closes by the clock.
	if fresh && flights < maxFlights || held && flights == 0 {
		r.sent = time.Now()
		return r.send(frame.Mark{Checkpoint: true})
	}
	return nil
}

func (r *receipts) tick() {
	r.outMu.Lock()
	defer r.outMu.Unlock()
	r.due = true
	if err := r.sendIfDue(); err != nil {
		r.stage.Fail(err)
	}
}

func (r *receipts) waiting() (fresh, held bool, flights int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.silent || r.deserted {
		return false, false, 0
	}
	return r.fresh.Len() > 0, r.held.Len() > 0, len(r.flights)
}

// send sends m behind all answers so far. The caller holds outMu.
func (r *receipts) send(m frame.Mark) error {
	r.mu.Lock()
	r.flights, r.fresh = append(r.flights, r.fresh), r.room.New()
	r.mu.Unlock()
	m.Loose, m.Receipt = true, true
	_, err := r.head.Send(r.Sink, &stream.Mark{Mark: m, Own: true})
	return cmp.Or(err, r.Flush())
}

// listen takes the marks that return, until ctx is done.
func (r *receipts) listen(ctx context.Context) {
	overdue := time.After(patience)
	for {
		var err error
		select {
		case <-ctx.Done():
			return
		case <-overdue:
			err = r.losePatience()
		case <-r.head.Ready():
			overdue, err = nil, r.takeReturns()
		}
		if err != nil {
			r.stage.Fail(err)
		}
		chans.Notify(r.settled)
	}
}

// losePatience gives up on the marks until one returns.
func (r *receipts) losePatience() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.silent = true
	return r.giveUp()
}

func (r *receipts) takeReturns() error {
	ended := r.head.TailEnded()
	marks, gone := r.head.Take()
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, m := range marks {
		lines := r.flights[0]
		r.flights, r.silent = r.flights[1:], false
		_, err := io.Copy(r.held, lines.Reader())
		lines.Close()
		if err == nil && (m.Failed || m.Checkpoint && !m.Declined) {
			err = r.file.writeAll(r.held, !m.Failed)
		}
		if err != nil {
			return err
		}
	}
	if gone == nil && !ended {
		return nil
	}
	r.deserted = true
	return r.giveUp()
}

// giveUp writes all lines that wait as unconfirmed. The caller holds mu.
func (r *receipts) giveUp() error {
	for _, lines := range slices.Concat([]*spill.Buffer{r.held}, r.flights, []*spill.Buffer{r.fresh}) {
		if lines.Len() > 0 && r.silent && !r.warned {
			r.warned = true
			r.stage.Warn("the job log cannot tell what reaches the end of this pipeline, so --resume will run records with output again; " +
				"end the pipeline on this host, in ss-sink, a queue or a file of frames")
		}
		if err := r.file.writeAll(lines, false); err != nil {
			return err
		}
	}
	return nil
}

// End waits for the lines before it passes the end on. It could not do so afterwards: the next tool acts on an end only
// when its pipe closes, and the shell that runs this tool may keep that open for as long as the tool lives.
func (r *receipts) End(e frame.End) error {
	r.outMu.Lock()
	defer r.outMu.Unlock()
	r.ended.Store(true)
	last := frame.Mark{Checkpoint: true, Closing: true, Stopped: e.Status != frame.Complete}
	err := r.settle(last)
	if err == nil && e.Status != frame.Failed && !e.Kept {
		// The stages that still hold records would emit them at the end. A drain makes them do so a moment sooner.
		last.Drain = true
		err = r.settle(last)
	}
	if err != nil {
		return err
	}
	return r.Sink.End(e)
}

// settle sends m, if any line waits, and returns once m has, or will not. The caller holds outMu.
func (r *receipts) settle(m frame.Mark) error {
	r.mu.Lock()
	waits := r.fresh.Len()+r.held.Len() > 0 || slices.ContainsFunc(r.flights, func(b *spill.Buffer) bool { return b.Len() > 0 })
	r.mu.Unlock()
	if !waits || r.inBatch {
		return nil
	}
	if err := r.send(m); err != nil {
		return err
	}
	return r.awaitMarks()
}

// awaitMarks returns when no mark is under way that can be expected back. The caller holds outMu.
func (r *receipts) awaitMarks() error {
	for {
		if _, _, flights := r.waiting(); flights == 0 {
			return nil
		}
		var overdue <-chan time.Time
		if r.doubtful {
			overdue = time.After(patience)
		}
		select {
		case <-r.settled:
		case <-overdue:
			return r.losePatience()
		case <-r.stage.Context().Done():
			return context.Cause(r.stage.Context())
		}
	}
}

// close writes all lines that still wait. It does not take outMu, whose holder may be stuck on an output that nobody reads.
func (r *receipts) close() {
	r.timer.Stop()
	r.mu.Lock()
	r.ended.Store(true)
	head := r.head
	r.mu.Unlock()
	if head == nil {
		return
	}
	r.stop()
	r.listener.Wait()
	head.Close()
	_ = r.takeReturns()
	r.mu.Lock()
	defer r.mu.Unlock()
	_ = r.giveUp()
}
