package frame

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"
)

// Header describes the batches that follow it. It opens a stream, and comes
// again, between batches, whenever any of it changes. Once passed on, a Header
// is shared: change a Clone.
type Header struct {
	// Format says how to find fields in records. It is empty while that is not
	// yet known; only empty batches can come until then.
	Format json.RawMessage `json:"format,omitempty"`
	// MaxRecord raises the limit on a record for the tools that follow.
	MaxRecord int `json:"max_record,omitempty"`
	// Sized says that the user chose the size of the batches.
	Sized bool `json:"sized,omitempty"`
	// Windowed says that the batches are windows.
	Windowed bool `json:"windowed,omitempty"`
	// Dealt says that the stream has only a share of the batches. Their places can put them back among the rest.
	Dealt bool `json:"dealt,omitempty"`
	// OneInput says that all records come from one file, pipe or generator.
	OneInput bool `json:"one_input,omitempty"`
	// Size is roughly how many bytes the source will read. It is 0 unless all input exists and needs no waiting.
	Size uint64 `json:"size,omitempty"`
	// Endless says that a signal is a good way for this stream to end, as it is for a
	// followed file or a queue's worker. Any other stream is interrupted by one.
	Endless bool `json:"endless,omitempty"`

	// Root names what the pipeline reads, the same in every run of it.
	Root string `json:"root,omitempty"`
	// Stages are the tools that the stream has passed since its source or its last queue.
	Stages []Stage `json:"stages,omitempty"`
	// Branch is the forks that the stream has passed since its source or its last queue.
	Branch Branch `json:"branch,omitempty"`
	// Heads names the sockets that a tail should connect to at once.
	Heads []string `json:"heads,omitempty"`
	// Replay says what reads the input again after a crash. Files are then not replaced.
	Replay Replay `json:"replay,omitempty"`
	// Continues says that the stream leaves out what an earlier run has delivered. Files are then not replaced either.
	Continues bool `json:"continues,omitempty"`
	// Notes says that a start mark comes before any batch, and that checkpoints take notes.
	Notes bool `json:"notes,omitempty"`

	// Feeds are the sources and queues that are known to be finished once this stream has a complete end.
	Feeds []Feed `json:"feeds,omitempty"`
	// Lanes are the sources and branches from which batches will come. Event time waits for each.
	Lanes []Lane `json:"lanes,omitempty"`
	// Awaited says that more lanes are yet to be announced.
	Awaited bool `json:"awaited,omitempty"`
	// Skip holds places that were dealt with elsewhere, and so do not count as gaps.
	Skip []Place `json:"skip,omitempty"`

	// Suspects are the windows that have made earlier runs of the pipeline fail.
	Suspects []SuspectWindow `json:"suspects,omitempty"`
	// Trouble says what has stalled a queue further up, for the queues further on to repeat.
	Trouble string `json:"trouble,omitempty"`
}

// Clone returns a copy that shares nothing that a stage may change.
func (h *Header) Clone() *Header {
	c := *h
	c.Stages, c.Heads, c.Suspects = slices.Clone(h.Stages), slices.Clone(h.Heads), slices.Clone(h.Suspects)
	c.Feeds, c.Lanes, c.Skip = slices.Clone(h.Feeds), slices.Clone(h.Lanes), slices.Clone(h.Skip)
	return &c
}

// Fork returns the header of output i of n.
func (h *Header) Fork(i, n int) *Header {
	c := h.Clone()
	c.Branch = c.Branch.Fork(i, n)
	for k := range c.Feeds {
		c.Feeds[k].Branch = c.Feeds[k].Branch.Fork(i, n)
	}
	for k := range c.Lanes {
		c.Lanes[k].Branch = c.Lanes[k].Branch.Fork(i, n)
	}
	for k := range c.Skip {
		c.Skip[k].Branch = c.Skip[k].Branch.Fork(i, n)
	}
	return c
}

// Replay is the kind of head that can send a stream's records again.
type Replay string

