package checkpoint

import (
	"bufio"
	"fmt"
	"io"
	"slices"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/sys/delta"
)

// A large note changes little from one checkpoint to the next. Its stage therefore sends only a piece, which says
// what has changed, and the head appends the piece to the stored note. The whole state then neither travels through
// the pipeline nor is written again. Only the stage reads what the pieces add up to; see package delta.

// NextPiece returns the note n with the next piece of e as its data. write gives the whole state, and may change n.
func NextPiece(e *delta.Encoder, n *frame.Note, write func(io.Writer) error) (Note, error) {
	data := notePool.New()
	at, err := e.Encode(data, write)
	if err != nil {
		data.Close()
		return Note{}, err
	}
	n.At = at
	return Note{Note: *n, Data: data}, nil
}

// Text returns the state that the pieces of a stored note add up to.
func (n Note) Text() (io.Reader, error) {
	text, err := delta.Open(n.Data.Reader())
	if err != nil {
		return nil, fmt.Errorf("the note %s of the last run: %w", n.Key, err)
	}
	return bufio.NewReaderSize(text, 64<<10), nil
}

// JoinNotes makes later stand for two checkpoints, by putting the matching note of earlier in front of each piece.
// It closes the earlier notes that later continues or replaces, and returns the rest.
func JoinNotes(earlier, later []Note) (rest []Note, err error) {
	for _, old := range earlier {
		i := slices.IndexFunc(later, func(n Note) bool { return n.Key == old.Key && n.Branch == old.Branch })
		if i < 0 {
			rest = append(rest, old)
			continue
		}
		if later[i].At > 0 && err == nil {
			err = later[i].prepend(old)
		}
		old.Data.Close()
	}
	return rest, err
}

// prepend puts old before the piece n.
func (n *Note) prepend(old Note) error {
	if n.At != old.At+old.Data.Len() {
		return fmt.Errorf("the note %s lacks a piece", n.Key)
	}
	// The piece is the smaller of the two, so it is copied behind old, and then the buffers are swapped.
	if _, err := io.Copy(old.Data, n.Data.Reader()); err != nil {
		return err
	}
	n.At, *n.Data, *old.Data = old.At, *old.Data, *n.Data
	return nil
}

// unstored holds the notes of declined checkpoints. A stage does not learn that another stage has
// declined, and its next piece builds on its last, so these notes are stored with the next good checkpoint.
type unstored struct{ notes []Note }

// pass moves the notes of a returned checkpoint into u if it is declined, and otherwise adds the notes of u to it.
func (u *unstored) pass(m *Mark) (err error) {
	if !m.Checkpoint || m.Start {
		return nil
	}
	u.notes, err = JoinNotes(u.notes, m.Notes)
	if m.Declined || err != nil {
		u.notes, m.Notes, m.Declined = append(u.notes, m.Notes...), nil, true
	}
	return err
}
