package aggregate

import (
	"encoding/binary"
	"math"
	"strings"
	"unsafe"

	"shellstreaming/internal/record/keys"
	"shellstreaming/internal/record/lex"
	"shellstreaming/internal/record/value"
	"shellstreaming/internal/record/vector"
	"shellstreaming/internal/stage/window/aggregate/exact"
	"shellstreaming/internal/stage/window/aggregate/keyindex"
	"shellstreaming/internal/stage/window/aggregate/pick"
	"shellstreaming/internal/stage/window/aggregate/quantile"
	"shellstreaming/internal/stage/window/aggregate/roomy"
)

// table holds groups in memory. A group is what is kept of the records of one key. Whatever the order in which records
// are added and tables are merged, a group comes to the same results.
type table struct {
	plan *plan
	// A key's own words are what most records change, so that they are fetched with it. There is one for each of the plan's
	// counts, and then an exact.Small for each of its totals.
	keys   keyindex.Index
	heads  []head
	labels []byte

	// Each of these has as many entries for each group as the plan's list of the same name. But totals holds only the terms
	// that are in no Small, and ends with the last group that has some.
	totals    []exact.Total
	picks     []pick.Pick
	samples   []quantile.Samples
	distincts []int64

	// members holds the values that distincts has counted. Each is the group's number and the accumulator's, in four
	// bytes each, and then the value's key.
	members *keyindex.Index
	// piles, if set, holds the samples of the table's only group.
	piles []*quantile.Pile
	// extra is the memory that the accumulators point to.
	extra int
	// grown says that the table's size may have changed.
	grown bool
}

func newTable(p *plan) table {
	return table{plan: p, keys: keyindex.New(len(p.counts) + len(p.totals))}
}

// head says where a group's key and label are.
type head struct {
	key, label, labelLen uint32
	// endsWithKey says that the label goes on with the text of the key's gist, as most do.
	endsWithKey bool
	// seq is that of the group's first record. Equal keys can be spelt differently, and that record's spelling is shown.
	seq uint64
}

// These are the seq of a group that has no record. It is remembered from the span before, or else it has no label yet.
const (
	remembered = math.MaxUint64 - 1
	unlabelled = math.MaxUint64
)

// group is one group of a table.
type group struct {
	*table
	number int
}

func part[T, U any](all []T, number int, plan []U) []T { return all[number*len(plan):][:len(plan)] }

func (g group) counts() []int64 { return g.keys.Words()[g.heads[g.number].key:][:len(g.plan.counts)] }

func (g group) small(i int) *int64 {
	return &g.keys.Words()[int(g.heads[g.number].key)+len(g.plan.counts)+i]
}

// total returns the total with index i, in memory of its own.
func (g group) total(i int) (t exact.Total) {
	if at := g.number*len(g.plan.totals) + i; at < len(g.totals) {
		t.Merge(&g.totals[at])
	}
	t.AddSmall(exact.Small(*g.small(i)))
	return t
}

func (g group) picks() []pick.Pick          { return part(g.table.picks, g.number, g.plan.picks) }
func (g group) samples() []quantile.Samples { return part(g.table.samples, g.number, g.plan.samples) }

func (g group) distincts() []int64 { return part(g.table.distincts, g.number, g.plan.distincts) }

func (g group) seq() uint64 { return g.heads[g.number].seq }

func (g group) key() keys.Gist { return g.keys.Key(g.heads[g.number].key) }

func (g group) appendLabel(dst []byte) []byte {
	dst = append(dst, g.ownLabel()...)
	if g.heads[g.number].endsWithKey {
		dst = append(dst, g.key().Text...)
	}
	return dst
}

// ownLabel returns the part of g's label that is in labels.
func (g group) ownLabel() string {
	h := &g.heads[g.number]
	return lex.String(g.labels[h.label:][:h.labelLen])
}

func (g group) percentile(i int, p quantile.Percent) (value.Value, error) {
	if g.piles != nil {
		return g.piles[i].Percentile(p)
	}
	if g.plan.keepsOrder {
		return g.samples()[i].Clone().Percentile(p), nil
	}
	return g.samples()[i].Percentile(p), nil
}

