package outfile

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"syscall"

	"github.com/cespare/xxhash/v2"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/sys/disk"
	"shellstreaming/internal/sys/pack"
	"shellstreaming/internal/sys/rundir"
)

// Pattern says which files a Set may hold.
type Pattern struct {
	// Folder holds them all.
	Folder string
	// Template tells them from the files of other sets, and Glob matches their names within Folder.
	Template, Glob string
}

// Set is any number of files under one folder, of which only some are open at a time. It is a checkpoint.Keeper.
type Set struct {
	lineage
	pattern Pattern
	root    *os.Root
	folder  fs.FileInfo // identifies the folder that root has open
	guard   *File       // is locked in place of all the files
	files   map[string]*File
	aliases map[string]*File // other names that lead to those files
	byInode map[uint64]*File
	opened  []*File
	maxOpen int
}

// NameError says that the folder cannot have a file of some name.
type NameError struct{ error }

func (e NameError) Unwrap() error { return e.error }

// NewSet returns a set with no files.
func NewSet(pattern Pattern, o Options) *Set {
	const spare, few, most = 32, 4096, 65536
	limit := syscall.Rlimit{Cur: 256}
	_ = syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit)
	// Shared memory may take a quarter. A high limit may be near that of the whole system, so half of it is left to other programs.
	allowed := min(limit.Cur-limit.Cur/4, max(few, limit.Cur/2), most)
	packing, _ := pack.ByName(pattern.Template)
	return &Set{
		lineage: lineage{Options: o, glob: escape(pattern.Glob), packing: packing}, pattern: pattern, maxOpen: max(1, int(allowed)-spare),
		files: map[string]*File{}, aliases: map[string]*File{}, byInode: map[uint64]*File{},
	}
}

// Restore implements checkpoint.Keeper. It makes the folder.
func (s *Set) Restore(h *frame.Header, from io.Reader) error {
	n, err := s.begin(h, filepath.Join(s.pattern.Folder, s.pattern.Template), from)
	if err != nil {
		return err
	}
	if err := s.openRoot(); err != nil || !s.takesNotes {
		return err
	}
	if n != nil && n.Path != s.notePath {
		n, err = s.changeName(n, s.wasMoved(n))
		if err != nil {
			return err
		}
	}
	if err := s.lock(); err != nil || !s.takesNotes || n == nil {
		return err
	}
	for escaped, was := range n.Files {
		name := unescape(escaped)
		// Old files get archived while a pipeline runs on.
		if _, err := s.root.Stat(name); errors.Is(err, fs.ErrNotExist) {
			if err := s.cutRotated(n, formerFile{path: filepath.Join(s.pattern.Folder, name), name: name, noted: was}); err != nil {
				return err
			}
		} else if _, err := s.add(name, func(f *File) error { return f.resume(n, was) }); err != nil {
			return err
		}
	}
	return s.undoNewFiles()
}

// openRoot makes s.root the folder that has the name now, and makes that if there is none.
func (s *Set) openRoot() error {
	if now, err := os.Stat(s.pattern.Folder); err == nil && os.SameFile(now, s.folder) {
		return nil
	}
	if err := os.MkdirAll(s.pattern.Folder, 0o777); err != nil {
		return err
	}
	root, err := os.OpenRoot(s.pattern.Folder)
	if err != nil {
		return err
	}
	if s.root != nil {
		_ = s.root.Close()
	}
	s.root = root
	s.folder, err = root.Stat(".")
	return err
}

// wasMoved reports whether the files of n, which were in another folder, are now in this one.
func (s *Set) wasMoved(n *note) bool {
	_, was := splitTemplate(n.Path)
	if _, now := splitTemplate(s.notePath); now != was {
		return false
	}
	for escaped := range n.Files {
		if t, ok := tagOf(filepath.Join(s.pattern.Folder, unescape(escaped))); ok {
			return t.Lineage == n.Lineage
		}
	}
	return false
}

// newFileIn returns a file of the set that is not yet open. It is opened through s.root, and so cannot leave the folder.
func (s *Set) newFileIn(name string) *File {
	f := s.newFile(filepath.Join(s.pattern.Folder, name), name)
	f.openName = func(flag int) (*os.File, error) {
		if err := s.openRoot(); err != nil {
			return nil, err
		}
		if err := s.root.MkdirAll(filepath.Dir(name), 0o777); err != nil {
			return nil, err
		}
		return s.root.OpenFile(name, flag, 0o666)
	}
	return f
}

func (s *Set) lock() error {
	dir, err := rundir.Path()
	if err != nil {
		return err
	}
	s.guard = s.newFile(filepath.Join(dir, fmt.Sprintf("files-%016x.lock", xxhash.Sum64String(s.notePath))), "")
	if err := s.guard.open(); err != nil {
		return err
	}
	if err := s.guard.lock(); err != nil || !s.takesNotes {
		return err
	}
	return s.guard.claim()
}

