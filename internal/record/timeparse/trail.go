package timeparse

import (
	"time"

	"shellstreaming/internal/record/value"
)

// disorder is by how many seconds a log's records may be out of order without that showing a change of the clocks.
const disorder = 5 * 60

// Trail follows the local times of one field of one input through the hour that the clock shows twice. The order of the
// times tells the first showing from the second. A Trail is stored as JSON in state files, so its keys never change.
type Trail struct {
	// Last is the Unix time of the last record. Step is Last minus the last different time before it.
	Last int64 `json:"last,omitempty"`
	Step int64 `json:"step,omitempty"`
	// Run counts the records at Last, and Before those at the time before it.
	Run    int `json:"run,omitempty"`
	Before int `json:"before,omitempty"`
	// Inside says that the clock shows Last twice. Turned says that the records have entered that hour for the second
	// time.
	Inside bool `json:"inside,omitempty"`
	Turned bool `json:"turned,omitempty"`
	// Dense says that the records come so close together that one may well overtake another.
	Dense bool `json:"dense,omitempty"`
	// Steady is for how many seconds the records have been dense.
	Steady int64 `json:"steady,omitempty"`
	// Falling says that the newest record comes first.
	Falling bool `json:"falling,omitempty"`

	// heard is the Unix time at which Last was read.
	heard int64
}

// follow takes the next time, and sets what it means.
func (t *Trail) follow(g *Guess) {
	turned := false
	if g.Fold > 0 {
		turned = t.hasTurned(g.first, g.Fold, time.Now().Unix())
	}
	g.At = g.first
	if g.Fold > 0 && turned != t.Falling {
		g.At += g.Fold
	}
	if g.At != t.Last && t.Last != 0 {
		t.Step, t.Before, t.Run = g.At-t.Last, t.Run, 0
		if turned == t.Turned {
			t.pace(distance(g.At, t.Last), g.Fold)
		}
	}
	t.Last, t.Inside, t.Turned = g.At, g.Fold > 0, turned
	t.Run++
}

// pace updates Dense and Steady from the seconds between two records. In the hour that is shown twice, one late record
// does not end a steady flow.
func (t *Trail) pace(gap, fold int64) {
	switch {
	case gap <= disorder:
		t.Dense, t.Steady = true, t.Steady+gap
	case !t.isSteady() || gap > fold/2:
		t.Dense, t.Steady = false, 0
	}
}

// hasTurned reports whether a time that the clock shows twice belongs to the records' second pass through that hour.
func (t *Trail) hasTurned(first, fold, now int64) bool {
	second := first + fold
	entering := !t.Inside || distance(t.Last, first) > day
	if entering {
		t.Falling = t.Last > second && t.Last < second+day && t.Step <= 0
	}
	// A record that ends a silence was probably just written, so the real clock can tell which showing it means.
	fresh := entering || t.heard != 0 && now-t.heard >= 60
	t.heard = now
	if fresh && distance(second, now) < 60 && !t.Falling {
		return true
	}

	back := t.Last - first
	if t.Falling {
		back = second - t.Last
	}
	switch {
	case t.Last == 0:
		return false
	case back > fold+fold/2:
		// If both hours are over, this record starts another series. If not, the turn was only a late record.
		return t.Inside && !entering
	case back == 0:
		// Readings that are taken once an hour show the turn only by repeating a time.
		return distance(t.Step, 0) == fold && t.Run >= t.Before
	case t.Turned && !t.Dense:
		return back > 0
	case t.isSteady() && !t.Turned:
		return back > fold/2 // A late record is more likely than half an hour of silence.
	}
	return back > disorder
}

func (t *Trail) isSteady() bool { return t.Steady >= 2*disorder }

// TimeOn is [Parser.Time] for a field that was not declared to be a time when its input was cut. trail settles the hour
// that the clock shows twice.
func (p *Parser) TimeOn(trail *Trail, v value.Value) (value.Value, error) {
	p.ResetGuesses()
	v, err := p.Time(v)
	if err != nil || len(p.Guesses) == 0 || !p.Guesses[0].nearChange {
		return v, err
	}
	g := &p.Guesses[0]
	trail.follow(g)
	return value.OfUnix(g.At, v.Time().Nanosecond(), int(v.Wall()-g.At)), nil
}
