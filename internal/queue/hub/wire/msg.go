package wire

import (
	"cmp"
	"time"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/queue"
)

// Version is raised only by a change that an older peer cannot skip: unknown fields are ignored.
const Version = 1

// Msg is any message. Few of its fields are set at a time.
type Msg struct {
	Hello   *Hello   `json:"hello,omitempty"`
	Welcome *Welcome `json:"welcome,omitempty"`
	// Body is the number of bytes that follow: a batch or a part of one, or notes.
	Body int64 `json:"body,omitempty"`

	// Seq numbers a client's requests. Done says that all up to that one are stored.
	Seq  uint64 `json:"seq,omitempty"`
	Done uint64 `json:"done,omitempty"`

	// Error makes a client fail. Refused says that the cause is one of its batches; clients ignore it.
	Error   string `json:"error,omitempty"`
	Refused bool   `json:"refused,omitempty"`
	// Retry says why a client has to come back later.
	Retry string `json:"retry,omitempty"`
	// Warn is for the user.
	Warn string `json:"warn,omitempty"`

	// From a writer, and to a reader.
	Header *frame.Header `json:"header,omitempty"`
	End    *frame.End    `json:"end,omitempty"`

	// From a writer. Put comes with the last part of a batch.
	Put *Put `json:"put,omitempty"`

	// From a reader.
	Credit int          `json:"credit,omitempty"`
	Ack    *Ack         `json:"ack,omitempty"`
	Try    queue.Ticket `json:"try,omitempty"`
	Passed queue.Ticket `json:"passed,omitempty"`
	Leave  Leave        `json:"leave,omitempty"`
	// Failure comes with LeaveDead, from a reader whose pipeline has failed while the reader itself still runs.
	Failure *queue.Failure `json:"failure,omitempty"`
	// Tools names the tools of the reader's pipeline, for status.
	Tools string `json:"shape,omitempty"`
	// Ping is the reader's clock. It comes back with the Lease.
	Ping  time.Duration `json:"ping,omitempty"`
	Lease time.Duration `json:"lease,omitempty"`
	// Roll is a number by which the home asks whether a reader still lives. The reader sends it back.
	Roll uint64 `json:"roll,omitempty"`

	// To a reader. The home sends Deals, all from one holder; the reader's hub
	// turns each into a Batch with its body.
	Deals   []Deal `json:"deals,omitempty"`
	Batch   *Deal  `json:"batch,omitempty"`
	Drain   uint64 `json:"drain,omitempty"`
	Late    bool   `json:"late,omitempty"`
	Waiting string `json:"waiting,omitempty"`

	// Between hubs. Each blob of a Fetch is answered by a message with its body, or an Error.
	Fetch []BlobID `json:"fetch,omitempty"`
	Drop  []BlobID `json:"drop,omitempty"`
	// Taken are blobs that do not count as waiting for a reader, which a restarted hub cannot know by itself.
	Taken  []BlobID `json:"taken,omitempty"`
	Lost   *Lost    `json:"lost,omitempty"`
	Roster []Member `json:"roster,omitempty"`
	// Redirect is the home's address, from a hub that was asked to be the home and is not.
	Redirect string `json:"redirect,omitempty"`

	Status *Status `json:"status,omitempty"`
	// Unstopped comes with the Done that answers RoleStopOthers.
	Unstopped []Unstopped `json:"unstopped,omitempty"`
}

// Unstopped is a hub that could not be stopped, and the reason.
type Unstopped struct {
	Hub string `json:"hub"`
	Why string `json:"why"`
}

// Role is what a conversation is for.
type Role string

// A reader has two conversations, so that answers to its requests never wait behind batches.
const (
	RoleWrite  Role = "write"
	RoleRead   Role = "read" // a reader's requests
	RoleEvents Role = "feed" // a reader's events
	RoleStatus Role = "status"
	RoleRemove Role = "remove"
	RoleStop   Role = "stop"
	RoleJoin   Role = "join" // a hub's standing conversation with the home
	RolePeer   Role = "peer" // the same between two other hubs, where it only introduces them
	RoleFetch  Role = "fetch"
	// RoleStopOthers stops all the joined hubs but the one that the client asks.
	RoleStopOthers Role = "stop --all"
)

