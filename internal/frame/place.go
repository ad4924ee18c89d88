package frame

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"sort"
	"strconv"
	"strings"
)

// ID names a source or an origin. In JSON it is sixteen hexadecimal digits.
type ID uint64

// NewID returns a random ID.
func NewID() ID { return ID(rand.Uint64()) }

func (id ID) String() string { return fmt.Sprintf("%016x", uint64(id)) }

// MarshalText implements encoding.TextMarshaler.
func (id ID) MarshalText() ([]byte, error) { return []byte(id.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (id *ID) UnmarshalText(text []byte) error {
	n, err := strconv.ParseUint(string(text), 16, 64)
	*id = ID(n)
	return err
}

// Origin is what gives records their numbers: one run of an ss-source, an ss-window or an ss-shell --stream.
type Origin struct {
	// Source is the name by which a header's lanes announce this origin. The
	// windows of a pool of workers are separate origins with one Source.
	Source ID `json:"source"`
	// ID stays the same when the origin restarts from a checkpoint.
	ID ID `json:"id"`
	// Epoch counts those restarts. A later epoch retires the earlier ones.
	Epoch uint64 `json:"epoch,omitempty"`
	// Base is the number at which this epoch took over.
	Base uint64 `json:"base,omitempty"`
}

// Branch is the way through the forks so far: "0/2.2/3" is the first of two outputs, then the last of three.
type Branch string

// Fork returns the branch that goes on through output i of n.
func (b Branch) Fork(i, n int) Branch {
	step := Branch(strconv.Itoa(i) + "/" + strconv.Itoa(n))
	if b == "" {
		return step
	}
	return b + "." + step
}

// Parent returns the branch before the last fork, and that fork's number of outputs: 0 if there is none.
func (b Branch) Parent() (parent Branch, n int) {
	n, _ = strconv.Atoi(string(b[strings.LastIndexByte(string(b), '/')+1:]))
	return b[:max(0, strings.LastIndexByte(string(b), '.'))], n
}

// Within reports whether b is outer, or goes on from it.
func (b Branch) Within(outer Branch) bool {
	return outer == "" || b == outer || strings.HasPrefix(string(b), string(outer)+".")
}

// LeadsTo reports whether any of the branches is b, or goes on from it.
func (b Branch) LeadsTo(branches []Branch) bool {
	return slices.ContainsFunc(branches, func(other Branch) bool { return other.Within(b) })
}

// Range is the numbers From to To-1. An origin gives a number to each record,
// and one to each empty batch, so no batch has an empty range.
type Range struct {
	From uint64 `json:"from"`
	To   uint64 `json:"to"`
}

// Place says which of an origin's records a batch stands for, whatever has become of them since.
type Place struct {
	Origin Origin `json:"origin"`
	Branch Branch `json:"branch,omitempty"`
	Range
}

// Strand names the batches of one epoch of an origin along one branch, whose ranges follow each other.
type Strand struct {
	Origin Origin
	Branch Branch
}

// Strand returns the strand that p lies in.
func (p Place) Strand() Strand { return Strand{p.Origin, p.Branch} }

// Follows reports whether p starts where prev ends, so that the two may be joined.
func (p Place) Follows(prev Place) bool {
	return p.Strand() == prev.Strand() && p.From == prev.To
}

// Ranges is a set of numbers: sorted ranges that do not touch.
type Ranges []Range

// Add puts r in the set.
func (s *Ranges) Add(r Range) {
	set := *s
	i := sort.Search(len(set), func(i int) bool { return set[i].To >= r.From })
	j := i
	for ; j < len(set) && set[j].From <= r.To; j++ {
		r = Range{min(r.From, set[j].From), max(r.To, set[j].To)}
	}
	*s = slices.Replace(set, i, j, r)
}

// Has reports whether the set holds all of r, and whether it holds some of it.
func (s Ranges) Has(r Range) (all, some bool) {
	i := sort.Search(len(s), func(i int) bool { return s[i].To > r.From })
	if i == len(s) || s[i].From >= r.To {
		return false, false
	}
	return s[i].From <= r.From && r.To <= s[i].To, true
}

// Overlaps reports whether two places stand for some of the same records, on whatever branch.
func (p Place) Overlaps(other Place) bool {
	return p.Origin == other.Origin && p.From < other.To && other.From < p.To
}
