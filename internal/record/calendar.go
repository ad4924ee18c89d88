package record

import (
	"slices"
	"time"
)

// calendar follows the times of one input, and works out from their order what each means.
// Where the format would take one for another time, the input has entered another [Era].
type calendar struct {
	// trails has one for each typed field, up to the last that has needed it.
	trails []Trail
	years  years
	// surveying says that only the years are of interest.
	surveying bool
	// again says that the next record has been seen before.
	again bool
}

// turn takes the values of a good record, which p has just read. If the order of the times shows that p's era misreads
// them, it returns a better era and true. The caller must then read the record again in that era, and call turn again.
// given is the era that the input started in.
func (c *calendar) turn(p *TimeParser, values []Value, given Era) (Era, bool) {
	if c.again {
		c.again = false
		return p.era, false
	}
	misread, field := false, -1
	var want demands
	for i := range p.guesses {
		g := &p.guesses[i]
		read := g.at
		if g.yearless && c.years.written != 0 {
			if !c.setYear(g, p) {
				continue
			}
			misread = misread || p.era.AsOf == 0 && g.at < c.years.clockFrom
		}
		if g.nearChange {
			field += 1 + slices.IndexFunc(values[field+1:], func(v Value) bool { return v.Kind() == Time && v.Unix() == read })
			c.trail(max(field, 0)).follow(g)
		}
		misread = misread || g.at != read
		want.add(g)
	}
	if !misread {
		return p.era, false
	}
	era := Era{AsOf: p.era.AsOf, Fold: want.fold(p.zone.loc)}
	if c.years.written != 0 {
		// A new era reaches far ahead, and has a round date, so that there are few.
		era.AsOf = want.asOf(p.era.AsOf, given.AsOf, roundUp(want.newest+300*day, 30*day))
	}
	c.again = era != p.era
	return era, c.again
}

// setYear moves g to the year that it is in by the order of the records. It reports false if it leaves g alone.
func (c *calendar) setYear(g *guess, p *TimeParser) bool {
	year := c.years.next(g.place)
	return !c.surveying && (year == g.year || p.moveTo(year, g))
}

func (c *calendar) trail(field int) *Trail {
	for len(c.trails) <= field {
		c.trails = append(c.trails, Trail{})
	}
	return &c.trails[field]
}

// Bookmark returns f with what a new cutter needs to go on where another has stopped: the era of the format that the
// other was given, and the trails of its calendar.
func (f *Format) Bookmark(given *Format, trails []Trail) *Format {
	if len(trails) == 0 && f.spec.Era == given.spec.Era && f.settled == given.settled {
		return f
	}
	g := f.with(given.spec.Era, slices.Clone(trails))
	g.settled = given.settled
	return g
}

// Succeed makes c go on from the times that another cutter has seen, as a log does from its rotated file.
func (c *Cutter) Succeed(before *Cutter) {
	if len(c.calendar.trails) == 0 {
		c.calendar.trails = slices.Clone(before.calendar.trails)
	}
}

// moveTo puts a time that has no year in that one, if it has such a day.
func (p *TimeParser) moveTo(year int, g *guess) bool {
	var t civil
	c := cursor{text: g.text}
	if g.layout != "" {
		c.layout(g.layout, &t)
	} else {
		c.anyForm(&t)
	}
	v, problem := p.inYear(&t, year)
	if problem == "" {
		*g = t.guess(v, g.text, g.layout)
	}
	return problem == ""
}

// placeInYear returns the [guess.place] of a day and a time on it.
func placeInYear(month time.Month, dayOfMonth int, seconds int64) int64 {
	return (daysFromCivil(leapYear, int(month), dayOfMonth)-daysFromCivil(leapYear, 1, 1))*day + seconds
}

// Shrink lets go of c's scratch memory. It must be between two records.
func (c *Cutter) Shrink() {
	small := NewCutter(c.Format(), c.maxRecord)
	small.setFormat(small.format.InEra(c.format.Era()))
	small.Line, small.calendar, small.unended = c.Line, c.calendar, c.unended
	*c = *small
}
