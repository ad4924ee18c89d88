package follow

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"io"
	"math"
	"os"
	"slices"

	"github.com/cespare/xxhash/v2"
	"golang.org/x/sys/unix"
	"golang.org/x/text/encoding"
	"golang.org/x/text/transform"

	"shellstreaming/internal/record/charset"
	"shellstreaming/internal/sys/pack"
)

// edgeSize is how much of each end of a text identifies it. State files depend on it.
const edgeSize = 1024

// ErrChanged says that a file no longer holds what was read from it.
var ErrChanged = errors.New("it was truncated or replaced while it was read")

// edges is the length of a text, and its first and last bytes.
type edges struct {
	size       int64
	head, tail []byte
	// cutShort says that the text ends where its packed data breaks off.
	cutShort bool
}

func (e *edges) add(p []byte) {
	e.size += int64(len(p))
	e.head = append(e.head, p[:min(len(p), edgeSize-len(e.head))]...)
	e.tail = keepLast(e.tail, p)
}

func keepLast(last, p []byte) []byte {
	p = p[max(0, len(p)-edgeSize):]
	return append(slices.Delete(last, 0, max(0, len(last)+len(p)-edgeSize)), p...)
}

// raw reads a file up to a limit. It returns ErrChanged if the bytes that it has just read are no longer there.
type raw struct {
	file      *os.File
	at, limit int64
	last      []byte // the bytes before at
}

func (r *raw) Read(p []byte) (int, error) {
	if r.at >= r.limit {
		return 0, io.EOF
	}
	n, err := r.file.ReadAt(p[:min(int64(len(p)), r.limit-r.at)], r.at)
	// The check comes after the read, so that no truncation can slip in between the two.
	if err == nil || errors.Is(err, io.EOF) {
		err = cmp.Or(r.check(), err)
	}
	if errors.Is(err, ErrChanged) {
		return 0, err
	}
	r.at, r.last = r.at+int64(n), keepLast(r.last, p[:n])
	return n, err
}

func (r *raw) check() error {
	var buf [edgeSize]byte
	n, err := r.file.ReadAt(buf[:len(r.last)], r.at-int64(len(r.last)))
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	if !bytes.Equal(buf[:n], r.last) {
		return ErrChanged
	}
	return nil
}

// text is what a file holds, as UTF-8: unpacked, and less a hole and a byte-order
// mark at its start. Unless it is packed, it can go on after io.EOF.
type text struct {
	io.Reader
	raw    *raw
	packed bool
	// base is where in the file the text starts, if it is the file's own bytes; else -1.
	base int64
}

// openText returns the text in the first size bytes of file.
func (c *Config) openText(file *os.File, size int64) (*text, error) {
	unmarked, err := charset.Lookup(c.Encoding)
	if err != nil {
		return nil, err
	}
	t, err := c.openBytes(file, size)
	if err != nil {
		return nil, err
	}
	in := bufio.NewReader(t.Reader)
	head, err := in.Peek(4)
	enc, markSize, _ := charset.Mark(head, unmarked)
	if markSize > 0 {
		_, err = in.Discard(markSize)
	} else if err == nil || isEnd(err) {
		err = skipHole(in, c.MinHole, t.raw.at > int64(in.Buffered()) && !t.packed)
	}
	switch {
	case err != nil && !isEnd(err):
		return nil, err
	case enc != encoding.Nop && c.Follow && !t.packed:
		out := new(bytes.Buffer)
		t.Reader = &growingDecoder{in: in, convert: transform.NewWriter(out, enc.NewDecoder()), out: out}
	case enc != encoding.Nop:
		t.Reader = enc.NewDecoder().Reader(in)
	case t.packed:
		t.Reader = in
	default:
		t.base = t.raw.at - int64(in.Buffered())
		t.raw.at, t.raw.last = t.base, nil
	}
	return t, nil
}

// textAt returns the text in the first size bytes of file from offset on, and the edges of what comes before that.
func (c *Config) textAt(file *os.File, size, offset int64) (*text, edges, error) {
	t, err := c.openText(file, size)
	if err != nil {
		return nil, edges{}, err
	}
	before, err := t.measure(offset)
	return t, before, err
}

