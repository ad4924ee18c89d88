package spool

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"shellstreaming/internal/sys/chans"
	"shellstreaming/internal/sys/disk"
	"shellstreaming/internal/sys/disk/disktest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t testing.TB, dir string, opt Options) (*Log, []Stored) {
	t.Helper()
	l, stored, err := Open(dir, opt)
	check(t, err)
	t.Cleanup(func() { _ = l.Close() })
	return l, stored
}

// entry is what the tests store under an ID.
func entry(id ID) Entry {
	rng := rand.New(rand.NewPCG(uint64(id), 0))
	return Entry{Kind: byte(id), Key: fmt.Sprint("key", id), Meta: fmt.Append(nil, "meta", id), Body: bytes.Repeat([]byte{byte(id)}, rng.IntN(600))}
}

// verify reads all that Open found, and returns its IDs.
func verify(l *Log, stored []Stored) (ids []ID, err error) {
	for _, s := range stored {
		body, err := l.Read(s.ID, nil)
		if err != nil {
			return nil, err
		}
		if e := entry(s.ID); s.Kind != e.Kind || s.Key != e.Key || !bytes.Equal(s.Meta, e.Meta) || s.Size != len(body) || !bytes.Equal(body, e.Body) {
			return nil, fmt.Errorf("entry %d has changed", s.ID)
		}
		ids = append(ids, s.ID)
	}
	return ids, nil
}

func fill(t testing.TB, l *Log, first, last ID) {
	t.Helper()
	for want := first; want <= last; want++ {
		if id, err := l.Append(entry(want)); id != want {
			t.Fatalf("Append gave %d, %v; want %d", id, err, want)
		}
	}
	check(t, l.Wait(t.Context(), last))
}

func eventually(t *testing.T, what string, ok func() bool) {
	t.Helper()
	for limit := time.Now().Add(time.Minute); !ok(); time.Sleep(time.Millisecond) {
		if time.Now().After(limit) {
			t.Fatal("never happened: " + what)
		}
	}
}

// workload makes the same calls in every run, until one fails for good. It returns
// the live IDs after each call, and how many of those states a crash may not undo.
func workload(t *testing.T, sim *disktest.Sim) (states [][]ID, confirmed int, err error) {
	retry := func(call func() error) error {
		err := call()
		if errors.Is(err, ErrFull) {
			sim.SetCapacity(1 << 30)
			err = call()
		}
		return err
	}
	states = [][]ID{nil}
	var l *Log
	if err := retry(func() (err error) {
		l, _, err = Open("d", Options{FS: sim, SegmentBytes: 2000})
		return err
	}); err != nil {
		return states, 0, err
	}
	defer func() { _ = l.Close() }()
	rng := rand.New(rand.NewPCG(1, 2))
	var live []ID
	for id := ID(1); id <= 40 && err == nil; id++ {
		if err = retry(func() error { _, err := l.Append(entry(id)); return err }); err != nil {
			break
		}
		live = append(live, id)
		states = append(states, slices.Clone(live))
		if rng.IntN(3) == 0 && l.Wait(t.Context(), id) == nil {
			confirmed = len(states) - 1
		}
		for len(live) > 2 && rng.IntN(2) == 0 { // the first entry stays, and has to be moved
			i := 1 + rng.IntN(len(live)-1)
			l.Release(live[i])
			live = slices.Delete(live, i, i+1)
			states = append(states, slices.Clone(live))
		}
		if id%10 == 0 {
			if err = retry(l.Sync); err == nil {
				confirmed = len(states) - 1
			}
			// Wait for the cleaner, so that its steps are among those that fail.
			for limit := time.Now().Add(time.Minute); l.nextToEvict(false, true) != nil; time.Sleep(50 * time.Microsecond) {
				l.mu.Lock()
				l.needsRoom = true
				l.mu.Unlock()
				chans.Notify(l.wakeCleaner)
				if time.Until(limit) < time.Minute-5*time.Millisecond {
					sim.SetCapacity(1 << 30)
				}
				if time.Now().After(limit) {
					t.Fatal("the cleaner is stuck")
				}
			}
		}
	}
	return states, confirmed, err
}

func TestFaultAtEveryStep(t *testing.T) {
	for name, fault := range map[string]func(*disktest.Sim, int){"power cut": (*disktest.Sim).CutPowerAt, "full disk": (*disktest.Sim).FillAt} {
		t.Run(name, func(t *testing.T) {
			for step := 1; ; step++ {
				sim := disktest.New()
				fault(sim, step)
				states, confirmed, err := workload(t, sim)
				if err != nil && !errors.Is(err, disktest.ErrPowerCut) {
					t.Fatalf("step %d: %v", step, err)
				}
				if sim.Steps() < step {
					return
				}
				for _, seed := range []uint64{0, 1, uint64(3 * step), uint64(3*step + 1), uint64(3*step + 2)} {
					if err := recovers(sim.Reboot(seed), states[confirmed:]); err != nil {
						t.Fatalf("step %d, seed %d: %v", step, seed, err)
					}
				}
			}
		})
	}
}