// all yields each group, in the order in which they were added. t may be nil.
func (t *table) all(yield func(group) bool) {
	for i := 0; t != nil && i < len(t.heads); i++ {
		if !yield(group{t, i}) {
			return
		}
	}
}

// find returns the group of a key, and whether it has just been added.
func (t *table) find(key keys.Gist) (g group, added bool) {
	offset, added := t.keys.Find(key)
	if added {
		t.addGroup(offset)
	}
	return t.groupAt(offset), added
}

// groupAt returns the group of the key with that offset.
func (t *table) groupAt(offset uint32) group { return group{t, t.keys.Number(offset)} }

// findStored returns the group of a key in the form that entries have.
func (t *table) findStored(key []byte) group {
	t.plan.scratch = t.plan.scratch[:0]
	g, _ := t.find(keys.GistOf(key, &t.plan.scratch))
	return g
}

// addGroup adds the group of the key at that offset.
func (t *table) addGroup(key uint32) group {
	t.heads, t.grown = roomy.Extend(t.heads, 1), true
	t.heads[len(t.heads)-1] = head{key: key, seq: unlabelled}
	t.picks, t.samples = roomy.Extend(t.picks, len(t.plan.picks)), roomy.Extend(t.samples, len(t.plan.samples))
	t.distincts = roomy.Extend(t.distincts, len(t.plan.distincts))
	return group{t, len(t.heads) - 1}
}

// grow notes that the accumulators point to more memory, or less.
func (t *table) grow(bytes int) {
	if bytes != 0 {
		t.extra, t.grown = t.extra+bytes, true
	}
}

// offerLabel gives g the label of the record with that number, if that came before its others.
func (g group) offerLabel(label []byte, seq uint64) {
	if seq < g.seq() {
		own, cut := strings.CutSuffix(lex.String(label), g.key().Text)
		g.setLabel(own, cut, seq)
	}
}

// offerLabelOf is offerLabel for the label of a group with the same key.
func (g group) offerLabelOf(from group, seq uint64) {
	if seq < g.seq() {
		g.setLabel(from.ownLabel(), from.heads[from.number].endsWithKey, seq)
	}
}

func (g group) setLabel(own string, endsWithKey bool, seq uint64) {
	h := &g.heads[g.number]
	h.seq, h.endsWithKey = seq, endsWithKey
	if own == g.ownLabel() {
		return
	}
	// Labels that differ only in their keys can share the rest.
	if !strings.HasSuffix(lex.String(g.labels), own) {
		g.labels, g.grown = roomy.Extend(g.labels, len(own)), true
		copy(g.labels[len(g.labels)-len(own):], own)
	}
	h.label, h.labelLen = uint32(len(g.labels)-len(own)), uint32(len(own))
}

// changeTotal calls change with the part of the total with index i that is not in its Small.
func (g group) changeTotal(i int, change func(*exact.Total)) {
	at := g.number*len(g.plan.totals) + i
	if at >= len(g.totals) {
		g.totals, g.grown = roomy.Extend(g.totals, at+1-len(g.totals)), true
	}
	t := &g.totals[at]
	before := t.Sum.Extra()
	change(t)
	g.grow(t.Sum.Extra() - before)
}

// addSmall adds some terms, which are not full, to the total with index i.
func (g group) addSmall(i int, terms exact.Small) {
	small := g.small(i)
	*small += int64(terms)
	if exact.Small(*small).IsFull() {
		g.changeTotal(i, func(t *exact.Total) { t.AddSmall(exact.Small(*small)) })
		*small = 0
	}
}

// offer shows a value to the pick with index i.
func (g group) offer(i int, v value.Value, time int64, seq uint64) {
	p := &g.picks()[i]
	before := p.Size()
	p.Offer(g.plan.picks[i].rule, v, time, seq)
	g.grow(p.Size() - before)
}

const memberHead = 8

// startMember appends what comes before the value in a member of the distinct count with index i.
func (g group) startMember(dst []byte, i int) []byte {
	return binary.LittleEndian.AppendUint64(dst, uint64(i)<<32|uint64(g.number))
}

