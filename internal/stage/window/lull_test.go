package window

import (
	"testing"
	"time"

	"shellstreaming/internal/frame"
)

func waited(d time.Duration) frame.Meta { return frame.Meta{Waited: d} }

// stamped is a batch that came after a second's wait, and whose last record was of that second.
func stamped(second int) frame.Meta {
	return frame.Meta{Waited: time.Second, Stamp: frame.Stamp{Field: "t", Time: noon.UnixNano() + int64(second)*1e9}}
}

func TestStampsTellTheTimeOfDroppedRecords(t *testing.T) {
	scene(t, minutes, 1, func(s *script) {
		s.send(s.a, stamped(1), at(0, 1)...)
		// However slowly the records come, only their own time counts.
		for range 200 {
			s.send(s.a, stamped(30))
		}
		s.send(s.a, quiet(time.Second))
		s.send(s.a, stamped(31), at(31)...)
		s.send(s.a, stamped(59))
		s.closed("")
		s.send(s.a, stamped(60))
		s.closed("3")
	})
}

func TestTheLastStampCountsOnceTheSourceIsQuiet(t *testing.T) {
	scene(t, minutes, 1, func(s *script) {
		backlog := stamped(86400)
		backlog.Waited = 0
		s.send(s.a, backlog, at(0, 1)...)
		s.closed("")
		s.send(s.a, quiet(time.Second))
		s.closed("2")
	})
}

func TestStampsThatAreNotBelieved(t *testing.T) {
	backlog, otherField := stamped(600), stamped(600)
	backlog.Waited, otherField.Stamp.Field = 0, "due"
	for name, m := range map[string]frame.Meta{"a backlog": backlog, "another field": otherField, "the future": stamped(74 * 365 * 86400)} {
		t.Run(name, func(t *testing.T) {
			scene(t, minutes, 1, func(s *script) {
				s.send(s.a, flowing, at(0, 1)...)
				for i := range 20 {
					m.Stamp.Time += int64(i)
					s.send(s.a, m)
				}
				s.send(s.a, flowing, at(2)...)
				s.closed("")
			})
		})
	}
	t.Run("before the first record", func(t *testing.T) {
		scene(t, minutes, 1, func(s *script) {
			s.send(s.a, stamped(600))
			s.send(s.a, stamped(601))
			s.send(s.a, stamped(1), at(0, 1)...)
		})
	})
	t.Run("as its own record's witness", func(t *testing.T) {
		scene(t, minutes, 1, func(s *script) {
			s.send(s.a, flowing, at(0, 1)...)
			s.send(s.a, stamped(3600), at(3600)...)
			s.send(s.a, waited(time.Second))
			s.send(s.a, flowing, at(2)...)
		})
	})
}

func TestWithNoStampsTimeGoesOnAsTheSourceWaits(t *testing.T) {
	scene(t, minutes, 1, func(s *script) {
		s.send(s.a, waited(time.Hour), at(0, 10)...)
		// A backlog takes long to read, but the source does not wait for it.
		for range 100 {
			s.send(s.a, flowing)
			time.Sleep(time.Second)
		}
		for range 98 {
			s.send(s.a, waited(time.Second/2))
		}
		s.closed("")
		s.send(s.a, waited(time.Second))
		s.closed("2")
	})
}

func TestWaitingAndQuietAddUp(t *testing.T) {
	scene(t, minutes, 1, func(s *script) {
		s.send(s.a, flowing, at(0, 10)...)
		s.send(s.a, waited(40*time.Second))
		s.send(s.a, frame.Meta{InputDone: true, Quiet: 9 * time.Second, Waited: 9 * time.Second})
		s.closed("")
		s.send(s.a, frame.Meta{InputDone: true, Quiet: 10 * time.Second, Waited: time.Second})
		s.closed("2")
	})
}

func TestASourceOfWhichNothingGetsThroughHoldsOthersUpOnlyWhileUnheard(t *testing.T) {
	for name, word := range map[string]func(second int) frame.Meta{
		"stamps":  stamped,
		"waiting": func(int) frame.Meta { return waited(time.Second) },
	} {
		t.Run(name, func(t *testing.T) {
			scene(t, minutes, 2, func(s *script) {
				s.send(s.a, flowing, at(0, 1)...)
				s.send(s.b, word(1))
				s.send(s.b, word(2))
				// The link to b is cut, or its next batch is with a slow worker.
				s.send(s.a, flowing, at(60, 61)...)
				s.closed("")
				s.send(s.b, word(3), at(3)...)
				s.send(s.b, word(61))
				s.closed("3")
			})
		})
	}
}
