package timeparse

import (
	"bytes"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"shellstreaming/internal/record/lex"
	"shellstreaming/internal/record/value"
)

// cursor reads the parts of a time from text. A method that reports false may still have moved the cursor.
type cursor struct {
	text []byte
	i    int
}

func (c *cursor) done() bool { return c.i == len(c.text) }

func (c *cursor) peek() byte {
	if c.i < len(c.text) {
		return c.text[c.i]
	}
	return 0
}

// take passes over b, if it comes next.
func (c *cursor) take(b byte) bool {
	if c.i < len(c.text) && c.text[c.i] == b {
		c.i++
		return true
	}
	return false
}

// takeAny passes over one of the bytes of set.
func (c *cursor) takeAny(set string) bool {
	return !c.done() && strings.IndexByte(set, c.peek()) >= 0 && c.take(c.peek())
}

// blanks passes over blanks, and reports whether there were any.
func (c *cursor) blanks() bool {
	start := c.i
	c.i = lex.SkipBlanks(c.text, c.i)
	for lex.HasPrefix(c.text[c.i:], "\u202f") { // as spreadsheets put before AM
		c.i += len("\u202f")
	}
	return c.i > start
}

// number reads from least to most digits into n.
func (c *cursor) number(n *int, least, most int) bool {
	start, value := c.i, 0
	for ; c.i < len(c.text) && c.i-start < most && lex.IsDigit(c.text[c.i]); c.i++ {
		value = value*10 + int(c.text[c.i]-'0')
	}
	*n = value
	return c.i-start >= least
}

// fraction reads the digits after a decimal mark, as billionths.
func (c *cursor) fraction(nsec *int) bool {
	start := c.i
	ok := c.number(nsec, 1, 9)
	for range 9 - (c.i - start) {
		*nsec *= 10
	}
	c.i = lex.SkipDigits(c.text, c.i)
	return ok
}

// word returns the letters that come next, without passing over them.
func (c *cursor) word() []byte { return c.text[c.i : c.i+letters.Span(c.text[c.i:])] }

var (
	letters      = lex.NewByteSet(lex.IsLetter)
	monthNames   = []string{"january", "february", "march", "april", "may", "june", "july", "august", "september", "october", "november", "december"}
	weekdayNames = []string{"monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"}
)

// name reads one of names, or three or more of its first letters, and returns
// its number from 1. If there is none it returns 0 and stays where it is.
func (c *cursor) name(names []string) int {
	word := c.word()
	if len(word) < 3 {
		return 0
	}
	for i, name := range names {
		if name[0] == word[0]|0x20 && len(word) <= len(name) && strings.EqualFold(name[:len(word)], lex.String(word)) {
			c.i += len(word)
			return i + 1
		}
	}
	return 0
}

func (c *cursor) month(t *civil) bool {
	t.month = c.name(monthNames)
	return t.month != 0
}

func (c *cursor) year(t *civil) bool {
	t.hasYear = true
	return c.number(&t.year, 4, 4)
}

// offset reads +01, +0100 or +01:00, as seconds.
func (c *cursor) offset() (int, bool) {
	sign := 1
	if c.take('-') {
		sign = -1
	} else if !c.take('+') {
		return 0, false
	}
	var hours, minutes int
	start := c.i
	ok := c.number(&hours, 1, 2)
	if c.take(':') || c.i == start+2 && lex.IsDigit(c.peek()) {
		ok = ok && c.number(&minutes, 2, 2)
	}
	return sign * (hours*3600 + minutes*60), ok && hours < 24 && minutes < 60
}

// zone reads an offset, an abbreviation, or both as in GMT+2.
func (c *cursor) zone(t *civil) bool {
	word := c.word()
	c.i += len(word)
	switch string(word) {
	case "":
	case "Z", "z", "UT", "UTC", "utc", "GMT", "gmt":
		t.hasOffset = true
		if c.peek() != '+' && c.peek() != '-' {
			return true
		}
	default:
		t.zoneName = word
		return len(word) >= 3 && len(word) <= 5
	}
	t.offset, t.hasOffset = c.offset()
	return t.hasOffset
}

// meridiem reads AM or PM if it comes next, and reports whether it does and is PM.
func (c *cursor) meridiem() (found, pm bool) {
	word := c.word()
	if len(word) != 2 || word[1]|0x20 != 'm' || word[0]|0x20 != 'a' && word[0]|0x20 != 'p' {
		return false, false
	}
	c.i += 2
	return true, word[0]|0x20 == 'p'
}

// fromTwelve turns an hour of the twelve-hour clock into one of the day.
func (t *civil) fromTwelve(pm bool) bool {
	ok := t.hour <= 12
	t.hour %= 12
	if pm {
		t.hour += 12
	}
	return ok
}

