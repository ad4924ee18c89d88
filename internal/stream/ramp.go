package stream

import (
	"shellstreaming/internal/frame"
	"shellstreaming/internal/record"
)

// FloodBatch is the bytes of a source's batch in a flood. Smaller ones cost more
// wake-ups and more runs of a command; of larger ones, a pipe holds only one.
const FloodBatch = frame.PartSize / 2

// A piece is at most this share of the stream so far. Where the input may end, the
// share is smaller and the pieces shrink, so that the workers finish together.
const (
	floodShare = 16
	taperShare = 32
)

// Ramp cuts a stream's first batches small, ahead of workers that share whole
// batches: else a short input of slow records would all go to one of them.
type Ramp struct {
	// format is nil unless batches may be cut.
	format  *record.Format
	inBatch bool
	passed  int
}

// Header says what follows. Batches that have been through a queue stay as they are:
// another worker may be given the same one, and must come to the same places.
func (r *Ramp) Header(h *frame.Header) {
	r.format = nil
	if !h.Sized && h.Replay != frame.ReplayQueue {
		r.format, _ = record.Parse(h.Format) // the tool that needs its fields will complain
	}
}

// Batch passes b to emit, whole or as several batches that share its range.
func (r *Ramp) Batch(b *frame.Batch, emit func(*frame.Batch) error) error {
	cuttable := r.format != nil && !r.inBatch && !b.More && b.Window == nil && !b.Uncut
	r.inBatch = b.More
	before := r.passed
	r.passed += b.Records.Count
	taper := b.InputDone && !b.Pending || len(b.Records.Data) < FloodBatch/2
	for n := 1 + r.passed/floodShare; cuttable; {
		if taper {
			n = 1 + (before+b.Records.Count)/taperShare
		}
		if n >= b.Records.Count || uint64(n) >= b.Place.To-b.Place.From {
			break
		}
		piece := frame.Batch{Meta: b.Meta}
		piece.Records, b.Records = b.Records.Cut(n)
		// Only the last piece says that something has ended.
		piece.Last, piece.InputDone, piece.Quiet, b.Unsaved = false, false, 0, 0
		// The wait came before the first piece, and the stamp is that of the last.
		b.Waited, piece.Stamp = 0, frame.Stamp{}
		piece.Place.To = b.Place.From + uint64(n)
		b.Place.From = piece.Place.To
		if b.Exact && b.Line > 0 {
			b.Line += uint64(r.format.CountLines(piece.Records.Data))
		}
		if err := emit(&piece); err != nil {
			return err
		}
	}
	return emit(b)
}
