// Package object changes the members of a JSON object, at any depth, and leaves the text of all others as it is.
//
// A dotted name can lead to several values: a key may be repeated, may hold dots itself, or may occur in each item of
// an array. Reading takes one of them, but a change takes them all, because a value that is left behind is a leak.
package object

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	"shellstreaming/internal/record/jsontext"
	"shellstreaming/internal/record/lex"
	"shellstreaming/internal/record/value"
)

// These limits bound the memory that one record takes.
const (
	// mostItems is for an object or array that has to be taken apart.
	mostItems = 1 << 20
	// mostText is for the copies that changes make. A change to a nested value copies each value that encloses it.
	mostText = 1 << 30
)

var (
	errTooManyItems = errors.New("an object or array has more than the " + strconv.Itoa(mostItems) + " items that can be reshaped")
	errTooDeep      = errors.New("the JSON is nested too deeply to be reshaped")
)

// Object is a JSON object that has been taken apart. It points into the text that it was given, until [Object.Reset].
// The zero Object is not ready: use [New].
type Object struct {
	members []member
	// isArray is set only in an inner Object. The members are then named by their numbers.
	isArray bool
	// inner is for the value of one member at a time.
	inner *Object
	*scratch
}

// scratch is what an Object shares with its inner ones.
type scratch struct {
	arena lex.Arena
	times value.TimeWriter
	err   error
}

type member struct {
	name string
	// former is the name of a member that has been given a number, as id_2 has. Changes go by that name too.
	former string
	// text is the key, its colon and the value, which starts at valueAt.
	text    []byte
	valueAt int32
	// isRecord says that the value is a whole record that was no object. Paths lead straight into it.
	isRecord bool
}

func (m *member) value() []byte { return m.text[m.valueAt:] }

func (m *member) isCalled(name string) bool {
	return Same(m.name, name) || m.former != "" && m.former == name
}

// New returns an empty object.
func New() *Object { return &Object{scratch: new(scratch)} }

// Reset makes o empty.
func (o *Object) Reset() { o.members, o.arena, o.err = o.members[:0], o.arena[:0], nil }

// Err returns why a change since the last Reset could not be made.
func (o *Object) Err() error { return o.err }

// Load makes o the object that text is, and reports whether text is one, with nothing around it.
func (o *Object) Load(text []byte) bool {
	return len(text) > 0 && text[0] == '{' && o.load(text)
}

// LoadWhole is a quicker Load for an object whose members no change will name. text must be valid and compact.
func (o *Object) LoadWhole(text []byte) {
	o.members = o.members[:0]
	if len(text) > len("{}") {
		o.appendMember("", text[1:len(text)-1], 0)
	}
}

// LoadValue makes o an object whose only member, line, is a valid JSON value.
func (o *Object) LoadValue(text []byte) {
	const key = `"line":`
	start := len(o.arena)
	o.arena = append(append(o.arena, key...), text...)
	o.members = append(o.members[:0], member{name: "line", text: o.arena.Since(start), valueAt: int32(len(key)), isRecord: true})
}

// load takes an object or an array apart.
func (o *Object) load(text []byte) bool {
	o.members, o.isArray = o.members[:0], text[0] == '['
	closer := closerOf(text[0])
	at, more := jsontext.FirstItem(text, 0)
	for more {
		var name []byte
		start := at
		if o.isArray {
			name = o.number(len(o.members))
		} else {
			var keyEnd int
			keyEnd, start = jsontext.SkipKey(text, at)
			if start < 0 {
				return false
			}
			name = o.unescape(text[at+1 : keyEnd-1])
		}
		end := jsontext.Skip(text, start, 1)
		if end < 0 {
			return false
		}
		if len(o.members) == mostItems {
			o.err = errTooManyItems
			return false
		}
		o.appendMember(lex.String(name), text[at:end], start-at)
		at, more = jsontext.NextItem(text, end, closer)
	}
	return at == len(text)
}

// appendMember fills a new member in place, which is measurably faster than building and appending it.
func (o *Object) appendMember(name string, text []byte, valueAt int) {
	n := len(o.members)
	o.members = slices.Grow(o.members, 1)[:n+1]
	m := &o.members[n]
	m.name, m.former, m.text, m.valueAt, m.isRecord = name, "", text, int32(valueAt), false
}

// unescape decodes a key. On so short a text, a loop finds a backslash sooner than a call does.
func (o *Object) unescape(key []byte) []byte {
	for _, c := range key {
		if c == '\\' {
			return jsontext.Unescape(&o.arena, key)
		}
	}
	return key
}

func (o *Object) number(n int) []byte {
	start := len(o.arena)
	o.arena = strconv.AppendInt(o.arena, int64(n), 10)
	return o.arena.Since(start)
}

