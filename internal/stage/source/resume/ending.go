package resume

import (
	"context"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/stage/source/statefile"
	"shellstreaming/internal/stream/checkpoint"
)

// The closing checkpoint is the one that a run takes when it has read all its input. A complete run under --state then
// ends in one of two ways, branch by branch.
//
// Where output cannot be taken back, as from a queue or a command under --stream, the closing checkpoint is also a drain:
// the stages emit all that they hold before it, for good.
//
// Elsewhere the closing checkpoint comes first, and what follows it is provisional: half a last line, and the windows that
// the end forces out. A run that finds more to read goes back to the closing checkpoint, and does that part again, whole.
// A run that finds nothing must not repeat it, so the state file also holds the notes from after the provisional part.

// rewindPrefix starts the keys of the closing checkpoint's notes, where the state file has later ones too.
const rewindPrefix = "rewind:"

// chooseNotes splits the stored notes into those to give the stages, and those that an idle run only stores again.
func chooseNotes(stored []checkpoint.Note, idle bool) (given, kept []checkpoint.Note) {
	for _, n := range stored {
		if strings.HasPrefix(n.Key, rewindPrefix) {
			kept = append(kept, n)
		} else {
			given = append(given, n)
		}
	}
	if idle {
		return given, kept
	}
	for _, old := range kept {
		old.Key = strings.TrimPrefix(old.Key, rewindPrefix)
		if i := slices.IndexFunc(given, func(n checkpoint.Note) bool { return n.Key == old.Key && n.Branch == old.Branch }); i >= 0 {
			given[i].Data.Close()
			given = slices.Delete(given, i, i+1)
		}
		given = append(given, old)
	}
	return given, nil
}

// TakesBack reports whether a later run can take back all that this one sends after CloseRun.
func (c *Checkpointer) TakesBack() bool { return len(c.final) == 0 }

// CloseRun takes the closing checkpoint, if that is still to do. complete says that the input has ended.
func (c *Checkpointer) CloseRun(ctx context.Context, complete bool) error {
	if !c.running {
		return nil
	}
	c.running = false
	m := frame.Mark{}
	if complete && len(c.final) > 0 {
		m.Drain, m.Only = true, c.final
	}
	f, err := c.storeClosing(ctx, m)
	if f != nil && c.outbox {
		// That checkpoint holds the outboxes' last batches. Once those are delivered, another is stored without them.
		checkpoint.CloseNotes(f.mark.Notes)
		f, err = c.storeClosing(ctx, frame.Mark{})
	}
	c.closing, c.closingDeclined = f, f == nil && !m.Drain
	return err
}

// EndRun ends a complete run, and stores that it is done. rest is the unfinished record, if any, that the source has
// sent since CloseRun.
func (c *Checkpointer) EndRun(ctx context.Context, rest []byte) error {
	if err := c.storeEnding(ctx, rest); err != nil {
		return err
	}
	if err := c.Out.Last(); err != nil || !c.closingDeclined {
		return err
	}
	// A stage that writes no notes holds records, such as a window behind a merge. So this run must be final, or the next
	// would repeat its output.
	f, err := c.storeClosing(ctx, frame.Mark{Drain: true})
	if f != nil {
		checkpoint.CloseNotes(f.mark.Notes)
	}
	return err
}

// storeClosing calls awaitClosing, and stores the checkpoint that it returns.
func (c *Checkpointer) storeClosing(ctx context.Context, m frame.Mark) (*flight, error) {
	f, err := c.awaitClosing(ctx, m)
	if f == nil {
		return nil, err
	}
	if err := c.save(f); err != nil {
		checkpoint.CloseNotes(f.mark.Notes)
		return nil, err
	}
	c.saved = max(c.saved, f.saved)
	return f, nil
}

// awaitClosing sends m as a closing checkpoint, and waits for every mark to return. It returns nil if no run could go on
// from that checkpoint.
func (c *Checkpointer) awaitClosing(ctx context.Context, m frame.Mark) (*flight, error) {
	m.Checkpoint, m.Closing = true, true
	f, err := c.send(m)
	for err == nil && c.marks > 0 {
		select {
		case back := <-c.stored:
			err = c.landed(back)
		case <-ctx.Done():
			err = context.Cause(ctx)
		}
	}
	if err != nil {
		return nil, err
	}
	if f.state == nil || f.mark.Declined {
		checkpoint.CloseNotes(f.mark.Notes)
		return nil, nil
	}
	return f, nil
}

// storeEnding takes a checkpoint after the provisional part of a run, if any, and stores it with the closing one.
func (c *Checkpointer) storeEnding(ctx context.Context, rest []byte) error {
	if c.closing == nil {
		return nil
	}
	if c.Out.Records == c.closing.state.Records && len(rest) == 0 && !holds(c.closing.mark.Notes) {
		return nil
	}
	f, err := c.awaitClosing(ctx, frame.Mark{Drain: true})
	if f == nil {
		return err
	}
	defer checkpoint.CloseNotes(f.mark.Notes)
	if holds(f.mark.Notes) {
		return nil // a stage has work left for the next run
	}
	notes := slices.Clone(f.mark.Notes)
	for _, n := range c.closing.mark.Notes {
		if !n.Branch.LeadsTo(c.final) {
			n.Key = rewindPrefix + n.Key
			notes = append(notes, n)
		}
	}
	st := *c.closing.state
	st.Ending = &statefile.Ending{Length: int64(len(rest)), Sum: frame.ID(xxhash.Sum64(rest))}
	return c.File.Save(&st, notes)
}

func holds(notes []checkpoint.Note) bool {
	return slices.ContainsFunc(notes, func(n checkpoint.Note) bool { return n.Holds })
}
