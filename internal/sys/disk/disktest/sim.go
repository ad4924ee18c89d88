// Package disktest is a disk in memory, which can lose its power or fill up at any step.
package disktest

import (
	"errors"
	"io"
	"io/fs"
	"maps"
	"math"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"sync"
	"syscall"

	"shellstreaming/internal/sys/disk"
)

// ErrPowerCut is what every call returns once the power is off.
var ErrPowerCut = errors.New("simulated power cut")

// sector is the unit in which unsynced writes are kept or lost. It is small so that small writes tear too.
const sector = 32

// Sim is a disk.FS. Every folder exists. A step is a call that changes or syncs
// something; a test counts the Steps of a whole run, and then repeats the run
// with a fault at each.
type Sim struct {
	mu       sync.Mutex
	names    map[string]*inode
	durable  map[string]*inode
	unsynced []nameChange
	locks    map[string]bool

	steps, cutAt, fullAt int
	capacity             int64
}

// nameChange is a create (from is ""), a remove (to is "") or a rename.
type nameChange struct {
	from, to string
	node     *inode
}

func (c nameChange) apply(names map[string]*inode) {
	if names[c.from] == c.node {
		delete(names, c.from)
	}
	if c.to != "" {
		names[c.to] = c.node
	}
}

type inode struct{ data, synced []byte }

// New returns an empty disk with no limit.
func New() *Sim {
	return &Sim{names: map[string]*inode{}, durable: map[string]*inode{}, locks: map[string]bool{}, capacity: math.MaxInt64}
}

// Steps counts the steps so far.
func (s *Sim) Steps() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.steps
}

// CutPowerAt makes step n (from 1) and all later calls fail.
func (s *Sim) CutPowerAt(n int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.cutAt = n
}

// FillAt leaves only a few bytes free from step n (from 1) on. Removing files frees space, as SetCapacity does.
func (s *Sim) FillAt(n int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.fullAt = n
}

// SetCapacity sets the size of the disk, and calls off a FillAt.
func (s *Sim) SetCapacity(bytes int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.capacity, s.fullAt = bytes, 0
}

// Used is the sum of the files' sizes.
func (s *Sim) Used() int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.used()
}

func (s *Sim) used() (n int64) {
	for _, node := range s.names {
		n += int64(len(node.data))
	}
	return n
}

// Reboot cuts the power, if it is still on, and returns what the next boot
// finds. Each seed loses other parts of what was not synced: seed 0 all of it,
// and seed 1 none, as after kill -9.
func (s *Sim) Reboot(seed uint64) *Sim {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.steps = max(s.steps, 1)
	s.cutAt = s.steps
	rng := rand.New(rand.NewPCG(seed, 0))
	odds := []float64{0.5, 0.9, 0.99}[seed%3]
	keep := func() bool { return seed == 1 || seed != 0 && rng.Float64() < odds }

	names := maps.Clone(s.durable)
	for _, c := range s.unsynced {
		if keep() {
			c.apply(names)
		}
	}
	next := New()
	for _, name := range slices.Sorted(maps.Keys(names)) {
		node := names[name]
		size := len(node.synced)
		if keep() {
			size = len(node.data)
		} else if seed != 0 && len(node.data) > size {
			size += rng.IntN(len(node.data) - size)
		}
		data := make([]byte, size)
		copy(data, node.synced)
		for at := 0; at < min(size, len(node.data)); at += sector {
			if keep() {
				copy(data[at:min(at+sector, size)], node.data[at:])
			}
		}
		next.names[name] = &inode{data, slices.Clone(data)}
	}
	next.durable = maps.Clone(next.names)
	return next
}

// do runs one call under the lock.
func (s *Sim) do(op, path string, step bool, call func() error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if step {
		s.steps++
		if s.steps == s.fullAt {
			s.capacity = s.used() + int64(s.steps%sector)
		}
	}
	err := ErrPowerCut
	if s.cutAt == 0 || s.steps < s.cutAt {
		err = call()
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return &fs.PathError{Op: op, Path: path, Err: err}
	}
	return err
}

func (s *Sim) change(c nameChange) error {
	if c.node == nil {
		return fs.ErrNotExist
	}
	c.apply(s.names)
	s.unsynced = append(s.unsynced, c)
	return nil
}

// Open implements disk.FS.
func (s *Sim) Open(path string) (disk.File, error) {
	f := &file{s: s, path: path}
	return f, s.do("open", path, false, func() error {
		f.node = s.names[path]
		if f.node == nil {
			return fs.ErrNotExist
		}
		return nil
	})
}