// Hello opens a conversation.
type Hello struct {
	Version int    `json:"version"`
	Role    Role   `json:"role"`
	Queue   string `json:"queue,omitempty"`
	// Known is the Welcome of the client's earlier conversation, if this one resumes it.
	Known *Welcome `json:"known,omitempty"`
	// Local says that the client is on its hub's host, so that a closed connection means that it has died.
	Local bool `json:"local,omitempty"`

	Writer *queue.WriterOptions `json:"writer,omitempty"`
	Reader *queue.ReaderOptions `json:"reader,omitempty"`
	// ID names a reader or a writer for as long as it runs. Attempt pairs a reader's two conversations.
	ID      frame.ID `json:"id,omitempty"`
	Attempt uint64   `json:"attempt,omitempty"`
	Resume  Resume   `json:"resume,omitzero"`
	// Rolls says that the reader answers Msg.Roll, which one of an earlier release does not.
	Rolls bool `json:"rolls,omitempty"`

	// Hub is the hub that joins or calls, or whose blobs are to be fetched.
	Hub Member `json:"hub,omitzero"`
	// Blobs is all that a joining hub holds, by queue.
	Blobs map[string][]BlobID `json:"blobs,omitempty"`
}

// Welcome accepts a Hello. The body of a reader's Welcome is the notes that the reader inherits.
type Welcome struct {
	// Home and Queue are random, so that a client notices if its home or queue has been replaced by a new one.
	Home  frame.ID `json:"home,omitempty"`
	Queue frame.ID `json:"queue,omitempty"`
	// Pieces says that the home can add to a reader's notes.
	Pieces bool `json:"pieces,omitempty"`
	// Notes tells the home's hub what to send as the body.
	Notes []Blob `json:"-"`
}

// Resume is where a reader had got to.
type Resume struct {
	// Held are the batches that the reader has received, and does not know to be acknowledged.
	Held []queue.Ticket `json:"held,omitempty"`
	// Partial is the held batch of which only some parts have arrived.
	Partial queue.Ticket `json:"partial,omitempty"`
	Credit  int          `json:"credit,omitempty"`
	Drain   uint64       `json:"drain,omitempty"`
}

// BlobID names stored bytes within one hub.
type BlobID uint64

// Blob is a batch, or a piece of a reader's note, as a hub holds it.
type Blob struct {
	ID   BlobID `json:"id"`
	Size int64  `json:"size"`
}

// Put ends a batch.
type Put struct {
	// Stub is the batch as a frame with no records. It gives the batch's place, and replaces the batch if that is
	// buried.
	Stub    []byte `json:"stub"`
	Records int64  `json:"records,omitempty"`
	// Blob is filled in by the writer's hub.
	Blob Blob `json:"blob,omitzero"`
}

// Ack is a checkpoint. Its notes are the body.
type Ack struct {
	Tickets []queue.Ticket `json:"tickets,omitempty"`
	Drain   uint64         `json:"drain,omitempty"`
	Buried  []uint64       `json:"buried,omitempty"`
	// Holds says that the notes hold records.
	Holds bool `json:"holds,omitempty"`
	// Notes divide the body into notes. If there are none, the body is stored as a single note.
	Notes []Note `json:"parts,omitempty"`
}

// Note is one note of a reader, as frames.
type Note struct {
	Name string `json:"name,omitempty"`
	// Size is the note's length in an Ack's body. Adds says that these bytes are appended to the stored note of that
	// name.
	Size int64 `json:"size,omitempty"`
	Adds bool  `json:"adds,omitempty"`
	// Blobs is filled in by the home's hub.
	Blobs []Blob `json:"blobs,omitempty"`
}

// Leave is how a reader goes.
type Leave string

// The ways to leave.
const (
	LeaveClean Leave = "clean"
	LeaveDead  Leave = "dead"
	// LeaveAway says that the reader hangs up, but will call again.
	LeaveAway Leave = "away"
)

// Deal gives a batch to a reader.
type Deal struct {
	Ticket  queue.Ticket `json:"ticket"`
	Alone   bool         `json:"alone,omitempty"`
	Suspect bool         `json:"suspect,omitempty"`

	Holder frame.ID `json:"holder,omitempty"`
	Blob   Blob     `json:"blob,omitzero"`
	// Stub is the whole of a batch that has no blob.
	Stub []byte `json:"stub,omitempty"`
	// Fetch is how long another hub took to answer, if that was measured.
	Fetch time.Duration `json:"fetch,omitempty"`
}

// Lost reports a blob that cannot be read.
type Lost struct {
	Blob BlobID `json:"blob"`
	Why  string `json:"why"`
}

// Member is one of the hubs that have joined.
type Member struct {
	// ID lasts as long as the hub's batches do.
	ID frame.ID `json:"id"`
	// Seat names the hub's host and socket. A hub with the same Seat and a new ID has replaced the old hub.
	Seat string `json:"seat,omitempty"`
	Host string `json:"host,omitempty"`
	// Address is where it listens, if it does.
	Address string `json:"address,omitempty"`
	Up      bool   `json:"up,omitempty"`
}

// Name is what messages call the hub.
func (m Member) Name() string { return cmp.Or(m.Address, m.Host) }
