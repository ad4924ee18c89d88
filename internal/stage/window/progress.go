package window

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/record"
	"shellstreaming/internal/stream"
)

// A step forward of more than jump, or than the lateness if that is more, counts only
// when jumpWitnesses records in a row have taken it; one of more than leap needs leapWitnesses.
const (
	jump          = 15 * time.Minute
	jumpWitnesses = 2
	leap          = 30 * day
	leapWitnesses = 10
)

// clock is the time of one input, as its records tell it.
type clock struct {
	Time int64 `json:"time"`
	// Ahead holds the times of the latest records, if they have jumped and are not yet believed.
	Ahead []int64 `json:"ahead,omitempty"`
	// Trail is for local times that are not declared to be times, so that no earlier stage has followed them.
	Trail record.Trail `json:"trail,omitzero"`
}

// observe takes the time of the next record. A step of up to near is believed at once.
func (c *clock) observe(t, near int64) {
	if t <= plus(c.Time, near) {
		// A record from long ago says nothing against a jump.
		if len(c.Ahead) > 0 && t >= plus(c.Time, -near) {
			c.Ahead = c.Ahead[:0]
		}
		c.Time = max(c.Time, t)
		return
	}
	c.Ahead = append(c.Ahead, t)
	if len(c.Ahead) < jumpWitnesses {
		return
	}
	agreed := slices.Min(c.Ahead[len(c.Ahead)-jumpWitnesses:])
	if c.Time != unknown && agreed > plus(c.Time, max(leap, near)) {
		if len(c.Ahead) < leapWitnesses {
			return
		}
		agreed = slices.Min(c.Ahead)
	}
	// The others are judged again, but a jump that a later record has gainsaid is forgotten.
	others, from := c.Ahead, slices.Index(c.Ahead, agreed)
	c.Time, c.Ahead = agreed, nil
	for i, t := range others {
		if i > from || t <= plus(c.Time, near) {
			c.observe(t, near)
		}
	}
}

type input struct {
	clock
	lull
	Done bool `json:"done,omitempty"`
}

// origin is how far one origin has come along one branch, up to its first gap.
type origin struct {
	Lane   frame.Lane        `json:"lane"`
	Inputs map[uint64]*input `json:"inputs"`
	// Epoch and Next say which batches are repeats.
	Epoch   uint64        `json:"epoch,omitempty"`
	Next    uint64        `json:"next"`
	Pending bool          `json:"pending,omitempty"`
	Ended   bool          `json:"ended,omitempty"`
	Quiet   time.Duration `json:"quiet_ns,omitempty"`
	// Lulls is how long it waited between its last record and this quiet: what came then was filtered out on the way.
	Lulls time.Duration `json:"lulls_ns,omitempty"`
	// Waited is how long it has waited for input, in all.
	Waited time.Duration `json:"waited_ns,omitempty"`

	// heard is progress.waited as it was at its last word on time; name is where that was read.
	heard time.Duration
	name  string
}

// summary is what a batch says about time.
type summary struct {
	Input   uint64        `json:"input,omitempty"`
	Records bool          `json:"records,omitempty"`
	Clock   *clock        `json:"clock,omitempty"` // of a batch that came early: its input's, had it been due
	Done    bool          `json:"done,omitempty"`
	Pending bool          `json:"pending,omitempty"`
	Last    bool          `json:"last,omitempty"`
	Quiet   time.Duration `json:"quiet_ns,omitempty"`
	Waited  time.Duration `json:"waited_ns,omitempty"`
	Stamp   *int64        `json:"stamp,omitempty"` // if it is of the field that windows go by
}

// progress works out how far event time has come. Its JSON form is stored in notes.
type progress struct {
	Origins map[string]*origin    `json:"origins"`
	Order   stream.Order[summary] `json:"order"`
	// Newest is the latest time that any input has had.
	Newest int64 `json:"newest"`

	// field holds the records' time. now is only asked whether a time lies in the future.
	field string
	now   func() int64
	near  int64
	idle  time.Duration
	// ordered says that gaps matter: without event time, only quiet is of interest.
	ordered bool
	header  *frame.Header
	// waited is how long the operator has been ready for input.
	waited time.Duration

	// The batch in hand: its records move clock, and time cannot pass bound meanwhile.
	inBatch bool
	summary summary
	clock   *clock
	bound   int64
}

