package jsontext

import (
	"bytes"
	"strings"
	"testing"
)

// checkQuoted holds the short way to write a string to the long one, with every amount of room that matters.
func checkQuoted(t *testing.T, text []byte) {
	t.Helper()
	want, wantReplaced := appendEscaped([]byte("["), text, false)
	for _, room := range []int{1, shortString + 2, shortString + 3} {
		got, replaced := AppendString(append(make([]byte, 0, room), '['), text)
		if !bytes.Equal(got, want) || replaced != wantReplaced {
			t.Fatalf("%q is written as %q, not as %q", text, got, want)
		}
	}
}

func TestShortStringsHaveEveryByteChecked(t *testing.T) {
	checkQuoted(t, nil)
	for n := range shortString + 2 {
		for at := range n {
			for _, c := range []byte("\"\\\x00\x1f !\x7f\x80\xff") {
				text := []byte("abcdefghijklmnopq"[:n])
				text[at] = c
				checkQuoted(t, text)
			}
		}
	}
}

func FuzzShortString(f *testing.F) {
	f.Add([]byte(strings.Repeat("é", 3)))
	f.Fuzz(checkQuoted)
}
