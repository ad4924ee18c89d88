package source

import (
	"bytes"
	"io"
	"io/fs"
	"math"
	"os"
	"time"

	"shellstreaming/internal/record"
	"shellstreaming/internal/record/cut"
	"shellstreaming/internal/record/value"
	"shellstreaming/internal/stage/source/follow"
	"shellstreaming/internal/sys/chans"
	"shellstreaming/internal/sys/rotation"
)

// dateFile tells the cutter of r when a regular file was written, for times that leave out their year.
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
	// Only a plain file can be sampled by seeking. Errors are ignored here, since reading the file meets them again.
	if start, plain := s.plainText(file); plain {
		return s.date(r, info.ModTime(), io.NewSectionReader(file, start, math.MaxInt64-start))
	}
	start, _ := file.Seek(0, io.SeekCurrent)
	return s.date(r, info.ModTime(), s.decode(io.NewSectionReader(file, start, math.MaxInt64-start)))
}

// dateTracked is dateFile for a file that may have grown since it was last read.
func (s *run) dateTracked(r *reading, f *follow.File) error {
	written := time.Unix(0, f.Modified)
	if f.Left() == 0 || !r.cutter.NeedsDate(written) {
		return nil
	}
	// If Peek fails, reading f will fail too, and that handles the error.
	if text, err := f.Peek(); err == nil {
		return s.date(r, written, text)
	}
	return nil
}

func (s *run) date(r *reading, written time.Time, text io.Reader) error {
	sampled, ok := text.(io.ReaderAt)
	if !ok {
		sampled = &forwardReader{in: text}
	}
	survey := &stoppable{text: sampled, stop: s.Stop}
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

// continueTimes lets the times of r go on from those of the last input, if that is an earlier file of the same log.
func (s *run) continueTimes(r *reading) {
	if s.lastCutter != nil && rotation.Family(s.lastName) == rotation.Family(r.Name) {
		r.cutter.Succeed(s.lastCutter)
	}
	s.lastCutter, s.lastName = r.cutter, r.Name
}

// forwardReader is an io.ReaderAt for text that can only be read in order, such as a packed file. It can go back by
// cut.SurveyStride at most.
type forwardReader struct {
	in io.Reader
	// held is the text from start on.
	held  bytes.Buffer
	start int64
	err   error
}

func (r *forwardReader) ReadAt(p []byte, offset int64) (int, error) {
	r.start += int64(len(r.held.Next(int(max(0, offset-cut.SurveyStride-r.start)))))
	if lacking := offset + int64(len(p)-r.held.Len()) - r.start; lacking > 0 && r.err == nil {
		_, r.err = io.CopyN(&r.held, r.in, lacking)
	}
	return bytes.NewReader(r.held.Bytes()).ReadAt(p, offset-r.start)
}

// columns gathers the columns of all the tables so far. Where header rows differ, later tools then take a column that one
// table lacks for null, and not for a misspelt name.
type columns struct {
	names  []string
	known  map[string]bool
	differ bool
	// from and to cache the argument and the result of the last call of widen.
	from, to *record.Format
}

func (c *columns) add(f *record.Format) {
	if c.known == nil {
		c.known = map[string]bool{}
	}
	before := len(c.names)
	for _, name := range f.Names() {
		if !c.known[name] && len(c.names) < value.MaxFields {
			c.known[name], c.names = true, append(c.names, name)
		}
	}
	c.differ = c.differ || before > 0 && (len(c.names) > before || len(f.Names()) < before)
}

// widen returns f, with the columns that only the other tables have.
func (c *columns) widen(f *record.Format) *record.Format {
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

// surveyTables reads the header rows of several files ahead. It ignores errors, which come up when a file is read.
func (s *run) surveyTables(paths []string) {
	spec := s.Format.Spec()
	spec.Types = nil // the types may be for the columns of another file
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
		r := cut.NewReader(untyped, s.decode(file), s.MaxRecord)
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
