package weblog

import (
	"bytes"
	"encoding/binary"

	"shellstreaming/internal/record/lex"
	"shellstreaming/internal/record/skim"
	"shellstreaming/internal/record/timeparse"
	"shellstreaming/internal/record/value"
)

// Skimmer is the quick way through nearly every line of an access log:
//
//	host - user [17/May/2025:10:05:03 +0000] "METHOD path HTTP/1.1" 200 512
//
// It declines a line that holds a backslash, or whose time or status has another form.
type Skimmer struct {
	*Scanner
	times *timeparse.Parser
	day   day
}

// row holds the offsets of a line. The assembly knows the order of its fields.
type row [rowWidth]uint16

// The places in a row. Each end is that of the field's own text. A request with no method has its methodEnd where it
// starts, and one with no protocol has its pathEnd where it ends. hostEnd is 0 if only the general way can tell the
// host, the ident and the user apart.
const (
	lineEnd = iota
	hostEnd
	userEnd
	methodEnd
	pathEnd
	requestQuote
	sizeEnd
	statusCode // is the number itself
	rowWidth
)

// stampForm is what follows the user. The constants after it are places in it.
const (
	stampForm = ` [17/May/2025:10:05:03 +0000] "`
	stampSize = len(stampForm)
	hourAt    = len(` [17/May/2025:`)
	zoneAt    = len(` [17/May/2025:10:05:03`)
)

// stamp is text that has the length of stampForm.
type stamp [stampSize]byte

// sizeAt is how far the size is from the quote that ends the request.
const sizeAt = len(`" 200 `)

// Skimmer returns the quick way through the lines of s, or nil if they do not start as in clf.
func (s *Scanner) Skimmer(times *timeparse.Parser) skim.Skimmer {
	if s.plan != nil && s.plan.clfSteps == 0 {
		return nil
	}
	return &Skimmer{Scanner: s, times: times}
}

// Width implements skim.Skimmer.
func (s *Skimmer) Width([]byte) int { return rowWidth }

// Skim implements skim.Skimmer. A kernel takes the plainest lines if the processor allows, and skimLine each that it leaves.
func (s *Skimmer) Skim(text []byte, rows []uint16, _ int) (count, size int) {
	// The kernel cannot check the end of a --log-format, so it must not run far ahead of the code that does.
	const ahead = 16
	checksPlan := s.checking && s.plan != nil
	for most := len(rows) / rowWidth; count < most; {
		room := most - count
		if checksPlan {
			room = min(room, ahead)
		}
		var n, used int
		if s.day.isKnown() {
			n, used = skimPlainLines(text[size:], rows[count*rowWidth:][:room*rowWidth], &s.day.form, s.checking && !checksPlan)
		}
		if n == 0 {
			r := (*row)(rows[count*rowWidth:])
			if !s.skimLine(text[size:], r) {
				break
			}
			n, used = 1, int(r[lineEnd])
		}
		if !checksPlan {
			count, size = count+n, size+used
			continue
		}
		for range n {
			r := (*row)(rows[count*rowWidth:])
			if !s.fitsPlan(text[size:][:r[lineEnd]], r) {
				return count, size
			}
			count, size = count+1, size+int(r[lineEnd])
		}
	}
	return count, size
}

// skimLine fills the row of the line that starts text, and reports whether it could.
func (s *Skimmer) skimLine(text []byte, r *row) bool {
	n := bytes.IndexByte(text[:min(len(text), skim.MaxLine)], '\n') + 1
	line := lex.TrimNewline(text[:n])
	if bytes.IndexByte(line, '\\') >= 0 {
		return false
	}
	host, user := s.skimClient(line)
	request := user + stampSize
	if user < 0 || request > len(line) || !s.isStamp((*stamp)(line[user:])) {
		return false
	}
	quote := request + bytes.IndexByte(line[request:], '"')
	if quote <= request || quote+sizeAt >= len(line) || line[quote+1] != ' ' || line[quote+sizeAt-1] != ' ' {
		return false
	}
	status, statusDigits := lex.LeadingNumber(line[quote+2:])
	_, sizeDigits := lex.LeadingNumber(line[quote+sizeAt:])
	if line[quote+sizeAt] == '-' {
		sizeDigits = 1
	}
	size := quote + sizeAt + sizeDigits
	if statusDigits != 3 || sizeDigits == 0 || size < len(line) && line[size] != ' ' {
		return false
	}
	if rest := line[lex.SkipBlanks(line, size):]; s.checking && s.plan == nil && !startsWithReferer(rest) && isShifted(rest) {
		return false
	}
	method, _, protocol := splitRequest(line[request:quote])
	path := quote
	if protocol != nil {
		path -= len(" ") + len(protocol)
	}
	*r = row{uint16(n), uint16(host), uint16(user), uint16(request + len(method)), uint16(path), uint16(quote), uint16(size), uint16(status)}
	return true
}

