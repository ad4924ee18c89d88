package record

import (
	"bytes"
	"slices"
	"strings"
)

// splitSender reads what follows the time of a syslog line: "host app[pid]: message". The host
// and the tag may each be missing, and some daemons write the priority before or after the host.
func splitSender(text []byte, cells [][]byte) {
	word, rest := cutWord(text)
	hostless := false // OpenWrt writes the priority in the host's place
	for isPriority(word) || isEpochNote(word) {
		hostless = isLetter(word[0])
		text = text[len(text)-len(rest):]
		word, rest = cutWord(text)
	}
	if isHost(word) && (!hostless || startsWithTag(rest)) {
		cells[syslogHost], text = dashless(word), skipPriority(text[len(text)-len(rest):])
	}
	cells[syslogApp], cells[syslogPID], cells[syslogMessage] = cutTag(text)
}

var (
	facilities = strings.Fields(`kern user mail daemon auth syslog lpr news uucp cron authpriv ftp ntp security console audit
		auth|security local0 local1 local2 local3 local4 local5 local6 local7`)
	levels = strings.Fields("emerg panic alert crit err error warn warning notice info debug")
)

// isPriority reports whether word is like auth.info, as BusyBox writes it, or like <auth.info> or <4.6>, as the BSDs do.
func isPriority(word []byte) bool {
	name := viewString(word)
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
	if found && enclosed && word[0] == '<' && isInteger(viewBytes(facility)) {
		return isInteger(viewBytes(level))
	}
	return found && slices.Contains(levels, strings.ToLower(level)) && slices.Contains(facilities, strings.ToLower(facility))
}

// skipPriority passes over what some daemons write between the host and the tag. That may be
// a level, a facility or an address alone, which only a tag with a pid tells from a message.
func skipPriority(text []byte) []byte {
	word, rest := cutWord(text)
	if isPriority(word) {
		return text[len(text)-len(rest):]
	}
	for isKeyword(word) {
		tag := rest
		word, rest = cutWord(rest)
		if _, pid, _ := cutTag(word); pid != nil {
			return tag
		}
	}
	return text
}

// isKeyword reports whether word is an address, or a level or facility such as info, INFO or [info]. Mail is a name.
func isKeyword(word []byte) bool {
	if len(word) == 0 || word[len(word)-1] == ':' {
		return false
	}
	name := strings.Trim(viewString(word), "<>[]")
	if name == strings.ToUpper(name) {
		name = strings.ToLower(name)
	}
	return slices.Contains(levels, name) || slices.Contains(facilities, name) || isDigit(word[0]) && isAddress(word)
}

// isEpochNote reports whether word repeats the time as OpenWrt's logread -t does: [1772614800.250].
func isEpochNote(word []byte) bool {
	return len(word) == len("[1772614800.250]") && word[0] == '[' && skipDigits(word, 1) == 11 && string(word[skipDigits(word, 12):]) == "]"
}

// isHost reports whether word can name a host, and is neither a tag nor the start of a message such as JSON.
func isHost(word []byte) bool {
	if n := len(word); n > 2 && word[0] == '[' && word[n-1] == ']' {
		return isAddress(word[1 : n-1])
	}
	return len(word) > 0 && nameBytes.span(word) == len(word) && (word[len(word)-1] != ':' || bytes.HasSuffix(word, []byte("::")))
}

// nameBytes holds what the name of a host or a program is made of.
var nameBytes = newByteSet(func(c byte) bool {
	return isLetter(c) || isDigit(c) || c >= 0x80 || strings.IndexByte(`:,-./_@()+%#$~*!&\`, c) >= 0
})

// titleBytes holds what a program's name of several words is made of.
var titleBytes = newByteSet(func(c byte) bool { return nameBytes[c] && c != ':' && c != ',' || c == ' ' || c == '\'' })

// startsWithTag reports whether text starts with a tag of one word.
func startsWithTag(text []byte) bool {
	word, _ := cutWord(text)
	app, _, _ := cutTag(word)
	return app != nil
}

// cutTag reads "app[pid]: message" or "app: message". With no tag, all is the message.
func cutTag(text []byte) (app, pid, message []byte) {
	after := func(n int) []byte { return bytes.TrimPrefix(text[n:], []byte{' '}) }
	n := nameBytes.span(text)
	if n == 0 {
		return nil, nil, text
	}
	if pid, size := cutPID(text[n:], true); size > 0 {
		return text[:n], pid, after(n + size)
	}
	word := text[:n]
	switch colon := bytes.IndexByte(word, ':'); {
	case word[n-1] == ':' && (n == len(text) || isBlank(text[n])):
		if n == 1 || word[n-2] != ':' { // else it is an IPv6 address
			return nonEmpty(word[:n-1]), nil, after(n)
		}
	case colon > 0:
		// With no blank after the colon, times, addresses, URLs and paths must not pass for a tag.
		if !isDigit(word[0]) && bytes.Count(word, []byte{':'}) == 1 && (colon == n-1 || isLetter(word[colon+1]) || word[colon+1] == '(') {
			return word[:colon], nil, text[colon+1:]
		}
	default:
		// A name of several words, as on macOS, is known only by the pid after it.
		const mostBlanks = 5
		n = titleBytes.span(text)
		if pid, size := cutPID(text[n:], false); size > 0 && text[n-1] != ' ' && bytes.Count(text[:n], []byte{' '}) <= mostBlanks {
			return text[:n], pid, after(n + size)
		}
	}
	return nil, nil, text
}

// cutPID reads "[pid]:" and returns its length, or 0. If loose, then either the pid may be a word or the colon may be missing.
func cutPID(text []byte, loose bool) (pid []byte, size int) {
	if !hasPrefix(text, "[") {
		return nil, 0
	}
	end := 1 + nameBytes.span(text[1:])
	pid, rest := text[1:end], text[end:]
	switch number := isInteger(pid); {
	case hasPrefix(rest, "]:") && (number || loose):
		return pid, end + len("]:")
	case number && (hasPrefix(rest, "] <") || loose && (string(rest) == "]" || hasPrefix(rest, "] "))):
		return pid, end + len("]")
	}
	return nil, 0
}

func nonEmpty(text []byte) []byte {
	if len(text) == 0 {
		return nil
	}
	return text
}
