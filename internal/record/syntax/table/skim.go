package table

import (
	"bytes"
	"math/bits"
	"slices"

	"shellstreaming/internal/record/lex"
	"shellstreaming/internal/record/skim"
	"shellstreaming/internal/record/value"
	"shellstreaming/internal/record/vector"
)

// A skimmer looks at one block of text at a time. After a declined line the blocks start small, since the work on the rest
// of a block is then lost. They grow to a size that stays in the cache, and beyond that only for a longer line.
const (
	leastBlock = 2 * vector.Chunk
	usualBlock = 8 << 10
)

// skimmer takes the rows of a table that are one line, and have just as many cells as its header. The offsets of a row
// are its length, and then the end of each cell, with any quotes.
type skimmer struct {
	Dialect
	header []byte
	// cells is how many a row has. Those after the columns have no name, and must be empty.
	columns, cells int
	// doubtful holds the first bytes of the rows that need a second look.
	doubtful lex.ByteSet
	// block is the size of the next block, and lineSize that of an average line in the last one.
	block, lineSize int

	marks  []vector.Marks
	bitmap []uint64
	ends   []uint16
}

// NewSkimmer returns a skimmer for a table with so many columns and that header row, or nil if the dialect has none.
func (d Dialect) NewSkimmer(columns int, header []byte) skim.Skimmer {
	if len(d.Sep) != 1 || bytes.ContainsAny(d.Sep, "\"\r\n") || d.Escape != 0 || d.Width < columns {
		return nil
	}
	s := &skimmer{Dialect: d, header: header, columns: columns, cells: d.Width, block: leastBlock, lineSize: usualBlock}
	for c := range s.doubtful {
		s.doubtful[c] = lex.IsBlank(byte(c)) || s.cells > columns
	}
	s.doubtful[d.Sep[0]], s.doubtful['"'], s.doubtful[lex.BOM[0]] = true, true, true
	for name := range bytes.SplitSeq(header, d.Sep) {
		if bare := bytes.TrimLeft(name, `"`); len(bare) > 0 {
			s.doubtful[bare[0]] = true
		}
	}
	return s
}

// Width implements [skim.Skimmer].
func (s *skimmer) Width([]byte) int { return 1 + s.cells }

// Skim implements [skim.Skimmer].
func (s *skimmer) Skim(text []byte, rows []uint16, width int) (count, size int) {
	for most := len(rows) / width; count < most; {
		wanted := min(s.block, (most-count+1)*s.lineSize)
		block := text[size:min(size+wanted, len(text))]
		if bytes.IndexByte(block, '\n') < 0 {
			n := bytes.IndexByte(text[size:min(size+skim.MaxLine, len(text))], '\n')
			if n < 0 {
				break
			}
			block = text[size:][:n+1]
		}
		n, used := s.skimBlock(block, rows[count*width:most*width])
		count, size = count+n, size+used
		if count < most && bytes.IndexByte(block[used:], '\n') >= 0 {
			s.block = leastBlock
			break
		}
		s.block, s.lineSize = min(2*s.block, usualBlock), used/n+1
	}
	return count, size
}

// skimBlock fills rows from the start of block, up to a line that it declines or that does not end in the block.
func (s *skimmer) skimBlock(block []byte, rows []uint16) (count, size int) {
	s.ends = slices.Grow(s.ends[:0], len(block)+2*vector.Chunk)
	hasQuote := bytes.IndexByte(block, '"') >= 0
	if hasQuote && !s.Lenient {
		s.ends = vector.SetBits(s.ends, s.endsOutsideQuotes(block))
	} else {
		s.ends = vector.Places(s.ends, block, vector.Set{s.Sep[0], '\n', '\n', '\n'})
	}
	count, size = vector.Rows(rows, s.ends, s.cells, block)
	// Short rows may add up to the cells of a whole one, and then there are more newlines than rows.
	lookAtAll := hasQuote && s.Lenient || bytes.Count(block[:size], []byte{'\n'}) != count
	width, start := 1+s.cells, 0
	for i := range count {
		end := start + int(rows[i*width])
		if (lookAtAll || s.doubtful[block[start]]) && !s.isData(block[start:end], rows[i*width:][:width], lookAtAll) {
			return i, start
		}
		start = end
	}
	return count, size
}

