package stream

import (
	"bytes"
	"slices"
	"testing"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/record"
)

// rampPieces passes batches of that many records through a Ramp, checks that the
// pieces stand for just those, and returns how many records each piece has.
func rampPieces(t *testing.T, batches, records int) (pieces []int) {
	t.Helper()
	var ramp Ramp
	ramp.Header(&frame.Header{Format: record.Lines().JSON()})
	numbering, next := NewNumbering(), uint64(0)
	line := append(bytes.Repeat([]byte("x"), 255), '\n')
	for range batches {
		b := &frame.Batch{Meta: frame.Meta{Place: numbering.Place(records)}, Records: frame.Lines(bytes.Repeat(line, records))}
		_ = ramp.Batch(b, func(piece *frame.Batch) error {
			if want := (frame.Range{From: next, To: next + uint64(piece.Records.Count)}); piece.Place.Range != want {
				t.Fatalf("a piece stands for %v, not %v", piece.Place.Range, want)
			}
			next, pieces = piece.Place.To, append(pieces, piece.Records.Count)
			return nil
		})
	}
	if next != numbering.Next {
		t.Fatalf("the pieces end at %d, not %d", next, numbering.Next)
	}
	return pieces
}

func TestRampSpreadsAShortInput(t *testing.T) {
	pieces := rampPieces(t, 1, 640)
	if slices.Max(pieces) > 21 || pieces[len(pieces)-1] != 1 {
		t.Errorf("pieces of %v", pieces)
	}
}

// Many tiny pieces would each cost a run, and earn one reader the credit to hoard the flood.
func TestRampCutsAFloodLittle(t *testing.T) {
	const batches, records = 100, FloodBatch / 256
	pieces := rampPieces(t, batches, records)
	if pieces[0] > records/8 || len(pieces) > batches+50 || pieces[len(pieces)-1] != records {
		t.Errorf("pieces of %v", pieces)
	}
}
