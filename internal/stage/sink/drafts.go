package sink

import (
	"bytes"
	"io"
	"slices"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/record/rows"
	"shellstreaming/internal/record/value"
	"shellstreaming/internal/stage/sink/screen"
)

// No screen shows more of a refresh than maxDraftRows rows, or records of maxDraftSize bytes. The rest are only counted.
const (
	maxDraftRows = 1000
	maxDraftSize = 4 << 20
)

// drafts holds the rows of the last refresh, which a terminal shows below the final rows.
type drafts struct {
	// active says that the stream has drafts, and that they are redrawn.
	active bool
	// changed says that the screen is out of date.
	changed bool

	refresh    uint64
	windows    []draft
	rows, size int // of all that has been kept of this refresh
	omitted    int // the rows of the windows of which nothing is kept
	// continued says that the next batch is a further part of the last one.
	continued bool
}

// draft is the rows so far of one open window: as fields for a grid, and as text for any other form.
type draft struct {
	window  frame.Window
	fields  [][]value.Member
	text    []byte
	omitted int
}

// follow brings the drafts up to date for a batch of a stream that has them. If the batch is a draft, follow returns the
// place for its rows, or nil if there is no room.
func (d *drafts) follow(b *frame.Batch) *draft {
	w, continued := b.Window, d.continued
	d.active, d.changed, d.continued = true, true, b.More
	switch {
	case w.Draft == 0:
		if !continued {
			d.drop(w)
		}
		return nil
	case w.Draft != d.refresh:
		d.refresh, d.windows, d.rows, d.size, d.omitted = w.Draft, nil, 0, 0, 0
	}
	if last := len(d.windows) - 1; continued && last >= 0 && d.windows[last].window == *w {
		return &d.windows[last]
	}
	if d.isFull() || b.Records.Count == 0 {
		d.omitted += b.Records.Count
		return nil
	}
	d.windows = append(d.windows, draft{window: *w})
	return &d.windows[len(d.windows)-1]
}

func (d *drafts) isFull() bool { return d.rows >= maxDraftRows || d.size >= maxDraftSize }

// drop removes the draft of a window that has come final. The end of a session or of a counted window may have moved since.
func (d *drafts) drop(final *frame.Window) {
	sameStart := func(old draft) bool { return old.window.Start == final.Start && old.window.Key == final.Key }
	i := slices.IndexFunc(d.windows, func(old draft) bool { return sameStart(old) && old.window.End == final.End })
	if i < 0 {
		i = slices.IndexFunc(d.windows, sameStart)
	}
	if i >= 0 {
		d.windows = slices.Delete(d.windows, i, i+1)
	}
}

// keepDraft adds the records of b to a draft.
func (s *sink) keepDraft(to *draft, b *frame.Batch) error {
	// The header row of CSV stays, above the drafts.
	s.chooseColumns(b)
	if err := s.prepare(s.only); err != nil {
		return err
	}
	return s.rows.Runs(b, s.reject, func(run rows.Run) error {
		for i := range run.Len() {
			if s.drafts.isFull() {
				to.omitted += run.Len() - i
				break
			}
			row := run.Row(i)
			s.drafts.rows++
			s.drafts.size += len(row.Record())
			if fault := s.addToDraft(to, row, run.Slice(i, i+1).Text()); fault != nil {
				if err := row.Reject(fault); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

// addToDraft adds a row, and the text that a renderer has made of it.
func (s *sink) addToDraft(to *draft, row rows.Row, text []byte) error {
	if s.grid != nil {
		fields, err := s.fieldsOf(row)
		if err != nil {
			return err
		}
		kept := make([]value.Member, len(fields))
		for i, m := range fields {
			kept[i] = value.Member{Name: bytes.Clone(m.Name), Value: m.Value.Clone()}
		}
		to.fields = append(to.fields, kept)
		return nil
	}
	if s.asIs() {
		text = row.Record()
	}
	to.text = append(s.escapes().Append(to.text, bytes.TrimSuffix(text, s.end)), '\n')
	return nil
}

// refit draws the drafts again after the screen has changed.
func (s *sink) refit() error {
	if !s.drafts.active {
		return nil
	}
	return s.show()
}

// redraw shows the drafts, at the size that the screen has now.
func (s *sink) redraw() error {
	if !s.drafts.active {
		return nil
	}
	s.drafts.changed = false
	var text bytes.Buffer
	omitted := s.drafts.omitted
	for _, d := range s.drafts.windows {
		text.Write(d.text)
		omitted += d.omitted
	}
	if s.grid != nil {
		if err := s.alignDrafts(&text); err != nil {
			return err
		}
	}
	return s.Screen.Draw(screen.Picture{Text: text.Bytes(), Omitted: omitted})
}

func (s *sink) alignDrafts(to io.Writer) error {
	g := s.grid.Fork(to)
	for _, d := range s.drafts.windows {
		for _, fields := range d.fields {
			if err := g.Add(fields, s.drafts.refresh); err != nil {
				return err
			}
		}
	}
	err := g.Flush()
	s.warnOfNoNumbers(g.LacksNumbers())
	return err
}