// undoNewFiles takes back what went into files that were first opened after the checkpoint.
func (s *Set) undoNewFiles() error {
	names, err := fs.Glob(s.root.FS(), s.pattern.Glob)
	if err != nil {
		return err
	}
	for _, name := range names {
		if s.files[name] != nil {
			continue
		}
		f := s.newFileIn(name)
		if t, ok := tagOf(f.path); ok && t.Lineage == s.id && t.Seq >= s.seq && t.Name == nameSum(name) {
			if err := errors.Join(s.undo(f, t), f.closeFile()); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *Set) undo(f *File, t tag) error {
	if err := f.open(); err != nil {
		return err
	}
	if t.Mixed || !t.ownsAll(f.file, f.size) {
		return f.changedByOthers("has been written to by something else")
	}
	if t.Created {
		f.remove()
		return nil
	}
	if err := f.cut(t.Base); err != nil {
		return err
	}
	if err := f.addEmptyMember(); err != nil {
		return err
	}
	// With no lineage, it is again a file that others may change.
	f.tag = tag{Version: tagVersion}
	return f.writeTag(nil)
}

// Open returns the named file, which stays open until the next call. The first call for a name empties the file, unless
// Append, or the header's Replay or Continues, is set. The error may be a NameError.
func (s *Set) Open(name string) (*File, error) {
	f := cmp.Or(s.files[name], s.aliases[name])
	if f == nil {
		f = s.sameAs(name)
		if f == nil {
			return s.add(name, func(*File) error { return nil })
		}
		s.aliases[name] = f
	}
	if f.file != nil {
		return f, nil
	}
	err := s.makeRoom()
	if err == nil {
		// Without O_NONBLOCK, Go sets and clears that flag, in four system calls.
		f.file, err = s.root.OpenFile(f.name, reopenFlags|syscall.O_NONBLOCK, 0o666)
	}
	// The folder may have gone, or a file server may hold a lease, which only a blocking open waits for.
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.EWOULDBLOCK) {
		f.file, err = f.openName(reopenFlags)
	}
	if err != nil {
		return nil, s.explain(err)
	}
	s.opened = append(s.opened, f)
	return f, f.followName()
}

// sameAs returns the known file that name also leads to, by a link or because the file system ignores case, or nil.
func (s *Set) sameAs(name string) *File {
	info, err := s.root.Stat(name)
	if err != nil {
		return nil
	}
	f := s.byInode[inodeOf(info)]
	if f == nil {
		return nil
	}
	// The inode of a file that was removed may have been used again.
	if known, err := s.root.Stat(f.name); err != nil || !os.SameFile(info, known) {
		return nil
	}
	return f
}

func inodeOf(info fs.FileInfo) uint64 { return info.Sys().(*syscall.Stat_t).Ino }

func (s *Set) add(name string, resume func(*File) error) (*File, error) {
	if err := s.makeRoom(); err != nil {
		return nil, err
	}
	f := s.newFileIn(name)
	if err := f.open(); err != nil {
		return nil, s.explain(err)
	}
	if !f.special {
		s.opened, s.byInode[inodeOf(f.info)] = append(s.opened, f), f
	}
	s.files[name] = f
	if !s.takesNotes || f.special {
		return f, nil
	}
	if err := resume(f); err != nil {
		return nil, err
	}
	return f, f.claim()
}

// explain adds the folder to err, and makes it a NameError if the fault is in one name and not in the disk.
func (s *Set) explain(err error) error {
	err = fmt.Errorf("in %s: %w", s.pattern.Folder, err)
	// A link that leads out of the folder gives an error with no number.
	errno, _ := errors.AsType[syscall.Errno](err)
	switch errno {
	case 0, syscall.ENAMETOOLONG, syscall.EISDIR, syscall.ENOTDIR, syscall.EEXIST, syscall.ELOOP, syscall.EILSEQ, syscall.EINVAL:
		return NameError{err}
	}
	return err
}

// makeRoom closes a file if too many are open. Files are visited in turn, so it is best to close the one that was opened last.
// Now and then it picks at random, so that files which are no longer written make way.
func (s *Set) makeRoom() error {
	if len(s.opened) < s.maxOpen {
		return nil
	}
	const randomOnceIn = 16
	last := len(s.opened) - 1
	i := last
	if rand.IntN(randomOnceIn) == 0 {
		i = rand.IntN(len(s.opened))
	}
	f := s.opened[i]
	s.opened[i], s.opened = s.opened[last], s.opened[:last]
	return f.closeFile()
}

// Note implements checkpoint.Keeper. It syncs the files.
func (s *Set) Note(w io.Writer) (holds bool, err error) {
	if !s.takesNotes {
		return false, nil
	}
	var dirty []*File
	extents := make(map[string]extent, len(s.files))
	for name, f := range s.files {
		if f.dirty {
			if _, err := s.Open(name); err != nil {
				return false, err
			}
			if err := f.updateExtent(); err != nil {
				return false, err
			}
			dirty, f.dirty = append(dirty, f), false
		}
		if !f.special {
			extents[escape(name)] = f.noted
		}
	}
	if err := s.sync(dirty); err != nil {
		return false, err
	}
	return false, s.writeNote(w, extents)
}

func (s *Set) sync(files []*File) error {
	const many = 32
	folders := map[string]bool{}
	for _, f := range files {
		if _, err := s.Open(f.name); err != nil {
			return err
		}
		if len(files) >= many {
			if err := syncAll(f.file); !errors.Is(err, errors.ErrUnsupported) {
				return err
			}
		}
		if err := f.file.Sync(); err != nil {
			return err
		}
		for dir := f.name; f.tag.Seq == s.seq && dir != "."; {
			dir = filepath.Dir(dir)
			folders[dir] = true
		}
	}
	for dir := range folders {
		_ = disk.OS{}.SyncDir(filepath.Join(s.pattern.Folder, dir)) // not every file system can sync a folder
	}
	return nil
}

// Close closes all the files.
func (s *Set) Close() error {
	var errs []error
	for name, f := range s.files {
		if f.needsEmptyMember() {
			_, err := s.Open(name)
			if err == nil {
				err = f.addEmptyMember()
			}
			errs = append(errs, err)
		}
		errs = append(errs, f.closeFile())
	}
	_ = s.turns.Close() // it may be nil, and is never written to
	s.opened = nil
	if s.guard != nil {
		errs = append(errs, s.guard.closeFile())
	}
	if s.root != nil {
		errs = append(errs, s.root.Close())
	}
	return errors.Join(errs...)
}
