package eventtime

import (
	"slices"
	"time"
)

// A lull is a time in which a live input sends no records, as when a filter further up drops them all. Once
// the origin has waited for input for shortestLull since the last record, the input's time goes on without records.
// If its batches have stamps of the field that windows go by, it follows them. Otherwise it goes on for as
// long as the origin waits. An origin that reads finished files or a backlog never waits, so it has no lulls.
const shortestLull = time.Second

// lull is what is known of an input's time since its last record.
type lull struct {
	// Since is what its origin's Waited was at that record.
	Since time.Duration `json:"since_ns,omitempty"`
	// Stamped says that its batches have stamps. Stamp is the last stamp, unless it has been used.
	Stamped bool   `json:"stamped,omitempty"`
	Stamp   *int64 `json:"stamp,omitempty"`
	// Estimated is the time that an input with no stamps has reached by waiting.
	Estimated *int64 `json:"reckoned,omitempty"`
}

// reached returns how far the time of an input has come.
func (in *input) reached() int64 {
	if in.Estimated == nil {
		return in.Time
	}
	return max(in.Time, *in.Estimated)
}

// wait lets time go on for those inputs of o that are in a lull. s sums up a batch of the input about, which may be nil.
func (p *Progress) wait(o *origin, about *input, s *summary) {
	o.Waited += s.Waited
	if s.Records {
		about.lull = lull{Since: o.Waited, Stamped: about.Stamped}
	} else if s.Quiet == 0 {
		o.Lulls += s.Waited
	}
	if s.Stamp != nil {
		about.Stamped, about.Stamp = true, s.Stamp
	}
	// Until some record has got through there is no window to close, and moving time could make the first record late.
	if s.Waited == 0 && s.Quiet == 0 || p.Newest == Unknown {
		return
	}
	for _, in := range o.Inputs {
		switch {
		case o.Waited-in.Since < shortestLull && s.Quiet == 0:
		case in.Stamped:
			p.believeStamp(o, in)
		case !in.Done:
			p.estimate(o, in, s.Waited)
		}
	}
}

// believeStamp treats an input's stamp as the time of a record.
func (p *Progress) believeStamp(o *origin, in *input) {
	stamp := in.Stamp
	in.Stamp = nil
	// A stamp in the future is ignored, since the filter may be there to drop the records of a wrong clock.
	// So is the stamp of a record that got through, which must not count as a second witness to its own jump.
	if stamp == nil || *stamp > Plus(max(p.config.Now(), p.Newest), p.near) || slices.Contains(in.Ahead, *stamp) {
		return
	}
	before := in.Time
	in.observe(*stamp, p.near)
	p.Newest, o.Lulls = max(p.Newest, in.Time), 0
	if in.Time > before {
		o.heard = p.Waited
	}
}

// estimate moves on the time of an input with no stamps. An input that waits has caught up, so it reaches Newest at least.
func (p *Progress) estimate(o *origin, in *input, waited time.Duration) {
	t := max(Plus(in.Time, int64(o.Waited-in.Since)), p.Newest)
	if in.Estimated != nil {
		t = max(t, Plus(*in.Estimated, int64(waited)))
	}
	in.Estimated, o.heard = &t, p.Waited
}
