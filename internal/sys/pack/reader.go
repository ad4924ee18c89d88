// Package pack reads and writes compressed data. It recognises what it reads by the first bytes, and chooses what it
// writes by a file's name. It also recognises archives and other files that are not text, and says what reads them.
package pack

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"
)

// MaxMagic is the most bytes that Sniff needs.
const MaxMagic = 15

// These are the first bytes of the formats that are known both by their content and by a file's name.
const (
	gzipMagic     = "\x1f\x8b\x08"
	zstdMagic     = "\x28\xb5\x2f\xfd"
	xzMagic       = "\xfd7zXZ\x00"
	lz4Magic      = "\x04\x22\x4d\x18"
	lzipMagic     = "LZIP\x01"
	zipMagic      = "PK\x03\x04"
	sevenZipMagic = "7z\xbc\xaf\x27\x1c"
)

// magic is the first bytes of a format. Where mask has a byte, only the bits that are set in it are compared.
type magic struct{ bytes, mask string }

// match reports whether head starts with m, and whether it is too short to tell.
func (m magic) match(head []byte) (found, undecided bool) {
	for i := range len(m.bytes) {
		if i == len(head) {
			return false, true
		}
		bits := byte(0xff)
		if i < len(m.mask) {
			bits = m.mask[i]
		}
		if head[i]&bits != m.bytes[i] {
			return false, false
		}
	}
	return true, false
}

func (m magic) starts(head []byte) bool {
	found, _ := m.match(head)
	return found
}

// Sniff reports whether head is the start of compressed data, and whether more bytes could change that.
func Sniff(head []byte) (packed, undecided bool) {
	found, undecided := sniff(head)
	return found != nil, undecided
}

func sniff(head []byte) (found *decoder, undecided bool) {
	for i, p := range decoders {
		matched, short := p.magic.match(head)
		if matched {
			return &decoders[i], false
		}
		undecided = undecided || short
	}
	return nil, undecided
}

// NewReader returns a reader of what r holds, decompressed once if it is gzip, zstd, xz or bzip2.
// It reads nothing until it is read, and waits for no more than it must.
func NewReader(r io.Reader) io.Reader { return newUnpacker(r) }

type unpacker struct {
	source *source
	in     *bufio.Reader
	// decoder is nil for data that is not packed.
	decoder *decoder
	// out is nil until the first bytes have been seen.
	out io.Reader
	err error
}

func newUnpacker(r io.Reader) *unpacker {
	s := &source{in: r}
	return &unpacker{source: s, in: bufio.NewReaderSize(s, 64<<10)}
}

func (u *unpacker) Read(p []byte) (n int, err error) {
	for n == 0 && u.err == nil && len(p) > 0 {
		if u.out == nil {
			u.err = u.explain(u.start())
			continue
		}
		n, err = u.out.Read(p)
		if errors.Is(err, errOtherBytes) {
			u.out = nil
		} else {
			u.err = u.explain(err)
		}
	}
	if n > 0 {
		return n, nil
	}
	return 0, u.err
}

// start chooses the reader for what comes next: at the start, or behind packed data.
func (u *unpacker) start() error {
	if u.decoder != nil {
		if err := skipPadding(u.in); err != nil {
			return err
		}
	}
	found, err := u.peekDecoder()
	switch {
	case err != nil:
		return err
	case found != nil:
		u.decoder = found
		u.out, err = found.open(u.in)
		return err
	case u.decoder != nil:
		return errStrayBytes
	}
	u.out = u.in
	return nil
}

// peekDecoder returns the decoder for the next bytes, or nil if they are not compressed.
func (u *unpacker) peekDecoder() (*decoder, error) {
	for size := 1; ; size++ {
		head, err := u.in.Peek(size)
		found, undecided := sniff(head)
		switch {
		case !undecided:
			return found, nil
		case errors.Is(err, io.EOF) && u.decoder == nil && !isBrokenMagic(head):
			return nil, nil
		case err != nil:
			return nil, unexpected(err)
		}
	}
}

// isBrokenMagic reports whether input that ends within a magic was cut short. A few letters, or a line, are text.
func isBrokenMagic(head []byte) bool {
	return len(head) > 1 && !utf8.Valid(head) || len(head) >= len("BZh91AY&SY") && !bytes.HasSuffix(head, []byte("\n"))
}

// skipPadding skips the NUL bytes with which tapes and dd fill a block. It returns io.EOF if nothing follows.
func skipPadding(in *bufio.Reader) error {
	for {
		b, err := in.ReadByte()
		if err != nil {
			return err
		}
		if b != 0 {
			return in.UnreadByte()
		}
	}
}

// explain puts a decompressor's error in the user's terms.
func (u *unpacker) explain(err error) error {
	_, refused := errors.AsType[*NotText](err)
	switch {
	case err == nil || refused || errors.Is(err, io.EOF):
		return err
	case u.source.err != nil && errors.Is(err, u.source.err):
		return err // The fault is not in this data, but in what it is read from.
	case u.decoder == nil:
		return fmt.Errorf("the compressed data is cut short: %w", err)
	}
	return u.decoder.explain(err)
}

// source repeats the error that ended a reader, since a terminal reports its end only once.
type source struct {
	in  io.Reader
	err error
}

func (s *source) Read(p []byte) (n int, err error) {
	if s.err == nil {
		n, s.err = s.in.Read(p)
	}
	return n, s.err
}

// maxLayers bounds the memory that unpacking takes, and stops a file that unpacks to itself.
const maxLayers = 3

// NewText is NewReader for input that must be text. It also unpacks what was packed twice, and fails with a *NotText on an
// archive or the like, packed or not.
func NewText(r io.Reader) io.Reader { return &text{in: r} }

type text struct {
	in      io.Reader
	started bool
	// layers are the packings that are taken off, outermost first.
	layers []string
	head   []byte
	err    error
}

func (t *text) Read(p []byte) (int, error) {
	if !t.started {
		t.started, t.err = true, t.start()
	}
	if t.err != nil {
		return 0, t.err
	}
	n, err := t.in.Read(p)
	// The head is checked as it passes, since the first lines of a trickle cannot wait until it is whole.
	if len(t.head) < HeadSize {
		t.head = append(t.head, p[:min(n, HeadSize-len(t.head))]...)
		t.err = Check(t.head, t.layers...)
		if t.err != nil {
			return 0, t.err
		}
	}
	return n, err
}

// IsPlain reports whether r, which NewText made, has found nothing to unpack. A read of r then reads its input once at most.
func IsPlain(r io.Reader) bool {
	t, ok := r.(*text)
	return ok && t.started && len(t.layers) == 0
}

// start stacks unpackers on the input, until the last one finds nothing to unpack.
func (t *text) start() error {
	for {
		u := newUnpacker(t.in)
		err := u.explain(u.start())
		if refusal, ok := errors.AsType[*NotText](err); ok && refusal.layers == nil {
			refusal.layers = t.layers
		}
		t.in = u
		if err != nil || u.decoder == nil {
			return err
		}
		if len(t.layers) == maxLayers {
			return fmt.Errorf("it is packed more than %d times over; pipe it through %s -dc", maxLayers, t.layers[0])
		}
		t.layers = append(t.layers, u.decoder.name)
	}
}
