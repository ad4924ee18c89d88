package resume

import (
	"bufio"
	"errors"
	"io"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/stream"
	"shellstreaming/internal/stream/checkpoint"
	"shellstreaming/internal/sys/spill"
)

const (
	backlogVersion = 1
	// backlogBudget is how much of a backlog is held in memory.
	backlogBudget = 1 << 20
)

// Backlog holds, under --state, the records that the source has gone past but that are not done, because their command
// failed or a signal came first. The next run does them before any others.
//
// Its note is a line of JSON and then frames: batches, under the headers that give their format. Only the goroutine of
// the output uses it, apart from Restore and Replay, which are done before that one could interfere.
type Backlog struct {
	// Enabled says that the stream comes straight from --state, whose checkpoints take notes.
	Enabled bool
	// numbering gives places to records that run again. Their old places have been answered
	// already, and a queue or a window would take a second answer for a repeat.
	numbering *stream.Numbering
	// inherited holds the frames of the last run, until they are replayed.
	inherited *spill.Buffer
	// The pool closes Started once the start mark has gone out, with the inherited frames in its note.
	Started chan struct{}

	// added holds the frames of this run.
	added  *spill.Buffer
	writer *frame.Writer
	// header is the last header in added. open is the last batch in added, if it lacks its last part.
	header *frame.Header
	open   *frame.Meta
	// Lacking says that some record is neither done nor in the backlog, so that no checkpoint may pass.
	Lacking bool
}

type backlogNote struct {
	Numbering *stream.Numbering `json:"numbering"`
}

// NewBacklog returns an empty Backlog.
func NewBacklog() *Backlog {
	room := spill.NewPool(backlogBudget)
	b := &Backlog{numbering: stream.NewNumbering(), inherited: room.New(), added: room.New(), Started: make(chan struct{})}
	b.writer = frame.NewWriter(b.added)
	return b
}

// Restore implements checkpoint.Keeper.
func (b *Backlog) Restore(h *frame.Header, r io.Reader) error {
	b.Enabled = h.Notes && h.Replay == frame.ReplayState
	if r == nil {
		return nil
	}
	in := bufio.NewReader(r)
	if err := checkpoint.ReadJSON(in, backlogVersion, &backlogNote{b.numbering}); err != nil {
		return err
	}
	if _, err := io.Copy(b.inherited, in); err != nil {
		return err
	}
	if b.Due() {
		b.numbering.Resume()
	}
	return nil
}

func damagedBacklog(err error) error { return checkpoint.DamagedError{Cause: err} }

// Holding implements checkpoint.Keeper. Where no notes are taken, the source must send the records again.
func (b *Backlog) Holding() bool { return b.Lacking }

// Note implements checkpoint.Keeper.
func (b *Backlog) Note(w io.Writer) (holds bool, err error) {
	if b.Lacking {
		return false, checkpoint.ErrDecline
	}
	if !b.Enabled {
		return false, nil
	}
	if err := b.writer.Flush(); err != nil {
		return false, err
	}
	if err := checkpoint.WriteJSON(w, backlogVersion, &backlogNote{b.numbering}); err != nil {
		return false, err
	}
	n, err := io.Copy(w, io.MultiReader(b.inherited.Reader(), b.added.Reader()))
	return n > 0, err
}

// Add adds records that start at the given line of the batch from. With together, all records that are added until
// EndBatch will be replayed as one batch.
func (b *Backlog) Add(h *frame.Header, from *frame.Meta, line int, recs frame.Records, together bool) error {
	if !b.Enabled {
		b.Lacking = true
		return nil
	}
	if h != b.header {
		b.header = h
		shape := frame.Header{Format: h.Format, Windowed: h.Windowed, Sized: h.Sized}
		if err := frame.WriteJSON(b.writer, frame.KindHeader, shape); err != nil {
			return err
		}
	}
	meta := frame.Meta{
		Place: from.Place, Window: from.Window, Uncut: from.Uncut,
		File: from.File, Host: from.Host, Input: from.Input, Line: from.Line, Exact: from.Exact,
	}
	if meta.Exact && meta.Line > 0 {
		meta.Line += uint64(line)
	}
	if together && b.open == nil {
		b.open = &meta
	}
	if b.open != nil {
		meta = *b.open
	}
	return b.writer.Batch(&frame.Batch{Meta: meta, Records: recs, More: b.open != nil})
}

// EndBatch says that a batch of the input has ended.
func (b *Backlog) EndBatch() error {
	if b.open == nil {
		return nil
	}
	last := frame.Batch{Meta: *b.open}
	b.open = nil
	return b.writer.Batch(&last)
}

// Due reports whether there are records of the last run to replay.
func (b *Backlog) Due() bool { return b.inherited.Len() > 0 }

// Replayed reports whether a batch comes from Replay.
func (b *Backlog) Replayed(m *frame.Meta) bool { return m.Place.Origin.ID == b.numbering.Origin.ID }

// Replay passes on the records of the last run, as an origin of their own in the stream whose header is h.
func (b *Backlog) Replay(h *frame.Header, header func(*frame.Header) error, batch func(*frame.Batch) error) error {
	defer b.inherited.Close()
	var lane frame.Lane
	if len(h.Lanes) > 0 {
		lane = h.Lanes[0]
	}
	b.numbering.Origin.Source = lane.Source
	place := func(records int) frame.Place {
		p := b.numbering.Place(records)
		p.Branch = lane.Branch
		return p
	}
	ours := h.Clone()
	if origin := b.numbering.Origin; origin.Base > 0 {
		ours.Skip = append(ours.Skip, frame.Place{Origin: origin, Branch: lane.Branch, Range: frame.Range{To: origin.Base}})
	}

	frames := frame.NewReader(b.inherited.Reader())
	frames.Limit = frame.MaxRecord + frame.Slack
	defer frames.Release()
	var current frame.Place
	for headed, more := false, false; ; {
		f, err := frames.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return damagedBacklog(err)
		}
		if f.Kind == frame.KindHeader {
			was, err := frame.Decode[frame.Header](f)
			if err != nil {
				return damagedBacklog(err)
			}
			ours, headed = ours.Clone(), true
			ours.Format, ours.Windowed, ours.Sized = was.Format, was.Windowed, was.Sized
			if err := header(ours); err != nil {
				return err
			}
			continue
		}
		if !headed {
			return damagedBacklog(errors.New("it does not give the format of its records"))
		}
		part, err := frames.Batch(f)
		if err != nil {
			return damagedBacklog(err)
		}
		if !more {
			current = place(part.Records.Count)
		}
		// Pending makes event time in later stages wait until all the replayed records have come.
		part.Place, part.Pending, more = current, true, part.More
		if err := batch(part); err != nil {
			return err
		}
	}
	if err := batch(&frame.Batch{Meta: frame.Meta{Place: place(0), Last: true, InputDone: true}}); err != nil {
		return err
	}
	return header(h)
}
