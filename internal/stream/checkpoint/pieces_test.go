package checkpoint

import (
	"fmt"
	"io"
	"testing"

	"pgregory.net/rapid"

	"shellstreaming/internal/frame"
)

// balky is a Keeper that can decline.
type balky struct {
	Keeper
	state    string
	declines bool
}

func (b *balky) Note(w io.Writer) (bool, error) {
	_, err := io.WriteString(w, b.state)
	if b.declines {
		err = ErrDecline
	}
	return true, err
}

func TestStoredPiecesAddUpWhateverIsDeclined(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		stage, keepers := Keepers{}, []*balky{{}, {}, {}}
		for i, k := range keepers {
			stage.Add(fmt.Sprint(i), k)
		}
		var head unstored
		var stored []Note
		defer func() { CloseNotes(append(stored, head.notes...)) }()
		for round := range 12 {
			for _, k := range keepers {
				if rapid.IntRange(0, 9).Draw(t, "closes") == 9 {
					k.state = ""
				}
				for i := range rapid.IntRange(1, 300).Draw(t, "lines") {
					k.state += fmt.Sprintln(round, i*i)
				}
				k.declines = rapid.IntRange(0, 4).Draw(t, "declines") == 4
			}
			m := &Mark{Mark: frame.Mark{Checkpoint: true, Pieces: rapid.IntRange(0, 9).Draw(t, "whole") < 9}}
			if err := stage.Answer(new(frame.Header), m); err != nil {
				t.Fatal(err)
			}
			if err := head.pass(m); err != nil {
				t.Fatal(err)
			}
			if m.Declined {
				continue
			}
			if _, err := JoinNotes(stored, m.Notes); err != nil {
				t.Fatal(err)
			}
			stored = m.Notes
			for i, k := range keepers {
				note, err := stored[i].Text()
				if err != nil {
					t.Fatal(err)
				}
				if text, _ := io.ReadAll(note); string(text) != k.state {
					t.Fatalf("round %d: note %d has %d bytes for %d", round, i, len(text), len(k.state))
				}
			}
		}
	})
}
