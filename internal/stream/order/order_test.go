package order_test

import (
	"encoding/json"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/stream"
	"shellstreaming/internal/stream/order"
)

func TestOrderAcrossEpochsAndNotes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		n := stream.NewNumbering()
		var places []frame.Place
		var want []int
		for i := range rapid.IntRange(1, 20).Draw(t, "batches") {
			if rapid.IntRange(0, 4).Draw(t, "restart") == 0 {
				n.Resume()
			}
			places, want = append(places, n.Place(rapid.IntRange(0, 3).Draw(t, "records"))), append(want, i)
		}
		var got []int
		o := new(order.Order[int])
		for _, i := range rapid.Permutation(want).Draw(t, "arrival") {
			_ = o.Add(places[i], i, func(_ frame.Place, v int) error { got = append(got, v); return nil })
			note, _ := json.Marshal(o)
			o = new(order.Order[int])
			if err := json.Unmarshal(note, o); err != nil {
				t.Fatal(err)
			}
		}
		if !slices.Equal(got, want) {
			t.Fatalf("got %v", got)
		}
	})
}

func TestOrderSkipsAndNeverDrops(t *testing.T) {
	old, fresh := frame.Origin{ID: 1}, frame.Origin{ID: 1, Epoch: 1, Base: 5}
	place := func(o frame.Origin, from, to uint64) frame.Place {
		return frame.Place{Origin: o, Range: frame.Range{From: from, To: to}}
	}
	var got []string
	emit := func(_ frame.Place, v string) error { got = append(got, v); return nil }
	var o order.Order[string]
	_ = o.Add(place(fresh, 5, 6), "first", emit)
	_ = o.Add(place(fresh, 8, 9), "beyond a gap", emit)
	if len(got) > 0 {
		t.Fatalf("too early: %v", got)
	}
	_ = o.Skip(place(fresh, 0, 5), emit)
	_ = o.Add(place(old, 7, 9), "straggler", emit)
	_ = o.Drain(emit)
	if want := []string{"first", "straggler", "beyond a gap"}; !slices.Equal(got, want) {
		t.Fatalf("got %v", got)
	}
}

func TestRestartDoesNotSkipWhatIsOnItsWay(t *testing.T) {
	var (
		o   order.Order[int]
		got []int
	)
	emit := func(_ frame.Place, v int) error { got = append(got, v); return nil }
	n := stream.NewNumbering()
	first, second := n.Place(1), n.Place(1)
	n.Resume()
	var h frame.Header
	n.Announce(&h)
	_ = o.Add(first, 1, emit)
	_ = o.Skip(h.Skip[0], emit)
	_ = o.Add(n.Place(1), 3, emit)
	_ = o.Add(second, 2, emit)
	if !slices.Equal(got, []int{1, 2, 3}) {
		t.Errorf("got %v", got)
	}
}
