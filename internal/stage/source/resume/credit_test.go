package resume

import (
	"testing"
	"time"
)

func TestPortionsSuitTheWork(t *testing.T) {
	for _, c := range []struct {
		name        string
		start, each time.Duration
		least, most int
	}{
		{"a filter", time.Millisecond, time.Microsecond, 100_000, 2_000_000},
		{"a filter that is slow to start", 500 * time.Millisecond, time.Microsecond, 250_000, 5_000_000},
		{"short jobs", 0, 50 * time.Millisecond, 4, 40},
		{"long jobs", 0, time.Minute, 1, 4},
	} {
		credit := credit{width: 1, portion: 1}
		for range 8 {
			credit.returned(credit.portion, 0, c.start+time.Duration(credit.portion)*c.each)
		}
		if credit.portion < c.least || credit.portion > c.most {
			t.Errorf("%s: portions of %d", c.name, credit.portion)
		}
	}
}
