// Package unpack knows compressed data by its first bytes, and unpacks it.
package unpack

import (
	"bufio"
	"bytes"
	"compress/bzip2"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/therootcompany/xz"
)

// maxWindow is the most memory that zstd itself gives a file unasked, and twice what xz -9 needs.
const maxWindow = 128 << 20

// packing is a kind of file that is not text as it stands.
type packing struct {
	// A question mark in magic stands for any byte.
	name, magic string
	open        func(io.Reader) (io.Reader, error)
	// cure is for those with no open.
	cure string
}

var packings = []packing{
	{name: "gzip", magic: "\x1f\x8b\x08", open: openGzip},
	{name: "zstd", magic: "\x28\xb5\x2f\xfd", open: openZstd},
	{name: "zstd", magic: "\x50\x2a\x4d\x18", open: openZstd}, // as pzstd starts it
	{name: "xz", magic: "\xfd7zXZ\x00", open: openXz},
	{name: "bzip2", magic: "BZh?1AY&SY", open: openBzip2},
	{name: "bzip2", magic: "BZh?\x17rE8P\x90", open: openBzip2}, // of an empty file
	{name: "frames", magic: "\x89SSF\r\n", cure: "give it straight to the next tool, with -i"},
}

// MaxMagic is the most bytes that Sniff needs.
const MaxMagic = 10

func openGzip(r io.Reader) (io.Reader, error) { return gzip.NewReader(bufio.NewReaderSize(r, 64<<10)) }

func openZstd(r io.Reader) (io.Reader, error) {
	// With a concurrency of one it starts no goroutine, and so needs no Close.
	d, err := zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindow))
	return struct{ io.Reader }{d}, err
}

func openXz(r io.Reader) (io.Reader, error) { return xz.NewReader(r, maxWindow) }

func openBzip2(r io.Reader) (io.Reader, error) {
	return bzip2.NewReader(bufio.NewReaderSize(r, 64<<10)), nil
}

// Sniff reports whether head is the start of something that is not text as it stands, and whether more bytes could change that.
func Sniff(head []byte) (packed, undecided bool) {
	found, undecided := sniff(head)
	return found != nil, undecided
}

// sniff returns the packing that head starts with, if any, and whether more bytes could change that.
func sniff(head []byte) (found *packing, undecided bool) {
	for i, p := range packings {
		n := 0
		for n < min(len(head), len(p.magic)) && (head[n] == p.magic[n] || p.magic[n] == '?') {
			n++
		}
		if n == len(p.magic) {
			return &packings[i], false
		}
		undecided = undecided || n == len(head)
	}
	return nil, undecided
}

// NewReader returns a reader of what r holds, decompressed if it is gzip, zstd, xz or bzip2.
// It reads nothing until it is read, and waits for no more than it must.
func NewReader(r io.Reader) io.Reader { return &unpacker{in: r} }

type unpacker struct {
	in      io.Reader
	packing *packing
	started bool
	err     error
}

func (u *unpacker) Read(p []byte) (n int, err error) {
	if !u.started {
		u.started, u.err = true, u.start()
	}
	if u.err != nil {
		return 0, u.err
	}
	n, err = u.in.Read(p)
	return n, u.explain(err)
}

func (u *unpacker) start() (err error) {
	head := make([]byte, 0, 64<<10)
	for undecided := true; undecided && err == nil; {
		var n int
		n, err = u.in.Read(head[len(head):cap(head)])
		head = head[:len(head)+n]
		u.packing, undecided = sniff(head)
	}
	if err != nil {
		u.in = &unpacker{started: true, err: err} // a terminal tells of its end only once
	}
	switch u.in = io.MultiReader(bytes.NewReader(head), u.in); {
	case u.packing == nil:
		return nil
	case u.packing.open == nil:
		return fmt.Errorf("it is %s, not text; %s", u.packing.name, u.packing.cure)
	}
	u.in, err = u.packing.open(u.in)
	return u.explain(err)
}

func (u *unpacker) explain(err error) error {
	switch {
	case u.packing == nil || err == nil || errors.Is(err, io.EOF):
		return err
	case errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, xz.ErrBuf):
		return fmt.Errorf("the %s data is cut short: %w", u.packing.name, io.ErrUnexpectedEOF)
	case errors.Is(err, xz.ErrMemlimit):
		return fmt.Errorf("it needs over %dM to unpack: %w; pipe it through xz -dc", maxWindow>>20, err)
	case errors.Is(err, zstd.ErrWindowSizeExceeded), errors.Is(err, zstd.ErrDecoderSizeExceeded):
		return fmt.Errorf("it needs over %dM to unpack: %w; pipe it through zstd -dc --long=31", maxWindow>>20, err)
	}
	return fmt.Errorf("the %s data is damaged: %w", u.packing.name, err)
}
