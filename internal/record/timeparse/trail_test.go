package timeparse

import "testing"

func TestTheClockTellsTheHourOfALiveRecord(t *testing.T) {
	const first = 1761437400 // 02:10 summer time
	for now, want := range map[int64]bool{first + 1: false, first + 3601: true, first + 5000: false} {
		if got := new(Trail).hasTurned(first, 3600, now); got != want {
			t.Errorf("read %d s later, it is the second: %v", now-first, got)
		}
	}
}
