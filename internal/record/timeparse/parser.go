// Package timeparse reads times, in the usual forms or by a strftime layout, and knows the time zones.
//
// A time may name no year, or lie in the hour that a local clock shows twice. An [Era] settles both, so that any record
// can be read by itself. A [Calendar] follows the order of an input's times, and finds the era that each record needs.
package timeparse

import (
	"errors"
	"fmt"
	"time"

	"shellstreaming/internal/record/lex"
	"shellstreaming/internal/record/value"
)

const (
	day = 24 * 60 * 60
	// RFC 3339 can write only the years 0 to 9999.
	minUnix = -62167219200
	maxUnix = 253402300800
)

// Parser reads times. It remembers the zone's offset from one to the next.
type Parser struct {
	zone zoneCache
	era  Era
	// Wary refuses a number that may be a date, such as 202603, until some number has proved that the times count from
	// 1970. If table is set too, it also refuses what may be a spreadsheet's day number.
	Wary, table bool
	last        recent
	// If guessed is set, lastGuess is the guess for second 0 of the minute in last.
	lastGuess Guess
	guessed   bool
	// Guesses holds the guesses since the last [Parser.ResetGuesses].
	Guesses      []Guess
	keepsGuesses bool
}

// NewParser returns a parser for the times of an era. loc is the zone of those that name none, and table says
// that they come from CSV or TSV, which a spreadsheet may have written.
func NewParser(loc *time.Location, era Era, table bool) Parser {
	return Parser{zone: zoneCache{loc: loc}, era: era, table: table}
}

// ResetGuesses empties p.Guesses. From its first call on, p adds every guess that it makes to them.
func (p *Parser) ResetGuesses() { p.keepsGuesses, p.Guesses = true, p.Guesses[:0] }

// Parse reads a time from a command line, in any form that needs no layout.
func Parse(s string, loc *time.Location) (time.Time, error) {
	p := Parser{zone: zoneCache{loc: loc}, Wary: true}
	v, err := p.Parse(lex.TrimBlanks([]byte(s)), "")
	return v.Time(), ForConstant(err)
}

// ForConstant rewords an error for a time that the user has typed. The cure is then to write it differently, not --type.
func ForConstant(err error) error {
	if doubt, ok := errors.AsType[dateOrEpochError](err); ok {
		return fmt.Errorf(`%s may be a date or an epoch time; write a date as in "2026-03-04", and an epoch time as in "1772633167.0"`, doubt.quoted)
	}
	return err
}

// Time returns v as a Time. A string may be in any form that needs no layout,
// and a number counts from the epoch.
func (p *Parser) Time(v value.Value) (value.Value, error) {
	switch v.Kind() {
	case value.Time:
		return v, nil
	case value.String:
		if t, ok := p.last.read(v.Bytes()); ok && !p.guessed {
			return t, nil
		}
	case value.Int:
		if t, ok := p.usualEpoch(v.Int(), 0); ok {
			return t, nil
		}
	case value.Null:
		return value.Value{}, errors.New("there is no time")
	}
	return p.Parse(lex.TrimBlanks(v.Text()), "")
}

// civil holds the parts of a time as it was written.
type civil struct {
	year, month, day, hour, minute, second, nsec int

	offset   int
	zoneName []byte // an abbreviation
	unix     int64
	clockAt  int // where the hour stands, in a form with fixed places

	hasYear, hasOffset, hasUnix, mayHaveFraction bool

	// These are set when the instant is worked out. They mean the same as in a [Guess].
	first, fold int64
	nearChange  bool
}

func (t *civil) sinceMidnight() int64 { return int64(t.hour*3600 + t.minute*60 + t.second) }

// guess describes t, which was read from text as v.
func (t *civil) guess(v value.Value, text []byte, layout string) Guess {
	return Guess{
		At: v.Unix(), first: t.first, Fold: t.fold, year: t.year, Yearless: !t.hasYear, nearChange: t.nearChange, Text: text, layout: layout,
		place: placeInYear(time.Month(t.month), t.day, t.sinceMidnight()) % yearLength,
	}
}

// shift moves g within its minute.
func (g *Guess) shift(seconds int64) {
	g.At, g.first, g.place = g.At+seconds, g.first+seconds, g.place+seconds
}

// Parse reads text by a strftime layout, or in any known form if layout is empty.
func (p *Parser) Parse(text []byte, layout string) (value.Value, error) {
	if v, ok := p.last.read(text); ok && layout == "" {
		if p.guessed {
			p.Guesses = append(p.Guesses, p.lastGuess)
			g := &p.Guesses[len(p.Guesses)-1]
			g.shift(v.Unix() - g.At)
			g.Text = text
		}
		return v, nil
	}
	if layout == "" {
		if v, ok := p.readUsualEpoch(text); ok {
			return v, nil
		}
	}
	return p.parseAnew(text, layout)
}

