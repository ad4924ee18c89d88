// Package ahead reads a flood of text in blocks, and has them checked on all cores before their turn comes.
//
// The core that has read a block runs a [cut.Scout] over it, while it is in that core's cache. The cores read a plain file
// all at once, and take turns at any other text. The blocks are the same on any number of cores.
package ahead

import (
	"bytes"
	"io"
	"runtime"
	"sync"
	"time"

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
	// Text starts with the last Repeated bytes of the block before, in which the record that it left unfinished mostly lies.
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
	// turn is held while Fill reads a block. It guards tail, which is the unfinished line of the last.
	turn sync.Mutex
	tail []byte

	// mu guards the rest, and each block's ready.
	mu      sync.Mutex
	changed sync.Cond
	brief   *cut.Brief
	// queue holds the blocks that have been begun, in order.
	queue []*Block
	// cores is how many goroutines may work now, and allowed how many at most.
	cores, allowed, helpers int
	load                    load
	// offset is where in File the next block's fresh text starts. recentTail is about the longest unfinished line that the
	// latest blocks have ended in.
	offset     int64
	recentTail int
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

// tailOf returns the unfinished line at the end of text, or nil if it has most bytes or more.
func (r *Reader) tailOf(text []byte, most int) []byte {
	last := text[max(0, len(text)-most):]
	last = last[r.lineStart(last):]
	if len(last) == most {
		return nil
	}
	return last
}

func (r *Reader) keepTail(text []byte) {
	r.tail = append(r.tail[:0], r.tailOf(text, stream.FloodBatch/2)...)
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
	read := r.readInTurn
	if r.text.File != nil {
		read = r.readAtOnce
	}
	b := read()
	if b == nil {
		return
	}
	if brief := r.brief; brief != nil && (!cuts || r.queue[0] != b) {
		r.mu.Unlock()
		scout.Look(brief, b.Text[r.lineStart(b.Text[:b.Repeated]):], &b.findings)
		b.Findings = &b.findings
		r.mu.Lock()
	}
	b.ready = true
	r.changed.Signal()
}

// lineStart returns where the unfinished line at the end of text starts, or 0.
func (r *Reader) lineStart(text []byte) int {
	if i := bytes.LastIndex(text, r.end); i >= 0 {
		return i + len(r.end)
	}
	return 0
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

// readInTurn reads a block by Fill. It returns nil if the text ends before its turn comes.
func (r *Reader) readInTurn() *Block {
	r.awaited = true
	r.mu.Unlock()
	r.turn.Lock()
	defer r.turn.Unlock()
	r.mu.Lock()
	r.awaited = false
	if r.ended {
		return nil
	}
	b := r.begin()
	r.mu.Unlock()
	b.buf = shm.Get(stream.FloodBatch)
	text := b.buf.Bytes()
	b.Repeated = copy(text, r.tail)
	n, err := r.text.Fill(text[b.Repeated:])
	b.Text, b.Err = text[:b.Repeated+n], err
	r.keepTail(b.Text)
	r.mu.Lock()
	r.ended = r.ended || err != nil
	return b
}

// readAtOnce reads a block of File. It cannot wait to see how the block before ends, so it repeats as much of that as lines
// have lately needed. That has no effect on where blocks end.
func (r *Reader) readAtOnce() *Block {
	const leastOverlap, page = 8 << 10, 4 << 10
	const fresh = stream.FloodBatch - leastOverlap
	b, offset := r.begin(), r.offset
	repeated := int(min(int64(leastOverlap+2*r.recentTail/page*page), offset-r.text.Offset))
	r.offset += fresh
	r.mu.Unlock()
	b.buf = shm.Get(repeated + fresh)
	n, err := r.text.File.ReadAt(b.buf.Bytes(), offset-int64(repeated))
	b.Text, b.Repeated, b.Err = b.buf.Bytes()[:n], min(repeated, n), err
	tail := len(r.tailOf(b.Text, fresh/4))
	r.mu.Lock()
	r.ended, r.recentTail = r.ended || err != nil, max(tail, r.recentTail-r.recentTail/16)
	return b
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
