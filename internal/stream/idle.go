package stream

import "shellstreaming/internal/frame"

// Marks return in order, so one slow record holds up all of a head's credit,
// however many jobs have finished what came after it. The stage whose jobs are idle
// therefore tells the head which marks it holds. If those are all that are under way,
// nothing is on its way to the stage and nothing waits further down: more work is called for.

// HeldMarks is the payload of an idle frame: the numbers of the first and the last mark that a stage holds.
type HeldMarks struct {
	First uint64 `json:"first"`
	Last  uint64 `json:"last"`
}

// Beggar tells heads that a stage has idle jobs. Its zero value is ready. Close it.
type Beggar struct{ links Tail }

// Report tells a head that the stage has nothing to do for some jobs, while it holds these marks.
// A head on another host cannot hear of it.
func (b *Beggar) Report(head string, held HeldMarks) {
	if l := b.links.link(head); l != nil {
		// A head that has gone shows where the stream ends.
		_ = l.do(func() error { return frame.WriteJSON(l.w, frame.KindIdle, held) })
		_ = l.Flush()
	}
}

// Close hangs up.
func (b *Beggar) Close() {
	for _, l := range b.links.heads {
		if l != nil {
			_ = l.conn.Close()
		}
	}
}

// Starved reports whether a stage with idle jobs holds every mark that is under way.
// Ready gets a value when that may have become true.
func (h *Head) Starved() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return len(h.open) > 0 && h.begged[HeldMarks{First: h.seq - uint64(len(h.open)) + 1, Last: h.seq}]
}

// hearBeggar takes an idle frame.
func (h *Head) hearBeggar(f frame.Frame) error {
	held, err := frame.Decode[HeldMarks](f)
	if err != nil {
		return err
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	for old := range h.begged {
		if old.Last < h.seq {
			delete(h.begged, old)
		}
	}
	h.begged[*held] = true
	h.wake()
	return nil
}
