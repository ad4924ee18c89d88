package joblog

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"

	"shellstreaming/internal/sys/disk"
	"shellstreaming/internal/sys/spill"
)

// file is a log that is open for adding lines. Several goroutines may use it at once.
type file struct {
	mu sync.Mutex
	f  *os.File
	// err is the first failure to write. Nothing follows it, or the next line would be glued to a torn one.
	err error
}

// openFile opens the log at path, or makes it, and calls take with each line that it has. If take is nil, only enough is
// read to see that the file is a job log.
func openFile(path string, take func(*line) error) (*file, error) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() && !info.IsDir() {
		if take != nil {
			return nil, fmt.Errorf("--resume cannot read %s back; give --joblog a plain file", path)
		}
		f, err := os.OpenFile(path, os.O_WRONLY, 0)
		return &file{f: f}, err
	}
	f, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o666)
	if err != nil {
		return nil, fmt.Errorf("--joblog: %w", err)
	}
	if errors.Is(disk.LockFile(f, disk.LockPatience), disk.ErrLocked) {
		err = fmt.Errorf("another job is writing %s; wait for it, or give each job a log of its own", path)
	}
	if err == nil {
		err = scan(f, path, take)
	}
	if err == nil {
		err = mendEnd(f)
	}
	if err != nil {
		_ = f.Close()
		return nil, err
	}
	return &file{f: f}, nil
}

// scan calls take with each whole line of a log. If take is nil, it stops at the first.
func scan(r io.Reader, name string, take func(*line) error) error {
	lines := bufio.NewScanner(r)
	lines.Buffer(make([]byte, 64<<10), maxLine)
	n := 1
	for ; lines.Scan(); n++ {
		l, err := parse(lines.Bytes())
		switch {
		case err != nil:
			return fmt.Errorf("%s:%d: %w", name, n, err)
		case l == nil:
		case take == nil:
			return nil
		default:
			if err := take(l); err != nil {
				return err
			}
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return fmt.Errorf("%s:%d: %w", name, n, errForeign)
	}
	return lines.Err()
}

// mendEnd removes a torn last line, at which jq would stop, and ends a whole one that only lacks its newline.
func mendEnd(f *os.File) error {
	size, err := f.Seek(0, io.SeekEnd)
	if err != nil {
		return err
	}
	tail := make([]byte, min(size, maxLine))
	if _, err := f.ReadAt(tail, size-int64(len(tail))); err != nil {
		return err
	}
	last := tail[bytes.LastIndexByte(tail, '\n')+1:]
	if len(last) == 0 {
		return nil
	}
	if l, err := parse(last); l == nil && err == nil {
		return f.Truncate(size - int64(len(last)))
	}
	_, err = f.WriteString("\n")
	return err
}

// write adds whole lines.
func (f *file) write(lines []byte) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.err != nil {
		return f.err
	}
	if _, err := f.f.Write(lines); err != nil {
		// The error is not wrapped: EPIPE from a FIFO must not be taken for the quiet exit of the pipeline's reader.
		f.err = fmt.Errorf("the job log: %s; make room, or give --joblog another file", err.Error())
	}
	return f.err
}

// writeAll adds the lines of a buffer, and empties that. confirmed says that their output has reached the sink.
func (f *file) writeAll(lines *spill.Buffer, confirmed bool) error {
	defer lines.Close()
	buf := make([]byte, min(lines.Len(), maxLine))
	for at := int64(0); at < lines.Len(); {
		text := buf[:min(int64(len(buf)), lines.Len()-at)]
		if _, err := lines.ReadAt(text, at); err != nil {
			return err
		}
		text = text[:bytes.LastIndexByte(text, '\n')+1]
		at += int64(len(text))
		if !confirmed {
			text = unconfirmed(text)
		}
		if err := f.write(text); err != nil {
			return err
		}
	}
	return nil
}
