package keymap

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
)

func put(t testing.TB, m *Map, key, value []byte) (old string, found bool) {
	spot, err := m.Find(key)
	if err == nil {
		old = string(spot.Value)
		err = m.Set(spot, key, value)
	}
	if err != nil {
		t.Fatal(err)
	}
	return old, spot.Found
}

func TestAMapIsAMapAtAnyBudget(t *testing.T) {
	for seed, budget := range []int{0, 300, 5000, 40_000, 64 << 20} {
		random := rand.New(rand.NewPCG(uint64(seed), 1))
		// A value starts with the step at which it goes stale.
		var step uint32
		stale := func(value []byte) bool { return binary.BigEndian.Uint32(value) <= step }
		m, want := New(budget, stale), map[string]string{}
		for ; step < 20_000; step++ {
			n := random.IntN(4000)
			key := strconv.Itoa(n) + strings.Repeat("k", n%7*n%5)
			if n%500 == 0 {
				key += strings.Repeat("long", n*20)
			}
			value := binary.BigEndian.AppendUint32(nil, step+1+random.Uint32N(9000))
			value = append(value, bytes.Repeat([]byte{byte(step)}, random.IntN(12))...)
			old, found := put(t, m, []byte(key), value)
			before, had := want[key]
			if found != (had && !stale([]byte(before))) || found && old != before {
				t.Fatalf("budget %d, step %d: got %q, %v; the last value was %q", budget, step, old, found, before)
			}
			want[key] = string(value)
			if used := m.index.memory + (len(m.log.chunks)-1)*m.log.chunkSize; used > budget {
				t.Fatalf("budget %d, step %d: %d bytes are in memory", budget, step, used)
			}
		}
		err := m.Each(func(key, value []byte) error {
			if want[string(key)] != string(value) || stale(value) {
				return fmt.Errorf("%.20q has the value %q", key, value)
			}
			delete(want, string(key))
			return nil
		})
		if err != nil {
			t.Errorf("budget %d: %v", budget, err)
		}
		for key, value := range want {
			if !stale([]byte(value)) {
				t.Fatalf("budget %d: Each left out %.20q", budget, key)
			}
		}
		m.Clear()
	}
}

// Among this many keys, some share all 32 bits of their hash.
func TestKeysWithOneHashStayApartAndInOrder(t *testing.T) {
	m := New(8<<20, nil)
	defer m.Clear()
	var keys, got []string
	for i := range 400_000 {
		keys = append(keys, strconv.Itoa(i))
		if _, found := put(t, m, []byte(keys[i]), nil); found {
			t.Fatalf("%d was found before it was added", i)
		}
	}
	err := m.Each(func(key, _ []byte) error {
		got = append(got, string(key))
		return nil
	})
	if err != nil || !slices.Equal(got, keys) {
		t.Errorf("got %d keys and %v, want %d keys in order", len(got), err, len(keys))
	}
}

func TestReplacedValuesDoNotPileUp(t *testing.T) {
	m := New(64<<10, nil)
	for i := range 10_000 {
		put(t, m, []byte("key"), make([]byte, i%2*40))
	}
	if m.log.size > 2<<10 {
		t.Errorf("one key takes %d bytes", m.log.size)
	}
}

func TestAFolderThatIsMissingIsExplained(t *testing.T) {
	t.Setenv("TMPDIR", filepath.Join(t.TempDir(), "missing"))
	m := New(0, nil)
	spot, _ := m.Find([]byte("key"))
	if err := m.Set(spot, []byte("key"), nil); err == nil || !strings.Contains(err.Error(), "set TMPDIR") {
		t.Errorf("got %v", err)
	}
}
