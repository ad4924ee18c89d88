// Package jsonl skims JSON Lines: it checks many records in one call, and notes where each has the values of some paths.
//
// The records of a stream have few names, which follow each other in few orders. So a [Skimmer] remembers the text that
// it has seen between two values, such as `, "level": `, and compares the next record with that in place of parsing it.
// The ends of strings and numbers come from bitmaps.
package jsonl

import (
	"bytes"
	"encoding/binary"
	"math/bits"

	"shellstreaming/internal/record/jsontext"
	"shellstreaming/internal/record/lex"
	"shellstreaming/internal/record/skim"
	"shellstreaming/internal/record/vector"
)

// A row has the length of its record, and whether a string in it may have an escape. Then it has the start and the end of
// each path's value. Both are 0 if the record lacks the path.
const (
	lengthAt = iota
	escapesAt
	firstPathAt
)

const (
	// A page holds leastPage bytes at first, since the work on what follows a declined line is lost. It grows up to
	// mostPage, which fits in the fastest cache. A longer line has a page to itself.
	leastPage, mostPage = 128, 8 << 10
	// maxLine is the length of the longest line that is skimmed. It leaves room to look ahead at any place in 16 bits.
	maxLine = skim.MaxLine - 2*vector.Chunk
)

// Skimmer skims the records that are JSON objects. It is a [skim.Planner].
type Skimmer struct {
	// Nulls has the words and strings that stand for null, as in [jsontext.WithNulls].
	Nulls []string

	graph
	columns []*column
	// chosen is the plan of the last survey, and adopted is the one by which rows are made and read.
	chosen, adopted string
	// skimmed counts the records since the last survey, and surveyDue says after how many the next is.
	skimmed, surveyDue int

	page *vector.Page
	// size is how much of the page holds text, and nextSize how much to load next.
	size, nextSize int
}

// Skim implements [skim.Skimmer].
func (s *Skimmer) Skim(text []byte, rows []uint16, width int) (count, size int) {
	if s.root == nil || s.plan != s.adopted || s.parsed > maxParsed {
		s.graph = newGraph(s.adopted)
	}
	if s.page == nil {
		s.page = new(vector.Page)
	}
	for len(rows) >= width {
		s.load(text[size:])
		if s.size == 0 {
			break
		}
		// The page may have more lines than there are rows.
		at := 0
		for ; at < s.size && len(rows) >= width; rows = rows[width:] {
			row := rows[:width]
			clear(row)
			end := s.record(uint16(at), row)
			if end == 0 {
				s.nextSize = 0
				s.skimmed += count + 1
				return count, size + at
			}
			row[lengthAt] = end - uint16(at)
			count, at = count+1, int(end)
		}
		size += at
	}
	s.skimmed += count
	return count, size
}

// load puts the first lines of text in the page. It has none if the first is too long, or has no newline.
func (s *Skimmer) load(text []byte) {
	s.nextSize = min(max(2*s.nextSize, leastPage), mostPage)
	from := min(s.nextSize, len(text))
	// IndexByte is the faster by far, so a page ends with the line that crosses its limit.
	if rest := bytes.IndexByte(text[from:min(len(text), maxLine)], '\n'); rest >= 0 {
		s.size = from + rest + 1
	} else {
		s.size = bytes.LastIndexByte(text[:from], '\n') + 1
	}
	s.page.Load(text[:s.size])
}

// record fills the row, which is clear, of the line that starts at a place in the page. It returns the place after the
// line, or 0 if it declines it. No step passes a newline but the last, so none leaves the text.
func (s *Skimmer) record(line uint16, row []uint16) uint16 {
	p, at, from := s.page, line, &s.root.start
	row[lengthAt] = 1 // A member that is not wanted has the slot 0, which must look filled.
	for {
		e := &from.edge
		first, second := binary.LittleEndian.Uint64(p.Text[at:]), binary.LittleEndian.Uint64(p.Text[int(at)+8:])
		for first&e.masks[0] != e.words[0] || second&e.masks[1] != e.words[1] || e.size > 16 && !e.endsLike(p, at) {
			e = e.other
			if e == nil {
				e = s.parse(from, p.Text[at:s.size])
				if e == nil {
					return 0
				}
				break
			}
		}
		at += e.size
		m := e.member
		if e.closes {
			if m == nil {
				return at
			}
			if m.slot != 0 && row[m.slot+1] == 0 {
				row[m.slot+1] = at - line
			}
			from = &m.after
			continue
		}

	value:
		start := at
		switch c := p.Text[at]; {
		case c == '"':
			at++
			at += uint16(bits.TrailingZeros64(p.Specials.From(at) | 1<<vector.Reach))
			if p.Text[at] == '"' {
				at++
			} else {
				at = s.restOfString(at, row)
			}
		case c-'1' < 9 || c == '0' && p.NonDigits.From(at)&2 != 0:
			at += uint16(bits.TrailingZeros64(p.NonDigits.From(at) | 1<<vector.Reach))
			if p.Text[at] == '.' && lex.IsDigit(p.Text[int(at)+1]) {
				at++
				at += uint16(bits.TrailingZeros64(p.NonDigits.From(at) | 1<<vector.Reach))
			}
			if !endsNumber[p.Text[at]] {
				at = s.skip(start, m)
			}
		case c == '{' && m.opens:
			if m.inside == nil {
				m.inside = newObject(m)
			}
			if row[m.slot] == 0 {
				row[m.slot] = start - line
			}
			from = &m.inside.start
			continue
		case c == ' ':
			at++
			goto value
		default:
			at = s.skip(start, m)
		}
		if at == 0 {
			return 0
		}
		// Of members with the same name, the first counts.
		if row[m.slot] == 0 {
			row[m.slot], row[m.slot+1] = start-line, at-line
		}
		from = &m.after
	}
}

// endsNumber has the usual bytes after a number. Before any other, the number may go on.
var endsNumber = [256]bool{',': true, '}': true, ' ': true}

// skip passes over any value of m in the general way. It returns the place after it, or 0 to decline the record.
func (s *Skimmer) skip(at uint16, m *member) uint16 {
	text := s.page.Text[:s.size]
	end := jsontext.Skip(text, int(at), m.depth+1)
	if end < 0 {
		return 0
	}
	if c := text[at]; c == '[' || c == '{' {
		// To jsontext a newline is a blank.
		if m.leads || bytes.IndexByte(text[at:end], '\n') >= 0 {
			return 0
		}
	}
	return uint16(end)
}

// restOfString passes over a string from a place within it. It returns the place after it, or 0 if it is not valid.
func (s *Skimmer) restOfString(at uint16, row []uint16) uint16 {
	for p := s.page; ; {
		switch c := p.Text[at]; {
		case c == '"':
			return at + 1
		case c == '\\':
			_, size := jsontext.DecodeEscape(p.Text[at:s.size])
			if size == 0 {
				return 0
			}
			at += uint16(size)
			row[escapesAt] = 1
		case c < ' ':
			return 0
		}
		at += uint16(bits.TrailingZeros64(p.Specials.From(at) | 1<<vector.Reach))
	}
}
