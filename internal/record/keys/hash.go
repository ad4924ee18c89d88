package keys

import (
	"strconv"

	"github.com/cespare/xxhash/v2"

	"shellstreaming/internal/record/rows"
	"shellstreaming/internal/record/value"
)

// Hasher gives the number by which a row goes to a partition. It belongs to one goroutine.
type Hasher struct {
	binding  *Binding
	one, all []byte
}

// NewHasher returns a hasher of the keys.
func (b *Binding) NewHasher() *Hasher {
	// Buffers of this size share no cache line with those of another core.
	const room = 256
	return &Hasher{binding: b, one: make([]byte, 0, room), all: make([]byte, 0, room)}
}

// Sum follows the formula in ss-queues(7), so it is the same on every host and in every release.
func (h *Hasher) Sum(row rows.Row) uint64 {
	keys, all := h.binding.of(row), h.all
	for i := range keys {
		v := row.Field(keys[i].column)
		text := v.Bytes()
		if v.Kind() != value.String {
			text = v.AppendKeyText(h.one)
		}
		if len(keys) == 1 {
			return xxhash.Sum64(text)
		}
		all = append(append(strconv.AppendInt(all, int64(len(text)), 10), ':'), text...)
	}
	if cap(all) > cap(h.all) {
		h.all = all[:0]
	}
	return xxhash.Sum64(all)
}
