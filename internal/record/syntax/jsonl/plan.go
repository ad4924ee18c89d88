package jsonl

import (
	"bytes"
	"cmp"
	"iter"
	"maps"
	"slices"
	"strings"

	"shellstreaming/internal/record/jsontext"
	"shellstreaming/internal/record/lex"
)

const (
	// A survey reads so many lines, within so many bytes.
	surveyLines, surveyBytes = 64, 64 << 10
	// The records between two surveys double from the least of these to the most.
	leastBetween, mostBetween = 256, 128 << 10
	// A plan has the paths of at least one line in usualShare. It has rarer ones only while a row stays within about a third
	// of a record's size, with one path for so many bytes.
	usualShare, bytesForPath = 4, 12
	mostPaths                = 64
	// maxPlan bounds the paths that a survey adds to a plan, in bytes.
	maxPlan = 2 << 10
)

// slotsOf gives the paths of a plan, each with the place of its start in a row. In a plan, a newline follows each path.
func slotsOf(plan string) iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		slot := firstPathAt
		for line := range strings.Lines(plan) {
			if !yield(slot, strings.TrimSuffix(line, "\n")) {
				return
			}
			slot += 2
		}
	}
}

// Width implements [skim.Skimmer]. Now and then it makes a new plan.
func (s *Skimmer) Width(text []byte) int {
	if s.skimmed >= s.surveyDue {
		s.skimmed, s.surveyDue = 0, min(max(2*s.surveyDue, leastBetween), mostBetween)
		s.chosen = s.survey(text)
	}
	s.Adopt(s.chosen)
	return firstPathAt + 2*strings.Count(s.chosen, "\n")
}

// Plan implements [skim.Planner].
func (s *Skimmer) Plan() string { return s.chosen }

// survey returns a plan with the paths of the columns, and with the commonest others in the first lines of text, since a
// later stage may want those.
func (s *Skimmer) survey(text []byte) string {
	seen, lines, size := census{counts: map[string]*int{}}, 0, 0
	for line := range bytes.Lines(text[:min(len(text), surveyBytes)]) {
		seen.countPaths(line, lex.SkipBlanks(line, 0), 0, 0)
		lines, size = lines+1, size+len(line)
		if lines == surveyLines {
			break
		}
	}
	counts := seen.counts
	common := slices.SortedFunc(maps.Keys(counts), func(a, b string) int {
		return cmp.Or(*counts[b]-*counts[a], strings.Count(a, ".")-strings.Count(b, "."), strings.Compare(a, b))
	})
	var paths []string
	for _, c := range s.columns {
		paths = append(paths, c.path+"\n")
	}
	room := maxPlan
	for i, path := range common[:min(len(common), mostPaths)] {
		if *counts[path]*usualShare < lines && i*bytesForPath*lines >= size {
			break
		}
		if len(path) < room && !strings.Contains(path, "\n") {
			paths, room = append(paths, path+"\n"), room-len(path)-1
		}
	}
	// In order, the plans of two skimmers are more often the same, and their rows can be joined.
	slices.Sort(paths)
	return strings.Join(slices.Compact(paths), "")
}

// census counts how often each path occurs. It allocates only for a path that it has not met.
type census struct {
	counts     map[string]*int
	path, keys lex.Arena
}

// countPaths counts the paths within the value at i, if that is an object. They start with the first prefix bytes of c.path.
// It returns the value's end, as jsontext does.
func (c *census) countPaths(text []byte, i, prefix, depth int) int {
	if i == len(text) || text[i] != '{' || depth >= maxDepth || prefix > maxBetween {
		return jsontext.Skip(text, i, depth)
	}
	i, more := jsontext.FirstItem(text, i)
	for more {
		keyEnd, start := jsontext.SkipKey(text, i)
		if start < 0 {
			return start
		}
		c.keys = c.keys[:0]
		c.path = append(c.path[:prefix], jsontext.Unescape(&c.keys, text[i+1:keyEnd-1])...)
		if c.counts[string(c.path)] == nil {
			c.counts[string(c.path)] = new(int)
		}
		*c.counts[string(c.path)]++
		c.path = append(c.path, '.')
		i, more = jsontext.NextItem(text, c.countPaths(text, start, len(c.path), depth+1), '}')
	}
	return i
}
