// Package remote runs commands on another host. Open returns a child.Host for a link, and Serve is its far end, which
// hands each request to that host's own child.Host.
//
// The first stream of the link carries the Job, and then the commands' stderr. Each run has a stream of its own (near.go
// and far.go), and so has each use of a temporary file (files.go). Both ends are the same version of the program, so the
// messages need none.
package remote

import (
	"bytes"
	"encoding/binary"
	"encoding/gob"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"reflect"
	"sync"
	"time"

	"shellstreaming/internal/stage/shell/child"
	"shellstreaming/internal/stream"
)

// kind says what a message is. A message is
//
//	| kind: 1 | length: 4, big-endian | body |
type kind byte

const (
	// These go to the far end. The first five open a stream.
	kindJob    kind = iota + 1 // a Job
	kindStart                  // a start
	kindCreate                 // a fileRequest, like the next two
	kindOpen
	kindRemove
	kindExpireAfter // a time.Duration
	kindExpire
	kindTerminate
	kindLook // asks for a status with the idleness; the body is a bool, which asks about hoarding too
	kindWait
	kindClose // ends the job; the body is a bool, which says that all input is done

	// These go both ways.
	kindText // bytes of a command's input, output or stderr, or of a file
	kindEnd  // no more text follows

	// These come from the far end.
	kindStatus
	kindOutcome
)

const (
	headerSize = 5
	// maxText is the most bytes in one message of text.
	maxText = 256 << 10
	// maxBody is more than any system allows for the arguments and variables of a command.
	maxBody = 64 << 20
)

var errDamaged = errors.New("the other end has sent a message that makes no sense here")

// channel carries messages over one stream. One goroutine may receive, and several may send.
type channel struct {
	io.ReadWriteCloser
	sending sync.Mutex
}

func (c *channel) send(k kind, body []byte) error {
	c.sending.Lock()
	defer c.sending.Unlock()
	message := binary.BigEndian.AppendUint32([]byte{byte(k)}, uint32(len(body)))
	// A small body is copied, since that costs less than a second write.
	if len(body) <= 4<<10 {
		message, body = append(message, body...), nil
	}
	_, err := c.Write(message)
	if err == nil {
		_, err = c.Write(body)
	}
	return err
}

// sendText sends text of any length.
func (c *channel) sendText(text []byte) error {
	for len(text) > 0 {
		n := min(len(text), maxText)
		if err := c.send(kindText, text[:n]); err != nil {
			return err
		}
		text = text[n:]
	}
	return nil
}

// next reads the header of a message. The caller must read its body.
func (c *channel) next() (k kind, size int, err error) {
	var header [headerSize]byte
	if _, err := io.ReadFull(c, header[:]); err != nil {
		return 0, 0, err
	}
	k, length := kind(header[0]), binary.BigEndian.Uint32(header[1:])
	if length > maxBody || k == kindText && (length == 0 || length > maxText) {
		return 0, 0, errDamaged
	}
	return k, int(length), nil
}

// sendValue sends v as a gob, which unlike JSON keeps strings that are not UTF-8. To read a gob costs a tenth of what a
// short run does, so a zero value, such as the outcome of a run that went well, goes as nothing.
func sendValue[T any](c *channel, k kind, v T) error {
	var body bytes.Buffer
	if !reflect.ValueOf(v).IsZero() {
		if err := gob.NewEncoder(&body).Encode(v); err != nil {
			return err
		}
	}
	return c.send(k, body.Bytes())
}

func (c *channel) readBody(size int) ([]byte, error) {
	body := make([]byte, size)
	_, err := io.ReadFull(c, body)
	return body, err
}

// readValue reads the body of a message from sendValue.
func readValue[T any](c *channel, size int) (v T, err error) {
	body, err := c.readBody(size)
	if err == nil && size > 0 {
		err = gob.NewDecoder(bytes.NewReader(body)).Decode(&v)
	}
	return v, err
}

// start is a child.Run as JSON, with bytes in place of the strings that come from records.
type start struct {
	Run   child.Run
	Words [][]byte
	Key   []byte
}

