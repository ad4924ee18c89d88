package timeparse

import "time"

// Era says when records were written, for times that do not say all of that themselves.
// With it, each record can be read alone. As JSON it is stored in stream headers, so its keys never change.
type Era struct {
	// AsOf is the Unix time by which all records had been written. A time with
	// no year is the last such time before it. Zero stands for the reader's clock.
	AsOf int64 `json:"as_of,omitempty"`
	// Fold is a Unix time, or zero. A time that the clock shows twice is the
	// first, unless Fold lies between the two.
	Fold int64 `json:"fold,omitempty"`
}

// EraOf returns the era of records that had all been written by t. It is rounded up to a whole day, so that files
// written at about the same time share an era.
func EraOf(t time.Time) Era { return Era{AsOf: roundUp(t.Unix(), day)} }

func roundUp(n, unit int64) int64 { return (n/unit + 1) * unit }

// Guess is a time that has no year, or has no zone and is within a day of a change of the clocks.
type Guess struct {
	// At is the Unix time that it is taken for.
	At int64
	// first is the Unix time at which the clock first shows it, and fold how much later it does so again, if it does.
	first, Fold int64
	// place is how many seconds of a leap year come before it.
	place int64
	year  int

	Yearless, nearChange bool
	Text                 []byte
	layout               string
}

// Demands gathers what an era must be like, for some times to be read as they were meant.
type Demands struct {
	// oldest and newest are among those with no year.
	oldest, newest int64
	yearless       bool
	// repeat is the first showing of the latest time that means its second.
	repeat int64
	// original says that some time means its first showing.
	original bool
}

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

// clockReach is how old a time may be for the clock to give its year. The rest of the year is for later stages to read it in.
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
