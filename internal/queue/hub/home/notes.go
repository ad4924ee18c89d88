package home

import (
	"slices"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/queue/hub/wire"
)

// notesChange is a change to the notes of a reader, as in a wire.Ack.
type notesChange struct {
	Reader frame.ID    `json:"reader"`
	Notes  []wire.Note `json:"notes"`
}

func (r *reader) hasNotes() bool { return len(r.notes) > 0 }

// takeNotes makes next the reader's notes, and returns those that are needed no more.
func (r *reader) takeNotes(next []wire.Note) (gone []wire.Note) {
	gone, r.notes = r.notes, nil
	for _, n := range next {
		i := slices.IndexFunc(gone, func(old wire.Note) bool { return old.Name == n.Name })
		if n.Adds && i >= 0 {
			n.Blobs = append(gone[i].Blobs, n.Blobs...)
			gone = slices.Delete(gone, i, i+1)
		}
		r.notes = append(r.notes, wire.Note{Name: n.Name, Blobs: n.Blobs})
	}
	return gone
}

// setNotes takes the notes of a checkpoint. The caller saves the reader.
func (q *state) setNotes(r *reader, notes []wire.Note, holds bool) {
	if len(notes) == 0 && !r.hasNotes() {
		return
	}
	gone := r.takeNotes(notes)
	q.h.drop(r.NotesOn, blobsOf(gone)...)
	q.h.record(change{Queue: q.name, Notes: &notesChange{r.ID, notes}})
	r.NotesOn, r.Holds = 0, false
	if r.hasNotes() {
		r.NotesOn, r.Holds = q.h.self, holds
	}
}

func blobsOf(notes []wire.Note) (ids []wire.BlobID) {
	for _, n := range notes {
		for _, blob := range n.Blobs {
			ids = append(ids, blob.ID)
		}
	}
	return ids
}
