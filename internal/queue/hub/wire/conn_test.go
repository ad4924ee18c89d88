package wire

import (
	"bytes"
	"errors"
	"io"
	"reflect"
	"testing"
)

type buffer struct{ bytes.Buffer }

func (*buffer) Close() error { return nil }

func sample(t testing.TB) []byte {
	var b buffer
	c := NewConn(&b)
	err := errors.Join(c.Add(&Msg{Hello: &Hello{Version: Version, Role: RoleWrite, Queue: "q"}}), c.Add(&Msg{Seq: 1, Body: 5, Put: &Put{Records: 1}}))
	_, _ = c.Write([]byte("hello"))
	if err = errors.Join(err, c.Send(&Msg{Done: 7})); err != nil {
		t.Fatal(err)
	}
	return b.Bytes()
}

func TestBodyIsReadOrSkipped(t *testing.T) {
	for _, want := range []string{"", "he", "hello"} {
		c := NewConn(&buffer{*bytes.NewBuffer(sample(t))})
		_, _ = c.Receive()
		_, _ = c.Receive()
		got := make([]byte, len(want))
		_, _ = io.ReadFull(c, got)
		if m, err := c.Receive(); string(got) != want || err != nil || m.Done != 7 {
			t.Errorf("read %q of the body, and then %+v, %v", got, m, err)
		}
	}
}

func TestCutBodyIsNoEnd(t *testing.T) {
	data := sample(t)
	c := NewConn(&buffer{*bytes.NewBuffer(data[:bytes.LastIndex(data, []byte("llo"))])})
	_, _ = c.Receive()
	_, _ = c.Receive()
	if got, err := io.ReadAll(c); string(got) != "he" || !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("%q, %v", got, err)
	}
}

// FuzzReceive holds that any bytes give messages or an error, and that a message which is relayed stays the same.
func FuzzReceive(f *testing.F) {
	f.Add(sample(f))
	f.Add([]byte("GET / HTTP/1.1\r\n"))
	f.Add([]byte("\x0b\x00\x00\x00{\"body\":-1}"))
	relay := func(t *testing.T, m *Msg) *Msg {
		c := NewConn(new(buffer))
		if err := c.Send(m); err != nil {
			t.Fatal(err)
		}
		again, err := c.Receive()
		if err != nil {
			t.Fatal(err)
		}
		return again
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		for c := NewConn(&buffer{*bytes.NewBuffer(data)}); ; {
			m, err := c.Receive()
			if err != nil {
				return
			}
			// The first pass drops empty lists.
			if once := relay(t, m); m.Body < 0 || once.Body != m.Body || !reflect.DeepEqual(once, relay(t, once)) {
				t.Fatalf("%+v became %+v", m, once)
			}
		}
	})
}
