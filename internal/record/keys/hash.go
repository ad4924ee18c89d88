package keys

import (
	"strconv"

	"github.com/cespare/xxhash/v2"

	"shellstreaming/internal/record/rows"
	"shellstreaming/internal/record/value"
)

// Hasher gives the number by which a row goes to a partition. It belongs to one goroutine.
type Hasher struct {
	binding *Binding
	all     []byte
	// one also keeps the hashers of two cores out of one cache line.
	one [128]byte
}

// NewHasher returns a hasher of the keys.
func (b *Binding) NewHasher() *Hasher { return &Hasher{binding: b, all: make([]byte, 0, 128)} }

// Sum follows the formula in ss-queues(7), so it is the same on every host and in every release.
func (h *Hasher) Sum(row rows.Row) uint64 {
	keys := h.binding.of(row)
	if len(keys) == 1 {
		return xxhash.Sum64(h.text(row.Field(keys[0].column)))
	}
	h.all = h.all[:0]
	for i := range keys {
		text := h.text(row.Field(keys[i].column))
		h.all = append(append(strconv.AppendInt(h.all, int64(len(text)), 10), ':'), text...)
	}
	return xxhash.Sum64(h.all)
}

// text returns what is hashed of a value. It lasts until the next call.
func (h *Hasher) text(v *value.Value) []byte {
	if v.Kind() == value.String {
		return v.Bytes()
	}
	return v.AppendKeyText(h.one[:0])
}