// The kinds of Replay.
const (
	ReplayState Replay = "state"
	ReplayQueue Replay = "queue"
)

// Stage is one running tool.
type Stage struct {
	Tool string `json:"tool"`
	// Name is the user's --name for it.
	Name string `json:"name,omitempty"`
	Host string `json:"host,omitempty"`
	PID  int    `json:"pid,omitempty"`
}

// Forever is the number of sources of a queue that never ends.
const Forever = -1

// Feed is one thing that a pipeline's head reads: a source, or a queue.
type Feed struct {
	ID string `json:"id"`
	// Sources is how many sources it stands for: 0 while unknown, or Forever.
	Sources int `json:"sources,omitempty"`
	// Endless says that one of those sources ends only by a signal.
	Endless bool `json:"endless,omitempty"`
	// Part of Parts is set for a partition. All its partitions have one ID.
	Part  int `json:"part,omitempty"`
	Parts int `json:"parts,omitempty"`
	// Branch is the forks passed since the head.
	Branch Branch `json:"branch,omitempty"`
	// Reader is set in a second Feed for a queue that is read with --no-wait. That Feed stands for one reader's
	// share, which may be unfinished even when other readers have ended.
	Reader ID `json:"reader,omitempty"`
}

// Same reports whether f and other differ at most in what is known of their sources.
func (f Feed) Same(other Feed) bool {
	return f.ID == other.ID && f.Part == other.Part && f.Branch == other.Branch && f.Reader == other.Reader
}

// Lane is the batches of one source along one branch.
type Lane struct {
	Source ID     `json:"source"`
	Branch Branch `json:"branch,omitempty"`
}

// Mark travels from a head to every tail, which returns it once all before it is safe.
type Mark struct {
	// Head is the name of the head's socket in the user's runtime folder.
	Head string `json:"head"`
	Seq  uint64 `json:"seq"`
	// Branch is the forks passed since the head.
	Branch Branch `json:"branch,omitempty"`
	// Checkpoint asks each stage to save its state in a note, or else to set Declined.
	Checkpoint bool `json:"checkpoint,omitempty"`
	// Start is the first checkpoint of a run. It brings the stages the notes of the last run.
	Start bool `json:"start,omitempty"`
	// Idle is set on the start mark of a run that has nothing new to send, and so takes no further checkpoint.
	Idle bool `json:"idle,omitempty"`
	// Drain makes every stage emit what it holds.
	Drain bool `json:"drain,omitempty"`
	// Only, if set, limits a drain to the stages on the way to the tails of these branches.
	Only []Branch `json:"only,omitempty"`
	// Closing says that the run has no more whole records, and sends nothing until this checkpoint returns.
	Closing bool `json:"closing,omitempty"`
	// Stored is the number of the last checkpoint that the head has stored.
	Stored uint64 `json:"stored,omitempty"`
	// Final is set on a start mark by a stage that can neither write down its work nor take it back.
	Final bool `json:"final,omitempty"`
	// Outbox is set on a start mark by a tail that holds batches until their checkpoint is stored.
	Outbox bool `json:"outbox,omitempty"`
	// Pieces says that the head can add to the notes that it has stored; see Note.At.
	Pieces bool `json:"pieces,omitempty"`
	// Loose says that the mark takes no notes, and so may slip behind later batches.
	Loose bool `json:"loose,omitempty"`
	// Declined says that a stage holds records for which it gave no note.
	Declined bool `json:"declined,omitempty"`
	// Receipt says that the head is a job log, which only asks whether the answers before the mark have reached the tails.
	Receipt bool `json:"receipt,omitempty"`
	// Failed is set on a receipt by a stage whose command has failed since the last, on a record that nothing has saved.
	Failed bool `json:"failed,omitempty"`
	// Stopped is set on a closing receipt if the stream will not end as complete.
	Stopped bool `json:"stopped,omitempty"`
	// Width is the most batches that a stage on its way can work on at once.
	Width int `json:"width,omitempty"`
	// Cost is how long the stages took over their notes.
	Cost time.Duration `json:"cost_ns,omitempty"`
	// Pipeline is set by a tail, and lists the tools on the way to it.
	Pipeline string `json:"shape,omitempty"`
}