// skimClient returns where the host and the user of a line end. The host is 0 if the line is not as plain as
// "host - user", and the user is -1 if the line is to be declined.
func (s *Skimmer) skimClient(line []byte) (host, user int) {
	host = wordBytes.Span(line)
	if host >= 2 && line[host-1] != ',' && lex.HasPrefix(line[host:], " - ") {
		name := host + len(" - ")
		user = name + wordBytes.Span(line[name:])
		if user > name && line[name] != '[' && lex.HasPrefix(line[user:], " [") {
			return host, user
		}
	}
	open, _ := clfTimeSpan(line)
	if s.plan != nil || open < 0 || !s.splitClient(line[:open-1], (*[clfAgent + 1][]byte)(s.cells)) {
		return 0, -1
	}
	return 0, open - 1
}

// fitsPlan checks what a --log-format asks beyond clf: the host, and the rest of the line after the size.
func (s *Skimmer) fitsPlan(line []byte, r *row) bool {
	host, rest, plan := line[:r[hostEnd]], lex.TrimNewline(line[r[sizeEnd]:]), s.plan
	if addressBytes.Span(host) < len(host) || !plan.steps[0].fits(host) {
		return false
	}
	next := plan.steps[plan.clfSteps-1].next
	if plan.clfSteps == len(plan.steps) {
		return string(rest) == next
	}
	return next != "" && startsWith(rest, next) && follow(plan.steps[plan.clfSteps:], rest, len(next), s.cells, len(s.cells))
}

// day is the date and zone of the latest stamp that was read in full.
type day struct {
	key   dayKey
	start value.Value
	form  byteRanges
}

// dayKey holds all bytes of a stamp but those of its time of day.
type dayKey struct{ first, second, third, last uint64 }

// byteRanges says, for each of 32 bytes, the least that it may be and by how much it may exceed that.
type byteRanges struct{ least, leeway [32]byte }

func (d *day) isKnown() bool { return d.start.Kind() == value.Time }

func (t *stamp) dayKey() dayKey {
	le := binary.LittleEndian
	return dayKey{le.Uint64(t[0:]), le.Uint64(t[hourAt-8:]), le.Uint64(t[zoneAt:]), uint64(t[len(t)-1])}
}

// seconds returns the time of day of a good stamp.
func (t *stamp) seconds() int64 {
	// The first step turns each pair of digits into its number, at the place of the first.
	clock := binary.LittleEndian.Uint64(t[hourAt:]) & 0x0f0f000f0f000f0f
	clock = clock*10 + clock>>8
	return int64(clock&0xff*3600 + clock>>24&0xff*60 + clock>>48&0xff)
}

// isStamp reports whether t is a real time in the usual form.
func (s *Skimmer) isStamp(t *stamp) bool {
	if (t.dayKey() != s.day.key || !s.day.isKnown()) && !s.turnTo(t) {
		return false
	}
	for i := hourAt; i < zoneAt; i++ {
		if t[i]-s.day.form.least[i] > s.day.form.leeway[i] {
			return false
		}
	}
	return string(t[hourAt:hourAt+2]) <= "23"
}

// turnTo makes the day of t the known one, and reports whether there is such a day.
func (s *Skimmer) turnTo(t *stamp) bool {
	// In the years that this leaves out, a day may lie partly outside the range of times.
	isUsualYear := t[9] == '1' || t[9] == '2'
	if string(t[:2]) != " [" || t[4] != '/' || t[8] != '/' || !isUsualYear || t[hourAt-1] != ':' ||
		t[zoneAt] != ' ' || t[zoneAt+1] != '+' && t[zoneAt+1] != '-' || string(t[len(t)-3:]) != `] "` {
		return false
	}
	var form byteRanges
	copy(form.least[:], t[:])
	copy(form.least[hourAt:], "00:00:00")
	start, err := s.times.Parse(bytes.Clone(form.least[len(" ["):len(t)-len(`] "`)]), "")
	if err != nil {
		return false
	}
	copy(form.leeway[hourAt:], []byte{2, 9, 0, 5, 9, 0, 5, 9})
	form.leeway[len(t)] = 0xff
	s.day = day{t.dayKey(), start, form}
	return true
}
