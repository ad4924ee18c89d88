// Package charset turns text in other encodings into UTF-8. It stands apart from
// package record so that only the tools that read text link its tables.
package charset

import (
	"bytes"
	"fmt"
	"io"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/ianaindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
	"golang.org/x/text/transform"
)

// marks lists the byte-order marks, each before any that it starts with.
var marks = [...]struct{ bytes, name string }{
	{"\xef\xbb\xbf", "utf-8"},
	{"\xff\xfe\x00\x00", "utf-32le"},
	{"\x00\x00\xfe\xff", "utf-32be"},
	{"\xff\xfe", "utf-16le"},
	{"\xfe\xff", "utf-16be"},
}

// Sniff returns the encoding that the byte-order mark at the start of head
// names, and the mark's length: "" and 0 if there is none.
func Sniff(head []byte) (name string, bomLen int) {
	for _, m := range marks {
		if bytes.HasPrefix(head, []byte(m.bytes)) {
			return m.name, len(m.bytes)
		}
	}
	return "", 0
}

// Undecided reports whether more bytes could make head a byte-order mark, or a longer one.
func Undecided(head []byte) bool {
	for _, m := range marks {
		if len(head) < len(m.bytes) && m.bytes[:len(head)] == string(head) {
			return true
		}
	}
	return false
}

func squeeze(name string) string {
	return strings.NewReplacer("-", "", "_", "", " ", "").Replace(strings.ToLower(name))
}

// IsUTF8 reports whether text in the named encoding needs no conversion. An empty name is UTF-8.
func IsUTF8(name string) bool {
	if name == "" {
		return true
	}
	name = squeeze(name)
	return name == "utf8" || name == "utf8sig"
}

// Lookup returns an encoding by any of its usual names. Its decoder expects no byte-order mark.
func Lookup(name string) (encoding.Encoding, error) {
	if IsUTF8(name) {
		return encoding.Nop, nil
	}
	label := name
	switch short := squeeze(name); short {
	case "utf16", "utf16le":
		return unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM), nil
	case "utf16be":
		return unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM), nil
	case "utf32", "utf32le":
		return utf32.UTF32(utf32.LittleEndian, utf32.IgnoreBOM), nil
	case "utf32be":
		return utf32.UTF32(utf32.BigEndian, utf32.IgnoreBOM), nil
	case "cp932", "shiftjis":
		label = "shift_jis"
	case "cp936":
		label = "gbk"
	case "cp949", "euckr":
		label = "euc-kr"
	case "cp950":
		label = "big5"
	case "eucjp":
		label = "euc-jp"
	case "macroman":
		label = "macintosh"
	case "latin1":
		label = short
	}
	// The web gives some names to an encoding that replaces all of the text.
	if e, err := htmlindex.Get(label); err == nil && e != encoding.Replacement {
		return e, nil
	}
	if e, err := ianaindex.IANA.Encoding(label); err == nil && e != nil {
		return e, nil
	}
	return nil, fmt.Errorf("unknown encoding %q; there are utf-16le, utf-16be, latin1, windows-1252, shift_jis, euc-jp, gbk and other IANA names", name)
}

// NewReader returns r as UTF-8. A byte-order mark at its start is dropped and
// obeyed; with none, r is in the named encoding. It reads nothing until it is read.
func NewReader(r io.Reader, name string) (io.Reader, error) {
	if _, err := Lookup(name); err != nil {
		return nil, err
	}
	return &reader{in: r, name: name}, nil
}

type reader struct {
	in      io.Reader
	name    string
	started bool
}

func (r *reader) Read(p []byte) (int, error) {
	if !r.started {
		r.started = true
		r.start(len(p))
	}
	return r.in.Read(p)
}

// start looks for a mark. It waits for no more input than it must, and its
// first read is as large as the caller's, so that it parts nothing that came together.
func (r *reader) start(size int) {
	head := make([]byte, 0, min(max(size, 4), 64<<10))
	for Undecided(head) {
		n, err := r.in.Read(head[len(head):cap(head)])
		if head = head[:len(head)+n]; err != nil {
			r.in = failed{err}
			break
		}
	}
	name, skip := Sniff(head)
	if name == "" {
		name = r.name
	}
	r.in = io.MultiReader(bytes.NewReader(head[skip:]), r.in)
	if e, err := Lookup(name); err == nil && e != encoding.Nop {
		r.in = transform.NewReader(r.in, e.NewDecoder())
	}
}

// failed repeats the error that ended an input.
type failed struct{ err error }

func (f failed) Read([]byte) (int, error) { return 0, f.err }
