package frame

import "slices"

// Offsets says where the records of a run end, and where their fields are. Package skim finds them. They only save
// work, so they may be dropped at any time, and no frame stores them.
type Offsets struct {
	// Rows holds Width numbers for each record. The first is the record's length with its end, and the syntax chooses the
	// others. A row that starts with 0 says nothing of its record, which was declined.
	Rows  []uint16
	Width int
	// Layout stands for all that the meaning of a row depends on. Rows of another layout than a reader's are of no use to it,
	// but for the lengths.
	Layout uint64
	// Plan says what the places are, if the syntax chooses them anew for each batch.
	Plan string
}

// Len returns the number of rows.
func (o *Offsets) Len() int {
	if len(o.Rows) == 0 {
		return 0
	}
	return len(o.Rows) / o.Width
}

// with returns other rows that have the meaning of o's.
func (o *Offsets) with(rows []uint16) Offsets {
	return Offsets{Rows: rows, Width: o.Width, Layout: o.Layout, Plan: o.Plan}
}

// Slice returns rows i to j-1. It does not copy.
func (o *Offsets) Slice(i, j int) Offsets { return o.with(o.Rows[i*o.Width : j*o.Width : j*o.Width]) }

// Matches reports whether the rows of o and p have the same meaning.
func (o *Offsets) Matches(p *Offsets) bool {
	return o.Width == p.Width && o.Layout == p.Layout && o.Plan == p.Plan
}

// Clone returns o in memory of its own.
func (o *Offsets) Clone() Offsets { return o.with(slices.Clone(o.Rows)) }

// Reset empties o and keeps its memory. The next rows may have any width and layout.
func (o *Offsets) Reset() { *o = Offsets{Rows: o.Rows[:0]} }

// Decline adds rows for n records that were not skimmed. o must have a width.
func (o *Offsets) Decline(n int) { o.Rows = append(o.Rows, make([]uint16, n*o.Width)...) }

// HasOffsets reports whether r has a row of offsets for each record.
func (r *Records) HasOffsets() bool {
	return len(r.Offsets.Rows) > 0 && len(r.Offsets.Rows) == r.Count*r.Offsets.Width
}

// appendOffsets adds the rows of more, whose records are about to be appended. If either side has none that match, r is left
// with none.
func (r *Records) appendOffsets(more *Records) {
	mine, theirs := &r.Offsets, &more.Offsets
	switch {
	case more.HasOffsets() && r.Count == 0:
		*mine = theirs.with(append(mine.Rows[:0], theirs.Rows...))
	case more.HasOffsets() && r.HasOffsets() && mine.Matches(theirs):
		mine.Rows = append(mine.Rows, theirs.Rows...)
	default:
		mine.Reset()
	}
}
