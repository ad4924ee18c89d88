package weblog

import (
	"bytes"
	"errors"
	"unicode/utf8"

	"shellstreaming/internal/record/lex"
)

// The places of clf's fields.
const (
	clfHost = iota
	clfIdent
	clfUser
	clfTime
	clfMethod
	clfPath
	clfProtocol
	clfStatus
	clfBytes
	clfReferer
	clfAgent
)

var clfNames = []string{"host", "ident", "user", "time", "method", "path", "protocol", "status", "bytes", "referer", "agent"}

// cureCLF ends the reason why a line is not clf.
const cureCLF = "; for another layout, give the server's own with --log-format"

var (
	errCLFStart   = errors.New("not clf: it does not start with HOST IDENT USER [TIME]" + cureCLF)
	errCLFRequest = errors.New(`not clf: no "REQUEST" STATUS BYTES after the time` + cureCLF)
	errCLFEnd     = errors.New(`not clf: what follows STATUS BYTES is not "REFERER" "AGENT"` + cureCLF)
)

// splitCLF reads a line of the common or combined log format:
//
//	host ident user [time] "method path protocol" status bytes "referer" "agent"
func (s *Scanner) splitCLF(text []byte, need int) error {
	cells := (*[clfAgent + 1][]byte)(s.cells)
	open, shut := clfTimeSpan(text)
	if open < 0 || !s.splitClient(text[:open-1], cells) {
		return errCLFStart
	}
	cells[clfTime] = text[open+1 : shut]
	if need <= clfMethod {
		return nil
	}
	text = text[lex.SkipBlanks(text, shut+1):]
	end := requestEnd(text)
	if end < 0 {
		return errCLFRequest
	}
	s.escaped = (!s.skipRequest || need > clfReferer) && bytes.IndexByte(text, '\\') >= 0
	if !s.skipRequest {
		method, path, protocol := splitRequest(text[1:end])
		cells[clfMethod], cells[clfPath], cells[clfProtocol] = method, s.unescapeCLF(lex.NilIfDash(path)), protocol
	}
	if need <= clfStatus {
		return nil
	}
	status, text := lex.CutWord(text[lex.SkipBlanks(text, end+1):])
	size, text := lex.CutWord(text)
	if len(size) == 0 || s.checking && (!isStatus(status) || !isCount(size)) {
		return errCLFRequest
	}
	cells[clfStatus], cells[clfBytes] = lex.NilIfDash(status), lex.NilIfDash(size)
	if s.checking && !startsWithReferer(text) && isShifted(text) {
		return errCLFEnd
	}
	for i := clfReferer; i < need; i++ {
		var field []byte
		field, text = cutQuoted(text)
		cells[i] = s.unescapeCLF(lex.NilIfDash(field))
	}
	return nil
}

// isStatus reports whether word is three digits, or what servers write when they sent no status.
func isStatus(word []byte) bool {
	return len(word) == 3 && lex.SkipDigits(word, 0) == 3 || string(word) == "-" || string(word) == "0"
}

// isCount reports whether word is a whole number or a dash.
func isCount(word []byte) bool { return string(word) == "-" || lex.IsInteger(word) }

// startsWithReferer reports whether a glance at the end of a line shows a referer and an agent in their places.
func startsWithReferer(text []byte) bool {
	const none = `"-" "`
	if lex.HasPrefix(text, `"http`) {
		end := 1 + bytes.IndexByte(text[1:], '"')
		return end > 0 && lex.HasPrefix(text[end:], `" "`)
	}
	return len(text) > len(none) && lex.HasPrefix(text, none) && text[len(none)] != '-' && text[len(none)] != 'h'
}

