package eventtime

import (
	"testing"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/stream"
)

func TestOnlyEndedSourcesThatAreNoLongerAnnouncedAreForgotten(t *testing.T) {
	p := NewProgress(Config{ByEvent: true})
	send := func(n *stream.Numbering, last bool) {
		h := new(frame.Header)
		n.Announce(h)
		p.SetHeader(h)
		b := &frame.Batch{Meta: frame.Meta{Place: n.Place(0), Last: last}}
		p.Begin(b)
		p.Finish(b.Place)
	}
	send(stream.NewNumbering(), false)
	for range 100 {
		send(stream.NewNumbering(), true)
	}
	if len(p.Origins) != 2 || len(p.Order.Sequences) != 2 {
		t.Errorf("%d origins and %d sequences are left, not the live one and the last", len(p.Origins), len(p.Order.Sequences))
	}
}
