package jetstream

import (
	"bytes"
	"encoding/json"
	"math/rand/v2"
	"os"
	"slices"
	"testing"
	"time"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/queue/books"
)

// world drives a state with members that write, read, repeat themselves and die at random.
type world struct {
	t      *testing.T
	rng    *rand.Rand
	state  *state
	log    [][]byte
	chunks map[uint64]bool // uploaded, and not deleted
	chunk  uint64
	acked  map[uint64]int
}

func (w *world) enter(text []byte) {
	w.log = append(w.log, text)
	if err := w.state.enter(kindSteps, text); err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) say(id frame.ID, steps ...step) {
	msg := message{Member: id, N: 1, Steps: steps}
	if m := w.state.member(id); m != nil {
		msg.N = m.N + 1
	}
	w.enter(mustJSON(w.t, msg))
	if m := w.state.member(id); m != nil && w.rng.IntN(5) == 0 {
		w.enter(w.log[len(w.log)-1]) // its answer was lost
	}
}

func (w *world) upload(owner frame.ID) blob {
	w.chunk++
	w.chunks[w.chunk] = true
	return blob{Owner: owner, Chunks: []uint64{w.chunk}, Size: 10}
}

func mustJSON[T any](t testing.TB, v T) []byte {
	text, err := json.Marshal(v)
	if err != nil {
		t.Fatal(err)
	}
	return text
}

// read lets a reader take one step, or die.
func (w *world) read(m *member, windowed bool) {
	switch dice := w.rng.IntN(20); {
	case dice == 0:
		late := mustJSON(w.t, message{m.ID, m.N + 1, []step{{Ack: &ack{Tickets: frame.Ranges{{To: 1 << 60}}}}}})
		w.say(1, step{Expire: &expire{m.ID, m.N}})
		w.enter(late) // it wakes
	case dice == 1:
		w.say(m.ID, step{Leave: &leave{Clean: true}})
	case !m.Active:
	case dice < 8:
		w.say(m.ID, step{Credit: 1 + w.rng.IntN(3)})
	default:
		a := &ack{}
		n := w.rng.IntN(len(m.Held) + 1)
		for _, it := range m.Held[:n] {
			a.Tickets.Add(frame.Range{From: uint64(it.Ticket), To: uint64(it.Ticket) + 1})
			w.acked[it.Place.From]++
		}
		if n == len(m.Held) {
			a.Drain = m.Drain
		}
		if windowed {
			a.Notes = []note{{frame.Note{Key: "window", Holds: a.Drain == 0}, w.upload(m.ID)}}
		}
		w.say(m.ID, step{Ack: a})
	}
}

func runWorld(t *testing.T, seed uint64, batches uint64) *world {
	w := &world{t: t, rng: rand.New(rand.NewPCG(seed, 0)), state: &state{Books: books.Books{Queue: "q"}}, chunks: map[uint64]bool{}, acked: map[uint64]int{}}
	exclusive, windowed := seed%2 == 0, seed%3 == 0
	feeds := []frame.Feed{{ID: "source", Sources: 1}}
	w.say(1, step{Join: &join{Lease: time.Hour, Writer: true}}, step{Announce: &announce{Header: frame.Header{Format: []byte(`{"syntax":"lines"}`), Feeds: feeds}}})
	for written, id := uint64(0), frame.ID(2); !w.state.Ended; {
		m := w.state.Members[w.rng.IntN(len(w.state.Members))]
		switch {
		case len(w.log) > 100_000:
			t.Fatalf("seed %d: no end: %s", seed, mustJSON(t, w.state))
		case len(w.state.Members) < 4 && w.rng.IntN(4) == 0:
			w.say(id, step{Join: &join{Lease: time.Second}}, step{Read: &readerTerms{Exclusive: exclusive, MaxDeliveries: 5}})
			id++
		case !m.Writer:
			w.read(m, windowed)
		case written < batches:
			from := w.rng.Uint64N(written + 1) // a repeat, as a rule
			if w.rng.IntN(3) > 0 || from == written {
				from, written = written, written+1
			}
			w.say(1, step{Commit: &item{blob: w.upload(1), Place: frame.Place{Range: frame.Range{From: from, To: from + 1}}}})
		default:
			w.say(1, step{Finish: &finish{feeds, frame.End{Status: frame.Complete}}})
		}
		if m := w.state.member(m.ID); m != nil && len(m.Trash) > 0 {
			for _, seq := range m.Trash {
				delete(w.chunks, seq)
			}
			w.say(m.ID, step{Swept: len(m.Trash)})
		}
		for b := range w.state.blobs {
			if !w.chunks[b.Chunks[0]] {
				t.Fatalf("seed %d: chunk %d was deleted while it was needed", seed, b.Chunks[0])
			}
		}
		active := slices.DeleteFunc(slices.Clone(w.state.Members), func(m *member) bool { return !m.Active })
		if exclusive && len(active) > 1 && !w.state.Ended {
			t.Fatalf("seed %d: a partition has %d readers", seed, len(active))
		}
	}
	return w
}