// Create implements disk.FS.
func (s *Sim) Create(path string) (disk.File, error) {
	f := &file{s: s, path: path}
	return f, s.do("create", path, true, func() error {
		f.node = s.names[path]
		if f.node != nil {
			f.node.data = nil
			return nil
		}
		f.node = &inode{}
		return s.change(nameChange{to: path, node: f.node})
	})
}

// Rename implements disk.FS, within one folder.
func (s *Sim) Rename(from, to string) error {
	return s.do("rename", from, true, func() error { return s.change(nameChange{from, to, s.names[from]}) })
}

// Remove implements disk.FS.
func (s *Sim) Remove(path string) error {
	return s.do("remove", path, true, func() error { return s.change(nameChange{from: path, node: s.names[path]}) })
}

// MkdirAll implements disk.FS.
func (s *Sim) MkdirAll(dir string) error {
	return s.do("mkdir", dir, false, func() error { return nil })
}

// List implements disk.FS.
func (s *Sim) List(dir string) (names []string, err error) {
	err = s.do("list", dir, false, func() error {
		for path := range s.names {
			if filepath.Dir(path) == filepath.Clean(dir) {
				names = append(names, filepath.Base(path))
			}
		}
		return nil
	})
	slices.Sort(names)
	return names, err
}

// SyncDir implements disk.FS.
func (s *Sim) SyncDir(dir string) error {
	return s.do("sync", dir, true, func() error {
		s.unsynced = slices.DeleteFunc(s.unsynced, func(c nameChange) bool {
			here := filepath.Dir(max(c.from, c.to)) == filepath.Clean(dir)
			if here {
				c.apply(s.durable)
			}
			return here
		})
		return nil
	})
}

// Lock implements disk.FS.
func (s *Sim) Lock(path string) (io.Closer, error) {
	return lock{s, path}, s.do("lock", path, false, func() error {
		if s.locks[path] {
			return disk.ErrLocked
		}
		s.locks[path] = true
		return nil
	})
}

type lock struct {
	s    *Sim
	path string
}

func (l lock) Close() error {
	return l.s.do("unlock", l.path, false, func() error {
		delete(l.s.locks, l.path)
		return nil
	})
}

type file struct {
	s      *Sim
	path   string
	node   *inode
	closed bool
}

func (f *file) do(op string, step bool, call func() error) error {
	return f.s.do(op, f.path, step, func() error {
		if f.closed {
			return fs.ErrClosed
		}
		return call()
	})
}

func (f *file) ReadAt(p []byte, off int64) (n int, err error) {
	err = f.do("read", false, func() error {
		n = copy(p, f.node.data[min(off, int64(len(f.node.data))):])
		if n < len(p) {
			return io.EOF
		}
		return nil
	})
	return n, err
}

func (f *file) WriteAt(p []byte, off int64) (n int, err error) {
	err = f.do("write", true, func() error {
		size := int64(len(f.node.data))
		end := off + int64(len(p))
		if free := max(f.s.capacity-f.s.used(), 0); end-size > free {
			end = size + free
		}
		if end > off {
			f.resize(max(size, end))
			n = copy(f.node.data[off:end], p)
		}
		if n < len(p) {
			return syscall.ENOSPC
		}
		return nil
	})
	return n, err
}

func (f *file) resize(size int64) {
	have := min(size, int64(len(f.node.data)))
	f.node.data = append(f.node.data[:have], make([]byte, size-have)...)
}

func (f *file) Truncate(size int64) error {
	return f.do("truncate", true, func() error {
		f.resize(size)
		return nil
	})
}

func (f *file) Sync() error {
	return f.do("sync", true, func() error {
		f.node.synced = append(f.node.synced[:0], f.node.data...)
		return nil
	})
}

func (f *file) Size() (size int64, err error) {
	err = f.do("stat", false, func() error {
		size = int64(len(f.node.data))
		return nil
	})
	return size, err
}

func (f *file) Close() error {
	return f.do("close", false, func() error {
		f.closed = true
		return nil
	})
}

// ReadFile returns all of the file at path.
func ReadFile(fsys disk.FS, path string) ([]byte, error) {
	f, err := fsys.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()
	size, err := f.Size()
	if err != nil {
		return nil, err
	}
	data := make([]byte, size)
	_, err = io.ReadFull(io.NewSectionReader(f, 0, size), data)
	return data, err
}
