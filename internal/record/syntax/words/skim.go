package words

import (
	"bytes"
	"math/bits"
	"strconv"

	"shellstreaming/internal/record/lex"
	"shellstreaming/internal/record/skim"
	"shellstreaming/internal/record/value"
	"shellstreaming/internal/record/vector"
)

// mostWords is the last word that a skimmer finds. Rows for a later one could be much larger than their lines.
const mostWords = 128

// Skimmer finds the words of lines, as far as the last that a column was asked for. The offsets of a line are its
// length, and then the start and the end of each word. A word that the line lacks is empty.
type Skimmer struct {
	// Columns is how many columns blanks part a line into. If it is 0, cell 0 is the whole line, and cell N is the word $N.
	Columns int
	words   int
}

// Width implements [skim.Skimmer].
func (s *Skimmer) Width([]byte) int { return 1 + 2*s.words }

// Plan implements [skim.Planner].
func (s *Skimmer) Plan() string { return strconv.Itoa(s.words) }

// Adopt implements [skim.Planner].
func (s *Skimmer) Adopt(plan string) bool {
	words, err := strconv.Atoi(plan)
	return err == nil && words >= s.words
}

// Skim implements [skim.Skimmer].
func (s *Skimmer) Skim(text []byte, rows []uint16, width int) (count, size int) {
	for ; len(rows) >= width; rows = rows[width:] {
		rest := text[size:]
		n := bytes.IndexByte(rest[:min(len(rest), skim.MaxLine)], '\n')
		if n < 0 || s.Columns > 0 && lex.SkipBlanks(rest[:n], 0) == n {
			break
		}
		rows[0] = uint16(n + 1)
		if width > 1 {
			findEdges(rows[1:width], rest, n)
		}
		count, size = count+1, size+n+1
	}
	return count, size
}

// findEdges fills edges with the starts and ends of the words in text, whose first line ends at newline. Those that the
// line lacks are at its end.
func findEdges(edges []uint16, text []byte, newline int) {
	var marks [1]vector.Marks
	blanks := ^uint64(0)
	for at := 0; ; at += vector.Chunk {
		m := &vector.Bitmaps(marks[:], text[at:min(at+vector.Chunk, len(text))], vector.Set{' ', '\t', '\r', '\n'})[0]
		before := blanks >> 63
		blanks = m[0] | m[1] | m[2] | m[3]
		changes := blanks ^ (blanks<<1 | before)
		if newline < at+vector.Chunk {
			end := uint64(1) << (newline % vector.Chunk)
			for i := range edges {
				edges[i] = uint16(at + bits.TrailingZeros64(changes|end))
				changes &= changes - 1
			}
			return
		}
		found := min(bits.OnesCount64(changes), len(edges))
		for i := range found {
			edges[i] = uint16(at + bits.TrailingZeros64(changes))
			changes &= changes - 1
		}
		edges = edges[found:]
		if len(edges) == 0 {
			return
		}
	}
}

// Column implements [skim.Skimmer].
func (s *Skimmer) Column(_ string, cell int) skim.Column {
	word := cell
	if s.Columns > 0 {
		word++
	}
	switch {
	case word == 0:
		return wholeLines
	case word > mostWords:
		return nil
	}
	s.words = max(s.words, word)
	takesRest := word == s.Columns
	return func(t *skim.Tile, values []value.Value) {
		for i, start := range t.Starts {
			line, row := t.Text[start:], t.Rows[i*t.Width:]
			switch from, to := row[2*word-1], row[2*word]; {
			case from == to:
				values[i*t.Stride] = value.Value{}
			case takesRest:
				values[i*t.Stride] = value.OfUntyped(lex.TrimBlanks(line[from:row[0]]))
			default:
				values[i*t.Stride] = value.OfUntyped(line[from:to])
			}
		}
	}
}

func wholeLines(t *skim.Tile, values []value.Value) {
	for i, start := range t.Starts {
		values[i*t.Stride] = value.OfUntyped(lex.TrimNewline(t.Text[start:][:t.Rows[i*t.Width]]))
	}
}
