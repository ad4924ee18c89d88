// Package queue is what every kind of queue has in common: the interface of a
// back end (a hub, JetStream), the books that say when a queue has ended, and
// the Source and Sink that join a back end to a pipeline's marks.
package queue

import (
	"context"
	"time"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/stream"
)

// Backend opens queues. It rides out lost connections by itself, saying so
// through the stage's Log, and returns an error only when it cannot go on.
type Backend interface {
	OpenWriter(ctx context.Context, o WriterOptions) (Writer, error)
	// OpenReader waits while the reader has to stand by.
	OpenReader(ctx context.Context, o ReaderOptions) (Reader, error)
}

// WriterOptions says which queue to write, and what to expect of it.
type WriterOptions struct {
	// Queue is the whole name, with $SS_JOB and a partition's number.
	Queue string `json:"queue"`
	// Sources is --sources: 0 if not given, or frame.Forever.
	Sources int `json:"sources,omitempty"`
	// Parts is N, if the queue is one of --partitions N.
	Parts int `json:"parts,omitempty"`
	// Burial says that a reader writes to its own dead queue, which must never make it wait for room.
	Burial bool `json:"burial,omitempty"`
}

// Writer puts batches into a queue. Calls come one at a time.
type Writer interface {
	// Announce enters h in the queue's Books, and returns once it is there. The
	// batches that follow have its Shape.
	Announce(h *frame.Header) error
	// Put sends one part of a batch, and waits only for room. b is valid only
	// during the call. A batch is committed whole or not at all, as Books.Admit
	// says. After a refusal nothing more is committed, and every call fails.
	Put(b *frame.Batch) error
	// Confirm arranges for done to be called, from any goroutine but in order,
	// once every batch before it is committed (or dropped as a repeat), or with
	// the reason why not. It does not wait.
	Confirm(done func(error))
	// Flush sends what is buffered.
	Flush() error
	// End waits until all is confirmed, enters e in the Books, and closes the
	// Writer. A batch whose last part never came is dropped.
	End(e frame.End) error
}

// ReaderOptions says which queue to read, and how.
type ReaderOptions struct {
	Queue string `json:"queue"`
	// Exclusive makes this the only reader, with others standing by. It is set
	// for a partition (see SplitPartition) and for --ordered.
	Exclusive bool `json:"exclusive,omitempty"`
	// Aggregate is the number of batches for each fetch from another hub; 0 is auto.
	Aggregate int `json:"aggregate,omitempty"`
	// Random is --pull random.
	Random bool `json:"random,omitempty"`
	// Share is set under --no-wait: it is the frame.Feed.Reader that this reader announces.
	Share frame.ID `json:"share,omitempty"`
	// Self is the tool that reads, for status.
	Self frame.Stage `json:"self"`
}

// Ticket names one delivery of a batch to its reader.
type Ticket uint64

// Event is the next thing that a queue has for a reader. One of Header, Batch, Drain, End and Waiting is set.
type Event struct {
	// Header is Books.Header with the Shape of the batches that follow. It is the
	// first event (with no format if nothing has been written), and comes again
	// before any batch that was committed after a change to it.
	Header *frame.Header

	// Batch is one part, valid until the next call of Next. The parts of a batch
	// follow each other with nothing between. It is Alone if it may have been delivered before.
	Batch  *frame.Batch
	Ticket Ticket
	// Suspect says that the batch was with a reader that died.
	Suspect bool

	// Drain, a number above 0, says that the sources have ended and nothing
	// waits. It comes again, with a greater number, if this reader gets a batch after it.
	Drain uint64

	// End comes when every batch is acknowledged, every reader's last drain is
	// acknowledged, and no note holds records. Late says that a reader had taken the end before this one came.
	End  *frame.End
	Late bool

	// Waiting says what an idle queue waits for (see Books.Waiting), to be told
	// to the user. It comes when that has lasted 10 s, and when it changes.
	Waiting string
}

// Checkpoint is what a reader has finished. A back end stores it in one step.
type Checkpoint struct {
	// Buried are the numbers of the windows that have gone to the dead queue (see Books.Buried).
	Buried []uint64
	// Tickets are acknowledged.
	Tickets []Ticket
	// Drain, if above 0, is the drain that has returned.
	Drain uint64
	// Notes replace this reader's notes, but a piece is added to the note that it goes on from.
	// They may be larger than memory. The caller closes them.
	Notes []stream.Note
}

// Reader takes batches from a queue. It keeps its lease by itself while the
// process runs. Next has one caller; the other methods may be called beside it.
// Once the lease has passed, every call fails.
type Reader interface {
	// Notes returns the notes that an earlier reader left and that are now this
	// one's, if any: first those that hold records. It is called once, and the
	// caller closes them. They stay stored until this reader's first Ack.
	Notes() ([]stream.Note, error)
	// Pieces reports whether Ack takes notes in pieces. An older hub or queue does not.
	Pieces() bool
	// Next waits for the next event.
	Next(ctx context.Context) (Event, error)
	// Credit lets the queue deliver n more batches. A reader starts with none.
	// Those that wait for Next must take bounded memory, however great the credit.
	Credit(n int) error
	// Try says that a Suspect batch now goes out alone, and returns once that is
	// stored. If the reader dies before Passed, it counts toward the batch's limit;
	// at the limit the batch moves to QUEUE.dead, and an empty one takes its place.
	Try(t Ticket) error
	// Passed says that the pipeline has survived that batch.
	Passed(t Ticket) error
	// Ack stores c, after all earlier ones. It need not wait for that unless c has notes.
	Ack(c Checkpoint) error
	// RoundTrip is about how long it takes for credit to bring a batch.
	RoundTrip() time.Duration
	// Close waits for the Acks to be stored, and gives the rest of the reader's
	// batches back. They are Alone from then on, and Suspect too after a failure
	// that may be their fault. failure is nil if all went well; see Books.Judge.
	Close(failure *Failure) error
}

// Describer is a Reader whose back end shows the running job.
type Describer interface {
	// Describe names the tools of the reader's pipeline, as a mark's Shape does.
	Describe(shape string)
}

// Failure is why a reader's pipeline has failed. Its JSON form is sent and stored.
type Failure struct {
	Message string `json:"message,omitempty"`
	// Blame is nil if no tool could say, as when one was killed. The back end then
	// counts the reader's death against the batch that is being tried, if one is.
	// Its Window is set only for a window that this pipeline has made.
	Blame *frame.Blame `json:"blame,omitempty"`
	// Ticket is set if the records that are blamed are a batch that went out alone.
	Ticket Ticket `json:"ticket,omitempty"`
}

// Suspicious reports whether the reader's batches should go out alone from now on.
func (f *Failure) Suspicious() bool { return f.Blame == nil || !f.Blame.Own() }

// InWindow reports whether a window is blamed. The reader's batches must then stay
// with its notes, so that its successor makes the same window of the same records.
func (f *Failure) InWindow() bool { return f.Blame != nil && f.Blame.Window != frame.WindowID{} }

// RemoveCure is the cure for a queue that is in the way.
const RemoveCure = "remove it with ss-hub rm (on NATS, ss-route --nats-rm)"

// MaxRanges bounds the ranges of a strand, which has gaps for good if its stream is dealt to several queues.
const MaxRanges = 10_000
