package queue

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"strings"

	"shellstreaming/internal/stream/checkpoint"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/stream"
	"shellstreaming/internal/sys/spill"
)

// An outbox's note is this line, with its version, and then header and batch frames.
const outboxLine, outboxVersion = "outbox %d\n", 1

// allStored, as the number of a stored checkpoint, lets everything through.
const allStored = math.MaxUint64

// outbox stands between a stream and a queue's Writer. Under ss-source --state it
// makes each record reach the queue once: a restart would read the input again
// with other places, so nothing may go in that a restart could make again.
//
// Batches therefore wait until a checkpoint behind them is stored. They are in that
// checkpoint, as a note, so a restart sends them again with the places that
// they had, and the queue drops those that it has.
type outbox struct {
	to   Writer
	pool *spill.Pool
	// holding says that batches wait. Without it they go straight through.
	holding bool
	// sealed are the parcels that checkpoints have closed, oldest first. open, if not nil, takes what comes now.
	sealed []*parcel
	open   *parcel
	// header is the latest, and announced the one that the queue has heard last, as JSON.
	header    *frame.Header
	announced []byte
	scratch   []byte
}

// parcel is the frames between two checkpoints. It starts with a header.
type parcel struct {
	frames *spill.Buffer
	// seq is the checkpoint behind it.
	seq uint64
	// records says that it has more than empty batches.
	records bool
}

func newOutbox(to Writer) *outbox { return &outbox{to: to, pool: spill.NewPool(32 << 20)} }

func (o *outbox) empty() bool { return len(o.sealed) == 0 && o.open == nil }

// hasNews reports whether records wait that no checkpoint has come for.
func (o *outbox) hasNews() bool { return o.open != nil && o.open.records }

func (o *outbox) setHeader(h *frame.Header) error {
	o.header = h
	if o.empty() {
		return o.announce(h)
	}
	return o.addHeader()
}

func (o *outbox) announce(h *frame.Header) error {
	text, err := json.Marshal(h)
	if err != nil || bytes.Equal(text, o.announced) {
		return err
	}
	o.announced = text
	return o.to.Announce(h)
}

func (o *outbox) addHeader() error {
	if o.open == nil {
		o.open = &parcel{frames: o.pool.New()}
	}
	w := frame.NewWriter(o.open.frames)
	if err := frame.WriteJSON(w, frame.KindHeader, o.header); err != nil {
		return err
	}
	return w.Flush()
}

// put takes one part of a batch. bare says that it is a whole batch with no records, which no restart can repeat.
func (o *outbox) put(b *frame.Batch, bare bool) error {
	if !o.holding || bare && o.empty() {
		return o.to.Put(b)
	}
	if o.open == nil {
		if err := o.addHeader(); err != nil {
			return err
		}
	}
	o.open.records = o.open.records || !bare
	o.scratch = frame.AppendBatch(o.scratch[:0], b)
	_, err := o.open.frames.Write(o.scratch)
	return err
}

// checkpoint closes the open parcel, and adds all that waits to m.
func (o *outbox) checkpoint(m *stream.Mark) error {
	if o.open != nil {
		o.open.seq = m.Seq
		o.sealed, o.open = append(o.sealed, o.open), nil
	}
	if m.Declined || o.empty() {
		return nil
	}
	note := stream.NewNote(frame.Note{Key: stream.OutboxKey, Branch: o.header.Branch, Holds: true})
	m.Notes = append(m.Notes, note)
	if _, err := fmt.Fprintf(note.Data, outboxLine, outboxVersion); err != nil {
		return err
	}
	for _, p := range o.sealed {
		piece := make([]byte, min(p.frames.Len(), frame.PartSize))
		if _, err := io.CopyBuffer(note.Data, p.frames.Reader(), piece); err != nil {
			return err
		}
	}
	return nil
}

// release sends what the checkpoints up to stored have in them.
func (o *outbox) release(stored uint64) error {
	var due []*parcel
	for len(o.sealed) > 0 && o.sealed[0].seq <= stored {
		due, o.sealed = append(due, o.sealed[0]), o.sealed[1:]
	}
	o.holding = o.holding && stored != allStored
	if len(o.sealed) == 0 && o.open != nil && (!o.open.records || !o.holding) {
		due, o.open = append(due, o.open), nil
	}
	for _, p := range due {
		err := o.send(p.frames.Reader())
		p.frames.Close()
		if err != nil {
			return err
		}
	}
	if len(due) == 0 {
		return nil
	}
	return o.to.Flush()
}

// restore sends the batches of the last run's note.
func (o *outbox) restore(note io.Reader) error {
	var version int
	var line strings.Builder
	_, err := fmt.Fscanf(io.TeeReader(note, &line), outboxLine, &version)
	if err != nil || line.String() != fmt.Sprintf(outboxLine, version) {
		return errors.New("the batches that the last run had yet to deliver are saved in an unknown form; upgrade shellstreaming on this host")
	}
	if err := checkpoint.CheckVersion(version, outboxVersion); err != nil {
		return err
	}
	return o.send(note)
}

func (o *outbox) send(frames io.Reader) error {
	r := frame.NewReader(frames)
	r.Limit = frame.MaxRecord + frame.Slack
	defer r.Release()
	for {
		f, err := r.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fmt.Errorf("cannot read back the batches that wait for the queue: %w", err)
		}
		if f.Kind == frame.KindHeader {
			var h *frame.Header
			h, err = frame.Decode[frame.Header](f)
			if err == nil {
				err = o.announce(h)
			}
		} else {
			var b *frame.Batch
			b, err = r.Batch(f)
			if err == nil {
				err = o.to.Put(b)
			}
		}
		if err != nil {
			return err
		}
	}
}

// discard drops what waits. It is in the state file, or the next run makes it again.
func (o *outbox) discard() {
	if o.open != nil {
		o.sealed = append(o.sealed, o.open)
	}
	for _, p := range o.sealed {
		p.frames.Close()
	}
	o.sealed, o.open = nil, nil
}
