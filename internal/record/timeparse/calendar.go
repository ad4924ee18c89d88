package timeparse

import (
	"slices"
	"time"

	"shellstreaming/internal/record/value"
)

// moveTo moves a time that names no year to the given year, and reports whether that year has such a day.
func (p *Parser) moveTo(year int, g *Guess) bool {
	var t civil
	c := cursor{text: g.Text}
	if g.layout != "" {
		c.layout(g.layout, &t)
	} else {
		c.anyForm(&t)
	}
	v, problem := p.inYear(&t, year)
	if problem == "" {
		*g = t.guess(v, g.Text, g.layout)
	}
	return problem == ""
}

// placeInYear returns the [Guess.place] of a day and a time on it.
func placeInYear(month time.Month, dayOfMonth int, seconds int64) int64 {
	return (daysFromCivil(leapYear, int(month), dayOfMonth)-daysFromCivil(leapYear, 1, 1))*day + seconds
}

// Calendar follows the times of one input, and works out from their order what each one means. Where the present [Era]
// would misread a time, the input has entered another era.
type Calendar struct {
	// Trails has an entry for each typed field, up to the last field that has needed one.
	Trails []Trail
	years  years
	// surveying says that the calendar only counts the years; see [NewSurvey].
	surveying bool
	// again says that the next record is the last one, read again in a new era.
	again bool
}

// Follow takes the values of a good record, which p has just read. If the order of the times shows that p's era misreads
// them, it returns a better era and true. The caller must then read the record again in that era, and call Follow again.
// given is the era that the input started in.
func (c *Calendar) Follow(p *Parser, values []value.Value, given Era) (Era, bool) {
	if c.again {
		c.again = false
		return p.era, false
	}
	misread, field := false, -1
	var want Demands
	for i := range p.Guesses {
		g := &p.Guesses[i]
		read := g.At
		if g.Yearless && c.years.written != 0 {
			if !c.setYear(g, p) {
				continue
			}
			misread = misread || p.era.AsOf == 0 && g.At < c.years.clockFrom
		}
		if g.nearChange {
			field += 1 + slices.IndexFunc(values[field+1:], func(v value.Value) bool { return v.Kind() == value.Time && v.Unix() == read })
			c.trail(max(field, 0)).follow(g)
		}
		misread = misread || g.At != read
		want.Add(g)
	}
	if !misread {
		return p.era, false
	}
	era := Era{AsOf: p.era.AsOf, Fold: want.fold(p.zone.loc)}
	if c.years.written != 0 {
		// A new era lasts far into the future and ends on a round date, so that an input needs few of them.
		era.AsOf = want.asOf(p.era.AsOf, given.AsOf, roundUp(want.newest+300*day, 30*day))
	}
	c.again = era != p.era
	return era, c.again
}

// Undated is what a calendar needs of a record's time that lacks only its year. It is small, and holds no text.
type Undated struct {
	at          int64
	place, year int32
}

// Undated returns the guess for the record that p has just read. It reports false unless there is just one, and that is
// only of the year.
func (p *Parser) Undated() (Undated, bool) {
	if len(p.Guesses) != 1 || p.Guesses[0].nearChange {
		return Undated{}, false
	}
	g := &p.Guesses[0]
	return Undated{g.At, int32(g.place), int32(g.year)}, g.Yearless
}

// FollowAll is Follow for many records, which were read in the era of p. It stops before the first that this era may
// misread, and returns how many it has followed.
func (c *Calendar) FollowAll(p *Parser, times []Undated) int {
	switch {
	case c.again:
		return 0
	case c.years.written == 0:
		return len(times)
	}
	before := c.years
	for i, t := range times {
		year := c.years.next(int64(t.place))
		if year != int(t.year) || p.era.AsOf == 0 && t.at < c.years.clockFrom {
			c.years = before
			return c.FollowAll(p, times[:i])
		}
	}
	return len(times)
}

