package weblog

import (
	"slices"

	"shellstreaming/internal/record/lex"
	"shellstreaming/internal/record/skim"
	"shellstreaming/internal/record/value"
)

// Column implements skim.Skimmer. The time, the status and the size have their types already.
func (s *Skimmer) Column(_ string, cell int) skim.Column {
	if p := s.plan; p != nil && (cell > p.steps[p.clfSteps-1].cell || s.Types[cell].Loose) {
		return nil
	}
	switch slices.Index(clfNames, s.Names[cell]) {
	case clfHost:
		return clientColumn(func(line []byte, r *row) []byte { return line[:r[hostEnd]] })
	case clfIdent:
		return clientColumn(func([]byte, *row) []byte { return nil })
	case clfUser:
		return clientColumn(func(line []byte, r *row) []byte { return line[int(r[hostEnd])+len(" - ") : r[userEnd]] })
	case clfTime:
		return s.timeColumn
	case clfMethod:
		return methodColumn
	case clfPath:
		return pathColumn
	case clfProtocol:
		return textColumn(pathEnd, protocolOf)
	case clfStatus:
		return statusColumn
	case clfBytes:
		return sizeColumn
	case clfReferer:
		return textColumn(sizeEnd, refererOf)
	case clfAgent:
		return textColumn(sizeEnd, agentOf)
	}
	return nil
}

func rowOf(t *skim.Tile, i int) *row { return (*row)(t.Rows[i*rowWidth:]) }

// textColumn returns the column of the text that cut finds in each line, near a place of its row. Nil and a dash are null.
func textColumn(near int, cut func(line []byte, r *row) []byte) skim.Column {
	return func(t *skim.Tile, values []value.Value) {
		t.Fetch(near)
		for i, start := range t.Starts {
			values[i*t.Stride] = textOrNull(cut(t.Text[start:], rowOf(t, i)))
		}
	}
}

// clientColumn is textColumn for the fields before the time. It declines the lines in which they are not plain.
func clientColumn(cut func(line []byte, r *row) []byte) skim.Column {
	return func(t *skim.Tile, values []value.Value) {
		t.Fetch(hostEnd)
		for i, start := range t.Starts {
			if r := rowOf(t, i); r[hostEnd] == 0 {
				t.Decline(i)
			} else {
				values[i*t.Stride] = textOrNull(cut(t.Text[start:], r))
			}
		}
	}
}

func textOrNull(text []byte) value.Value {
	if lex.NilIfDash(text) == nil {
		return value.Value{}
	}
	return value.OfUntyped(text)
}

func (r *row) requestStart() int { return int(r[userEnd]) + stampSize }

func methodColumn(t *skim.Tile, values []value.Value) {
	t.Fetch(methodEnd)
	for i, start := range t.Starts {
		r := rowOf(t, i)
		var v value.Value
		if method := t.Text[int(start)+r.requestStart() : int(start)+int(r[methodEnd])]; len(method) > 0 {
			v = value.OfUntyped(method)
		}
		values[i*t.Stride] = v
	}
}

func pathColumn(t *skim.Tile, values []value.Value) {
	t.Fetch(methodEnd)
	t.Fetch(pathEnd)
	for i, start := range t.Starts {
		r := rowOf(t, i)
		from := int(r[methodEnd])
		if from > r.requestStart() {
			from += len(" ")
		}
		values[i*t.Stride] = textOrNull(t.Text[int(start)+from : int(start)+int(r[pathEnd])])
	}
}

func protocolOf(line []byte, r *row) []byte {
	if r[pathEnd] == r[requestQuote] {
		return nil
	}
	return line[r[pathEnd]+1 : r[requestQuote]]
}

// cutReferer returns the referer of a line in the combined format, and what follows it.
func cutReferer(line []byte, r *row) (referer, rest []byte) {
	line = lex.TrimNewline(line[:r[lineEnd]])
	return cutQuoted(line[lex.SkipBlanks(line, int(r[sizeEnd])):])
}

func refererOf(line []byte, r *row) []byte {
	referer, _ := cutReferer(line, r)
	return referer
}

func agentOf(line []byte, r *row) []byte {
	_, rest := cutReferer(line, r)
	agent, _ := cutQuoted(rest)
	return agent
}

func statusColumn(t *skim.Tile, values []value.Value) {
	for i := range t.Starts {
		values[i*t.Stride] = value.OfInt(int64(rowOf(t, i)[statusCode]))
	}
}

func sizeColumn(t *skim.Tile, values []value.Value) {
	t.Fetch(sizeEnd)
	for i, start := range t.Starts {
		var v value.Value
		if size, digits := lex.LeadingNumber(t.Text[int(start)+int(rowOf(t, i)[requestQuote])+sizeAt:]); digits > 0 {
			v = value.OfInt(size)
		}
		values[i*t.Stride] = v
	}
}

func (s *Skimmer) timeColumn(t *skim.Tile, values []value.Value) {
	t.Fetch(userEnd)
	t.Fetch(methodEnd)
	for i, start := range t.Starts {
		when := (*stamp)(t.Text[int(start)+int(rowOf(t, i)[userEnd]):])
		if when.dayKey() != s.day.key && !s.turnTo(when) {
			t.Decline(i)
			continue
		}
		values[i*t.Stride] = s.day.start.Add(when.seconds())
	}
}
