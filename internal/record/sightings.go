package record

import (
	"fmt"
	"strings"
	"sync"
	"sync/atomic"

	"shellstreaming/internal/record/lex"
	"shellstreaming/internal/record/value"
)

// Sightings notices fields that are asked for and never found. Where each
// record names its own fields, that is the only sign of a misspelt name.
type Sightings struct {
	mu     sync.Mutex
	fields []*Sighting
}

// Sighting is what is known of one field.
type Sighting struct {
	name          string
	missed, found atomic.Bool
	nearest       atomic.Pointer[string] // is a like name in the first record that lacked the field
	mayBeText     atomic.Bool
}

// Watch returns a copy of f whose [Fields] tell s which fields they find.
func (s *Sightings) Watch(f *Format) *Format {
	g := *f
	g.sightings = s
	return &g
}

// Unwatched returns a copy of f that no [Sightings] watch, for reading fields that the user has not named.
func (f *Format) Unwatched() *Format {
	g := *f
	g.sightings = nil
	return &g
}

// WatchedLike returns a copy of f that is watched by the [Sightings] that watch other, if any do.
func (f *Format) WatchedLike(other *Format) *Format { return other.sightings.Watch(f) }

// Sighting is for a tool that looks for a field by its own means. The result counts for nothing unless f is watched.
func (f *Format) Sighting(name string) *Sighting {
	if f.sightings == nil {
		return new(Sighting)
	}
	return f.sightings.of(name)
}

// Found reports whether any record has had the field.
func (s *Sighting) Found() bool { return s.found.Load() }

// Missed reports whether any record has lacked the field.
func (s *Sighting) Missed() bool { return s.missed.Load() }

// Suggest looks in a JSON object that lacks the field for the name that may have been meant.
func (s *Sighting) Suggest(object []byte) { s.nearest.Store(new(nearestPath(s.name, object))) }

// MayBeText notes that the name stands in an expression, in a place where the user may have meant text.
func (s *Sighting) MayBeText() { s.mayBeText.Store(true) }

// Note records whether a record had the field. It stores only what is new, since a store slows the other cores down.
func (s *Sighting) Note(found bool) {
	switch {
	case found && !s.found.Load():
		s.found.Store(true)
	case !found && !s.missed.Load():
		s.missed.Store(true)
	}
}

// Missing returns the fields that were looked for in some record, and that none had.
func (s *Sightings) Missing() (names []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, f := range s.fields {
		if f.missed.Load() && !f.found.Load() {
			names = append(names, f.name)
		}
	}
	return names
}

// Cure returns what to tell a user who has named a missing field.
func (s *Sightings) Cure(name string) string {
	f := s.of(name)
	switch nearest := f.nearest.Load(); {
	case nearest != nil && *nearest != "":
		return fmt.Sprintf("did you mean %q?", *nearest)
	case f.mayBeText.Load():
		return "spell it as the input does, or put it in quotes if it is text"
	}
	return "spell it as the input does"
}

func (s *Sightings) of(name string) *Sighting {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, f := range s.fields {
		if f.name == name {
			return f
		}
	}
	f := &Sighting{name: name}
	s.fields = append(s.fields, f)
	return f
}

// Optional says that field i is one reading of a text such as "a,b", whose other reading names further fields. It is then
// [value.Absent] in a record that lacks it, and is never missed. Once it has been found, neither are those others.
func (x *Fields) Optional(i int) {
	x.wants[i].optional = true
	if x.watched != nil {
		x.watched[i] = new(Sighting)
	}
}

// sight records which fields the last record had, and stops watching once every field has been found.
func (x *Fields) sight() {
	missing := false
	for i, f := range x.watched {
		switch {
		case f.found.Load():
		case x.wants[i].optional:
			if !x.values[i].IsAbsent() {
				x.excuseParts(x.wants[i].name)
			}
		case x.names != nil || !x.values[i].IsNull() || x.holds(&x.wants[i]):
			// A format that lists its fields has refused any other name already.
			f.found.Store(true)
		default:
			missing = true
			if !f.missed.Load() { // a store for each record would slow the other cores down
				f.nearest.Store(new(x.nearest(f.name)))
				f.missed.Store(true)
			}
		}
	}
	if !missing {
		x.watched = nil
	}
}

// excuseParts counts each field as found whose name is a part of text.
func (x *Fields) excuseParts(text string) {
	for _, f := range x.watched {
		if strings.Contains(text, f.name) {
			f.found.Store(true)
		}
	}
}

// nearest returns the field of the record just read whose name is most like that one, or "".
func (x *Fields) nearest(name string) string {
	if x.spec.Syntax == SyntaxJSONL {
		return nearestPath(name, x.json)
	}
	return lex.Nearest(name, value.DistinctNames(x.members))
}

func nearestPath(name string, object []byte) string {
	return lex.Nearest(name, appendPaths(nil, "", object, min(strings.Count(name, "."), 3)))
}

// appendPaths appends the names of the members of a JSON object, and of the objects in it down to a depth.
func appendPaths(paths []string, prefix string, object []byte, depth int) []string {
	members, _ := value.AppendMembers(object, nil, new(lex.Arena)) // a fault only shortens the list
	for _, m := range members {
		if len(paths) >= value.MaxFields {
			break
		}
		paths = append(paths, prefix+string(m.Name))
		if depth > 0 && m.Value.Kind() == value.Raw {
			paths = appendPaths(paths, paths[len(paths)-1]+".", m.Value.Bytes(), depth-1)
		}
	}
	return paths
}

// holds reports whether the record just read names a field, if only to say that it is null.
func (x *Fields) holds(w *want) bool {
	if w.path >= 0 {
		return x.paths.Spans[w.path].Found()
	}
	return x.keyed && x.member(w.name) != nil
}
