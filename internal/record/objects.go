package record

import (
	"slices"
	"strings"

	"shellstreaming/internal/record/value"
)

// Meaning is what a field's value loses when it is written as a JSON string. A format of [Objects] gives it back.
type Meaning uint8

// The meanings. A value that may have one of two has the greater.
const (
	MeansString Meaning = iota
	MeansUntyped
	MeansTime
)

// MeaningOf returns the meaning of any field of f.
func (f *Format) MeaningOf(name string) Meaning {
	switch t := f.typeOf(name); {
	case t.Kind == value.Time:
		return MeansTime
	case t.descent == noType:
		return MeansUntyped
	case t.Kind != value.Null:
		return MeansString
	case f.column(name) >= 0:
		return MeansUntyped
	case name == "window_start", name == "window_end":
		return MeansTime
	case f.spec.Syntax == SyntaxJSONL && name != "line" && wordNumber(name) < 0:
		return MeansString
	}
	return MeansUntyped
}

// Objects describes the JSON objects that a tool makes, so that their fields keep their types.
type Objects struct {
	// Members names all the fields that an object can have, in order. It is nil if they are not known.
	Members []string
	// Meanings has the meaning of each field that is known. OthersUntyped says that all other strings are untyped text.
	Meanings      map[string]Meaning
	OthersUntyped bool
	// Zone, OwnBounds and Dashed are as in [Spec].
	Zone      string
	OwnBounds bool
	Dashed    []string
}

// Format returns the format of the objects.
func (o Objects) Format() (*Format, error) {
	s := Spec{Syntax: SyntaxJSONL, Zone: o.Zone, Members: o.Members, OthersUntyped: o.OthersUntyped, OwnBounds: o.OwnBounds, Dashed: o.Dashed}
	var h Heritage
	for name, meaning := range o.Meanings {
		switch {
		case meaning == MeansTime:
			h = h.With(name, value.Time)
		case meaning == MeansString && o.OthersUntyped:
			h = h.With(name, value.String)
		case meaning == MeansUntyped && !o.OthersUntyped:
			s.Untyped = append(s.Untyped, name)
		}
	}
	slices.Sort(s.Untyped)
	if len(h.Written) > 0 {
		s.Heritage = &h
	}
	return New(s)
}

// lacksMember reports whether [Spec.Members] rules out a field, or the member that its path starts with.
func (f *Format) lacksMember(name string) bool {
	return f.spec.Members != nil && !slices.ContainsFunc(f.spec.Members, func(member string) bool {
		return name == member || strings.HasPrefix(name, member+".")
	})
}
