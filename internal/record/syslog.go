package record

import (
	"bytes"
	"errors"
	"slices"
	"strings"
)

// The places of syslog's fields.
const (
	syslogTime = iota
	syslogHost
	syslogApp
	syslogPID
	syslogMessage
)

var (
	errSyslogTime = errors.New("not syslog: it does not start with a time (--record-start joins a message's further lines to it; --pattern reads other layouts)")
	errSyslog5424 = errors.New("not syslog: the header or structured data of RFC 5424 is incomplete")
)

// splitSyslog fills the five cells from a message of RFC 3164 or RFC 5424, or a line that a daemon or journalctl wrote.
func splitSyslog(text []byte, cells [][]byte) error {
	clear(cells)
	if n := skipDigits(text, 0); n > 0 && hasPrefix(text[n:], " <") { // its length, as sent over TCP
		text = text[n+1:]
	}
	if n := skipDigits(text, min(1, len(text))); hasPrefix(text, "<") && n > 1 && hasPrefix(text[n:], ">") {
		text = text[skipBlanks(text, n+1):]
	}
	if hasPrefix(text, "1 ") {
		return splitRFC5424(text[2:], cells)
	}
	n := syslogTimeLength(text, startsWithTag)
	if n == 0 {
		return errSyslogTime
	}
	cells[syslogTime] = bytes.TrimSuffix(text[:n], []byte{':'})
	splitSender(text[skipBlanks(text, n):], cells)
	return nil
}

// syslogTimeLength returns the length of the time of several words that starts a line of a log, or 0. A host may be
// named like a zone, so such a word is left out of the time if followsHost reports true for the text after it.
func syslogTimeLength(text []byte, followsHost func(rest []byte) bool) int {
	c := cursor{text: text}
	word := func() []byte {
		c.blanks()
		w, _ := cutWord(text[c.i:])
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
		hasYear = isYear(clock)
		if hasYear {
			clock = word()
		}
		if bytes.IndexByte(clock, ':') < 0 {
			return 0
		}
	case isDigit(c.peek()):
		switch first := word(); {
		case weekday && len(first) <= 2: // Wed, 4 Mar 2026 10:00:00
			word()
			word()
			word()
		case len(first) < len("2026-03-04"):
			return 0
		case len(first) == len("2026-03-04") && !isInteger(first):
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
		case !hasYear && isYear(next):
			hasYear = true
		case !isZone(next, text[c.i:], followsHost):
			return end
		}
	}
	return c.i
}

func isYear(word []byte) bool {
	return len(word) == 4 && isInteger(word) && (hasPrefix(word, "20") || hasPrefix(word, "19"))
}

// zoneNames holds the usual abbreviations of zones. Any other word in capitals is more likely a host.
var zoneNames = strings.Fields(`ACDT ACST ADT AEDT AEST AKDT AKST AST AWST BRT BST CAT CDT CEST CET CST EAT EDT EEST EET EST
	HKT HST IDT IST JST KST MDT MEST MET MSK MST NDT NST NZDT NZST PDT PKT PST SAST SGT WAT WEST WET WIB`)

// isZone reports whether the word after a clock, which rest follows, says where or in which half of the day that is.
func isZone(word, rest []byte, followsHost func(rest []byte) bool) bool {
	if len(word) < 2 || word[0] >= 'a' {
		return false
	}
	if c := (cursor{text: word}); hasPrefix(word, "UTC") || hasPrefix(word, "GMT") || word[0] == '+' || word[0] == '-' {
		return c.zone(new(civil)) && c.done()
	}
	if name := viewString(word); name != "AM" && name != "PM" && !slices.Contains(zoneNames, name) {
		return false
	}
	return !followsHost(rest[skipBlanks(rest, 0):])
}

// splitRFC5424 reads "time host app pid msgid [structured data] message".
func splitRFC5424(text []byte, cells [][]byte) error {
	for i := range syslogMessage + 1 { // the last is the message's id
		var word []byte
		word, text = cutWord(text)
		if text == nil {
			return errSyslog5424
		}
		cells[i] = dashless(word)
	}
	if cells[syslogMessage] == nil && text[0] != '[' && text[0] != '-' { // Heroku leaves the structured data out
		cells[syslogMessage] = text
		return nil
	}
	i := 0
	for i < len(text) && text[i] == '[' {
		for ; i < len(text) && text[i] != ']'; i++ {
			if text[i] == '"' {
				i = closingQuote(text, i+1)
				if i < 0 {
					return errSyslog5424
				}
			}
		}
		i++
	}
	if text[0] == '-' {
		i = 1
	}
	if i == 0 || i > len(text) || i < len(text) && text[i] != ' ' {
		return errSyslog5424
	}
	cells[syslogMessage] = bytes.TrimPrefix(text[min(i+1, len(text)):], []byte(bom))
	return nil
}

// isJournalNote reports whether text is a remark by journalctl, such as "-- Reboot --".
func isJournalNote(text []byte) bool {
	return hasPrefix(text, "-- ") && bytes.HasSuffix(text, []byte(" --"))
}
