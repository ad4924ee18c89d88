// Package value holds the value of a field, and says for all tools how values are read, written and compared.
package value

import (
	"bytes"
	"math"
	"math/big"
	"strconv"
	"strings"
	"time"

	"shellstreaming/internal/record/jsontext"
	"shellstreaming/internal/record/lex"
)

// Kind is the kind of a [Value].
type Kind uint8

// The kinds. Raw is a JSON array or object, as text.
const (
	Null Kind = iota
	String
	Int
	Float
	Bool
	Time
	Raw
)

// String returns the name of k.
func (k Kind) String() string {
	return [...]string{"null", "string", "int", "float", "bool", "time", "json"}[k]
}

// Value is the value of a field. The zero Value is null. It may point into the
// record that it came from; [Value.Clone] makes it last.
type Value struct {
	// The compiler keeps a struct in registers only while it has at most four fields and 32 bytes.
	text string // a String or a Raw, not copied; or a Float's own digits, which may say more than n
	n    int64  // an Int or Bool; a Float's bits; a Time's Unix seconds
	// tag has the Kind in its lowest byte, and then the bit untyped. A Time has its zone's offset from bit 16 on, and its
	// nanoseconds from bit 32. They share one word because a CPU stalls when it copies a word just written in parts.
	tag int64
}

// untyped marks a String that neither its format nor the user has declared to be one.
const untyped = 1 << 8

// absent marks a null that stands for a field which the record lacks.
const absent = 1 << 9

// Absent returns a null for which IsAbsent is true.
func Absent() Value { return Value{tag: absent} }

// IsAbsent reports whether v is from [Absent].
func (v Value) IsAbsent() bool { return v.tag == absent }

// offset returns how many minutes a Time's zone is east of UTC.
func (v Value) offset() int { return int(int16(v.tag >> 16)) }

func (v Value) nsec() int64 { return v.tag >> 32 }

// OfUnix returns a time whose zone is offset seconds east of UTC. An offset that RFC 3339 cannot write becomes 0.
func OfUnix(unix int64, nsec, offset int) Value {
	const day = 24 * 60 * 60
	if offset%60 != 0 || offset <= -day || offset >= day {
		offset = 0
	}
	return Value{n: unix, tag: int64(nsec)<<32 | int64(uint16(offset/60))<<16 | int64(Time)}
}

// Wall returns what the local clock shows at a Time, in seconds since 1970 as if that clock were UTC.
func (v Value) Wall() int64 { return v.n + int64(v.offset())*60 }

// Unix returns the whole seconds of a Time since 1970.
func (v Value) Unix() int64 { return v.n }

// Add returns a Time so many seconds later, at the same offset.
func (v Value) Add(seconds int64) Value {
	v.n += seconds
	return v
}

// WithNanoseconds returns a Time in the same second, so many nanoseconds after its start.
func (v Value) WithNanoseconds(nsec int64) Value {
	v.tag = nsec<<32 | int64(uint32(v.tag))
	return v
}

// OfString returns a string. It does not copy.
func OfString(text []byte) Value { return Value{text: lex.String(text), tag: int64(String)} }

// OfUntyped returns text of no declared type, such as a word or a table's cell. It does not copy.
func OfUntyped(text []byte) Value { return Value{text: lex.String(text), tag: int64(String) | untyped} }

// OfInt returns an integer.
func OfInt(n int64) Value { return Value{n: n, tag: int64(Int)} }

// OfFloat returns a floating-point number.
func OfFloat(f float64) Value { return Value{n: int64(math.Float64bits(f)), tag: int64(Float)} }

