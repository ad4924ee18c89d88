package stream

import (
	"fmt"

	"github.com/cespare/xxhash/v2"

	"shellstreaming/internal/frame"
)

// MarkShown records in e that this tool prints trouble, which is e's Message or its Fault.
func (s *Stage) MarkShown(e *frame.End, trouble string) { e.Shown = s.shownTag(trouble) }

// WasShown reports whether an earlier tool has printed trouble to the same stderr as this one has.
func (s *Stage) WasShown(e frame.End, trouble string) bool {
	return e.Shown != "" && e.Shown == s.shownTag(trouble)
}

func (s *Stage) shownTag(trouble string) string {
	if s.StderrID == "" {
		return ""
	}
	// JSON replaces bytes that are not UTF-8, as this conversion does, and the tag must outlast that.
	return fmt.Sprintf("%016x", xxhash.Sum64String(s.StderrID+"\n"+string([]rune(trouble))))
}
