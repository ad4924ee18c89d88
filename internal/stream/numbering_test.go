package stream

import (
	"encoding/json"
	"strings"
	"testing"

	"shellstreaming/internal/frame"
)

func TestVersionOfAnOriginsNote(t *testing.T) {
	was := &Numbering{Origin: frame.Origin{Source: 1, ID: 2}, Next: 7}
	var note strings.Builder
	if _, err := (numberingKeeper{was}).Note(&note); err != nil {
		t.Fatal(err)
	}
	if plain, _ := json.Marshal(was); note.String() != string(plain)+"\n" {
		t.Errorf("the note is %q, want %s", &note, plain)
	}
	resumed := Numbering{Origin: frame.Origin{Source: 1, ID: 2, Epoch: 1, Base: 7}, Next: 7}
	for version, refused := range map[string]bool{``: false, `"version":1,`: false, `"version":2,`: true} {
		var got Numbering
		err := numberingKeeper{&got}.Restore(nil, strings.NewReader("{"+version+note.String()[1:]))
		switch {
		case refused && (err == nil || !strings.Contains(err.Error(), "has version 2; upgrade") || got != Numbering{}):
			t.Errorf("with %s: got %+v, %v; want a refusal", version, got, err)
		case !refused && (err != nil || got != resumed):
			t.Errorf("with %q: got %+v, %v; want %+v", version, got, err, resumed)
		}
	}
}
