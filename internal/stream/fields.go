package stream

import (
	"context"
	"fmt"
	"time"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/record"
	"shellstreaming/internal/sys/backoff"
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

// Watch arranges the same warnings for a format that the tool's own options describe, where --type names fields.
func (s *Stage) Watch(f *record.Format) *record.Format { return s.sightings.Watch(f) }

// fieldPatience is the least time for which a field must be missing before a running stream warns of it.
const fieldPatience = 2 * time.Second

// watchFields warns once of each field that stays missing, since the end of a live stream may never come.
func (s *Stage) watchFields(ctx context.Context) {
	ticks := map[string]int{}
	for backoff.Sleep(ctx, fieldPatience) == nil {
		for _, name := range s.sightings.Missing() {
			ticks[name]++
			if ticks[name] == 2 {
				s.warnOfMissingField("so far, no record had", name)
			}
		}
	}
}

func (s *Stage) warnOfMissingField(lead, name string) {
	s.Warn(fmt.Sprintf("%s a field %q; %s", lead, name, s.sightings.Cure(name)))
}
