package cut

import (
	"bytes"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/record"
)

// Piece is what one cut gave. It points into the input and the cutter, and lasts until the next cut.
type Piece struct {
	Records frame.Records
	// Runs says where in the input the records stood.
	Runs []Run
	// Format is that of the records. A table's may not be known yet.
	Format *record.Format
	// Again says that the cut stopped where the format changes, or at a gap. The input that it left unused needs another cut.
	Again bool
	// Used is how many bytes of input are dealt with.
	Used    int
	Rejects []Reject
	// Warnings tell of things in the input that cost no record, such as a title that was passed over.
	Warnings []string
}

// Reject is a record that does not fit the format.
type Reject struct {
	Line  int64  // where it starts, from 1
	Index int    // how many of the piece's records come before it
	Text  []byte // without its end; only the start of a record that is too long
	Err   error
}

// maxRuns is how many runs a [Piece] tells apart. More would make its batches small.
const maxRuns = 9

// Run is a series of records that stood one after another in the input, so that the line of each can be worked out.
type Run struct {
	Count int
	// Line is where the first of them starts.
	Line int64
	// Follows says that no line was left out just before the first record. Exact says that none was left out between the
	// records.
	Follows, Exact bool
}

// gather collects the records of a cut. It copies them only if there are gaps between them.
type gather struct {
	buf        []byte
	start, end int // the latest records in buf
	copied     []byte
	count      int
	// lens has the length of each record, but only once one has come that is not a line.
	lens []uint32
	// offsets has no width until a record has been skimmed, and may lack the rows of the latest records, which were not.
	// Its rows lie in spare, unless they are still those of a scout.
	offsets  frame.Offsets
	spare    []uint16
	borrowed bool

	runs []Run
	// earlierRuns counts the runs of the cuts that this one goes on from. goesOn says that the next goes on from this.
	earlierRuns int
	goesOn      bool
	// nextLine is the line after the last record. It is kept from one cut to the next.
	nextLine int64
}

func (g *gather) begin(buf []byte) {
	if !g.borrowed && cap(g.offsets.Rows) > cap(g.spare) {
		g.spare = g.offsets.Rows
	}
	earlierRuns := 0
	if g.goesOn {
		earlierRuns = g.earlierRuns + len(g.runs)
	}
	*g = gather{
		buf: buf, copied: g.copied[:0], lens: g.lens[:0], spare: g.spare[:0],
		runs: g.runs[:0], earlierRuns: earlierRuns, nextLine: g.nextLine,
	}
}

// isAtGap reports whether a record on this line would start a further run.
func (g *gather) isAtGap(line int64) bool {
	return line != g.nextLine && g.count > 0 && g.earlierRuns+len(g.runs) < maxRuns
}

// add takes the record buf[start:end]. isLine says that it is one line, ended by a newline if at all. Several such
// lines may be added at once.
func (g *gather) add(start, end int, isLine bool) {
	g.measure(g.buf[start:end], isLine)
	if start != g.end {
		g.copied = append(g.copied, g.buf[g.start:g.end]...)
		g.start = start
	}
	g.end = end
}

// addCopy takes a record that is not in buf.
func (g *gather) addCopy(rec []byte, isLine bool) {
	g.measure(rec, isLine)
	g.copied = append(append(g.copied, g.buf[g.start:g.end]...), rec...)
	g.start = g.end
}

// measure keeps lens up to date with the text that is about to be added.
func (g *gather) measure(text []byte, isLine bool) {
	if len(g.lens) == 0 && !isLine {
		g.measureLines(g.copied)
		g.measureLines(g.buf[g.start:g.end])
	}
	if !isLine {
		g.lens = append(g.lens, uint32(len(text)))
	} else if len(g.lens) > 0 {
		g.measureLines(text)
	}
}

func (g *gather) measureLines(text []byte) {
	for line := range bytes.Lines(text) {
		g.lens = append(g.lens, uint32(len(line)))
	}
}

// ownOffsets returns the offsets with a row for each record so far, ready for more. They must have a width.
func (g *gather) ownOffsets() *frame.Offsets {
	if g.borrowed {
		g.offsets.Rows, g.borrowed = append(g.spare[:0], g.offsets.Rows...), false
	}
	if len(g.offsets.Rows) < g.count*g.offsets.Width {
		g.offsets.Decline(g.count - g.offsets.Len())
	}
	return &g.offsets
}

// addOffsets takes rows from to to-1 of a scout's, for the records that are about to be added. All that come in one cut are of
// one kind.
func (g *gather) addOffsets(found *frame.Offsets, from, to int) {
	if g.count == 0 {
		g.offsets, g.borrowed = found.Slice(from, to), true
		return
	}
	if g.offsets.Width == 0 {
		g.offsets, g.borrowed = found.Slice(0, 0), true
	}
	own := g.ownOffsets()
	own.Rows = append(own.Rows, found.Rows[from*found.Width:to*found.Width]...)
}

// place counts the records that were just added. They start at line, and have so many lines between them.
func (g *gather) place(count int, line int64, lines int) {
	follows := line == g.nextLine
	if runs := g.earlierRuns + len(g.runs); len(g.runs) == 0 || !follows && runs < maxRuns {
		g.runs = append(g.runs, Run{Line: line, Follows: follows, Exact: runs < maxRuns-1})
	}
	g.runs[len(g.runs)-1].Count += count
	g.count += count
	g.nextLine = line + int64(lines)
}

func (g *gather) records() frame.Records {
	r := frame.Records{Data: g.buf[g.start:g.end:g.end], Count: g.count}
	if len(g.copied) > 0 {
		g.copied = append(g.copied, r.Data...)
		r.Data = g.copied
	}
	if len(g.lens) > 0 {
		r.Lens = g.lens
	}
	r.Offsets = g.offsets
	if len(g.offsets.Rows) > 0 && g.offsets.Len() < g.count {
		r.Offsets = *g.ownOffsets()
	}
	return r
}
