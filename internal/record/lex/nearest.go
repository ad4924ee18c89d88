package lex

import "strings"

// Nearest returns the one of names that a misspelt word most likely stands for, or "" if none is near.
func Nearest(word string, names []string) (nearest string) {
	const longest = 100 // bounds the work
	if len(word) > longest {
		return ""
	}
	typed := []rune(strings.ToLower(word))
	// A word of one or two letters is near only to itself in another case, and a long one may have two slips.
	least := min(len(typed)/3, 2) + 1
	for _, name := range names {
		if name == word || len(name) > longest {
			continue
		}
		if d := slips(typed, []rune(strings.ToLower(name))); d < least {
			nearest, least = name, d
		}
	}
	return nearest
}

// slips counts the letters to add, drop, change or swap with a neighbour, to make b of a.
func slips(a, b []rune) int {
	// These are the counts for the last three beginnings of a, against each beginning of b.
	older, old, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range a {
		older, old, row = old, row, older
		row[0] = i + 1
		for j := range b {
			row[j+1] = min(old[j], old[j+1], row[j]) + 1
			switch {
			case a[i] == b[j]:
				row[j+1] = old[j]
			case i > 0 && j > 0 && a[i] == b[j-1] && a[i-1] == b[j]:
				row[j+1] = min(row[j+1], older[j-1]+1)
			}
		}
	}
	return row[len(b)]
}
