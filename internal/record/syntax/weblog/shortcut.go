package weblog

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"slices"

	"shellstreaming/internal/record/lex"
	"shellstreaming/internal/record/timeparse"
	"shellstreaming/internal/record/value"
)

// Shortcut is a quicker way to the fields of nearly every line of an access log:
//
//	host - user [17/May/2025:10:05:03 +0000] "METHOD path HTTP/1.1" 200 512
//
// It declines any line that differs from that, and the caller then asks [Scanner.Split].
type Shortcut struct {
	*Scanner
	// wanted holds the place that each wanted field has in clf, and need is one more than the greatest of them.
	wanted []int
	need   int
	// hour is the text of the last time that was read in full, without its minutes and seconds. start is when that hour
	// began.
	hour  [3]uint64
	start value.Value
}

// Shortcut returns the short way to these cells, or nil if it cannot give them all. It is only for records that are
// one line, whose fields have the types that the layout gives them.
func (s *Scanner) Shortcut(cells []int) *Shortcut {
	if s.plan != nil && s.plan.clfSteps == 0 {
		return nil
	}
	p := &Shortcut{Scanner: s}
	for _, cell := range cells {
		if cell < 0 || s.plan != nil && cell > s.plan.steps[s.plan.clfSteps-1].cell {
			return nil
		}
		cell = slices.Index(clfNames, s.Names[cell])
		if cell < 0 || cell > clfBytes {
			return nil
		}
		p.wanted, p.need = append(p.wanted, cell), max(p.need, cell+1)
	}
	return p
}

// Read fills values from rec, and reports whether it could.
func (p *Shortcut) Read(rec []byte, values []value.Value, times *timeparse.Parser) bool {
	const userAt, timeAt, requestAt = len(" - "), len(" ["), len(` [17/May/2025:10:05:03 +0000] "`)
	hostEnd := plainWordEnd(rec, 0)
	if hostEnd < 2 || rec[hostEnd-1] == ',' || !lex.HasPrefix(rec[hostEnd:], " - ") {
		return false
	}
	// Most lines have no user. Trying that first lets the processor read on, without waiting for a search to end.
	userEnd := hostEnd + len(" - -")
	if !lex.HasPrefix(rec[hostEnd:], " - - ") {
		userEnd = plainWordEnd(rec, hostEnd+userAt)
	}
	if userEnd <= hostEnd+userAt || len(rec)-userEnd <= requestAt || rec[hostEnd+userAt] == '[' {
		return false
	}
	head, request := (*[requestAt]byte)(rec[userEnd:]), rec[userEnd+requestAt:]
	when := (*[26]byte)(head[timeAt:])
	if string(head[:timeAt]) != " [" || string(head[requestAt-3:]) != `] "` || !p.inHour(when, times) {
		return false
	}
	minute, second := sexagesimal(when[15], when[16]), sexagesimal(when[18], when[19])
	if minute < 0 || second < 0 || when[17] != ':' {
		return false
	}

	var status, size int64
	if p.need > clfMethod || p.checking {
		// The first quote ends the request if a status follows it, and no backslash comes before.
		end := bytes.IndexByte(request, '"')
		if end < 1 || len(request)-end < len(`" 200 -`)+1 || request[end-1] == '\\' {
			return false
		}
		tail := request[end+1:]
		request = request[:end]
		a, b, c := tail[1]-'0', tail[2]-'0', tail[3]-'0'
		if tail[0] != ' ' || a > 9 || b > 9 || c > 9 || tail[4] != ' ' {
			return false
		}
		status = int64(a)*100 + int64(b)*10 + int64(c)
		if p.need > clfBytes || p.checking {
			var rest []byte
			size, rest = plainSize(tail[5:])
			if rest == nil || p.checking && !p.endsPlainly(rec[:hostEnd], rest) {
				return false
			}
		} else if lex.IsBlank(tail[5]) {
			return false
		}
	}

	for i, cell := range p.wanted {
		v := &values[i]
		switch cell {
		case clfHost:
			*v = value.OfUntyped(rec[:hostEnd])
		case clfUser:
			*v = textOrNull(lex.NilIfDash(rec[hostEnd+userAt : userEnd]))
		case clfTime:
			*v = p.start.Add(minute*60 + second)
		case clfMethod:
			*v = textOrNull(methodOf(request))
		case clfPath:
			_, path, _ := splitRequest(request)
			if bytes.IndexByte(path, '\\') >= 0 {
				return false
			}
			*v = textOrNull(lex.NilIfDash(path))
		case clfProtocol:
			_, _, protocol := splitRequest(request)
			*v = textOrNull(protocol)
		case clfStatus:
			*v = value.OfInt(status)
		case clfBytes:
			*v = value.OfInt(size)
			if size < 0 {
				*v = value.Value{}
			}
		default:
			*v = value.Value{}
		}
	}
	return true
}

