package eventtime

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/record/timeparse"
	"shellstreaming/internal/stream/order"
)

// input is one file or stream of an origin. While it is Done, the stream does not wait for it.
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
	// Lulls is how long it waited between its last record and the present quiet, while a filter dropped all that it read.
	Lulls time.Duration `json:"lulls_ns,omitempty"`
	// Waited is how long it has waited for input, in all.
	Waited time.Duration `json:"waited_ns,omitempty"`

	// heard is what Progress.Waited was when the origin last told its time. name is its last file, for messages.
	heard time.Duration
	name  string
}

// summary is what a batch says about time.
type summary struct {
	Input   uint64        `json:"input,omitempty"`
	Records bool          `json:"records,omitempty"`
	Clock   *clock        `json:"clock,omitempty"` // set if the batch came early: where its records would move the clock
	Done    bool          `json:"done,omitempty"`
	Pending bool          `json:"pending,omitempty"`
	Last    bool          `json:"last,omitempty"`
	Quiet   time.Duration `json:"quiet_ns,omitempty"`
	Waited  time.Duration `json:"waited_ns,omitempty"`
	Stamp   *int64        `json:"stamp,omitempty"` // set only if the stamp is of the field that windows go by
}

// Config says which time a Progress follows.
type Config struct {
	// Field holds the records' time.
	Field          string
	Lateness, Idle time.Duration
	// ByEvent says that event time closes windows. Otherwise only Quiet is of use, and gaps do not matter.
	ByEvent bool
	// Now is used only to tell whether a time lies in the future.
	Now func() int64
}

// Progress follows the time of a stream. Its JSON form is stored in notes.
type Progress struct {
	Origins map[string]*origin   `json:"origins"`
	Order   order.Order[summary] `json:"order"`
	// Newest is the latest time that any input has had.
	Newest int64 `json:"newest"`
	// Waited is how long the caller has been ready for input. The caller adds to it.
	Waited time.Duration `json:"-"`

	config Config
	near   int64 // the largest step that a clock takes without witnesses
	header *frame.Header

	// These describe the current batch. Its records move clock, but the stream's time cannot pass bound meanwhile.
	inBatch bool
	summary summary
	clock   *clock
	bound   int64
}

// NewProgress returns the progress of a stream that has not started.
func NewProgress(c Config) *Progress {
	return &Progress{Origins: map[string]*origin{}, Newest: Unknown, config: c, near: int64(max(jump, c.Lateness))}
}

// Reset forgets the places that a header has skipped. It must come before p is read from JSON.
func (p *Progress) Reset() { p.Order = order.Order[summary]{} }

// Valid reports whether p, as read from JSON, lacks nothing.
func (p *Progress) Valid() bool {
	for _, o := range p.Origins {
		if o == nil || o.Inputs == nil || slices.Contains(slices.Collect(maps.Values(o.Inputs)), nil) {
			return false
		}
	}
	return p.Origins != nil && !slices.Contains(p.Order.Sequences, nil)
}

// maxInputs is how many inputs of an origin are remembered before those that are done are forgotten.
const maxInputs = 10_000

func originName(id frame.ID, branch frame.Branch) string { return id.String() + string(branch) }

func (p *Progress) origin(place frame.Place) *origin {
	name := originName(place.Origin.ID, place.Branch)
	o := p.Origins[name]
	if o == nil {
		o = &origin{Lane: frame.Lane{Source: place.Origin.Source, Branch: place.Branch}, Inputs: map[uint64]*input{}, Pending: true, heard: p.Waited}
		p.Origins[name] = o
	}
	return o
}

func (o *origin) repeats(place frame.Place) bool {
	return place.Origin.Epoch < o.Epoch || place.Origin.Epoch == o.Epoch && place.To <= o.Next
}

// open applies the parts of a summary that hold from the start of its batch. It returns the batch's input, if any.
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
		in = &input{clock: clock{Time: Unknown}}
		o.Inputs[s.Input] = in
	}
	// An empty batch of a live input stands for records that a filter has dropped.
	if s.Records || in != nil && !s.Done && (s.Waited > 0 || s.Stamp != nil) {
		in.Done = false
	}
	return in
}

// SetHeader learns from h which lanes to wait for, and which places will never come.
func (p *Progress) SetHeader(h *frame.Header) {
	p.header = h
	if !h.Awaited {
		p.forget()
	}
	if p.config.ByEvent {
		for _, place := range h.Skip {
			_ = p.Order.Skip(place, p.apply)
		}
	}
}

