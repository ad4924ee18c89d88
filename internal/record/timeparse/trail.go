package timeparse

import (
	"time"

	"shellstreaming/internal/record/value"
)

// disorder is how many seconds a log's records may be out of order, with no change of the clocks.
const disorder = 5 * 60

// Trail follows the local times of one field of one input through the hour that the clock
// shows twice. Their order tells the two apart. As JSON it is stored, so its keys never change.
type Trail struct {
	// Last is the Unix time of the last record, and Step its distance from the last different one.
	Last int64 `json:"last,omitempty"`
	Step int64 `json:"step,omitempty"`
	// Run counts the records at Last, and Before those at the time before it.
	Run    int `json:"run,omitempty"`
	Before int `json:"before,omitempty"`
	// Inside says that the clock shows Last twice, and Turned that the records have come round to it again.
	Inside bool `json:"inside,omitempty"`
	Turned bool `json:"turned,omitempty"`
	// Dense says that the records come so close together that one may well overtake another.
	Dense bool `json:"dense,omitempty"`
	// Steady is for how many seconds they have been so.
	Steady int64 `json:"steady,omitempty"`
	// Falling says that the newest record comes first.
	Falling bool `json:"falling,omitempty"`

	// heard is when Last was read.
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

// pace takes the seconds between two records. In the hour that is shown twice, a late record does not end a steady flow.
func (t *Trail) pace(gap, fold int64) {
	switch {
	case gap <= disorder:
		t.Dense, t.Steady = true, t.Steady+gap
	case !t.isSteady() || gap > fold/2:
		t.Dense, t.Steady = false, 0
	}
}

// hasTurned reports whether a time that the clock shows twice is in the hour that the records reach later.
func (t *Trail) hasTurned(first, fold, now int64) bool {
	second := first + fold
	entering := !t.Inside || distance(t.Last, first) > day
	if entering {
		t.Falling = t.Last > second && t.Last < second+day && t.Step <= 0
	}
	// A record that ends a silence is fresh, and the clock tells its time even if no other does.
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
		// If both hours are past, another series starts. If not, it was a late record that looked like the turn.
		return t.Inside && !entering
	case back == 0:
		// Hourly readings have just the same time again.
		return distance(t.Step, 0) == fold && t.Run >= t.Before
	case t.Turned && !t.Dense:
		return back > 0
	case t.isSteady() && !t.Turned:
		return back > fold/2 // A late record is more likely than half an hour of silence.
	}
	return back > disorder
}

func (t *Trail) isSteady() bool { return t.Steady >= 2*disorder }

// TimeOn is [Parser.Time] for the next value of a field that no cutter knew to be a time.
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