// setYear moves g to the year that the order of the records puts it in. It reports false in a survey, or if that year
// has no such day.
func (c *Calendar) setYear(g *Guess, p *Parser) bool {
	year := c.years.next(g.place)
	return !c.surveying && (year == g.year || p.moveTo(year, g))
}

func (c *Calendar) trail(field int) *Trail {
	for len(c.Trails) <= field {
		c.Trails = append(c.Trails, Trail{})
	}
	return &c.Trails[field]
}

// IsDated reports whether c has been told a date within a day of written.
func (c *Calendar) IsDated(written time.Time) bool {
	return c.years.written != 0 && distance(written.Unix(), c.years.written) <= day
}

// Started reports whether a survey has met a time with no year.
func (c *Calendar) Started() bool { return c.years.count > 0 }

// Leap moves a survey over so many unread records, to the time that another survey has read behind them. If that time
// is more than a day later, a year may have turned in between, so Leap does nothing and reports false.
func (c *Calendar) Leap(records int, to *Calendar) bool {
	if !to.Started() || placeAt(to.years.place-c.years.place+disorder) > day {
		return false
	}
	c.years.add(records)
	c.years.follow(to.years.place)
	return true
}

// SetDate tells c when its file was last written. survey has been through the rest of the file.
func (c *Calendar) SetDate(written time.Time, loc *time.Location, survey *Calendar) {
	y := years{written: max(written.Unix(), 1), clockFrom: time.Now().Unix() - clockReach}
	y.lastYear, y.lastPlace = placeOf(roundUp(written.Unix(), day)+day, loc)
	if l := &survey.years.laps; l.count > 0 && l.inOrder() {
		end := l.at
		_, place := placeOf(written.Unix(), loc)
		if _, near := l.gapAfterLeft(place); near && l.isAway() {
			end = l.left.to
		}
		y.first = y.latest(placeAt(end)) - lap(end)
	}
	c.years = y
}

// NewSurvey returns a calendar that only counts how often the times go round the year, for [Calendar.SetDate].
func NewSurvey() Calendar { return Calendar{surveying: true, years: years{written: 1}} }

func placeOf(unix int64, loc *time.Location) (year int, place int64) {
	t := time.Unix(unix, 0).In(loc)
	return t.Year(), placeInYear(t.Month(), t.Day(), int64(t.Hour()*3600+t.Minute()*60+t.Second()))
}

const (
	leapYear   = 2000
	yearLength = 366 * day
)

// years finds the year of each time in a file whose times name none. The year goes up where December turns to January,
// and the last year is that of the file's date.
type years struct {
	laps
	// written is the file's date as a Unix time, or 0 if the input has none.
	written int64
	// first is the year of the first time, or 0 if the records are too disordered to count years by.
	first int
	// No time is later than lastPlace in lastYear.
	lastYear  int
	lastPlace int64
	// clockFrom is the oldest Unix time that may get its year from the clock.
	clockFrom int64
}

// next returns the year of the next time.
func (y *years) next(place int64) int {
	y.follow(place)
	latest := y.latest(place)
	if y.first == 0 {
		return latest
	}
	return min(y.first+lap(y.at), latest)
}

// latest returns the last year in which a place is not after the file's date.
func (y *years) latest(place int64) int {
	if place > y.lastPlace {
		return y.lastYear - 1
	}
	return y.lastYear
}

// laps counts how often a series of times goes round the year. A time's place is where it lies in its year, as in a
// [Guess]. Its position is its place plus one yearLength for each lap before it.
type laps struct {
	// at is the position of the last time, and place its place.
	at, place int64
	// stretch covers the times since the last jump, which is a step of more than a day.
	stretch stretch
	// left is the stretch that the jumps started from. The times come back to it if those in between are from a wrong
	// clock.
	left stretch
	// jumps and strays count the jumps and the times since left. While jumps is 0, the times cannot come back to left.
	jumps, strays int
	count         int
	// start is the position of the first time. rests counts the silences of over 100 days that came after a steady
	// stretch.
	start int64
	rests int
	// falling says that the last step of over an hour was backwards, as when the newest record comes first.
	falling bool
}

