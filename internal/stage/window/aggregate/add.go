package aggregate

import (
	"shellstreaming/internal/record/keys"
	"shellstreaming/internal/record/lex"
	"shellstreaming/internal/record/value"
	"shellstreaming/internal/stage/window/aggregate/exact"
	"shellstreaming/internal/stage/window/aggregate/keyindex"
)

// add takes a row of a tile for each of times, from first on. seq is the number of the first.
func (t *table) add(rows *tile, first int, seq uint64, times []int64) {
	p, offsets := t.plan, t.findAll(rows, first, len(times), seq)
	input := func(i int) []value.Value { return rows.inputs[i][first:][:len(offsets)] }
	if max(len(t.totals), len(t.picks), len(t.samples)) > keyindex.Cached {
		numbers := rows.numbers[:len(offsets)]
		for row, offset := range offsets {
			numbers[row] = uint32(t.keys.Number(offset))
		}
		t.prefetchAccumulators(numbers)
	}
	for i, in := range p.counts {
		counts := t.keys.Words()[i:]
		if in == everyRecord {
			for _, offset := range offsets {
				counts[offset]++
			}
			continue
		}
		for row, v := range input(in) {
			if !v.IsNull() {
				counts[offsets[row]]++
			}
		}
	}
	for i, of := range p.totals {
		if of.squares {
			t.addSquares(i, offsets, input(of.input))
		} else {
			t.addTerms(i, offsets, rows.terms[of.input][first:], input(of.input))
		}
	}
	for i, of := range p.picks {
		for row, v := range input(of.input) {
			if !v.IsNull() {
				t.groupAt(offsets[row]).offer(i, v, times[row], seq+uint64(row))
			}
		}
	}
	for i, in := range p.samples {
		for row, v := range input(in) {
			if !v.IsNull() {
				s := &t.samples[t.keys.Number(offsets[row])*len(p.samples)+i]
				before := s.Size()
				s.Add(v)
				t.grow(s.Size() - before)
			}
		}
	}
	for i, in := range p.distincts {
		t.addMembers(i, offsets, input(in), &rows.members)
	}
}

// memberTile holds the members that some rows have for one distinct count.
type memberTile struct {
	gists  []keys.Gist
	groups []int
	text   []byte
	search keyindex.Search
}

// addMembers shows a value to the distinct count with index i of each group.
func (t *table) addMembers(i int, offsets []uint32, values []value.Value, m *memberTile) {
	m.gists, m.groups, m.text = m.gists[:0], m.groups[:0], m.text[:0]
	for row, v := range values {
		if !v.IsNull() {
			g, start := t.groupAt(offsets[row]), len(m.text)
			m.text = v.AppendKey(g.startMember(m.text, i))
			m.gists, m.groups = append(m.gists, keys.Gist{Text: lex.String(m.text[start:])}), append(m.groups, g.number)
		}
	}
	if t.members == nil {
		t.members = &keyindex.Index{}
	}
	before := t.members.Size()
	m.search.FindAll(t.members, m.gists, func(at int, _ uint32) { group{t, m.groups[at]}.distincts()[i]++ })
	t.grown = t.grown || t.members.Size() != before
}

// addTerms adds a term to the total with index i of each group. Where that is not small, it adds the value.
func (t *table) addTerms(i int, offsets []uint32, terms []exact.Small, values []value.Value) {
	smalls := t.keys.Words()[len(t.plan.counts)+i:]
	for row, offset := range offsets {
		switch sum := exact.Small(smalls[offset]) + terms[row]; {
		case terms[row] != exact.NotSmall && !sum.IsFull():
			smalls[offset] = int64(sum)
		case terms[row] != exact.NotSmall:
			t.groupAt(offset).addSmall(i, terms[row])
		case !values[row].IsNull():
			t.groupAt(offset).changeTotal(i, func(t *exact.Total) { t.Add(values[row]) })
		}
	}
}

func (t *table) addSquares(i int, offsets []uint32, values []value.Value) {
	for row, v := range values {
		if !v.IsNull() {
			t.groupAt(offsets[row]).changeTotal(i, func(t *exact.Total) { t.AddSquare(v) })
		}
	}
}

// findAll returns the offset of the key of each of n rows, from first on. A new group gets the label of its row.
func (t *table) findAll(rows *tile, first, n int, seq uint64) []uint32 {
	before := t.keys.Size()
	offsets := rows.search.FindAll(&t.keys, rows.gists[first:][:n], func(i int, offset uint32) {
		t.addGroup(offset).offerLabel(rows.labelOf(first+i), seq+uint64(i))
	})
	t.grown = t.grown || t.keys.Size() != before
	return offsets
}
