package timeparse

import (
	"bytes"
	"slices"
	"strings"

	"shellstreaming/internal/record/lex"
)

// Length returns the length of the time of several words that starts a line of a log, or 0. A host may be
// named like a zone, so such a word is left out of the time if followsHost reports true for the text after it.
func Length(text []byte, followsHost func(rest []byte) bool) int {
	c := cursor{text: text}
	word := func() []byte {
		c.blanks()
		w, _ := lex.CutWord(text[c.i:])
		c.i += len(w)
		return w
	}
	weekday := c.name(weekdayNames) != 0
	if weekday {
		c.take(',')
		c.blanks()
	}
	hasYear := true
	switch {
	case c.name(monthNames) != 0: // Mar  4 [2026] 10:00:00
		word()
		clock := word()
		hasYear = lex.IsYear(clock)
		if hasYear {
			clock = word()
		}
		if bytes.IndexByte(clock, ':') < 0 {
			return 0
		}
	case lex.IsDigit(c.peek()):
		switch first := word(); {
		case weekday && len(first) <= 2: // Wed, 4 Mar 2026 10:00:00
			word()
			word()
			word()
		case len(first) < len("2026-03-04"):
			return 0
		case len(first) == len("2026-03-04") && !lex.IsInteger(first):
			word()
		}
	default:
		return 0
	}
	// A colon ends the time. Until then, a zone and a year may follow the clock.
	for text[c.i-1] != ':' {
		end := c.i
		next := bytes.TrimSuffix(word(), []byte{':'})
		switch {
		case !hasYear && lex.IsYear(next):
			hasYear = true
		case !isZone(next, text[c.i:], followsHost):
			return end
		}
	}
	return c.i
}

// zoneNames holds the usual abbreviations of zones. Any other word in capitals is more likely a host.
var zoneNames = strings.Fields(`ACDT ACST ADT AEDT AEST AKDT AKST AST AWST BRT BST CAT CDT CEST CET CST EAT EDT EEST EET EST
	HKT HST IDT IST JST KST MDT MEST MET MSK MST NDT NST NZDT NZST PDT PKT PST SAST SGT WAT WEST WET WIB`)

// isZone reports whether the word after a clock is a zone, AM or PM. rest is the text after the word.
func isZone(word, rest []byte, followsHost func(rest []byte) bool) bool {
	if len(word) < 2 || word[0] >= 'a' {
		return false
	}
	if c := (cursor{text: word}); lex.HasPrefix(word, "UTC") || lex.HasPrefix(word, "GMT") || word[0] == '+' || word[0] == '-' {
		return c.zone(new(civil)) && c.done()
	}
	if name := lex.String(word); name != "AM" && name != "PM" && !slices.Contains(zoneNames, name) {
		return false
	}
	return !followsHost(rest[lex.SkipBlanks(rest, 0):])
}
