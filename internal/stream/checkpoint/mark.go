// Package checkpoint tells the start of a pipeline how much of its work is safe, and carries the state of its
// stages over a restart.
//
// A pipe has no way back. So a [Head] listens on a private Unix socket, and sends numbered marks down the stream,
// and the [Tail] at each end of the pipeline returns them through that socket. Some marks are checkpoints, to which
// each [Keeper] on the way adds a [Note] with its state. When a checkpoint returns, the owner of the head stores the
// notes and its own position in one step. After a restart, the first mark takes each note back to its keeper.
package checkpoint

import (
	"shellstreaming/internal/frame"
	"shellstreaming/internal/sys/spill"
)

// Mark is a mark with the notes that travel with it.
type Mark struct {
	frame.Mark
	Notes []Note
	// Own says that the mark is still in the stage of its head, whose keepers have no say in it.
	Own bool
	// DeadWindows is set only in a mark that has returned to its head. Whoever takes the mark closes them.
	DeadWindows []Note
}

// Note is the state that one keeper has written for a checkpoint. Whoever consumes it closes Data.
type Note struct {
	frame.Note
	Data *spill.Buffer
}

var notePool = spill.NewPool(16 << 20)

// NewNote returns a note with no data yet.
func NewNote(n frame.Note) Note { return Note{Note: n, Data: notePool.New()} }

// CloseNotes frees the memory and the disk space of the notes.
func CloseNotes(notes []Note) {
	for _, n := range notes {
		n.Data.Close()
	}
}

// WriteMark writes m as frames, its notes first. It does not close the notes.
func WriteMark(w *frame.Writer, m *Mark) error {
	if err := WriteNotes(w, m.Notes); err != nil {
		return err
	}
	return frame.WriteJSON(w, frame.KindMark, m.Mark)
}

// WriteNotes writes notes as frames. It does not close them.
func WriteNotes(w *frame.Writer, notes []Note) error {
	for _, n := range notes {
		buf := make([]byte, min(n.Data.Len(), frame.PartSize))
		for at := int64(0); at < n.Data.Len(); at += int64(len(buf)) {
			buf = buf[:min(int64(len(buf)), n.Data.Len()-at)]
			if _, err := n.Data.ReadAt(buf, at); err != nil {
				return err
			}
			if err := w.Note(n.Note, buf); err != nil {
				return err
			}
		}
	}
	return nil
}

// AppendNote adds a note frame to notes. A long note takes several frames in a row, which are joined here.
func AppendNote(notes []Note, f frame.Frame) ([]Note, error) {
	n, data, err := frame.DecodeNote(f)
	if err != nil {
		return notes, err
	}
	if len(notes) == 0 || notes[len(notes)-1].Note != n {
		notes = append(notes, NewNote(n))
	}
	_, err = notes[len(notes)-1].Data.Write(data)
	return notes, err
}
