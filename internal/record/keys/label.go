package keys

import (
	"math"
	"time"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/record/lex"
	"shellstreaming/internal/record/rows"
	"shellstreaming/internal/record/value"
)

// The first byte of a label says what follows it. Notes hold labels, so all of these must stay readable.
const (
	// packedLabel has two things for each key: a byte with the index of its name in List.names, and its packed value.
	packedLabel = 'p'
	// The others are from releases that knew only one key: untyped text, a string, and any other value in JSON.
	untypedLabel = 'u'
	stringLabel  = 's'
	jsonLabel    = 'j'
)

// AppendLabel appends the form of a row's keys from which [List.Members] gives back their names and values.
func (b *Binding) AppendLabel(dst []byte, row rows.Row) []byte {
	dst = append(dst, packedLabel)
	keys := b.of(row)
	for i := range keys {
		dst = row.Field(keys[i].column).AppendPacked(append(dst, byte(keys[i].name)))
	}
	return dst
}

// Members appends the keys in a label, which any binding of l may have made. The values point into label. A nil list has
// none.
func (l *List) Members(dst []value.Member, label []byte) []value.Member {
	if l == nil || len(label) == 0 {
		return dst
	}
	if label[0] != packedLabel {
		return append(dst, value.Member{Name: lex.Bytes(l.names[0]), Value: oldValue(label[0], label[1:])})
	}
	for rest := label[1:]; len(rest) > 0 && int(rest[0]) < len(l.names); {
		m := value.Member{Name: lex.Bytes(l.names[rest[0]])}
		m.Value, rest, _ = value.Unpack(rest[1:]) // a damaged value is null, and the last
		dst = append(dst, m)
	}
	return dst
}

func oldValue(tag byte, text []byte) value.Value {
	switch tag {
	case untypedLabel:
		return value.OfUntyped(text)
	case stringLabel:
		return value.OfString(text)
	}
	v, _ := value.ParseJSON(text)
	// In a jsonLabel, only a time is a string.
	if t, err := time.Parse(time.RFC3339Nano, v.String()); err == nil {
		return value.OfTime(t)
	}
	return v
}

// SetKey gives w the key that a label stands for. Several keys make a JSON array.
func (l *List) SetKey(w *frame.Window, label []byte) {
	var room [4]value.Member
	members := l.Members(room[:0], label)
	w.Keyed, w.Key, w.KeyJSON, w.Untyped = len(members) > 0, "", "", false
	switch {
	case len(members) == 0:
	case len(members) > 1:
		w.KeyJSON = string(appendArray(nil, members))
		w.Key = w.KeyJSON
	case members[0].Value.Kind() == value.String:
		w.Key, w.Untyped = members[0].Value.String(), members[0].Value.IsUntyped()
	case members[0].Value.Kind() == value.Time:
		w.Key = members[0].Value.String()
		w.KeyJSON = `"` + w.Key + `"`
	default:
		w.KeyJSON = string(members[0].Value.AppendJSON(nil))
		if w.KeyJSON != "null" {
			w.Key = w.KeyJSON
		}
	}
}

// appendArray writes equal keys alike, such as 1.0 and 1, because later tools compare an array by its text.
func appendArray(dst []byte, members []value.Member) []byte {
	before := byte('[')
	for _, m := range members {
		dst, before = append(dst, before), ','
		switch v := m.Value; {
		case v.Kind() == value.Time:
			dst = append(v.AppendKeyText(append(dst, '"')), '"')
		case v.IsNumber() && math.Abs(v.Float()) <= math.MaxFloat64:
			dst = v.AppendKeyText(dst)
		default:
			dst = v.AppendJSON(dst)
		}
	}
	return append(dst, ']')
}
