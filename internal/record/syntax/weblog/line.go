package weblog

import (
	"bytes"
	"fmt"

	"shellstreaming/internal/record/jsontext"
	"shellstreaming/internal/record/lex"
)

// splitLogLine fills at least the first need cells from a line of a --log-format.
func (s *Scanner) splitLogLine(text []byte, need int) error {
	p := s.plan
	reach := need
	if s.checking {
		reach = len(s.cells)
	}
	if !lex.HasPrefix(text, p.lead) || !follow(p.steps, text, len(p.lead), s.cells, reach) {
		if err := p.search(text, s.cells); err != nil {
			return err
		}
	}
	s.escaped = p.escaping != escapeNone && bytes.IndexByte(text, '\\') >= 0
	for i := range p.steps {
		step := &p.steps[i]
		if step.cell >= need {
			break
		}
		value := s.cells[step.cell]
		switch {
		case step.role == roleRequest:
			if s.skipRequest {
				continue
			}
			s.cells[step.cell], value, s.cells[step.cell+2] = splitRequest(value)
			s.cells[step.cell+1] = s.decodeLogValue(step, value)
		case len(value) <= len(`""`) || s.escaped:
			s.cells[step.cell] = s.decodeLogValue(step, value)
		}
	}
	return nil
}

func (s *Scanner) decodeLogValue(step *step, value []byte) []byte {
	switch {
	case len(value) == 0 && step.optional: // nginx then writes nothing for a variable that is not set
		return nil
	case step.class == classUser && !step.raw && string(value) == `""`:
		return value[:0]
	case s.plan.escaping == escapeJSON:
		return jsontext.Unescape(s.arena, lex.NilIfDash(value))
	}
	return s.unescapeCLF(lex.NilIfDash(value))
}

// follow is the short way through a line, from at on: it ends each value as early as it can. It fills at least the first
// need cells, and reports false unless that is the only way to read the line.
//
// Any other reading would end some value later. The last value whose start it moves would then, in this reading, contain
// the text that should stand before it. So it is enough to look for each step's rival in its value.
func follow(steps []step, text []byte, at int, cells [][]byte, need int) bool {
	for i := range steps {
		step, rest := &steps[i], text[at:]
		var n int
		switch {
		case step.last:
			n = step.lastLength(rest)
		case step.closed:
			n = step.span(rest)
			if !startsWith(rest[n:], step.next) {
				return false
			}
		case len(rest) > 0 && rest[0] == '-' && step.next[0] != '-' && startsWith(rest[1:], step.next):
			n = 1
		default:
			n = bytes.Index(rest, lex.Bytes(step.next))
			if n < 0 || step.span(rest[:min(len(rest), n+len(step.next))]) < n {
				return false
			}
		}
		if n < 0 || !step.fits(rest[:n]) {
			return false
		}
		if step.rival != "" {
			end := at + n
			if step.last {
				end = len(text)
			}
			if bytes.Contains(text[at-len(step.rival)+1:end], lex.Bytes(step.rival)) {
				return false
			}
		}
		cells[step.cell] = rest[:n]
		if step.settles && step.cell+1 >= need && need < len(cells) {
			return true
		}
		at += n + len(step.next)
	}
	return true
}

// startsWith is lex.HasPrefix for the few bytes between two values, where a call would cost more than it saves.
func startsWith(text []byte, prefix string) bool {
	if len(text) < len(prefix) {
		return false
	}
	for i := range len(prefix) {
		if text[i] != prefix[i] {
			return false
		}
	}
	return true
}

// lastLength returns the length of the value that ends a line, or -1. As in clf, a line may be cut short in quoted text.
func (step *step) lastLength(text []byte) int {
	for len(text) > 0 && lex.IsBlank(text[len(text)-1]) {
		text = text[:len(text)-1]
	}
	most, n := step.span(text), len(text)-len(step.next)
	switch {
	case step.class == classURL && step.next == "" && bytes.IndexByte(text, ' ') >= 0:
		return -1 // more fields than the format has are far more likely than a blank in a URL
	case most == len(text) && step.closed && step.class < classRooted && step.next == `"`:
		return most
	case n < 0 || n > most || n < most && step.closed || !startsWith(text[n:], step.next):
		return -1
	}
	return n
}

// search tries every way to read a line.
type search struct {
	*plan
	text  []byte
	usual bool // accept only the values that an ordinary client would send
	// work is how many more bytes may be looked at.
	work int
	// values holds the reading that is being tried. The first complete reading is copied to cells.
	values, cells [][]byte
	found         int
	// doubt is a step at which two readings differ.
	doubt int
	// The reading that got furthest failed at step stuck, which starts at stuckAt.
	stuck, stuckAt int
}

// search fills cells if the line has exactly one reading with usual values, or else exactly one reading at all.
func (p *plan) search(text []byte, cells [][]byte) error {
	const cure = "; give the format that the server wrote this log with, and its escape= if it has one"
	if !lex.HasPrefix(text, p.lead) {
		return fmt.Errorf("does not fit --log-format: it does not start with %q%s", p.lead, cure)
	}
	s := search{plan: p, text: text, values: make([][]byte, len(p.steps)), cells: cells, work: 1<<18 + 64*len(text)}
	for _, usual := range []bool{true, false} {
		s.usual = usual
		s.try(0, len(p.lead))
		if s.found > 1 || s.work < 0 {
			return fmt.Errorf("fits --log-format in more than one way, since the end of %s is not marked; have the server put it in quotes, or read the log with --pattern",
				p.steps[s.doubt].source)
		}
		if s.found == 1 {
			return nil
		}
	}
	step := &p.steps[s.stuck]
	after := fmt.Sprintf("%q", step.next)
	if step.last {
		after = "the end of the line"
	}
	return fmt.Errorf("does not fit --log-format: %s is not %s and then %s%s", lex.Quote(text[s.stuckAt:]), step.source, after, cure)
}

// try reads on from step i, which starts at that place.
func (s *search) try(i, at int) {
	if i == len(s.steps) {
		s.finish()
		return
	}
	if i > s.stuck || i == 0 {
		s.stuck, s.stuckAt = i, at
	}
	step, rest := &s.steps[i], s.text[at:]
	least, most := 0, step.span(rest)
	s.work -= most + 1
	if step.last {
		most = step.lastLength(rest)
	}
	if step.last || step.closed && step.next != "" {
		least = max(most, 0)
	}
	for n := least; n <= most && s.found < 2 && s.work >= 0; n++ {
		if !step.last && !startsWith(rest[n:], step.next) {
			continue
		}
		s.work -= n
		if s.work < 0 && s.found == 0 {
			s.doubt = i
		}
		if value := rest[:n]; step.fits(value) && (!s.usual || step.isUsual(value)) {
			s.values[i] = value
			s.try(i+1, at+n+len(step.next))
		}
	}
}

// finish counts a complete reading. For the second one, it finds the step at which the two differ.
func (s *search) finish() {
	s.found++
	for i := range s.steps {
		cell := &s.cells[s.steps[i].cell]
		if s.found == 1 {
			*cell = s.values[i]
		} else if len(*cell) != len(s.values[i]) {
			s.doubt = i
			return
		}
	}
}
