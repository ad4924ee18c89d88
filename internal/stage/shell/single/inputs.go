package single

import (
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/cespare/xxhash/v2"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/stream/order"
)

const (
	// turnPatience is how long the command gets to answer one input's records before it is given another's.
	turnPatience = 50 * time.Millisecond
	// reportEvery is how often the command is checked for idleness while the stream does not pause.
	reportEvery = 100 * time.Millisecond
	// mixedFor is how long output stays mixed after the last input has begun,
	// since a command with a buffer of its own may yet hold lines of the one before.
	mixedFor = time.Second
)

// inputs keeps event time right behind a single run of a command.
//
// Each file has an event time of its own, but the command's output does not say which file a line came from. On a live
// stream, the inputs therefore take turns: the command comes to rest before it gets records of another one, so that what
// it prints belongs to the input that it was last given. Where that does not work, the output is mixed. It then says that
// inputs are pending, so that no window closes.
type inputs struct {
	streamer *streamer
	header   *frame.Header
	order    order.Order[frame.Meta]
	origins  map[originKey]*origin
	// unreported holds the progress of each input, by its number in the output. It is passed on only once the command is
	// idle, since it must not overtake the answers to that input's records.
	unreported map[uint64]frame.Meta

	// current is the input that the command was last given.
	current frame.Meta
	mixed   bool
	// printed says that the command has printed records since the waiting time was last reported.
	printed atomic.Bool
	inBatch bool
	// lastPending is when the stream last waited for an input. looked is when report last ran.
	lastPending, looked time.Time
}

type originKey struct {
	id     frame.ID
	branch frame.Branch
}

// origin is what the batches of one origin have said along one branch, up to their first gap.
type origin struct {
	source         frame.ID
	pending, ended bool
	quiet          time.Duration
	// waited is how much of the origin's time spent waiting for input has yet to be reported.
	waited time.Duration
	// active holds the inputs that are not done, by their numbers in the output.
	active map[uint64]bool
}

// mixedInput is the number, in the output, of what cannot be traced to one input.
const mixedInput = 0

func inputNumber(m *frame.Meta) uint64 {
	return xxhash.Sum64(fmt.Append(nil, m.Place.Origin.ID, "/", m.Place.Branch, "/", m.Input))
}

// shared reports whether other workers get some of the batches, so that those seen here prove nothing about an input.
func (in *inputs) shared() bool { return in.header.Dealt || in.header.Replay == frame.ReplayQueue }

func (in *inputs) setHeader(h *frame.Header) {
	in.header = h
	if !in.shared() {
		for _, place := range h.Skip {
			_ = in.order.Skip(place, in.apply)
		}
	}
}

// take is called with each part of a batch, before the command gets its records.
func (in *inputs) take(b *frame.Batch) error {
	first := !in.inBatch
	in.inBatch = b.More
	switch {
	case !first:
		return nil
	case in.header.Size > 0:
		// Nothing here may depend on the clock: files that are read to their end give the same windows at any speed.
		in.mixed = !in.header.OneInput
		in.follow(b, 0)
		return nil
	case in.shared():
		in.follow(b, 0)
		if b.Quiet > 0 && in.streamer.isIdle(turnPatience) {
			return in.streamer.sendEmpty(frame.Meta{Quiet: b.Quiet, InputDone: true})
		}
		return nil
	}
	if in.pending() {
		in.lastPending = time.Now()
	}
	if b.Records.Count > 0 {
		err := in.turnTo(b)
		_ = in.order.Add(b.Place, b.Meta, in.apply)
		return err
	}
	_ = in.order.Add(b.Place, b.Meta, in.apply)
	if !b.InputDone && time.Since(in.looked) < reportEvery {
		return nil
	}
	_, err := in.report(turnPatience)
	return err
}

// turnTo gives b's input its turn. If the command cannot finish with the previous input first, the output is mixed.
func (in *inputs) turnTo(b *frame.Batch) (err error) {
	number := inputNumber(&b.Meta)
	in.origin(b.Place).pending = b.Pending
	switch {
	case !in.order.Due(b.Place) || in.pending():
		in.mixed = true
	case !in.mixed && in.current.Input != mixedInput && in.current.Input != number:
		var told bool
		told, err = in.report(turnPatience)
		in.mixed = !told
	case time.Since(in.looked) >= reportEvery:
		_, err = in.report(0)
	}
	in.follow(b, number)
	return err
}

