package source

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/record"
	"shellstreaming/internal/record/cut"
	"shellstreaming/internal/stage/source/ahead"
	"shellstreaming/internal/stage/source/batcher"
	"shellstreaming/internal/stage/source/follow"
	"shellstreaming/internal/stage/source/statefile"
	"shellstreaming/internal/stream"
	"shellstreaming/internal/sys/glob"
)

// tracker reads files whose positions matter: those that are followed, or remembered in a state file.
type tracker struct {
	*run
	set      *follow.Set
	readings map[*follow.File]*reading
}

func (s *run) track() (err error) {
	cfg := follow.Config{Names: cleanNames(s.Files), Follow: s.Follow, Encoding: s.Encoding, MinHole: 512, Log: s.stage}
	cfg.AnyBytes = s.Format.Spec().Whole
	if s.Follow && s.Encoding == "" && !bytes.Contains(s.Format.End(), []byte{0}) {
		cfg.MinHole = 2 // no NUL can be text here, and a hole may be as short as one line
	}
	for _, name := range cfg.Names {
		if err := glob.Check(name); err != nil {
			return stream.Usage(err)
		}
	}
	t := &tracker{run: s, readings: map[*follow.File]*reading{}}
	if s.State != "" {
		cfg.Except, s.checkpointer.Positions = s.checkpointer.File.Paths(), t.snapshot
	}
	t.set, err = follow.NewSet(cfg, s.checkpointer.Last.Snapshot)
	if err != nil {
		return err
	}
	defer t.set.Close()
	var paths []string
	for _, f := range t.set.Files() {
		paths = append(paths, f.Path)
	}
	s.surveyTables(paths)
	if s.FromEnd && !s.checkpointer.Resumed {
		for _, f := range t.set.Files() {
			if err := t.skip(f); err != nil && !errors.Is(err, follow.ErrChanged) {
				return named(f.Path, err)
			}
		}
	}
	if err := s.start(t); err != nil {
		return err
	}
	if s.Follow {
		s.Progress = nil
		return t.follow()
	}
	return t.readOnce()
}

// skip moves to the end of f, for FromEnd. It first reads what the format needs from the start, such as a header row.
func (t *tracker) skip(f *follow.File) error {
	format := t.Format
	if format.HasHead() {
		n, err := io.ReadFull(f, t.buffer())
		if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) {
			return err
		}
		cutter := cut.NewCutter(format, t.MaxRecord)
		cutter.Limit = 1
		if _, err := cutter.Cut(t.buf[:n], cut.Pause); err != nil {
			return err
		}
		format = cutter.Format()
		if format.HasHead() {
			f.Rewind()
			return nil
		}
		f.Format = format.JSON()
	}
	err := f.SkipToEnd(format.End())
	if f.Offset > 0 {
		f.Line = 0
	}
	return err
}

// readOnce reads each file as far as it goes.
func (t *tracker) readOnce() error {
	files := t.set.Files()
	var total int64
	for _, f := range files {
		total += f.Left()
	}
	later := total
	for i, f := range files {
		t.out.Pending, later = i < len(files)-1, later-f.Left()
		r, err := t.read(f, func() int64 { return total - later - f.Left() }, total)
		if err != nil {
			return err
		}
		// The columns of a short table are not settled yet, and all of its text would count as an unfinished record.
		if !r.cutter.Format().Known() {
			if err := t.cut(r, cut.Pause); err != nil {
				return err
			}
		}
		// An unfinished record in the last file may yet grow, so the closing checkpoint comes before it.
		if !t.out.Pending && t.checkpointer.TakesBack() {
			if err := t.checkpointer.CloseRun(t.ctx, true); err != nil {
				return err
			}
			t.rest = bytes.Clone(r.rest())
		} else if t.beingWritten(f, r) {
			t.stage.Warn(fmt.Sprintf("%s has grown, and ends in half a line; the next run takes that", f.Path))
			r.buf = r.buf[:r.start]
		}
		if err := t.finish(f, r); err != nil {
			return err
		}
		delete(t.readings, f)
	}
	return nil
}

// finish passes on the last record of f, whether or not it has its end.
func (t *tracker) finish(f *follow.File, r *reading) error {
	if len(r.rest()) > 0 || !r.cutter.Resumable() || r.cutter.InDocument() || f.Offset == 0 && !f.Open {
		if err := t.cut(r, cut.EOF); err != nil {
			return err
		}
	}
	return t.out.Done(&r.Input)
}

