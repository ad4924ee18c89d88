package weblog

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"shellstreaming/internal/record/lex"
)

const MaxVariables = maxVariables

// CompareWays returns an error if the short way through a line gives other cells than the search.
func (l *Layout) CompareWays(text []byte) error {
	p := l.plan
	short, long := make([][]byte, len(l.Names)), make([][]byte, len(l.Names))
	if lex.HasPrefix(text, p.lead) && follow(p.steps, text, len(p.lead), short, len(short)) {
		if err := p.search(text, long); err != nil || !slices.EqualFunc(short, long, bytes.Equal) {
			return errors.Join(fmt.Errorf("the short way gives %q, the search %q", short, long), err)
		}
	}
	return nil
}
