package queue

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"slices"
	"testing"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/stream"
	"shellstreaming/internal/stream/checkpoint"
)

// recorder is a Writer that lists what it is given.
type recorder struct {
	Writer
	calls []string
}

func (r *recorder) Announce(h *frame.Header) error {
	r.calls = append(r.calls, string(h.Format))
	return nil
}

func (r *recorder) Put(b *frame.Batch) error {
	r.calls = append(r.calls, fmt.Sprintf("%d-%d %s", b.Place.From, b.Place.To, b.Records.Data))
	return nil
}

func (r *recorder) Flush() error { return nil }

var outboxCalls = []string{`{"syntax":"lines"}`, "0-1 a\n", "1-2 ", `{"syntax":"jsonl"}`, "2-3 {}\n"}

// filledOutbox returns an outbox that holds outboxCalls behind checkpoint 7, and its note.
func filledOutbox(t *testing.T, to Writer) (*outbox, []byte) {
	o := newOutbox(to)
	o.holding = true
	numbering := stream.Numbering{Origin: frame.Origin{Source: 1, ID: 1}}
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	put := func(text string, count int) {
		must(o.put(&frame.Batch{Meta: frame.Meta{Place: numbering.Place(count)}, Records: frame.Records{Data: []byte(text), Count: count}}, count == 0))
	}
	must(o.setHeader(&frame.Header{Format: []byte(outboxCalls[0])}))
	put("a\n", 1)
	put("", 0)
	must(o.setHeader(&frame.Header{Format: []byte(outboxCalls[3])}))
	put("{}\n", 1)
	m := &stream.Mark{Mark: frame.Mark{Seq: 7}}
	must(o.checkpoint(m))
	defer checkpoint.CloseNotes(m.Notes)
	note, err := io.ReadAll(m.Notes[0].Data.Reader())
	must(err)
	return o, note
}

func TestOutboxWaitsForItsCheckpoint(t *testing.T) {
	to := new(recorder)
	o, _ := filledOutbox(t, to)
	if err := o.release(6); err != nil || !slices.Equal(to.calls, outboxCalls[:1]) {
		t.Errorf("before the checkpoint is stored: %q, %v", to.calls, err)
	}
	if err := o.release(7); err != nil || !slices.Equal(to.calls, outboxCalls) || !o.empty() {
		t.Errorf("once it is: %q, %v", to.calls, err)
	}
}

func TestOutboxNotesOpen(t *testing.T) {
	_, now := filledOutbox(t, new(recorder))
	sample, err := os.ReadFile("testdata/v1.outbox")
	if err != nil {
		t.Fatal(err)
	}
	for _, note := range [][]byte{sample, now} {
		to := new(recorder)
		if err := newOutbox(to).restore(bytes.NewReader(note)); err != nil || !slices.Equal(to.calls, outboxCalls) {
			t.Errorf("%q, %v", to.calls, err)
		}
		if newOutbox(to).restore(bytes.NewReader(note[:len(note)-1])) == nil {
			t.Error("a note that is cut short was taken")
		}
	}
}

func FuzzOutboxNote(f *testing.F) {
	sample, _ := os.ReadFile("testdata/v1.outbox")
	f.Add(sample)
	f.Fuzz(func(t *testing.T, note []byte) {
		if err := newOutbox(new(recorder)).restore(bytes.NewReader(note)); err == nil && !bytes.HasPrefix(note, []byte("outbox 1\n")) {
			t.Error("a note of no known version was taken")
		}
	})
}