// commonForm reads the three forms that most logs use, with fixed places for their digits.
func (c *cursor) commonForm(t *civil) bool {
	s, bad := c.text, false
	two := func(i int) int {
		a, b := s[i]-'0', s[i+1]-'0'
		bad = bad || a > 9 || b > 9
		return int(a)*10 + int(b)
	}
	switch {
	case len(s) == 15 && s[3] == ' ' && s[6] == ' ' && s[9] == ':' && s[12] == ':':
		t.month, t.day = shortMonth(s), int(s[5]-'0')
		if s[4] != ' ' || t.day > 9 {
			t.day = two(4)
		}
		t.hour, t.minute, t.second, t.clockAt = two(7), two(10), two(13), 7
		return !bad && t.month != 0
	case len(s) == 26 && s[2] == '/' && s[6] == '/' && s[11] == ':' && s[14] == ':' && s[17] == ':' && s[20] == ' ':
		t.day, t.month, t.year = two(0), shortMonth(s[3:6]), two(7)*100+two(9)
		t.hour, t.minute, t.second = two(12), two(15), two(18)
		bad = bad || t.month == 0
		c.i, t.clockAt = 21, 12
	case len(s) >= 19 && s[4] == '-' && s[7] == '-' && (s[10] == 'T' || s[10] == ' ') && s[13] == ':' && s[16] == ':':
		t.year, t.month, t.day = two(0)*100+two(2), two(5), two(8)
		t.hour, t.minute, t.second = two(11), two(14), two(17)
		t.clockAt, t.mayHaveFraction = 11, true
		c.i = 19
		if c.take('.') && !c.fraction(&t.nsec) {
			return false
		}
	default:
		return false
	}
	t.hasYear = true
	t.hasOffset = c.take('Z')
	if !t.hasOffset && !c.done() {
		t.offset, t.hasOffset = c.offset()
		bad = bad || !t.hasOffset
	}
	return !bad && c.done()
}

func shortMonth(name []byte) int {
	if i := strings.Index("JanFebMarAprMayJunJulAugSepOctNovDec", lex.String(name[:3])); i%3 == 0 {
		return i/3 + 1
	}
	return 0
}

// anyForm reads a date whose order is beyond doubt, and the time of day if it has one.
func (c *cursor) anyForm(t *civil) bool {
	*t, c.i = civil{}, 0
	if n := len(c.text); n > 2 && c.text[0] == '[' && c.text[n-1] == ']' {
		c.text, c.i = c.text[:n-1], 1
	}
	if c.name(weekdayNames) != 0 {
		c.take(',')
		c.blanks()
	}
	if !c.date(t) {
		return false
	}
	if c.done() {
		return true
	}
	if !c.takeAny("Tt:_,") && !lex.IsBlank(c.peek()) {
		return false
	}
	c.blanks()
	return c.clock(t) && c.afterClock(t)
}

func (c *cursor) date(t *civil) bool {
	switch digits := lex.SkipDigits(c.text, c.i) - c.i; digits {
	case 0: // Mar 4, 2026 or Mar  4
		if !c.month(t) {
			return false
		}
		c.take('.')
		c.blanks()
		if !c.number(&t.day, 1, 2) {
			return false
		}
		after := *c
		after.take(',')
		if after.blanks() && lex.SkipDigits(c.text, after.i) == after.i+4 {
			*c = after
			return c.year(t)
		}
		return true
	case 1, 2: // 4 March 2026 or 04/Mar/2026
		return c.number(&t.day, 1, 2) && c.dateMark() && c.month(t) && c.dateMark() && c.year(t)
	case 4: // 2026-03-04
		return c.year(t) && c.dateMark() && (c.month(t) || c.number(&t.month, 1, 2)) && c.dateMark() && c.number(&t.day, 1, 2)
	case 8: // 20260304T…
		return c.year(t) && c.number(&t.month, 2, 2) && c.number(&t.day, 2, 2) && !c.done()
	}
	return false
}

func (c *cursor) dateMark() bool {
	mark := c.takeAny("-/.,")
	return c.blanks() || mark
}

func (c *cursor) clock(t *civil) bool {
	if digits := lex.SkipDigits(c.text, c.i) - c.i; digits == 6 {
		c.number(&t.hour, 2, 2)
		c.number(&t.minute, 2, 2)
	} else if !c.number(&t.hour, 1, 2) || !c.take(':') || !c.number(&t.minute, 2, 2) {
		return false
	} else if !c.take(':') {
		return true
	}
	return c.number(&t.second, 2, 2) && (!c.takeAny(".,") || c.fraction(&t.nsec))
}

// afterClock reads what may follow the time of day: AM or PM, a zone, its name once more, and a year.
func (c *cursor) afterClock(t *civil) bool {
	c.blanks()
	if found, pm := c.meridiem(); found && !t.fromTwelve(pm) {
		return false
	}
	c.blanks()
	if !c.done() && !lex.IsDigit(c.peek()) && !c.zone(t) {
		return false
	}
	c.blanks()
	if t.hasOffset {
		switch rest := c.text[c.i:]; {
		case lex.HasPrefix(rest, "(") && rest[len(rest)-1] == ')', lex.HasPrefix(rest, "[") && rest[len(rest)-1] == ']':
			c.i = len(c.text)
		case len(rest) >= 3 && len(rest) <= 5 && len(c.word()) == len(rest):
			c.i = len(c.text)
		}
	}
	return c.done() || !t.hasYear && c.year(t) && c.done()
}

