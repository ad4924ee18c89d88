package record

import (
	"slices"
	"sync"
	"sync/atomic"
)

// Sightings notices fields that are asked for and never found. Where each
// record names its own fields, that is the only sign of a misspelt name.
type Sightings struct {
	mu     sync.Mutex
	fields []*sighting
}

type sighting struct {
	name   string
	missed atomic.Uint64
	found  atomic.Bool
}

// Watch returns f such that s hears of the fields that are read through it.
func (s *Sightings) Watch(f *Format) *Format {
	if f.names != nil {
		return f
	}
	g := *f
	g.sightings = s
	return &g
}

// Missing returns the fields that had no value in any record, of at least that many.
func (s *Sightings) Missing(least uint64) (names []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, f := range s.fields {
		if !f.found.Load() && f.missed.Load() >= least {
			names = append(names, f.name)
		}
	}
	return names
}

func (s *Sightings) of(name string) *sighting {
	s.mu.Lock()
	defer s.mu.Unlock()
	i := slices.IndexFunc(s.fields, func(f *sighting) bool { return f.name == name })
	if i < 0 {
		i, s.fields = len(s.fields), append(s.fields, &sighting{name: name})
	}
	return s.fields[i]
}

// sight reports the values just read, and stops watching once every field has been found.
func (x *Fields) sight() {
	missing := false
	for i, f := range x.watched {
		switch {
		case f.found.Load():
		case x.values[i].IsNull():
			f.missed.Add(1)
			missing = true
		default:
			f.found.Store(true)
		}
	}
	if !missing {
		x.watched = nil
	}
}
