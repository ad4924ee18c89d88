package backoff

import (
	"context"
	"errors"
	"testing"
	"time"
)

func TestPausesDoubleUpToTheLongest(t *testing.T) {
	p := Pauses{First: 3, Longest: 20}
	for range 2 {
		for i, want := range []time.Duration{3, 6, 12, 20, 20} {
			if got := p.Next(); got != want {
				t.Errorf("pause %d is %v, want %v", i, got, want)
			}
		}
		p.Reset()
	}
	for n, want := range map[int]time.Duration{1: 3, 3: 12, 1 << 30: 20} {
		if got := p.Nth(n); got != want {
			t.Errorf("Nth(%d) is %v, want %v", n, got, want)
		}
	}
}

func TestJitterOnlyAddsItsShare(t *testing.T) {
	p := Pauses{First: time.Second, Longest: time.Second, Jitter: 0.25}
	seen := map[time.Duration]bool{}
	for range 100 {
		got := p.Next()
		if got < time.Second || got > 1250*time.Millisecond {
			t.Fatalf("a pause is %v", got)
		}
		seen[got] = true
	}
	if len(seen) == 1 {
		t.Error("all pauses are the same")
	}
}

func TestWaitEndsWithItsContext(t *testing.T) {
	cause := errors.New("stopped")
	ctx, cancel := context.WithCancelCause(t.Context())
	cancel(cause)
	p := Pauses{First: time.Hour, Longest: time.Hour}
	if err := p.Wait(ctx); !errors.Is(err, cause) {
		t.Errorf("got %v", err)
	}
}