// openBytes returns a text that is unpacked, but not yet decoded.
func (c *Config) openBytes(file *os.File, size int64) (*text, error) {
	t := &text{raw: &raw{file: file, limit: size}, base: -1}
	t.Reader = t.raw
	head := make([]byte, min(size, pack.HeadSize))
	n, _ := file.ReadAt(head, 0) // The next read meets the same error.
	head = head[:n]
	if err := pack.Check(head); err != nil && !c.AnyBytes {
		return nil, err
	}
	packed, mayBePacked := pack.Sniff(head)
	_, _, mayBeMarked := charset.Mark(head, nil)
	switch {
	case !packed && c.Follow && (mayBePacked || mayBeMarked):
		t.raw.limit = 0
	case packed || mayBePacked && n > 0:
		t.Reader, t.packed = pack.NewText(t.raw), true
		if c.AnyBytes {
			t.Reader = pack.NewReader(t.raw)
		}
	case len(bytes.TrimLeft(head, "\x00")) == 0:
		t.raw.at, _ = file.Seek(0, unix.SEEK_DATA)
	}
	return t, nil
}

// skipHole skips the NUL bytes that a writer leaves when it goes on at its old offset in a truncated file. Fewer than
// least are left alone, unless begun says that a part of the hole has been skipped by a seek.
func skipHole(in *bufio.Reader, least int, begun bool) error {
	if head, err := in.Peek(least); !begun && (len(head) < least || len(bytes.TrimLeft(head, "\x00")) > 0) {
		return err
	}
	for {
		if _, err := in.Peek(1); err != nil {
			return err
		}
		head, _ := in.Peek(in.Buffered())
		rest := len(bytes.TrimLeft(head, "\x00"))
		if _, err := in.Discard(len(head) - rest); err != nil || rest > 0 {
			return err
		}
	}
}

// isEnd reports whether err only says that there is no more yet.
func isEnd(err error) bool { return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) }

// measure reads a text from its start to limit or to its end, and returns the edges. It seeks where it can.
func (t *text) measure(limit int64) (edges, error) {
	var e edges
	buf := make([]byte, edgeSize)
	if t.base < 0 {
		buf = make([]byte, min(limit, 64<<10))
	}
	for e.size < limit {
		if to := min(limit, t.raw.limit-t.base) - edgeSize; t.base >= 0 && e.size == edgeSize && to > e.size {
			t.raw.at, t.raw.last, e.size = t.base+to, nil, to
		}
		n, err := t.Read(buf[:min(int64(len(buf)), limit-e.size)])
		e.add(buf[:n])
		if isEnd(err) {
			e.cutShort = errors.Is(err, io.ErrUnexpectedEOF)
			break
		} else if err != nil {
			return e, err
		}
	}
	return e, nil
}

// growingDecoder converts a file that may grow. A transform.Reader would stop for good
// at the first io.EOF; a transform.Writer keeps half a character until the rest comes.
type growingDecoder struct {
	in      *bufio.Reader
	convert io.Writer // writes to out
	out     *bytes.Buffer
}

func (d *growingDecoder) Read(p []byte) (int, error) {
	for d.out.Len() == 0 {
		if _, err := d.in.Peek(1); err != nil {
			return 0, err
		}
		encoded, _ := d.in.Peek(d.in.Buffered())
		if _, err := d.convert.Write(encoded); err != nil {
			return 0, err
		}
		_, _ = d.in.Discard(len(encoded)) // These bytes are in the buffer.
	}
	return d.out.Read(p)
}

// lastDelimiter returns the offset just after the last delimiter in a text that has just been opened, or 0.
func (t *text) lastDelimiter(delimiter []byte) (end int64, _ error) {
	buf := make([]byte, 64<<10+len(delimiter))
	for reach := int64(len(buf)); ; reach = min(reach, math.MaxInt64/16) * 16 {
		var from int64
		var err error
		if t.base >= 0 {
			from = max(0, t.raw.limit-t.base-reach)
			t.raw.at, t.raw.last = t.base+from, nil
		}
		for at, kept := from, 0; err == nil; {
			var n int
			n, err = t.Read(buf[kept:])
			if i := bytes.LastIndex(buf[:kept+n], delimiter); i >= 0 {
				end = at - int64(kept) + int64(i+len(delimiter))
			}
			at += int64(n)
			kept = copy(buf, buf[max(0, kept+n-len(delimiter)+1):kept+n])
		}
		if !isEnd(err) {
			return 0, err
		}
		if end > 0 || from == 0 {
			return end, nil
		}
	}
}

// Fingerprint identifies the first part of a text, up to some offset.
type Fingerprint struct {
	// Offset is the part's length. Head and Tail are the xxhash64 of its first and last 1024 bytes.
	Offset int64  `json:"offset"`
	Head   uint64 `json:"head,string"`
	Tail   uint64 `json:"tail,string"`
}

func (e *edges) fingerprint() Fingerprint {
	if e.size == 0 {
		return Fingerprint{}
	}
	return Fingerprint{Offset: e.size, Head: xxhash.Sum64(e.head), Tail: xxhash.Sum64(e.tail)}
}
