package shell

import (
	"shellstreaming/internal/frame"
	"shellstreaming/internal/stream"
)

// chooser is the Sink that lets the first header decide how the command runs.
// Until then it is the stage's output, which is all that an early end needs.
type chooser struct {
	stream.Sink
	shell  *Shell
	chosen bool
}

func (c *chooser) Header(h *frame.Header) error {
	if !c.chosen {
		c.chosen = true
		if !needsHandfuls(h) {
			c.shell.setup.Mode = Stream
		}
		c.Sink = c.shell.newSink(c.Sink)
	}
	return c.Sink.Header(h)
}

// needsHandfuls reports whether a tool further up counts on an answer to each of
// its batches: because the user shaped them, to acknowledge them, or to restore their order.
func needsHandfuls(h *frame.Header) bool {
	return h.Windowed || h.Sized || h.Replay != "" || h.Dealt
}
