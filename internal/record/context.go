package record

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"shellstreaming/internal/record/lex"
	"shellstreaming/internal/record/value"
)

// Context holds the fields that a record has from its batch. An empty name or a null bound is absent.
//
// A record's own _file, _host or window_partial hides that of its batch. With a window's bounds and key it is the other
// way round, because the user has just asked for the window. The record's own window_start is then called
// window_start_2, and so on, unless its format has [Spec.OwnBounds].
type Context struct {
	File, Host                        string
	WindowStart, WindowEnd, WindowKey value.Value
	WindowPartial                     value.Value
	Keyed                             bool // the window has a key, though it may be null
	Refreshed                         bool // window_partial is written even if it is not named
}

var contextNames = [...]string{"window_start", "window_end", "window_key", "window_partial", "_file", "_host"}

// windowFields is how many of contextNames, from the first, are a window's bounds and key.
const windowFields = 3

func isWindowField(name string) bool { return slices.Contains(contextNames[:windowFields], name) }

// IsContext reports whether a name is that of a field which records may have from their batch.
func IsContext(name string) bool { return slices.Contains(contextNames[:], name) }

// AppendWindow appends the fields that c has from a window, but for those named in except. c may be nil.
func (c *Context) AppendWindow(dst []value.Member, except []string) []value.Member {
	if c == nil || !c.Keyed && c.WindowStart.Kind()|c.WindowEnd.Kind()|c.WindowKey.Kind()|c.WindowPartial.Kind() == value.Null {
		return dst
	}
	shown := contextNames[:windowFields]
	if c.Refreshed {
		shown = contextNames[:windowFields+1]
	}
	for i, name := range shown {
		if v, ok := c.field(i); ok && !slices.Contains(except, name) {
			dst = append(dst, value.Member{Name: lex.Bytes(name), Value: v})
		}
	}
	return dst
}

// field returns the value of contextNames[i], and whether c has one.
func (c *Context) field(i int) (value.Value, bool) {
	switch {
	case c == nil:
		return value.Value{}, false
	case i == 0:
		return c.WindowStart, !c.WindowStart.IsNull()
	case i == 1:
		return c.WindowEnd, !c.WindowEnd.IsNull()
	case i == 2:
		return c.WindowKey, c.Keyed || !c.WindowKey.IsNull()
	case i == 3:
		return c.WindowPartial, !c.WindowPartial.IsNull()
	case i == 4:
		return value.OfString(lex.Bytes(c.File)), c.File != ""
	}
	return value.OfString(lex.Bytes(c.Host)), c.Host != ""
}

// pushedAside returns the name that a record itself has for a field such as window_start_2; see [Context].
func pushedAside(name string) (own string, ok bool) {
	own, ok = strings.CutSuffix(name, "_2")
	return own, ok && isWindowField(own)
}

// GoneError reports a field that an earlier stage has dropped from the batches; see [Spec.Gone]. It is the fault of the
// command line, and never of a record.
type GoneError struct{ Name, Cure string }

func (e *GoneError) Error() string { return fmt.Sprintf("%s is gone: %s", e.Name, e.Cure) }

// IsGone reports whether err is a [*GoneError].
func IsGone(err error) bool { return errors.As(err, new(*GoneError)) }

// WithGone returns f with gone as its [Spec.Gone].
func (f *Format) WithGone(gone map[string]string) *Format {
	if maps.Equal(f.spec.Gone, gone) {
		return f
	}
	return f.with(func(s *Spec) { s.Gone = gone })
}

// WithKeyFields returns f with names as its [Spec.KeyFields].
func (f *Format) WithKeyFields(names []string) *Format {
	if slices.Equal(f.spec.KeyFields, names) {
		return f
	}
	return f.with(func(s *Spec) { s.KeyFields = names })
}
