// Package queue is a queue as a pipeline sees it: the interface that a back end (a hub, JetStream) implements, and the
// Source and Sink that tie a back end to the pipeline's marks. Package books has the rules that all back ends share.
package queue

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/stream/checkpoint"
)

// Backend opens queues. It reconnects by itself after a lost connection, and warns the user while it waits. It returns
// an error only when it cannot go on.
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
	// Burial says that the writer is a reader of QUEUE that fills QUEUE.dead. It must never wait for room.
	Burial bool `json:"burial,omitempty"`
}

// Writer puts batches into a queue. Calls come one at a time.
type Writer interface {
	// Announce enters h in the queue's books, and returns once it is stored. The batches that follow have h's shape.
	Announce(h *frame.Header) error
	// Put sends one part of a batch, and waits only for room. b is valid only during the call. A batch is committed
	// whole or not at all (see Books.Admit). Once a batch is refused, nothing more is committed and every call fails.
	Put(b *frame.Batch) error
	// Confirm has done called once every earlier batch is committed or dropped as a repeat, or with the error that
	// prevents this. Confirm does not wait. The calls of done come in order, from any goroutine.
	Confirm(done func(error))
	// Flush sends what is buffered.
	Flush() error
	// End waits until all batches are confirmed, enters e in the books, and closes the Writer. It drops a batch whose
	// last part never came.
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
	// Share is set under --no-wait. It names the batches that this reader takes, as frame.Feed.Reader does.
	Share frame.ID `json:"share,omitempty"`
	// Self is the tool that reads, for status.
	Self frame.Stage `json:"self"`
}

// Ticket names one delivery of a batch to its reader.
type Ticket uint64

// Event is the next thing that a queue has for a reader. One of Header, Batch, Drain, End and Waiting is set.
type Event struct {
	// Header describes the queue, and has the shape of the batches that follow. It is the first event, with no format
	// if nothing has been written. When it changes, it comes again before any batch committed after the change.
	Header *frame.Header

	// Batch is one part of a batch, valid until the next call of Next. No other event comes between the parts of a
	// batch. The batch is marked Alone if it may have been delivered before.
	Batch  *frame.Batch
	Ticket Ticket
	// Suspect says that the batch was with a reader that died.
	Suspect bool

	// Drain, a number above 0, says that the sources have ended and no batch waits, so the stages must emit what they
	// hold. If this reader gets another batch afterwards, another drain follows, with a greater number.
	Drain uint64

	// End comes when every batch and every reader's last drain is acknowledged, and no note holds records. So the end
	// of any one worker proves that all results are in the next queue, and nobody has to count the workers. Late says
	// that another reader had taken the end before this reader arrived.
	End  *frame.End
	Late bool

	// Waiting tells the user what an idle queue waits for. It comes after 10 s of idleness, and when it changes.
	Waiting string
}

// Checkpoint is what a reader has finished. A back end stores it in one step.
type Checkpoint struct {
	// Buried are the numbers of the windows that have gone to the dead queue (see Books.Buried).
	Buried []uint64
	// Tickets are the batches to acknowledge.
	Tickets []Ticket
	// Drain, if above 0, is the drain that has returned.
	Drain uint64
	// Notes replace this reader's stored notes, except that a piece is appended to the note that it continues. They may
	// be larger than memory. The caller closes them.
	Notes []checkpoint.Note
}

// Reader takes batches from a queue. It keeps its lease by itself while the
// process runs. Next has one caller; the other methods may be called beside it.
// Once the lease has passed, every call fails.
type Reader interface {
	// Notes returns the notes that this reader inherits from an earlier one; notes that hold records are handed on
	// first. It is called once, and the caller closes the notes. They stay stored until this reader's first Ack.
	Notes() ([]checkpoint.Note, error)
	// Pieces reports whether Ack takes notes in pieces. An older hub or queue does not.
	Pieces() bool
	// Next waits for the next event.
	Next(ctx context.Context) (Event, error)
	// Credit lets the queue deliver n more batches. A reader starts with no credit. Batches that wait for Next must
	// take bounded memory, however great the credit.
	Credit(n int) error
	// Try stores that a Suspect batch now goes through the pipeline alone. If the reader dies before Passed, that
	// counts as one try. After --max-deliveries tries the batch moves to QUEUE.dead, and an empty batch takes its
	// place, so that --ordered can move on.
	Try(t Ticket) error
	// Passed says that the pipeline has survived the batch that was tried.
	Passed(t Ticket) error
	// Ack stores c, after all earlier checkpoints. It has to wait until c is stored only if c has notes.
	Ack(c Checkpoint) error
	// RoundTrip estimates the time from giving credit to receiving a batch.
	RoundTrip() time.Duration
	// Close waits until all checkpoints are stored, and gives the reader's other batches back. These are marked Alone
	// from then on, and also Suspect if they may have caused the failure. failure is nil if all went well.
	Close(failure *Failure) error
}

// Describer is a Reader whose back end shows the running job.
type Describer interface {
	// Describe names the tools of the reader's pipeline, as its start mark reports them.
	Describe(tools string)
}

// Failure is why a reader's pipeline has failed. Its JSON form is sent and stored.
type Failure struct {
	Message string `json:"message,omitempty"`
	// Blame is nil if no tool could say whose fault it was, as when a tool was killed. The back end then blames the
	// batch that is being tried, if any. Blame.Window is set only for a window that this pipeline has made.
	Blame *frame.Blame `json:"blame,omitempty"`
	// Ticket is set if the blamed records are a batch that went through the pipeline alone.
	Ticket Ticket `json:"ticket,omitempty"`
}

// Suspicious reports whether the reader's batches should go out alone from now on.
func (f *Failure) Suspicious() bool { return f.Blame == nil || !f.Blame.Own() }

// InWindow reports whether a window is blamed. The reader's batches must then stay
// with its notes, so that its successor makes the same window of the same records.
func (f *Failure) InWindow() bool { return f.Blame != nil && f.Blame.Window != frame.WindowID{} }

// RemoveCure ends the messages about an old queue that is in the user's way.
const RemoveCure = "remove it with ss-hub rm (on NATS, ss-route --nats-rm)"

// MaxRanges bounds the ranges that are remembered of one origin. Without a bound they would grow for ever in a stream
// that is dealt to several queues, because each queue sees a gap after every batch.
const MaxRanges = 10_000

// DeadSuffix makes the name of the queue that takes a queue's dead batches.
const DeadSuffix = ".dead"

const maxName = 200

// CheckName refuses a name that some back end could not give to a queue.
func CheckName(name string) error {
	ok := len(name) <= maxName
	for part := range strings.SplitSeq(name, "/") {
		ok = ok && part != "" && part[0] != '.' && part[0] != '-' && !strings.ContainsFunc(part, func(r rune) bool {
			return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && !strings.ContainsRune("._-", r)
		})
	}
	if !ok {
		return fmt.Errorf("bad queue name %.80q: use up to %d letters, digits and . _ - in parts joined by /, none starting with . or -", name, maxName)
	}
	return nil
}

// InJob returns the whole name of a queue in a job. job may be empty.
func InJob(job, name string) string {
	if job == "" {
		return name
	}
	// With a slash here, a queue called 0 would look like a partition of its job.
	return job + "." + name
}

// SplitPartition takes apart the name of a partition, which ends in a slash and a number.
func SplitPartition(name string) (base string, part int, ok bool) {
	i := strings.LastIndexByte(name, '/')
	n, err := strconv.ParseUint(name[i+1:], 10, 16)
	if i < 0 || err != nil {
		return name, 0, false
	}
	return name[:i], int(n), true
}
