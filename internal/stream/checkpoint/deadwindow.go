package checkpoint

import (
	"fmt"
	"slices"

	"shellstreaming/internal/frame"
)

// A dead window is one that a queue has given up on, because it keeps making the queue's readers fail. Its records
// may have come in many batches that are long acknowledged, so only the stage that makes the window can hand it to
// the queue. That stage sends an empty batch in its place, and attaches the window to the next mark. The window
// travels in note frames, whose data is a header frame and the frames of the window's parts.

const (
	deadWindowKey = "dead window %d"
	// waryMarks is the number of marks at the start of a run within which the failure of the last run may recur.
	waryMarks = 1000
)

// DeadWindow returns the number of the window that n holds, or 0 if n is a stage's state.
func (n Note) DeadWindow() (number uint64) {
	_, _ = fmt.Sscanf(n.Key, deadWindowKey, &number)
	return number
}

// DeadWindowFilter takes dead windows out of a stage's output.
type DeadWindowFilter struct {
	// taken holds the windows that have been taken out whole.
	taken []frame.SuspectWindow
	// notes holds the windows that wait for a mark of their head.
	notes map[frame.SuspectWindow]Note
	marks int
}

// TakeOut returns what to pass on for one part of a batch: b itself, an empty batch, or nil.
func (d *DeadWindowFilter) TakeOut(h *frame.Header, b *frame.Batch) (*frame.Batch, error) {
	if b.Window == nil || len(h.Suspects) == 0 {
		return b, nil
	}
	// A daemon that dies with several windows in hand cannot tell which one killed it.
	b.Alone = d.marks < waryMarks
	id, dead := b.WindowID(h), false
	// After a merge, several queues may have given up on one window.
	for _, suspect := range h.Suspects {
		if suspect.Dead == 0 || suspect.Window != id || slices.Contains(d.taken, suspect) {
			continue
		}
		dead = true
		if err := d.add(suspect, h, b); err != nil {
			return nil, err
		}
	}
	switch {
	case !dead:
		return b, nil
	case b.More:
		return nil, nil
	}
	return &frame.Batch{Meta: frame.Meta{Place: b.Place}}, nil
}

func (d *DeadWindowFilter) add(suspect frame.SuspectWindow, h *frame.Header, b *frame.Batch) error {
	note, begun := d.notes[suspect]
	if !begun {
		note = NewNote(frame.Note{Key: fmt.Sprintf(deadWindowKey, suspect.Dead)})
		if d.notes == nil {
			d.notes = map[frame.SuspectWindow]Note{}
		}
		d.notes[suspect] = note
	}
	w := frame.NewWriter(note.Data)
	if !begun {
		if err := frame.WriteJSON(w, frame.KindHeader, frame.Header{Format: h.Format, MaxRecord: h.MaxRecord, Windowed: true}); err != nil {
			return err
		}
	}
	if err := w.Batch(b); err != nil {
		return err
	}
	if !b.More {
		d.taken = append(d.taken, suspect)
	}
	return w.Flush()
}

// Attach adds to m the dead windows that are for its head.
func (d *DeadWindowFilter) Attach(m *Mark) {
	d.marks++
	for _, suspect := range d.taken {
		if note, waits := d.notes[suspect]; waits && suspect.Head == m.Head {
			m.Notes = append(m.Notes, note)
			delete(d.notes, suspect)
		}
	}
}