func (p *Parser) parseAnew(text []byte, layout string) (value.Value, error) {
	var t civil
	c := cursor{text: text}
	common := layout == "" && c.commonForm(&t)
	switch {
	case layout != "":
		if !c.layout(layout, &t) {
			return value.Value{}, fmt.Errorf("%s is not a time in the layout %s", lex.Quote(text), layout)
		}
	case common:
	case parseEpoch(text, &t):
		if err := p.doubtEpoch(text, t.unix); err != nil {
			return value.Value{}, err
		}
	case !c.anyForm(&t):
		return value.Value{}, unknownForm(text)
	}
	v, problem := p.resolve(&t)
	if problem != "" {
		return value.Value{}, fmt.Errorf("%s %s", lex.Quote(text), problem)
	}
	guessed := p.keepsGuesses && !t.hasUnix && (!t.hasYear || t.nearChange)
	if guessed {
		p.Guesses = append(p.Guesses, t.guess(v, text, layout))
	}
	if common && t.fold == 0 && t.second < 60 && t.hour < 24 && v.Wall()%day == t.sinceMidnight() {
		p.last.remember(text, &t, v)
		p.guessed = guessed
		if guessed {
			p.lastGuess = p.Guesses[len(p.Guesses)-1]
			p.lastGuess.shift(-int64(t.second))
		}
	}
	return v, nil
}

// doubtEpoch returns an error if a number that was read as an epoch time may well be something else.
func (p *Parser) doubtEpoch(text []byte, unix int64) error {
	if !p.Wary {
		return nil
	}
	if p.table && unix >= 30000 && unix < 60000 { // as days, 1982 to 2064
		return fmt.Errorf("%s may be a spreadsheet's day number or an epoch time; choose with --type FIELD:time:serial or FIELD:time:%%s", lex.Quote(text))
	}
	if layout := dateLayout(text, shortLayouts[len(text)]...); layout != "" {
		return dateOrEpochError{lex.Quote(text), layout}
	}
	p.Wary = false
	return nil
}

// resolve finds the instant that t stands for, or says why there is none.
func (p *Parser) resolve(t *civil) (v value.Value, problem string) {
	switch {
	case t.hasUnix:
		if !t.hasOffset {
			t.offset = p.zone.at(t.unix)
		}
		v = value.OfUnix(t.unix, t.nsec, t.offset)
	case t.hasYear:
		v, problem = p.inYear(t, t.year)
	default:
		v, problem = p.inLastYear(t)
	}
	if wall := v.Wall(); wall < minUnix || wall >= maxUnix {
		return value.Value{}, "is outside the years 0 to 9999"
	}
	return v, problem
}

// inLastYear gives t the latest year in which it is not later than the era. A day of grace allows for a writer in
// another zone, or with a fast clock.
func (p *Parser) inLastYear(t *civil) (v value.Value, problem string) {
	limit := p.era.AsOf
	if limit == 0 {
		limit = time.Now().Unix()
	}
	limit += day
	latest := time.Unix(limit+day, 0).UTC().Year()
	for year := latest; year >= latest-8; year-- { // leap years are at most 8 apart
		if t.month >= 1 && t.month <= 12 && daysFromCivil(year, t.month, t.day)*day > limit+day {
			continue // without asking the zone, whose cache would move to the wrong year
		}
		v, problem = p.inYear(t, year)
		if problem == "" && v.Unix() <= limit {
			break
		}
	}
	return v, problem
}

func (p *Parser) inYear(t *civil, year int) (value.Value, string) {
	if t.month < 1 || t.month > 12 || t.day < 1 || t.day > daysIn(year, t.month) {
		return value.Value{}, "names a day that does not exist"
	}
	if t.minute > 59 || t.second > 60 || t.hour > 24 || t.hour == 24 && t.minute+t.second+t.nsec > 0 {
		return value.Value{}, "names a time of day that does not exist"
	}
	wall := daysFromCivil(year, t.month, t.day)*day + t.sinceMidnight()
	offset := t.offset
	t.year, t.fold, t.nearChange = year, 0, false
	switch {
	case t.hasOffset:
	case t.zoneName == nil:
		offset, t.fold, t.nearChange = p.zone.ofWall(wall)
	default:
		var known bool
		offset, known = p.zone.ofName(t.zoneName, wall)
		if !known {
			return value.Value{}, "has a zone abbreviation that is unknown or has several meanings; name the zone with --tz"
		}
	}
	t.first = wall - int64(offset)
	if fold := p.era.Fold; fold != 0 && t.first < fold && fold <= t.first+t.fold {
		offset -= int(t.fold)
	}
	return value.OfUnix(wall-int64(offset), t.nsec, offset), ""
}

func daysIn(year, month int) int {
	return int(daysFromCivil(year, month+1, 1) - daysFromCivil(year, month, 1))
}

// daysFromCivil counts the days since 1970-01-01. Its years start in March, so
// that a leap day is their last, and are moved up by 400 to keep them positive. Month 13 is the next January.
func daysFromCivil(year, month, dayOfMonth int) int64 {
	const epoch = 719468 + 146097
	if month < 3 {
		year, month = year-1, month+12
	}
	y := uint32(year + 400)
	return int64(y*365+y/4-y/100+y/400+(153*uint32(month-3)+2)/5) + int64(dayOfMonth-1) - epoch
}
