package follow

import (
	"bytes"
	"cmp"
	"errors"
	"math"
	"path/filepath"
	"slices"

	"shellstreaming/internal/sys/rotation"
	"shellstreaming/internal/sys/stat"

	"github.com/cespare/xxhash/v2"
)

// match decides what each candidate is: the file of a stored position, a copy of
// a file that is being read, the heir to a position, or a new text. The surer
// signs go first, since each position has one heir.
func (sc *scan) match() {
	sc.each(sc.sameFile)
	for _, o := range sc.orphans {
		if sc.first && !o.Gone {
			sc.startSearch(o)
		}
	}
	sc.addRelatives(search.folders)
	sc.findHeirs()
	sc.each(sc.replacement)
	known := len(sc.candidates)
	sc.searchSubfolders()
	if len(sc.candidates) > known {
		sc.findHeirs()
	}
	// An original must be known before its copy can be recognised, and it has the shorter path.
	slices.SortStableFunc(sc.candidates, func(a, b *candidate) int {
		return cmp.Or(cmp.Compare(len(a.path), len(b.path)), cmp.Compare(a.path, b.path))
	})
	sc.each(sc.newText)
}

func (sc *scan) findHeirs() {
	sc.skipKnownCopies()
	// Of two files with the same text, the plain one is surely complete, and the older one is the first copy.
	slices.SortStableFunc(sc.candidates, func(a, b *candidate) int {
		return cmp.Or(compareBool(a.packed(), b.packed()), cmp.Compare(a.Modified, b.Modified))
	})
	sc.each(sc.sameFile)
	sc.each(sc.rotatedFile)
}

func (sc *scan) each(try func(*candidate) error) {
	for _, c := range sc.candidates {
		if c.decided || sc.err != nil {
			continue
		}
		if err := try(c); err != nil {
			sc.fail(c, err)
		}
	}
}

func (c *candidate) packed() bool { return rotation.UnpackedName(c.path) != c.path }

// descendsFrom reports whether c has a name that rotation may have given to the file at path.
func (c *candidate) descendsFrom(path string) bool {
	if len(c.ancestors) == 0 || path == "" {
		return false
	}
	name := filepath.Base(path)
	// A file may be renumbered as it is compressed.
	return slices.Contains(c.ancestors, name) || c.packed() && rotation.Family(name) == c.ancestors[0]
}

// sameFile makes c the heir to an orphan that has the same inode, if c still holds the orphan's text.
func (sc *scan) sameFile(c *candidate) error {
	for _, o := range sc.orphans {
		if o.Identity != c.Identity || o.Offset == 0 && o.ahead > 0 {
			continue
		}
		if c.Stamp != o.Stamp || !c.packed() { // an unchanged file need not be unpacked
			if holds, err := sc.holds(c, o); !holds {
				return err
			}
		}
		if c.Stamp != o.Stamp && o.barelyRead() && !o.Gone {
			sc.startSearch(o)
		}
		sc.inherit(c, o, o.Position)
		break
	}
	return nil
}

// rotatedFile handles a c that rotation has made of a known file: it skips a copy, and admits an orphan's heir.
func (sc *scan) rotatedFile(c *candidate) error {
	if err := sc.skipCopy(c); c.decided || err != nil || len(c.ancestors) == 0 {
		return err
	}
	var relatives []*File
	for _, o := range sc.orphans {
		related := c.descendsFrom(o.Name) || c.descendsFrom(o.Path) || c.descendsFrom(o.Target)
		if related && (o.Offset > 0 || o.Size > 0 && compareTimes(c.Modified, o.Modified) >= 0) {
			relatives = append(relatives, o)
		}
	}
	// The furthest position goes first, since one just behind a header row fits every generation.
	slices.SortStableFunc(relatives, func(a, b *File) int { return cmp.Compare(b.Offset, a.Offset) })
	for _, o := range relatives {
		if holds, err := sc.holds(c, o); err != nil {
			return err
		} else if holds {
			sc.inherit(c, o, o.Position)
			return nil
		}
	}
	// A copy may be shorter than the position: lines written between the copy and the truncation may have been read.
	for _, o := range relatives {
		if !c.startsLike(o) {
			continue
		}
		all, err := sc.measure(c, o.Offset)
		if err != nil {
			return err
		}
		if all.cutShort && sc.Follow { // it is still being packed
			sc.ignore(c)
			break
		}
		if !o.Gone && all.size > 0 && all.size < o.Offset {
			p := o.Position
			p.Fingerprint, p.Drained = all.fingerprint(), false
			sc.inherit(c, o, p)
			break
		}
	}
	return nil
}

