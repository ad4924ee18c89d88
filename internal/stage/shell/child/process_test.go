package child

import (
	"testing"
	"time"
)

func TestPausesFitTheCommand(t *testing.T) {
	const longest = 15 * time.Millisecond
	var pause time.Duration
	// The command changes its pace, which is the time that it takes over a full pipe.
	for _, pace := range []time.Duration{500 * time.Microsecond, time.Second, 100 * time.Microsecond, 4 * time.Millisecond} {
		moved, starved := 0, 0
		for range 12 {
			pause = nextPause(pause, moved, 2, longest)
			moved = int(min(pipeSize, pipeSize*pause/pace))
			if pause > pace {
				starved++
			}
		}
		if want := min(pace/2, longest); starved > 2 || (pause-want).Abs() > want/10 {
			t.Errorf("at %v a pipe: it ran dry %d times, and the pause is %v", pace, starved, pause)
		}
	}
}
