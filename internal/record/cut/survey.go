package cut

import (
	"bytes"
	"io"
	"slices"
	"time"

	"shellstreaming/internal/record/timeparse"
)

// Succeed makes c go on from the times that another cutter has seen, as a log goes on from its rotated file.
func (c *Cutter) Succeed(before *Cutter) {
	if len(c.calendar.Trails) == 0 {
		c.calendar.Trails = slices.Clone(before.calendar.Trails)
	}
}

// NeedsDate reports whether c needs a call of [Cutter.Date]: its times may lack a year, and it knows no date within a
// day of written.
func (c *Cutter) NeedsDate(written time.Time) bool {
	return !c.calendar.IsDated(written) && c.given.MayLackYear()
}

// Date tells c when its file was last written. text is all of the file that c has yet to use. The year of the first time
// depends on how many years follow, so Date looks through text now. It reads mostly samples, and never goes back by more
// than [SurveyStride].
func (c *Cutter) Date(written time.Time, text io.ReaderAt) {
	c.calendar.SetDate(written, c.format.Location(), c.survey(text))
}

const (
	// SurveyStride is the most text between two samples, and shortStride that in a quiet log.
	SurveyStride = 256 << 10
	shortStride  = 32 << 10
	sampleSize   = 4 << 10
	// surveyStart is how much text must have no time that lacks a year, for the survey to be given up.
	surveyStart = 16 << 10
)

// surveyor returns a cutter that goes on as c would, but whose calendar only counts the years.
func (c *Cutter) surveyor() *Cutter {
	s := NewCutter(c.Format(), c.maxRecord)
	s.Line, s.calendar = c.Line, timeparse.NewSurvey()
	return s
}

// survey follows the times of text to its end, and leaps over each stride that spans less than a day. It ignores bad
// text, since the real reading will report that.
func (c *Cutter) survey(text io.ReaderAt) *timeparse.Calendar {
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
			at = s.leap(text, at, buf[:sampleSize], used/max(records, 1))
		}
	}
}

// leap goes through text from an offset for as long as samples show that each stride spans less than a day. It returns
// where it stops.
func (c *Cutter) leap(text io.ReaderAt, at int64, buf []byte, recordSize int) int64 {
	for _, stride := range []int{SurveyStride, shortStride} {
		for {
			next, probe, ok := c.sample(text, at+int64(stride), buf)
			if !ok || !c.calendar.Leap(stride/recordSize, probe) {
				break
			}
			at = next
			c.setFormat(c.format) // Forget the record that the cutter had begun on.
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

// sample cuts the first record that starts after an offset. It returns where that starts, and a calendar that has
// followed its time.
func (c *Cutter) sample(text io.ReaderAt, offset int64, buf []byte) (start int64, survey *timeparse.Calendar, ok bool) {
	n, _ := text.ReadAt(buf, offset)
	_, rest, _ := bytes.Cut(buf[:n], c.bounds.delim)
	probe := c.surveyor()
	probe.Limit, probe.Line = 1, 2
	piece, err := probe.Cut(rest, More)
	return offset + int64(n-len(rest)), &probe.calendar, err == nil && len(piece.Rejects) == 0
}
