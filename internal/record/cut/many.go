package cut

import (
	"bytes"
	"math"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/record"
	"shellstreaming/internal/record/lex"
	"shellstreaming/internal/record/skim"
)

// leastSkimmed is how much text is worth the time and the memory that a skimmer needs to start. Thousands of quiet files may be
// followed, each with a cutter of its own.
var leastSkimmed int64 = 64 << 10

// Recycle lets c go on with the checker of a cutter that is done, if their formats prove to be the same. A skimmer then starts
// only once for many small files. Call it before the first cut.
func (c *Cutter) Recycle(done *Cutter) {
	c.spare, c.worked, c.out.spare = done.checker, done.worked, done.out.spare
	c.checker = c.checkerOf(c.format)
}

// checkerOf returns a checker that has drawn no conclusion from earlier records.
func (c *Cutter) checkerOf(f *record.Format) *record.Checker {
	spare := c.spare
	if spare == nil || !spare.Equal(f) {
		return f.NewChecker()
	}
	c.spare, spare.Times().Wary = nil, true
	return spare
}

// takeMany is the cutter's fast path. It takes the records at buf[at:] that are known to be good, or that are seen to be at
// a glance, and returns their size.
func (c *Cutter) takeMany(buf []byte, at int) int {
	if !c.isBetweenRecords() {
		return 0
	}
	most := math.MaxInt32
	if c.Limit > 0 {
		most = c.Limit - c.out.count
	}
	if f := c.Findings; f != nil && f.checker == c.checker && f.format == c.format {
		return c.takeFound(buf, at, most)
	}
	// A long line that arrives in many parts must not be searched from its start each time.
	if c.bounds.seen > 0 && bytes.IndexByte(buf[at+c.bounds.seen:], '\n') < 0 {
		return 0
	}
	if c.checker != nil && c.worked+int64(len(buf)) < leastSkimmed {
		return 0
	}
	offsets := &c.out.offsets
	if c.skims() {
		if offsets.Width == 0 {
			offsets.Rows = c.out.spare
			c.prepare(offsets, buf[at:], most)
		}
		c.out.ownOffsets()
	}
	count, size := c.skim(offsets, buf[at:], most)
	if count > 0 {
		c.takeGood(at, size, count, count, true)
	}
	return size
}

// isBetweenRecords reports whether the next record will be read as if no other had come before it.
func (c *Cutter) isBetweenRecords() bool {
	if c.input.Documents && (c.input.Items != "" || c.extent.Begun) {
		return false
	}
	return !c.skipping && c.bounds.lines == 0 && c.bounds.alone == 0 && !c.input.AfterGap
}

// takeGood takes so many records from at on, which need no check. Either each is a line, or there is only one.
func (c *Cutter) takeGood(at, size, count, lines int, areLines bool) {
	c.bounds.finish(size)
	c.out.add(at, at+size, areLines)
	c.out.place(count, c.Line, lines)
	c.Line += int64(lines)
}

// skims reports whether [Cutter.skim] needs offsets that the checker has prepared.
func (c *Cutter) skims() bool { return c.checker != nil && c.checker.CanSkim() }

// prepare empties offsets, and makes them ready for about as many lines as text has, or most. Growing them row by row would
// touch several times as much memory.
func (c *Cutter) prepare(offsets *frame.Offsets, text []byte, most int) {
	c.checker.Prepare(offsets, text)
	if cap(offsets.Rows) == 0 {
		const sample = 4 << 10
		lines := bytes.Count(text[:min(len(text), sample)], []byte{'\n'}) * (len(text)/sample + 1)
		offsets.Rows = make([]uint16, 0, min(min(lines+lines/4+record.TileRows, most)*offsets.Width, len(text)))
	}
}

// skim passes over good lines at the start of text, up to most of them, and returns their number and size. It adds their
// rows to offsets, if the format has any.
func (c *Cutter) skim(offsets *frame.Offsets, text []byte, most int) (count, size int) {
	switch {
	case c.verbatim && most >= len(text):
		return c.countLines(text)
	case c.checker == nil && c.lined:
		return c.passUnchecked(text, most)
	case !c.skims():
		return 0, 0
	case c.input.Comment == "" && !c.input.Documents && c.maxRecord >= skim.MaxLine:
		return c.checker.Skim(offsets, text, most)
	}
	// A skimmer knows nothing of these options. It is given few lines, since any of them may be the last of use.
	const few = 64
	first := offsets.Len()
	skimmed, _ := c.checker.Skim(offsets, text, min(most, few))
	for ; count < skimmed; count++ {
		line := text[size:][:offsets.Rows[(first+count)*offsets.Width]]
		if len(line) > c.maxRecord || c.input.IsComment(line) || c.input.Documents && !isBareObject(line) {
			break
		}
		size += len(line)
	}
	offsets.Rows = offsets.Rows[:(first+count)*offsets.Width]
	return count, size
}

// passUnchecked is skim for lines that cannot be rejects, unless they are too long.
func (c *Cutter) passUnchecked(text []byte, most int) (count, size int) {
	for ; count < most; count++ {
		line := text[size:][:bytes.IndexByte(text[size:], '\n')+1]
		if len(line) == 0 || len(line) > c.maxRecord || c.input.IsComment(line) || !c.format.IsRecord(lex.TrimNewline(line)) {
			break
		}
		size += len(line)
	}
	return count, size
}

// countLines does the same without a look at each line, where none is left out.
func (c *Cutter) countLines(text []byte) (count, size int) {
	for {
		n := bytes.LastIndexByte(text[size:min(len(text), size+c.maxRecord+1)], '\n') + 1
		if n == 0 {
			return bytes.Count(text[:size], []byte{'\n'}), size
		}
		size += n
	}
}

// takeFound is takeMany for text that a scout has been through.
func (c *Cutter) takeFound(buf []byte, at, most int) int {
	s := c.Findings.startingAt(len(buf) - at)
	if s == nil {
		return 0
	}
	count := min(s.count, most)
	if s.undated && !c.given.IsEcho() {
		count = c.calendar.FollowAll(c.checker.Times(), c.Findings.times[s.time:][:count])
	}
	if count == 0 {
		return 0
	}
	size := s.size
	if count < s.count {
		head, _ := frame.Records{Data: buf[at:], Count: s.count}.Cut(count)
		size = len(head.Data)
	}
	if found := &c.Findings.offsets; found.Width > 0 {
		c.out.addOffsets(found, s.row, s.row+count)
	}
	c.takeGood(at, size, count, max(count, s.lines), s.lines == 0)
	s.pass(count, size)
	return size
}
