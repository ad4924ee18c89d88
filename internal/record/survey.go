package record

import (
	"bytes"
	"io"
	"slices"
	"time"
)

// NeedsDate reports whether the times that c will meet may lack a year, and it has not been told a date within a day of written.
func (c *Cutter) NeedsDate(written time.Time) bool {
	return !c.calendar.IsDated(written) && c.given.MayLackYear()
}

// IsDated reports whether c has been told a date within a day of written.
func (c *calendar) IsDated(written time.Time) bool {
	return c.years.written != 0 && distance(written.Unix(), c.years.written) <= day
}

// MayLackYear reports whether any time in the records may name no year.
func (f *Format) MayLackYear() bool {
	return slices.ContainsFunc(f.TimeFields(), func(field string) bool {
		layout := f.typeOf(field).Layout
		return !hasYear(layout) && (layout != "" || f.spec.Syntax != SyntaxCLF)
	})
}

// Date tells c when its file was last written. text is all of the file that c has yet to use.
// Its first year depends on how many follow, so it is looked through now: mostly
// by samples, and never backwards by more than [SurveyStride].
func (c *Cutter) Date(written time.Time, text io.ReaderAt) {
	c.calendar.SetDate(written, c.format.Location(), c.survey(text))
}

// NewSurvey returns a calendar that only counts how often the times go round the year, for [calendar.SetDate].
func NewSurvey() calendar { return calendar{surveying: true, years: years{written: 1}} }

// Started reports whether a survey has met a time with no year.
func (c *calendar) Started() bool { return c.years.count > 0 }

// Leap moves a survey over so many unread records, to the time that another survey has read behind them. If that time
// is more than a day later, a year may have turned in between, so Leap does nothing and reports false.
func (c *calendar) Leap(records int, to *calendar) bool {
	if !to.Started() || inYear(to.years.place-c.years.place+disorder) > day {
		return false
	}
	c.years.add(records)
	c.years.follow(to.years.place)
	return true
}

// SetDate tells c when its file was last written. survey has been through the rest of the file.
func (c *calendar) SetDate(written time.Time, loc *time.Location, survey *calendar) {
	y := years{written: max(written.Unix(), 1), clockFrom: time.Now().Unix() - clockReach}
	y.lastYear, y.lastPlace = placeOf(roundUp(written.Unix(), day)+day, loc)
	if l := &survey.years.laps; l.count > 0 && l.inOrder() {
		end := l.at
		_, place := placeOf(written.Unix(), loc)
		if _, near := l.gapAfterLeft(place); near && l.isAway() {
			end = l.left.to
		}
		y.first = y.latest(inYear(end)) - lap(end)
	}
	c.years = y
}

func placeOf(unix int64, loc *time.Location) (year int, place int64) {
	t := time.Unix(unix, 0).In(loc)
	return t.Year(), placeInYear(t.Month(), t.Day(), int64(t.Hour()*3600+t.Minute()*60+t.Second()))
}

const (
	// SurveyStride is the most text between two samples, and shortStride that in a quiet log.
	SurveyStride = 256 << 10
	shortStride  = 32 << 10
	sampleSize   = 4 << 10
	// surveyStart is how much text must have no time that lacks a year, for the survey to be given up.
	surveyStart = 16 << 10
)

// surveyor returns a cutter that goes on as c would, and only counts laps.
func (c *Cutter) surveyor() *Cutter {
	s := NewCutter(c.Format(), c.maxRecord)
	s.Line, s.calendar = c.Line, NewSurvey()
	return s
}

// survey follows the times of text to its end. Where a stride of it takes less than a day, that is passed over.
// What is wrong with the text is for its reader to tell.
func (c *Cutter) survey(text io.ReaderAt) *calendar {
	s := c.surveyor()
	var buf []byte
	for at, size := int64(0), surveyStart; ; {
		if len(buf) < size {
			buf = make([]byte, size)
		}
		n, readErr := text.ReadAt(buf[:size], at)
		edge := More
		if readErr != nil {
			edge = EOF
		}
		used, records, err := s.cutThrough(buf[:n], edge)
		if err != nil || edge == EOF || !s.calendar.Started() && records > 0 {
			return &s.calendar
		}
		at += int64(used)
		if used == 0 {
			size *= 2
		} else if s.calendar.Started() && s.Resumable() {
			at = s.skim(text, at, buf[:sampleSize], used/max(records, 1))
		}
	}
}

// skim passes over text from an offset for as long as samples show each stride to take less than a day, and returns where it stops.
func (c *Cutter) skim(text io.ReaderAt, at int64, buf []byte, recordSize int) int64 {
	for _, stride := range []int{SurveyStride, shortStride} {
		for {
			next, probe, ok := c.sample(text, at+int64(stride), buf)
			if !ok || !c.calendar.Leap(stride/recordSize, probe) {
				break
			}
			at = next
			c.setFormat(c.format) // The record that it had begun on is left behind.
		}
	}
	return at
}

// cutThrough cuts all of text, whatever formats it passes through.
func (c *Cutter) cutThrough(text []byte, edge Edge) (used, records int, err error) {
	for again := true; again && err == nil; {
		var piece Piece
		piece, err = c.Cut(text[used:], edge)
		used, records, again = used+piece.Used, records+piece.Records.Count, piece.Again
	}
	return used, records, err
}

// sample reads the first line that starts after an offset. If that starts a record with a time, it returns where, and the time's place.
func (c *Cutter) sample(text io.ReaderAt, offset int64, buf []byte) (start int64, survey *calendar, ok bool) {
	n, _ := text.ReadAt(buf, offset)
	_, rest, _ := bytes.Cut(buf[:n], c.bounds.delim)
	probe := c.surveyor()
	probe.Limit, probe.Line = 1, 2
	piece, err := probe.Cut(rest, More)
	return offset + int64(n-len(rest)), &probe.calendar, err == nil && len(piece.Rejects) == 0
}
