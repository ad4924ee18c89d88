package jsontext

import (
	"encoding/binary"
	"slices"

	"shellstreaming/internal/record/lex"
)

const (
	// maxOutlined is the longest record whose outline is kept.
	maxOutlined = 64 << 10
	// An outline gains credit for each record that fits it, up to maxCredit, and loses some for each that does not. With
	// no credit left, it is given up.
	maxCredit = 8
	// While there is no outline, one record in so many is tried for a new one.
	outlineEvery = 64
)

// outline is the text of a JSON record with gaps where its values were. Most records of a stream have the same keys in
// the same order, and comparing the text between two values is much faster than parsing it. If a record fits the
// outline, a [Finder] would find its paths in the same gaps.
type outline struct {
	gaps []gap
	// tail follows the last gap to the record's end, unless the walk stopped early.
	tail    string
	stopped bool
	// found holds, for each path, its gap or -1.
	found []int

	credit, walks int
	recording     bool // the walk that is under way adds its values to gaps
}

// gap is the place of a value, and the text between the previous value and this one.
type gap struct {
	span
	before string
	// words holds the first 16 bytes of before, and masks says which bits of words they fill. To compare these costs less
	// than a call.
	words, masks [2]uint64
}

// setBefore sets the text before the value.
func (g *gap) setBefore(text string) {
	g.before, g.words, g.masks = text, [2]uint64{}, [2]uint64{}
	for i := range min(len(text), 16) {
		g.words[i/8] |= uint64(text[i]) << (i % 8 * 8)
		g.masks[i/8] |= 0xff << (i % 8 * 8)
	}
}

// begin is called before each walk.
func (o *outline) begin(text []byte) {
	o.recording = o.credit == 0 && o.walks%outlineEvery == 0 && len(text) <= maxOutlined
	if o.recording {
		o.gaps = o.gaps[:0]
	}
	o.walks++
}

// finish completes the outline of a valid record. It gives up if a path leads to a value that the walk went into,
// because such a value is not one gap.
func (o *outline) finish(text []byte, spans []span, stopped bool) {
	own, at := string(text), 0
	for i := range o.gaps {
		g := &o.gaps[i]
		g.setBefore(own[at:g.Start])
		at = g.End
	}
	o.tail, o.stopped, o.found = own[at:], stopped, o.found[:0]
	for _, s := range spans {
		i := slices.IndexFunc(o.gaps, func(g gap) bool { return g.span == s })
		if i < 0 && s.depth != notFound {
			return
		}
		o.found = append(o.found, i)
	}
	o.credit = 2
}

// read fills spans if text fits, and reports whether it does.
func (o *outline) read(text []byte, spans []span) bool {
	if o.credit == 0 {
		return false
	}
	if !o.fits(text) {
		o.credit--
		return false
	}
	o.credit = min(o.credit+1, maxCredit)
	for path, i := range o.found {
		spans[path].depth = notFound
		if i >= 0 {
			spans[path] = o.gaps[i].span
		}
	}
	return true
}

func (o *outline) fits(text []byte) bool {
	at := 0
	for i := range o.gaps {
		g := &o.gaps[i]
		if rest := text[at:]; len(g.before) <= 16 && len(rest) >= 16 {
			first, second := binary.LittleEndian.Uint64(rest), binary.LittleEndian.Uint64(rest[8:])
			if first&g.masks[0] != g.words[0] || second&g.masks[1] != g.words[1] {
				return false
			}
		} else if !lex.HasPrefix(rest, g.before) {
			return false
		}
		at += len(g.before)
		g.Start = at
		if at < len(text) && text[at] == '"' {
			at = skipString(text, at+1)
		} else {
			at = Skip(text, at, g.depth+1)
		}
		if at < 0 {
			return false
		}
		g.End = at
	}
	return o.stopped || string(text[at:]) == o.tail
}
