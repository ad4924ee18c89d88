package screen

import (
	"bytes"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"
)

func TestEscapes(t *testing.T) {
	const text = "a\tb\r\n\x1b[m\x7f\u009b\u202e\xff é\r"
	for escapes, want := range map[Escapes]string{
		InText: "a\tb\r\n" + `\x1b[m\x7f\u009b\u202e\xff é\x0d`,
		InJSON: "a\tb\r\n" + `\u001b[m\u007f\u009b\u202e\xff é\u000d`,
		InCell: `a\tb\r\n\x1b[m\x7f\u009b\u202e\xff é\r`,
	} {
		if got := string(escapes.Append(nil, []byte(text))); got != want {
			t.Errorf("%d: got %q, want %q", escapes, got, want)
		}
	}
}

func TestWidth(t *testing.T) {
	for text, want := range map[string]int{"abc": 3, "東京": 4, "e\u0301": 1, "👍": 2, "👍🏽": 2, "🇯🇵": 2, "👩\u200d🔬": 2, "…█│": 3} {
		if got := Width([]byte(text)); got != want {
			t.Errorf("%q has width %d, not %d", text, got, want)
		}
	}
}

func TestRowsOfAPicture(t *testing.T) {
	for _, c := range []struct {
		text            string
		omitted, height int
		want            string
	}{
		{"a\tb\n\x1b[1m0123456789abcdef\x1b[0m\n", 0, 2, "a       b|\x1b[1m0123456789abcdef\x1b[0m"},
		{"0123456789abcde東\n\nb\n", 0, 4, "0123456789abcde|東||b"},
		{"a\n0123456789abcdefg\n", 0, 2, "a|(1 more line)"},
		{"a\nb\n", 5, 3, "a|b|(5 more lines)"},
		{"a\nb\n", 0, 1, "(2 more lines)"},
	} {
		rows := Picture{[]byte(c.text), c.omitted}.rows(16, c.height)
		if got := string(bytes.Join(rows, []byte("|"))); got != c.want {
			t.Errorf("%q: got %q, want %q", c.text, got, c.want)
		}
	}
}

// FuzzShown checks that any text is harmless once it is escaped, and that wrapping keeps all of it within the screen.
func FuzzShown(f *testing.F) {
	f.Add("東京 e\u0301 👩\u200d🔬 \x1b[2J\xff\n", uint8(3))
	f.Fuzz(func(t *testing.T, text string, extra uint8) {
		shown := InCell.Append(nil, []byte(text))
		if !utf8.Valid(shown) || strings.ContainsFunc(string(shown), unicode.IsControl) {
			t.Fatalf("%q is shown as %q", text, shown)
		}
		columns := 2 + int(extra)
		rows := wrap(shown, columns, len(shown)+1)
		if joined := bytes.Join(rows, nil); !bytes.Equal(joined, shown) {
			t.Fatalf("%q is wrapped as %q", shown, rows)
		}
		for _, row := range rows {
			if Width(row) > columns {
				t.Fatalf("%q is wider than %d", row, columns)
			}
		}
	})
}
