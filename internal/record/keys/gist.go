package keys

import (
	"encoding/binary"

	"shellstreaming/internal/record/lex"
	"shellstreaming/internal/record/rows"
	"shellstreaming/internal/record/value"
)

// Gist is the keys of a row in the form that is quickest to get. Two gists are == if and only if the keys are equal. Unlike
// the bytes of [Binding.AppendKey], gists have no order, and are never stored.
type Gist struct {
	Form Form
	Text string
}

// Form says what the text of a gist is.
type Form uint8

// The forms.
const (
	// General is the bytes of [Binding.AppendKey]. It is for the keys that have no other form.
	General Form = iota
	// OneText is the text of the only key, which is not copied.
	OneText
	// OneInt is the only key, if that equals an Int, in eight bytes, little-endian.
	OneInt
)

// Gists sets the gist of each row of a run. Their text is in the rows, or else in a.
func (b *Binding) Gists(gists []Gist, run rows.Run, a *lex.Arena) {
	if len(b.keys) > 1 || len(b.whole) > 0 {
		for i := range gists {
			gists[i] = b.gist(run.Row(i), a)
		}
		return
	}
	fields, stride := run.Column(b.keys[0].column)
	for i := range gists {
		switch v := &fields[i*stride]; v.Kind() {
		case value.String:
			gists[i] = Gist{OneText, lex.String(v.Bytes())}
		case value.Int:
			gists[i] = gistOfInt(v.Int(), a)
		default:
			gists[i] = b.gist(run.Row(i), a)
		}
	}
}

func (b *Binding) gist(row rows.Row, a *lex.Arena) Gist {
	start := len(*a)
	*a = b.AppendKey(*a, row)
	return GistOf((*a)[start:], a)
}

func gistOfInt(n int64, a *lex.Arena) Gist {
	text := binary.LittleEndian.AppendUint64(*a, uint64(n))
	*a = text
	return Gist{OneInt, lex.String(text[len(text)-8:])}
}

// GistOf returns the gist of the bytes that [Binding.AppendKey] has made. Its text is in key, or else in a.
func GistOf(key []byte, a *lex.Arena) Gist {
	switch v, ok := value.FromKey(key); {
	case !ok:
		return Gist{General, lex.String(key)}
	case v.Kind() == value.Int:
		return gistOfInt(v.Int(), a)
	default:
		return Gist{OneText, lex.String(v.Bytes())}
	}
}

// AppendKey appends the bytes that [Binding.AppendKey] makes of the same keys.
func (g Gist) AppendKey(dst []byte) []byte {
	switch text := lex.Bytes(g.Text); g.Form {
	case OneText:
		return value.OfString(text).AppendKey(dst)
	case OneInt:
		return value.OfInt(int64(binary.LittleEndian.Uint64(text))).AppendKey(dst)
	}
	return append(dst, g.Text...)
}
