package window

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"

	"shellstreaming/internal/stream/checkpoint"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/record"
	"shellstreaming/internal/stream"
)

// A note is a line with noteMagic and its version, and then:
//
//	bytes   noteHead, as JSON
//	...     what the engine's save writes
//
// An int is a signed varint. Bytes are an int, their number, and themselves. A bag is
// its blocks of entries, each as bytes, and then no bytes. Version 1 differs in its sort keys; see resorter.
const (
	noteMagic   = "ss-window note"
	noteVersion = 2
)

type noteHead struct {
	Options   string            `json:"options"`
	Seq       uint64            `json:"seq"`
	Watermark int64             `json:"watermark"`
	Formats   []json.RawMessage `json:"formats"`
	Progress  *progress         `json:"progress"`
}

// Holding implements stream.Keeper.
func (w *operator) Holding() bool { return w.store.records > 0 }

// Note implements stream.Keeper.
func (w *operator) Note(to io.Writer) (holds bool, err error) {
	head := noteHead{Options: w.config.describe(), Seq: w.seq, Watermark: w.watermark, Progress: &w.progress}
	for _, f := range w.out.formats.list {
		head.Formats = append(head.Formats, f.JSON())
	}
	text, err := json.Marshal(head)
	if err != nil {
		return false, err
	}
	n := &noteWriter{to: to, store: w.store}
	n.write(fmt.Appendf(nil, "%s %d\n", noteMagic, noteVersion))
	n.bytes(text)
	w.engine.save(n)
	return w.Holding(), n.err
}

// Restore implements stream.Keeper.
func (w *operator) Restore(h *frame.Header, note io.Reader) error {
	if note == nil {
		return nil
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	n := &noteReader{from: bufio.NewReader(note), store: w.store}
	var version int
	_, err := fmt.Fscanf(n.from, noteMagic+" %d\n", &version)
	n.check(err == nil && version > 0)
	if err := checkpoint.CheckVersion(version, noteVersion); err != nil && n.err == nil {
		return err
	}
	w.progress.Order = stream.Order[summary]{}
	head := noteHead{Progress: &w.progress}
	n.check(json.Unmarshal(n.bytes(), &head) == nil && w.progress.sound())
	if now := w.config.describe(); n.err == nil && head.Options != now {
		return fmt.Errorf("the saved state is that of another pipeline: of ss-window %s, not of ss-window %s; give the same options, or start afresh with a new state file or queue", head.Options, now)
	}
	for i, raw := range head.Formats {
		f, err := record.Parse(raw)
		n.fail(err)
		if err == nil {
			number, err := w.out.formats.number(f)
			n.check(err == nil && number == i)
		}
	}
	n.formats = len(head.Formats)
	if n.err == nil {
		w.seq, w.watermark = head.Seq, head.Watermark
		if version == 1 {
			n.upgrade = resorter(w.config, w.out.formats.list)
		}
		w.engine.load(n, w.watermark)
		_, err := n.from.ReadByte()
		n.check(errors.Is(err, io.EOF))
	}
	if n.err != nil {
		return fmt.Errorf("cannot restore the open windows of the last run: %w", n.err)
	}
	w.progress.setHeader(h)
	return nil
}

// sound reports whether p, as read from a note, lacks nothing.
func (p *progress) sound() bool {
	for _, o := range p.Origins {
		if o == nil || o.Inputs == nil {
			return false
		}
		for _, in := range o.Inputs {
			if in == nil {
				return false
			}
		}
	}
	for _, s := range p.Order.Strands {
		if s == nil {
			return false
		}
	}
	return p.Origins != nil
}

// noteWriter writes the pieces of a note. It keeps the first error, and then does nothing.
type noteWriter struct {
	to      io.Writer
	store   *store
	scratch []byte
	err     error
}

func (n *noteWriter) write(p []byte) {
	if n.err == nil {
		_, n.err = n.to.Write(p)
	}
}

func (n *noteWriter) ints(values ...int64) {
	n.scratch = n.scratch[:0]
	for _, v := range values {
		n.scratch = binary.AppendVarint(n.scratch, v)
	}
	n.write(n.scratch)
}

func (n *noteWriter) bytes(p []byte) {
	n.ints(int64(len(p)))
	n.write(p)
}

func (n *noteWriter) bag(b *bag) {
	if n.err == nil {
		n.err = n.store.eachBlock(b, func(block []byte) error {
			n.bytes(block)
			return n.err
		})
	}
	n.bytes(nil)
}

var errNote = errors.New("their note is damaged; start afresh with a new state file or queue")

// noteReader reads the pieces of a note. It keeps the first error, and then reads nothing.
type noteReader struct {
	from    *bufio.Reader
	store   *store
	formats int
	// upgrade, if set, is given each entry of a note of an earlier version.
	upgrade func(*entry)
	scratch bytes.Buffer
	err     error
}

func (n *noteReader) fail(err error) {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, errEntry) {
		err = errNote
	}
	if n.err == nil {
		n.err = err
	}
}

func (n *noteReader) check(ok bool) {
	if !ok {
		n.fail(errNote)
	}
}

func (n *noteReader) ints(values ...*int64) {
	for _, v := range values {
		if n.err == nil {
			var err error
			*v, err = binary.ReadVarint(n.from)
			n.fail(err)
		}
	}
}

// count reads an int, and yields that many times.
func (n *noteReader) count() iter.Seq[int64] {
	var count int64
	n.ints(&count)
	return func(yield func(int64) bool) {
		for i := range count {
			if n.err != nil || !yield(i) {
				return
			}
		}
	}
}

// bytes returns bytes that are good until the next call.
func (n *noteReader) bytes() []byte {
	var size int64
	n.ints(&size)
	n.check(size >= 0)
	n.scratch.Reset()
	if n.err == nil {
		_, err := io.CopyN(&n.scratch, n.from, size)
		n.fail(err)
	}
	return n.scratch.Bytes()
}

func (n *noteReader) entries(do func(*entry) error) {
	var e entry
	for block := n.bytes(); len(block) > 0 && n.err == nil; block = n.bytes() {
		n.fail(eachEntry(block, &e, func(e *entry) error {
			if e.format >= n.formats || e.time < earliest || e.time >= latest {
				return errNote
			}
			if n.upgrade != nil {
				n.upgrade(e)
			}
			return do(e)
		}))
	}
}

func (n *noteReader) bag(b *bag) { n.entries(func(e *entry) error { return n.store.add(b, e) }) }
