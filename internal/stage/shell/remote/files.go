package remote

import (
	"cmp"
	"errors"
	"io"
	"io/fs"

	"shellstreaming/internal/stage/shell/child"
)

// Each request about a slot's temporary files waits for its outcome, since the next one goes by another stream.

// fileRequest is the body of kindCreate, kindOpen and kindRemove.
type fileRequest struct {
	Slot int
	Perm fs.FileMode
}

// conclude reads the outcome of a request.
func (h *Host) conclude(c *channel) error {
	o, err := c.readOutcome()
	if err != nil {
		return h.lose(err)
	}
	return o.err(h.config.Name)
}

// CreateInput implements child.Host. The file's errors are all given by its Close.
func (h *Host) CreateInput(slot int, perm fs.FileMode) (io.WriteCloser, error) {
	c, err := request(h, kindCreate, fileRequest{slot, perm})
	if err != nil {
		return nil, err
	}
	return &inputFile{host: h, channel: c}, nil
}

type inputFile struct {
	host    *Host
	channel *channel
	closed  bool
}

func (f *inputFile) Write(p []byte) (int, error) {
	if err := f.channel.sendText(p); err != nil {
		return 0, f.host.lose(err)
	}
	return len(p), nil
}

func (f *inputFile) Close() error {
	if f.closed {
		return fs.ErrClosed
	}
	f.closed = true
	defer f.channel.Close()
	if err := f.channel.send(kindEnd, nil); err != nil {
		return f.host.lose(err)
	}
	return f.host.conclude(f.channel)
}

// OpenOutput implements child.Host. The file's errors are all given by its Read, at the end.
func (h *Host) OpenOutput(slot int) (io.ReadCloser, error) {
	c, err := request(h, kindOpen, fileRequest{Slot: slot})
	if err != nil {
		return nil, err
	}
	return &outputFile{host: h, textReader: textReader{channel: c}}, nil
}

type outputFile struct {
	host *Host
	textReader
	// end is what Read returns once all has been read.
	end error
}

func (f *outputFile) Read(p []byte) (n int, err error) {
	if f.end != nil {
		return 0, f.end
	}
	n, err = f.textReader.Read(p)
	if errors.Is(err, io.EOF) {
		f.end = cmp.Or(f.host.conclude(f.channel), io.EOF)
	} else if err != nil {
		f.end = f.host.lose(err)
	}
	return n, f.end
}

// RemoveFiles implements child.Host.
func (h *Host) RemoveFiles(slot int) {
	if !h.options.Command.ReadsFile() && !h.options.Command.WritesFile() {
		return
	}
	if c, err := request(h, kindRemove, fileRequest{Slot: slot}); err == nil {
		_ = h.conclude(c) // if the host is lost, it removes them itself
		_ = c.Close()
	}
}

// serveFile does a request at the far end.
func serveFile(host child.Host, c *channel, k kind, r fileRequest) error {
	switch k {
	case kindCreate:
		text := &textReader{channel: c}
		err := receiveFile(host, text, r)
		if err != nil {
			_, _ = io.Copy(io.Discard, text) // the near end listens only when it has sent all
		}
		return err
	case kindOpen:
		return cmp.Or(sendFile(host, c, r), c.send(kindEnd, nil))
	}
	host.RemoveFiles(r.Slot)
	return nil
}

func receiveFile(host child.Host, text io.Reader, r fileRequest) error {
	f, err := host.CreateInput(r.Slot, r.Perm)
	if err != nil {
		return err
	}
	_, err = io.Copy(f, text)
	return cmp.Or(err, f.Close())
}

func sendFile(host child.Host, c *channel, r fileRequest) error {
	f, err := host.OpenOutput(r.Slot)
	if err != nil {
		return err
	}
	defer f.Close()
	_, err = io.Copy(textWriter{c}, f)
	return err
}
