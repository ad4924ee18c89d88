package timeparse

import (
	"bytes"
	"fmt"
	"math"
	"strings"
	"time"

	"shellstreaming/internal/record/lex"
	"shellstreaming/internal/record/value"
)

// The library that writes layouts does not read them here, because it accepts too much: 31 February, the year 26 for %Y,
// and unknown zone abbreviations, which it takes for UTC.

// shorthand holds the layout that a conversion such as %F stands for.
var shorthand = [256]string{
	'F': "%Y-%m-%d", 'D': "%m/%d/%y", 'x': "%m/%d/%y",
	'T': "%H:%M:%S", 'X': "%H:%M:%S", 'R': "%H:%M", 'r': "%I:%M:%S %p",
	'c': "%a %b %e %H:%M:%S %Y", 'n': " ", 't': " ",
}

// cutVerb takes the text after a percent sign. It returns the conversion's letter, or 0 if there is none, and the rest
// of the layout. It passes over flags, such as those of %-d and %:z.
func cutVerb(layout string) (verb byte, rest string) {
	for i := range len(layout) {
		if b := layout[i]; !lex.IsDigit(b) && b != '-' && b != '_' && b != ':' && b != '^' {
			return b, layout[i+1:]
		}
	}
	return 0, ""
}

// HasDay reports whether a layout tells the day.
func HasDay(layout string) bool { return layoutParts(layout)&1 != 0 }

// HasYear reports whether a layout tells the year.
func HasYear(layout string) bool { return layout == serialLayout || layoutParts(layout)&2 != 0 }

// Overlap reports whether two layouts both tell some part of a time, such as the hour.
func Overlap(a, b string) bool { return layoutParts(a)&layoutParts(b) != 0 }

// LayoutLength returns the length of the time in that layout at the start of text, and whether there is one.
func LayoutLength(text []byte, layout string) (int, bool) {
	c := cursor{text: text}
	ok := c.follow(layout, new(civil), new(layoutState))
	return c.i, ok
}

// CheckLayout returns an error if times cannot be read by a layout.
func CheckLayout(layout string) error {
	if layout != "" && layout != serialLayout && !strings.Contains(layout, "%") {
		return fmt.Errorf("time layout %q has no conversion; write it as for strftime, such as %%d/%%m/%%Y", layout)
	}
	for rest := layout; ; {
		_, after, found := strings.Cut(rest, "%")
		if !found {
			return nil
		}
		var verb byte
		verb, rest = cutVerb(after)
		if shorthand[verb] == "" && strings.IndexByte("YymdejbBhaAHkIlMSfNLpPzZs%", verb) < 0 {
			return fmt.Errorf("time layout %q: cannot read %%%s; ss-formats(7) lists the conversions", layout, after[:len(after)-len(rest)])
		}
	}
}

// serialLayout stands for a spreadsheet's count of days from 1899-12-30.
const serialLayout = "serial"

func parseSerial(text []byte, t *civil) bool {
	const epoch = 25569
	days, ok := value.ParseFloat(value.Ungroup(nil, text, ','))
	if bytes.IndexByte(text, ',') < 0 {
		days, ok = value.ParseFloat(text)
	}
	if !ok || days < 0 || days > 3e6 {
		return false
	}
	wall := time.UnixMilli(int64(math.Round((days - epoch) * day * 1000))).UTC()
	*t = civil{
		year: wall.Year(), month: int(wall.Month()), day: wall.Day(), hasYear: true,
		hour: wall.Hour(), minute: wall.Minute(), second: wall.Second(), nsec: wall.Nanosecond(),
	}
	return true
}

// layoutState holds the parts of a time that can be applied only when all of it has been read.
type layoutState struct {
	yearDay         int
	meridiem, pm    bool
	negative, dated bool
}

// layout reads all of the text by a strftime layout.
func (c *cursor) layout(layout string, t *civil) bool {
	if layout == serialLayout {
		return parseSerial(c.text, t)
	}
	var s layoutState
	t.month, t.day = 1, 1
	if !c.follow(layout, t, &s) || !c.unaskedOffset(t) || s.meridiem && !t.fromTwelve(s.pm) {
		return false
	}
	switch {
	case s.negative:
		t.setUnix(t.unix, -int64(t.nsec))
	case s.yearDay > 0:
		for t.month, t.day = 1, s.yearDay; t.month < 12 && t.day > daysIn(t.year, t.month); t.month++ {
			t.day -= daysIn(t.year, t.month)
		}
		return t.hasYear
	case !s.dated && !t.hasYear:
		t.year, t.hasYear = 1970, true
	}
	return true
}