// isShifted reports whether the end of a line has some other field where the referer or the agent should be. Clients can
// send any text in those two, so odd text counts only if a neighbouring field looks more like a referer or an agent.
func isShifted(text []byte) bool {
	var fields [3][]byte
	for i := range fields {
		if i < 2 && !lex.HasPrefix(text, `"`) {
			return bytes.Contains(text, []byte(` "`)) || isProduct(fields[0])
		}
		fields[i], text = cutQuoted(text)
	}
	first, second, third := fields[0], fields[1], fields[2]
	if isReferer(second) && third != nil {
		return !isReferer(first) || isProduct(third)
	}
	return isProduct(first) && !isProduct(second)
}

// isReferer reports whether text is a URL, or says that there is none.
func isReferer(text []byte) bool {
	scheme, _, found := bytes.Cut(text, []byte("://"))
	return len(lex.NilIfDash(text)) == 0 || found && lex.NameBytes.Span(scheme) == len(scheme)
}

// isProduct reports whether text starts as most agents do: Mozilla/5.0.
func isProduct(text []byte) bool {
	n := productBytes.Span(text)
	return n > 0 && n+1 < len(text) && text[n] == '/' && lex.IsDigit(text[n+1])
}

// clfTimeSpan returns the places of the brackets around the time, or -1. A user's name can hold brackets too.
func clfTimeSpan(text []byte) (open, shut int) {
	for open = 0; ; open++ {
		n := bytes.IndexByte(text[open:], '[')
		if n < 0 {
			return -1, -1
		}
		open += n
		if open == 0 || !lex.IsBlank(text[open-1]) {
			continue
		}
		window := text[open:min(len(text), open+64)]
		n = bytes.IndexByte(window, ']')
		if n > 0 && lex.HasPrefix(window[lex.SkipBlanks(window, n+1):], `"`) {
			if n == len("[04/Mar/2026:10:00:00 +0100") {
				return open, open + n
			}
			return open + bytes.LastIndexByte(window[:n], '['), open + n
		}
	}
}

// splitClient reads what comes before the time. It reports false unless it is sure which word is which.
func (s *Scanner) splitClient(text []byte, cells *[clfAgent + 1][]byte) bool {
	if n := len(text) - len(" - -"); n > 0 && string(text[n:]) == " - -" && bytes.IndexByte(text[:n], ' ') < 0 {
		cells[clfHost], cells[clfIdent], cells[clfUser] = lex.NilIfDash(text[:n]), nil, nil
		return true
	}
	host, rest := cutClient(lex.TrimBlanks(text))
	ident, user := cutClient(rest)
	if third, more := lex.CutWord(user); more != nil && lex.NilIfDash(ident) != nil {
		if lex.NilIfDash(third) != nil || s.checking && !isVirtualHost(host, ident) {
			return false
		}
		host, ident, user = ident, third, more
	}
	if user == nil || s.checking && (hasLoneDash(user) || lex.IsAddress(ident) && !lex.IsAddress(host)) {
		return false
	}
	cells[clfHost], cells[clfIdent], cells[clfUser] = lex.NilIfDash(host), s.decodeName(ident), s.decodeName(user)
	return true
}

// cutClient is lex.CutWord, but keeps a list of proxies together.
func cutClient(text []byte) (client, rest []byte) {
	client, rest = lex.CutWord(text)
	for rest != nil && client[len(client)-1] == ',' {
		start := len(text) - len(rest)
		client, rest = lex.CutWord(rest)
		client = text[:start+len(client)]
	}
	return client, rest
}

// isVirtualHost reports whether of two words the first is the server and the second its client.
func isVirtualHost(first, second []byte) bool {
	if lex.IsAddress(first) || lex.NilIfDash(first) == nil {
		return false
	}
	if lex.IsAddress(second) {
		return true
	}
	colon := bytes.LastIndexByte(first, ':')
	return colon > 0 && !lex.IsAddress(first[:colon]) && lex.IsInteger(first[colon+1:])
}

// hasLoneDash reports whether text of several words starts or ends with the dash of another field.
func hasLoneDash(text []byte) bool {
	return lex.HasPrefix(text, "- ") || bytes.HasSuffix(text, []byte(" -"))
}

