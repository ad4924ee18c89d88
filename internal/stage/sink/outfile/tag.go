package outfile

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"

	"github.com/cespare/xxhash/v2"
	"golang.org/x/sys/unix"

	"shellstreaming/internal/frame"
)

const (
	tagVersion    = 1
	attribute     = "user.shellstreaming"
	sidecarSuffix = ".ss-tag"
)

// tag says which of a file's bytes a lineage wrote. It is stored little-endian,
// in an extended attribute, or in .NAME.ss-tag where there are none. It is small
// enough to lie in an inode.
type tag struct {
	Version uint8
	// Created says that the lineage made the file. Mixed says that Base has been moved past another writer's bytes.
	Created, Mixed bool
	// Unnoted says that the file may hold more than its last note says: it is still open, or its run crashed.
	Unnoted bool
	// Name is a hash of the file's name in its Set: a renamed file is not the lineage's to cut.
	Name    uint32
	Lineage frame.ID
	// Seq is how many notes the lineage had written when it first opened the file.
	Seq uint32
	// Run is the run that holds the lock.
	Run uint32
	// The lineage wrote the bytes from Base to From, and then began a write of Pending bytes that start with Head.
	Base, From int64
	Pending    uint32
	Head       [8]byte
}

func nameSum(name string) uint32 { return uint32(xxhash.Sum64String(name)) }

func sidecarOf(path string) string {
	dir, name := filepath.Split(path)
	return dir + "." + name + sidecarSuffix
}

// writeTag stores the tag, with p as the write that comes next. p is nil if none does.
func (f *File) writeTag(p []byte) error {
	f.tag.From, f.tag.Pending, f.tag.Head = f.size, uint32(len(p)), [8]byte{}
	copy(f.tag.Head[:], p)
	data, err := binary.Append(nil, binary.LittleEndian, &f.tag)
	if err != nil {
		return err
	}
	if !f.sidecar {
		if unix.Fsetxattr(int(f.file.Fd()), attribute, data, 0) == nil {
			return nil
		}
		f.sidecar = true
		_ = unix.Fremovexattr(int(f.file.Fd()), attribute)
	}
	side, err := os.OpenFile(sidecarOf(f.path), os.O_WRONLY|os.O_CREATE|unix.O_NOFOLLOW, 0o666)
	if err == nil {
		defer side.Close()
		_, err = side.Write(data)
	}
	if err != nil {
		return fmt.Errorf("cannot record how much of %s is written: %w", f.path, err)
	}
	return nil
}

func tagOf(path string) (t tag, ok bool) {
	data := make([]byte, 256)
	n, err := unix.Getxattr(path, attribute, data)
	if err == nil {
		data = data[:n]
	} else {
		data, err = os.ReadFile(sidecarOf(path))
	}
	if err != nil {
		return t, false
	}
	_, err = binary.Decode(data, binary.LittleEndian, &t)
	return t, err == nil && t.Version == tagVersion
}

// ownsAll reports whether the lineage wrote all the bytes of the file from t.Base up to size, its end.
func (t tag) ownsAll(file *os.File, size int64) bool {
	done := size - t.From
	if done <= 0 {
		// The last write never began, or a power cut took it and some before it.
		return size >= t.Base
	}
	// A write that is killed half-way stops at the edge of a block.
	if done > int64(t.Pending) || done < int64(t.Pending) && size%512 != 0 {
		return false
	}
	head := make([]byte, min(done, int64(len(t.Head))))
	_, err := file.ReadAt(head, t.From)
	return err == nil && bytes.HasPrefix(t.Head[:], head)
}

func (f *File) remove() {
	_ = os.Remove(f.path)
	_ = os.Remove(sidecarOf(f.path))
}

// claim tags the file as the lineage's. Unless the file was resumed, what it holds now will never be cut.
func (f *File) claim() error {
	if t, ok := tagOf(f.path); ok && f.resumed && t.Lineage == f.id && t.Base <= f.size {
		// The old tag must stay: until the next checkpoint is stored, a restart would use the same note again.
		f.tag = t
	} else {
		f.tag = tag{Version: tagVersion, Created: f.tag.Created, Lineage: f.id, Base: f.size, Seq: f.seq, Name: nameSum(f.name)}
	}
	f.tag.Run, f.tag.Unnoted, f.dirty, f.writtenBack = f.run, true, true, f.size
	return f.writeTag(nil)
}
