package plain

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	js "github.com/nats-io/nats.go/jetstream"

	"shellstreaming/internal/queue/jetstream/natsconn"
	"shellstreaming/internal/stream"
	"shellstreaming/internal/stream/checkpoint"
)

const bookmarkKey = "nats:bookmark"

// bookmark is how far a stream has been read. It is kept, with the pipeline's
// notes, as a note of a queue that has no batches. So the pipeline resumes as one
// under --state does, and the other program's stream is left as it is.
type bookmark struct {
	Numbering stream.Numbering `json:"numbering"`
	Sequence  uint64           `json:"sequence"`
	// Stored is when the stream took that message, by which it is told from a later stream of the same name.
	Stored time.Time `json:"stored,omitzero"`
	// Created is when the server said that the stream was made. Version 2.10
	// changes its mind about that, so another time here proves nothing.
	Created time.Time `json:"created"`
}

const bookmarkCure = "to read it from its start, use another SS_JOB, or remove the bookmark with --nats-rm"

func madeAnew(name string) error {
	return fmt.Errorf("stream %s has been made anew since it was last read; %s", name, bookmarkCure)
}

// fits fails if going on from the bookmark would pass over messages that were never read.
func (m bookmark) fits(info *js.StreamInfo) error {
	switch name, held := info.Config.Name, info.State; {
	case m.Sequence == 0:
	case held.Msgs > 0 && held.FirstSeq <= m.Sequence && held.FirstTime.After(m.Stored):
		return madeAnew(name)
	case m.Sequence > held.LastSeq:
		return fmt.Errorf("stream %s ends at message %d, but was read up to %d before, so it has been made anew or cut back; %s", name, held.LastSeq, m.Sequence, bookmarkCure)
	}
	return nil
}

// checkMessage fails if the stream holds another message under the bookmark's number. That tells a stream
// that has been made anew from older messages, as a mirror or a restored backup is, which fits cannot.
func (m bookmark) checkMessage(ctx context.Context, b *Backend, source js.Stream) error {
	info := source.CachedInfo()
	if m.Stored.IsZero() || m.Created.Equal(info.Created) {
		return nil
	}
	return b.Retry(ctx, b.InLine, func(ctx context.Context) error {
		msg, err := source.GetMsg(ctx, m.Sequence)
		switch {
		case errors.Is(err, js.ErrMsgNotFound):
			return nil
		case err == nil && !msg.Time.Equal(m.Stored):
			return natsconn.Final{Err: madeAnew(info.Config.Name)}
		}
		return err
	})
}

// bound returns a time that the bookmark's message is no younger than. For a bookmark that was stored
// with none, that takes proof that the stream is the same. made is when the bookmark's own queue was made.
func (m bookmark) bound(info *js.StreamInfo, made time.Time) time.Time {
	if m.Stored.IsZero() && (m.Created.Equal(info.Created) || info.State.FirstTime.Before(made)) {
		return info.State.LastTime
	}
	return m.Stored
}

// resume takes the bookmark's queue, and goes on from its bookmark if it has one. It returns when that queue was made.
func (r *plainReader) resume(ctx context.Context) (made time.Time, err error) {
	r.keeper, made, err = r.b.OpenBookmark(ctx, r.name, r.fail)
	if err != nil {
		return made, err
	}
	r.notes, err = r.keeper.Notes()
	if err != nil {
		return made, err
	}
	if i := slices.IndexFunc(r.notes, func(n stream.Note) bool { return n.Key == bookmarkKey }); i >= 0 {
		defer r.notes[i].Data.Close()
		err := checkpoint.ReadJSON(r.notes[i].Data.Reader(), 1, &r.at)
		if damaged, ok := errors.AsType[checkpoint.DamagedError](err); ok {
			err = fmt.Errorf("the bookmark of %s is damaged: %w", r.name, damaged.Cause)
		}
		if err != nil {
			return made, err
		}
		r.notes = slices.Delete(r.notes, i, i+1)
		r.at.Numbering.Resume()
	}
	return made, nil
}