// skipCopy ignores c if it holds nothing but the start of a file that is being read.
func (sc *scan) skipCopy(c *candidate) error {
	if len(c.ancestors) == 0 || sc.firstEver {
		return nil
	}
	for _, f := range sc.held {
		if sc.Follow && f.file == nil || !c.descendsFrom(f.Path) && !c.descendsFrom(f.Target) {
			continue
		}
		same, err := sc.isCopy(c, f)
		if same {
			sc.ignore(c)
			return nil
		}
		// f may have been truncated since the last look at it, and then c may be its heir.
		if f.text != nil && errors.Is(f.text.raw.check(), ErrChanged) {
			f.overwritten, err = true, ErrChanged
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// ignore skips c until it changes, or until a position loses its file.
func (sc *scan) ignore(c *candidate) {
	sc.ignored[c.Key()], c.decided = ignoredFile{c.Stamp, true}, true
}

func (sc *scan) isCopy(c *candidate, f *File) (bool, error) {
	// The first bytes are compared first, since that takes hardly any unpacking.
	head, err := sc.headOf(c)
	if err != nil {
		return false, err
	}
	// A short text that is older than its supposed original is more likely an earlier generation with the same lines.
	if f.untouched() && head.size > 0 && head.size < edgeSize && c.Modified < f.Modified {
		return false, nil
	}
	if same, err := sc.fileHolds(f, head.fingerprint()); !same || head.size < edgeSize {
		return same, err
	}
	all, err := sc.measure(c, math.MaxInt64)
	if err != nil {
		return false, err
	}
	return sc.fileHolds(f, all.fingerprint())
}

// replacement makes c the heir to an earlier file if it has the same path and the same text, as when an editor or rsync
// has written the file anew. One line in common is no proof of that.
func (sc *scan) replacement(c *candidate) error {
	for _, f := range sc.files {
		// More proof is needed here, since a program that has just started again may write the same few lines.
		if f.unlinked && f.file != nil && f.Path == c.path && f.Offset >= edgeSize && f.Line != 2 {
			if holds, err := sc.holds(c, f); err != nil {
				return err
			} else if holds {
				sc.orphan(f)
			}
		}
	}
	for _, o := range sc.orphans {
		if !o.Gone && o.Path == c.path && (o.Line > 2 || o.Line == 0 && o.Offset >= edgeSize) {
			holds, err := sc.holds(c, o)
			if holds {
				sc.inherit(c, o, o.Position)
			}
			return err
		}
	}
	return nil
}

// newText admits c to be read from its start, if it is wanted or is a generation that came and went unseen.
func (sc *scan) newText(c *candidate) error {
	p := Position{Input: sc.nextInput, Name: c.name, Line: 1}
	if !c.wanted {
		i := slices.IndexFunc(c.searches, func(h search) bool { return sc.cameLater(c, h) && sc.isGeneration(c, h) })
		if i < 0 {
			return nil
		}
		if h := c.searches[i]; h.at != h.name {
			p.Target = h.at
		}
	}
	if err := sc.skipCopy(c); c.decided || err != nil {
		return err
	}
	head, err := sc.headOf(c)
	if err != nil {
		return err
	}
	if sc.Follow && c.packed() && (head.cutShort || head.size == 0) { // too early to tell what it is
		sc.ignore(c)
	} else if sc.admit(c, p) != nil {
		sc.nextInput++
	}
	return nil
}

// inherit makes c the heir to the orphan o, to be read from position p.
func (sc *scan) inherit(c *candidate, o *File, p Position) {
	if sc.admit(c, p) == nil {
		return
	}
	o.Superseded = p.Offset == o.Offset && (c.packed() || c.Size > p.Offset)
	sc.orphans = slices.DeleteFunc(sc.orphans, func(other *File) bool { return other == o })
	if c.path != o.Path {
		sc.Log.Debug(o.Path + " goes on as " + c.path)
	}
}

// holds reports whether c starts with the text that f has used.
func (sc *scan) holds(c *candidate, f *File) (bool, error) {
	if _, err := sc.headOf(c); err != nil || f.Offset == 0 {
		return err == nil, err
	}
	if !c.startsLike(f) {
		return false, nil
	}
	e, err := sc.measure(c, f.Offset)
	return err == nil && e.fingerprint() == f.Fingerprint, err
}

// startsLike reports whether the first bytes of c and of f agree as far as both go. Call headOf(c) first.
func (c *candidate) startsLike(f *File) bool {
	head := c.head.head
	if n := min(f.Offset, edgeSize); int64(len(head)) >= n {
		return xxhash.Sum64(head[:n]) == f.Head
	}
	return bytes.HasPrefix(f.used.head, head)
}

func (sc *scan) headOf(c *candidate) (*edges, error) {
	if c.head == nil {
		head, err := sc.measure(c, edgeSize)
		if err != nil {
			return nil, err
		}
		c.head = &head
	}
	return c.head, nil
}

// measure returns the edges of the text of c, up to limit.
func (sc *scan) measure(c *candidate, limit int64) (edges, error) {
	file, st, err := openFile(c.path, c.Key())
	if err != nil {
		return edges{}, err
	}
	defer file.Close()
	_, e, err := sc.textAt(file, st.Size, limit)
	return e, err
}

// fileHolds reports whether the file of f, as it is now, starts with the text that p stands for.
func (sc *scan) fileHolds(f *File, p Fingerprint) (bool, error) {
	if f.file == nil {
		e, err := sc.measure(&candidate{path: f.Path, Status: stat.Status{Stamp: f.Stamp, Device: f.device}}, p.Offset)
		return err == nil && e.fingerprint() == p, err
	}
	st, err := stat.File(f.file)
	if err != nil {
		return false, err
	}
	_, e, err := sc.textAt(f.file, st.Size, p.Offset)
	return err == nil && e.fingerprint() == p, err
}
