package charset

import (
	"io"
	"strings"
	"testing"
	"testing/iotest"
)

func TestNewReader(t *testing.T) {
	for _, c := range []struct{ name, in, want string }{
		{"", "", ""},
		{"", "\xff", "\xff"},
		{"", "a\xff\xef\xbb\xbf", "a\xff\xef\xbb\xbf"},
		{"", "\xef\xbb\xbfa\xff", "a\xff"},
		{"", "\xff\xfe\x0a\x4e\n\x00", "上\n"},
		{"", "\xfe\xff\x4e\x0a\x00\n", "上\n"},
		{"", "\xff\xfe\x00\x00a\x00\x00\x00", "a"},
		{"latin1", "\xef\xbb\xbfé", "é"},
		{"Latin-1", "\xe9", "é"},
		{"cp1252", "\x80", "€"},
		{"cp437", "\x82", "é"},
		{"UTF-16BE", "\x00a", "a"},
		{"sjis", "\x93\xfa", "日"},
	} {
		for _, in := range []io.Reader{strings.NewReader(c.in), iotest.OneByteReader(strings.NewReader(c.in))} {
			r, err := NewReader(in, c.name)
			if err != nil {
				t.Fatal(err)
			}
			if got, err := io.ReadAll(r); err != nil || string(got) != c.want {
				t.Errorf("%q in %q is %q, %v", c.in, c.name, got, err)
			}
		}
	}
	for _, name := range []string{"klingon", "iso-2022-kr"} {
		if _, err := NewReader(nil, name); err == nil {
			t.Errorf("%s is accepted", name)
		}
	}
}

func TestShortInputIsNotHeldBack(t *testing.T) {
	in, out := io.Pipe()
	defer out.Close()
	go io.WriteString(out, "a\n") //nolint:errcheck // the read below shows whether it worked
	r, _ := NewReader(in, "")
	if n, err := r.Read(make([]byte, 64)); n != 2 || err != nil {
		t.Errorf("read %d bytes, %v", n, err)
	}
}
