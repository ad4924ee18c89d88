package link

import (
	"encoding/binary"
	"sync"
	"time"
)

// Through ssh, S2 costs about what it saves in encryption. zstd packs half as well again, but pays only where the
// network is slower than it is, and a sender cannot tell that: ssh and the kernel take megabytes from it before a write
// waits. So the receiver times how long each large block takes to arrive once it has begun to, and reports that. On a
// busy machine some blocks are slow and some are not, but on a slow link none is quick.
//
// Packed blocks are mostly too small to be timed, so a sender adds a probe now and then. That is a zstd frame of the kind
// that decoders skip.
const (
	// probeSize is the smallest block that is timed. It is several of ssh's packets.
	probeSize = 128 << 10
	// quickPace is the longest that probeSize bytes take on a fast link. It means 26 MB/s.
	quickPace = 5 * time.Millisecond
	// A link is slow once the slow blocks in a row have taken so long together.
	slowAfter = 100 * time.Millisecond

	// probeShare bounds the part of a link's time that probes take, to one in so many.
	probeShare = 100
)

// probe returns a probe, after room for a block's header.
func probe() []byte {
	block := make([]byte, blockHeader+probeSize)
	binary.LittleEndian.PutUint32(block[blockHeader:], 0x184d2a50)
	binary.LittleEndian.PutUint32(block[blockHeader+4:], probeSize-8)
	return block
}

// A pacer finds out whether one direction of a link is slow.
type pacer struct {
	mu        sync.Mutex
	spent     int           // bytes sent since the last probe or report
	crawled   time.Duration // the sum of the reports since the last quick one
	nextProbe time.Time
}

// plan says whether the link is slow, and whether to send a probe before a block of this size.
func (p *pacer) plan(size int, now time.Time) (slow, probe bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.spent += size
	probe = p.spent > 2*probeSize && !now.Before(p.nextProbe)
	if probe {
		p.spent, p.nextProbe = 0, now.Add(time.Minute) // unless a report comes
	}
	return p.crawled >= slowAfter, probe
}

// reported takes note of how long probeSize bytes have taken to arrive.
func (p *pacer) reported(pace time.Duration, now time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.spent, p.nextProbe = 0, now.Add(probeShare*max(pace, quickPace))
	if pace <= quickPace {
		p.crawled = 0
		return
	}
	p.crawled = min(p.crawled+pace, slowAfter)
	if p.crawled < slowAfter {
		p.nextProbe = now
	}
}
