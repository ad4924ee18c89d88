package record

import (
	"bytes"
	"errors"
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
	errSyslogTime = errors.New("not syslog: it does not start with a time (--record-start joins a message's further lines to it)")
	errSyslog5424 = errors.New("not syslog: the header or structured data of RFC 5424 is incomplete")
)

func (s *scanner) splitSyslog(text []byte) error {
	clear(s.cells)
	if n := skipDigits(text, 0); n > 0 && hasPrefix(text[n:], " <") { // its length, as sent over TCP
		text = text[n+1:]
	}
	if n := skipDigits(text, min(1, len(text))); hasPrefix(text, "<") && n > 1 && hasPrefix(text[n:], ">") {
		text = text[skipBlanks(text, n+1):]
	}
	if hasPrefix(text, "1 ") {
		return s.splitRFC5424(text[2:])
	}
	n := syslogTimeLength(text)
	if n == 0 {
		return errSyslogTime
	}
	s.cells[syslogTime] = bytes.TrimSuffix(text[:n], []byte{':'})
	text = text[skipBlanks(text, n):]
	// What is sent to the local socket names no host.
	if word, rest := cutWord(text); len(word) > 0 && !isTag(word) {
		s.cells[syslogHost], text = word, text[len(text)-len(rest):]
	}
	s.splitTag(text)
	return nil
}

// syslogTimeLength returns the length of the time that starts text, or 0.
func syslogTimeLength(text []byte) int {
	c := cursor{text: text}
	word := func() []byte {
		c.blanks()
		w, _ := cutWord(text[c.i:])
		c.i += len(w)
		return w
	}
	switch {
	case c.name(monthNames) != 0: // Mar  4 [2026] 10:00:00
		word()
		clock := word()
		if len(clock) == 4 && isInteger(clock) {
			clock = word()
		}
		if bytes.IndexByte(clock, ':') < 0 {
			return 0
		}
		end := c.i
		if year := bytes.TrimSuffix(word(), []byte{':'}); len(year) != 4 || !isInteger(year) || !hasPrefix(year, "20") {
			return end
		}
	case c.name(weekdayNames) != 0: // Wed 2026-03-04 10:00:00 CET
		word()
		word()
		word()
	case isDigit(c.peek()):
		first := word()
		if len(first) < len("2026-03-04") {
			return 0
		}
		if len(first) == len("2026-03-04") && !isInteger(first) {
			word()
		}
	}
	return c.i
}

// isTag reports whether word is like "cron:" or "sshd[12]:", and not an IPv6 address.
func isTag(word []byte) bool {
	return word[len(word)-1] == ':' && !bytes.HasSuffix(word, []byte("::")) || bytes.IndexByte(word, '[') > 0
}

// splitTag reads "app[pid]: message". With no tag, all is the message.
func (s *scanner) splitTag(text []byte) {
	s.cells[syslogMessage] = text
	word, _ := cutWord(text)
	end := bytes.IndexByte(word, ':')
	if open := bytes.IndexByte(word, '['); open > 0 && (end < 0 || open < end || bytes.HasSuffix(word, []byte("]:"))) {
		shut := open + bytes.IndexByte(word[open:], ']')
		if shut < open {
			return
		}
		s.cells[syslogApp], s.cells[syslogPID] = word[:open], word[open+1:shut]
		text = bytes.TrimPrefix(text[shut+1:], []byte{':'})
	} else if end > 0 && !hasPrefix(word[end:], "://") {
		if word[len(word)-1] == ':' {
			end = len(word) - 1
		}
		s.cells[syslogApp], text = word[:end], text[end+1:]
	}
	s.cells[syslogMessage] = bytes.TrimPrefix(text, []byte{' '})
}

// splitRFC5424 reads "time host app pid msgid [structured data] message".
func (s *scanner) splitRFC5424(text []byte) error {
	for i := range syslogMessage + 1 { // the last is the message's id
		var word []byte
		if word, text = cutWord(text); text == nil {
			return errSyslog5424
		}
		s.cells[i] = dashless(word)
	}
	i := 0
	for i < len(text) && text[i] == '[' {
		for ; i < len(text) && text[i] != ']'; i++ {
			if text[i] == '"' {
				if i = closingQuote(text, i+1); i < 0 {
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
	s.cells[syslogMessage] = bytes.TrimPrefix(text[min(i+1, len(text)):], []byte(bom))
	return nil
}

// isJournalNote reports whether text is a remark by journalctl, such as "-- Reboot --".
func isJournalNote(text []byte) bool {
	return hasPrefix(text, "-- ") && bytes.HasSuffix(text, []byte(" --"))
}
