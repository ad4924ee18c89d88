package stream

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/sys/delta"
)

// Keeper is a part of a tool that has state to carry over a restart.
//
// Note and Holding are called from inside the operator's call of out.Mark, so
// they see the state at that mark, and must not take a lock that it holds.
type Keeper interface {
	// Restore is called once, after the first header and before any batch or
	// checkpoint. note is what Note last wrote, or nil if there is none. h.Notes
	// says whether Note will be called in this run. Calls of out wait for it, so it
	// must not take a lock that is held for one.
	Restore(h *frame.Header, note io.Reader) error
	// Note writes all of the state, in a form that has a version. holds says that
	// records are in it. What has not changed must come out the same, and in the same
	// order, since only the difference is stored. A keeper that ever has a note must have one from the start.
	// ErrDecline means that it holds records which it cannot write.
	Note(w io.Writer) (holds bool, err error)
	// Holding reports whether it has taken records that it has not passed on. It
	// is asked in place of Note where no notes are taken, and true declines the checkpoint.
	Holding() bool
}

// Replacer is a Keeper of files that each run may write anew.
type Replacer interface {
	// Replaces names them, if it does. It is called after Restore.
	Replaces() string
}

// warnOfReplaced is for a stream that turns out, too late for its files, to have an input that is read only once.
func (s *Stage) warnOfReplaced() {
	for _, k := range s.keepers {
		if r, ok := k.Keeper.(Replacer); ok && r.Replaces() != "" {
			s.Warn(fmt.Sprintf("each run replaces %s, but an input from --state or a queue has joined late, and will not be sent again; give ss-sink -a", r.Replaces()))
		}
	}
}

// ErrDecline is how a Keeper refuses a checkpoint.
var ErrDecline = errors.New("checkpoint declined")

type keeper struct {
	name string
	Keeper
	pieces *delta.Encoder
}

// Keep makes k part of every checkpoint. name tells the tool's keepers apart,
// and must be the same in every run. Call it before Run, or from the Operator.
func (s *Stage) Keep(name string, k Keeper) {
	s.keepers = append(s.keepers, keeper{name, k, new(delta.Encoder)})
}

func (s *Stage) noteKey(h *frame.Header, name string) string {
	return fmt.Sprintf("%d:%s:%s", len(h.Stages), s.Self.Tool, name)
}

// restore takes this stage's notes out of m, and hands each to its keeper.
func (s *Stage) restore(h *frame.Header, m *Mark) error {
	for _, k := range s.keepers {
		key := s.noteKey(h, k.name)
		var note io.Reader
		if i := slices.IndexFunc(m.Notes, func(n Note) bool { return n.Given && n.Key == key && n.Branch == h.Branch }); i >= 0 {
			defer m.Notes[i].Data.Close()
			var err error
			note, err = m.Notes[i].Text()
			if err != nil {
				return err
			}
			m.Notes = slices.Delete(m.Notes, i, i+1)
		}
		if err := k.Restore(h, note); err != nil {
			return err
		}
	}
	return nil
}

// checkpoint adds this stage's answer to m.
func (s *Stage) checkpoint(h *frame.Header, m *Mark) error {
	if len(s.keepers) == 0 {
		return nil
	}
	if m.Loose {
		m.Declined = m.Declined || slices.ContainsFunc(s.keepers, keeper.Holding)
		return nil
	}
	defer func(start time.Time) { m.Cost += time.Since(start) }(time.Now())
	for _, k := range s.keepers {
		if m.Declined {
			break
		}
		if !m.Pieces {
			k.pieces.Forget()
		}
		about := frame.Note{Key: s.noteKey(h, k.name), Branch: h.Branch}
		n, err := NextPiece(k.pieces, &about, func(w io.Writer) (err error) {
			about.Holds, err = k.Note(w)
			return err
		})
		switch {
		case errors.Is(err, ErrDecline):
			m.Declined = true
		case err != nil:
			return err
		case n.Data.Len() > 0:
			m.Notes = append(m.Notes, n)
		}
	}
	return nil
}
