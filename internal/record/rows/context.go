package rows

import (
	"strconv"
	"time"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/record"
)

// ContextOf returns the fields that records have from their batch: _file, _host and those of a window.
func ContextOf(m *frame.Meta) record.Context {
	c := record.Context{File: m.File, Host: m.Host}
	w := m.Window
	if w == nil {
		return c
	}
	c.WindowStart, c.WindowEnd, c.Keyed = bound(w.Start, w.Counted), bound(w.End, w.Counted), w.Keyed
	if w.Keyed {
		c.WindowKey = key(w)
	}
	return c
}

// key returns a window's key as the value that it was in its records.
func key(w *frame.Window) record.Value {
	if w.Untyped {
		return record.UntypedValue([]byte(w.Key))
	}
	v, err := record.ParseJSON([]byte(w.KeyJSON))
	switch {
	case err != nil:
		return record.StringValue([]byte(w.Key))
	case v.Kind() == record.String: // of the keys that are no text, only a time is a string in JSON
		return bound(w.Key, false)
	}
	return v
}

func bound(text string, counted bool) record.Value {
	if counted {
		if n, err := strconv.ParseInt(text, 10, 64); err == nil {
			return record.IntValue(n)
		}
	} else if t, err := time.Parse(time.RFC3339Nano, text); err == nil {
		return record.TimeValue(t)
	}
	return record.StringValue([]byte(text))
}