func (c *cursor) follow(layout string, t *civil, s *layoutState) bool {
	for layout != "" {
		b := layout[0]
		layout = layout[1:]
		switch {
		case lex.IsBlank(b):
			c.blanks()
		case b != '%':
			if !c.take(b) {
				return false
			}
		default:
			b, layout = cutVerb(layout)
			if !c.conversion(b, layout, t, s) {
				return false
			}
		}
	}
	return true
}

// conversion reads what one conversion stands for; rest is the layout after it.
func (c *cursor) conversion(verb byte, rest string, t *civil, s *layoutState) bool {
	switch verb {
	case 'Y':
		return c.year(t)
	case 'y':
		ok := c.number(&t.year, 2, 2)
		t.year += 1900
		if t.year < 1969 {
			t.year += 100
		}
		t.hasYear = true
		return ok
	case 'm':
		s.dated = true
		return c.number(&t.month, 1, 2)
	case 'b', 'B', 'h':
		s.dated = true
		return c.month(t)
	case 'd', 'e':
		c.take(' ')
		return c.number(&t.day, 1, 2)
	case 'j':
		return c.number(&s.yearDay, 1, 3) && s.yearDay > 0
	case 'a', 'A':
		return c.name(weekdayNames) != 0
	case 'H', 'k', 'I', 'l':
		c.take(' ')
		return c.number(&t.hour, 1, 2)
	case 'M':
		return c.number(&t.minute, 1, 2)
	case 'S':
		return c.number(&t.second, 1, 2) && c.unaskedFraction(rest, t)
	case 'f', 'N':
		return c.fraction(&t.nsec)
	case 'L':
		return c.milliseconds(&t.nsec)
	case 'p', 'P':
		s.meridiem, s.pm = c.meridiem()
		return s.meridiem
	case 'z', 'Z':
		return c.zone(t)
	case 's':
		start := c.i
		s.negative = c.peek() == '-'
		c.i = lex.SkipDigits(c.text, lex.SkipSign(c.text, c.i))
		t.unix, t.hasUnix = lex.ParseInt(c.text[start:c.i])
		return t.hasUnix && t.unix > minUnix && t.unix < maxUnix && c.unaskedFraction(rest, t)
	case '%':
		return c.take('%')
	case 'T', 'X':
		return c.follow("%H:%M:", t, s) && c.conversion('S', rest, t, s)
	}
	return c.follow(shorthand[verb], t, s)
}

// unaskedFraction reads a fraction of a second that the rest of the layout does not expect.
func (c *cursor) unaskedFraction(rest string, t *civil) bool {
	return strings.HasPrefix(rest, ".") || !c.take('.') || c.fraction(&t.nsec)
}

// milliseconds reads %L into nsec. The digits are a count of milliseconds, unless they follow a decimal mark or are more
// than three; then they are a fraction of a second.
func (c *cursor) milliseconds(nsec *int) bool {
	marked := c.i > 0 && (c.text[c.i-1] == '.' || c.text[c.i-1] == ',')
	if marked || lex.SkipDigits(c.text, c.i)-c.i > 3 {
		return c.fraction(nsec)
	}
	ok := c.number(nsec, 1, 3)
	*nsec *= 1e6
	return ok
}

// unaskedOffset reports whether all of the text is read. It accepts a last offset that the layout lacks, because package
// eras adds one to a time that would otherwise be misread.
func (c *cursor) unaskedOffset(t *civil) bool {
	if len(c.text)-c.i != len("+01:00") || c.text[c.i+3] != ':' || t.hasOffset {
		return c.done()
	}
	t.offset, t.hasOffset = c.offset()
	return t.hasOffset && c.done()
}

// layoutParts returns a bit for each part of a time that a layout has: 1 for the day, 2 for the year, and so on.
func layoutParts(layout string) (parts uint) {
	groups := [...]string{"dejs", "Yys", "mbBhjs", "HkIls", "Ms", "Ss", "fNL", "zZ"}
	for _, rest, found := strings.Cut(layout, "%"); found; _, rest, found = strings.Cut(rest, "%") {
		var verb byte
		verb, rest = cutVerb(rest)
		parts |= layoutParts(shorthand[verb])
		for i, group := range groups {
			if strings.IndexByte(group, verb) >= 0 {
				parts |= 1 << i
			}
		}
	}
	return parts
}
