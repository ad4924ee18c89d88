package stream

import (
	"shellstreaming/internal/frame"
	"shellstreaming/internal/record"
)

// FloodBatch is the size in bytes of a source's batch while input arrives at full speed. Smaller batches cost more
// wake-ups and more runs of a command, and a pipe could hold only one larger batch.
const FloodBatch = frame.PartSize / 2

// A cut batch has at most 1/floodShare of the records so far. Where the input may be about to end, the limit is
// 1/taperShare and shrinks with each cut, so that the workers finish together.
const (
	floodShare = 16
	taperShare = 32
)

// Ramp cuts the first batches of a stream into small ones, ahead of workers that are dealt whole batches.
// Otherwise a short input of slow records would all go to one worker.
type Ramp struct {
	// format is nil unless batches may be cut.
	format  *record.Format
	inBatch bool
	passed  int
}

// Header decides whether the batches after h may be cut. A batch from a queue may not, since another worker may be
// given the same batch, and must give its results the same places.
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
		cut := frame.Batch{Meta: b.Meta}
		cut.Records, b.Records = b.Records.Cut(n)
		// Only the last cut says that something has ended.
		cut.Last, cut.InputDone, cut.Quiet, b.Unsaved = false, false, 0, 0
		// Waited belongs to the first cut, and Stamp to the last.
		b.Waited, cut.Stamp = 0, frame.Stamp{}
		cut.Place.To = b.Place.From + uint64(n)
		b.Place.From = cut.Place.To
		if b.Exact && b.Line > 0 {
			b.Line += uint64(r.format.CountLines(cut.Records.Data))
		}
		if err := emit(&cut); err != nil {
			return err
		}
	}
	return emit(b)
}
