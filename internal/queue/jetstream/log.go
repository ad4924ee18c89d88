package jetstream

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	js "github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"shellstreaming/internal/queue/books"
	"shellstreaming/internal/queue/jetstream/natsconn"
	"shellstreaming/internal/sys/backoff"
)

// The kinds of message in a log: the last word of the subject.
const (
	kindSteps    = "steps"
	kindPart     = "part"
	kindSnapshot = "snapshot"
)

const (
	// A snapshot is due when the steps since the last one take this many bytes more than the state itself.
	snapshotAfter = 32 << 10
	// lostAfter is how long a message must be missing before it counts as lost. A new leader may lag.
	lostAfter = 30 * time.Second
)

// snapshot names the messages that hold a state, as gzipped JSON.
type snapshot struct {
	At    uint64   `json:"at"`
	Parts []uint64 `json:"parts"`
}

// replica is a copy of a queue's state that follows the log. One goroutine at a time advances it.
type replica struct {
	q *streams

	mu      sync.Mutex
	state   *state
	changed chan struct{} // closed and replaced at each change
}

func newReplica(q *streams) *replica {
	return &replica{q: q, state: &state{Books: books.Books{Queue: q.name, Scope: q.scope}}, changed: make(chan struct{})}
}

// peek returns the present state of a queue, without joining it.
func (b *Backend) peek(ctx context.Context, name string) (*replica, error) {
	q, err := b.find(ctx, name)
	if err != nil {
		return nil, err
	}
	r := newReplica(q)
	return r, r.catchUp(ctx, q.log.CachedInfo().State.LastSeq)
}

// view runs f on the state, which it must neither change nor keep.
func (r *replica) view(f func(*state)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	f(r.state)
}

func (r *replica) update(f func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	f()
	close(r.changed)
	r.changed = make(chan struct{})
}

// enter takes the next message of the log.
func (s *state) enter(subject string, data []byte) error {
	s.At++
	switch subject[strings.LastIndexByte(subject, '.')+1:] {
	case kindSnapshot:
		s.Snapshot, s.Since = s.At, 0
	case kindSteps:
		var msg message
		if err := json.Unmarshal(data, &msg); err != nil {
			return fmt.Errorf("queue %s is damaged: message %d of its log: %w", s.Books.Queue, s.At, err)
		}
		s.Since += len(data)
		s.apply(msg)
	}
	return nil
}

// enterPublished enters a message that the server has published after storing it. It first fetches any that were
// missed.
func (r *replica) enterPublished(ctx context.Context, msg *nats.Msg) error {
	seq, err := strconv.ParseUint(msg.Header.Get(js.SequenceHeader), 10, 64)
	if err != nil || seq == 0 {
		return nil //nolint:nilerr // not the server's, so not in the log
	}
	if err = r.catchUp(ctx, seq-1); err == nil && r.state.At == seq-1 {
		r.update(func() { err = r.state.enter(msg.Subject, msg.Data) })
	}
	return err
}