// stretch is a run of times with no jump in it: the positions of its first and its last time, and how many it has.
type stretch struct {
	from, to int64
	count    int
}

func (s stretch) isSteady() bool { return s.to-s.from > 5*day }

// lap and placeAt take a position apart; see [laps].
func lap(position int64) int { return int((position - placeAt(position)) / yearLength) }

func placeAt(position int64) int64 { return (position%yearLength + yearLength) % yearLength }

func monthOf(place int64) time.Month {
	return time.Date(leapYear, 1, 1, 0, 0, int(place), 0, time.UTC).Month()
}

// follow takes the next time.
func (l *laps) follow(place int64) {
	if l.count == 0 {
		l.start, l.at, l.place, l.stretch.from = place, place, place, place
	}
	step := place - l.place
	if step < 0 || step > day {
		step = l.stepTo(place)
	}
	if distance(step, 0) > day {
		l.jump(place, step)
	} else {
		l.at += step
	}
	if distance(step, 0) > 3600 {
		l.falling = step < 0
	}
	l.place, l.stretch.to = place, l.at
	l.add(1)
}

func (l *laps) add(times int) {
	l.count += times
	l.strays += times
	l.stretch.count += times
	if l.at-l.stretch.from > day {
		l.jumps = 0
	}
}

// stepTo returns the seconds from the last time to a place. The step goes forward, unless a short step back is more
// likely.
func (l *laps) stepTo(place int64) int64 {
	mostBack := int64(15 * day)
	switch {
	case l.falling || l.stretch.isSteady():
		mostBack = 100 * day // A steady log is joined to an older one more often than it rests for most of a year.
	case place > l.place:
		mostBack = 3 * day // Within one year, a step forward is the usual one.
	}
	forward := placeAt(place - l.place)
	if yearLength-forward <= mostBack || place < l.place && monthOf(place) == monthOf(l.place) {
		return forward - yearLength
	}
	return forward
}

// jump takes a step of more than a day. A host that starts with its clock unset jumps away and then back again, and such
// a pair of jumps must not count as a year.
func (l *laps) jump(place, step int64) {
	gap, near := l.gapAfterLeft(place)
	if near && (l.isAway() || l.jumps == 1 && gap > 0) {
		l.at, l.stretch, l.jumps = l.left.to+gap, l.left, 0
		return
	}
	if step > 100*day && l.stretch.isSteady() {
		l.rests++
	}
	const mostJumps = 3
	if !l.isAway() || l.jumps == mostJumps {
		l.left, l.jumps, l.strays = l.stretch, 0, 0
	}
	l.jumps++
	l.at += step
	l.stretch = stretch{from: l.at}
}

// isAway reports whether the times since the jump are so few, compared with those before it, that their clock may be
// wrong.
func (l *laps) isAway() bool { return l.jumps > 0 && 2*l.strays < l.left.count }

// gapAfterLeft returns how many seconds a place lies after the end of l.left, and whether it is near enough to continue
// that stretch.
func (l *laps) gapAfterLeft(place int64) (gap int64, near bool) {
	gap = placeAt(place-l.left.to+disorder) - disorder
	return gap, gap <= day
}

// inOrder reports whether the times are ordered as in a log. Shuffled times make a lap for every two of them, and sparse
// ones with the newest first make even more. Times that are sorted as text, or by their sender, have one long rest after
// another.
func (l *laps) inOrder() bool {
	const mostYears = 50
	n := lap(l.at)
	if n > 1 && (l.rests > 1 || l.at-l.start > int64(l.count-1)*(yearLength-100*day)) {
		return false
	}
	return n < 4 || n <= mostYears && l.count > 3*n
}
