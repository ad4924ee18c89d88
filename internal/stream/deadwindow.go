package stream

import (
	"fmt"
	"slices"

	"shellstreaming/internal/frame"
)

// A window's records may have come in many batches, long since acknowledged, so
// only the stage that makes it can hand it to the queue that has given up on it.
// That stage sends an empty batch in its place, and the window as a note with the
// next mark. The note is frames: a header, and the window's parts.

const (
	deadWindowKey = "dead window %d"
	// waryMarks is how far into a run the failure of the last one may come again.
	waryMarks = 1000
)

// DeadWindow returns the number of the window that n holds, or 0 if n is a stage's state.
func (n Note) DeadWindow() (number uint64) {
	_, _ = fmt.Sscanf(n.Key, deadWindowKey, &number)
	return number
}

// withoutDeadWindows moves the dead windows among notes to m, and returns the other notes.
func (m *Mark) withoutDeadWindows(notes []Note) []Note {
	return slices.DeleteFunc(notes, func(n Note) bool {
		if n.DeadWindow() == 0 {
			return false
		}
		m.DeadWindows = append(m.DeadWindows, n)
		return true
	})
}

// deadWindows takes the windows that queues have given up on out of a stage's output.
type deadWindows struct {
	// taken holds the windows that have been taken out whole.
	taken []frame.SuspectWindow
	// notes holds those that wait for a mark of their head.
	notes map[frame.SuspectWindow]Note
	marks int
}

// takeOut returns what to pass on for one part of a batch: b itself, an empty batch, or nil.
func (d *deadWindows) takeOut(h *frame.Header, b *frame.Batch) (*frame.Batch, error) {
	if b.Window == nil || len(h.Suspects) == 0 {
		return b, nil
	}
	// A daemon that dies with several windows in hand cannot tell which it was.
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

func (d *deadWindows) add(suspect frame.SuspectWindow, h *frame.Header, b *frame.Batch) error {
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

// attach gives m the windows that are for its head.
func (d *deadWindows) attach(m *Mark) {
	d.marks++
	for _, suspect := range d.taken {
		if note, waits := d.notes[suspect]; waits && suspect.Head == m.Head {
			m.Notes = append(m.Notes, note)
			delete(d.notes, suspect)
		}
	}
}