// Note describes the state that a keeper has written. Note frames go directly before
// their mark; the payload is this as JSON, a newline, and the next bytes of the state.
type Note struct {
	// Key names the state within its pipeline; Branch is where its stage stands.
	Key    string `json:"key"`
	Branch Branch `json:"branch,omitempty"`
	// Holds says that records are lost if no stage takes this note back.
	Holds bool `json:"holds,omitempty"`
	// Given says that the note is from the last run, on its way to its stage.
	Given bool `json:"given,omitempty"`
	// At, if above 0, says that the data is a piece to append to the stored note, which has that many bytes.
	At int64 `json:"at,omitempty"`
}

// Name tells a note from the others of its checkpoint.
func (n Note) Name() string { return n.Key + " " + string(n.Branch) }

// DecodeNote reads a note frame.
func DecodeNote(f Frame) (n Note, data []byte, err error) {
	meta, data, _ := bytes.Cut(f.Payload(), []byte{'\n'})
	if err := json.Unmarshal(meta, &n); err != nil {
		return n, nil, fmt.Errorf("%w: a note: %w", ErrDamaged, err)
	}
	return n, data, nil
}

// Status is how a stream ended.
type Status string

// The ways to end.
const (
	Complete Status = "complete"
	Stopped  Status = "stopped"
	Failed   Status = "failed"
)

// End closes a stream. A stream with none has failed.
type End struct {
	Status Status `json:"status"`
	// Message says who failed, and why.
	Message string `json:"message,omitempty"`
	// Blame says whose fault that is. It is nil where a tool only saw another one vanish.
	Blame *Blame `json:"blame,omitempty"`
	// Kept says of a stopped stream that a restart brings back whatever the stages still hold.
	Kept bool `json:"kept,omitempty"`
	// Signal is set in a stopped stream that is interrupted: it is the number of the
	// signal that left work undone. Tools then exit with 128 plus that number.
	Signal int `json:"signal,omitempty"`
	// Unsaved counts the rejects that went unsaved, beyond those that batches have counted.
	Unsaved uint64 `json:"unsaved,omitempty"`
	// Fault says what failed beside the stream, such as another branch, or a batch that
	// a queue gave up on. The stream itself goes on to its end.
	Fault string `json:"fault,omitempty"`
	// Shown is a hash of Message or Fault, and of the stderr on which its tool has printed it.
	// A last tool with the same stderr does not print it again. It is dropped where a stream is stored.
	Shown string `json:"shown,omitempty"`
}

// Interrupted reports whether a signal has left work undone.
func (e End) Interrupted() bool { return e.Status == Stopped && e.Signal != 0 }

// Flawed reports whether a tool that is given this end exits with status 1, even if its own work succeeds.
func (e End) Flawed() bool { return e.Unsaved > 0 || e.Fault != "" }

// Join returns the end of two streams taken together, which has the worse of their statuses.
func (e End) Join(other End) End {
	if other.Status == Failed && e.Status != Failed || e.Status == Complete {
		e, other = other, e
	}
	// A stream that ended complete is not sent again, so nothing can be kept for it.
	e.Kept = e.Kept && other.Kept
	e.Signal, e.Shown = cmp.Or(e.Signal, other.Signal), cmp.Or(e.Shown, other.Shown)
	e.Unsaved += other.Unsaved
	e.AddFault(other.Fault)
	return e
}

// AddFault appends to e.Fault each part of fault that is not there yet.
func (e *End) AddFault(fault string) {
	for part := range strings.SplitSeq(fault, faultSeparator) {
		if e.Fault == "" {
			e.Fault = part
		} else if !strings.Contains(e.Fault, part) {
			e.Fault += faultSeparator + part
		}
	}
}

const faultSeparator = "; and "
