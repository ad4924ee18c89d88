package pack

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
	"path/filepath"
	"strings"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

// MaxMember is the most text that goes into one member.
const MaxMember = 2 << 20

// Packing is the kind of compression that the end of a file's name promises.
//
// Such a file is a row of members, each of which unpacks alone. Every write adds whole
// members. So the file is valid at each length that it can be cut back to, it can be
// added to, members can be made on several cores, and no file needs memory of its own.
type Packing struct {
	// magic starts each member, and Command is the program that makes such files.
	magic, Command string
	// member compresses text into one member, and Unpack reads members. They are nil unless the packing is Writable.
	member func(dst, text []byte) []byte
	Unpack func(io.Reader) (io.Reader, error)
}

var (
	gzipPacking = &Packing{magic: gzipMagic, Command: "gzip", member: packGzip, Unpack: unpackGzip}
	zstdPacking = &Packing{magic: zstdMagic, Command: "zstd", member: packZstd, Unpack: unpackZstd}

	packings = map[string]*Packing{
		".gz": gzipPacking, ".gzip": gzipPacking, ".zst": zstdPacking, ".zstd": zstdPacking,
		".xz":   {magic: xzMagic, Command: "xz"},
		".lzma": {magic: "\x5d\x00\x00", Command: "lzma"},
		".lz":   {magic: lzipMagic, Command: "lzip"},
		".bz2":  {magic: "BZh", Command: "bzip2"},
		".lz4":  {magic: lz4Magic, Command: "lz4"},
		".zip":  {magic: zipMagic, Command: "zip"},
		".7z":   {magic: sevenZipMagic, Command: "7z"},
	}
)

// ByName returns the packing that a name promises, or nil, and the name less that ending.
func ByName(name string) (p *Packing, stem string) {
	ending := filepath.Ext(name)
	p = packings[strings.ToLower(ending)]
	if p == nil {
		return nil, name
	}
	return p, strings.TrimSuffix(name, ending)
}

// Writable reports whether Pack and Unpack work for p, which may be nil.
func (p *Packing) Writable() bool { return p != nil && p.member != nil }

// Check fails unless p is nil or Writable. name is the name of the file, for the message.
func (p *Packing) Check(name string) error {
	if p == nil || p.Writable() {
		return nil
	}
	return fmt.Errorf("%s: only gzip and zstd can be written; end the name in .gz or .zst, or write plain text and give that to %s", name, p.Command)
}

// Starts reports whether data is the start of a member.
func (p *Packing) Starts(data []byte) bool { return bytes.HasPrefix(data, []byte(p.magic)) }

// MayStart is like Starts, but also true of a member that was torn within its magic.
func (p *Packing) MayStart(data []byte) bool {
	return strings.HasPrefix(p.magic, string(data[:min(len(data), len(p.magic))]))
}

// Pack appends text to dst as one member or more. It is safe for concurrent use.
func (p *Packing) Pack(dst, text []byte) []byte {
	for len(text) > MaxMember {
		dst, text = p.member(dst, text[:MaxMember]), text[MaxMember:]
	}
	return p.member(dst, text)
}

var gzipWriters = sync.Pool{New: func() any {
	w, _ := gzip.NewWriterLevel(nil, 6) // It fails only on a level that does not exist.
	return w
}}

func packGzip(dst, text []byte) []byte {
	w, _ := gzipWriters.Get().(*gzip.Writer)
	defer gzipWriters.Put(w)
	member := bytes.NewBuffer(dst)
	w.Reset(member)
	// A Buffer takes all that it is given.
	_, _ = w.Write(text)
	_ = w.Close()
	return member.Bytes()
}

var zstdWriters = sync.Pool{New: func() any {
	// It fails only on options that are out of range.
	w, _ := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(MaxMember), zstd.WithZeroFrames(true))
	return w
}}

func packZstd(dst, text []byte) []byte {
	w, _ := zstdWriters.Get().(*zstd.Encoder)
	defer zstdWriters.Put(w)
	return w.EncodeAll(text, dst)
}

