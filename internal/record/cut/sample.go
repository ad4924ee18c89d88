package cut

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"shellstreaming/internal/record"
	"shellstreaming/internal/record/lex"
	"shellstreaming/internal/record/syntax/table"
)

// sample is the start of a table.
type sample struct {
	text  []byte
	start int
	edge  Edge
	spec  record.Spec
	input record.Input
	delim []byte
	// remarks has the places of the lines before start that look like comments, though no option says so.
	remarks []int
}

// separatorHint passes over a first line such as "sep=;", which spreadsheets obey, and returns what it names.
func (s *sample) separatorHint() string {
	line, _, found := bytes.Cut(s.text[s.start:], s.delim)
	hint := bytes.Trim(line, "\"\r")
	if !found || len(hint) != len("sep=;") || !bytes.EqualFold(hint[:4], []byte("sep=")) {
		return ""
	}
	s.start += len(line) + len(s.delim)
	return string(hint[4:])
}

// passRemarks passes over lines such as "# exported by hand". The last of them may yet prove to be the header row.
func (s *sample) passRemarks() {
	for {
		line, _, ended := bytes.Cut(s.text[s.start:], s.delim)
		switch {
		case !ended:
			return
		case s.input.IsComment(line) || len(lex.TrimBlanks(line)) == 0:
		case line[0] == '#' && (len(line) == 1 || strings.IndexByte(" #!\r", line[1]) >= 0):
			s.remarks = append(s.remarks[:min(len(s.remarks), 1)], s.start)
		default:
			return
		}
		s.start += len(line) + len(s.delim)
	}
}

// read parts at most so many rows, from start on.
func (s *sample) read(sep string, start, most int) *table.Reading {
	t := &table.Reading{Sep: []byte(sep)}
	spec := s.spec
	spec.Sep = sep
	b := bounds{delim: s.delim, isTable: true, table: spec.Dialect(), max: sampleBytes}
	b.table.Width = len(s.spec.Columns)
	gap := false
	for at := start; at < len(s.text) && len(t.Rows) < most; {
		if s.input.IsComment(s.text[at:]) {
			line, _, _ := bytes.Cut(s.text[at:], s.delim)
			at += len(line) + len(s.delim)
			continue
		}
		n, _, _ := b.next(s.text[at:], s.edge, false)
		if n < 0 {
			break
		}
		text := lex.TrimEnd(s.text[at:at+n], s.delim)
		row := b.table.Row(text)
		row.Start, row.End, row.AfterGap = at, at+n, gap
		at += n
		// Quotes around just one of its cells mark an empty row as data.
		gap = row.Reach == 0 && (b.table.IsEmpty(text) || bytes.HasSuffix(text, []byte(`""`)))
		if row.Reach > 0 {
			t.Rows = append(t.Rows, row)
		}
		if b.table.Width < 2 {
			b.table.Width = len(row.Cells)
		}
	}
	return t
}

// readings returns the sample as each separator that it may have parts it, the usual one first.
func (s *sample) readings() []*table.Reading {
	d := s.spec.Dialect()
	sep := string(d.Sep)
	usual := s.read(sep, s.start, sampleRows)
	usual.Usual = true
	all := []*table.Reading{usual}
	tabbed := d.Lenient && slices.ContainsFunc(usual.Rows, func(r table.Row) bool { return len(r.Cells) > 1 })
	if len(usual.Rows) == 0 || s.spec.Sep != "" || tabbed {
		return all
	}
	for _, other := range strings.Split(table.Separators, "") {
		if other != sep && bytes.Contains(s.text[s.start:usual.Rows[len(usual.Rows)-1].End], []byte(other)) {
			if t := s.read(other, s.start, sampleRows); len(t.Rows) > 0 {
				all = append(all, t)
			}
		}
	}
	return all
}

// choose returns the best reading, or nil if it needs more rows. full says that the sample cannot grow any further.
func (s *sample) choose(full bool) (*table.Reading, error) {
	all := s.readings()
	usual := all[0]
	switch {
	case len(usual.Rows) == 0 && len(s.remarks) > 0 && s.edge == EOF: // a header row such as "# of items", and no other
		s.start = s.remarks[len(s.remarks)-1]
		s.remarks = s.remarks[:len(s.remarks)-1]
		return s.choose(full)
	case len(usual.Rows) == 0:
		return nil, nil
	case s.spec.Columns != nil:
		return byWidth(all, len(s.spec.Columns)), nil
	}
	best, rival := usual, (*table.Reading)(nil)
	usual.FindHeader(s.input.NoTitle)
	for _, t := range all[1:] {
		t.FindHeader(s.input.NoTitle)
		switch {
		case s.spec.Syntax == record.SyntaxTSV && t.Fit < len(t.Rows): // one column of TSV may hold any text
		case t.Head == 0 && !bytes.Contains(usual.Rows[0].Bare, t.Sep): // the separator occurs only inside quoted names
		case t.Rows[0].Err != nil && usual.Rows[0].Err == nil: // the quotes do not fit it
		case t.Fit > best.Fit || t.Fit == best.Fit && t.Fit > 0 && t.Head < best.Head:
			best, rival = t, nil
		case t.Fit == best.Fit && t.Fit > 0 && t.Head == best.Head:
			rival = t
		}
	}
	evident := best.Head == 0 && best.Fit >= 2 && rival == nil && len(s.remarks) == 0 && !best.StartsWithSentence() && !best.MayAwaitRows()
	if !evident && s.edge == More && !full && len(usual.Rows) < sampleRows {
		return nil, nil
	}
	// At a pause, keep waiting if the last row may be the header, since deciding now would give no record anyway.
	if s.edge == Pause && !full && slices.ContainsFunc(all, (*table.Reading).MayAwaitRows) {
		return nil, nil
	}
	if rival != nil {
		return nil, fmt.Errorf("the separator may be %q or %q; name it with --sep", best.Sep, rival.Sep)
	}
	if len(s.remarks) > 0 && best.Head == 0 {
		if rows := s.read(string(best.Sep), s.remarks[len(s.remarks)-1], 2).Rows; len(rows) == 2 && !rows[1].AfterGap {
			best.WeighRemark(rows[0])
		}
	}
	return best, nil
}

// byWidth returns the first reading whose first row has so many cells, or else the first that parts it at all.
func byWidth(all []*table.Reading, columns int) *table.Reading {
	for _, t := range all {
		if len(t.Rows[0].Cells) == columns && t.Rows[0].Err == nil {
			return t
		}
	}
	for _, t := range all {
		if len(t.Rows[0].Cells) > 1 && columns > 1 {
			return t
		}
	}
	return all[0]
}