func (g group) addMember(i int, member []byte) {
	if g.members == nil {
		g.members = &keyindex.Index{}
	}
	if _, added := g.members.Find(keys.Gist{Text: lex.String(member)}); added {
		g.grown = true
		g.distincts()[i]++
	}
}

// eachMember calls do with each distinct value's group, the index of its accumulator, and its key.
func (t *table) eachMember(do func(g group, i int, key []byte) error) error {
	if t.members == nil {
		return nil
	}
	for _, key := range t.members.All {
		member := lex.Bytes(key.Text)
		head := binary.LittleEndian.Uint64(member)
		if err := do(group{t, int(uint32(head))}, int(head>>32), member[memberHead:]); err != nil {
			return err
		}
	}
	return nil
}

// merge adds all of another table to t.
func (t *table) merge(from *table) {
	for number := range from.heads {
		f := group{from, number}
		g, _ := t.find(f.key())
		g.offerLabelOf(f, f.seq())
		for i, n := range f.counts() {
			g.counts()[i] += n
		}
		for i := range t.plan.totals {
			g.addSmall(i, exact.Small(*f.small(i)))
			if at := number*len(t.plan.totals) + i; at < len(from.totals) && from.totals[at].Count > 0 {
				g.changeTotal(i, func(t *exact.Total) { t.Merge(&from.totals[at]) })
			}
		}
		for i, p := range f.picks() {
			if v := p.Value(); !v.IsNull() {
				g.offer(i, v, p.Time, p.Seq)
			}
		}
		for i := range t.plan.samples {
			s := &g.samples()[i]
			before := s.Size()
			s.Merge(&f.samples()[i])
			t.grow(s.Size() - before)
		}
	}
	if from.members != nil {
		t.mergeMembers(from)
	}
}

func (t *table) mergeMembers(from *table) {
	var member []byte
	_ = from.eachMember(func(f group, i int, key []byte) error {
		g, _ := t.find(f.key())
		member = append(g.startMember(member[:0], i), key...)
		g.addMember(i, member)
		return nil
	})
}

// fetchedGroups is how many groups are fetched together.
const fetchedGroups = 64

// prefetchGroups starts to bring some groups into the processor's cache.
func (t *table) prefetchGroups(items []keyindex.Item) {
	var numbers, offsets [fetchedGroups]uint32
	for i, it := range items {
		numbers[i], offsets[i] = it.Number, t.heads[it.Number].key
	}
	t.keys.Prefetch(offsets[:len(items)])
	t.prefetchAccumulators(numbers[:len(items)])
}

// prefetchAccumulators starts to fetch those accumulators of some groups that are not beside their keys.
func (t *table) prefetchAccumulators(numbers []uint32) {
	prefetch(t.totals, len(t.plan.totals), numbers)
	prefetch(t.picks, len(t.plan.picks), numbers)
	prefetch(t.samples, len(t.plan.samples), numbers)
}

func prefetch[T any](accumulators []T, width int, numbers []uint32) {
	if len(accumulators) > keyindex.Cached {
		vector.Prefetch(accumulators, width, numbers, 0)
		vector.Prefetch(accumulators, width, numbers, width*int(unsafe.Sizeof(accumulators[0]))-1)
	}
}

// size returns the bytes that t takes.
func (t *table) size() int {
	return int(unsafe.Sizeof(*t)) + t.extra + t.keys.Size() + t.members.Size() + roomy.Size(t.heads) + roomy.Size(t.labels) +
		roomy.Size(t.totals) + roomy.Size(t.picks) + roomy.Size(t.samples) + roomy.Size(t.distincts)
}

// reset empties t, and keeps its slices for further groups.
func (t *table) reset() {
	t.keys.Reset()
	t.heads, t.labels, t.members, t.extra = t.heads[:0], t.labels[:0], nil, 0
	t.totals, t.picks = roomy.Emptied(t.totals), roomy.Emptied(t.picks)
	for i := range t.samples {
		t.samples[i].Recycle()
		t.extra += t.samples[i].Size()
	}
	clear(t.samples[len(t.samples):cap(t.samples)])
	t.samples, t.distincts = t.samples[:0], roomy.Emptied(t.distincts)
}
