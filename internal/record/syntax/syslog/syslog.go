// Package syslog splits a syslog message into its time, host, app, pid and message.
package syslog

import (
	"bytes"
	"errors"
	"slices"
	"strings"

	"shellstreaming/internal/record/lex"
	"shellstreaming/internal/record/timeparse"
)

// The places of the fields among the cells.
const (
	Time = iota
	Host
	App
	PID
	Message
)

var (
	errNoTime  = errors.New("not syslog: it does not start with a time (--record-start joins a message's further lines to it; --pattern reads other layouts)")
	errRFC5424 = errors.New("not syslog: the header or structured data of RFC 5424 is incomplete")
)

// Split fills the five cells from a message of RFC 3164 or RFC 5424, or a line that a daemon or journalctl wrote.
func Split(text []byte, cells [][]byte) error {
	clear(cells)
	if n := lex.SkipDigits(text, 0); n > 0 && lex.HasPrefix(text[n:], " <") { // the message's length, as it is sent over TCP
		text = text[n+1:]
	}
	if n := lex.SkipDigits(text, min(1, len(text))); lex.HasPrefix(text, "<") && n > 1 && lex.HasPrefix(text[n:], ">") {
		text = text[lex.SkipBlanks(text, n+1):]
	}
	if lex.HasPrefix(text, "1 ") {
		return splitRFC5424(text[2:], cells)
	}
	n := timeparse.Length(text, startsWithTag)
	if n == 0 {
		return errNoTime
	}
	cells[Time] = bytes.TrimSuffix(text[:n], []byte{':'})
	splitSender(text[lex.SkipBlanks(text, n):], cells)
	return nil
}

// splitRFC5424 reads "time host app pid msgid [structured data] message".
func splitRFC5424(text []byte, cells [][]byte) error {
	for i := range Message + 1 { // the fifth word is the message's id, and is overwritten below
		var word []byte
		word, text = lex.CutWord(text)
		if text == nil {
			return errRFC5424
		}
		cells[i] = lex.NilIfDash(word)
	}
	if cells[Message] == nil && text[0] != '[' && text[0] != '-' { // Heroku leaves the structured data out
		cells[Message] = text
		return nil
	}
	i := 0
	for i < len(text) && text[i] == '[' {
		for ; i < len(text) && text[i] != ']'; i++ {
			if text[i] == '"' {
				i = lex.ClosingQuote(text, i+1)
				if i < 0 {
					return errRFC5424
				}
			}
		}
		i++
	}
	if text[0] == '-' {
		i = 1
	}
	if i == 0 || i > len(text) || i < len(text) && text[i] != ' ' {
		return errRFC5424
	}
	cells[Message] = bytes.TrimPrefix(text[min(i+1, len(text)):], []byte(lex.BOM))
	return nil
}

// IsJournalRemark reports whether text is a remark by journalctl, such as "-- Reboot --".
func IsJournalRemark(text []byte) bool {
	return lex.HasPrefix(text, "-- ") && bytes.HasSuffix(text, []byte(" --"))
}

// splitSender reads what follows the time of a syslog line: "host app[pid]: message". The host
// and the tag may each be missing, and some daemons write the priority before or after the host.
func splitSender(text []byte, cells [][]byte) {
	word, rest := lex.CutWord(text)
	hostless := false // OpenWrt writes the priority in the host's place
	for isPriority(word) || isEpochStamp(word) {
		hostless = lex.IsLetter(word[0])
		text = text[len(text)-len(rest):]
		word, rest = lex.CutWord(text)
	}
	if isHost(word) && (!hostless || startsWithTag(rest)) {
		cells[Host], text = lex.NilIfDash(word), skipPriority(text[len(text)-len(rest):])
	}
	cells[App], cells[PID], cells[Message] = cutTag(text)
}

var (
	facilities = strings.Fields(`kern user mail daemon auth syslog lpr news uucp cron authpriv ftp ntp security console audit
		auth|security local0 local1 local2 local3 local4 local5 local6 local7`)
	levels = strings.Fields("emerg panic alert crit err error warn warning notice info debug")
)

// isPriority reports whether word is like auth.info, as BusyBox writes it, or like <auth.info> or <4.6>, as the BSDs do.
func isPriority(word []byte) bool {
	name := lex.String(word)
	n := len(name)
	if n < len("<0.0>") || name[n-1] == ':' {
		return false
	}
	enclosed := (name[0] == '<' || name[0] == '[') && name[n-1] == name[0]+2
	if enclosed {
		name = name[1 : n-1]
	}
	facility, level, found := strings.Cut(name, ".")
	if !found {
		facility, level, found = strings.Cut(name, ":")
	}
	if found && enclosed && word[0] == '<' && lex.IsInteger(lex.Bytes(facility)) {
		return lex.IsInteger(lex.Bytes(level))
	}
	return found && slices.Contains(levels, strings.ToLower(level)) && slices.Contains(facilities, strings.ToLower(facility))
}

