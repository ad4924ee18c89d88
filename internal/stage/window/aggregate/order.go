package aggregate

import (
	"cmp"
	"encoding/binary"
	"slices"
	"strings"

	"shellstreaming/internal/record/keys"
	"shellstreaming/internal/record/lex"
)

// keyOrder puts the groups of a table in the order of their keys. It moves only their numbers, and so needs far less memory
// and time than a sorter of their rows.
type keyOrder struct {
	// texts has, for each group, what it is sorted by among the keys that start with the same byte.
	texts        []string
	encoded      lex.Arena
	items, spare []keyItem
}

// keyItem is the number of a group, and eight bytes of its key.
type keyItem struct {
	word   uint64
	number uint32
}

// sorted returns the groups of t in order. They last until reset.
func (o *keyOrder) sorted(t *table) []keyItem {
	n := len(t.heads)
	o.texts, o.items, o.spare = extend(o.texts, n), extend(o.items, n), extend(o.spare, n)
	textRank := keys.Gist{Form: keys.OneText}.AppendKey(make([]byte, 0, 8))[0]
	for g := range t.all {
		key, first := g.key(), textRank
		if key.Form == keys.OneInt {
			start := len(o.encoded)
			o.encoded = key.AppendKey(o.encoded)
			key.Text = lex.String(o.encoded[start:])
		}
		if key.Form != keys.OneText && key.Text != "" {
			first = key.Text[0]
		}
		o.texts[g.number], o.items[g.number] = key.Text, keyItem{uint64(first), uint32(g.number)}
	}
	o.sort(o.items, 0)
	return o.items
}

// reset keeps the memory for the next window, unless it is much.
func (o *keyOrder) reset() {
	if len(o.items) > cachedKeys {
		*o = keyOrder{}
	}
	o.texts, o.encoded, o.items, o.spare = emptied(o.texts), o.encoded[:0], o.items[:0], o.spare[:0]
}

// sort orders items by their words, and then by their texts, which agree in the bytes before depth if the words do.
func (o *keyOrder) sort(items []keyItem, depth int) {
	const few, deepest = 24, 512
	if len(items) <= few || depth > deepest {
		slices.SortFunc(items, func(a, b keyItem) int {
			if a.word != b.word {
				return cmp.Compare(a.word, b.word)
			}
			return strings.Compare(o.texts[a.number], o.texts[b.number])
		})
		return
	}
	o.sortByWords(items)
	for len(items) > 0 {
		n := 1
		for n < len(items) && items[n].word == items[0].word {
			n++
		}
		if n > 1 {
			for i := range items[:n] {
				items[i].word = wordAt(o.texts[items[i].number], depth)
			}
			o.sort(items[:n], depth+8)
		}
		items = items[n:]
	}
}

// wordAt returns eight bytes of text as a number that sorts like them. Zeros follow the text.
func wordAt(text string, at int) uint64 {
	switch b := lex.Bytes(text); {
	case at >= len(b):
		return 0
	case at+8 <= len(b):
		return binary.BigEndian.Uint64(b[at:])
	case len(b) >= 8:
		return binary.BigEndian.Uint64(b[len(b)-8:]) << (8 * (at + 8 - len(b)))
	}
	var word [8]byte
	copy(word[:], text[at:])
	return binary.BigEndian.Uint64(word[:])
}

// sortByWords is a radix sort that visits only the bytes in which the words differ.
func (o *keyOrder) sortByWords(items []keyItem) {
	var differ uint64
	for _, it := range items {
		differ |= it.word ^ items[0].word
	}
	from, to := items, o.spare[:len(items)]
	for shift := uint(0); shift < 64; shift += 8 {
		if byte(differ>>shift) == 0 {
			continue
		}
		var offsets [256]uint32
		for _, it := range from {
			offsets[byte(it.word>>shift)]++
		}
		var next uint32
		for b, n := range &offsets {
			offsets[b], next = next, next+n
		}
		for _, it := range from {
			b := byte(it.word >> shift)
			to[offsets[b]] = it
			offsets[b]++
		}
		from, to = to, from
	}
	copy(items, from)
}
