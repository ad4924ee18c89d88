package record

import (
	"bytes"
	"fmt"
	"strings"
	"unicode"

	"shellstreaming/internal/record/lex"
	"shellstreaming/internal/record/timeparse"
	"shellstreaming/internal/record/value"
)

// Type is what a field is declared to be. The zero Type is no declaration.
type Type struct {
	Kind value.Kind // String, Int, Float or Time
	// Layout is a time's strftime layout, or a number's decimal mark, "." or
	// ",". A number with a declared mark may have its digits in groups.
	Layout string

	// wary is as in [value.NumberType].
	wary    bool
	descent descent
}

// ParseType reads a type as --type takes it: int, float:, or time:%d/%m/%Y.
func ParseType(s string) (Type, error) {
	name, layout, _ := strings.Cut(s, ":")
	switch name {
	case "string":
		if layout == "" {
			return Type{Kind: value.String}, nil
		}
	case "int", "float":
		if layout != "" && layout != "." && layout != "," {
			return Type{}, fmt.Errorf("type %q: only the decimal mark can follow, as in %s:. or %s:,", s, name, name)
		}
		if name == "int" {
			return Type{Kind: value.Int, Layout: layout}, nil
		}
		return Type{Kind: value.Float, Layout: layout}, nil
	case "time":
		return Type{Kind: value.Time, Layout: layout}, timeparse.CheckLayout(layout)
	}
	return Type{}, fmt.Errorf("unknown type %q; there are: string int float time time:STRFTIME", s)
}

// String returns t as [ParseType] reads it.
func (t Type) String() string {
	if t.Layout != "" {
		return t.Kind.String() + ":" + t.Layout
	}
	return max(t.Kind, value.String).String()
}

// MarshalText implements [encoding.TextMarshaler].
func (t Type) MarshalText() ([]byte, error) { return []byte(t.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (t *Type) UnmarshalText(text []byte) (err error) {
	*t, err = ParseType(string(text))
	return err
}

// Number returns how the text of an Int or a Float is read.
func (t *Type) Number() value.NumberType {
	return value.NumberType{Kind: t.Kind, Mark: t.Layout, Wary: t.wary}
}

// Parse makes a value of type t from a field's text. A nil text is null, and so is a blank one, unless t is text.
func (t *Type) Parse(text []byte, times *timeparse.Parser) (v value.Value, err error) {
	if text == nil {
		return value.Value{}, nil
	}
	if t.descent != declared {
		return t.inherit(value.OfUntyped(text), times), nil
	}
	switch t.Kind {
	case value.Null:
		return value.OfUntyped(text), nil
	case value.String:
		return value.OfString(text), nil
	}
	text = lex.TrimBlanks(text)
	if len(text) == 0 {
		return value.Value{}, nil
	}
	if t.Kind == value.Time {
		v, err = times.Parse(text, t.Layout)
	} else {
		v, err = t.Number().Parse(text)
	}
	if err != nil {
		return v, suggestNull(text, err)
	}
	return v, nil
}

// suggestNull adds a cure to the error of a value that may be a word for null, such as NA.
func suggestNull(text []byte, err error) error {
	const longest = len("not available")
	isOdd := func(r rune) bool { return r < ' ' || r > '~' || r == '\'' || unicode.IsDigit(r) }
	if len(text) > longest || bytes.ContainsFunc(text, isOdd) {
		return err
	}
	return fmt.Errorf("%w; if it stands for null, give --null-as '%s'", err, text)
}

// convert makes a value of type t from one that JSON or logfmt gave.
func (t *Type) convert(v value.Value, times *timeparse.Parser) (value.Value, error) {
	switch {
	case t.Kind == value.Null && t.descent == declared, v.Kind() == value.Null:
		return v, nil
	case t.descent != declared:
		return t.inherit(v, times), nil
	case v.Kind() == value.String:
		return t.Parse(v.Bytes(), times)
	case v.Kind() == value.Float && t.Kind == value.Int && v.IsWhole():
		return value.OfInt(v.Int()), nil // JSON writers spell 3 as 3.0
	case t.Kind == value.Int || t.Kind == value.Float:
		plain := Type{Kind: t.Kind} // JSON has its own decimal mark
		return plain.Parse(v.Text(), times)
	}
	return t.Parse(v.Text(), times)
}