// AppendTo appends o as JSON.
func (o *Object) AppendTo(dst []byte) []byte {
	opener := byte('{')
	if o.isArray {
		opener = '['
	}
	dst = append(dst, opener)
	for i := range o.members {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = append(dst, o.members[i].text...)
	}
	return append(dst, closerOf(opener))
}

func closerOf(opener byte) byte {
	if opener == '[' {
		return ']'
	}
	return '}'
}

// Has reports whether o has a member of that name.
func (o *Object) Has(name string) bool {
	return slices.ContainsFunc(o.members, func(m member) bool { return m.name == name })
}

// Around returns an object of those members in which a path can lie, or nil if there are none.
func (o *Object) Around(path string) []byte {
	start := len(o.arena)
	separator := byte('{')
	for i := range o.members {
		if m := &o.members[i]; m.name == path || IsUnder(path, m.name) {
			o.arena, separator = append(append(o.arena, separator), m.text...), ','
		}
	}
	if separator == '{' {
		return nil
	}
	o.arena = append(o.arena, '}')
	return o.arena.Since(start)
}

// Append adds a member at the end. No other may have its name.
func (o *Object) Append(name string, v value.Value) {
	start := len(o.arena)
	o.appendKey(name)
	valueAt := len(o.arena) - start
	o.appendValue(v)
	o.appendMember(name, o.arena.Since(start), valueAt)
}

// Add adds a member at the end. Any other of that name stays, and gets a number.
func (o *Object) Add(name string, v value.Value) {
	for i := range o.members {
		if m := &o.members[i]; Same(m.name, name) {
			o.giveNumber(m)
		}
	}
	o.Append(name, v)
}

// Repeat adds a member whose name is taken, and gives it a number.
func (o *Object) Repeat(name string, v value.Value) {
	o.Append(name, v)
	o.giveNumber(&o.members[len(o.members)-1])
}

// giveNumber renames m as id is renamed id_2. The number is higher than any that the name has so far.
func (o *Object) giveNumber(m *member) {
	highest := int64(1)
	for i := range o.members {
		if stem, n := CutNumber(o.members[i].name); stem == m.name {
			highest = max(highest, n)
		}
	}
	start := len(o.arena)
	o.arena = strconv.AppendInt(append(append(o.arena, m.name...), '_'), highest+1, 10)
	name := lex.String(o.arena.Since(start))
	renamed := o.withText(name, m.value())
	renamed.former, renamed.isRecord = m.name, m.isRecord
	*m = renamed
}

// MarkRepeats is for text in which repeated names have been numbered already. isOwn tells a member that has always been
// called id_2 from a second id.
func (o *Object) MarkRepeats(isOwn func(name string) bool) {
	for i := range o.members {
		m := &o.members[i]
		if stem, n := CutNumber(m.name); n > 0 && !isOwn(m.name) {
			m.former = stem
		}
	}
}

// Rename gives another name to the first member that has the old one.
func (o *Object) Rename(old, name string) {
	if i := slices.IndexFunc(o.members, func(m member) bool { return m.name == old }); i >= 0 {
		o.members[i] = o.withText(name, o.members[i].value())
	}
}

// CutNumber returns id and 2 for the name id_2. The number is 0 if the name has none.
func CutNumber(name string) (stem string, n int64) {
	const mostDigits = 9
	end := len(name)
	for end > 0 && lex.IsDigit(name[end-1]) {
		end--
	}
	if end == 0 || end == len(name) || len(name)-end > mostDigits || name[end-1] != '_' {
		return name, 0
	}
	n, _ = lex.ParseInt(lex.Bytes(name[end:]))
	return name[:end-1], n
}

// Same reports whether two names are equal. It tells most of them apart without the call that == makes.
func Same(a, b string) bool { return len(a) == len(b) && (a == "" || a[0] == b[0] && a == b) }

// IsUnder reports whether a path leads into the value that has a name, as user.email does into user.
func IsUnder(path, name string) bool {
	return len(path) > len(name) && path[len(name)] == '.' && strings.HasPrefix(path, name)
}

// withText returns a member whose value is JSON already.
func (o *Object) withText(name string, text []byte) member {
	start := len(o.arena)
	o.appendKey(name)
	o.arena = append(o.arena, text...)
	return member{name: name, text: o.arena.Since(start), valueAt: int32(len(o.arena) - start - len(text))}
}

func (o *Object) appendKey(name string) {
	o.arena = append(jsontext.AppendBytes(o.arena, lex.Bytes(name)), ':')
}

func (o *Object) appendValue(v value.Value) {
	if v.Kind() == value.Time {
		o.arena = append(o.times.Append(append(o.arena, '"'), v), '"')
		return
	}
	o.arena = v.AppendMember(o.arena)
}