// recovers checks that sim holds one of the allowed states, and that the log goes on from it.
func recovers(sim *disktest.Sim, allowed [][]ID) error {
	for boot := range 2 {
		l, stored, err := Open("d", Options{FS: sim, SegmentBytes: 2000})
		if err != nil {
			return err
		}
		ids, err := verify(l, stored)
		if err == nil && !slices.ContainsFunc(allowed, func(s []ID) bool { return slices.Equal(s, ids) }) {
			err = fmt.Errorf("boot %d found %v; want one of %v", boot, ids, allowed)
		}
		id, appendErr := l.Append(entry(l.lastID + 1))
		err = errors.Join(err, appendErr, l.Sync())
		sim, allowed = sim.Reboot(0), [][]ID{append(ids, id)}
		_ = l.Close()
		if err != nil {
			return err
		}
	}
	return nil
}

func TestDamageIsNeverSilent(t *testing.T) {
	sim := disktest.New()
	opt := Options{FS: sim, SegmentBytes: 1500}
	l, _ := open(t, "d", opt)
	fill(t, l, 1, 8)
	l.Release(2)
	check(t, l.Close())
	want := []ID{1, 3, 4, 5, 6, 7, 8}
	load := func(sim *disktest.Sim) error {
		l, stored, err := Open("d", Options{FS: sim})
		if err != nil {
			return err
		}
		defer func() { _ = l.Close() }()
		ids, err := verify(l, stored)
		if err == nil && !slices.Equal(ids, want) {
			t.Fatalf("found %v, and no error", ids)
		}
		return err
	}
	for i, s := range l.segments {
		for offset := range s.size {
			damaged := sim.Reboot(1)
			data, _ := disktest.ReadFile(damaged, s.path)
			data[offset] ^= 0x10
			check(t, disk.Replace(damaged, s.path, data))
			var damage *DamageError
			switch err := load(damaged); {
			case err == nil: // in a byte that nothing needs
			case offset >= 8 && offset < 12 && strings.Contains(err.Error(), "format version"):
			case !errors.As(err, &damage) || damage.Path != s.path || damage.Offset > max(offset, segmentHeader) || damage.Offset < offset-700:
				t.Fatalf("%s, byte %d: %v", s.path, offset, err)
			}
		}
		if i < len(l.segments)-1 {
			short := sim.Reboot(1)
			check(t, short.Remove(s.path))
			if err := load(short); err == nil || !strings.Contains(err.Error(), "missing") {
				t.Errorf("without %s: %v", s.path, err)
			}
		}
	}
}

func TestWritersWaitForRoomAndGoOn(t *testing.T) {
	const room = 64 << 10
	for want, limit := range map[string]int64{"has reached its limit": room, "is full": 0} {
		t.Run(want, func(t *testing.T) {
			sim := disktest.New()
			if limit == 0 {
				sim.SetCapacity(room)
			}
			l, _ := open(t, "d", Options{FS: sim, MaxBytes: limit, SegmentBytes: 4 << 10})
			var queue []ID
			refusals := 0
			for id := ID(1); id < 1500; {
				_, err := l.Append(entry(id))
				if used := sim.Used(); used > room {
					t.Fatalf("%d bytes on disk", used)
				}
				if err == nil {
					if id%40 != 0 { // the others stay for good, some in most segments
						queue = append(queue, id)
					}
					id++
					continue
				}
				refusals++
				if !errors.Is(err, ErrFull) || !strings.Contains(err.Error(), want) || refusals > 200 {
					t.Fatal(err)
				}
				if refusals == 1 {
					urgent := entry(id)
					urgent.Urgent = true
					_, err := l.Append(urgent)
					check(t, err)
					id++
				}
				l.Release(queue...)
				queue = nil
				check(t, l.WaitRoom(t.Context()))
			}
			if refusals < 5 {
				t.Errorf("only %d refusals", refusals)
			}
		})
	}
}