// skipPriority passes over what some daemons write between the host and the tag. A lone level, facility or address could
// also be the start of a message, so it is passed over only if a tag with a pid follows.
func skipPriority(text []byte) []byte {
	word, rest := lex.CutWord(text)
	if isPriority(word) {
		return text[len(text)-len(rest):]
	}
	for isKeyword(word) {
		tag := rest
		word, rest = lex.CutWord(rest)
		if _, pid, _ := cutTag(word); pid != nil {
			return tag
		}
	}
	return text
}

// isKeyword reports whether word is an address, or a level or facility such as info, INFO or [info]. A word in mixed
// case, such as Mail, is taken for a program's name.
func isKeyword(word []byte) bool {
	if len(word) == 0 || word[len(word)-1] == ':' {
		return false
	}
	name := strings.Trim(lex.String(word), "<>[]")
	if name == strings.ToUpper(name) {
		name = strings.ToLower(name)
	}
	return slices.Contains(levels, name) || slices.Contains(facilities, name) || lex.IsDigit(word[0]) && lex.IsAddress(word)
}

// isEpochStamp reports whether word repeats the time as OpenWrt's logread -t does: [1772614800.250].
func isEpochStamp(word []byte) bool {
	return len(word) == len("[1772614800.250]") && word[0] == '[' && lex.SkipDigits(word, 1) == 11 && string(word[lex.SkipDigits(word, 12):]) == "]"
}

// isHost reports whether word can name a host, and is neither a tag nor the start of a message such as JSON.
func isHost(word []byte) bool {
	if n := len(word); n > 2 && word[0] == '[' && word[n-1] == ']' {
		return lex.IsAddress(word[1 : n-1])
	}
	return len(word) > 0 && lex.NameBytes.Span(word) == len(word) && (word[len(word)-1] != ':' || bytes.HasSuffix(word, []byte("::")))
}

// titleBytes holds what a program's name of several words is made of.
var titleBytes = lex.NewByteSet(func(c byte) bool { return lex.NameBytes[c] && c != ':' && c != ',' || c == ' ' || c == '\'' })

// startsWithTag reports whether text starts with a tag of one word.
func startsWithTag(text []byte) bool {
	word, _ := lex.CutWord(text)
	app, _, _ := cutTag(word)
	return app != nil
}

// cutTag reads "app[pid]: message" or "app: message". With no tag, all is the message.
func cutTag(text []byte) (app, pid, message []byte) {
	after := func(n int) []byte { return bytes.TrimPrefix(text[n:], []byte{' '}) }
	n := lex.NameBytes.Span(text)
	if n == 0 {
		return nil, nil, text
	}
	if pid, size := cutPID(text[n:], true); size > 0 {
		return text[:n], pid, after(n + size)
	}
	word := text[:n]
	switch colon := bytes.IndexByte(word, ':'); {
	case word[n-1] == ':' && (n == len(text) || lex.IsBlank(text[n])):
		if n == 1 {
			return nil, nil, after(n)
		}
		if word[n-2] != ':' { // else it is an IPv6 address
			return word[:n-1], nil, after(n)
		}
	case colon > 0:
		// With no blank after the colon, times, addresses, URLs and paths must not pass for a tag.
		if !lex.IsDigit(word[0]) && bytes.Count(word, []byte{':'}) == 1 && (colon == n-1 || lex.IsLetter(word[colon+1]) || word[colon+1] == '(') {
			return word[:colon], nil, text[colon+1:]
		}
	default:
		// A name of several words, as on macOS, is known only by the pid after it.
		const mostBlanks = 5
		n = titleBytes.Span(text)
		if pid, size := cutPID(text[n:], false); size > 0 && text[n-1] != ' ' && bytes.Count(text[:n], []byte{' '}) <= mostBlanks {
			return text[:n], pid, after(n + size)
		}
	}
	return nil, nil, text
}

// cutPID reads "[pid]:" and returns its length, or 0. If loose is set, either the pid may be a word or the colon may be
// missing.
func cutPID(text []byte, loose bool) (pid []byte, size int) {
	if !lex.HasPrefix(text, "[") {
		return nil, 0
	}
	end := 1 + lex.NameBytes.Span(text[1:])
	pid, rest := text[1:end], text[end:]
	switch number := lex.IsInteger(pid); {
	case lex.HasPrefix(rest, "]:") && (number || loose):
		return pid, end + len("]:")
	case number && (lex.HasPrefix(rest, "] <") || loose && (string(rest) == "]" || lex.HasPrefix(rest, "] "))):
		return pid, end + len("]")
	}
	return nil, 0
}
