package record

import (
	"bytes"
	"maps"
	"slices"
	"strings"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/record/lex"
	"shellstreaming/internal/record/timeparse"
	"shellstreaming/internal/record/value"
)

// Heritage holds the types that fields had when they were sent to a command. A field that comes back under the same name
// gets its type again. The command may have changed the value, so one that does not fit stays as it was printed, and is
// no reject. A Heritage is stored as JSON in stream headers, so its keys never change.
type Heritage struct {
	// Written has the fields that went out as an encoder writes them, each with the name of its [value.Kind].
	Written map[string]string `json:"written,omitempty"`
	// AsRead has the fields that went out in their original text. zone is the zone of the times among them.
	AsRead map[string]Type `json:"as_read,omitempty"`
	zone   string
	// Bounds says that a record's window_start and the like may just repeat those of its batch.
	Bounds bool `json:"bounds,omitempty"`
}

// descent says whether a type was declared or is inherited, and if it is inherited, from which map of a [Heritage].
// noType is for the fields of [Spec.Untyped].
type descent uint8

const (
	declared descent = iota
	written
	asRead
	noType
)

// Equal reports whether h and g are the same.
func (h Heritage) Equal(g Heritage) bool {
	return maps.Equal(h.Written, g.Written) && maps.Equal(h.AsRead, g.AsRead) && h.zone == g.zone && h.Bounds == g.Bounds
}

// With returns h with a field that went out written as a value of kind k. h is not changed.
func (h Heritage) With(name string, k value.Kind) Heritage {
	if k == value.Null || h.Written[name] == k.String() || len(h.Written) >= value.MaxFields {
		return h
	}
	all := map[string]string{}
	maps.Copy(all, h.Written)
	all[strings.Clone(name)] = k.String()
	h.Written = all
	return h
}

// WithWritten returns h with those of the named fields to which f gives a type. nil names them all.
func (h Heritage) WithWritten(f *Format, names []string) Heritage {
	if names == nil {
		names = f.KnownFields()
	}
	for _, name := range names {
		h = h.With(name, f.typeOf(name).Kind)
	}
	return h
}

// WithRead returns h with the fields of records that go out just as f has them.
func (h Heritage) WithRead(f *Format) Heritage {
	h.AsRead, h.zone = map[string]Type{}, f.spec.Zone
	for _, name := range f.KnownFields() {
		if t := f.typeOf(name); t.descent == written {
			h = h.With(name, t.Kind)
		} else if t.Kind != value.Null {
			h.AsRead[name] = Type{Kind: t.Kind, Layout: t.Layout}
		}
	}
	return h
}

// WithValues returns h with the kinds that the named fields have in recs, which are JSON; nil names all fields. A field
// is recorded as String while all its values are strings, and as Raw from its first other value on.
func (h Heritage) WithValues(f *Format, names []string, recs frame.Records) Heritage {
	add := func(name string, v value.Value) {
		switch known := h.Written[name]; {
		case v.Kind() == value.Null || known == value.Raw.String() || f.typeOf(name).Kind != value.Null:
		case v.Kind() != value.String:
			h = h.With(name, value.Raw)
		case known == "" && !v.IsUntyped():
			h = h.With(name, value.String)
		}
	}
	x, err := f.Fields(names...)
	if err != nil {
		return h
	}
	for _, rec := range recs.All() {
		if names == nil {
			x.members, _ = value.AppendMembers(x.begin(rec), x.members[:0], &x.arena) // whoever sends a bad record rejects it
			for _, m := range x.members {
				add(lex.String(m.Name), m.Value)
			}
			continue
		}
		values, _ := x.Read(rec, nil)
		for i, v := range values {
			add(names[i], v)
		}
	}
	return h
}