func (c *channel) sendStart(run child.Run) error {
	s := start{Run: child.Run{Slot: run.Slot, Number: run.Number, Window: run.Window, Flushing: run.Flushing}}
	for _, word := range run.Words {
		s.Words = append(s.Words, []byte(word))
	}
	if run.Window != nil {
		s.Key = []byte(run.Window.Key)
	}
	body, err := json.Marshal(s)
	if err != nil {
		return err
	}
	return c.send(kindStart, body)
}

func (c *channel) readStart(size int) (child.Run, error) {
	var s start
	body, err := c.readBody(size)
	if err == nil {
		err = json.Unmarshal(body, &s)
	}
	for _, word := range s.Words {
		s.Run.Words = append(s.Run.Words, string(word))
	}
	if s.Run.Window != nil {
		s.Run.Window.Key = string(s.Key)
	}
	return s.Run, err
}

// status is what the far end knows of a run. It is sent too often for a gob, and so has a fixed size.
type status struct {
	// Written counts the bytes of input that have gone into the command's pipe, and Taken those that it has read.
	Written, Taken int64
	// Refuses says that the command takes no more input.
	Refuses bool
	State   child.State
	// Looks counts the kindLook messages that have been answered. The rest is the latest answer.
	Looks    uint32
	Idleness child.Idleness
	Hoards   bool
	// Inputs counts the messages of input and its end, and InputAge is how long ago the last had come. Excused is how long
	// the run had waited for the link.
	Inputs            uint32
	InputAge, Excused time.Duration
}

func (c *channel) sendStatus(s status) error {
	body, err := binary.Append(nil, binary.BigEndian, s)
	if err != nil {
		return err
	}
	return c.send(kindStatus, body)
}

func (c *channel) readStatus(size int) (s status, err error) {
	if size != binary.Size(s) {
		return s, errDamaged
	}
	return s, binary.Read(c, binary.BigEndian, &s)
}

// outcome is the last message about a request.
type outcome struct {
	Exit child.Exit
	// Jobs answers a Job: it is the most that the host is to run at once.
	Jobs int
	// If the request has failed, either Failure or Error is set. Status is that of a stream.CommandError.
	Failure *child.Failure
	Error   string
	Status  int
}

func outcomeOf(err error) (o outcome) {
	if err == nil || errors.As(err, &o.Failure) {
		return o
	}
	command, _ := errors.AsType[stream.CommandError](err)
	return outcome{Error: err.Error(), Status: command.Status}
}

// err returns the error that outcomeOf was given. Its message names the host, unless that is empty.
func (o outcome) err(host string) error {
	if o.Failure != nil {
		f := *o.Failure
		f.Reason += " on " + host
		return &f
	}
	if o.Error == "" {
		return nil
	}
	err := errors.New(o.Error)
	if host != "" {
		err = fmt.Errorf("on %s: %w", host, err)
	}
	if o.Status != 0 {
		return stream.CommandError{Status: o.Status, Err: err}
	}
	return err
}

// readOutcome reads a message that must be an outcome.
func (c *channel) readOutcome() (outcome, error) {
	k, size, err := c.next()
	if err != nil {
		return outcome{}, err
	}
	if k != kindOutcome {
		return outcome{}, errDamaged
	}
	return readValue[outcome](c, size)
}

// textReader reads the bodies of messages of text, up to a kindEnd.
type textReader struct {
	*channel
	left  int
	ended bool
}

func (r *textReader) Read(p []byte) (int, error) {
	if r.ended {
		return 0, io.EOF
	}
	if r.left == 0 {
		k, size, err := r.next()
		switch {
		case err != nil:
			return 0, cutShort(err)
		case k == kindEnd:
			r.ended = true
			return 0, io.EOF
		case k != kindText:
			return 0, errDamaged
		}
		r.left = size
	}
	n, err := r.channel.Read(p[:min(len(p), r.left)])
	r.left -= n
	return n, cutShort(err)
}

// cutShort keeps the end of a stream from passing for the end of its text.
func cutShort(err error) error {
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}

// textWriter sends what is written to it as messages of text.
type textWriter struct{ *channel }

func (w textWriter) Write(p []byte) (int, error) {
	if err := w.sendText(p); err != nil {
		return 0, err
	}
	return len(p), nil
}
