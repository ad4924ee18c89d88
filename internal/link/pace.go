package link

import (
	"encoding/binary"
	"sync"
	"time"
)

// Compression pays only where the network is slower than the compressor, and a sender cannot tell that: ssh and the
// kernel take megabytes from it before a write waits. So the receiver times how long each large block takes to arrive
// once it has begun to, and reports that. On a slow link no block is quick. On a busy machine some are slow and some are
// not, so each quick block earns many bytes that go as they are.
//
// Packed blocks are mostly too small to be timed, so a sender that is short of earnings adds a probe now and then.
// That is a zstd frame of the kind that decoders skip. A peer that reports nothing gets all but the first bytes packed.
const (
	// probeSize is the smallest block that is timed. It is several of ssh's packets.
	probeSize = 128 << 10
	// quickPace is the longest that probeSize bytes take on a fast link. It means 26 MB/s.
	quickPace = 5 * time.Millisecond

	firstPlain   = 64 << 10
	plainPerPace = 2 << 20
	maxPlain     = 32 << 20

	// probeShare bounds the part of a slow link's time that probes take, to one in so many.
	probeShare = 50
)

// probe returns a probe, after room for a block's header.
func probe() []byte {
	block := make([]byte, blockHeader+probeSize)
	binary.LittleEndian.PutUint32(block[blockHeader:], 0x184d2a50)
	binary.LittleEndian.PutUint32(block[blockHeader+4:], probeSize-8)
	return block
}

// A pacer decides which blocks of one direction to pack.
type pacer struct {
	mu        sync.Mutex
	spent     int // bytes sent since the last probe or report
	plain     int // how many more may go as they are
	nextProbe time.Time
}

// plan says whether to pack a block of this size, and whether to send a probe before it.
func (p *pacer) plan(size int, now time.Time) (pack, probe bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.spent += size
	p.plain = max(p.plain-size, 0)
	probe = p.plain < plainPerPace/2 && p.spent > 2*probeSize && !now.Before(p.nextProbe)
	if probe {
		p.spent, p.nextProbe = 0, now.Add(time.Minute) // unless a report comes
	}
	return p.plain == 0, probe
}

// reported takes note of how long probeSize bytes have taken to arrive.
func (p *pacer) reported(pace time.Duration, now time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.spent = 0
	if pace <= quickPace {
		p.plain, p.nextProbe = min(p.plain+plainPerPace, maxPlain), now
	} else {
		p.plain, p.nextProbe = p.plain/2, now.Add(probeShare*pace)
	}
}
