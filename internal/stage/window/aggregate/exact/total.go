package exact

import "shellstreaming/internal/record/value"

// Total is a sum and the number of its terms.
type Total struct {
	Sum   Sum
	Count int64
}

// Add adds a number.
func (t *Total) Add(v value.Value) {
	t.Sum.Add(v)
	t.Count++
}

// AddSquare adds the square of a number.
func (t *Total) AddSquare(v value.Value) {
	t.Sum.AddSquare(v)
	t.Count++
}

// AddSmall adds the terms of a Small.
func (t *Total) AddSmall(terms Small) {
	t.Sum.AddSmall(terms)
	t.Count += terms.Count()
}

// Merge adds another total, which it leaves as it is.
func (t *Total) Merge(from *Total) {
	t.Sum.Merge(&from.Sum)
	t.Count += from.Count
}
