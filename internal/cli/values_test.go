package cli

import (
	"testing"
	"time"
	"unicode"

	"shellstreaming/internal/record/lex"
)

func TestSizes(t *testing.T) {
	for text, want := range map[string]int64{"010": 10, "512K": 512 << 10, "16m": 16 << 20, "1.5GiB": 3 << 29, "2GB": 2 << 30, "": -1, "-1": -1, "1e3": -1, "K": -1, "1X": -1, "99999999999T": -1} {
		var got Size
		if err := got.Set(text); (err != nil) != (want < 0) || err == nil && got != Size(want) {
			t.Errorf("%q: %d, %v", text, got, err)
		}
	}
}

func TestDurations(t *testing.T) {
	for text, want := range map[string]time.Duration{"0": 0, "250ms": 250 * time.Millisecond, "1d": 24 * time.Hour, "1.5d1h": 37 * time.Hour, "5": -1, "-1s": -1, "d": -1, "1h1d": -1, "999999d": -1} {
		if got, err := lex.ParseDuration(text); (err != nil) != (want < 0) || err == nil && got != want {
			t.Errorf("%q: %v, %v", text, got, err)
		}
	}
}

func FuzzValues(f *testing.F) {
	for _, seed := range []string{"16M", "1d10m", "\x1b[2J\xff\u009b"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var size, sizeAgain Size
		if size.Set(text) == nil && size < 1<<53 && (sizeAgain.Set(size.String()) != nil || sizeAgain != size) {
			t.Errorf("%q is %d, shown as %s", text, size, &size)
		}
		var d, dAgain Duration
		if d.Set(text) == nil && (dAgain.Set(d.String()) != nil || dAgain != d) {
			t.Errorf("%q is %d, shown as %s", text, d, &d)
		}
		for _, r := range Printable(text) {
			if unicode.IsControl(r) {
				t.Errorf("%q is shown as %q", text, Printable(text))
			}
		}
	})
}
