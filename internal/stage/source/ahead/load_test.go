package ahead

import (
	"testing"
	"time"
)

func TestCoresFollowTheLoad(t *testing.T) {
	var l load
	now, heldUp := time.Unix(0, 0), time.Duration(0)
	// In each span a block takes 100 µs, of which the caller waits for its output so long, and helpers work so long.
	for _, span := range []struct {
		heldUp, helped time.Duration
		want           int
	}{
		{heldUp: 50, want: 1},
		{heldUp: 5, want: 2},
		{heldUp: 5, helped: 100, want: 3},
		{heldUp: 70, helped: 40, want: 1},
		{heldUp: 80, helped: 400, want: 6},
	} {
		cores := 0
		for cores == 0 {
			now, heldUp = now.Add(100*time.Microsecond), heldUp+span.heldUp*time.Microsecond
			l.helped += span.helped * time.Microsecond
			cores = l.count(now, heldUp)
		}
		if cores != span.want {
			t.Errorf("%+v: got %d cores", span, cores)
		}
	}
}
