package jsonl

import (
	"encoding/binary"
	"strings"

	"shellstreaming/internal/record/jsontext"
	"shellstreaming/internal/record/lex"
	"shellstreaming/internal/record/vector"
)

// These bound a graph's memory, and the time that is lost where names are many or come in any order.
const (
	maxMembers = 1024
	maxEdges   = 8   // from one state
	maxBetween = 256 // the bytes of an edge
	maxDepth   = 8
	// After so many steps that had to be parsed, the graph starts anew, since the records may have changed.
	maxParsed = 1 << 16
)

// graph holds what has been seen between the values of records. It only saves work: a step that it lacks is parsed.
type graph struct {
	plan string
	// slots has the place in a row of each path of the plan. leads has what comes before a dot in one, as "a" in "a.b".
	slots map[string]int
	leads map[string]bool
	// depths has the depth at which each slot's path was met first. A key may hold dots, so there may be others.
	depths map[int]int

	root            *object
	members, parsed int
	scratch         edge
	arena           lex.Arena
}

// object stands for the objects that records have at one path.
type object struct {
	start   state   // at the opening brace
	owner   *member // has the object as its value. It is nil for the record itself.
	prefix  string  // of the members' paths
	members map[string]*member
	// stranger stands for each member that is not wanted, and for which the graph has no room.
	stranger member
}

// member stands for the members that an object has under one name.
type member struct {
	after state // at the end of the value
	// slot is where a row has the value's start, or 0 if it is not wanted.
	slot int
	// opens says that the graph goes into an object that is the value. inside is nil until there has been one.
	opens  bool
	inside *object
	path   string
	// depth counts the objects around the one that has the member.
	depth int
	// leads says that a wanted path goes on within the value.
	leads bool
}

// state is a place in an object from which a name or the closing brace comes next.
type state struct {
	edge   edge // the first of those that have followed
	edges  int
	object *object
}

// edge is the text from a state to the next value, or else to the end of the object.
type edge struct {
	// words holds the first 16 bytes of the text, and masks says which of their bits it fills.
	words, masks [2]uint64
	size         uint16
	// closes says that the text ends the value of member. If that is nil, it ends the line.
	closes bool
	member *member
	other  *edge // is tried next
	text   string
}

// noEdge matches no text.
var noEdge = edge{words: [2]uint64{1}}

// endsLike reports whether all of a long edge's text is at a place in the page.
func (e *edge) endsLike(p *vector.Page, at uint16) bool {
	text, seen := lex.Bytes(e.text), p.Text[at:]
	if len(seen) < len(text) {
		return false
	}
	last := len(text) - 8
	differ := binary.LittleEndian.Uint64(text[last:]) ^ binary.LittleEndian.Uint64(seen[last:])
	for i := 16; i < last; i += 8 {
		differ |= binary.LittleEndian.Uint64(text[i:]) ^ binary.LittleEndian.Uint64(seen[i:])
	}
	return differ == 0
}

func newGraph(plan string) graph {
	g := graph{plan: plan, slots: map[string]int{}, leads: map[string]bool{}, depths: map[int]int{}, root: newObject(nil)}
	for slot, path := range slotsOf(plan) {
		g.slots[path] = slot
		for i := range len(path) {
			if path[i] == '.' {
				g.leads[path[:i]] = true
			}
		}
	}
	return g
}

func newObject(owner *member) *object {
	o := &object{owner: owner, members: map[string]*member{}}
	o.start = state{edge: noEdge, object: o}
	o.stranger = member{after: o.start}
	if owner != nil {
		o.prefix, o.stranger.depth = owner.path+".", owner.depth+1
	}
	return o
}

// parse returns the edge that starts text, and adds it to from if there is room. It returns nil to decline the record.
func (g *graph) parse(from *state, text []byte) *edge {
	g.parsed++
	o, e := from.object, &g.scratch
	var size int
	var more bool
	if from == &o.start {
		size = lex.SkipBlanks(text, 0)
		if size == len(text) || text[size] != '{' {
			return nil
		}
		size, more = jsontext.FirstItem(text, size)
	} else {
		size, more = jsontext.NextItem(text, 0, '}')
	}
	e.member, e.closes = o.owner, !more
	if more {
		keyEnd, value := jsontext.SkipKey(text, size)
		if value < 0 {
			return nil
		}
		g.arena = g.arena[:0]
		e.member, size = g.memberOf(o, jsontext.Unescape(&g.arena, text[size+1:keyEnd-1])), value
	}
	// To jsontext a newline is a blank, but here it ends the record.
	if size < 0 || more && e.member == nil || strings.IndexByte(lex.String(text[:size]), '\n') >= 0 {
		return nil
	}
	if e.member == nil {
		for text[size] != '\n' {
			if !lex.IsBlank(text[size]) {
				return nil
			}
			size++
		}
		size++
	}
	e.size = uint16(size)
	if from.edges < maxEdges && size <= maxBetween && e.member != &o.stranger {
		from.add(*e, string(text[:size]))
	}
	return e
}

// add makes e, with that text, the last edge to be tried.
func (s *state) add(e edge, text string) {
	e.text = text
	for i := range min(len(text), 16) {
		e.words[i/8] |= uint64(text[i]) << (i % 8 * 8)
		e.masks[i/8] |= 0xff << (i % 8 * 8)
	}
	last := &s.edge
	for range s.edges {
		if last.other == nil {
			last.other = new(edge)
		}
		last = last.other
	}
	*last = e
	s.edges++
}

// memberOf returns the member of o that has a name. It returns nil to decline the record.
func (g *graph) memberOf(o *object, name []byte) *member {
	if m := o.members[string(name)]; m != nil {
		return m
	}
	start := len(g.arena)
	g.arena = append(append(g.arena, o.prefix...), name...)
	path := g.arena[start:]
	slot, leads, depth := g.slots[string(path)], g.leads[string(path)], o.stranger.depth
	switch {
	case slot == 0 && !leads && (g.members >= maxMembers || len(path) > maxBetween):
		return &o.stranger
	case g.members >= 2*maxMembers:
		return nil
	}
	if slot != 0 {
		// The least deep of two matches counts, but a row keeps the first. So a slot is filled from one depth only.
		if first, met := g.depths[slot]; met && first != depth {
			return nil
		}
		g.depths[slot] = depth
	}
	m := &member{after: state{edge: noEdge, object: o}, slot: slot, path: string(path), depth: depth, leads: leads, opens: depth < maxDepth}
	o.members[string(name)] = m
	g.members++
	return m
}