// parseEpoch reads seconds, milliseconds, microseconds or nanoseconds since 1970, told apart by their size.
func parseEpoch(text []byte, t *civil) bool {
	if len(text) > 2 && text[1] == '.' && bytes.ContainsAny(text, "eE") { // as JSON writers spell large floats
		f, ok := value.ParseFloat(text)
		if !ok || bytes.IndexAny(text, "eE") < len("1.7726") {
			return false // a spreadsheet's 1.77E+09 has lost the time
		}
		text = strconv.AppendFloat(nil, f, 'f', -1, 64)
	}
	c := cursor{text: text, i: lex.SkipDigits(text, lex.SkipSign(text, 0))}
	n, ok := lex.ParseInt(text[:c.i])
	var billionths int
	if !ok || c.take('.') && !c.fraction(&billionths) || !c.done() || compactLayout(text) != "" {
		return false
	}
	perSecond := int64(1)
	for limit := int64(1e11); perSecond < 1e9 && (n >= limit || n <= -limit); limit *= 1000 {
		perSecond *= 1000
	}
	part := int64(billionths) / perSecond
	if text[0] == '-' {
		part = -part
	}
	*t = civil{}
	t.setUnix(n/perSecond, n%perSecond*(1e9/perSecond)+part)
	return true
}

func (t *civil) setUnix(sec, nsec int64) {
	if nsec < 0 {
		sec, nsec = sec-1, nsec+1e9
	}
	t.unix, t.nsec, t.hasUnix = sec, int(nsec), true
}

// compactLayout returns the layout of digits such as 20260304, which may be a date or an epoch time.
func compactLayout(text []byte) string {
	if !lex.HasPrefix(text, "19") && !lex.HasPrefix(text, "20") {
		return ""
	}
	switch digits := lex.SkipDigits(text, 0); digits {
	case 8, 12, 14:
		return dateLayout(text, "%Y%m%d%H%M%S"[:digits-2])
	case 17:
		return dateLayout(text, "%Y%m%d%H%M%S%L")
	}
	return ""
}

// shortLayouts holds, by their length, the layouts of digits such as 202603, which may be a date, but also occur in any
// run of epoch times.
var shortLayouts = map[int][]string{4: {"%Y"}, 6: {"%Y%m", "%y%m%d"}, 7: {"%Y%j"}, 8: {"%d%m%Y", "%m%d%Y"}, 10: {"%Y%m%d%H"}}

// dateLayout returns the first of the layouts in which text is a time from 1900 to 2099.
func dateLayout(text []byte, layouts ...string) string {
	for _, layout := range layouts {
		var t civil
		c := cursor{text: text}
		if c.layout(layout, &t) && t.year >= 1900 && t.year < 2100 && t.month >= 1 && t.month <= 12 && t.day >= 1 && t.day <= 31 && t.hour <= 24 {
			return layout
		}
	}
	return ""
}

// dateOrEpochError refuses digits that are a date in some layout.
type dateOrEpochError struct{ quoted, layout string }

func (e dateOrEpochError) Error() string {
	return fmt.Sprintf("%s may be a date or an epoch time; choose with --type 'FIELD:time:%s' or 'FIELD:time:%%s'", e.quoted, e.layout)
}

var timeOfDay = regexp.MustCompile(`^\d\d?:\d\d:\d\d([.,]\d+)?$`)

// unknownForm returns the error for text that is in no known form. It names the layouts that would read it, if it can.
func unknownForm(text []byte) error {
	if layout := compactLayout(text); layout != "" {
		return dateOrEpochError{lex.Quote(text), layout}
	}
	if timeOfDay.Match(text) {
		return fmt.Errorf(`%s has no date; join it to one with ss-split --set 't=concat(DATE, " ", TIME)', or if there is none, give its layout with --type FIELD:time:STRFTIME`,
			lex.Quote(text))
	}
	c := cursor{text: text}
	var n int
	if c.number(&n, 1, 2) && c.takeAny("/.-") {
		mark := text[c.i-1]
		if c.number(&n, 1, 2) && c.take(mark) && lex.IsDigit(c.peek()) {
			year := "%Y"
			if !c.number(&n, 4, 4) {
				year = "%y"
			}
			rest := year + clockLayout(text[c.i:])
			return fmt.Errorf("%s may have the day or the month first; choose with --type 'FIELD:time:%%d%[2]c%%m%[2]c%[3]s' or 'FIELD:time:%%m%[2]c%%d%[2]c%[3]s'",
				lex.Quote(text), mark, rest)
		}
	}
	return fmt.Errorf("%s is not a time in a known form; give its layout with --type FIELD:time:STRFTIME", lex.Quote(text))
}

// clockLayout returns the layout of the time of day that follows a date.
func clockLayout(text []byte) string {
	for _, lead := range []string{" ", ", ", "T", ":"} {
		for _, clock := range []string{"%H:%M", "%H:%M:%S", "%I:%M %p", "%I:%M:%S %p"} {
			for _, zone := range []string{"", " %z"} {
				if c := (cursor{text: text}); c.layout(lead+clock+zone, new(civil)) {
					return lead + clock + zone
				}
			}
		}
	}
	return ""
}
