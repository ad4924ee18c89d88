package shell

import (
	"context"
	"fmt"
	"os"
	"testing"

	"pgregory.net/rapid"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/record"
	"shellstreaming/internal/stage/shell/command"
	"shellstreaming/internal/stage/shell/protocol"
	"shellstreaming/internal/stream"
)

type noLog struct{}

func (noLog) Warn(string)  {}
func (noLog) Debug(string) {}

// replay is a Source that makes these calls.
type replay []func(stream.Sink) error

func (r replay) Run(_ context.Context, to stream.Sink) (frame.End, error) {
	for _, step := range r {
		if err := step(to); err != nil {
			return frame.End{}, err
		}
	}
	return frame.End{Status: frame.Complete}, nil
}

// auditor is a Sink that holds the output to what the input allows.
type auditor struct {
	// input is the batches that went in, and marks says where each mark stood among them.
	input []frame.Batch
	marks []int
	// covered counts the batches of input that the output has stood for.
	covered, marked int
	open            *frame.Meta
	text            []byte
}

func (a *auditor) Header(*frame.Header) error { return a.between() }
func (a *auditor) Flush() error               { return nil }

func (a *auditor) between() error {
	if a.open != nil {
		return fmt.Errorf("something came between the parts of %v", a.open.Place)
	}
	return nil
}

func (a *auditor) Batch(b *frame.Batch) error {
	if a.open != nil && a.open.Place != b.Place {
		return a.between()
	}
	meta := b.Meta
	a.open, a.text = &meta, append(a.text, b.Records.Data...)
	if b.More {
		return nil
	}
	first, want := a.covered, ""
	if a.input[first].Place.From != b.Place.From {
		return fmt.Errorf("%v is not next", b.Place)
	}
	for ; a.covered < len(a.input) && a.input[a.covered].Place.To <= b.Place.To; a.covered++ {
		in := a.input[a.covered]
		if in.Place != b.Place && (in.Alone || in.Window != nil || in.Input != b.Input) {
			return fmt.Errorf("%v was joined into %v", in.Meta, b.Place)
		}
		want += string(in.Records.Data)
	}
	if last := a.input[a.covered-1]; last.Place.To != b.Place.To || last.InputDone != b.InputDone || b.Exact || string(a.text) != want {
		return fmt.Errorf("%v holds %q, not %q", b.Meta, a.text, want)
	}
	a.open, a.text = nil, nil
	return nil
}

func (a *auditor) Mark(m *stream.Mark) error {
	if at := a.marks[a.marked]; int(m.Seq) != a.marked || a.covered < at || a.covered > at && !m.Loose || m.Width < 1 {
		return fmt.Errorf("mark %+v went in after %d batches, and came out after %d", m.Mark, at, a.covered)
	}
	a.marked++
	return a.between()
}

func (a *auditor) End(frame.End) error {
	if a.covered != len(a.input) || a.marked != len(a.marks) {
		return fmt.Errorf("the end came after %d batches and %d marks", a.covered, a.marked)
	}
	return a.between()
}

func TestOutputStandsForItsInput(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		marker := "END"
		var c Config
		c.Options = rapid.SampledFrom([]protocol.Options{
			{Mode: protocol.PerHandful, Command: command.Program([]string{"cat"})},
			{Mode: protocol.PerHandful, Command: command.Program([]string{"cat"}), Send: protocol.Send{Fields: []string{"line"}}},
			{Mode: protocol.Daemon, Command: command.Program([]string{"cat"})},
			{Mode: protocol.Daemon, Command: command.Program([]string{"cat"}), Marker: &marker},
		}).Draw(t, "config")
		c.MinJobs, c.Output, c.Child.Stderr = rapid.IntRange(1, 3).Draw(t, "jobs"), record.Lines(), os.Stderr
		c.MaxJobs = c.MinJobs + rapid.IntRange(0, 1).Draw(t, "more jobs")
		windowed := rapid.IntRange(0, 4).Draw(t, "windowed") == 0
		header := &frame.Header{Format: record.Lines().JSON(), Windowed: windowed}

		a, numbering := new(auditor), stream.NewNumbering()
		steps := []func(stream.Sink) error{func(s stream.Sink) error { return s.Header(header) }}
		for range rapid.IntRange(0, 20).Draw(t, "steps") {
			switch kind := rapid.IntRange(0, 11).Draw(t, "kind"); kind {
			case 9:
				steps = append(steps, steps[0])
			case 6, 7, 8:
				m := &stream.Mark{Mark: frame.Mark{Seq: uint64(len(a.marks)), Loose: kind != 8}}
				a.marks, steps = append(a.marks, len(a.input)), append(steps, func(s stream.Sink) error { return s.Mark(m) })
			default:
				n := rapid.IntRange(0, 12).Draw(t, "records")
				b := frame.Batch{Meta: frame.Meta{Place: numbering.Place(n), Exact: true, Alone: kind == 10, InputDone: kind == 3, Input: uint64(kind / 11)}}
				if windowed {
					b.Window = &frame.Window{Start: "0", End: "1", Counted: true}
				}
				for i := range n {
					b.Records.Append(fmt.Appendln(nil, b.Place.From+uint64(i)))
				}
				a.input = append(a.input, b)
				if kind >= 4 {
					part := b
					part.Records, b.Records = b.Records.Cut(rapid.IntRange(0, n).Draw(t, "first part"))
					part.More = true
					steps = append(steps, func(s stream.Sink) error { return s.Batch(&part) })
				}
				steps = append(steps, func(s stream.Sink) error { return s.Batch(&b) })
			}
		}

		stage := stream.NewStage(t.Context(), frame.Stage{Tool: "ss-shell"}, noLog{})
		c.MaxRecord, c.Retrying = stage.MaxRecord, &stage.Retrying
		shell, err := New(stage, c)
		if err != nil {
			t.Fatal(err)
		}
		defer shell.Close()
		if _, err := stage.Run(replay(steps), shell.Operator, a); err != nil {
			t.Fatal(err)
		}
	})
}
