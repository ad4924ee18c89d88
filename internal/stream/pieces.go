package stream

import (
	"bufio"
	"fmt"
	"io"
	"slices"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/sys/delta"
)

// A large note changes little from one checkpoint to the next. Its stage therefore gives
// only a piece, which says how it has changed, and the head adds that to the stored note.
// So the whole of it neither travels through the pipeline nor is written again. Only the
// stage reads what the pieces add up to; see package delta.

// NextPiece returns the note n, as the piece that e makes of what write gives. write may change n.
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

// Text returns all that a stored note says.
func (n Note) Text() (io.Reader, error) {
	text, err := delta.Open(n.Data.Reader())
	if err != nil {
		return nil, fmt.Errorf("the note %s of the last run: %w", n.Key, err)
	}
	return bufio.NewReaderSize(text, 64<<10), nil
}

// JoinNotes makes later stand for two checkpoints: each piece in it gets what earlier has before it.
// It closes the earlier notes that later goes on with or replaces, and returns the rest.
func JoinNotes(earlier, later []Note) (rest []Note, err error) {
	for _, old := range earlier {
		i := slices.IndexFunc(later, func(n Note) bool { return n.Key == old.Key && n.Branch == old.Branch })
		if i < 0 {
			rest = append(rest, old)
			continue
		}
		if later[i].At > 0 && err == nil {
			err = later[i].takeStart(old)
		}
		old.Data.Close()
	}
	return rest, err
}

// takeStart puts old before the piece n.
func (n *Note) takeStart(old Note) error {
	if n.At != old.At+old.Data.Len() {
		return fmt.Errorf("the note %s lacks a piece", n.Key)
	}
	// The piece is the smaller, so that is the one to copy.
	if _, err := io.Copy(old.Data, n.Data.Reader()); err != nil {
		return err
	}
	n.At, *n.Data, *old.Data = old.At, *old.Data, *n.Data
	return nil
}

// unstored holds the notes of declined checkpoints. Their stages do not hear of
// that, and go on from them, so they are stored with the next checkpoint that is.
type unstored struct{ notes []Note }

// pass takes a mark that has returned.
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
