package record

import (
	"bytes"
	"fmt"
	"strings"
	"unicode"
)

// Type is what a field is declared to be. The zero Type is no declaration.
type Type struct {
	Kind Kind // String, Int, Float or Time
	// Layout is a time's strftime layout, or a number's decimal mark, "." or
	// ",". A number with a declared mark may have its digits in groups.
	Layout string

	// wary refuses 1.234, in a table that may come from where that is a thousand.
	wary bool
	// descent tells a type that is only inherited; see [Heritage].
	descent descent
}

// ParseType reads a type as --type takes it: int, float:, or time:%d/%m/%Y.
func ParseType(s string) (Type, error) {
	name, layout, _ := strings.Cut(s, ":")
	switch name {
	case "string":
		if layout == "" {
			return Type{Kind: String}, nil
		}
	case "int", "float":
		if layout != "" && layout != "." && layout != "," {
			return Type{}, fmt.Errorf("type %q: only the decimal mark can follow, as in %s:. or %s:,", s, name, name)
		}
		if name == "int" {
			return Type{Kind: Int, Layout: layout}, nil
		}
		return Type{Kind: Float, Layout: layout}, nil
	case "time":
		return Type{Kind: Time, Layout: layout}, checkLayout(layout)
	}
	return Type{}, fmt.Errorf("unknown type %q; there are: string int float time time:STRFTIME", s)
}

// String returns t as [ParseType] reads it.
func (t Type) String() string {
	if t.Layout != "" {
		return t.Kind.String() + ":" + t.Layout
	}
	return max(t.Kind, String).String()
}

// MarshalText implements [encoding.TextMarshaler].
func (t Type) MarshalText() ([]byte, error) { return []byte(t.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (t *Type) UnmarshalText(text []byte) (err error) {
	*t, err = ParseType(string(text))
	return err
}

// Number returns how the text of an Int or a Float is read.
func (t *Type) Number() NumberType { return NumberType{Kind: t.Kind, Mark: t.Layout, Wary: t.wary} }

// parse makes a value of type t from a field's text. A nil text is null, as is
// a blank one of any type but string.
func (t *Type) parse(text []byte, times *TimeParser) (v Value, err error) {
	if text == nil {
		return Value{}, nil
	}
	if t.descent != declared {
		return t.inherit(UntypedValue(text), times), nil
	}
	switch t.Kind {
	case Null:
		return UntypedValue(text), nil
	case String:
		return StringValue(text), nil
	}
	text = trimBlanks(text)
	if len(text) == 0 {
		return Value{}, nil
	}
	if t.Kind == Time {
		v, err = times.parse(text, t.Layout)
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
func (t *Type) convert(v Value, times *TimeParser) (Value, error) {
	switch {
	case t.Kind == Null || v.Kind() == Null:
		return v, nil
	case t.descent != declared:
		return t.inherit(v, times), nil
	case v.Kind() == String:
		return t.parse(v.Bytes(), times)
	case v.Kind() == Float && t.Kind == Int && v.isWhole():
		return IntValue(v.Int()), nil // JSON writers spell 3 as 3.0
	case t.Kind == Int || t.Kind == Float:
		plain := Type{Kind: t.Kind} // JSON has its own decimal mark
		return plain.parse(v.source(), times)
	}
	return t.parse(v.source(), times)
}

// quote shows a value in a message: briefly, and with no control characters.
func quote(text []byte) string {
	const most = 60
	if len(text) > most {
		return fmt.Sprintf("%q…", string(text[:most]))
	}
	return fmt.Sprintf("%q", string(text))
}

func isBlank(c byte) bool { return c <= ' ' && (c == ' ' || c == '\t' || c == '\n' || c == '\r') }

func isDigit(c byte) bool { return c-'0' < 10 }

func isLetter(c byte) bool { return (c|0x20)-'a' < 26 }

func skipBlanks(text []byte, i int) int {
	for i < len(text) && isBlank(text[i]) {
		i++
	}
	return i
}

func skipDigits(text []byte, i int) int {
	for i < len(text) && isDigit(text[i]) {
		i++
	}
	return i
}

func trimBlanks(text []byte) []byte {
	for len(text) > 0 && isBlank(text[len(text)-1]) {
		text = text[:len(text)-1]
	}
	return text[skipBlanks(text, 0):]
}
