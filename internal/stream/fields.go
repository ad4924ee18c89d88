package stream

import (
	"context"
	"fmt"
	"strconv"
	"sync"
	"time"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/record"
)

// Format returns the format that h names. The stage warns of fields
// that were read through it and that no record had.
func (s *Stage) Format(h *frame.Header) (*record.Format, error) {
	f, err := record.Parse(h.Format)
	if err != nil {
		return nil, err
	}
	return s.Watch(f), nil
}

// Watch does the same for a format that the tool's own options describe, where --type names fields.
func (s *Stage) Watch(f *record.Format) *record.Format { return s.sightings.Watch(f) }

// fieldPatience is how long, at least, a field may be missing before the end of a stream, in silence.
const fieldPatience = 2 * time.Second

// watchFields warns once of each field that stays missing, since the end of a live stream may never come.
func (s *Stage) watchFields() (stop func()) {
	ctx, cancel := context.WithCancel(s.ctx)
	var wg sync.WaitGroup
	wg.Go(func() {
		ticker := time.NewTicker(fieldPatience)
		defer ticker.Stop()
		ticks := map[string]int{}
		for {
			select {
			case <-ctx.Done():
				return
			case <-ticker.C:
			}
			for _, name := range s.sightings.Missing() {
				ticks[name]++
				if ticks[name] == 2 {
					s.warnOfMissingField("so far, no record had", name)
				}
			}
		}
	})
	return func() {
		cancel()
		wg.Wait()
	}
}

func (s *Stage) warnOfMissingField(lead, name string) {
	s.Log.Warn(fmt.Sprintf("%s a field %q; spell it as the input does; in a condition, text needs quotes", lead, name))
}

// FieldContext returns the fields that records have from their batch: _file, _host and those of a window.
func FieldContext(m *frame.Meta) record.Context {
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
