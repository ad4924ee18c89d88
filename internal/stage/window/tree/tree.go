// Package tree is a list in which an element can be added or removed anywhere in logarithmic time. In a slice, times that
// come newest first, or in no order, would take quadratic time.
package tree

import "math/rand/v2"

// List is a treap: a binary tree that stays shallow because each node lies below those of a greater random rank.
// The zero List is empty. An element never moves in memory.
type List[T any] struct{ root *node[T] }

type node[T any] struct {
	left, right *node[T]
	// size counts this node and all below it.
	size  int32
	rank  uint32
	value T
}

func (n *node[T]) len() int {
	if n == nil {
		return 0
	}
	return int(n.size)
}

// Len returns the number of elements.
func (l *List[T]) Len() int { return l.root.len() }

// At returns element i, or nil if there is none.
func (l *List[T]) At(i int) *T {
	for n := l.root; n != nil; {
		switch before := n.left.len(); {
		case i < before:
			n = n.left
		case i > before:
			n, i = n.right, i-before-1
		default:
			return &n.value
		}
	}
	return nil
}

// Search returns the first element that is reached, and its index, or nil and the length of the list.
// If an element is reached, all after it must be too.
func (l *List[T]) Search(reached func(*T) bool) (first *T, i int) {
	for n := l.root; n != nil; {
		if reached(&n.value) {
			first, n = &n.value, n.left
		} else {
			i, n = i+n.left.len()+1, n.right
		}
	}
	return first, i
}

// All yields the elements in order.
func (l *List[T]) All(yield func(*T) bool) { l.root.walk(yield) }

func (n *node[T]) walk(yield func(*T) bool) bool {
	return n == nil || n.left.walk(yield) && yield(&n.value) && n.right.walk(yield)
}

// Insert makes v element i, and returns where it is kept.
func (l *List[T]) Insert(i int, v T) *T {
	added := &node[T]{size: 1, rank: rand.Uint32(), value: v}
	before, after := l.root.split(i)
	l.root = before.join(added).join(after)
	return &added.value
}

// Delete removes element i. A pointer to it stays good.
func (l *List[T]) Delete(i int) {
	before, rest := l.root.split(i)
	_, after := rest.split(1)
	l.root = before.join(after)
}

// split parts the tree below n into its first i elements and the rest.
func (n *node[T]) split(i int) (before, after *node[T]) {
	switch {
	case i == 0:
		return nil, n
	case i == n.len():
		return n, nil
	case i <= n.left.len():
		before, n.left = n.left.split(i)
		n.size -= int32(i)
		return before, n
	}
	n.right, after = n.right.split(i - n.left.len() - 1)
	n.size = int32(i)
	return n, after
}

// join returns a tree with the elements of n and then those of after.
func (n *node[T]) join(after *node[T]) *node[T] {
	switch {
	case n == nil:
		return after
	case after == nil:
		return n
	case n.rank > after.rank:
		n.size += after.size
		n.right = n.right.join(after)
		return n
	}
	after.size += n.size
	after.left = n.join(after.left)
	return after
}
