package checkpoint

import (
	"bufio"
	"errors"
	"io"
	"strings"
	"testing"
)

type counted struct {
	N int `json:"n,omitempty"`
}

func TestJSONNoteStartsWithItsVersion(t *testing.T) {
	for n, want := range []string{`{"version":3}`, `{"version":3,"n":1}`} {
		var note strings.Builder
		if err := WriteJSON(&note, 3, &counted{n}); err != nil || note.String() != want+"\n" {
			t.Fatalf("wrote %q, %v; want %s", &note, err, want)
		}
		in := bufio.NewReader(strings.NewReader(note.String() + "the rest"))
		var got counted
		err := ReadJSON(in, 3, &got)
		if rest, _ := io.ReadAll(in); err != nil || got.N != n || string(rest) != "the rest" {
			t.Errorf("read %v and left %q: %v", got, rest, err)
		}
	}
}

func TestNewerNoteIsNotCalledDamaged(t *testing.T) {
	for note, damaged := range map[string]bool{`{"version":2,"n":"x"}`: false, `{"version":1,"n":"x"}`: true, `{"vers`: true, ``: true} {
		err := ReadJSON(strings.NewReader(note), 1, new(counted))
		if err == nil || errors.As(err, new(DamagedError)) != damaged {
			t.Errorf("%s: %v", note, err)
		}
	}
}
