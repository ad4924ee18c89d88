package queue

import (
	"math"
	"time"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/stream"
)

const (
	maxPrefetch = 1024
	// hop is the time that a batch and its mark spend in the pipes, beside the round trip to the queue.
	hop = 2 * time.Millisecond
	// cushion is how much extra quick work is kept in flight, so that busy cores handle many batches at each wake-up.
	// Credit cannot be taken back, so the cushion is counted as if every batch were of the largest size.
	cushion = 15 * time.Millisecond
	// idleShare is the part of its time that a worker may spend waiting before it is given a batch ahead.
	idleShare = 0.04
)

// prefetcher decides how much credit a reader has. Unless --prefetch fixes the number, it keeps as many batches in
// flight as the pipeline can work on at once, plus as many as the pipeline gets through in a round trip. So slow work
// is pulled, and no batch waits behind a slow worker, while fast work is pushed.
type prefetcher struct {
	fixed    int
	width    int
	inFlight int
	// service is the time for each batch while the pipeline is busy; 0 until known.
	service time.Duration
	// fill is how large the batches are, as a share of the largest that may come.
	fill float64
}

// sent records the size of a batch that has gone into the pipeline. Unless the user has chosen the size, the small
// batches of a trickle may be followed by the large ones of a flood, which take far longer.
func (p *prefetcher) sent(h *frame.Header, bytes int) {
	fill := 1.0
	if !h.Sized && !h.Windowed {
		fill = min(float64(bytes)/stream.FloodBatch, 1)
	}
	p.fill += (fill - p.fill) / 8
}

// finished records that n batches have left the pipeline, and how long they took together.
func (p *prefetcher) finished(n int, took time.Duration) {
	p.inFlight -= n
	sample := max(took/time.Duration(n), time.Microsecond)
	if p.service == 0 {
		// One quick batch proves little: an empty one takes no time in any pipeline.
		p.service = max(sample, 2*cushion)
	}
	p.service += (sample - p.service) / time.Duration(max(1, 8/n))
}

// grant returns the credit to give now. stuck is how many batches wait behind a slow one, in a stage with idle jobs.
func (p *prefetcher) grant(roundTrip time.Duration, stuck int) int {
	want := p.fixed
	if want == 0 {
		want = max(p.width, 1)
		if p.service > 0 {
			want += int(math.Ceil(min(float64(2*roundTrip+hop)/float64(p.service)-idleShare, maxPrefetch)))
			want = min(want+int(p.fill*float64(cushion/p.service)), maxPrefetch)
		}
		want = max(want, min(stuck+1, maxPrefetch))
	}
	n := max(0, want-p.inFlight)
	p.inFlight += n
	return n
}
