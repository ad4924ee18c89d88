package home

import (
	"bytes"
	"encoding/json"
	"slices"
	"testing"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/queue"
	"shellstreaming/internal/queue/hub/wire"
)

// visit is a source of one batch, in a queue that never ends.
func (g *rig) visit(source frame.ID) {
	talk := g.links[1].Open(&wire.Hello{Role: wire.RoleWrite, Queue: "q", Writer: &queue.WriterOptions{Sources: frame.Forever}}, new(inbox))
	talk.Handle(&wire.Msg{Header: testHeader(source)})
	talk.Handle(g.put(1, source, "q", 0))
	talk.Handle(&wire.Msg{End: &frame.End{Status: frame.Complete}})
	talk.Hangup()
	g.sync()
}

func TestJournalOfASourceIsSmallHoweverManyCameBefore(t *testing.T) {
	g := newRig(1)
	source := func(n int) frame.ID { return frame.ID(n) * 0x9e3779b97f4a7c15 }
	const before, measured = 200, 20
	for n := range before {
		g.visit(source(1 + n))
	}
	// A snapshot may fail to be stored, as this one is not.
	g.Snapshot()
	g.visit(source(1 + before))
	start := len(g.disk)
	for n := range measured {
		g.visit(source(2 + before + n))
	}
	if each := len(slices.Concat(g.disk[start:]...)) / measured; each > 4000 {
		t.Errorf("%d bytes for each source", each)
	}
	want, _ := json.Marshal(g.queues["q"].meta)
	if err := g.crash(); err != nil {
		t.Fatal(err)
	}
	if got, _ := json.Marshal(g.queues["q"].meta); !bytes.Equal(got, want) {
		t.Errorf("the books came back as\n%.1000s\nfrom\n%.1000s", got, want)
	}
}

func TestPiecesOfNotesOutlastReadersAndRestarts(t *testing.T) {
	g := newRig(1)
	g.source(1, "q", 2)
	var window []wire.Blob
	var file wire.Blob
	for round := range 6 {
		w := g.worker(1, shared, 1)
		if got := w.hello.Known.Notes; round > 0 && !slices.Equal(got, append(slices.Clip(window), file)) {
			t.Fatalf("round %d: notes %v for %v and %v", round, got, window, file)
		}
		window = nil
		for piece := range 3 {
			window, file = append(window, g.blob(1, "")), g.blob(1, "")
			w.finish(wire.Ack{Holds: true, Notes: []wire.Note{
				{Name: "window", Adds: piece > 0, Blobs: []wire.Blob{window[piece]}},
				{Name: "file", Blobs: []wire.Blob{file}},
			}})
			g.sync()
			if round%3 == piece {
				g.disk = g.Snapshot()
			}
		}
		w.die()
		g.sync()
		if round%2 == 0 {
			if err := g.crash(); err != nil {
				t.Fatal(err)
			}
		}
		if len(g.blobs[1]) != len(window)+1 {
			t.Fatalf("round %d: the hub holds %v", round, g.blobs[1])
		}
	}
}
