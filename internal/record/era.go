package record

import (
	"slices"
	"time"

	"shellstreaming/internal/record/timeparse"
	"shellstreaming/internal/record/value"
)

// AsOf returns f for records that had all been written by t, which fixes the year of times that name none. Without it,
// the clock gives the year, as suits live input.
func (f *Format) AsOf(t time.Time) *Format {
	return f.InEra(timeparse.EraOf(t))
}

// Era returns the era that the times of the records are read in.
func (f *Format) Era() timeparse.Era { return f.spec.Era }

// Location returns the zone of times that name none.
func (f *Format) Location() *time.Location { return f.loc }

// InEra returns f for the records of an era.
func (f *Format) InEra(e timeparse.Era) *Format {
	if f.spec.Era == e && f.spec.Trails == nil {
		return f
	}
	return f.with(func(s *Spec) { s.Era, s.Trails = e, nil })
}

// EqualButEra reports whether f and g are the same in all but their eras.
func (f *Format) EqualButEra(g *Format) bool {
	return f.Equal(g) || f != nil && g != nil && f.InEra(g.spec.Era).Equal(g)
}

// TimeFields returns the fields whose times may depend on the era.
func (f *Format) TimeFields() []string {
	names := slices.DeleteFunc(f.KnownFields(), func(name string) bool {
		t := f.typeOf(name)
		return t.Kind != value.Time || t.descent == written
	})
	slices.Sort(names)
	return slices.Compact(names)
}

// HasTimes reports whether the meaning of any field of f may depend on the era.
func (f *Format) HasTimes() bool { return len(f.TimeFields()) > 0 }

// MayLackYear reports whether any time in the records may name no year.
func (f *Format) MayLackYear() bool {
	return slices.ContainsFunc(f.TimeFields(), func(field string) bool {
		layout := f.typeOf(field).Layout
		return !timeparse.HasYear(layout) && (layout != "" || f.spec.Syntax != SyntaxCLF)
	})
}

// Bookmark returns f with what a new cutter needs to go on where another has stopped: the era of the format that the
// other was given, and the trails of its calendar.
func (f *Format) Bookmark(given *Format, trails []timeparse.Trail) *Format {
	if len(trails) == 0 && f.spec.Era == given.spec.Era && f.echoed == given.echoed {
		return f
	}
	g := f.with(func(s *Spec) { s.Era, s.Trails = given.spec.Era, slices.Clone(trails) })
	g.echoed = given.echoed
	return g
}

// Echoing returns f for the output of a command that is sent the records of input unchanged. If the output has the same
// syntax, its times are taken to be those of the input, so a cutter does not work out their era from their order.
func (f *Format) Echoing(input *Format) *Format {
	if f.spec.Syntax != input.spec.Syntax || !input.HasTimes() {
		return f
	}
	g := *f.InEra(input.spec.Era)
	g.echoed = true
	return &g
}

// IsEcho reports whether f has its era from [Format.Echoing].
func (f *Format) IsEcho() bool { return f.echoed }

// TimeParser returns a parser for the times in records of this format.
func (f *Format) TimeParser() *timeparse.Parser {
	p := timeparse.NewParser(f.loc, f.spec.Era, f.IsTable())
	p.Wary = true
	return &p
}
