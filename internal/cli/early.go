package cli

import (
	"os"
	"slices"
	"strings"

	"shellstreaming/internal/stream"
)

// passOnFailure tells the next tool of an error that came before there was a stream,
// so that it need not guess why its input is empty, and can tell a queue.
func (t *Tool) passOnFailure(err error) {
	out, statErr := os.Stdout.Stat()
	if statErr != nil || out.Mode()&(os.ModeNamedPipe|os.ModeSocket) == 0 || !t.framesToStdout() {
		return
	}
	// What takes the messages too is a log or a pager, and no tool.
	if messages, statErr := os.Stderr.Stat(); statErr == nil && os.SameFile(out, messages) {
		return
	}
	_ = stream.NewEncoder(os.Stdout).End(t.Failure(err)) // the reader may have gone as well
}

// framesToStdout reports whether the tool was certain to write frames there.
func (t *Tool) framesToStdout() bool {
	// ss-sink has a hidden -o, only to say that it takes none.
	if out := t.Flags.Lookup("out"); out == nil || out.Hidden || out.Changed || t.PrintsText {
		return false
	}
	// A bad option hides those that follow it.
	namesOutput := func(arg string) bool { return strings.HasPrefix(arg, "-o") || strings.HasPrefix(arg, "--out") }
	return t.parsed || !slices.ContainsFunc(os.Args[1:], namesOutput)
}
