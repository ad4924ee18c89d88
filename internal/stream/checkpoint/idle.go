package checkpoint

import (
	"maps"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/sys/chans"
)

// Marks return in order, so one slow record holds up all of a head's credit, however many jobs have finished the
// records behind it. A stage whose jobs are idle therefore tells the head which marks it holds. If it holds every
// mark that is under way, then nothing is on its way to the stage or waits further down, and the head sends more.

// HeldMarks is the payload of an idle frame: the numbers of the first and the last mark that a stage holds.
type HeldMarks struct {
	First uint64 `json:"first"`
	Last  uint64 `json:"last"`
}

// IdleReporter tells heads that a stage has idle jobs. Its zero value is ready. Close it.
type IdleReporter struct{ heads links }

// Report tells a head on this host that some jobs have nothing to do, while the stage holds these marks.
func (r *IdleReporter) Report(head string, held HeldMarks) {
	sendJSON(r.heads.to(head), frame.KindIdle, held)
}

// Close hangs up.
func (r *IdleReporter) Close() {
	for name := range r.heads {
		r.heads.close(name)
	}
}

// Starved reports whether a stage with idle jobs holds every mark that is under way.
// Ready gets a value when that may have become true.
func (h *Head) Starved() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return len(h.open) > 0 && h.idle[HeldMarks{First: h.seq - uint64(len(h.open)) + 1, Last: h.seq}]
}

func (h *Head) addIdle(held HeldMarks) {
	maps.DeleteFunc(h.idle, func(old HeldMarks, _ bool) bool { return old.Last < h.seq })
	h.idle[held] = true
	chans.Notify(h.ready)
}
