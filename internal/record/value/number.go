package value

import (
	"bytes"
	"fmt"
	"math"
	"strconv"
	"strings"

	"shellstreaming/internal/record/lex"
)

// ParseNumber reads a decimal number, with blanks around it or not. An integer
// that 64 bits cannot hold is a Float that keeps all of its digits.
func ParseNumber(text []byte) (Value, bool) {
	if v, ok := parseShort(text); ok {
		return v, true
	}
	text = lex.TrimBlanks(text)
	if n, ok := lex.ParseInt(text); ok {
		return OfInt(n), true
	}
	f, ok := ParseFloat(text)
	v := OfFloat(f)
	if ok && lex.IsInteger(text) {
		v.text = strings.TrimLeft(string(text), "+-0")
		if f < 0 {
			v.text = "-" + v.text
		}
	}
	return v, ok
}

// IsWhole reports whether the digits of a Float from JSON spell an integer exactly, and do not just round to one.
func (v Value) IsWhole() bool {
	if f := v.Float(); f != math.Trunc(f) || math.Abs(f) >= 1<<53 {
		return false
	}
	mantissa, _, _ := strings.Cut(strings.ToLower(v.text), "e")
	return strings.Trim(strings.Replace(mantissa, ".", "", 1), "-0") == strings.Trim(strconv.FormatInt(v.Int(), 10), "-0")
}

// ParseFloat reads only what people take for a number: no hex, infinity or NaN.
func ParseFloat(text []byte) (float64, bool) {
	if v, ok := parseShort(text); ok {
		return v.Float(), true
	}
	start := lex.SkipSign(text, 0)
	i := lex.SkipDigits(text, start)
	digits := i - start
	if i < len(text) && text[i] == '.' {
		i = lex.SkipDigits(text, i+1)
		digits = i - start - 1
	}
	if i < len(text) && text[i]|0x20 == 'e' {
		i = lex.SkipDigits(text, lex.SkipSign(text, i+1))
	}
	if digits == 0 || i < len(text) {
		return 0, false
	}
	f, err := strconv.ParseFloat(lex.String(text), 64)
	return f, err == nil
}

// IsCanonical reports whether text is a number of type t that would be written in just this way, and so can be copied.
func (t NumberType) IsCanonical(text []byte) bool {
	if t.Mark != "" || t.Wary || len(text) > maxShort || len(text) == 0 {
		return false
	}
	start := 0
	if text[0] == '-' {
		start = 1
	}
	point := lex.SkipDigits(text, start)
	switch {
	case point == start || text[start] == '0' && point > start+1 || string(text) == "-0":
		return false
	case point == len(text):
		return t.Kind == Int || t.Kind == Float
	}
	return t.Kind == Float && text[point] == '.' && lex.SkipDigits(text, point+1) == len(text) &&
		text[len(text)-1] > '0' && !lex.HasPrefix(text[start:], "0.000000")
}

// NumberType says how to read the text of a field that is declared to be a number.
type NumberType struct {
	Kind Kind // Int or Float
	// Mark is the decimal mark, "." or ",", if one is declared. Only then may the digits be in groups.
	Mark string
	// Wary refuses a float such as 1.234, in text that may come from a country where that is a thousand.
	Wary bool
}

// Parse reads a number that has no blanks around it.
func (t NumberType) Parse(text []byte) (Value, error) {
	plain := text
	if minus := "\u2212"; lex.HasPrefix(text, minus) { // the minus sign of Unicode
		plain = append([]byte{'-'}, text[len(minus):]...)
	}
	if t.Mark != "" {
		var buf [48]byte
		plain = Ungroup(buf[:0], plain, t.Mark[0])
	}
	if t.Kind == Int {
		if n, ok := lex.ParseInt(plain); ok {
			return OfInt(n), nil
		}
		// 12.0 is how many programs write 12, but 12.000 may be thousands.
		whole, zeros, _ := bytes.Cut(plain, []byte{'.'})
		if n, ok := lex.ParseInt(whole); ok && len(bytes.Trim(zeros, "0")) == 0 && (t.Mark != "" || len(zeros) != 3) {
			return OfInt(n), nil
		}
	} else if f, ok := ParseFloat(plain); ok && (!t.Wary || !isAmbiguous(plain)) {
		return OfFloat(f), nil
	}
	return Value{}, t.numberError(text)
}

