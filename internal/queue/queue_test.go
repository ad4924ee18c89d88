package queue

import (
	"strings"
	"testing"
	"time"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/stream"
)

func TestNames(t *testing.T) {
	for name, ok := range map[string]bool{"work": true, "a.b-c_D/0.dead": true, "": false, "a b": false, "../x": false, "a//b": false, "-x": false, "a/": false, "é": false, strings.Repeat("a", 201): false} {
		if err := CheckName(name); (err == nil) != ok {
			t.Errorf("%q: %v", name, err)
		}
	}
}

func TestPrefetchPullsSlowWorkAndPushesFast(t *testing.T) {
	const quick = 100 * time.Microsecond
	for name, c := range map[string]struct {
		service     time.Duration
		bytes       int
		header      frame.Header
		least, most int
	}{
		"slow work":       {200 * time.Millisecond, stream.FloodBatch, frame.Header{}, 2, 2},
		"a quick flood":   {quick, stream.FloodBatch, frame.Header{}, 100, 300},
		"a chosen size":   {quick, 100, frame.Header{Sized: true}, 100, 300},
		"a quick trickle": {quick, 100, frame.Header{}, 30, 45}, // just the round trip: a flood may follow
	} {
		p := prefetcher{width: 2}
		for range 100 {
			p.grant(time.Millisecond, 0)
			p.sent(&c.header, c.bytes)
			p.finished(1, c.service)
		}
		p.grant(time.Millisecond, 0)
		if p.inFlight < c.least || p.inFlight > c.most {
			t.Errorf("%s: %d in flight", name, p.inFlight)
		}
	}
}
