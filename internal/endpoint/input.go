package endpoint

import (
	"errors"
	"fmt"
	"os"

	"github.com/mattn/go-isatty"

	"shellstreaming/internal/stream"
	"shellstreaming/internal/sys/posix"
	"shellstreaming/internal/sys/shm"
)

func (o *Opener) openStdin() (stream.Source, error) {
	if isatty.IsTerminal(os.Stdin.Fd()) {
		return nil, stream.Usage(fmt.Errorf("stdin is a terminal, not frames; start the pipeline with ss-source, as in: ss-source FILE | %s", o.Stage.Self.Tool))
	}
	if o.stdin {
		return nil, stream.Usage(errors.New("only one input can be stdin"))
	}
	o.stdin = true
	info, err := os.Stdin.Stat()
	if err != nil {
		return nil, err
	}
	return o.readFrom("stdin", &posix.LazyFile{File: os.Stdin}, info)
}

func (o *Opener) openFile(path string) (stream.Source, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", path, errors.Unwrap(err))
	}
	return o.readFrom(path, &posix.LazyFile{Path: path}, info)
}

func (o *Opener) newDecoder(name string, in *posix.LazyFile) *stream.Decoder {
	return &stream.Decoder{
		Name: name, Input: in, Borrower: shm.NewBorrower(func() *os.File { return in.File }, o.Stage.Debug),
		MaxRecord: o.Stage.MaxRecord, Signals: &o.Stage.Signals, Log: o.Stage.Log, Grace: grace,
	}
}

func (o *Opener) readFrom(name string, r *posix.LazyFile, info os.FileInfo) (stream.Source, error) {
	d := o.newDecoder(name, r)
	if info.Mode().IsRegular() {
		// No earlier tool will end the stream after a signal, so this tool stops at once.
		d.Grace = 0
	}
	return d, o.claim(name, info)
}
