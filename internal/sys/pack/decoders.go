package pack

import (
	"bufio"
	"compress/bzip2"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/therootcompany/xz"
)

// maxWindow limits a decoder's memory. It is the default limit of zstd(1), and twice what xz -9 needs.
const maxWindow = 128 << 20

// decoder reads one kind of compression. Its name is that of the program which makes it.
type decoder struct {
	name  string
	magic magic
	// open returns a reader of one stream and all that are joined to it.
	open func(*bufio.Reader) (io.Reader, error)
}

// errOtherBytes says that packed data has ended properly, but more input follows.
var errOtherBytes = errors.New("other bytes follow")

// skippable starts a frame that holds no text. zstd and lz4 have the same 16 kinds of those.
var skippable = magic{bytes: "\x50\x2a\x4d\x18", mask: "\xf0"}

var decoders = []decoder{
	{"gzip", magic{bytes: gzipMagic}, openGzip},
	{"zstd", magic{bytes: zstdMagic}, openZstd},
	{"zstd", skippable, openZstd},
	{"xz", magic{bytes: xzMagic}, openXz},
	// A text could start with these letters, but behind the checksum of a block comes a control character.
	{"bzip2", magic{bytes: "BZh01AY&SY\x00\x00\x00\x00\x00", mask: "\xff\xff\xff\xf0\xff\xff\xff\xff\xff\xff\x00\x00\x00\x00\x78"}, openBzip2},
	// This is a stream with no blocks.
	{"bzip2", magic{bytes: "BZh0\x17rE8P\x90", mask: "\xff\xff\xff\xf0"}, openBzip2},
}

func openZstd(in *bufio.Reader) (io.Reader, error) {
	if err := skipFrames(in); err != nil {
		return nil, err
	}
	if head, _ := in.Peek(4); lz4.is(head) {
		return nil, &NotText{kind: &lz4}
	}
	d, err := unpackZstd(in)
	return &streams{Reader: d, in: in, noMagic: zstd.ErrMagicMismatch}, err
}

// skipFrames skips skippable frames, since only what comes behind them tells zstd from lz4.
func skipFrames(in *bufio.Reader) error {
	const headerSize = 8
	for {
		head, err := in.Peek(headerSize)
		if !skippable.starts(head) {
			return nil
		}
		if err == nil {
			_, err = io.CopyN(io.Discard, in, headerSize+int64(binary.LittleEndian.Uint32(head[4:])))
		}
		if err != nil {
			return unexpected(err)
		}
	}
}

// openXz needs no help with padding, which is part of that format.
func openXz(in *bufio.Reader) (io.Reader, error) { return xz.NewReader(in, maxWindow) }

func openBzip2(in *bufio.Reader) (io.Reader, error) {
	return &streams{Reader: bzip2.NewReader(in), in: in, noMagic: bzip2.StructuralError("bad magic value in continuation file")}, nil
}

// streams wraps a decompressor that fails with noMagic when the bytes after a stream do not start another.
type streams struct {
	io.Reader
	in      *bufio.Reader
	noMagic error
}

func (s *streams) Read(p []byte) (int, error) {
	n, err := s.Reader.Read(p)
	if !errors.Is(err, s.noMagic) {
		return n, err
	}
	// The decompressor has consumed a few of those bytes. The last of them tells padding from anything else.
	_ = s.in.UnreadByte()
	if last, _ := s.in.Peek(1); string(last) != "\x00" {
		return n, errStrayBytes
	}
	return n, errOtherBytes
}

// errStrayBytes says that packed data is followed by bytes that are neither packed nor padding.
var errStrayBytes = errors.New("stray bytes follow")