// OfSeconds returns the float that is nearest to so many seconds and nanoseconds. Adding the two as floats would round
// twice, and make 1.3439999999999999 of 1.344.
func OfSeconds(seconds int64, nsec int) Value {
	const exact = 1 << 23 // so many seconds have fewer than 2^53 nanoseconds
	if nsec == 0 {
		return OfFloat(float64(seconds))
	}
	if -exact < seconds && seconds < exact {
		return OfFloat(float64(seconds*1e9+int64(nsec)) / 1e9)
	}
	sum := big.NewRat(int64(nsec), 1e9)
	f, _ := sum.Add(sum, big.NewRat(seconds, 1)).Float64()
	return OfFloat(f)
}

// OfBool returns true or false.
func OfBool(b bool) Value {
	if b {
		return Value{n: 1, tag: int64(Bool)}
	}
	return Value{tag: int64(Bool)}
}

// OfTime returns a time, which is written with the offset of t's zone.
func OfTime(t time.Time) Value {
	_, offset := t.Zone()
	return OfUnix(t.Unix(), t.Nanosecond(), offset)
}

// Kind returns the kind of v.
func (v Value) Kind() Kind { return Kind(v.tag) }

// IsNull reports whether v is null.
func (v Value) IsNull() bool { return v.Kind() == Null }

// IsUntyped reports whether v is text of no declared type.
func (v Value) IsUntyped() bool { return v.tag&untyped != 0 }

// IsEmptyCell reports whether v is untyped text with nothing but blanks, which is how a table writes null.
func (v Value) IsEmptyCell() bool { return v.IsUntyped() && len(bytes.TrimSpace(v.Bytes())) == 0 }

// Bytes returns the text of a String or Raw, which must not be changed.
func (v Value) Bytes() []byte { return lex.Bytes(v.text) }

// Int returns an Int, or the whole part of a Float.
func (v Value) Int() int64 {
	if v.Kind() == Float {
		return int64(v.Float())
	}
	return v.n
}

// Float returns a Float or an Int.
func (v Value) Float() float64 {
	if v.Kind() == Float {
		return math.Float64frombits(uint64(v.n))
	}
	return float64(v.n)
}

// Bool reports whether v is the Bool true.
func (v Value) Bool() bool { return v.Kind() == Bool && v.n != 0 }

// Time returns a Time, in the offset that it was written with.
func (v Value) Time() time.Time {
	t := time.Unix(v.n, v.nsec())
	if v.offset() == 0 {
		return t.UTC()
	}
	return t.In(time.FixedZone("", v.offset()*60))
}

// UnixNano returns a Time in nanoseconds. Before 1678 and after 2262 it returns
// the least or the greatest int64.
func (v Value) UnixNano() int64 {
	const limit = math.MaxInt64 / int64(time.Second)
	switch {
	case v.n >= limit:
		return math.MaxInt64
	case v.n <= -limit:
		return math.MinInt64
	}
	return v.n*int64(time.Second) + v.nsec()
}

// Number returns v if it is a number, or the number that a String spells.
func (v Value) Number() (Value, bool) {
	if v.Kind() == String {
		return ParseNumber(v.Bytes())
	}
	return v, v.IsNumber()
}

// IsNumber reports whether v is an Int or a Float.
func (v Value) IsNumber() bool { return v.Kind() == Int || v.Kind() == Float }

// Clone returns v in memory of its own.
func (v Value) Clone() Value {
	v.text = strings.Clone(v.text)
	return v
}

// CloneInto returns v with its text in a.
func (v Value) CloneInto(a *lex.Arena) Value {
	if v.text != "" {
		start := len(*a)
		*a = append(*a, v.text...)
		v.text = lex.String((*a)[start:])
	}
	return v
}

// AppendText appends v as plain text: nothing for null, and RFC 3339 for a time.
func (v Value) AppendText(dst []byte) []byte {
	switch v.Kind() {
	case Int:
		return strconv.AppendInt(dst, v.n, 10)
	case Float:
		if v.text == "" {
			return appendFloat(dst, v.Float())
		}
	case Bool:
		return strconv.AppendBool(dst, v.n != 0)
	case Time:
		return v.appendRFC3339(dst)
	}
	return append(dst, v.text...)
}

