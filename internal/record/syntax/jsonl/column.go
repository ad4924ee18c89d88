package jsonl

import (
	"slices"
	"strings"

	"shellstreaming/internal/record/lex"
	"shellstreaming/internal/record/skim"
	"shellstreaming/internal/record/value"
)

// column reads the value of one path from rows.
type column struct {
	path string
	slot int // is the place of the value's start in the rows of the adopted plan
}

// Column implements [skim.Skimmer].
func (s *Skimmer) Column(path string, _ int) skim.Column {
	if strings.Contains(path, "\n") || hasIndex(path) {
		return nil
	}
	c := &column{path: path, slot: slotOf(s.adopted, path)}
	s.columns, s.surveyDue = append(s.columns, c), 0
	if s.Nulls == nil {
		return c.fill
	}
	return func(t *skim.Tile, values []value.Value) {
		c.fill(t, values)
		c.replaceNulls(t, values, s.Nulls)
	}
}

// hasIndex reports whether a path may lead into an array, whose items have no offsets.
func hasIndex(path string) bool {
	return slices.ContainsFunc(strings.Split(path, ".")[1:], func(part string) bool { return lex.IsInteger([]byte(part)) })
}

// Adopt implements [skim.Planner].
func (s *Skimmer) Adopt(plan string) bool {
	if plan != s.adopted {
		s.adopted = plan
		for _, c := range s.columns {
			c.slot = slotOf(plan, c.path)
		}
	}
	return !slices.ContainsFunc(s.columns, func(c *column) bool { return c.slot == 0 })
}

// slotOf returns the place of a path's start in the rows of a plan, or 0 if the plan lacks the path.
func slotOf(plan, wanted string) int {
	for slot, path := range slotsOf(plan) {
		if path == wanted {
			return slot
		}
	}
	return 0
}

func (c *column) fill(t *skim.Tile, values []value.Value) {
	t.Fetch(c.slot)
	text, rows, width, stride, slot := t.Text, t.Rows, t.Width, t.Stride, c.slot
	for i, line := range t.Starts {
		row := rows[i*width:]
		start, end := line+uint32(row[slot]), line+uint32(row[slot+1])
		switch v := &values[i*stride]; {
		case start == end:
			*v = t.Absent()
		case text[start] == '"' && row[escapesAt] == 0:
			*v = value.OfString(text[start+1 : end-1])
		default:
			*v = value.OfJSON(t.Arena, text[start:end])
		}
	}
}

// replaceNulls makes each value null that is one of nulls. It declines an object or an array, which may hold one.
func (c *column) replaceNulls(t *skim.Tile, values []value.Value, nulls []string) {
	for i, line := range t.Starts {
		v, row := &values[i*t.Stride], t.Rows[i*t.Width:]
		text := t.Text[line:][row[c.slot]:row[c.slot+1]]
		if v.Kind() == value.String {
			text = v.Bytes()
		}
		switch {
		case v.Kind() == value.Raw:
			t.Decline(i)
		case !v.IsNull() && lex.IsOneOf(text, nulls):
			*v = value.Value{}
		}
	}
}
