package follow

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"shellstreaming/internal/sys/glob"
	"shellstreaming/internal/sys/pack"
	"shellstreaming/internal/sys/rotation"
)

// candidate is a file that the Set does not hold.
type candidate struct {
	status
	// name is what it is to be called if it is a new text.
	path, name string
	order      int
	// wanted says that it is to be read even if it is the heir to no position.
	wanted bool
	// stray says that no pattern matches it.
	stray     bool
	ancestors []string
	// hunts are those that have found it.
	hunts   []hunt
	settled bool
	head    *edges
}

// ignoredFile is a file that is not to be read as it is, such as a copy.
type ignoredFile struct {
	Stamp
	// judged is false while it is still changing.
	judged bool
}

// scan is one look at all the names.
type scan struct {
	*Set
	now time.Time
	// first is the first of this run, and virgin the first of any: no file can be a copy then.
	first, virgin bool
	held          map[fileKey]*File
	// fresh are the files that it has added.
	fresh []*File
	cands []*candidate
	seen  map[fileKey]*candidate
	// missing are the names that stand for no file.
	missing []string
	// again says that a file changed under it, so that its list may be out of date.
	again bool
	// stirred says the same of a folder, in which anything may have changed.
	stirred bool
	err     error
}

func (s *Set) scan(now time.Time) error {
	sc := &scan{Set: s, now: now, first: s.scanned.IsZero()}
	sc.virgin = sc.first && s.nextInput == 0
	// A rotation is many steps, and soon over.
	const tries = 8
	for try := 0; sc.err == nil && try < tries && (try == 0 || sc.again || sc.stirred); try++ {
		if try > 0 {
			time.Sleep(time.Duration(try*try) * time.Millisecond)
			clear(s.ignored) // the original of a copy may be what has gone
			s.doubtTrees()
		}
		sc.again, sc.stirred, sc.cands, sc.missing = false, false, nil, nil
		sc.seen = map[fileKey]*candidate{}
		sc.list()
		sc.match()
	}
	if sc.err == nil && sc.again && !s.Follow {
		sc.err = errors.New("the files keep changing their names; try again")
	}
	sc.finish()
	if sc.err == nil && sc.first {
		sc.err = sc.reportMissing()
	}
	s.scanned, s.tended, s.rescan, s.hunts = time.Now(), now, sc.again, nil
	s.costs = [2]time.Duration{s.costs[1], s.scanned.Sub(now)}
	return sc.err
}

// reportMissing deals with the names that have no file. A log that was rotated has none until it is next written.
func (sc *scan) reportMissing() error {
	for _, name := range sc.missing {
		switch {
		case sc.Follow:
			sc.warnOnce(name, "no such file yet; waiting for it")
		case sc.virgin || !sc.hasGenerations(name):
			return fmt.Errorf("%s: %w", name, syscall.ENOENT)
		}
	}
	return nil
}

func (sc *scan) hasGenerations(path string) bool {
	dir, name := filepath.Split(path)
	return slices.ContainsFunc(sc.files, func(f *File) bool { return f.Name == path || glob.MatchPath(path, f.Name) }) ||
		slices.ContainsFunc(glob.List(dir+"."), func(other string) bool { return rotation.Descends(other, name) })
}

// list brings the files that the Set holds up to date, and makes candidates of the others.
func (sc *scan) list() {
	sc.held = make(map[fileKey]*File, len(sc.files))
	for _, f := range slices.Concat(sc.files, sc.fresh) {
		if f.file != nil || !sc.Follow {
			sc.held[fileKey{f.device, f.Identity}] = f
		}
	}
	found := make(map[*File]*candidate, len(sc.held))
	for order, name := range sc.Names {
		some := false
		for _, path := range sc.expand(name) {
			c := sc.stat(path)
			if c == nil {
				continue
			}
			some, c.order, c.wanted = true, order, true
			if f := sc.held[c.key()]; f == nil {
				sc.add(c)
			} else if found[f] == nil || path == f.Path {
				found[f] = c
			}
		}
		if !some {
			sc.missing = append(sc.missing, name)
		}
		if since, awaited := sc.awaited[name]; awaited {
			sc.hunts = append(sc.hunts, hunt{name: name, at: name, order: order, since: since})
		} else if !some && !glob.HasWildcard(name) {
			sc.awaited[name] = sc.now.UnixNano()
		}
		if some {
			delete(sc.awaited, name)
		}
	}
	for _, f := range sc.files {
		if f.file != nil && sc.err == nil {
			sc.update(f, found[f])
		}
	}
	// Until the successor of a rotated file has been seen, it too may be rotated unseen.
	vacant := map[string]*File{}
	for _, f := range sc.files {
		if last := vacant[f.Name]; f.departed && (last == nil || f.Modified > last.Modified) {
			vacant[f.Name] = f
		}
	}
	for f := range found {
		delete(vacant, f.Path)
	}
	for _, f := range vacant {
		sc.hunts = append(sc.hunts, f.hunts()...)
	}
}

// update brings f up to date with c, which is nil if no pattern matches it any more.
func (sc *scan) update(f *File, c *candidate) {
	if c == nil {
		if !f.departed {
			f.departed, f.changed, f.Quiet = true, sc.now, 0
			sc.hunt(f)
		}
		sc.err = sc.lookAtOpen(f, sc.now)
		return
	}
	f.departed = false
	if c.path != f.Path {
		f.Path, f.changed, f.Quiet = c.path, sc.now, 0
	}
	sc.err = sc.look(f, c.status, sc.now)
	if f.file == nil {
		delete(sc.held, c.key())
		sc.add(c)
	}
}

