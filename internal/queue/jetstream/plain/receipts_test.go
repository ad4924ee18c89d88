package plain

import (
	"errors"
	"testing"

	"github.com/nats-io/nats.go"
)

const (
	storedInA  = `{"stream":"A","seq":1}`
	storedInB  = `{"stream":"B","seq":7,"duplicate":true}`
	refusedByB = `{"stream":"B","seq":0,"error":{"code":503,"err_code":10077,"description":"maximum messages exceeded"}}`
)

// sendOne returns receipts with one message out, and a function that answers it.
func sendOne(streams ...string) (r *receipts, answer func(text string)) {
	r = &receipts{inbox: "in.", changed: make(chan struct{}, 1), streams: streams}
	r.expect([]*nats.Msg{{Subject: "s"}})
	reply := r.unconfirmed(1)[0].Reply
	return r, func(text string) { r.take(&nats.Msg{Subject: reply, Data: []byte(text)}) }
}

func TestEachStreamMustConfirm(t *testing.T) {
	r, answer := sendOne("A", "B")
	for _, text := range []string{"", "ok", `{"stream":"B"}`, storedInA, storedInA} {
		answer(text)
		if done, _ := r.verdict(); done {
			t.Fatalf("%q has settled the message", text)
		}
	}
	answer(refusedByB)
	if _, err := r.verdict(); !errors.As(err, new(refusal)) || len(r.unconfirmed(1)) != 1 {
		t.Fatalf("after a refusal: %v", err)
	}
	answer(storedInB)
	if done, err := r.verdict(); !done || err != nil || len(r.unconfirmed(1)) != 0 {
		t.Errorf("after both have confirmed: %v, %v", done, err)
	}
}

func FuzzReceipts(f *testing.F) {
	f.Add(storedInA, refusedByB)
	f.Add(`{"stream":"A","seq":0,"duplicate":true}`, storedInB)
	f.Fuzz(func(t *testing.T, first, second string) {
		r, answer := sendOne()
		answer(first)
		answer(second)
		if r.unanswered < 0 || len(r.unconfirmed(1)) == 0 && !r.fromAnyStream() {
			t.Errorf("no stream has confirmed the message: %+v", r)
		}
	})
}
