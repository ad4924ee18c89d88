package pool

import (
	"sync/atomic"
	"time"

	"shellstreaming/internal/frame"
)

// Tally says how far a pool under --each has come. It counts only the records that are to be run.
type Tally struct {
	Done, Failed, Running int
	// Total is 0 until the input has ended.
	Total int
	// Left is the time that the rest will take, or 0 while that is not known.
	Left time.Duration
}

// Watcher lets another goroutine see the Tally of a pool.
type Watcher struct{ pool atomic.Pointer[pool] }

// Tally returns the counts, which are all zero until the pool starts.
func (w *Watcher) Tally() (t Tally) {
	if p := w.pool.Load(); p != nil {
		p.locked(func() { t = p.tally(time.Now()) })
	}
	return t
}

// finished is a pool's account of the tasks that its jobs have handed back.
type finished struct {
	done, failed int
	took         time.Duration
	// toSkip counts the records that have come in, and that --resume has yet to skip.
	toSkip int
}

func (f *finished) add(t *Task) {
	switch {
	case t.Skipped:
		return
	case t.AlreadyDone:
		f.toSkip--
		return
	case t.Err == nil && len(t.Answers) > 0 && t.Answers[0].Failure == nil:
		f.done++
	default:
		f.failed++
	}
	f.took += time.Since(t.taken)
}

// foresee takes the records of b that --resume will skip out of the total, long before their turn comes.
func (p *pool) foresee(b *frame.Batch) error {
	if p.Watcher == nil || p.Journal == nil {
		return nil
	}
	n, err := p.Journal.Foresee(p.formats, b.Records)
	p.locked(func() { p.finished.toSkip += n })
	return err
}

func (p *pool) tally(now time.Time) Tally {
	f := p.finished
	t := Tally{Done: f.done, Failed: f.failed, Running: p.busy}
	// A signal ends the input too, but short of its total.
	if !p.ended || p.interrupted() {
		return t
	}
	// A record that is about to be skipped may count as running for a moment.
	unfinished := max(p.records+len(p.returned)+p.busy-f.toSkip, 0)
	t.Running = min(t.Running, unfinished)
	waiting := unfinished - t.Running
	t.Total = t.Done + t.Failed + unfinished
	if t.Done+t.Failed == 0 || t.Running == 0 {
		return t
	}
	// The estimate goes by the length of a run, and not by the clock, so that a wait for input does not count as work.
	mean := f.took / time.Duration(t.Done+t.Failed)
	work := mean.Seconds() * float64(waiting)
	for _, running := range p.order {
		if !running.done {
			work += max(0, mean-now.Sub(running.taken)).Seconds()
		}
	}
	t.Left = time.Duration(min(work/float64(t.Running), 1e9) * float64(time.Second))
	return t
}

const (
	// farAhead is how many bytes a pool with a Watcher reads ahead, so as to learn the total early.
	farAhead = 64 << 20
	// entrySize is about how much memory an entry takes beside its records.
	entrySize = 1 << 10
)

// readsFar reports whether the pool reads on for the sake of its Watcher. It leaves a queue's records to other workers,
// and an endless input has no total.
func (p *pool) readsFar() bool { return p.Watcher != nil && p.finite.Load() }

// farEnough reports whether the waiting input has reached farAhead.
func (p *pool) farEnough() bool { return p.size+entrySize*len(p.waiting) >= farAhead }
