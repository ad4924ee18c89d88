package checkpoint

import (
	"testing"
	"time"

	"shellstreaming/internal/frame"
)

func TestPacerSlowsOnlyASteadyTrickle(t *testing.T) {
	const step = 100 * time.Millisecond
	for _, c := range []struct {
		name         string
		bytesPerStep uint64
		span         time.Duration
		want         int
	}{
		{"a burst", 5, time.Second, 10},
		{"a trickle", 5, time.Minute, 160},
		{"a flood", 1 << 20, time.Minute, 600},
	} {
		pacer := Pacer{Out: new(frame.Traffic)}
		var next time.Time
		start, count := time.Unix(1000, 0), 0
		for now := start; now.Sub(start) < c.span; now = now.Add(step) {
			pacer.Out.Bytes.Add(c.bytesPerStep)
			if !now.Before(next) {
				next = pacer.Next(now, step)
				count++
			}
		}
		if count != c.want {
			t.Errorf("%s: %d checkpoints, not %d", c.name, count, c.want)
		}
	}
}