// forget drops the origins that have ended and are no longer announced. Behind an endless queue they would pile up.
func (p *Progress) forget() {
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

// Begin must be called for each part of a batch, before the times of its records go to Observe.
func (p *Progress) Begin(b *frame.Batch) {
	if p.inBatch {
		return
	}
	p.inBatch = true
	p.summary = summary{Input: b.Input, Records: b.Records.Count > 0, Done: b.InputDone, Pending: b.Pending, Last: b.Last, Quiet: b.Quiet, Waited: b.Waited}
	if b.Stamp.Field == p.config.Field && p.config.Field != "" {
		p.summary.Stamp = new(b.Stamp.Time)
	}
	o := p.origin(b.Place)
	if p.summary.Records || b.Quiet > 0 {
		o.heard = p.Waited
	}
	if b.File != "" {
		o.name = b.File
		if b.Host != "" {
			o.name += " on " + b.Host
		}
	}
	p.clock, p.bound = &clock{Time: Unknown}, Unknown
	switch {
	case !p.config.ByEvent || o.repeats(b.Place):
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

// Trail returns the trail with which to read the times of the current batch.
func (p *Progress) Trail() *timeparse.Trail { return &p.clock.Trail }

// Observe takes the time of a record of the current batch, and returns the watermark.
func (p *Progress) Observe(t int64) int64 {
	p.clock.observe(t, p.near)
	return p.watermarkInBatch()
}

// ObserveUntil is Observe for one or more times. It stops after the first that brings the watermark to due, and returns how
// many it has taken.
func (p *Progress) ObserveUntil(times []int64, due int64) (n int, watermark int64) {
	for {
		watermark = p.Observe(times[n])
		n++
		if watermark >= due {
			return n, watermark
		}
		// A watermark is at most the clock's time less the lateness.
		n += p.clock.follow(times[n:], p.near, Plus(due, int64(p.config.Lateness)))
		if n == len(times) {
			return n, p.watermarkInBatch()
		}
	}
}

func (p *Progress) watermarkInBatch() int64 {
	return Plus(min(p.clock.Time, p.bound), -int64(p.config.Lateness))
}

// Finish ends the current batch.
func (p *Progress) Finish(place frame.Place) {
	p.inBatch = false
	if p.config.ByEvent {
		_ = p.Order.Add(place, p.summary, p.apply)
	} else {
		_ = p.apply(place, p.summary)
	}
}

// apply takes the summary of a batch once all earlier batches of its origin have come. It never fails.
func (p *Progress) apply(place frame.Place, s summary) error {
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

// givenUp reports whether --idle has run out for a source that was last heard when Waited had the given value.
func (p *Progress) givenUp(heard time.Duration) bool {
	return p.config.Idle > 0 && p.Waited-heard >= p.config.Idle
}

// unheard reports whether a lane has yet to send anything, or to be announced.
func (p *Progress) unheard() bool {
	return p.header.Awaited || slices.ContainsFunc(p.header.Lanes, func(lane frame.Lane) bool {
		for _, o := range p.Origins {
			if o.Lane.Source == lane.Source && o.Lane.Branch.Within(lane.Branch) {
				return false
			}
		}
		return true
	})
}

// least returns the least time among the inputs that the stream waits for, except one, and whether it waits at all.
func (p *Progress) least(except *input) (t int64, held bool) {
	return p.leastBy((*input).reached, except)
}

func (p *Progress) leastBy(timeOf func(*input) int64, except *input) (t int64, held bool) {
	if !p.givenUp(0) && p.unheard() {
		return Unknown, true
	}
	t = Never
	for _, o := range p.Origins {
		if o.Ended || p.givenUp(o.heard) {
			continue
		}
		if o.Pending {
			return Unknown, true
		}
		for _, in := range o.Inputs {
			if !in.Done && in != except {
				t, held = min(t, timeOf(in)), true
			}
		}
	}
	return t, held
}

// Quiet returns for how long all origins that have not ended have been quiet, or 0 if any of them is not quiet.
func (p *Progress) Quiet() time.Duration {
	if _, held := p.least(nil); held {
		return 0
	}
	var quiet time.Duration
	for _, o := range p.Origins {
		q := o.Quiet
		if p.givenUp(o.heard) {
			q += p.Waited - o.heard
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

// Watermark returns the watermark between batches, or Unknown if the last one stands. On a quiet
// stream no record will come to confirm a jump, so a jump is believed unless it leads into the future.
func (p *Progress) Watermark() int64 {
	if !p.config.ByEvent || p.inBatch {
		return Unknown
	}
	if t, held := p.least(nil); held {
		return Plus(t, -int64(p.config.Lateness))
	}
	quiet := p.Quiet()
	if quiet == 0 {
		return Unknown
	}
	return Plus(Plus(p.newest(), int64(quiet)), -int64(p.config.Lateness))
}

// AtRest returns the watermark for a run that reads no more, or Unknown. As on a quiet stream, jumps are believed.
func (p *Progress) AtRest() int64 {
	if !p.config.ByEvent || p.inBatch {
		return Unknown
	}
	t, held := p.leastBy(p.believed, nil)
	if !held {
		t = p.newest()
	}
	return Plus(t, -int64(p.config.Lateness))
}

// believed returns the time of an input, counting its jumps unless they lead into the future.
func (p *Progress) believed(in *input) int64 { return max(in.reached(), p.jumped(in)) }

func (p *Progress) jumped(in *input) int64 {
	var to int64 = Unknown
	for _, t := range in.Ahead {
		if t <= Plus(p.config.Now(), p.near) {
			to = max(to, t)
		}
	}
	return to
}

// newest returns the latest time that any input has had, or has jumped to.
func (p *Progress) newest() int64 {
	newest := p.Newest
	for _, o := range p.Origins {
		for _, in := range o.Inputs {
			newest = max(newest, p.jumped(in))
		}
	}
	return newest
}

// Silent describes a source that has held up the others by sending nothing for as long as patience, if there is one.
func (p *Progress) Silent(patience time.Duration) string {
	if p.config.Idle > 0 || p.Waited < patience {
		return ""
	}
	if p.unheard() {
		return "a source that has sent nothing yet"
	}
	if len(p.Origins) < 2 {
		return ""
	}
	for _, name := range slices.Sorted(maps.Keys(p.Origins)) {
		if o := p.Origins[name]; !o.Ended && o.Quiet == 0 && p.Waited-o.heard >= patience {
			if o.name == "" {
				return "a source that sends no records"
			}
			return fmt.Sprintf("the source of %s, which sends no records", o.name)
		}
	}
	return ""
}
