// Package stream is the one loop that every tool runs: header, batches, marks, end.
//
// A Source pushes a stream into a Sink. A tool's own work, its operator, is a Sink that writes to another Sink.
// Stage.Run puts the operator between the input and the output, and does all that tools share: counters, rejects,
// checkpoints and the end. Decoder and Encoder read and write frames; Merge and Fork join and part streams.
package stream

import (
	"context"
	"fmt"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/stream/checkpoint"
)

// Sink takes a stream, one call at a time: a Header, then anything, then End.
// Only Flush and a failed End come between the parts of a batch. A failed End
// may even come with no Header before it.
type Sink interface {
	Header(h *frame.Header) error
	// Batch takes one part of a batch. It may change b, but not the bytes of the records, and must call b.Keep to
	// use them after it has returned.
	Batch(b *frame.Batch) error
	// Mark hands m over. Every mark must be passed on, in order: behind work
	// that will finish unaided, and past what waits for more input.
	Mark(m *Mark) error
	// Flush says that the input has paused: pass on what is ready.
	Flush() error
	// End finishes what is in hand, passes e on, and flushes.
	End(e frame.End) error
}

// Source is where a stream comes from.
type Source interface {
	// Run pushes the whole stream into the Sink, except for the end, which it returns. It makes no call on the Sink
	// after it has returned. Cancelling ctx makes it give up.
	Run(ctx context.Context, to Sink) (frame.End, error)
}

// Mark is a mark with the notes that travel with it.
type Mark = checkpoint.Mark

// Log takes messages for the user. It adds the tool's name, and makes control characters harmless.
type Log interface {
	// Warn shows msg unless the user asked for quiet.
	Warn(msg string)
	// Debug shows msg if the user asked for detail.
	Debug(msg string)
}

// Counted says, for a message, how many there are of something: "no records", "1 record", "2 records".
func Counted[N int | uint64](n N, noun string) string {
	switch n {
	case 0:
		return "no " + noun + "s"
	case 1:
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// UsageError is a fault in the command line, which may only show when the stream's format is known.
type UsageError struct{ error }

// Usage marks err, if there is one, as a UsageError.
func Usage(err error) error {
	if err == nil {
		return nil
	}
	return UsageError{err}
}

func (e UsageError) Unwrap() error { return e.error }

// InputError says that the input stream is damaged, was cut short or failed upstream.
type InputError struct{ error }

func (e InputError) Unwrap() error { return e.error }

// CommandError is the failure of a command that a tool ran.
type CommandError struct {
	// Status is the command's exit status, as the shell would give it.
	Status int
	Err    error
	// Unread says that the command failed before it had read any of its input, as after a typo.
	Unread bool
}

func (e CommandError) Error() string { return e.Err.Error() }
func (e CommandError) Unwrap() error { return e.Err }