// decodeName decodes the name of a user. Apache writes an empty one as two quotes.
func (s *Scanner) decodeName(name []byte) []byte {
	switch {
	case len(name) == 1:
	case string(name) == `""`:
		return name[:0]
	case bytes.IndexByte(name, '\\') >= 0:
		return s.decodeCLF(name)
	}
	return lex.NilIfDash(name)
}

// requestEnd returns the place of the quote that ends the request, or -1. Some servers do not escape quotes, so it looks
// for the first quote that a status follows. It gives up at a quote that opens another field.
func requestEnd(text []byte) int {
	if len(text) == 0 || text[0] != '"' {
		return -1
	}
	for end, inner := 0, false; ; inner = true {
		end = lex.ClosingQuote(text, end+1)
		if end < 0 || inner && lex.IsBlank(text[end-1]) {
			return -1
		}
		if next := lex.SkipBlanks(text, end+1); next > end+1 && next < len(text) && (lex.IsDigit(text[next]) || text[next] == '-') {
			return end
		}
	}
}

// splitRequest splits a request line. Text that is no request, such as a TLS greeting, is returned as the path.
func splitRequest(request []byte) (method, path, protocol []byte) {
	method = methodOf(request)
	if method == nil {
		return nil, request, nil
	}
	request = request[len(method)+1:]
	if n := len(request) - len(" HTTP/1.1"); n >= 0 {
		if end := request[n:]; string(end[:6]) == " HTTP/" && lex.IsDigit(end[6]) && end[7] == '.' && lex.IsDigit(end[8]) {
			return method, request[:n], end[1:]
		}
	}
	if n := bytes.LastIndexByte(request, ' '); n >= 0 && isProtocol(request[n+1:]) {
		return method, request[:n], request[n+1:]
	}
	return method, request, nil
}

// methodOf returns the method that starts a request line, or nil.
func methodOf(request []byte) []byte {
	if n := methodBytes.Span(request); n > 0 && n < len(request) && request[n] == ' ' {
		return request[:n]
	}
	return nil
}

// isProtocol reports whether word is like HTTP/1.1.
func isProtocol(word []byte) bool {
	n := capitals.Span(word)
	return n >= 3 && n+1 < len(word) && word[n] == '/' && lex.IsDigit(word[n+1])
}

// cutQuoted returns the quoted field that starts text, which may be cut short, and what follows it.
func cutQuoted(text []byte) (field, rest []byte) {
	if len(text) == 0 || text[0] != '"' {
		return nil, nil
	}
	end := lex.ClosingQuote(text, 1)
	for end >= 0 && end+1 < len(text) && !lex.IsBlank(text[end+1]) {
		end = lex.ClosingQuote(text, end+1)
	}
	if end < 0 {
		return text[1:], nil
	}
	return text[1:end], text[lex.SkipBlanks(text, end+1):]
}

// unescapeCLF decodes \", \\ and \xHH. Escapes of control characters, and of
// bytes that are not UTF-8, stay as they were written.
func (s *Scanner) unescapeCLF(text []byte) []byte {
	if !s.escaped || text == nil {
		return text
	}
	return s.decodeCLF(text)
}

func (s *Scanner) decodeCLF(text []byte) []byte {
	a, start := s.arena, len(*s.arena)
	for _, highest := range [...]rune{0xff, 0x7e} {
		*a = (*a)[:start]
		for i := 0; i < len(text); i++ {
			c := text[i]
			if rest := text[i:]; lex.HasPrefix(rest, `\"`) || lex.HasPrefix(rest, `\\`) {
				c, i = rest[1], i+1
			} else if lex.HasPrefix(rest, `\x`) {
				if r, ok := lex.ParseHex(rest[2:], 2); ok && r >= ' ' && r != 0x7f && r <= highest {
					c, i = byte(r), i+3
				}
			}
			*a = append(*a, c)
		}
		if utf8.Valid((*a)[start:]) {
			break
		}
	}
	return a.Since(start)
}