// catchUp advances the state to the message last, or beyond.
func (r *replica) catchUp(ctx context.Context, last uint64) error {
	const atOnce = 64
	for missing, progress := false, time.Now(); r.state.At < last; {
		from := r.state.At
		if missing || from == 0 {
			if err := r.restore(ctx); err != nil {
				return err
			}
		}
		var seqs []uint64
		for seq := r.state.At + 1; seq <= last && len(seqs) < atOnce; seq++ {
			seqs = append(seqs, seq)
		}
		msgs, err := r.fetch(ctx, seqs)
		for _, msg := range msgs {
			if err == nil {
				r.update(func() { err = r.state.enter(msg.Subject, msg.Data) })
			}
		}
		missing = len(msgs) < len(seqs)
		switch {
		case err != nil:
		case r.state.At > from:
			progress = time.Now()
		case time.Since(progress) > lostAfter:
			err = fmt.Errorf("queue %s is damaged: JetStream has lost message %d of its log", r.q.name, from+1)
		default:
			err = backoff.Sleep(ctx, 10*time.Millisecond)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// fetch returns messages of the log, up to the first that is missing.
func (r *replica) fetch(ctx context.Context, seqs []uint64) ([]*js.RawStreamMsg, error) {
	msgs := make([]*js.RawStreamMsg, len(seqs))
	group, ctx := errgroup.WithContext(ctx)
	for i, seq := range seqs {
		group.Go(func() (err error) {
			msgs[i], err = r.get(ctx, seq)
			return err
		})
	}
	err := group.Wait()
	if i := slices.Index(msgs, nil); i >= 0 {
		msgs = msgs[:i]
	}
	return msgs, err
}

// get returns a message of the log, or nil. Number 0 stands for the last snapshot.
func (r *replica) get(ctx context.Context, seq uint64) (msg *js.RawStreamMsg, err error) {
	err = r.q.retry(ctx, natsconn.FixedTimeout, func(ctx context.Context) (err error) {
		if seq == 0 {
			msg, err = r.q.log.GetLastMsgForSubject(ctx, r.q.subject("log."+kindSnapshot))
		} else {
			msg, err = r.q.log.GetMsg(ctx, seq)
		}
		if errors.Is(err, js.ErrMsgNotFound) {
			return nil
		}
		return err
	})
	return msg, err
}

// restore jumps to the last snapshot. It does nothing if the state is already past it, or if its parts were just
// purged.
func (r *replica) restore(ctx context.Context) error {
	msg, err := r.get(ctx, 0)
	if msg == nil {
		return err
	}
	var snap snapshot
	var s *state
	if err = json.Unmarshal(msg.Data, &snap); err == nil {
		if snap.At <= r.state.At {
			return nil
		}
		parts, fetchErr := r.fetch(ctx, snap.Parts)
		if len(parts) < len(snap.Parts) {
			return fetchErr
		}
		var packed []byte
		for _, part := range parts {
			packed = append(packed, part.Data...)
		}
		s, err = unpack(packed)
	}
	if err != nil {
		return fmt.Errorf("queue %s is damaged: its snapshot: %w", r.q.name, err)
	}
	r.update(func() { r.state = s })
	return nil
}

func unpack(packed []byte) (*state, error) {
	zr, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, err
	}
	s := new(state)
	return s, json.NewDecoder(zr).Decode(s)
}

func pack(text []byte) []byte {
	var packed bytes.Buffer
	zw, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed) // the level is valid, and a Buffer takes all
	_, _ = zw.Write(text)
	_ = zw.Close()
	return packed.Bytes()
}

// snapshotDue keeps the work of snapshots in proportion to that of the steps.
func (s *state) snapshotDue() bool {
	items := len(s.Waiting)
	for _, m := range s.Members {
		items += len(m.Held)
	}
	return s.Since > snapshotAfter+100*items
}

func (r *replica) compactIfDue(ctx context.Context) {
	var due bool
	r.view(func(s *state) { due = s.snapshotDue() })
	if due {
		if err := r.compact(ctx); err != nil {
			r.q.b.Log.Debug(fmt.Sprintf("queue %s: no snapshot this time: %v", r.q.name, err))
		}
	}
}

// compact stores a snapshot, and drops the log before it. It gives way if another client has done so meanwhile.
func (r *replica) compact(ctx context.Context) error {
	var (
		text     []byte
		snap     snapshot
		previous uint64
		err      error
	)
	r.view(func(s *state) {
		text, err = json.Marshal(s)
		snap.At, previous = s.At, s.Snapshot
	})
	if err != nil {
		return err
	}
	api := r.q.b.Bulk
	for part := range slices.Chunk(pack(text), r.q.b.chunkSize()) {
		stored, err := api.Publish(ctx, r.q.subject("log."+kindPart), part)
		if err != nil {
			return err
		}
		snap.Parts = append(snap.Parts, stored.Sequence)
	}
	text, err = json.Marshal(snap)
	if err != nil {
		return err
	}
	// Store the snapshot only if no other has come since. Else an old state could end up last, with its log purged.
	if _, err := api.Publish(ctx, r.q.subject("log."+kindSnapshot), text, js.WithExpectLastSequencePerSubject(previous)); err != nil {
		return err
	}
	return r.q.log.Purge(ctx, js.WithPurgeSequence(snap.At+1))
}
