package batcher

import (
	"maps"
	"slices"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/record"
	"shellstreaming/internal/record/rows"
	"shellstreaming/internal/record/timeparse"
	"shellstreaming/internal/record/value"
)

// usualTimeFields are tried after the fields whose type is a time. A wrong guess does no harm: a stamp names its field,
// and a window uses the stamp only if it takes its time from that field.
var usualTimeFields = []string{"time", "timestamp", "@timestamp", "ts", "t"}

// stamper finds the time of a batch's last record, so that windows learn it even if a filter drops that record.
type stamper struct {
	names []string
	rows  *rows.Reader
	times *timeparse.Parser
}

func newStamper(f *record.Format) *stamper {
	s := &stamper{times: f.TimeParser()}
	types := f.Spec().Types
	for _, name := range slices.Concat(f.Names(), slices.Sorted(maps.Keys(types))) {
		if f.TypeOf(name).Kind == value.Time || types[name].Kind == value.Time {
			s.names = append(s.names, name)
		}
	}
	for _, name := range usualTimeFields {
		if f.Names() == nil || slices.Contains(f.Names(), name) {
			s.names = append(s.names, name)
		}
	}
	s.rows, _ = rows.NewReader(f, s.names...) // after an error it gives no values, so nothing is stamped
	return s
}

func (s *stamper) stamp(recs frame.Records) frame.Stamp {
	if len(s.names) == 0 {
		return frame.Stamp{}
	}
	values, _ := s.rows.One(recs.Last(), nil) // a reject has no values
	for i, v := range values {
		if when, err := s.times.Time(v); err == nil {
			return frame.Stamp{Field: s.names[i], Time: when.UnixNano()}
		}
	}
	return frame.Stamp{}
}
