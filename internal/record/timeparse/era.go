package timeparse

import "time"

// Era says when records were written, which settles the times that are ambiguous by themselves. It is stored as JSON in
// stream headers, so its keys never change.
type Era struct {
	// AsOf is the Unix time by which all records had been written. A time with no year is taken for its last occurrence
	// before AsOf. Zero stands for the reader's clock.
	AsOf int64 `json:"as_of,omitempty"`
	// Fold is a Unix time, or zero. A time that the clock shows twice is taken for its first showing, unless Fold lies
	// between the two showings.
	Fold int64 `json:"fold,omitempty"`
}

// EraOf returns the era of records that had all been written by t. It is rounded up to a whole day, so that files
// written at about the same time share an era.
func EraOf(t time.Time) Era { return Era{AsOf: roundUp(t.Unix(), day)} }

func roundUp(n, unit int64) int64 { return (n/unit + 1) * unit }

// Guess describes a time whose meaning may depend on the era. Either it has no year, or it has no zone and lies within a
// day of a change of the clocks.
type Guess struct {
	// At is the Unix time that the text is taken for.
	At int64
	// first is the Unix time at which the clock first shows this time. Fold is how many seconds later the clock shows it
	// again, or 0.
	first, Fold int64
	// place is where the time lies in its year, in seconds since the start of a leap year.
	place int64
	year  int

	Yearless, nearChange bool
	Text                 []byte
	layout               string
}

// Demands gathers what an era must be like for a set of times to be read as they were meant.
type Demands struct {
	// oldest and newest are the extremes of the times that have no year. yearless says that there is such a time.
	oldest, newest int64
	yearless       bool
	// Of the times that mean their second showing, repeat is the first showing of the latest.
	repeat int64
	// original says that some time which the clock shows twice means its first showing.
	original bool
}

// Add demands that a time be read as it has been guessed.
func (d *Demands) Add(g *Guess) {
	if g.Yearless && !d.yearless {
		d.oldest, d.newest, d.yearless = g.At, g.At, true
	} else if g.Yearless {
		d.oldest, d.newest = min(d.oldest, g.At), max(d.newest, g.At)
	}
	if g.At == g.first {
		d.original = d.original || g.Fold > 0
	} else if d.repeat == 0 || g.first > d.repeat {
		d.repeat = g.first
	}
}

// Best returns the era that suits the times best. It keeps the AsOf of the present era if it can.
func (d *Demands) Best(present Era, loc *time.Location) Era {
	return Era{AsOf: d.asOf(present.AsOf, roundUp(d.newest, day)), Fold: d.fold(loc)}
}

// clockReach is how old a time may be and still get its year from the clock. It is less than a year, so that a later
// stage, which reads the record later, finds the same year.
const clockReach = 330 * day

// asOf returns the first of the candidates for [Era.AsOf] that suits, or else the last.
func (d *Demands) asOf(candidates ...int64) int64 {
	for _, asOf := range candidates {
		from, to := asOf+day-365*day, asOf+day
		if asOf == 0 {
			now := time.Now().Unix()
			from, to = now-clockReach, now+day
		}
		if !d.yearless || d.oldest > from && d.newest <= to {
			return asOf
		}
	}
	return candidates[len(candidates)-1]
}

// fold returns the best [Era.Fold].
func (d *Demands) fold(loc *time.Location) int64 {
	switch {
	case d.repeat == 0:
		return 0
	case d.original:
		return d.repeat + 1
	}
	_, change := time.Unix(d.repeat, 0).In(loc).ZoneBounds()
	return change.Unix()
}

func distance(a, b int64) int64 { return max(a-b, b-a) }
