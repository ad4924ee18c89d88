// Package ahead reads a flood of text in blocks, and has them checked on all cores before their turn comes.
//
// The cores take turns to read, so any reader will do, and the blocks are the same on any number of cores. The core that has
// read a block then runs a [cut.Scout] over it, while the next core reads.
package ahead

import (
	"bytes"
	"runtime"
	"sync"

	"shellstreaming/internal/record/cut"
	"shellstreaming/internal/stream"
	"shellstreaming/internal/sys/shm"
)

// mostCores bounds the memory of the blocks, and leaves half of an arena's blocks for the batches that are on their way.
const mostCores = 12

// Cores returns how many cores a reader can use.
func Cores() int { return min(runtime.GOMAXPROCS(0), mostCores) }

// Block is some of the text, in memory that can be lent to the next stage.
type Block struct {
	// Text starts with the unfinished line that ended the block before, which has Repeated bytes.
	Text     []byte
	Repeated int
	// Err is the error that came with the block. No block follows one that has an error.
	Err error
	// Findings is nil unless a scout has been through Text.
	Findings *cut.Findings

	buf      *shm.Buffer
	findings cut.Findings
	ready    bool
}

// Fresh returns the text that no earlier block has held.
func (b *Block) Fresh() []byte { return b.Text[b.Repeated:] }

// Reader gives the blocks of one text after another. All its methods belong to one goroutine. The zero value is ready for
// Start.
type Reader struct {
	// turn is held while a block is read. It guards the three fields below it.
	turn sync.Mutex
	fill func(p []byte) (int, error)
	end  []byte
	tail []byte

	// mu guards the rest, and each block's ready.
	mu      sync.Mutex
	changed sync.Cond
	brief   *cut.Brief
	// queue holds the blocks that have been begun, in order.
	queue          []*Block
	cores, helpers int
	// awaited says that a goroutine waits for its turn to read. A second would gain nothing.
	awaited bool
	ended   bool
	// spare and scouts are kept for the memory that they have.
	spare  []*Block
	scouts []*cut.Scout
	own    cut.Scout
}

// Start begins on a text. fill gives its next bytes, and must not wait long for them. Any goroutine may call it, though
// one at a time. end is what ends a line, and before is the text that came last. Call Stop afterwards.
func (r *Reader) Start(fill func(p []byte) (int, error), end, before []byte, cores int) {
	r.fill, r.end, r.cores, r.ended, r.changed.L = fill, end, cores, false, &r.mu
	r.keepTail(before)
}

// keepTail remembers the unfinished line at the end of text, unless it is too long to be worth repeating.
func (r *Reader) keepTail(text []byte) {
	const longest = stream.FloodBatch / 2
	r.tail = r.tail[:0]
	last := text[max(0, len(text)-longest):]
	switch i := bytes.LastIndex(last, r.end); {
	case i >= 0:
		r.tail = append(r.tail, last[i+len(r.end):]...)
	case len(last) == len(text):
		r.tail = append(r.tail, last...)
	}
}

// Next returns the next block, which the caller must hand to Release. brief is for the scouts, and may be nil.
//
// Rather than wait for a block, Next works on a later one. Only then does it start a helper, which may start another.
// They end once they are far enough ahead. So while the next stage is the slower one, few goroutines are woken.
func (r *Reader) Next(brief *cut.Brief) *Block {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.brief = brief
	for len(r.queue) == 0 || !r.queue[0].ready {
		if r.hasWork() {
			r.work(&r.own, true)
		} else {
			r.changed.Wait()
		}
	}
	b := r.queue[0]
	r.queue = r.queue[:copy(r.queue, r.queue[1:])]
	return b
}

func (r *Reader) hasWork() bool { return !r.ended && !r.awaited && len(r.queue) <= r.cores }

func (r *Reader) help() {
	r.mu.Lock()
	defer r.mu.Unlock()
	scout := pop(&r.scouts)
	for r.hasWork() {
		r.work(scout, false)
	}
	r.scouts = append(r.scouts, scout)
	r.helpers--
	r.changed.Signal()
}

// pop takes the last of a list, or else makes a new one.
func pop[T any](list *[]*T) *T {
	n := len(*list)
	if n == 0 {
		return new(T)
	}
	last := (*list)[n-1]
	*list = (*list)[:n-1]
	return last
}

// work reads one more block, and has a scout look at it. The caller holds mu, which work lets go of meanwhile. If the
// caller cuts the blocks and this is the next one, no scout is needed.
func (r *Reader) work(scout *cut.Scout, cuts bool) {
	r.awaited = true
	r.mu.Unlock()
	r.turn.Lock()
	r.mu.Lock()
	r.awaited = false
	if r.ended {
		r.turn.Unlock()
		return
	}
	b := pop(&r.spare)
	r.queue = append(r.queue, b)
	if r.brief != nil && r.helpers < r.cores-1 && r.hasWork() {
		r.helpers++
		go r.help()
	}
	r.mu.Unlock()

	r.read(b)
	r.mu.Lock()
	r.ended = r.ended || b.Err != nil
	r.turn.Unlock()
	if brief := r.brief; brief != nil && (!cuts || r.queue[0] != b) {
		r.mu.Unlock()
		scout.Look(brief, b.Text, &b.findings)
		b.Findings = &b.findings
		r.mu.Lock()
	}
	b.ready = true
	r.changed.Signal()
}

func (r *Reader) read(b *Block) {
	b.buf = shm.Get(stream.FloodBatch)
	text := b.buf.Bytes()
	b.Repeated = copy(text, r.tail)
	n, err := r.fill(text[b.Repeated:])
	b.Text, b.Err = text[:b.Repeated+n], err
	r.keepTail(b.Text)
}

// Release ends the use of a block.
func (r *Reader) Release(b *Block) {
	b.buf.Release()
	*b = Block{findings: b.findings}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.spare = append(r.spare, b)
}

// Stop ends the reading, and waits for the helpers. It returns the blocks that Next has not, each of which needs Release.
func (r *Reader) Stop() []*Block {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.ended = true
	for r.helpers > 0 {
		r.changed.Wait()
	}
	left := r.queue
	r.queue, r.brief = nil, nil
	return left
}
