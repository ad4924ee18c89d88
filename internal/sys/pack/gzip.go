package pack

import (
	"bufio"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/gzip"
)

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
