package queue

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"strings"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/stream"
	"shellstreaming/internal/stream/checkpoint"
	"shellstreaming/internal/sys/spill"
)

// An outbox's note is this line, with its version, and then header and batch frames.
const outboxLine, outboxVersion = "outbox %d\n", 1

// allStored, as the number of a stored checkpoint, lets everything through.
const allStored = math.MaxUint64

// outbox stands between a stream and a queue's Writer, and under ss-source --state makes each record reach the queue
// exactly once. A restarted source gives new places to the records that it reads again, so the queue could not tell
// that they are repeats.
//
// Batches therefore wait here until a checkpoint after them is stored. That checkpoint has them as a note, so a restart
// sends them again with their old places, and the queue drops those that it already has.
type outbox struct {
	to   Writer
	pool *spill.Pool
	// holding says that batches wait for a checkpoint. Otherwise they go straight to the queue.
	holding bool
	// sealed are the parcels that checkpoints have closed, oldest first. open, if not nil, takes the new frames.
	sealed []*parcel
	open   *parcel
	// header is the latest header. announced is the last header that the queue was given, as JSON.
	header    *frame.Header
	announced []byte
	scratch   []byte
}

// parcel is the frames between two checkpoints. It starts with a header.
type parcel struct {
	frames *spill.Buffer
	// seq is the number of the checkpoint that closed the parcel.
	seq uint64
	// records says that the parcel has a batch that is not empty.
	records bool
}

func newOutbox(to Writer) *outbox { return &outbox{to: to, pool: spill.NewPool(32 << 20)} }

func (o *outbox) empty() bool { return len(o.sealed) == 0 && o.open == nil }

// needsCheckpoint reports whether records have come since the last checkpoint.
func (o *outbox) needsCheckpoint() bool { return o.open != nil && o.open.records }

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

// put takes one part of a batch. bare says that b is a whole batch with no records, which a restart cannot duplicate.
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

// checkpoint closes the open parcel, and adds all waiting parcels to m as one note.
func (o *outbox) checkpoint(m *stream.Mark) error {
	if o.open != nil {
		o.open.seq = m.Seq
		o.sealed, o.open = append(o.sealed, o.open), nil
	}
	if m.Declined || o.empty() {
		return nil
	}
	note := checkpoint.NewNote(frame.Note{Key: checkpoint.OutboxKey, Branch: o.header.Branch, Holds: true})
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

// release sends the parcels of the checkpoints up to number stored.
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

// discard drops the waiting batches. Either the state file has them, or the next run makes them again.
func (o *outbox) discard() {
	if o.open != nil {
		o.sealed = append(o.sealed, o.open)
	}
	for _, p := range o.sealed {
		p.frames.Close()
	}
	o.sealed, o.open = nil, nil
}
