package record

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
)

// sample is the start of a table.
type sample struct {
	text  []byte
	start int
	edge  Edge
	spec  Spec
	input Input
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
		case s.input.IsComment(line) || len(trimBlanks(line)) == 0:
		case line[0] == '#' && (len(line) == 1 || strings.IndexByte(" #!\r", line[1]) >= 0):
			s.remarks = append(s.remarks[:min(len(s.remarks), 1)], s.start)
		default:
			return
		}
		s.start += len(line) + len(s.delim)
	}
}

// sampleRow is a row that is not empty.
type sampleRow struct {
	start, end int
	cells      [][]byte
	reach      int  // how many cells there are up to the last that is not empty
	filled     int  // how many are not empty
	afterGap   bool // an empty row precedes it
	tight      bool // a separator has no space beside it, and no quote after it
	spaced     bool // a cell that is not in quotes has blanks around it
	prose      bool // it has separators, and a space after each, as a sentence does
	// bare is the text of the cells that are not in quotes.
	bare []byte
	err  error
}

// reading is a sample as one separator parts it.
type reading struct {
	sep []byte
	// usual says that the separator is the format's own, or was named.
	usual bool
	rows  []sampleRow
	head  int // the header row
	fit   int // how many rows from there on are as wide as it; 0 if it is one cell
	// doubt says that the first row may be the header just as well.
	doubt bool
}

// read parts at most so many rows, from start on.
func (s *sample) read(sep string, start, most int) *reading {
	t := &reading{sep: []byte(sep)}
	spec := s.spec
	spec.Sep = sep
	b := bounds{delim: s.delim, isTable: true, table: spec.Dialect(), max: sampleBytes}
	b.table.width = len(s.spec.Columns)
	gap := false
	for at := start; at < len(s.text) && len(t.rows) < most; {
		if s.input.IsComment(s.text[at:]) {
			line, _, _ := bytes.Cut(s.text[at:], s.delim)
			at += len(line) + len(s.delim)
			continue
		}
		n, _, _ := b.next(s.text[at:], s.edge, false)
		if n < 0 {
			break
		}
		text := trimEnd(s.text[at:at+n], s.delim)
		row := b.table.sampleRow(text)
		row.start, row.end, row.afterGap = at, at+n, gap
		at += n
		// Quotes around just one of its cells mark an empty row as data.
		gap = row.reach == 0 && (b.table.isEmpty(text) || bytes.HasSuffix(text, []byte(`""`)))
		if row.reach > 0 {
			t.rows = append(t.rows, row)
		}
		if b.table.width < 2 {
			b.table.width = len(row.cells)
		}
	}
	return t
}

func (d dialect) sampleRow(whole []byte) (row sampleRow) {
	d.nulls = nil // they may be names
	var cells arena
	row.prose = !isBlank(d.sep[0])
	for text := whole; text != nil && len(row.cells) <= MaxFields; {
		cell, rest, err := d.cutCellOf(whole, text, &cells)
		own := bytes.TrimSuffix(text[:len(text)-len(rest)], d.sep)
		row.spaced = row.spaced || hasPrefix(own, " ") || bytes.HasSuffix(own, []byte{' '})
		row.tight = row.tight || len(rest) > 0 && rest[0] != ' ' && rest[0] != '"' && !bytes.HasSuffix(own, []byte{' '})
		row.prose = row.prose && (rest == nil || hasPrefix(rest, " "))
		if err != nil || len(cell) == len(own) || !hasPrefix(own, `"`) && !hasPrefix(own, "$'") {
			row.bare = append(row.bare, own...)
		}
		text, row.err = rest, err
		row.cells = append(row.cells, cell)
		if len(trimBlanks(cell)) > 0 || row.err != nil {
			row.reach, row.filled = len(row.cells), row.filled+1
		}
	}
	row.prose = row.prose && len(row.cells) > 1
	return row
}

// readings returns the sample as each separator that it may have parts it, the usual one first.
func (s *sample) readings() []*reading {
	d := s.spec.Dialect()
	sep := string(d.sep)
	usual := s.read(sep, s.start, sampleRows)
	usual.usual = true
	all := []*reading{usual}
	tabbed := d.lenient && slices.ContainsFunc(usual.rows, func(r sampleRow) bool { return len(r.cells) > 1 })
	if len(usual.rows) == 0 || s.spec.Sep != "" || tabbed {
		return all
	}
	for _, other := range strings.Split(separators, "") {
		if other != sep && bytes.Contains(s.text[s.start:usual.rows[len(usual.rows)-1].end], []byte(other)) {
			if t := s.read(other, s.start, sampleRows); len(t.rows) > 0 {
				all = append(all, t)
			}
		}
	}
	return all
}

// choose returns the best reading, or nil if it needs more rows. full says that it gets no more.
func (s *sample) choose(full bool) (*reading, error) {
	all := s.readings()
	usual := all[0]
	switch {
	case len(usual.rows) == 0 && len(s.remarks) > 0 && s.edge == EOF: // a header row such as "# of items", and no other
		s.start = s.remarks[len(s.remarks)-1]
		s.remarks = s.remarks[:len(s.remarks)-1]
		return s.choose(full)
	case len(usual.rows) == 0:
		return nil, nil
	case s.spec.Columns != nil:
		return byWidth(all, len(s.spec.Columns)), nil
	}
	best, rival := usual, (*reading)(nil)
	usual.findHeader(s.input.NoTitle)
	for _, t := range all[1:] {
		t.findHeader(s.input.NoTitle)
		switch {
		case s.spec.Syntax == SyntaxTSV && t.fit < len(t.rows): // one column of TSV may hold any text
		case t.head == 0 && !bytes.Contains(usual.rows[0].bare, t.sep): // it only stands in quoted names
		case t.rows[0].err != nil && usual.rows[0].err == nil: // the quotes do not fit it
		case t.fit > best.fit || t.fit == best.fit && t.fit > 0 && t.head < best.head:
			best, rival = t, nil
		case t.fit == best.fit && t.fit > 0 && t.head == best.head:
			rival = t
		}
	}
	evident := best.head == 0 && best.fit >= 2 && rival == nil && len(s.remarks) == 0 && !best.startsWithSentence() && !best.mayAwaitRows()
	if !evident && s.edge == More && !full && len(usual.rows) < sampleRows {
		return nil, nil
	}
	// A pause settles nothing while that would give no record.
	if s.edge == Pause && !full && slices.ContainsFunc(all, (*reading).mayAwaitRows) {
		return nil, nil
	}
	if rival != nil {
		return nil, fmt.Errorf("the separator may be %q or %q; name it with --sep", best.sep, rival.sep)
	}
	if len(s.remarks) > 0 && best.head == 0 {
		if rows := s.read(string(best.sep), s.remarks[len(s.remarks)-1], 2).rows; len(rows) == 2 && !rows[1].afterGap {
			best.weighRemark(rows[0])
		}
	}
	return best, nil
}

// byWidth returns the first reading whose first row has so many cells, or else the first that parts it at all.
func byWidth(all []*reading, columns int) *reading {
	for _, t := range all {
		if len(t.rows[0].cells) == columns && t.rows[0].err == nil {
			return t
		}
	}
	for _, t := range all {
		if len(t.rows[0].cells) > 1 && columns > 1 {
			return t
		}
	}
	return all[0]
}
