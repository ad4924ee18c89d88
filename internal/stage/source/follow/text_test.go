package follow

import (
	"strings"
	"testing"

	"pgregory.net/rapid"

	"shellstreaming/internal/record/charset"
)

// Wherever a writer parts its text, and whenever the reader is restarted, the lines are the same.
func TestEncodedTextThatIsWrittenInPieces(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := newWorld(t, true, "log")
		defer w.close()
		name := rapid.SampledFrom([]string{"utf-8", "utf-16le", "utf-16be", "utf-32le", "utf-32be", "shift_jis", "gbk", "iso-2022-jp"}).Draw(t, "encoding")
		want := strings.Repeat("日本 a\n上\n", rapid.SampledFrom([]int{1, 3, 900}).Draw(t, "repeats"))
		text := want
		if strings.HasPrefix(name, "utf") && rapid.Bool().Draw(t, "marked") {
			text = "\ufeff" + text
		} else {
			w.cfg.Encoding, w.cfg.MinHole = name, 512
		}
		enc, err := charset.Lookup(name)
		w.must(err)
		rest, err := enc.NewEncoder().String(text)
		w.must(err)
		for rest != "" {
			n := min(len(rest), rapid.SampledFrom([]int{1, 2, 3, 509, 4097}).Draw(t, "bytes"))
			w.append("log", rest[:n])
			rest = rest[n:]
			w.read()
			if rapid.IntRange(0, 4).Draw(t, "stop") == 4 {
				w.stop()
			}
		}
		w.expect(want)
	})
}