// isData reports whether a line that has the offsets in row is sure to be a row of data. Only if thorough is set does it
// make sure that it is one line, which leaves no quote open.
func (s *skimmer) isData(line []byte, row []uint16, thorough bool) bool {
	text := line[:row[s.cells]]
	if thorough && (bytes.IndexByte(line, '\n') < len(line)-1 || s.ScanLine(text, false) != nil) {
		return false
	}
	namelessAreEmpty := int(row[s.cells]-row[s.columns]) == s.cells-s.columns
	return namelessAreEmpty && !s.IsEmpty(text) && !s.HasCellsOf(text, s.header, s.cells)
}

// endsOutsideQuotes returns a bitmap of the separators and newlines that end the cells of a block of CSV. It stops at the
// first quote that neither encloses a whole cell nor is doubled in one, and at the first newline in a cell.
func (s *skimmer) endsOutsideQuotes(block []byte) []uint64 {
	chunks := len(block)/vector.Chunk + 1
	s.marks, s.bitmap = slices.Grow(s.marks[:0], chunks), slices.Grow(s.bitmap[:0], chunks)
	marks := vector.Bitmaps(s.marks, block, vector.Set{s.Sep[0], '\n', '"', '\r'})
	bitmap := s.bitmap[:len(marks)]
	// Each of these has a bit for each byte of a chunk. The next chunk needs the highest.
	var quoted, closing, closingReturn uint64
	border := uint64(1) << 63
	for i := range marks {
		seps, newlines, quotes, returns := marks[i][0], marks[i][1], marks[i][2], marks[i][3]
		if quotes|(quoted|closing|closingReturn)>>63 == 0 {
			border = seps | newlines
			bitmap[i] = border
			continue
		}
		quoted = parities(quotes) ^ -(quoted >> 63)
		borders := seps | newlines | quotes
		afterBorder, afterClosing := borders<<1|border>>63, quotes&^quoted<<1|closing>>63
		afterReturn := afterClosing&returns<<1 | closingReturn>>63
		border, closing, closingReturn = borders, quotes&^quoted, afterClosing&returns

		bitmap[i] = (seps | newlines) &^ quoted
		if odd := quoted&(newlines|quotes&^afterBorder) | afterClosing&^(borders|returns) | afterReturn&^newlines; odd != 0 {
			bitmap[i] &= 1<<bits.TrailingZeros64(odd) - 1
			return bitmap[:i+1]
		}
	}
	return bitmap
}

// parities sets each bit at which an odd number of the bits of word, up to and with that one, are set.
func parities(word uint64) uint64 {
	word ^= word << 1
	word ^= word << 2
	word ^= word << 4
	word ^= word << 8
	word ^= word << 16
	return word ^ word<<32
}

// Column implements [skim.Skimmer].
func (s *skimmer) Column(_ string, cell int) skim.Column {
	decodesAll := s.Padded || s.BareNull
	return func(t *skim.Tile, values []value.Value) {
		if needDecoding := cutCells(t, cell, values); !needDecoding && !decodesAll {
			return
		}
		for i := range t.Starts {
			v := &values[i*t.Stride]
			switch text := v.Bytes(); {
			case len(text) >= len(`""`) && text[0] == '"' && text[1] != '\'' && bytes.IndexByte(text[1:], '"') == len(text)-2:
				*v = value.OfUntyped(text[1 : len(text)-1]) // it has no doubled quote, and no guard
			case decodesAll || len(text) > 0 && MayNeedDecoding(text[0]):
				*v = s.valueOf(text, t.Arena)
			}
		}
	}
}

// cutCells gives each record of a tile the text of one cell as its value, and reports whether some may need decoding. Its
// loop makes no call, so that the processor can fetch the text of many records at once.
func cutCells(t *skim.Tile, cell int, values []value.Value) (needDecoding bool) {
	place, slot := cell, 0
	for _, start := range t.Starts {
		from, to := uint(start), uint(start)+uint(t.Rows[place+1])
		if cell > 0 {
			from += uint(t.Rows[place]) + 1
		}
		if MayNeedDecoding(t.Text[from]) {
			needDecoding = true
		}
		values[slot] = value.OfUntyped(t.Text[from:to])
		place, slot = place+t.Width, slot+t.Stride
	}
	return needDecoding
}

// valueOf decodes one cell of a skimmed row.
func (s *skimmer) valueOf(text []byte, a *lex.Arena) value.Value {
	cell, _, _ := s.cutCell(text, a) // a row with a faulty cell is not skimmed
	if cell == nil && s.BareNull {
		return value.Value{}
	}
	return value.OfUntyped(cell)
}