// Unlike NewReader, these two allow no padding behind the last member, since it would hide any members added later.

func unpackGzip(r io.Reader) (io.Reader, error) {
	return gzip.NewReader(bufio.NewReaderSize(r, 32<<10))
}

func unpackZstd(r io.Reader) (io.Reader, error) {
	// With a concurrency of one the decoder starts no goroutine, and so needs no Close.
	d, err := zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindow))
	return struct{ io.Reader }{d}, err
}

// lastMemberSize is the most that one of our members takes, even if its text does not shrink.
const lastMemberSize = MaxMember + 64<<10

// lastBytes returns as much of a file's end as its last member may take, but nothing before from.
func lastBytes(file io.ReaderAt, from, size int64) ([]byte, error) {
	data := make([]byte, min(max(size-from, 0), lastMemberSize))
	_, err := file.ReadAt(data, size-int64(len(data)))
	return data, err
}

// starts yields the last few places in data at which a member may start, from the end back.
func (p *Packing) starts(data []byte) iter.Seq[int] {
	return func(yield func(int) bool) {
		for at, tries := len(data)-1, 8; at >= 0 && tries > 0; at-- {
			if data[at] == p.magic[0] && p.MayStart(data[at:]) {
				tries--
				if !yield(at) {
					return
				}
			}
		}
	}
}

// TailOf returns the last n bytes of the text in a file, or an error if the file does not end with a whole member. To read
// all of a large file would take long, so it first looks for a member near the end, after the offset from.
func (p *Packing) TailOf(file io.ReaderAt, from, size int64, n int) ([]byte, error) {
	if size == 0 {
		return nil, nil
	}
	data, err := lastBytes(file, from, size)
	if err != nil {
		return nil, err
	}
	n = max(n, 1)
	for at := range p.starts(data) {
		tail, err := p.readTail(bytes.NewReader(data[at:]), n)
		if err == nil && len(tail) >= n {
			return tail, nil
		}
	}
	return p.readTail(io.NewSectionReader(file, 0, size), n)
}

// readTail unpacks members, and returns the last n bytes of their text, or of what comes before an error.
func (p *Packing) readTail(members io.Reader, n int) ([]byte, error) {
	text, err := p.Unpack(members)
	if err != nil {
		return nil, err
	}
	w := tailWriter{limit: n}
	_, err = io.Copy(&w, text)
	return w.tail, err
}

// tailWriter keeps the last bytes that it is given.
type tailWriter struct {
	tail  []byte
	limit int
}

func (w *tailWriter) Write(p []byte) (int, error) {
	w.tail = append(w.tail, p[max(0, len(p)-w.limit):]...)
	w.tail = w.tail[max(0, len(w.tail)-w.limit):]
	return len(p), nil
}

// TornMember finds where the last member of a file starts, and what can be read of it, if a crash has cut it short. cause
// is the error of TailOf. A member that is larger than those of Pack is never reported as torn.
func (p *Packing) TornMember(file io.ReaderAt, size int64, cause error) (start int64, text []byte, torn bool) {
	data, err := lastBytes(file, 0, size)
	if err != nil || !errors.Is(cause, io.ErrUnexpectedEOF) {
		return 0, nil, false
	}
	for at := range p.starts(data) {
		text, err := p.readTail(bytes.NewReader(data[at:]), MaxMember+1)
		if !errors.Is(err, io.ErrUnexpectedEOF) || len(text) > MaxMember || p.endsInStrayBytes(data[at:]) {
			continue
		}
		start = size - int64(len(data)-at)
		if _, err := p.TailOf(file, 0, start, 1); err == nil {
			return start, text, true
		}
	}
	return 0, nil, false
}

// endsInStrayBytes reports whether data is whole members and a few other bytes, which would pass for a torn header.
func (p *Packing) endsInStrayBytes(data []byte) bool {
	const headerSize = 10
	for n := len(data) - 1; n > max(0, len(data)-headerSize); n-- {
		if _, err := p.readTail(bytes.NewReader(data[:n]), 1); err == nil {
			return true
		}
	}
	return false
}
