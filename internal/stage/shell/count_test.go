package shell

import (
	"bytes"
	"os"
	"testing"

	"shellstreaming/internal/frame"
)

func TestCountOfVersion1(t *testing.T) {
	note, err := os.ReadFile("testdata/count-v1")
	if err != nil {
		t.Fatal(err)
	}
	var c recordCount
	if err := c.Restore(&frame.Header{}, bytes.NewReader(note)); err != nil || c.earlier.Load() != 41 {
		t.Errorf("got %d, %v", c.earlier.Load(), err)
	}
}
