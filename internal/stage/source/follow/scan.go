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
	"shellstreaming/internal/sys/posix"
	"shellstreaming/internal/sys/rotation"
	"shellstreaming/internal/sys/stat"
)

// candidate is a file that a scan has found and the Set does not hold yet.
type candidate struct {
	stat.Status
	// name becomes its Position.Name if it turns out to be a new text.
	path, name string
	order      int
	// wanted says that a name or glob matches it, so that it is read even if it is the heir to no position.
	wanted bool
	// unmatched says that only a search has found it.
	unmatched bool
	ancestors []string
	// searches are those that have found it. decided says that the scan is done with it.
	searches []search
	decided  bool
	head     *edges
}

// ignoredFile is a file that is not to be read as it is, such as a copy.
type ignoredFile struct {
	stat.Stamp
	// judged is false while the file is still changing. Once it stops, a scan looks at its content again.
	judged bool
}

// scan is one look at all the names.
type scan struct {
	*Set
	now time.Time
	// first is set for the first scan of this run, and firstEver if no run came before: no file is a copy then.
	first, firstEver bool
	held             map[stat.Key]*File
	// added are the files that this scan has admitted.
	added      []*File
	candidates []*candidate
	seen       map[stat.Key]*candidate
	// missing are the names that stand for no file.
	missing []string
	// again says that a file changed during the scan, so that the list of candidates may be out of date.
	again bool
	// folderChanged says that a folder changed while a search listed it.
	folderChanged bool
	err           error
}

