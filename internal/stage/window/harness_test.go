package window

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/record"
	"shellstreaming/internal/record/keys"
	"shellstreaming/internal/record/value"
	"shellstreaming/internal/stage/window/hold"
	"shellstreaming/internal/stream"
	"shellstreaming/internal/stream/checkpoint"
)

// noon is the time that the seconds of a row count from.
var noon = time.Date(2025, 6, 2, 12, 0, 0, 0, time.UTC)

// row is a record of rowFormat.
type row struct {
	second int
	key    string
	value  int
	id     int
}

func (r row) String() string {
	return fmt.Sprintf("%d %s %d %d\n", noon.Unix()+int64(r.second), r.key, r.value, r.id)
}

var rowFormat, _ = record.New(record.Spec{
	Syntax: record.SyntaxColumns, Columns: []string{"t", "k", "v", "id"},
	Types: map[string]record.Type{"t": {Kind: value.Time}, "v": {Kind: value.Int}},
})

func text(rows []row) string {
	var b strings.Builder
	for _, r := range rows {
		b.WriteString(r.String())
	}
	return b.String()
}

// result is a window as it came out.
type result struct{ Start, End, Key, Text string }

var byK, _ = keys.Parse("k")

// capture is the sink and the log of a test.
type capture struct {
	mu       sync.Mutex
	windows  []result
	signals  []frame.Meta
	rejects  []string
	warnings []string
	notes    map[string][]byte
	declined bool
	partial  string
	// withOffsets counts the records that came with offsets.
	withOffsets int
}

func (c *capture) Header(*frame.Header) error { return nil }
func (c *capture) Flush() error               { return nil }
func (c *capture) End(frame.End) error        { return nil }
func (c *capture) Debug(string)               {}

func (c *capture) Warn(msg string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.warnings = append(c.warnings, msg)
}

func (c *capture) Batch(b *frame.Batch) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if b.Window == nil {
		c.signals = append(c.signals, b.Meta)
		return nil
	}
	n := checkOffsets(&b.Records)
	if n < 0 {
		return errors.New("the offsets are not those of the records")
	}
	c.withOffsets += n
	c.partial += string(b.Records.Data)
	if !b.More {
		c.windows, c.partial = append(c.windows, result{b.Window.Start, b.Window.End, b.Window.Key, c.partial}), ""
	}
	return nil
}

func (c *capture) Mark(m *stream.Mark) (err error) {
	defer checkpoint.CloseNotes(m.Notes)
	c.notes, c.declined = map[string][]byte{}, m.Declined
	for _, n := range m.Notes {
		c.notes[n.Key], err = io.ReadAll(n.Data.Reader())
		if err != nil {
			return err
		}
	}
	return nil
}

// sizes returns the number of records in each window so far.
func (c *capture) sizes() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	var sizes []string
	for _, w := range c.windows {
		sizes = append(sizes, fmt.Sprint(strings.Count(w.Text, "\n")))
	}
	return strings.Join(sizes, " ")
}

// feed is the input of one run of an operator.
type feed struct {
	stream.Sink
	*capture
	op  *operator
	end frame.End
	err error
}

func (f *feed) do(err error) {
	if f.err == nil {
		f.err = err
	}
}

// send sends rows as the next batch of an origin.
func (f *feed) send(from *stream.Numbering, m frame.Meta, rows ...row) {
	m.Place = from.Place(len(rows))
	f.sendAt(m, rows...)
}

func (f *feed) sendAt(m frame.Meta, rows ...row) {
	f.do(f.Sink.Batch(&frame.Batch{Meta: m, Records: frame.Lines([]byte(text(rows)))}))
}

func (f *feed) mark(m frame.Mark) { f.do(f.Sink.Mark(&stream.Mark{Mark: m})) }

// stop takes a checkpoint, and makes the run end with its windows kept.
func (f *feed) stop() {
	f.mark(frame.Mark{Checkpoint: true})
	f.end = frame.End{Status: frame.Stopped, Kept: true}
}

// rig runs an operator, again and again if need be, each time from the last notes.
type rig struct {
	config Config
	// budget is the memory for held records and for sorting; 0 is the real one.
	budget int
	lanes  []*stream.Numbering
	// timer lets the operator watch the clock.
	timer bool
	capture
}

type sourceFunc func(to stream.Sink) (frame.End, error)

func (f sourceFunc) Run(_ context.Context, to stream.Sink) (frame.End, error) { return f(to) }

func (r *rig) header() *frame.Header {
	h := &frame.Header{Format: rowFormat.JSON(), Notes: true}
	for _, n := range r.lanes {
		h.Lanes = append(h.Lanes, frame.Lane{Source: n.Origin.Source})
	}
	return h
}

func (r *rig) run(script func(*feed)) error {
	return r.runWith(script, &r.capture, func(stage Stage, f *feed, out stream.Sink) (stream.Sink, error) {
		f.op = newOperator(stage, r.config, out, hold.NewStore(cmp.Or(r.budget, storeBudget), cmp.Or(r.budget, sortBudget)))
		if r.config.Agg == nil {
			setContents(f.op, f.op.heldRecords())
		} else if err := f.op.useAggregates(cmp.Or(r.budget, tableBudget)); err != nil {
			return nil, err
		}
		if r.timer {
			f.op.startTimer()
		}
		return f.op, nil
	})
}

// runWith runs the operator that build makes, with to as its output.
func (r *rig) runWith(script func(*feed), to stream.Sink, build func(Stage, *feed, stream.Sink) (stream.Sink, error)) error {
	stage := stream.NewStage(context.Background(), frame.Stage{Tool: "ss-window"}, &r.capture)
	stage.SaveReject = func(reject stream.Reject) error {
		r.rejects = append(r.rejects, string(reject.Record)+"\n")
		return nil
	}
	f := &feed{capture: &r.capture, end: frame.End{Status: frame.Complete}}
	_, err := stage.Run(sourceFunc(func(to stream.Sink) (frame.End, error) {
		f.Sink = to
		start := &stream.Mark{Mark: frame.Mark{Checkpoint: true, Start: true}}
		for key, data := range r.notes {
			n := checkpoint.NewNote(frame.Note{Key: key, Given: true})
			_, _ = n.Data.Write(data)
			start.Notes = append(start.Notes, n)
		}
		f.do(to.Header(r.header()))
		f.do(to.Mark(start))
		if f.err == nil {
			script(f)
		}
		return f.end, f.err
	}), func(out stream.Sink) (stream.Sink, error) { return build(stage, f, out) }, to)
	return err
}

// at returns a row for each second.
func at(seconds ...int) []row {
	rows := make([]row, len(seconds))
	for i, s := range seconds {
		rows[i] = row{second: s, key: "a"}
	}
	return rows
}
