package record

import (
	"bytes"
	"encoding/json"
	"fmt"
)

// Input is the part of a [Spec] that only a [Cutter] needs: how an input is laid out around
// its records, and how far the cutter has come in that. The records' own format has none of it.
// As JSON it is stored in state files, so its keys never change.
type Input struct {
	// Skip is how many lines are yet to be passed over at the start.
	Skip int `json:"skip,omitempty"`
	// NoTitle says that a table's first row after those lines is its header.
	NoTitle bool `json:"no_title,omitempty"`
	// Comment starts the lines that are passed over.
	Comment string `json:"comment,omitempty"`

	// Documents says that JSON values end where their brackets do, and not with their lines.
	Documents bool `json:"documents,omitempty"`
	// Items is the path of the array in each document whose items are the records.
	Items string `json:"items,omitempty"`
	// Route is how far the way to those items, and past them, has been gone.
	Route route `json:"route,omitzero"`

	// OwnHeader says that the table's header row was found in this input.
	OwnHeader bool `json:"own_header,omitempty"`
	// AfterGap says that the table's last row was empty.
	AfterGap bool `json:"after_gap,omitempty"`
}

func (f *Format) withInput(in Input) *Format {
	if f.spec.Input == in {
		return f
	}
	s := f.spec
	s.Input = in
	return f.withSpec(s)
}

// OfRecords returns the format of the records that a cutter of f gives, as a stream's header carries it.
func (f *Format) OfRecords() *Format { return f.withInput(Input{}) }

// Identity returns what must stay the same for a reading to go on where another has stopped.
// JSON Lines are documents too, so either may follow the other.
func (f *Format) Identity() json.RawMessage {
	in := f.spec.Input
	in.Documents = false
	return f.withInput(in).raw
}

// Midway returns f for parts of an input that are each cut by themselves, as a daemon's answers are.
func (f *Format) Midway() *Format {
	in := f.spec.Input
	in.Skip, in.OwnHeader, in.AfterGap = 0, false, false
	return f.withInput(in)
}

// HasHead reports whether the input starts with lines that are no records.
func (f *Format) HasHead() bool { return !f.Known() || f.spec.Skip > 0 }

// IsComment reports whether text starts with a line that is passed over.
func (in *Input) IsComment(text []byte) bool { return in.Comment != "" && hasPrefix(text, in.Comment) }

// passLine returns the length of the line that starts text, which is left out, or 0 if it has no end yet.
func (c *Cutter) passLine(text []byte, edge Edge) (int, error) {
	n := bytes.Index(text, c.bounds.delim) + len(c.bounds.delim)
	switch {
	case n >= len(c.bounds.delim):
	case len(text) > c.maxRecord:
		return 0, fmt.Errorf("line %d: it is longer than %s; check the line ends, or raise --max-record", c.Line, sizeText(c.maxRecord))
	case edge != EOF:
		return 0, nil
	case c.Line == 1 && c.format.newlines() && bytes.IndexByte(c.format.Trim(text), '\r') >= 0:
		return 0, errCarriageReturns
	default:
		n = len(text)
	}
	c.Line++
	c.bounds.finish(n)
	return n, nil
}

// skipHead passes over the lines that --skip names, and returns how much of buf they take.
func (c *Cutter) skipHead(buf []byte, edge Edge) (at int, err error) {
	for c.input.Skip > 0 && at < len(buf) {
		n, err := c.passLine(buf[at:], edge)
		if n == 0 {
			return at, err
		}
		at += n
		c.input.Skip--
	}
	return at, nil
}

// withoutComments returns a record of several lines less the comments among them.
func (c *Cutter) withoutComments(rec []byte) []byte {
	if !bytes.Contains(rec, viewBytes(c.input.Comment)) {
		return rec
	}
	c.text = c.text[:0]
	for line := range bytes.SplitAfterSeq(rec, c.bounds.delim) {
		if !c.input.IsComment(line) {
			c.text = append(c.text, line...)
		}
	}
	return c.text
}
