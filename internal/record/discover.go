package record

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
)

// A table's separator and header row are found from its first rows.
const (
	sampleRows  = 32
	sampleBytes = 1 << 20
)

// separators holds the separators that a table may have without being told, one byte each.
const separators = ",;\t|"

var errUTF16 = errors.New("the text is full of NUL bytes; if it is UTF-16, give --encoding utf-16le or utf-16be")

// looksUTF16 reports whether text starts with Latin letters in UTF-16.
func looksUTF16(text []byte) bool {
	return len(text) >= 4 && (text[0] == 0 && text[2] == 0) != (text[1] == 0 && text[3] == 0)
}

// discover completes the cutter's format from the start of a table, and returns
// the length of what precedes the records. While in doubt it leaves all as it is.
func (c *Cutter) discover(buf []byte, edge Edge) (int, error) {
	if looksUTF16(buf) {
		return 0, errUTF16
	}
	spec := c.format.Spec()
	if spec.Delimiter == "" && endsLinesWithCR(buf, edge) {
		spec.Delimiter = "\r"
	}
	s := sample{text: buf, edge: edge, spec: spec, input: c.input, delim: []byte(cmp.Or(spec.Delimiter, "\n"))}
	if hasPrefix(buf, bom) {
		s.start = len(bom)
	}
	if hint := s.separatorHint(); spec.Sep == "" {
		s.spec.Sep = hint
	}
	top := s.start
	if spec.Columns == nil && !c.input.NoTitle {
		s.passRemarks()
	}
	t, err := s.choose(len(buf) > min(sampleBytes, c.maxRecord))
	switch {
	case err != nil:
		return 0, err
	case t == nil && edge == EOF: // nothing but blank rows
		return len(buf), nil
	case t == nil && len(buf) > c.maxRecord:
		return 0, fmt.Errorf("no header row ends in the first %s; check the line ends and quotes, or raise --max-record", sizeText(c.maxRecord))
	case t == nil:
		return 0, nil
	case t.doubt:
		return 0, s.headerDoubt(t)
	}
	spec.Sep = string(t.sep)
	used := top
	if spec.Columns == nil {
		head := t.rows[t.head]
		if head.err != nil {
			return 0, fmt.Errorf("the header row: %w", c.explain(buf[head.start:head.end], head.err))
		}
		used = head.end
		spec.Header = bytes.Clone(bytes.TrimSuffix(buf[head.start:head.end], s.delim))
		spec.Columns, spec.Padded = t.names(), t.padded()
		c.input.OwnHeader = true
		c.warnOfHeader(&s, t)
	}
	f, err := New(spec)
	if err != nil {
		return 0, err
	}
	f, err = f.WithDecimalMarks(t.rows[t.head:])
	if err != nil {
		return 0, err
	}
	c.setFormat(f)
	c.Line += int64(bytes.Count(buf[:used], s.delim))
	return used, nil
}

func (c *Cutter) warnOfHeader(s *sample, t *reading) {
	head := t.rows[t.head]
	line := c.Line + int64(s.linesBefore(head))
	top := t.rows[0].start
	if len(s.remarks) > 0 {
		top = s.remarks[0]
	}
	if top < head.start {
		title, _, _ := bytes.Cut(s.text[top:], s.delim)
		c.warn("line %d is taken for the header row; what is above it is skipped, from %s", line, quote(bytes.TrimSpace(title)))
	} else if head.IsAllNumbers() && !c.input.NoTitle {
		c.warn("line %d is taken for the header row, but looks like data; if it is, name the fields with --columns", line)
	}
}

func (s *sample) linesBefore(r sampleRow) int { return bytes.Count(s.text[:r.start], s.delim) }

// headerDoubt returns the error for a table whose header may be its first row, or a later one.
func (s *sample) headerDoubt(t *reading) error {
	first, later := s.linesBefore(t.rows[0]), s.linesBefore(t.rows[t.head])
	toKeep := fmt.Sprintf("--skip %d", first)
	if len(t.rows[0].cells) == 1 && len(t.rows[t.head].cells) > 1 {
		// One column needs a separator that it does not hold.
		absent := ","
		if string(t.sep) == absent {
			absent = "tab"
		}
		toKeep += " --sep " + absent
	}
	return fmt.Errorf("the header row may be line %d or line %d; give %s for the first, or --skip %d to pass over all above the second", first+1, later+1, toKeep, later)
}

// endsLinesWithCR reports whether lines end with a carriage return alone, as old Macs wrote them.
func endsLinesWithCR(buf []byte, edge Edge) bool {
	buf = buf[:min(len(buf), sampleBytes)]
	quoted := false
	for i, c := range buf {
		switch {
		case c == '"':
			quoted = !quoted
		case quoted:
		case c == '\n':
			return false
		case c == '\r':
			rest := bytes.TrimLeft(buf[i:], "\r")
			return len(rest) == 0 && edge == EOF || len(rest) > 0 && rest[0] != '\n'
		}
	}
	return false
}
