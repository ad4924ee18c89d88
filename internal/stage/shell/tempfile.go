package shell

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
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

// openOutput opens the file that a command was to write.
func (s *Shell) openOutput(path string) (io.ReadCloser, error) {
	f, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, errors.New(s.Command.Name() + " did not make its output file; have it write to just that name, and make an empty file for no output")
	}
	return f, err
}

func (r *runner) readFile(path string, to *pile) error {
	f, err := r.pool.openOutput(path)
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
