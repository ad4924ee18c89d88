package source

import (
	"bytes"
	"io"
	"io/fs"
	"math"
	"os"
	"time"

	"shellstreaming/internal/record"
	"shellstreaming/internal/stage/source/follow"
	"shellstreaming/internal/sys/chans"
	"shellstreaming/internal/sys/rotation"
)

// dateFile tells r's cutter the date of a regular file that is about to be read.
func (s *run) dateFile(r *reading, path string, info fs.FileInfo) error {
	if !r.cutter.NeedsDate(info.ModTime()) {
		return nil
	}
	file := s.Stdin
	if path != "-" {
		var err error
		file, err = os.Open(path)
		if err != nil {
			return named(path, err)
		}
		defer file.Close()
	}
	start, _ := file.Seek(0, io.SeekCurrent)
	raw := func() *io.SectionReader { return io.NewSectionReader(file, start, math.MaxInt64-start) }
	// Only a file that is its own text can be sampled. Any fault in it comes up when it is read.
	head, text := make([]byte, 512), make([]byte, 512)
	_, _ = io.ReadFull(raw(), head)
	_, _ = io.ReadFull(s.decode(raw()), text)
	if s.Encoding == "" && bytes.Equal(head, text) {
		return s.date(r, info.ModTime(), raw())
	}
	return s.date(r, info.ModTime(), s.decode(raw()))
}

// dateTracked is dateFile for a file that may have grown since it was last read.
func (s *run) dateTracked(r *reading, f *follow.File) error {
	written := time.Unix(0, f.Modified)
	if f.Left() == 0 || !r.cutter.NeedsDate(written) {
		return nil
	}
	// A file that cannot be peeked at cannot be read either, and that reading knows what to do.
	if text, err := f.Peek(); err == nil {
		return s.date(r, written, text)
	}
	return nil
}

func (s *run) date(r *reading, written time.Time, text io.Reader) error {
	sampled, ok := text.(io.ReaderAt)
	if !ok {
		sampled = &rolling{in: text}
	}
	survey := &stoppable{text: sampled, stop: s.stage.Stop}
	r.cutter.Date(written, survey)
	return survey.err
}

// stoppable lets a signal end the survey of a large file.
type stoppable struct {
	text io.ReaderAt
	stop <-chan struct{}
	err  error
}

func (s *stoppable) ReadAt(p []byte, offset int64) (int, error) {
	if chans.Closed(s.stop) {
		s.err = errStopped
		return 0, s.err
	}
	return s.text.ReadAt(p, offset)
}

// succeed lets the times of r go on from those of the last input, if that is an earlier file of the same log.
func (s *run) succeed(r *reading) {
	if s.lastCutter != nil && rotation.Family(s.lastName) == rotation.Family(r.Name) {
		r.cutter.Succeed(s.lastCutter)
	}
	s.lastCutter, s.lastName = r.cutter, r.Name
}

// rolling lets a survey sample text that can only be read in order, such as a packed file.
type rolling struct {
	in io.Reader
	// held is the text from start on.
	held  bytes.Buffer
	start int64
	err   error
}

func (r *rolling) ReadAt(p []byte, offset int64) (int, error) {
	r.start += int64(len(r.held.Next(int(max(0, offset-record.SurveyStride-r.start)))))
	if lacking := offset + int64(len(p)-r.held.Len()) - r.start; lacking > 0 && r.err == nil {
		_, r.err = io.CopyN(&r.held, r.in, lacking)
	}
	return bytes.NewReader(r.held.Bytes()).ReadAt(p, offset-r.start)
}

// columns is all the columns of the tables so far. Where their header rows
// differ, later tools then take a column that one lacks for null, not for a slip of the pen.
type columns struct {
	names  []string
	known  map[string]bool
	differ bool
	// from and to are the last call of among, and its result.
	from, to *record.Format
}

func (c *columns) add(f *record.Format) {
	if c.known == nil {
		c.known = map[string]bool{}
	}
	before := len(c.names)
	for _, name := range f.Names() {
		if !c.known[name] && len(c.names) < record.MaxFields {
			c.known[name], c.names = true, append(c.names, name)
		}
	}
	c.differ = c.differ || before > 0 && (len(c.names) > before || len(f.Names()) < before)
}

// among returns f with the columns of its fellow tables.
func (c *columns) among(f *record.Format) *record.Format {
	if !f.IsTable() {
		return f
	}
	if f != c.from {
		c.add(f)
		c.from, c.to = f, f
		if c.differ {
			c.to = f.WithOthers(c.names)
		}
	}
	return c.to
}

// surveyTables reads the header rows of several files ahead of their turn, which is when any fault is reported.
func (s *run) surveyTables(paths []string) {
	spec := s.Format.Spec()
	spec.Types = nil // they may be for the columns of another file
	untyped, err := record.New(spec)
	if err != nil || !s.Format.IsTable() || spec.Columns != nil || len(paths) < 2 {
		return
	}
	for _, path := range paths {
		if path == "-" || !isRegular(path) {
			continue
		}
		file, err := os.Open(path)
		if err != nil {
			continue
		}
		r := untyped.NewReader(s.decode(file), s.stage.MaxRecord)
		_, _ = r.Next()
		if r.Format().Known() {
			s.columns.add(r.Format())
		}
		_ = file.Close()
	}
	if s.columns.differ {
		s.Format = s.Format.WithOthers(s.columns.names)
	}
}
