package login

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io"
	"math/bits"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"
)

const copyPrefix = "ss-shell-"

// A program is the file that this process runs.
type program struct {
	file *os.File
	size int64
	name string // of a copy in a cache
	sum  string // as cksum prints it
}

// openSelf opens the running program. On Linux that works even if its file has been replaced since.
func openSelf() (*os.File, error) {
	if runtime.GOOS == "linux" {
		return os.Open("/proc/self/exe")
	}
	path, err := os.Executable()
	if err != nil {
		return nil, err
	}
	return os.Open(path)
}

func readProgram() (*program, error) {
	file, err := openSelf()
	if err != nil {
		return nil, err
	}
	hash, sum := xxhash.New(), new(cksum)
	size, err := io.Copy(io.MultiWriter(hash, sum), file)
	if err != nil {
		_ = file.Close()
		return nil, err
	}
	return &program{file: file, size: size, name: fmt.Sprintf("%s%016x", copyPrefix, hash.Sum64()), sum: sum.String()}, nil
}

// markUsed notes the time on this program's file, if that is a copy in the cache, so that start.sh keeps it.
func markUsed() {
	if path := os.Args[0]; strings.HasPrefix(filepath.Base(path), copyPrefix) {
		_ = os.Chtimes(path, time.Time{}, time.Now()) // at worst the program is sent again
	}
}

// cksum computes what cksum(1) does, which is the only checksum that every host has. Its CRC is the mirror image of the
// one for which hash/crc32 has fast code, so the bits of each byte are reversed on the way in.
type cksum struct {
	crc      uint32
	size     uint64
	mirrored []byte
}

func (c *cksum) Write(p []byte) (int, error) {
	c.mirrored = append(c.mirrored[:0], p...)
	rest := c.mirrored
	for ; len(rest) >= 8; rest = rest[8:] {
		binary.BigEndian.PutUint64(rest, bits.Reverse64(binary.LittleEndian.Uint64(rest)))
	}
	for i, b := range rest {
		rest[i] = bits.Reverse8(b)
	}
	c.crc = ^crc32.Update(^c.crc, crc32.IEEETable, c.mirrored)
	c.size += uint64(len(p))
	return len(p), nil
}

func (c *cksum) String() string {
	crc := ^c.crc
	for n := c.size; n > 0; n >>= 8 {
		crc = crc32.Update(crc, crc32.IEEETable, []byte{bits.Reverse8(byte(n))})
	}
	return fmt.Sprintf("%d %d", bits.Reverse32(crc), c.size)
}

// system returns a shell pattern for what uname -sm prints on the hosts that can run this program.
func system() string {
	kernel := map[string]string{"linux": "Linux", "darwin": "Darwin", "freebsd": "FreeBSD"}[runtime.GOOS]
	machine, ok := map[string]string{"amd64": "[xa][8m][6d]*64", "arm64": "a*r*64", "386": "i?86", "arm": "armv*"}[runtime.GOARCH]
	if !ok {
		machine = runtime.GOARCH
	}
	return kernel + " " + machine
}