// follow labels the command's output from now on as that of b's input, which has the given number in the output.
func (in *inputs) follow(b *frame.Batch, number uint64) {
	if b.Records.Count > 0 {
		in.current = frame.Meta{Input: number}
		if in.header.OneInput {
			in.current.File = b.File
		}
		if in.streamer.oneSource() {
			in.current.Host = b.Host
		}
	}
	in.setMixed(in.mixed)
}

func (in *inputs) setMixed(mixed bool) {
	in.mixed = mixed
	label := in.current
	if mixed {
		label.Input, label.Pending = mixedInput, true
	}
	in.streamer.setLabel(label)
}

// close is called before the command's input ends. Output that it has held back until then may belong to any input.
func (in *inputs) close() { in.setMixed(!in.header.OneInput && !in.shared()) }

func (in *inputs) origin(place frame.Place) *origin {
	key := originKey{place.Origin.ID, place.Branch}
	if in.origins[key] == nil {
		in.origins[key] = &origin{source: place.Origin.Source, active: map[uint64]bool{}}
	}
	return in.origins[key]
}

// apply records what a batch says of its input. It is called once all earlier batches have come, and never fails.
func (in *inputs) apply(place frame.Place, m frame.Meta) error {
	o, number := in.origin(place), inputNumber(&m)
	o.pending, o.ended, o.quiet = m.Pending, m.Last, m.Quiet
	o.waited += m.Waited
	if !m.InputDone || m.Stamp.Field != "" {
		o.active[number] = true
		in.unreported[number] = frame.Meta{Input: number, Stamp: in.streamer.OutputStamp(m.Stamp)}
	}
	if !m.InputDone {
		return nil
	}
	done := []uint64{number}
	if m.Last || m.Quiet > 0 {
		done = slices.Collect(maps.Keys(o.active))
	}
	for _, number := range done {
		delete(o.active, number)
		in.unreported[number] = frame.Meta{Input: number, InputDone: true, Stamp: in.unreported[number].Stamp}
	}
	return nil
}

// pending reports whether records may yet come that are older than any input's time says.
func (in *inputs) pending() bool {
	heard := func(lane frame.Lane) bool {
		for key, o := range in.origins {
			if o.source == lane.Source && key.branch.Within(lane.Branch) {
				return true
			}
		}
		return false
	}
	for _, lane := range in.header.Lanes {
		if !heard(lane) {
			return true
		}
	}
	for _, o := range in.origins {
		if o.pending {
			return true
		}
	}
	return in.header.Awaited || in.order.HasGap()
}

// quiet returns how long all the origins that have not ended have been quiet, or 0 if one of them is not quiet.
func (in *inputs) quiet() (least time.Duration) {
	for _, o := range in.origins {
		switch {
		case o.ended:
		case o.quiet == 0:
			return 0
		case least == 0 || o.quiet < least:
			least = o.quiet
		}
	}
	return least
}

// takeWaited returns how long all the origins that have not ended have waited for input since the command last printed.
// Time that it has returned once is not counted again.
func (in *inputs) takeWaited() time.Duration {
	var waits []time.Duration
	printed := in.printed.Swap(false)
	for _, o := range in.origins {
		if printed {
			o.waited = 0
		}
		if !o.ended {
			waits = append(waits, o.waited)
		}
	}
	if len(waits) == 0 {
		return 0
	}
	least := slices.Min(waits)
	for _, o := range in.origins {
		o.waited -= least
	}
	return least
}

// report passes on the unreported progress, if the command becomes idle within patience, and returns whether it did.
func (in *inputs) report(patience time.Duration) (bool, error) {
	in.looked = time.Now()
	if in.pending() {
		return false, nil
	}
	quiet := in.quiet()
	if in.mixed && quiet == 0 && in.looked.Sub(in.lastPending) < mixedFor || !in.streamer.isIdle(patience) {
		return false, nil
	}
	news := slices.Collect(maps.Values(in.unreported))
	clear(in.unreported)
	if in.mixed {
		in.setMixed(false)
		news = append(news, frame.Meta{Input: mixedInput, InputDone: true})
	}
	for i, m := range news {
		// Event time must not move until the last of these batches.
		m.Pending = i < len(news)-1
		if !m.Pending && quiet == 0 {
			m.Waited = in.takeWaited()
		}
		if err := in.streamer.sendEmpty(m); err != nil {
			return false, err
		}
	}
	if quiet > 0 {
		return true, in.streamer.sendEmpty(frame.Meta{Quiet: quiet, Waited: in.takeWaited(), InputDone: true})
	}
	return true, nil
}
