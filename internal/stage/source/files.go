package source

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/text/encoding"

	"shellstreaming/internal/record/charset"
	"shellstreaming/internal/record/cut"
	"shellstreaming/internal/stage/source/ahead"
	"shellstreaming/internal/stream"
	"shellstreaming/internal/sys/glob"
	"shellstreaming/internal/sys/pack"
	"shellstreaming/internal/sys/posix"
	"shellstreaming/internal/sys/shm"
)

const stdinName = "stdin"

// readFiles checks the named files. It reads them in order, or hands them to a tracker if their positions matter.
func (s *run) readFiles() error {
	if len(s.Files) == 0 {
		s.Files = []string{"-"}
	}
	paths := s.expandGlobs()
	infos := make([]fs.FileInfo, len(paths))
	var total int64
	var newest time.Time
	pipe := ""
	for i, name := range paths {
		info, err := s.stat(name)
		switch {
		case err != nil && s.Follow:
			continue
		case errors.Is(err, fs.ErrNotExist) && s.checkpointer.Resumed:
			continue // the tracker knows whether it has only been rotated
		case err != nil:
			return err
		case info.IsDir():
			return fmt.Errorf("%s is a folder; name the files in it, as in %s/*", name, strings.TrimSuffix(name, "/"))
		case !info.Mode().IsRegular() || name == "-" && (s.Follow || s.State != ""):
			pipe = displayName(name)
		case info.ModTime().After(newest):
			newest = info.ModTime()
		}
		infos[i], total = info, total+info.Size()
	}
	s.out.Header.OneInput = len(paths) == 1 && !glob.Is(s.Files[0])
	if pipe == "" && !s.Follow && s.Rate == 0 {
		s.out.Header.Size = uint64(max(total, 1))
	}
	switch {
	case pipe != "" && s.State != "":
		return stream.Usage(fmt.Errorf("--state cannot read %s again; %s", pipe, QueueCure))
	case pipe != "" && s.Follow && len(s.Files) > 1:
		return stream.Usage(fmt.Errorf("-f cannot follow %s beside other files; give it an ss-source of its own, and merge the two with ss-route", pipe))
	case pipe != "":
		s.Progress = nil
	case s.Follow || s.State != "":
		return s.track()
	default:
		s.Format = s.Format.AsOf(newest)
	}
	s.surveyTables(paths)
	if err := s.start(nil); err != nil {
		return err
	}
	meter := &meter{total: total}
	for i, name := range paths {
		s.out.Pending = i < len(paths)-1
		if err := s.readFile(s.newReading(uint64(i), displayName(name)), name, infos[i], meter); err != nil {
			return err
		}
	}
	return nil
}

// expandGlobs returns the names, with each glob replaced by its files. A glob that matches nothing stays as it is, and so
// do all under Follow, where package follow matches them again and again.
func (s *run) expandGlobs() (paths []string) {
	for _, name := range s.Files {
		var found []string
		if !s.Follow && glob.Is(name) {
			found = glob.Files(name)
		}
		if len(found) == 0 {
			found = []string{name}
		}
		paths = append(paths, found...)
	}
	return paths
}

// QueueCure is the advice for input that cannot be read again.
const QueueCure = "to lose nothing of it, write it to a queue (ss-source -o ss:QUEUE) and read that"

func displayName(name string) string {
	if name == "-" {
		return stdinName
	}
	return name
}

func (s *run) stat(name string) (fs.FileInfo, error) {
	if name == "-" {
		return s.Stdin.Stat()
	}
	info, err := os.Stat(name)
	if errors.Is(err, fs.ErrNotExist) && glob.Is(name) {
		return nil, fmt.Errorf("%w, and as a glob it matches no file", named(name, err))
	}
	return info, named(name, err)
}

// named puts an input's name before an error, in place of the system call and its path.
func named(name string, err error) error {
	if err == nil {
		return nil
	}
	if refusal, ok := errors.AsType[*pack.NotText](err); ok && name != stdinName && isRegular(name) {
		refusal.Path = name
	}
	return fmt.Errorf("%s: %w", name, posix.Reason(err))
}

func isRegular(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

// meter counts the bytes that are read from files, before they are unpacked.
type meter struct {
	io.Reader
	done, total int64
}

func (m *meter) Read(p []byte) (int, error) {
	n, err := m.Reader.Read(p)
	m.done += int64(n)
	return n, err
}

func (s *run) readFile(r *reading, path string, info fs.FileInfo, m *meter) (err error) {
	file := &posix.LazyFile{Path: path, PipeSize: batchBytes}
	if path == "-" {
		file.File = s.Stdin
	}
	if s.lastCutter != nil {
		r.cutter.Recycle(s.lastCutter)
	}
	s.continueTimes(r)
	if info.Mode().IsRegular() {
		if err := s.dateFile(r, path, info); err != nil {
			return err
		}
		err = s.readRegular(r, file, info.Size(), m)
	} else {
		err = s.readLive(r, file)
	}
	if err != nil {
		return err // a read may still be under way
	}
	if path != "-" {
		_ = file.File.Close()
	}
	if err := s.cut(r, cut.EOF); err != nil {
		return err
	}
	return s.out.Done(&r.Input)
}

// readRegular passes on the whole records of a regular file of that size.
func (s *run) readRegular(r *reading, file *posix.LazyFile, size int64, m *meter) error {
	if err := file.Open(); err != nil {
		return named(r.Name, err)
	}
	offset, plain := int64(0), false
	if size >= shm.LeastLoan && s.Rate == 0 {
		offset, plain = s.plainText(file.File)
	}
	if !plain {
		s.lendBuffer(r)
		m.Reader = file
		in := supply{Text: ahead.Text{Fill: fully(s.decode(m))}}
		return s.readToEnd(r, s.showing(in, func() int64 { return m.done }, m.total), size)
	}
	// Another program may read on from stdin, where this one has stopped.
	defer func() { _, _ = file.File.Seek(offset, io.SeekStart) }()
	return s.readBlocks(r, supply{Text: ahead.Text{File: file.File, Offset: offset}, took: func(n int, err error) error {
		offset, m.done = offset+int64(n), m.done+int64(n)
		if s.Progress != nil {
			s.Progress.Show(m.done, m.total)
		}
		return err
	}})
}

// plainText reports whether the rest of a file is its own text, with no need of [run.decode], and where that starts.
func (s *run) plainText(file *os.File) (offset int64, plain bool) {
	offset, err := file.Seek(0, io.SeekCurrent)
	head := make([]byte, pack.HeadSize)
	if err == nil {
		_, err = file.ReadAt(head, offset)
	}
	unmarked, _ := charset.Lookup(s.Encoding) // the name has been checked with the options
	enc, markSize, _ := charset.Mark(head, unmarked)
	packed, _ := pack.Sniff(head)
	return offset + int64(markSize), err == nil && !packed && pack.Check(head) == nil && enc == encoding.Nop
}

// decode returns the text that raw holds, as UTF-8.
func (s *run) decode(raw io.Reader) io.Reader {
	if s.Format.Spec().Whole { // A file that is one record need not be text.
		raw = pack.NewReader(raw)
	} else {
		raw = pack.NewText(raw)
	}
	text, _ := charset.NewReader(raw, s.Encoding) // the name has been checked with the options
	return text
}

func cleanNames(names []string) (clean []string) {
	for _, name := range names {
		// Behind a symbolic link, .. does not undo the step before it.
		if !strings.Contains(name, "..") {
			name = filepath.Clean(name)
		}
		clean = append(clean, name)
	}
	return clean
}
