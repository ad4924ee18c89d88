package sink

import (
	"bytes"
	"os"
	"testing"

	"shellstreaming/internal/frame"
)

func TestLayoutVersion1(t *testing.T) {
	stored, err := os.ReadFile("testdata/v1/layout.json")
	if err != nil {
		t.Fatal(err)
	}
	l := layout{To: CSV, Fields: []string{"a"}}
	if err := l.Restore(&frame.Header{Replay: frame.ReplayState}, bytes.NewReader(stored)); err != nil {
		t.Fatal(err)
	}
	if len(l.Columns) != 3 || string(l.Rows["x"]) != "a,b" {
		t.Errorf("got %+v", l)
	}
}