func (t NumberType) numberError(text []byte) error {
	what := "a float"
	if t.Kind == Int {
		what = "an int"
	}
	if lex.IsInteger(text) {
		return fmt.Errorf("%s is too large for %s", lex.Quote(text), what)
	}
	if t.Mark != "" {
		return fmt.Errorf("%s is not %s with the decimal mark %q", lex.Quote(text), what, t.Mark)
	}
	problem := "is not " + what
	if _, plain := ParseFloat(text); isAmbiguous(text) {
		problem = "may have a decimal mark or a thousands mark"
	} else if plain || !IsNumber(text) {
		return fmt.Errorf("%s %s", lex.Quote(text), problem)
	}
	return fmt.Errorf(`%s %s; name the decimal mark: the type "%[3]s:," reads 1.234,5 and "%[3]s:." reads 1,234.5`, lex.Quote(text), problem, t.Kind)
}

// readsWith reports whether text is a number under each of the decimal marks.
func readsWith(text []byte) (point, comma bool) {
	var buf [48]byte
	_, point = ParseFloat(Ungroup(buf[:0], text, '.'))
	_, comma = ParseFloat(Ungroup(buf[:0], text, ','))
	return point, comma
}

// isAmbiguous reports whether text is like 1.234 or 1,234.
func isAmbiguous(text []byte) bool {
	if mark := len(text) - len(".234"); mark < 1 || text[mark] != '.' && text[mark] != ',' {
		return false
	}
	point, comma := readsWith(text)
	return point && comma
}

// IsNumber reports whether text is a number under either decimal mark.
func IsNumber(text []byte) bool {
	point, comma := readsWith(text)
	return point || comma
}

// Ungroup appends a number without the marks between its groups of digits, and with a point for its decimal mark. It
// returns nil unless the last group has three digits, and the inner ones three or, as in India, two.
func Ungroup(dst, text []byte, decimal byte) []byte {
	start := lex.SkipSign(text, 0)
	i := lex.SkipDigits(text, start)
	dst = append(dst, text[:i]...)
	for size, first := i-start, true; ; first = false {
		mark := groupMark(text[i:], decimal)
		if mark == 0 {
			if !first && size != 3 {
				return nil
			}
			break
		}
		if size == 0 || size > 3 || !first && size < 2 || first && text[start] == '0' {
			return nil
		}
		end := lex.SkipDigits(text, i+mark)
		dst = append(dst, text[i+mark:end]...)
		size, i = end-i-mark, end
	}
	if i < len(text) && text[i] == decimal {
		dst = append(dst, '.')
		i++
	}
	return append(dst, text[i:]...)
}

// groupMark returns the length of the thousands mark that starts text, or 0.
func groupMark(text []byte, decimal byte) int {
	for _, mark := range [...]string{",", ".", " ", "'", "\u00a0", "\u202f", "\u2019"} {
		if mark[0] != decimal && lex.HasPrefix(text, mark) {
			return len(mark)
		}
	}
	return 0
}

// appendFloat writes f in the fewest digits that give it back, as JavaScript does.
func appendFloat(dst []byte, f float64) []byte {
	if abs := math.Abs(f); abs != 0 && (abs < 1e-6 || abs >= 1e21) {
		return strconv.AppendFloat(dst, f, 'e', -1, 64)
	}
	return strconv.AppendFloat(dst, f, 'f', -1, 64)
}

// DecimalMarks gathers the evidence that some numbers give of their decimal mark.
type DecimalMarks struct {
	// Point and Comma say that some number can be read only with that decimal mark.
	Point, Comma bool
	// Grouped says that some number has thousands marks, if the decimal mark is a point.
	Grouped bool
}

// Add takes the text of one number.
func (m *DecimalMarks) Add(text []byte) {
	point, comma := readsWith(text)
	m.Point, m.Comma = m.Point || point && !comma, m.Comma || comma && !point
	m.Grouped = m.Grouped || point && bytes.ContainsAny(text, ", '\u00a0\u202f\u2019")
}