// follow reads the files as they change, until it is stopped.
func (t *tracker) follow() error {
	for {
		polled := time.Now()
		ended, news, err := t.set.Poll()
		if err != nil {
			return err
		}
		// Event time must wait for the files that have yet to be heard from.
		lastNew := -1
		for i, f := range news {
			if t.readings[f] == nil {
				lastNew = i
			}
		}
		t.out.Pending = lastNew >= 0
		for _, f := range ended {
			if r := t.readings[f]; r != nil && !f.Superseded {
				if err := t.finish(f, r); err != nil {
					return err
				}
			}
			delete(t.readings, f)
		}
		for i, f := range news {
			if i == lastNew {
				// The held records of the earlier files must still say that another file is to come.
				if err := t.out.Ship(); err != nil {
					return err
				}
			}
			t.out.Pending = i < lastNew
			if err := t.catchUp(f); err != nil {
				return err
			}
		}
		t.out.Pending = false
		if t.out.Heard.Before(polled) {
			if err := t.out.Quiet(); err != nil {
				return err
			}
		}
		if _, err := t.waitForInput(earlier(t.set.Due(), t.out.QuietDue()), t.set.Wake()); err != nil {
			return err
		}
	}
}

// catchUp reads what f has gained. If f has been quiet for long enough, it passes on what waited for more text.
func (t *tracker) catchUp(f *follow.File) error {
	r, err := t.read(f, nil, 0)
	switch {
	case err != nil:
	case f.Finished():
		err = t.finish(f, r)
	case f.Quiet >= pauseAfter && r.cutter.Waiting():
		err = t.cut(r, cut.Pause)
	}
	if err == nil && (f.Quiet >= batcher.QuietAfter || !r.Active) {
		err = t.out.Done(&r.Input)
	}
	if err != nil {
		return err
	}
	// A thousand files cannot each keep a buffer. Only one with a long record does, or that would be copied each time.
	if rest := r.rest(); len(rest) < batchBytes/2 || cap(r.buf) == cap(t.buf) {
		r.buf, r.start = bytes.Clone(rest), 0
	}
	if len(r.buf) == 0 && r.cutter.Resumable() && r.worked > batchBytes/8 {
		r.cutter.Shrink()
		r.worked = 0
	}
	return nil
}

// read passes on the whole records that f has gained. done and total are for [run.showing].
func (t *tracker) read(f *follow.File, done func() int64, total int64) (*reading, error) {
	r, err := t.reading(f)
	if err != nil {
		return nil, err
	}
	if err := t.dateTracked(r, f); err != nil {
		return nil, err
	}
	t.lendBuffer(r)
	if f.Open && len(r.rest()) == 0 {
		if err := t.afterOpenRecord(f, r); err != nil {
			return nil, err
		}
	}
	in := supply{Text: ahead.Text{Fill: fully(f.Text())}, took: f.Took}
	return r, t.readToEnd(r, t.showing(in, done, total), f.Left())
}

func (t *tracker) reading(f *follow.File) (*reading, error) {
	if r := t.readings[f]; r != nil {
		return r, nil
	}
	r := t.newReading(f.Input, f.Name)
	if f.Format != nil {
		format, err := record.Parse(f.Format)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", t.State, err)
		}
		r.cutter = cut.NewCutter(format, t.MaxRecord)
	}
	if t.lastCutter != nil && !t.Follow { // without Follow, the files are read one after the other
		r.cutter.Recycle(t.lastCutter)
	}
	t.continueTimes(r)
	r.cutter.Line, r.unnumbered = f.Line, f.Line == 0
	if r.unnumbered {
		r.cutter.Line = 2 // any line but the first
	}
	r.used = func(text []byte) {
		f.Use(text)
		r.worked += len(text)
		if !r.unnumbered {
			f.Line = r.cutter.Line
		}
		format := r.cutter.Format()
		if format.IsTable() || f.Format != nil || !format.Equal(t.Format) {
			f.Format = format.JSON()
		}
		f.Open = r.cutter.Unended()
		t.checkpointer.Moved()
	}
	t.readings[f] = r
	return r, nil
}

// afterOpenRecord reads the text that follows a record which was passed on without its end, and skips that end.
func (t *tracker) afterOpenRecord(f *follow.File, r *reading) error {
	n, err := f.Read(r.space())
	r.grew(n)
	if n == 0 {
		if errors.Is(err, io.EOF) {
			return nil
		}
		return named(f.Path, err)
	}
	f.Open = false
	end := r.cutter.Format().End()
	for _, end := range [][]byte{end, slices.Concat([]byte{'\r'}, end)} {
		if len(end) > 0 && bytes.HasPrefix(r.rest(), end) {
			f.Use(end)
			r.start += len(end)
			return t.cut(r, cut.More)
		}
	}
	t.stage.Warn(fmt.Sprintf("%s has grown after its last record was passed on without an end; the rest of that record comes as one of its own", f.Path))
	return t.cut(r, cut.More)
}

// snapshot returns the files' positions, unless one lies inside a record.
func (t *tracker) snapshot() (follow.Snapshot, bool) {
	for _, r := range t.readings {
		if !r.cutter.Resumable() {
			return follow.Snapshot{}, false
		}
	}
	return t.set.Snapshot(), true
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
	return slices.ContainsFunc(t.checkpointer.Last.Files, func(p follow.Position) bool {
		return p.Input == f.Input && p.Offset > 0 && p.Size < f.Size
	})
}