// String returns v as plain text.
func (v Value) String() string { return string(v.AppendText(nil)) }

// Text returns v as plain text, which must not be changed. It makes no copy if v holds its own text.
func (v Value) Text() []byte {
	if v.text != "" {
		return v.Bytes()
	}
	return v.AppendText(nil)
}

// AppendJSON appends v as valid JSON on one line. Invalid UTF-8 becomes U+FFFD.
func (v Value) AppendJSON(dst []byte) []byte {
	dst, _ = v.AppendJSONReplacing(dst)
	return dst
}

// AppendMember is [Value.AppendJSON] for a record that stays in a stream. It keeps invalid UTF-8.
func (v Value) AppendMember(dst []byte) []byte {
	switch v.Kind() {
	case String:
		return jsontext.AppendBytes(dst, v.Bytes())
	case Raw:
		return jsontext.AppendTokens(dst, v.Bytes())
	}
	return v.AppendJSON(dst)
}

// AppendJSONReplacing is [Value.AppendJSON], but also reports whether it replaced invalid UTF-8.
func (v Value) AppendJSONReplacing(dst []byte) ([]byte, bool) {
	switch v.Kind() {
	case Null:
		return append(dst, "null"...), false
	case String:
		return jsontext.AppendString(dst, v.Bytes())
	case Raw:
		return jsontext.AppendCompact(dst, v.Bytes())
	case Time:
		return append(v.appendRFC3339(append(dst, '"')), '"'), false
	case Float:
		if f := v.Float(); v.text == "" && (math.IsNaN(f) || math.IsInf(f, 0)) {
			return append(dst, "null"...), false
		}
	}
	return v.AppendText(dst), false
}

// TimeWriter writes times in RFC 3339. It is quick when a time is in the same minute as the one before.
type TimeWriter struct {
	text    []byte // of the last time
	seconds int    // where they stand in text
	start   Value  // that time at second 0
}

// Append appends a Time.
func (m *TimeWriter) Append(dst []byte, v Value) []byte {
	second := v.n - m.start.n
	if v.tag != m.start.tag || second < 0 || second > 59 {
		m.text = v.appendRFC3339(m.text[:0])
		m.start, m.seconds = v, bytes.IndexByte(m.text, ':')+len(":00:")
		m.start.n -= (v.n%60 + 60) % 60
	} else {
		appendTwo(m.text[:m.seconds], int(second))
	}
	return append(dst, m.text...)
}

// appendRFC3339 is faster than package time, and needs no time.Location for the offset.
func (v Value) appendRFC3339(dst []byte) []byte {
	wall := time.Unix(v.Wall(), 0).UTC()
	year, month, dayOfMonth := wall.Date()
	if year < 0 || year > 9999 {
		return v.Time().UTC().AppendFormat(dst, time.RFC3339Nano)
	}
	hour, minute, second := wall.Clock()
	dst = appendTwo(appendTwo(dst, year/100), year%100)
	dst = appendTwo(append(dst, '-'), int(month))
	dst = appendTwo(append(dst, '-'), dayOfMonth)
	dst = appendTwo(append(dst, 'T'), hour)
	dst = appendTwo(append(dst, ':'), minute)
	dst = appendTwo(append(dst, ':'), second)
	if v.nsec() != 0 {
		dst = append(dst, '.')
		for rest, unit := v.nsec(), int64(1e8); rest > 0; rest, unit = rest%unit, unit/10 {
			dst = append(dst, byte('0'+rest/unit))
		}
	}
	minutes, sign := v.offset(), byte('+')
	switch {
	case minutes == 0:
		return append(dst, 'Z')
	case minutes < 0:
		minutes, sign = -minutes, '-'
	}
	return appendTwo(append(appendTwo(append(dst, sign), minutes/60), ':'), minutes%60)
}

func appendTwo(dst []byte, n int) []byte { return append(dst, byte('0'+n/10), byte('0'+n%10)) }
