package follow

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"io"
	"os"
	"slices"

	"golang.org/x/sys/unix"
	"golang.org/x/text/transform"

	"shellstreaming/internal/record/charset"
	"shellstreaming/internal/unpack"
)

// edgeSize is how much of each end of a text identifies it. State files depend on it.
const edgeSize = 1024

// ErrChanged says that a file no longer holds what was read from it.
var ErrChanged = errors.New("it was truncated or replaced while it was read")

// edges is the length of a text, and its first and last bytes.
type edges struct {
	size       int64
	head, tail []byte
	// cutShort says that it ends where the packed data breaks off.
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

// raw reads a file up to a limit, and fails rather than go on in other content.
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
	// Checked afterwards, so that no truncation can slip in between.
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

// openText starts on the first size bytes of file.
func (c *Config) openText(file *os.File, size int64) (*text, error) {
	t := &text{raw: &raw{file: file, limit: size}, base: -1}
	var magic [unpack.MaxMagic]byte
	n, _ := file.ReadAt(magic[:min(size, unpack.MaxMagic)], 0) // the next read meets the same error
	packed, undecided := unpack.Sniff(magic[:n])
	if t.Reader, t.packed = t.raw, packed; t.packed {
		t.Reader = unpack.NewReader(t.raw)
	} else if c.Follow && (undecided || charset.Undecided(magic[:n])) {
		t.raw.limit = 0
	} else if magic == [unpack.MaxMagic]byte{} {
		t.raw.at, _ = file.Seek(0, unix.SEEK_DATA)
	}
	in := bufio.NewReader(t.Reader)
	head, err := in.Peek(4)
	encoding, mark := charset.Sniff(head)
	if mark > 0 {
		_, err = in.Discard(mark)
	} else if err == nil || isEnd(err) {
		err = skipHole(in, c.MinHole, t.raw.at > int64(in.Buffered()) && !t.packed)
	}
	if err != nil && !isEnd(err) {
		return nil, err
	}
	switch encoding = cmp.Or(encoding, c.Encoding); {
	case !charset.IsUTF8(encoding):
		e, err := charset.Lookup(encoding)
		if err != nil {
			return nil, err
		}
		t.Reader = &decoder{in: in, to: e.NewDecoder(), final: t.packed || !c.Follow}
	case t.packed:
		t.Reader = in
	default:
		t.base = t.raw.at - int64(in.Buffered())
		t.raw.at, t.raw.last = t.base, nil
	}
	return t, nil
}

// skipHole passes the NUL bytes that a writer leaves when it goes on at its old offset in a truncated file.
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

// measure reads a new text up to limit or to its end, and returns the edges of that.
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
		if e.add(buf[:n]); isEnd(err) {
			e.cutShort = errors.Is(err, io.ErrUnexpectedEOF)
			break
		} else if err != nil {
			return e, err
		}
	}
	return e, nil
}

// decoder converts to UTF-8. Unlike transform.Reader it can go on after io.EOF,
// and keeps half a character until then, unless that end is final.
type decoder struct {
	in       io.Reader
	to       transform.Transformer
	final    bool
	src, dst []byte
	out      []byte // what is left of dst
}

func (d *decoder) Read(p []byte) (int, error) {
	const size = 4 << 10
	if d.src == nil {
		d.src, d.dst = make([]byte, 0, size), make([]byte, 4*size)
	}
	for len(d.out) == 0 {
		n, readErr := d.in.Read(d.src[len(d.src):size])
		d.src = d.src[:len(d.src)+n]
		made, used, err := d.to.Transform(d.dst, d.src, d.final && errors.Is(readErr, io.EOF))
		if err != nil && !errors.Is(err, transform.ErrShortSrc) && !errors.Is(err, transform.ErrShortDst) {
			return 0, err
		}
		d.src, d.out = slices.Delete(d.src, 0, used), d.dst[:made]
		if made == 0 && readErr != nil {
			return 0, readErr
		}
	}
	n := copy(p, d.out)
	d.out = d.out[n:]
	return n, nil
}