// WithHeritage returns f with the part of h that changes how its fields are read.
func (f *Format) WithHeritage(h Heritage) (*Format, error) {
	s := f.spec
	if f.syntax.names != nil || f.log != nil { // the syntax itself says what its fields are
		return f, nil
	}
	needless := func(name string) bool {
		return f.names != nil && f.column(name) < 0 || f.typeOf(name).Kind != value.Null
	}
	h.Written, h.AsRead = maps.Clone(h.Written), maps.Clone(h.AsRead)
	maps.DeleteFunc(h.AsRead, func(name string, _ Type) bool { return needless(name) })
	maps.DeleteFunc(h.Written, func(name, kind string) bool {
		return needless(name) || s.Syntax == SyntaxJSONL && kind != value.Time.String() // JSON tells the others itself
	})
	h.Bounds = h.Bounds && (f.names == nil || slices.ContainsFunc(f.names, isWindowField))
	if len(h.AsRead) > 0 && len(s.Types) == 0 {
		s.Zone = h.zone
	}
	if len(h.Written)+len(h.AsRead) == 0 && !h.Bounds {
		return f, nil
	}
	s.Heritage = &h
	return New(s)
}

// WithoutBounds returns f for records that go into new windows, whose bounds they cannot repeat.
func (f *Format) WithoutBounds() *Format {
	if f.spec.OwnBounds {
		f = f.with(func(s *Spec) { s.OwnBounds = false })
	}
	if !f.RepeatsBounds() {
		return f
	}
	s, h := f.spec, *f.spec.Heritage
	h.Bounds, s.Heritage = false, &h
	return builtin(s)
}

// RepeatsBounds reports whether a record's own window_start and the like may just repeat those of its batch.
func (f *Format) RepeatsBounds() bool { return f.spec.Heritage != nil && f.spec.Heritage.Bounds }

// inherited returns the names that have an inherited type, in a fixed order.
func (f *Format) inherited() []string {
	h := f.spec.Heritage
	if h == nil {
		return nil
	}
	return append(slices.Sorted(maps.Keys(h.Written)), slices.Sorted(maps.Keys(h.AsRead))...)
}

// KnownFields returns the fields that f names or gives a type to. A name may occur twice.
func (f *Format) KnownFields() []string { return slices.Concat(f.names, f.typed(), f.inherited()) }

// typeOf returns the type of any field: its format's, else the declared one, else the inherited one.
func (f *Format) typeOf(name string) Type {
	if i := f.column(name); i >= 0 {
		return f.types[i]
	}
	if t, ok := f.spec.Types[name]; ok {
		return t
	}
	t := f.spec.Heritage.typeOf(name)
	if t.Kind == value.Null && (f.spec.OthersUntyped || slices.Contains(f.spec.Untyped, name)) {
		t.descent = noType
	}
	return t
}

func (h *Heritage) typeOf(name string) Type {
	if h == nil {
		return Type{}
	}
	if t, ok := h.AsRead[name]; ok {
		return Type{Kind: t.Kind, Layout: t.Layout, descent: asRead}
	}
	for k := value.String; k <= value.Raw; k++ {
		if k.String() == h.Written[name] {
			return Type{Kind: k, descent: written}
		}
	}
	return Type{}
}

// inherit returns v as the inherited type t if it fits, and else as it is.
func (t *Type) inherit(v value.Value, times *timeparse.Parser) value.Value {
	if t.descent == asRead {
		const leastEpoch = 9 // digits; a shorter number is more likely an hour or a year that was cut from a time
		if _, isNumber := v.Number(); isNumber && t.Kind == value.Time && t.Layout == "" && len(v.Text()) < leastEpoch {
			return v
		}
		strict := Type{Kind: t.Kind, Layout: t.Layout}
		if typed, err := strict.convert(v, times); err == nil {
			return typed
		}
		return v
	}
	text := v.Bytes()
	switch {
	case v.Kind() != value.String:
	case t.descent == noType:
		return value.OfUntyped(text)
	case t.Kind == value.String:
		return value.OfString(text)
	case len(text) == 0 && v.IsUntyped(): // null was sent as empty text
		return value.Value{}
	case t.Kind == value.Time:
		var buf [48]byte
		if typed, err := times.Parse(text, ""); err == nil && bytes.Equal(typed.AppendText(buf[:0]), text) {
			return typed
		}
	case v.IsUntyped() && text[0] != '"':
		typed, err := value.ParseJSON(text)
		if err == nil && (typed.IsNumber() || t.Kind == value.Raw && !typed.IsNull()) {
			return typed
		}
	}
	return v
}
