package stream

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/stream/checkpoint"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type quiet struct{}

func (quiet) Warn(string)  {}
func (quiet) Debug(string) {}

func newStage(tool string) *Stage {
	return NewStage(context.Background(), frame.Stage{Tool: tool}, quiet{})
}

type sourceFunc func(context.Context, Sink) (frame.End, error)

func (f sourceFunc) Run(ctx context.Context, to Sink) (frame.End, error) { return f(ctx, to) }

// memory is a Keeper whose state is a text.
type memory struct{ restored, state string }

func (m *memory) Holding() bool { return true }

func (m *memory) Restore(_ *frame.Header, note io.Reader) error {
	if note == nil {
		return nil
	}
	text, err := io.ReadAll(note)
	m.restored = string(text)
	return err
}

func (m *memory) Note(w io.Writer) (bool, error) {
	_, err := io.WriteString(w, m.state)
	return true, err
}

type toAll struct{}

func (toAll) Header(*frame.Header) error { return nil }

func (toAll) Route(b *frame.Batch, parts []frame.Selection) error {
	for i := range parts {
		parts[i].AddAll(&b.Records)
	}
	return nil
}

// runFork starts a head, a fork and a tail for each keeper, and returns the start mark.
func runFork(t *testing.T, given []checkpoint.Note, keepers ...*memory) (start *Mark) {
	t.Helper()
	var outs []Sink
	done := make(chan error)
	for _, k := range keepers {
		r, w := io.Pipe()
		outs = append(outs, NewEncoder(w))
		go func() {
			s := newStage("tail")
			s.Keep("memory", k)
			_, err := s.Run(&Decoder{Name: "pipe", Input: r, Signals: &s.Signals, Log: s}, nil, new(checkpoint.Tail))
			done <- err
		}()
		defer func() {
			if err := errors.Join(w.Close(), <-done); err != nil {
				t.Error(err)
			}
		}()
	}
	s := newStage("head")
	_, err := s.Run(sourceFunc(func(ctx context.Context, to Sink) (frame.End, error) {
		head, err := checkpoint.Listen()
		if err != nil {
			return frame.End{}, err
		}
		defer head.Close()
		if err = to.Header(&frame.Header{Heads: []string{head.Name}, Notes: true}); err == nil {
			start, err = head.Start(ctx, to, given, s.Stop, s.Warn, "")
		}
		return frame.End{Status: frame.Complete}, err
	}), nil, NewFork(s, toAll{}, outs))
	if err != nil {
		t.Fatal(err)
	}
	return start
}

func TestNotesFindTheirStagesAgain(t *testing.T) {
	t.Setenv("XDG_RUNTIME_DIR", t.TempDir())
	large := strings.Repeat("more than one frame ", 1_000_000)
	first := runFork(t, nil, &memory{state: "left"}, &memory{state: large})
	if want := "0/2 head | tail; 1/2 head | tail"; first.Pipeline != want {
		t.Errorf("pipeline %q", first.Pipeline)
	}
	stray := checkpoint.NewNote(frame.Note{Key: "nobody's"})
	_, _ = stray.Data.Write([]byte("x"))
	left, right := &memory{state: "a"}, &memory{state: "b"}
	second := runFork(t, append(first.Notes, stray), left, right)
	defer checkpoint.CloseNotes(second.Notes)
	if left.restored != "left" || right.restored != large {
		t.Errorf("restored %.20q and %.20q", left.restored, right.restored)
	}
	if unclaimed := slices.DeleteFunc(slices.Clone(second.Notes), func(n checkpoint.Note) bool { return !n.Given }); len(unclaimed) != 1 || unclaimed[0].Key != "nobody's" {
		t.Errorf("unclaimed: %v", unclaimed)
	}
}

// recorder is a Sink that describes what it gets.
type recorder struct{ log []string }

func (r *recorder) add(text string) error        { r.log = append(r.log, text); return nil }
func (r *recorder) Header(h *frame.Header) error { return r.add("format " + string(h.Format)) }
func (r *recorder) Batch(b *frame.Batch) error   { return r.add(string(b.Records.Data)) }
func (r *recorder) Mark(m *Mark) error           { return r.add(fmt.Sprint("drain ", m.Drain)) }
func (r *recorder) Flush() error                 { return nil }
func (r *recorder) End(e frame.End) error        { return r.add(string(e.Status)) }

func TestMergeKeepsBatchesWholeAndDrainsLast(t *testing.T) {
	input := func(format string) Source {
		return sourceFunc(func(_ context.Context, to Sink) (frame.End, error) {
			err := to.Header(&frame.Header{Format: []byte(format)})
			meta := frame.Meta{Place: NewNumbering().Place(1)}
			for i := range 200 {
				err = errors.Join(err, to.Batch(&frame.Batch{Meta: meta, Records: frame.Lines([]byte(format)), More: i%2 == 0}))
			}
			return frame.End{Status: frame.Complete}, errors.Join(err, to.Mark(&Mark{Mark: frame.Mark{Drain: true}}))
		})
	}
	var got recorder
	if _, err := newStage("merge").Run(Merge([]Source{input("1"), input("2")}), nil, &got); err != nil {
		t.Fatal(err)
	}
	body, last := got.log[:len(got.log)-3], got.log[len(got.log)-3:]
	if want := []string{"drain true", "drain true", "complete"}; !slices.Equal(last, want) {
		t.Errorf("ends with %q", last)
	}
	format, parts := "", 0
	for _, event := range body {
		if f, ok := strings.CutPrefix(event, "format "); ok && parts%2 == 0 {
			format = f
			continue
		}
		parts++
		if event != format {
			t.Fatalf("%q came under format %q, as part %d", event, format, parts)
		}
	}
	if parts != 400 {
		t.Errorf("%d parts", parts)
	}
}

func FuzzDecoder(f *testing.F) {
	f.Add([]byte("\x01{\"format\":1}\xff\x02\x01\x06\x00\x00\x00\x00\x00\x01\x00a\n\xff\x04{}\nx\xff\x03{\"checkpoint\":true}\xff\x05{\"status\":\"complete\"}"))
	// The input is frames without their heads, so that the fuzzer gets past the checksums.
	f.Fuzz(func(t *testing.T, data []byte) {
		var stream bytes.Buffer
		w := frame.NewWriter(&stream)
		w.Start()
		for piece := range bytes.SplitSeq(data, []byte{0xff}) {
			if len(piece) > 0 {
				_ = w.Write(frame.Kind(piece[0]), piece[1:])
			}
		}
		_ = w.Flush()
		s := newStage("fuzz")
		s.Originate()
		var got recorder
		end, err := s.Run(&Decoder{Name: "input", Input: &stream, Signals: &s.Signals, Log: s}, nil, &got)
		if err != nil && end.Status != frame.Failed || got.log[len(got.log)-1] != string(end.Status) {
			t.Fatalf("%v, but the output has %q", err, got.log)
		}
	})
}
