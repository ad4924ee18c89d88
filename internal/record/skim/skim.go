// Package skim says what a syntax must offer so that its usual records can be read many at a time.
//
// A [Skimmer] runs over lines and gives each a row of offsets: first the line's length with its newline, then whatever
// places the syntax chooses, counted from the line's start. A line that has a row is a well-formed record. Any other is
// declined, and goes the general way, one record at a time. So a skimmer may decline whatever it likes, but what it takes
// must be read just as the general way would.
//
// The rows travel with their records, and a [Column] makes one field's values from them.
package skim

import (
	"math"
	"runtime"

	"shellstreaming/internal/record/lex"
	"shellstreaming/internal/record/value"
)

// MaxLine is the length of the longest line that can have a row.
const MaxLine = math.MaxUint16

// Skimmer finds the offsets of one format's lines. It belongs to one goroutine.
type Skimmer interface {
	// Width returns how many offsets a row should have, the length included, for lines like those that start text.
	Width(text []byte) int
	// Skim fills a row for each line from the start of text. It stops when rows is full, and before the first line that
	// it declines. It must decline a line that has no newline, is longer than MaxLine, is not a whole record, or is no
	// record at all, as a blank line and a table's header row are not. It returns the number of lines and their size.
	//
	// It is called again after each declined line, so it should not look far beyond the line at which it stops. It may
	// write to all of rows.
	Skim(text []byte, rows []uint16, width int) (count, size int)
	// Column returns the reader of a field, or nil if only the general way can read it. cell is the field's place among the
	// format's names, or -1 where records name their own fields. For the word $N of plain lines it is N.
	Column(name string, cell int) Column
}

// Planner is a Skimmer that chooses anew what the places in a row are, at each call of Width. It may go by the text, and by
// the columns that it has been asked for.
type Planner interface {
	// Plan describes the latest choice, in at most a few kilobytes.
	Plan() string
	// Adopt makes the columns read rows that were made by that plan, until the next call of Width or Adopt. It reports
	// false if such rows lack one of the columns, and the lines are then skimmed again.
	Adopt(plan string) bool
}

// Column sets values[i*t.Stride] to a field of each record i of t, or declines the record. It gives the value that the
// syntax gives, such as untyped text or null for a table's cell. The caller applies --type, and to cells --null-as.
//
// The rows may come from another skimmer of the same format, in another process.
type Column func(t *Tile, values []value.Value)

// Tile is some records that follow each other and have all been skimmed. It is small enough to stay in the cache.
type Tile struct {
	// Record i starts at Text[Starts[i]], and has the row Rows[i*Width:][:Width].
	Text   []byte
	Starts []uint32
	Rows   []uint16
	Width  int
	// Stride is the distance between the values of two records.
	Stride int
	// Arena holds text that had to be decoded, for as long as the values last.
	Arena *lex.Arena

	// Declined has the records for which Decline was called, in no order. Lacked says that Absent was called.
	Declined []int
	Lacked   bool
}

// Fetch brings the text at one place of each row into the cache. The place must lie within the line. Records that another core
// has written are far away, and a column that is about to read or hand out such text would otherwise wait for each in turn.
func (t *Tile) Fetch(place int) {
	// Reading the bytes has proved a little quicker than instructions that only ask for them.
	text, rows, width := t.Text, t.Rows[place:], t.Width
	var sum byte
	for i, start := range t.Starts {
		sum += text[start+uint32(rows[i*width])]
	}
	runtime.KeepAlive(sum)
}

// Decline leaves record i to the general way.
func (t *Tile) Decline(i int) { t.Declined = append(t.Declined, i) }

// Absent returns the value of a field that a record does not name.
func (t *Tile) Absent() value.Value {
	t.Lacked = true
	return value.Absent()
}
