// Package heap is a priority queue. Unlike container/heap, it is typed.
package heap

// Heap keeps its least element at index 0.
type Heap[T interface{ Before(T) bool }] []T

// Push adds an element.
func (h *Heap[T]) Push(v T) {
	*h = append(*h, v)
	s := *h
	for i := len(s) - 1; i > 0 && s[i].Before(s[(i-1)/2]); i = (i - 1) / 2 {
		s[i], s[(i-1)/2] = s[(i-1)/2], s[i]
	}
}

// Pop removes the first element.
func (h *Heap[T]) Pop() {
	var zero T
	s, last := *h, len(*h)-1
	s[0], s[last] = s[last], zero
	*h = s[:last]
	h.Fix()
}

// Fix restores the order after the first element has grown.
func (h Heap[T]) Fix() {
	for i, child := 0, 1; child < len(h); i, child = child, 2*child+1 {
		if child+1 < len(h) && h[child+1].Before(h[child]) {
			child++
		}
		if !h[child].Before(h[i]) {
			return
		}
		h[i], h[child] = h[child], h[i]
	}
}
