package keyindex

import (
	"cmp"
	"encoding/binary"
	"slices"
	"strings"

	"shellstreaming/internal/record/keys"
	"shellstreaming/internal/record/lex"
	"shellstreaming/internal/stage/window/aggregate/roomy"
)

// Order puts the keys of an index in the order of their stored bytes. It moves only their numbers, and so needs far less
// memory and time than a sorter of the rows that they stand for.
type Order struct {
	// texts has, for each key, what it is sorted by among the keys that start with the same byte.
	texts        []string
	encoded      lex.Arena
	items, spare []Item
}

// Item stands for a key.
type Item struct {
	word   uint64 // eight bytes of the key
	Number uint32
}

// Sorted returns the keys of x in order. They last until Reset, which must come before the next call.
func (o *Order) Sorted(x *Index) []Item {
	o.texts, o.items, o.spare = roomy.Extend(o.texts, x.count), roomy.Extend(o.items, x.count), roomy.Extend(o.spare, x.count)
	textRank := keys.Gist{Form: keys.OneText}.AppendKey(make([]byte, 0, 8))[0]
	for offset, key := range x.All {
		number, first := x.Number(offset), textRank
		if key.Form == keys.OneInt {
			start := len(o.encoded)
			o.encoded = key.AppendKey(o.encoded)
			key.Text = lex.String(o.encoded[start:])
		}
		if key.Form != keys.OneText && key.Text != "" {
			first = key.Text[0]
		}
		o.texts[number], o.items[number] = key.Text, Item{uint64(first), uint32(number)}
	}
	o.sort(o.items, 0)
	return o.items
}

// Reset keeps the memory for the next window, unless it is much.
func (o *Order) Reset() {
	if len(o.items) > Cached {
		*o = Order{}
	}
	o.texts, o.encoded, o.items, o.spare = roomy.Emptied(o.texts), o.encoded[:0], o.items[:0], o.spare[:0]
}

// sort orders items by their words, and then by their texts, which agree in the bytes before depth if the words do.
func (o *Order) sort(items []Item, depth int) {
	const few, deepest = 24, 512
	if len(items) <= few || depth > deepest {
		slices.SortFunc(items, func(a, b Item) int {
			if a.word != b.word {
				return cmp.Compare(a.word, b.word)
			}
			return strings.Compare(o.texts[a.Number], o.texts[b.Number])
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
				items[i].word = wordAt(o.texts[items[i].Number], depth)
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
func (o *Order) sortByWords(items []Item) {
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
