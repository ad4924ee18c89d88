package sink

import (
	"io"
	"time"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/record"
	"shellstreaming/internal/record/lex"
	"shellstreaming/internal/record/rows"
	"shellstreaming/internal/record/value"
	"shellstreaming/internal/stage/sink/grid"
	"shellstreaming/internal/stage/sink/screen"
)

const (
	// livePatience is how long rows from a live input wait for others to be shown with. It lets a refresh arrive whole.
	livePatience = 50 * time.Millisecond
	// pipePatience is the same for an input that may or may not end soon.
	pipePatience = time.Second
)

// setUpForPeople makes the grid of a table or a chart, and guards a terminal against the records' control characters.
func (s *sink) setUpForPeople() {
	style := grid.Style{Chart: s.To == Chart, ASCII: s.ASCII, Color: s.Color}
	if s.Screen != nil {
		s.Writer = &guard{to: s.Screen, escapes: s.escapes()}
		style.Width = func() int {
			columns, _ := s.Screen.Size()
			return columns
		}
	}
	if !s.To.isGrid() {
		return
	}
	s.grid = grid.New(gridOutput{s}, style)
	if s.Screen != nil {
		s.Writer = s.Screen // the grid has seen to the records' control characters, and adds its own
	}
}

// guard writes text so that control characters are shown, not obeyed. A write must hold whole characters.
type guard struct {
	to      io.Writer
	escapes screen.Escapes
	shown   []byte
}

func (g *guard) Write(text []byte) (int, error) {
	g.shown = g.escapes.Append(g.shown[:0], text)
	_, err := g.to.Write(g.shown)
	return len(text), err
}

// escapes returns the way in which a terminal is shown the control characters of this form.
func (c *Config) escapes() screen.Escapes {
	if c.To == JSON || c.To == Frames {
		return screen.InJSON
	}
	return screen.InText
}

// gridOutput is where the grid writes: the only target.
type gridOutput struct{ *sink }

func (o gridOutput) Write(text []byte) (int, error) { return len(text), o.put(o.only, text) }

// align adds the records of a batch to the table or the chart.
func (s *sink) align(b *frame.Batch) error {
	if err := s.prepare(s.only); err != nil {
		return err
	}
	var refresh uint64
	if b.Window != nil {
		refresh = b.Window.Draft
	}
	return s.rows.Each(b, s.reject, func(row rows.Row) error {
		fields, fault := s.fieldsOf(row)
		if fault != nil {
			return row.Reject(fault)
		}
		return s.grid.Add(fields, refresh)
	})
}

// fieldsOf returns the fields to show of a row. They last until the next call.
func (s *sink) fieldsOf(row rows.Row) ([]value.Member, error) {
	fields, err := s.renderers[0].encoder.Members(row.Record(), row.Context())
	for i := range fields {
		// JSON that a tool has made holds untyped text as strings, and only its format tells them apart.
		m := &fields[i]
		if m.Value.Kind() != value.String || m.Value.IsUntyped() {
			continue
		}
		if _, isNumber := m.Value.Number(); isNumber && s.format.MeaningOf(lex.String(m.Name)) == record.MeansUntyped {
			m.Value = value.OfUntyped(m.Value.Bytes())
		}
	}
	return fields, err
}

// awaitsEnd reports whether the grid keeps its rows through a pause. All of the input exists then, so what is written
// does not depend on when it arrives.
func (s *sink) awaitsEnd() bool { return s.grid != nil && s.complete && !s.drafts.active }

// patience returns how long a flush should wait for more rows.
func (s *sink) patience() time.Duration {
	switch {
	case s.drafts.changed:
		return livePatience
	case s.grid == nil || !s.grid.Holding() || s.awaitsEnd():
		return 0
	case s.live:
		return livePatience
	}
	return pipePatience
}

// show writes all rows that wait, and then draws the drafts below them.
func (s *sink) show() error {
	if s.grid != nil {
		s.grid.Live = !s.ended && !s.complete
		if err := s.grid.Flush(); err != nil {
			return err
		}
	}
	if err := s.flush(); err != nil {
		return err
	}
	if s.grid != nil {
		s.warnOfNoNumbers(s.grid.LacksNumbers())
	}
	return s.redraw()
}

func (s *sink) warnOfNoNumbers(lacking bool) {
	if lacking && !s.warnedOfNumbers {
		s.warnedOfNumbers = true
		s.stage.Warn("no field is a number, so the chart has no bars; count records with ss-window --agg 'count()', or give ss-source --columns or --type")
	}
}