func TestEachBatchIsFinishedOnceBeforeTheEnd(t *testing.T) {
	const batches = 30
	for seed := range uint64(300) {
		w := runWorld(t, seed, batches)
		for from := range uint64(batches) {
			if w.acked[from] != 1 {
				t.Fatalf("seed %d: batch %d was acknowledged %d times", seed, from, w.acked[from])
			}
		}
		// No chunk leaks: each is still needed, or somebody's to delete.
		trash := w.state.Trash
		for _, m := range w.state.Members {
			trash = append(trash, m.Trash...)
		}
		for b := range w.state.blobs {
			trash = append(trash, b.Chunks...)
		}
		if len(trash) != len(w.chunks) || w.state.WaitingBytes != 0 {
			t.Fatalf("seed %d: chunks %v, but the state knows %v and %d bytes", seed, w.chunks, trash, w.state.WaitingBytes)
		}
		// A newcomer that starts from a snapshot, wherever it was taken, agrees.
		other, cut := &state{Books: books.Books{Queue: "q"}}, w.rng.IntN(len(w.log))
		for i, text := range w.log {
			err := other.enter(kindSteps, text)
			if i == cut && err == nil {
				other, err = unpack(pack(mustJSON(t, other)))
			}
			if err != nil {
				t.Fatal(err)
			}
		}
		if got, want := mustJSON(t, other), mustJSON(t, w.state); !bytes.Equal(got, want) {
			t.Fatalf("seed %d: from a snapshot:\n%s\nfrom the start:\n%s", seed, got, want)
		}
	}
}

// A batch is given up after deaths in a row, as on a hub. Version 1 counts all of them.
func TestBatchThatPassesStartsItsTriesAnew(t *testing.T) {
	for absolves, wantDead := range map[bool]bool{true: false, false: true} {
		batch := &item{}
		w := &world{t: t, rng: rand.New(rand.NewPCG(1, 1)), state: &state{Waiting: []*item{batch}}}
		for i, passes := range []bool{false, true, false} {
			id := frame.ID(i + 1)
			w.say(id, step{Join: &join{}}, step{Read: &readerTerms{MaxDeliveries: 2}}, step{Credit: 1})
			w.say(id, step{Try: batch.Ticket})
			if passes {
				w.say(id, step{Passed: batch.Ticket, ResetsTries: absolves})
			}
			w.say(id, step{Leave: &leave{}})
		}
		if batch.Dead != wantDead {
			t.Errorf("absolves: %v; the batch is %+v", absolves, batch)
		}
	}
}

func TestLeaseNeedsUnbrokenSilence(t *testing.T) {
	m := &member{ID: 7, N: 1, Lease: 3 * time.Second}
	w := leaseWatch{}
	for tick, want := range []int{0, 0, 0, 0, 0, 0, 1} {
		if tick == 3 {
			m.N++
		}
		if got := w.tick([]*member{m}, time.Second); len(got) != want {
			t.Errorf("tick %d: %v", tick, got)
		}
	}
}

// sample returns a snapshot of version 1, and the messages after it.
func sample(t testing.TB) (snapshot, log []byte) {
	text, err := os.ReadFile("testdata/v1.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	snapshot, log, _ = bytes.Cut(text, []byte("\n"))
	return snapshot, log
}

func replay(snapshot, log []byte) (*state, error) {
	s, err := unpack(pack(snapshot))
	for line := range bytes.Lines(log) {
		if err == nil {
			err = s.enter(kindSteps, line)
		}
	}
	return s, err
}

func TestVersion1Sample(t *testing.T) {
	s, err := replay(sample(t))
	if err != nil || !s.Ended || !slices.Equal(s.Books.Strands[0].Done, frame.Ranges{{To: 5}}) {
		t.Errorf("%v: %s", err, mustJSON(t, s))
	}
}

func FuzzSteps(f *testing.F) {
	snapshot, log := sample(f)
	f.Add(log)
	f.Fuzz(func(t *testing.T, log []byte) {
		if s, err := replay(snapshot, log); err == nil && !json.Valid(mustJSON(t, s)) {
			t.Error("the state has no snapshot")
		}
	})
}