// maxInputs is how many inputs of an origin are remembered before those that are done are forgotten.
const maxInputs = 10_000

func originName(id frame.ID, branch frame.Branch) string { return id.String() + string(branch) }

func (p *progress) origin(place frame.Place) *origin {
	name := originName(place.Origin.ID, place.Branch)
	o := p.Origins[name]
	if o == nil {
		o = &origin{Lane: frame.Lane{Source: place.Origin.Source, Branch: place.Branch}, Inputs: map[uint64]*input{}, Pending: true, heard: p.waited}
		p.Origins[name] = o
	}
	return o
}

func (o *origin) repeats(place frame.Place) bool {
	return place.Origin.Epoch < o.Epoch || place.Origin.Epoch == o.Epoch && place.To <= o.Next
}

// open applies what is true from the start of a batch, and returns its input: nil if it is about none.
func (o *origin) open(s *summary) *input {
	if s.Records {
		o.Lulls = 0
	} else if s.Quiet < o.Quiet {
		o.Lulls += o.Quiet
	}
	o.Pending, o.Ended, o.Quiet = s.Pending, false, 0
	in := o.Inputs[s.Input]
	if in == nil && (s.Records || s.Stamp != nil || !s.Done && !s.Last && s.Quiet == 0) {
		if len(o.Inputs) >= maxInputs {
			maps.DeleteFunc(o.Inputs, func(_ uint64, in *input) bool { return in.Done })
		}
		in = &input{clock: clock{Time: unknown}}
		o.Inputs[s.Input] = in
	}
	// An empty batch of a live input stands for records that a filter has dropped.
	if s.Records || in != nil && !s.Done && (s.Waited > 0 || s.Stamp != nil) {
		in.Done = false
	}
	return in
}

// setHeader takes the lanes to wait for, and the places not to.
func (p *progress) setHeader(h *frame.Header) {
	p.header = h
	if !h.Awaited {
		p.forget()
	}
	if p.ordered {
		for _, place := range h.Skip {
			_ = p.Order.Skip(place, p.apply)
		}
	}
}

// forget drops the origins that have ended and are no longer announced, as by a queue that never ends.
func (p *progress) forget() {
	announced, gone := map[frame.ID]bool{}, map[string]bool{}
	for _, lane := range p.header.Lanes {
		announced[lane.Source] = true
	}
	for name, o := range p.Origins {
		if o.Ended && !announced[o.Lane.Source] {
			gone[name] = true
			delete(p.Origins, name)
		}
	}
	if len(gone) > 0 {
		p.Order.Forget(func(id frame.ID, branch frame.Branch) bool { return gone[originName(id, branch)] })
	}
}

// begin starts on a part of a batch. Each record's time then goes to observe.
func (p *progress) begin(b *frame.Batch) {
	if p.inBatch {
		return
	}
	p.inBatch = true
	p.summary = summary{Input: b.Input, Records: b.Records.Count > 0, Done: b.InputDone, Pending: b.Pending, Last: b.Last, Quiet: b.Quiet, Waited: b.Waited}
	if b.Stamp.Field == p.field && p.field != "" {
		p.summary.Stamp = new(b.Stamp.Time)
	}
	o := p.origin(b.Place)
	if p.summary.Records || b.Quiet > 0 {
		o.heard = p.waited
	}
	if b.File != "" {
		o.name = b.File
		if b.Host != "" {
			o.name += " on " + b.Host
		}
	}
	p.clock, p.bound = &clock{Time: unknown}, unknown
	switch {
	case !p.ordered || o.repeats(b.Place):
	case !p.Order.Due(b.Place):
		if in := o.Inputs[b.Input]; in != nil {
			p.clock.Time, p.clock.Trail = in.Time, in.Trail
		}
		p.summary.Clock = p.clock
	default:
		if in := o.open(&p.summary); p.summary.Records {
			p.clock = &in.clock
			p.bound, _ = p.least(in)
		}
	}
}

// observe takes the time of a record of the batch in hand, and returns the time of the stream.
func (p *progress) observe(t int64) int64 {
	p.clock.observe(t, p.near)
	return min(p.clock.Time, p.bound)
}

