// Package ahead reads a flood of text in blocks, and has them checked on all cores before their turn comes.
//
// The core that has read a block runs a [cut.Scout] over it, while it is in that core's cache. The cores read a plain file
// all at once, and take turns at any other text. The blocks are the same either way, and on any number of cores.
package ahead

import (
	"bytes"
	"io"
	"runtime"
	"slices"
	"sync"
	"time"

	"shellstreaming/internal/record/cut"
	"shellstreaming/internal/stream"
	"shellstreaming/internal/sys/shm"
)

// mostCores bounds the memory of the blocks, and leaves half of an arena's blocks for the batches that are on their way.
const mostCores = 12

// longestTail is the length from which an unfinished line is not repeated.
const longestTail = stream.FloodBatch / 2

// Cores returns how many cores a reader can use.
func Cores() int { return min(runtime.GOMAXPROCS(0), mostCores) }

// Block is some of the text, in memory that can be lent to the next stage.
type Block struct {
	// Text starts with the unfinished line that ended the block before, which has Repeated bytes.
	Text     []byte
	Repeated int
	// Err is the error that came with the block. It ends the text.
	Err error
	// Findings is nil unless a scout has been through Text.
	Findings *cut.Findings

	buf      *shm.Buffer
	findings cut.Findings
	ready    bool
}

// Fresh returns the text that no earlier block has held.
func (b *Block) Fresh() []byte { return b.Text[b.Repeated:] }

// Text is what a [Reader] reads. Either Fill or File is set.
type Text struct {
	// Fill gives the next bytes, and must not wait long for them. Any goroutine may call it, though one at a time.
	Fill func(p []byte) (int, error)
	// File has the text from Offset on.
	File   io.ReaderAt
	Offset int64
}

// Reader gives the blocks of one text after another. All its methods belong to one goroutine. The zero value is ready for
// Start.
type Reader struct {
	text Text
	// end is what ends a line.
	end []byte
	// turn is held while the end of a block is found. It guards tail, which is the unfinished line of the last block, and
	// offset, which is where in File that block ends.
	turn   sync.Mutex
	tail   []byte
	offset int64

	// mu guards the rest, and each block's ready.
	mu      sync.Mutex
	changed sync.Cond
	brief   *cut.Brief
	// queue holds the blocks that have been begun, in order.
	queue []*Block
	// cores is how many goroutines may work now, and allowed how many at most.
	cores, allowed, helpers int
	load                    load
	// awaited says that a goroutine waits for its turn to read. A second would gain nothing.
	awaited bool
	ended   bool
	// spare and scouts are kept for the memory that they have.
	spare  []*Block
	scouts []*cut.Scout
	own    cut.Scout
}

// Start begins on a text, whose lines have that end. before is the text that came last. Call Stop afterwards.
func (r *Reader) Start(text Text, end, before []byte, cores int) {
	r.text, r.offset, r.end, r.ended = text, text.Offset, end, false
	r.cores, r.allowed, r.load = cores, cores, load{}
	r.changed.L = &r.mu
	r.keepTail(before)
}

// keepTail remembers the unfinished line at the end of text, unless it is too long to be worth repeating.
func (r *Reader) keepTail(text []byte) {
	last := text[max(0, len(text)-longestTail):]
	if i := bytes.LastIndex(last, r.end); i >= 0 {
		last = last[i+len(r.end):]
	} else if len(last) == longestTail {
		last = nil
	}
	r.tail = append(r.tail[:0], last...)
}

// Next returns the next block, which the caller must hand to Release. brief is for the scouts, and may be nil. heldUp is
// for how long in all the caller has waited for its output.
//
// Rather than wait for a block, Next works on a later one. Only then does it start a helper, which may start another.
// They end once they are far enough ahead. So while the next stage is the slower one, few goroutines are woken.
func (r *Reader) Next(brief *cut.Brief, heldUp time.Duration) *Block {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.brief = brief
	if needed := r.load.count(time.Now(), heldUp); needed > 0 {
		r.cores = min(needed, r.allowed)
	}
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
	for r.hasWork() && r.helpers < r.cores {
		began := time.Now()
		r.work(scout, false)
		r.load.helped += time.Since(began)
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
	b := r.read()
	if b == nil {
		return
	}
	if brief := r.brief; brief != nil && (!cuts || r.queue[0] != b) {
		r.mu.Unlock()
		scout.Look(brief, b.Text, &b.findings)
		b.Findings = &b.findings
		r.mu.Lock()
	}
	b.ready = true
	r.changed.Signal()
}

// begin puts a new block in the queue, and starts a helper if there is work for one.
func (r *Reader) begin() *Block {
	b := pop(&r.spare)
	r.queue = append(r.queue, b)
	if r.brief != nil && r.helpers < r.cores-1 && r.hasWork() {
		r.helpers++
		go r.help()
	}
	return b
}

// read reads the next block. It returns nil if the text ends before its turn comes.
func (r *Reader) read() *Block {
	r.awaited = true
	r.mu.Unlock()
	r.turn.Lock()
	r.mu.Lock()
	r.awaited = false
	if r.ended {
		r.turn.Unlock()
		return nil
	}
	b := r.begin()
	r.mu.Unlock()
	if r.text.File == nil {
		r.fill(b)
		r.mu.Lock()
		r.ended = r.ended || b.Err != nil
		r.turn.Unlock()
		return b
	}
	start, repeated := r.claim()
	r.turn.Unlock()
	b.buf = shm.Get(stream.FloodBatch)
	n, err := r.text.File.ReadAt(b.buf.Bytes(), start)
	b.Text, b.Repeated, b.Err = b.buf.Bytes()[:n], min(repeated, n), err
	r.mu.Lock()
	r.ended = r.ended || err != nil
	return b
}

func (r *Reader) fill(b *Block) {
	b.buf = shm.Get(stream.FloodBatch)
	text := b.buf.Bytes()
	b.Repeated = copy(text, r.tail)
	n, err := r.text.Fill(text[b.Repeated:])
	b.Text, b.Err = text[:b.Repeated+n], err
	r.keepTail(b.Text)
}

// claim returns where in File the next block starts, and how much it repeats. It reads just enough of that block's end to
// know the same of the one after, so that the turn is short.
func (r *Reader) claim() (start int64, repeated int) {
	repeated = len(r.tail)
	start = r.offset - int64(repeated)
	r.offset, r.tail = start+stream.FloodBatch, r.tail[:0]
	for size := 1 << 10; size <= longestTail; size *= 4 {
		last := slices.Grow(r.tail, size)[:size]
		if _, err := r.text.File.ReadAt(last, r.offset-int64(size)); err != nil {
			break // the reading of the block meets it too
		}
		r.tail = last[:0]
		if bytes.Contains(last, r.end) {
			r.keepTail(last)
			break
		}
	}
	return start, repeated
}

// Release ends the use of a block.
func (r *Reader) Release(b *Block) {
	b.buf.Release()
	*b = Block{findings: b.findings}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.spare = append(r.spare, b)
}

// Stop ends the reading, and waits for the helpers. It calls unused with each block that Fill has given and Next has not.
func (r *Reader) Stop(unused func(*Block)) {
	r.mu.Lock()
	r.ended = true
	for r.helpers > 0 {
		r.changed.Wait()
	}
	left := r.queue
	r.queue, r.brief = nil, nil
	r.mu.Unlock()
	for _, b := range left {
		if r.text.File == nil {
			unused(b)
		}
		r.Release(b)
	}
}
