package jetstream

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/queue/books"
)

func TestShortAnnouncementsMakeTheSameBooks(t *testing.T) {
	newWorld := func() *world {
		w := &world{t: t, rng: rand.New(rand.NewPCG(1, 0)), state: &state{Books: books.Books{Queue: "q"}}}
		w.say(1, step{Join: &join{Writer: true}})
		return w
	}
	whole, short := newWorld(), newWorld()
	var last announced
	h := frame.Header{Feeds: []frame.Feed{{ID: "scope/before", Sources: frame.Forever}}}
	for source := frame.ID(1); source <= 100; source++ {
		// The queue before remembers fifty sources, and the reader has finished with all but the newest.
		h.Lanes = append(h.Lanes[max(0, len(h.Lanes)-50):], frame.Lane{Source: source})
		h.Skip = nil
		for _, lane := range h.Lanes[:len(h.Lanes)-1] {
			h.Skip = append(h.Skip, frame.Place{Origin: frame.Origin{Source: lane.Source, ID: lane.Source}, Range: frame.Range{To: 1}})
		}
		whole.say(1, step{Announce: &announce{Header: h}})
		a := &announce{Header: h}
		last.shorten(a)
		short.say(1, step{Announce: a})
		if size := len(mustJSON(t, a)); size > 500 {
			t.Fatalf("source %d took %d bytes", source, size)
		}
		if got, want := mustJSON(t, short.state.Books), mustJSON(t, whole.state.Books); !bytes.Equal(got, want) {
			t.Fatalf("source %d:\n%s\nwant:\n%s", source, got, want)
		}
	}
}