func textOrNull(text []byte) value.Value {
	if text == nil {
		return value.Value{}
	}
	return value.OfUntyped(text)
}

// endsPlainly checks what the short way has not: the host, and the rest of the line after the bytes.
func (p *Shortcut) endsPlainly(host, rest []byte) bool {
	plan := p.plan
	if plan == nil {
		return startsWithReferer(rest[1:]) || lex.SkipBlanks(rest, 0) == len(rest)
	}
	if addressBytes.Span(host) < len(host) || !plan.steps[0].fits(host) {
		return false
	}
	next := plan.steps[plan.clfSteps-1].next
	if plan.clfSteps == len(plan.steps) {
		return string(lex.TrimNewline(rest)) == next
	}
	return startsWith(rest, next) && follow(plan.steps[plan.clfSteps:], lex.TrimNewline(rest), len(next), p.cells, len(p.cells))
}

// inHour sets p.start to the start of the hour that a time is in, and reports whether the time has the usual form.
func (p *Shortcut) inHour(when *[26]byte, times *timeparse.Parser) bool {
	le := binary.LittleEndian
	hour := [3]uint64{le.Uint64(when[0:]), le.Uint64(when[7:]), le.Uint64(when[18:]) >> 16}
	if hour[0] == p.hour[0] && hour[1] == p.hour[1] && hour[2] == p.hour[2] && p.start.Kind() == value.Time {
		return true
	}
	if when[2] != '/' || when[6] != '/' || when[11] != ':' || when[14] != ':' || when[20] != ' ' || when[21] != '+' && when[21] != '-' {
		return false
	}
	whole := *when
	copy(whole[15:], "00:00")
	start, err := times.Parse(whole[:], "")
	if err != nil || sexagesimal(when[12], when[13]) > 23 {
		return false
	}
	p.hour, p.start = hour, start
	return true
}

// sexagesimal returns the number from 0 to 59 that two digits spell, or -1.
func sexagesimal(tens, ones byte) int64 {
	if tens-'0' > 5 || ones-'0' > 9 {
		return -1
	}
	return int64(tens-'0')*10 + int64(ones-'0')
}

// plainSize reads the digits, or the dash (as -1), that come before a blank. It returns what follows them, or nil.
func plainSize(text []byte) (size int64, rest []byte) {
	size, n := lex.LeadingNumber(text)
	if text[0] == '-' {
		size, n = -1, 1
	}
	if n == 0 || n == len(text) || !lex.IsBlank(text[n]) {
		return 0, nil
	}
	return size, text[n:]
}

// plainWordEnd returns the first place from i on that holds a blank, a control character, an exclamation mark, a quote
// or a backslash. It looks at eight bytes at a time, and returns -1 if there is none before the last few.
func plainWordEnd(text []byte, i int) int {
	for ; i+8 <= len(text); i += 8 {
		word := binary.LittleEndian.Uint64(text[i:])
		if found := ((word - lex.Ones*'#') | (word ^ lex.Ones*'\\' - lex.Ones)) &^ word & lex.Highs; found != 0 {
			return i + bits.TrailingZeros64(found)/8
		}
	}
	return -1
}
