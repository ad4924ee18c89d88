package value

import (
	"bytes"
	"errors"
	"strconv"

	"shellstreaming/internal/record/jsontext"
	"shellstreaming/internal/record/lex"
)

// MaxFields is the most columns of a table, or members of a record that names its own fields.
const MaxFields = 16384

// ErrTooManyFields refuses a record with more than [MaxFields] members.
var ErrTooManyFields = errors.New("has more fields than the limit of " + strconv.Itoa(MaxFields))

// Member is a field with its name.
type Member struct {
	Name  []byte
	Value Value
}

// Equal reports whether two members have the same name and equal values.
func (m Member) Equal(other Member) bool {
	return bytes.Equal(m.Name, other.Name) && Equal(m.Value, other.Value)
}

// Repeats reports whether m has the name of bound, and either an equal value or the same text.
func (m Member) Repeats(bound Member) bool {
	return m.Equal(bound) || bytes.Equal(m.Name, bound.Name) && bytes.Equal(m.Value.Text(), bound.Value.Text())
}

// DistinctNames returns the names of members, with a number on each that repeats another.
func DistinctNames(members []Member) []string {
	names := make([]string, len(members))
	for i := range members {
		names[i] = lex.String(members[i].Name)
	}
	return lex.Distinct(names)
}

// ParseJSON returns the value that text is. It may point into text.
func ParseJSON(text []byte) (Value, error) {
	if err := jsontext.Check(text); err != nil {
		return Value{}, err
	}
	return OfJSON(new(lex.Arena), lex.TrimBlanks(text)), nil
}

// OfJSON decodes a value that is known to be valid JSON. The result may point into text or into a.
func OfJSON(a *lex.Arena, text []byte) Value {
	switch text[0] {
	case '"':
		return OfString(jsontext.Unescape(a, text[1:len(text)-1]))
	case '{', '[':
		return Value{text: lex.String(text), tag: int64(Raw)}
	case 't', 'f':
		return OfBool(text[0] == 't')
	case 'n':
		return Value{}
	}
	v, ok := parseShort(text)
	if !ok {
		if n, ok := lex.ParseInt(text); ok && string(text) != "-0" {
			return OfInt(n)
		}
		f, _ := strconv.ParseFloat(lex.String(text), 64) // out of range, it is infinite and keeps its text
		v = OfFloat(f)
	}
	if v.Kind() == Float {
		v.text = lex.String(text)
	}
	return v
}

// AppendMembers appends the members of a JSON object to members. Any other value has none.
func AppendMembers(text []byte, members []Member, a *lex.Arena) ([]Member, error) {
	i := lex.SkipBlanks(text, 0)
	if i == len(text) || text[i] != '{' {
		return members, jsontext.Check(text)
	}
	i, more := jsontext.FirstItem(text, i)
	for more {
		keyEnd, start := jsontext.SkipKey(text, i)
		if start < 0 {
			return members, jsontext.CheckEnd(text, start)
		}
		end := jsontext.Skip(text, start, 1)
		if end < 0 {
			return members, jsontext.CheckEnd(text, end)
		}
		if len(members) == MaxFields {
			return members, ErrTooManyFields
		}
		members = append(members, Member{Name: jsontext.Unescape(a, text[i+1:keyEnd-1]), Value: OfJSON(a, text[start:end])})
		i, more = jsontext.NextItem(text, end, '}')
	}
	return members, jsontext.CheckEnd(text, i)
}
