package resume

import (
	"bytes"
	"os"
	"strings"
	"testing"

	"shellstreaming/internal/frame"
)

func TestCountOfVersion1(t *testing.T) {
	note, err := os.ReadFile("testdata/count-v1")
	if err != nil {
		t.Fatal(err)
	}
	var c Count
	if err := c.Restore(&frame.Header{}, bytes.NewReader(note)); err != nil || c.Earlier.Load() != 41 {
		t.Errorf("got %d, %v", c.Earlier.Load(), err)
	}
}

func TestStatefulNoteOfVersion1(t *testing.T) {
	note, err := os.ReadFile("testdata/stateful-v1.json")
	if err != nil {
		t.Fatal(err)
	}
	s := Stateful{Name: "counter", Fed: true}
	if err := s.Restore(nil, strings.NewReader(string(note))); err == nil || !strings.Contains(err.Error(), "counter is --stateful") {
		t.Fatalf("a daemon that had records was restored: %v", err)
	}
	var fresh strings.Builder
	s.Fed = false
	if _, err := s.Note(&fresh); err != nil || s.Restore(nil, strings.NewReader(fresh.String())) != nil {
		t.Fatalf("a daemon that had no records cannot be restored from %q: %v", fresh.String(), err)
	}
}