func (d *decoder) explain(err error) error {
	switch {
	case errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, xz.ErrBuf):
		return fmt.Errorf("the %s data is cut short: %w", d.name, io.ErrUnexpectedEOF)
	case errors.Is(err, errStrayBytes):
		return fmt.Errorf("the %s data is followed by bytes that are not %[1]s; to leave them out, pipe it through %[1]s -dc", d.name)
	case errors.Is(err, xz.ErrMemlimit):
		return fmt.Errorf("it needs over %dM to unpack: %w; pipe it through xz -dc", maxWindow>>20, err)
	case errors.Is(err, xz.ErrOptions), errors.Is(err, xz.ErrUnsupportedCheck):
		return errors.New("the xz data has a filter or a check that is not known here; pipe it through xz -dc")
	case errors.Is(err, zstd.ErrWindowSizeExceeded), errors.Is(err, zstd.ErrDecoderSizeExceeded):
		return fmt.Errorf("it needs over %dM to unpack: %w; pipe it through zstd -dc --long=31", maxWindow>>20, err)
	case errors.Is(err, zstd.ErrUnknownDictionary):
		return errors.New("the zstd data was packed with a dictionary; pipe it through zstd -dc -D DICTIONARY")
	}
	return fmt.Errorf("the %s data is damaged: %w", d.name, err)
}

// unexpected turns io.EOF into io.ErrUnexpectedEOF, for reads of bytes that the format requires.
func unexpected(err error) error {
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}

// These flags of a member's header say which parts it has, as in RFC 1952.
const (
	hasHeaderSum = 1 << (iota + 1)
	hasExtra
	hasName
	hasComment
	reservedFlags = 0xe0
)

// gzipReader reads the members of a gzip file. The libraries' own readers refuse a name or comment
// of 512 bytes, and on a pipe hold back the end of a member until the next one starts.
type gzipReader struct {
	in      *bufio.Reader
	inflate io.ReadCloser
	// inMember says that a header has been read, and its trailer has not.
	inMember  bool
	sum, size uint32
}

func openGzip(in *bufio.Reader) (io.Reader, error) {
	return &gzipReader{in: in, inflate: flate.NewReader(in)}, nil
}

func (z *gzipReader) Read(p []byte) (int, error) {
	if !z.inMember {
		if head, _ := z.in.Peek(len(gzipMagic)); string(head) != gzipMagic {
			return 0, errOtherBytes
		}
		if err := z.startMember(); err != nil {
			return 0, unexpected(err)
		}
	}
	n, err := z.inflate.Read(p)
	z.sum, z.size = crc32.Update(z.sum, crc32.IEEETable, p[:n]), z.size+uint32(n)
	if errors.Is(err, io.EOF) {
		err = unexpected(z.endMember())
	}
	return n, err
}

// startMember skips a member's header. Nothing in it affects the text, which has a checksum of its own.
func (z *gzipReader) startMember() error {
	var fixed [10]byte
	if _, err := io.ReadFull(z.in, fixed[:]); err != nil {
		return err
	}
	flags := fixed[3]
	if flags&reservedFlags != 0 {
		return gzip.ErrHeader
	}
	if flags&hasExtra != 0 {
		size, err := z.in.Peek(2)
		if err != nil {
			return err
		}
		if _, err := z.in.Discard(2 + int(binary.LittleEndian.Uint16(size))); err != nil {
			return err
		}
	}
	for _, part := range []byte{hasName, hasComment} {
		if flags&part != 0 {
			if err := skipString(z.in); err != nil {
				return err
			}
		}
	}
	if flags&hasHeaderSum != 0 {
		if _, err := z.in.Discard(2); err != nil {
			return err
		}
	}
	z.inMember, z.sum, z.size = true, 0, 0
	return z.inflate.(flate.Resetter).Reset(z.in, nil)
}

// skipString skips all bytes up to and including the next NUL.
func skipString(in *bufio.Reader) error {
	for {
		if _, err := in.ReadSlice(0); !errors.Is(err, bufio.ErrBufferFull) {
			return err
		}
	}
}

func (z *gzipReader) endMember() error {
	var trailer [8]byte
	if _, err := io.ReadFull(z.in, trailer[:]); err != nil {
		return err
	}
	if binary.LittleEndian.Uint32(trailer[:]) != z.sum || binary.LittleEndian.Uint32(trailer[4:]) != z.size {
		return gzip.ErrChecksum
	}
	z.inMember = false
	return nil
}
