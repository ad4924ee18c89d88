package disk_test

import (
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"shellstreaming/internal/sys/disk"
	"shellstreaming/internal/sys/disk/disktest"
)

var before, after = strings.Repeat("old ", 50), strings.Repeat("new ", 90)

func withOldFile(t *testing.T) *disktest.Sim {
	sim := disktest.New()
	if err := disk.Replace(sim, "d/f", []byte(before)); err != nil {
		t.Fatal(err)
	}
	return sim
}

func TestReplaceIsWholeAfterAFaultAtAnyStep(t *testing.T) {
	steps := withOldFile(t).Steps()
	for _, fault := range []func(*disktest.Sim, int){(*disktest.Sim).CutPowerAt, (*disktest.Sim).FillAt} {
		for step := 1; step <= steps+1; step++ {
			sim := withOldFile(t)
			fault(sim, steps+step)
			failed := disk.Replace(sim, "d/f", []byte(after))
			for seed := range uint64(30) {
				got, err := disktest.ReadFile(sim.Reboot(seed), "d/f")
				if err != nil || string(got) != after && (failed == nil || string(got) != before) {
					t.Fatalf("step %d, seed %d, after %v: %q, %v", step, seed, failed, got, err)
				}
			}
		}
	}
}

// The test above means something only if the simulated disk punishes a plain overwrite.
func TestSimTearsWhatIsNotSynced(t *testing.T) {
	sim := withOldFile(t)
	f, _ := sim.Open("d/f")
	if _, err := f.WriteAt([]byte(after), 0); err != nil {
		t.Fatal(err)
	}
	for seed, want := range []string{before, after} {
		if got, _ := disktest.ReadFile(sim.Reboot(uint64(seed)), "d/f"); string(got) != want {
			t.Errorf("seed %d: %q", seed, got)
		}
	}
	if got, _ := disktest.ReadFile(sim.Reboot(3), "d/f"); string(got) == before || string(got) == after {
		t.Errorf("not torn: %q", got)
	}
}

func TestOS(t *testing.T) {
	fsys, dir := disk.OS{}, filepath.Join(t.TempDir(), "a", "b")
	path := filepath.Join(dir, "f")
	if err := errors.Join(fsys.MkdirAll(dir), disk.Replace(fsys, path, []byte(after)), disk.Replace(fsys, path, []byte(before))); err != nil {
		t.Fatal(err)
	}
	if got, err := disktest.ReadFile(fsys, path); string(got) != before {
		t.Errorf("%q, %v", got, err)
	}
	if names, err := fsys.List(dir); !slices.Equal(names, []string{"f"}) {
		t.Errorf("%q, %v", names, err)
	}
	if free, err := disk.Free(dir); free <= 0 {
		t.Errorf("%d free, %v", free, err)
	}
	for range 2 {
		lock, err := fsys.Lock(path)
		if err != nil {
			t.Fatal(err)
		}
		if _, err := fsys.Lock(path); !errors.Is(err, disk.ErrLocked) {
			t.Errorf("a second lock: %v", err)
		}
		_ = lock.Close()
	}
}
