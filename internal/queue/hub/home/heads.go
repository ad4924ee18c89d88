package home

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"slices"

	"shellstreaming/internal/sys/delta"
)

// headGrain is about the size of one source's line in the books.
const headGrain = 64

// piece is a queue's head, as its difference from the one that was stored before. The books
// of a queue that never ends remember many sources, and each new one changes little of them.
type piece struct {
	At   int64  `json:"at,omitempty"`
	Data []byte `json:"data"`
}

func (q *state) saveHead() {
	if !q.h.cfg.Journal {
		return
	}
	var data bytes.Buffer
	// It cannot fail: the only raw JSON in a head has been through a decoder.
	at, _ := q.pieces.Encode(&data, func(w io.Writer) error { return json.NewEncoder(w).Encode(&q.head) })
	q.h.record(change{Queue: q.name, Piece: &piece{at, data.Bytes()}})
}

// replayed is what the journal has said of a queue's head. Only the last head is worth decoding.
type replayed struct {
	log []byte
	// since are the changes to the books that came after it.
	since []func()
}

func (q *state) replayHead(p piece) error {
	if p.At != 0 && p.At != int64(len(q.replayed.log)) {
		return fmt.Errorf("the books of queue %s lack a piece", q.name)
	}
	q.replayed = replayed{log: append(q.replayed.log[:p.At], p.Data...)}
	return nil
}

func (q *state) replayLater(change func()) { q.replayed.since = append(q.replayed.since, change) }

func (q *state) resumeHead() error {
	q.head = head{}
	text, err := delta.Open(io.NewSectionReader(bytes.NewReader(q.replayed.log), 0, int64(len(q.replayed.log))))
	if err == nil {
		err = json.NewDecoder(text).Decode(&q.head)
	}
	if err != nil {
		return fmt.Errorf("queue %s: %w", q.name, err)
	}
	if slices.Contains(q.Books.Feeds, nil) || slices.Contains(q.Books.Strands, nil) {
		return fmt.Errorf("the books of queue %s have a hole", q.name)
	}
	for _, change := range q.replayed.since {
		change()
	}
	q.replayed = replayed{}
	return nil
}
