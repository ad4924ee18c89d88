package keyed

import (
	"bytes"
	"strconv"
	"testing"

	"pgregory.net/rapid"

	"shellstreaming/internal/sys/seedtest"
)

func TestMain(m *testing.M) { seedtest.Main(m) }

// anyKey draws keys that often share a head, or differ only in zeros at the end.
var anyKey = rapid.Custom(func(t *rapid.T) []byte {
	start := make([]byte, rapid.SampledFrom([]int{0, 6, 13, 70}).Draw(t, "zeros"))
	return append(start, rapid.SliceOfN(rapid.SampledFrom([]byte{0, 1, 255}), 0, 4).Draw(t, "end")...)
})

func TestTurnsOrderAsTheirKeys(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		a, b := anyKey.Draw(t, "a"), anyKey.Draw(t, "b")
		first, second := new(NameOf(a)), new(NameOf(b))
		if got := TurnOf(1, first).Compare(TurnOf(1, second)); got != bytes.Compare(a, b) || !bytes.Equal(first.AppendTo(nil), a) {
			t.Fatalf("the order is %d, and the first key comes back as %v", got, first.AppendTo(nil))
		}
	})
}

func TestKeyTableIsLikeAMap(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var table Table[*Name]
		want := map[string]*Name{}
		for _, key := range rapid.SliceOfN(anyKey, 0, 300).Draw(t, "keys") {
			known := want[string(key)]
			if table.Find(key) != known {
				t.Fatalf("%v is found as %v, want %v", key, table.Find(key), known)
			}
			if known != nil {
				table.Remove(known)
				delete(want, string(key))
			} else {
				want[string(key)] = new(NameOf(key))
				table.Add(key, want[string(key)])
			}
		}
	})
}

// counted counts how often a table looks at the memory of a key's state.
type counted struct {
	Name
	visits *int
}

func (c *counted) Key() *Name {
	*c.visits++
	return &c.Name
}

func TestManyKeysAreEachVisitedOnce(t *testing.T) {
	const n = 20_000
	var table Table[*counted]
	visits := 0
	for round := range 2 {
		for i := range n {
			key := []byte(strconv.Itoa(i))
			if (table.Find(key) != nil) != (round == 1) {
				t.Fatalf("key %d is wrong in round %d", i, round)
			}
			if round == 0 {
				table.Add(key, &counted{NameOf(key), &visits})
			}
		}
	}
	if visits != n {
		t.Errorf("%d visits for %d searches that succeed", visits, n)
	}
}
