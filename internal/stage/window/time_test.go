package window

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/stage/window/engine"
	"shellstreaming/internal/stream"
)

var minutes = Config{Time: "t", Size: engine.Extent{Span: time.Minute}}

// scene runs a script in a bubble of fake time, a year after noon, with two sources at hand.
// lanes says how many of them the header announces.
func scene(t *testing.T, c Config, lanes int, act func(s *script)) {
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(noon.AddDate(1, 0, 0)))
		s := &script{t: t, a: stream.NewNumbering(), b: stream.NewNumbering()}
		s.rig = &rig{config: c, lanes: []*stream.Numbering{s.a, s.b}[:lanes], timer: true, budget: 1 << 16}
		if err := s.rig.run(func(f *feed) { s.feed = f; act(s) }); err != nil {
			t.Fatal(err)
		}
		if len(s.rejects) != s.late {
			t.Errorf("late: %q; want %d", s.rejects, s.late)
		}
	})
}

type script struct {
	*feed
	rig  *rig
	t    *testing.T
	a, b *stream.Numbering
	late int
}

// closed checks the sizes of the windows so far.
func (s *script) closed(want string) {
	s.t.Helper()
	synctest.Wait()
	if got := s.sizes(); got != want {
		s.t.Errorf("the windows so far hold %q, want %q", got, want)
	}
}

var flowing = frame.Meta{}

func quiet(d time.Duration) frame.Meta { return frame.Meta{InputDone: true, Quiet: d} }

func TestAJumpNeedsWitnesses(t *testing.T) {
	const year2099, days = 74 * 365 * 86400, 86400
	for name, c := range map[string]struct {
		seconds []int
		closed  string
		late    int
	}{
		"one in 2099":          {[]int{0, 1, year2099, 2, 61}, "3", 0},
		"the first in 2099":    {[]int{year2099, 0, 1, 61}, "2", 0},
		"a few in 2099":        {[]int{0, 1, year2099, year2099, year2099, 2, 61}, "3", 0},
		"one an hour ahead":    {[]int{0, 1, 3600, 2, 3601, 3}, "", 0},
		"two an hour ahead":    {[]int{0, 1, 3600, 3601, 2}, "2", 1},
		"one a day":            {[]int{0, days, 2 * days, 3 * days}, "1 1", 0},
		"2099 in sparse data":  {[]int{0, days, year2099, 2 * days, 3 * days}, "1 1", 0},
		"the first in 1970":    {[]int{-int(noon.Unix()), 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 61}, "1 10", 0},
		"a small step at once": {[]int{0, 1, 120, 2}, "2", 1},
	} {
		t.Run(name, func(t *testing.T) {
			scene(t, minutes, 1, func(s *script) {
				s.send(s.a, flowing, at(c.seconds...)...)
				s.closed(c.closed)
				s.late = c.late
			})
		})
	}
}

func TestTimeWaitsForEveryLane(t *testing.T) {
	scene(t, minutes, 2, func(s *script) {
		s.send(s.a, flowing, at(0, 1, 60, 120, 180)...)
		time.Sleep(time.Hour)
		s.closed("")
		if len(s.warnings) != 1 || !strings.Contains(s.warnings[0], "--idle") {
			s.t.Errorf("warnings: %q", s.warnings)
		}
		s.send(s.b, flowing, at(2, 61)...)
		s.closed("3")
		s.send(s.b, frame.Meta{Last: true, InputDone: true})
		s.closed("3 2 1")
	})
}

func TestTimeWaitsForLanesToBeAnnounced(t *testing.T) {
	scene(t, minutes, 1, func(s *script) {
		h := s.rig.header()
		h.Awaited = true
		s.do(s.Sink.Header(h))
		s.send(s.a, flowing, at(0, 1, 60)...)
		s.closed("")
		s.do(s.Sink.Header(s.rig.header()))
		s.closed("2")
	})
}

func TestTimeWaitsForPendingInputs(t *testing.T) {
	scene(t, minutes, 1, func(s *script) {
		s.send(s.a, frame.Meta{Pending: true, InputDone: true}, at(0, 60, 120, 180)...)
		s.closed("")
		s.send(s.a, frame.Meta{Input: 1, InputDone: true}, at(1, 61)...)
		s.closed("2")
		// The second file may yet grow.
		s.send(s.a, frame.Meta{Input: 1}, at(62)...)
		s.closed("2")
	})
}

