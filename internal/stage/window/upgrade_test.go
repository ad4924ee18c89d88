package window

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"shellstreaming/internal/stage/window/engine"
	"shellstreaming/internal/stage/window/hold"
	"shellstreaming/internal/stream"
)

func TestSavedUntypedNumbersSortAmongNewOnes(t *testing.T) {
	for _, version := range []string{"v1", "v2"} {
		t.Run(version, func(t *testing.T) {
			note, err := os.ReadFile(filepath.Join("testdata", version, "untyped.note"))
			if err != nil {
				t.Fatal(err)
			}
			goOnFromUntyped(t, note)
		})
	}
}

// goOnFromUntyped adds to a note that holds the rows with the ids 9, 100, 20 and 1. Both k and id are untyped.
func goOnFromUntyped(t *testing.T, note []byte) {
	r := &rig{config: Config{Size: engine.Extent{Count: 5}, Key: byK, Sort: []hold.SortField{{Name: "v"}, {Name: "id", Desc: true}}}, budget: 4096}
	r.notes = map[string][]byte{noteKey: note}
	err := r.run(func(f *feed) {
		f.send(stream.NewNumbering(), flowing, row{4, "10", 1, 50}, row{5, "10", 0, 3}, row{6, "9", 1, 10})
	})
	want := []result{
		{"0", "5", "10", text([]row{{2, "10", 0, 20}, {5, "10", 0, 3}, {1, "10", 1, 100}, {4, "10", 1, 50}, {0, "10", 1, 9}})},
		{"0", "2", "9", text([]row{{6, "9", 1, 10}, {3, "9", 1, 1}})},
	}
	if err != nil || !slices.Equal(r.windows, want) {
		t.Errorf("got %q, %v; want %q", r.windows, err, want)
	}
}
