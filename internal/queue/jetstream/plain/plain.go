// Package plain reads and writes the plain NATS messages of other programs, one record in each, as if they were
// queues. It reads subjects and streams, and writes to subjects.
package plain

import (
	"strings"

	"shellstreaming/internal/queue/jetstream"
	"shellstreaming/internal/record"
)

// In place of a queue's name, these name the messages of other programs, one record each.
const (
	SubjectPrefix = "subject:"
	StreamPrefix  = jetstream.BookmarkPrefix
)

// Options apply to all subjects and streams of a Backend.
type Options struct {
	Format *record.Format
	// Job keeps the bookmarks of different jobs apart.
	Job string
	// Follow makes the reader of a stream wait for more at its end.
	Follow  bool
	Confirm Confirm
}

// Backend opens subjects and streams, and leaves every other name to the cluster's queues.
type Backend struct {
	*jetstream.Backend
	opt Options
}

// New returns the Backend for the cluster that has these queues.
func New(queues *jetstream.Backend, opt Options) *Backend { return &Backend{queues, opt} }

func isPlain(name string) bool {
	return strings.HasPrefix(name, SubjectPrefix) || strings.HasPrefix(name, StreamPrefix)
}
