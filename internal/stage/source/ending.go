package source

import (
	"bytes"
	"context"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/stage/source/follow"
	"shellstreaming/internal/stage/source/statefile"
	"shellstreaming/internal/stream"
)

// A complete run under --state ends in one of two ways, branch by branch.
//
// Where output cannot be taken back, as from a queue or a command under --stream, the closing checkpoint is also a drain:
// the stages emit all that they hold before it, for good.
//
// Elsewhere the closing checkpoint comes first, and what follows it is provisional: half a last line, and the windows that
// the end forces out. A run that finds more to read goes back to the closing checkpoint, and does that part again, whole.
// A run that finds nothing must not repeat it, so the state file also holds the notes from after the provisional part. The
// notes of the closing checkpoint get this prefix to their keys.
const rewindPrefix = "rewind:"

// chooseNotes splits the stored notes into those to give the stages, and those that an idle run only stores again.
func chooseNotes(stored []stream.Note, idle bool) (given, kept []stream.Note) {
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
		if i := slices.IndexFunc(given, func(n stream.Note) bool { return n.Key == old.Key && n.Branch == old.Branch }); i >= 0 {
			given[i].Data.Close()
			given = slices.Delete(given, i, i+1)
		}
		given = append(given, old)
	}
	return given, nil
}

// nothingNew reports whether this run would only send again what the last one sent after its closing checkpoint.
func (s *run) nothingNew() bool {
	c := s.checkpointer
	switch {
	case !c.resumed || c.last.Ending == nil || s.Follow:
		return false
	case c.last.Records >= s.Max:
		return true
	}
	return c.files != nil && c.files.hasOnly(*c.last.Ending)
}

// hasOnly reports whether the files have nothing left to read but the text that e describes.
func (t *tracker) hasOnly(e statefile.Ending) bool {
	var length int64
	sum := xxhash.New()
	for _, f := range t.set.Files() {
		if f.Left() == 0 {
			if t.Format.Spec().Whole && f.Offset == 0 && !f.Open {
				return false // an empty file is a record too
			}
			continue
		}
		n, err := io.CopyN(sum, f, e.Length-length+1)
		f.Rewind()
		length += n
		if !errors.Is(err, io.EOF) {
			return false
		}
	}
	return e == statefile.Ending{Length: length, Sum: frame.ID(sum.Sum64())}
}

// beingWritten reports whether f ends in half a line that its writer has yet to
// finish: f has grown since an earlier run read from it, and has not been rotated.
// A file that simply lacks its last line end is new, or is as that run found it.
func (t *tracker) beingWritten(f *follow.File, r *reading) bool {
	end := r.cutter.Format().End()
	if len(r.rest()) == 0 || bytes.HasSuffix(r.rest(), end) || !r.cutter.Resumable() || f.Path != f.Name {
		return false
	}
	return slices.ContainsFunc(t.checkpointer.last.Files, func(p follow.Position) bool {
		return p.Input == f.Input && p.Offset > 0 && p.Size < f.Size
	})
}

// takesBack reports whether a later run can take back all that this one sends after its closing checkpoint.
func (c *checkpointer) takesBack() bool { return c != nil && len(c.final) == 0 }

// closeRun takes the closing checkpoint, unless that has been done. complete says that the input has ended.
func (s *run) closeRun(complete bool) error {
	c := s.checkpointer
	if c == nil || !c.running {
		return nil
	}
	c.running = false
	m := frame.Mark{}
	if complete && len(c.final) > 0 {
		m.Drain, m.Only = true, c.final
	}
	f, err := s.storeClosing(m)
	if f != nil && c.outbox != nil {
		// That checkpoint holds the outboxes' last batches. Once those are delivered, another is stored without them.
		stream.CloseNotes(f.mark.Notes)
		f, err = s.storeClosing(frame.Mark{})
	}
	c.closing, c.closingDeclined = f, f == nil && !m.Drain
	return err
}

// endRun ends a complete run, and stores that it is done.
func (s *run) endRun() error {
	if err := s.storeEnding(); err != nil {
		return err
	}
	if err := s.out.Last(); err != nil || s.checkpointer == nil || !s.checkpointer.closingDeclined {
		return err
	}
	// A stage that writes no notes holds records, such as a window behind a merge. So this run must be final, or the next
	// would repeat its output.
	f, err := s.storeClosing(frame.Mark{Drain: true})
	if f != nil {
		stream.CloseNotes(f.mark.Notes)
	}
	return err
}

// storeClosing calls awaitClosing, and stores the checkpoint that it returns.
func (s *run) storeClosing(m frame.Mark) (*flight, error) {
	f, err := s.awaitClosing(m)
	if f == nil {
		return nil, err
	}
	if err := s.checkpointer.save(f, f.mark); err != nil {
		stream.CloseNotes(f.mark.Notes)
		return nil, err
	}
	s.checkpointer.saved = max(s.checkpointer.saved, f.saved)
	return f, nil
}

// awaitClosing sends m as a closing checkpoint, and waits for every mark to return. It returns nil if no run could go on
// from that checkpoint.
func (s *run) awaitClosing(m frame.Mark) (*flight, error) {
	c := s.checkpointer
	m.Checkpoint, m.Closing = true, true
	f, err := s.send(m)
	for err == nil && c.marks > 0 {
		select {
		case back := <-c.stored:
			err = c.landed(back)
		case <-s.ctx.Done():
			err = context.Cause(s.ctx)
		}
	}
	if err != nil {
		return nil, err
	}
	if f.state == nil || f.declined {
		stream.CloseNotes(f.mark.Notes)
		return nil, nil
	}
	return f, nil
}

// storeEnding takes a checkpoint after the provisional part of a run, if any, and stores it with the closing one.
func (s *run) storeEnding() error {
	c := s.checkpointer
	if c == nil || c.closing == nil {
		return nil
	}
	closed := c.closing
	if s.out.Records == closed.state.Records && len(s.rest) == 0 && !holds(closed.mark.Notes) {
		return nil
	}
	f, err := s.awaitClosing(frame.Mark{Drain: true})
	if f == nil {
		return err
	}
	defer stream.CloseNotes(f.mark.Notes)
	if holds(f.mark.Notes) {
		return nil // a stage has work left for the next run
	}
	notes := slices.Clone(f.mark.Notes)
	for _, n := range closed.mark.Notes {
		if !n.Branch.LeadsTo(c.final) {
			n.Key = rewindPrefix + n.Key
			notes = append(notes, n)
		}
	}
	st := *closed.state
	st.Ending = &statefile.Ending{Length: int64(len(s.rest)), Sum: frame.ID(xxhash.Sum64(s.rest))}
	return c.file.Save(&st, notes)
}

func holds(notes []stream.Note) bool {
	return slices.ContainsFunc(notes, func(n stream.Note) bool { return n.Holds })
}