// stat returns nil unless path is a regular file.
func (sc *scan) stat(path string) *candidate {
	st, err := statPath(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR) {
		sc.fail(&candidate{path: path}, err)
	}
	if err != nil || !st.regular {
		return nil
	}
	return &candidate{status: st, path: path, name: path}
}

// add makes c a candidate, unless its file is one already. It returns the one that counts.
func (sc *scan) add(c *candidate) *candidate {
	if first := sc.seen[c.key()]; first != nil {
		return first
	}
	sc.seen[c.key()] = c
	c.ancestors, _ = rotation.Ancestors(filepath.Base(c.path))
	sc.cands = append(sc.cands, c)
	return c
}

// passOverCopies settles the candidates that were found to be copies. One that has changed
// is judged again when it has stopped growing; all are when a file has been lost.
func (sc *scan) passOverCopies() {
	for _, c := range sc.cands {
		if was, ignored := sc.ignored[c.key()]; ignored && (was.judged || was.Stamp != c.Stamp) {
			sc.ignored[c.key()], c.settled = ignoredFile{c.Stamp, was.judged && was.Stamp == c.Stamp}, true
		}
	}
}

// fail deals with an error in reading c.
func (sc *scan) fail(c *candidate, err error) {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	refusal, refused := errors.AsType[*pack.NotText](err)
	if refused {
		refusal.Path = c.path
	}
	c.settled = true
	switch {
	case errors.Is(err, ErrChanged):
		sc.again = true
	case errors.Is(err, syscall.EMFILE), errors.Is(err, syscall.ENFILE):
		sc.err = fmt.Errorf("%s: %w; each followed file is kept open, so raise ulimit -n", c.path, err)
	case !c.stray && (!sc.Follow || refused && c.path == sc.Names[c.order]):
		sc.err = cmp.Or(sc.err, fmt.Errorf("%s: %w", c.path, err))
	case refused: // An archive that a glob comes upon must not stop the logs beside it.
		sc.warnOnce(c.path, fmt.Sprintf("passed over, since %v", err))
		sc.ignore(c)
	default:
		sc.warnOnce(c.path, fmt.Sprintf("passed over for now: %v", err))
	}
}

// admit starts to read c at p. It returns nil if it cannot.
func (sc *scan) admit(c *candidate, p Position) *File {
	file, st, err := openFile(c.path, c.key())
	if err != nil {
		sc.fail(c, err)
		return nil
	}
	f := &File{Position: p, set: sc.Set, order: c.order, device: st.device, file: file, opened: sc.now, departed: c.stray, news: true}
	var magic [pack.MaxMagic]byte
	n, _ := file.ReadAt(magic[:], 0)
	f.packed, _ = pack.Sniff(magic[:n])
	f.atEnd = p.Drained && p.Stamp == st.Stamp
	f.Path, f.Stamp, f.Gone = c.path, st.Stamp, false
	if !c.stray {
		f.Target, _ = filepath.EvalSymlinks(c.path) // it gives "" with an error
		if f.Target == c.path {
			f.Target = ""
		}
	}
	f.changed = time.Unix(0, st.Modified)
	if f.changed.After(sc.now) {
		f.changed = sc.now
	}
	f.Quiet = sc.now.Sub(f.changed)
	if f.untouched() {
		f.noteEnding()
	}
	c.settled = true
	if sc.Follow {
		sc.watcher.watchFile(f)
		f.touched = true // it may have grown before the watch began
	} else {
		f.close()
	}
	sc.held[st.key()], sc.fresh = f, append(sc.fresh, f)
	delete(sc.ignored, st.key())
	return f
}

// finish puts the files in order, and gives up on the positions that found no heir.
func (sc *scan) finish() {
	if sc.Follow {
		sc.files = slices.DeleteFunc(sc.files, func(f *File) bool { return f.file == nil })
	}
	if len(sc.fresh) > 0 {
		// A file that has given next to nothing may be younger than those that were just found.
		var started []*File
		for _, f := range sc.files {
			if f.slight() {
				sc.fresh = append(sc.fresh, f)
			} else {
				started = append(started, f)
			}
		}
		sc.sortFresh()
		sc.files = append(started, sc.fresh...)
	}
	for _, o := range sc.orphans {
		if !o.Gone && sc.err == nil {
			sc.giveUp(o)
		}
	}
	sc.orphans = slices.DeleteFunc(sc.orphans, func(o *File) bool { return o.Offset == 0 })
	sc.orphans = slices.Delete(sc.orphans, 0, max(0, len(sc.orphans)-max(100, 2*len(sc.files))))
	for key := range sc.ignored {
		if sc.seen[key] == nil {
			delete(sc.ignored, key)
		}
	}
}

func (sc *scan) giveUp(o *File) {
	// The inode of a file that is only out of sight may still bring it back.
	o.Gone = true
	if slices.ContainsFunc(sc.fresh, func(f *File) bool { return f.Identity == o.Identity }) {
		o.Identity = Identity{}
	}
	// That an old generation is deleted in the end is no news.
	replaced := slices.ContainsFunc(sc.fresh, func(f *File) bool { return f.Path == o.Path })
	if replaced && !o.untouched() && o.Path == o.Name && rotation.UnpackedName(o.Path) == o.Path {
		sc.Log.Warn(fmt.Sprintf("%s was truncated or replaced after byte %d, and no copy of it is to be found; reading the new one from its start",
			o.Path, o.Offset+o.ahead))
	}
}
