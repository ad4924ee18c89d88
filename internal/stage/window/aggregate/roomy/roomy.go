// Package roomy grows the slices of a table in few steps. Beyond its length, such a slice has only empty values.
package roomy

import "unsafe"

// Extend appends n empty values. A full slice at least doubles until it is large, since the smaller steps of append would
// copy it many times over.
func Extend[T any](s []T, n int) []T {
	if len(s)+n > cap(s) {
		return enlarged(s, n)
	}
	return s[:len(s)+n]
}

// largeStep is the bytes by which a large slice grows, unless that is less than a quarter.
const largeStep = 4 << 20

// enlarged is Extend for a full slice. Unlike append, it does not touch the pages that are not used yet.
func enlarged[T any](s []T, n int) []T {
	step := len(s)
	switch size := Size(s); {
	case size > largeStep:
		step = max(len(s)/4, largeStep/int(unsafe.Sizeof(s[0])))
	case size > largeStep/32 && size < largeStep/2:
		step = 3 * len(s) // each copy needs new pages, which cost more than the copying
	}
	larger := make([]T, len(s)+n, len(s)+max(n, step))
	copy(larger, s[:cap(s)])
	return larger
}

// Size returns the bytes that s takes.
func Size[T any](s []T) int { return cap(s) * int(unsafe.Sizeof(s[0])) }

// Emptied returns s with no values, and with its memory.
func Emptied[T any](s []T) []T {
	clear(s)
	return s[:0]
}
