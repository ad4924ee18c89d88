package remote

import (
	"bytes"
	"errors"
	"io"
	"reflect"
	"testing"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/stage/shell/child"
)

// tape is a stream that gives back what was written to it.
type tape struct{ bytes.Buffer }

func (*tape) Close() error { return nil }

func TestRunArrivesAsItWasSent(t *testing.T) {
	for _, run := range []child.Run{
		{Slot: 1, Words: []string{""}},
		{Slot: 2, Words: []string{"\xff\n", "'"}, Number: 7, Flushing: child.AtOnce},
		{Slot: 3, Window: &frame.Window{}}, // that of the whole stream has no bounds
		{Slot: 4, Window: &frame.Window{Keyed: true, Key: "\xc3"}},
	} {
		c := &channel{ReadWriteCloser: new(tape)}
		if err := c.sendStart(run); err != nil {
			t.Fatal(err)
		}
		_, size, _ := c.next()
		if got, err := c.readStart(size); err != nil || !reflect.DeepEqual(got, run) {
			t.Errorf("%+v arrived as %+v: %v", run, got, err)
		}
	}
}

func TestTextThatIsCutShortIsAnError(t *testing.T) {
	sent, text := new(tape), bytes.Repeat([]byte("x"), maxText+3)
	c := &channel{ReadWriteCloser: sent}
	if err := errors.Join(c.sendText(text), c.send(kindEnd, nil)); err != nil {
		t.Fatal(err)
	}
	for missing := range 3 * headerSize {
		part := &tape{*bytes.NewBuffer(sent.Bytes()[:sent.Len()-missing])}
		got, err := io.ReadAll(&textReader{channel: &channel{ReadWriteCloser: part}})
		if whole := err == nil && bytes.Equal(got, text); whole != (missing == 0) || err == nil && !whole {
			t.Errorf("without its last %d bytes, it gave %d and %v", missing, len(got), err)
		}
	}
}

// A run's messages give an outcome only if they end in one.
func FuzzMessagesOfARun(f *testing.F) {
	sent := new(tape)
	c := &channel{ReadWriteCloser: sent}
	_ = c.sendStatus(status{Written: 3})
	_ = c.sendText([]byte("answer\n"))
	_ = c.send(kindEnd, nil)
	f.Add(bytes.Clone(sent.Bytes()))
	_ = sendValue(c, kindOutcome, outcomeOf(&child.Failure{Status: 2}))
	f.Add(sent.Bytes())
	f.Add([]byte{byte(kindText), 0xff, 0xff, 0xff, 0xff})
	f.Fuzz(func(t *testing.T, messages []byte) {
		p := &process{channel: &channel{ReadWriteCloser: &tape{*bytes.NewBuffer(messages)}}, changed: make(chan struct{}), unwanted: true}
		if _, err := p.readMessages(); err == nil && !bytes.Contains(messages, []byte{byte(kindOutcome)}) {
			t.Fatal("the run has ended well with no outcome")
		}
	})
}