// finish ends the batch in hand.
func (p *progress) finish(place frame.Place) {
	p.inBatch = false
	if p.ordered {
		_ = p.Order.Add(place, p.summary, p.apply)
	} else {
		_ = p.apply(place, p.summary)
	}
}

// apply takes the summary of a batch that is due. It never fails.
func (p *progress) apply(place frame.Place, s summary) error {
	o := p.origin(place)
	if o.repeats(place) {
		return nil
	}
	in := o.open(&s)
	p.wait(o, in, &s)
	if in != nil {
		if s.Clock != nil {
			if s.Clock.Time > in.Time {
				in.clock = clock{Time: s.Clock.Time, Trail: s.Clock.Trail}
			}
			for _, t := range s.Clock.Ahead {
				in.observe(t, p.near)
			}
		}
		in.Done = in.Done || s.Done
		p.Newest = max(p.Newest, in.Time)
	}
	o.Epoch, o.Next, o.Ended, o.Quiet = place.Origin.Epoch, place.To, s.Last, s.Quiet
	if s.Quiet > 0 {
		for _, in := range o.Inputs {
			in.Done = true
		}
	}
	return nil
}

// givenUp reports whether what was last heard from at that time is no longer waited for.
func (p *progress) givenUp(heard time.Duration) bool { return p.idle > 0 && p.waited-heard >= p.idle }

// unheard reports whether a lane has yet to send anything, or to be announced.
func (p *progress) unheard() bool {
	return p.header.Awaited || slices.ContainsFunc(p.header.Lanes, func(lane frame.Lane) bool {
		for _, o := range p.Origins {
			if o.Lane.Source == lane.Source && o.Lane.Branch.Within(lane.Branch) {
				return false
			}
		}
		return true
	})
}

// least returns the least time of what holds the stream up, leaving one input out, and whether anything does.
func (p *progress) least(except *input) (t int64, held bool) {
	if !p.givenUp(0) && p.unheard() {
		return unknown, true
	}
	t = never
	for _, o := range p.Origins {
		if o.Ended || p.givenUp(o.heard) {
			continue
		}
		if o.Pending {
			return unknown, true
		}
		for _, in := range o.Inputs {
			if !in.Done && in != except {
				t, held = min(t, in.reached()), true
			}
		}
	}
	return t, held
}

// quiet returns for how long all origins that go on have been quiet: 0 if one is not.
func (p *progress) quiet() time.Duration {
	if _, held := p.least(nil); held {
		return 0
	}
	var quiet time.Duration
	for _, o := range p.Origins {
		q := o.Quiet
		if p.givenUp(o.heard) {
			q += p.waited - o.heard
		}
		switch {
		case o.Ended:
		case q == 0:
			return 0
		case quiet == 0 || q+o.Lulls < quiet:
			quiet = q + o.Lulls
		}
	}
	return quiet
}

// time returns the time of the stream between batches, or unknown if it stays as it was.
//
// On a quiet stream no record will come to confirm a jump, so one is believed unless it
// leads into the future.
func (p *progress) time() int64 {
	if t, held := p.least(nil); held {
		return t
	}
	quiet := p.quiet()
	if quiet == 0 {
		return unknown
	}
	newest, present := p.Newest, plus(p.now(), p.near)
	for _, o := range p.Origins {
		for _, in := range o.Inputs {
			for _, t := range in.Ahead {
				if t <= present {
					newest = max(newest, t)
				}
			}
		}
	}
	return plus(newest, int64(quiet))
}

// silent names what has held the other sources up for that long without a word, if anything has.
func (p *progress) silent(patience time.Duration) string {
	if p.idle > 0 || p.waited < patience {
		return ""
	}
	if p.unheard() {
		return "a source that has sent nothing yet"
	}
	if len(p.Origins) < 2 {
		return ""
	}
	for _, name := range slices.Sorted(maps.Keys(p.Origins)) {
		if o := p.Origins[name]; !o.Ended && o.Quiet == 0 && p.waited-o.heard >= patience {
			if o.name == "" {
				return "a source that sends no records"
			}
			return fmt.Sprintf("the source of %s, which sends no records", o.name)
		}
	}
	return ""
}
