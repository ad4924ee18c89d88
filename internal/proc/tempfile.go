package proc

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"sync"
)

func tempFileError(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("the command's temporary file: %w; set TMPDIR to a folder with room", err)
}

func writeFile(path string, chunks []chunk) error {
	f, err := os.Create(path)
	if err != nil {
		return tempFileError(err)
	}
	defer f.Close()
	var scratch []byte
	for _, c := range chunks {
		recs, err := c.load(&scratch)
		if err != nil {
			return err
		}
		if _, err := f.Write(recs.Data); err != nil {
			return tempFileError(err)
		}
	}
	return tempFileError(f.Close())
}

// openOutput opens the file that a command was to write. One that it did not make is an empty answer.
func (s *Shell) openOutput(path string, once *sync.Once) (io.ReadCloser, error) {
	f, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		once.Do(func() { s.stage.Log.Warn(s.Command.Name() + " did not make its output file; that counts as no output") })
		return io.NopCloser(strings.NewReader("")), nil
	}
	return f, err
}

func (r *runner) readFile(path string, to *pile) error {
	f, err := r.pool.openOutput(path, &r.noOutput)
	if err != nil {
		return err
	}
	defer f.Close()
	for {
		n, readErr := f.Read(r.collector.room())
		if err := r.collector.filled(n, to); err != nil || errors.Is(readErr, io.EOF) {
			return err
		} else if readErr != nil {
			return readErr
		}
	}
}
