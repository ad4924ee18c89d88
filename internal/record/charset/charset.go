// Package charset turns text in other encodings into UTF-8. It stands apart from
// package record so that only the tools that read text link its tables.
package charset

import (
	"bufio"
	"bytes"
	"cmp"
	"fmt"
	"io"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/ianaindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
)

var (
	utf32LE = utf32.UTF32(utf32.LittleEndian, utf32.IgnoreBOM)
	utf32BE = utf32.UTF32(utf32.BigEndian, utf32.IgnoreBOM)
)

// Lookup returns the encoding that web browsers, or else IANA, know by a name.
// For UTF-8 and for no name that is encoding.Nop, which changes no byte.
func Lookup(name string) (encoding.Encoding, error) {
	// IANA has these names, but neither index links their encodings.
	switch strings.ToLower(name) {
	case "utf-32", "utf-32le":
		return utf32LE, nil
	case "utf-32be":
		return utf32BE, nil
	}
	e, err := htmlindex.Get(cmp.Or(name, "utf-8"))
	// The web gives some names to an encoding that replaces all of the text.
	if err != nil || e == encoding.Replacement {
		e, _ = ianaindex.IANA.Encoding(name)
	}
	switch e {
	case nil:
		return nil, fmt.Errorf("unknown encoding %q; there are utf-16le, utf-16be, latin1, windows-1252, shift_jis, euc-jp, gbk and other IANA names", name)
	case unicode.UTF8:
		return encoding.Nop, nil
	}
	return e, nil
}

// IsUTF8 reports whether text in the named encoding needs no conversion.
func IsUTF8(name string) bool {
	e, _ := Lookup(name)
	return e == encoding.Nop
}

// marks lists the byte-order marks, each before any that it starts with. unicode.BOMOverride
// cannot stand in for it: that takes UTF-32 for UTF-16, and holds back a first line of two bytes.
var marks = []struct {
	bytes    string
	encoding encoding.Encoding
}{
	{"\xef\xbb\xbf", encoding.Nop},
	{"\xff\xfe\x00\x00", utf32LE},
	{"\x00\x00\xfe\xff", utf32BE},
	{"\xff\xfe", unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)},
	{"\xfe\xff", unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)},
}

// Mark returns the encoding that a byte-order mark at the start of head names, or else unmarked;
// the size of that mark; and whether more bytes could change the answer.
func Mark(head []byte, unmarked encoding.Encoding) (e encoding.Encoding, size int, undecided bool) {
	for _, m := range marks {
		if bytes.HasPrefix(head, []byte(m.bytes)) {
			return m.encoding, len(m.bytes), undecided
		}
		undecided = undecided || bytes.HasPrefix([]byte(m.bytes), head)
	}
	return unmarked, 0, undecided
}

// NewReader returns r as UTF-8. A byte-order mark at its start is dropped and obeyed; with none,
// r is in the named encoding. It reads nothing until it is read.
func NewReader(r io.Reader, name string) (io.Reader, error) {
	e, err := Lookup(name)
	if err != nil {
		return nil, err
	}
	return &reader{in: r, unmarked: e}, nil
}

type reader struct {
	in, out  io.Reader
	unmarked encoding.Encoding
	// plain says that the text has proved to be UTF-8.
	plain bool
}

// Unconverted returns the input of a reader that NewReader made, once that has proved to be UTF-8, and otherwise nil.
func Unconverted(r io.Reader) io.Reader {
	if r, ok := r.(*reader); ok && r.plain {
		return r.in
	}
	return nil
}

func (r *reader) Read(p []byte) (int, error) {
	if r.out == nil {
		// The first read is as large as the caller's, so that it parts nothing that came together.
		r.out, r.plain = decode(bufio.NewReaderSize(r.in, min(len(p), 64<<10)), r.unmarked)
	}
	return r.out.Read(p)
}

// decode waits for no more input than it takes to tell whether there is a mark.
func decode(in *bufio.Reader, unmarked encoding.Encoding) (text io.Reader, plain bool) {
	head, err := in.Peek(1)
	e, size, undecided := Mark(head, unmarked)
	for undecided && err == nil {
		head, err = in.Peek(len(head) + 1)
		e, size, undecided = Mark(head, unmarked)
	}
	_, _ = in.Discard(size) // These bytes are in the buffer.
	var rest io.Reader = in
	if err != nil {
		rest = io.MultiReader(bytes.NewReader(head[size:]), failed{err})
	}
	if e == encoding.Nop {
		return rest, true
	}
	return e.NewDecoder().Reader(rest), false
}

// failed repeats the error that ended an input.
type failed struct{ err error }

func (f failed) Read([]byte) (int, error) { return 0, f.err }
