package window

// heap keeps its least element first. Unlike container/heap, it is typed.
type heap[T interface{ Before(T) bool }] []T

func (h *heap[T]) push(v T) {
	*h = append(*h, v)
	s := *h
	for i := len(s) - 1; i > 0 && s[i].Before(s[(i-1)/2]); i = (i - 1) / 2 {
		s[i], s[(i-1)/2] = s[(i-1)/2], s[i]
	}
}

// pop removes the first element.
func (h *heap[T]) pop() {
	var zero T
	s, last := *h, len(*h)-1
	s[0], s[last] = s[last], zero
	*h = s[:last]
	h.sink()
}

// sink restores the order after the first element has grown.
func (h *heap[T]) sink() {
	s := *h
	for i, child := 0, 1; child < len(s); i, child = child, 2*child+1 {
		if child+1 < len(s) && s[child+1].Before(s[child]) {
			child++
		}
		if !s[child].Before(s[i]) {
			return
		}
		s[i], s[child] = s[child], s[i]
	}
}
