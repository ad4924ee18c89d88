package spill

import (
	"bytes"
	"strings"
	"testing"
	"testing/iotest"

	"pgregory.net/rapid"
)

func TestBuffersGiveBackWhatWasWritten(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		budget := rapid.Int64Range(0, 200).Draw(t, "budget")
		pool := NewPool(budget)
		buffers := []*Buffer{pool.New(), pool.New(), pool.New()}
		want := make([][]byte, len(buffers))
		for range 30 {
			i := rapid.IntRange(0, len(buffers)-1).Draw(t, "buffer")
			if rapid.IntRange(0, 9).Draw(t, "close") == 0 {
				buffers[i].Close()
				want[i] = nil
				continue
			}
			data := rapid.SliceOfN(rapid.Byte(), 0, 40).Draw(t, "data")
			if _, err := buffers[i].Write(data); err != nil || pool.budget < 0 {
				t.Fatalf("budget %d, %v", pool.budget, err)
			}
			want[i] = append(want[i], data...)
			at := rapid.IntRange(0, len(want[i])-len(data)).Draw(t, "overwrite")
			if err := buffers[i].Overwrite(data, int64(at)); err != nil {
				t.Fatal(err)
			}
			copy(want[i][at:], data)
		}
		for i, b := range buffers {
			if err := iotest.TestReader(b.Reader(), want[i]); err != nil {
				t.Fatal(err)
			}
			b.Close()
		}
		if pool.budget != budget || pool.file != nil {
			t.Fatalf("not all room came back: %d of %d, file %v", pool.budget, budget, pool.file)
		}
	})
}

func TestNoTemporaryFolderNamesTheCure(t *testing.T) {
	t.Setenv("TMPDIR", t.TempDir()+"/missing")
	if _, err := NewPool(1).New().Write(bytes.Repeat([]byte{1}, 2)); err == nil || !strings.Contains(err.Error(), "TMPDIR") {
		t.Fatalf("got %v", err)
	}
}
