package checkpoint

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/sys/delta"
)

// Keeper is a part of a stage whose state must outlast a restart.
//
// Note and Holding are called from inside the operator's call of out.Mark. They therefore see the state as it is
// at that mark, and must not take a lock that the operator holds during the call.
type Keeper interface {
	// Restore is called once, after the first header and before any batch or checkpoint. note is what Note last
	// wrote, or nil if there is none. h.Notes says whether Note will be called in this run. The operator's calls of
	// its output wait for Restore, so Restore must not take a lock that is held during such a call.
	Restore(h *frame.Header, note io.Reader) error
	// Note writes all of the state, with a version (see [WriteJSON] and [CheckVersion]), and reports whether the
	// state holds records. What has not changed must come out the same, and in the same order, since only the
	// difference is stored. A keeper that ever has a note must have one from the start. A keeper that holds
	// records which it cannot write returns ErrDecline.
	Note(w io.Writer) (holds bool, err error)
	// Holding reports whether the keeper has taken records that it has not passed on. Where no notes are taken it
	// is called in place of Note, and true declines the checkpoint.
	Holding() bool
}

// Replacer is a Keeper of files that each run may write anew.
type Replacer interface {
	// Replaces names the files that this run replaces, or returns "". It is called after Restore.
	Replaces() string
}

// ErrDecline is how a Keeper refuses a checkpoint.
var ErrDecline = errors.New("checkpoint declined")

// Keepers is all the keepers of one stage.
type Keepers []namedKeeper

type namedKeeper struct {
	Keeper
	name   string
	pieces *delta.Encoder
}

// Add makes k part of every checkpoint. name must be the same in every run.
func (ks *Keepers) Add(name string, k Keeper) {
	*ks = append(*ks, namedKeeper{k, name, new(delta.Encoder)})
}

// key names the keeper's note. The position of its stage tells it from the same tool elsewhere in the pipeline.
func (k namedKeeper) key(h *frame.Header) string { return fmt.Sprintf("%d:%s", len(h.Stages), k.name) }

// Replaced names the files that the keepers replace in each run.
func (ks Keepers) Replaced() (files []string) {
	for _, k := range ks {
		if r, ok := k.Keeper.(Replacer); ok && r.Replaces() != "" {
			files = append(files, r.Replaces())
		}
	}
	return files
}

// Restore takes this stage's notes out of the start mark m, and hands each to its keeper.
func (ks Keepers) Restore(h *frame.Header, m *Mark) error {
	for _, k := range ks {
		key := k.key(h)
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

// Answer adds the keepers' notes to the checkpoint m, or declines it.
func (ks Keepers) Answer(h *frame.Header, m *Mark) error {
	if len(ks) == 0 || m.Own {
		return nil
	}
	if m.Loose {
		m.Declined = m.Declined || slices.ContainsFunc(ks, namedKeeper.Holding)
		return nil
	}
	defer func(start time.Time) { m.Cost += time.Since(start) }(time.Now())
	for _, k := range ks {
		if m.Declined {
			break
		}
		if !m.Pieces {
			k.pieces.Forget()
		}
		about := frame.Note{Key: k.key(h), Branch: h.Branch}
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
