package window

import (
	"slices"
	"time"
)

// A filter further up may leave a live input with no records to tell its time. Once the
// origin has waited for input for shortestLull since the last that got through, the input's
// time goes on all the same: to that of the last record that the source read, if its stamps
// are of the field that windows go by, and otherwise by as long as the origin waits.
//
// An origin that reads finished files or a backlog does not wait, so this never applies to it.
const shortestLull = time.Second

// lull is what is known of an input's time since its last record.
type lull struct {
	// Since is its origin's Waited as it was then.
	Since time.Duration `json:"since_ns,omitempty"`
	// Stamped says that its batches have stamps. Stamp is the last, until that is believed.
	Stamped bool   `json:"stamped,omitempty"`
	Stamp   *int64 `json:"stamp,omitempty"`
	// Reckoned is how far its time has gone on by waiting.
	Reckoned *int64 `json:"reckoned,omitempty"`
}

// reached returns how far the time of an input has come.
func (in *input) reached() int64 {
	if in.Reckoned == nil {
		return in.Time
	}
	return max(in.Time, *in.Reckoned)
}

// wait lets the time of an origin's inputs go on with a batch that is due. about is the batch's input, or nil.
func (p *progress) wait(o *origin, about *input, s *summary) {
	o.Waited += s.Waited
	if s.Records {
		about.lull = lull{Since: o.Waited, Stamped: about.Stamped}
	} else if s.Quiet == 0 {
		o.Lulls += s.Waited
	}
	if s.Stamp != nil {
		about.Stamped, about.Stamp = true, s.Stamp
	}
	// Until some record has got through there is no window to close, and a first one might be made late.
	if s.Waited == 0 && s.Quiet == 0 || p.Newest == unknown {
		return
	}
	for _, in := range o.Inputs {
		switch {
		case o.Waited-in.Since < shortestLull && s.Quiet == 0:
		case in.Stamped:
			p.believeStamp(o, in)
		case !in.Done:
			p.reckon(o, in, s.Waited)
		}
	}
}

// believeStamp takes an input's stamp for the time of a record.
func (p *progress) believeStamp(o *origin, in *input) {
	stamp := in.Stamp
	in.Stamp = nil
	// The filter may be there to drop the records of a wrong clock; and one that got through is no witness to its own jump.
	if stamp == nil || *stamp > plus(max(p.now(), p.Newest), p.near) || slices.Contains(in.Ahead, *stamp) {
		return
	}
	before := in.Time
	in.observe(*stamp, p.near)
	p.Newest, o.Lulls = max(p.Newest, in.Time), 0
	if in.Time > before {
		o.heard = p.waited
	}
}

// reckon moves on the time of an input with no stamps. It has caught up, so it is no further behind than any other.
func (p *progress) reckon(o *origin, in *input, waited time.Duration) {
	t := max(plus(in.Time, int64(o.Waited-in.Since)), p.Newest)
	if in.Reckoned != nil {
		t = max(t, plus(*in.Reckoned, int64(waited)))
	}
	in.Reckoned, o.heard = &t, p.waited
}
