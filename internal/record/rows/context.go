package rows

import (
	"strconv"
	"time"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/record"
	"shellstreaming/internal/record/value"
)

// ContextOf returns the fields that records have from their batch: _file, _host and those of a window.
func ContextOf(m *frame.Meta) record.Context {
	c := record.Context{File: m.File, Host: m.Host}
	w := m.Window
	if w == nil {
		return c
	}
	c.WindowStart, c.WindowEnd, c.Keyed = bound(w.Start, w.Counted), bound(w.End, w.Counted), w.Keyed
	c.WindowPartial, c.Refreshed = value.OfBool(w.Partial), w.Refreshed
	if w.Keyed {
		c.WindowKey = key(w)
	}
	return c
}

// key returns a window's key as the value that it was in its records.
func key(w *frame.Window) value.Value {
	if w.Untyped {
		return value.OfUntyped([]byte(w.Key))
	}
	v, err := value.ParseJSON([]byte(w.KeyJSON))
	switch {
	case err != nil:
		return value.OfString([]byte(w.Key))
	case v.Kind() == value.String: // of the keys that are no text, only a time is a string in JSON
		return bound(w.Key, false)
	}
	return v
}

func bound(text string, counted bool) value.Value {
	if text == "" {
		return value.Value{}
	}
	if counted {
		if n, err := strconv.ParseInt(text, 10, 64); err == nil {
			return value.OfInt(n)
		}
	} else if t, err := time.Parse(time.RFC3339Nano, text); err == nil {
		return value.OfTime(t)
	}
	return value.OfString([]byte(text))
}
