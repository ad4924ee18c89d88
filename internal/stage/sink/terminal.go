package sink

import (
	"fmt"
	"io"
	"unicode"
	"unicode/utf8"
)

// Terminal writes text so that control characters are shown, not obeyed. Tabs
// and line ends pass. JSON stays JSON. A write must hold whole characters.
type Terminal struct {
	Screen io.Writer
	JSON   bool
	buf    []byte
}

// Write implements io.Writer.
func (t *Terminal) Write(text []byte) (int, error) {
	shown := t.buf[:0]
	for i := 0; i < len(text); {
		r, size := utf8.DecodeRune(text[i:])
		switch {
		case r == '\n', r == '\t', r == '\r' && i+1 < len(text) && text[i+1] == '\n':
			shown = append(shown, text[i])
		case r == utf8.RuneError && size == 1, !t.JSON && size == 1 && unicode.IsControl(r):
			shown = fmt.Appendf(shown, `\x%02x`, text[i])
		case unicode.IsControl(r), size > 1 && unicode.Is(unicode.Bidi_Control, r):
			shown = fmt.Appendf(shown, `\u%04x`, r)
		default:
			shown = append(shown, text[i:i+size]...)
		}
		i += size
	}
	t.buf = shown
	if _, err := t.Screen.Write(shown); err != nil {
		return 0, err
	}
	return len(text), nil
}