func TestSpaceComesBackUnderReaders(t *testing.T) {
	dir := t.TempDir()
	l, _ := open(t, dir, Options{SegmentBytes: 128 << 10})
	if _, _, err := Open(dir, Options{}); !errors.Is(err, disk.ErrLocked) {
		t.Errorf("a second Open: %v", err)
	}
	fill(t, l, 1, 4000)
	if s := l.Stats(); s.Syncs >= 4000 {
		t.Errorf("fsyncs were not grouped: %+v", s)
	}
	var kept []ID
	for id := ID(1); id <= 4000; id++ {
		if id%200 == 0 {
			kept = append(kept, id)
		} else {
			l.Release(id)
		}
	}
	if _, err := l.Read(1, nil); !errors.Is(err, ErrReleased) {
		t.Errorf("a released entry: %v", err)
	}
	eventually(t, "the log shrinks", func() bool {
		var wg sync.WaitGroup
		for _, id := range kept {
			wg.Go(func() {
				if body, err := l.Read(id, []byte("x")); string(body) != "x"+string(entry(id).Body) {
					t.Errorf("entry %d: %v", id, err)
				}
			})
		}
		wg.Wait()
		return l.Stats().DiskBytes < 160<<10
	})
	check(t, l.Close())
	if _, err := l.Append(Entry{}); !errors.Is(err, ErrClosed) {
		t.Errorf("after Close: %v", err)
	}
	l, stored := open(t, dir, Options{})
	if ids, err := verify(l, stored); !slices.Equal(ids, kept) {
		t.Errorf("%v, %v", ids, err)
	}
}

func TestLargeEntries(t *testing.T) {
	sim := disktest.New()
	l, _ := open(t, "d", Options{FS: sim, SegmentBytes: 1 << 20})
	if _, err := l.Append(Entry{Meta: make([]byte, maxMeta+1)}); err == nil || !strings.Contains(err.Error(), "too large") {
		t.Errorf("past the limit: %v", err)
	}
	e := Entry{Key: strings.Repeat("k", maxKey), Meta: make([]byte, maxMeta), Body: bytes.Repeat([]byte("body"), 1<<20)}
	id, err := l.Append(e)
	check(t, errors.Join(err, l.Wait(t.Context(), id)))
	l, stored := open(t, "d", Options{FS: sim.Reboot(0)})
	if body, err := l.Read(id, nil); !bytes.Equal(body, e.Body) || stored[0].Key != e.Key || !bytes.Equal(stored[0].Meta, e.Meta) {
		t.Errorf("it has changed: %v", err)
	}
}

// The sample has two segments, a release and a torn tail.
func TestVersion1Sample(t *testing.T) {
	dir := t.TempDir()
	check(t, os.CopyFS(dir, os.DirFS("testdata/v1")))
	l, stored := open(t, dir, Options{})
	if ids, err := verify(l, stored); !slices.Equal(ids, []ID{1, 3, 4, 5}) || l.Stats().TornBytes == 0 {
		t.Errorf("%v, %v, %+v", ids, err, l.Stats())
	}
}

func FuzzOpen(f *testing.F) {
	first, err := os.ReadFile(filepath.Join("testdata/v1", segmentName(1)))
	check(f, err)
	second, err := os.ReadFile(filepath.Join("testdata/v1", segmentName(2)))
	check(f, err)
	f.Add(first, second)
	f.Fuzz(func(t *testing.T, first, second []byte) {
		_, _ = decodeRuns(first) // which the checksums would shield from the fuzzer
		sim := disktest.New()
		check(t, errors.Join(disk.Replace(sim, "d/"+segmentName(1), first), disk.Replace(sim, "d/"+segmentName(2), second)))
		l, stored, err := Open("d", Options{FS: sim})
		if err != nil {
			return
		}
		defer func() { _ = l.Close() }()
		if _, err := verify(l, stored); err != nil && !errors.As(err, new(*DamageError)) {
			t.Error(err)
		}
	})
}

// BenchmarkAppend keeps 16 MiB unconfirmed, as a hub's writers do. Its peer writes the same and syncs once.
func BenchmarkAppend(b *testing.B) {
	body := bytes.Repeat([]byte("x"), 1<<20)
	b.Run("spool", func(b *testing.B) {
		l, _ := open(b, b.TempDir(), Options{})
		b.SetBytes(int64(len(body)))
		for range b.N {
			id, err := l.Append(Entry{Body: body})
			check(b, errors.Join(err, l.Wait(b.Context(), max(id, 16)-16)))
		}
		check(b, l.Sync())
		b.StopTimer()
	})
	b.Run("file", func(b *testing.B) {
		f, err := os.Create(filepath.Join(b.TempDir(), "f"))
		check(b, err)
		b.SetBytes(int64(len(body)))
		for range b.N {
			_, err := f.Write(body)
			check(b, err)
		}
		check(b, errors.Join(f.Sync(), f.Close()))
		b.StopTimer()
	})
}
