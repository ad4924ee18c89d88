package frame

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"shellstreaming/internal/sys/shm"
)

// Batch is one frame of records. A batch of more than PartSize goes in several
// parts: each repeats all but the records, and each but the last has More.
// Nothing comes between the parts of a batch but a failed end.
type Batch struct {
	Meta
	Records Records
	More    bool

	// buf is the memory under Records.Data, unless that is the garbage collector's. kept says that b is one of its holders.
	buf  *shm.Buffer
	kept bool
	// read is the frame that a Reader made the batch from, for as long as that frame's memory is valid.
	read *original
}

// original lets a large batch that is passed on unchanged be written as it was read, checksum and all.
type original struct {
	raw  []byte
	meta Meta
	more bool
	data []byte
}

// unchanged returns the frame that b was read from, or nil if b has been changed since.
func (b *Batch) unchanged() []byte {
	o, data := b.read, b.Records.Data
	if o == nil || o.meta != b.Meta || o.more != b.More || b.Records.Lens != nil || len(data) != len(o.data) || &data[0] != &o.data[0] {
		return nil
	}
	return o.raw
}

// Meta is what a batch says about its records. A stage that changes the
// records passes it on, and clears Exact.
type Meta struct {
	Place Place
	// Window is nil unless the batch is a window. It is shared: never change it.
	Window *Window

	// File, Host and Line say where the first record was read; windows have none.
	File, Host string
	Line       uint64
	// Exact says that no record has been added or dropped, so that a record's line is found by counting from Line.
	Exact bool

	// Input tells the origin's inputs (its files) apart. Each has an event time of its own.
	Input uint64
	// InputDone says that this input has ended or is quiet: event time does not wait for it until its next record.
	InputDone bool
	// Pending says that the origin has inputs from which nothing has been sent yet.
	Pending bool
	// Quiet is how long all of a live origin's inputs have been quiet. The origin keeps sending it in empty
	// batches, since mere silence could also mean a broken link.
	Quiet time.Duration
	// Waited is how long a live origin has waited for input since its last batch with Waited.
	// Waited and Stamp let event time advance even where a filter has dropped every record.
	Waited time.Duration
	Stamp  Stamp
	// Last says that the origin ends with this batch.
	Last bool

	// Alone says that the batch may have been delivered before: never join it to another.
	Alone bool
	// Uncut says that the records are the lines of a command's answer, in which several may
	// belong together: no run of a command may get only some of them.
	Uncut bool
	// Unfinished says that this answer goes on in the origin's next batch.
	Unfinished bool
	// Unsaved counts rejects that went unsaved further up.
	Unsaved uint64
}

// Stamp is the time of the last record that a live origin read into a batch. It has no Field if that is not known.
type Stamp struct {
	Field string
	// Time is in Unix nanoseconds.
	Time int64
}

// Window is the bounds and key of a window, as they are to be written.
type Window struct {
	// Start and End are record numbers if Counted, and else times in RFC 3339. Both are empty for the
	// aggregates of a whole stream.
	Start, End string
	Counted    bool
	Keyed      bool
	// Key is the key as text. KeyJSON is set too, unless the key is a string.
	Key, KeyJSON string
	// Untyped says that the key is text of no declared type.
	Untyped bool
	// Partial says that the window has not closed by its own rule.
	Partial bool
	// Refreshed says that the stream has drafts. A draft holds the rows so far of a window that is still open.
	Refreshed bool
	// Draft is the number of the refresh that sent this draft, or 0 if the window is final. The drafts of one
	// refresh replace all earlier ones.
	Draft uint64
}

// leastKept is the fewest bytes of records that are worth a private buffer of a block's size.
const leastKept = PartSize / 4

// Keep returns a batch that stays valid after the call that b came in. It holds
// on to a large batch's memory rather than copy it. Release frees that memory for reuse.
func (b *Batch) Keep() *Batch {
	k := &Batch{Meta: b.Meta, Records: b.Records, More: b.More, kept: true}
	k.Records.Lens = slices.Clone(b.Records.Lens)
	data := b.Records.Data
	if len(data) >= shm.LeastLoan {
		k.buf = shm.Holding(data)
	}
	switch {
	case k.buf != nil:
	case len(data) < leastKept:
		k.Records.Data = bytes.Clone(data)
	case b.buf.Contains(data):
		k.buf = b.buf.Hold()
	default:
		k.buf = shm.Get(len(data))
		k.Records.Data = k.buf.Bytes()
		copy(k.Records.Data, data)
	}
	if k.buf != nil && k.buf == b.buf {
		k.read = b.read
	}
	if !k.buf.Contains(bytesOf(b.Records.Offsets.Rows)) {
		k.Records.Offsets = b.Records.Offsets.Clone()
	}
	return k
}

// Memory returns about how many bytes a batch that Keep returned holds.
func (b *Batch) Memory() int {
	size := len(b.Records.Data)
	if size >= leastKept {
		size = max(size, shm.BlockSize)
	}
	return size + 4*len(b.Records.Lens)
}

// Release ends the use of a batch that Keep returned.
func (b *Batch) Release() {
	if b.kept {
		b.buf.Release()
	}
	b.buf, b.read, b.Records = nil, nil, Records{}
}

// Where says, for a message, where a record of a batch came from. lines is the
// number of lines before it in the batch; it counts only if the batch is Exact.
func (m *Meta) Where(lines int) string {
	switch {
	case m.Window != nil && m.Window.Keyed:
		return fmt.Sprintf("window %s to %s of %.80q", m.Window.Start, m.Window.End, m.Window.Key)
	case m.Window != nil && m.Window.Start == "":
		return "the window of the whole stream"
	case m.Window != nil:
		return fmt.Sprintf("window %s to %s", m.Window.Start, m.Window.End)
	case m.Line == 0:
		return m.File
	case m.Exact:
		return m.File + ":" + strconv.FormatUint(m.Line+uint64(lines), 10)
	}
	return fmt.Sprintf("%s, line %d or later", m.File, m.Line)
}

// Parts calls emit with b, or with parts of it if it is too large for one frame.
func (b *Batch) Parts(emit func(*Batch) error) error {
	if len(b.Records.Data) <= PartSize && len(b.Records.Lens) <= PartSize {
		return emit(b)
	}
	part := Batch{Meta: b.Meta}
	for rest := b.Records; rest.Count > 0; part.Unsaved, part.Exact = 0, false {
		part.Records, _ = rest.CutSize(PartSize)
		if part.Records.Count > PartSize {
			part.Records, _ = rest.Cut(PartSize)
		}
		_, rest = rest.cutAt(part.Records.Count, len(part.Records.Data))
		part.More = b.More || rest.Count > 0
		if err := emit(&part); err != nil {
			return err
		}
	}
	return nil
}

// Traffic counts a stream.
type Traffic struct{ Records, Bytes, Batches atomic.Uint64 }

// Add counts one part of a batch.
func (t *Traffic) Add(b *Batch) {
	t.Records.Add(uint64(b.Records.Count))
	t.Bytes.Add(uint64(len(b.Records.Data)))
	if !b.More {
		t.Batches.Add(1)
	}
}