func TestTimeStopsAtAGap(t *testing.T) {
	scene(t, minutes, 1, func(s *script) {
		s.send(s.a, flowing, at(0, 1)...)
		slow, elsewhere := s.a.Place(1), s.a.Place(5)
		s.send(s.a, flowing, at(60, 120)...)
		s.sendAt(frame.Meta{Place: slow}, at(2)...)
		s.closed("")
		h := s.rig.header()
		h.Skip = []frame.Place{elsewhere}
		s.do(s.Sink.Header(h))
		s.closed("3 1")
	})
}

func TestOnlyQuietLetsTimeRunOn(t *testing.T) {
	scene(t, minutes, 2, func(s *script) {
		s.send(s.a, frame.Meta{InputDone: true}, at(0, 10)...)
		s.send(s.b, frame.Meta{InputDone: true}, at(20, 30)...)
		s.send(s.b, quiet(time.Second))
		// The link to b is cut.
		time.Sleep(time.Hour)
		s.send(s.a, quiet(time.Hour))
		s.closed("")
		s.send(s.b, quiet(29*time.Second))
		s.closed("")
		if len(s.signals) > 0 {
			s.t.Errorf("quiet was passed on before the records: %v", s.signals)
		}
		s.send(s.b, quiet(30*time.Second))
		s.closed("4")
		if len(s.signals) != 1 || s.signals[0].Quiet != 30*time.Second {
			s.t.Errorf("quiet was passed on as %v", s.signals)
		}
	})
}

func TestQuietBelievesAJumpButNotTheFuture(t *testing.T) {
	scene(t, minutes, 1, func(s *script) {
		s.send(s.a, flowing, at(0)...)
		s.send(s.a, quiet(time.Minute))
		s.closed("1")
		s.send(s.a, flowing, at(74*365*86400)...)
		s.send(s.a, quiet(time.Second))
		s.send(s.a, flowing, at(61, 62, 86400)...)
		s.send(s.a, quiet(time.Minute))
		s.closed("1 2 1")
	})
}

func TestQuietAddsUpAcrossFilteredRecords(t *testing.T) {
	scene(t, minutes, 1, func(s *script) {
		s.send(s.a, flowing, at(0, 1)...)
		for range 3 {
			s.closed("")
			s.send(s.a, quiet(10*time.Second))
			s.send(s.a, quiet(20*time.Second))
			s.send(s.a, flowing)
		}
		s.closed("2")
	})
}

func TestIdleStopsWaiting(t *testing.T) {
	c := minutes
	c.Idle = 5 * time.Second
	scene(t, c, 2, func(s *script) {
		s.send(s.a, flowing, at(0, 1, 60)...)
		time.Sleep(4 * time.Second)
		s.send(s.a, flowing, at(61)...)
		s.closed("")
		time.Sleep(2 * time.Second)
		s.closed("2")
		// Batches whose records were all filtered out say nothing about time.
		for range 55 {
			s.send(s.a, flowing)
			time.Sleep(time.Second)
		}
		s.closed("2")
		time.Sleep(3 * time.Second)
		s.closed("2 2")
	})
}

func TestArrivalTime(t *testing.T) {
	const ms = time.Millisecond
	// Records arrive at 0, 100, 200, 700 and 800 ms.
	for name, c := range map[string]struct {
		config      Config
		by900, rest string
	}{
		"span":            {Config{Size: engine.Extent{Span: 500 * ms}}, "3", "3 2"},
		"sliding span":    {Config{Size: engine.Extent{Span: 1000 * ms}, Slide: engine.Extent{Span: 500 * ms}}, "3", "3 5 2"},
		"session":         {Config{Gap: 300 * ms}, "3", "3 2"},
		"timeout":         {Config{Size: engine.Extent{Count: 2}, Timeout: 150 * ms}, "2 1 2", "2 1 2"},
		"count each span": {Config{Size: engine.Extent{Count: 4}, Slide: engine.Extent{Span: 500 * ms}}, "3", "3 4"},
		"span each count": {Config{Size: engine.Extent{Span: 550 * ms}, Slide: engine.Extent{Count: 2}}, "2 2", "2 2"},
	} {
		t.Run(name, func(t *testing.T) {
			scene(t, c.config, 1, func(s *script) {
				for _, pause := range []time.Duration{100, 100, 500, 100, 100} {
					s.send(s.a, flowing, at(0)...)
					time.Sleep(pause * ms)
				}
				s.closed(c.by900)
				time.Sleep(601 * ms)
				s.closed(c.rest)
			})
		})
	}
}
