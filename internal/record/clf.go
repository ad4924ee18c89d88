package record

import (
	"bytes"
	"errors"
	"unicode/utf8"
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

var (
	errCLFStart   = errors.New("not clf: it does not start with HOST IDENT USER [TIME]")
	errCLFRequest = errors.New(`not clf: no "REQUEST" STATUS BYTES after the time`)
)

// splitCLF reads a line of the common or combined log format:
//
//	host ident user [time] "method path protocol" status bytes "referer" "agent"
func (s *scanner) splitCLF(text []byte, need int) error {
	cells := (*[clfAgent + 1][]byte)(s.cells)
	open, shut := clfTimeSpan(text)
	if open < 0 || !splitClient(text[:open-1], cells) {
		return errCLFStart
	}
	cells[clfTime] = text[open+1 : shut]
	if need <= clfMethod {
		return nil
	}
	text = text[skipBlanks(text, shut+1):]
	end := requestEnd(text)
	if end < 0 {
		return errCLFRequest
	}
	s.escaped = (!s.skipRequest || need > clfReferer) && bytes.IndexByte(text, '\\') >= 0
	if !s.skipRequest {
		s.splitRequest(text[1:end], cells)
	}
	if need <= clfStatus {
		return nil
	}
	status, text := cutWord(text[skipBlanks(text, end+1):])
	size, text := cutWord(text)
	if len(size) == 0 {
		return errCLFRequest
	}
	cells[clfStatus], cells[clfBytes] = dashless(status), dashless(size)
	for i := clfReferer; i < need; i++ {
		cells[i], text = s.cutQuoted(text)
	}
	return nil
}

// clfTimeSpan returns the places of the brackets around the time, or -1. A user's name can hold brackets too.
func clfTimeSpan(text []byte) (open, shut int) {
	for open = 0; ; open++ {
		n := bytes.IndexByte(text[open:], '[')
		if n < 0 {
			return -1, -1
		}
		if open += n; open == 0 || !isBlank(text[open-1]) {
			continue
		}
		window := text[open:min(len(text), open+64)]
		if n = bytes.IndexByte(window, ']'); n > 0 && hasPrefix(window[skipBlanks(window, n+1):], `"`) {
			return open, open + n
		}
	}
}

// splitClient reads what comes before the time.
func splitClient(text []byte, cells *[clfAgent + 1][]byte) bool {
	if n := len(text) - len(" - -"); n > 0 && string(text[n:]) == " - -" && bytes.IndexByte(text[:n], ' ') < 0 {
		cells[clfHost], cells[clfIdent], cells[clfUser] = dashless(text[:n]), nil, nil
		return true
	}
	text = trimBlanks(text)
	host, rest := cutWord(text)
	for rest != nil && host[len(host)-1] == ',' { // a list of proxies
		start := len(text) - len(rest)
		host, rest = cutWord(rest)
		host = text[:start+len(host)]
	}
	ident, user := cutWord(rest)
	if third, more := cutWord(user); more != nil && dashless(ident) != nil {
		if dashless(third) != nil {
			return false
		}
		host, ident, user = ident, third, more // a virtual host came first
	}
	cells[clfHost], cells[clfIdent], cells[clfUser] = dashless(host), dashless(ident), dashless(user)
	return user != nil
}

// requestEnd returns the place of the quote that ends the request, or -1. Some
// servers escape no quotes, so it is the one that a status follows.
func requestEnd(text []byte) int {
	if len(text) == 0 || text[0] != '"' {
		return -1
	}
	for end := 1; ; end++ {
		if end = closingQuote(text, end); end < 0 {
			return -1
		}
		if next := skipBlanks(text, end+1); next > end+1 && next < len(text) && (isDigit(text[next]) || text[next] == '-') {
			return end
		}
	}
}

// closingQuote returns the place of the first quote from i on that no backslash escapes, or -1.
func closingQuote(text []byte, i int) int {
	for ; ; i++ {
		n := bytes.IndexByte(text[i:], '"')
		if n < 0 {
			return -1
		}
		i += n
		first := i
		for first > 0 && text[first-1] == '\\' {
			first--
		}
		if (i-first)%2 == 0 {
			return i
		}
	}
}

// splitRequest parts a request. What is not one, such as a TLS greeting, is all path.
func (s *scanner) splitRequest(request []byte, cells *[clfAgent + 1][]byte) {
	var method, protocol []byte
	n := 0
	for n < len(request) && (isLetter(request[n]) || request[n] == '-' || request[n] == '_') {
		n++
	}
	if n > 0 && n < len(request) && request[n] == ' ' {
		method, request = request[:n], request[n+1:]
		if n = len(request) - len(" HTTP/1.1"); n >= 0 && string(request[n:n+8]) == " HTTP/1." && isDigit(request[n+8]) {
			request, protocol = request[:n], request[n+1:]
		} else if n = bytes.LastIndexByte(request, ' '); n >= 0 && isProtocol(request[n+1:]) {
			request, protocol = request[:n], request[n+1:]
		}
	}
	cells[clfMethod], cells[clfPath], cells[clfProtocol] = method, s.unescapeCLF(dashless(request)), protocol
}

// isProtocol reports whether word is like HTTP/1.1.
func isProtocol(word []byte) bool {
	n := 0
	for n < len(word) && word[n]-'A' < 26 {
		n++
	}
	return n >= 3 && n+1 < len(word) && word[n] == '/' && isDigit(word[n+1])
}

// cutQuoted returns the quoted field that starts text, which may be cut short, and what follows it.
func (s *scanner) cutQuoted(text []byte) (field, rest []byte) {
	if len(text) == 0 || text[0] != '"' {
		return nil, nil
	}
	end := closingQuote(text, 1)
	for end >= 0 && end+1 < len(text) && !isBlank(text[end+1]) {
		end = closingQuote(text, end+1)
	}
	if end < 0 {
		return s.unescapeCLF(dashless(text[1:])), nil
	}
	return s.unescapeCLF(dashless(text[1:end])), text[skipBlanks(text, end+1):]
}

// unescapeCLF decodes \", \\ and \xHH. Escapes of control characters, and of
// bytes that are not UTF-8, stay as they were written.
func (s *scanner) unescapeCLF(text []byte) []byte {
	if !s.escaped || text == nil {
		return text
	}
	return s.decodeCLF(text)
}

func (s *scanner) decodeCLF(text []byte) []byte {
	start := len(s.arena)
	for _, highest := range [...]rune{0xff, 0x7e} {
		s.arena = s.arena[:start]
		for i := 0; i < len(text); i++ {
			c := text[i]
			if rest := text[i:]; hasPrefix(rest, `\"`) || hasPrefix(rest, `\\`) {
				c, i = rest[1], i+1
			} else if hasPrefix(rest, `\x`) {
				if r, ok := parseHex(rest[2:], 2); ok && r >= ' ' && r != 0x7f && r <= highest {
					c, i = byte(r), i+3
				}
			}
			s.arena = append(s.arena, c)
		}
		if utf8.Valid(s.arena[start:]) {
			break
		}
	}
	return s.arena.since(start)
}

// dashless returns nil for the dash that stands for no value.
func dashless(text []byte) []byte {
	if len(text) == 1 && text[0] == '-' {
		return nil
	}
	return text
}