func (s *Set) scan(now time.Time) error {
	sc := &scan{Set: s, now: now, first: s.scanned.IsZero()}
	sc.firstEver = sc.first && s.nextInput == 0
	// A rotation takes several steps, but is soon over, so a scan that runs into one tries again.
	const tries = 8
	for try := 0; sc.err == nil && try < tries && (try == 0 || sc.again || sc.folderChanged); try++ {
		if try > 0 {
			time.Sleep(time.Duration(try*try) * time.Millisecond)
			clear(s.ignored) // the original of a copy may be what has gone
			s.markTreesStale()
		}
		sc.again, sc.folderChanged, sc.candidates, sc.missing = false, false, nil, nil
		sc.seen = map[stat.Key]*candidate{}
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
	s.scanned, s.looked, s.rescan, s.searches = time.Now(), now, sc.again, nil
	s.costs = [2]time.Duration{s.costs[1], s.scanned.Sub(now)}
	return sc.err
}

// reportMissing warns of, or fails on, the names that have no file. It allows for a log that has just been rotated.
func (sc *scan) reportMissing() error {
	for _, name := range sc.missing {
		switch {
		case sc.Follow:
			sc.warnOnce(name, "no such file yet; waiting for it")
		case sc.firstEver || !sc.hasGenerations(name):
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
	sc.held = make(map[stat.Key]*File, len(sc.files))
	for _, f := range slices.Concat(sc.files, sc.added) {
		if f.file != nil || !sc.Follow {
			sc.held[f.key()] = f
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
			if f := sc.held[c.Key()]; f == nil {
				sc.add(c)
			} else if found[f] == nil || path == f.Path {
				found[f] = c
			}
		}
		if !some {
			sc.missing = append(sc.missing, name)
		}
		if since, awaited := sc.awaited[name]; awaited {
			sc.searches = append(sc.searches, search{name: name, at: name, order: order, since: since})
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
	// While no new file has the name of a rotated one, the search goes on: a new file may come and be rotated unseen.
	vacant := map[string]*File{}
	for _, f := range sc.files {
		if last := vacant[f.Name]; f.unmatched && (last == nil || f.Modified > last.Modified) {
			vacant[f.Name] = f
		}
	}
	for f := range found {
		delete(vacant, f.Path)
	}
	for _, f := range vacant {
		sc.searches = append(sc.searches, f.searches()...)
	}
}

// update brings f up to date with c, its file as the scan found it. c is nil if no name or glob matches f any more.
func (sc *scan) update(f *File, c *candidate) {
	if c == nil {
		if !f.unmatched {
			f.unmatched, f.changed, f.Quiet = true, sc.now, 0
			sc.startSearch(f)
		}
		sc.err = sc.lookAtOpen(f, sc.now)
		return
	}
	f.unmatched = false
	if c.path != f.Path {
		f.Path, f.changed, f.Quiet = c.path, sc.now, 0
	}
	sc.err = sc.look(f, c.Status, sc.now)
	if f.file == nil {
		delete(sc.held, c.Key())
		sc.add(c)
	}
}

// stat returns nil unless path is a regular file.
func (sc *scan) stat(path string) *candidate {
	st, err := stat.Path(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR) {
		sc.fail(&candidate{path: path}, err)
	}
	if err != nil || !st.Regular {
		return nil
	}
	return &candidate{Status: st, path: path, name: path}
}

// add makes c a candidate, unless its file is one already under another path. It returns that file's candidate.
func (sc *scan) add(c *candidate) *candidate {
	if first := sc.seen[c.Key()]; first != nil {
		return first
	}
	sc.seen[c.Key()] = c
	c.ancestors, _ = rotation.Ancestors(filepath.Base(c.path))
	sc.candidates = append(sc.candidates, c)
	return c
}

// skipKnownCopies skips the candidates that an earlier scan found to be copies. A copy that has changed is judged again
// when it has stopped growing. All are judged again when a position has lost its file.
func (sc *scan) skipKnownCopies() {
	for _, c := range sc.candidates {
		if was, ignored := sc.ignored[c.Key()]; ignored && (was.judged || was.Stamp != c.Stamp) {
			sc.ignored[c.Key()], c.decided = ignoredFile{c.Stamp, was.judged && was.Stamp == c.Stamp}, true
		}
	}
}

// fail handles an error in reading c: the scan tries again, fails, or skips c with a warning.
func (sc *scan) fail(c *candidate, err error) {
	err = posix.Reason(err)
	refusal, refused := errors.AsType[*pack.NotText](err)
	if refused {
		refusal.Path = c.path
	}
	c.decided = true
	switch {
	case errors.Is(err, ErrChanged):
		sc.again = true
	case errors.Is(err, syscall.EMFILE), errors.Is(err, syscall.ENFILE):
		sc.err = fmt.Errorf("%s: %w; each followed file is kept open, so raise ulimit -n", c.path, err)
	case !c.unmatched && (!sc.Follow || refused && c.path == sc.Names[c.order]):
		sc.err = cmp.Or(sc.err, fmt.Errorf("%s: %w", c.path, err))
	case refused: // An archive that a glob comes upon must not stop the logs beside it.
		sc.warnOnce(c.path, fmt.Sprintf("passed over, since %v", err))
		sc.ignore(c)
	default:
		sc.warnOnce(c.path, fmt.Sprintf("passed over for now: %v", err))
	}
}

// admit adds c to the Set, to be read from position p. It returns nil if c cannot be opened.
func (sc *scan) admit(c *candidate, p Position) *File {
	file, st, err := openFile(c.path, c.Key())
	if err != nil {
		sc.fail(c, err)
		return nil
	}
	f := &File{Position: p, set: sc.Set, order: c.order, device: st.Device, file: file, opened: sc.now, unmatched: c.unmatched, news: true}
	var magic [pack.MaxMagic]byte
	n, _ := file.ReadAt(magic[:], 0)
	f.packed, _ = pack.Sniff(magic[:n])
	f.atEnd = p.Drained && p.Stamp == st.Stamp
	f.Path, f.Stamp, f.Gone = c.path, st.Stamp, false
	if !c.unmatched {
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
		f.rememberLastBytes()
	}
	c.decided = true
	if sc.Follow {
		sc.watcher.watchFile(f)
		f.written = true // it may have grown before the watch began
	} else {
		f.close()
	}
	sc.held[st.Key()], sc.added = f, append(sc.added, f)
	delete(sc.ignored, st.Key())
	return f
}

// finish puts the files in order, and gives up on the positions that found no heir.
func (sc *scan) finish() {
	if sc.Follow {
		sc.files = slices.DeleteFunc(sc.files, func(f *File) bool { return f.file == nil })
	}
	if len(sc.added) > 0 {
		// A file that has barely been read may be younger than those that were just found, so it is sorted with them.
		var started []*File
		for _, f := range sc.files {
			if f.barelyRead() {
				sc.added = append(sc.added, f)
			} else {
				started = append(started, f)
			}
		}
		sc.sortAdded()
		sc.files = append(started, sc.added...)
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
	// The identity is kept, in case the file is only out of sight, unless a new file has taken it over.
	o.Gone = true
	if slices.ContainsFunc(sc.added, func(f *File) bool { return f.Identity == o.Identity }) {
		o.Identity = stat.Identity{}
	}
	// Only the loss of the live log deserves a warning. Old generations are all deleted in the end.
	replaced := slices.ContainsFunc(sc.added, func(f *File) bool { return f.Path == o.Path })
	if replaced && !o.untouched() && o.Path == o.Name && rotation.UnpackedName(o.Path) == o.Path {
		sc.Log.Warn(fmt.Sprintf("%s was truncated or replaced after byte %d, and no copy of it is to be found; reading the new one from its start",
			o.Path, o.Offset+o.ahead))
	}
}
