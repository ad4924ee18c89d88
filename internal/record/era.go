package record

import (
	"slices"
	"time"
)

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

// AsOf returns f for records that had all been written by t, which fixes the
// year of times that name none. Otherwise the clock does, as suits live input.
func (f *Format) AsOf(t time.Time) *Format {
	return f.InEra(EraOf(t))
}

// EraOf returns the era of records that had all been written by t. It is rounded up to a whole day, so that files
// written at about the same time share an era.
func EraOf(t time.Time) Era { return Era{AsOf: roundUp(t.Unix(), day)} }

func roundUp(n, unit int64) int64 { return (n/unit + 1) * unit }

// Era returns the era that the times of the records are read in.
func (f *Format) Era() Era { return f.spec.Era }

// Location returns the zone of times that name none.
func (f *Format) Location() *time.Location { return f.loc }

// InEra returns f for the records of an era.
func (f *Format) InEra(e Era) *Format {
	if f.spec.Era == e && f.spec.Trails == nil {
		return f
	}
	return f.with(e, nil)
}

// EqualButEra reports whether f and g are the same in all but their eras.
func (f *Format) EqualButEra(g *Format) bool {
	return f.Equal(g) || f != nil && g != nil && f.InEra(g.spec.Era).Equal(g)
}

func (f *Format) with(e Era, trails []Trail) *Format {
	s := f.spec
	s.Era, s.Trails = e, trails
	return f.withSpec(s)
}

// TimeFields returns the fields whose times may depend on the era.
func (f *Format) TimeFields() []string {
	names := slices.DeleteFunc(f.allTyped(), func(name string) bool {
		t := f.typeOf(name)
		return t.Kind != Time || t.descent == written
	})
	slices.Sort(names)
	return slices.Compact(names)
}

// guess is a time that has no year, or has no zone and is within a day of a change of the clocks.
type guess struct {
	// at is the Unix time that it is taken for.
	at int64
	// first is the Unix time at which the clock first shows it, and fold how much later it does so again, if it does.
	first, fold int64
	// place is how many seconds of a leap year come before it.
	place int64
	year  int

	yearless, nearChange bool
	text                 []byte
	layout               string
}

// demands gathers what an era must be like, for some times to be read as they were meant.
type demands struct {
	// oldest and newest are among those with no year.
	oldest, newest int64
	yearless       bool
	// repeat is the first showing of the latest time that means its second.
	repeat int64
	// original says that some time means its first showing.
	original bool
}

func (d *demands) add(g *guess) {
	if g.yearless && !d.yearless {
		d.oldest, d.newest, d.yearless = g.at, g.at, true
	} else if g.yearless {
		d.oldest, d.newest = min(d.oldest, g.at), max(d.newest, g.at)
	}
	if g.at == g.first {
		d.original = d.original || g.fold > 0
	} else if d.repeat == 0 || g.first > d.repeat {
		d.repeat = g.first
	}
}

// Best returns the era that suits the times best. It keeps the AsOf of the present era if it can.
func (d *demands) Best(present Era, loc *time.Location) Era {
	return Era{AsOf: d.asOf(present.AsOf, roundUp(d.newest, day)), Fold: d.fold(loc)}
}

// clockReach is how old a time may be for the clock to give its year. The rest of the year is for later stages to read it in.
const clockReach = 330 * day

// asOf returns the first of the candidates for [Era.AsOf] that suits, or else the last.
func (d *demands) asOf(candidates ...int64) int64 {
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
func (d *demands) fold(loc *time.Location) int64 {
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
