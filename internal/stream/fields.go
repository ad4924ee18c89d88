package stream

import (
	"fmt"
	"strconv"
	"time"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/record"
)

// Format returns the format that h names. At the end, the stage warns of fields
// that were read through it and that no record had.
func (s *Stage) Format(h *frame.Header) (*record.Format, error) {
	f, err := record.Parse(h.Format)
	if err != nil {
		return nil, err
	}
	return s.sightings.Watch(f), nil
}

func (s *Stage) warnOfMissingFields() {
	// In a few records, a field may be missing by chance.
	const least = 100
	for _, name := range s.sightings.Missing(least) {
		s.Log.Warn(fmt.Sprintf("no record had a field %q; spell it as the input does; in a condition, text needs quotes", name))
	}
}

// FieldContext returns the fields that records have from their batch: _file, _host and those of a window.
func FieldContext(m *frame.Meta) record.Context {
	c := record.Context{File: m.File, Host: m.Host}
	w := m.Window
	if w == nil {
		return c
	}
	c.WindowStart, c.WindowEnd, c.Keyed = bound(w.Start, w.Counted), bound(w.End, w.Counted), w.Keyed
	if v, err := record.ParseJSON([]byte(w.KeyJSON)); w.KeyJSON != "" && err == nil {
		c.WindowKey = v
	} else if w.Keyed {
		c.WindowKey = record.StringValue([]byte(w.Key))
	}
	return c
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
