package stream

import (
	"encoding/json"
	"fmt"
	"io"

	"github.com/cespare/xxhash/v2"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/stream/checkpoint"
)

// Numbering gives an origin's batches their places. Its JSON form is stored in notes and state files.
type Numbering struct {
	Origin frame.Origin `json:"origin"`
	Next   uint64       `json:"next"`
}

// NewNumbering returns the numbering of a new source.
func NewNumbering() *Numbering {
	id := frame.NewID()
	return &Numbering{Origin: frame.Origin{Source: id, ID: id}}
}

// Resume starts a new epoch where a stored numbering left off. A checkpoint must store the epoch before any use.
func (n *Numbering) Resume() {
	n.Origin.Epoch++
	n.Origin.Base = n.Next
}

// Place returns the place of the next batch, which stands for that many records.
func (n *Numbering) Place(records int) frame.Place {
	from := n.Next
	n.Next += uint64(max(records, 1))
	return frame.Place{Origin: n.Origin, Range: frame.Range{From: from, To: n.Next}}
}

// Announce makes this origin the only lane of h.
func (n *Numbering) Announce(h *frame.Header) {
	h.Lanes, h.Awaited, h.Skip = []frame.Lane{{Source: n.Origin.Source}}, false, nil
	if n.Origin.Base > 0 {
		h.Skip = []frame.Place{{Origin: n.Origin, Range: frame.Range{To: n.Origin.Base}}}
	}
}

// nameSource derives the origin's Source from its place in the pipeline, so that the workers of a pool share a lane.
func (n *Numbering) nameSource(h *frame.Header) {
	if n.Origin.Source == 0 {
		n.Origin.Source = frame.ID(xxhash.Sum64String(fmt.Sprint(h.Root, "\n", h.Branch, "\n", len(h.Stages))))
	}
}

// Originate makes the stage's output a new origin, as ss-window needs, and returns its numbering. The stage
// announces the origin in each header, and saves it in checkpoints. The operator takes each batch's Place from the
// numbering, and ends a complete stream with a batch that is Last. Call Originate from the Operator.
func (s *Stage) Originate() *Numbering {
	s.numbering = &Numbering{Origin: frame.Origin{ID: frame.NewID()}}
	s.Keep("origin", numberingKeeper{s.numbering})
	return s.numbering
}

type numberingKeeper struct{ *Numbering }

func (k numberingKeeper) Holding() bool { return false }

// Note writes version 1, which names no version.
func (k numberingKeeper) Note(w io.Writer) (bool, error) {
	return false, json.NewEncoder(w).Encode(k.Numbering)
}

func (k numberingKeeper) Restore(_ *frame.Header, note io.Reader) error {
	if note == nil {
		return nil
	}
	if err := checkpoint.ReadJSON(note, 1, k.Numbering); err != nil {
		return err
	}
	k.Resume()
	return nil
}
